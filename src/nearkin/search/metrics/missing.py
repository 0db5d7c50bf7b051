"""Distances between rows with missing cells: a mean over the columns that both rows fill.

Rows with no column in common have no distance, and are never neighbours.
"""

from numbers import Real
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import PANEL, Norm
from nearkin.search.jit import kernel
from nearkin.search.metric import Metric
from nearkin.search.metrics.blocks import AS_GIVEN, Blocks, distinct_with_gaps
from nearkin.search.metrics.other import dense_rows, refuse_sparse
from nearkin.search.vector import get, load, magnitude, maximum, minimum, put, splat, store, where

UNSEEN = -1  # The code of a category that no training row has.


class Level(float):
    """A number that names a category."""


class Patchy(Blocks):
    """The key is the weighted mean of min(cap, scale |x - y|^p) over the columns in common."""

    _why_too_few = "has a filled column in common with only {} training rows"

    def _lay_out(self, rows: np.ndarray, p: int, terms: np.ndarray, norm: Norm = AS_GIVEN) -> None:
        """Store the rows. `terms` is (columns, 3): the weight, scale and cap of each."""
        self._store(*distinct_with_gaps(rows), norm)
        self._p, self._terms = p, terms
        self._columns = np.pad(self._points.values.T, [(0, 0), (0, PANEL)]).copy()
        self._pair_cost = 1 + self.n_columns / 8

    def _measure(self, queries: np.ndarray, part: slice) -> np.ndarray:
        keys = np.empty((len(queries), part.stop - part.start + PANEL))
        job = queries, self._p, self._terms, np.empty(PANEL), keys
        _mean_terms(self._columns, part.start, part.stop, *job)
        return keys


class NanEuclidean(Patchy):
    """Euclidean over the columns in common, scaled up as if all were."""

    def training_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        points = super().training_rows(rows)
        return np.where(np.isnan(points), self._marker(), points)

    def _marker(self) -> float:
        """What a missing cell holds. NumPy compares a Python float at the rows' own precision."""
        return float(self.metric.params.get("missing_values", np.nan))

    def _build(self, X: Any) -> None:
        norm = AS_GIVEN._replace(p=1.0 if self.metric.params.get("squared") else 2.0)
        terms = np.tile([1.0, self.n_columns, np.inf], (self.n_columns, 1))
        self._lay_out(self._read(X), 2, terms, norm)

    def _read(self, queries: Any) -> np.ndarray:
        rows = dense_rows(queries, self.metric, gaps=True)
        rows[queries == self._marker()] = np.nan
        return rows


class Gower(Patchy):
    """Numbers differ by their gap over the training range, and categories by 0 or 1.

    A column is of categories if it holds anything but numbers, or is named in `categorical`.
    """

    def training_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._given[rows].copy()

    def _build(self, X: Any) -> None:
        refuse_sparse(X, "gower")
        self._given = X.copy()
        named = np.zeros(self.n_columns, bool)
        given = self.metric.params.get("categorical")
        try:
            named[[] if given is None else list(given)] = True
        except (IndexError, TypeError):
            raise InputError(
                f"categorical must be a list of column numbers under {self.n_columns}, or a mask, "
                f"not {given!r}."
            ) from None
        self._codes = {
            j: {cell: code for code, cell in enumerate(dict.fromkeys(filter(is_filled, column)))}
            for j, column in enumerate(X.T)
            if named[j] or not _numeric(column)
        }
        rows = self._read(X)
        ranges = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        # Codes differ by 1 or more. A column of one number has no scale, and counts as equal.
        scales, caps = 1 / np.where(ranges > 0, ranges, np.inf), np.full(self.n_columns, np.inf)
        scales[list(self._codes)] = caps[list(self._codes)] = 1
        weights = Metric.named(params={"w": self.metric.params.get("w")}).norm(len(caps)).weights
        self._lay_out(rows, 1, np.column_stack([weights, scales, caps]))

    def _read(self, queries: Any) -> np.ndarray:
        refuse_sparse(queries, "gower")
        rows = np.empty(queries.shape)
        for j, column in enumerate(queries.T):
            if (codes := self._codes.get(j)) is not None:
                column = [codes.get(cell, UNSEEN) if is_filled(cell) else np.nan for cell in column]
            elif not _numeric(column):
                row = next(i for i in range(len(column)) if not _numeric(column[i : i + 1]))
                raise InputError(f"Column {j} is of numbers, but row {row} has {column[row]!r}.")
            elif column.dtype == object:
                column = [cell if is_filled(cell) else np.nan for cell in column]
            rows[:, j] = column
        return dense_rows(rows, self.metric, gaps=True)


def is_filled(cell: Any) -> bool:
    """Whether a cell is none of None, NaN, NaT and pandas.NA, which is not even unequal."""
    return cell is not None and ((same := cell == cell) is True or same is np.True_)


def _numeric(column: np.ndarray) -> bool:
    return column.dtype.kind in "biuf" or all(
        (isinstance(cell, Real) and not isinstance(cell, Level)) or not is_filled(cell)
        for cell in column
    )


@kernel
def _mean_terms(
    columns: np.ndarray,  # (columns, points + PANEL)
    first: int,
    last: int,
    queries: np.ndarray,
    p: int,
    terms: np.ndarray,
    totals: np.ndarray,  # (PANEL,) scratch
    keys: np.ndarray,  # (queries, last - first + PANEL)
) -> None:
    for start in range(first, last, PANEL):
        for query in range(len(queries)):
            sums = weights = splat(0.0, PANEL)
            for j in range(len(columns)):
                y, weight, scale, cap = queries[query, j], terms[j, 0], terms[j, 1], terms[j, 2]
                if y != y:
                    continue
                gaps = magnitude(load(columns, j * columns.shape[1] + start, PANEL) - y)
                weights = where(gaps >= 0.0, weights + weight, weights)
                gaps = maximum(gaps, 0.0)  # NaN becomes 0.
                sums += minimum((gaps * gaps if p == 2 else gaps) * scale, cap) * weight
            at = query * keys.shape[1] + start - first
            store(keys, at, sums)
            store(totals, 0, weights)
            for lane in range(PANEL):
                put(keys, at + lane, get(keys, at + lane) / get(totals, lane))
