"""How well an embedding retrieves: the measures of Musgrave, Belongie and Lim (2020).

Each query ranks the training rows. R is how many of those have the query's class.
"""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.shuffle import content_order
from nearkin.search import threads

MOST_NEIGHBOURS = 1 << 22
"""Large classes make long lists. Past this many entries in all, a sample of queries is ranked."""
FEWEST_QUERIES = 500
BATCH_NEIGHBOURS = 1 << 20


class Retrieval(TypedDict):
    precision_at_1: float
    r_precision: float
    map_at_r: float
    n_queries: int
    """Those whose class is among the training rows. Precision at 1 is of all these."""
    n_ranked: int
    """Those that the other two are of."""


def retrieval(
    nearest: Callable[[NDArray, int], NDArray], queries: NDArray, truth: NDArray, y: NDArray
) -> Retrieval | None:
    """`nearest(queries, k)` lists places in `y`. Classes go by numbers, with -1 for a new one."""
    if not (known := truth >= 0).any():
        return None
    queries, truth = queries[known], truth[known]
    sizes = np.bincount(y, minlength=truth.max() + 1)[truth].clip(min=1)
    n_ranked = max(FEWEST_QUERIES, int(MOST_NEIGHBOURS / sizes.mean()))
    ranked = content_order(queries)[:n_ranked]
    ranked = ranked[np.argsort(-sizes[ranked], kind="stable")]  # so that a batch has like Rs
    r_precisions, averages = [], []
    for part in threads.slices(len(ranked), 1 + BATCH_NEIGHBOURS // int(sizes.max())):
        rows = ranked[part]
        r = sizes[rows]
        ranks = np.arange(1, r[0] + 1)
        hits = (y[nearest(queries[rows], int(r[0]))] == truth[rows, None]) & (ranks <= r[:, None])
        r_precisions.append(hits.sum(axis=1) / r)
        averages.append((hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / r)
    return {
        "precision_at_1": float(np.mean(y[nearest(queries, 1)[:, 0]] == truth)),
        "r_precision": float(np.concatenate(r_precisions).mean()),
        "map_at_r": float(np.concatenate(averages).mean()),
        "n_queries": len(truth),
        "n_ranked": len(ranked),
    }
