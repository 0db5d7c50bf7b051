"""Which estimator a `TableModel`'s options ask for, and fitting it under a validation scheme."""

import warnings
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from nearkin import estimators
from nearkin.auto.predictor import AutoPredictor
from nearkin.evaluation.protocol import Predictor
from nearkin.evaluation.scores import positive_class, scorer_about
from nearkin.evaluation.validation import Validation
from nearkin.model.options import Options


def learn(options: Options, validation: Validation) -> Predictor:
    data, vote = validation.data, options.of_the_vote()
    if options.model == "auto":
        return AutoPredictor.fit(validation, options.k, **vote)
    if options.model == "bayes":
        bayes = estimators.BayesianKNeighborsClassifier(options.k, **vote)
        return bayes.fit(data.X, data.y, groups=validation.honest.groups)
    if options.k is not None:
        return at_k(options, options.k).fit(data.X, data.y)
    scheme = validation.honest
    if scheme.folds:
        # A scorer such as ROC AUC is undefined on a block of time that lacks a class. The blocks
        # are then left out in turn, and scored together.
        quiet = warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)
        with suppress(ValueError), quiet:
            return choosing_k(options, data.y, scheme.folds).fit(data.X, data.y)
    return choosing_k(options, data.y).fit(data.X, data.y, groups=scheme.groups)


def at_k(options: Options, k: int) -> Any:
    classes = options.task == "class"
    kind = estimators.KNeighborsClassifier if classes else estimators.KNeighborsRegressor
    return kind(k, **options.of_the_vote())


def choosing_k(options: Options, y: NDArray, cv: Any = None) -> Any:
    classes = options.task == "class"
    kind = estimators.KNeighborsClassifierCV if classes else estimators.KNeighborsRegressorCV
    scorer = scorer_about(name := str(options.scoring), positive_class(y))
    return kind(cv=cv, scoring=name if scorer is name else {name: scorer}, **options.of_the_vote())
