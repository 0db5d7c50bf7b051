"""Distances between rows with missing cells: a mean over the columns that both rows fill.

Rows with no column in common have no distance, and are never neighbours.
"""

from numbers import Real
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import AS_GIVEN, PANEL
from nearkin.search.engines.base import Engine
from nearkin.search.engines.blocks import Blocks
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import column_weights, dense_rows, refuse_sparse
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import (
    get,
    load,
    magnitude,
    maximum,
    minimum,
    put,
    splat,
    store,
    where,
)

WITH_GAPS = ("gower", "nan_euclidean")  # The metrics under which a cell may be missing.
UNSEEN = -1  # The code of a category that no training row has.


class Level(float):
    """A number that names a category."""


class WithGaps(Metric):
    """The key is the weighted mean of min(cap, scale |x - y|^p) over the columns in common."""

    too_few = "has a filled column in common with only {} training rows"
    _p: int
    _terms: np.ndarray  # (columns, 3) the weight, scale and cap of each

    def engine(self, points: np.ndarray, algorithm: str) -> Engine:
        columns = np.pad(points.T, [(0, 0), (0, PANEL)]).copy()

        def measure(queries: np.ndarray, part: slice) -> np.ndarray:
            keys = np.empty((len(queries), part.stop - part.start + PANEL))
            job = queries, self._p, self._terms, np.empty(PANEL), keys
            _mean_terms(columns, part.start, part.stop, *job)
            return keys

        return Blocks(len(points), measure, 1 + len(columns) / 8, self.norm)


class NanEuclidean(WithGaps, names=["nan_euclidean"], takes=["missing_values", "squared"]):
    """Euclidean over the columns in common, scaled up as if all were."""

    _p = 2

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        norm = AS_GIVEN._replace(p=1.0 if self.params.get("squared") else 2.0)
        return self._with(norm=norm, _terms=np.tile([1.0, X.shape[1], np.inf], (X.shape[1], 1)))

    def read(self, X: Any) -> np.ndarray:
        rows = dense_rows(X, self.name, gaps=True)
        return np.where(np.isnan(rows) | (self._marker() == X), np.nan, rows)

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), self._marker(), rows)

    def _marker(self) -> float:
        """What a missing cell holds. NumPy compares a Python float at the rows' own precision."""
        return float(self.params.get("missing_values", np.nan))


class Gower(WithGaps, names=["gower"], takes=["w", "categorical"]):
    """Numbers differ by their gap over the training range, and categories by 0 or 1.

    A column is of categories if it holds anything but numbers, or is named in `categorical`.
    """

    learns = True
    _p = 1
    _codes: dict[int, dict[Any, int]]  # For each column of categories.
    _numbers: bool  # Whether the rows came as an array of numbers.

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        refuse_sparse(X, self.name)
        n, given = X.shape[1], self.params.get("categorical")
        named = np.array([not _numeric(column) for column in X.T])
        try:
            named[[] if given is None else list(given)] = True
        except (IndexError, TypeError):
            raise InputError(
                f"categorical must be a list of column numbers under {n}, or a mask, not {given!r}."
            ) from None
        codes = {
            j: {cell: code for code, cell in enumerate(dict.fromkeys(filter(is_filled, X[:, j])))}
            for j in np.flatnonzero(named).tolist()
        }
        params = {**self.params, "categorical": list(codes)}  # A file does not keep `Level`s.
        coded = self._with(params=params, _codes=codes, _numbers=X.dtype.kind in "biuf")
        rows = coded.read(X)[visible]
        ranges = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        # Codes differ by 1 or more. A column of one number has no scale, and counts as equal.
        scales = np.where(named, 1, 1 / np.where(ranges > 0, ranges, np.inf))
        weights, caps = column_weights(params.get("w"), n), np.where(named, 1, np.inf)
        return coded._with(_terms=np.column_stack([weights, scales, caps]))

    def read(self, X: Any) -> np.ndarray:
        refuse_sparse(X, self.name)
        rows = np.empty(X.shape)
        for j, column in enumerate(X.T):
            if (codes := self._codes.get(j)) is not None:
                column = [codes.get(cell, UNSEEN) if is_filled(cell) else np.nan for cell in column]
            elif not _numeric(column):
                row = next(i for i in range(len(column)) if not _numeric(column[i : i + 1]))
                raise InputError(f"Column {j} is of numbers, but row {row} has {column[row]!r}.")
            elif column.dtype == object:
                column = [cell if is_filled(cell) else np.nan for cell in column]
            rows[:, j] = column
        return dense_rows(rows, self.name, gaps=True)

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        cells = np.where(np.isnan(rows), np.array(None), rows)
        for j, codes in self._codes.items():
            levels = np.fromiter([*codes, None], object)
            cells[..., j] = levels[np.nan_to_num(rows[..., j], nan=-1).astype(np.int64)]
        return cells.astype(np.float64) if self._numbers else cells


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
