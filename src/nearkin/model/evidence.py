"""What a model answered for rows that it had not seen, and how it came to its choices."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.model.training import Holdout, Kind, Training
from nearkin.model.voters import Account, Held, Plain, Voter
from nearkin.search import LeftOut


class Trial(NamedTuple):
    """Predictions for rows that were kept from the model, beside the truth."""

    kind: Kind
    column: str | None
    rows: NDArray[np.int64]
    truth: NDArray
    """The numbers, or each class's place in `classes_`: -1 for a label that it lacks."""
    values: NDArray[np.float64]
    """(rows, classes) probabilities, or (rows,) numbers."""
    groups: NDArray[np.int64] | None = None
    """The groups, or blocks of time, that these rows were held out in."""
    at_k1: NDArray | None = None
    """What the single nearest row predicts."""
    spread: NDArray[np.float64] | None = None
    """How far each row's neighbours disagree about a number, which sizes its interval."""

    @property
    def predicted(self) -> NDArray:
        return verdicts(self.values)


@dataclass(frozen=True)
class Evidence:
    trials: list[Trial]
    """The first is the honest one. Any others answer narrower questions."""
    account: Account


@dataclass(frozen=True)
class Test:
    """A trial on the rows of another table, which can be put further questions."""

    trial: Trial
    source: str | None
    notices: list[str]
    _voter: Voter
    _inputs: Any

    def curve(self, account: Account) -> list[float] | None:
        """The scores of the account's curve on these rows, if its scorer is defined on them."""
        try:
            with warnings.catch_warnings(action="ignore"):  # of classes that these rows lack
                scores = self._voter.curve(self._inputs, self.trial.truth, account)
        except ValueError:
            return None
        return scores.tolist() if np.isfinite(scores).all() else None

    def voted(self) -> NDArray[np.bool_]:
        """(rows, classes): which classes got any vote."""
        starts, rows, _, shares = self._voter.estimator.neighbor_shares(self._inputs)
        owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
        voted = np.zeros(self.trial.values.shape, bool)
        voted[owners[shares > 0], self._voter.y[rows[shares > 0]]] = True
        return voted


def verdicts(values: NDArray) -> NDArray:
    return values.argmax(axis=1) if values.ndim == 2 else values


def gather_evidence(voter: Voter, training: Training) -> Evidence:
    """Put a fitted voter through each holdout of the plan."""
    # Where time chose k, a few large groups may leave too few rows to vote for the second score.
    plan = [
        each if each.folds or training.most_neighbours(each) >= voter.largest_k else Holdout("rows")
        for each in training.plan[1:]
    ]
    honest, *others = (_trial(voter, training, holdout) for holdout in [training.plan[0], *plan])
    honest = honest._replace(at_k1=verdicts(_at_k1(training, honest.rows)))
    return Evidence([honest, *others], voter.account(training))


def _trial(voter: Voter, training: Training, holdout: Holdout) -> Trial:
    rows, values, spread = _held_out(voter, training, holdout)
    groups = None if holdout.groups is None else holdout.groups[rows]
    return Trial(holdout.kind, holdout.column, rows, training.y[rows], values, groups, None, spread)


def _held_out(voter: Voter, training: Training, holdout: Holdout) -> Held:
    if not holdout.folds:
        return voter.left_out(training, holdout)
    rows, values, spreads = zip(
        *(voter.forecast(training, holdout, fold) for fold in holdout.folds), strict=True
    )
    spread = None if spreads[0] is None else np.concatenate(spreads)
    return Held(np.concatenate(rows), np.concatenate(values), spread)


def _at_k1(training: Training, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """The answers of the one nearest row, for these rows under the honest holdout."""
    simplest, honest = training.under(training.options.nearest_row()), training.plan[0]
    voter = Plain.fit(simplest)
    if honest.folds:
        return _held_out(voter, simplest, honest).values
    return voter.values(LeftOut(rows, honest.groups))
