"""Choose the blend, and say honestly how well it does.

Learning and picking would both flatter a left-out score, so both are kept from the row being
scored. Its neighbours are found in spaces that were learned without its fold, and its answer comes
from a blend that was picked without it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.blend import Option, Panel, Part
from nearkin.auto.ensemble import pick
from nearkin.auto.examples import Examples
from nearkin.auto.nca import VOTERS, importances
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import Space, fixed_spaces, learned_spaces
from nearkin.evaluation.shuffle import deal
from nearkin.search import LeftOut, threads

KS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100, 150, 220, 330)
"""The ladder of ks. It stops at 100, or at the square root of the rows if that is more."""
EVEN_KS = (3, 5, 7, 10, 20, 45, 100)
"""Equal votes are tried too. They suit embeddings, whose neighbours are all about as far."""
CLASS_TRENDS = (Option(30, noise=0.04), Option(30, noise=0.4))
NUMBER_TRENDS = (
    Option(60, noise=0.04, slope=4.0),
    Option(60, noise=0.4, slope=4.0),
    Option(60, noise=0.1, slope=4.0, euclidean=True),
)
"""A trend's cost is cubic in its k. Numbers gain more from trends than classes do."""
FOLDS = 3
FEWEST_TO_LEARN = 8
"""With fewer rows than this outside a fold, no space is learned."""
MOST_TO_LEARN, MOST_PROBES = 9000, 3000
"""A table with more rows than the first is learned from that many, and probed with other rows."""
MOST_ANSWER_CELLS, FEWEST_PROBES = 1 << 18, 200
"""With many classes there are fewer probes, to bound the (probes x classes) of each option."""
MOST_TO_BLEND = 100_000
"""A larger table gets one space, picked on this many rows, since each space is a copy of it."""


class Choice(NamedTuple):
    parts: list[Part]
    probes: NDArray[np.int64]
    """The examples that were left out to make the choice."""
    answers: NDArray[np.float64]
    """(probes, columns) their honest answers."""
    ks: NDArray[np.int64]
    votes: NDArray[np.float32]
    """(probes, ks, columns) their plain votes in the main space."""
    importances: NDArray[np.float64]


class _Fold(NamedTuple):
    probes: NDArray[np.int64]
    spaces: list[Space]
    """Learned without those probes."""


def choose(examples: Examples, warp: RankScaler, sources: NDArray, k: int | None) -> Choice:
    """The best blend for `examples`. Feature j comes from column `sources[j]`; `k` may be fixed."""
    pool = examples.take(slice(MOST_TO_BLEND))
    if pool.most_neighbours() < (k or 1):  # the sample happens to be nearly all one group
        pool = examples
    fixed = fixed_spaces(warp, sources)
    is_large = len(pool.y) < len(examples.y)
    learned, folds = _learn(pool, warp, sources, lean=is_large)
    probes = np.concatenate([fold.probes for fold in folds])
    spaces = fixed + learned
    trials = [[(space, probes)] for space in fixed]
    trials += [[(fold.spaces[i], fold.probes) for fold in folds] for i in range(len(learned))]

    options, answers = _try(trials, pool, warp, k)
    if is_large:
        best = int(pick(answers, pool.take(probes))[0].reshape(len(spaces), -1).sum(1).argmax())
        spaces = [spaces[best]]
        del answers  # room for the full index
        options, answers = _try([trials[best]], examples, warp, k)

    shares, honest = pick(answers, pool.take(probes))
    shares = shares.reshape(len(spaces), len(options))
    used = [i for i in np.argsort(-shares.sum(axis=1), kind="stable") if shares[i].any()]
    parts = [_part(spaces[i], options, shares[i]) for i in used]
    ks = np.array([option.k for option in options if option == Option(option.k)])
    votes = answers[:, used[0] * len(options) :][:, : len(ks)]
    weighted = (learned or fixed)[0]
    judges = pool.take(slice(VOTERS))
    judges = judges._replace(X=weighted.place(judges.X, warp))
    importance = np.zeros(sources.max() + 1)
    found = importances(judges, sources[weighted.features])
    importance[: len(found)] = found
    return Choice(parts, probes, honest, ks, votes, importance)


def _learn(
    examples: Examples, warp: RankScaler, sources: NDArray, *, lean: bool
) -> tuple[list[Space], list[_Fold]]:
    """The learned spaces to keep, and the folds on which to try them."""
    n = len(examples.y)
    fold_of = deal(n, examples.groups, FOLDS)
    most_probes = max(FEWEST_PROBES, MOST_ANSWER_CELLS // (examples.n_classes or 1))
    if n > min(MOST_TO_LEARN, most_probes):
        # With rows to spare, one fold is enough, and the spaces that it tries are the ones kept.
        asked, others = _sample(fold_of == 0, examples.groups, min(MOST_PROBES, most_probes))
        probes, lessons = [asked], [others[:MOST_TO_LEARN]]
    else:
        probes = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
        lessons = [*(np.setdiff1d(np.arange(n), rows) for rows in probes), np.arange(n)]
    if min(map(len, lessons)) < FEWEST_TO_LEARN:
        return [], [_Fold(rows, []) for rows in probes]

    def learn(rows: NDArray) -> list[Space]:
        return learned_spaces(examples.take(rows), warp, sources, lean)

    spaces = list(threads.each(learn, lessons))
    return spaces[-1], list(map(_Fold, probes, spaces))


def _sample(in_fold: NDArray, groups: NDArray | None, most: int) -> tuple[NDArray, NDArray]:
    """At most so many probes, and the rows that share no group with them."""
    if groups is not None:
        # A fold has all of a large group or none of it. The leading rows have its fair share.
        probes = np.arange(min(most, len(groups) // FOLDS))
        others = np.flatnonzero(~np.isin(groups, groups[probes]))
        if len(others) >= len(probes):
            return probes, others
    return np.flatnonzero(in_fold)[:most], np.flatnonzero(~in_fold)


def _options(examples: Examples, k: int | None) -> list[Option]:
    """The tapered votes by rising k, then the other options."""
    if k is not None:
        return [Option(k), Option(k, "uniform")]
    most = min(examples.most_neighbours(), max(100, np.sqrt(len(examples.y))))
    options = [Option(k) for k in KS if k <= most]
    if examples.class_factors is None:  # a trend estimates the shares as they are, unweighted
        trends = CLASS_TRENDS if examples.n_classes else NUMBER_TRENDS
        options += [trend._replace(k=min(trend.k, options[-1].k)) for trend in trends]
    options += [Option(k, "uniform") for k in EVEN_KS if k <= most]
    return options


def _try(
    trials: list[list[tuple[Space, NDArray]]], examples: Examples, warp: RankScaler, k: int | None
) -> tuple[list[Option], NDArray[np.float32]]:
    """The options, and the (probes, trials x options, columns) left-out answers.

    A trial is one kind of space, as (space, probes) pairs that together cover the probes in order.
    """
    options = _options(examples, k)

    def ask(pair: tuple[Space, NDArray]) -> NDArray[np.float32]:
        space, probes = pair
        panel = Panel(space, examples, warp)
        return panel.ask(LeftOut(probes, examples.groups), options).astype(np.float32)

    # Small searches run side by side. A large one has all the threads, and all the memory.
    each = threads.each if len(examples.y) <= MOST_TO_LEARN else map
    asked = each(ask, [pair for trial in trials for pair in trial])
    return options, np.hstack([np.concatenate([next(asked) for _ in trial]) for trial in trials])


def _part(space: Space, options: list[Option], shares: NDArray) -> Part:
    picked = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
    return Part(space, [options[i] for i in picked], shares[picked].tolist())
