"""The training rows as the rest of this package sees them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.storage.fields import stored
from nearkin.voting import EncodedTargets


@stored("examples")
class Examples(NamedTuple):
    """Encoded rows in content order, so that any leading run of them is a fair sample."""

    X: NDArray
    y: NDArray
    """(rows,) the number of each row's class, or its standardised target."""
    n_classes: int
    """0 if the target is a number."""
    row_weights: NDArray[np.float64] | None = None
    """(rows,) what each row's vote and error are multiplied by, if they are not all alike."""
    groups: NDArray[np.int64] | None = None
    folds: NDArray[np.int8] | None = None
    """(rows,) the fold that held each row out while spaces were learned, or -1."""

    def take(self, rows: NDArray | slice) -> "Examples":
        fields: list[Any] = [a[rows] if isinstance(a, np.ndarray) else a for a in self]
        return Examples(*fields)

    def weights(self) -> NDArray[np.float64]:
        return np.ones(len(self.y)) if self.row_weights is None else self.row_weights

    def targets(self, rows: NDArray | slice = slice(None)) -> NDArray[np.float32]:
        """What a perfect answer would be: one-hot classes, or the number, along a new last axis."""
        y = self.y[rows][..., None]
        return (y == np.arange(self.n_classes) if self.n_classes else y).astype(np.float32)

    def encoded_targets(self) -> EncodedTargets:
        """A number votes with its square too, which gives the variance among the neighbours."""
        if self.n_classes:
            return EncodedTargets.of_classes(self.y, [self.n_classes], self.weights())
        return EncodedTargets.of_numbers(np.column_stack([self.y, self.y**2]), self.row_weights)

    def most_neighbours(self) -> int:
        """The largest k that every row can have while its group is left out."""
        return len(self.y) - (1 if self.groups is None else int(np.bincount(self.groups).max()))

    def check(self) -> None:
        n = len(self.X)
        per_row = [a for a in (self.y, *self[3:]) if a is not None]
        if self.X.ndim != 2 or any(a.shape != (n,) or not np.isfinite(a).all() for a in per_row):
            raise ValueError("the rows do not match their targets, weights or groups")
        if self.n_classes and not (_are_codes(self.y) and self.y.max() < self.n_classes):
            raise ValueError("the targets do not match the classes")
        if self.groups is not None and not _are_codes(self.groups):
            raise ValueError("the groups are not numbered")


def _are_codes(values: NDArray) -> bool:
    return values.dtype == np.int64 and values.min() >= 0
