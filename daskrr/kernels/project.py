"""Frames: draw orthonormal axes, and project rows on them. Sums run in one fixed order, unlike BLAS's."""

import numpy as np

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.span import F32, F64, I32, tail
from daskrr.kernels.vectors.tile import BLOCK, as_row, load_row, store


@inline
def project_rows(
    source: F32, width: int, rows: I32, count: int, columns: I32, loadings: F32, out: F32, step: int
) -> None:
    """`out[row * step :] = source[row, columns] @ loadings`, four rows at a time to hide the latency of adding."""
    axes = len(loadings) // max(len(columns), 1)
    for i in range(0, count, 4):
        a, b, c, d = rows[i], rows[min(i + 1, count - 1)], rows[min(i + 2, count - 1)], rows[min(i + 3, count - 1)]
        from_a, from_b = tail(source, a * width), tail(source, b * width)
        from_c, from_d = tail(source, c * width), tail(source, d * width)
        for block in range(0, axes, BLOCK):
            sum_a = sum_b = sum_c = sum_d = as_row(0)
            for j in range(len(columns)):
                column, loading = columns[j], load_row(loadings, j * axes + block)
                sum_a, sum_b = sum_a + loading * from_a[column], sum_b + loading * from_b[column]
                sum_c, sum_d = sum_c + loading * from_c[column], sum_d + loading * from_d[column]
            store(out, a * step + block, sum_a)
            store(out, b * step + block, sum_b)
            store(out, c * step + block, sum_c)
            store(out, d * step + block, sum_d)


@Kernel
def project(source: F32, width: int, rows: I32, columns: I32, loadings: F32, out: F32, step: int) -> None:
    project_rows(source, width, rows, len(rows), columns, loadings, out, step)


@Kernel
def orthonormalise(vectors: F64, length: int) -> None:
    """Gram-Schmidt on the rows, in place. Rows of normal numbers give a uniform random frame."""
    for i in range(len(vectors) // length):
        vector = tail(vectors, i * length)
        for earlier in range(i):
            other = tail(vectors, earlier * length)
            overlap = _dot(vector, other, length)
            for j in range(length):
                vector[j] -= overlap * other[j]
        norm = np.sqrt(_dot(vector, vector, length))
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
