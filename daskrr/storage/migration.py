"""The content of an older model file, in the form of today's."""

from typing import Any

import numpy as np

from daskrr.kernels.vectors.tile import padded
from daskrr.model.member import pack
from daskrr.model.tree import Frame, Tree
from daskrr.storage.archive import array_in, require

#: A text column of at most this many values had a flag for each.
_FLAG_LEVELS = 4
#: These were 16-bit where they fitted.
_PLACES = ("splits", "columns", "starts", "classes")


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    schema = content["schema"] | {"columns": [_column(entry) for entry in content["schema"]["columns"]]}
    entries, divisor = content["members"], content["divisor"]
    if content["offset"] is None:
        require((divisor, content["link"]) == (len(entries), "identity"), "divisor")
        kind, own = "density" if content["target"]["task"] == "density" else "forest", {}
    else:  # It averaged a chain of rounds for each shard, and each of those had a tree for each class.
        require(type(divisor) is int and divisor > 0, "divisor")
        size = divisor * (len(content["offset"]) - (content["link"] == "logistic"))
        kind, own = "boosted", {"offset": content["offset"], "link": content["link"], "round_size": size}
        entries = [entry | {"values": entry["values"] / divisor} for entry in entries]
    members = [_member(entry, schema["constants"].shape[1]) for entry in entries]
    attributes = dict(content["attributes"])
    if "_origin" in attributes:  # It did not say how bags were drawn, so each member counts as having seen all rows.
        attributes["_origin"] = {"tuple": [*attributes["_origin"]["tuple"], [], []]}
    if content["estimator"] == "RandomRotationClassifier":
        content = content | {"parameters": content["parameters"] | {"calibrate": False}}
    return content | {"schema": schema, "members": members, "kind": kind, "fields": own, "attributes": attributes}


def _column(entry: dict[str, Any]) -> dict[str, Any]:
    """It kept no unit or zone, and matched text only by its very spelling."""
    column = {"name": entry["name"], "parts": entry["parts"]}
    if entry["kind"] != "text":
        return column | {"format": {"quantity": entry["kind"], "unit": None}}
    levels, table = entry["levels"], entry["table"]
    flags = min(len(levels), table.shape[1]) if len(levels) <= _FLAG_LEVELS else 0
    code = {"levels": levels, "table": table, "flags": flags, "unseen_share": float(not any(levels)), "exact": True}
    return column | {"format": {"quantity": None, "coded": True}, "code": code}


def _member(entry: dict[str, Any], n_features: int) -> np.ndarray:
    """Its values stay float64, and its leaves keep their numbers."""
    entry = entry | {name: entry[name].astype(np.int32, casting="safe") for name in _PLACES}
    links = array_in(entry, "splits", np.int32, None, 3)
    n, children = len(links), links[:, 1:]
    # Packing is a kernel, so it needs a tree: children follow their parents, and each node has one parent.
    require(((children < 0) | (children > np.arange(n)[:, None])).all() and (links[:, 0] >= 0).all(), "splits")
    require(not n or np.array_equal(np.sort(children, None), np.delete(np.arange(-n - 1, n), n + 1)), "splits")
    require((links[:, 0] < padded(n_features) + entry["n_axes"]).all(), "splits")
    splits = np.column_stack([array_in(entry, "thresholds", np.float32, n).view(np.int32), links])
    values, weights = array_in(entry, "values", np.float64, None, None), array_in(entry, "weights", np.float32, n + 1)
    require(len(values) == (len(entry["classes"]) if len(entry["starts"]) else n + 1), "values")
    frame = Frame(bool(entry["originals"]), entry["columns"], entry["loadings"], entry["n_axes"])
    tree, gains = Tree(splits, values, weights, entry["starts"], entry["classes"]), entry["gains"]
    require(len(gains) == n_features, "gains")
    return pack(frame, tree, gains, entry["output"], renumber=False).block
