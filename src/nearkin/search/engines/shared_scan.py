"""A quantised scan for a few queries, with its blocks shared out among the threads.

A lone query waits on memory and not on arithmetic, and each core has its own path to it.
"""

from copy import copy
from itertools import pairwise

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import Rows, as_queries
from nearkin.search.engines.base import Candidates, Engine, Request, offer
from nearkin.search.engines.cells import Blocks
from nearkin.search.engines.choice import TRIAL
from nearkin.search.engines.grid import sample_rows
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.mask import Mask
from nearkin.search.simd.jit import kernel

FEW_QUERIES = 4  # One tile's worth.
THREAD_BYTES = 2**23  # Reading this much takes about twice as long as starting a thread.
# Only one thread has the query's home, and the rest skip less for want of it. So a scan is shared
# only if it reads this share of its panels anyway.
MOSTLY = 0.5


class SharedScan(QuantisedScan):
    """The same answers as the scan that it is made from."""

    def __init__(self, whole: QuantisedScan) -> None:
        vars(self).update(vars(whole))
        self._whole = whole

    @classmethod
    def if_quicker(cls, engine: Engine) -> Engine:
        if (
            type(engine) is not QuantisedScan
            or engine.layout.panels.packs.nbytes < 2 * THREAD_BYTES
        ):
            return engine
        if engine.share_read is None:
            rows = engine.points.numbers[sample_rows(len(engine.points.values), FEW_QUERIES)]
            trial = engine.trial(as_queries(rows, engine.norm), TRIAL)
            engine.share_read = trial.scanning / len(rows) / engine.cost(0)
        return cls(engine) if engine.share_read > MOSTLY and threads.count() > 1 else engine

    def _scan(
        self, queries: Rows, mask: Mask, request: Request, lists: Candidates
    ) -> tuple[np.ndarray, int]:
        starts, cells, radii = self.layout.blocks

        def scan(blocks: tuple[int, int]) -> tuple[Candidates, np.ndarray, int]:
            part, (first, last) = copy(self._whole), blocks
            some = Blocks(starts[first : last + 1], cells[first:last], radii[first:last])
            part.layout = self.layout._replace(blocks=some)
            own = Candidates.empty(mask._replace(limits=lists.limits.copy()), request)
            return own, *part._scan(queries, mask, request, own)

        n = min(threads.count(), self.layout.panels.packs.nbytes // THREAD_BYTES)
        parts = list(pairwise(len(cells) * i // n for i in range(n + 1)))
        found, budgets, n_read = zip(*threads.each(scan, parts), strict=True)
        for own in found:
            _pool(own, lists, request)
        return np.minimum.reduce(budgets), sum(n_read)


@kernel
def _pool(own: Candidates, lists: Candidates, request: Request) -> None:
    for query in range(len(lists.counts)):
        lists.limits[query] = min(lists.limits[query], own.limits[query])
        for i in range(own.counts[query]):
            offer(lists, query, own.keys[query, i], own.points[query, i], request)
