"""A quantised scan as a model file holds it, so that a large index opens with nothing to build."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from nearkin.search.distance import LANES, Norm, Rows
from nearkin.search.engines.base import Engine
from nearkin.search.engines.cells import Blocks, Panels, Pivots
from nearkin.search.engines.grid import Codes, Grid
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.simd.tiles import BYTE_SHIFT, HAS_BYTE_PRODUCTS, LARGEST_BYTE, TILE, Coding
from nearkin.search.simd.vector import unlocked
from nearkin.storage.fields import require, stored

# What a layout depends on. The first number is raised whenever the meaning of its arrays changes.
THIS_PROCESSOR = (1, TILE, LARGEST_BYTE, BYTE_SHIFT, HAS_BYTE_PRODUCTS)
LARGEST_SHARE = 0.65  # Of the rows' own bytes. A larger layout is not worth its space in the file.


@stored("QuantisedScan")
class SavedScan(NamedTuple):
    """The arrays of a scan, in plain tuples. Where they do not suit, it is built afresh."""

    made_for: tuple  # The processor, and the norm.
    arrays: tuple

    @classmethod
    def of(cls, engine: Engine | None, numbers: np.ndarray) -> "SavedScan | None":
        """`engine`, if it is worth saving, for rows among which point i is `numbers[i]`."""
        if not isinstance(engine, QuantisedScan):
            return None
        grid, pivots, (packs, starts, rows), blocks, error = engine.parts
        if packs.nbytes + starts.nbytes + rows.nbytes > LARGEST_SHARE * engine.points.values.nbytes:
            return None
        scales = np.zeros(numbers.max() + 1 if len(engine.points.scales) else 0)
        scales[numbers[: len(scales)]] = engine.points.scales
        panels = packs, starts, numbers[rows.clip(min=0)]
        plain_grid = *grid[:-1], grid.coding.in_bytes
        parts = plain_grid, tuple(pivots.codes), panels, tuple(blocks), error, scales
        return cls(_setting(engine.norm), parts)

    def engine(self, values: np.ndarray, norm: Norm) -> QuantisedScan | None:
        """The scan of these rows, if it suits the norm and processor. It is checked first."""
        if self.made_for != _setting(norm):
            return None
        (lows, factors, top, step, in_bytes), codes, panels, blocks, error, scales = self.arrays
        (n, n_columns), coding = values.shape, Coding(bool(in_bytes), norm.p == 2)
        width = n_columns + -n_columns % LANES
        n_packs, n_pivots, n_panels = width // (4 if in_bytes else 2), len(codes[0]), len(panels[0])
        n_blocks = len(blocks[1])
        lows, factors = _checked((lows, factors), "ff", (width,), (width,))
        grid = Grid(lows, factors, float(top), float(step), coding)
        codes = Codes(*_checked(codes, "iiif", (n_pivots, n_packs), *[(n_pivots,)] * 3))
        panels = Panels(
            *_checked(panels, "iiq", (n_panels, n_packs, TILE), *[(n_panels * TILE,)] * 2)
        )
        blocks = Blocks(*_checked(blocks, "qqf", (n_blocks + 1,), (n_blocks,), (n_blocks,)))
        require(
            codes=norm.p in (1, 2) and grid.step > 0 and error >= 0,
            lanes=0 <= panels.rows.min() <= panels.rows.max() < n,
            cells=0 <= blocks.cells.min() <= blocks.cells.max() < n_pivots,
            blocks=blocks.starts[[0, -1]].tolist() == [0, n_panels]
            and np.diff(blocks.starts).min() > 0,
        )
        if norm.cosine:  # Later copies of a row are masked, and need none.
            scales = np.pad(scales, (0, n - len(scales)))
        points = Rows.of(values, *_checked([scales], "f", (n * norm.cosine,)))
        parts = grid, Pivots(codes, grid), panels, blocks, float(error)
        return QuantisedScan(points, norm, coding.in_bytes, parts)


def _setting(norm: Norm) -> tuple:
    return THIS_PROCESSOR, norm.p, norm.cosine, crc32(norm.weights.astype("<f8").tobytes())


def _checked(arrays: tuple | list, types: str, *shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Arrays as kernels take them. Their types are i for int32, q for int64 and f for float64."""
    for array, letter, shape in zip(arrays, types, shapes, strict=True):
        dtype = {"i": np.int32, "q": np.int64, "f": np.float64}[letter]
        require(codes=array.dtype == dtype and array.shape == shape and array.flags.c_contiguous)
    return [unlocked(array) for array in arrays]
