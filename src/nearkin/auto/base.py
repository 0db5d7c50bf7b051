"""What the automatic classifier and regressor share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin import blas
from nearkin.auto.blend import Blend, Option, Part
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.auto.selection import choose
from nearkin.errors import InputError
from nearkin.estimators.checks import read_groups, read_k
from nearkin.estimators.sharding import refuse_lazy
from nearkin.evaluation.explanation import Explanation, explain_vote, ranked
from nearkin.evaluation.novelty import NoveltyDetector
from nearkin.evaluation.shuffle import content_order
from nearkin.search import LeftOut, threads
from nearkin.tables import TableEncoder
from nearkin.voting import Shares

SHOWN_COLUMNS, SHOWN_IMPORTANCE = 6, 0.02
"""The summary names at most this many columns, each with at least this share of the importance."""


class AutoKNN(BaseEstimator, ABC):
    """A table's encoder, a blend of votes among its rows, and what the left-out rows showed.

    The blend holds the rows in content order: its row i is training row `_order[i]`.
    """

    encoder: TableEncoder | None
    n_neighbors: int | None
    n_jobs: int | None
    score_: float
    score_error_: float

    def explain(self, X: Any) -> list[Explanation]:
        """For each row of `X`, the training rows that decided it and the steps that followed."""
        X, blend = self._encode(X), self._blend
        with threads.limit(self.n_jobs):
            shares, answers = blend.shares(X), blend.answer(X)
            steps = {"vote": self._values(blend.answer(X, trends=False))}
        if blend.has_trend:
            steps["local trend"] = self._values(answers)
        predictions, last_steps = self._conclude(answers)
        # Only the rows that voted are warped and spelt out.
        voters, places = np.unique(shares.rows, return_inverse=True)
        examples = blend.examples.take(voters)
        explanations = explain_vote(
            shares._replace(rows=places),
            self._as_given(examples.y),
            steps | last_steps,
            predictions,
            blend.scaler.apply(X),
            blend.scaler.apply(examples.X),
            self.encoder_.sources_,
            self._names(),
        )
        cells = self._cells(examples.X)
        for explanation, query in zip(explanations, self._cells(X), strict=True):
            explanation.classes = getattr(self, "classes_", None)
            explanation.query = query
            explanation.neighbours = [cells[place] for place in explanation.rows]
            explanation.rows = self._order[voters[explanation.rows]]
        return explanations

    def neighbor_shares(self, X: Any) -> Shares:
        """Each training row's share of the vote for each row of `X`, by (distance, row)."""
        X = self._encode(X)
        with threads.limit(self.n_jobs):
            starts, rows, distances, shares = self._blend.shares(X)
        rows = self._order[rows]
        order = np.lexsort((rows, distances, np.arange(len(X)).repeat(np.diff(starts))))
        return Shares(starts, rows[order], distances[order], shares[order])

    def unfamiliar(self, X: Any, *, return_columns: bool = False) -> Any:
        """How far each row lies beyond what the training rows span. Above 1, distrust its answer.

        Returns
        -------
        scores : ndarray of shape (rows,)
        columns : ndarray of shape (rows,)
            Only with `return_columns`: the name of the column most to blame.
        """
        X = self._encode(X)
        with threads.limit(self.n_jobs):
            scores, columns = self.span_.unfamiliar(X)
        return (scores, np.array(self._names(), object)[columns]) if return_columns else scores

    def left_out(self, groups: ArrayLike | None = None) -> NDArray[np.float64]:
        """As `left_out_`, but leaving out other `groups`, or by default each row alone.

        The model stays as it is. It has learned from these rows, so this flatters it a little.
        """
        check_is_fitted(self)
        codes = read_groups(groups, self.n_samples_fit_)
        rows = np.argsort(self._order)
        rows = rows[self._order[rows].searchsorted(self.left_out_rows_)]
        with threads.limit(self.n_jobs):
            queries = LeftOut(rows, None if codes is None else codes[self._order])
            return self._predicted(self._blend.answer(queries))

    def k_curve(self, X: Any, y: ArrayLike) -> NDArray[np.float64]:
        """The losses of `k_curve_`, measured on new rows instead."""
        X = self._encode(X)
        with threads.limit(self.n_jobs):
            votes = self._blend.indexes[0].ask(X, [Option(k) for k in self.k_curve_[0]])
        return self._losses(votes, self._as_learned(y, len(X)))

    def training_rows(self) -> NDArray:
        """The encoded training rows that have a vote, in the order given to `fit`."""
        check_is_fitted(self)
        return self._blend.examples.X[self._order.argsort()]

    def summary(self) -> str:
        """A few lines on what was chosen, how well it does and which columns matter."""
        check_is_fitted(self)
        n, probed = self.n_samples_fit_, len(self.left_out_rows_)
        rows = f"{n:,} rows" if probed == n else f"{probed:,} of {n:,} rows"
        how = "each left out" + ("" if self._blend.examples.groups is None else " with its group")
        heaviest = list(self.importances_.items())[:SHOWN_COLUMNS]
        columns = [f"{name} {part:.0%}" for name, part in heaviest if part >= SHOWN_IMPORTANCE]
        return "\n".join(
            [
                f"{self._score_in_words()} on {rows}, {how}",
                "Neighbours are found by:",
                *(f"  {phrase}" for phrase in self.choice_),
                f"Columns that matter: {', '.join(columns) or 'none stands out'}",
                *self.encoder_.notices_,
            ]
        )

    @property
    def choice_(self) -> list[str]:
        return [_in_words(part) for part in self._blend.parts]

    @property
    def n_neighbors_(self) -> int:
        ks = [option.k for part in self._blend.parts for option in part.options]
        shares = [share for part in self._blend.parts for share in part.shares]
        return int(np.quantile(ks, 0.5, weights=shares, method="inverted_cdf"))

    @property
    def largest_k_(self) -> int:
        return max(option.k for part in self._blend.parts for option in part.options)

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray:
        return self.encoder_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_blend")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = TableEncoder().__sklearn_tags__().input_tags
        return tags

    def _fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None) -> None:
        refuse_lazy(self, X)
        k = None if self.n_neighbors is None else read_k(self.n_neighbors)
        self.__dict__.pop("_blend", None)  # a failed fit leaves no half of an older model in use
        self.encoder_ = TableEncoder(scale=False) if self.encoder is None else clone(self.encoder)
        examples = self._shuffled(self._examples(self.encoder_.fit_transform(X), y), groups)
        _check_neighbours(examples, k)
        sources = self.encoder_.sources_
        with threads.limit(self.n_jobs), blas.one_thread():
            warp = RankScaler.of(examples.X, sources)
            self.span_ = NoveltyDetector.of(examples.X, sources)
            choice = choose(examples, warp, sources, k)
            probes = examples.take(choice.held_out)
            self._learn_from_left_out(choice.answers, probes, examples)
            blend = Blend(choice.parts, examples, warp)
        rows = self._order[choice.held_out]
        self.left_out_rows_ = np.sort(rows)
        self.left_out_ = self._predicted(choice.answers)[rows.argsort()]
        self.k_curve_ = choice.ks, self._losses(choice.votes, probes.y)
        self.importances_ = ranked(choice.importances, sources, self._names())
        self._blend = blend

    def _shuffled(self, examples: Examples, groups: ArrayLike | None) -> Examples:
        """A copy in content order. Rows of weight 0 are not neighbours, and are dropped."""
        self.n_samples_fit_ = len(examples.y)
        codes = read_groups(groups, self.n_samples_fit_)
        order = content_order(examples.X, *([] if codes is None else [codes]), examples.y)
        self._order = order[examples.weights()[order] > 0]
        return examples._replace(groups=codes).take(self._order)

    def _encode(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return self.encoder_.transform(X)

    def _answer(self, X: Any) -> NDArray[np.float64]:
        X = self._encode(X)
        with threads.limit(self.n_jobs):
            return self._blend.answer(X)

    def _names(self) -> list[str]:
        return [column.name for column in self.encoder_.columns_]

    def _cells(self, X: NDArray) -> list[dict[str, Any]]:
        names = self.encoder_.used_
        return [dict(zip(names, row, strict=True)) for row in self.encoder_.inverse_transform(X)]

    @abstractmethod
    def _examples(self, X: NDArray, y: ArrayLike) -> Examples:
        """Check the target, and pair it with the encoded rows."""

    @abstractmethod
    def _as_learned(self, y: ArrayLike, n_rows: int) -> NDArray:
        """New targets in the form of `Examples.y`."""

    @abstractmethod
    def _as_given(self, y: NDArray) -> NDArray:
        """The user's labels or numbers for some of `Examples.y`."""

    @abstractmethod
    def _learn_from_left_out(self, answers: NDArray, probes: Examples, examples: Examples) -> None:
        """Fit whatever follows the blend, and the model's own score."""

    @abstractmethod
    def _values(self, answers: NDArray) -> NDArray[np.float64]:
        """The class shares, or the numbers in the user's units."""

    @abstractmethod
    def _predicted(self, answers: NDArray) -> NDArray[np.float64]:
        """The final probabilities or numbers."""

    @abstractmethod
    def _conclude(self, answers: NDArray) -> tuple[NDArray, dict[str, NDArray]]:
        """The predictions, and any steps between the blend and them."""

    @abstractmethod
    def _losses(self, votes: NDArray, y: NDArray) -> NDArray[np.float64]:
        """(ks,) the error rate or root mean squared error of (rows, ks, columns) answers."""

    @abstractmethod
    def _score_in_words(self) -> str: ...


def mean_and_error(
    values: NDArray, weights: NDArray, groups: NDArray | None
) -> tuple[float, float]:
    """A weighted mean and its standard error, for which the rows of a group are one witness."""
    weights = weights / weights.sum()
    mean = (weights * values).sum()
    pulls = weights * (values - mean)
    if groups is not None and len(np.unique(groups)) > 1:
        pulls = np.bincount(np.unique(groups, return_inverse=True)[1], pulls)
    return float(mean), float(
        np.sqrt(np.sort(pulls**2).sum() * len(pulls) / max(len(pulls) - 1, 1))
    )


def _check_neighbours(examples: Examples, k: int | None) -> None:
    n, most = len(examples.y), examples.most_neighbours()
    if n < 2:
        raise InputError("Choosing a model takes at least 2 rows, but there is only 1 sample.")
    if not most:
        raise InputError("All the rows are in one group, so none can be left out to score on.")
    if k is not None and k > most:
        away = "a row" if examples.groups is None else "the largest group"
        raise InputError(f"k is {k}, but only {most} of {n} rows remain when {away} is left out.")


def _in_words(part: Part) -> str:
    low, high = (end(option.k for option in part.options) for end in (min, max))
    ks = low if low == high else f"{low} to {high}"
    trend = ", with a local trend" if any(option.noise for option in part.options) else ""
    return f"{sum(part.shares):.0%} of the vote: {part.space.description} (k = {ks}{trend})"
