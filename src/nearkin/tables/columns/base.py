"""What every kind of column answers, and what those that are one number share."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.storage.fields import require
from nearkin.tables.columns.candidate import Candidate
from nearkin.tables.features import Role
from nearkin.tables.missing import blanked
from nearkin.tables.table import Table

Planned = tuple["ColumnPlan", np.ndarray | None]

TOKENS = 1 << 30
"""The buckets that tokens are hashed to. Only those in use cost anything."""


class Tokens(NamedTuple):
    matrix: csr_array
    """(different values, TOKENS) in order of first appearance."""
    codes: np.ndarray
    """Each row's value."""


@dataclass(frozen=True)
class ColumnPlan:
    """What a `TableEncoder` does with one column. Each kind of column is a subclass.

    Parameters
    ----------
    name : str
    kind : str
        A word for it, such as "number" or "category", or "id" for one that is left out.
    description : str
        What was done with it, in a phrase.
    missing : tuple of str
        The values that stand for a missing cell.
    levels : tuple of str
        A category's values, commonest first, or a boolean's two.

    Examples
    --------
    >>> from nearkin import TableEncoder
    >>> (plan,) = TableEncoder().fit({"town": ["York", "Hull", "York", "Bath"]}).columns_
    >>> plan.kind, plan.feature_names
    ('category', ['town=York', 'town=Bath', 'town=Hull'])
    """

    name: str
    kind: str
    description: str
    missing: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()

    used: ClassVar[bool] = True

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        """A plan and what it would `read`, or None if the column is of another kind."""
        raise NotImplementedError

    @classmethod
    def join(cls, plans: list["ColumnPlan"], scale: bool) -> list["ColumnPlan"]:
        """For a kind that spans columns: the plans to put in place of some of a table's."""
        raise NotImplementedError

    def check(self) -> None:
        texts = self.name, self.kind, self.description, *self.missing, *self.levels
        require(columns=all(isinstance(text, str) for text in texts))

    @property
    def roles(self) -> list[Role]:
        """One for each feature."""
        return []

    @property
    def width(self) -> int:
        return len(self.roles)

    @property
    def feature_names(self) -> list[str]:
        return [self.name] * self.width

    @property
    def notices(self) -> list[str]:
        """What the user should know of it, without having asked."""
        return []

    def read(self, table: Table) -> np.ndarray:
        """A value for each row, neither scaled nor filled: a number, days, a level's place."""
        return self._read(blanked(table, self.name, self.missing))

    def _read(self, table: Table) -> np.ndarray:
        raise NotImplementedError

    def blanks(self, values: np.ndarray) -> np.ndarray:
        """A mask of the missing ones among the values of `read`."""
        return np.isnan(values)

    def unseen(self, table: Table) -> np.ndarray:
        """A mask of the rows that hold a label, or a stray cell, that training never saw."""
        raise NotImplementedError

    def encode(self, table: Table, values: np.ndarray, out: np.ndarray) -> None:
        """As `write`, for a kind whose features need other columns too."""
        self.write(values, out)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Encode the values of `read` into `out`, which is (rows, width) and zero."""
        raise NotImplementedError

    def tokens(self, values: np.ndarray) -> Tokens | None:
        """Sparse features, if they can tell of a target what the dense ones cannot."""
        return None

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        """Features (rows, width) back in the user's units."""
        raise NotImplementedError

    def show(self, value: float) -> str:
        """One value of `read`, not a missing one, in the user's units."""
        raise NotImplementedError


@dataclass(frozen=True)
class Scalar(ColumnPlan):
    """A column whose values lie on a line. Its first feature is `(value - centre) / spread`."""

    fill: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    def check(self) -> None:
        super().check()
        if not (np.isfinite([self.fill, self.centre, self.spread]).all() and self.spread > 0):
            raise ValueError(f"the saved plan of column {self.name!r} is damaged")

    def scaled(self, ordered: np.ndarray, scale: bool) -> Self:
        """The plan that standardises the training values, which are `in_order`."""
        if not scale:
            return self
        if ordered[0] == ordered[-1]:  # dividing by a spread of rounding errors would blow up
            return replace(self, centre=float(ordered[0]))
        size = 2.0 ** (np.frexp(max(-ordered[0], ordered[-1]))[1] - 1)  # or squares could overflow
        small = ordered / size
        centre, spread = float(small.mean() * size), float(small.std() * size)
        return replace(self, centre=centre, spread=spread or 1.0)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        out[:, 0] = (np.where(np.isnan(values), self.fill, values) - self.centre) / self.spread

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        return np.array(list(map(self.show, encoded[:, 0] * self.spread + self.centre)), object)


def one_token_each(hashes: np.ndarray) -> csr_array:
    tokens, starts = hashes % np.uint64(TOKENS), np.arange(len(hashes) + 1, dtype=np.int32)
    ones = np.ones(len(hashes), np.float32)
    return csr_array((ones, tokens.astype(np.int32), starts), (len(hashes), TOKENS))


def in_order(values: np.ndarray) -> np.ndarray:
    """The values that are present, sorted, so that sums do not depend on the order of the rows."""
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]
