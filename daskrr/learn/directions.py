"""The directions in which the target changes: over the whole table, and within regions of it."""

from dataclasses import dataclass, replace

import numpy as np

from daskrr.kernels.growing.probe import add_moments, add_slopes
from daskrr.kernels.growing.scratch import Scratch
from daskrr.learn.plan import PilotResult, Plan
from daskrr.learn.trials import PilotSample, PilotTree, grow_on_half
from daskrr.model.tree import NO_FLOATS

_PROBES = 512
#: How far a probe steps to each side, in deviations.
_STEP = 0.5
#: A region has at least this many rows for each mixed feature.
_REGION_ROWS = 4
_FITTED_AXES = 256
_TRUSTED_AGREEMENT = 0.15


@dataclass(frozen=True, eq=False)
class Measures:
    #: Some trees' summed slopes (probes and outputs by mixed features), and those slopes' second moments.
    slopes: np.ndarray
    own: np.ndarray
    #: For each way of cutting the sample up, each region's moments of (1, mixed features, reduced target).
    regions: list[np.ndarray]


def measure(
    sample: PilotSample, plan: Plan, columns: np.ndarray, trees: list[PilotTree], cuts: list[tuple[int, int]]
) -> Measures:
    """`cuts` has a tree's number and its most regions."""
    features, outputs = sample.shard.data.features, sample.reduced.shape[1]
    probes, width = features[sample.spread(_PROBES)].copy(), features.shape[1]
    places = np.full(width, -1, np.int32)
    places[columns] = np.arange(len(columns))
    slopes = np.zeros((len(probes) * outputs, len(columns)))
    for tree in trees:
        add_slopes(
            tree.splits, tree.means, outputs, probes, width, places, _STEP, np.zeros(2 * width, np.int32), slopes
        )

    values, regions = np.hstack([np.ones((len(features), 1)), features.take(columns, axis=1), sample.reduced]), []
    scratch = Scratch()
    for index, most in cuts:
        least = max(int(_REGION_ROWS * len(columns)), len(features) // (3 * most), 8)
        settings = replace(plan.trees, min_samples_leaf=least if most > 1 else len(features))
        leaves = grow_on_half(sample, replace(plan, trees=settings), index, scratch)[1].leaf_of_row
        regions.append(_moments(values, leaves, sample.shard.weight))
    return Measures(slopes, _moments(slopes)[0], regions)


def _moments(values: np.ndarray, groups: np.ndarray | None = None, weight: np.ndarray = NO_FLOATS) -> np.ndarray:
    """`values.T @ values` for each group. BLAS would give other last bits on another number of threads."""
    groups = np.zeros(len(values), np.int32) if groups is None else groups
    lower = np.zeros((groups.max() + 1, values.shape[1], values.shape[1]))
    add_moments(values, values.shape[1], groups, weight / weight.mean() if len(weight) else weight, lower)
    return lower + np.tril(lower, -1).transpose(0, 2, 1)


def find_directions(pilot: PilotResult, measures: list[Measures], rng: np.random.Generator) -> PilotResult:
    """The stretch is the root of the slopes' second moments. Only products of different pairs of trees count
    in them, so each tree's own noise cancels.
    """
    own = np.mean([part.own for part in measures], axis=0)
    summed = _moments(np.sum([part.slopes for part in measures], axis=0))[0]
    agreed = (summed / len(measures) - own) / (len(measures) - 1)
    strength, directions = np.linalg.eigh(agreed)
    strength = np.maximum(strength, 0) / max(strength.max(), 1e-300) + 1e-3
    stretch, prior = (np.einsum("ik,jk->ij", directions * strength**power, directions) for power in (0.5, 0.25))
    cuts = [regions for part in measures for regions in part.regions]

    # Copies of a feature share its gain, but each is as relevant as all of them together.
    scatter, relevance = _scatter(cuts[0].sum(0)[None])[0, : len(stretch), : len(stretch)], pilot.relevance.copy()
    variances = np.maximum(np.diag(scatter), 1e-9)
    overlap = np.maximum(np.minimum(scatter**2 / np.outer(variances, variances), 1) ** 2, np.eye(len(stretch)))
    # A feature whose slopes the trees do not agree on owes its gain to noise.
    trust = np.clip((np.diag(agreed) + 1e-300) / (_TRUSTED_AGREEMENT * np.diag(own) + 1e-300), 0.1, 1) ** 2
    relevance[pilot.columns] = (overlap * relevance[pilot.columns] * trust).sum(1)
    return replace(
        pilot, relevance=relevance, stretch=np.ascontiguousarray(stretch), fitted=_fitted_axes(cuts, prior, rng)
    )


def _scatter(moments: np.ndarray) -> np.ndarray:
    """Moments about each region's own mean."""
    return moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:] / moments[:, :1, :1]


def _fitted_axes(cuts: list[np.ndarray], prior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Slopes of ridge regressions within regions, one in each row.

    Trees' slopes miss a contrast between features that move together, and a regression finds it.
    """
    moments, m = np.concatenate(cuts), len(prior)
    # Every cut gets the same chance, and within it each region by how much its target varies.
    scatter, cut_of = _scatter(moments), np.repeat(np.arange(len(cuts)), list(map(len, cuts)))
    unrest = np.sqrt(np.maximum(np.trace(scatter[:, m:, m:], axis1=1, axis2=2), 1e-60))
    chances = unrest / np.bincount(cut_of, unrest)[cut_of] / len(cuts)
    regions, drawn = np.unique(rng.choice(len(moments), _FITTED_AXES, p=chances), return_inverse=True)
    scatter, counts = scatter[regions], moments[regions, :1, :1]
    spread, trend = prior @ scatter[:, :m, :m] @ prior, prior @ scatter[:, :m, m:]
    penalty = np.abs(np.trace(spread, axis1=1, axis2=2))[:, None, None] / np.maximum(counts, 1) + 1e-9 * (counts + 1)
    slopes = (prior @ np.linalg.solve(spread + penalty * np.eye(m), trend))[drawn]
    return np.einsum("ijk,ik->ij", slopes, rng.normal(size=slopes.shape[::2]), order="C")
