"""The estimators that choose their own k, scoring every candidate from one search."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier

from nearkin.errors import InputError
from nearkin.estimators.base import keep_parameters
from nearkin.estimators.checks import read_ks, read_weights
from nearkin.estimators.predictor import VotingPredictor
from nearkin.estimators.scoring import EvaluationSet
from nearkin.estimators.sharding import is_lazy
from nearkin.estimators.sweep import Split, Sweep
from nearkin.estimators.tasks import ClassifierAtK, RegressorBase
from nearkin.evaluation.protocol import Selection
from nearkin.search import LeftOut, threads
from nearkin.search.index import check_k
from nearkin.search.metrics import WITH_GAPS, check_cells
from nearkin.storage.fields import stored
from nearkin.voting.rules import FIRST_KS, RULES, Choice, cap_of, odd_ones

MOST_SAMPLED_KS = 250
"""The cap on k when a sample chooses it. More neighbours could lower a squared error by 0.4%."""


class _ChoosesK(VotingPredictor):
    cv: Any
    ks: Any
    refit: Any
    rule: str

    _can_shard = True
    _fitted = ("choice_", "cv_results_", "best_index_")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Choose k, and keep a copy of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, and are left out together.
        X_val, y_val : array-like, optional
            Choose k on these rows instead. They never join the training rows.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's vote, and its part in the score.
        """
        if self.rule not in RULES:
            raise InputError(f"rule must be one of {', '.join(RULES)}, not {self.rule!r}.")
        X = self._learn(X, y, sample_weight, groups)
        self._n_scored = np.size(y_val) if isinstance(X_val, LeftOut) else None
        sweep = Sweep(self, X, self._splits(X, groups, X_val, y_val))
        with threads.limit(self.n_jobs):
            ks, name, (setting, place), capped = self._search(sweep)
            index, self._setting = sweep.index(setting), sweep.scaled(setting)

        self.choice_ = Choice(
            k=int(sweep.ks[place]),
            rule=self.rule,
            scoring=sweep.named(name),
            ks=sweep.ks,
            scores=sweep.scores[name][setting].mean(axis=0),
            capped=capped,
            odd=sweep.prefers_odd(setting) and not odd_ones(sweep.ks).all(),
        )
        self.cv_results_, places = sweep.results(ks, splits=self.cv is not None)
        self.best_index_ = int((places == (setting, place)).all(axis=1).argmax())
        self._index = index
        self._set_effort()
        return self

    @property
    def best_params_(self) -> dict[str, Any]:
        """The chosen k, and the chosen value of each parameter that was a list."""
        return self.cv_results_["params"][self.best_index_]

    @property
    def best_score_(self) -> float:
        """The score of the chosen k, which under `plateau` and `one_se` need not be the highest."""
        return self.choice_.score

    @property
    def weights_(self) -> Any:
        """The chosen weights."""
        return self._setting.weights

    def selection_on(self, queries: LeftOut, scoring: str) -> Selection:
        choice = self.choice_
        return Selection(
            [self._with_sample(choice.reason)],
            choice.scoring,
            choice.ks.tolist(),
            choice.scores.tolist(),
        )

    def _k(self) -> int:
        return self.choice_.k

    def _search(self, sweep: Sweep) -> tuple[NDArray[np.int64], str, tuple[int, int], bool]:
        """The ks tried, the score that decides, what it picks, and whether the cap was hit."""
        most = self._most_neighbours(sweep)
        cap = min(cap_of(int(self._voting().sum())), most)
        growth = 2
        if self._is_sampled():  # a large table, each of whose searches counts
            cap = growth = min(cap, MOST_SAMPLED_KS)
        ks = np.arange(1, max(min(FIRST_KS, cap), 1) + 1) if self.ks is None else read_ks(self.ks)
        check_k(int(ks.max()), most)  # before any fold is searched
        sweep.extend(np.sort(ks))
        name = self._deciding(sweep)
        while True:
            picked = sweep.pick(self.rule, name)
            top = int(sweep.ks[-1])
            wants_more = self.ks is None and 2 * int(sweep.ks[picked[1]]) > top
            if not wants_more or top >= cap:
                return sweep.ks if self.ks is None else ks, name, picked, wants_more
            sweep.extend(np.arange(top + 1, min(growth * top, cap) + 1))

    def _deciding(self, sweep: Sweep) -> str:
        if self.refit is None or self.refit is True:
            return next(iter(sweep.scores))
        for name in sweep.scores:
            if self.refit in (name, sweep.named(name)):
                return name
        raise InputError(
            f"refit must name one of the scores {list(sweep.scores)}, not {self.refit!r}."
        )

    def _two_equal_sides(self) -> bool:
        """Whether there are two classes, and all their rows weigh the same."""
        if not isinstance(self, ClassifierAtK) or [*map(len, self._codec.classes)] != [2]:
            return False
        weights = self._row_weights()
        return weights is None or bool(((weights == 0) | (weights == weights.max())).all())

    def _most_neighbours(self, sweep: Sweep) -> int:
        if self.cv is None:
            return sweep.index(0).most_neighbours(sweep.splits[0].test().queries)
        voting = self._voting()
        return min(int(voting[split.train].sum()) for split in sweep.splits)

    def _voting(self) -> NDArray[np.bool_]:
        weights = self._row_weights()
        return np.broadcast_to(True, len(self._y)) if weights is None else weights > 0

    def _splits(self, X: NDArray, groups: Any, X_val: Any, y_val: Any) -> list[Split]:
        if (X_val is None) != (y_val is None):
            raise InputError("Give both X_val and y_val, or neither.")
        if X_val is not None:
            if self.cv is not None:
                raise InputError("Give either cv or a validation set (X_val, y_val), not both.")
            validation = self._held_out(X_val, y_val, None, X.__getitem__)
            validation = validation._replace(weights=self._codec.weigh(validation.truth))
            return [Split(None, lambda: validation)]

        if self._sharded:  # scikit-learn's splitters and scorers need all the targets at once
            self._y = np.asarray(self._y)
            self._sample_weight = read_weights(self._sample_weight, len(self._y))
            groups = self._groups if is_lazy(groups) else groups
        y = self._codec.decode(self._y)
        whole = EvaluationSet(self._left_out(), X, self._y, self._row_weights(), y)
        if self.cv is None:
            return [Split(None, lambda: whole)]
        # Look for bad cells now, while the rows have the numbers that the user knows.
        if not self._sharded:  # a lazy array checks its own
            check_cells(X, self._measures(*WITH_GAPS))
        folds = self._splitter(y, groups).split(X, y, groups)
        splits = [Split(np.asarray(train), partial(whole.take, test)) for train, test in folds]
        if not splits:
            raise InputError(f"cv gave no splits: {self.cv!r}.")
        return splits

    def _splitter(self, y: NDArray, groups: Any) -> Any:
        from sklearn.model_selection import GroupKFold, check_cv

        if groups is not None and isinstance(self.cv, Integral):
            return GroupKFold(self.cv)  # scikit-learn's default folds would cut groups apart
        return check_cv(self.cv, y, classifier=is_classifier(self))


