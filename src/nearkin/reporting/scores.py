"""The scores of held-out predictions: what a model answered for rows that it had not seen."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.scores import mean_and_error, row_weights, score_of, scorer_about
from nearkin.model.answers import reaches
from nearkin.reporting.facts import (
    Answered,
    Calibration,
    ClassScores,
    Confusion,
    Coverage,
    NumberScores,
    Ranking,
    Threshold,
)

Z = 1.96  # standard errors on each side of a 95% range

# The bars on the predicted class's probability at which "accuracy against rows answered" is read.
BARS = (0.0, 0.6, 0.7, 0.8, 0.9, 0.99)
RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9)


def class_scores(truth: NDArray, predicted: NDArray, n_classes: int) -> ClassScores:
    """Accuracy and each class's scores. A truth of -1 is a label that the model does not know."""
    scores = metrics.precision_recall_fscore_support(
        truth, predicted, labels=np.arange(n_classes), zero_division=np.nan
    )
    precision, recall, f1 = ([None if np.isnan(v) else v for v in s.tolist()] for s in scores[:3])
    unknown = [0.0] * bool(truth.min() < 0)  # as one more class, which is never found
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "balanced_accuracy": float(np.mean([r for r in recall if r is not None] + unknown)),
        "macro_f1": float(np.mean([f for f in f1 if f is not None] + unknown)),
        "rows": scores[3].astype(int).tolist(),
        "precision": precision,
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


def scorer_value(
    scoring: str, held_out: HeldOut, scores: Mapping[str, Any], positive: int | None
) -> float | None:
    """The value of a scikit-learn scorer, or None where it is undefined."""
    if scoring in ("accuracy", "balanced_accuracy"):
        return scores[scoring]
    if scoring == "neg_mean_squared_error":
        return -(scores["rmse"] ** 2)
    return score_of(
        scorer_about(scoring, positive), held_out.truth, held_out.values, None, held_out.decided
    )


def accuracy_range(held_out: HeldOut, *, balanced: bool) -> tuple[float, float]:
    """Wilson's 95% range, on as many rows as the groups and the class weights are worth."""
    right = held_out.truth == held_out.predicted
    weights = row_weights(held_out.truth, balanced=balanced)
    share, error = mean_and_error(right, weights, held_out.groups)
    n = weights.sum() ** 2 / (weights**2).sum()
    if error > 0 and 0 < share < 1:
        n = share * (1 - share) / error**2
    middle = share + Z**2 / (2 * n)
    reach = Z * np.sqrt(max(share * (1 - share), 0) / n + Z**2 / (4 * n**2))
    low, high = np.clip(np.array([middle - reach, middle + reach]) / (1 + Z**2 / n), 0, 1)
    return float(min(low, share)), float(max(high, share))


def rmse_range(held_out: HeldOut) -> tuple[float, float]:
    squares = (held_out.values - held_out.truth) ** 2
    mean, error = mean_and_error(squares, None, held_out.groups)
    # Squares have a long upper tail, so the range is even on a logarithmic scale.
    factor = np.exp(Z * error / (2 * mean)) if mean else 1.0
    return float(np.sqrt(mean) / factor), float(np.sqrt(mean) * factor)


def ranking(held_out: HeldOut, positive: int | None) -> Ranking:
    """How good the probabilities are, on the rows whose label the model knows."""
    known = held_out.truth >= 0
    truth, probabilities = held_out.truth[known], held_out.values[known]
    own = probabilities[np.arange(len(truth)), truth]
    squares = np.mean(np.sum(probabilities**2, axis=1) - 2 * own + 1)
    sizes = np.bincount(truth, minlength=probabilities.shape[1])
    # Two classes are one question, about the positive one. More are each asked against the rest.
    asked = range(len(sizes)) if positive is None else [positive]
    questions = [(truth == c, probabilities[:, c]) for c in asked if 0 < sizes[c] < len(truth)]

    def averaged(metric: Callable[..., float]) -> float | None:
        return float(np.mean([metric(*question) for question in questions])) if questions else None

    return {
        "log_loss": float(-np.log(own.clip(np.finfo(float).eps)).mean()),
        "brier": float(squares if positive is None else squares / 2),
        "roc_auc": averaged(metrics.roc_auc_score),
        "average_precision": averaged(metrics.average_precision_score),
        "positive": positive,
        "answered": _answered(held_out),
        "thresholds": [] if positive is None or not questions else _thresholds(*questions[0]),
    }


def calibration(held_out: HeldOut, positive: int | None) -> Calibration:
    """Probabilities beside what came of them."""
    about = held_out.predicted if positive is None else positive
    said = held_out.values[np.arange(len(held_out.truth)), about]
    tenths = np.minimum(10 * said, 9).astype(int)
    rows = np.bincount(tenths)

    def means(values: NDArray) -> list[float]:
        return (np.bincount(tenths, values)[rows > 0] / rows[rows > 0]).tolist()

    return {
        "positive": positive,
        "said": means(said),
        "happened": means(held_out.truth == about),
        "rows": rows[rows > 0].tolist(),
    }


def _thresholds(truth: NDArray[np.bool_], said: NDArray) -> list[Threshold]:
    """Round thresholds that find about each of `RECALLS` of the positive rows."""
    bars = np.quantile(said[truth], 1 - np.array(RECALLS), method="lower")
    found: list[Threshold] = []
    for bar in sorted({float(f"{bar:.2g}") for bar in bars} - {0}, reverse=True):
        if (flagged := reaches(said, bar)).any():
            hits = np.count_nonzero(flagged & truth)
            precision, recall = float(hits / flagged.sum()), float(hits / truth.sum())
            share = float(flagged.mean())
            found.append(
                {"at_least": bar, "share": share, "precision": precision, "recall": recall}
            )
    return found


def coverage(truth: NDArray, answers: NDArray, asked: float) -> Coverage:
    """`answers` are (rows, classes) sets, or the (rows, 2) ends of intervals."""
    by_class = None
    if answers.dtype == bool:
        held, sizes = answers[np.arange(len(truth)), truth] & (truth >= 0), answers.sum(axis=1)
        classes = (held[truth == c] for c in range(answers.shape[1]))
        by_class = [float(own.mean()) if len(own) else None for own in classes]
    else:
        held, sizes = (answers[:, 0] <= truth) & (truth <= answers[:, 1]), np.diff(answers)
    size = float(sizes.mean()) if np.isfinite(sizes).all() else None
    return {"asked": asked, "reached": float(held.mean()), "by_class": by_class, "size": size}


def _answered(held_out: HeldOut) -> list[Answered]:
    sureness, right = held_out.values.max(axis=1), held_out.truth == held_out.predicted
    kept = {bar: reaches(sureness, bar) for bar in BARS}
    return [
        {"at_least": bar, "share": float(sure.mean()), "accuracy": float(right[sure].mean())}
        for bar, sure in kept.items()
        if sure.any()
    ]


def top_accuracy(held_out: HeldOut, voted: NDArray[np.bool_], top: int) -> float:
    """How often the true class is among the `top` likeliest of those that got a vote.

    Classes that tie for the last places share them, so their order does not matter.
    """
    rows = np.arange(len(held_out.truth))
    probabilities = np.where(voted, held_out.values, -1)
    own = probabilities[rows, held_out.truth][:, None]
    tied = np.isclose(probabilities, own, rtol=1e-12, atol=0)
    above = np.sum((probabilities > own) & ~tied, axis=1)
    credit = np.clip((top - above) / tied.sum(axis=1), 0, 1)
    return float(np.mean(credit * voted[rows, held_out.truth] * (held_out.truth >= 0)))
