"""The kernels that count a batch: one pass over a query's entries serves every k.

At a given k the entries fall into three runs: those *inside* the k-th distance, which vote in
full; those *tied* with it, which share the votes that are left; and the rest. The inside run only
grows with k, so its targets are kept as running sums.

Tapered weights (1 - d/h)^2 change with k, because the horizon h does. With u = 1 - d/h, a new
horizon h' turns u into a + b u, where b = h/h' and a = 1 - b. So the running sums of v, v u and
v u^2 (the *moments* of the targets v) move to the new horizon by adding terms of one sign: nothing
cancels or overflows. Other weights have no horizon, which is h = infinity and u = 1.

Both kernels take the same description of a batch:

    starts      (queries + 1,) the entries of each query
    distances   (entries,) ascending within a query
    filled      (entries + 1,) the number of training rows before each entry
    strengths   (entries,) the weight of one row of the entry, before tapering
    beyond      (queries,) the first distance past the last entry; read only if `tapered`
    fair        whether tied entries share; if not, each entry is one row and the first k vote
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.search import TIE
from nearkin.search.neighbourhood import last_tie
from nearkin.search.simd.jit import inline, kernel

# The rows of `count`'s float scratch. PLAIN, LINEAR and SQUARE are the inside run's moments.
PLAIN, LINEAR, SQUARE, TIED, CLOSENESS, BEST, UNKEPT, N_SUMS = range(8)
# The rows of its integer scratch: the last query to meet each column, then three lists of columns.
MET_BY, MET, RIVALS, RUNNING, N_LISTS = range(5)

NUDGE = 1 + np.finfo(np.float64).eps
"""The least factor that lifts a winner's share above an equal one."""
NEAREST_APART = 1e-280
"""Stands for distance 0 in vote/distance: such rows outweigh all others, yet sum finitely."""


@inline
def _runs(
    distances: NDArray, filled: NDArray, first: int, end: int, k: int, at: tuple[int, int, int]
) -> tuple[int, int, int]:
    """Advance `at` to: the entry with the k-th row, and the bounds of the entries tied with it."""
    kth, inside, past = at
    while kth < end and filled[kth + 1] - filled[first] < k:
        kth += 1
    if kth == end:
        return end, end, end
    while last_tie(distances[inside]) < distances[kth]:
        inside += 1
    past = max(past, kth + 1)
    while past < end and distances[past] <= last_tie(distances[kth]):
        past += 1
    return kth, inside, past


@inline
def _full_and_shared(
    filled: NDArray, first: int, k: int, at: tuple[int, int, int], fair: bool
) -> tuple[int, int, float]:
    """Where the full votes end, where the shared ones end, and the portion each of those gets."""
    kth, inside, past = at
    if filled[past] - filled[first] <= k:
        return past, past, 0.0
    if not fair:
        return kth + 1, kth + 1, 0.0
    return inside, past, (k - (filled[inside] - filled[first])) / (filled[past] - filled[inside])


@inline
def _taper(distance: float, horizon: float) -> float:
    return 1.0 if horizon == np.inf else (horizon - distance) / horizon


@inline
def _add(targets: tuple, row: int, vote: float, sums: NDArray) -> None:
    starts, columns, values = targets
    for cell in range(starts[row], starts[row + 1]):
        sums[columns[cell]] += vote * values[cell]


@inline
def _meet(targets: tuple, row: int, query: int, lists: NDArray, n_met: int) -> int:
    """List the row's columns that are new to this query. Only listed columns cost any work."""
    starts, columns, _ = targets
    for cell in range(starts[row], starts[row + 1]):
        if lists[MET_BY, columns[cell]] != query + 1:
            lists[MET_BY, columns[cell]] = query + 1
            lists[MET, n_met] = columns[cell]
            n_met += 1
    return n_met


@inline
def _clear(sums: NDArray, columns: NDArray) -> None:
    for column in columns:
        sums[column] = 0.0


@inline
def _move_horizon(sums: NDArray, columns: NDArray, old: float, new: float) -> None:
    a, b = _taper(old, new), old / new
    for c in columns:
        sums[SQUARE, c] = (
            a * (a * sums[PLAIN, c] + 2 * b * sums[LINEAR, c]) + b * b * sums[SQUARE, c]
        )
        sums[LINEAR, c] = a * sums[PLAIN, c] + b * sums[LINEAR, c]


@inline
def _leaders(
    columns: NDArray, score: NDArray, output_of: NDArray, best: NDArray, out: NDArray
) -> int:
    """List in `out`, which may hold `columns`, those whose score ties with their output's best."""
    for c in columns:
        best[output_of[c]] = 0.0
    for c in columns:
        best[output_of[c]] = max(best[output_of[c]], score[c])
    n = 0
    for c in columns:
        out[n] = c
        n += score[c] * (1 + TIE) >= best[output_of[c]]
    return n


@inline
def _declare(
    leaders: NDArray, rivals: NDArray, output_of: NDArray, lift: float, means: NDArray, won: NDArray
) -> None:
    """The first of each output's leaders wins, and its share is lifted over those of its rivals."""
    for c in leaders:
        if won[output_of[c]] < 0 or c < won[output_of[c]]:
            won[output_of[c]] = c
    for c in rivals:
        winner = won[output_of[c]]
        if c != winner:
            means[winner] = max(means[winner], means[c] * lift)


