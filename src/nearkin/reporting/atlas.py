"""A model's training rows, laid out for maps: which rows to draw, and the axes to draw them on."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from nearkin.model.table_model import TableModel
from nearkin.tables.plans import ColumnPlan

MOST_ROWS = 2000
"""More points than these hide the map under them."""
RARE_ROWS = 20
"""A sample keeps this many rows of each class, as far as half of its room allows."""
PAIRED_COLUMNS = 6
"""The best pair is sought among this many columns, those that tell most alone."""
BINS = 6
"""An axis is judged by how well this many quantile bins of it sort out the target."""
NEARLY_AS_GOOD = 0.7
"""Columns have units, so a pair of them is preferred if it explains this much of what blends do."""
ROWS_PER_COMPONENT, MOST_COMPONENTS = 20, 40
"""Blends are made of few principal components. Of many, they would separate any labels."""


@dataclass(frozen=True)
class Axis:
    """A column, or a blend of columns, at the rows of an atlas."""

    name: str
    kind: str
    """number, date, boolean or blend."""
    values: NDArray[np.float64]
    """In the user's units, with blank cells filled as the model fills them."""
    spread: float = 1.0
    """The gap that counts as a distance of 1."""
    levels: tuple[str, ...] = ()
    blanks: int = 0

    @property
    def limits(self) -> tuple[float, float]:
        """What a map shows of the axis: all but the few rows that would squeeze the rest."""
        least, low, high, most = np.quantile(self.values, [0, 0.01, 0.99, 1])
        reach = (high - low) / 2 or np.inf
        low, high = max(least, low - reach), min(most, high + reach)
        margin = (high - low) * (0.4 if self.levels else 0.05) or self.spread
        return float(low - margin), float(high + margin)


@dataclass(frozen=True)
class Atlas:
    rows: NDArray[np.int64]
    """Places in `TableModel.rows_`: all of them, or a sample."""
    groups: NDArray[np.int64]
    """Numbers from 0, shared by the rows that the model's score left out together."""
    columns: list[Axis]
    """The columns that can be an axis, those that tell most first. Categories cannot."""
    blends: tuple[Axis, Axis] | None
    """The two directions that tell most, unless two columns are all there is."""
    best: tuple[Axis, Axis]

    @classmethod
    def of(cls, model: TableModel) -> "Atlas":
        trial = next(trial for trial in model.evidence_.trials if trial.kind != "forward")
        rows = sample(model.y_, model.classes_ is not None, preferred=trial.rows)
        groups = -1 - np.arange(len(model.y_))
        if trial.groups is not None:
            groups[trial.rows] = trial.groups
        groups = np.unique(groups[rows], return_inverse=True)[1]
        y = model.y_[rows]
        labels = _bins(y) if model.classes_ is None else np.unique(y, return_inverse=True)[1]

        if model.origin_.embedding:
            blends = _blends(model.estimator_.training_rows()[rows], labels)
            return cls(rows, groups, [], blends, blends)
        table, encoder = model.rows_.take(rows).drop(str(model.options_.target)), model.encoder_
        standardise = model.options_.model == "auto"  # whose encoder leaves the scaling to it
        plans = [plan for plan in encoder.columns_ if plan.used and plan.kind != "category"]
        in_order = [_column(plan, plan.read(table), standardise) for plan in plans]
        columns = sorted(in_order, key=lambda axis: -_explained(labels, axis))
        if len(plans) == len(encoder.used_) <= 2:
            nothing = Axis("", "blend", np.zeros(len(rows)))
            return cls(rows, groups, columns, None, (in_order[0], [*in_order, nothing][1]))

        X = encoder.transform(table)
        X = X / np.where(encoder.kinds_ == "category", 1, _or_one(X.std(axis=0)))
        best = blends = _blends(X, labels)
        leading = {axis.name for axis in columns[:PAIRED_COLUMNS]}
        if pairs := list(combinations([axis for axis in in_order if axis.name in leading], 2)):
            pair = max(pairs, key=lambda pair: _explained(labels, *pair))
            if _explained(labels, *pair) >= NEARLY_AS_GOOD * _explained(labels, *blends):
                best = pair
        return cls(rows, groups, columns, blends, best)


