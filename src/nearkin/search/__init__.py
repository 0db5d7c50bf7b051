"""Arrays in, neighbours out: exact, repeatable and fast.

An `Index` stores identical rows once and hands the distinct *points* to one of three engines: a
k-d tree, a scan that screens in small integers, or a plain scan. Cheap arithmetic only ever rules
points out, under a proven bound. Every reported distance comes from `distance`, so the engine, the
batch, the threads and the processor leave no trace in the answer, a `Neighbourhood`.
"""

from nearkin.search import threads
from nearkin.search.copies import Copies
from nearkin.search.index import Index
from nearkin.search.leaving_out import LeftOut, Visitors
from nearkin.search.metric import Metric
from nearkin.search.neighbourhood import NO_GROUP, TIE, Neighbourhood, cut
from nearkin.search.projection import project

__all__ = [
    "NO_GROUP",
    "TIE",
    "Copies",
    "Index",
    "LeftOut",
    "Metric",
    "Neighbourhood",
    "Visitors",
    "cut",
    "project",
    "threads",
]
