"""The pilot: a few quick trees on the sample, which settle a fit's frames, styles, leaf size and shrinkage."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskrr.learn.directions import find_directions, measure
from daskrr.learn.plan import PilotResult, Plan, Style, TreeParameters
from daskrr.learn.shard import Shard
from daskrr.learn.trials import PilotSample, loss_terms, try_pair

MIXED_FEATURES = 64
_SMOOTH = Style(share=1.0, discount=0.9, threshold_share=0.002, quick_rows=128, refine_above=2.0, jitter=1.0, blocks=12)
#: For steps along single columns; for smooth targets; and for those that turn on contrasts between columns.
STYLES = (replace(_SMOOTH, discount=0.6, refine_above=0.15), _SMOOTH, replace(_SMOOTH, fitted=6))
_USUAL_SHARES = np.array([0.2, 0.4, 0.4])
#: The shares to choose from, in tenths. Where steps clearly win, even a few smooth members do harm.
_TENTHS = np.array([(a, b, 10 - a - b) for a in (*range(7), 10) for b in range(11 - a)])
#: Where every member is for steps, they must differ more among themselves, and mixtures only blur.
_ONLY_STEPS = replace(STYLES[0], discount=0.2, share=0.8, threshold_share=1e-4, quick_rows=16, refine_above=0.0)
_UNROTATED = replace(STYLES[0], blocks=32)

#: For each pair of trees, the ways to cut the sample up for regressions: into about this many regions.
_CUTS = ((1, 16, 32), (4, 16, 64)) * 2
_TRIAL_PAIRS = 3
#: A target is clean if a forest leaves less than this share of its variance. Shrinking it needs more evidence.
_CLEAN_SHARE, _CLEAN_EVIDENCE = 0.05, 2.0
#: On a small table, a leaf size must leave room for this many leaves.
_LEAST_LEAVES = 16
#: By how many standard errors a choice must beat the usual one.
_SHARE_EVIDENCE, _RUNG_EVIDENCE = 1.5, 0.5

#: Calls a function on the sample and each tuple of further arguments, as Dask tasks, and returns the results.
Run = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


def run_pilot(sample: PilotSample, plan: Plan, run: Run) -> PilotResult:
    """`plan` has the user's parameters and nothing from a pilot yet."""
    haar, n = plan.trees.rotation == "haar", len(sample.shard)

    def trial(rotation: Any, pilot: PilotResult, style: Style, leaf_size: int = 1) -> Plan:
        settings = TreeParameters(rotation, min_samples_leaf=leaf_size)
        return replace(plan, trees=settings, pilot=replace(pilot, styles=(style,)), table_rows=n)

    unrotated = trial("none", plan.pilot, _UNROTATED, min(5, 1 + n // 100) if haar else 1)
    trees, plain = zip(*run(try_pair, [(unrotated, pair) for pair in range(len(_CUTS))]), strict=True)
    gains = np.sum([tree.gains for own in trees for tree in own], axis=0)[: len(plan.varied)]
    pilot = PilotResult((gains / max(gains.max(), 1e-300) + 1e-9) * plan.varied)
    if haar:
        return pilot

    columns = _mixed_features(sample, pilot.relevance * (plan.signs == 0 if len(plan.signs) else 1))
    if len(columns) > 1:
        cutting = trial("none", pilot, replace(_SMOOTH, share=0.4))
        cuts = [[(100 + 10 * task + i, most) for i, most in enumerate(own)] for task, own in enumerate(_CUTS)]
        measures = run(measure, [(cutting, columns, *own) for own in zip(trees, cuts, strict=True)])
        pilot = find_directions(replace(pilot, columns=columns), measures, plan.rng_for(0, 4))

    # The trees stand in for the first style, which is nearly theirs.
    calls = [(trial("guided", pilot, STYLES[k]), 10 * k + pair) for k in (1, 2) for pair in range(_TRIAL_PAIRS)]
    mixed = [residuals for _, residuals in run(try_pair, calls)]
    terms = loss_terms(sample, [list(plain), mixed[:_TRIAL_PAIRS], mixed[_TRIAL_PAIRS:]])
    tenths = _choose_shares(terms[:, :, 0])
    losses = np.einsum("ab,absr->sr", np.outer(tenths, tenths), terms)
    rung = _choose_rung(losses, sample.ladder, n, clean=_unexplained(sample, losses[0]) < _CLEAN_SHARE)
    factor = min(1, plan.bag_size / n) * (_scarcity(sample.shard, plan) if rung else 1)  # A small bag needs less.
    leaf_size, shrinkage = (sample.ladder[:, rung] * factor).tolist()
    # A table fills large leaves better than its sample does, and they are quicker to grow and to apply.
    leaf_size = max(round(leaf_size), 1 + (plan.bag_size >= 4 * n))
    pilot = replace(pilot, leaf_size=leaf_size, shrinkage=shrinkage, noise=_noise(sample, losses[rung]))
    styles = tuple(STYLES[k] for k in np.repeat(range(len(STYLES)), tenths))
    return replace(pilot, styles=(_ONLY_STEPS,) if tenths[0] == 10 else styles)


def _weights(shard: Shard) -> np.ndarray:
    return shard.weight.astype(np.float64) if len(shard.weight) else np.ones(len(shard))


def _variance(values: np.ndarray, weight: np.ndarray) -> float:
    return float(np.average(np.square(values - np.average(values, 0, weight)).sum(1), weights=weight))


def _unexplained(sample: PilotSample, losses: np.ndarray) -> float:
    """The share of the target's variance that these losses leave."""
    weight = _weights(sample.shard)
    return float(np.clip(losses.sum() / weight[sample.judged].sum() / (_variance(sample.reduced, weight) or 1), 0, 1))


def _noise(sample: PilotSample, losses: np.ndarray) -> float:
    """The variance that a forest leaves, summed over outputs or classes."""
    shard, weight = sample.shard, _weights(sample.shard)
    if shard.classes:
        return _unexplained(sample, losses) * float(
            1 - np.square(np.bincount(shard.labels, weight) / weight.sum()).sum()
        )
    return _unexplained(sample, losses) * _variance(shard.data.y, weight)


def _choose_shares(terms: np.ndarray) -> np.ndarray:
    changes = np.einsum("ia,ib->iab", _TENTHS / 10, _TENTHS / 10) - np.outer(_USUAL_SHARES, _USUAL_SHARES)
    terms, changes = terms.reshape(len(STYLES) ** 2, -1), changes.reshape(len(_TENTHS), -1)
    centred = terms - terms.mean(1, keepdims=True)
    variances = np.einsum("ia,ab,ib->i", changes, np.einsum("ar,br->ab", centred, centred), changes)
    errors = np.sqrt(np.maximum(variances, 0)) / terms.shape[1]
    return _TENTHS[((changes * terms.mean(1)).sum(1) + _SHARE_EVIDENCE * errors).argmin()]


def _choose_rung(losses: np.ndarray, ladder: np.ndarray, sample_rows: int, clean: bool = False) -> int:
    """`losses` is rungs by judged rows. The usual rung is the last with leaves of one row; if `clean`, the first."""
    sizes, usual = ladder[0], 0 if clean else int((ladder[0] == 1).sum()) - 1
    losses = losses[: max(1, (sizes <= sample_rows // _LEAST_LEAVES).sum())]
    changes = losses - losses[usual if usual < len(losses) else 0]
    return int(
        (
            changes.mean(1)
            + (_CLEAN_EVIDENCE if clean else _RUNG_EVIDENCE) * changes.std(1) / np.sqrt(changes.shape[1])
        ).argmin()
    )


def _scarcity(sample: Shard, plan: Plan) -> float:
    """The sample favours a rare class. A leaf of the table needs so many times its rows to hold as many of it."""
    if sample.classes != 2 or plan.uneven:
        return 1.0
    return max(
        1.0, float((np.bincount(sample.labels, minlength=2) / len(sample) / (plan.totals / plan.totals.sum())).max())
    )


def _mixed_features(sample: PilotSample, relevance: np.ndarray) -> np.ndarray:
    """The most relevant ones, less any that is nearly always its centre: its rare values would swamp an axis."""
    leading = np.argsort(-relevance, kind="stable")[: 4 * MIXED_FEATURES]
    steady = (sample.shard.data.features[sample.spread(1024)][:, leading] == 0).mean(0) >= 0.99
    return np.sort(leading[~steady & (relevance[leading] > 0)][:MIXED_FEATURES]).astype(np.int32)
