"""What the explorer's script is given: coordinates, from which it draws every map itself."""

from typing import Any

import numpy as np

from nearkin.model.projection import Axis, Projection
from nearkin.model.table_model import TableModel
from nearkin.reporting.facts import Summary
from nearkin.reporting.page.document import LONGEST_NAME, TIGHT_NAME, name
from nearkin.reporting.text import abridged

MOST_COLUMNS = 24
"""The columns on offer as axes. Each costs up to 40 kB."""
SHORTEST_SLIDER, LONGEST_SLIDER = 50, 180
"""The slider runs to twice the chosen k, within these. No k chosen on 2,000 rows is longer."""
UNANIMOUS = 0.98
"""Unless the model inferred its sharpness, the softmax starts by giving a unanimous vote this."""


def explorer(model: TableModel, summary: Summary) -> dict[str, Any]:
    """The rows, the axes, and where the controls start."""
    projection, posterior = Projection.of(model), summary["posterior"]
    axes = [*projection.columns[:MOST_COLUMNS], *(projection.blends or ())]
    axes += [axis for axis in projection.best if not any(axis is other for other in axes)]
    spare = max(1, len(projection.rows) - int(np.bincount(projection.groups).max()))
    most = min(int(np.clip(2 * summary["k"], SHORTEST_SLIDER, LONGEST_SLIDER)), spare)
    vote = "softmax" if posterior else "distance" if summary["weights"] == "distance" else "counted"
    return {
        "axes": list(map(_axis, axes, abridged([axis.name for axis in axes], LONGEST_NAME))),
        "pair": [[other is axis for other in axes].index(True) for axis in projection.best],
        "hasChoice": projection.blends is not None and bool(projection.columns),
        "targets": model.y_[projection.rows].tolist(),
        "unit": name(summary["named_by"]),
        "names": [*map(name, model.names(projection.rows).cells)],
        "groups": projection.groups.tolist(),
        "k": min(summary["k"], most),
        "most": most,
        "vote": vote,
        "beta": posterior["beta"] if posterior else _beta(len(summary["classes"] or [])),
        "isModel": (
            projection.blends is None
            # A date's calendar, a clock and a globe are not straight lines.
            and len(model.encoder_.features_.sources) == len(projection.columns)
            and len(projection.rows) == summary["n_rows"]
            and summary["k"] <= most
            and (summary["model"], summary["metric"]) == ("plain", "euclidean")
            and summary["weights"] in ("uniform", "distance")
        ),
    }


def _beta(n_classes: int) -> float:
    return round(4 * np.log(UNANIMOUS / (1 - UNANIMOUS) * max(1, n_classes - 1))) / 4


def _axis(axis: Axis, title: str) -> dict[str, Any]:
    return {
        "name": title,
        "kind": axis.kind,
        "values": axis.values.tolist(),
        "spread": axis.spread,
        "limits": axis.limits,
        "levels": abridged(axis.levels, LONGEST_NAME),
        "shortLevels": abridged(axis.levels, TIGHT_NAME // 2),
        "whole": np.count_nonzero(axis.values % 1) in (0, axis.blanks) and axis.kind != "blend",
        "blanks": axis.blanks,
    }
