"""Distances that are Euclidean or cosine once the rows are moved, and so get the tuned search."""

import warnings
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.distance import Norm, Rows, measurable, row_key
from nearkin.search.engine import Found
from nearkin.search.index import Index
from nearkin.search.jit import kernel
from nearkin.search.metric import Metric
from nearkin.search.metrics.other import dense_rows
from nearkin.search.projection import project

ROUNDING = 1e-10  # How far below 0, relative to the largest, a sound matrix's eigenvalue may fall.
POLE = np.pi / 2 * (1 + 1e-6)  # With room for a latitude that was rounded to float32.
NOT_A_COVARIANCE = "V or VI is not a covariance: some squared distances are not above 0."


class Moved(Index):
    """An index of the rows in other coordinates. It also keeps them as they were given."""

    def training_rows(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._given[rows].copy()

    def _build(self, X: Any) -> None:
        self._given = dense_rows(X, self.metric)
        metric = self._learn(self._given, **self.metric.params)
        self._build_tuned(self._move(self._given), metric)

    def _read(self, queries: Any) -> np.ndarray:
        return super()._read(self._move(dense_rows(queries, self.metric)))

    def _learn(self, X: np.ndarray) -> Metric:
        """Settle the coordinates, and say what to measure in them."""
        raise NotImplementedError

    def _move(self, X: np.ndarray) -> np.ndarray:
        """The new coordinates. Those of a row must not depend on the rows beside it."""
        return X


class Standardised(Moved):
    """Euclidean, with each squared difference over its column's variance `V`."""

    def _learn(self, X: np.ndarray, V: Any = None) -> Metric:
        if V is None:  # Sorted, so that the order of the rows leaves no trace.
            V = np.where(np.ptp(X, axis=0) > 0, np.sort(X, axis=0).var(axis=0, ddof=1), np.inf)
        if np.shape(V) != (self.n_columns,) or not (np.asarray(V) > 0).all():
            raise InputError(f"V must be {self.n_columns} variances above 0, not {V!r}.")
        return Metric.named(params={"w": 1 / np.asarray(V, np.float64)})


class Mahalanobis(Moved):
    """Euclidean after whitening by the covariance `V`, or by its inverse `VI`."""

    def _learn(self, X: np.ndarray, V: Any = None, VI: Any = None) -> Metric:
        given, n = V if VI is None else VI, self.n_columns
        # Far from 0, projecting would round differences away, and a constant would seem to vary.
        self._centre = np.median(X, axis=0)
        given = np.cov((X - self._centre).T) if given is None else given
        matrix = np.atleast_2d(np.asarray(given, np.float64))
        if matrix.shape != (n, n) or not np.isfinite(matrix).all():
            raise InputError(f"V or VI must be a finite {n} x {n} matrix for these {n} columns.")
        scales, sizes, axes = _spectrum(matrix)
        if sizes[0] < -ROUNDING * sizes[-1] or sizes[-1] <= 0:
            raise InputError(NOT_A_COVARIANCE)
        if VI is None:  # Directions in which the rows do not vary are left out.
            sizes, scales = 1 / np.where(sizes > ROUNDING * sizes[-1], sizes, np.inf), 1 / scales
        self._whitening = scales[:, None] * axes * np.sqrt(sizes.clip(min=0))
        return Metric()

    def _move(self, X: np.ndarray) -> np.ndarray:
        return project(X - self._centre, self._whitening)


def is_indefinite(VI: Any) -> bool:
    """Whether VI makes some squares positive and some negative, as no coordinates can."""
    matrix = np.asarray(VI, np.float64)
    if matrix.ndim != 2 or matrix.shape != matrix.T.shape or not np.isfinite(matrix).all():
        return False
    sizes = _spectrum(matrix)[1]
    return bool(sizes[0] < -ROUNDING * sizes[-1] < 0)


def _spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scales that give a matrix a unit diagonal, and then its eigenvalues and their axes.

    Unscaled, columns in small units would be lost in the rounding of the rest.
    """
    scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    return scales, *np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(scales, scales))


class Correlation(Moved):
    """The cosine distance of rows less their own means."""

    def _learn(self, X: np.ndarray) -> Metric:
        return Metric(cosine=True)

    def _move(self, X: np.ndarray) -> np.ndarray:
        shifted = X - X[:, :1]  # So that a constant row becomes exactly 0.
        return shifted - shifted.mean(axis=1, keepdims=True)


class Squared(Moved):
    """The Euclidean distance before its root. Squaring it again would not give whole numbers."""

    def _learn(self, X: np.ndarray, w: Any = None) -> Metric:
        return Metric.named(params={"w": w})

    def _limit(self, radius: float) -> float:
        return radius

    def _ask(self, values: Any, places: np.ndarray, *job: Any) -> Found:
        found = super()._ask(values, places, *job)
        _write_keys(self._points, measurable(values[places], self._norm), self._norm, found)
        _restore_order(found)
        return found


class Haversine(Moved):
    """The angle between (latitude, longitude) pairs in radians, found from their chord."""

    def _learn(self, X: np.ndarray) -> Metric:
        if self.n_columns != 2:
            raise InputError(
                f"Haversine distance only valid in 2 dimensions, latitude and longitude, but X has "
                f"{self.n_columns} columns."
            )
        return Metric()

    def _move(self, X: np.ndarray) -> np.ndarray:
        places = np.empty((len(X), 3))

        def move(part: slice) -> float:
            for rows in threads.pieces(part, 2**12):
                _onto_sphere(np.tan(X[rows] / 2), places[rows])
            return np.abs(X[part, 0]).max(initial=0)

        if max(threads.over_rows(move, len(X), cost=15), default=0) > POLE:
            row = (np.abs(X[:, 0]) > POLE).argmax()
            warnings.warn(
                f"Row {row} has a latitude of {X[row, 0]:g}, past the pole. The haversine metric "
                "takes (latitude, longitude) in radians: use numpy.radians.",
                stacklevel=2,
            )
        return places

    def _limit(self, radius: float) -> float:
        return (2 * np.sin(min(radius, np.pi) / 2)) ** 2

    def _ask(self, values: Any, places: np.ndarray, *job: Any) -> Found:
        found = super()._ask(values, places, *job)
        chords = found.distances[: found.starts[-1]]
        chords[:] = 2 * np.arcsin(np.minimum(chords / 2, 1))
        _restore_order(found)
        return found


@kernel
def _onto_sphere(tangents: np.ndarray, places: np.ndarray) -> None:
    """Unit vectors from the tangents of half of each angle: one slow function in place of two."""
    for row in range(len(places)):
        up, east = tangents[row, 0], tangents[row, 1]
        across = (1 - up * up) / (1 + up * up) / (1 + east * east)
        places[row, 0] = across * (1 - east * east)
        places[row, 1] = across * 2 * east
        places[row, 2] = 2 * up / (1 + up * up)


@kernel
def _write_keys(points: Rows, queries: Rows, norm: Norm, found: Found) -> None:
    for query in range(len(found.crowded)):
        for entry in range(found.starts[query], found.starts[query + 1]):
            found.distances[entry] = row_key(points, found.points[entry], queries, query, norm)


@kernel
def _restore_order(found: Found) -> None:
    """Sort by (distance, point) again, after new rounding has joined or parted a few distances."""
    starts, points, distances, _ = found
    for query in range(len(starts) - 1):
        for entry in range(starts[query] + 1, starts[query + 1]):
            distance, point, at = distances[entry], points[entry], entry
            while at > starts[query] and (distances[at - 1], points[at - 1]) > (distance, point):
                distances[at], points[at] = distances[at - 1], points[at - 1]
                at -= 1
            distances[at], points[at] = distance, point
