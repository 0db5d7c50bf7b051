"""The scores of one trial: what a model answered for rows that it had not seen."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from nearkin.model.answers import reaches
from nearkin.model.evidence import Trial
from nearkin.reporting.facts import (
    Answered,
    Calibration,
    ClassScores,
    Confusion,
    NumberScores,
    Ranking,
)

Z = 1.96  # standard errors on each side of a 95% range

# The bars on the predicted class's probability at which "accuracy against rows answered" is read.
BARS = (0.0, 0.6, 0.7, 0.8, 0.9, 0.99)


def class_scores(truth: NDArray, predicted: NDArray, n_classes: int) -> ClassScores:
    """Accuracy and each class's scores. A truth of -1 is a label that the model does not know."""
    known, right = truth >= 0, truth == predicted
    rows = np.bincount(truth[known], minlength=n_classes)
    given = np.bincount(predicted, minlength=n_classes)
    hits = np.bincount(truth[right], minlength=n_classes)
    recall, f1 = _ratios(hits, rows), _ratios(2 * hits, rows + given)
    unknown = [] if known.all() else [0.0]  # as one more class, which is never found
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([r for r in recall if r is not None] + unknown)),
        "macro_f1": float(np.mean([f for f in f1 if f is not None] + unknown)),
        "rows": rows.tolist(),
        "precision": _ratios(hits, given),
        "recall": recall,
        "f1": f1,
    }


def confusions(truth: NDArray, predicted: NDArray, n_classes: int) -> list[Confusion]:
    """The cells of the confusion matrix that are not 0."""
    cells, counts = np.unique((truth * n_classes + predicted)[truth >= 0], return_counts=True)
    return [
        (cell // n_classes, cell % n_classes, count)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
    ]


def number_scores(truth: NDArray, predicted: NDArray) -> NumberScores:
    errors, variance = predicted - truth, truth.var()
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - np.mean(errors**2) / variance) if variance else None,
    }


def scorer_value(scoring: str, trial: Trial, scores: Mapping[str, Any]) -> float | None:
    """The value of a scikit-learn scorer on a trial, or None where it is undefined."""
    if scoring in ("accuracy", "balanced_accuracy"):
        return scores[scoring]
    if scoring == "neg_mean_squared_error":
        return -(scores["rmse"] ** 2)
    from sklearn.metrics import get_scorer

    replay = _ReplayedVote(trial) if trial.values.ndim == 2 else _Replay(trial)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = float(get_scorer(scoring)(replay, None, trial.truth))
    except ValueError:  # as when a scorer of probabilities finds a class with no rows
        return None
    return value if np.isfinite(value) else None


class _Replay(BaseEstimator):
    """A scorer asks an estimator for its predictions. This one repeats those of a trial."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def predict(self, _: None) -> NDArray:
        return self.trial.predicted


class _ReplayedVote(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> NDArray:
        return np.arange(self.trial.values.shape[1])

    def predict_proba(self, _: None) -> NDArray:
        return self.trial.values


def accuracy_range(trial: Trial, *, balanced: bool) -> tuple[float, float]:
    """Wilson's 95% range, on as many rows as the groups and the class weights are worth."""
    right = trial.truth == trial.predicted
    sizes = np.bincount(trial.truth + 1)[trial.truth + 1]
    weights = 1 / sizes if balanced else np.ones(len(right))
    share, variance = _mean_and_variance(right, weights, trial.groups)
    n = weights.sum() ** 2 / (weights**2).sum()
    if variance > 0 and 0 < share < 1:
        n = share * (1 - share) / variance
    middle = share + Z**2 / (2 * n)
    reach = Z * np.sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    low, high = np.clip(np.array([middle - reach, middle + reach]) / (1 + Z**2 / n), 0, 1)
    return float(min(low, share)), float(max(high, share))


def rmse_range(trial: Trial) -> tuple[float, float]:
    squares = (trial.values - trial.truth) ** 2
    mean, variance = _mean_and_variance(squares, np.ones(len(squares)), trial.groups)
    # Squares have a long upper tail, so the range is even on a logarithmic scale.
    factor = np.exp(Z * np.sqrt(variance) / (2 * mean)) if mean else 1.0
    return float(np.sqrt(mean) / factor), float(np.sqrt(mean) * factor)


