"""What an encoder's features are, for everything that is built on them."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.storage.fields import stored


class Role(StrEnum):
    QUANTITY = "quantity"
    BINARY = "binary"
    ONE_HOT = "one-hot"
    CYCLIC = "cyclic"  # the sine or cosine of a place in the day, the week or the year
    HASHED = "hashed"  # a coordinate of a text, or of a category with many values
    TIME = "time"  # a date as a number, which later rows always exceed
    EFFECT = "effect"  # a quantity that was learned from the target


@stored("features")
class Features(NamedTuple):
    """For each feature, the column that it comes from and its `Role`."""

    sources: np.ndarray
    """Ascending places in the encoder's `columns_`."""
    roles: np.ndarray
    is_embedding: bool = False

    @classmethod
    def of_numbers(cls, count: int) -> Self:
        """The features of a bare matrix."""
        return cls(np.arange(count), np.full(count, Role.QUANTITY.value))

    def are(self, *roles: Role) -> np.ndarray:
        """A mask of the features that have one of the roles."""
        return np.isin(self.roles, [role.value for role in roles])

    @property
    def prescaled(self) -> np.ndarray:
        """A mask of the features that mean nothing alone, and must not be scaled one by one.

        Together, a column's put two unlike values about √2 apart.
        """
        return self.are(Role.ONE_HOT, Role.CYCLIC, Role.HASHED)

    def take(self, features: Any) -> Self:
        """The features given by a mask or by ascending indices."""
        return self._replace(sources=self.sources[features], roles=self.roles[features])
