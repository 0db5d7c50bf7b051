"""Score a grid of settings over a growing range of ks, and pick one by a rule."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.estimators.scoring import EvaluationSet, Scorer
from nearkin.estimators.settings import Grid, Setting
from nearkin.voting import LabelledIndex
from nearkin.voting.rules import as_good_as, criteria, odd_ones


class Split(NamedTuple):
    """The training rows that vote (None for all), and the rows that they are tested on."""

    train: NDArray[np.int64] | None
    test: Callable[[], EvaluationSet]


class Sweep:
    """The scores of every setting in `grid`, in every split, at the ks tried so far.

    Attributes
    ----------
    settings : list of Setting
    ks : ndarray of shape (n_ks,), ascending
    scores : dict of ndarray of shape (n_settings, n_splits, n_ks), by scorer
    """

    def __init__(self, estimator: Any, X: NDArray, splits: list[Split]) -> None:
        self.grid, self.splits = Grid(estimator), splits
        self.settings = [setting for family in self.grid.families for setting in family]
        self.ks = np.zeros(0, np.int64)
        self.scores: dict[str, NDArray[np.float64]] = {}
        self.scorer = Scorer(estimator, estimator.scoring)
        self._estimator, self._X = estimator, X
        self._two_sides = estimator._two_equal_sides()
        self._whole: dict[int, LabelledIndex] = {}
        self._seconds = np.zeros((2, len(splits)))

    def index(self, setting: int, rows: NDArray | None = None) -> LabelledIndex:
        """The index of `rows` under a setting. Those of the whole table are kept."""
        if rows is not None:
            return self._estimator._build_index(self._X, self.settings[setting], rows)
        family = setting // len(self.grid.families[0])
        if family not in self._whole:
            self._whole[family] = self._estimator._build_index(self._X, self.settings[setting])
        return self._whole[family]

    def scaled(self, setting: int) -> Setting:
        """A setting whose default temperature, if it needs one, is that of the whole table."""
        given = self.settings[setting]
        return given.scaled_to(self.index(setting)) if given.weights == "exponential" else given

    def extend(self, ks: NDArray[np.int64]) -> None:
        """Score further, larger ks: one search for each distance and split."""
        size = len(self.grid.families[0])
        found = [
            [*self._score_family(first, size, ks)] for first in range(0, len(self.settings), size)
        ]
        for name in found[0][0]:
            new = np.vstack([np.stack([t[name] for t in family], axis=1) for family in found])
            if np.isnan(new).any():
                k = ks[np.isnan(new).any(axis=(0, 1)).argmax()]
                raise InputError(
                    f"The score {self.named(name)!r} is NaN at k = {k}: it is not defined on so "
                    "few test rows, or on rows of one class. Use larger folds, or cv=None, which "
                    "scores all the left-out predictions together."
                )
            self.scores[name] = np.dstack([self.scores[name], new]) if len(self.ks) else new
        self.ks = np.append(self.ks, ks)

    def named(self, name: str) -> str:
        """What to call the score `name` in a sentence."""
        scorer = self.scorer.scorers.get(name)
        return scorer if isinstance(scorer, str) else name

    def prefers_odd(self, setting: int) -> bool:
        """Whether an even k would often split this setting's vote down the middle."""
        return self._two_sides and self.settings[setting].weights in ("uniform", None)

    def pick(self, rule: str, name: str) -> tuple[int, int]:
        """The places in `settings` and `ks` that `rule` picks by the score `name`."""
        curves = self.scores[name].mean(axis=1)
        allowed = np.array(
            [odd_ones(self.ks) | (not self.prefers_odd(s)) for s in range(len(curves))]
        )
        objective = np.where(allowed, [criteria(rule, self.ks, curve) for curve in curves], -np.inf)
        # Of equals, the smallest k, and then the first setting.
        place, setting = np.argwhere((allowed & as_good_as(objective, objective.max())).T)[0]
        if rule == "one_se":
            threshold = curves[setting, place] - self._standard_error(name, setting, place)
            place = np.flatnonzero(allowed[setting] & as_good_as(curves[setting], threshold))[-1]
        return int(setting), int(place)

    def results(self, ks: NDArray[np.int64], splits: bool) -> tuple[dict[str, Any], NDArray]:
        """`cv_results_` for `ks` in this order, and the (setting, place) of each of its rows."""
        grid = {**self.grid.listed, "n_neighbors": ks.tolist()}
        names = sorted(grid)
        rank_of_k = dict(zip(grid["n_neighbors"], range(len(ks)), strict=True))
        rows = []
        for s, setting in enumerate(self.settings):
            chosen = self.grid.params(setting)
            at = {n: [v is value for v in grid[n]].index(True) for n, value in chosen.items()}
            for place, k in enumerate(self.ks.tolist()):
                at["n_neighbors"] = rank_of_k[k]
                rows.append(([at[name] for name in names], s, place))
        rows.sort()
        places = np.array([row[1:] for row in rows])

        results: dict[str, Any] = {}
        for stage, seconds in zip(("fit", "score"), self._seconds / len(rows), strict=True):
            results[f"mean_{stage}_time"] = np.full(len(rows), seconds.mean())
            results[f"std_{stage}_time"] = np.full(len(rows), seconds.std())
        params = [{n: grid[n][i] for n, i in zip(names, at, strict=True)} for at, _, _ in rows]
        for name in names:
            dtype: Any = np.int64 if name == "n_neighbors" else object
            results[f"param_{name}"] = np.ma.array(np.fromiter((p[name] for p in params), dtype))
        results["params"] = params
        for name, scores in self.scores.items():
            table = scores[places[:, 0], :, places[:, 1]]
            for split in range(table.shape[1] if splits else 0):
                results[f"split{split}_test_{name}"] = table[:, split]
            results[f"mean_test_{name}"] = means = table.mean(axis=1)
            results[f"std_test_{name}"] = table.std(axis=1)
            n_better = np.sort(-means).searchsorted(-means)
            results[f"rank_test_{name}"] = 1 + n_better.astype(np.int32)
        return results, places

    def _score_family(
        self, first: int, size: int, ks: NDArray[np.int64]
    ) -> Iterator[dict[str, NDArray]]:
        """The scores of one family of settings in each split."""
        ties = self._estimator.ties
        weightings = [self.scaled(s).weighting(ties) for s in range(first, first + size)]
        for number, split in enumerate(self.splits):
            started = perf_counter()
            index = self.index(first, split.train)
            fitted = perf_counter()
            scores = self.scorer.scores(index, split.test(), ks, weightings)
            self._seconds[:, number] += fitted - started, perf_counter() - fitted
            yield scores

    def _standard_error(self, name: str, setting: int, place: int) -> float:
        if len(self.splits) > 1:
            scores = self.scores[name][setting, :, place]
            return float(scores.std(ddof=1) / np.sqrt(len(scores)))
        (rows, test), k = self.splits[0], int(self.ks[place])
        weighting = self.scaled(setting).weighting(self._estimator.ties)
        return self.scorer.standard_error(self.index(setting, rows), test(), k, weighting, name)
