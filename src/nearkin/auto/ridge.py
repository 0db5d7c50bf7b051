"""Many ridge regressions on one sparse design, solved side by side by conjugate gradients."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

MOST_STEPS, TOLERANCE = 15, 0.02
"""A rough solution will do, since stopping early only shrinks it a little more."""


def solve_ridge(
    design: csr_array, weights: NDArray[np.float32], sums: NDArray[np.float32], alphas: ArrayLike
) -> NDArray[np.float32]:
    """(features, fits) each fit's coefficients, in memory that grows with the design's entries.

    In a fit, a row of the design stands for observations whose `weights` and weighted targets add
    up to those given, both as (rows, fits). `alphas` are the fits' penalties.
    """
    transposed, alphas = design.T, np.asarray(alphas, np.float32)
    # Jacobi's preconditioner puts rare and common features on one footing.
    diagonal = transposed.power(2) @ weights + alphas
    residual = transposed @ sums
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = first = _dots(residual, direction)
    for _ in range(MOST_STEPS):
        if (size <= TOLERANCE**2 * first).all():
            break
        change = transposed @ (weights * (design @ direction)) + alphas * direction
        step = size / _dots(direction, change).clip(min=1e-30)
        solution += step * direction
        residual -= step * change
        scaled, before = residual / diagonal, size
        size = _dots(residual, scaled)
        direction *= size / before.clip(min=1e-30)
        direction += scaled
    return solution


def _dots(a: NDArray, b: NDArray) -> NDArray:
    return np.einsum("ij,ij->j", a, b)
