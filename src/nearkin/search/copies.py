"""Which training rows each point stands for, and which of them are visible."""

from typing import NamedTuple

import numpy as np

from nearkin.growth import appended
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import get, put

REMOVED = -1  # The point of a row that has been removed.


class Copies(NamedTuple):
    """The visible rows, listed by point. A *point* stands for identical rows, and may have none."""

    point_of: np.ndarray  # (rows,)
    starts: np.ndarray  # (points + 1,) point i stands for rows[starts[i]:starts[i + 1]]
    rows: np.ndarray  # (visible rows,) ascending within each point
    distinct: bool  # Whether no point has two rows.
    ordered: bool = True  # Whether the points are in the order of their first rows.
    direct: bool = False  # Whether point i has row i, or none.

    @classmethod
    def of(cls, point_of: np.ndarray, n_points: int, visible: np.ndarray | None = None) -> "Copies":
        """From the point of each row. No removed row is `visible`, which by default all are."""
        listed = np.arange(len(point_of)) if visible is None else visible.nonzero()[0]
        if len(listed) == len(point_of) == n_points and np.array_equal(point_of, listed):
            return cls(point_of, np.arange(n_points + 1), point_of, True, True, True)
        starts, rows = np.zeros(n_points + 2, np.int64), np.empty_like(listed)
        flags = _list_by_point(listed, point_of, starts, rows)
        return cls(point_of, starts[:-1], rows, *flags)

    @property
    def n_points(self) -> int:
        return len(self.starts) - 1

    def sizes(self) -> np.ndarray:
        """(points,) how many visible rows each stands for."""
        return np.diff(self.starts)

    def visible_points(self) -> np.ndarray | None:
        """The points that have a row, or None if all do."""
        if self.distinct and len(self.rows) == self.n_points:
            return None
        points = self.rows if self.direct else np.flatnonzero(self.starts[1:] > self.starts[:-1])
        return None if len(points) == self.n_points else points

    def first_rows(self, points: np.ndarray) -> np.ndarray:
        """The first visible row of each of these points."""
        return points if self.direct else self.rows[self.starts[points]]

    def extended(self, point_of: np.ndarray) -> "Copies":
        """With the further rows of `point_of`, which are visible and each a new point."""
        rows = np.arange(len(self.point_of), len(point_of))
        starts = appended(self.starts, rows + (len(self.rows) + 1 - rows[0]))
        direct = self.direct and self.n_points == len(self.point_of)
        return Copies(point_of, starts, appended(self.rows, rows), *self[3:5], direct)


@kernel
def _list_by_point(
    listed: np.ndarray, point_of: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> tuple[bool, bool, bool]:
    """A counting sort of the `listed` rows into `rows`, and the three flags of `Copies`.

    `starts` begins as zeros. Its entry i + 2 counts point i, and entry i + 1 is then its cursor.
    """
    distinct = ordered = direct = True
    newest = -1
    for row in listed:
        point = get(point_of, row)
        seen = get(starts, point + 2)
        put(starts, point + 2, seen + 1)
        distinct, direct = distinct & (seen == 0), direct & (point == row)
        ordered, newest = ordered & ((seen > 0) | (point > newest)), max(newest, point)
    filled = 0
    for at in range(len(starts)):
        filled += get(starts, at)
        put(starts, at, filled)
    for row in listed:
        cursor = get(point_of, row) + 1
        put(rows, get(starts, cursor), row)
        put(starts, cursor, get(starts, cursor) + 1)
    return distinct, ordered, direct
