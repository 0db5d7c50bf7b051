"""What blank cells cost, and sets and intervals that allow for it.

The same columns are blanked in held-out rows, which are then predicted again: conformal prediction
with missing-data augmentation (Zaffran and others, 2023). Only the *shift* that this gives a
prediction is kept, and added to the honest one. The fitted model has seen those rows, and would
flatter itself on them.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.conformal import Intervals, Sets, calibrate
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.protocol import Estimates
from nearkin.tables import Table
from nearkin.tables.cells import Coded, Levels

ROWS = 1000
"""Enough held-out rows to place a 90% point within a percent."""
TOGETHER = 3
"""The costliest so many columns of a pattern are blanked at once. The shifts of the rest add."""
SLIGHT = 0.03
"""A column's cost is the mean square of its shift, over the held-out squared error."""
MATTERS = 0.2
"""A column matters if the squared error grows by this share without it."""


class Blanks:
    """Each column, and each set of a few, is tried when a query first has it blank."""

    def __init__(
        self, held_out: HeldOut, rows: Table, y: NDArray, ask: Callable[[Table, NDArray], Estimates]
    ) -> None:
        """`ask` predicts some training rows from the given cells, each without its group."""
        self._held_out, self._y, self._ask = held_out.take(_sample(held_out)), y, ask
        self._table = replace(rows.take(self._held_out.rows), named=True)
        self._tried: dict[frozenset[str], Estimates] = {}

    def matters(self, name: str) -> bool:
        """Whether predictions are clearly worse without the column."""
        said = self._held_out.values
        return self._loss(said + self._shift(name)) > (1 + MATTERS) * self._loss(said)

    def calibration(self, names: Iterable[str]) -> Sets | Intervals | None:
        """For rows that are blank in these columns, or None if that costs next to nothing."""
        loss = max(self._loss(self._held_out.values), 1e-300)
        costs = {name: np.sum(self._shift(name) ** 2) / loss for name in sorted(names)}
        if sum(costs.values()) < SLIGHT:
            return None
        costliest = sorted(costs, key=lambda name: -costs[name])[:TOGETHER]
        together = [name for name in costliest if costs[name] >= SLIGHT]
        whole, (values, spread) = self._blanking([]), self._blanking(together)
        others = [self._blanking([name]) for name in costs if name not in together]
        values = values + (self._held_out.values - whole.values)
        values = values + sum(other.values - whole.values for other in others)
        if spread is None:
            values = values.clip(0, 1)
        else:
            spreads = np.array([each.spread for each in (whole, *others)])
            gained = (spreads**2 - spreads[0] ** 2).sum(axis=0)
            spread = np.sqrt((spread**2 + gained).clip(min=0))
        return calibrate(self._held_out._replace(values=values, spread=spread), self._y)

    def _loss(self, said: NDArray) -> float:
        truth = self._held_out.truth
        truth = truth if said.ndim == 1 else truth[:, None] == np.arange(said.shape[1])
        return float(np.sum((said - truth) ** 2))

    def _shift(self, name: str) -> NDArray:
        return self._blanking([name]).values - self._blanking([]).values

    def _blanking(self, names: Iterable[str]) -> Estimates:
        if (key := frozenset(names)) not in self._tried:
            blank = Coded(Levels([""], np.zeros(len(self._table), np.intp)))
            columns = self._table.columns | dict.fromkeys(key, blank)
            self._tried[key] = self._ask(replace(self._table, columns=columns), self._held_out.rows)
        return self._tried[key]


def _sample(held_out: HeldOut) -> NDArray[np.int64]:
    """Places among the held-out rows, picked by their content, and evenly among the classes."""
    truth, said = held_out.truth, held_out.values
    order = np.lexsort((said if said.ndim == 1 else said[np.arange(len(truth)), truth], truth))
    order = order[np.random.default_rng(0).permutation(len(order))]
    if said.ndim == 1:
        return order[:ROWS]
    order = order[truth[order].argsort(kind="stable")]
    turns = np.arange(len(order)) - truth[order].searchsorted(truth[order])
    return order[turns.argsort(kind="stable")[:ROWS]]
