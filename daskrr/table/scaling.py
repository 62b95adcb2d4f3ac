"""The constants that put features on one scale. They are learned once, from the sample, and stored."""

from typing import Literal

import numpy as np

from daskrr.kernels.applying.scale import BEND, CENTRE, CONSTANTS, FACTOR, FILL, HIGH, LOW, SPREAD, scale
from daskrr.kernels.vectors.bits import MANTISSA, ONE_BITS
from daskrr.kernels.vectors.tile import padded

#: "robust" is linear in the bulk and logarithmic in the tails, so that no outlier owns a rotated axis.
#: "raw" leaves a column as it is, unless float32 could not tell its values apart.
Scaling = Literal["robust", "linear", "raw"]

#: Constants come from at most this many rows, and on a wide table from about this many cells.
_ROWS, _CELLS = 4096, 1_000_000
_LARGEST = 1e30
#: How far past its training range a feature may go in prediction, as a share of that range.
_MARGIN = 0.25
#: Robust scaling is linear up to this many deviations from the centre.
_BEND = 4
#: A column has a sentinel if its different values are this many times less spread than its rows.
_SENTINEL_SPREADS = 20


def learn_scaling(numbers: np.ndarray, scaling: Scaling) -> np.ndarray:
    """A table of constants for `kernels.applying.scale`."""
    step = -(-len(numbers) // min(_ROWS, max(256, _CELLS // numbers.shape[1])))
    ordered = numbers[::step].T.astype(np.float64, order="C")
    ordered.sort()  # Gaps sort last.
    median, spread = _centre_and_spread(ordered)
    centre, sentinels = median.copy(), np.zeros(len(median), bool)
    for j in np.flatnonzero(spread == 0):  # Mostly one value: take the scale of the others, from all rows.
        gaps = np.abs(numbers[:, j].astype(np.float64) - centre[j])
        gaps = np.sort(gaps[gaps > 0])
        spread[j] = gaps[len(gaps) // 2] / 2 if len(gaps) else 1
        if len(gaps) and gaps[-1] - gaps[0] < gaps[0] / 2:  # They are all far away, so that value may be a sentinel.
            others = numbers[np.abs(numbers[:, j].astype(np.float64) - centre[j]) > 0, j][: ordered.shape[1]]
            ordered[j] = np.nan
            ordered[j, : len(others)] = np.sort(others)
    if scaling != "linear":
        # A value such as 999999999 in many rows would leave the others too close together for float32 or a mixture.
        ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = np.nan
        ordered.sort()
        own_centre, own_spread = _centre_and_spread(ordered)
        sentinels = (own_spread > 0) & (own_spread < spread / _SENTINEL_SPREADS)
        centre[sentinels], spread[sentinels] = own_centre[sentinels], own_spread[sentinels]

    constants = np.empty((CONSTANTS, len(centre)))
    constants[FILL], constants[CENTRE], constants[SPREAD] = median, centre, spread
    constants[BEND], constants[FACTOR] = _BEND if scaling == "robust" else np.inf, 1
    constants[LOW], constants[HIGH] = -_LARGEST, _LARGEST
    if scaling == "raw":
        fits = (np.abs(centre) < 1e4 * spread) & (spread > 1e-4) & (spread < 1e20)
        constants[CENTRE, fits], constants[SPREAD, fits] = 0, 1
    else:
        deviation = apply_scaling(numbers[::step], constants)[0][:, : len(centre)].std(0, dtype=np.float64)
        constants[FACTOR] = 1 / np.where((deviation > 0) & ~sentinels, np.maximum(deviation, 0.2), 1)
    return constants


def _centre_and_spread(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each sorted row, from its quantiles."""
    last = np.maximum((ordered == ordered).sum(1) - 1, 0)
    low, centre, high = (np.nan_to_num(ordered[np.arange(len(last)), (last * q).astype(int)]) for q in (0.1, 0.5, 0.9))
    return centre, high / 2.56 - low / 2.56


def apply_scaling(numbers: np.ndarray, constants: np.ndarray, out: np.ndarray | None = None) -> tuple[np.ndarray, bool]:
    """The features, padded with zeros to whole blocks (or to the width of `out`), and whether no number was inf."""
    n, p = numbers.shape
    out = np.empty((n, padded(p)), np.float32) if out is None else out
    if numbers.flags.f_contiguous and not numbers.flags.c_contiguous:
        return out, scale(np.asarray(numbers.T, np.float64), 1, n, constants, out, out.shape[1])
    return out, scale(np.ascontiguousarray(numbers, np.float64), p, 1, constants, out, out.shape[1])


def clipped(constants: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Hold features near the range of all training rows, so that one that drifts cannot swamp a rotated axis.

    No split on a single feature changes, as its threshold lies within that range.
    """
    constants, margin = constants.copy(), _MARGIN * (high.astype(float) - low)
    constants[LOW], constants[HIGH] = low - margin, high + margin
    return constants


def unscaled(constants: np.ndarray, feature: int, value: float) -> float:
    """The number in the user's units that scales to `value`."""
    own = constants[:, feature]
    value = float(value) / own[FACTOR]
    if abs(value) > own[BEND]:
        bits = np.int64(min(abs(value) / own[BEND], 1023) * MANTISSA + ONE_BITS)
        value = np.copysign((bits.view(np.float64) - 1) * own[BEND], value)
    return float(value * own[SPREAD] + own[CENTRE])
