"""Dense Manhattan distances among a few hundred rows, for learning. No answer is ranked by them.

The second set of rows comes as (features, rows), so that the inner loops run over rows. Each lane
of a vector then keeps its own sum, which needs no fastmath and is the same on every processor.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search.jit import kernel

Floats = NDArray[np.float32]


def distances(A: Floats, B: Floats) -> Floats:
    """(batches, m, n) distances between (batches, m, features) and (batches, n, features) rows."""
    out = np.zeros((*A.shape[:2], B.shape[1]), np.float32)
    _add_distances(np.ascontiguousarray(A), np.ascontiguousarray(B.swapaxes(1, 2)), out)
    return out


def weighted_gaps(A: Floats, B: Floats, weights: Floats) -> Floats:
    """(features,) each feature's gaps between the rows of A and B, summed with (m, n) weights."""
    out = np.zeros(B.shape[::-1], np.float32)
    _add_gaps(np.ascontiguousarray(A), np.ascontiguousarray(B.T), weights, out)
    return out.sum(axis=1)


@kernel
def _add_distances(A: Floats, B: Floats, out: Floats) -> None:
    for batch in range(len(A)):
        for i in range(A.shape[1]):
            for j in range(A.shape[2]):
                value = A[batch, i, j]
                for row in range(B.shape[2]):
                    out[batch, i, row] += abs(value - B[batch, j, row])


@kernel
def _add_gaps(A: Floats, B: Floats, weights: Floats, out: Floats) -> None:
    for j in range(A.shape[1]):
        for i in range(len(A)):
            value = A[i, j]
            for row in range(B.shape[1]):
                out[j, row] += weights[i, row] * abs(value - B[j, row])
