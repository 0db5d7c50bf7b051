"""Choose the blend, and say honestly how well it does.

Learning and picking would both flatter a left-out score, so both are kept from the row being
scored. Its neighbours are found in spaces that were learned without its fold, and its answer comes
from a blend that was picked without it.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.blend import Option, Part, SpaceIndex
from nearkin.auto.ensemble import pick
from nearkin.auto.examples import Examples
from nearkin.auto.nca import VOTERS, importances
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import SPACES, Space, TrainingSet, WeightedSpace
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
MOST_TO_LEARN, MOST_HELD_OUT = 9000, 3000
"""A table with more rows than the first is learned from that many, and scored on other rows."""
MOST_ANSWER_CELLS, FEWEST_HELD_OUT = 1 << 18, 200
"""With many classes there are fewer held-out rows, to bound the (rows x classes) of each option."""
MOST_TO_BLEND = 100_000
"""A larger table gets one space, picked on this many rows, since each space is a copy of it."""


class Choice(NamedTuple):
    parts: list[Part]
    held_out: NDArray[np.int64]
    """The examples that were left out to make the choice."""
    answers: NDArray[np.float64]
    """(rows, columns) their cross-fitted answers."""
    ks: NDArray[np.int64]
    votes: NDArray[np.float32]
    """(rows, ks, columns) their plain votes in the main space."""
    importances: NDArray[np.float64]


class _Fold(NamedTuple):
    held_out: NDArray[np.int64]
    spaces: list[Space]
    """Learned without those rows."""


def choose(examples: Examples, scaler: RankScaler, sources: NDArray, k: int | None) -> Choice:
    """The best blend for `examples`. Feature j comes from column `sources[j]`; `k` may be fixed."""
    pool = examples.take(slice(MOST_TO_BLEND))
    if pool.most_neighbours() < (k or 1):  # the sample happens to be nearly all one group
        pool = examples
    whole = TrainingSet(pool, scaler, sources)
    fixed = [kind.learn(whole) for kind in SPACES if not kind.supervised and kind.suits(whole)]
    is_large = len(pool.y) < len(examples.y)
    learned, folds = _learn(pool, scaler, sources, narrow=is_large)
    held_out = np.concatenate([fold.held_out for fold in folds])
    spaces = fixed + learned
    candidates = [[(space, held_out)] for space in fixed]
    candidates += [[(fold.spaces[i], fold.held_out) for fold in folds] for i in range(len(learned))]

    options, answers = _try(candidates, pool, scaler, k)
    if is_large:
        best = int(pick(answers, pool.take(held_out))[0].reshape(len(spaces), -1).sum(1).argmax())
        spaces = [spaces[best]]
        del answers  # room for the full index
        options, answers = _try([candidates[best]], examples, scaler, k)

    shares, cross_fitted = pick(answers, pool.take(held_out))
    shares = shares.reshape(len(spaces), len(options))
    used = [i for i in np.argsort(-shares.sum(axis=1), kind="stable") if shares[i].any()]
    parts = [_part(spaces[i], options, shares[i]) for i in used]
    ks = np.array([option.k for option in options if option == Option(option.k)])
    votes = answers[:, used[0] * len(options) :][:, : len(ks)]
    weighted = next((s for s in learned if isinstance(s, WeightedSpace)), cast(Any, fixed[0]))
    sample = pool.take(slice(VOTERS))
    sample = sample._replace(X=weighted.place(sample.X, scaler))
    importance = np.zeros(sources.max() + 1)
    found = importances(sample, sources[weighted.features])
    importance[: len(found)] = found
    return Choice(parts, held_out, cross_fitted, ks, votes, importance)


def _learn(
    examples: Examples, scaler: RankScaler, sources: NDArray, *, narrow: bool
) -> tuple[list[Space], list[_Fold]]:
    """The learned spaces to keep, and the folds on which to try them."""
    n = len(examples.y)
    fold_of = deal(n, examples.groups, FOLDS)
    most_held_out = max(FEWEST_HELD_OUT, MOST_ANSWER_CELLS // (examples.n_classes or 1))
    if n > min(MOST_TO_LEARN, most_held_out):
        # With rows to spare, one fold is enough, and the spaces that it tries are the ones kept.
        asked, others = _sample(fold_of == 0, examples.groups, min(MOST_HELD_OUT, most_held_out))
        held_out, training_rows = [asked], [others[:MOST_TO_LEARN]]
    else:
        held_out = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
        training_rows = [*(np.setdiff1d(np.arange(n), rows) for rows in held_out), np.arange(n)]
    if min(map(len, training_rows)) < FEWEST_TO_LEARN:
        return [], [_Fold(rows, []) for rows in held_out]

    def learn(rows: NDArray) -> list[Space]:
        training = TrainingSet(examples.take(rows), scaler, sources, narrow)
        return [kind.learn(training) for kind in SPACES if kind.supervised and kind.suits(training)]

    spaces = list(threads.each(learn, training_rows))
    return spaces[-1], list(map(_Fold, held_out, spaces))


def _sample(in_fold: NDArray, groups: NDArray | None, most: int) -> tuple[NDArray, NDArray]:
    """At most so many held-out rows, and the rows that share no group with them."""
    if groups is not None:
        # A fold has all of a large group or none of it. The leading rows have its fair share.
        held_out = np.arange(min(most, len(groups) // FOLDS))
        others = np.flatnonzero(~np.isin(groups, groups[held_out]))
        if len(others) >= len(held_out):
            return held_out, others
    return np.flatnonzero(in_fold)[:most], np.flatnonzero(~in_fold)


def _options(examples: Examples, k: int | None) -> list[Option]:
    """The tapered votes by rising k, then the other options."""
    if k is not None:
        return [Option(k), Option(k, "uniform")]
    most = min(examples.most_neighbours(), max(100, np.sqrt(len(examples.y))))
    options = [Option(k) for k in KS if k <= most]
    if examples.row_weights is None:  # a trend estimates the shares as they are, unweighted
        trends = CLASS_TRENDS if examples.n_classes else NUMBER_TRENDS
        options += [trend._replace(k=min(trend.k, options[-1].k)) for trend in trends]
    options += [Option(k, "uniform") for k in EVEN_KS if k <= most]
    return options


def _try(
    candidates: list[list[tuple[Space, NDArray]]],
    examples: Examples,
    scaler: RankScaler,
    k: int | None,
) -> tuple[list[Option], NDArray[np.float32]]:
    """The options, and the (rows, candidates x options, columns) left-out answers.

    A candidate is one kind of space, as (space, rows) pairs that cover the held-out rows in order.
    """
    options = _options(examples, k)

    def ask(pair: tuple[Space, NDArray]) -> NDArray[np.float32]:
        space, held_out = pair
        index = SpaceIndex(space, examples, scaler)
        return index.ask(LeftOut(held_out, examples.groups), options).astype(np.float32)

    # Small searches run side by side. A large one has all the threads, and all the memory.
    each = threads.each if len(examples.y) <= MOST_TO_LEARN else map
    asked = each(ask, [pair for candidate in candidates for pair in candidate])
    return options, np.hstack(
        [np.concatenate([next(asked) for _ in candidate]) for candidate in candidates]
    )


def _part(space: Space, options: list[Option], shares: NDArray) -> Part:
    picked = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
    return Part(space, [options[i] for i in picked], shares[picked].tolist())
