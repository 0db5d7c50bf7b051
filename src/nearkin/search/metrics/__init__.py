"""Every other distance, and sparse rows. Each is one more `Index`, so the one vote serves it.

A distance that is Euclidean or cosine in other `coordinates` runs on the tuned search. The rest are
measured in bounded `blocks`: by SciPy if they are `rare`, by one kernel if cells are `missing`, or
not at all if they are `precomputed`. `sparse` rows are screened through their columns, and a few
rare metrics through `shortlists`.
"""

from nearkin.search.metrics.naming import build_index, metric_named
from nearkin.search.metrics.other import WITH_GAPS, OtherMetric, among, check_cells

__all__ = ["WITH_GAPS", "OtherMetric", "among", "build_index", "check_cells", "metric_named"]
