"""Distances that the user has measured: a dense matrix, or a sparse graph of the near ones."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.search.copies import Copies
from nearkin.search.metrics.blocks import Blocks, offer_block, offer_stored
from nearkin.search.metrics.other import dense_rows
from nearkin.search.metrics.sparse import sparse_rows


class Precomputed(Blocks):
    """A row holds its distances to the training rows. In a graph, a stored 0 is a distance."""

    _why_too_few = "of the precomputed graph lists only {} usable neighbours"

    def _build(self, X: Any) -> None:
        if self.metric.columns is None and self.n_rows != self.n_columns:
            raise ValueError(f"Precomputed matrix must be square, but has shape {X.shape}.")
        rows = np.arange(self.n_rows)
        self._store(self._read(X), Copies(rows, np.arange(self.n_rows + 1), rows))
        self._pair_cost = self._query_cells / self.n_rows * (10 if issparse(X) else 1)

    def _read(self, queries: Any) -> Any:
        rows = sparse_rows(queries) if issparse(queries) else dense_rows(queries, self.metric)
        if rows.size and rows.min() < 0:
            row, column = (places[0] for places in (rows < 0).nonzero())
            raise ValueError(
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
            offer_block(np.ascontiguousarray(queries), 0, self.n_rows, *job)
