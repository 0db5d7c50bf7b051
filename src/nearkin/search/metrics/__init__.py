"""What distance means. A metric checks rows, and names the engine that can search them.

Importing a file registers its metrics, so a new one is a file here and a name in the import below.
"""

from nearkin.search.metrics import bits, coordinates, inner_product, missing, pairwise, precomputed  # noqa: F401
from nearkin.search.metrics.base import Metric
from nearkin.search.metrics.cells import check_cells
from nearkin.search.metrics.minkowski import Minkowski
from nearkin.search.metrics.missing import WITH_GAPS

__all__ = ["WITH_GAPS", "Metric", "Minkowski", "check_cells"]
