"""Each column's part in the gap between two answers: sampled Shapley values.

A path starts at a training row, and takes on the query's cells a column at a time. Each change in
the model's answer goes to the column that made it, so the parts of a path add up to its gap. Many
paths, from other rows and in other orders, are averaged.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.shuffle import chunks

STARTS = 96
"""Each is walked in one order and in its reverse, which is exact if only pairs interact."""
MOST_COLUMNS = 24
"""Past so many, the least important move together, so that a wide table takes no longer."""
MOST_TILT = 1.0
"""The starts are weighted to move their mean by at most this many standard deviations."""


class Attribution(NamedTuple):
    """`start` and the `parts` add up to an answer."""

    start: float
    parts: dict[str, float]
    """By column, the largest in size first."""


def spread_over(weights: NDArray) -> NDArray[np.int64]:
    """`STARTS` places, each as often as its weight says: a systematic sample."""
    ends = weights.cumsum()
    return ends.searchsorted((np.arange(STARTS) + 0.5) / STARTS * ends[-1])


def attribute(
    answer: Callable[[NDArray], NDArray],
    query: NDArray,
    starts: NDArray,
    mean: float,
    columns: NDArray[np.int64],
    names: list[str],
) -> Attribution:
    """The parts of the gap from `mean` to `answer(query)`.

    `starts` samples the rows whose targets have that mean. Feature j is of `names[columns[j]]`.
    """
    n, width = len(starts), len(names)
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(width), (n, 1)), axis=1)
    turns, starts = np.r_[turns, width - 1 - turns], np.r_[starts, starts]
    # values[p, t] is the answer on path p once t columns have had their turn.
    values = np.full((2 * n, width + 1), answer(query[None])[0])
    for some in chunks(2 * n, width * len(query)):
        moved = turns[some][:, None, columns] < np.arange(width)[:, None]
        rows = np.where(moved, query, starts[some, None]).reshape(-1, len(query))
        values[some, :-1] = answer(rows).reshape(-1, width)
    weights = _tilted(values[:, 0], mean)
    parts = weights @ np.take_along_axis(np.diff(values), turns, axis=1)
    ranked = np.argsort(-np.abs(parts), kind="stable")
    return Attribution(float(weights @ values[:, 0]), {names[c]: float(parts[c]) for c in ranked})


def grouped(
    sources: NDArray[np.int64], names: list[str], importances: dict[str, float]
) -> tuple[NDArray[np.int64], list[str]]:
    """`columns` and `names` for `attribute`, which do not depend on the order of the table's."""
    used = sorted({names[source] for source in sources})
    if len(used) > MOST_COLUMNS + 1:
        heaviest = sorted(used, key=lambda name: -importances.get(name, 0))[:MOST_COLUMNS]
        used = [*sorted(heaviest), f"{len(used) - MOST_COLUMNS:,} other columns"]
    places = {name: place for place, name in enumerate(used)}
    return np.array([places.get(names[source], MOST_COLUMNS) for source in sources]), used


def _tilted(values: NDArray, mean: float) -> NDArray[np.float64]:
    """The nearest to equal weights under which a sample has the known mean: a control variate."""
    if (spread := values.std()) <= 1e-9 * np.abs(values).max():
        return np.full(len(values), 1 / len(values))
    tilt = np.clip((mean - values.mean()) / spread, -MOST_TILT, MOST_TILT)
    return (1 + tilt * (values - values.mean()) / spread) / len(values)
