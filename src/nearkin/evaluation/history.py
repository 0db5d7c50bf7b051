"""What has been added to a model and removed from it since it was fitted."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.growth import appended
from nearkin.storage.fields import require, stored
from nearkin.tables.names import counted

OUTDATED = 0.2
"""The score no longer speaks for a model once this share of its rows have come or gone. If they
are of another kind, that moves an accuracy by more than its error on all but the smallest table."""


@stored("history")
class History(NamedTuple):
    """Rows are numbered as they came, for good. A row's *place* is among those that remain."""

    n_fitted: int
    n_added: int = 0
    numbers: NDArray[np.int64] | None = None
    """The number at each place, once any row has been removed."""
    is_unscored: bool = False
    """Whether a class has come, or the rows of the first score have gone."""

    @property
    def n_numbered(self) -> int:
        return self.n_fitted + self.n_added

    def numbers_at(self, places: NDArray[np.int64]) -> NDArray[np.int64]:
        return places if self.numbers is None else self.numbers[places]

    def places_of(self, rows: object) -> NDArray[np.int64]:
        """The distinct places of the rows that a user gives by number."""
        numbers = np.unique(np.ravel(rows))  # type: ignore[call-overload]
        if len(numbers) and numbers.dtype.kind not in "iu":
            raise InputError(f"Rows are given by their numbers, not as {numbers.dtype}.")
        for row in numbers[(numbers < 0) | (numbers >= self.n_numbered)]:
            last = self.n_numbered - 1
            raise InputError(f"There is no row {row}: the numbers run from 0 to {last}.")
        if self.numbers is None:
            return numbers.astype(np.int64)
        for row in numbers[~np.isin(numbers, self.numbers)]:
            raise InputError(f"Row {row} has been removed.")
        return self.numbers.searchsorted(numbers)

    def adding(self, n: int) -> Self:
        new = np.arange(n) + self.n_numbered
        numbers = None if self.numbers is None else appended(self.numbers, new)
        return self._replace(n_added=self.n_added + n, numbers=numbers)

    @property
    def caution(self) -> str | None:
        """Why the score no longer speaks for the model, if it does not."""
        stayed, added = self.n_fitted, self.n_added
        if self.numbers is not None:
            stayed = int(self.numbers.searchsorted(self.n_fitted))
            added = len(self.numbers) - stayed
        removed = self.n_fitted - stayed
        if not self.is_unscored and added + removed < OUTDATED * self.n_fitted:
            return None
        unscored = ", and was scored without some class or on other rows" * self.is_unscored
        return (
            f"This model has gained {counted(added, 'row')} and lost {removed:,} since it was "
            f"fitted on {self.n_fitted:,}{unscored}. Its "
            "score, probabilities and intervals no longer speak for it. Fit it again."
        )

    def check(self) -> None:
        ends = [] if self.numbers is None else np.r_[-1, self.numbers, self.n_numbered]
        require(numbers=self.n_fitted > 0 <= self.n_added and (np.diff(ends) > 0).all())