def sample(y: NDArray, classes: bool, preferred: NDArray | None = None) -> NDArray[np.int64]:
    """At most `MOST_ROWS` rows, ascending: a few of each class, and the rest drawn evenly."""
    if len(y) <= MOST_ROWS:
        return np.arange(len(y))
    turn = np.random.default_rng(0).random(len(y))
    if preferred is not None:
        turn[preferred] -= 1
    if classes:
        order = np.argsort(4.0 * y + turn)
        sizes = np.bincount(y)
        rank = np.arange(len(y)) - (sizes.cumsum() - sizes).repeat(sizes)
        turn[order[rank < np.clip(MOST_ROWS // (2 * len(sizes)), 1, RARE_ROWS)]] -= 2
    return np.sort(turn.argpartition(MOST_ROWS)[:MOST_ROWS])


def _column(plan: ColumnPlan, values: NDArray, standardise: bool) -> Axis:
    blank = np.isnan(values)
    values = np.where(blank, plan.fill, values)
    spread = float(_or_one(values.std())) if standardise else plan.spread
    return Axis(plan.name, plan.kind, values, spread, plan.levels, int(blank.sum()))


def _blends(X: NDArray, labels: NDArray) -> tuple[Axis, Axis]:
    """Fisher's discriminant axes, within the leading principal components."""
    n_components = min(np.clip(len(X) // ROWS_PER_COMPONENT, 2, MOST_COMPONENTS), *X.shape)
    # Copies of a row must land on one point, and a matrix product may round them apart.
    X = X - X.mean(axis=0, dtype=np.float64)
    first: dict[bytes, int] = {}
    original = [first.setdefault(row.tobytes(), place) for place, row in enumerate(X)]
    whitened, sizes, _ = randomized_svd(X, n_components, n_iter=2, random_state=0)
    varies = sizes > 1e-6 * sizes[0]
    whitened, sizes = whitened[:, varies], sizes[varies]
    sums = np.zeros((labels.max() + 1, len(sizes)))
    np.add.at(sums, labels, whitened)
    between = sums.T @ (sums / np.bincount(labels)[:, None])
    # Two classes differ along one direction only. The second is then the one of most variance.
    directions = np.linalg.eigh(between + 1e-6 * np.diag(sizes / sizes.max(initial=0)))[1][:, ::-1]
    values = np.pad(whitened @ directions * np.sqrt(len(X)), [(0, 0), (0, 2)])[original].round(4)
    return Axis("best axis", "blend", values[:, 0]), Axis("second axis", "blend", values[:, 1])


def _bins(values: NDArray) -> NDArray[np.int64]:
    edges = np.quantile(values, np.arange(1, BINS) / BINS)
    places = edges.searchsorted(values) + edges.searchsorted(values, side="right")
    return np.unique(places, return_inverse=True)[1]


def _explained(labels: NDArray, *axes: Axis) -> float:
    """The share of the labels' variance that a coarse grid on the axes explains, beyond chance."""
    cells = sum(_bins(axis.values) * (2 * BINS) ** place for place, axis in enumerate(axes))
    n, width = len(labels), labels.max() + 1
    pairs, counts = np.unique(cells * width + labels, return_counts=True)
    sizes = np.bincount(cells)
    within = n - np.sum(counts**2 / sizes[pairs // width])
    total = n - np.sum(np.bincount(labels) ** 2) / n
    return 1 - within / (total or 1) - (np.count_nonzero(sizes) - 1) / n


def _or_one(spreads: NDArray) -> NDArray:
    return np.where(spreads > 0, spreads, 1)
