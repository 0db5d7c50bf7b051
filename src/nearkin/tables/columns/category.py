"""Columns of a few labels."""

from dataclasses import dataclass

import numpy as np

from nearkin.storage.fields import stored
from nearkin.tables.columns.base import ColumnPlan, Planned, Scalar, in_order
from nearkin.tables.columns.candidate import Candidate
from nearkin.tables.features import Role
from nearkin.tables.names import counted, listed, quoted
from nearkin.tables.numbers import is_missing
from nearkin.tables.spellings import TRUTH, find_levels
from nearkin.tables.table import Table

# A category of more values than this is hashed: see `Text`.
MAX_WIDTH = 50
UNSEEN = -1


@dataclass(frozen=True)
class Labels(ColumnPlan):
    """A column whose values are places in `levels`, or `UNSEEN`."""

    def _read(self, table: Table) -> np.ndarray:
        levels = table.column(self.name).levels
        # A new word for "missing" is the training table's blank, if it had one.
        blank = next((at for at, text in enumerate(self.levels) if text in ("", "?")), np.nan)
        found = zip(levels.texts, find_levels(levels.texts, self.levels), strict=True)
        places = [blank if at == UNSEEN and is_missing(text) else at for text, at in found]
        return levels.per_row(places, float)

    def blanks(self, values: np.ndarray) -> np.ndarray:
        places = [at for at, text in enumerate(self.levels) if text in ("", "?")]
        return np.isnan(values) | np.isin(values, places)

    def unseen(self, table: Table) -> np.ndarray:
        return self.read(table) == UNSEEN

    def show(self, value: float) -> str:
        return self.levels[round(value)] if 0 <= round(value) < len(self.levels) else "(new)"


@stored("boolean column")
@dataclass(frozen=True)
class Boolean(Labels, Scalar):
    """Any two values, as 0 and 1. Others take the mean."""

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        levels = candidate.levels
        pair = [text for text in levels.texts if not is_missing(text)]
        if sorted(TRUTH.get(text.lower(), -1) for text in pair) == [0, 1]:
            pair.sort(key=lambda text: TRUTH[text.lower()])
        elif len(pair := sorted(levels.texts)) != 2:
            return None
        places = [pair.index(text) if text in pair else np.nan for text in levels.texts]
        values = levels.per_row(places, float)
        ordered = in_order(values)
        words = " or ".join(quoted(text) if text else "blank" for text in pair)
        if n_missing := len(values) - len(ordered):
            words += f"; {counted(n_missing, 'missing cell')} put between the two"
        plan = cls(candidate.name, "boolean", words, levels=tuple(pair), fill=float(ordered.mean()))
        return plan.scaled(ordered, candidate.options.scale), values

    @property
    def roles(self) -> list[Role]:
        return [Role.BINARY]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        super().write(np.where(values == UNSEEN, np.nan, values), out)


@stored("category column")
@dataclass(frozen=True)
class Category(Labels):
    """A 0/1 feature for each of the `levels`, which come commonest first.

    Only a model file of format 1 has more than `MAX_WIDTH`. Its rarest then share the last feature.
    """

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned:
        levels = candidate.levels
        ranked = [text for _, text in sorted(zip(-levels.counts(), levels.texts, strict=True))]
        words = f"category of {len(ranked):,}: {listed(ranked, 3)}"
        rank = {text: at for at, text in enumerate(ranked)}
        plan = cls(candidate.name, "category", words, levels=tuple(ranked))
        return plan, levels.per_row([rank[text] for text in levels.texts], float)

    @property
    def roles(self) -> list[Role]:
        return [Role.ONE_HOT] * min(len(self.levels), MAX_WIDTH)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={label or '(blank)'}" for label in self._labels()]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        rows = np.flatnonzero(values >= 0)
        out[rows, np.minimum(values[rows], self.width - 1).astype(np.intp)] = 1

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        labels = np.array([*self._labels(), None], object)
        return labels[np.where(encoded.any(axis=1), encoded.argmax(axis=1), -1)]

    def _labels(self) -> list[str]:
        pooled = len(self.levels) > MAX_WIDTH
        return [*self.levels[: self.width - 1], "(other)" if pooled else self.levels[-1]]
