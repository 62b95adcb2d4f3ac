"""A member as one block of bytes: a header of int32 numbers, and the arrays that it lists.

A tree's leaves count from left to right. A split whose left branch ends with leaf `k` has its children at places `k`
and `k + 1`, each among the splits or among the leaves, and the root is split 0. So a split needs one pointer, and a
subtree is one run of both arrays. A *node* is twice its place, plus 1 for a leaf.

A split is two words: its threshold, and from high bits to low its left child, its axis, and how far its right child is
from its left. Where 32 bits are too few, the axes have an array of their own.
"""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.growing.records import AXIS, LEFT, RIGHT, SPLIT_FIELDS, THRESHOLD
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, F64, I32, viewed

#: The header's first numbers: the left child's lowest bit, a leaf's values, the first output that they add to, the
#: frame's form, and the power of two that weights are multiplied by.
SHIFT, WIDTH, OUTPUT, N_AXES, ORIGINALS, WEIGHT_EXPONENT, SCALARS = range(7)
#: Then, for each of these arrays, where it starts (in words of 4 bytes), its length, and its place in `DTYPES`.
SPLITS, AXES, COLUMNS, LOADINGS, VALUES, SCALES, STARTS, CLASSES, WEIGHTS, NUMBERS, GAINS, ARRAYS = range(12)
DTYPES = tuple(map(np.dtype, ("<f8", "<f4", "<i4", "<u1", "<u2", "<f2")))
HEADER = SCALARS + 3 * ARRAYS + 1  # Arrays start at multiples of 8 bytes.


@inline
def array_of(block: I32, which: int, item: type) -> I32:
    return viewed(block, block[SCALARS + 3 * which], block[SCALARS + 3 * which + 1], item)


@inline
def is_float64(block: I32, which: int) -> bool:
    return block[SCALARS + 3 * which + 2] == 0


@Kernel
def pack_splits(splits: I32, shift: int, first: I32, words: I32, axes: I32, order: I32) -> bool:
    """From a table of splits. `order` gets the leaves' numbers from left to right. `first` is scratch, 3 a split.

    Returns whether they were numbered in that order.
    """
    n = len(splits) // SPLIT_FIELDS
    for split in range(n - 1, -1, -1):  # The leaves under each split.
        left, right = splits[split * SPLIT_FIELDS + LEFT], splits[split * SPLIT_FIELDS + RIGHT]
        first[n + split] = (first[n + left] if left >= 0 else 1) + (first[n + right] if right >= 0 else 1)
    order[0], in_order = 0, True
    for split in range(n):
        start, place = (first[split], first[2 * n + split]) if split else (0, 0)
        left, right = splits[split * SPLIT_FIELDS + LEFT], splits[split * SPLIT_FIELDS + RIGHT]
        last = start + (first[n + left] if left >= 0 else 1) - 1
        for child, at, own in (left, np.int64(start), last), (right, last + 1, last + 1):
            if child >= 0:
                first[child], first[2 * n + child] = at, own
            else:
                order[own], in_order = ~child, in_order & (~child == own)
        axis = splits[split * SPLIT_FIELDS + AXIS]
        if len(axes):
            axes[place], axis = axis, 0
        words[2 * place] = splits[split * SPLIT_FIELDS + THRESHOLD]
        words[2 * place + 1] = (2 * last + (left < 0)) << shift | axis << 2 | (2 + (right < 0) - (left < 0))
    return in_order


@Kernel
def shrink_values(values: F64, scales: F64, small: F32) -> bool:
    """Each output's distances from an offset, in units of a power of two; and in `scales`, that offset and unit.

    The offset is the value nearest 0, so zeros and signs stay. Returns false where float32 would blur the usual step
    between neighbouring leaves, as for timestamps beside a 0.
    """
    width = len(scales) // 2
    for k in range(width):
        low, high, steps, blurred = np.inf, -np.inf, 0, 0
        for at in range(k, len(values), width):
            low, high = min(low, values[at]), max(high, values[at])
        offset = min(max(low, 0.0), high)
        reach = max(high - offset, offset - low)
        for at in range(k, len(values) - width, (len(values) // width // 32 + 1) * width):
            step = abs(values[at + width] - values[at])
            steps, blurred = steps + (step > 0), blurred + (0 < step < reach * 1e-6)
        if 4 * blurred > steps:
            return False
        scales[2 * k], scales[2 * k + 1] = offset, recast(max((recast(reach) >> 52) - 99, 23) << 52)
        for at in range(k, len(values), width):
            small[at] = (values[at] - offset) * (1 / scales[2 * k + 1])
    return True


@Kernel
def unpack_splits(words: I32, axes: I32, shift: int, n_axes: int, waiting: I32, splits: I32) -> bool:
    """Back to a table of splits. Returns whether they are a tree, on axes below `n_axes`, so that every walk ends.

    `waiting` is scratch, 4 a leaf: a stack of nodes, each with its first and last leaf and its parent's field.
    """
    waiting[0], waiting[1], waiting[2], waiting[3], top, count = len(words) == 0, 0, len(words) // 2, -1, 4, 0
    while top:
        top -= 4
        node, first, last, link = waiting[top], waiting[top + 1], waiting[top + 2], waiting[top + 3]
        if (node & 1) != (first == last) or (node >> 1 != first and node >> 1 != last):
            return False
        if link >= 0:
            splits[link] = ~first if node & 1 else count
        if node & 1:
            continue
        if node >= len(words):
            return False
        word, at = np.int64(np.uint32(words[node + 1])), count * SPLIT_FIELDS
        left, axis = word >> shift, axes[node >> 1] if len(axes) else (word & ((1 << shift) - 1)) >> 2
        right, middle = left + (word & 3), left >> 1
        if not (0 <= axis < n_axes and first <= middle < last and right >> 1 == middle + 1):
            return False
        splits[at + THRESHOLD], splits[at + AXIS], count = words[node], axis, count + 1
        waiting[top], waiting[top + 1], waiting[top + 2], waiting[top + 3] = right, middle + 1, last, at + RIGHT
        waiting[top + 4], waiting[top + 5], waiting[top + 6], waiting[top + 7] = left, first, middle, at + LEFT
        top += 8
    return True
