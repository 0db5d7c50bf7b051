"""A fitted encoder and model, and all that can be asked of the two.

`TableModel` and the automatic estimators are faces of this one class, so they cannot disagree.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.conformal import Intervals, Sets
from nearkin.evaluation.explanation import Explanation, differences, ranked
from nearkin.evaluation.held_out import HeldOut, Learn, are_targets, hold_out
from nearkin.evaluation.label_issues import Suspects, suspects
from nearkin.evaluation.novelty import NoveltyDetector
from nearkin.evaluation.protocol import Estimates, Predictor, Queries, Selection
from nearkin.evaluation.scores import decisions
from nearkin.evaluation.validation import Validation
from nearkin.search import LeftOut
from nearkin.storage.fields import require, stored
from nearkin.tables import Table, TableEncoder, as_table
from nearkin.voting import Shares


@stored("evaluation")
class Evaluation(NamedTuple):
    held_out: list[HeldOut]
    """The first is the honest one. Any others answer narrower questions."""
    selection: Selection
    conformal: Any
    """`Sets` or `Intervals`, from the first."""
    groups: NDArray[np.int64] | None = None
    """The group of every training row in `left_out`."""

    @classmethod
    def of(
        cls, held_out: list[HeldOut], selection: Selection, groups: Any, conformal: Any = None
    ) -> Self:
        truth, values, spread = held_out[0].truth, held_out[0].values, held_out[0].spread
        if conformal is None and spread is None:
            conformal = Sets.of(values, truth)
        elif conformal is None and spread is not None:
            some = ~np.isnan(spread)
            conformal = Intervals.of(truth[some], values[some], spread[some])
        return cls(held_out, selection, conformal, groups)

    @property
    def left_out(self) -> HeldOut:
        """The first predictions that come from the fitted model, and not from one of the past."""
        return next(each for each in self.held_out if each.kind != "forward")


class Encoded(NamedTuple):
    """Some rows to ask about: as typed, as encoded, and as the predictor takes them."""

    table: Table
    X: NDArray
    queries: NDArray


class _Pending(NamedTuple):
    learn: Learn
    validation: Validation
    scoring: str


@stored("pipeline")
@dataclass(eq=False)
class TablePipeline:
    rows: Table
    """The training rows as typed, in the columns to show."""
    y: NDArray
    classes: NDArray | None
    """The label of each class number, or None if the target is a number."""
    encoder: TableEncoder
    predictor: Predictor
    _evaluation: Any = field(default=None, repr=False)
    """An `Evaluation`. It takes searches that predicting does not need, so it starts `_Pending`."""
    _novelty: NoveltyDetector | None = field(default=None, repr=False)

    @classmethod
    def fit(
        cls,
        learn: Learn,
        validation: Validation,
        classes: NDArray | None,
        beside: Table | None = None,
        scoring: str = "",
    ) -> Self:
        """`beside` has further columns to show with each row, such as the target."""
        data, encoder = validation.data, validation.data.encoder
        rows = data.table.select([] if encoder.features_.is_embedding else encoder.used_)
        shown = (
            {name: beside.column(name).take(np.arange(len(data))) for name in beside.columns}
            if beside
            else {}
        )
        rows = replace(rows, columns=rows.columns | shown, source=rows.file_name)
        pending = _Pending(learn, validation, scoring)
        return cls(rows, data.y, classes, encoder, learn(validation), pending)

    @property
    def evaluation(self) -> Evaluation:
        if isinstance(pending := self._evaluation, _Pending):
            learn, validation, scoring = pending
            held_out = hold_out(self.predictor, learn, validation)
            left_out = next(each for each in held_out if each.kind != "forward")
            groups = next((s.groups for s in validation.schemes if s.kind == left_out.kind), None)
            selection = self.predictor.describe_selection(validation.honest.groups, scoring)
            self._evaluation = Evaluation.of(held_out, selection, groups)
        return self._evaluation

    @property
    def novelty(self) -> NoveltyDetector:
        if self._novelty is None:
            X = self.predictor.training_rows()
            self._novelty = NoveltyDetector.of(X, self.encoder.features_)
        return self._novelty

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.encoder.columns_]

    def encode(self, rows: Any) -> Encoded:
        table = as_table(rows)
        X = self.encoder.encode(table)
        return Encoded(table, X, self.predictor.as_queries(table, X))

    def estimate(self, rows: Encoded) -> Estimates:
        return self.predictor.estimate(rows.queries)

    def shares(self, rows: Encoded) -> Shares:
        return self.predictor.neighbor_shares(rows.queries)

    def labels(self, decided: NDArray) -> NDArray:
        """Class numbers as the user's labels. Numbers stay as they are."""
        return decided if self.classes is None else self.classes[decided]

    def conformal(self, rows: Encoded, coverage: float) -> tuple[NDArray, NDArray]:
        """The rows' values, and their (rows, classes) sets or the (rows, 2) ends of intervals."""
        estimates = self.predictor.estimate(rows.queries, spread=True)
        given = estimates[: 2 if self.classes is None else 1]
        return estimates.values, self.evaluation.conformal.predict(*given, coverage)

    def unfamiliar(self, rows: Encoded) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
        """Each row's score, above 1 if it is unfamiliar, and the column most to blame."""
        unseen = self.encoder.unseen(rows.table)
        scores, blamed = self.novelty.unfamiliar(rows.X, self.encoder.features_, unseen)
        return scores, np.array(self.names, object)[blamed]

    def blamed(self, rows: Encoded) -> NDArray[np.object_]:
        """The column most to blame where a row is unfamiliar, and None elsewhere."""
        scores, names = self.unfamiliar(rows)
        names[scores <= 1] = None
        return names

    def suspects(self, *, sampled: bool = False) -> Suspects:
        """Suspect labels among all the training rows, or only among those that were scored."""
        left_out = self.evaluation.left_out
        rows, probabilities = left_out.rows, left_out.values
        if not sampled and len(rows) < len(self.y):
            others = np.setdiff1d(np.arange(len(self.y)), rows)
            more = self.predictor.estimate(LeftOut(others, self.evaluation.groups)).values
            rows, probabilities = np.r_[rows, others], np.r_[probabilities, more]
        if (factors := self.predictor.class_factors_) is not None:
            # A balanced vote would suspect every common row that lies near a rare one.
            odds = probabilities / np.where(factors > 0, factors, np.inf)
            probabilities = odds / odds.sum(axis=1, keepdims=True)
        found = suspects(probabilities, self.y[rows])
        return found._replace(rows=rows[found.rows], suggested=self.labels(found.suggested))

    def explain(self, rows: Encoded) -> list[Explanation]:
        return self._explain(rows.queries, self.encoder.matched(rows.table), self.blamed(rows))

    def explain_left_out(self, rows: NDArray[np.int64]) -> list[Explanation]:
        """The same for training rows, each left out as it was for the score."""
        asked = self.rows.take(rows).select(n for n in self.encoder.used_ if n in self.rows.columns)
        return self._explain(LeftOut(rows, self.evaluation.groups), asked, [None] * len(rows))

    def _explain(self, queries: Queries, asked: Table, blamed: Any) -> list[Explanation]:
        predictor, sources = self.predictor, self.encoder.features_.sources
        shares, steps = predictor.neighbor_shares(queries), predictor.vote_steps(queries)
        predictions = self.labels(decisions([*steps.values()][-1]))
        # Only the rows that voted are scaled and spelt out.
        voted, places = np.unique(shares.rows, return_inverse=True)
        scaled, typed = predictor.scaled_features(LeftOut(voted)), self.rows.take(voted)
        cells = [typed.row(place) for place in range(len(voted))]
        asked = asked.select(name for name in asked.names if name in typed.columns)
        explanations = []
        for i, query in enumerate(predictor.scaled_features(queries)):
            entries = np.arange(shares.starts[i], shares.starts[i + 1])
            entries = entries[np.argsort(-shares.shares[entries], kind="stable")]
            own, parts = places[entries], shares.shares[entries]
            gaps = differences(query, scaled[own], parts, sources)
            explanation = Explanation(
                prediction=predictions[i],
                rows=voted[own],
                distances=shares.distances[entries],
                shares=parts,
                targets=self.labels(self.y[voted[own]]),
                steps=[(name, values[i]) for name, values in steps.items()],
                differences=ranked(gaps, sources, self.names),
                classes=self.classes,
                query=asked.row(i),
                neighbours=[dict(cells[place]) for place in own],
                lines=typed.lines[own],
                unfamiliar=blamed[i],
            )
            explanations.append(explanation)
        return explanations

    def to_fields(self) -> dict[str, Any]:
        names = "rows", "y", "classes", "encoder", "predictor", "evaluation", "novelty"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_fields(cls, evaluation: Evaluation, novelty: Any = None, **fields: Any) -> Self:
        return cls(**fields, _evaluation=evaluation, _novelty=novelty)

    def check(self) -> None:
        n, n_classes = len(self.rows), 0 if self.classes is None else len(self.classes)
        held_out, shape = self.evaluation.held_out, (n_classes,) if n_classes else ()
        one = LeftOut(np.zeros(1, np.int64))
        require(
            targets=self.y.shape == (n,) and are_targets(self.y, n_classes),
            scores=all(h.values.shape[1:] == shape and are_targets(h.rows, n) for h in held_out)
            and self.evaluation.left_out
            and set(self.evaluation.selection.importances) <= set(self.names),
            columns=self.predictor.scaled_features(one).shape[1:]
            == self.encoder.features_.sources.shape,
            classes=self.predictor.estimate(one).values.shape[1:] == shape,
        )
