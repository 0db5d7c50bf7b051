"""The rows that a model learns from, and the plan for testing it on them honestly.

Leaving out one row at a time misleads when rows belong together, are copies of each other, or
follow one another in time. The plan notices each, and says what to hold out instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.model import copies, order
from nearkin.model.options import Options
from nearkin.search import Index, Metric
from nearkin.tables import Table, TableEncoder, read_groups, read_times
from nearkin.tables.names import counted

Kind = Literal["rows", "copies", "groups", "forward", "test"]

# When copies are fewer than this share of the rows, a second score would only repeat the first.
NOTABLE_COPIES = 0.01


class Holdout(NamedTuple):
    """One way to keep rows from the model that predicts them."""

    kind: Kind
    column: str | None = None
    """The column of groups or times. Forward with none is in the order of the file."""
    groups: NDArray[np.int64] | None = None
    """Rows that are left out together. Going forward, the blocks of time."""
    folds: list[order.Fold] | None = None


@dataclass
class Training:
    """The rows that have a target: as typed, encoded, and their classes' numbers or values."""

    options: Options
    features: Table
    encoder: TableEncoder
    X: NDArray
    y: NDArray
    n_classes: int
    """0 for a number."""

    @cached_property
    def plan(self) -> list[Holdout]:
        """The holdouts to score. The first is the honest one, and it alone guides the choices."""
        options = self.options
        index = Index(self.X, self.metric)
        together = self._together(index)
        leaving_out = [together] if together else []
        if not together or self._differs_from_rows(together):
            leaving_out.append(Holdout("rows"))
        if options.time is not None:
            column = str(options.time)
            return [_forward(column, self._times(column)), leaving_out[0]]
        if len(self.y) < order.FEWEST_MOMENTS:
            return leaving_out

        # A date among a few features makes neighbours adjacent by itself, which proves nothing.
        dates = self.encoder.kinds_ == "date"
        if dates.any() and not dates.all():
            index = Index(self.X[:, ~dates], self.metric)
        nearest = order.Nearest.of(index, leaving_out[0].groups)
        if dated := self._dated(nearest):
            return [*leaving_out, dated] if options.groups else [dated, leaving_out[0]]
        in_order = nearest.adjacent_in(np.arange(len(self.y), dtype=float))
        if in_order and not order.sorted_by(self.y, classes=self.n_classes > 0):
            leaving_out.append(Holdout("forward", folds=order.last_quarter(len(self.y))))
        return leaving_out

    @property
    def metric(self) -> Metric:
        """The plain distance between encoded rows."""
        return Metric.named(self.options.metric or "euclidean", self.options.p or 2)

    def most_neighbours(self, holdout: Holdout) -> int:
        """The largest k that every row can have under a holdout."""
        if holdout.folds:
            return len(holdout.folds[0].past) - 1
        return len(self.y) - int(1 if holdout.groups is None else np.bincount(holdout.groups).max())

    def check_k(self, k: int) -> None:
        """Refuse a k that leaves no rows to spare for testing it."""
        # Most k are far from the limit, and then there is no need to make the plan yet.
        roomy = self.options.groups is self.options.time is None and 10 * k < len(self.y)
        if not roomy:
            check_voters(k, len(self.y), min(map(self.most_neighbours, self.plan)))

    def before(self, fold: order.Fold, holdout: Holdout) -> "Training":
        """The past of a fold, whose own choices leave out blocks of time if there are any."""
        past = fold.past
        earlier = replace(self, features=self.features.take(past), X=self.X[past], y=self.y[past])
        groups = (self.plan[0] if holdout.groups is None else holdout).groups
        earlier.plan = [Holdout("rows")]
        if groups is not None:
            together = Holdout("groups", groups=np.unique(groups[past], return_inverse=True)[1])
            if earlier.most_neighbours(together) >= (self.options.k or 1):
                earlier.plan = [together]
        return earlier

    def under(self, options: Options) -> "Training":
        """The same rows and the same plan, for another model."""
        other = replace(self, options=options)
        other.plan = self.plan
        return other

    def _together(self, index: Index) -> Holdout | None:
        if self.options.groups is not None:
            column = str(self.options.groups)
            groups = read_groups(self.features, column, self.options.blanks_of(column))
            if groups.min() == groups.max():
                raise InputError(
                    f"--groups needs at least two groups, but {column!r} has one value in all rows."
                )
            return Holdout("groups", column, groups)
        if copies.are_real(index.copies, self.X, self.encoder.sources_):
            return Holdout("copies", groups=index.copies.point_of)
        return None

    def _times(self, column: str) -> NDArray:
        return read_times(self.features, column, self.options.blanks_of(column))

    def _differs_from_rows(self, holdout: Holdout) -> bool:
        repeats = 1 - len(np.unique(np.asarray(holdout.groups))) / len(self.y)
        return holdout.kind == "groups" or repeats >= NOTABLE_COPIES

    def _dated(self, nearest: order.Nearest) -> Holdout | None:
        """Forward by the first date column in which neighbours are mostly adjacent."""
        for column in (plan.name for plan in self.encoder.columns_ if plan.kind == "date"):
            times = self._times(column)
            numbers = self.X[:, self.encoder.kinds_ == "number"]
            if order.has_many_moments(times) and (
                nearest.adjacent_in(times)
                or order.wanders(times, numbers, self.y, classes=self.n_classes > 0)
            ):
                return _forward(column, times)
        return None


def check_voters(k: int, n_rows: int, most: int) -> None:
    if k > most:
        raise InputError(
            f"k = {k} is too large: of {counted(n_rows, 'row')}, only {most} can vote while "
            "others are held out for the score. Give more rows, or a smaller --k."
        )


def _forward(column: str, times: NDArray) -> Holdout:
    blocks = order.time_blocks(times)
    folds = order.forward_folds(blocks)
    if not folds:
        raise InputError(
            f"--time needs earlier and later rows, but nearly all rows of {column!r} have the "
            "same time or none."
        )
    return Holdout("forward", column, blocks, folds)
