"""Project rows on a frame's axes. Sums run in one fixed order, unlike BLAS's."""

from daskrr.kernels.compiler import Kernel, inline
from daskrr.kernels.vectors.span import F32, I32, tail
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
