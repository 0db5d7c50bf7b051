"""The rows that a model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.search import Metric
from nearkin.tables import Table, TableEncoder


class Given(NamedTuple):
    """The groups or the times that a user named, and the column that holds them."""

    column: str
    values: NDArray


@dataclass(frozen=True)
class Dataset:
    """Rows with a known target: as typed, and as `encoder` encodes them."""

    table: Table
    encoder: TableEncoder
    X: NDArray
    y: NDArray
    """The number of each row's class, or its target."""
    n_classes: int
    """0 for a number."""
    weights: NDArray[np.float64] | None = None
    groups: Given | None = None
    time: Given | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray[np.int64]) -> Self:
        """Some of the rows, without the groups and the times."""
        weights = None if self.weights is None else self.weights[rows]
        some = self.table.take(rows), self.encoder, self.X[rows], self.y[rows]
        return type(self)(*some, self.n_classes, weights)

    def with_present_classes(self) -> tuple[Self, NDArray[np.int64]]:
        """The rows with only the classes that they have numbered, and those classes."""
        present, y = np.unique(self.y, return_inverse=True)
        return replace(self, y=y, n_classes=len(present)), present

    @cached_property
    def standardised(self) -> NDArray:
        """X on one scale, for the checks that come before any model's own distance."""
        features = self.encoder.features_
        if self.encoder.scale or features.is_embedding:
            return self.X
        largest = np.abs(self.X).max(axis=0).clip(min=1)  # so that no square overflows
        spreads = np.where(features.prescaled, 1, (self.X / largest).std(axis=0) * largest)
        return self.X / np.where(spreads > 0, spreads, 1).astype(self.X.dtype)

    @property
    def metric(self) -> Metric:
        return Metric.named("cosine" if self.encoder.features_.is_embedding else "euclidean")
