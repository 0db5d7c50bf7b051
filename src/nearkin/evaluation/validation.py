"""Validation schemes: which rows to keep from a model, so that its score is honest.

Leaving out one row at a time misleads when rows belong together, repeat one another, or follow one
another in time. A `Validation` notices each, and says what to hold out instead.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, option
from nearkin.evaluation import copies, time_order
from nearkin.evaluation.dataset import Dataset, Given
from nearkin.evaluation.entities import Entities, Recogniser, find_entities, give_away_targets
from nearkin.evaluation.leaks import without_relabellings
from nearkin.evaluation.near_copies import near_copy_groups
from nearkin.evaluation.time_order import Fold
from nearkin.tables.names import listed

Kind = Literal["rows", "copies", "groups", "forward", "test"]

NOTABLE_COPIES = 0.01
"""When copies are fewer than this share of the rows, a second score would only repeat the first."""


class Scheme(NamedTuple):
    """One way to keep rows from the model that predicts them."""

    kind: Kind
    column: str | None = None
    """The column of groups or times. Forward with none is in the order of the file."""
    groups: NDArray[np.int64] | None = None
    """Rows that are left out together. Going forward, the blocks of time."""
    folds: list[Fold] | None = None
    times: NDArray | None = None

    def most_neighbours(self, n_rows: int) -> int:
        """The largest k that every held-out row can have."""
        if self.folds:
            return len(self.folds[0].past) - 1
        return n_rows - int(1 if self.groups is None else np.bincount(self.groups).max())


class Validation:
    """The rows to learn from and the schemes to score, the honest one first.

    `k` is the fewest neighbours that will do. Schemes take some searches to find, so unless they
    are given they wait to be asked for.
    """

    def __init__(self, data: Dataset, k: int = 1, schemes: list[Scheme] | None = None) -> None:
        self.data, self.k, self._given = data, k, schemes
        self.notices: list[str] = []
        self.is_checked = False
        """Whether these are a user's own rows, which are searched for leaks."""
        self._entities: Entities | None = None
        self._with_id = data

    @classmethod
    def of(cls, data: Dataset, k: int = 1) -> "Validation":
        """Take out the columns that leak or that name entities, and refuse too large a k."""
        self = cls(without_relabellings(data), k)
        self.is_checked = True
        if data.groups:
            self._entities = _given(data.groups)
        elif not data.time and (found := find_entities(self.data)):
            self._adopt(found)
        if self._entities or data.time or 10 * k >= len(data):
            check_k(k, len(data), min(each.most_neighbours(len(data)) for each in self.schemes))
        return self

    @cached_property
    def schemes(self) -> list[Scheme]:
        if self._given:
            return self._given
        together, data = self._together, self.data
        leaving_out = [together] if together else []
        if not together or _differs_from_rows(together):
            leaving_out.append(Scheme("rows"))
        if self._forward:
            lasting = together and together.kind == "groups" and not self._passing
            if lasting and not data.time:
                return [*leaving_out, self._forward]
            return [self._forward, leaving_out[0]]
        if time_order.follows_the_file(data, leaving_out[0].groups):
            folds, places = time_order.last_quarter(len(data)), np.arange(len(data), dtype=float)
            leaving_out.append(Scheme("forward", folds=folds, times=places))
        return leaving_out

    @property
    def honest(self) -> Scheme:
        """The scheme that guides every choice, and gives the first score."""
        return self.schemes[0]

    def for_known(self, *, chooses: bool) -> tuple[Recogniser | None, "Validation"] | None:
        """How to tell the rows of known entities, and to validate a second model for them.

        A model that `chooses` nothing is the same for them, unless it can use their ids.
        """
        data = self._with_id
        if not chooses and data is self.data:
            return None
        if self.honest.folds:
            is_found = not self.data.time and self.honest.column not in self.data.shown
            return self._for_gaps() if chooses and is_found else None
        if self.honest.kind not in ("groups", "copies"):
            return None
        recogniser = Recogniser.of(
            data,
            np.asarray(self.honest.groups),
            self.honest.column,
            copies=self.honest.kind == "copies",
        )
        if recogniser is None:
            return None
        forward = [scheme for scheme in self.schemes if scheme.folds and scheme.column]
        return recogniser, Validation(data, self.k, [*forward, Scheme("rows")])

    def _for_gaps(self) -> tuple[Recogniser | None, "Validation"]:
        """Rows dated among the training rows are known too: they have neighbours in time."""
        data, (_, second) = self.data, self.schemes
        if second.kind == "rows":
            return None, Validation(data, self.k, [second])
        groups, copies = np.asarray(second.groups), second.kind == "copies"
        if recogniser := Recogniser.of(data, groups, second.column, copies=copies):
            return recogniser, Validation(data, self.k, [Scheme("rows")])
        return None, Validation(data, self.k, [second])

    def of_past(self, past: Dataset, fold: Fold, scheme: Scheme) -> "Validation":
        """How a model of a fold's past chooses: by blocks of time, if they leave enough rows."""
        groups, chosen = (self.honest if scheme.groups is None else scheme).groups, Scheme("rows")
        if groups is not None:
            together = Scheme("groups", None, np.unique(groups[fold.past], return_inverse=True)[1])
            chosen = together if together.most_neighbours(len(past)) >= self.k else chosen
        return Validation(past, self.k, [chosen])

    def _adopt(self, found: Entities) -> None:
        self._entities, name, data = found, found.column, self.data
        if self._passing:
            return
        alike = f"a value of {name!r}" if name else f"their {listed(found.stable)}"
        self.notices.append(
            f"Rows that share {alike} belong together, in {found.groups.max() + 1:,} groups. The "
            "first score is for new ones."
        )
        if name is None or name in data.named("use") + data.named("ignore"):
            return
        if data.encoder.used_ != [name]:
            self._with_id = data.encoded(category=[*data.named("category"), name])
            self.data = data.without({name: ("groups", "it counts only where its value is known")})

    @cached_property
    def _together(self) -> Scheme | None:
        data = self.data
        if self._entities:
            return Scheme("groups", self._entities.column, self._entities.groups)
        near = near_copy_groups(data.index, data.sample)
        if near is not None and give_away_targets(data, near):
            return Scheme("copies", groups=near)
        if copies.are_real(data.index.copies, data.X, data.encoder.features_.sources):
            return Scheme("copies", groups=data.index.copies.point_of)
        return None

    @cached_property
    def _forward(self) -> Scheme | None:
        groups = self._together and self._together.groups
        if not (time := self.data.time or time_order.find_clock(self.data, groups)):
            return None
        blocks = time_order.time_blocks(time.values)
        if not (folds := time_order.forward_folds(blocks)):
            if not self.data.time:
                return None
            raise InputError(
                f"{option('time')} needs earlier and later rows, but nearly all rows of "
                f"{time.column!r} have the same time or none."
            )
        return Scheme("forward", time.column, blocks, folds, time.values)

    @property
    def _passing(self) -> bool:
        """Whether entities that were found come and go, so that later rows are of new ones."""
        if not (self._entities and self._forward) or self.data.groups:
            return False
        return time_order.are_brief(self._entities.groups, np.asarray(self._forward.groups))


def check_k(k: int, n_rows: int, most: int) -> None:
    if k > most:
        raise InputError(
            f"k = {k} is too large: of n_samples = {n_rows:,} rows, only {most:,} can vote while "
            "others are held out for the score. Give more rows, or a smaller k."
        )


def _given(groups: Given) -> Entities:
    if groups.values.min() == groups.values.max():
        raise InputError(
            f"{option('groups')} needs at least two groups, but all the rows are in one group of "
            f"{groups.column!r}."
        )
    return Entities(groups.values, groups.column, [])


def _differs_from_rows(scheme: Scheme) -> bool:
    groups = np.asarray(scheme.groups)
    return scheme.kind == "groups" or 1 - len(np.unique(groups)) / len(groups) >= NOTABLE_COPIES