@stored("KNeighborsClassifierCV")
class KNeighborsClassifierCV(_ChoosesK, ClassifierAtK):
    """A k-nearest-neighbour classifier that chooses k, for little more than the cost of one search.

    Parameters
    ----------
    ks : sequence of int, optional
        By default 1..30, doubled while the choice falls in the upper half, up to 4 sqrt(n_rows)
        or 1,000.
    cv : int, splitter or iterable of (train, test), optional
        By default each row is left out in turn, and all the predictions are scored together.
    scoring : str, callable, list or dict, optional
        Any scikit-learn scorer, or several. By default accuracy.
    rule : {"plateau", "min", "one_se"}, default="plateau"
        Pick the k whose worst score over k..2k+1 is best; the k of least error; or the largest k
        within one standard error of that.
    refit : str, optional
        Which of several scorers picks k. By default the first.
    weights, metric, p, metric_params
        As for `KNeighborsClassifier`, or lists to choose among. Each distance takes one search.
    algorithm, leaf_size, n_jobs, recall, ties, temperature, class_weight, class_prior
        As for `KNeighborsClassifier`. Class weights and priors also weight the score.

    Attributes
    ----------
    n_neighbors_ : int
    weights_, temperature_
        The chosen weights, and their temperature if they are exponential.
    choice_ : Choice
        The curve that k was read from (`ks`, `scores`), its `reason`, and whether it was `capped`.
    cv_results_, best_index_, best_params_, best_score_
        As for `GridSearchCV`. There are `split*` keys only when `cv` is given.

    Examples
    --------
    One wrong label misleads the nearest row, but not a vote of three:

    >>> X, y = np.arange(12.0)[:, None], list("aabaaabbbbbb")
    >>> KNeighborsClassifierCV([1, 3], rule="min").fit(X**1.1, y).n_neighbors_
    3
    """

    def __init__(
        self,
        ks: ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "plateau",
        refit: str | None = None,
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


@stored("KNeighborsRegressorCV")
class KNeighborsRegressorCV(_ChoosesK, RegressorBase):
    """A k-nearest-neighbour regressor that chooses k, for little more than the cost of one search.

    Its attributes are those of `KNeighborsClassifierCV`.

    Parameters
    ----------
    scoring : str, callable, list or dict, optional
        Any scikit-learn scorer, or several. By default negative squared error.
    ks, cv, rule, refit, weights, metric, p, metric_params
        As for `KNeighborsClassifierCV`.
    algorithm, leaf_size, n_jobs, recall, ties, temperature
        As for `KNeighborsRegressor`.

    Examples
    --------
    On a straight line, the mean of the rows on either side is best:

    >>> X = np.arange(30.0)[:, None] ** 1.01
    >>> KNeighborsRegressorCV(rule="min").fit(X, 2 * X[:, 0]).n_neighbors_
    2
    """

    def __init__(
        self,
        ks: ArrayLike | None = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "plateau",
        refit: str | None = None,
        weights: str | Callable | list = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | list = 2,
        metric: str | Callable | list = "minkowski",
        metric_params: dict | list | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        temperature: float | None = None,
        recall: float | None = None,
    ) -> None:
        keep_parameters(self, locals())
