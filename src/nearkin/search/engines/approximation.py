"""What `recall=` adds to an index: an inverted file, and the effort to search it with.

A large batch supplies its own pilots, since it may be unlike the points. For a small batch they are
points, each left out. Work is counted and never timed, so a batch always gets the same effort.
"""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from nearkin.errors import InputError, option
from nearkin.search.distance import as_queries
from nearkin.search.engines.base import Engine
from nearkin.search.engines.choice import TRIAL, TRIAL_QUERIES
from nearkin.search.engines.effort import Effort, Pilots, least_effort, n_pilots
from nearkin.search.engines.grid import sample_rows
from nearkin.search.engines.probing import InvertedFile
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.engines.quantised_file import SavedScan
from nearkin.search.mask import HIDDEN
from nearkin.search.queries import Queries
from nearkin.storage.fields import stored

LARGE_BATCH = 1000  # From here on, pilots cost a third of an exact search at most.
POINT_PILOTS = 1024
FEWEST_POINTS = 4 * POINT_PILOTS
LEAST_SCANNING = 8000  # Nanoseconds a query. An exact scan that is quicker leaves little to save.
WORTHWHILE = 0.7  # The most that an approximate scan may cost, as a share of an exact one.
# An effort holds while this share of the points that it was measured among can still be found.
# Hiding the rest is like asking for one more neighbour in fifteen.
STILL_VISIBLE = 15 / 16


class Plan(NamedTuple):
    """How to search."""

    engine: Engine | None  # None to search exactly.
    recall: float  # That of the pilots.


EXACT = Plan(None, 1.0)


@stored("Approximation")
class SavedApproximation(NamedTuple):
    """All that was built and measured. Where it does not suit, that is done afresh."""

    file: SavedScan
    exact_scanning: float
    efforts: list[tuple]  # Each is a k, and then the fields of its `Effort`.


def read_recall(recall: object) -> float | None:
    """A recall as a user gave it, checked. None and 1 ask for an exact search."""
    if recall is None:
        return None
    if isinstance(recall, bool) or not isinstance(recall, Real) or not 0 < float(recall) <= 1:
        raise InputError(f"{option('recall')} must be above 0 and at most 1, not {recall!r}.")
    return None if recall == 1 else float(recall)


class Approximation:
    """Plans searches of one engine's points. Only a quantised scan can be made approximate.

    The `members` are the points that have a row, of which some are `visible`.
    """

    def __init__(
        self,
        recall: float,
        engine: Callable[[], Engine],
        members: np.ndarray,
        visible: np.ndarray,
        saved: SavedApproximation | None = None,
    ) -> None:
        self._recall, self._engine, self._members, self._saved = recall, engine, members, saved
        self._visible, self._n_visible = visible, int(visible.sum())
        self._efforts: dict[int, Effort] = {}
        self._plans: dict[int, Plan] = {}
        self._built: list[InvertedFile | None] = []

    @property
    def ks(self) -> list[int]:
        """Those for which the points' effort has been measured."""
        saved = self._saved.efforts if self._saved else []
        return sorted({*self._efforts, *(k for k, *_ in saved)})

    def for_points(self, k: int, n_visible: int) -> Plan:
        """The plan for a few queries like the points, of which `n_visible` can now be found."""
        if n_visible < STILL_VISIBLE * self._n_visible or not (file := self._file()):
            return EXACT
        if k not in self._efforts:
            held_out = self._members[sample_rows(len(self._members), POINT_PILOTS)]
            own = held_out[self._visible[held_out]]
            groups = np.where(self._visible, np.arange(len(self._visible)), HIDDEN)
            self._efforts[k] = self._measure(file, Pilots(file.points.numbers[own], own, groups), k)
        if k not in self._plans:
            self._plans[k] = self._plan(file, self._efforts[k], self._n_visible)
        return self._plans[k]

    def for_batch(self, queries: Queries, groups: np.ndarray, k: int) -> Plan:
        """The plan for a large batch, under the `groups` of the points."""
        n, n_visible = len(queries.left_out), int((groups != HIDDEN).sum())
        if not (file := self._file()):
            return EXACT
        some = sample_rows(n, n_pilots(n, self._recall))
        pilots = Pilots(queries.rows(some), queries.left_out[some], groups)
        return self._plan(file, self._measure(file, pilots, k), n_visible)

    def saved(self, numbers: np.ndarray, ks: list[int]) -> SavedApproximation | None:
        """With the efforts for `ks`, for rows among which point i is `numbers[i]`."""
        if not (file := SavedScan.of(self._file(), numbers)):
            return None
        for k in ks:
            self.for_points(k, self._n_visible)
        efforts = [(k, *self._efforts[k]) for k in ks]
        return SavedApproximation(file, self._exact_scanning, efforts)

    def _measure(self, file: InvertedFile, pilots: Pilots, k: int) -> Effort:
        exact, adapt = self._engine().inner()
        return least_effort(exact, file, pilots._replace(rows=adapt(pilots.rows)), k, self._recall)

    def _plan(self, file: InvertedFile, effort: Effort, n_visible: int) -> Plan:
        # An exact search could have an engine for the visible points alone.
        if not effort.scanning < WORTHWHILE * self._exact_scanning * n_visible / len(self._members):
            return EXACT
        return Plan(self._engine().around(file.at(effort.effort, effort.scanning)), effort.recall)

    def _file(self) -> InvertedFile | None:
        if not self._built:  # Threads that race here build the same file.
            exact = self._engine().inner()[0]
            if isinstance(exact, QuantisedScan) and len(self._members) >= FEWEST_POINTS:
                self._built.append(self._restore(exact) or self._build(exact))
            else:
                self._built.append(None)
        return self._built[0]

    def _restore(self, exact: QuantisedScan) -> InvertedFile | None:
        saved = self._saved
        if not saved or not (scan := saved.file.engine(exact.points.numbers, exact.norm)):
            return None
        self._exact_scanning = float(saved.exact_scanning)
        self._efforts = {k: Effort(*map(float, effort)) for k, *effort in saved.efforts}
        return InvertedFile(exact, scan.parts)

    def _build(self, exact: QuantisedScan) -> InvertedFile | None:
        points = self._members[sample_rows(len(self._members), TRIAL_QUERIES)]
        queries = as_queries(exact.points.numbers[points], exact.norm)
        self._exact_scanning = exact.trial(queries, TRIAL).scanning / TRIAL_QUERIES
        if self._exact_scanning < LEAST_SCANNING:
            return None
        return InvertedFile.build(exact, self._members, POINT_PILOTS)
