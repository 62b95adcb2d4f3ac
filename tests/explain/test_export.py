import doctest
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import daskrr
from daskrr.explain import export

AWKWARD = 'a "b" \\N <c> &amp; {d|e}'


def rules(X, y, leaves=2):
    return daskrr.export_text(daskrr.DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(X, y))


def conditions(text):
    return [line.split("--- ")[1] for line in text.splitlines() if "(weight" not in line]


def test_docstring_example_runs():
    results = doctest.testmod(export)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(("offset", "step", "at"), [(0, 1, 50), (1.7e9, 1, 50), (0, 1e-9, 50), (0, 1, 1001)])
def test_a_scaled_split_reads_in_the_user_s_units(offset, step, at):
    x = offset + step * np.r_[np.arange(100), 1000, 1001, 1002]
    forest = daskrr.RandomForestRegressor(1, bootstrap=False, max_depth=1, random_state=0)
    text = daskrr.export_text(forest.fit({"price": x}, x >= offset + step * at))
    name, bound = conditions(text)[0].split(" <= ")
    assert name == "price"
    assert at - 1 <= (float(bound) - offset) / step < at


def test_text_reads_as_sets_of_the_values_that_arrive():
    kinds = np.tile(list("abcdef"), 50)
    y = pd.Series(kinds).map({"a": 0, "b": 0, "c": 0, "d": 0, "e": 10, "f": 12})
    tree = daskrr.DecisionTreeRegressor(max_leaf_nodes=3, random_state=0).fit({"kind": kinds}, y)
    paths, path = {}, []
    for line in daskrr.export_text(tree).splitlines():
        indent, _, text = line.partition("|--- ")
        path[len(indent) // 4 :] = [text]
        if text.startswith("value"):
            paths[float(text.split()[1])] = " and ".join(path[:-1])
    for kind in [*"abcdef", "unseen"]:
        assert [value for value, rule in paths.items() if eval(rule, {"kind": kind})] == tree.predict(
            {"kind": kind}
        ).tolist()
    assert "'a'" not in paths[12].rpartition(" and ")[2]


def test_gaps_are_shown_on_the_side_that_they_take():
    x = np.r_[np.arange(100.0), [np.nan] * 20]
    assert conditions(rules({"x": x}, x < 10)) == ["x <= 9.5", "x > 9.5 or missing"]
    assert conditions(rules({"x": x}, np.isnan(x))) == ["x is not missing", "x is missing"]


def test_dates_read_as_dates_and_their_cycles_by_name():
    days = pd.date_range("2024-01-01", periods=100, freq="2D")
    assert conditions(rules({"day": days}, days > "2024-02-01"))[0].startswith(
        ("day <= 2024-01-31 23", "day <= 2024-02-01")
    )
    assert conditions(rules({"day": days}, days.day_of_week > 4))[0] == "weekday(day) <= 4.5"


def test_a_rotated_split_written_in_full_sends_rows_as_the_tree_does():
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(500, 3)) * [1, 100, 1e4] - 7, columns=["a", "b", "c"])
    member = daskrr.RandomRotationRegressor(2, rotation="haar", max_depth=1, random_state=0).fit(X, X.a).estimators_[1]
    left = X.eval(conditions(daskrr.export_text(member))[0])
    assert (left == (member.apply(X) == 0)).mean() > 0.99
    assert re.fullmatch(r"[^*]* \* \(a [^*]* \+ 2 more <= \S+", conditions(daskrr.export_text(member, terms=1))[0])


@pytest.mark.parametrize("labels", [["no", "yes"], list("vwxyz")])
def test_leaves_name_their_class(labels):
    tree = daskrr.DecisionTreeClassifier().fit(np.arange(len(labels))[:, None], labels)
    assert re.findall(r"class: (\w+), share 1 ", daskrr.export_text(tree)) == labels


def test_a_boosted_member_shows_its_steps():
    X = np.arange(90.0)[:, None]
    member = daskrr.RandomRotationBoostingClassifier(2, random_state=0).fit(X, X[:, 0] // 30).estimators_[1]
    shown = set(map(float, re.findall(r"value: ([^,]+)", daskrr.export_text(member))))
    assert min(shown) == pytest.approx(member.predict(X)[:, 0].min(), rel=1e-3)


def test_deep_branches_are_summed_up_and_a_lone_leaf_is_shown():
    tree = daskrr.DecisionTreeRegressor().fit(np.arange(8)[:, None], np.arange(8))
    assert daskrr.export_text(tree, max_depth=1).count("4 more leaves (weight 4)") == 2
    assert rules([[1], [2]], [3, 3]) == "|--- value: 3 (weight 2)"


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_names_stay_text_in_the_drawn_graph(tmp_path):
    tree = daskrr.DecisionTreeClassifier().fit({AWKWARD + "\né": [0, 1]}, [AWKWARD, "other"])
    daskrr.export_graphviz(tree, tmp_path / "tree.dot")
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "tree.dot"], capture_output=True, check=True).stdout
    texts = {element.text for element in ElementTree.fromstring(drawn).findall(".//{*}text")}
    assert {f"{AWKWARD}\\né <= 0.5", f"class: {AWKWARD}, share 1"} <= texts


def test_the_graph_goes_to_an_open_file_or_is_returned():
    tree, file = daskrr.DecisionTreeRegressor().fit([[0], [1]], [0, 1]), io.StringIO()
    daskrr.export_graphviz(tree, file)
    assert file.getvalue() == daskrr.export_graphviz(tree)
    assert file.getvalue().count("->") == 2


def test_anything_but_one_fitted_tree_is_refused():
    with pytest.raises(ValueError, match=r"estimators_\[0\]"):
        daskrr.export_text(daskrr.RandomForestRegressor(2).fit([[0], [1]], [0, 1]))
    with pytest.raises(NotFittedError):
        daskrr.export_text(daskrr.DecisionTreeRegressor())
    with pytest.raises(TypeError, match="not str"):
        daskrr.export_graphviz("tree")
