"""Class weights and priors, as a factor on the votes of each class's rows."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError


def class_factors(
    classes: NDArray,
    codes: NDArray[np.int64],
    sample_weight: NDArray | None,
    class_weight: Any,
    class_prior: Any = None,
) -> NDArray[np.float64]:
    """(classes,) what the votes of each class are multiplied by, for one target.

    A prior multiplies the odds of a class by its prior over its share of the table, and "balanced"
    is the prior under which all classes are equally common.
    """
    factors = np.ones(len(classes))
    prior = None if class_prior is None else _read_prior(class_prior, classes)
    if hasattr(class_weight, "items"):
        factors = _by_class(class_weight, classes, "class_weight", default=1.0)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        if prior is not None:
            raise InputError(
                "class_weight='balanced' is itself a prior, of equal classes: give it or "
                "class_prior, not both."
            )
        prior = np.full(len(classes), 1 / len(classes))
    elif class_weight is not None:
        raise InputError(
            f"class_weight must be 'balanced' or a dict of weights by class, not {class_weight!r}."
        )
    if prior is not None:
        totals = np.bincount(codes.ravel(), sample_weight, len(classes))
        factors *= prior * totals.sum() / np.where(totals > 0, totals, np.inf)
    return factors


def _read_prior(class_prior: Any, classes: NDArray) -> NDArray[np.float64]:
    if not hasattr(class_prior, "items") and np.shape(class_prior) == classes.shape:
        class_prior = dict(zip(classes.tolist(), class_prior, strict=True))
    if not hasattr(class_prior, "items"):
        raise InputError(
            f"class_prior must be a mapping, or one number for each of the {len(classes)} classes "
            f"in sorted order, not {class_prior!r}."
        )
    prior = _by_class(class_prior, classes, "class_prior", default=None)
    return prior / prior.sum()


def _by_class(given: Mapping, classes: NDArray, name: str, default: float | None) -> NDArray:
    values = dict.fromkeys(classes.tolist(), default)
    for label, value in given.items():
        if label not in values:
            raise InputError(f"{name} names {label!r}, which is not a class of y: {classes}.")
        if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
            raise InputError(
                f"{name} of class {label!r} must be 0 or more and finite, not {value}."
            )
        values[label] = float(value)
    for label, value in values.items():
        if value is None:
            raise InputError(f"{name} has no value for the class {label!r}.")
    if not any(values.values()):
        raise InputError(f"{name} is zero for every class: at least one must be above zero.")
    return np.array(list(values.values()))
