"""The queries of one search, checked and ready for an engine."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.search.mask import Groups
from nearkin.search.store import take


class Queries(NamedTuple):
    """Query i has the coordinates `values[places[i]]`, or `values[i]` if there are no places."""

    values: Any
    places: np.ndarray | None
    left_out: np.ndarray  # (queries,) the group that each leaves out
    groups: Groups | None

    def take(self, some: np.ndarray) -> "Queries":
        places = some if self.places is None else self.places[some]
        return Queries(self.values, places, self.left_out[some], self.groups)

    def rows(self, some: np.ndarray) -> Any:
        """The coordinates of some of the queries."""
        return take(self.values, some if self.places is None else self.places[some])
