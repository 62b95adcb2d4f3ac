"""Fixed hashes, which deal rows into folds and shards in the same way on any machine."""

from collections.abc import Iterable

import numpy as np


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's hash of whole numbers, to 63 bits."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(1)).astype(np.int64)


def chances(numbers: np.ndarray, seed: int) -> np.ndarray:
    """A uniform share for each whole number."""
    return scramble(numbers ^ seed) * 2.0**-63


def hash_rows(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Equal for rows whose numbers are all equal. Gaps are equal to each other."""
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        own = column + 0.0  # So -0 is 0.
        own[own != own] = np.inf
        hashes ^= own.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes.view(np.int64)
