"""A 2-D projection of a model's training rows: which rows a map draws, and on which axes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

from nearkin import blas
from nearkin.estimators import KNeighborsClassifier, KNeighborsRegressor
from nearkin.model.table_model import TableModel
from nearkin.search import LeftOut
from nearkin.tables.columns import Scalar
from nearkin.tables.columns.place import Latitude

MOST_ROWS = 2000
"""More points than these hide the map under them."""
RARE_ROWS = 20
"""A sample keeps this many rows of each class, as far as half of its room allows."""
PAIRED_COLUMNS = 6
"""The best pair is sought among this many columns, those that tell most."""
SCORING_K = 15
"""A pair is scored by the leave-one-out vote of this many neighbours."""
BINS = 6
"""One column is judged by how well this many quantile bins of it sort out the target."""
NEARLY_AS_GOOD = 0.7
"""Columns have units, so a pair of them is preferred if it explains this much of what blends do."""
LEAST_SPREAD = 0.15
"""But not if its distinct points are fewer than this share of the rows: they hide one another."""
ROWS_PER_COMPONENT, MOST_COMPONENTS = 20, 40
"""Blends are made of few principal components. Of many, they would separate any labels."""


@dataclass(frozen=True)
class Axis:
    """A column, or a blend of columns, at the rows of a projection."""

    name: str
    kind: str
    """The column's kind, or "blend"."""
    values: NDArray[np.float64]
    """In the user's units, with blank cells filled as the model fills them."""
    spread: float = 1.0
    """The gap that counts as a distance of 1."""
    levels: tuple[str, ...] = ()
    blanks: int = 0
    show: Callable[[float], str] = str

    @classmethod
    def of(cls, name: str, values: NDArray, fill: float | None = None) -> "Axis":
        """A column of numbers, standardised. Blanks are filled, by default with the median."""
        blank = np.isnan(values := values.astype(float))
        values[blank] = np.nanmedian(values) if fill is None else fill
        return cls(name, "number", values, float(values.std() or 1), blanks=int(blank.sum()))

    @property
    def limits(self) -> tuple[float, float]:
        """What a map shows of the axis: all but the few rows that would squeeze the rest."""
        least, low, high, most = np.quantile(self.values, [0, 0.01, 0.99, 1])
        reach = (high - low) / 2 or np.inf
        low, high = max(least, low - reach), min(most, high + reach)
        margin = (high - low) * (0.4 if self.levels else 0.05) or self.spread
        return float(low - margin), float(high + margin)


@dataclass(frozen=True)
class Projection:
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
    def of(cls, model: TableModel) -> "Projection":
        held_out = model.evaluation_.left_out
        rows = sample(model.y_, model.classes_ is not None, preferred=held_out.rows)
        groups = -1 - np.arange(len(model.y_))
        if held_out.groups is not None:
            groups[held_out.rows] = held_out.groups
        groups = np.unique(groups[rows], return_inverse=True)[1]
        y, classes = model.y_[rows], model.classes_ is not None

        X = model.pipeline_.predictor.scaled_features(LeftOut(rows))
        if model.encoder_.features_.is_embedding:
            blends = _blends(X, _labels(y, classes))
            return cls(rows, groups, [], blends, blends)
        encoder, in_order = model.encoder_, columns_of(model, rows)
        columns = ranked(in_order, y, classes, model.evaluation_.selection.importances)
        if len(in_order) == len(encoder.used_) <= 2:
            nothing = Axis("", "blend", np.zeros(len(rows)))
            return cls(rows, groups, columns, None, (in_order[0], [*in_order, nothing][1]))

        X = np.where(encoder.features_.prescaled, X, StandardScaler().fit_transform(X))
        best = blends = _blends(X, _labels(y, classes))
        if len(columns) > 1:
            pair = best_pair(in_order, columns, y, classes)
            spread = len(np.unique(points(*pair), axis=0)) / len(rows)
            score, rival = (_pair_score(y, classes, *axes) for axes in (pair, blends))
            if spread >= LEAST_SPREAD and score >= NEARLY_AS_GOOD * rival:
                best = pair
        return cls(rows, groups, columns, blends, best)


def columns_of(model: TableModel, rows: NDArray[np.int64]) -> list[Axis]:
    """The columns in use that can be an axis, in the table's order, at some training rows."""
    table = model.rows_.take(rows)
    standardise = model.options_.model == "auto"  # whose encoder leaves the scaling to it
    plans = [plan for plan in model.encoder_.columns_ if isinstance(plan, Scalar)]
    plans.sort(key=lambda plan: isinstance(plan, Latitude))  # North is up.
    return [_column(plan, plan.read(table), standardise) for plan in plans]


