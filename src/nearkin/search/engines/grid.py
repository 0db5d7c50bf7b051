"""Round rows to small whole numbers, and say how far that can move a distance.

Coordinates are weighted, clipped to a box and rounded to a grid with one step for all columns.
Clipping brings no two rows further apart, and rounding moves a row by its *error* e. So, in steps,

    distance of the codes <= true distance + e(x) + e(q)

for any rows at all. An outlier is merely clipped: it cannot coarsen the grid for the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.search.distance import LANES, Norm, Rows
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.tiles import BYTE_SHIFT, LARGEST_BYTE, Coding
from nearkin.search.simd.vector import (
    convert,
    load,
    load_first,
    magnitude,
    maximum,
    minimum,
    rint,
    splat,
    store,
    total,
    widen,
)

# The box leaves out one value at each end of a sample of this size: about 3 standard deviations of
# a normal column, near where the loss from clipping meets that from coarser steps.
BOX_SAMPLE = 512
SMALLEST_STEP = 1e-100  # Keeps the grid far coarser than whatever underflows in a key.
LARGEST_CODE_KEY = 2**31 - 1


class Codes(NamedTuple):
    """Coded rows."""

    packs: np.ndarray  # (rows, packs) int32
    sizes: np.ndarray  # (rows,) each row's overlap with itself
    sums: np.ndarray  # (rows,) of its codes
    errors: np.ndarray  # (rows,) in steps

    def take(self, rows: np.ndarray | slice) -> "Codes":
        return Codes(*(field[rows] for field in self))


class Grid(NamedTuple):
    """Column j is coded as round((x - lows[j]) * factors[j]), clipped to 0..top."""

    lows: np.ndarray  # Padded with zeros to a multiple of LANES, as is `factors`.
    factors: np.ndarray
    top: float
    step: float  # in units of distance
    coding: Coding

    @classmethod
    def around(cls, points: Rows, norm: Norm, in_bytes: bool) -> "Grid":
        """The finest grid over nearly all the points on which no code key overflows."""
        n, n_columns = points.values.shape
        chosen = sample_rows(n, BOX_SAMPLE)
        sample = points.numbers[chosen]
        sample = np.sort(
            sample.T * points.scales[chosen] if norm.cosine else sample.T.astype(float, order="C")
        )
        spare = int(len(chosen) == BOX_SAMPLE)
        low, high = sample[:, spare].astype(float), sample[:, -1 - spare].astype(float)
        stretches = norm.weights ** (1 / norm.p)
        largest = LARGEST_BYTE if in_bytes else 32767
        top = min(largest, math.floor((LARGEST_CODE_KEY / n_columns) ** (1 / norm.p)))
        step = max(float(((high - low) * stretches).max()) / top, SMALLEST_STEP * stretches.max())
        lows, factors = np.zeros((2, n_columns + -n_columns % LANES))
        factors[:n_columns] = live = stretches / step
        # Zero is on the grid, so that zeros, and whole numbers where they fit, have no error.
        corners = np.rint((low + high) / 2 * live - top / 2)
        np.divide(corners, live, out=lows[:n_columns], where=live > 0)
        return cls(lows, factors, float(top), step, Coding(in_bytes, norm.p == 2))

    @property
    def shift(self) -> int:
        """How much lower a probe's codes are than a panel's."""
        return BYTE_SHIFT if all(self.coding) else 0

    def blank(self, n: int) -> Codes:
        """Room for the codes of n rows."""
        packs = np.empty((n, len(self.lows) // (4 if self.coding.in_bytes else 2)), np.int32)
        return Codes(packs, np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n))

    def encode(self, rows: Rows, out: Codes | None = None) -> Codes:
        """Code the rows."""
        out = self.blank(len(rows.values)) if out is None else out
        _encode(rows, self, out, out.packs.view(np.uint8), out.packs.view(np.int16))
        return out

    def probes(self, codes: Codes) -> np.ndarray:
        """Coded rows as the queries of a tile."""
        return (
            (codes.packs.view(np.uint8) - self.shift).view(np.int32) if self.shift else codes.packs
        )


def sample_rows(n: int, size: int) -> np.ndarray:
    """Up to `size` distinct rows in order, one from each equal part, falling in with no period."""
    edges = np.linspace(0, n, min(size, n) + 1).astype(np.int64)
    offsets = np.arange(len(edges) - 1) ** 2 * (math.sqrt(5) / 2) % 1
    return edges[:-1] + (np.diff(edges) * offsets).astype(np.int64)


@kernel
def _encode(
    rows: Rows, grid: Grid, codes: Codes, as_bytes: np.ndarray, as_words: np.ndarray
) -> None:
    n, width = rows.values.shape[1], len(grid.lows)
    euclidean = grid.coding.euclidean
    for row in range(len(rows.values)):
        scale = rows.scales[row] if len(rows.scales) else 1.0
        sums = squares = errors = splat(0.0, LANES)
        for j in range(0, n, LANES):
            x = widen(load_first(rows.values, row * n + j, min(LANES, n - j), LANES))
            x = (x * scale - load(grid.lows, j, LANES)) * load(grid.factors, j, LANES)
            x = minimum(maximum(x, 0.0), grid.top)
            code = rint(x)
            sums += code
            squares += code * code
            errors += (x - code) * (x - code) if euclidean else magnitude(x - code)
            if grid.coding.in_bytes:
                store(as_bytes, row * width + j, convert(convert(code, np.int32), np.uint8))
            else:
                store(as_words, row * width + j, convert(convert(code, np.int32), np.int16))
        codes.sums[row] = total(sums)
        codes.sizes[row] = total(squares) if euclidean else codes.sums[row]
        codes.errors[row] = np.sqrt(total(errors)) if euclidean else total(errors)
