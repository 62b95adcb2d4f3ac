"""Draw a member's frame. Workers do this, so it uses our own fixed-order kernels and no LAPACK."""

from dataclasses import replace

import numpy as np

from daskrr.kernels.frames import draw_mixtures, draw_orthonormal, is_reflection
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.plan import PilotResult, Plan, Style
from daskrr.model.tree import Frame

MAX_HAAR_FEATURES = 4096
#: A guided frame leaves out a feature that has no loading of this size. It is under 1 / √(the mixed features).
_LEAST_LOADING = 0.1


def draw_frame(plan: Plan, style: Style, index: int, seed: int) -> Frame:
    rotation = plan.trees.rotation
    if rotation == "haar" and len(plan.signs):  # The features stay, beside a rotation of those that are free.
        free = np.flatnonzero((plan.signs == 0) & plan.varied).astype(np.int32)
        return replace(haar_frame(len(free), seed), originals=True, columns=free) if len(free) else Frame()
    if rotation == "haar" and index > 0:
        return haar_frame(len(plan.varied), seed)
    if rotation == "guided" and len(plan.pilot.columns) > 1:
        return guided_frame(plan.pilot, style, seed)
    return Frame()


def haar_frame(size: int, seed: int) -> Frame:
    axes = np.empty((size, size))
    draw_orthonormal(_state(seed), size, axes)
    if is_reflection(axes.copy(), size):
        axes[0] *= -1
    return Frame.of(False, np.arange(size), axes)


def guided_frame(pilot: PilotResult, style: Style, seed: int) -> Frame:
    columns, size = pilot.columns.copy(), len(pilot.columns)
    axes, loadings = np.zeros((2 * BLOCK, size)), np.empty((size, BLOCK), np.float32)
    kept = draw_mixtures(
        _state(seed), pilot.stretch, pilot.fitted, style.fitted, _LEAST_LOADING, axes, columns, loadings
    )
    return Frame(True, columns[:kept], loadings[:kept], BLOCK)


def _state(seed: int) -> np.ndarray:
    """Another stream than the one that the member's tree draws from this seed."""
    return np.array([~seed], np.int64)
