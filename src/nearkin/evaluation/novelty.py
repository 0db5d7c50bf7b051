"""Novelty detection: how far a row lies beyond the training rows, and which column is to blame.

This owes nothing to a model's distance, which may well ignore the column that holds the typo. A row
is unfamiliar if a value lies far outside its column's range, if a category was never seen, or if
its values are each ordinary but no training row is near their combination.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.shuffle import chunks, content_order
from nearkin.search import Index, LeftOut, Metric, threads
from nearkin.storage.fields import stored
from nearkin.tables import Features, Role

LANDMARKS = 2000
"""The training rows that are kept to measure from: enough to outline a table, and quick to scan."""
CHECKED_CELLS = 1 << 22
"""Rows up to this many cells are measured too, and one far from every landmark becomes one."""
RANGE_MARGIN = 0.5
"""A value is unfamiliar this many of its column's ranges beyond either end."""
GAP_QUANTILE, GAP_MARGIN = 0.995, 1.5
"""A row is unfamiliar this many times further from the landmarks than nearly all landmarks are."""
UNSEEN_CATEGORY = 2.0
"""The score of a category that training never saw."""
FURTHEST = 1e15
"""Positions are cut off here, so that their squares stay finite."""


def rows_looked_at(n_features: int) -> int:
    """How many rows, in content order, `NoveltyDetector.of` measures."""
    return max(LANDMARKS, CHECKED_CELLS // n_features)


@stored("novelty")
class NoveltyDetector(NamedTuple):
    """The outline of a table of encoded rows. Distances are in units of each feature's range."""

    lows: NDArray[np.float64]
    ranges: NDArray[np.float64]
    landmarks: NDArray[np.float64]
    reach: float
    """The distance from the nearest landmark that scores 1."""

    @classmethod
    def of(cls, X: NDArray, features: Features) -> Self:
        """From the encoded training rows."""
        lows = X.min(axis=0).astype(np.float64)
        ranges = X.max(axis=0) - lows
        ranges[(ranges == 0) | features.are(Role.HASHED)] = 1
        ranges[features.are(Role.CYCLIC)] = np.inf  # a new date is always a new combination
        sample = content_order(X)[: rows_looked_at(X.shape[1])]
        landmarks, others = ((X[rows] - lows) / ranges for rows in np.split(sample, [LANDMARKS]))
        index = Index(landmarks, Metric.named())
        usual_gap = 0.0
        if len(landmarks) > 1:
            usual_gap = np.quantile(index.nearest(LeftOut(), 1)[0], GAP_QUANTILE)
        # Where rows are dense or repeated, the usual gap is too small to be worth a warning.
        reach = max(GAP_MARGIN * usual_gap, RANGE_MARGIN)
        if len(others):
            strays = others[index.nearest(others, 1)[0][:, 0] > reach]
            landmarks = np.vstack([landmarks, strays[:LANDMARKS]])
        return cls(lows, ranges, landmarks, float(reach))

    def spans(self, X: NDArray, features: Features) -> bool:
        """Whether these rows lie within the outline, so that it would serve for them too."""
        places = (X - self.lows) / self.ranges
        if (((places < 0) | (places > 1)) & ~features.prescaled).any():
            return False
        return bool(
            (Index(self.landmarks, Metric.named()).nearest(places, 1)[0] <= self.reach).all()
        )

    def unfamiliar(
        self,
        X: NDArray,
        features: Features,
        unseen: NDArray[np.bool_],
        blank: NDArray[np.bool_] | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each row's score, above 1 if it is unfamiliar, and the column most to blame.

        `unseen` marks the (rows, columns) cells whose category training never saw. The columns
        that `blank` marks were filled in, so they take no part in a row's combination.
        """
        landmarks = self.landmarks
        if blank is not None:
            landmarks = np.where(blank[features.sources], 0, landmarks)
        index = Index(landmarks, Metric.named())
        columns, firsts = np.unique(features.sources, return_index=True)
        scores, blamed = np.empty(len(X)), np.empty(len(X), np.int64)

        def judge(part: slice) -> None:
            places = ((X[part] - self.lows) / self.ranges).clip(-FURTHEST, FURTHEST)
            if blank is not None:
                places[:, blank[features.sources]] = 0
            beyond = np.where(features.prescaled, 0, np.maximum(-places, places - 1))
            outside = np.maximum.reduceat(beyond, firsts, axis=1) / RANGE_MARGIN
            alone = np.where(unseen[part, columns], UNSEEN_CATEGORY, outside)
            gaps, nearest = index.nearest(places, 1)
            apart = np.add.reduceat((places - landmarks[nearest[:, 0]]) ** 2, firsts, axis=1)
            worst = alone.max(axis=1)
            scores[part] = np.maximum(worst, gaps[:, 0] / self.reach)
            blamed[part] = columns[np.where(worst > 1, alone.argmax(axis=1), apart.argmax(axis=1))]

        for _ in threads.each(judge, chunks(*X.shape)):
            pass
        return scores, blamed
