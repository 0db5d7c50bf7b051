"""The queries of one search, checked and ready for an engine."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError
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


def check_k(k: int, n_rows: int, most_left_out: int = 0) -> None:
    """Refuse a k that some query could not have."""
    if k < 1:
        raise InputError(f"n_neighbors must be at least 1, not {k}.")
    if k > n_rows - most_left_out:
        away = "a row" if most_left_out == 1 else f"a group of {most_left_out}"
        note = f" once {away} is left out" if most_left_out else ""
        raise InputError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and "
            f"n_samples_fit = {n_rows - most_left_out}{note}."
        )
