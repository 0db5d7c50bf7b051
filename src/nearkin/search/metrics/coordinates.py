"""Distances that are Euclidean or cosine in other coordinates, and so get the tuned engines."""

import warnings
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.search import threads
from nearkin.search.distance import Norm, measurable
from nearkin.search.engines.base import Engine
from nearkin.search.engines.choice import choose_engine
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import column_weights
from nearkin.search.projection import project
from nearkin.search.simd.jit import kernel

ROUNDING = 1e-10  # How far below 0, relative to the largest, a sound matrix's eigenvalue may fall.
POLE = np.pi / 2 * (1 + 1e-6)  # With room for a latitude that was rounded to float32.


class Moved(Metric):
    """A subclass sets `norm` in `fitted`, and may move the rows in `coordinates`."""

    def engine(self, points: np.ndarray, algorithm: str) -> Engine:
        return choose_engine(measurable(points, self.norm), self.norm, algorithm)


class Squared(Moved, names=["sqeuclidean"], takes=["w"]):
    """The Euclidean distance before its root. Squaring it again would not give whole numbers."""

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        weights = column_weights(self.params.get("w"), X.shape[1])
        return self._with(norm=Norm(2.0, weights, rooted=False))


class Standardised(Moved, names=["seuclidean"], takes=["V"]):
    """Euclidean, with each squared difference over its column's variance `V`."""

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        if (V := self.params.get("V")) is None:
            rows = np.sort(self.read(X)[visible], axis=0)  # So that their order leaves no trace.
            V = np.where(rows[-1] > rows[0], rows.var(axis=0, ddof=1), np.inf)
        if np.shape(V) != X.shape[1:] or not (np.asarray(V) > 0).all():
            raise InputError(f"V must be {X.shape[1]} variances above 0, not {V!r}.")
        weights = column_weights(1 / np.asarray(V, float), X.shape[1])
        return self._with(norm=Norm(2.0, weights), learns=self.params.get("V") is None)


class Mahalanobis(Moved, names=["mahalanobis"], takes=["V", "VI"]):
    """Euclidean after whitening by the covariance `V`, or by its inverse `VI`."""

    learns = True
    _centre: np.ndarray
    _whitening: np.ndarray

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        rows, n, inverse = self.read(X)[visible], X.shape[1], self.params.get("VI")
        # Far from 0, projecting would round differences away, and a constant would seem to vary.
        centre = np.median(rows, axis=0)
        given = self.params.get("V") if inverse is None else inverse
        matrix = np.array(np.cov((rows - centre).T) if given is None else given, float, ndmin=2)
        if matrix.shape != (n, n) or not np.isfinite(matrix).all():
            raise InputError(f"V or VI must be a finite {n} x {n} matrix for these {n} columns.")
        # Without a unit diagonal, columns in small units would be lost in the rounding of the rest.
        scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
        sizes, axes = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(scales, scales))
        if sizes[0] < -ROUNDING * sizes[-1] or sizes[-1] <= 0:
            raise InputError("V or VI is not a covariance: some squared distances are not above 0.")
        if inverse is None:  # Directions in which the rows do not vary are left out.
            sizes, scales = 1 / np.where(sizes > ROUNDING * sizes[-1], sizes, np.inf), 1 / scales
        whitening = scales[:, None] * axes * np.sqrt(sizes.clip(min=0))
        return self._with(norm=Norm(2.0, np.ones(n)), _centre=centre, _whitening=whitening)

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return project(rows - self._centre, self._whitening)


class Correlation(Moved, names=["correlation"]):
    """The cosine distance of rows less their own means."""

    def fitted(self, X: Any, visible: np.ndarray | slice) -> Metric:
        return self._with(norm=Norm(2.0, np.ones(X.shape[1]), cosine=True))

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        shifted = rows - rows[:, :1]  # So that a constant row becomes exactly 0.
        return shifted - shifted.mean(axis=1, keepdims=True)


class Haversine(Moved, names=["haversine"]):
    """The angle between (latitude, longitude) pairs in radians, found from their chord."""

    norm = Norm(2.0, np.ones(3))
    rounds_again = True

    def read(self, X: Any) -> np.ndarray:
        rows = super().read(X)
        if rows.shape[1] != 2:
            raise InputError(
                f"Haversine distance only valid in 2 dimensions, latitude and longitude, but X has "
                f"{rows.shape[1]} columns."
            )
        if len(past := np.flatnonzero(np.abs(rows[:, 0]) > POLE)):
            warnings.warn(
                f"Row {past[0]} has a latitude of {rows[past[0], 0]:g}, past the pole. The "
                "haversine metric takes (latitude, longitude) in radians: use numpy.radians.",
                stacklevel=2,
            )
        return rows

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        places = np.empty((len(rows), 3))

        def move(part: slice) -> None:
            for piece in threads.pieces(part, 2**12):
                _onto_sphere(np.tan(rows[piece] / 2), places[piece])

        threads.over_rows(move, len(rows), cost=15)
        return places

    def key_of(self, distance: float) -> float:
        return (2 * np.sin(min(distance, np.pi) / 2)) ** 2

    def convert(self, distances: np.ndarray) -> None:
        distances[:] = 2 * np.arcsin(np.minimum(distances / 2, 1))


@kernel
def _onto_sphere(tangents: np.ndarray, places: np.ndarray) -> None:
    """Unit vectors from the tangents of half of each angle: one slow function in place of two."""
    for row in range(len(places)):
        up, east = tangents[row, 0], tangents[row, 1]
        across = (1 - up * up) / (1 + up * up) / (1 + east * east)
        places[row, 0] = across * (1 - east * east)
        places[row, 1] = across * 2 * east
        places[row, 2] = 2 * up / (1 + up * up)
