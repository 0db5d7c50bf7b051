"""The fitted model: a weighted mean of a few votes, taken in a few spaces.

An *answer* is a row of class shares, or a standardised number and the variance of the neighbours'.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto import kriging
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import Space
from nearkin.evaluation.shuffle import CHUNK_CELLS, chunks
from nearkin.search import Index, LeftOut, Metric, Neighbourhood, Visitors, threads
from nearkin.storage.fields import require, stored
from nearkin.voting import LabelledIndex, Shares, Weighting, tally

BATCH_CELLS = 1 << 23
"""Queries are answered in batches whose coordinates and answers have at most this many cells."""


@stored("blend_option")
class Option(NamedTuple):
    """One way to answer in a space: a vote of k rows, or a local trend (kriging) among them."""

    k: int
    weights: str = "tapered"
    noise: float = 0.0
    """The trend's, or 0 for the vote itself."""
    slope: float = 1.0
    euclidean: bool = False
    """Whether the trend measures so in any space. Only models of format 1 ask for it."""

    def check(self) -> None:
        require(ks=isinstance(self.k, int) and self.k > 0)
        require(trends=isinstance(self.noise, float) and isinstance(self.slope, float))


@stored("blend_part")
class Part(NamedTuple):
    """A space's part in a blend: the options taken in it, and the share of each."""

    space: Space
    options: list[Option]
    shares: list[float]


