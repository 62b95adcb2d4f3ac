"""`daskrr.to_onnx`. It imports the `onnx` package only when it is called."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.kernels.applying.link import LONGEST_ODDS
from daskrr.storage.atomic import StorageOptions, atomic_write

if TYPE_CHECKING:
    from daskrr.explain.onnx.graph import Graph, Value

#: That of any protocol buffer.
MAX_BYTES = 2**31 - 1


def to_onnx(model: Any, path: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
    """Write a forest, tree or boosted model as an ONNX graph, with its scaling, gaps, text and calibration.

    Its inputs are the named columns, each of shape (rows, 1): float64, with NaN for a gap and dates as UTC seconds; or
    text as training spelled it less any padding, with "" for a gap. A model that was trained on an array takes one
    float64 matrix `X`. Its outputs are `prediction`, and for a classifier `probabilities`.

    Parameters
    ----------
    model : fitted daskrr estimator
    path : str or path
        A local path or an fsspec URL. An old file is replaced only once the new one is whole.
    storage_options : dict, optional
        For fsspec.
    """
    if not hasattr(type(model), "_fitted"):
        raise InputTypeError(f"to_onnx takes one of daskrr's estimators, not {type(model).__name__}.")
    write_onnx(model._fitted, path, storage_options)


def write_onnx(model: Any, path: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
    if model.kind not in ("forest", "boosted"):
        raise InputError(f"ONNX export is for forests and boosting, and this is a {model.kind} model.")
    try:
        from daskrr.explain.onnx.graph import Graph, integers
    except ImportError as error:
        raise ImportError("ONNX export needs the onnx package. Install it with: pip install onnx") from error
    from daskrr.explain.onnx.features import add_features
    from daskrr.explain.onnx.trees import add_members, file_bytes

    _check_size(file_bytes(model))
    graph, width, labels = Graph(model.schema.names), model.target.width, _labels(model.target.classes)
    found = _finished(graph, model, add_members(graph, model, add_features(graph, model.schema)))
    if labels is not None:
        graph.output("prediction", graph("Gather", labels, graph("ArgMax", found, axis=1, keepdims=0)), labels.dtype)
        graph.output("probabilities", found, np.float64, width)
    elif width > 1:
        graph.output("prediction", found, np.float64, width)
    else:
        graph.output("prediction", graph("Squeeze", found, integers(1)), np.float64)
    _check_size(graph.proto.ByteSize())
    with atomic_write(path, storage_options) as file:
        file.write(graph.proto.SerializeToString())


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"The ONNX graph would take about {n_bytes / 1e9:.1f} GB, and the format's limit is 2 GB. "
            "Train with a larger min_samples_leaf or fewer members, or use boosting."
        )


def _labels(classes: np.ndarray | None) -> np.ndarray | None:
    if classes is None or classes.dtype.kind in "biuf":
        return classes
    if all(isinstance(label, str) for label in classes.tolist()):
        return classes.astype(object)
    if (plain := np.array(classes.tolist())).dtype.kind in "biuf" and classes.dtype.kind == "O":
        return plain
    raise InputError(f"ONNX has no type for labels such as {classes[0]!r}. Train on text or numbers.")


def _finished(graph: "Graph", model: Any, total: "Value") -> "Value":
    """As the model's `finish`."""
    if model.kind == "boosted":  # The first of two classes has a score of 0, so a softmax serves there too.
        scores = total + (model.offset + model.shifts[-1:].sum())
        operator = {"identity": "Identity", "exp": "Exp"}.get(model.link, "Softmax")
        return graph(operator, scores)
    mean, width = total / len(model.members), model.target.width
    if model.target.n_classes:
        mean = graph("Max", mean, 0)
    if not len(constants := model.calibration):
        return mean
    scores = graph("Log", mean + constants[1 : 1 + width]) * constants[0] + constants[1 + width :]
    highest = graph("ReduceMax", scores, np.array([1]))
    return graph("Softmax", graph("Max", scores - highest, -LONGEST_ODDS))
