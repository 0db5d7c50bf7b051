"""A fitted encoder and model, and all that can be asked of the two.

`TableModel` and the automatic estimators are faces of this one class, so they cannot disagree.

Where rows belong together, the model is chosen and calibrated for new entities. A second pipeline,
chosen and calibrated for more rows of known ones, then answers the rows that are recognised.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.attribution import spread_over
from nearkin.evaluation.blanks import Blanks
from nearkin.evaluation.comparables import comparables
from nearkin.evaluation.entities import Recogniser
from nearkin.evaluation.explanation import Explanation, explain
from nearkin.evaluation.held_out import Learn, are_targets
from nearkin.evaluation.history import History
from nearkin.evaluation.label_issues import Suspects, suspects
from nearkin.evaluation.novelty import NoveltyDetector
from nearkin.evaluation.protocol import Estimates, Predictor
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.scores import positive_class
from nearkin.evaluation.shuffle import content_order, sample
from nearkin.evaluation.time_order import Clock
from nearkin.evaluation.validation import Validation
from nearkin.search import Index, LeftOut, Visitors
from nearkin.search.listing import spans
from nearkin.storage.fields import require, stored
from nearkin.tables import Role, Table, TableEncoder, as_table
from nearkin.tables.names import counted, quoted
from nearkin.voting import Shares

BLANK_SAMPLE = 400
"""Rows enough to tell whether a column is mostly blank."""


class Part(NamedTuple):
    """The rows that one pipeline answers: as typed, as encoded, and as its predictor takes them."""

    pipeline: "TablePipeline"
    places: NDArray[np.int64]
    table: Table
    X: NDArray
    queries: NDArray


Encoded = list[Part]
"""Some rows to ask about."""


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
    """An `Evaluation` or, until one is needed, a function that makes it: predicting needs none."""
    _novelty: NoveltyDetector | None = field(default=None, repr=False)
    known: "TablePipeline | None" = None
    recogniser: Recogniser | None = None
    """Which rows `known` answers. With a `clock`, only those dated among the training rows."""
    clock: Clock | None = None
    history: History = None  # type: ignore[assignment]
    """Everything here goes by a row's place. This gives its number, which users go by."""

    def __post_init__(self) -> None:
        self.history = self.history or History(len(self.y))

    @classmethod
    def fit(
        cls,
        learn: Learn,
        validation: Validation,
        classes: NDArray | None,
        beside: Table | None = None,
        scoring: str = "",
        *,
        chooses: bool = True,
    ) -> Self:
        """`beside` has further columns to show with each row, such as the target.

        `chooses` says whether `learn` decides anything by the validation scheme.
        """
        data, encoder = validation.data, validation.data.encoder
        rows = data.table.select([] if encoder.features_.is_embedding else encoder.used_)
        shown = {name: beside.column(name) for name in beside.names} if beside else {}
        shown = {name: column.take(np.arange(len(data))) for name, column in shown.items()}
        rows = replace(rows, columns=rows.columns | shown, source=rows.file_name)
        self = cls(rows, data.y, classes, encoder, learn(validation))
        # Without dates the schemes can wait, since a model of a given k predicts without them.
        may_be_dated = data.time or data.shown or encoder.features_.are(Role.TIME).any()
        if may_be_dated and (folds := validation.honest.folds):
            self.clock = Clock.of(data, np.asarray(validation.honest.times), folds)
        if of_known := validation.for_known(chooses=chooses):
            self.recogniser = of_known[0]
            self.known = cls.fit(learn, of_known[1], classes, beside, scoring)
        self._evaluation = partial(Evaluation.of, self.predictor, learn, validation, scoring)
        return self

    @property
    def evaluation(self) -> Evaluation:
        if callable(evaluate := self._evaluation):
            self._evaluation = evaluate(self.known and self.known.evaluation.held_out)
        return self._evaluation

    @property
    def novelty(self) -> NoveltyDetector:
        if self._novelty is None:
            self._novelty = NoveltyDetector.of(self.encoded_rows(), self.encoder.features_)
        return self._novelty

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.encoder.columns_]

    @property
    def positive(self) -> int | None:
        return (
            positive_class(self.y) if self.classes is not None and len(self.classes) == 2 else None
        )

    @cached_property
    def usual(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """A few training rows, spread evenly over the targets, and each class's share or the mean.

        Rows count as they do in a vote, and their order in the table does not matter.
        """
        y, factors = self.y, self.predictor.class_factors_
        weights = np.ones(len(y)) if factors is None else factors[y]
        rows = content_order(self.predictor.stored_queries(np.arange(len(y))), y)
        rows = rows[y[rows].argsort(kind="stable")]
        sums = y.sum(keepdims=True) if self.classes is None else np.bincount(y, weights)
        return rows[spread_over(weights[rows])], sums / weights.sum()

    def encoded_rows(self) -> NDArray:
        """The training rows as the encoder gives them."""
        features = self.encoder.features_
        if features.are(Role.HASHED).any() and not features.is_embedding:  # a model may drop those
            return self.encoder.encode(replace(self.rows, named=True))
        return self.predictor.training_rows()

    def labels(self, decided: NDArray) -> NDArray:
        """Class numbers as the user's labels. Numbers stay as they are."""
        return decided if self.classes is None else self.classes[decided]

    def encode(self, rows: Any) -> Encoded:
        table, known = as_table(rows), self.known
        places = np.arange(len(table))
        # Rows that come without the id are those of new entities.
        if not (known and len(table) and known.encoder.can_encode(table)):
            return [self._part(places, table)]
        old = np.ones(len(table), bool)
        if self.recogniser:
            old &= self.recogniser.knows(self._known_rows, known.encoder.encode(table))
        if self.clock:
            old &= self.clock.spans(self.encoder, table)
        parts = known.encode(table.take(old)) if old.any() else []
        parts = [part._replace(places=places[old][part.places]) for part in parts]
        return parts if old.all() else [self._part(places[~old], table.take(~old)), *parts]

    def estimate(self, rows: Encoded) -> NDArray[np.float64]:
        """(rows, classes) probabilities, or (rows,) numbers."""
        return _joined(rows, lambda part: part.pipeline.predictor.estimate(part.queries)[:1])[0]

    def conformal(self, rows: Encoded, coverage: float) -> list[NDArray]:
        """`estimate`, and the (rows, classes) sets or the (rows, 2) ends of intervals."""
        return _joined(rows, lambda part: part.pipeline._conformal(part, coverage))

    def unfamiliar(self, rows: Encoded) -> list[NDArray]:
        """Each row's score, above 1 if it is unfamiliar, and the column most to blame."""
        return _joined(rows, lambda part: part.pipeline._unfamiliar(part))

    def blamed(self, rows: Encoded) -> NDArray[np.object_]:
        """The column most to blame where a row is unfamiliar, and None elsewhere."""
        scores, names = self.unfamiliar(rows)
        names[scores <= 1] = None
        return names

    def votes(self, rows: Encoded) -> NDArray[np.float64]:
        """The values of the vote, before any step that follows it."""
        return _joined(rows, lambda p: [p.pipeline.predictor.vote_steps(p.queries)["vote"]])[0]

    def shares(self, rows: Encoded) -> Shares:
        """By (distance, row)."""
        return _merged(rows, [p.pipeline.predictor.neighbor_shares(p.queries) for p in rows])

    def comparables(self, rows: Encoded, k: int | None = None) -> Shares:
        """By falling share: all the rows that vote, or exactly `k`."""
        return _merged(rows, [comparables(p.pipeline.predictor, p.queries, k) for p in rows])

    def explain(self, rows: Encoded) -> list[Explanation]:
        if not len(blamed := self.blamed(rows)):
            return []

        def explained(part: Part) -> list[NDArray]:
            asked = part.pipeline.encoder.matched(part.table)
            found = explain(part.pipeline, part.queries, asked, blamed[part.places])
            return [np.fromiter(found, object)]

        return list(_joined(rows, explained)[0])

    def explain_left_out(self, rows: NDArray[np.int64]) -> list[Explanation]:
        """The same for training rows, each left out as it was for the score."""
        asked = self.rows.take(rows).select(n for n in self.encoder.used_ if n in self.rows.columns)
        return explain(self, LeftOut(rows, self.evaluation.groups), asked, [None] * len(rows))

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

    def mostly_blank(self, table: Table) -> list[str]:
        """The columns that matter and were mostly filled in training, but here are mostly blank."""
        blank = _mostly_blank(self.encoder, table)
        if not blank.any() or not self.evaluation.allows_for_blanks:
            return []
        blank &= ~_mostly_blank(self.encoder, replace(self.rows, named=True))
        names = (name for name, is_blank in zip(self.names, blank, strict=True) if is_blank)
        return [name for name in names if self._blanks.matters(name)]

    def unusable(self, table: Table) -> Iterator[str]:
        """A notice for each column in which rows that were added have a value with no feature."""
        if self.encoder.features_.is_embedding:
            return
        for name, unseen in zip(self.names, self.encoder.unseen(table).T, strict=True):
            if unseen.any():
                example = quoted(self.encoder.matched(table).column(name).text(unseen.argmax()))
                yield (
                    f"{quoted(name)} has a value that the fit never saw, such as {example}, in "
                    f"{counted(unseen.sum(), 'added row')}. It will count only after a refit."
                )

    def to_fields(self) -> dict[str, Any]:
        names = "rows", "y", "classes", "encoder", "predictor", "known", "recogniser", "clock"
        return {name: getattr(self, name) for name in (*names, "history", "evaluation", "novelty")}

    @classmethod
    def from_fields(cls, evaluation: Evaluation, novelty: Any = None, **fields: Any) -> Self:
        return cls(**fields, _evaluation=evaluation, _novelty=novelty)

    def check(self) -> None:
        n, n_classes = len(self.rows), 0 if self.classes is None else len(self.classes)
        held_out, shape = self.evaluation.held_out, (n_classes,) if n_classes else ()
        one, width = LeftOut(np.zeros(1, np.int64)), self.encoder.features_.sources.shape
        numbers = self.history.numbers
        require(
            numbers=n == (self.history.n_numbered if numbers is None else len(numbers)),
            targets=self.y.shape == (n,) and are_targets(self.y, n_classes),
            scores=all(h.values.shape[1:] == shape and are_targets(h.rows, n) for h in held_out)
            and self.evaluation.left_out
            and set(self.evaluation.selection.importances) <= set(self.names),
            groups=self.evaluation.groups is None or self.evaluation.groups.shape == (n,),
            columns=self.predictor.scaled_features(one).shape[1:] == width,
            classes=self.predictor.estimate(one).values.shape[1:] == shape,
        )

    def _part(self, places: NDArray, table: Table) -> Part:
        X = self.encoder.encode(table)
        return Part(self, places, table, X, self.predictor.as_queries(table, X))

    @cached_property
    def _known_rows(self) -> Index:
        assert self.known is not None
        assert self.recogniser is not None
        typed = replace(self.known.rows, named=True) if self.history.n_added else None
        points = self.recogniser.points(self.known.encoded_rows(), self.known.encoder, typed)
        return self.recogniser.index_of(points)

    @cached_property
    def _blanks(self) -> Blanks:
        groups = self.evaluation.groups
        groups = np.arange(len(self.y)) if groups is None else groups
        ask = partial(_left_out_as, self.encoder, self.predictor, groups)
        return Blanks(self.evaluation.held_out[0], self.rows, self.y, ask)

    def _conformal(self, part: Part, coverage: float) -> tuple[NDArray, NDArray]:
        estimates, evaluation = self.predictor.estimate(part.queries, spread=True), self.evaluation
        horizons = self.clock and self.clock.horizons(self.encoder, part.table)
        answers = evaluation.conformal.predict(estimates, coverage, horizons)
        if not evaluation.allows_for_blanks:
            return estimates.values, answers
        names = np.array(self.names, object)
        for blank, rows in _blank_patterns(self.encoder, part.table):
            if conformal := self._blanks.calibration(names[blank].tolist()):
                ahead = None if horizons is None else horizons[rows]
                answers[rows] = conformal.predict(estimates.take(rows), coverage, ahead)
        return estimates.values, answers

    def _unfamiliar(self, part: Part) -> tuple[NDArray, NDArray]:
        unseen, features = self.encoder.unseen(part.table), self.encoder.features_
        scores, blamed = self.novelty.unfamiliar(part.X, features, unseen)
        if len(odd := np.flatnonzero(scores > 1)):  # perhaps only by what fills their blanks
            for blank, places in _blank_patterns(self.encoder, part.table.take(odd)):
                rows = odd[places]
                judged = self.novelty.unfamiliar(part.X[rows], features, unseen[rows], blank)
                scores[rows], blamed[rows] = judged
        names = np.array(self.names, object)[blamed]
        if self.clock and self.clock.column:
            lateness = self.clock.lateness(self.encoder, part.table)
            names[lateness > np.maximum(scores, 1)] = self.clock.column
            scores = np.maximum(scores, lateness)
        return scores, names


def _blank_patterns(encoder: TableEncoder, table: Table) -> Iterator[tuple[NDArray, NDArray]]:
    """Each mask of columns in which some rows are blank, and those rows."""
    blanks = encoder.blanks(table)
    rows = np.flatnonzero(blanks.any(axis=1))
    patterns, members, sizes = np.unique(
        blanks[rows], axis=0, return_inverse=True, return_counts=True
    )
    runs = np.split(rows[members.argsort(kind="stable")], sizes.cumsum())
    yield from zip(patterns, runs, strict=False)


def _mostly_blank(encoder: TableEncoder, table: Table) -> NDArray[np.bool_]:
    some = table.take(sample(len(table), BLANK_SAMPLE))
    return 2 * encoder.blanks(some).sum(axis=0) > len(some)


def _left_out_as(
    encoder: TableEncoder, predictor: Predictor, groups: NDArray, cells: Table, rows: NDArray
) -> Estimates:
    """The estimates of some training rows if they had these cells, each without its group."""
    queries = predictor.as_queries(cells, encoder.encode(cells))
    return predictor.estimate(Visitors(X=queries, own=groups[rows], groups=groups), spread=True)


def _merged(rows: Encoded, found: list[Shares]) -> Shares:
    """What each part found, with the rows back in their order."""
    starts = np.concatenate([[0], *(np.diff(each.starts) for each in found)]).cumsum()
    starts, entries = spans(starts, np.concatenate([part.places for part in rows]).argsort())
    flat = (np.concatenate(each)[entries] for each in [*zip(*found, strict=True)][1:])
    return Shares(starts, *flat)


def _joined(rows: Encoded, answer: Callable[[Part], Any]) -> list[NDArray]:
    """The arrays that each part gives, with the rows back in their order."""
    if len(rows) == 1:
        return list(answer(rows[0]))
    order = np.concatenate([part.places for part in rows]).argsort()
    return [np.concatenate(arrays)[order] for arrays in zip(*map(answer, rows), strict=True)]
