"""Distances between rows of yes and no, which are stored and searched as packed bits."""

from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.engines.base import Candidates, Engine, Request
from nearkin.search.engines.bits import BitScan, Formula, packed
from nearkin.search.mask import Mask
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import refuse_sparse
from nearkin.search.metrics.pairwise import BySciPy

FORMULAS = {
    "hamming": (1, 0, 0, 1),
    "jaccard": (1, 1, 1, 0),
    "dice": (1, 1, 2, 0),
    "rogerstanimoto": (2, 1, 0, 1),
    "sokalmichener": (2, 1, 0, 1),
    "sokalsneath": (2, 2, 1, 0),
}
"""The a, b, c and d of `Formula`."""


class Bits(BySciPy, names=FORMULAS, takes=["w", "packed"]):
    """With weights, or training cells other than 0 and 1, SciPy measures these instead.

    If `packed`, each cell is a byte of `numpy.packbits`, and all its eight bits count.
    """

    _n_bits = 0  # Of a row, if the store holds bits.
    _dtype: np.dtype

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        refuse_sparse(X, self.name)
        weighted, in_bytes = self.params.get("w") is not None, self.params.get("packed")
        if weighted and in_bytes:
            raise InputError("Packed rows take no feature weights: unpack them.")
        n_bits = 8 * X.shape[1] if in_bytes else X.shape[1] * (not weighted and _is_binary(X))
        return super().fitted(X, visible)._with(_n_bits=n_bits, _dtype=X.dtype)

    def read(self, X: Any) -> np.ndarray:
        refuse_sparse(X, self.name)
        if self.params.get("packed"):
            return packed(_as_bytes(X))
        if not (self._n_bits and _is_binary(X)):
            return super().read(X)

        def pack(part: slice) -> np.ndarray:
            return np.packbits(X[part].astype(bool, copy=False), axis=1)

        return packed(
            np.concatenate(threads.over_rows(pack, len(X), X.shape[1] / 8) or [pack(slice(0))])
        )

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        if not self._n_bits:
            return rows
        if self.params.get("packed"):
            return rows.view(np.uint8)[..., : self._n_bits // 8].copy()
        return np.unpackbits(rows.view(np.uint8), axis=-1, count=self._n_bits).astype(self._dtype)

    def engine(self, points: np.ndarray, algorithm: str) -> Engine:
        if not self._n_bits:
            return super().engine(points, algorithm)
        a, b, c, d = map(float, FORMULAS[self.name])
        return _AnyQueries(self, points, Formula(a, b, c, d * self._n_bits))


class _AnyQueries(BitScan):
    """Queries may have cells other than 0 and 1, though no training row has."""

    def __init__(self, metric: Bits, points: np.ndarray, formula: Formula) -> None:
        super().__init__(points, formula)
        self._metric, self.points = metric, points

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        if queries.dtype == np.uint64:
            super().offer(queries, mask, request, lists)
        else:
            self._metric.blocks(self.points).offer(queries, mask, request, lists)


def _is_binary(X: np.ndarray) -> bool:
    return X.dtype == bool or np.count_nonzero(X == 1) == np.count_nonzero(X)


def _as_bytes(X: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        cells = X.astype(np.uint8, copy=False)
    if X.dtype == bool or not (cells is X or np.array_equal(cells, X)):
        raise InputError("Packed rows are bytes from 0 to 255, as numpy.packbits gives them.")
    return cells
