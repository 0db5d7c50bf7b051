"""Rows with a number that is out of place: in its whole column, or among rows otherwise alike.

`evaluation/novelty.py` judges new rows by a table's ranges. Here the outliers are in the table, and
have stretched those ranges, so every scale is made of quantiles.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.cleaning.duplicates import are_vectors, as_vectors
from nearkin.search import Index, LeftOut, Metric
from nearkin.search.store import Store
from nearkin.tables import Role, Table, TableEncoder
from nearkin.tables.columns import ColumnPlan, Labels, Number, Scalar

TAIL = 0.05
"""The *bulk* of a column leaves out this share at each end, which bounds the share of outliers."""
GAP = 0.75
"""A value is apart if it lies beyond a gap of this many ranges of the bulk: 2.5 deviations."""
FEWEST_ROWS, FEWEST_VALUES = 12, 5
K = 15
FILLS = 5
"""A value fills its column if it is this many times as common as any other."""
MARGIN, LEAST_SURPRISE = 4.0, 2.5
"""A number is out of place if it is this many times further from its neighbours' than 19 in 20
are, and by at least this many times their spread."""
LEAST_FACTOR, DEVIATIONS = 1.1, 6.0
"""A vector is out of place if its neighbours are further than is usual by both of these."""


class Outlier(NamedTuple):
    row: int
    column: str | None
    score: float
    """Above 1."""
    detail: str


def find_outliers(
    encoder: TableEncoder, table: Table, recall: float | None = None
) -> list[Outlier]:
    """Each outlier once, with the column that is most to blame. Copies count as one row."""
    if are_vectors(encoder):
        return list(_far_vectors(as_vectors(encoder, table), recall))
    scalars = [plan for plan in encoder.columns_ if isinstance(plan, Scalar)]
    plans = [plan for plan in scalars if not isinstance(plan, Labels)]
    if not plans:
        return []
    plain = ~encoder.features_.are(Role.HASHED, Role.CYCLIC)
    X, features = encoder.encode(table)[:, plain], encoder.features_.take(plain)
    _, firsts, points = np.unique(Store.of(X).point_of, True, True)
    if len(firsts) < FEWEST_ROWS:
        return []
    X = X[firsts]
    for at in np.flatnonzero(features.are(Role.QUANTITY, Role.TIME)):
        ordered = np.sort(X[:, at])
        X[:, at] = sum(ordered.searchsorted(X[:, at], side) for side in ("left", "right")) / len(X)
    index = Index(X, Metric.named("manhattan"), recall=recall)
    near = index.nearest(LeftOut(), min(K, len(X) // 3))[1]

    found: dict[int, Outlier] = {}
    for plan in plans:
        for each in _in_column(plan, plan.read(table)[firsts], near):
            found[each.row] = max(each, found.get(each.row, each), key=lambda it: it.score)
    rows = np.flatnonzero(np.isin(points, list(found))).tolist()
    return [found[points[row]]._replace(row=row) for row in rows]


def _in_column(plan: ColumnPlan, values: NDArray, near: NDArray) -> Iterator[Outlier]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    # A value that fills a column, such as 0 for "none", must not make outliers of the others.
    if len(counts) > 1 and counts.max() > max(FILLS * np.sort(counts)[-2], TAIL * counts.sum()):
        values = np.where(values == distinct[counts.argmax()], np.nan, values)
        distinct, counts = (np.delete(each, counts.argmax()) for each in (distinct, counts))
    if len(distinct) < FEWEST_VALUES or counts.sum() < FEWEST_ROWS:
        return
    ordered = distinct.repeat(counts)
    ends = int(np.ceil(TAIL * len(ordered))), len(ordered) - 1 - int(np.ceil(TAIL * len(ordered)))
    low, high = ordered[list(ends)]
    if low == high:
        return
    step = np.median(np.diff(distinct))
    is_amount = isinstance(plan, Number) and low >= 0

    def logged(x: NDArray) -> NDArray:
        return np.log(x.clip(0) + step) if is_amount else x

    # A long tail is natural, so a large value must be apart on both scales, and a small on either.
    gaps = [np.diff(x) / (x[ends[1]] - x[ends[0]]) / GAP for x in (ordered, logged(ordered))]
    below = np.maximum.accumulate(np.maximum(*gaps)[: ends[0]][::-1])[::-1]
    above = np.maximum.accumulate(np.minimum(*gaps)[ends[1] :])
    apart = np.r_[below, np.zeros(ends[1] - ends[0] + 1), above]
    apart = np.where(
        np.isnan(values), 0, apart[ordered.searchsorted(values).clip(max=len(apart) - 1)]
    )

    scaled = (
        logged(values) if high - np.median(ordered) > 1.5 * (np.median(ordered) - low) else values
    )
    surprise, usual = _surprises(scaled, near)
    for row in np.flatnonzero((apart > 1) | (surprise > 1)).tolist():
        if apart[row] > 1:
            others = f"most are from {plan.show(low)} to {plan.show(high)}"
        else:
            others = f"similar rows have about {plan.show(values[usual[row]])}"
        score = float(max(apart[row], surprise[row]))
        yield Outlier(row, plan.name, score, f"{plan.show(values[row])}, where {others}")


def _surprises(values: NDArray, near: NDArray) -> tuple[NDArray, NDArray]:
    """Each value's score among its neighbours', and the neighbour with their median."""
    near = np.take_along_axis(near, values[near].argsort(axis=1), 1)  # blanks come last
    last = np.count_nonzero(~np.isnan(values[near]), axis=1)[:, None] - 1
    picked = np.take_along_axis(near, (last * [0.15, 0.5, 0.85]).round().astype(int), 1)
    low, middle, high = values[picked].T
    judged = ~np.isnan(values) & (2 * last[:, 0] >= near.shape[1])
    if not judged.any():
        return np.zeros(len(values)), picked[:, 1]
    distinct = np.unique(values[judged])
    floor = np.mean((high - low)[judged]) / 2 + (distinct[-1] - distinct[0]) / len(distinct)
    ratios = np.where(judged, np.abs(values - middle) / (high - low + floor + 1e-300), 0)
    limit = max(LEAST_SURPRISE, MARGIN * np.quantile(ratios[judged], 1 - TAIL))
    return ratios / limit, picked[:, 1]


def _far_vectors(X: NDArray, recall: float | None) -> Iterator[Outlier]:
    _, firsts, points = np.unique(Store.of(X).point_of, True, True)
    if len(firsts) < FEWEST_ROWS:
        return
    index = Index(X[firsts], Metric.named(), recall=recall)
    distances = index.nearest(LeftOut(), min(K, len(firsts) // 3))[0]
    reach = distances[:, -1]
    usual, high = np.quantile(reach, [0.5, 0.84])
    limit = max(LEAST_FACTOR * usual, usual + DEVIATIONS * (high - usual))
    for row in np.flatnonzero(reach[points] > limit).tolist():
        far = reach[points[row]]
        detail = f"its neighbours are {far / usual:.2f} times as far as is usual"
        yield Outlier(row, None, float(far / limit), detail)
