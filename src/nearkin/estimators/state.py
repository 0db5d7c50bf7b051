"""A fitted estimator's meaning as plain JSON and arrays, for files that outlive this version.

The state holds the parameters, the training rows and targets, and what fitting decided. It holds
no code and nothing of the index, which is built again from the rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import estimators
from nearkin.estimators.settings import Setting
from nearkin.estimators.targets import ClassCodec, NumberCodec
from nearkin.voting.rules import Choice

# The name in a saved state, which never changes, and the attribute that holds it today.
_FITTED = {
    "feature_names": "feature_names_in_",
    "setting": "_setting",
    "sample_weight": "_sample_weight",
    "groups": "_groups",
    "choice": "choice_",
    "cv_results": "cv_results_",
    "best_index": "best_index_",
    "ks": "ks_",
    "betas": "betas_",
    "posterior": "posterior_",
    "candidates": "candidates_",
    "families": "_families",
}
_RECORDS: dict[str, Any] = {"setting": Setting, "choice": Choice}


def to_state(estimator: Any) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Facts that JSON can hold, and the arrays that they name. No array holds objects.

    A splitter or a scorer that is code is kept as its description: only another fit would need it.
    """
    params = estimator.get_params(deep=False)
    for name in {"cv", "scoring"} & params.keys():
        params[name] = _plain_or_described(params[name])
    fitted = {name: vars(estimator)[at] for name, at in _FITTED.items() if at in vars(estimator)}
    if isinstance(codec := getattr(estimator, "_codec", None), ClassCodec):
        codes = estimator._y - codec.firsts
        fitted |= {"targets": codes, "classes": codec.classes, "class_factors": codec.factors}
    elif codec is not None:
        fitted |= {"targets": estimator._y, "flat_targets": codec.flat}
    arrays = {"rows": estimator.training_rows()}
    return {
        "estimator": type(estimator).__name__,
        "params": {name: written(value, name, arrays) for name, value in params.items()},
        "fitted": {name: written(value, name, arrays) for name, value in fitted.items()},
    }, arrays


def from_state(facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Any:
    """The estimator that `to_state` was given. Nothing is chosen or inferred again."""
    try:
        if facts["estimator"] not in estimators.__all__:
            raise ValueError(f"there is no estimator {facts['estimator']!r}")
        params = {name: read(value, arrays) for name, value in facts["params"].items()}
        estimator = getattr(estimators, facts["estimator"])(**params)
        (X,) = estimator._start_fit(arrays["rows"])
        fitted = {name: read(value, arrays) for name, value in facts["fitted"].items()}
        vars(estimator).update({at: fitted[name] for name, at in _FITTED.items() if name in fitted})
        if hasattr(estimator, "predict"):
            _restore_targets(estimator, fitted, len(X))
        estimator._rebuild(X)
        estimator._k()
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"The saved estimator is damaged: {error!r}.") from error
    return estimator


def _restore_targets(estimator: Any, fitted: dict[str, Any], n_rows: int) -> None:
    """The kernels trust the targets, so what they are made from must fit together."""
    y, weights, groups = fitted["targets"], fitted.get("sample_weight"), fitted["groups"]
    if "classes" in fitted:
        estimator._codec = ClassCodec(fitted["classes"], fitted["class_factors"])
        estimator._codec.check()
        y = y + estimator._codec.firsts
    else:
        estimator._codec = NumberCodec(y.shape[1], fitted["flat_targets"])
    estimator._y, estimator._sample_weight = y, weights
    if len(y) != n_rows or not estimator._codec.holds(y):
        raise ValueError("its targets do not match its rows")
    if weights is not None and not (
        weights.shape == (n_rows,) and 0 <= weights.min() <= weights.max() < np.inf
    ):
        raise ValueError("its weights do not match its rows")
    if groups is not None and not (
        groups.shape == (n_rows,) and 0 <= groups.min() <= groups.max() < n_rows
    ):
        raise ValueError("its groups do not match its rows")


def _plain_or_described(value: Any) -> Any:
    if isinstance(value, str | int | np.integer | None):
        return value
    items = list(value.values()) if isinstance(value, dict) else value
    names = isinstance(items, list | tuple) and all(isinstance(name, str) for name in items)
    return value if names else f"<{type(value).__name__}>"


def written(value: Any, name: str, arrays: dict[str, NDArray]) -> Any:
    """A value as JSON. What JSON lacks becomes an object with one key, which says what it is."""

    def each(values: Any) -> list:
        return [written(item, name, arrays) for item in values]

    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    for kind, record in _RECORDS.items():
        if isinstance(value, record):
            return {kind: dict(zip(value._fields, each(value), strict=True))}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": each(value)}
        key = f"{name}_{len(arrays)}"
        arrays[key] = np.asarray(value)
        return {"array": key}
    if hasattr(value, "items"):
        return {"mapping": [each(pair) for pair in value.items()]}
    if isinstance(value, list | tuple | range):
        return each(value)
    raise ValueError(f"{name} cannot be saved: it holds {value!r}, which is not plain data.")


def read(fact: Any, arrays: Mapping[str, NDArray]) -> Any:
    """The value that `written` made this of."""
    if isinstance(fact, list):
        return [read(item, arrays) for item in fact]
    if not isinstance(fact, dict):
        return fact
    ((kind, content),) = fact.items()
    match kind:
        case "float":
            return float(content)
        case "array":
            return np.array(arrays[content])
        case "objects":
            return np.fromiter(read(content, arrays), object)
        case "mapping":
            return dict(read(content, arrays))
    return _RECORDS[kind](**{field: read(value, arrays) for field, value in content.items()})
