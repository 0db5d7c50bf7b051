"""Decision trees as plain arrays, and what each of their splits adds to a row's coordinates.

Walking a row down a tree mispredicts a branch at every step. Instead a vector of rows passes every
split, with a 1 in the lanes of those that reach it, which is several times quicker.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.manhattan import in_lanes
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import aligned, get, load, splat, store, where
from nearkin.storage.fields import require, stored

LANES = 32
MOST_SPLITS = 127
"""In one tree, so that a byte can number its nodes."""


@stored("trees")
class Trees(NamedTuple):
    """The splits of many trees, tree by tree, each after the split above it.

    A tree's root is its node 0, and its i-th split leads to its nodes 2 i + 1 and 2 i + 2.
    """

    nodes: NDArray[np.uint8]
    """The node that is split."""
    features: NDArray[np.int32]
    thresholds: NDArray[np.float32]
    steps: NDArray[np.float32]
    """(splits, 2) the change in the tree's expected output: up to the threshold, and above it."""
    coordinates: NDArray[np.uint8]
    """The one of a row's `width` coordinates that the step is added to."""
    width: int

    def apply(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """(rows, width) sums of steps."""
        strips = in_lanes(X, LANES)
        sums = aligned((len(strips), self.width, LANES), np.float32)
        sums.fill(0)
        _add_steps(strips, *self[:-1], aligned((2 * MOST_SPLITS + 2, LANES), np.float32), sums)
        return sums.swapaxes(1, 2).reshape(-1, self.width)[: len(X)]

    def check(self) -> None:
        """The kernel checks no bounds."""
        n = len(self.nodes)
        require(
            splits={values.shape for values in self[:-1]} == {(n,), (n, 2)}
            and self.steps.ndim == 2,
            types=[values.dtype.char for values in self[:-1]] == [*"BiffB"],
        )
        sizes = np.diff(np.flatnonzero(self.nodes == 0), prepend=0, append=n)
        require(
            sizes=sizes[0] == 0 and sizes.max() <= MOST_SPLITS,
            features=(self.features >= 0).all(),
            coordinates=(self.coordinates < self.width).all(),
        )


@kernel
def _add_steps(
    strips: NDArray,
    nodes: NDArray,
    features: NDArray,
    thresholds: NDArray,
    steps: NDArray,
    coordinates: NDArray,
    reached: NDArray,
    sums: NDArray,
) -> None:
    store(reached, 0, splat(np.float32(1), LANES))
    for strip in range(len(strips)):
        X, out, child = strips[strip], sums[strip], 1
        for split in range(len(nodes)):
            node = get(nodes, split)
            child = 1 if node == 0 else child + 2
            here = load(reached, node * LANES, LANES)
            values = load(X, get(features, split) * LANES, LANES)
            above = where(values > get(thresholds, split), here, np.float32(0))
            below = here - above
            store(reached, child * LANES, below)
            store(reached, (child + 1) * LANES, above)
            step = below * get(steps, 2 * split) + above * get(steps, 2 * split + 1)
            at = get(coordinates, split) * LANES
            store(out, at, load(out, at, LANES) + step)
