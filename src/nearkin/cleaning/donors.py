"""Estimates for blank cells, from the similar rows that have them (the *donors*).

A Gaussian model of the encoded table first fills every blank linearly. That lets rows with blanks
be compared, says which columns bear on which, and adjusts each donor's number for how its row
differs from the one asked about. Each column then chooses among distances, ks and amounts of
adjustment, by blanking cells that it has.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import blas
from nearkin.evaluation.shuffle import content_order
from nearkin.search import Index, Metric, project, threads
from nearkin.tables import Features, Role, Table, TableEncoder
from nearkin.tables.cells import Levels
from nearkin.tables.columns import ColumnPlan, Labels, Scalar

KS = (2, 5, 12, 30)
ADJUSTMENTS = (0.0, 0.5, 1.0)
AVERAGED = 3
"""So many of the best recipes are averaged, since which is the very best is partly chance."""
PROBES = 500
"""The cells of a column that are blanked to choose."""
ROUNDS, STEPS = 3, 10
"""Of estimating the covariance, and of conjugate gradients over each row's blanks."""
BATCH_ROWS = 2048
QUANTILES = np.linspace(0, 1, 33)


class _Recipe(NamedTuple):
    spaces: tuple[int, ...]
    k: int
    adjustment: float


class _Gaussian:
    """The mean and covariance of encoded rows with blanks, by alternating fills and estimates."""

    def __init__(self, X: NDArray, blanks: NDArray[np.bool_], features: Features) -> None:
        self.sources, self.mean = features.sources, X.mean(axis=0)
        # A ridge that grows with the features for each row keeps small, wide tables steady.
        ridge = (0.002 + 0.2 * X.shape[1] / len(X)) * np.eye(X.shape[1])
        self.rows = X - self.mean
        with blas.one_thread():
            for _ in range(ROUNDS):
                self.covariance = self.rows.T @ self.rows / len(X) + ridge
                self.precision = np.linalg.inv(self.covariance)
                self.rows = self.completed(self.rows, blanks)
            self.leverages = ((self.rows @ self.precision) * self.rows).sum(axis=1) / len(X)
        quantities = np.flatnonzero(features.are(Role.QUANTITY, Role.TIME))
        self._quantiles = {at: np.quantile(self.rows[:, at], QUANTILES) for at in quantities}

    def completed(self, X: NDArray, blanks: NDArray[np.bool_]) -> NDArray:
        """Centred rows with each blank cell at its mean, given the row's other cells."""
        free = blanks[:, self.sources]
        X, rows = np.where(free, 0, X), np.flatnonzero(free.any(axis=1))
        free, scale = free[rows], 1 / self.precision.diagonal()
        residual = -project(X[rows], self.precision) * free
        moved, direction, size = np.zeros(free.shape), np.zeros(free.shape), np.ones((len(rows), 1))
        for _ in range(min(STEPS, free.shape[1])):
            size, before = _dots(residual, residual * scale), size
            direction = residual * scale + size / before * direction
            image = project(direction, self.precision) * free
            step = size / _dots(direction, image) * (size > 1e-20)
            moved += step * direction
            residual -= step * image
        X[rows] += moved
        return X

    def residuals_of(self, own: NDArray[np.bool_]) -> NDArray:
        """The matrix that gives how far some features lie from what the others predict."""
        with blas.one_thread():
            return self.precision[:, own] @ np.linalg.inv(self.precision[np.ix_(own, own)])

    def ranked(self, X: NDArray) -> NDArray:
        """Quantities halfway to their ranks, so that neither a long tail nor a crowd decides."""
        X = X.copy()
        for at, quantiles in self._quantiles.items():
            ranks = np.interp(X[:, at], quantiles, QUANTILES) * 12**0.5
            X[:, at] = (ranks + X[:, at].clip(-4, 4)) / 2
        return X


