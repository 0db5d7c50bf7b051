"""Validation schemes: which rows to keep from a model, so that its score is honest.

Leaving out one row at a time misleads when rows belong together, are copies of each other, or
follow one another in time. `plan` notices each, and says what to hold out instead.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.evaluation import copies, time_order
from nearkin.evaluation.dataset import Dataset, Given
from nearkin.evaluation.time_order import Fold
from nearkin.search import Index
from nearkin.tables import Role, read_times

Kind = Literal["rows", "copies", "groups", "forward", "test"]

# When copies are fewer than this share of the rows, a second score would only repeat the first.
NOTABLE_COPIES = 0.01


class Scheme(NamedTuple):
    """One way to keep rows from the model that predicts them."""

    kind: Kind
    column: str | None = None
    """The column of groups or times. Forward with none is in the order of the file."""
    groups: NDArray[np.int64] | None = None
    """Rows that are left out together. Going forward, the blocks of time."""
    folds: list[Fold] | None = None

    def most_neighbours(self, n_rows: int) -> int:
        """The largest k that every held-out row can have."""
        if self.folds:
            return len(self.folds[0].past) - 1
        return n_rows - int(1 if self.groups is None else np.bincount(self.groups).max())


class Validation:
    """A dataset's schemes. They take some searches to find, so they wait to be asked for."""

    def __init__(self, data: Dataset, k: int = 1, schemes: list[Scheme] | None = None) -> None:
        """Refuse a `k`, the fewest neighbours that will do, that leaves no rows to test it on."""
        self.data, self.k, self._given, n = data, k, schemes, len(data)
        roomy = data.groups is data.time is None and 10 * k < n
        if not (schemes or roomy):
            check_k(k, n, min(scheme.most_neighbours(n) for scheme in self.schemes))

    @cached_property
    def schemes(self) -> list[Scheme]:
        return self._given or plan(self.data)

    @property
    def honest(self) -> Scheme:
        """The scheme that guides every choice, and gives the first score."""
        return self.schemes[0]

    def of_past(self, past: Dataset, fold: Fold, scheme: Scheme) -> "Validation":
        """How a model of a fold's past chooses: by blocks of time, if they leave enough rows."""
        groups, chosen = (self.honest if scheme.groups is None else scheme).groups, Scheme("rows")
        if groups is not None:
            together = Scheme("groups", None, np.unique(groups[fold.past], return_inverse=True)[1])
            chosen = together if together.most_neighbours(len(past)) >= self.k else chosen
        return Validation(past, self.k, [chosen])


def check_k(k: int, n_rows: int, most: int) -> None:
    if k > most:
        raise InputError(
            f"k = {k} is too large: of n_samples = {n_rows:,} rows, only {most:,} can vote while "
            "others are held out for the score. Give more rows, or a smaller k."
        )


def plan(data: Dataset) -> list[Scheme]:
    """The schemes to score, the honest one first."""
    index = Index(data.standardised, data.metric)
    together = _together(data, index)
    leaving_out = [together] if together else []
    if not together or _differs_from_rows(together):
        leaving_out.append(Scheme("rows"))
    if data.time:
        return [_forward(data.time), leaving_out[0]]
    if len(data) < time_order.FEWEST_MOMENTS:
        return leaving_out

    # A date among a few features makes neighbours adjacent by itself, which proves nothing.
    features = data.encoder.features_
    dates = np.unique(features.sources[features.are(Role.TIME)])
    undated = ~np.isin(features.sources, dates)
    if undated.any() and not undated.all():
        index = Index(data.standardised[:, undated], data.metric)
    nearest = time_order.Nearest.of(index, leaving_out[0].groups)
    numbers, classes = data.X[:, undated & features.are(Role.QUANTITY)], data.n_classes > 0
    for plan in (data.encoder.columns_[source] for source in dates):
        times = read_times(data.table, plan.name, plan.missing)
        if time_order.has_many_moments(times) and (
            nearest.adjacent_in(times)
            or time_order.wanders(times, numbers, data.y, classes=classes)
        ):
            dated = _forward(Given(plan.name, times))
            return [*leaving_out, dated] if data.groups else [dated, leaving_out[0]]
    in_order = nearest.adjacent_in(np.arange(len(data), dtype=float))
    if in_order and not time_order.sorted_by(data.y, classes=classes):
        leaving_out.append(Scheme("forward", folds=time_order.last_quarter(len(data))))
    return leaving_out


def _together(data: Dataset, index: Index) -> Scheme | None:
    if data.groups:
        column, groups = data.groups
        if groups.min() == groups.max():
            raise InputError(
                f"{option('groups')} needs at least two groups, but all the rows are in one group "
                f"of {column!r}."
            )
        return Scheme("groups", column, groups)
    if copies.are_real(index.copies, data.standardised, data.encoder.features_.sources):
        return Scheme("copies", groups=index.copies.point_of)
    return None


def _differs_from_rows(scheme: Scheme) -> bool:
    groups = np.asarray(scheme.groups)
    return scheme.kind == "groups" or 1 - len(np.unique(groups)) / len(groups) >= NOTABLE_COPIES


def _forward(time: Given) -> Scheme:
    blocks = time_order.time_blocks(time.values)
    folds = time_order.forward_folds(blocks)
    if not folds:
        raise InputError(
            f"{option('time')} needs earlier and later rows, but nearly all rows of "
            f"{time.column!r} have the same time or none."
        )
    return Scheme("forward", time.column, blocks, folds)
