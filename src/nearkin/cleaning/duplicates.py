"""Rows that repeat another, exactly or but for slips.

A row's near-copies are those of its nearest rows that stand apart from the rest: far nearer than
the next, and with more evidence than chance would give. So on a few coarse columns, where rows are
alike by chance, nothing is a duplicate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin.cleaning.likeness import WIDTH, Agreement, Cells, Words, cells_of
from nearkin.search import Index, LeftOut, Metric
from nearkin.search.store import Store
from nearkin.tables import Table, TableEncoder
from nearkin.tables.grams import unit_rows
from nearkin.tables.names import counted

CANDIDATES, MOST_COPIES = 10, 5
"""So many rows are weighed against each, and so many of them can be its near-copies."""
LOST_RATIO, DISTANCE_RATIO = 0.5, 0.2
"""A near-copy loses this part of what the next row loses, or has this part of its distance."""
ENOUGH_EVIDENCE = 7.0
"""Its lead over the next row. Odds of e^7 to 1 give a false pair in a thousand rows or more.
Each cell that differs by more than a slip asks as much again, or siblings would be duplicates."""
BY_DESIGN, FEW = 0.1, 20
"""Past this share of the rows and so many, pairs with real differences are by design."""
VECTOR_RATIO = 0.4
"""Among vectors, a near-copy has at most this part of the next row's distance."""
MOST_WEIGHED = 100
"""A table of more columns than this, all numbers, is taken for vectors such as pixels."""


class Duplicates(NamedTuple):
    rows: NDArray[np.int64]
    others: NDArray[np.int64]
    """The earlier row that each repeats, or the row of the other table."""
    scores: NDArray[np.float64]
    """1 for an exact copy, and less the less it stands apart."""
    notices: list[str]


def find_duplicates(
    encoder: TableEncoder, table: Table, other: Table | None = None, recall: float | None = None
) -> Duplicates:
    """The rows of `table` that repeat an earlier one or, if it is given, one of `other`."""
    tables = [table] if other is None else [other, table]
    if are_vectors(encoder):
        rows: _Vectors | _Records = _Vectors(encoder, tables)
    else:
        rows = _Records(encoder, tables)
    # Rows are numbered through both tables. Each stands for its copies if it is the first of them.
    start, firsts = sum(map(len, tables[:-1])), rows.firsts
    asked = np.arange(start, len(firsts))
    distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
    others, scores = np.full(len(firsts), -1), np.zeros(len(firsts))

    searched = distinct if other is None else distinct[distinct < start]
    queries = None if other is None else distinct[distinct >= start]
    if len(searched) > (other is None) and (queries is None or queries.size):
        own, twins, ratios = rows.near_copies(searched, queries, recall)
        ratios = ratios.clip(0.001, 0.999)  # only an exact copy scores 1
        if other is None:
            own, twins, ratios = _to_first_of_group(own, twins, ratios, len(firsts))
        best_last = np.lexsort((-twins, -ratios))
        others[own[best_last]], scores[own[best_last]] = twins[best_last], 1 - ratios[best_last]
    if other is not None:
        others, scores = others[firsts], scores[firsts]

    exact = asked[firsts[asked] < (asked if other is None else start)]
    real = exact[rows.are_unlikely(exact, firsts[exact])]
    others[real], scores[real] = firsts[real], 1
    found = asked[others[asked] >= 0]
    if n := len(exact) - len(real):
        rows.notices.append(f"Not listed: {counted(n, 'exact repeat')}, which chance explains.")
    return Duplicates(found - start, others[found], scores[found], rows.notices)


def are_vectors(encoder: TableEncoder) -> bool:
    """Whether the rows are points, whose columns mean little one by one."""
    kinds = [plan.kind for plan in encoder.columns_ if plan.used]
    return encoder.features_.is_embedding or (len(kinds) > MOST_WEIGHED and {*kinds} == {"number"})


def as_vectors(encoder: TableEncoder, table: Table) -> NDArray:
    """Rows whose Euclidean distances rank as an embedding's cosines do."""
    X = encoder.encode(table)
    return unit_rows(X) if encoder.features_.is_embedding else X


def _nearest(
    X: NDArray, searched: NDArray, queries: NDArray | None, recall: float | None
) -> tuple[NDArray, ...]:
    """The queries, by default the searched rows, and their candidates' distances and rows."""
    k = min(CANDIDATES, len(searched) - (queries is None))
    index = Index(X[searched], Metric.named(), recall=recall)
    distances, rows = index.nearest(LeftOut() if queries is None else X[queries], k)
    return searched if queries is None else queries, distances, searched[rows]


def _ratios(values: NDArray, beyond: NDArray | float) -> NDArray:
    """Each of a row's first values over the next. `beyond` comes after the last."""
    following = np.column_stack([values[:, 1:], np.broadcast_to(beyond, len(values))])
    return (values / np.maximum(following, 1e-300))[:, :MOST_COPIES]


def _before_gaps(apart: NDArray[np.bool_]) -> tuple[NDArray, NDArray, NDArray]:
    """The query and place of each candidate that comes before a gap, and the place of that gap."""
    gaps = np.where(apart, np.arange(apart.shape[1]), MOST_COPIES)
    gaps = np.minimum.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
    queries, places = np.nonzero(gaps < MOST_COPIES)
    return queries, places, gaps[queries, places]


def _to_first_of_group(a: NDArray, b: NDArray, ratios: NDArray, n: int) -> tuple[NDArray, ...]:
    """Pairs, as links from each row of a connected group to its first, which is the one to keep."""
    groups = connected_components(coo_array((ratios, (a, b)), (n, n)), directed=False)[1]
    rows, ratios = np.r_[a, b], np.r_[ratios, ratios]
    firsts = _firsts(groups)[rows]
    return rows[rows != firsts], firsts[rows != firsts], ratios[rows != firsts]


