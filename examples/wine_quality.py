"""Wine quality, after Gilles Louppe's talk: a small tree, the effect of max_features, boosting, and importances."""

import shutil
import subprocess

import matplotlib.pyplot as plt
import tables
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split, validation_curve

import daskrr

options = tables.options(__doc__, "wine_quality.png")
X, y = tables.read(options.data) if options.data else tables.wine_quality()
X, y, members, repeats = (X[::20], y[::20], 4, 1) if options.small else (X, y, 100, 3)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
judging = {"cv": ShuffleSplit(repeats, test_size=0.25, random_state=0), "scoring": "neg_mean_squared_error"}

tree = daskrr.DecisionTreeRegressor(max_leaf_nodes=5, random_state=0).fit(X_train, y_train)
print(daskrr.export_text(tree))
print(f"Tree of 5 leaves: test MSE {mean_squared_error(y_test, tree.predict(X_test)):.3f}")
drawing = options.out.with_name(f"{options.out.stem}_tree.png")
if shutil.which("dot"):
    subprocess.run(["dot", "-Tpng", "-Gdpi=80", "-o", drawing], input=daskrr.export_graphviz(tree).encode(), check=True)
else:
    print("Install Graphviz to have the tree drawn.")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11.5, 3.8), layout="constrained")
counts = range(1, X.shape[1] + 1)
for label, kind in ("Random forest", daskrr.RandomForestRegressor), ("Extra-trees", daskrr.ExtraTreesRegressor):
    forest = kind(members, random_state=0)
    errors = -validation_curve(forest, X, y, param_name="max_features", param_range=counts, **judging)[1].mean(1)
    print(f"{label}: lowest MSE {errors.min():.3f}, at max_features={counts[errors.argmin()]}")
    left.plot(counts, errors, "o-", label=label)
left.set(xlabel="max_features", ylabel="Held-out mean squared error", title="Randomisation", xticks=counts)
left.legend()

grid = {"learning_rate": [0.03, 0.1], "max_leaf_nodes": [8, 32, 128]}
boosting = daskrr.RandomRotationBoostingRegressor(3 * members, random_state=0)
search = GridSearchCV(boosting, grid, refit=False, **judging).fit(X_train, y_train)
for leaves in grid["max_leaf_nodes"]:
    boosting.set_params(**search.best_params_ | {"max_leaf_nodes": leaves})
    boosting.fit(X_train, y_train, eval_set=(X_test, y_test))
    daskrr.plot.error_curve(boosting, ax=middle, label=f"{leaves} leaves")
    if leaves == search.best_params_["max_leaf_nodes"]:
        print(f"Boosting, {search.best_params_}: test MSE {mean_squared_error(y_test, boosting.predict(X_test)):.3f}")
middle.set_title(f"Boosting, learning rate {boosting.learning_rate_}")
middle.legend()

rotations = daskrr.RandomRotationRegressor(members, random_state=0).fit(X_train, y_train)
print(f"Guided rotations, untuned: test MSE {mean_squared_error(y_test, rotations.predict(X_test)):.3f}")
daskrr.plot.importances(rotations, ax=right).set_title("Importances, guided rotations")
figure.savefig(options.out)
