"""Switch rows from a background row's values to their own, a column at a time, and credit each change of leaf."""

from typing import NamedTuple

import numpy as np

from daskrr.kernels.applying import packing
from daskrr.kernels.applying.packing import array_of, is_float64
from daskrr.kernels.applying.traverse import BATCH_ROWS, SCRATCH, spread_out, walk_packed, walk_spread
from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.project import project_rows
from daskrr.kernels.vectors.bits import random_below
from daskrr.kernels.vectors.span import F32, F64, I32, I64, tail
from daskrr.kernels.vectors.tile import BLOCK, load_row, store


class Layout(NamedTuple):
    #: Of the features, and of those with room for mixtures.
    width: int
    room: int
    #: Column `j` has the features at `features[starts[j]:starts[j + 1]]`.
    starts: I32
    features: I32


class Room(NamedTuple):
    """Scratch."""

    #: A batch of rows on their way from the background, and the value of each one's leaf.
    mixed: F32
    values: F64
    #: Two lists of a batch's size; room for a walk, and four numbers for each leaf.
    lists: I32
    walk: I32
    #: For each feature, its place among the frame's columns, and whether the tree uses it. The columns that it uses.
    places: I32
    used: I32
    order: I32


@Kernel
def add_contributions(
    block: I32, output: int, layout: Layout, rows: F32, background: F32, state: I64, room: Room, sums: F64
) -> None:
    """For each row of `background`, a random order of the columns and its reverse. `sums` is rows by columns.

    Draws depend on `state` alone, so a row gets the same in any batch.
    """
    count, draws = _list_columns(block, layout, room), len(background) // layout.width
    if count and not len(array_of(block, packing.AXES, np.int32)):
        spread_out(block, tail(room.walk, SCRATCH))
    n_rows, n_columns, order = len(rows) // layout.room, len(layout.starts) - 1, room.order
    for draw in range(draws if count else 0):
        for i in range(count):
            other = i + random_below(state, count - i)
            order[i], order[other] = order[other], order[i]
        for start in range(0, n_rows, BATCH_ROWS):
            batch, size = tail(rows, start * layout.room), min(BATCH_ROWS, n_rows - start)
            for turn in range(2 * count):
                if turn % count == 0:
                    _reset(block, output, layout, tail(background, draw * layout.width), size, room)
                column = order[turn if turn < count else 2 * count - 1 - turn]
                moved = _switch(block, layout, batch, size, column, room)
                _walk(block, layout, moved, room)
                for k in range(moved):
                    i, value = room.lists[k], _value(block, room.walk[k] >> 1, output)
                    sums[(start + i) * n_columns + column] += (value - room.values[i]) * (0.5 / draws)
                    room.values[i] = value


@inline
def _list_columns(block: I32, layout: Layout, room: Room) -> int:
    """Those that the tree's splits depend on, in `room.order`."""
    words, axes = array_of(block, packing.SPLITS, np.int32), array_of(block, packing.AXES, np.int32)
    columns, mixes, count = array_of(block, packing.COLUMNS, np.int32), False, 0
    for feature in range(layout.width):
        room.places[feature], room.used[feature] = -1, 0
    for split in range(len(words) // 2):
        axis = axes[split] if len(axes) else (np.uint32(words[2 * split + 1]) & ((1 << block[packing.SHIFT]) - 1)) >> 2
        mixes |= axis >= layout.width
        if axis < layout.width:
            room.used[axis] = 1
    for place in range(len(columns) if mixes else 0):
        room.places[columns[place]], room.used[columns[place]] = place, 1
    for column in range(len(layout.starts) - 1):
        used = 0
        for at in range(layout.starts[column], layout.starts[column + 1]):
            used |= room.used[layout.features[at]]
        room.order[count], count = column, count + used
    return count


@inline
def _reset(block: I32, output: int, layout: Layout, background: F32, size: int, room: Room) -> None:
    columns, loadings = array_of(block, packing.COLUMNS, np.int32), array_of(block, packing.LOADINGS, np.float32)
    for at in range(0, layout.width, BLOCK):
        store(room.mixed, at, load_row(background, at))
    room.lists[0] = 0
    project_rows(room.mixed, layout.room, room.lists, 1, columns, loadings, tail(room.mixed, layout.width), layout.room)
    _walk(block, layout, 1, room)
    value = _value(block, room.walk[0] >> 1, output)
    for i in range(size):
        room.values[i] = value
        for at in range(0, layout.room, BLOCK):
            store(room.mixed, i * layout.room + at, load_row(room.mixed, at))


@inline
def _switch(block: I32, layout: Layout, rows: F32, size: int, column: int, room: Room) -> int:
    """Give each row its own value of a column. Those that it changes are listed, and counted."""
    loadings, changed = array_of(block, packing.LOADINGS, np.float32), tail(room.lists, BATCH_ROWS)
    extra, moved = len(loadings) // max(len(array_of(block, packing.COLUMNS, np.int32)), 1), 0
    for i in range(size):
        changed[i] = 0
    for at in range(layout.starts[column], layout.starts[column + 1]):
        feature = layout.features[at]
        place = room.places[feature]
        for i in range(size):
            mixed, own = tail(room.mixed, i * layout.room), rows[i * layout.room + feature]
            rise = own - mixed[feature]
            mixed[feature], changed[i] = own, changed[i] | (rise != 0)
            for axis in range(0, extra if place >= 0 else 0, BLOCK):
                moved_by = load_row(loadings, place * extra + axis) * rise
                store(mixed, layout.width + axis, load_row(mixed, layout.width + axis) + moved_by)
    for i in range(size):
        room.lists[moved], moved = i, moved + changed[i]
    return moved


@inline
def _walk(block: I32, layout: Layout, count: int, room: Room) -> None:
    if len(array_of(block, packing.AXES, np.int32)):
        walk_packed(block, room.mixed, layout.room, room.lists, count, room.walk)
    else:
        walk_spread(block, tail(room.walk, SCRATCH), room.mixed, layout.room, room.lists, count, room.walk)


@inline
def _value(block: I32, leaf: int, output: int) -> float:
    """What a leaf adds to one output, less any offset that all leaves share."""
    starts, at, scale = array_of(block, packing.STARTS, np.int32), -1, 1.0
    if len(starts):
        classes = array_of(block, packing.CLASSES, np.int32)
        for entry in range(starts[leaf], starts[leaf + 1]):
            at = entry if classes[entry] == output else at
    elif 0 <= output - block[packing.OUTPUT] < block[packing.WIDTH]:
        own, scales = output - block[packing.OUTPUT], array_of(block, packing.SCALES, np.float64)
        at, scale = leaf * block[packing.WIDTH] + own, scales[2 * own + 1] if len(scales) else 1.0
    if at < 0:
        return 0.0
    if is_float64(block, packing.VALUES):
        return array_of(block, packing.VALUES, np.float64)[at]
    return scale * array_of(block, packing.VALUES, np.float32)[at]
