"""What an estimator does with a Dask collection. Dask is not imported until one is given.

After a fit on one, X and the targets are lazy arrays in place of NumPy's, and the index is sharded.
"""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from nearkin.errors import InputError
from nearkin.estimators.checks import read_labels, read_weights
from nearkin.search import Metric
from nearkin.voting import EncodedTargets, LabelledIndex

Method = TypeVar("Method", bound=Callable)


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return hasattr(type(X), "__dask_graph__")


def refuse_lazy(estimator: Any, X: Any) -> None:
    """For the estimators that need all their rows in one place."""
    if is_lazy(X):
        raise InputError(
            f"{type(estimator).__name__} cannot shard its rows. Fit it on X.compute(), or on a "
            "sample. NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor and their CV "
            "forms can be fitted on a Dask collection."
        )


def chunkwise(method: Method) -> Method:
    """Let a method of a model in memory take a Dask collection, and answer it lazily."""

    @wraps(method)
    def answer(self: Any, X: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not is_lazy(X) or getattr(self, "_sharded", False):
            return method(self, X, *args, **kwargs)
        from nearkin.distributed import map_model

        call = partial(_call, method.__name__, args, kwargs)
        return map_model(call, self, X, _example(call, self, X))

    return cast(Method, answer)


def gathering(score: Method) -> Method:
    """Let scikit-learn's `score`, which needs the targets and predictions whole, take lazy ones."""

    @wraps(score)
    def scored(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if is_lazy(answers := self.predict(X)):
            answers = answers.compute()
        y, weights = (np.asarray(a) if is_lazy(a) else a for a in (y, sample_weight))
        return score(SimpleNamespace(predict=lambda _: answers), X, y, weights)

    return cast(Method, scored)


def lazy_rows(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """X as a lazy array, with its columns' names and number kept or checked."""
    from nearkin import distributed

    rows = distributed.as_shards(X) if fitting else distributed.as_rows(X)
    columns = X._meta if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
    validate_data(estimator, columns, reset=fitting, skip_check_array=True)
    return rows


def count_rows(X: Any) -> int:
    """The length of an array, even of a lazy one that must be computed to tell."""
    return (X.compute_chunk_sizes() if is_lazy(X) and np.isnan(X.shape[0]) else X).shape[0]


def looked_up(values: NDArray, places: Any) -> Any:
    """`values[places]`, which is lazy if the places are."""
    if is_lazy(places):
        return places.map_blocks(partial(np.take, values), dtype=values.dtype)
    return np.take(values, places)


def learn_lazily(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    """Do as `_learn_targets` does, but leave the targets and weights on the workers.

    Classes and their weights follow from a digest: each distinct target, with its total weight.
    """
    from nearkin import distributed

    y, weights = distributed.aligned(y, X, "y").persist(), None
    if sample_weight is not None:
        given = np.broadcast_to(sample_weight, len(X)) if np.isscalar(sample_weight) else None
        weights = distributed.aligned(sample_weight if given is None else given, X, "sample_weight")
        weights = weights.persist()
    digests = distributed.each_chunk(_digest, y, weights, classes=is_classifier(estimator))
    targets, totals = map(np.concatenate, zip(*distributed.at_once(digests), strict=True))
    estimator._row_weights = read_weights(totals, len(totals))
    estimator._learn_targets(targets, len(targets))

    weighted = weights is not None or estimator._class_weights(estimator._own_truth()) is not None
    parts = distributed.each_chunk(_read, y, weights, estimator=_bare(estimator))
    estimator._y, row_weights = (
        distributed.stacked([part[i] for part in parts], X.chunks[0], example)
        for i, example in enumerate([estimator._y, totals])
    )
    estimator._row_weights = row_weights if weighted else None


def predictions_at(estimator: Any, queries: Any, k: int) -> NDArray:
    """`predict` at another k. The queries may be some training rows, as a `LeftOut`."""
    return np.asarray(estimator._predictions(estimator._vote(queries, k, estimator._decisions)))


def index_shards(X: Any, metric: Metric, algorithm: str) -> Any:
    from nearkin.distributed import ShardedIndex

    return ShardedIndex(X, metric, algorithm)


def enrol_shards(estimator: Any, X: Any, metric: Metric, rows: NDArray | None) -> LabelledIndex:
    from nearkin.distributed import ShardedLabelledIndex

    voters = X, estimator._y, estimator._row_weights, partial(_mark, _bare(estimator))
    return ShardedLabelledIndex(*voters, metric, estimator.algorithm, rows)


def _example(call: Callable, model: Any, X: Any) -> Any:
    """The answer for one made-up row, which checks the columns and shows the form of the rest."""
    if X.ndim != 2:
        raise InputError(f"X must have shape (rows, columns), but is {X!r}.")
    row = np.full((1, X.shape[1]), np.nan if get_tags(model).input_tags.allow_nan else 1.0)
    if hasattr(model, "radius"):  # or that row might have no neighbours
        model = copy(model)
        model.radius = np.inf
    return call(model, type(X._meta)(row, columns=X.columns) if hasattr(X, "columns") else row)


def _call(name: str, args: tuple, kwargs: dict, model: Any, X: Any) -> Any:
    return getattr(model, name)(X, *args, **kwargs)


def _bare(estimator: Any) -> Any:
    """A copy that knows what the targets mean and holds no rows, to send to every shard."""
    bare = object.__new__(type(estimator))
    kept = {"_classes", "_factors", "_flat"} & vars(estimator).keys()
    vars(bare).update({name: getattr(estimator, name) for name in kept})
    bare._y, bare._row_weights = np.empty((0, estimator._y.shape[1])), None
    return bare


def _digest(y: NDArray, weights: NDArray | None, classes: bool) -> tuple[NDArray, NDArray]:
    # A chunk's weights may all be 0, so a 1 stands beside them while they are checked.
    given = np.ones(len(y)) if weights is None else weights
    checked = np.asarray(read_weights(np.append(given, 1), len(y) + 1))[:-1]
    if not classes:
        return y[:1], checked.sum(keepdims=True)
    codes = read_labels(y)[1]
    codes = codes[:, 0] if codes.shape[1] == 1 else codes
    _, firsts, places = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    return y[firsts], np.bincount(places, checked)


def _read(y: NDArray, weights: NDArray | None, estimator: Any) -> tuple[NDArray, NDArray]:
    """A chunk of `_y` and of `_row_weights`."""
    truth = estimator._truth(y, len(y))
    factors = estimator._class_weights(truth)
    weights = np.ones(len(y)) if weights is None else weights.astype(np.float64)
    codes = truth - estimator._firsts() if hasattr(estimator, "_classes") else truth
    return codes, weights if factors is None else weights * factors


def _mark(bare: Any, y: NDArray) -> EncodedTargets:
    estimator = copy(bare)
    estimator._y = y
    return estimator._encoded_targets()
