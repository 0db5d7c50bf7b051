"""Where an estimator hands a Dask collection over to `nearkin.distributed`.

That package plugs in from above, and neither it nor Dask is imported until a collection is given.
After a fit on one, X and the targets are lazy arrays, and the index is sharded.
"""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TypeVar, cast

from nearkin.errors import InputError

Method = TypeVar("Method", bound=Callable)


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return hasattr(type(X), "__dask_graph__")


def is_sharded(estimator: Any) -> bool:
    """Whether an estimator's rows are on a cluster."""
    return getattr(estimator, "_sharded", False)


def cluster(module: str = "backend") -> Any:
    """A module of `nearkin.distributed`: by default an estimator's steps for Dask collections."""
    return import_module(f"nearkin.distributed.{module}")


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
        if not is_lazy(X) or is_sharded(self):
            return method(self, X, *args, **kwargs)
        return cluster().map_method(self, method.__name__, X, args, kwargs)

    return cast(Method, answer)


def by_rows(function: Callable, rows: Any, *beside: Any) -> Any:
    """`function(rows, *beside)`, which treats each row by itself. It is lazy if `rows` is."""
    if is_lazy(rows):
        return cluster().map_rows(function, rows, *beside)
    return function(rows, *beside)


def with_predictions(model: Any, X: Any, *beside: Any) -> tuple[Any, ...]:
    """`model.predict(X)` and the arrays beside it, in memory and row for row."""
    if is_lazy(X):
        return cluster().gathered(X, *beside, first=model.predict)
    return model.predict(X), *beside