class Donors:
    """The rows of a table, ready to give estimates for any of the encoder's columns."""

    def __init__(self, encoder: TableEncoder, table: Table) -> None:
        X = encoder.encode(table).astype(float)
        self._order = content_order(X)  # so that the order of the rows decides no tie
        self._encoder, self._table = encoder, table.take(self._order)
        self._blanks = encoder.blanks(self._table)
        self._model = _Gaussian(X[self._order], self._blanks, encoder.features_)

    def estimate(self, table: Table) -> Iterator[tuple[ColumnPlan, NDArray, NDArray, NDArray]]:
        """For each column with blanks: its plan, their rows, estimates, and a donor for each.

        The donor is a training row whose cell is the label voted for, or the number nearest to the
        estimate.
        """
        blanks, model = self._encoder.blanks(table), self._model
        if not (some := np.flatnonzero(blanks.any(axis=1))).size:
            return
        blanks = blanks[some]
        X = model.completed(self._encoder.encode(table.take(some)) - model.mean, blanks)
        ranked = model.ranked(model.rows)
        for at in np.flatnonzero(blanks.any(axis=0) & ~self._blanks.all(axis=0)).tolist():
            plan, rows = self._encoder.columns_[at], np.flatnonzero(blanks[:, at])
            donors = np.flatnonzero(~self._blanks[:, at])
            y = plan.read(self._table)[donors]
            is_number = isinstance(plan, Scalar) and not isinstance(plan, Labels)
            y = y if is_number else Levels.of(y.tolist()).codes
            estimates = y[:1].repeat(len(rows))
            if len(donors) > 2:
                spread = getattr(plan, "spread", 1.0) if is_number else None
                column = _Column(model, at, donors, ranked[donors], y, spread)
                estimates = column.estimate(X[rows], column.best_recipes(self._blanks))
            order = y.argsort(kind="stable")
            nearest = order[np.searchsorted(y[order][:-1] / 2 + y[order][1:] / 2, estimates)]
            yield plan, some[rows], estimates, self._order[donors[nearest]]


class _Near(NamedTuple):
    distances: NDArray
    """(queries, spaces, neighbours), as is `donors`."""
    donors: NDArray
    linear: NDArray
    """The linear estimate of each query's first feature in the column."""


