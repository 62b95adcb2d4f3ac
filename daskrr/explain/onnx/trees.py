"""A model's members as one product with their mixtures, and one ensemble of trees."""

from collections import defaultdict

import numpy as np

from daskrr.explain.onnx.graph import DOUBLE, Graph, Value
from daskrr.kernels.growing.records import AXIS, LEFT
from daskrr.model.base import Model
from daskrr.model.member import Member
from daskrr.model.tree import Tree

#: About what a leaf with its split takes in the file, and each of its values.
_LEAF_BYTES, _VALUE_BYTES = 75, 16


def file_bytes(model: Model) -> int:
    """An estimate, which needs no tree to be unpacked."""
    leaves = sum(member.n_leaves for member in model.members)
    values = sum(member.n_values for member in model.members)
    mixtures = sum(member.n_axes for member in model.members) * len(_mixed_features(model))
    return leaves * _LEAF_BYTES + values * _VALUE_BYTES + 4 * mixtures


def _mixed_features(model: Model) -> np.ndarray:
    return np.unique(np.concatenate([member.frame.columns for member in model.members])).astype(np.int64)


def add_members(graph: Graph, model: Model, features: Value) -> Value:
    """The members' sum, as rows by outputs. The ensemble adds in float32, so its values are centred and scaled."""
    n_features, mixed, width = len(model.schema.sources), _mixed_features(model), model.target.width
    lists, mixtures, centres = defaultdict[str, list[np.ndarray]](list), list[np.ndarray](), np.zeros(width)
    for number, member in enumerate(model.members):
        axes = (tree := member.tree).splits[:, AXIS]
        used = np.unique(axes[axes >= model.schema.width])
        first = n_features + sum(own.shape[1] for own in mixtures)
        mixtures.append(np.zeros((len(mixed), len(used)), np.float32))
        mixtures[-1][np.searchsorted(mixed, member.frame.columns)] = member.frame.loadings[:, used - model.schema.width]
        axes = np.where(axes < model.schema.width, axes, first + np.searchsorted(used, axes))
        for name, array in (_nodes(tree, axes, number) | _targets(member, tree, number, centres)).items():
            lists[name].append(array)
    arrays = {name: np.concatenate(own) for name, own in lists.items()}
    units, sizes = np.zeros(width), np.abs(arrays["target_weights"])
    np.maximum.at(units, arrays["target_ids"], sizes)
    units[units == 0] = 1
    arrays["target_weights"] /= units[arrays["target_ids"]]
    if (loadings := np.hstack(mixtures)).size:
        projected = graph("MatMul", graph("Gather", features, mixed, axis=1), loadings)
        features = graph("Concat", features, projected, axis=1)
    return graph("TreeEnsembleRegressor", features, n_targets=width, **arrays).cast(DOUBLE) * units + centres


def _nodes(tree: Tree, axes: np.ndarray, number: int) -> dict[str, np.ndarray]:
    """The splits, and then the leaves."""
    n, rest = len(tree.splits), np.zeros(tree.n_leaves, np.int32)
    left, right = np.where(tree.splits[:, LEFT:] >= 0, tree.splits[:, LEFT:], n + ~tree.splits[:, LEFT:]).T
    return {
        "nodes_treeids": np.full(2 * n + 1, number, np.int32),
        "nodes_nodeids": np.arange(2 * n + 1, dtype=np.int32),
        "nodes_modes": np.repeat([b"BRANCH_LEQ", b"LEAF"], [n, n + 1]),
        "nodes_featureids": np.concatenate([axes, rest]),
        "nodes_values": np.concatenate([tree.thresholds, rest], dtype=np.float32, casting="unsafe"),
        "nodes_truenodeids": np.concatenate([left, rest]),
        "nodes_falsenodeids": np.concatenate([right, rest]),
    }


def _targets(member: Member, tree: Tree, number: int, centres: np.ndarray) -> dict[str, np.ndarray]:
    """What the leaves add. What they all share goes to `centres`."""
    if member.lists_classes:
        leaves, outputs, values = np.repeat(np.arange(tree.n_leaves), np.diff(tree.starts)), tree.classes, tree.values
    else:
        centre = np.median(tree.values, axis=0)
        centres[member.outputs] += centre
        (leaves, outputs), values = np.indices(tree.values.shape).reshape(2, -1), tree.values - centre
        outputs = outputs + member.outputs.start
    return {
        "target_treeids": np.full(len(leaves), number, np.int32),
        "target_nodeids": len(tree.splits) + leaves,
        "target_ids": outputs,
        "target_weights": values.ravel(),
    }
