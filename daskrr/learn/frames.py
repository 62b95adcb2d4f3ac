"""Draw a member's frame. Workers do this, so it uses our own fixed-order kernels and no LAPACK."""

import numpy as np

from daskrr.kernels.project import is_reflection, multiply, orthonormalise
from daskrr.kernels.vectors.bits import fill_normal
from daskrr.kernels.vectors.tile import BLOCK
from daskrr.learn.plan import PilotResult, Plan, Style
from daskrr.model.tree import Frame

MAX_HAAR_FEATURES = 4096
#: The chance that a guided frame's free mixtures are each of two features only.
_PAIR_SHARE = 0.25


def draw_frame(plan: Plan, style: Style, index: int, rng: np.random.Generator) -> Frame:
    rotation = plan.trees.rotation
    if rotation == "haar" and index > 0:
        return haar_frame(len(plan.varied), rng)
    if rotation == "guided" and len(plan.pilot.columns) > 1:
        return guided_frame(plan.pilot, style, rng)
    return Frame()


def haar_frame(size: int, rng: np.random.Generator) -> Frame:
    axes = _orthonormal(size, size, rng)
    if is_reflection(axes.copy(), size):
        axes[0] *= -1
    return Frame.of(False, np.arange(size), axes)


def guided_frame(pilot: PilotResult, style: Style, rng: np.random.Generator) -> Frame:
    """One block of mixtures: some that regressions found, and the rest from a stretched or a pairwise rotation."""
    size, axes = len(pilot.columns), np.zeros((BLOCK, len(pilot.columns)))
    fitted = style.fitted
    axes[:fitted] = pilot.fitted[rng.integers(len(pilot.fitted), size=fitted)]
    free = axes[fitted:]
    if rng.random() < _PAIR_SHARE:
        first, rows = rng.integers(size, size=len(free)), np.arange(len(free))
        free[rows, first], free[rows, (first + rng.integers(1, size, size=len(free))) % size] = normal(
            (2, len(free)), rng
        )
    else:
        for start in range(0, len(free), size):
            turned = free[start : start + size]
            multiply(_orthonormal(len(turned), size, rng), pilot.stretch, size, turned)
    return Frame.of(True, pilot.columns, axes / np.maximum(np.sqrt((axes * axes).sum(1, keepdims=True)), 1e-300))


def normal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    numbers = np.empty(shape)
    fill_normal(rng.integers(2**63, size=1), numbers)
    return numbers


def _orthonormal(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """`count` axes of a uniform random frame, one in each row."""
    axes = normal((count, size), rng)
    orthonormalise(axes, size)
    return axes
