"""An explanation in the user's own terms: labels and cells as typed, and lines of the file."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nearkin.auto import Explanation
from nearkin.tables import Table


@dataclass(eq=False, repr=False)
class RowExplanation(Explanation):
    """An `Explanation` whose `query` and `neighbours` hold the cells as they were typed.

    Attributes
    ----------
    lines : ndarray of shape (neighbours,)
        Where each neighbour stands in the training file.
    unfamiliar : str or None
        The column most to blame, if the row lies beyond what the training rows span.
    """

    lines: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    unfamiliar: str | None = None


def in_the_users_terms(
    explanation: Explanation,
    query: dict[str, str],
    unfamiliar: str | None,
    training_rows: Table,
    classes: NDArray | None,
) -> RowExplanation:
    """Restate an estimator's explanation, whose classes are numbers and whose cells are encoded."""
    neighbours = training_rows.take(explanation.rows)
    restated = RowExplanation(**vars(explanation), lines=neighbours.lines, unfamiliar=unfamiliar)
    restated.query, restated.classes = query, classes
    restated.neighbours = [neighbours.row(place) for place in range(len(neighbours))]
    if classes is not None:
        restated.prediction = classes[explanation.prediction]
        restated.targets = classes[explanation.targets]
    return restated
