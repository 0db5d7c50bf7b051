"""Missing indicators: that a cell is blank may say as much as its value would have.

The encoder fills a blank number with a usual one. These features tell the two apart.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.dataset import Dataset
from nearkin.storage.fields import stored
from nearkin.tables import Features, Role, Table
from nearkin.tables.columns import ColumnPlan, Scalar

FEWEST = 3
"""Nothing can be learned from fewer blanks in a column."""


@stored("blank_marks")
class BlankMarks(NamedTuple):
    plans: tuple[ColumnPlan, ...] = ()
    """The columns that get a mark. A category needs none: its blank is one of its values."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        if data.encoder.features_.is_embedding:
            return cls()
        filled = (plan for plan in data.encoder.columns_ if isinstance(plan, Scalar))
        return cls(tuple(plan for plan in filled if _blanks(plan, data.table).sum() >= FEWEST))

    def appended(self, X: NDArray, table: Table) -> NDArray:
        """The encoded rows of `table`, and then their marks."""
        marks = [_blanks(plan, table) for plan in self.plans]
        return np.column_stack([X, *marks]) if marks else X

    def dropped(self, X: NDArray) -> NDArray:
        return X[:, : X.shape[1] - len(self.plans)]

    def described(self, features: Features, names: list[str]) -> Features:
        """What the features of `appended` are. A mark comes from its column, one of `names`."""
        sources = np.array([names.index(plan.name) for plan in self.plans], np.int64)
        return features._replace(
            sources=np.r_[features.sources, sources],
            roles=np.r_[features.roles, np.full(len(sources), Role.BINARY.value)],
        )


def _blanks(plan: ColumnPlan, table: Table) -> NDArray[np.bool_]:
    return plan.blanks(plan.read(table))
