"""A pipeline with more rows or fewer. What it learned stays, so only nearby answers move.

Each function gives a new pipeline, and writes to nothing that a reader of the old one holds. Adding
takes amortised constant time a row. Removing makes everything anew from the rows that remain, so
that no part can be left holding a cell of those that went.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.evaluation.conformal import Sets
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.protocol import Predictor, Remainder
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.shuffle import sample
from nearkin.evaluation.validation import Scheme
from nearkin.growth import appended
from nearkin.search import LeftOut
from nearkin.tables import Table, TableEncoder, forgetting
from nearkin.tables.stacking import stacked

FEWEST_SCORED, RESCORED = 10, 2000
"""When fewer held-out rows than the first remain, as many as the second are held out afresh."""


def with_classes(pipeline: TablePipeline, classes: NDArray) -> TablePipeline:
    """The pipeline over these labels, in this order. Any that it loses must have no rows."""
    assert pipeline.classes is not None
    if np.array_equal(classes, pipeline.classes):
        return pipeline
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    places = np.array([place_of.get(label, -1) for label in pipeline.classes.tolist()])
    evaluation, n = pipeline.evaluation, len(classes)
    sets: Sets = evaluation.conformal
    if sets.classes is not None:
        stays = places[sets.classes] >= 0
        weights = None if sets.weights is None else sets.weights[stays]
        sets = Sets(sets.scores[stays], places[sets.classes[stays]], weights)
    oversampled = -1 if evaluation.oversampled is None else int(places[evaluation.oversampled])
    evaluation = evaluation._replace(
        held_out=[each.with_classes(places, n) for each in evaluation.held_out],
        conformal=sets,
        without_decisive=(rest := evaluation.without_decisive) and rest.with_classes(places, n),
        oversampled=None if oversampled < 0 else oversampled,
    )
    return replace(
        pipeline,
        y=places[pipeline.y],
        classes=classes,
        predictor=pipeline.predictor.with_classes(places, n),
        known=pipeline.known and with_classes(pipeline.known, classes),
        _evaluation=evaluation,
    )


def with_rows(
    pipeline: TablePipeline, table: Table, y: NDArray, weights: NDArray | None = None
) -> TablePipeline:
    """With the rows of a table, which has the columns of `pipeline.rows`. `y` is encoded."""
    encoder, evaluation, history = pipeline.encoder, pipeline.evaluation, pipeline.history
    X, features = encoder.encode(table), encoder.matched(table)
    typed = features if features.names == pipeline.rows.names else table
    if (groups := evaluation.groups) is not None:  # each new row is a group of its own
        groups = appended(groups, groups.max() + 1 + np.arange(len(y)))
    if pipeline.classes is not None and not history.is_unscored:
        history = history._replace(is_unscored=any(c not in pipeline.y for c in np.unique(y)))
    novelty = pipeline._novelty
    grown = replace(
        pipeline,
        rows=stacked(pipeline.rows, typed, encoder.columns_),
        y=appended(pipeline.y, y),
        encoder=forgetting.having_seen(encoder, features),
        predictor=pipeline.predictor.with_rows(pipeline.predictor.as_queries(table, X), y, weights),
        known=pipeline.known and with_rows(pipeline.known, table, y, weights),
        clock=pipeline.clock and pipeline.clock.reaching(encoder, table),
        history=history.adding(len(y)),
        _evaluation=evaluation._replace(groups=groups),
        _novelty=novelty if novelty and novelty.spans(X, encoder.features_) else None,
    )
    if (index := vars(pipeline).get("_known_rows")) and grown.known and grown.recogniser:
        encoder = grown.known.encoder
        grown._known_rows = index.add(
            grown.recogniser.points(encoder.encode(table), encoder, table)
        )
    return grown


def without_rows(pipeline: TablePipeline, places: NDArray[np.int64]) -> TablePipeline:
    """Without the rows at these distinct places. A class goes with its last row."""
    if not len(places):
        return pipeline
    classes, y = pipeline.classes, pipeline.y
    if len(places) > len(y) - 2:
        raise InputError("That would leave fewer than 2 rows. Fit a new model instead.")
    lost = np.setdiff1d(y[places], np.delete(y, places))
    if classes is not None and len(np.unique(np.delete(y, places))) < 2:
        raise InputError("That would leave a single class, and so nothing to predict.")
    shrunk = _without(pipeline, places, lost)
    return shrunk if classes is None else with_classes(shrunk, np.delete(classes, lost))


def _without(pipeline: TablePipeline, places: NDArray[np.int64], lost: NDArray) -> TablePipeline:
    """`lost` has the encoded targets that only those rows have."""
    kept = np.delete(np.arange(len(pipeline.y)), places)
    rows, y, predictor = pipeline.rows.take(kept), pipeline.y[kept], pipeline.predictor
    gone, typed = (replace(each, named=True) for each in (pipeline.rows.take(places), rows))
    encoder = forgetting.without(pipeline.encoder, gone, typed)
    queries = _refilled(predictor.stored_queries(kept), predictor, typed, pipeline.encoder, encoder)
    groups = pipeline.evaluation.groups
    groups = None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
    predictor = predictor.of_rows(Remainder(kept, queries, y, encoder.columns_))
    if (
        most := len(y) - (1 if groups is None else np.bincount(groups).max())
    ) < predictor.largest_k_:
        raise InputError(
            f"The model asks for {predictor.largest_k_:,} neighbours, but only {most:,} would be "
            "left. Fit it again on the rows that are to remain."
        )
    evaluation = _of_rows(pipeline.evaluation, kept, lost)._replace(groups=groups)
    history = pipeline.history._replace(numbers=pipeline.history.numbers_at(kept))
    if not evaluation.held_out:
        rescored = _held_out_again(pipeline.evaluation.left_out, predictor, y, groups)
        evaluation, history = (
            evaluation._replace(held_out=[rescored]),
            history._replace(is_unscored=True),
        )
    return replace(
        pipeline,
        rows=rows,
        y=y,
        encoder=encoder,
        predictor=predictor,
        known=pipeline.known and _without(pipeline.known, places, lost),
        clock=pipeline.clock and pipeline.clock.of_only(encoder, typed),
        history=history,
        _evaluation=evaluation,
        _novelty=None,
    )


def _refilled(
    queries: NDArray, predictor: Predictor, rows: Table, old: TableEncoder, new: TableEncoder
) -> NDArray:
    """The stored queries of some rows, once their blanks are filled as the `new` encoder does."""
    fills = ([getattr(plan, "fill", 0) for plan in each.columns_] for each in (old, new))
    if next(fills) == next(fills):
        return queries
    before, after = (predictor.as_queries(rows, each.encode(rows)) for each in (old, new))
    return np.where(before == after, queries, after)


def _of_rows(evaluation: Evaluation, kept: NDArray[np.int64], lost: NDArray) -> Evaluation:
    """With no scores at all, if too little is left of those that everything else rests on."""

    def remaining(held_out: HeldOut) -> HeldOut | None:
        stays = np.isin(held_out.rows, kept)
        # What another row was told by its single nearest is that one's target.
        for said in (held_out.values, held_out.at_k1, held_out.usual):
            if said is not None and said.ndim == 1:
                stays &= ~np.isin(_rounded(said), _rounded(lost))
        if stays.sum() < min(FEWEST_SCORED, len(stays), len(kept) // 2 + 1):
            return None
        held_out = held_out.take(stays)
        groups = held_out.groups
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        return held_out._replace(rows=kept.searchsorted(held_out.rows), groups=groups)

    held_out = list(map(remaining, evaluation.held_out))
    kinds = [each.kind != "forward" for each in evaluation.held_out]
    is_whole = held_out[0] and held_out[kinds.index(True)]
    return evaluation._replace(
        held_out=list(filter(None, held_out)) if is_whole else [],
        without_decisive=(rest := evaluation.without_decisive) and remaining(rest),
    )


def _held_out_again(like: HeldOut, predictor: Predictor, y: NDArray, groups: Any) -> HeldOut:
    rows = sample(len(y), RESCORED)
    queries = LeftOut(rows, groups)
    values, spread = predictor.estimate(queries, spread=True)
    scheme = Scheme("rows") if groups is None else like
    own = None if groups is None else groups[rows]
    return HeldOut(
        scheme.kind,
        scheme.column,
        rows,
        y[rows],
        values,
        own,
        predictor.estimate_nearest(queries),
        spread,
    )


def _rounded(values: NDArray) -> NDArray[np.float64]:
    """To 30 bits, so that a target is found again after it was scaled and scaled back."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2**30), exponents - 30)