def _mean_and_variance(
    values: NDArray, weights: NDArray, groups: NDArray | None
) -> tuple[float, float]:
    """A weighted mean and its variance, where the rows of a group may err together."""
    mean = np.average(values, weights=weights)
    deviations = weights * (values - mean) / weights.sum()
    variance = _variance_of_sum(deviations)
    if groups is not None:  # a few groups may agree by chance, so they only ever widen the range
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
        variance = max(variance, _variance_of_sum(sums))
    return float(mean), variance


def _variance_of_sum(deviations: NDArray) -> float:
    return float(np.sum(deviations**2) * len(deviations) / max(len(deviations) - 1, 1))


def ranking(trial: Trial) -> Ranking:
    """How good the probabilities are, on the rows whose label the model knows."""
    from sklearn import metrics  # slow to import, and `fit` has no need of it

    known = trial.truth >= 0
    truth, probabilities = trial.truth[known], trial.values[known]
    own = probabilities[np.arange(len(truth)), truth]
    squares = np.mean(np.sum(probabilities**2, axis=1) - 2 * own + 1)
    sizes = np.bincount(truth, minlength=probabilities.shape[1])
    binary = len(sizes) == 2
    # Two classes are one question, asked about the rarer. More are each asked against the rest.
    asked = [_rarer(truth)] if binary else range(len(sizes))
    questions = [(truth == c, probabilities[:, c]) for c in asked if 0 < sizes[c] < len(truth)]

    def averaged(metric: Callable[..., float]) -> float | None:
        return float(np.mean([metric(*question) for question in questions])) if questions else None

    return {
        "log_loss": float(-np.log(own.clip(np.finfo(float).eps)).mean()),
        "brier": float(squares / 2 if binary else squares),
        "roc_auc": averaged(metrics.roc_auc_score),
        "average_precision": averaged(metrics.average_precision_score),
        "positive": asked[0] if binary else None,
        "answered": _answered(trial),
    }


def calibration(trial: Trial) -> Calibration:
    """Probabilities beside what came of them."""
    positive = _rarer(trial.truth) if trial.values.shape[1] == 2 else None
    about = trial.predicted if positive is None else positive
    said = trial.values[np.arange(len(trial.truth)), about]
    tenths = np.minimum(10 * said, 9).astype(int)
    rows = np.bincount(tenths)

    def means(values: NDArray) -> list[float]:
        return (np.bincount(tenths, values)[rows > 0] / rows[rows > 0]).tolist()

    return {
        "positive": positive,
        "said": means(said),
        "happened": means(trial.truth == about),
        "rows": rows[rows > 0].tolist(),
    }


def _rarer(truth: NDArray) -> int:
    return int(np.sum(truth == 1) <= np.sum(truth == 0))


def _answered(trial: Trial) -> list[Answered]:
    sureness, right = trial.values.max(axis=1), trial.truth == trial.predicted
    kept = {bar: reaches(sureness, bar) for bar in BARS}
    return [
        {"at_least": bar, "share": float(sure.mean()), "accuracy": float(right[sure].mean())}
        for bar, sure in kept.items()
        if sure.any()
    ]


def top_accuracy(trial: Trial, voted: NDArray[np.bool_], top: int) -> float:
    """How often the true class is among the `top` likeliest of those that got a vote.

    Classes that tie for the last places share them, so their order does not matter.
    """
    rows = np.arange(len(trial.truth))
    probabilities = np.where(voted, trial.values, -1)
    own = probabilities[rows, trial.truth][:, None]
    tied = np.isclose(probabilities, own, rtol=1e-12, atol=0)
    above = np.sum((probabilities > own) & ~tied, axis=1)
    credit = np.clip((top - above) / tied.sum(axis=1), 0, 1)
    return float(np.mean(credit * voted[rows, trial.truth] * (trial.truth >= 0)))


def _ratios(parts: NDArray, wholes: NDArray) -> list[float | None]:
    return [p / w if w else None for p, w in zip(parts.tolist(), wholes.tolist(), strict=True)]