def _firsts(codes: NDArray) -> NDArray[np.int64]:
    _, firsts, members = np.unique(codes, return_index=True, return_inverse=True)
    return firsts[members]


class _Vectors:
    def __init__(self, encoder: TableEncoder, tables: list[Table]) -> None:
        self.notices: list[str] = []
        self._X = X = np.concatenate([as_vectors(encoder, table) for table in tables])
        self.firsts = _firsts(Store.of(X).point_of)

    def are_unlikely(self, rows: NDArray, others: NDArray) -> NDArray[np.bool_]:
        return np.ones(len(rows), bool)

    def near_copies(
        self, searched: NDArray, queries: NDArray | None, recall: float | None
    ) -> tuple[NDArray, ...]:
        own, distances, rows = _nearest(self._X, searched, queries, recall)
        ratios = _ratios(distances, distances[:, -1])
        at, places, gaps = _before_gaps(ratios <= VECTOR_RATIO)
        return own[at], rows[at, places], ratios[at, gaps]


class _Records:
    def __init__(self, encoder: TableEncoder, tables: list[Table]) -> None:
        self.notices: list[str] = []
        plans = [plan for plan in encoder.columns_ if all(plan.name in t.columns for t in tables)]
        self._columns = [cells_of(plan, tables) for plan in plans if plan.used]
        # The same id is evidence, but a row that was entered again often got a new one.
        self._ids = [cells_of(plan, tables) for plan in plans if plan.kind == "id"]
        self.firsts = np.zeros(sum(map(len, tables)), np.int64)
        for column in self._columns:
            self.firsts = _firsts(self.firsts * len(self.firsts) + column.codes)
        distinct = np.unique(self.firsts)
        for column in self._ids:
            column.count(np.arange(len(self.firsts)))
        for column in self._columns:
            column.count(distinct)

    def are_unlikely(self, rows: NDArray, others: NDArray) -> NDArray[np.bool_]:
        """Whether so many rows would seldom hold these exact copies by chance."""
        n = len(self.firsts)
        evidence = sum(_weigh(column, rows, others).evidence for column in self._ids)
        for column in self._columns:
            counts = np.bincount(column.codes)[column.codes[rows]]
            evidence += np.log(n / np.maximum(counts - np.bincount(self.firsts)[others], 0.5))
        return evidence >= np.log(n) + 2

    def near_copies(
        self, searched: NDArray, queries: NDArray | None, recall: float | None
    ) -> tuple[NDArray, ...]:
        sketches = np.zeros((len(self.firsts), WIDTH), np.float32)
        for seed, column in enumerate(self._columns):
            sizes = np.sqrt(column.own + 0.1, dtype=np.float32)
            sketches += (column.sketches(seed) * sizes[:, None])[column.codes]
        own, _, rows = _nearest(unit_rows(sketches), searched, queries, recall)

        asked = own[:, None].repeat(rows.shape[1], 1)
        evidence, distances = np.zeros((2, *rows.shape))
        whole = np.sum([column.own[column.codes[own]] for column in self._columns], axis=0)
        for column in self._columns:
            agreement = _weigh(column, asked, rows)
            evidence, distances = evidence + agreement.evidence, distances + agreement.distance
        lost = whole[:, None] - evidence
        evidence = sum((_weigh(column, asked, rows).evidence for column in self._ids), evidence)
        order = np.argsort(-evidence, axis=1, kind="stable")
        rows, evidence, lost, distances = (
            np.take_along_axis(each, order, 1) for each in (rows, evidence, lost, distances)
        )
        leads = -np.diff(evidence, axis=1, append=0)[:, :MOST_COPIES]
        by_lost, by_distance = _ratios(lost, whole), _ratios(distances, len(self._columns))
        enough = min(ENOUGH_EVIDENCE, np.log(len(self.firsts)) + 1.5)
        apart = ((by_lost <= LOST_RATIO) | (by_distance <= DISTANCE_RATIO)) & (leads >= enough)
        at, places, gaps = _before_gaps(apart)
        own, twins = own[at], rows[at, places]
        conflicts = np.sum([c.conflict(c.codes[own], c.codes[twins]) for c in self._columns], 0)
        kept = evidence[at, places] - evidence[at, gaps] + leads[at, gaps] >= enough * (
            1 + conflicts
        )
        kept[kept] = ~self._are_by_design(own[kept], twins[kept], conflicts[kept] > 0)
        return own[kept], twins[kept], np.minimum(by_lost, by_distance)[at, gaps][kept]

    def _are_by_design(self, rows: NDArray, twins: NDArray, differ: NDArray) -> NDArray[np.bool_]:
        """Pairs that share no name and `differ` in earnest, if the table is full of such pairs.

        They are then repeated measurements, such as one mixture tested at several ages.
        """
        names = np.zeros(len(rows))
        for column in (each for each in self._columns if isinstance(each, Words)):
            is_rare = column.counts[column.codes[rows]] <= MOST_COPIES + 1
            names += _weigh(column, rows, twins).evidence * is_rare
        differ = differ & (names < np.log(len(self.firsts)))
        if (n := len(np.unique(rows[differ]))) <= BY_DESIGN * len(self.firsts) + FEW:
            return np.zeros(len(rows), bool)
        self.notices.append(
            f"Not listed: {n:,} rows that nearly repeat another, but differ from it by more than a "
            "slip. So many are likely to be repeated measurements."
        )
        return differ


def _weigh(column: Cells, rows: NDArray, others: NDArray) -> Agreement:
    return column.weigh(column.codes[rows], column.codes[others])
