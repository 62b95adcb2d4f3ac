"""Send rows down a stage's trees, and sum what each leaf gets."""

import numpy as np

from daskrr.kernels.applying import packing
from daskrr.kernels.applying.packing import array_of
from daskrr.kernels.applying.traverse import BATCH_ROWS, SCRATCH, spread_out, walk_packed, walk_spread
from daskrr.kernels.compiler import Kernel
from daskrr.kernels.project import project_rows
from daskrr.kernels.vectors.bits import recast
from daskrr.kernels.vectors.span import F32, F64, I32, I64, listed, tail
from daskrr.kernels.vectors.tile import BLOCK, load_row, store

#: A histogram of residuals has this many bins on each side of the one for 0, and two for each doubling.
SIDE_BINS = 128
#: The size at which its first bin starts, as a power of two.
LEAST_EXPONENT = -24


@Kernel
def route(
    directory: I64, features: F32, width: int, terms: F32, wide: F32, scratch: I32, leaves: I32, sums: F64
) -> None:
    """Write `leaves`, as rows by members, and add each row's terms to its leaves' `sums`.

    Leaves are numbered on from member to member. `wide` holds a batch of rows with room for any member's mixtures.
    `scratch` has room for a walk, a batch's numbers, and four numbers for each leaf.
    """
    members, n_rows, room = len(directory) // 2, len(features) // width, len(wide) // BATCH_ROWS
    size, rows, trees = len(terms) // n_rows, tail(scratch, SCRATCH), tail(scratch, SCRATCH + BATCH_ROWS)
    for i in range(BATCH_ROWS):
        rows[i] = i
    for start in range(0, n_rows, BATCH_ROWS):
        count, first = min(BATCH_ROWS, n_rows - start), 0
        for i in range(count):
            for column in range(0, width, BLOCK):
                store(wide, i * room + column, load_row(features, (start + i) * width + column))
        for member in range(members):
            block, tree = listed(directory, member, np.int32), tail(trees, 4 * first)
            columns, n_splits = (
                array_of(block, packing.COLUMNS, np.int32),
                len(array_of(block, packing.SPLITS, np.int32)) // 2,
            )
            loadings = array_of(block, packing.LOADINGS, np.float32)
            project_rows(wide, room, rows, count, columns, loadings, tail(wide, width), room)
            if n_splits and not len(array_of(block, packing.AXES, np.int32)):
                if start == 0:
                    spread_out(block, tree)
                walk_spread(block, tree, wide, room, rows, count, scratch)
            else:
                walk_packed(block, wide, room, rows, count, scratch)
            for i in range(count):
                leaves[(start + i) * members + member] = leaf = first + (scratch[i] >> 1)
                own, into = tail(terms, (start + i) * size), tail(sums, leaf * size)
                into[0], into[1] = into[0] + own[0], into[1] + own[1]
                for k in range(2, size, 2):
                    into[k], into[k + 1] = into[k] + own[k], into[k + 1] + own[k + 1]
            first += n_splits + 1


@Kernel
def add_to_histograms(leaves: I32, residuals: F64, terms: F32, histograms: F64) -> None:
    """Add each row's weight, which is its hessian, to the bin of its residual in each of its leaves."""
    members = len(leaves) // len(residuals)
    for row in range(len(residuals)):
        far = min(max((recast(abs(residuals[row])) >> 51) - 2 * (1023 + LEAST_EXPONENT) + 1, 0), SIDE_BINS)
        place = SIDE_BINS + (far if residuals[row] > 0 else -far)
        for member in range(members):
            histograms[leaves[row * members + member] * (2 * SIDE_BINS + 1) + place] += terms[2 * row + 1]