class _Column:
    """One column's donors in two spaces: the other columns alike, and by how they bear on it.

    `y` holds numbers, one unit of whose encoding is `spread`; or labels' codes, if that is None.
    """

    def __init__(
        self,
        model: _Gaussian,
        at: int,
        donors: NDArray,
        ranked: NDArray,
        y: NDArray,
        spread: float | None,
    ) -> None:
        self._model, self._at, self._donors, self._y, self._spread = model, at, donors, y, spread
        self._own = own = model.sources == at
        matrix, X = model.residuals_of(own), model.rows[donors]
        # By its leverage, a donor's linear estimate is that of a model which never saw it.
        fitted = project(X, matrix)
        residuals = fitted / (1 - model.leverages[donors].clip(0, 0.8))[:, None]
        self._linear, self._optimism = X[:, own] - residuals, fitted - residuals
        sd = np.sqrt(model.covariance.diagonal())
        alone = np.linalg.norm(model.covariance[:, own], axis=1) / sd
        bearing = np.sqrt(np.linalg.norm(matrix, axis=1) * sd) * np.sqrt(alone + 0.05) * ~own
        self._weights = bearing / max(np.linalg.norm(bearing), 1e-12)
        self._indexes = [Index(X, Metric.named()) for X in self._spaces(ranked, self._linear)]
        self._reach = min(KS[-1] + 1, len(donors) - 1)

    def best_recipes(self, blanks: NDArray[np.bool_]) -> list[_Recipe]:
        """Those that best give back some donors' own cells."""
        probes = np.arange(min(PROBES, len(self._y)))
        blanks = blanks[self._donors[probes]] | (np.arange(blanks.shape[1]) == self._at)
        X = self._model.completed(self._model.rows[self._donors[probes]], blanks)
        X[:, self._own] += self._optimism[probes]
        near = self._near(X, self._reach + 1)
        others = (near.donors == probes[:, None, None]).argsort(axis=2, kind="stable")[..., :-1]
        distances, donors = (np.take_along_axis(each, others, 2) for each in near[:2])
        near, truth = _Near(distances, donors, near.linear), self._y[probes]
        is_right = self._y[donors].reshape(len(X), -1) == truth[:, None]
        alike = self._alike(near) if self._spread is None else None

        losses: dict[_Recipe, float] = {}
        for spaces, k in product([(0,), (1,), (0, 1)], KS):
            shares = _shares(near, spaces, k)
            if alike is None:
                errors = (self._numbers(near, shares, ADJUSTMENTS) - truth) / self._spread
                recipes = (_Recipe(spaces, k, adjustment) for adjustment in ADJUSTMENTS)
                losses.update(zip(recipes, np.mean(errors**2, axis=1), strict=True))
            else:  # the Brier score, less a constant
                votes = np.einsum("qij,qj->qi", alike, shares)
                losses[_Recipe(spaces, k, 0)] = np.mean(shares * (votes - 2 * is_right))
        return sorted(losses, key=losses.__getitem__)[:AVERAGED]

    def estimate(self, X: NDArray, recipes: list[_Recipe]) -> NDArray:
        """Numbers or codes for completed rows."""
        parts = []
        for part in threads.slices(len(X), BATCH_ROWS):
            near = self._near(X[part], self._reach)
            shares = [_shares(near, spaces, k) for spaces, k, _ in recipes]
            if self._spread is not None:
                pairs = zip(shares, recipes, strict=True)
                numbers = [self._numbers(near, each, [it.adjustment])[0] for each, it in pairs]
                parts.append(sum(numbers) / len(numbers))
                continue
            votes = np.einsum("qij,qj->qi", self._alike(near), sum(shares))
            codes = self._y[near.donors].reshape(votes.shape)
            parts.append(codes[np.arange(len(votes)), votes.argmax(axis=1)])
        return np.concatenate(parts)

    def _spaces(self, ranked: NDArray, linear: NDArray) -> list[NDArray]:
        return [ranked * ~self._own, np.hstack([ranked * self._weights, linear])]

    def _near(self, X: NDArray, k: int) -> _Near:
        queries = self._spaces(self._model.ranked(X), X[:, self._own])
        found = [index.nearest(each, k) for index, each in zip(self._indexes, queries, strict=True)]
        distances, donors = (np.stack(each, axis=1) for each in zip(*found, strict=True))
        return _Near(distances, donors, X[:, self._own][:, 0])

    def _alike(self, near: _Near) -> NDArray:
        """(queries, neighbours, neighbours) which of each query's donors have the same label."""
        codes = self._y[near.donors].reshape(len(near.donors), -1)
        return codes[:, :, None] == codes[:, None, :]

    def _numbers(self, near: _Near, shares: NDArray, adjustments: Sequence[float]) -> NDArray:
        """(adjustments, queries) the donors' mean, moved by a part of the linear difference."""
        donors = near.donors.reshape(shares.shape)
        mean, linear = (
            (each[donors] * shares).sum(axis=1) for each in (self._y, self._linear[:, 0])
        )
        steps = np.outer(adjustments, near.linear - linear) * self._spread
        return (mean + steps).clip(self._y.min(), self._y.max())


def _dots(a: NDArray, b: NDArray) -> NDArray:
    """(rows, 1) each row's dot product, kept above 0 so that a solved row can be divided by."""
    return (a * b).sum(axis=1, keepdims=True) + 1e-30


def _shares(near: _Near, spaces: tuple[int, ...], k: int) -> NDArray:
    """(queries, neighbours of all spaces). Shares taper to nothing at the donor after the k-th."""
    shares = np.zeros(near.distances.shape)
    for space in spaces:
        distances = near.distances[:, space, : k + 1]
        weights = distances[:, -1:] * (1 + 1e-6) + 1e-12 - distances
        shares[:, space, : k + 1] = weights / weights.sum(axis=1, keepdims=True) / len(spaces)
    return shares.reshape(len(shares), -1)
