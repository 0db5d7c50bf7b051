"""What each training row votes for, and the sums of those votes over identical rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.growth import appended
from nearkin.search import Copies
from nearkin.search.listing import spans
from nearkin.search.simd.jit import kernel
from nearkin.storage.fields import require, stored


@stored("Outputs")
class Outputs(NamedTuple):
    """Which columns compete. The classes of each output do, and numbers do not."""

    width: int
    """The number of columns. One more, numbered `width`, carries the row's weight."""
    n_outputs: int
    output_of: NDArray[np.int64]
    """(width,) the output that each column belongs to."""
    sizes: NDArray[np.float64]
    """(width,) the training rows in each class, which settle a vote that nothing else does."""


class SparseTargets(NamedTuple):
    """Encoded targets, as compressed rows: row i owns the cells `starts[i]:starts[i + 1]`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.float64]

    def take(self, rows: NDArray[np.int64]) -> "SparseTargets":
        """A copy of these rows, in this order."""
        starts, cells = spans(self.starts, rows)
        return SparseTargets(starts, self.columns[cells], self.values[cells])


@stored("EncodedTargets")
class EncodedTargets(NamedTuple):
    """The target of each training row: (rows, cells) columns and values, the weight last."""

    columns: NDArray[np.int64]
    values: NDArray[np.float64]
    outputs: Outputs

    @classmethod
    def of_classes(
        cls,
        codes: NDArray,
        n_classes: Sequence[int],
        weights: NDArray | None = None,
        heaviest: float | None = None,
    ) -> Self:
        """For class codes, (rows,) or (rows, targets), with `n_classes` in each target.

        Weights are kept relative to the `heaviest` of the whole table, by default of these rows.
        """
        codes = codes.reshape(len(codes), -1)
        width, n_outputs = sum(n_classes), len(n_classes)
        firsts = np.cumsum([0, *n_classes[:-1]])
        columns = np.full((len(codes), n_outputs + 1), width)
        columns[:, :-1] = codes + firsts
        voting = columns if weights is None else columns[weights > 0]
        sizes = np.bincount(voting.ravel(), minlength=width)[:width].astype(np.float64)
        outputs = Outputs(width, n_outputs, np.arange(n_outputs).repeat(n_classes), sizes)
        return cls(columns, _weighted(np.ones(columns.shape), weights, heaviest), outputs)

    @classmethod
    def of_numbers(
        cls, Y: NDArray, weights: NDArray | None = None, heaviest: float | None = None
    ) -> Self:
        """For numbers, (rows,) or (rows, targets)."""
        Y = Y.reshape(len(Y), -1)
        width = Y.shape[1]
        values = np.ones((len(Y), width + 1))
        values[:, :-1] = Y
        outputs = Outputs(width, 0, np.zeros(0, np.int64), np.zeros(0))
        columns = np.tile(np.arange(width + 1), (len(Y), 1))
        return cls(columns, _weighted(values, weights, heaviest), outputs)

    def check(self) -> None:
        columns, values, (width, n_outputs, output_of, sizes) = self
        n_classes = width if n_outputs else 0
        require(
            types=columns.dtype == output_of.dtype == np.int64
            and values.dtype == sizes.dtype == float,
            targets=columns.ndim == 2
            and columns.shape == values.shape
            and np.isfinite(values).all(),
            columns=((columns >= 0) & (columns <= width)).all(),
            classes=output_of.shape == sizes.shape == (n_classes,),
            outputs=np.array_equal(np.unique(output_of), np.arange(n_outputs)),
        )

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.values[:, -1]

    def take(self, rows: NDArray) -> "EncodedTargets":
        """These rows' targets. Class sizes stay those of the whole table."""
        return EncodedTargets(self.columns[rows], self.values[rows], self.outputs)

    def extended(self, new: "EncodedTargets") -> "EncodedTargets":
        """With further rows of the same outputs, in amortised constant time each."""
        outputs = self.outputs._replace(sizes=self.outputs.sizes + new.outputs.sizes)
        return EncodedTargets(
            appended(self.columns, new.columns), appended(self.values, new.values), outputs
        )

    def without(self, rows: NDArray[np.int64]) -> "EncodedTargets":
        """With these distinct rows blank, and out of the sizes of their classes."""
        columns, values, sizes = self.columns.copy(), self.values.copy(), self.outputs.sizes
        voting = columns[rows[self.weights[rows] > 0]]
        sizes = sizes - np.bincount(voting.ravel(), minlength=len(sizes))[: len(sizes)]
        columns[rows], values[rows] = self.outputs.width, 0
        return EncodedTargets(columns, values, self.outputs._replace(sizes=sizes))

    def centre(self) -> float:
        """The median of the first number, among the rows that have a weight."""
        voting = self.values[self.weights > 0]
        return float(np.median(voting[:, 0] / voting[:, -1])) if len(voting) else np.nan

    def with_moments(self, centre: float) -> "EncodedTargets":
        """The first number, its gap from `centre`, and the square of that: a vote's variance."""
        weights = self.weights
        gaps = self.values[:, 0] / np.where(weights > 0, weights, 1) - centre
        moments = self.of_numbers(np.column_stack([gaps, gaps, gaps**2]), weights, heaviest=1)
        moments.values[:, 0] = self.values[:, 0]
        return moments

    def by_row(self) -> SparseTargets:
        """The same, compressed. It shares these arrays."""
        starts = np.arange(0, self.values.size + 1, self.values.shape[1])
        return SparseTargets(starts, self.columns.ravel(), self.values.ravel())

    def by_point(self, copies: Copies, points: NDArray | None = None) -> SparseTargets:
        """For each point, or the ascending `points`, the sum of its visible rows' targets."""
        rows = copies.rows if points is None else copies.rows[spans(copies.starts, points)[1]]
        keys, values, _ = _cells(self, copies, rows)
        firsts = _run_starts(keys)
        owners, columns = np.divmod(keys[firsts], self.outputs.width + 1)
        starts = owners.searchsorted(np.arange(copies.n_points) if points is None else points)
        return SparseTargets(
            np.append(starts, len(owners)), columns, np.add.reduceat(values, firsts)
        )


