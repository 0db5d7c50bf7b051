"""What the automatic classifier and regressor share: they are faces of a `TablePipeline`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nearkin.auto.predictor import AutoPredictor
from nearkin.errors import InputError
from nearkin.estimators.base import query, snapshot
from nearkin.estimators.checks import label_array, read_groups, read_k, read_weights
from nearkin.estimators.fields import Storable
from nearkin.estimators.sharding import chunkwise, refuse_lazy
from nearkin.estimators.targets import ClassCodec, NumberCodec
from nearkin.estimators.updates import atomically
from nearkin.evaluation import updates
from nearkin.evaluation.dataset import Dataset, Given
from nearkin.evaluation.explanation import Explanation
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.protocol import Selection
from nearkin.evaluation.scores import decisions, mean_and_error, row_weights
from nearkin.evaluation.validation import Validation
from nearkin.search import threads
from nearkin.tables import Table, TableEncoder, as_table, read_times
from nearkin.tables.numbers import is_missing, parse_number
from nearkin.voting import Shares

SHOWN_COLUMNS, SHOWN_IMPORTANCE = 6, 0.02
"""The summary names at most this many columns, each with at least this share of the importance."""


class AutoKNN(Storable):
    encoder: TableEncoder | None
    n_neighbors: int | None
    n_jobs: int | None

    pipeline_: TablePipeline
    _fitted = ("pipeline_", "target_name_")

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        time: Any = None,
    ) -> Self:
        """Learn the distance and k from a data frame or an array, and keep a copy of it.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, and are left out together. By default found in X.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's vote, and its part in the score. At 0 it is nobody's neighbour.
        time : array-like of shape (n_rows,) or str, optional
            Each row's date or number in time, or the column that holds it. Later rows are then
            predicted from earlier ones. By default a date column that is the table's clock.
        """
        refuse_lazy(self, X)
        k = None if self.n_neighbors is None else read_k(self.n_neighbors)
        self.__dict__.pop("pipeline_", None)  # a failed fit leaves no half of an older model in use
        encoder = TableEncoder(scale=False) if self.encoder is None else clone(self.encoder)
        table = as_table(X).copy()
        X = encoder.fit_encode(table)
        classes, encoded, class_weight = self._read(column_or_1d(label_array(y), warn=True), len(X))
        codes, weights = read_groups(groups, len(X)), read_weights(sample_weight, len(X))
        n_classes = 0 if classes is None else len(classes)
        together = None if codes is None else Given("group", codes)
        data = Dataset(
            table, encoder, X, encoded, n_classes, weights, together, _times(time, table)
        )
        learn = partial(AutoPredictor.fit, k=k, class_weight=class_weight)
        with threads.limit(self.n_jobs):
            validation = Validation.of(data, k or 1)
            self.pipeline_ = TablePipeline.fit(learn, validation, classes)
        self.target_name_ = str(getattr(y, "name", None) or "y")
        return self

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows, which take the next row numbers; or `fit`, if there are none yet.

        The encoding, the distance and k stay as they are, so only nearby answers move.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
            A new label becomes a new class.
        classes : array-like, optional
            A classifier's labels that are to be in `classes_` even before they have rows.
        sample_weight : array-like of shape (n_rows,), optional
        """
        if not self.__sklearn_is_fitted__():
            self.fit(X, y, sample_weight=sample_weight)
            return self if classes is None else self._update(lambda p: _declared(p, classes))
        refuse_lazy(self, X)
        table, targets = as_table(X), column_or_1d(label_array(y), warn=True)
        weights = read_weights(sample_weight, len(table), may_all_be_zero=True)

        def add(pipeline: TablePipeline) -> TablePipeline:
            pipeline.encoder.matched(table)
            if pipeline.classes is None:
                encoded: NDArray = NumberCodec.learn(targets, len(table))[1]
            else:
                pipeline = _declared(_declared(pipeline, classes), np.unique(targets))
                encoded = ClassCodec([np.asarray(pipeline.classes)]).encode(targets, len(table))
            return updates.with_rows(pipeline, table, encoded[:, 0], weights)

        return self._update(add)

    def remove(self, rows: ArrayLike) -> Self:
        """Remove the training rows of these numbers. No other row's number changes.

        No cell of theirs is saved from then on. What was learned from them stays until a refit.
        """
        check_is_fitted(self)
        return self._update(lambda p: updates.without_rows(p, p.history.places_of(rows)))

    @chunkwise
    @query
    def predict(self, X: Any) -> NDArray:
        """The likeliest class, or the number, of each row."""
        values = self._estimate(X)
        return self.pipeline_.labels(decisions(values))

    @query
    def explain(self, X: Any) -> list[Explanation]:
        """For each row of `X`, the training rows that decided it and the steps that followed."""
        explanations = self.pipeline_.explain(self.pipeline_.encode(X))
        numbers = [plan.name for plan in self.encoder_.columns_ if plan.kind == "number"]
        for explanation in explanations:
            for cells in explanation.query, *explanation.neighbours:
                cells.update({name: _number(cells[name]) for name in numbers if name in cells})
        return explanations

    @query
    def neighbor_shares(self, X: Any) -> Shares:
        """Each training row's share of the vote for each row of `X`, by (distance, row)."""
        shares = self.pipeline_.shares(self.pipeline_.encode(X))
        return shares._replace(rows=self.pipeline_.history.numbers_at(shares.rows))

    @query
    def unfamiliar(self, X: Any, *, return_columns: bool = False) -> Any:
        """How far each row lies beyond what the training rows span. Above 1, distrust its answer.

        Returns
        -------
        scores : ndarray of shape (rows,)
        columns : ndarray of shape (rows,)
            Only with `return_columns`: the name of the column most to blame.
        """
        scores, columns = self.pipeline_.unfamiliar(self.pipeline_.encode(X))
        return (scores, columns) if return_columns else scores

    @query
    def training_rows(self) -> NDArray:
        """The encoded training rows that have a vote, in the order given to `fit`."""
        return self.pipeline_.encoded_rows()

    @query
    def summary(self) -> str:
        """A few lines on what was chosen, how well it does and which columns matter."""
        held_out, score, error = self._held_out(), self.score_, self.score_error_
        n, scored = self.n_samples_fit_, len(held_out.rows)
        rows = f"{n:,} rows" if scored == n else f"{scored:,} of {n:,} rows"
        how = {"rows": "each left out", "forward": "each predicted from earlier ones"}
        words = f"{self.scoring_.replace('_', ' ').capitalize()} {score:.1%} ± {error:.1%}"
        if self.pipeline_.classes is None:
            root = math.sqrt(abs(score))
            words = f"Root mean squared error {root:.5g} ± {error / (2 * root or 1):.3g}"
        heaviest = list(self.importances_.items())[:SHOWN_COLUMNS]
        columns = [f"{name} {part:.0%}" for name, part in heaviest if part >= SHOWN_IMPORTANCE]
        lines = [
            f"{words} on {rows}, {how.get(held_out.kind, 'each left out with its group')}",
            "Neighbours are found by:",
            *(f"  {phrase}" for phrase in self.choice_),
            f"Columns that matter: {', '.join(columns) or 'none stands out'}",
        ]
        return "\n".join([*lines, *self.encoder_.notices_, *filter(None, [self.outdated_])])

    @property
    def encoder_(self) -> TableEncoder:
        return self.pipeline_.encoder

    @property
    def choice_(self) -> list[str]:
        return self._selection().choice

    @property
    def scoring_(self) -> str:
        return self._selection().scoring

    @property
    def score_(self) -> float:
        return self._score()[0]

    @property
    def score_error_(self) -> float:
        return self._score()[1]

    @property
    def left_out_rows_(self) -> NDArray[np.int64]:
        view = snapshot(self)
        rows = view._held_out().rows
        return view.pipeline_.history.numbers_at(rows)

    @property
    def row_numbers_(self) -> NDArray[np.int64]:
        """The number of each training row that remains."""
        return (pipeline := self.pipeline_).history.numbers_at(np.arange(len(pipeline.y)))

    @property
    def outdated_(self) -> str | None:
        """Why `score_` no longer speaks for the model, if updates have changed that much."""
        return self.pipeline_.history.caution

    @property
    def left_out_(self) -> NDArray[np.float64]:
        return self._held_out().values

    @property
    def k_curve_(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        ks, scores = np.array(self._selection().ks), np.array(self._selection().scores)
        return ks, np.sqrt(-scores) if self.pipeline_.classes is None else 1 - scores

    @property
    def importances_(self) -> dict[str, float]:
        return self._selection().importances

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        return np.array([self.importances_.get(name, 0.0) for name in self.pipeline_.names])

    @property
    def n_neighbors_(self) -> int:
        return self.pipeline_.predictor.n_neighbors_

    @property
    def n_samples_fit_(self) -> int:
        return self.pipeline_.predictor.n_samples_fit_

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray:
        return self.encoder_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return "pipeline_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = TableEncoder().__sklearn_tags__().input_tags
        return tags

    def _read(self, y: NDArray, n_rows: int) -> tuple[NDArray | None, NDArray, Any]:
        """The classes, the encoded targets, and the class weights by class number."""
        raise NotImplementedError

    def _update(self, change: Callable[[TablePipeline], TablePipeline]) -> Self:
        with threads.limit(self.n_jobs):
            atomically(self, lambda draft: setattr(draft, "pipeline_", change(draft.pipeline_)))
        return self

    @query
    def _estimate(self, X: Any) -> NDArray[np.float64]:
        return self.pipeline_.estimate(self.pipeline_.encode(X))

    @query
    def _conformal(self, X: Any, coverage: float) -> NDArray:
        return self.pipeline_.conformal(self.pipeline_.encode(X), coverage)[1]

    @query
    def _held_out(self) -> HeldOut:
        return self.pipeline_.evaluation.held_out[0]

    def _selection(self) -> Selection:
        check_is_fitted(self)
        return self.pipeline_.predictor.describe_selection(None, "")

    def _score(self) -> tuple[float, float]:
        held_out = self._held_out()
        truth, weights = held_out.truth, held_out.weights
        if self.pipeline_.classes is None:
            return mean_and_error(-((truth - held_out.values) ** 2), weights, held_out.groups)
        counts = row_weights(truth, weights, balanced=self.scoring_ == "balanced_accuracy")
        score, error = mean_and_error(held_out.predicted == truth, counts, held_out.groups)
        return score, max(error, 1 / (len(truth) + 2))  # a flawless record is not certainty


def _declared(pipeline: TablePipeline, labels: Any) -> TablePipeline:
    """The pipeline with a class for each of the labels too."""
    if labels is None:
        return pipeline
    if pipeline.classes is None:
        raise InputError("classes is for a classifier, and this model predicts a number.")
    codec, _ = ClassCodec([pipeline.classes]).with_classes(np.zeros((0, 1), np.int64), labels)
    return updates.with_classes(pipeline, codec.classes[0])


def _times(time: Any, table: Table) -> Given | None:
    if time is None:
        return None
    if isinstance(time, str):
        return Given(table.find(time), read_times(table, time))
    name = str(getattr(time, "name", None) or "time")
    if len(times := read_times(as_table({name: time}), name)) != len(table):
        raise InputError(f"time must have one value a row, {len(table):,}, not {len(times):,}.")
    return Given(name, times)


def _number(cell: str) -> Any:
    """A plain number as a float. One with a unit stays as it was typed."""
    number = parse_number(cell, ".")
    return np.nan if is_missing(cell) else number[0] if number and not any(number[1:]) else cell
