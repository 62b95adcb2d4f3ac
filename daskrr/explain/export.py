"""One tree as indented text, or as a Graphviz graph."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from daskrr.errors import InputError, InputTypeError
from daskrr.estimators.base import Estimator
from daskrr.estimators.members import FittedMember
from daskrr.explain.wording import Side, number, printable, sides
from daskrr.kernels.growing.records import AXIS, LEFT
from daskrr.storage.atomic import atomic_write

#: Graphviz hues and saturations. Splits are white.
_REGRESSION_HUE, _DEEPEST = 0.08, 0.6


def export_text(tree: Any, *, max_depth: int | None = 10, terms: int = 3) -> str:
    """The rules of one tree, in the column names and units that it was fitted on.

    Parameters
    ----------
    tree : a fitted single tree, or an item of any model's `estimators_`
    max_depth : int or None, default=10
        Deeper branches are summed up in one line.
    terms : int, default=3
        How many leading terms a rotated split shows.

    Returns
    -------
    str

    Examples
    --------
    >>> import daskrr
    >>> tree = daskrr.DecisionTreeRegressor().fit({"age": [20, 30, 60, 70]}, [1, 1, 5, 5])
    >>> print(daskrr.export_text(tree))
    |--- age <= 45
    |   |--- value: 1 (weight 2)
    |--- age > 45
    |   |--- value: 5 (weight 2)
    """
    lines = []
    for node in _Outline(tree).nodes(max_depth, terms):
        if node.depth:
            lines.append(f"{'|   ' * (node.depth - 1)}|--- {node.condition}")
        if node.is_end:
            lines.append(f"{'|   ' * node.depth}|--- {node.text} (weight {node.weight:.7g})")
    return "\n".join(lines)


def export_graphviz(tree: Any, out_file: Any = None, *, max_depth: int | None = None, terms: int = 3) -> str | None:
    """One tree in Graphviz's DOT language. Draw it with `dot -Tpng tree.dot -o tree.png`.

    Parameters
    ----------
    tree : a fitted single tree, or an item of any model's `estimators_`
    out_file : path, URL or open text file, optional
    max_depth : int, optional
        Deeper branches are summed up in one node.
    terms : int, default=3
        How many leading terms a rotated split shows.

    Returns
    -------
    str or None
        The graph, if there is no `out_file`.
    """
    lines = [
        "digraph tree {",
        'graph [ordering=out]; edge [fontname="Helvetica", fontsize=11];',
        'node [shape=box, style="rounded,filled", fontname="Helvetica"];',
    ]
    for node in _Outline(tree).nodes(max_depth, terms):
        label = f"{_escaped(node.text)}\\nweight {node.weight:.7g}"
        lines.append(f'{node.number} [label="{label}", fillcolor="{node.colour}"];')
        if node.depth:
            lines.append(f'{node.parent} -> {node.number} [label=" {"yes" if node.is_left else "no"}"];')
    text = "\n".join([*lines, "}", ""])
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        with atomic_write(os.fspath(out_file)) as file:
            file.write(text.encode())
    else:
        out_file.write(text)
    return None


def _escaped(text: str) -> str:
    """Even in quotes, Graphviz reads backslashes and HTML entities."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


@dataclass(frozen=True)
class _Node:
    number: int
    parent: int
    depth: int
    is_left: bool
    #: What its parent's split says of its rows.
    condition: str
    weight: float
    #: A split's left condition, a leaf's prediction, or the size of a branch that is not shown.
    text: str
    is_end: bool = True
    colour: str = "white"


class _Outline:
    def __init__(self, tree: Any) -> None:
        self.model = _model_of(tree)
        self.frame, self.tree = self.model.members[0].frame, self.model.members[0].tree
        # Each node's weight and count of leaves. Leaves come last and backwards, so a child's number is its place.
        leaves = np.column_stack([self.tree.weights.astype(np.float64), np.ones(self.tree.n_leaves)])
        self.totals = np.concatenate([np.empty((len(self.tree.splits), 2)), leaves[::-1]])
        for split, (left, right) in reversed(list(enumerate(self.tree.splits[:, LEFT:].tolist()))):
            self.totals[split] = self.totals[left] + self.totals[right]
        self.low, self.spread = self.tree.values.min(0), np.ptp(self.tree.values, axis=0)

    def nodes(self, max_depth: int | None, terms: int) -> Iterator[_Node]:
        """Each parent before its children, and left before right."""
        for name, value in ("max_depth", 1 if max_depth is None else max_depth), ("terms", terms):
            if not (isinstance(value, Integral) and value >= 1):
                raise InputError(f"{name} must be an integer of at least 1. Got {value!r} instead.")
        waiting, count = [(0 if len(self.tree.splits) else ~0, -1, 0, False, Side("", {}))], 0
        while waiting:
            node, parent, depth, is_left, side = waiting.pop()
            place = count, parent, depth, is_left, side.condition, self.totals[node, 0]
            if node < 0:
                text, colour = self._leaf(~node)
                yield _Node(*place, text, colour=colour)
            elif depth == max_depth:
                yield _Node(*place, f"{self.totals[node, 1]:,.0f} more leaves", colour="gray92")
            else:
                split, threshold = self.tree.splits[node], float(self.tree.thresholds[node])
                left, right = sides(self.model.schema, self.frame, int(split[AXIS]), threshold, side.reach, terms)
                yield _Node(*place, left.condition, is_end=False)
                waiting.append((int(split[LEFT + 1]), count, depth + 1, False, right))
                waiting.append((int(split[LEFT]), count, depth + 1, True, left))
            count += 1

    def _leaf(self, leaf: int) -> tuple[str, str]:
        """Its text and its colour."""
        tree, target = self.tree, self.model.target
        if target.task == "density":
            return f"probability: {tree.weights[leaf] / self.totals[0, 0]:.3g}", "white"
        if target.classes is None or self.model.kind == "boosted":  # Its leaves hold steps of a score, and no shares.
            shade = (tree.values[leaf, 0] - self.low[0]) / (self.spread[0] or 1)
            values = ", ".join(map(number, tree.values[leaf], self.spread, [4] * len(self.spread)))
            return f"value: {values}", f"{_REGRESSION_HUE} {0.05 + _DEEPEST * shade:.3f} 1"
        entries = slice(*tree.starts[leaf : leaf + 2]) if len(tree.starts) else None
        shares = tree.values[leaf] if entries is None else tree.values[entries, 0]
        best = shares.argmax() if entries is None else tree.classes[entries][shares.argmax()]
        text = f"class: {printable(str(target.classes[best]))}, share {shares.max():.3g}"
        return text, f"{(_REGRESSION_HUE + best / target.width) % 1:.3f} {_DEEPEST * shares.max() ** 2:.3f} 1"


def _model_of(tree: Any) -> Any:
    if not isinstance(tree, FittedMember | Estimator):
        raise InputTypeError(
            f"Pass a daskrr tree, or an item of a daskrr model's estimators_, not {type(tree).__name__}."
        )
    model = tree.model if isinstance(tree, FittedMember) else tree._fitted
    if len(model.members) > 1:
        raise InputError(f"This model has {len(model.members)} trees. Pass one, such as model.estimators_[0].")
    return model
