"""Several engines as one, each holding some of the points."""

import functools
from typing import Any, NamedTuple

import numpy as np

from nearkin.search.engines.base import Engine, Found, Request
from nearkin.search.mask import Mask
from nearkin.search.simd.jit import kernel
from nearkin.search.simd.vector import get, put


class Segment(NamedTuple):
    """An engine for some of the points."""

    engine: Engine
    points: np.ndarray | int  # Their ascending numbers, or the first of a run.
    groups: np.ndarray  # Its `Mask.groups`.


class Joined(Engine):
    """Searches ascending segments in turn, each under the limits that those before it have set."""

    name = "joined"

    def __init__(self, segments: list[Segment]) -> None:
        self._segments, self.least_batch = segments, segments[0].engine.least_batch

    def cost(self, k: int) -> float:
        return sum(segment.engine.cost(k) for segment in self._segments)

    def homes(self, queries: np.ndarray) -> np.ndarray | None:
        return self._segments[0].engine.homes(queries)

    def find(self, queries: Any, mask: Mask, request: Request) -> Found:
        answers = []
        for engine, points, groups in self._segments:
            found = engine.find(queries, mask._replace(groups=groups), request)
            listed = found.points[: found.starts[-1]]
            listed[:] = points + listed if isinstance(points, int) else points[listed]
            answers.append(found)
        return functools.reduce(_merged, answers)


def _merged(first: Found, second: Found) -> Found:
    starts, crowded = np.zeros_like(first.starts), first.crowded | second.crowded
    n = first.starts[-1] + second.starts[-1]
    merged = Found(starts, np.empty(n, np.int64), np.empty(n), crowded)
    _merge(first, second, merged)
    return merged


@kernel
def _merge(first: Found, second: Found, merged: Found) -> None:
    """At equal distances, the points of `first` come first."""
    at = 0
    for query in range(len(merged.crowded)):
        if not merged.crowded[query]:
            i, i_end = first.starts[query], first.starts[query + 1]
            j, j_end = second.starts[query], second.starts[query + 1]
            while i < i_end or j < j_end:
                if j == j_end or (
                    i < i_end and get(first.distances, i) <= get(second.distances, j)
                ):
                    point, distance, i = get(first.points, i), get(first.distances, i), i + 1
                else:
                    point, distance, j = get(second.points, j), get(second.distances, j), j + 1
                put(merged.points, at, point)
                put(merged.distances, at, distance)
                at += 1
        merged.starts[query + 1] = at
