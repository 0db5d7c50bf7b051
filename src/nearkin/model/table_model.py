"""A table in, a model out that predicts, explains and can be saved."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from nearkin import auto
from nearkin.errors import InputError
from nearkin.estimators.sharding import refuse_lazy
from nearkin.model.answers import Answers, check_share, decide, reaches
from nearkin.model.evidence import Evidence, Test, Trial, gather_evidence, verdicts
from nearkin.model.explanations import RowExplanation, in_the_users_terms
from nearkin.model.options import Options
from nearkin.model.targets import class_place, learn_targets, new_targets
from nearkin.model.training import Training
from nearkin.model.voters import VOTERS, Held, Voter
from nearkin.tables import Table, TableEncoder, as_table, read_batches, read_table, read_target
from nearkin.tables.names import counted, quoted
from nearkin.tables.reading import Source


@dataclass(frozen=True)
class Origin:
    """The table that a model was fitted on. Every field is plain JSON."""

    source: str | None
    names: list[str]
    """All of its columns, by which a later file without a header is matched."""
    embedding: bool
    n_without_target: int
    task_reason: str


class TableModel(Options):
    """A nearest-neighbour model of one column of a table. It is what `nearkin fit` makes.

    Wherever a method takes rows, they may be a file's path, a `Table`, any data frame, or a dict
    of columns. Columns are matched by name, and named here by name or by position from 1.

    Parameters
    ----------
    target : str or int
        The column to predict.
    model : {"auto", "plain", "bayes"}, optional
        By default "auto", which chooses its own distance; but "plain" for embeddings, and when
        `metric`, `p`, `weights`, `temperature` or `scale=False` says what the distance is.
    task : {"class", "number"}, optional
        By default read from the target's values.
    k : int, optional
        By default chosen from left-out predictions.
    metric, p, weights, temperature : optional
        As for `KNeighborsClassifier`. By default Euclidean, or cosine for embeddings.
    scoring : str, optional
        The scikit-learn scorer to report, which also picks a plain model's k.
    balanced : bool, default=False
        Vote as if the classes were equally common.
    groups, time : str or int, optional
        A column whose rows are left out together, and one by which to validate forward. Neither is
        a feature unless `use` names it.
    ignore, use, category, missing, scale : optional
        As for `TableEncoder`. Embeddings are not scaled unless `scale` is true.

    Attributes
    ----------
    options_ : Options
        The parameters, with columns by name and the defaults filled in.
    classes_ : ndarray or None
        The labels as they were typed, or None if the target is a number.
    rows_ : Table
        The training rows as typed: the columns in use and the target.
    y_ : ndarray
        Each training row's place in `classes_`, or its number.
    encoder_, estimator_
        The fitted `TableEncoder` and estimator. The estimator predicts places in `classes_`.
    evidence_ : Evidence
        Predictions for rows that were held out. `nearkin.summarise` turns them into scores.
    notices_ : list of str
        What `fit` left out or assumed.
    """

    options_: Options
    origin_: Origin
    classes_: NDArray | None
    rows_: Table
    y_: NDArray
    voter_: Voter

    def fit(self, table: Any) -> Self:
        """Learn from the rows of a table that have a target."""
        refuse_lazy(self, table)
        table = _read(table, target=None)
        options = self.named(table)
        name = str(options.target)
        target = read_target(table, name, options.task, missing=options.blanks_of(name))
        classes, y = learn_targets(target)
        n_classes = 0 if classes is None else len(classes)
        options = options.settled(n_classes, embedding=table.is_embedding)
        known = table if target.known.all() else table.take(target.known)
        features, encoder = known.drop(name), options.encoder()
        training = Training(
            options, features, encoder, encoder.fit_transform(features), y, n_classes
        )
        training.check_k(options.k or 1)

        self.voter_ = VOTERS[str(options.model)].fit(training)
        self.options_, self.classes_, self.y_ = options, classes, y
        source = table.file_name
        kept = [name] if table.is_embedding else [*encoder.used_, name]
        self.rows_ = replace(known.select(kept), source=source)
        self.origin_ = Origin(
            source, table.names, table.is_embedding, len(table) - len(y), target.reason
        )
        self.notices_ = [*table.notices, *target.notices, *encoder.notices_]
        self._training = training
        vars(self).pop("evidence_", None)
        return self

    @cached_property
    def evidence_(self) -> Evidence:
        # It takes several searches that predicting does not need, so it waits to be asked for.
        evidence = gather_evidence(self._fitted(), self._training)
        del self._training
        return evidence

    @property
    def encoder_(self) -> TableEncoder:
        return self._fitted().encoder

    @property
    def estimator_(self) -> Any:
        return self._fitted().estimator

    def predict(self, rows: Any) -> NDArray:
        """The label, as it was typed, or the number of each row."""
        predicted = verdicts(self._values(rows))
        return predicted if self.classes_ is None else self.classes_[predicted]

    def predict_proba(self, rows: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_` for each row."""
        self._need_classes("predict_proba")
        return self._values(rows)

    def answer(
        self,
        rows: Any,
        *,
        coverage: float | None = None,
        thresholds: Mapping[Any, float] | None = None,
        unsure_below: float | None = None,
    ) -> Answers:
        """Predictions with their probabilities and marks: what `nearkin predict` writes.

        Parameters
        ----------
        coverage : float, optional
            Add sets of classes, or intervals, that hold the truth for this share of rows.
        thresholds : mapping of label to float, optional
            Predict a class exactly when its probability reaches this. Probabilities are unchanged.
        unsure_below : float, optional
            Mark the rows whose predicted class has a lower probability.
        """
        bars = self._checked(coverage, thresholds or {}, unsure_below)
        table, voter = self.read(rows), self.voter_
        inputs = voter.inputs(table)
        values, unfamiliar = voter.values(inputs), voter.unfamiliar(table, inputs)
        answers = Answers(values, None, unfamiliar)
        if self.classes_ is not None:
            chosen = decide(values, bars)
            answers = Answers(self.classes_[chosen], values, unfamiliar)
            if unsure_below is not None:
                answers.unsure = ~reaches(values[np.arange(len(values)), chosen], unsure_below)
        if coverage is not None:
            honest = self.evidence_.trials[0]
            if self.classes_ is None:
                held = Held(honest.rows, honest.values, honest.spread)
                answers.intervals = voter.intervals(inputs, values, held, coverage)
            else:
                answers.sets = auto.Sets.of(honest.values, honest.truth).predict(values, coverage)
        return answers

    def explain(self, rows: Any) -> list[RowExplanation]:
        """For each row, the training rows that decided it, and the steps from their vote on."""
        table = self.read(rows)
        inputs = self.voter_.inputs(table)
        cells = table.select(name for name in self.rows_.names if name != self.options_.target)
        found = zip(self.voter_.explain(inputs), self.voter_.unfamiliar(table, inputs), strict=True)
        return [
            in_the_users_terms(explanation, cells.row(place), blamed, self.rows_, self.classes_)
            for place, (explanation, blamed) in enumerate(found)
        ]

    def suspects(self) -> auto.Suspects:
        """The rows of `rows_` whose neighbours confidently disagree with them, worst first.

        In a table so large that a sample was scored, they come from that sample.
        """
        classes = self._need_classes("suspects")
        trial = next(trial for trial in self.evidence_.trials if trial.kind != "forward")
        # A balanced vote would suspect every common row that lies near a rare one.
        sizes = np.bincount(self.y_, minlength=len(classes))
        odds = trial.values * (sizes if self.options_.balanced else 1)
        found = auto.suspects(odds / odds.sum(axis=1, keepdims=True), trial.truth)
        return found._replace(rows=trial.rows[found.rows], suggested=classes[found.suggested])

    def test(self, rows: Any) -> Test:
        """Set the model rows whose target is known. `nearkin.evaluate` scores the outcome."""
        table, name = self.read(rows), str(self.options_.target)
        if self.origin_.embedding and name == "label" and name not in table.columns:
            raise InputError(
                f"{table.source or 'The table'} has no labels. Give their file with --labels, or "
                "with --test-labels beside --test."
            )
        blanks = self.options_.blanks_of(name)
        target = read_target(table, name, self.options_.task, missing=blanks, classes=self.classes_)
        truth = new_targets(target, self.classes_)
        known = table.take(target.known)
        inputs = self.voter_.inputs(known)
        trial = Trial("test", None, np.flatnonzero(target.known), truth, self.voter_.values(inputs))
        notices = [*table.notices, *target.notices, *self._new_values(known)]
        if np.array_equal(truth, self.y_) and self._starts_as_training_did(known):
            notices.append(
                "These seem to be the training rows. Each is then its own nearest neighbour, so "
                "this score flatters: the one that fit printed is the honest one."
            )
        return Test(trial, table.file_name, notices, self.voter_, inputs)

    def read(self, rows: Any, **dialect: Any) -> Table:
        """Rows as a `Table` with the fitted columns' names. Keywords go to `read_table`."""
        self._fitted()
        return _read(rows, like=self.origin_.names, target=self.options_.target, **dialect)

    def read_batches(self, source: Any, **dialect: Any) -> Iterator[Table]:
        """A file of any size as tables of bounded size, read as by `read`."""
        return read_batches(source, like=self.origin_.names, target=self.options_.target, **dialect)

    def _fitted(self) -> Voter:
        if not hasattr(self, "voter_"):
            raise NotFittedError("This TableModel is not fitted yet. Call fit(table) first.")
        return self.voter_

    def _values(self, rows: Any) -> NDArray[np.float64]:
        table = self.read(rows)
        return self.voter_.values(self.voter_.inputs(table))

    def _new_values(self, table: Table) -> Iterator[str]:
        for plan in self.encoder_.columns_:
            if plan.used and (rows := np.flatnonzero(plan.unseen(table))).size:
                example = quoted(table.column(plan.name).text(rows[0]))
                yield (
                    f"{quoted(plan.name)} has a value that training never saw, such as {example}, "
                    f"in {rows.size:,} of {counted(len(table), 'row')}."
                )

    def _starts_as_training_did(self, table: Table) -> bool:
        if self.origin_.embedding:  # whose numbers `rows_` does not hold
            return False
        return table.select(self.rows_.names).row(0) == self.rows_.row(0)

    def _checked(
        self, coverage: float | None, thresholds: Mapping[Any, float], unsure_below: float | None
    ) -> dict[int, float]:
        """Check what `answer` was asked for, and give the thresholds by class number."""
        if coverage is not None and not 0 < coverage < 1:
            raise InputError(f"--coverage takes a share between 0 and 1, not {coverage:g}.")
        check_share("--unsure-below", unsure_below)
        if unsure_below is not None:
            self._need_classes("--unsure-below")
        for bar in thresholds.values():
            check_share("--threshold", bar)
        return {
            class_place(label, self._need_classes("--threshold")): bar
            for label, bar in thresholds.items()
        }

    def _need_classes(self, asked: str) -> NDArray:
        self._fitted()
        if self.classes_ is None:
            raise InputError(
                f"{asked} needs classes, but this model predicts {self.options_.target!r} as a "
                "number. --coverage says how sure a number is."
            )
        return self.classes_


def check_model(model: Any, caller: str, otherwise: str = "") -> None:
    """Refuse anything but a fitted `TableModel`."""
    if not isinstance(model, TableModel):
        raise InputError(
            f"{caller} takes a TableModel, not a {type(model).__name__}. Fit one with "
            f"nearkin.TableModel(target).fit(table){otherwise}."
        )
    model._fitted()


def _read(rows: Any, *, target: Any, like: list[str] | None = None, **dialect: Any) -> Table:
    if isinstance(rows, str | os.PathLike | io.IOBase):
        return read_table(cast(Source, rows), like=like, target=target, **dialect)
    if like is None:  # training rows are kept, and their owner may go on to change the arrays
        return rows if isinstance(rows, Table) else as_table(rows).copy()
    is_pandas_row = getattr(rows, "ndim", None) == 1 and hasattr(rows, "keys")
    return as_table([dict(rows)] if is_pandas_row else rows).matched(like, target)
