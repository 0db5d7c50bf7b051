"""Find the effort at which an inverted file reaches a recall, from a sample of exact queries.

These *pilots* must reach the recall, and a lower confidence bound on the mean of all the queries
that they stand for must be within `TOLERANCE` of it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.search import threads
from nearkin.search.distance import as_queries
from nearkin.search.engines.base import Engine, Request
from nearkin.search.engines.probing import InvertedFile, reads
from nearkin.search.mask import HIDDEN, NO_LIMIT, Mask

TOLERANCE = 0.005
STANDARD_ERRORS = 2.5  # A normal mean is this far too high once in 160 times.
FEWEST_PILOTS, MOST_PILOTS = 256, 2048


class Pilots(NamedTuple):
    rows: np.ndarray
    left_out: np.ndarray  # (pilots,)
    groups: np.ndarray  # (points,)


class Effort(NamedTuple):
    """An effort, and what the pilots get with it."""

    effort: float
    scanning: float  # About how many nanoseconds a query's tiles take.
    recall: float


TOO_MUCH = Effort(math.inf, math.inf, 1.0)


def n_pilots(n_queries: int, recall: float) -> int:
    """How many of a batch to search exactly. Fewer would need a margin that costs it more."""
    n = max(0.7 * n_queries ** (2 / 3), FEWEST_PILOTS, 6 / (1 + TOLERANCE - recall))
    return int(min(n, MOST_PILOTS, n_queries / 3))


def least_effort(exact: Engine, file: InvertedFile, pilots: Pilots, k: int, asked: float) -> Effort:
    """The least at which queries like the pilots find the share `asked` of their k nearest."""
    if 4 * k > np.count_nonzero(pilots.groups != HIDDEN) or not len(pilots.left_out):
        return TOO_MUCH
    owners, points = _nearest(exact, pilots, k)
    cells, n_near = file.cells()[points], np.bincount(owners, minlength=len(pilots.left_out))
    code_keys = file.code_keys(file.grid.encode(as_queries(pilots.rows, file.norm)))

    def recalls(effort: float) -> np.ndarray:
        found = np.bincount(
            owners, reads(file.route(code_keys, effort), owners, cells), len(n_near)
        )
        return found[n_near > 0] / n_near[n_near > 0]

    effort = _least(lambda effort: _is_enough(recalls(effort), asked))
    if effort == math.inf:
        return TOO_MUCH
    scanning = file.scanning_of(file.route(code_keys, effort))
    return Effort(effort, scanning, float(recalls(effort).mean()))


def _nearest(exact: Engine, pilots: Pilots, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a pilot and one of its k nearest points. One with very many ties has none."""
    rows, left_out, groups = pilots
    arranged, request = exact.arrange(groups), Request(k, 1.0, False, room=4 * k + 128)

    def find(part: slice) -> tuple[np.ndarray, np.ndarray]:
        mask = Mask(arranged, left_out[part], np.full(part.stop - part.start, NO_LIMIT))
        starts, points, _, _ = exact.find(rows[part], mask, request)
        owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
        first = np.arange(starts[-1]) - starts[owners] < k
        return owners[first] + part.start, points[: starts[-1]][first]

    size = threads.task_size(len(left_out), exact.cost(k), exact.least_batch)
    owners, points = zip(*threads.each(find, threads.slices(len(left_out), size)), strict=True)
    return np.concatenate(owners), np.concatenate(points)


def _is_enough(recalls: np.ndarray, asked: float) -> bool:
    """Whether pilots with these recalls show that other queries will reach the one asked for."""
    if (n := len(recalls)) < FEWEST_PILOTS // 2:
        return False
    # Queries that miss everything may be too rare to be among the pilots, so allow for one more.
    error = math.sqrt(recalls.var() / n + 1 / n**2)
    return bool(recalls.mean() >= asked + max(0, STANDARD_ERRORS * error - TOLERANCE))


def _least(is_enough: Callable[[float], bool]) -> float:
    """The least effort that is enough, to within 2%, or inf if none is."""
    low, high, enough = 2.0**-2, 2.0**30, math.inf
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        if is_enough(middle):
            high = enough = middle
        else:
            low = middle
    return enough
