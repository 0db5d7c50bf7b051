"""Probabilistic kNN after Holmes and Adams (2002): infer k instead of choosing it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.errors import InputError
from nearkin.estimators.base import keep_parameters, query
from nearkin.estimators.checks import read_ks
from nearkin.estimators.settings import Grid, Setting, most_demanding
from nearkin.estimators.tasks import ClassifierAtK
from nearkin.evaluation.protocol import Selection
from nearkin.search import Index, LeftOut, threads
from nearkin.storage.fields import stored
from nearkin.voting import LabelledIndex, NeighbourBatch, Shares, Tally, nudge, tallies
from nearkin.voting.softmax import log_likelihoods, mean_softmax

DEFAULT_KS = 100
DEFAULT_BETAS = np.geomspace(0.25, 32, 15)
NEGLIGIBLE = 1e-15
"""Cells of the posterior below this are not voted with: they could only move the last bits."""


@stored("BayesianKNeighborsClassifier")
class BayesianKNeighborsClassifier(ClassifierAtK):
    """A classifier that averages over k, by how well each k predicts the left-out training rows.

    The probability of a class is proportional to exp(beta * its share of the vote), so none is 0.
    The prior is flat over the grid of `ks` and `betas`, and of any parameter given as a list.

    Parameters
    ----------
    ks : int or sequence of int, optional
        By default 1..100, or as many as the rows allow.
    betas : float or sequence of float, optional
        Inverse temperatures: small is flat and large is sharp. By default 15 from 0.25 to 32.
    weights, metric, p, metric_params
        As for `KNeighborsClassifier`, or lists to infer among.
    algorithm, leaf_size, n_jobs, recall, ties, temperature, class_weight, class_prior
        As for `KNeighborsClassifier`. Class weights and priors also weight the likelihood.

    Attributes
    ----------
    ks_, betas_ : ndarray
        The grid, ascending.
    posterior_ : ndarray of shape (n_ks, n_betas)
        Sums to 1. If any parameter was a list, it has a first axis along `candidates_`.
    candidates_ : list of dict
        Each combination of the listed parameters.
    k_posterior_ : ndarray of shape (n_ks,)
    n_neighbors_, beta_
        The most probable k and beta.

    Examples
    --------
    Even a unanimous vote leaves the other class some probability:

    >>> model = BayesianKNeighborsClassifier().fit(np.arange(8.0)[:, None], list("aaaabbbb"))
    >>> a, b = model.predict_proba([[0.0]])[0]
    >>> bool(a > 0.9 and b > 0)
    True
    """

    posterior_: NDArray[np.float64]
    _indexes: dict[int, LabelledIndex]
    _fitted = ("ks_", "betas_", "posterior_", "candidates_", "_families")

    def __init__(
        self,
        ks: ArrayLike | None = None,
        betas: ArrayLike | None = None,
        *,
        weights: str | Callable | list = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | list = 2,
        metric: str | Callable | list = "minkowski",
        metric_params: dict | list | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        temperature: float | None = None,
        class_weight: Any = None,
        class_prior: Any = None,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        scored: ArrayLike | None = None,
    ) -> Self:
        """Infer the posterior, with one search for each distance.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, and are left out together.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's vote, and its part in the likelihood.
        scored : array-like of int, optional
            Take the likelihood of only these rows, which on a large table is far quicker. Every
            row still votes.
        """
        X = self._learn(X, y, sample_weight, groups)
        if self.outputs_2d_:
            raise InputError(f"y must be one column of labels, but has {self._y.shape[1]}.")
        rows = np.arange(len(self._y))
        rows = rows if scored is None else rows[np.asarray(scored)]
        self._n_scored = len(rows)
        grid, self.betas_ = Grid(self), _read_betas(self.betas)
        self.candidates_ = [grid.params(setting) for family in grid.families for setting in family]
        with threads.limit(self.n_jobs):
            indexes = [self._build_index(X, family[0]) for family in grid.families]
            self._families = [
                [setting.scaled_to(index) for setting in family]
                for family, index in zip(grid.families, indexes, strict=True)
            ]
            self._infer(indexes, rows)
        if not grid.listed:
            self.posterior_ = self.posterior_[0]
        self._keep(indexes.__getitem__)
        self._set_effort()
        return self

    @property
    def k_posterior_(self) -> NDArray[np.float64]:
        return self._mass().sum(axis=(0, 1, 3))

    @property
    def beta_(self) -> float:
        return float(self.betas_[self._mass().sum(axis=(0, 1, 2)).argmax()])

    @query
    def credible_range(self, mass: float = 0.95) -> tuple[int, int]:
        """The lowest and highest k of the central range that holds `mass` of the posterior."""
        if not 0 < mass < 1:
            raise InputError(f"mass must lie between 0 and 1, not {mass!r}.")
        tails = self.k_posterior_.cumsum().searchsorted([(1 - mass) / 2, (1 + mass) / 2])
        lowest, highest = self.ks_.take(tails, mode="clip").tolist()
        return lowest, highest

    @query
    def neighbor_shares(self, X: ArrayLike | None) -> Shares:
        """The posterior mean of each row's share of the vote, under the most probable distance.

        These are the shares before the softmax.
        """
        queries = self._queries(X)
        mass = self._mass()
        family = self._best_family()
        held = mass[family].sum(axis=2)
        votes = [
            (int(self.ks_[j]), self._families[family][i].weighting(self.ties), held[i, j])
            for i, j in np.argwhere(held > NEGLIGIBLE)
        ]
        return self._index.mixed_shares(queries, votes)

    @property
    def largest_k_(self) -> int:
        return int(self.ks_[-1])

    def vote_steps(self, queries: Any) -> dict[str, NDArray]:
        (starts, rows, _, shares), values = self.neighbor_shares(queries), self.estimate(queries)[0]
        vote, owners = np.zeros(values.shape), np.arange(len(values)).repeat(np.diff(starts))
        np.add.at(vote, (owners, self._y[rows, 0]), shares)
        return {"vote": vote, "softmax": values}

    def selection_on(self, queries: LeftOut, scoring: str) -> Selection:
        k, ks = self.n_neighbors_, self.ks_
        reason = f"k = {k} is the most probable of k = {ks[0]}..{ks[-1]}."
        reason += " Predictions average over all."
        if len(ks) == 1:
            reason = f"k = {k} was given. The softmax's beta, about {self.beta_:.3g}, is inferred."
        scores = self._left_out_curve(ks, queries, scoring)
        return Selection([self._with_sample(reason)], scoring, ks.tolist(), scores.tolist())

    def _k(self) -> int:
        return int(self.ks_[self.k_posterior_.argmax()])

    def _mass(self) -> NDArray[np.float64]:
        """The posterior as (distances, weights, ks, betas)."""
        return self.posterior_.reshape(len(self._families), -1, len(self.ks_), len(self.betas_))

    def _infer(self, indexes: list[LabelledIndex], rows: NDArray[np.int64]) -> None:
        most = indexes[0].most_neighbours(LeftOut(groups=self._groups))
        default = np.arange(1, max(min(DEFAULT_KS, most), 1) + 1)
        self.ks_ = default if self.ks is None else np.sort(read_ks(self.ks))
        if len(self.candidates_) == len(self.ks_) == len(self.betas_) == 1:
            self.posterior_ = np.ones((1, 1, 1))
            return
        queries = replace(self._left_out(), rows=rows)
        logs = np.concatenate(
            [*map(partial(self._log_likelihoods, queries), indexes, self._families)]
        )
        odds = np.exp(logs - logs.max())
        self.posterior_ = odds / odds.sum()

    def _log_likelihoods(
        self, queries: LeftOut, index: LabelledIndex, family: list[Setting]
    ) -> NDArray[np.float64]:
        """(weights, ks, betas) of the left-out training labels."""
        weightings = [setting.weighting(self.ties) for setting in family]
        weights = self._row_weights()
        counts = np.ones(len(self._y)) if weights is None else weights
        counts = counts / counts[counts > 0].mean()  # only the ratios of weights matter
        truth, counts = self._y[queries.rows, 0], counts[queries.rows]

        def of_batch(batch: NeighbourBatch) -> NDArray:
            logs = np.zeros((len(weightings), len(self.ks_), len(self.betas_)))
            for total, weighting in zip(logs, weightings, strict=True):
                for rows, tally in tallies(batch, self.ks_, weighting):
                    total += log_likelihoods(tally.means, truth[rows], counts[rows], self.betas_)
            return logs

        parts = index.batches(queries, int(self.ks_[-1]), most_demanding(weightings), of_batch)
        return sum(parts, np.zeros(1))

    def _rebuild(self, X: NDArray | Index) -> None:
        def index_of(family: int) -> LabelledIndex:
            setting, rows = self._families[family][0], X
            if isinstance(X, Index) and family != self._best_family():
                fields: dict[str, Any] = X.to_fields() | {"metric": setting.distance()}
                rows = Index.from_fields(**fields)
            return self._build_index(rows, setting)

        with threads.limit(self.n_jobs):
            self._keep(index_of)

    def _change_indexes(self, change: Callable[[Any], Any]) -> None:
        self._indexes = {family: change(index) for family, index in self._indexes.items()}
        self._index = self._indexes[self._best_family()]

    def _best_family(self) -> int:
        return int(self._mass().sum(axis=(1, 2, 3)).argmax())

    def _keep(self, index_of: Callable[[int], LabelledIndex]) -> None:
        """Hold on to the indexes of the distances that the posterior leaves in play."""
        mass = self._mass()
        in_play = np.flatnonzero(mass.max(axis=(1, 2, 3)) > NEGLIGIBLE).tolist()
        self._indexes = {family: index_of(family) for family in in_play}
        best = self._best_family()
        self._setting = self._families[best][mass[best].sum(axis=(1, 2)).argmax()]
        self._index = self._indexes[best]

    def _vote(
        self, queries: NDArray | LeftOut, k: int | None, read: Callable[[Tally], NDArray]
    ) -> NDArray:
        """The posterior average, or if a k is given the counted vote at that k."""
        if k is not None:
            return super()._vote(queries, k, read)
        mass = np.where(self._mass() > NEGLIGIBLE, self._mass(), 0.0)
        total = np.zeros(1)
        for family, i in np.argwhere(mass.any(axis=(2, 3))):
            held = np.flatnonzero(mass[family, i].any(axis=1))
            weighting = self._families[family][i].weighting(self.ties)
            average = partial(_average, betas=self.betas_, mass=mass[family, i, held])
            index = self._indexes[family]
            total = total + index.gather(queries, self.ks_[held], weighting, average)
        probabilities = (total[:, 0] / mass.sum()).clip(min=np.finfo(np.float64).tiny)
        if self.ties == "share":
            nudge(probabilities, total[:, 1], self._index.targets.outputs.sizes)
        winners = probabilities.argmax(axis=1)
        return read(Tally(probabilities[:, None], winners[:, None, None]))[:, 0]


def _average(tally: Tally, betas: NDArray, mass: NDArray) -> NDArray[np.float64]:
    """(rows, 2, classes) the mean softmax and, to settle its ties, how often each class won."""
    n_rows, _, n_classes = tally.means.shape
    cells = tally.winners[:, :, 0] + n_classes * np.arange(n_rows)[:, None]
    wins = np.bincount(cells.ravel(), np.tile(mass.sum(axis=1), n_rows), n_rows * n_classes)
    return np.stack([mean_softmax(tally.means, betas, mass), wins.reshape(n_rows, -1)], axis=1)


def _read_betas(betas: Any) -> NDArray[np.float64]:
    try:
        values = np.unique(np.asarray(DEFAULT_BETAS if betas is None else betas, np.float64))
    except (TypeError, ValueError):
        raise InputError(f"betas must be a number or a list of numbers, not {betas!r}.") from None
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
        raise InputError(f"betas must be finite, 0 or more, and not all zero, not {betas!r}.")
    return values
