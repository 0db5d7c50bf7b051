"""Multiply rows by a matrix, giving a row the same bits alone as in any batch.

BLAS does not: it adds in an order that depends on the shapes. Identical rows would then be a
little apart after projection, and ties would depend on the batch.
"""

import numpy as np

from nearkin.search import threads
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import append, load, splat

WIDTH = 16  # Output columns in a tile. With four rows, that is eight AVX-512 accumulators.


def project(X: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`X @ matrix` in float64, each sum taken from the first column to the last."""
    n_in, n_out = matrix.shape
    padded = np.zeros((n_in, -(-n_out // WIDTH), WIDTH))
    padded.reshape(n_in, -1)[:, :n_out] = matrix
    strips = np.ascontiguousarray(padded.swapaxes(0, 1))
    out = np.empty((len(X), n_out))

    def multiply(part: slice) -> None:
        _multiply(np.array(X[part], np.float64, order="C"), strips, out[part])

    threads.over_rows(multiply, len(X), cost=n_in * (1 + n_out / 32))
    return out


@kernel
def _multiply(X: np.ndarray, strips: np.ndarray, out: np.ndarray) -> None:
    (n, n_in), n_out = X.shape, out.shape[1]
    for a in range(0, n, 4):
        b, c, d = min(a + 1, n - 1), min(a + 2, n - 1), min(a + 3, n - 1)
        for strip in range(len(strips)):
            sum_a = sum_b = sum_c = sum_d = splat(0.0, WIDTH)
            for j in range(n_in):
                factors = load(strips, (strip * n_in + j) * WIDTH, WIDTH)
                sum_a += factors * X[a, j]
                sum_b += factors * X[b, j]
                sum_c += factors * X[c, j]
                sum_d += factors * X[d, j]
            first = strip * WIDTH
            real = (1 << min(WIDTH, n_out - first)) - 1
            for row, sums in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d)):
                append(out, row * n_out + first, sums, real)
