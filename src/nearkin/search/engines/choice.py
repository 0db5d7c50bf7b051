"""Choose the engine that suits the points, by trying a few of them as queries.

The number of columns says little: 100 columns may lie along three directions, and one timestamp
column defeats a grid. Trials count work and not time, so the choice is repeatable. Whatever it is,
the answers are the same.
"""

from collections.abc import Callable
from functools import cache, partial

from nearkin.search.distance import PANEL, Norm, Rows, as_queries
from nearkin.search.engines.base import Engine, Request
from nearkin.search.engines.brute import BruteForce
from nearkin.search.engines.grid import sample_rows
from nearkin.search.engines.quantised import QuantisedScan
from nearkin.search.engines.tree import Tree
from nearkin.search.simd.tiles import HAS_BYTE_PRODUCTS

NO_LAYOUT = ""  # As an algorithm: an engine that takes no time to build.

TRIAL = Request(k=10, stretch=1.0, beyond=False, room=84)
TRIAL_QUERIES = 24
TRIAL_TREE_POINTS = 8192  # A tree of more points is tried on a sample of this many.

# With this few columns a tree prunes well whatever the data.
FEW_COLUMNS = 6
# With this few cells even a tree that prunes nothing is quick, and building a screen would not pay.
FEW_CELLS = 2**15
# Up to here a tree may beat a screen that works: it does if a query visits at most so many panels.
SOME_COLUMNS, FEW_VISITS = 12, 40
# Where no screen works, a tree beats brute force if it skips all but this share of its panels.
SHARE_VISITED = 0.15
# A tree briefly takes 16 bytes a cell, so past this it is not worth the memory.
MOST_TREE_CELLS = 2**24
# With this few cells, words take so little longer than bytes that their finer grid always pays.
WORD_CELLS = 2**18
# Setting a scan up takes as long as a tree needs to read this many cells. So a lone query of a
# smaller table goes to a tree, built when the first one comes.
LONE_CELLS = 2**18


def choose_engine(points: Rows, norm: Norm, algorithm: str) -> Engine:
    """The first of `algorithm`'s candidates that suits the points, or else brute force."""
    candidates = [] if algorithm == NO_LAYOUT else ALGORITHMS[algorithm]
    built = (candidate(points, norm) for candidate in candidates)
    engine = next(filter(None, built), None) or BruteForce(points, norm)
    if (
        isinstance(engine, QuantisedScan)
        and _suits_a_tree(points, norm)
        and points.values.size <= LONE_CELLS
    ):
        engine.alone = cache(partial(Tree, points, norm))
    return engine


def _suits_a_tree(points: Rows, norm: Norm) -> bool:
    return not norm.cosine and not len(points.lifts)


def _any_tree(points: Rows, norm: Norm) -> Tree | None:
    return Tree(points, norm) if _suits_a_tree(points, norm) else None


def _quick_tree(points: Rows, norm: Norm) -> Tree | None:
    """A tree, if it would beat even a screen that works."""
    n_columns = points.values.shape[1]
    if n_columns <= FEW_COLUMNS or points.values.size <= FEW_CELLS:
        return _any_tree(points, norm)
    return _tree(points, norm, FEW_VISITS) if n_columns <= SOME_COLUMNS else None


def _pruning_tree(points: Rows, norm: Norm) -> Tree | None:
    """A tree, if it would beat brute force."""
    visits = SHARE_VISITED * min(len(points.values), TRIAL_TREE_POINTS) / PANEL
    return _tree(points, norm, visits) if points.values.size <= MOST_TREE_CELLS else None


def _tree(points: Rows, norm: Norm, most_visits: float) -> Tree | None:
    """A tree, if a query visits few enough of its panels."""
    if not _suits_a_tree(points, norm):
        return None
    n = len(points.values)
    tree = Tree(points.take(sample_rows(n, TRIAL_TREE_POINTS)), norm)
    if tree.visits(_trial_queries(points, norm), TRIAL) > most_visits:
        return None
    return tree if n <= TRIAL_TREE_POINTS else Tree(points, norm)


def _quantised_scan(points: Rows, norm: Norm) -> QuantisedScan | None:
    """The coarsest screen that leaves few points to measure, if any does."""
    if norm.p not in (1, 2):
        return None
    queries = _trial_queries(points, norm)
    if HAS_BYTE_PRODUCTS and points.values.size > WORD_CELLS:
        screen = QuantisedScan(points, norm, in_bytes=True)
        trial = screen.trial(queries, TRIAL)
        # Words would double the scanning, and at best save the measuring.
        if not trial.lost and trial.measuring < trial.scanning + trial.unavoidable:
            return screen
        del screen
    screen = QuantisedScan(points, norm, in_bytes=False)
    return screen if screen.trial(queries, TRIAL).lost < TRIAL_QUERIES / 2 else None


def _trial_queries(points: Rows, norm: Norm) -> Rows:
    return as_queries(points.numbers[sample_rows(len(points.values), TRIAL_QUERIES)], norm)


ALGORITHMS: dict[str, list[Callable[[Rows, Norm], Engine | None]]] = {
    "auto": [_quick_tree, _quantised_scan, _pruning_tree],
    "kd_tree": [_any_tree, _quantised_scan],
    "ball_tree": [_any_tree, _quantised_scan],
    "brute": [_quantised_scan],
}
"""The engines to try for each `algorithm`, in order. One that does not suit gives None."""
