"""Target encoding: what a text, a name, a code or a day says of the target.

Hashed features keep values apart, but are too many to learn a distance on. In their place the model
takes a few principal components, and the column's *effects*: the predictions of a ridge regression
of the target on its sparse tokens. They are cross-fitted: a training row's come from a regression
that saw neither its fold nor its group, or they would hold its own target.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nearkin.auto.examples import Examples
from nearkin.auto.folds import FOLDS, fold_numbers
from nearkin.auto.ridge import solve_ridge
from nearkin.evaluation.dataset import Dataset
from nearkin.evaluation.shuffle import by_first_appearance
from nearkin.search import project, threads
from nearkin.storage.fields import require, stored
from nearkin.tables import Features, Role, Table
from nearkin.tables.columns import ColumnPlan, Labels, Number, Text, Tokens

COMPONENTS = 8
"""The principal components that stand for a name. They group its spellings, whatever the target."""
MOST_OUTPUTS = 24
"""A column has an effect for each class. More classes than this share as many, by random codes."""
ALPHAS = 0.25, 1.0, 4.0, 16.0, 64.0
SAMPLE = 4000
"""The penalty is the ratio of noise to signal, which so many values tell as well as more."""
MOST_TOKENS, MOST_COEFFICIENTS = 1 << 15, 1 << 22
"""Past so many tokens, or one for each row if that is more, the rarest are dropped."""
OUTPUTS_AT_ONCE = 4
LEAST_EVIDENCE, FEWEST_TO_TEST = 2.0, 100
"""Effects count if their correlation with the target is so many standard errors, or a text has too
few rows to tell. Idle effects would flatter the score: they differ by fold as the targets do."""
FEWEST_CODES, MOST_COLUMNS_FOR_CODES = 30, 100
"""Fewer values than this are learned well enough as a quantity. Wider tables are measurements."""


@stored("column_effects")
class ColumnEffects(NamedTuple):
    plan: ColumnPlan
    source: int
    tokens: NDArray[np.int32]
    """Ascending."""
    coefficients: NDArray[np.float32]
    """(tokens, outputs) the mean of the folds' regressions."""
    axes: NDArray[np.float64]
    """(hashed features, components)"""

    @property
    def roles(self) -> list[Role]:
        return [Role.QUANTITY] * self.axes.shape[1] + [Role.EFFECT] * self.coefficients.shape[1]

    def of(self, table: Table) -> NDArray[np.float32]:
        tokens = self.plan.tokens(self.plan.read(table))
        assert tokens is not None
        return (_among(tokens.matrix, self.tokens) @ self.coefficients)[tokens.codes]

    def check(self) -> None:
        require(effects=self.coefficients.shape[:-1] == self.tokens.shape and self.axes.ndim == 2)


