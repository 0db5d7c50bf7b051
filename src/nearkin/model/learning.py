"""Which estimator a `TableModel`'s options ask for, and fitting it under a validation scheme."""

import warnings
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from nearkin import estimators
from nearkin.auto.predictor import AutoPredictor
from nearkin.estimators.predictor import SCORED_ROWS, scored_rows
from nearkin.estimators.sharding import is_lazy
from nearkin.evaluation.held_out import Learn
from nearkin.evaluation.protocol import Predictor
from nearkin.evaluation.scores import positive_class, scorer_about
from nearkin.evaluation.shuffle import sample
from nearkin.evaluation.validation import Validation
from nearkin.model.options import Options
from nearkin.search import LeftOut
from nearkin.tables import Table


@runtime_checkable
class RemoteTable(Protocol):
    """A table that is too large to be read whole, such as `distributed.Folder`."""

    def __len__(self) -> int: ...

    def sample(self, options: Options) -> Table:
        """The rows on which `fit` decides everything."""

    def learner(
        self, options: Options, validation: Validation, classes: Any
    ) -> tuple[Learn, Validation]:
        """What takes the place of `learn`, and the validation to give it."""


def learn(options: Options, validation: Validation) -> Predictor:
    data, vote = validation.data, options.of_the_vote()
    if options.model == "auto":
        return AutoPredictor.fit(validation, options.k, **vote)
    if options.model == "plain" and options.k is not None:  # the checks can wait for a score
        return at_k(options, options.k).fit(data.X, data.y)
    scheme, rows = validation.honest, scored_rows(data.X, data.y, data.n_classes)
    if options.model == "bayes":
        bayes = estimators.BayesianKNeighborsClassifier(options.k, **vote)
        return bayes.fit(data.X, data.y, groups=scheme.groups, scored=rows)
    if scheme.folds:
        most = SCORED_ROWS // len(scheme.folds)
        folds = [(past, future[sample(len(future), most)]) for past, future in scheme.folds]
        # A scorer such as ROC AUC is undefined on a block of time that lacks a class. The blocks
        # are then left out in turn, and scored together.
        quiet = warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)
        with suppress(ValueError), quiet:
            return _choosing_k(options, data.y, folds).fit(data.X, data.y)
    return learn_plain(options, data.X, data.y, LeftOut(rows, scheme.groups), data.y[rows])


def learn_plain(options: Options, X: Any, y: Any, scored: LeftOut, truth: Any) -> Predictor:
    """Unless k is given, it is the one that best predicts the `scored` rows."""
    if options.k is not None:
        return at_k(options, options.k).fit(X, y)
    groups = None if is_lazy(X) else scored.groups
    return _choosing_k(options, y).fit(X, y, groups, X_val=scored, y_val=truth)


def at_k(options: Options, k: int) -> Any:
    classes = options.task == "class"
    kind = estimators.KNeighborsClassifier if classes else estimators.KNeighborsRegressor
    return kind(k, **options.of_the_vote())


def _choosing_k(options: Options, y: NDArray, cv: Any = None) -> Any:
    classes = options.task == "class"
    kind = estimators.KNeighborsClassifierCV if classes else estimators.KNeighborsRegressorCV
    scorer = scorer_about(name := str(options.scoring), positive_class(y))
    return kind(cv=cv, scoring=name if scorer is name else {name: scorer}, **options.of_the_vote())
