"""What a model answered for rows that it had not seen."""

from collections.abc import Callable
from typing import Any, NamedTuple, get_args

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
    horizons: NDArray[np.float64] | None = None
    """Going forward, how long after the last row that its model learned from each row came."""
    usual: NDArray | None = None
    """Going forward, the commonest class or the mean of those earlier rows."""
    decided: NDArray[np.int64] | None = None
    """The predicted classes, where thresholds overrule the likeliest."""

    @property
    def predicted(self) -> NDArray:
        return decisions(self.values) if self.decided is None else self.decided

    @property
    def estimates(self) -> Estimates:
        return Estimates(self.values, self.spread)

    def take(self, places: NDArray) -> "HeldOut":
        arrays: list[Any] = [None if array is None else array[places] for array in self[2:]]
        return HeldOut(self.kind, self.column, *arrays)

    def with_classes(self, places: NDArray[np.int64], n_classes: int) -> "HeldOut":
        """With class c numbered `places[c]`. At -1 it goes, and no row may name it."""
        stays, values = places >= 0, np.zeros((len(self.rows), n_classes))
        values[:, places[stays]] = self.values[:, stays]
        if not stays.all():
            values[~values.any(axis=1)] = 1
            values /= values.sum(axis=1, keepdims=True)
        named = {name: getattr(self, name) for name in ("truth", "at_k1", "usual")}
        moved = {name: places[codes] for name, codes in named.items() if codes is not None}
        return self._replace(values=values, **moved)

    def check(self) -> None:
        (n,), n_classes = self.rows.shape, self.values.shape[1] if self.values.ndim == 2 else 0
        extras = [self.truth, *self[5:]]
        require(
            scores=self.kind in get_args(Kind)
            and n == len(self.values) > 0
            and are_targets(self.values, 0)
            and all(extra is None or extra.shape == (n,) for extra in extras)
            and all(
                y is None or are_targets(y, n_classes) for y in (self.truth, self.at_k1, self.usual)
            )
        )


def are_targets(values: NDArray, n_classes: int) -> bool:
    """Whether these are numbers of classes or, with no classes, finite floats."""
    if n_classes:
        return values.dtype.kind == "i" and 0 <= values.min() <= values.max() < n_classes
    return values.dtype.kind == "f" and bool(np.isfinite(values).all())


def usual_answer(y: NDArray, n_classes: int) -> Any:
    """The baseline: the number of the commonest class, or the mean."""
    return np.bincount(y).argmax() if n_classes else y.mean()


def hold_out(predictor: Predictor, learn: Learn, validation: Validation, scheme: Scheme) -> HeldOut:
    """Put a fitted model through a scheme. Only the honest one gets `at_k1` and `spread`."""
    data, first = validation.data, scheme is validation.honest
    if scheme.folds:
        parts = [_forecast(learn, validation, scheme, fold) for fold in scheme.folds]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    else:
        # Where time chose k, a few large groups may leave too few rows for the second score.
        if scheme.most_neighbours(len(data)) < predictor.largest_k_:
            scheme = Scheme("rows")
        rows, estimates = predictor.estimate_held_out(scheme.groups, spread=first)
        found = {"rows": rows, "values": estimates.values}
        if first:
            found["at_k1"] = predictor.estimate_nearest(LeftOut(rows, scheme.groups))
            found |= {} if estimates.spread is None else {"spread": estimates.spread}
    by_row = {"truth": data.y, "groups": scheme.groups, "weights": data.weights}
    found |= {name: array[found["rows"]] for name, array in by_row.items() if array is not None}
    return HeldOut(scheme.kind, scheme.column, **found)


def _forecast(
    learn: Learn, validation: Validation, scheme: Scheme, fold: Fold
) -> dict[str, NDArray]:
    """A fold's future, from a model that chose and learned on its past alone."""
    data, times = validation.data, np.asarray(scheme.times)
    past, future = data.take(fold.past), data.take(fold.future)
    usual = np.full(len(future), usual_answer(past.y, data.n_classes))
    horizons = times[fold.future] - times[fold.past].max()
    found = {"rows": fold.future, "horizons": horizons, "usual": usual}
    if data.n_classes:
        past, present = past.with_present_classes()
    values, at_k1 = np.ones((len(future), 1)), np.zeros(len(future), np.int64)
    if past.n_classes != 1:
        predictor = learn(validation.of_past(past, fold, scheme))
        queries = predictor.as_queries(future.table, future.X)
        values, at_k1 = predictor.estimate(queries).values, predictor.estimate_nearest(queries)
    if not data.n_classes:
        return found | {"values": values, "at_k1": at_k1}
    probabilities = np.zeros((len(future), data.n_classes))
    probabilities[:, present] = values
    return found | {"values": probabilities, "at_k1": present[at_k1]}
