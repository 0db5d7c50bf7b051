"""Choose the engine that suits the points, by trying a few of them as queries.

The number of columns says little: 100 columns may lie along three directions, and one timestamp
column defeats a grid. Trials count work and not time, so the choice is repeatable. Whatever it is,
the answers are the same.
"""

import numpy as np

from nearkin.errors import InputError
from nearkin.search.distance import PANEL, Norm, Rows, measurable
from nearkin.search.engine import NO_LIMIT, Engine, Request
from nearkin.search.grid import sample_rows
from nearkin.search.plain import PlainScan
from nearkin.search.screen import Screen
from nearkin.search.tiles import HAS_BYTE_PRODUCTS
from nearkin.search.tree import Tree

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")

TRIAL = Request(k=10, limit=NO_LIMIT, stretch=1.0, beyond=False, room=84)
TRIAL_QUERIES = 24
TRIAL_TREE_POINTS = 8192  # A tree of more points is tried on a sample of this many.

# With this few columns a tree prunes well whatever the data.
FEW_COLUMNS = 6
# With this few cells even a tree that prunes nothing is quick, and building a screen would not pay.
FEW_CELLS = 2**15
# Up to here a tree may beat a screen that works: it does if a query visits at most so many panels.
SOME_COLUMNS, FEW_VISITS = 12, 40
# Where no screen works, a tree beats the plain scan if it skips all but this share of its panels.
SHARE_VISITED = 0.15
# A tree briefly takes 16 bytes a cell, so past this it is not worth the memory.
MOST_TREE_CELLS = 2**24
# With this few cells, words take so little longer than bytes that their finer grid always pays.
WORD_CELLS = 2**18


def choose_engine(points: Rows, norm: Norm, algorithm: str) -> Engine:
    """Build the kind of engine that `algorithm` names, or the one likely to be quickest."""
    if algorithm not in ALGORITHMS:
        raise InputError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if norm.cosine or algorithm == "brute":
        return _screen(points, norm) or PlainScan(points, norm)
    n_columns, n_cells = points.values.shape[1], points.values.size
    if algorithm != "auto" or n_columns <= FEW_COLUMNS or n_cells <= FEW_CELLS:
        return Tree(points, norm)
    if n_columns <= SOME_COLUMNS and (tree := _tree(points, norm, FEW_VISITS)):
        return tree
    if screen := _screen(points, norm):
        return screen
    if n_cells > MOST_TREE_CELLS:
        return PlainScan(points, norm)
    visits = SHARE_VISITED * min(len(points.values), TRIAL_TREE_POINTS) / PANEL
    return _tree(points, norm, visits) or PlainScan(points, norm)


def _tree(points: Rows, norm: Norm, most_visits: float) -> Tree | None:
    """A tree, if a query visits few enough of its panels."""
    n = len(points.values)
    tree = Tree(points.take(sample_rows(n, TRIAL_TREE_POINTS)), norm)
    if tree.visits(_trial_queries(points, norm), TRIAL) > most_visits:
        return None
    return tree if n <= TRIAL_TREE_POINTS else Tree(points, norm)


def _screen(points: Rows, norm: Norm) -> Screen | None:
    """The coarsest screen that leaves few points to measure, if any does."""
    if norm.p not in (1, 2):
        return None
    queries = _trial_queries(points, norm)
    if HAS_BYTE_PRODUCTS and points.values.size > WORD_CELLS:
        screen = Screen(points, norm, in_bytes=True)
        trial = screen.trial(queries, TRIAL)
        # Words would double the scanning, and at best save the measuring.
        if not trial.lost and trial.measuring < trial.scanning + trial.unavoidable:
            return screen
        del screen
    screen = Screen(points, norm, in_bytes=False)
    return screen if screen.trial(queries, TRIAL).lost < TRIAL_QUERIES / 2 else None


def _trial_queries(points: Rows, norm: Norm) -> Rows:
    rows = points.values[sample_rows(len(points.values), TRIAL_QUERIES)]
    return measurable(rows.astype(np.float64), norm)
