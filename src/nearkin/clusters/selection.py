"""Read the two curves. Each count is judged by itself, so no pick depends on the ends of the range.

Both curves have a best count even on noise. So a count is *clear* only if the rows also thin out
between every two of its clusters: see `gaps`.
"""

from typing import NamedTuple

import numpy as np

# Set on seeded blobs and noise. On noise, the sharpest bend is under 3 about 95 times in 100; at
# the true count of blobs 8 deviations apart it is over 4 as often, and so is their gap.
SHARP = 3.0
SHARPNESS_TIMES_GAP = 5.0  # A sharper elbow needs less of a gap, which a few rows cannot show.
WIDE_GAP = 3.0  # What a count needs with no elbow to back it.
# Kaufman and Rousseeuw's bound for "no substantial structure". With many columns and few rows,
# k-means finds a gap in noise, but not this silhouette.
LEAST_SILHOUETTE = 0.25
# Where the drops are tiny, one unlucky k-means makes a sharp bend. Noise in many columns has such
# bends past a dozen clusters, at a silhouette of about 0.1 or less. Below this, no gap is waived.
FAINT_SILHOUETTE = 0.15


class Selection(NamedTuple):
    k: int | None
    elbow: int | None
    silhouette: int
    reason: str


def sharpness_of(inertias: np.ndarray) -> np.ndarray:
    """For counts from 1: the drop in log(sum of squares) into each, over the drop out of it.

    The first and the last have none, but a count that leaves no sum at all has infinity.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        drops = np.log(inertias[:-1] / inertias[1:])
        ratios = np.concatenate([[np.nan], drops[:-1] / drops[1:], [np.nan]])
    return np.where(inertias == 0, np.inf, ratios[: len(inertias)])


def select(
    ks: np.ndarray,
    sharpness: np.ndarray,
    scores: np.ndarray,
    seen_gaps: np.ndarray,
    gaps: np.ndarray,
) -> Selection:
    """The sharpest clear elbow, or else the clear count with the highest silhouette."""

    def highest(values: np.ndarray, among: np.ndarray) -> int | None:
        return int(ks[among][values[among].argmax()]) if among.any() else None

    needed = SHARPNESS_TIMES_GAP / np.maximum(sharpness, SHARP)
    needed[scores < FAINT_SILHOUETTE] = WIDE_GAP
    elbow = highest(sharpness, (sharpness >= SHARP) & (gaps > needed))
    best = int(ks[np.nanargmax(scores)])
    k = elbow or highest(scores, (scores >= LEAST_SILHOUETTE) & (gaps >= WIDE_GAP))
    is_discrete = bool(seen_gaps[ks == best] >= WIDE_GAP > gaps[ks == best])
    by_count = dict(zip(ks.tolist(), scores.tolist(), strict=True))
    return Selection(k, elbow, best, _reason(k, elbow, best, by_count, is_discrete))


def _reason(
    k: int | None, elbow: int | None, best: int, scores: dict[int, float], is_discrete: bool
) -> str:
    peak = f"the silhouette is highest at {best} ({scores[best]:.2f})"
    flaw = "clusters differ in one category alone" if is_discrete else "clusters run together"
    if k is None:
        fault = "which is too low" if scores[best] < LEAST_SILHOUETTE else f"where {flaw}"
        more = f" There may be more than {best}: try higher counts." * (best == max(scores))
        return f"No clear groups: the sum of squares has no clear elbow, and {peak}, {fault}.{more}"
    if elbow:
        if k == best:
            return f"Both methods agree: the sum of squares has an elbow at {k}, and {peak}."
        return (
            f"The sum of squares has a clear elbow at {k}, which decides, although {peak} "
            f"and is {scores[k]:.2f} at {k}."
        )
    if k == best:
        return f"There is no clear elbow, but {peak}, with a gap between every two clusters."
    return (
        f"There is no clear elbow, and {peak}, where {flaw}. Of the counts that "
        f"leave a gap between every two clusters, {k} scores best ({scores[k]:.2f})."
    )
