"""An estimator's steps on Dask collections. `estimators/sharding.py` calls them."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from nearkin.distributed.arrays import (
    aligned,
    as_floats,
    as_shards,
    checked,
    each_chunk,
    kept,
    lengths_of,
    stacked,
)
from nearkin.distributed.broadcast import map_model
from nearkin.distributed.cluster import at_once
from nearkin.distributed.index import ShardedIndex as ShardedIndex
from nearkin.distributed.labelled import ShardedLabelledIndex as ShardedLabelledIndex
from nearkin.distributed.pairing import gathered as gathered
from nearkin.distributed.pairing import optimised, pinned, refuse_parted
from nearkin.errors import InputError
from nearkin.estimators.checks import read_labels, read_weights
from nearkin.estimators.sharding import is_lazy
from nearkin.estimators.targets import Codec


def training_set(estimator: Any, X: Any, beside: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """X with a chunk for each shard, and y, the sample weights and the groups beside it."""
    refuse_parted(X, *beside)
    rows = as_floats(X if any(map(is_lazy, beside)) else optimised(X))
    _check_columns(estimator, X, fitting=True)
    rows, *beside = pinned(rows, *beside)
    rows = as_shards(rows)
    if beside and is_lazy(beside[0]):
        y, weights, groups = beside
        if weights is not None:
            weights = np.broadcast_to(weights, len(rows)) if np.isscalar(weights) else weights
            weights = aligned(weights, rows, "sample_weight")
        beside = aligned(y, rows, "y"), weights, groups
    return rows, beside


def query_rows(estimator: Any, X: Any) -> Any:
    rows = checked(as_floats(optimised(X)))
    _check_columns(estimator, X, fitting=False)
    return rows


def learn_targets(learn: Any, y: Any, sample_weight: Any) -> tuple[Codec, Any, Any]:
    """The codec, the encoded targets and the checked weights. Those two stay on the workers.

    `learn` is shown a digest: each distinct target, with its total weight.
    """
    digests = each_chunk(_digest, y, sample_weight, classes=is_classifier(learn.__self__))
    targets, totals = map(np.concatenate, zip(*at_once(digests), strict=True))
    codec, example = learn(targets, len(targets), read_weights(totals, len(totals)))
    encoded = kept(stacked(each_chunk(codec.encode, y), lengths_of(y), example))
    return codec, encoded, None if sample_weight is None else kept(sample_weight.astype(np.float64))


def map_rows(function: Callable, rows: Any, *beside: Any) -> Any:
    """`function` of each chunk, as a lazy array; or None if that is what it gives."""
    example = function(
        *(None if x is None else np.empty((0, *x.shape[1:]), x.dtype) for x in (rows, *beside))
    )
    if example is None:
        return None
    return stacked(each_chunk(function, rows, *beside), lengths_of(rows), example)


def map_method(model: Any, name: str, X: Any, args: tuple, kwargs: dict) -> Any:
    """The lazy answer of a model in memory."""
    call = partial(_call, name, args, kwargs)
    return map_model(call, model, optimised(X), _example(call, model, X))


def _check_columns(estimator: Any, X: Any, fitting: bool) -> None:
    columns = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    validate_data(estimator, columns, reset=fitting, skip_check_array=True)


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


def _digest(y: NDArray, weights: NDArray | None, classes: bool) -> tuple[NDArray, NDArray]:
    checked: Any = read_weights(1 if weights is None else weights, len(y), may_all_be_zero=True)
    if not classes:
        return y[:1], np.sum(checked, keepdims=True)
    codes = read_labels(y)[1]
    codes = codes[:, 0] if codes.shape[1] == 1 else codes
    _, firsts, places = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    return y[firsts], np.bincount(places, checked)
