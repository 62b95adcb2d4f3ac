"""A member: one tree and its frame in one block of bytes, the same in memory, on the wire and in a file."""

import struct
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from daskrr.kernels.applying import packing
from daskrr.kernels.applying.packing import ARRAYS, DTYPES, HEADER, SCALARS, pack_splits, shrink_values, unpack_splits
from daskrr.kernels.growing.records import SPLIT_FIELDS
from daskrr.kernels.vectors.tile import padded
from daskrr.model.tree import NO_INTEGERS, Frame, Tree

#: Past this many bits for its left child and its axis, a split's axis is kept apart.
WORD_BITS = 32
_F8, _F4, _I4 = DTYPES[:3]
#: The types that kernels take each array for, in the order of `kernels.applying.packing`.
_ALLOWED = [(_I4,)] * 3 + [(_F4,), (_F8, _F4), (_F8,), (_I4,), (_I4,), DTYPES, (_I4,), (_F8,)]
_PLACES = {dtype: place for place, dtype in enumerate(DTYPES)}


@dataclass(frozen=True, eq=False)
class Member:
    """`kernels.applying.packing` describes the block."""

    block: np.ndarray

    def array(self, which: int) -> np.ndarray:
        start, size, dtype = self.block[SCALARS + 3 * which :][:3].tolist()
        return np.frombuffer(self.block, DTYPES[dtype], size, 4 * start)

    @property
    def n_leaves(self) -> int:
        return int(self.block[SCALARS + 3 * packing.WEIGHTS + 1])

    @property
    def n_values(self) -> int:
        return int(self.block[SCALARS + 3 * packing.VALUES + 1])

    @property
    def n_axes(self) -> int:
        """The frame's mixtures."""
        return int(self.block[packing.N_AXES])

    @property
    def outputs(self) -> range:
        """Those of the model that a leaf's values add to, unless it lists its own classes."""
        first = int(self.block[packing.OUTPUT])
        return range(first, first + int(self.block[packing.WIDTH]))

    @property
    def lists_classes(self) -> bool:
        return bool(self.block[SCALARS + 3 * packing.STARTS + 1])

    def with_output(self, output: int) -> "Member":
        block = self.block.copy()
        block[packing.OUTPUT] = output
        return Member(block)

    @property
    def gains(self) -> np.ndarray:
        """The decrease in impurity that is credited to each feature."""
        return self.array(packing.GAINS)

    @property
    def frame(self) -> Frame:
        columns, loadings = self.array(packing.COLUMNS), self.array(packing.LOADINGS)
        shape = len(columns), padded(self.n_axes)
        return Frame(bool(self.block[packing.ORIGINALS]), columns, loadings.reshape(shape), self.n_axes)

    @property
    def splits(self) -> np.ndarray:
        return self._splits(2**31)[0]

    @property
    def tree(self) -> Tree:
        """Unpacked, with its leaves from left to right."""
        values, scales = self.array(packing.VALUES).reshape(-1, len(self.outputs)), self.array(packing.SCALES)
        values = scales[::2] + scales[1::2] * values if len(scales) else values.astype(np.float64, copy=False)
        weights = self.array(packing.WEIGHTS)
        weights = np.ldexp(weights.astype(np.float64), int(self.block[packing.WEIGHT_EXPONENT]))
        return Tree(self.splits, values, weights, self.array(packing.STARTS), self.array(packing.CLASSES))

    def __sizeof__(self) -> int:
        return self.block.nbytes

    def is_sound(self, n_features: int) -> bool:
        """Whether every index that a kernel follows is in range, its outputs aside. Kernels check none."""
        block = self.block
        if not (isinstance(block, np.ndarray) and block.dtype == _I4 and block.ndim == 1 and len(block) > HEADER):
            return False
        listed = block[SCALARS:][: 3 * ARRAYS].reshape(ARRAYS, 3).tolist()
        for (start, size, dtype), allowed in zip(listed, _ALLOWED, strict=True):
            if not (0 <= dtype < len(DTYPES) and DTYPES[dtype] in allowed and size >= 0 and start >= HEADER):
                return False
            if start % 2 or 4 * start + size * DTYPES[dtype].itemsize > block.nbytes:
                return False
        words, axes, columns, loadings, values, scales, starts, classes, n, numbers, gains = (own[1] for own in listed)
        width, starts_at = len(self.outputs), self.array(packing.STARTS)
        return bool(
            (words, gains, loadings) == (2 * (n - 1), n_features, columns * padded(self.n_axes))
            and (axes in (0, n - 1) and numbers in (0, n) and scales in (0, 2 * width) and starts in (0, n + 1))
            and (width > 0 <= self.outputs.start and self.n_axes >= 0 and bool(self.n_axes) == bool(columns))
            and (values, width) == ((classes, 1) if starts else (n * width, width))
            and (_within(starts_at, classes + 1) and (np.diff(starts_at) >= 0).all())
            and _within(self.array(packing.COLUMNS), n_features)
            and 2 <= block[packing.SHIFT] < 32
            and self._splits(padded(n_features) + self.n_axes)[1]
        )

    def adds_within(self, outputs: int) -> bool:
        return self.outputs.stop <= outputs and _within(self.array(packing.CLASSES), outputs)

    def _splits(self, n_axes: int) -> tuple[np.ndarray, bool]:
        splits, waiting = np.empty((self.n_leaves - 1, SPLIT_FIELDS), np.int32), np.empty(4 * self.n_leaves, np.int32)
        words, axes = self.array(packing.SPLITS), self.array(packing.AXES)
        return splits, unpack_splits(words, axes, int(self.block[packing.SHIFT]), n_axes, waiting, splits)


