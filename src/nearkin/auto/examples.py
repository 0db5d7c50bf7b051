"""The training rows as the rest of this package sees them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.voting import EncodedTargets


class Examples(NamedTuple):
    """Encoded rows in content order, so that any leading run of them is a fair sample."""

    X: NDArray
    y: NDArray
    """(rows,) the number of each row's class, or its standardised target."""
    n_classes: int
    """0 if the target is a number."""
    class_factors: NDArray[np.float64] | None
    """(classes,) what each class's votes and errors are multiplied by."""
    groups: NDArray[np.int64] | None

    def take(self, rows: NDArray | slice) -> "Examples":
        groups = None if self.groups is None else self.groups[rows]
        return self._replace(X=self.X[rows], y=self.y[rows], groups=groups)

    def weights(self) -> NDArray[np.float64]:
        return np.ones(len(self.y)) if self.class_factors is None else self.class_factors[self.y]

    def targets(self, rows: NDArray | slice = slice(None)) -> NDArray[np.float32]:
        """What a perfect answer would be: one-hot classes, or the number, along a new last axis."""
        y = self.y[rows][..., None]
        return (y == np.arange(self.n_classes) if self.n_classes else y).astype(np.float32)

    def encoded_targets(self) -> EncodedTargets:
        """A number votes with its square too, which gives the variance among the neighbours."""
        if self.n_classes:
            return EncodedTargets.of_classes(self.y, [self.n_classes], self.weights())
        return EncodedTargets.of_numbers(np.column_stack([self.y, self.y**2]))

    def most_neighbours(self) -> int:
        """The largest k that every row can have while its group is left out."""
        return len(self.y) - (1 if self.groups is None else int(np.bincount(self.groups).max()))