class Remainders:
    """What is left of each point's summed target when one group of rows is left out.

    Subtracting the group would lose small values beside large ones, and summing the others afresh
    would cost as much as there are copies. So each cell's groups are summed once from both ends.
    """

    def __init__(
        self, targets: EncodedTargets, copies: Copies, groups: NDArray[np.int64] | None
    ) -> None:
        self._stride = targets.outputs.width + 1
        rows = np.sort(copies.rows[(copies.sizes() > 1).repeat(copies.sizes())])
        if groups is None:
            groups = np.arange(len(copies.point_of))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        keys, values, order = _cells(targets, copies, rows)
        rows = rows[order // targets.values.shape[1]]
        # One record for each (cell, group). Both are numbered densely, so a pair fits an int64.
        self._cells, cells = np.unique(keys, return_inverse=True)
        self._groups, members = np.unique(groups[rows], return_inverse=True)
        pairs = cells * len(self._groups) + members
        firsts = _run_starts(pairs)
        self._pairs = pairs[firsts]
        self._others = np.empty(len(firsts))
        _sum_others(cells[firsts], np.add.reduceat(values, firsts), self._others)

    def without(
        self, sums: SparseTargets, points: NDArray, groups: NDArray[np.int64]
    ) -> SparseTargets:
        """The targets that `points` have in `sums`, each without its one of `groups`."""
        sums = sums.take(points)
        counts = np.diff(sums.starts)
        keys = points.repeat(counts) * self._stride + sums.columns
        members = self._groups.searchsorted(groups).repeat(counts)
        pairs = self._cells.searchsorted(keys) * len(self._groups) + members
        found = self._pairs.searchsorted(pairs).clip(max=len(self._pairs) - 1)
        voted = self._pairs[found] == pairs
        sums.values[voted] = self._others[found[voted]]
        return sums


def _weighted(
    values: NDArray[np.float64], weights: NDArray | None, heaviest: float | None
) -> NDArray[np.float64]:
    return values if weights is None else values * (weights / (heaviest or weights.max()))[:, None]


def _cells(
    targets: EncodedTargets, copies: Copies, rows: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The cell key and value of each cell of these rows' targets, and their order by key."""
    keys = targets.columns.take(rows, axis=0)
    keys += copies.point_of[rows, None] * (targets.outputs.width + 1)
    order = np.argsort(keys, axis=None, kind="stable")
    return keys.take(order), targets.values.take(rows, axis=0).take(order), order


def _run_starts(keys: NDArray) -> NDArray[np.int64]:
    return np.flatnonzero(np.diff(keys, prepend=-1))


@kernel
def _sum_others(cells: NDArray, values: NDArray, others: NDArray) -> None:
    """For each record, the sum of the other records of its cell. `cells` is sorted."""
    before = after = 0.0
    for i in range(len(cells)):
        if i > 0 and cells[i] != cells[i - 1]:
            before = 0.0
        others[i] = before
        before += values[i]
    for i in range(len(cells) - 1, -1, -1):
        others[i] += after
        after = after + values[i] if i > 0 and cells[i] == cells[i - 1] else 0.0