def _within(places: np.ndarray, size: int) -> bool:
    return not len(places) or (places.min() >= 0 and places.max() < size)


def pack(
    frame: Frame,
    tree: Tree,
    gains: np.ndarray,
    output: int = 0,
    compact: Literal["values", "shares"] | None = None,
    renumber: bool = True,
) -> Member:
    """A `compact` member has float32 shares of classes, or values about an offset; and its weights take 1 or 2 bytes.

    Leaves are stored from left to right. Unless it is to `renumber` them, `apply` still gives their numbers in `tree`.
    """
    n = len(tree.splits)
    shift = 2 + (padded(len(gains)) + frame.n_axes).bit_length()
    apart = shift + (2 * n).bit_length() > WORD_BITS
    shift, axes = (2, np.empty(n, np.int32)) if apart else (shift, NO_INTEGERS)
    words, order = np.empty(2 * n, np.int32), np.empty(n + 1, np.int32)
    numbers = NO_INTEGERS
    if not pack_splits(tree.splits, shift, np.empty(3 * n, np.int32), words, axes, order):
        tree, numbers = _reordered(tree, order), NO_INTEGERS if renumber else order

    values, scales = tree.values, np.empty(0)
    weights, exponent = _small_weights(tree.weights) if compact else (tree.weights.astype(np.float32, copy=False), 0)
    if compact == "values":
        values, scales = _in_float32(values)
    elif compact:
        values = values.astype(np.float32)
    leaves = values, scales, tree.starts, tree.classes, weights, numbers
    arrays = words, axes, frame.columns, frame.loadings, *leaves, gains.astype(np.float64, copy=False)

    header, start = [shift, tree.values.shape[1], output, frame.n_axes, frame.originals, exponent], HEADER
    pieces: list[Any] = []
    for array in arrays:
        header += [start, array.size, _PLACES[array.dtype]]
        start += -(-array.nbytes // 8) * 2
        pieces += [np.ascontiguousarray(array), bytes(-array.nbytes % 8)] if array.size else []
    return Member(np.frombuffer(bytearray().join([struct.pack(f"<{HEADER}i", *header, 0), *pieces]), np.int32))


def _reordered(tree: Tree, order: np.ndarray) -> Tree:
    if not len(tree.starts):
        return Tree(tree.splits, tree.values[order], tree.weights[order])
    sizes = np.diff(tree.starts)[order]
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    entries = np.arange(starts[-1]) + np.repeat(tree.starts[order] - starts[:-1], sizes)
    return Tree(tree.splits, tree.values[entries], tree.weights[order], starts, tree.classes[entries])


def _in_float32(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    small, scales = np.empty(values.shape, np.float32), np.empty(2 * values.shape[1])
    return (small, scales) if shrink_values(values, scales, small) else (values, scales[:0])


def _small_weights(weights: np.ndarray) -> tuple[np.ndarray, int]:
    """With the power of two that they are to be multiplied by. Counts of rows stay exact."""
    largest = float(weights.max())
    counts = weights.astype(np.uint8 if largest < 2**8 else np.uint16) if largest < 2**16 else np.floor(weights)
    if (counts == weights).all():
        return counts, 0
    exponent = int(np.frexp(largest)[1]) - 15
    return np.ldexp(weights, -exponent).astype(np.float16), exponent
