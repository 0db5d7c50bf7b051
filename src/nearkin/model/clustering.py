"""The clusters of a table, and what is typical of each in the user's units."""

import math
from collections import Counter
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.clusters import choose_n_clusters
from nearkin.clusters.sweep import LARGEST_K, USUAL_KS, TooFewRowsError
from nearkin.errors import InputError, option
from nearkin.model.similar import without_target
from nearkin.tables import Table
from nearkin.tables.clocks import DAY
from nearkin.tables.columns import ColumnPlan, Number, Text, TimeOfDay
from nearkin.tables.columns.place import Latitude

# A text is typical from this share of a cluster. Otherwise some words are, judged on so many rows.
TYPICAL_SHARE, TYPICAL_WORDS, TEXTS_READ = 0.25, 3, 5000


class Typical(NamedTuple):
    """One column in one cluster: its median, or its commonest value with that value's share."""

    value: float | str | None
    text: str


class TableClusters:
    """`choose_n_clusters` on a table, encoded as for a model.

    `k` is the count to describe: the one given, or else the one chosen, or 1 where none is clear.
    """

    def __init__(
        self,
        table: Table,
        *,
        k: int | None = None,
        max_k: int | None = None,
        seed: int = 0,
        **columns: Any,
    ) -> None:
        for name, count, least in ("k", k, 1), ("max_k", max_k, 2):
            if count is not None and not least <= count <= LARGEST_K:
                raise InputError(
                    f"{option(name)} must be from {least} to {LARGEST_K}, not {count}."
                )
        self.table, self.asked = table, k
        self._features, self.encoder = without_target(table, **columns)
        self.X = self.encoder.fit_encode(self._features)
        self.notices = [*table.notices, *self.encoder.notices_]
        sweep = partial(
            choose_n_clusters, self.X, sources=self.encoder.features_.sources, random_state=seed
        )
        try:
            self.sweep = sweep(range(1, max(max_k or USUAL_KS[-1], k or 0) + 1))
        except TooFewRowsError as few:
            if few.n_distinct < (most := max(max_k or 2, k or 2)):
                raise TooFewRowsError(few.n_distinct, most) from None
            self.notices.append(f"Only {few.n_distinct} rows are distinct: the counts stop there.")
            self.sweep = sweep(range(1, few.n_distinct + 1))
        self.k = k or self.sweep.k or 1

    def drawable(self) -> tuple[np.ndarray, list[str]]:
        """The rows and their columns' names. One or two numbers are in the user's units."""
        plans = [plan for plan in self.encoder.columns_ if plan.used]
        numbers = [plan for plan in plans if isinstance(plan, Number)]
        if len(numbers) == len(plans) <= 2:
            numbers.sort(key=lambda plan: isinstance(plan, Latitude))  # North is up.
            values = [np.nan_to_num(self._values[plan.name], nan=plan.fill) for plan in numbers]
            return np.column_stack(values), [plan.name for plan in numbers]
        return self.X, [f"{name} (encoded)" for name in self.encoder.get_feature_names_out()]

    def telling_columns(self, k: int) -> list[ColumnPlan]:
        """The columns, first those whose variance the clusters explain best. None if embedded."""
        if self.table.is_embedding:
            return []
        shares = np.bincount(self.sweep.labels_for[k]) / len(self.X)
        centres = self.sweep.centres_for[k]
        between = np.bincount(
            self.encoder.features_.sources, shares @ (centres - shares @ centres) ** 2
        )
        plans = [(at, plan) for at, plan in enumerate(self.encoder.columns_) if plan.used]
        plans.sort(key=lambda pair: -round(between[pair[0]] / (self._variances[pair[0]] or 1), 9))
        return [plan for _, plan in plans]

    def typical(self, plan: ColumnPlan, rows: np.ndarray) -> Typical:
        """What is typical of some rows in one column. Missing cells do not count as its median."""
        values = self._values[plan.name][rows]
        if isinstance(plan, Text):
            return _typical_text(plan, values, self._values[plan.name])
        known = values[~np.isnan(values)]
        if not len(known):
            return Typical(None, "(blank)")
        if plan.levels:
            counts = np.bincount(known.astype(int))
            level = plan.show(int(counts.argmax()))
            return Typical(level, f"{counts.max() / len(values):.0%} {level or '(blank)'}")
        if isinstance(plan, TimeOfDay):  # The day is cut opposite to the mean time.
            start = np.angle(-np.exp(2j * np.pi * known / DAY).sum()) / (2 * np.pi) % 1 * DAY
            known = np.where(known < start, known + DAY, known)
        middle = float(np.quantile(known, 0.5, method="lower"))  # a value that some row has
        if not isinstance(plan, Number):
            return Typical(plan.show(middle), plan.show(middle))
        return Typical(middle, plan.show(round(middle, self._decimals[plan.name])))

    @cached_property
    def _decimals(self) -> dict[str, int]:
        """For each column, enough to show a hundredth of the spread of its middle half."""
        spreads = {
            name: np.ptp(np.nanquantile(values, [0.25, 0.75])) or np.nanstd(values) or 1
            for name, values in self._values.items()
            if values.dtype != object
        }
        return {name: max(0, math.ceil(2 - math.log10(size))) for name, size in spreads.items()}

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        return self.encoder.values(self._features)

    @cached_property
    def _variances(self) -> np.ndarray:
        return np.bincount(self.encoder.features_.sources, self.X.var(axis=0, dtype=float))


def _typical_text(plan: Text, own: np.ndarray, every: np.ndarray) -> Typical:
    """The commonest text or, where none is common, the words that most set the cluster apart."""
    counts = Counter(own.tolist())
    text = min(counts, key=lambda text: (-counts[text], text))
    if plan.kind != "text" or counts[text] >= TYPICAL_SHARE * len(own):
        return Typical(text, f"{counts[text] / len(own):.0%} {text or '(blank)'}")
    here, overall = _word_shares(own), _word_shares(every)
    words = sorted(here, key=lambda word: (overall.get(word, 0) - here[word], word))
    shown = ", ".join(words[:TYPICAL_WORDS])
    return Typical(shown, f"often {shown}")


def _word_shares(texts: np.ndarray) -> dict[str, float]:
    some = np.sort(texts)[:: 1 + len(texts) // TEXTS_READ]
    counts = Counter(word.strip(".,;:!?") for text in some for word in set(text.lower().split()))
    return {word: count / len(some) for word, count in counts.items()}
