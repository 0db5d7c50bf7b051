"""Distances that the user has measured: a dense matrix, or a sparse graph of the near ones."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.engines.base import Candidates, Engine, Request
from nearkin.search.engines.blocks import offer_block, offer_listed
from nearkin.search.mask import Mask
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import LARGEST, check_values
from nearkin.search.simd.jit import kernel
from nearkin.search.store import Store


class Precomputed(Metric, names=["precomputed"]):
    """A row holds its distances to the training rows. In a graph, a stored 0 is a distance."""

    too_few = "of the precomputed graph lists only {} usable neighbours"
    pairwise = True
    _columns: np.ndarray | None = None  # Those of the rows that are indexed, if not all are.

    def among(self, rows: np.ndarray) -> Self:
        return self._with(_columns=rows if self._columns is None else self._columns[rows])

    def store(self, X: Any) -> Store:
        n = X.shape[0]
        if self._columns is None and X.shape[1] != n:
            raise InputError(f"Precomputed matrix must be square, but has shape {X.shape}.")
        return Store(_copy(self.read(X)), np.arange(n))

    def engine(self, points: Any, algorithm: str) -> Engine:
        return Lookup(
            self._columns, points.size / points.shape[0] * (10 if issparse(points) else 1)
        )

    def read(self, X: Any) -> Any:
        """Check the distances. They are many, so they are not copied."""
        rows = _graph(X) if issparse(X) else X
        values = rows.data[:, None] if issparse(rows) else rows

        def sound(part: slice) -> bool:
            return 0 <= values[part].min() <= float(values[part].max()) <= LARGEST

        if not all(threads.over_rows(sound, len(values), cost=values.shape[1])):
            check_values(rows, LARGEST)
            row, column = (places[0] for places in (rows < 0).nonzero())
            raise InputError(
                "Negative values in data passed to precomputed distance matrix: "
                f"{rows[row, column]} in row {row}, column {column}."
            )
        return rows


class Lookup(Engine):
    """The queries bring their keys."""

    name = "precomputed"
    least_batch = 32

    def __init__(self, columns: np.ndarray | None, cost: float) -> None:
        self._columns, self._cost = columns, cost

    def cost(self, k: int) -> float:
        return self._cost + 50 * k

    def offer(self, queries: Any, mask: Mask, request: Request, lists: Candidates) -> None:
        keys = queries if self._columns is None else queries[:, self._columns]
        if issparse(keys):
            places = keys.indptr.astype(np.int64), keys.indices.astype(np.int64)
            offer_listed(*places, keys.data.astype(np.float64), mask, request, lists)
        else:
            keys = np.ascontiguousarray(keys, np.float64)
            offer_block(keys, 0, keys.shape[1], mask, request, lists)


def _copy(X: Any) -> Any:
    if issparse(X):
        return X.copy()
    copy = np.empty(X.shape, X.dtype)
    threads.over_rows(lambda part: np.copyto(copy[part], X[part]), len(X), cost=X.shape[1])
    return copy


def _graph(X: Any) -> csr_array:
    """X with no pair stored twice. Summing repeats sorts every row, so look for one first."""
    graph = csr_array(X)
    if _has_repeats(graph.indptr, graph.indices, np.full(graph.shape[1], -1, np.int32)):
        graph = graph.copy()
        graph.sum_duplicates()
    return graph


@kernel
def _has_repeats(starts: np.ndarray, columns: np.ndarray, last_row_of: np.ndarray) -> bool:
    for row in range(len(starts) - 1):
        for column in columns[starts[row] : starts[row + 1]]:
            if last_row_of[column] == row:
                return True
            last_row_of[column] = row
    return False