@stored("effects")
class Effects(NamedTuple):
    """The model's features: the encoder's but for the hashed ones, then each of `columns`'s."""

    columns: tuple[ColumnEffects, ...] = ()
    encoded: Features = Features.of_numbers(0)

    @classmethod
    def fit(
        cls, data: Dataset, examples: Examples, order: NDArray[np.int64]
    ) -> tuple[Self, NDArray]:
        """The effects, and the features of `data`. Row i of `examples` is its row `order[i]`."""
        encoded, plans = data.encoder.features_, data.encoder.columns_
        skipped = Labels if len(plans) <= MOST_COLUMNS_FOR_CODES else Labels | Number
        tried = [at for at, plan in enumerate(plans) if plan.used and not isinstance(plan, skipped)]
        regression = _Regression(_outputs(examples), examples.weights(), fold_numbers(examples))

        def learn(source: int) -> tuple[ColumnEffects, NDArray] | None:
            plan = plans[source]
            values = plan.read(data.table)[order]
            if isinstance(plan, Number) and not _are_codes(values, regression.Y):
                return None
            if (tokens := plan.tokens(values)) is None:
                return None
            kept, coefficients, own = regression.cross_fit(tokens)
            is_text, is_small = isinstance(plan, Text), len(order) < FEWEST_TO_TEST
            if is_idle := regression.evidence(own) < LEAST_EVIDENCE and not (is_text and is_small):
                if not is_text:
                    return None
                # One constant feature stays, so that the column still has a place in the model.
                kept, coefficients, own = kept[:1], 0 * coefficients[:1, :1], 0 * own[:, :1]
            axes = np.zeros((0, 0))
            if isinstance(plan, Text) and plan.idf is not None and (is_idle or not plan.is_long):
                sample = data.X[np.ix_(order[:SAMPLE], encoded.sources == source)]
                axes = np.linalg.eigh(np.cov(sample.T))[1][:, -COMPONENTS:]
            return ColumnEffects(plan, source, kept, coefficients, axes), own

        if not (learned := list(filter(None, threads.each(learn, tried)))):
            return cls(), data.X
        self = cls(tuple(column for column, _ in learned), encoded)
        effects = [np.empty((len(data), own.shape[1]), np.float32) for _, own in learned]
        silent = np.setdiff1d(np.arange(len(data)), order, assume_unique=True)
        for effect, (column, own) in zip(effects, learned, strict=True):
            effect[order] = own
            if len(silent):
                effect[silent] = column.of(data.table.take(silent))
        return self, self._beside(data.X, effects)

    def applied(self, X: NDArray, table: Table) -> NDArray:
        """The features of new rows, which `X` encodes."""
        return self._beside(X, [column.of(table) for column in self.columns]) if self.columns else X

    def described(self, features: Features) -> Features:
        """What the features of `applied` are, given the encoder's."""
        kept = features.take(~features.are(Role.HASHED))
        sources = [column.source for column in self.columns for _ in column.roles]
        roles = [str(role) for column in self.columns for role in column.roles]
        return kept._replace(
            sources=np.r_[kept.sources, np.array(sources, np.int64)],
            roles=np.r_[kept.roles, np.array(roles, str)],
        )

    def by_column(self, X: NDArray) -> NDArray:
        """The model's features in the encoder's places, so that a gap goes to the right column.

        A hashed column's fill its first places. A date's or a number's effects have none.
        """
        if not self.columns:
            return X
        sources, hashed = self.encoded.sources, self.encoded.are(Role.HASHED)
        placed, start = np.zeros((len(X), len(sources)), X.dtype), np.count_nonzero(~hashed)
        placed[:, ~hashed] = X[:, :start]
        for column in self.columns:
            own = X[:, start : (start := start + len(column.roles))]
            if len(places := np.flatnonzero(hashed & (sources == column.source))):
                placed[:, places[: own.shape[1]]] = own
        return placed

    def _beside(self, X: NDArray, effects: list[NDArray]) -> NDArray:
        parts = [X[:, ~self.encoded.are(Role.HASHED)]]
        for column, effect in zip(self.columns, effects, strict=True):
            if column.axes.size:
                parts.append(project(X[:, self.encoded.sources == column.source], column.axes))
            parts.append(effect)
        return np.hstack(parts)


