"""Draw a frame's axes. Sums run in one fixed order, unlike LAPACK's."""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.bits import random_below, random_normal, random_unit
from daskrr.kernels.vectors.span import F32, F64, I32, I64, tail
from daskrr.kernels.vectors.tile import BLOCK

#: The chance that a guided frame's free mixtures are each of two features only.
_PAIR_SHARE = 0.25


@inline
def _draw_orthonormal(state: I64, count: int, length: int, vectors: F64) -> None:
    """`count` axes of a uniform random frame, one in each row: Gram-Schmidt on normal numbers."""
    for i in range(count):
        vector = tail(vectors, i * length)
        for j in range(length):
            vector[j] = random_normal(state)
        for earlier in range(i):
            other = tail(vectors, earlier * length)
            overlap = _dot(vector, other, length)
            for j in range(length):
                vector[j] -= overlap * other[j]
        _normalise(vector, length)


@Kernel
def draw_orthonormal(state: I64, length: int, vectors: F64) -> None:
    _draw_orthonormal(state, length, length, vectors)


@Kernel
def draw_mixtures(
    state: I64, stretch: F64, fitted: F64, n_fitted: int, least: float, axes: F64, columns: I32, loadings: F32
) -> int:
    """One block of mixtures of `columns`: `n_fitted` rows of `fitted`, then a stretched or a pairwise rotation.

    A column with no loading of `least` is not worth projecting. Those that are kept move to the front, and are
    counted. `axes` is scratch for two blocks, and starts at zero.
    """
    size, pairs, turned = len(columns), random_unit(state) < _PAIR_SHARE, tail(axes, BLOCK * len(columns))
    for k in range(BLOCK):
        axis, turn = tail(axes, k * size), (k - n_fitted) % size
        if k < n_fitted:
            found = tail(fitted, random_below(state, len(fitted) // size) * size)
            for j in range(size):
                axis[j] = found[j]
        elif pairs:
            first = random_below(state, size)
            for j in first, (first + 1 + random_below(state, size - 1)) % size:
                axis[j] = random_normal(state)
        else:
            if turn == 0:
                _draw_orthonormal(state, min(BLOCK - k, size), size, turned)
            for j in range(size):
                axis[j] = _dot(tail(turned, turn * size), tail(stretch, j * size), size)
        _normalise(axis, size)
    kept = 0
    for j in range(size):
        largest = 0.0
        for k in range(BLOCK):
            axes[k * size + kept] = loading = axes[k * size + j]
            largest = max(largest, abs(loading))
        columns[kept], kept = columns[j], kept + (largest >= least)
    for k in range(BLOCK):
        _normalise(tail(axes, k * size), kept)
        for j in range(kept):
            loadings[j * BLOCK + k] = axes[k * size + j]
    return kept


@inline
def _normalise(vector: F64, length: int) -> None:
    norm = max(np.sqrt(_dot(vector, vector, length)), 1e-300)
    for j in range(length):
        vector[j] /= norm


@inline
def _dot(left: F64, right: F64, length: int) -> float:
    even = odd = 0.0
    for j in range(length // 2):
        even, odd = even + left[2 * j] * right[2 * j], odd + left[2 * j + 1] * right[2 * j + 1]
    return even + odd + (left[length - 1] * right[length - 1] if length & 1 else 0.0)


@Kernel
def is_reflection(matrix: F64, size: int) -> bool:
    """Whether the determinant is negative, by elimination with pivoting. The matrix is overwritten."""
    negative = False
    for k in range(size):
        top = k
        for i in range(k + 1, size):
            top = i if abs(matrix[i * size + k]) > abs(matrix[top * size + k]) else top
        pivot, other = tail(matrix, k * size), tail(matrix, top * size)
        for j in range(k, size):
            pivot[j], other[j] = other[j], pivot[j]
        negative ^= (top != k) ^ (pivot[k] < 0)
        for i in range(k + 1, size):
            row = tail(matrix, i * size)
            factor = row[k] / pivot[k]
            for j in range(k, size):
                row[j] -= factor * pivot[j]
    return negative


@Kernel
def multiply(left: F64, right: F64, inner: int, out: F64) -> None:
    """`out = left @ right.T`, where both have rows of length `inner`."""
    width = len(right) // inner
    for i in range(len(left) // inner):
        for j in range(width):
            out[i * width + j] = _dot(tail(left, i * inner), tail(right, j * inner), inner)
