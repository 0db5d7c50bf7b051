"""The automatic model, which takes the rows as typed and learns its own distance."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from nearkin import auto
from nearkin.auto import state
from nearkin.errors import InputError
from nearkin.model.training import Holdout, Training
from nearkin.model.voters.base import Account, Held, Voter
from nearkin.storage.archive import Arrays, Facts
from nearkin.tables import Table


class Automatic(Voter):
    @classmethod
    def fit(cls, training: Training) -> Self:
        options = training.options
        kind = auto.AutoKNNClassifier if training.n_classes else auto.AutoKNNRegressor
        encoder = clone(training.encoder).set_params(scale=False)  # it scales for itself
        estimator = kind(encoder=encoder, n_neighbors=options.k, **options.of_the_vote())
        estimator.fit(training.features, training.y, groups=training.plan[0].groups)
        return cls(estimator, estimator.encoder_, training.y, training.n_classes)

    @classmethod
    def from_state(cls, facts: Facts, arrays: Arrays, y: NDArray, n_classes: int) -> Self:
        estimator = state.from_state(facts, arrays)
        if not np.array_equal(estimator.span_.sources, estimator.encoder_.sources_):
            raise InputError("its span does not match its columns")
        estimator.span_.unfamiliar(estimator.span_.lows[None])
        return cls(estimator, estimator.encoder_, y, n_classes)

    def to_state(self) -> tuple[Facts, Arrays]:
        return state.to_state(self.estimator)

    @property
    def span(self) -> auto.NoveltyDetector:
        return self.estimator.span_

    @property
    def largest_k(self) -> int:
        return self.estimator.largest_k_

    def inputs(self, table: Table) -> Table:
        return table

    def left_out(self, training: Training, holdout: Holdout) -> Held:
        model, honest = self.estimator, holdout is training.plan[0]
        return Held(
            model.left_out_rows_, model.left_out_ if honest else model.left_out(holdout.groups)
        )

    def account(self, training: Training) -> Account:
        model = self.estimator
        ks, losses = model.k_curve_
        scores = self._scores(losses).tolist()
        return Account(model.choice_, model.scoring_, ks.tolist(), scores, model.importances_)

    def curve(self, inputs: Any, y: NDArray, account: Account) -> NDArray[np.float64]:
        return self._scores(self.estimator.k_curve(inputs, y))

    def explain(self, inputs: Any) -> list[auto.Explanation]:
        return self.estimator.explain(inputs)

    def intervals(self, inputs: Any, values: NDArray, held: Held, coverage: float) -> NDArray:
        return self.estimator.predict_interval(inputs, coverage)

    def _scores(self, losses: NDArray) -> NDArray[np.float64]:
        """Error rates or RMSEs, as values of the estimator's scorer."""
        return 1 - losses if self.n_classes else -(losses**2)
