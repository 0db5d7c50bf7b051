"""What the columns of measurements share: numbers, dates, times of day and durations."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.storage.fields import require
from nearkin.tables.columns.base import Planned, Scalar, in_order
from nearkin.tables.columns.candidate import STRAY_SHARE, Candidate, Strays
from nearkin.tables.columns.left_out import LeftOut
from nearkin.tables.features import Role
from nearkin.tables.missing import blanked
from nearkin.tables.names import counted, quoted
from nearkin.tables.table import Table


@dataclass(frozen=True)
class Quantity(Scalar):
    """A column whose cells are parsed. Missing and stray ones take the median."""

    strays: Strays = Strays()  # noqa: RUF009 (a tuple)

    def fitted(self, candidate: Candidate, values: np.ndarray) -> Planned | None:
        ordered = in_order(values)
        if not ordered.size:
            return LeftOut.because(self.name, "empty")
        if not candidate.options.use and ordered[0] == ordered[-1]:
            is_tick = len(ordered) < len(values)
            return None if is_tick else LeftOut.because(self.name, "constant")
        if candidate.table.is_embedding:  # a median is a cell, and would outlive its row's removal
            fill, name = (ordered / len(ordered)).sum(), "mean"
        else:
            low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
            fill, name = low / 2 + high / 2, "median"
        words = self.description
        if n := len(values) - len(ordered):
            words += f"; {counted(n, 'missing cell')} filled with {self.show(fill)} ({name})"
        plan = replace(self, description=words, fill=float(fill))
        return plan.scaled(ordered, candidate.options.scale), values

    def check(self) -> None:
        super().check()
        require(strays=all(isinstance(text, str) for text in self.strays.texts))

    @property
    def roles(self) -> list[Role]:
        return [Role.QUANTITY]

    @property
    def notices(self) -> list[str]:
        return self.strays.notices(quoted(self.name), self.kind)

    @property
    def expected(self) -> str:
        """What each cell should be, for a message."""
        return f"a {self.kind}"

    @property
    def way_out(self) -> str:
        return "Correct it or leave it blank"

    def parse(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the odd rows, which hold neither a value nor a word for missing."""
        raise NotImplementedError

    def unseen(self, table: Table) -> np.ndarray:
        mask = np.zeros(len(table), bool)
        mask[self._parsed(blanked(table, self.name, self.missing))[1]] = True
        return mask

    def _read(self, table: Table) -> np.ndarray:
        values, odd = self._parsed(table)
        if odd.size > STRAY_SHARE * max(len(table), table.n_whole) and not self.strays.are_usual:
            problem = f"is not {self.expected}, as it was in training. {self.way_out}."
            raise table.cell_error(self.name, odd[0], problem)
        return values

    def _parsed(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """As `parse`, but the strays of training are missing, and not odd."""
        values, odd = self.parse(table)
        if known := set(self.strays.texts):
            levels = table.column(self.name).levels
            are_known = levels.per_row([text in known for text in levels.texts], bool)
            values[are_known], odd = np.nan, odd[~are_known[odd]]
        return values, odd