class _Regression(NamedTuple):
    """What every column is regressed on."""

    Y: NDArray[np.float32]
    """(rows, outputs) centred."""
    weights: NDArray[np.float64]
    folds: NDArray[np.int64]

    def cross_fit(self, tokens: Tokens) -> tuple[NDArray, NDArray, NDArray]:
        """The tokens that are kept, their coefficients, and each row's from the other folds."""
        (n, n_outputs), codes = self.Y.shape, tokens.codes
        kept = _commonest(tokens, min(max(MOST_TOKENS, n), MOST_COEFFICIENTS // n_outputs))
        design = _among(tokens.matrix, kept)
        # Rows with one value are summed, fold by fold: (values, folds, 1 + outputs).
        places, size = codes * FOLDS + self.folds, design.shape[0] * FOLDS
        weights = self.weights / self.weights.mean()
        summed = [np.bincount(places, weights * y, size) for y in (1, *self.Y.T)]
        within = np.stack(summed, axis=1).reshape(-1, FOLDS, 1 + n_outputs)
        without = (within.sum(axis=1, keepdims=True) - within).astype(np.float32)
        alpha = _best_alpha(design[:SAMPLE], within[:SAMPLE, 0], without[:SAMPLE, 0])

        coefficients = np.empty((len(kept), n_outputs), np.float32)
        own = np.empty((n, n_outputs), np.float32)
        for part in threads.slices(n_outputs, OUTPUTS_AT_ONCE):
            sums = without[..., 1:][..., part]
            shape = FOLDS, sums.shape[2]
            counts = without[..., 0].repeat(shape[1], axis=1)
            fits = solve_ridge(design, counts, sums.reshape(counts.shape), alpha)
            coefficients[:, part] = fits.reshape(-1, *shape).mean(axis=1)
            own[:, part] = (design @ fits).reshape(-1, *shape)[codes, self.folds]
        return kept, coefficients, own

    def evidence(self, predicted: NDArray) -> float:
        """The correlation of predictions with the target, in standard errors."""
        predicted = predicted - predicted.mean(axis=0)
        by_chance = np.sqrt((predicted**2).sum(axis=0) @ (self.Y**2).mean(axis=0))
        return float((predicted * self.Y).sum() / (by_chance or 1))


def _best_alpha(design: csr_array, held_out: NDArray, training: NDArray) -> float:
    """The penalty that best predicts one fold, from each value's sums in it and out of it."""
    design = _among(design, np.unique(design.indices))
    sums = np.tile(training[:, 1 : 1 + OUTPUTS_AT_ONCE], len(ALPHAS))
    alphas = np.repeat(ALPHAS, sums.shape[1] // len(ALPHAS))
    counts = training[:, :1].repeat(len(alphas), axis=1)
    predicted = design @ solve_ridge(design, counts, sums, alphas)
    truth = np.tile(held_out[:, 1 : 1 + OUTPUTS_AT_ONCE], len(ALPHAS))
    errors = (held_out[:, :1] * predicted**2 - 2 * truth * predicted).sum(axis=0)
    return ALPHAS[errors.reshape(len(ALPHAS), -1).sum(axis=1).argmin()]


def _outputs(examples: Examples) -> NDArray[np.float32]:
    """(rows, outputs) the target, centred. A number is half its rank, so no outlier rules it."""
    y = examples.y
    if not examples.n_classes:
        ranks = scipy.stats.rankdata(y)
        Y = (y / (y.std() or 1) + ranks / (ranks.std() or 1))[:, None]
    elif (y := by_first_appearance(y)).max() >= MOST_OUTPUTS:  # whatever the labels' spelling
        codes = np.linalg.qr(np.random.default_rng(0).normal(size=(y.max() + 1, MOST_OUTPUTS)))[0]
        Y = (codes / np.linalg.norm(codes, axis=1, keepdims=True))[y]
    else:
        Y = y[:, None] == (np.bincount(y).argmin() if y.max() < 2 else np.arange(y.max() + 1))
    return (Y - np.average(Y, axis=0, weights=examples.weights())).astype(np.float32)


def _commonest(tokens: Tokens, most: int) -> NDArray[np.int32]:
    """At most `most` tokens, ascending: those in the most rows."""
    matrix, rows = tokens.matrix, np.bincount(tokens.codes)
    present, places = np.unique(matrix.indices, return_inverse=True)
    counts = np.bincount(places, rows.repeat(np.diff(matrix.indptr)))
    return present[np.sort(np.argsort(-counts, kind="stable")[:most])]


def _among(matrix: csr_array, tokens: NDArray) -> csr_array:
    """The columns of `matrix` that the ascending `tokens` name."""
    places = tokens.searchsorted(matrix.indices).clip(max=len(tokens) - 1).astype(np.int32)
    found = tokens[places] == matrix.indices
    starts = np.r_[0, found.cumsum()][matrix.indptr].astype(np.int32)
    return csr_array((matrix.data[found], places[found], starts), (matrix.shape[0], len(tokens)))


def _are_codes(values: NDArray, Y: NDArray) -> bool:
    """Whether whole numbers name things: the target differs between them, with no trend.

    This is von Neumann's ratio. Along a quantity, the mean target of one value is near that of the
    next. Between codes it jumps as far as between any two.
    """
    known = np.flatnonzero(~np.isnan(values))
    if (values[known[:SAMPLE]] % 1).any():
        return False
    _, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if not FEWEST_CODES <= len(counts) <= len(known) / 2:
        return False
    Y = Y[known]
    means = np.column_stack([np.bincount(codes, y) for y in Y.T]) / counts[:, None]
    noise = ((Y - means[codes]) ** 2).sum() / (len(Y) - len(counts)) + 1e-12
    # Both are 0 on average if the value says nothing. The first then errs by about √(3 / values).
    steps = (np.diff(means, axis=0) ** 2).sum(axis=1) / (1 / counts[1:] + 1 / counts[:-1])
    jumps = steps.mean() / noise - 1
    spread = (((means - Y.mean(axis=0)) ** 2).sum(axis=1) * counts).mean() / noise - 1
    return bool(jumps > max(5 * np.sqrt(3 / len(counts)), spread / 2))