@kernel
def count(
    starts: NDArray,
    distances: NDArray,
    filled: NDArray,
    strengths: NDArray,
    beyond: NDArray,
    fair: bool,
    tapered: bool,
    target_rows: NDArray,
    target_starts: NDArray,
    target_columns: NDArray,
    target_values: NDArray,
    output_of: NDArray,
    sizes: NDArray,
    ks: NDArray,
    sums: NDArray,
    lists: NDArray,
    means: NDArray,
    winners: NDArray,
) -> None:
    """Fill `means` (queries, ks, width) and `winners` (queries, ks, outputs) for ascending `ks`.

    `means` and the scratch, `sums` (N_SUMS, width + 1) and `lists` (N_LISTS, width + 1), start as
    zeros. Where no row votes the means are NaN and the winners -1. If `means` has no rows, only
    the winners are kept.
    """
    targets = (target_starts, target_columns, target_values)
    width, n_outputs = means.shape[2], winners.shape[2]
    for query in range(len(winners)):
        first, end = starts[query], starts[query + 1]
        lists[MET_BY, width], lists[MET, 0], n_met = query + 1, width, 1  # the weight comes first
        at, inside, past, horizon = (first, first, first), first, first, np.inf
        for j in range(len(ks)):
            at = _runs(distances, filled, first, end, ks[j], at)
            new_inside, new_past, portion = _full_and_shared(filled, first, ks[j], at, fair)
            for e in range(past, new_past):
                n_met = _meet(targets, target_rows[e], query, lists, n_met)
            met = lists[MET, :n_met]

            if tapered:
                new_horizon = distances[at[2]] if at[2] < end else beyond[query]
                if inside > first and new_horizon != horizon:
                    _move_horizon(sums, met, horizon, new_horizon)
                horizon = new_horizon
            for e in range(inside, new_inside):
                u = _taper(distances[e], horizon)
                _add(targets, target_rows[e], strengths[e] * u * u, sums[SQUARE])
                if tapered:
                    _add(targets, target_rows[e], strengths[e] * u, sums[LINEAR])
                    _add(targets, target_rows[e], strengths[e], sums[PLAIN])
            if portion > 0 and (new_inside != inside or new_past != past):
                _clear(sums[TIED], met)
                for e in range(new_inside, new_past):
                    vote = strengths[e] * _taper(distances[e], horizon) ** 2
                    _add(targets, target_rows[e], vote, sums[TIED])
            inside, past = new_inside, new_past

            mean, won = means[query, j] if len(means) else sums[UNKEPT], winners[query, j]
            for output in range(n_outputs):
                won[output] = -1
            total = sums[SQUARE, width] + portion * sums[TIED, width]
            if total == 0:
                for c in range(width):
                    mean[c] = np.nan
                continue
            top = second = 0.0
            leader = -1
            for c in met[1:]:
                mean[c] = share = (sums[SQUARE, c] + portion * sums[TIED, c]) / total
                leader = c if share > top else leader
                top, second = max(top, share), max(second, min(top, share))
            if n_outputs == 0:
                continue
            if n_outputs == 1 and second * (1 + TIE) < top:  # as in nearly every vote
                won[0] = leader
                continue

            best, rivals, running = sums[BEST], lists[RIVALS], lists[RUNNING]
            leaders = rivals = rivals[: _leaders(met[1:], mean, output_of, best, rivals)]
            if fair and len(rivals) > n_outputs:
                _clear(sums[CLOSENESS], met)
                zero = 2 * min(distances[first], 0.0)  # Negative distances are moved above 0.
                for e in range(first, past):
                    vote = strengths[e] * _taper(distances[e], horizon) ** 2
                    vote *= 1.0 if e < inside else portion
                    _add(
                        targets,
                        target_rows[e],
                        vote / max(distances[e] - zero, NEAREST_APART),
                        sums[CLOSENESS],
                    )
                leaders = running[: _leaders(rivals, sums[CLOSENESS], output_of, best, running)]
                leaders = running[: _leaders(leaders, sizes, output_of, best, running)]
            _declare(leaders, rivals, output_of, NUDGE if fair else 1.0, mean, won)
        for row in range(TIED + 1):
            _clear(sums[row], lists[MET, :n_met])


@kernel
def apportion(
    starts: NDArray,
    distances: NDArray,
    filled: NDArray,
    strengths: NDArray,
    beyond: NDArray,
    fair: bool,
    tapered: bool,
    k: int,
    votes: NDArray,
) -> None:
    """Fill `votes` (entries,), which starts as zeros, with the vote of one row of each entry."""
    for query in range(len(starts) - 1):
        first, end = starts[query], starts[query + 1]
        at = _runs(distances, filled, first, end, k, (first, first, first))
        inside, past, portion = _full_and_shared(filled, first, k, at, fair)
        horizon = np.inf
        if tapered:
            horizon = distances[at[2]] if at[2] < end else beyond[query]
        for e in range(first, past):
            votes[e] = strengths[e] * _taper(distances[e], horizon) ** 2
            votes[e] *= 1.0 if e < inside else portion
