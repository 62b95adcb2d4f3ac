"""Join a top tree and its cells' bottom trees into one tree, and prune that to the limits."""

from dataclasses import dataclass

import numpy as np

from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS
from daskrr.kernels.growing.whole import least_on_path
from daskrr.learn.importances import tree_gains
from daskrr.learn.plan import EXACT_CRITERIA, Plan, as_rows
from daskrr.model.tree import NO_INTEGERS, Tree


@dataclass(frozen=True, eq=False)
class Bottom:
    """A member's tree for one cell, and the rows of its bag there."""

    tree: Tree
    rows: float

    def __sizeof__(self) -> int:
        return sum(own.nbytes for own in (self.tree.splits, self.tree.values, self.tree.weights, self.tree.classes))


def depths(splits: np.ndarray) -> np.ndarray:
    """Of each node. Leaves come last, from the end, so that a child's number is its place."""
    found = [0] * (2 * len(splits) + 1)
    for split, (left, right) in enumerate(splits[:, LEFT:].tolist()):
        found[left] = found[right] = found[split] + 1
    return np.array(found)


def join(top: np.ndarray, bottoms: list[Bottom | None], plan: Plan, classes: int) -> Tree:
    """A cell has no bottom if none of the member's rows is in it. At least one has."""
    top, own, allowed = _without_short_cells(top, bottoms, plan)
    tree, limits = _grafted(top, [bottom.tree for bottom in own]), plan.trees
    allowed &= depths(top)[: len(top)] < (limits.max_depth or np.inf)
    priced = (limits.min_impurity_decrease or limits.ccp_alpha) and limits.criterion not in EXACT_CRITERIA
    if allowed.all() and not priced and tree.n_leaves <= (limits.max_leaf_nodes or np.inf):
        return tree

    numbered = tree.splits.copy()
    numbered[:, AXIS] = np.arange(len(numbered))
    gains = tree_gains(Tree(numbered, *_leaves(tree)), classes, limits.entropy, len(numbered))
    gains /= tree.weights.sum(dtype=np.float64) * (1 if classes else tree.values.shape[1])
    if priced:
        allowed &= gains[: len(top)] >= limits.min_impurity_decrease
        allowed &= _savings(tree.splits, gains - limits.ccp_alpha)[: len(top)] >= 0 if limits.ccp_alpha else True
    # Best-first growth reaches a split only after all those above it, so it ranks by the least gain on its path.
    ranks = np.concatenate([np.where(allowed, gains[: len(top)], -1), gains[len(top) :], np.zeros(tree.n_leaves)])
    least_on_path(tree.splits, ranks)
    chosen = np.argsort(-ranks[: len(gains)], kind="stable")[: (limits.max_leaf_nodes or tree.n_leaves) - 1]
    return _pruned(tree, np.sort(chosen[ranks[chosen] >= 0]))


def _leaves(tree: Tree) -> tuple[np.ndarray, ...]:
    return tree.values, tree.weights, tree.starts, tree.classes


def _without_short_cells(
    top: np.ndarray, bottoms: list[Bottom | None], plan: Plan
) -> tuple[np.ndarray, list[Bottom], np.ndarray]:
    """The top's splits, the bottoms that are left, and which of those splits leave enough on both sides.

    A side with too little for a leaf goes with its split, if its sibling is far larger: pruning would lose both.
    """
    limits, n = plan.trees, len(top)
    sizes = [(0.0, 0.0)] * n + [(own.rows, float(own.tree.weights.sum())) if own else (0, 0) for own in bottoms[::-1]]
    least_rows = 0 if limits.min_samples_leaf == "auto" else plan.leaf_size(plan.table_rows)
    least_weight = limits.min_weight_fraction_leaf * sum(weight for _, weight in sizes)
    stand_in, fits, children = [*range(n), *range(-n - 1, 0)], [True] * n, top[:, LEFT:].tolist()
    for split in reversed(range(n)):
        small, large = sorted((stand_in[child] for child in children[split]), key=sizes.__getitem__)
        short = [sizes[side][0] < least_rows or sizes[side][1] < least_weight for side in (small, large)]
        if not sizes[small][0] or (short == [True, False] and 8 * sizes[small][0] < sizes[large][0]):
            stand_in[split] = large
        sizes[split] = sizes[small][0] + sizes[large][0], sizes[small][1] + sizes[large][1]
        fits[split] = not any(short) and sizes[split][0] >= as_rows(limits.min_samples_split, plan.table_rows)

    kept, cells, numbers, waiting = list[int](), list[int](), dict[int, int](), [stand_in[0]]
    while waiting:
        node = waiting.pop()
        numbers[node] = len(kept) if node >= 0 else ~len(cells)
        (kept if node >= 0 else cells).append(node)
        waiting += [stand_in[child] for child in children[node][::-1]] if node >= 0 else []
    splits = top[kept]
    splits[:, LEFT:] = np.reshape([numbers[stand_in[child]] for node in kept for child in children[node]], (-1, 2))
    return splits, [own for cell in cells if (own := bottoms[~cell])], np.array(fits, bool)[kept]


