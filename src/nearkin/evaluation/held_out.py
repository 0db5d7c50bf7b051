"""What a model answered for rows that it had not seen."""

from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.protocol import Estimates, Predictor
from nearkin.evaluation.scores import decisions
from nearkin.evaluation.time_order import Fold
from nearkin.evaluation.validation import Kind, Scheme, Validation
from nearkin.search import LeftOut
from nearkin.storage.fields import require, stored

Learn = Callable[[Validation], Predictor]
"""Fits one kind of model to a dataset, and makes its choices under the honest scheme."""


@stored("held_out")
class HeldOut(NamedTuple):
    """Predictions for rows that were kept from the model, beside the truth."""

    kind: Kind
    column: str | None
    rows: NDArray[np.int64]
    truth: NDArray
    """The numbers, or each class's number: -1 for a label that the model lacks."""
    values: NDArray[np.float64]
    """(rows, classes) probabilities, or (rows,) numbers."""
    groups: NDArray[np.int64] | None = None
    """The groups, or blocks of time, that these rows were held out in."""
    at_k1: NDArray | None = None
    """What the single nearest row predicts."""
    spread: NDArray[np.float64] | None = None
    weights: NDArray[np.float64] | None = None
    """The rows' sample weights."""

    @property
    def predicted(self) -> NDArray:
        return decisions(self.values)

    def check(self) -> None:
        (n,), n_classes = self.rows.shape, self.values.shape[1] if self.values.ndim == 2 else 0
        extras = (self.truth, self.groups, self.at_k1, self.spread, self.weights)
        require(
            scores=self.kind in get_args(Kind)
            and n == len(self.values) > 0
            and are_targets(self.values, 0)
            and all(extra is None or extra.shape == (n,) for extra in extras)
            and all(y is None or are_targets(y, n_classes) for y in (self.truth, self.at_k1))
        )


def are_targets(values: NDArray, n_classes: int) -> bool:
    """Whether these are numbers of classes or, with no classes, finite floats."""
    if n_classes:
        return values.dtype.kind == "i" and 0 <= values.min() <= values.max() < n_classes
    return values.dtype.kind == "f" and bool(np.isfinite(values).all())


def hold_out(predictor: Predictor, learn: Learn, validation: Validation) -> list[HeldOut]:
    """Put a fitted model through each scheme. Only the first gets `at_k1` and `spread`."""
    data, found = validation.data, []
    spread: NDArray | None
    at_k1: NDArray | None
    for scheme in validation.schemes:
        first = scheme is validation.honest
        if scheme.folds:
            parts = [_forecast(learn, validation, scheme, fold) for fold in scheme.folds]
            rows = np.concatenate([fold.future for fold in scheme.folds])
            values, spread, at_k1 = (np.concatenate(part) for part in zip(*parts, strict=True))
            spread = None if data.n_classes else spread
        else:
            # Where time chose k, a few large groups may leave too few rows for the second score.
            if scheme.most_neighbours(len(data)) < predictor.largest_k_:
                scheme = Scheme("rows")
            rows, (values, spread) = predictor.estimate_held_out(scheme.groups, spread=first)
            at_k1 = predictor.estimate_nearest(LeftOut(rows, scheme.groups)) if first else None
        groups = None if scheme.groups is None else scheme.groups[rows]
        weights = None if data.weights is None else data.weights[rows]
        held_out = HeldOut(
            scheme.kind, scheme.column, rows, data.y[rows], values, groups, weights=weights
        )
        found.append(held_out._replace(at_k1=at_k1, spread=spread) if first else held_out)
    return found


def _forecast(
    learn: Learn, validation: Validation, scheme: Scheme, fold: Fold
) -> tuple[NDArray, NDArray, NDArray]:
    """A fold's future from a model that chose on its past alone: values, spread and `at_k1`."""
    data = validation.data
    past, future = data.take(fold.past), data.take(fold.future)
    if data.n_classes:
        past, present = past.with_present_classes()
    estimates, at_k1 = Estimates(np.ones((len(future), 1))), np.zeros(len(future), np.int64)
    if past.n_classes != 1:
        predictor = learn(validation.of_past(past, fold, scheme))
        queries = predictor.as_queries(future.table, future.X)
        estimates = predictor.estimate(queries, spread=True)
        at_k1 = predictor.estimate_nearest(queries)
    if not data.n_classes:
        return estimates.values, np.asarray(estimates.spread), at_k1
    values = np.zeros((len(future), data.n_classes))
    values[:, present] = estimates.values
    return values, np.zeros(len(future)), present[at_k1]
