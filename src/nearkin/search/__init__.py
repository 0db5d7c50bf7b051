"""Arrays in, neighbours out: exact, repeatable and fast.

An `Index` is made of three parts. The *store* holds identical rows once, as a *point*. The *metric*
checks rows and says what distance means. The *engine* finds the points near a query. Cheap
arithmetic only ever rules points out, under a proven bound, so the engine, the batch, the threads
and the processor leave no trace in the answer, a `Neighbourhood`.
"""

from nearkin.search import threads
from nearkin.search.copies import Copies
from nearkin.search.index import Index
from nearkin.search.mask import NO_GROUP, LeftOut, Visitors
from nearkin.search.metrics import Metric, Minkowski
from nearkin.search.neighbourhood import TIE, Neighbourhood, cut
from nearkin.search.projection import project

__all__ = [
    "NO_GROUP",
    "TIE",
    "Copies",
    "Index",
    "LeftOut",
    "Metric",
    "Minkowski",
    "Neighbourhood",
    "Visitors",
    "cut",
    "project",
    "threads",
]
