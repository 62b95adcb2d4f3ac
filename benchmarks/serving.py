"""Contributions beside exact Shapley values and `shap`; and ONNX Runtime beside `predict`. Prints Markdown.

    python benchmarks/serving.py reasons onnx --data DIR [--python PATH]

`--python` is an interpreter that has onnxruntime, and need not have daskrr.
"""

import argparse
import itertools
import math
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import accuracy
import numpy as np
import peers
from measure import heading, line, seconds

import daskrr

MODELS = "daskrr", "daskrr-boosting"
EXPLAINED, BACKGROUND = 12, 100
#: Run in another process, on a pickle of inputs.
SERVE = """
import pickle, sys, timeit, onnxruntime
session, feed = onnxruntime.InferenceSession(sys.argv[1]), pickle.load(open(sys.argv[2], "rb"))
first = {name: own[:1] for name, own in feed.items()}
times = [min(timeit.repeat(lambda: session.run(None, own), number=1, repeat=n)) for own, n in ((feed, 2), (first, 200))]
pickle.dump((session.run(None, feed)[-1], times), open(sys.argv[2], "wb"))
"""


def fitted(options, names, max_rows):
    for name, (X, y, classify, _) in accuracy.real_tables(options.data):
        train, test = accuracy.split_rows(len(y), 0, max_rows)
        for kind in MODELS if name in names else ():
            yield f"{name}, {kind}", peers.make(kind, classify).model.fit(X.iloc[train], y[train]), X.iloc[test], y


def output_of(model):
    """Before any link."""
    unlinked = model._fitted.unlinked
    return lambda rows: model._predict(rows, lambda found: found[:, -1], model=unlinked)


def exact_values(output, rows, background):
    """By every subset of the columns."""
    p = rows.shape[1]
    subsets, found = np.array(list(itertools.product([False, True], repeat=p))), np.zeros(rows.shape)
    shares, sizes = np.array([1 / (p * math.comb(p - 1, size)) for size in range(p)] + [0]), subsets.sum(1)
    for row, own in zip(rows, found, strict=True):
        worth = output(np.where(subsets[:, None], row, background).reshape(-1, p)).reshape(len(subsets), -1).mean(1)
        own[:] = worth @ np.where(subsets, shares[sizes - 1, None], -shares[sizes, None])
    return found


def reasons(options):
    """Relative error, and time for a row. `shap` gets the least work that matches our error, or else its most."""
    import shap

    heading("Table and model", "Our error", "Our time", "shap's error", "Its time", "Times as fast")
    for name, model, test, _ in fitted(
        options, ("california", "concrete", "kin8nm", "magic", "phoneme", "protein"), 10_000
    ):
        test, output = test.to_numpy(float), output_of(model)
        rows, background = test[:EXPLAINED], test[-BACKGROUND:]
        exact = exact_values(output, rows, background)

        def error(found, exact=exact):
            return np.sqrt(np.square(found - exact).mean() / np.square(exact).mean())

        many = np.resize(test, (1000, test.shape[1]))
        took = seconds(lambda m=model, own=many, b=background: daskrr.inspection.contributions(m, own, b), 1, 2) / 1000
        ours = error(daskrr.inspection.contributions(model, rows, background)[:, :-1])
        explainer = shap.PermutationExplainer(output, shap.maskers.Independent(background, BACKGROUND), seed=0)
        for orders in 1, 2, 4, 8, 16, 32:
            evals = {"max_evals": orders * (2 * rows.shape[1] + 1), "silent": True}
            if (theirs := error(explainer(rows, **evals).values)) <= ours:
                break
        slow = seconds(lambda own=explainer, rows=rows, evals=evals: own(rows, **evals), most=1) / len(rows)
        line(name, f"{ours:.1%}", f"{took * 1e3:.2f} ms", f"{theirs:.1%}", f"{slow * 1e3:.1f} ms", f"{slow / took:.0f}")


def inputs_of(path, table):
    import onnx
    import pandas as pd

    feed = {}
    for given in onnx.load(path).graph.input:
        column = table[given.name]
        if given.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            column = column.astype(object).where(column.notna(), "").map(str)
        elif not pd.api.types.is_numeric_dtype(column) and not column.astype(str).str.isdecimal().all():
            column = (pd.to_datetime(column.astype(object)) - pd.Timestamp(0)).dt.total_seconds()
        feed[given.name] = column.to_numpy(object if column.dtype.kind == "O" or column.dtype == "str" else float)[
            :, None
        ]
    return feed


def onnx(options):
    """The share of test rows within 1e-4 of the target's deviation, or of a probability; and the times."""
    heading("Table and model", "File", "Rows that match", "A row in a batch", "Ours", "One row", "Ours")
    with tempfile.TemporaryDirectory() as folder:
        graph, data = f"{folder}/model.onnx", Path(folder) / "rows"
        for name, model, test, y in fitted(options, ("adult", "ames", "rain_australia"), 0):
            daskrr.to_onnx(model, graph)
            data.write_bytes(pickle.dumps(inputs_of(graph, test)))
            subprocess.run([options.python, "-c", SERVE, graph, data], check=True, cwd=folder)
            (found, times), predict = pickle.loads(data.read_bytes()), getattr(model, "predict_proba", model.predict)
            off = np.abs(found - predict(test)).reshape(len(test), -1).max(1) / (y.std() if found.ndim == 1 else 1)
            row = test.iloc[0].to_dict()
            ours = seconds(lambda p=predict, own=test: p(own)), seconds(lambda p=predict, own=row: p(own), most=200)
            cells = times[0] / len(test), ours[0] / len(test), times[1], ours[1]
            size = f"{Path(graph).stat().st_size / 1e6:.0f} MB"
            line(name, size, f"{(off <= 1e-4).mean():.2%}", *(f"{own * 1e6:.3g} µs" for own in cells))


PARTS = {part.__name__: part for part in (reasons, onnx)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True, help="a folder of real tables, as for accuracy.py")
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    for name in options.parts:
        print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
        PARTS[name](options)


if __name__ == "__main__":
    main()
