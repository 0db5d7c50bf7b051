"""The rows most like others: by a plain distance, which needs no target, or by a model's own."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.evaluation import comparables as leaned_on
from nearkin.model.origin import Names
from nearkin.model.table_model import TableModel
from nearkin.search import Index, LeftOut, Metric, threads
from nearkin.tables import Table, TableEncoder
from nearkin.tables.names import listed
from nearkin.voting import Shares

USUAL_K = 5

# The most neighbours found at once, which bounds the memory of the lines made from them.
BATCH_NEIGHBOURS = 1 << 17


class Found(NamedTuple):
    queries: Table
    distances: NDArray[np.float64]
    """(queries, k), nearest first."""
    rows: NDArray[np.int64]


def without_target(
    table: Table, *, scale: bool | None = None, **columns: Any
) -> tuple[Table, TableEncoder]:
    """The columns to measure and their encoder, which leaves embeddings unscaled by default."""
    embedding = table.is_embedding
    features = table.drop("label") if embedding and "label" in table.names else table
    return features, TableEncoder(scale=scale, **columns)


class SimilarRows:
    """An index of a table's rows. Embeddings default to cosine, unscaled."""

    def __init__(
        self,
        table: Table,
        *,
        metric: str | None = None,
        recall: float | None = None,
        **columns: Any,
    ) -> None:
        features, self.encoder = without_target(table, **columns)
        self.table, self.names = table, features.names
        distance = Metric.named(metric or ("cosine" if table.is_embedding else "euclidean"))
        self._index = Index(self.encoder.fit_encode(features), distance, recall=recall)

    def to(self, batches: Iterable[Table], k: int | None = None) -> Iterator[Found]:
        """The k rows nearest to each query, in the queries' order."""
        k = _checked(k, len(self.table))
        for batch in batches:
            if lacking := [name for name in self.encoder.used_ if name not in batch.columns]:
                raise InputError(
                    f"{batch.source} lacks {listed(lacking)}, on which the rows are compared. "
                    f"Add that, or leave it out with {option('ignore', lacking[0])}."
                )
            X = self.encoder.encode(batch)
            for part in threads.slices(len(X), 1 + BATCH_NEIGHBOURS // k):
                yield Found(batch.take(part), *self._index.nearest(X[part], k))

    def to_each_other(self, k: int | None = None) -> Iterator[Found]:
        """The k other rows nearest to each row of the table."""
        k = _checked(k, len(self.table) - 1)
        for part in threads.slices(len(self.table), 1 + BATCH_NEIGHBOURS // k):
            rows = LeftOut(np.arange(part.start, part.stop))
            yield Found(self.table.take(part), *self._index.nearest(rows, k))


class Comparables(NamedTuple):
    queries: Table
    names: Names
    shares: Shares
    """Places in the model's `rows_`, by falling share."""
    unfamiliar: NDArray[np.object_]


def comparables(
    model: TableModel, batches: Iterable[Table], k: int | None = None
) -> Iterator[Comparables]:
    """The rows that vote on each query, or exactly k."""
    pipeline, seen = model.pipeline_, 0
    for batch in batches:
        for part in _parts(model, len(batch), k, len(model.rows_)):
            rows = pipeline.encode(queries := batch.take(part))
            numbers = np.arange(len(queries)) + seen + 1
            names, seen = Names.of(queries, model.options_.id_name, numbers), numbers[-1]
            yield Comparables(queries, names, pipeline.comparables(rows, k), pipeline.blamed(rows))


def comparables_of_training(model: TableModel, k: int | None = None) -> Iterator[Comparables]:
    """The same for each training row, which is left out as it was for the score."""
    n, groups = len(model.rows_), model.evaluation_.groups
    for part in _parts(model, n, k, n - (1 if groups is None else np.bincount(groups).max())):
        rows = np.arange(n)[part]
        shares = leaned_on.comparables(model.pipeline_.predictor, LeftOut(rows, groups), k)
        yield Comparables(model.rows_.take(rows), model.names(rows), shares, np.empty(0, object))


def _parts(model: TableModel, n_queries: int, k: int | None, most: int) -> Iterable[slice]:
    each = max(0 if k is None else _checked(k, most), model.pipeline_.predictor.largest_k_)
    return threads.slices(n_queries, 1 + BATCH_NEIGHBOURS // each)


def _checked(k: int | None, most: int) -> int:
    if not most:
        raise InputError("The table has only 1 row, so there is no other to list.")
    k = min(USUAL_K, most) if k is None else k
    if not 1 <= k <= most:
        raise InputError(
            f"{option('k')} must be from 1 to {most:,}, the rows there are to list, not {k}."
        )
    return k
