"""What a `TableModel` needs of any of its estimators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.auto import Explanation, NoveltyDetector
from nearkin.model.order import Fold
from nearkin.model.training import Holdout, Training
from nearkin.storage.archive import Arrays, Facts
from nearkin.tables import Table, TableEncoder


class Held(NamedTuple):
    """Predictions for some training rows, each made without it."""

    rows: NDArray[np.int64]
    values: NDArray[np.float64]
    spread: NDArray[np.float64] | None = None
    """How far the neighbours disagree about a number. NaN where that was not measured."""


@dataclass(frozen=True)
class Account:
    """What a model chose and why. Every field is plain JSON."""

    choice: list[str]
    scoring: str
    """The scorer of the curve, whose value at each of `ks` is in `scores`."""
    ks: list[int]
    scores: list[float]
    importances: dict[str, float] = field(default_factory=dict)


@dataclass
class Voter(ABC):
    """A fitted estimator with its encoder. Its `inputs` are whichever form of rows it takes."""

    estimator: Any
    encoder: TableEncoder
    y: NDArray
    n_classes: int
    """0 for a number."""

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Self: ...

    @classmethod
    @abstractmethod
    def from_state(cls, facts: Facts, arrays: Arrays, y: NDArray, n_classes: int) -> Self: ...

    @abstractmethod
    def to_state(self) -> tuple[Facts, Arrays]: ...

    @property
    @abstractmethod
    def span(self) -> NoveltyDetector:
        """The outline of the encoded training rows."""

    @property
    def largest_k(self) -> int:
        """The most neighbours that a prediction asks for."""
        return self.estimator.n_neighbors_

    @abstractmethod
    def inputs(self, table: Table) -> Any: ...

    @abstractmethod
    def left_out(self, training: Training, holdout: Holdout) -> Held:
        """Predict the training rows, or a large sample of them, each without its group."""

    @abstractmethod
    def account(self, training: Training) -> Account: ...

    @abstractmethod
    def curve(self, inputs: Any, y: NDArray, account: Account) -> NDArray[np.float64]:
        """The account's scores, on other rows."""

    @abstractmethod
    def explain(self, inputs: Any) -> list[Explanation]: ...

    @abstractmethod
    def intervals(self, inputs: Any, values: NDArray, held: Held, coverage: float) -> NDArray:
        """(rows, 2) ends around the predicted `values`, from the errors on the `held` rows."""

    def values(self, inputs: Any) -> NDArray[np.float64]:
        """(rows, classes) probabilities, or (rows,) numbers."""
        if not self.n_classes:
            return self.estimator.predict(inputs)
        probabilities = self.estimator.predict_proba(inputs)
        if probabilities.shape[1] == self.n_classes:
            return probabilities
        wide = np.zeros((len(probabilities), self.n_classes))  # a fold's past may lack a class
        wide[:, self.estimator.classes_] = probabilities
        return wide

    def unfamiliar(self, table: Table, inputs: Any) -> NDArray[np.object_]:
        """The column most to blame where a row lies beyond the training rows; None elsewhere."""
        X = self.encoder.transform(inputs) if isinstance(inputs, Table) else inputs
        scores, blamed = self.span.unfamiliar(X)
        names = np.array(self._names(), object)[blamed]
        names[scores <= 1] = None
        for plan in self.encoder.columns_:
            if plan.kind == "boolean":  # a third value is encoded between the two, inside the span
                names[plan.unseen(table)] = plan.name
        return names

    def forecast(self, training: Training, holdout: Holdout, fold: Fold) -> Held:
        """Predict a fold's future with a model of this kind that chose from its past alone."""
        past = training.before(fold, holdout)
        if self.n_classes and np.ptp(past.y) == 0:
            certain = np.zeros((len(fold.future), self.n_classes))
            certain[:, past.y[0]] = 1
            return Held(fold.future, certain)
        voter = self.fit(past)
        inputs = voter.inputs(training.features.take(fold.future))
        return Held(fold.future, voter.values(inputs), voter._spread(inputs))

    def _spread(self, inputs: Any) -> NDArray[np.float64] | None:
        return None

    def _names(self) -> list[str]:
        return [plan.name for plan in self.encoder.columns_]
