"""The row mask: which training rows a query may not find.

A row is *hidden* from every query, by a filter, a weight of 0 or its removal, or is *left out* by
the queries of its own group. It is masked by its number and not by being at distance 0, so its
copies still count. Engines see only points, and skip those whose rows are all masked. The visible
copies of the other points are counted afterwards.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
from nearkin.search.copies import Copies
from nearkin.search.simd.jit import inline
from nearkin.search.simd.vector import get

NO_GROUP = -1  # What a query leaves out if it is no training row.
MIXED = -2  # The group of a point whose rows are in several: no query leaves it out.
HIDDEN = -3  # That of a point with no visible row: every query does.
NO_LIMIT = float(np.finfo(np.float64).max)  # Finite, so that inf can mean "nothing here".
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Queries that are training rows: all that have not been removed, or `rows`.

    `groups` gives each training row a group from 0 up. Without it each row is its own group.

    Parameters
    ----------
    rows : array of row numbers, optional
    groups : array of shape (n_rows,), optional

    Examples
    --------
    >>> from nearkin.search import Index, Metric
    >>> Index([[0.0], [1.0], [5.0]], Metric.named()).nearest(LeftOut(), 1)[1].ravel()
    array([1, 0, 1])
    """

    rows: np.ndarray | None = None
    groups: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Visitors(LeftOut):
    """Queries X that are not rows of this index, but each leave out their `own` group of its rows.

    A query gets fewer than k neighbours if no more are left.
    """

    X: np.ndarray
    own: np.ndarray
    groups: np.ndarray


class Groups(NamedTuple):
    """The groups of the training rows, arranged for a search."""

    of_row: np.ndarray  # (rows,)
    of_point: np.ndarray  # (points,) the group of all of a point's visible rows, MIXED or HIDDEN
    of_member: np.ndarray  # laid out as `Copies.rows`, but ascending within each point

    @classmethod
    def of(cls, groups: np.ndarray | None, copies: Copies) -> "Groups":
        """From one group for each training row; None gives each row its own."""
        n = len(copies.point_of)
        of_row = np.arange(n) if groups is None else np.array(groups, np.int64)
        if of_row.shape != (n,) or of_row.min() < 0:
            raise InputError(f"Groups must be {n} numbers from 0 up, one for each training row.")
        if copies.n_points == len(copies.rows) == n and copies.direct:
            return cls(of_row, of_row, of_row)
        of_member = of_row[copies.rows]
        if groups is not None and not copies.distinct:
            of_member = of_member[np.lexsort((of_member, copies.point_of[copies.rows]))]
        padded = np.append(of_member, HIDDEN)
        lowest, highest = padded[copies.starts[:-1]], padded[copies.starts[1:] - 1]
        of_point = np.where(copies.sizes(), np.where(lowest == highest, lowest, MIXED), HIDDEN)
        return cls(of_row, of_point, of_member)


def hidden_points(copies: Copies) -> np.ndarray:
    """The group of each point, for queries that leave nothing out."""
    return np.where(copies.sizes(), MIXED, HIDDEN)


class Mask(NamedTuple):
    """What each query of a batch may find, as kernels take it."""

    groups: np.ndarray  # Of the points, in the engine's order. Empty if every point can be found.
    left_out: np.ndarray  # (queries,)
    limits: np.ndarray  # (queries,) the largest key that matters. An engine lowers it as it goes.

    @classmethod
    def none(cls, n_queries: int) -> "Mask":
        return cls(NO_ROWS, np.full(n_queries, NO_GROUP), np.full(n_queries, NO_LIMIT))


@inline
def unmasked(groups: Any, left_out: int) -> Any:
    """Whether a query may find a point of this group; or, of a vector of groups, in which lanes."""
    return (groups != left_out) & (groups != HIDDEN)


@inline
def allows(mask: Mask, query: int, point: int) -> bool:
    return len(mask.groups) == 0 or unmasked(get(mask.groups, point), get(mask.left_out, query))
