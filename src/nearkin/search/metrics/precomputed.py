"""Distances that the user has measured: a dense matrix, or a sparse graph of the near ones."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.copies import Copies
from nearkin.search.jit import kernel
from nearkin.search.metric import check_values
from nearkin.search.metrics.blocks import Blocks, offer_block, offer_stored
from nearkin.search.metrics.other import LARGEST


class Precomputed(Blocks):
    """A row holds its distances to the training rows. In a graph, a stored 0 is a distance."""

    _why_too_few = "of the precomputed graph lists only {} usable neighbours"

    def _build(self, X: Any) -> None:
        if self.metric.columns is None and self.n_rows != self.n_columns:
            raise InputError(f"Precomputed matrix must be square, but has shape {X.shape}.")
        rows = np.arange(self.n_rows)
        self._store(_copy(self._read(X)), Copies(rows, np.arange(self.n_rows + 1), rows))
        self._pair_cost = self._query_cells / self.n_rows * (10 if issparse(X) else 1)

    def _read(self, queries: Any) -> Any:
        """Check the distances. They are many, so they are not copied."""
        rows = _graph(queries) if issparse(queries) else queries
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

    def _offer(self, queries: Any, *job: Any) -> None:
        if self.metric.columns is not None:
            queries = queries[:, self.metric.columns]
        if issparse(queries):
            offer_stored(queries, *job)
        else:
            offer_block(np.ascontiguousarray(queries, np.float64), 0, self.n_rows, *job)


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
