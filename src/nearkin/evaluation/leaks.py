"""Columns that give the target away."""

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.dataset import Dataset

FEWEST_ROWS = 20
"""Among fewer, a column may follow the target by chance."""
ALIKE = 0.99
"""Rounding may merge so few of a number's values, or slips change so few labels."""
DECIDES_CLASS, DECIDES_NUMBER = 0.8, 0.92
"""The share of the target's variance that a column explains alone, if it nearly decides it."""
BINS = 32
MOST_COLUMNS = 256
"""No single one of more measurements is worth a caution, or the time."""


def without_relabellings(data: Dataset) -> Dataset:
    """The rows without the columns that are the target under other names or in other units."""
    if len(data) < FEWEST_ROWS or data.encoder.features_.is_embedding:
        return data
    used, first = data.encoder.used_, data.sample[:200]
    found = [
        name
        for name in set(used) - set(data.named("use"))
        if all(_relabels(data, name, rows) for rows in (first, slice(None)))
    ]
    if not 0 < len(found) < len(used):
        return data
    reason = "leak", "it is the target written another way, so it gives the answer away"
    return data.without(dict.fromkeys(found, reason))


def _relabels(data: Dataset, name: str, rows: NDArray | slice) -> bool:
    """Whether the column and the target determine each other. Numbers must keep their order."""
    cells, y = data.cells(name, rows), data.y[rows]
    n_values, n_targets = len(np.unique(cells)), len(np.unique(y))
    if min(n_values, n_targets) < ALIKE * max(n_values, n_targets):
        return False
    order = np.lexsort((y, cells))
    new_value, steps = np.diff(cells[order]) != 0, np.diff(y[order])
    if np.count_nonzero(new_value | (steps != 0)) + 1 > n_targets / ALIKE:
        return False
    if 2 * n_targets <= len(y):  # values repeat, and always together
        return True
    return name in data.scalar_features and bool((steps >= 0).all() or (steps <= 0).all())


def decisive_columns(data: Dataset, groups: NDArray | None = None) -> list[str]:
    """The columns that nearly decide the target alone, by their values or by being blank."""
    names, rows = data.encoder.used_, data.sample
    if groups is not None:  # any column that stays the same in a group would decide it
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
    targets = data.targets(rows)
    variance = targets.var(axis=0).sum()
    is_wide = data.encoder.features_.is_embedding or len(names) > MOST_COLUMNS
    if is_wide or len(names) < 2 or len(rows) < FEWEST_ROWS or not variance:
        return []
    blanks = data.encoder.blanks(data.table.take(rows)).T
    blanks = blanks[[plan.used for plan in data.encoder.columns_]]
    most_left = variance * (1 - (DECIDES_CLASS if data.n_classes else DECIDES_NUMBER))
    return [
        name
        for name, blank in zip(names, blanks, strict=True)
        if _left_out_error(np.where(blank, -1, _bins(data, name, rows)), targets) <= most_left
    ]


def _bins(data: Dataset, name: str, rows: NDArray) -> NDArray[np.int64]:
    cells = data.cells(name, rows)
    n_bins = min(BINS, 2 + len(rows) // 15)
    if name not in data.scalar_features or len(np.unique(cells)) <= n_bins:
        return np.unique(cells, return_inverse=True)[1]
    edges = np.quantile(cells, np.linspace(0, 1, n_bins + 1)[1:-1])
    return edges.searchsorted(cells) + edges.searchsorted(cells, side="right")


def _left_out_error(bins: NDArray, targets: NDArray) -> float:
    """The squared error of predicting each row by the others in its bin, or else by all."""
    _, members, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), targets.shape[1]))
    np.add.at(sums, members, targets)
    others = (sizes[members] - 1)[:, None]
    said = np.where(others, (sums[members] - targets) / others.clip(min=1), targets.mean(axis=0))
    return float(((said - targets) ** 2).sum(axis=1).mean())
