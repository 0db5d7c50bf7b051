"""Choose the blend, and say honestly how well it does.

Learning and picking would both flatter a left-out score, so both are kept from the row being
scored. Its neighbours are found in spaces that were learned without its fold, and its answer comes
from a blend that was picked without it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto import ensemble
from nearkin.auto.blend import Option, Part, SpaceIndex
from nearkin.auto.examples import Examples
from nearkin.auto.folds import HUGE, MOST_HELD_OUT, Fold, split
from nearkin.auto.importance import importances
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import SPACES, SPACES_FOR_TEXT, Space, TrainingSet
from nearkin.search import LeftOut, threads
from nearkin.tables import Features, Role

KS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 70, 100, 150, 220, 330)
"""The ladder of ks. It stops at 100, or at the square root of the rows if that is more."""
EVEN_KS = (3, 5, 10, 20, 45, 100, 220)
"""Equal votes are tried too. They suit embeddings, whose neighbours are all about as far."""
CLASS_TRENDS = (Option(30, noise=0.04), Option(30, noise=0.4))
NUMBER_TRENDS = (Option(60, noise=0.04, slope=4.0), Option(60, noise=0.4, slope=4.0))
"""A trend's cost is cubic in its k. Numbers gain more from trends than classes do."""
FEWEST_TO_LEARN = 8
"""With fewer rows than this outside a fold, no space is learned."""
TEXT_SHARE = 0.75
"""From this share of the features, a table is mostly text."""
SPACES_WHEN_HUGE = 2
"""Each space is a copy of the table, so a huge one keeps those that do best on a part of it."""
SIDE_BY_SIDE = 1 << 21
"""Up to so many cells, searches run side by side. A larger has all the threads, and the memory."""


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
    folds: NDArray[np.int8]
    """As in `Examples`."""


Candidate = Sequence[Space]
"""One kind of space, as learned for each fold; or once, if it owes nothing to the target."""


def choose(
    examples: Examples,
    scaler: RankScaler,
    features: Features,
    order: NDArray[np.int64],
    k: int | None,
) -> Choice:
    """The best blend for `examples`, whose features are taken in `order`. `k` may be fixed."""
    folds = split(examples)
    whole = TrainingSet(examples, scaler, features, order, Fold(np.arange(len(examples.y))))
    training = [TrainingSet(examples, scaler, features, order, fold) for fold in folds]
    learnable = min(len(fold.training) for fold in folds) >= FEWEST_TO_LEARN
    candidates: list[Candidate] = [
        kind.learn_folds(training) if kind.supervised else [kind.learn(whole)]
        for kind in (SPACES_FOR_TEXT if _is_mostly_text(whole) else SPACES)
        if kind.suits(whole) and (learnable or not kind.supervised)
    ]
    found = importances(training)
    del training

    asked = [fold.held_out for fold in folds]
    rows, fair = np.concatenate(asked), np.concatenate([fold.fair for fold in folds])
    if len(examples.y) > HUGE:
        candidates = _shortlist(candidates, asked, examples, scaler, k)
    options, answers = _try(candidates, asked, examples, scaler, k)
    shares, blended = ensemble.cross_fit(answers, examples.take(rows))

    used = [i for i in np.argsort(-shares.sum(axis=1), kind="stable") if shares[i].any()]
    spaces = [type(candidates[i][0]).final(candidates[i], whole) for i in used]
    parts = [_part(space, options, shares[i]) for space, i in zip(spaces, used, strict=True)]
    ks = np.array([option.k for option in options if option == Option(option.k)])
    votes, fold_of = answers[fair, used[0], : len(ks)], np.full(len(examples.y), -1, np.int8)
    fold_of[rows] = np.arange(len(folds)).repeat([len(some) for some in asked])
    return Choice(parts, rows[fair], blended[fair], ks, votes, found, fold_of)


def _is_mostly_text(training: TrainingSet) -> bool:
    """Whether a large table's features nearly all come from columns that have effects."""
    features = training.features
    learned, dates = (features.sources[features.are(role)] for role in (Role.EFFECT, Role.TIME))
    share = np.isin(features.sources, np.setdiff1d(learned, dates)).mean()
    return len(training.examples.y) > MOST_HELD_OUT and share >= TEXT_SHARE


def _shortlist(
    candidates: list[Candidate],
    asked: list[NDArray],
    examples: Examples,
    scaler: RankScaler,
    k: int | None,
) -> list[Candidate]:
    """The few candidates that blend best when only the first rows vote."""
    rows = np.union1d(np.arange(HUGE // 2), np.concatenate(asked))
    pool, asked = examples.take(rows), [rows.searchsorted(some) for some in asked]
    if pool.most_neighbours() < (k or 1):  # those rows happen to be nearly all one group
        return candidates
    _, answers = _try(candidates, asked, pool, scaler, k)
    shares = ensemble.pick(answers, pool.take(np.concatenate(asked)), SPACES_WHEN_HUGE)
    return [candidates[i] for i in np.flatnonzero(shares.any(axis=1))]


def _options(examples: Examples, k: int | None) -> list[Option]:
    """The tapered votes by rising k, then the other options."""
    if k is not None:
        return [Option(k), Option(k, "uniform")]
    most = min(examples.most_neighbours(), max(100, np.sqrt(len(examples.y))))
    options = [Option(k) for k in KS if k <= most]
    # Weights tell a trend which rows to trust, but it cannot make a class more common.
    if examples.row_weights is None or not examples.n_classes:
        trends = CLASS_TRENDS if examples.n_classes else NUMBER_TRENDS
        options += [trend._replace(k=min(trend.k, options[-1].k)) for trend in trends]
    options += [Option(k, "uniform") for k in EVEN_KS if k <= most]
    return options


def _try(
    candidates: list[Candidate],
    asked: list[NDArray],
    examples: Examples,
    scaler: RankScaler,
    k: int | None,
) -> tuple[list[Option], NDArray[np.float32]]:
    """The options, and the (rows, candidates, options, columns) answers for each fold's rows."""
    options, rows = _options(examples, k), np.concatenate(asked)
    answers = np.empty(
        (len(rows), len(candidates), len(options), examples.n_classes or 2), np.float32
    )
    ends = np.cumsum([0, *map(len, asked)])

    def ask(job: tuple[int, int]) -> None:
        i, fold = job
        part = slice(*ends[fold : fold + 2]) if len(candidates[i]) > 1 else slice(None)
        index = SpaceIndex(candidates[i][fold], examples, scaler)
        answers[part, i] = index.ask(LeftOut(rows[part], examples.groups), options)

    jobs = [(i, fold) for i, spaces in enumerate(candidates) for fold in range(len(spaces))]
    for _ in (threads.each if examples.X.size <= SIDE_BY_SIDE else map)(ask, jobs):
        pass
    return options, answers


def _part(space: Space, options: list[Option], shares: NDArray) -> Part:
    picked = [i for i in np.argsort(-shares, kind="stable") if shares[i]]
    return Part(space, [options[i] for i in picked], shares[picked].tolist())
