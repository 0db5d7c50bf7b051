"""A table in, a model out that predicts, explains and can be saved."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.errors import InputError, option
from nearkin.estimators.sharding import refuse_lazy
from nearkin.estimators.updates import atomically
from nearkin.evaluation.conformal import check_coverage
from nearkin.evaluation.dataset import Dataset, Given
from nearkin.evaluation.explanation import Explanation
from nearkin.evaluation.held_out import Learn
from nearkin.evaluation.label_issues import Suspects
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.scores import decisions, score_of, scorer_about
from nearkin.evaluation.validation import Validation
from nearkin.model.answers import Answers, check_share, decide, reaches
from nearkin.model.fitted import FittedModel, read_rows, steady
from nearkin.model.learning import RemoteTable, learn
from nearkin.model.origin import Origin, ids_differ, skipped_rows
from nearkin.model.targets import as_given, class_place, learn_targets, new_targets, with_target
from nearkin.model.testing import Test
from nearkin.model.updates import update
from nearkin.storage.fields import stored
from nearkin.tables import (
    Table,
    Target,
    read_groups,
    read_target,
    read_times,
)
from nearkin.tables.names import as_list


@stored("TableModel")
class TableModel(FittedModel):
    """A nearest-neighbour model of one column of a table. It is what `nearkin fit` makes.

    Wherever a method takes rows, they may be a file's path, a `Table`, any data frame, or a dict
    of columns. Columns are matched by name, and named here by name or by position from 1.

    It is a scikit-learn estimator too: `cross_val_score(model, table, table[target])` works. Until
    it is fitted it counts as a classifier, so folds are stratified, unless `task="number"`.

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
    recall : float, optional
        As for `NearestNeighbors`. The automatic model always searches exactly.
    scoring : str, optional
        The scikit-learn scorer to report, which also picks a plain model's k.
    balanced : bool, default=False
        Vote as if the classes were equally common.
    groups, time : str or int, optional
        A column whose rows are left out together, which is no feature unless `use` names it; and
        one by which to validate forward. By default both are looked for.
    id : str or int, optional
        The column that names each row. It is stored and shown, and is never a feature. It may
        repeat, and its rows are then left out together if they give away one another's targets.
    keep : list of str or int, optional
        Further columns to store and show with each row, which are never features.
    ignore, use, category, missing, scale : optional
        As for `TableEncoder`. Embeddings are not scaled unless `scale` is true.

    Attributes
    ----------
    options_ : Options
        The parameters, with columns by name and the defaults filled in.
    classes_ : ndarray or None
        The labels as they were typed, or None if the target is a number.
    rows_ : Table
        The training rows as typed: the columns in use, the id, the kept ones and the target.
    y_ : ndarray
        Each training row's place in `classes_`, or its number.
    encoder_, estimator_
        The fitted `TableEncoder` and estimator. The estimator predicts places in `classes_`.
    evaluation_ : Evaluation
        Predictions for rows that were held out. `nearkin.summarise` turns them into scores.
    notices_ : list of str
        What `fit`, or else the last update, left out or assumed.
    row_numbers_ : ndarray
        The number of each of `rows_`, from 0. It never changes, and is never used again.
    outdated_ : str or None
        Why the score no longer speaks for the model, if updates have changed that much.

    Examples
    --------
    >>> from nearkin import TableModel
    >>> from nearkin.demos import tshirts
    >>> model = TableModel("size").fit(tshirts().rows)
    >>> print(model.predict({"height_cm": [195], "weight_kg": [95]}))
    ['L']
    """

    def fit(self, table: Any, y: ArrayLike | None = None) -> Self:
        """Learn from the rows of a table that have a target. `y` takes that column's place."""
        refuse_lazy(self, table)
        remote = table if isinstance(table, RemoteTable) else None
        table = remote.sample(self) if remote else read_rows(table, target=None)
        table = with_target(table, self.target, y)
        options = self.named(table)
        name = str(options.target)
        target = read_target(table, name, options.task, missing=options.blanks_of(name))
        classes, encoded = learn_targets(target)
        if classes is not None and y is not None:
            classes, encoded = as_given(np.asarray(y).ravel()[target.known], encoded)
        n_classes = 0 if classes is None else len(classes)
        options = options.settled(n_classes, embedding=table.is_embedding)
        known = table if target.known.all() else table.take(target.known)
        features, encoder = known.drop(name), options.encoder(embedding=table.is_embedding)
        X = encoder.fit_encode(features)
        groups, time = (
            Given(str(at), read(known, at, options.blanks_of(str(at)))) if at else None
            for read, at in ((read_groups, options.groups), (read_times, options.time))
        )
        data = Dataset(features, encoder, X, encoded, n_classes, groups=groups, time=time)
        data = replace(data, id=options.id_name, shown=tuple(options.shown))
        validation, shown = (
            Validation.of(data, options.k or 1),
            known.select([*options.shown, name]),
        )
        learner: Learn = partial(learn, options)
        if remote:
            learner, validation = remote.learner(options, validation, classes)

        self.pipeline_ = TablePipeline.fit(
            learner,
            validation,
            classes,
            shown,
            str(options.scoring),
            chooses=options.model != "plain" or options.k is None,
        )
        if target.missing:  # such as -999, which means the same in later tables
            blanks: dict[Any, Any] = {name: [*options.blanks_of(name), *target.missing]}
            options = replace(options, missing={**(options.missing or {}), **blanks})
        self.options_ = options
        skipped = None if remote else skipped_rows(target.known)  # a sample goes by its lines
        n_unknown = len(remote or table) - self.pipeline_.predictor.n_samples_fit_
        self.origin_ = Origin(
            table.file_name,
            table.names,
            n_unknown,
            target.reason,
            skipped,
            ids_differ(known, options.id_name),
        )
        self.notices_ = [*table.notices, *target.notices, *self.encoder_.notices_]
        self.notices_ += validation.notices
        return self

    def partial_fit(self, table: Any, y: ArrayLike | None = None) -> Self:
        """Add the rows of a table that have a target; or `fit`, if there are none yet.

        The encoding, the distance and k stay as they are, so only nearby answers move. A new label
        becomes a new class.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(table, y)
        return self.update(add=with_target(self.read(table), self.options_.target, y))

    def remove(self, ids: Any) -> Self:
        """Remove every row that has one of these ids or, in a model without ids, row numbers.

        No cell of theirs is saved from then on. What was learned from them stays until a refit.
        """
        return self.update(remove=ids)

    def update(self, add: Any = None, remove: Any = ()) -> Self:
        """`partial_fit` and `remove` in one step, in which a row may replace the one of its id."""
        self._fitted()
        table = None if add is None else self.read(add)
        atomically(self, partial(update, table=table, ids=as_list(remove)))
        return self

    @steady
    def predict(self, rows: Any) -> NDArray:
        """The label, as it was typed, or the number of each row."""
        return self._fitted().labels(decisions(self._values(rows)))

    @steady
    def predict_proba(self, rows: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_` for each row."""
        self._need_classes("predict_proba")
        return self._values(rows)

    @steady
    def score(
        self, rows: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The value of `scoring` on rows whose target is known: by default accuracy, or R²."""
        table, target, truth = self._labelled(rows, y)
        scoring = "r2" if self.classes_ is self.scoring is None else str(self.options_.scoring)
        scorer, values = scorer_about(scoring, self.pipeline_.positive), self._values(table)
        weights = None if sample_weight is None else np.asarray(sample_weight)[target.known]
        score = score_of(scorer, truth, values[target.known], weights)
        return np.nan if score is None else score

    @steady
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
            Add conformal sets of classes, or intervals, that hold the truth for this share of rows.
        thresholds : mapping of label to float, optional
            Predict a class exactly when its probability reaches this. Probabilities are unchanged.
        unsure_below : float, optional
            Mark the rows whose predicted class has a lower probability.
        """
        pipeline, bars = self._fitted(), self.checked(coverage, thresholds or {}, unsure_below)
        encoded = pipeline.encode(table := self.read(rows))
        if coverage is None:
            values, conformal = pipeline.estimate(encoded), None
        else:
            values, conformal = pipeline.conformal(encoded, coverage)
        frame = nw.from_native(rows, eager_only=True, pass_through=True)
        asked = frame[:, :1] if isinstance(frame, nw.DataFrame) else None
        answers = Answers(values, None, pipeline.blamed(encoded), _asked=asked)
        answers.notices += filter(None, [self.outdated_])
        answers.notices += (
            f"{name!r} matters to the model, and is mostly blank in these rows. Their predictions "
            "are worse than its score says."
            for name in pipeline.mostly_blank(table)
        )
        if self.classes_ is None:
            return replace(answers, intervals=conformal)
        chosen = decide(values, bars)
        if unsure_below is not None:
            answers.unsure = ~reaches(values[np.arange(len(values)), chosen], unsure_below)
        answers.predictions, answers.probabilities = self.classes_[chosen], values
        return replace(
            answers, sets=conformal, classes=self.classes_, balanced=self.options_.balanced
        )

    @steady
    def explain(self, rows: Any) -> list[Explanation]:
        """For each row, the training rows that decided it, and the steps from their vote on."""
        explanations = self._fitted().explain(self.pipeline_.encode(self.read(rows)))
        for explanation in explanations if self.options_.id is not None else ():
            explanation.ids = self.names(explanation.places).cells
        return explanations

    @steady
    def suspects(self) -> Suspects:
        """The training rows whose neighbours confidently disagree with them, worst first.

        A table so large that a sample was scored is searched in full now.
        """
        self._need_classes("suspects")
        found = self.pipeline_.suspects()
        return found._replace(rows=self.pipeline_.history.numbers_at(found.rows))

    @steady
    def test(self, rows: Any, y: ArrayLike | None = None) -> Test:
        """Predict rows whose target is known. `nearkin.evaluate` scores the outcome."""
        table, target, truth = self._labelled(rows, y)
        return Test.of(self.pipeline_, table, target.known, truth, [*target.notices])

    def _labelled(self, rows: Any, y: ArrayLike | None) -> tuple[Table, Target, NDArray]:
        """The rows, their target, and the encoded values of those that have one."""
        name, options = str(self._fitted() and self.options_.target), self.options_
        table = with_target(self.read(rows), name, y)
        if self.encoder_.features_.is_embedding and name == "label" and name not in table.columns:
            raise InputError(
                f"{table.source or 'The table'} has no labels. Give their file with "
                f"{option('labels')}, or with {option('test_labels')} beside {option('test')}."
            )
        blanks = options.blanks_of(name)
        target = read_target(table, name, options.task, missing=blanks, classes=self.classes_)
        return table, target, new_targets(target, self.classes_)

    def _values(self, rows: Any) -> NDArray[np.float64]:
        return self._fitted().estimate(self.pipeline_.encode(self.read(rows)))

    def checked(
        self,
        coverage: float | None,
        thresholds: Mapping[Any, float],
        unsure_below: float | None = None,
    ) -> dict[int, float]:
        """Check what `answer` was asked for, and give the thresholds by class number."""
        if coverage is not None:
            check_coverage(coverage)
        check_share(option("unsure_below"), unsure_below)
        if unsure_below is not None:
            self._need_classes(option("unsure_below"))
        name = option("thresholds", flag="threshold")
        for bar in thresholds.values():
            check_share(name, bar)
        return {class_place(c, self._need_classes(name)): bar for c, bar in thresholds.items()}

    def _need_classes(self, asked: str) -> NDArray:
        if self.classes_ is None:
            raise InputError(
                f"{asked} needs classes, but this model predicts {self.options_.target!r} as a "
                f"number. {option('coverage')} says how sure a number is."
            )
        return self.classes_