def _grafted(top: np.ndarray, trees: list[Tree]) -> Tree:
    sizes = np.array([len(tree.splits) for tree in trees])
    first_split, first_leaf = len(top) + np.cumsum(sizes) - sizes, np.cumsum(sizes + 1) - sizes - 1
    splits = np.concatenate([top, *(tree.splits for tree in trees)])
    above, below = splits[: len(top), LEFT:], splits[len(top) :, LEFT:]
    above[above < 0] = np.where(sizes > 0, first_split, ~first_leaf)[~above[above < 0]]
    steps = (np.repeat(own.astype(np.int32), sizes)[:, None] for own in (first_split, -first_leaf))
    below += np.where(below >= 0, *steps)
    values, weights, starts, classes = map(np.concatenate, zip(*map(_leaves, trees), strict=True))
    if len(starts):
        starts = np.cumsum(np.concatenate([[0], *(np.diff(tree.starts) for tree in trees)]), dtype=np.int32)
    return Tree(splits, values, weights, starts, classes)


def _savings(splits: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """What each split and the best subtree under it gain together, as in cost-complexity pruning."""
    found = gains.tolist() + [0.0] * (len(splits) + 1)
    for split, (left, right) in reversed(list(enumerate(splits[:, LEFT:].tolist()))):
        found[split] += max(found[left], 0) + max(found[right], 0)
    return np.array(found)


def _pruned(tree: Tree, kept: np.ndarray) -> Tree:
    """Only the `kept` splits, which include their ancestors. All leaves under another split become one."""
    numbers, splits = np.full(2 * tree.n_leaves - 1, -1), tree.splits[kept].reshape(-1, SPLIT_FIELDS)
    numbers[kept] = np.arange(len(kept))
    children = splits[:, LEFT : RIGHT + 1]
    ends = children[numbers[children] < 0] if len(kept) else np.zeros(1, int)
    owners = np.full(len(numbers), np.inf)
    owners[ends], numbers[ends] = np.arange(len(ends)), ~np.arange(len(ends))
    children[:] = numbers[children]
    least_on_path(tree.splits, owners)
    leaf_of = owners[::-1][: tree.n_leaves].astype(np.int64)
    weights = np.bincount(leaf_of, tree.weights)
    shares = tree.weights / weights[leaf_of]
    if not len(tree.starts):
        values = np.column_stack([np.bincount(leaf_of, shares * own) for own in tree.values.T])
        return Tree(splits, values, weights.astype(np.float32), NO_INTEGERS, NO_INTEGERS)
    counts = np.diff(tree.starts)
    pairs, places = np.unique(np.repeat(leaf_of, counts) << 32 | tree.classes, return_inverse=True)
    values = np.bincount(places, np.repeat(shares, counts) * tree.values[:, 0])[:, None]
    starts = np.searchsorted(pairs >> 32, np.arange(len(ends) + 1)).astype(np.int32)
    return Tree(splits, values, weights.astype(np.float32), starts, pairs.astype(np.int32))
