"""Real copies, told apart from chance repeats.

A copied row gives its twin's answer away, so copies are left out together. But on a few coarse
columns rows repeat by chance, new rows will repeat them too, and leaving them out would throw the
evidence away. Shuffling each column on its own shows how many repeats chance alone gives.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from nearkin.search import Copies

# Copies are real when there are this many times as many as chance gives, and a few to spare.
# Correlated columns alone can double the repeats.
FAR_COMMONER = 3
A_FEW = 3


def are_real(copies: Copies, X: NDArray, sources: NDArray) -> bool:
    """Whether the repeated rows of X are far commoner than chance would make them.

    `sources` names the user's column behind each feature: those of one column are shuffled as one.
    """
    repeats = len(X) - copies.n_points
    if repeats < A_FEW:
        return False
    random = np.random.default_rng(0)
    mixture = random.random(size=(X.shape[1],))
    shuffled = np.zeros(len(X), np.int64)
    for source in np.unique(sources):
        own = sources == source
        # Sorted first, so that the verdict does not depend on the order of the rows.
        column = np.sort(_numbered(np.einsum("ij,j->i", X[:, own], mixture[own])))
        shuffled = _numbered(shuffled * len(X) + random.permutation(column))
        by_chance = len(X) - shuffled.max() - 1
        if FAR_COMMONER * by_chance + A_FEW <= repeats:  # and more columns only give fewer
            return True
    return False


def seem_real(X: NDArray, sizes: NDArray, n_rows: int, sources: NDArray) -> bool:
    """`are_real` from a sample X, whose rows each occur `sizes` times among all `n_rows`.

    In place of a shuffle, chance gives a row as many copies as its cells' frequencies imply.
    """
    by_chance = np.full(len(X), n_rows - 1.0)
    for source in np.unique(sources):
        cells = np.unique(X[:, sources == source], axis=0, return_inverse=True)[1].ravel()
        by_chance *= (np.bincount(cells)[cells] - 1) / max(len(X) - 1, 1)
    # Each of c equal rows counts for 1 - 1/c of a repeat. `exprel` is the mean of 1/c by chance.
    return bool(
        FAR_COMMONER * (1 - scipy.special.exprel(-by_chance)).sum() + A_FEW <= (1 - 1 / sizes).sum()
    )


def row_keys(X: NDArray) -> NDArray:
    """Each row as one value, which can be sorted and compared."""
    rows = np.add(X, 0.0, order="C")  # adding turns -0.0 to 0.0
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def _numbered(values: NDArray) -> NDArray[np.int64]:
    return np.unique(values, return_inverse=True)[1]
