"""What every metric does, and the registry of their names."""

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import AS_GIVEN, Norm, key_of
from nearkin.search.engines.base import Engine
from nearkin.search.metrics.cells import dense_rows
from nearkin.search.store import Store
from nearkin.storage.fields import stored

FUNCTION = "pyfunc"  # The name under which functions are registered, as in scikit-learn.
REGISTRY: dict[str, tuple[type["Metric"], frozenset[str]]] = {}
"""The class of each name, and the parameters that it takes."""


class Metric:
    """A distance between rows. Make one with `Metric.named`.

    A subclass registers itself, as in `class Squared(Metric, names=["sqeuclidean"], takes=["w"])`.
    A row passes through `read`, into the store, and through `coordinates` to the engine.

    Parameters
    ----------
    name : str, function or scikit-learn DistanceMetric
    params : dict
        As scikit-learn's `metric_params`.

    Examples
    --------
    >>> from nearkin.search import Index
    >>> Index([[0, 0], [3, 4]], Metric.named("manhattan")).nearest([[3, 3]], 1)
    (array([[1.]]), array([[1]]))
    """

    norm: Norm = AS_GIVEN
    """How the engine's keys stand for distances."""
    too_few: str | None = None
    """If two rows may have no distance: why a query has only {} neighbours."""
    lenient = False
    """Whether any cell may be NaN, and a query may find fewer than k rows."""
    pairwise = False
    """Whether a row's cells are its distances to the training rows."""
    in_place = False
    """Whether the engines can search the caller's own array, once `check_rows` has passed it."""
    learns = False
    """Whether `fitted` takes anything from the cells, so that an update has to fit it again."""
    rounds_again = False
    """Whether `convert` changes the engine's distances."""

    def __init__(self, name: Any, params: Mapping[str, Any]) -> None:
        self.name, self.params = name, params

    def __init_subclass__(cls, names: Iterable[str] = (), takes: Iterable[str] = ()) -> None:
        REGISTRY.update(dict.fromkeys(names, (cls, frozenset(takes))))
        stored("Metric")(cls)

    @staticmethod
    def named(
        name: Any = "minkowski", p: float | None = 2, params: Mapping[str, Any] | None = None
    ) -> "Metric":
        """The metric that scikit-learn's `metric`, `p` and `metric_params` describe."""
        if not isinstance(params, Mapping | None):
            raise InputError(f"metric_params must be a dict or None, not {params!r}.")
        params = dict(params or {})
        if name == FUNCTION:
            name = params.pop("func", None)
        if callable(name) or hasattr(name, "pairwise"):
            return REGISTRY[FUNCTION][0](name, params)
        if not isinstance(name, str) or name not in REGISTRY:
            names = ", ".join(sorted(REGISTRY.keys() - {FUNCTION}))
            raise InputError(f"Unknown metric {name!r}. Give a function, or one of {names}.")
        kind, takes = REGISTRY[name]
        if unknown := sorted(params.keys() - takes):
            raise InputError(f"The {name} metric has no parameter {unknown[0]!r}.")
        # The caller's arrays may change after a fit.
        return kind(name, deepcopy({"p": p, **params} if "p" in takes else params))

    def to_fields(self) -> dict[str, Any]:
        return {"metric": self.name, "metric_params": self.params, "lenient": self.lenient}

    @staticmethod
    def from_fields(metric: str, metric_params: dict[str, Any], lenient: bool) -> "Metric":
        return Metric.named(metric, params=metric_params)._with(lenient=lenient)

    def with_gaps(self) -> Self:
        """This metric, for rows with missing cells that may leave a query few neighbours."""
        return self._with(lenient=True)

    def among(self, rows: np.ndarray) -> Self:
        """The metric for an index of only these training rows."""
        return self

    def fitted(self, X: Any, visible: np.ndarray | slice) -> "Metric":
        """The metric for these training rows. Any scales come from the `visible` ones."""
        return self

    def read(self, X: Any) -> Any:
        """Check rows, and put them in the form that the store holds."""
        return dense_rows(X, self.name, gaps=self.lenient)

    def as_given(self, rows: Any) -> Any:
        """Undo `read`."""
        return rows

    def check_rows(self, rows: Any, first: int) -> None:
        """Refuse a bad cell in some rows, of which the first is number `first`."""
        raise NotImplementedError

    def store(self, X: Any) -> Store:
        rows = self.read(X)
        return Store.of(rows, dtype=rows.dtype)

    def coordinates(self, rows: Any) -> Any:
        """What the engine measures. A row's coordinates must not depend on the rows beside it."""
        return rows

    def engine(self, points: Any, algorithm: str) -> Engine:
        """An engine for the coordinates of some points."""
        raise NotImplementedError

    def key_of(self, distance: float) -> float:
        """The engine's key of a distance, to rounding."""
        return key_of(distance, self.norm)

    def convert(self, distances: np.ndarray) -> None:
        """Turn the engine's distances into this metric's, in place."""

    def _with(self, **attributes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(attributes)
        return changed