class SpaceIndex:
    """The training rows, placed in one space and indexed with their targets."""

    def __init__(self, space: Space, examples: Examples, scaler: RankScaler) -> None:
        self.space, self.examples, self._scaler = space, examples, scaler
        index = Index(self.place(examples.X), Metric.named(p=space.p))
        self.labelled = LabelledIndex(index, examples.encoded_targets())

    def place(self, X: NDArray) -> NDArray[np.float32]:
        return self.space.place(X, self._scaler)

    def placed(self, queries: NDArray | LeftOut) -> NDArray | LeftOut:
        """The queries as the index takes them. Training rows go where they would if unseen."""
        if not isinstance(queries, LeftOut):
            return self.place(queries)
        examples, groups = self.examples, queries.groups
        spaces = () if examples.folds is None else self.space.per_fold()
        if not isinstance(queries, Visitors):
            if not spaces:
                return queries
            rows, groups = _each(queries), np.arange(len(examples.y)) if groups is None else groups
            queries = Visitors(X=examples.X[rows], own=groups[rows], groups=groups)
        places = self.place(queries.X)
        if spaces:
            fold_of = np.full(1 + max(queries.groups.max(), queries.own.max()), -1)
            np.maximum.at(fold_of, queries.groups, np.asarray(examples.folds))
            for fold, space in enumerate(spaces):
                own = fold_of[queries.own] == fold
                places[own] = space.place(queries.X[own], self._scaler)
        return replace(queries, X=places)

    def coordinates(self, placed: NDArray | LeftOut, some: NDArray | slice) -> NDArray:
        """Those of some of the `placed` queries."""
        if isinstance(placed, LeftOut) and not isinstance(placed, Visitors):
            return self.labelled.index.training_rows(_each(placed)[some])
        return _each(placed)[some]

    def ask(self, queries: NDArray | LeftOut, options: Sequence[Option]) -> NDArray[np.float64]:
        """(queries, options, columns) answers, from one search. Arrays are encoded rows."""
        queries = self.placed(queries)
        ks = np.array([option.k for option in options])
        kinds = np.array([option.weights for option in options])
        trends = [i for i, option in enumerate(options) if option.noise]
        batch_of = self.labelled.batcher(queries)
        n_classes = self.examples.n_classes
        answers = np.empty((len(_each(queries)), len(options), n_classes or 2))

        def answer(near: Neighbourhood) -> None:
            batch, means = batch_of(near), np.empty((len(near.queries), *answers.shape[1:]))
            for kind in set(kinds.tolist()):
                ladder, at = np.unique(ks[kinds == kind], return_inverse=True)
                means[:, kinds == kind] = tally(batch, ladder, Weighting(kind)).means[:, at]
            if not n_classes:
                means[..., 1] = np.maximum(means[..., 1] - means[..., 0] ** 2, 0)
            if trends:
                followed = self._follow(near, queries, [options[i] for i in trends])
                means[:, trends, : followed.shape[2]] = followed
            answers[near.queries] = means

        for _ in self.labelled.index.search(queries, ks.max(), answer, beyond=True):
            pass
        return answers

    def _follow(
        self, near: Neighbourhood, queries: NDArray | LeftOut, options: Sequence[Option]
    ) -> NDArray[np.float64]:
        """The trends of a batch. All of `options` have the same k."""
        index, examples = self.labelled.index, self.examples
        places, groups = self.coordinates(queries, near.queries), getattr(queries, "groups", None)
        k, kinds = options[0].k, [(2 if o.euclidean else self.space.p, o.slope) for o in options]
        noises = np.array([option.noise for option in options])
        _, rows = index.first_rows(near, k, groups)

        def follow(part: slice) -> NDArray[np.float64]:
            offsets = index.training_rows(rows[part]) - places[part, None]
            targets = examples.targets(rows[part])
            trust = None if examples.row_weights is None else examples.row_weights[rows[part]]
            estimates = np.empty((len(offsets), len(options), targets.shape[2]))
            for p, slope in set(kinds):
                alike = [kind == (p, slope) for kind in kinds]
                estimates[:, alike] = kriging.follow(
                    offsets, p, targets, noises[alike], slope, trust
                )
            return estimates

        width = k * (index.n_columns + examples.n_classes)
        parts = threads.slices(
            len(rows), kriging.LANES * (1 + CHUNK_CELLS // (width * kriging.LANES))
        )
        followed = np.concatenate([follow(part) for part in parts])
        return followed / followed.sum(axis=2, keepdims=True) if examples.n_classes else followed


@stored("blend")
class Blend:
    """The chosen `parts`, ready to answer. The first has the largest share: its space is *main*."""

    def __init__(self, parts: list[Part], examples: Examples, scaler: RankScaler) -> None:
        require(shares=np.isclose(sum(sum(part.shares) for part in parts), 1))
        require(scales=all(len(values) == examples.X.shape[1] for values in scaler))
        self.parts, self.examples, self.scaler = parts, examples, scaler
        self.indexes = [SpaceIndex(part.space, examples, scaler) for part in parts]

    def to_fields(self) -> dict[str, Any]:
        return {"parts": self.parts, "examples": self.examples, "scaler": self.scaler}

    @property
    def has_trend(self) -> bool:
        return any(option.noise for part in self.parts for option in part.options)

    def answer(self, queries: NDArray | LeftOut, *, trends: bool = True) -> NDArray[np.float64]:
        """(queries, columns) answers; without `trends`, just what the shares give."""
        answers = np.zeros((len(_each(queries)), self.examples.n_classes or 2))
        for placed, part in zip(self.indexes, self.parts, strict=True):
            options = (
                part.options if trends else [option._replace(noise=0.0) for option in part.options]
            )
            width = placed.labelled.index.n_columns + len(options) * answers.shape[1]
            for batch in threads.slices(len(answers), 1 + BATCH_CELLS // width):
                asked = placed.ask(_some(queries, batch), options)
                for i, share in enumerate(part.shares):
                    answers[batch] += share * asked[:, i]
        return answers

    def shares(self, queries: NDArray | LeftOut) -> Shares:
        """Each example's share of the whole vote, with its distance in the main space."""
        n, m = len(self.examples.y), len(_each(queries))
        pairs, shares = [], []
        for placed, part in zip(self.indexes, self.parts, strict=True):
            votes = [
                (option.k, Weighting(option.weights), share)
                for option, share in zip(part.options, part.shares, strict=True)
            ]
            own = placed.labelled.mixed_shares(placed.placed(queries), votes)
            pairs.append(np.arange(m).repeat(np.diff(own.starts)) * n + own.rows)
            shares.append(own.shares * sum(part.shares))
        distinct, of_pair = np.unique(np.concatenate(pairs), return_inverse=True)
        owners, rows = np.divmod(distinct, n)
        main = self.indexes[0]
        places = main.coordinates(main.placed(queries), slice(None)).astype(np.float64)
        distances = np.empty(len(rows))
        for chunk in chunks(len(rows), places.shape[1]):
            offsets = main.labelled.index.training_rows(rows[chunk]) - places[owners[chunk]]
            distances[chunk] = np.linalg.norm(offsets, main.space.p, axis=1)
        starts = owners.searchsorted(np.arange(m + 1))
        summed: NDArray = np.bincount(of_pair, np.concatenate(shares))
        return Shares(starts, rows, distances, summed)


def _each(queries: NDArray | LeftOut) -> NDArray:
    """An item for each query. In this package a `LeftOut` always lists its rows."""
    if isinstance(queries, Visitors):
        return queries.X
    return np.asarray(queries.rows if isinstance(queries, LeftOut) else queries)


def _some(queries: NDArray | LeftOut, batch: slice) -> NDArray | LeftOut:
    if isinstance(queries, Visitors):
        return replace(queries, X=queries.X[batch], own=queries.own[batch])
    if isinstance(queries, LeftOut):
        return LeftOut(_each(queries)[batch], queries.groups)
    return queries[batch]
