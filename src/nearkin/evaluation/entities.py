"""Rows that belong together: several of one customer, patient or listing.

An entity shows by an id that repeats, or by several columns that stay the same from one of its
rows to the next. It counts only if its rows give away something of one another's targets.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.dataset import Dataset
from nearkin.search import Index, LeftOut, Metric
from nearkin.storage.fields import stored
from nearkin.tables import Table, TableEncoder, read_groups
from nearkin.tables.names import heading_words

_WHO = (
    "account|applicant|borrower|client|cust|customer|driver|employee|household|individual|member|"
    "participant|patient|person|player|pupil|respondent|speaker|student|subject|user|visitor"
)
_ID = "id|nr|no|num|number|key|code|ref|name"
_ENTITY_NAME = re.compile(rf"({_WHO}) ?({_ID})?|id|nr|uid|uuid")
_ID_NAME = re.compile(rf"(.* )?(id|nr|key|ref)|{_ENTITY_NAME.pattern}")

FEWEST_ENTITIES = 10
FEWEST_PER_CLASS = 3
"""With fewer groups than this for each class, they are the classes themselves."""
REPEATED_WITH_ID, REPEATED_WITHOUT = 0.5, 0.9
"""The share of rows that have another of their entity. Where many stand alone, the table is a
sample of rows and not of entities, and the next rows will repeat known ones as often."""
LARGEST_UNNAMED = 64
"""Values that the typical row shares with more rows than this are categories."""
PROBES, STABLE = 48, 0.9
"""A column is stable if this share of so many rows agree on it with their best match."""
COMMONEST = 0.8
"""A column in which two random rows agree more often than this says too little."""
MOST_COLUMNS = 128
"""Wider tables are measurements, whose entities show as near-copies."""
FAR_COMMONER, IDENTIFYING = 3, 20
"""Rows must agree so many times as often as by chance. Past the second, that tells them apart."""

POOL, VOTERS = 3000, 5
GIVEN_AWAY = 0.02
"""The least share of the target's variance that an entity's rows must tell of one another."""
WORTH_SERVING = 0.2
"""Known entities get a model of their own if it would answer this share of the training rows."""
MISTAKEN = 0.02
"""The share of new entities that may be taken for known ones."""
FAR_OFF = 1e6


class Entities(NamedTuple):
    groups: NDArray[np.int64]
    column: str | None
    """The id, if there is one."""
    stable: list[str]
    """The columns that stay the same within an entity."""


def find_entities(data: Dataset) -> Entities | None:
    if len(data) < 2 * FEWEST_ENTITIES:
        return None
    for plan in sorted(data.encoder.columns_, key=lambda plan: plan.name):
        # A column that was left out on request has not been looked at, so its name must tell.
        telling = _ID_NAME if plan.kind == "ignored" else _ENTITY_NAME
        if plan.kind == "id" or plan.name == data.id or telling.fullmatch(heading_words(plan.name)):
            groups = _groups_of_id(data, plan.name)
            if _repeated(groups) >= REPEATED_WITH_ID and give_away_targets(data, groups):
                return Entities(groups, plan.name, [plan.name])
    if data.encoder.features_.is_embedding or not 2 < len(data.encoder.used_) <= MOST_COLUMNS:
        return None
    found = _by_stable_columns(data)
    return found if found and give_away_targets(data, found.groups) else None


def _groups_of_id(data: Dataset, name: str) -> NDArray[np.int64]:
    return np.unique(read_groups(data.table, name), return_inverse=True)[1]


def _by_stable_columns(data: Dataset) -> Entities | None:
    codes, chance = {}, {}
    for name in sorted(data.encoder.used_):
        cells = data.cells(name)
        # Sorting alone is far quicker than numbering, and rules out most measurements.
        if np.count_nonzero(np.diff(np.sort(cells))) <= (1 - REPEATED_WITHOUT / 2) * len(data):
            _, own, counts = np.unique(cells, return_inverse=True, return_counts=True)
            if (agreeing := _pairs(counts) / _pairs(np.array([len(data)]))) <= COMMONEST:
                codes[name], chance[name] = own.astype(np.min_scalar_type(len(counts))), agreeing
    if len(codes) < 3:
        return None

    agreed = np.zeros(len(codes))
    for probe in data.sample[:PROBES]:
        # Agreeing on a rare value counts for more, in whole numbers that add up in any order.
        match = np.zeros(len(data), np.uint16)
        for name, own in codes.items():
            match += (own == own[probe]) * np.uint16(-16 * np.log(chance[name]))
        match[probe] = 0
        best = np.flatnonzero(match == match.max())
        agreed += [np.mean(own[best] == own[probe]) for own in codes.values()]
    least = STABLE * REPEATED_WITHOUT * min(PROBES, len(data.sample))
    likely = [name for name, count in zip(codes, agreed, strict=True) if count >= least]

    # The finest of those columns make the groups, until agreeing on them is no longer chance.
    groups, by_chance = np.zeros(len(data), np.int64), _pairs(np.array([len(data)]))
    for name in sorted(likely, key=chance.__getitem__):
        groups = np.unique(groups * len(data) + codes[name], return_inverse=True)[1]
        if _pairs(np.bincount(groups)) >= IDENTIFYING * (by_chance := by_chance * chance[name]):
            break
    sizes = np.bincount(groups)
    if _repeated(groups) < REPEATED_WITHOUT or _pairs(sizes) < FAR_COMMONER * by_chance:
        return None
    stable = _stable(data, groups)
    if len(kept := [name for name in codes if name in stable]) < 3:
        return None
    for name in kept:
        if _ID_NAME.fullmatch(heading_words(name)) and 2 * int(codes[name].max()) >= len(sizes):
            return Entities(_groups_of_id(data, name), name, [name])
    are_copies = len(stable) == len(data.encoder.used_)
    too_large = np.median(sizes[groups]) > LARGEST_UNNAMED
    return None if are_copies or too_large else Entities(groups, None, kept)


def _pairs(sizes: NDArray) -> float:
    return float(sizes @ (sizes - 1.0))


def _repeated(groups: NDArray) -> float:
    return float(np.mean(np.bincount(groups)[groups] > 1))


def give_away_targets(data: Dataset, groups: NDArray[np.int64]) -> bool:
    """Whether the rows of a group err alike, when each is predicted from other groups."""
    sizes = np.bincount(groups)
    if len(sizes) < max(FEWEST_ENTITIES, FEWEST_PER_CLASS * data.n_classes):
        return False
    met = groups[data.sample]
    met = met[np.sort(np.unique(met, return_index=True)[1])]
    met = met[: max(2 * FEWEST_ENTITIES, sizes[met].cumsum().searchsorted(POOL))]
    rows = np.flatnonzero(np.isin(groups, met))
    own = np.unique(groups[rows], return_inverse=True)[1]
    sizes = np.bincount(own)
    if sizes.max() == 1 or sizes.max() > len(rows) / 5:
        return False
    index, targets = Index(data.standardised(rows), data.metric), data.targets(rows)
    if not data.n_classes:  # a few huge numbers would decide alone
        targets = np.sort(targets[:, 0]).searchsorted(targets).astype(float)
    # Rows of a group have the same neighbours, and would share their noise too. So there are two
    # sets of errors, from neighbours that have no row in common.
    halves = np.isin(groups[rows], met[::2])
    (errors, totals), (others, other_totals) = (
        _errors(index.where(half), own, targets) for half in (halves, ~halves)
    )
    # For each group, the sum over its rows of the error times the mean error of the others.
    shared = (totals * other_totals).sum(axis=1) - np.bincount(own, (errors * others).sum(axis=1))
    shared /= np.maximum(sizes - 1, 1)
    is_clear = shared.sum() > 2.5 * np.sqrt(len(shared)) * shared.std()
    return bool(is_clear and shared.sum() > GIVEN_AWAY * len(rows) * targets.var(axis=0).sum())


def _errors(index: Index, groups: NDArray, targets: NDArray) -> tuple[NDArray, NDArray]:
    """Those of a vote among the rows of other groups, and their sum in each group."""
    k = np.clip(index.n_visible - np.bincount(groups).max(), 1, VOTERS)
    _, neighbours = index.nearest(LeftOut(groups=groups), k)
    errors = targets - sum(targets[column] for column in neighbours.T) / k
    totals = np.zeros((groups.max() + 1, targets.shape[1]))
    np.add.at(totals, groups, errors)
    return errors, totals


def _stable(data: Dataset, groups: NDArray[np.int64]) -> list[str]:
    """The columns that nearly always stay the same within a group."""
    if len(data.encoder.used_) > MOST_COLUMNS:
        return []
    rows = groups.argsort(kind="stable")
    within = np.diff(groups[rows]) == 0
    changes = {name: np.diff(data.cells(name, rows))[within] for name in data.encoder.used_}
    return [name for name, steps in changes.items() if np.mean(steps == 0) >= STABLE]


@stored("recogniser")
class Recogniser(NamedTuple):
    """Tells rows of known entities from those of new ones, by how near a training row is."""

    features: NDArray[np.int64]
    scales: NDArray
    radius: float
    cosine: bool = False

    @classmethod
    def of(
        cls, data: Dataset, groups: NDArray, column: str | None, *, copies: bool
    ) -> "Recogniser | None":
        """By the id, or the columns that stay the same, or all: if that recognises many rows."""
        if _repeated(groups) < WORTH_SERVING:
            return None
        encoder = data.encoder
        stable = [] if copies else [column] if column in encoder.used_ else _stable(data, groups)
        are_stable = np.array([plan.name in stable for plan in encoder.columns_])
        sources = encoder.features_.sources
        for features in np.flatnonzero(are_stable[sources]), np.arange(len(sources)):
            if len(features):
                found = cls(features, data.scales[features], 0.0, encoder.features_.is_embedding)
                index, probes = (
                    found.index_of(found.points(data.X, encoder)),
                    data.sample[: POOL // 6],
                )
                new, known = (index.nearest(LeftOut(probes, g), 1)[0] for g in (groups, None))
                # Where known rows are far nearer than any new one, the line lies well between.
                furthest = known[known < new].max(initial=0)
                radius = float(min(np.quantile(new, MISTAKEN), (furthest + np.median(new)) / 2))
                if np.mean(known < radius) >= WORTH_SERVING:
                    return found._replace(radius=radius)
        return None

    def points(self, X: NDArray, encoder: TableEncoder, table: Table | None = None) -> NDArray:
        """Those of encoded training rows. `table` has their cells, if they may have been added.

        A row with an id that has no feature looks like any new entity's, so it is put far off.
        """
        points = X[:, self.features] / self.scales
        if table is not None and not self.cosine:
            points[encoder.unseen(table)[:, encoder.sources_[self.features]].any(axis=1)] = FAR_OFF
        return points

    def index_of(self, points: NDArray) -> Index:
        return Index(points, Metric.named("cosine" if self.cosine else "euclidean"))

    def knows(self, index: Index, X: NDArray) -> NDArray[np.bool_]:
        return index.nearest(X[:, self.features] / self.scales, 1)[0][:, 0] < self.radius
