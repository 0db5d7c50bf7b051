"""Read what a user passes: targets, groups, weights, ks and radii."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from nearkin import errors
from nearkin.errors import InputError
from nearkin.search.metrics.missing import is_filled


def read_labels(y: ArrayLike, n_rows: int | None = None) -> tuple[list[NDArray], NDArray[np.int64]]:
    """The sorted classes of each target, and the (rows, targets) number of each row's class."""
    columns = _targets(label_array(y), n_rows)
    if columns.dtype.kind == "f":
        fractional = (columns != np.floor(columns)) | np.isinf(columns)
        if fractional.any():
            row, target = np.argwhere(fractional)[0]
            raise InputError(
                f"Unknown label type: continuous. Row {errors.row(row)} of y is "
                f"{columns[row, target]}, which is not a class: use a regressor, or give the "
                "labels as text."
            )
    codes = np.empty(columns.shape, np.int64)
    classes = []
    for target in range(columns.shape[1]):
        labels, codes[:, target] = _factorised(columns[:, target])
        classes.append(labels)
    return classes, codes


def read_numbers(y: ArrayLike, n_rows: int | None = None) -> NDArray[np.float64]:
    """Finite numbers of the shape given, (rows,) or (rows, targets). Never the caller's array."""
    y = label_array(y)
    _targets(y, n_rows)
    return _finite(y, "y")


def read_groups(groups: ArrayLike | None, n_rows: int) -> NDArray[np.int64] | None:
    """The number of each row's group."""
    if groups is None:
        return None
    return _factorised(_one_a_row(label_array(groups, "groups"), "groups", n_rows))[1]


def read_weights(
    sample_weight: ArrayLike | None, n_rows: int, may_all_be_zero: bool = False
) -> NDArray[np.float64] | None:
    """A weight of 0 or more for each row."""
    if sample_weight is None:
        return None
    given = np.asarray(sample_weight)
    if given.ndim == 0:
        given = np.full(n_rows, given)
    weights = _finite(_one_a_row(given, "sample_weight", n_rows), "sample_weight")
    if (weights < 0).any():
        row = (weights < 0).argmax()
        raise InputError(f"sample_weight is negative in row {errors.row(row)}: {weights[row]}.")
    if not (may_all_be_zero or weights.any()):
        raise InputError("sample_weight is zero in every row: at least one must be above zero.")
    return weights


def read_k(k: Any, name: str = "n_neighbors") -> int:
    if not isinstance(k, int | np.integer) or isinstance(k, bool) or k < 1:
        raise InputError(f"{name} must be a whole number of 1 or more, not {k!r}.")
    return int(k)


def read_ks(ks: Any) -> NDArray[np.int64]:
    """One k or many, without repeats, in the order given."""
    listed = [read_k(k, "Each of ks") for k in (ks if np.iterable(ks) else [ks])]
    if not listed:
        raise InputError("ks is empty: give at least one k.")
    return np.array(list(dict.fromkeys(listed)), np.int64)


def check_others(n_rows: int) -> None:
    """Refuse to leave out the only row."""
    if n_rows == 1:
        raise InputError("A row needs others to be compared with, but X has n_samples = 1.")


def read_radius(radius: Any, n_queries: int | None = None) -> Any:
    """A radius or, where the number of queries is given, perhaps one for each."""
    if n_queries is not None and np.ndim(radius):
        radii = _one_a_row(np.asarray(radius, np.float64), "radius", n_queries)
        read_radius(radii.min())
        return radii
    if not (isinstance(radius, Real) and float(radius) >= 0):
        raise InputError(f"radius must be a number of 0 or more, not {radius!r}.")
    return float(radius)


def as_array(X: Any) -> Any:
    """Another library's tensor as a NumPy array of its own type. Anything else stays as it is."""
    if isinstance(X, np.ndarray) or hasattr(X, "columns"):
        return X
    if hasattr(X, "__array__"):
        return np.asarray(X)
    return np.from_dlpack(X) if hasattr(X, "__dlpack__") else X


def unmasked(X: Any) -> Any:
    """X with NaN in any masked cells, whose hidden values scikit-learn's checks would keep."""
    return np.where(X.mask, np.nan, X.data) if np.ma.isMaskedArray(X) and X.mask.any() else X


def check_n_jobs(n_jobs: Any) -> None:
    if not isinstance(n_jobs, int | np.integer | None):
        raise InputError(f"n_jobs must be a number of threads, -1 or None, not {n_jobs!r}.")


def read_mode(mode: Any) -> str:
    """What the edges of a graph hold."""
    if mode not in ("connectivity", "distance"):
        raise InputError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
    return mode


def read_plain_weights(weights: Any) -> Any:
    """The weights of a vote that has no k-th distance to taper to, and no temperature."""
    if callable(weights) or (isinstance(weights, str) and weights in ("uniform", "distance")):
        return weights
    if weights is not None:
        raise InputError(f"weights must be uniform, distance or a callable, not {weights!r}.")
    return "uniform"


def label_array(values: Any, name: str = "y") -> NDArray:
    """An array of any type with nothing missing. Numbers come as numbers, and not as objects."""
    if values is None:
        raise InputError(f"This estimator requires {name} to be passed, but the target y is None.")
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        values = values.tolist()  # in which the masked cells are None
    labels = np.asarray(values.toarray() if issparse(values) else values)
    # NumPy would spell the NaN in a list of words "nan".
    as_given = labels.dtype.kind in "US" and not isinstance(values, np.ndarray)
    cells = np.asarray(values, dtype=object) if as_given else labels
    if cells.dtype.kind in "iubUS":
        return labels
    if cells.dtype.kind in "OT":
        missing = ~np.fromiter(map(is_filled, cells.flat), bool).reshape(cells.shape)
    else:
        missing = cells != cells
    if missing.any():
        row = np.argwhere(np.atleast_1d(missing))[0, 0]
        raise InputError(
            f"{name} is missing (NaN or None) in row {errors.row(row)}: fill it or drop the row."
        )
    if labels.dtype == object and all(isinstance(cell, Real | np.bool_) for cell in labels.flat):
        numbers = np.array(labels.tolist())  # scikit-learn would not see classes in objects
        if numbers.tolist() == labels.tolist():
            return numbers
    return labels


def _targets(y: NDArray, n_rows: int | None) -> NDArray:
    """y as (rows, targets)."""
    if y.ndim not in (1, 2) or not y.size:
        raise InputError(f"y must have shape (rows,) or (rows, targets), not {y.shape}.")
    if n_rows is not None and len(y) != n_rows:
        raise InputError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} targets."
        )
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    return y.reshape(len(y), -1)


def _one_a_row(values: NDArray, name: str, n_rows: int) -> NDArray:
    if values.shape != (n_rows,):
        raise InputError(
            f"{name} must have one value a row, shape ({n_rows},), not {values.shape}."
        )
    return values


def _finite(values: NDArray, name: str) -> NDArray[np.float64]:
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        place = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise InputError(
            f"{name} is NaN or infinite in row {errors.row(place[0])}: {numbers[place]}."
        )
    return numbers


def _factorised(values: NDArray) -> tuple[NDArray, NDArray[np.int64]]:
    """The sorted distinct values, and the place of each value among them."""
    if values.dtype.kind != "O":
        labels = np.unique(values)
        return labels, labels.searchsorted(values)
    distinct = list(set(values))  # far quicker than sorting objects
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=lambda value: (type(value).__name__, value))
    place = {value: i for i, value in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(place.get, values), np.int64)
