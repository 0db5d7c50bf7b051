"""Choose the engine that suits the points."""

from nearkin.search.distance import Norm, Rows
from nearkin.search.engine import Engine
from nearkin.search.plain import PlainScan
from nearkin.search.tree import Tree

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")


def choose_engine(points: Rows, norm: Norm, algorithm: str) -> Engine:
    """Build the engine that `algorithm` names, or the one likely to be quickest."""
    if algorithm in ("bytes", "words") and norm.p in (1, 2):
        from nearkin.search.screen import Screen

        return Screen(points, norm, algorithm == "bytes")
    if algorithm in ("bytes", "words"):
        algorithm = "brute"
    if algorithm not in ALGORITHMS:
        raise ValueError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if norm.cosine or algorithm == "brute":
        return PlainScan(points, norm)
    return Tree(points, norm)