def ranked(
    columns: list[Axis], y: NDArray, classes: bool, importances: Mapping[str, float]
) -> list[Axis]:
    """First the columns that a model leans on most, and then those that tell most alone."""
    labels = _labels(y, classes)
    return sorted(columns, key=lambda c: (-importances.get(c.name, 0), -_explained(labels, c)))


def best_pair(
    in_order: list[Axis], by_rank: list[Axis], y: NDArray, classes: bool
) -> tuple[Axis, Axis]:
    """The two of the leading columns that predict best together, in the table's order."""
    leading = {axis.name for axis in by_rank[:PAIRED_COLUMNS]}
    pairs = combinations([axis for axis in in_order if axis.name in leading], 2)
    return max(pairs, key=lambda pair: _pair_score(y, classes, *pair))


def points(across: Axis, up: Axis) -> NDArray[np.float64]:
    """(rows, 2) places on a map."""
    return np.column_stack([across.values, up.values])


def surrogate(across: Axis, up: Axis, y: NDArray, classes: bool, k: int) -> Any:
    """A plain kNN on two axes alone. It takes places that are divided by the axes' spreads."""
    kind = KNeighborsClassifier if classes else KNeighborsRegressor
    return kind(k).fit(points(across, up) / [across.spread, up.spread], y)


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


def _column(plan: Scalar, values: NDArray, standardise: bool) -> Axis:
    axis = replace(
        Axis.of(plan.name, values, plan.fill), kind=plan.kind, levels=plan.levels, show=plan.show
    )
    return axis if standardise else replace(axis, spread=plan.spread)


def _blends(X: NDArray, labels: NDArray) -> tuple[Axis, Axis]:
    """Fisher's discriminant axes, within the leading principal components."""
    n_components = min(np.clip(len(X) // ROWS_PER_COMPONENT, 2, MOST_COMPONENTS), *X.shape)
    # Copies of a row must land on one point, and a matrix product may round them apart.
    X = X - X.mean(axis=0, dtype=np.float64)
    first: dict[bytes, int] = {}
    original = [first.setdefault(row.tobytes(), place) for place, row in enumerate(X)]
    with blas.one_thread():  # NumPy's and SciPy's threads would wait on each other.
        whitened, sizes, _ = randomized_svd(X, n_components, n_iter=2, random_state=0)
    varies = sizes > 1e-6 * sizes[0]
    whitened, sizes = whitened[:, varies], sizes[varies]
    sums = (np.arange(labels.max() + 1)[:, None] == labels) @ whitened
    between = sums.T @ (sums / np.bincount(labels)[:, None])
    # Two classes differ along one direction only. The second is then the one of most variance.
    directions = np.linalg.eigh(between + 1e-6 * np.diag(sizes / sizes.max(initial=0)))[1][:, ::-1]
    values = np.pad(whitened @ directions * np.sqrt(len(X)), [(0, 0), (0, 2)])[original].round(4)
    return Axis("best axis", "blend", values[:, 0]), Axis("second axis", "blend", values[:, 1])


def _labels(y: NDArray, classes: bool) -> NDArray[np.int64]:
    return np.unique(y, return_inverse=True)[1] if classes else _bins(y)


def _bins(values: NDArray) -> NDArray[np.int64]:
    edges = np.quantile(values, np.arange(1, BINS) / BINS)
    places = edges.searchsorted(values) + edges.searchsorted(values, side="right")
    return np.unique(places, return_inverse=True)[1]


def _explained(labels: NDArray, axis: Axis) -> float:
    """The share of the labels' variance that a few bins of one axis explain, beyond chance."""
    cells, n, width = _bins(axis.values), len(labels), labels.max() + 1
    pairs, counts = np.unique(cells * width + labels, return_counts=True)
    sizes = np.bincount(cells)
    within = n - np.sum(counts**2 / sizes[pairs // width])
    total = n - np.sum(np.bincount(labels) ** 2) / n
    return 1 - within / (total or 1) - (len(sizes) - 1) / n


def _pair_score(y: NDArray, classes: bool, across: Axis, up: Axis) -> float:
    """The leave-one-out R² of the surrogate on two axes, with classes as one-hot targets."""
    knn = surrogate(across, up, y, classes, min(SCORING_K, len(y) - 1))
    truth = y[:, None] == knn.classes_ if classes else y
    predicted = knn.predict_proba(None) if classes else knn.predict(None)
    return r2_score(truth, predicted, multioutput="variance_weighted")
