"""The rows that a model learns from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from nearkin.errors import InputError
from nearkin.evaluation.shuffle import chunks
from nearkin.search import Index, Metric
from nearkin.tables import Role, Table, TableEncoder
from nearkin.tables.columns import Candidate, ColumnOptions, Date, LeftOut, Scalar
from nearkin.tables.names import as_specs

SAMPLE = 2000
"""The checks look at this many rows, and at all only where those show something."""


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
    id: str | None = None
    """The column that the user says names the rows."""
    shown: tuple[str, ...] = ()
    """The id and the kept columns. They are no features, but one of them may be the clock."""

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

    def named(self, parameter: str) -> list[str]:
        """The columns that the encoder's `use`, `ignore` or `category` names."""
        return self.table.find_all(as_specs(getattr(self.encoder, parameter)))

    def encoded(self, **params: Any) -> Self:
        """The rows under an encoder with other parameters."""
        encoder = clone(self.encoder).set_params(**params)
        return replace(self, encoder=encoder, X=encoder.fit_encode(self.table))

    def without(self, reasons: Mapping[str, tuple[str, str]]) -> Self:
        """The rows with further columns left out, each with its kind and the reason."""
        kept = {p: [c for c in self.named(p) if c not in reasons] for p in ("use", "category")}
        data = self.encoded(ignore=[*self.named("ignore"), *reasons], **kept)
        encoder = data.encoder
        plans = [
            LeftOut.because(plan.name, *reasons[plan.name])[0] if plan.name in reasons else plan
            for plan in encoder.columns_
        ]
        encoder.adopt(plans, encoder.named_, encoder.features_.is_embedding)
        return data

    def cells(self, name: str, rows: NDArray | slice = slice(None)) -> NDArray:
        """Numbers that are equal where a column's cells are, and in order if it has one."""
        if (feature := self.scalar_features.get(name)) is not None:
            return self.X[rows, feature]
        return self.table.column(name).levels.codes[rows]

    @cached_property
    def scalar_features(self) -> dict[str, int]:
        """The feature that holds the value of each column whose values lie on a line."""
        plans, sources = self.encoder.columns_, self.encoder.features_.sources
        firsts = sources.searchsorted(np.arange(len(plans))).tolist()
        return {p.name: at for p, at in zip(plans, firsts, strict=True) if isinstance(p, Scalar)}

    def dates(self) -> dict[str, NDArray[np.float64]]:
        """The values of each column of dates that is a feature or is shown."""
        features, plans = self.encoder.features_, self.encoder.columns_
        used = (plans[source] for source in np.unique(features.sources[features.are(Role.TIME)]))
        found = {plan.name: plan.read(self.table) for plan in used}
        for name in self.shown:
            with suppress(InputError):  # dates that can be read in two ways put nothing in order
                planned = Date.fit(Candidate(self.table, name, ColumnOptions(scale=False)))
                if planned and planned[1] is not None:
                    found[name] = planned[1]
        return found

    def targets(self, rows: NDArray) -> NDArray[np.float64]:
        """(rows, columns) what a perfect answer would be: one-hot classes, or the number."""
        y = self.y[rows, None]
        return (y == np.unique(y)).astype(float) if self.n_classes else y

    @cached_property
    def sample(self) -> NDArray[np.int64]:
        """Some rows, shuffled: the same ones for any order of the rows and the columns."""

        def bits(part: slice) -> NDArray[np.uint32]:
            with np.errstate(over="ignore"):
                words = np.add(self.X[part], 0, dtype=np.float32).view(np.uint32)
            return words ^ (words >> 15)

        parts = chunks(*self.X.shape)
        sums = np.sum([bits(part).sum(axis=0, dtype=np.uint32) for part in parts], 0, np.uint32)
        factors = (sums ^ (sums >> 13)) * np.uint32(0x9E3779B1) | 1
        keys = np.concatenate([np.einsum("ij,j->i", bits(part), factors) for part in parts])
        rows = np.flatnonzero(keys <= np.partition(keys, last := min(SAMPLE, len(keys)) - 1)[last])
        return rows[np.lexsort((self.y[rows], keys[rows]))][:SAMPLE]

    @cached_property
    def scales(self) -> NDArray:
        """What puts the features on one scale, for the checks that precede a model's distance."""
        features, X = self.encoder.features_, self.X[self.sample]
        if self.encoder.scale or features.is_embedding:
            return np.ones(X.shape[1], X.dtype)
        largest = np.abs(X).max(axis=0).clip(min=1)  # so that no square overflows
        spreads = np.where(features.prescaled, 1, (X / largest).std(axis=0) * largest)
        return np.where(spreads > 0, spreads, largest).astype(X.dtype)

    def standardised(self, rows: NDArray | slice = slice(None)) -> NDArray:
        return self.X[rows] if (self.scales == 1).all() else self.X[rows] / self.scales

    @property
    def metric(self) -> Metric:
        return Metric.named("cosine" if self.encoder.features_.is_embedding else "euclidean")

    @cached_property
    def index(self) -> Index:
        """The standardised rows."""
        return Index(self.standardised(), self.metric)
