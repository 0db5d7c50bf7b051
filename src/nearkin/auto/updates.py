"""The automatic model with more rows or fewer, in the spaces that it has learned."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.blend import Blend
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.errors import InputError
from nearkin.evaluation.protocol import Remainder
from nearkin.growth import appended
from nearkin.tables.forgetting import stand_ins
from nearkin.voting import LabelledIndex

if TYPE_CHECKING:
    from nearkin.auto.predictor import AutoPredictor


def with_rows(model: "AutoPredictor", X: NDArray, y: NDArray, weights: Any) -> "AutoPredictor":
    old, factors = model.blend.examples, model.class_factors_
    X = X.astype(old.X.dtype, copy=False)
    weights = np.ones(len(y)) if weights is None else weights
    weights = weights if factors is None else weights * factors[y]
    weights = weights / (model.heaviest or (1 if factors is None else factors.max()))
    votes, silent, n = weights > 0, model.silent, model.n_samples_fit_
    if not votes.all():
        silent = X[~votes] if silent is None else appended(silent, X[~votes])
    model = replace(model, silent=silent, n_samples_fit_=n + len(y))
    if not votes.any():
        return model
    y = y if old.n_classes else (y - model.centre) / model.unit
    new = Examples(X, y, old.n_classes, weights).take(votes)
    examples = _followed_by(old, new)
    targets = (new if examples.row_weights is None else examples).encoded_targets()

    def grown(index: Any) -> LabelledIndex:
        return index.labelled.add(index.place(new.X), targets)

    model.blend = _changed(model.blend, examples, grown)
    model.order = appended(model.order, n + np.flatnonzero(votes))
    if model.calibration and not model.calibration.priors[new.y].all():
        # A class's first rows give it a prior, so that it is nowhere held to be impossible.
        sizes = np.bincount(examples.y, examples.weights(), examples.n_classes)
        priors = model.calibration.priors
        priors = np.where(priors > 0, priors, sizes / sizes.sum())
        model.calibration = model.calibration._replace(priors=priors)
    return model


def with_classes(model: "AutoPredictor", places: NDArray, n_classes: int) -> "AutoPredictor":
    def by_class(values: NDArray, of_new: float) -> NDArray:
        moved = np.full(n_classes, of_new)
        moved[places[places >= 0]] = values[places >= 0]
        return moved

    old, factors, calibration = model.blend.examples, model.class_factors_, model.calibration
    assert calibration is not None
    examples = old._replace(y=places[old.y], n_classes=n_classes)
    targets = examples.encoded_targets()
    if factors is not None:  # under balanced weights a new class counts as the rarest did
        is_balanced = model.chosen.scoring == "balanced_accuracy"
        factors = by_class(factors, factors.max() if is_balanced else 1.0)
    return replace(
        model,
        blend=_changed(
            model.blend, examples, lambda own: LabelledIndex(own.labelled.index, targets)
        ),
        calibration=calibration._replace(priors=by_class(calibration.priors, 0.0)),
        class_factors_=factors,
    )


def of_rows(model: "AutoPredictor", remainder: Remainder) -> "AutoPredictor":
    (kept, X, y, plans), blend, centre = remainder, model.blend, model.centre
    stays = np.isin(model.order, kept)
    order = kept.searchsorted(model.order[stays])
    examples = blend.examples.take(stays)._replace(X=X[order])
    if not len(order) or (most := examples.most_neighbours()) < 1:
        raise InputError("That would leave too few rows to vote. Fit a new model instead.")
    if not examples.n_classes:  # the centre is the median row's target
        centre = float(stand_ins(np.array([centre]), np.array([centre]), y)[0])
        examples = examples._replace(y=(y[order] - centre) / model.unit)
    parts = [
        part._replace(options=[option._replace(k=min(option.k, most)) for option in part.options])
        for part in blend.parts
    ]
    plan_of = {plan.name: plan for plan in plans}
    effects = (each._replace(plan=plan_of[each.plan.name]) for each in model.effects.columns)
    return replace(
        model,
        blend=Blend(parts, examples, _without(blend.scaler, blend.examples.X[~stays], examples.X)),
        order=order,
        n_samples_fit_=len(kept),
        centre=centre,
        silent=np.delete(X, order, axis=0) if len(order) < len(X) else None,
        marks=model.marks._replace(plans=tuple(plan_of[p.name] for p in model.marks.plans)),
        effects=model.effects._replace(columns=tuple(effects)),
    )


def _followed_by(old: Examples, new: Examples) -> Examples:
    """Each new row is a group of its own, and was in no fold."""
    n, weights, groups, folds = len(new.y), None, old.groups, old.folds
    if old.row_weights is not None or (new.weights() != 1).any():
        weights = appended(old.weights(), new.weights())
    return old._replace(
        X=appended(old.X, new.X),
        y=appended(old.y, new.y),
        row_weights=weights,
        groups=None if groups is None else appended(groups, groups.max() + 1 + np.arange(n)),
        folds=None if folds is None else appended(folds, np.full(n, -1)),
    )


def _changed(blend: Blend, examples: Examples, labelled: Any) -> Blend:
    """The blend over other examples, with `labelled(index)` in each of its spaces."""
    twin = copy(blend)
    twin.examples, twin.indexes = examples, list(map(copy, blend.indexes))
    for index in twin.indexes:
        index.labelled, index.examples = labelled(index), examples
    return twin


def _without(scaler: RankScaler, gone: NDArray, kept: NDArray) -> RankScaler:
    """Knots and centres are cells. One that went slides along the curve to the nearest that stays.

    So the curve hardly changes, and only up to the next knot.
    """
    centres, knots, ranks = scaler.centres.copy(), scaler.knots.copy(), scaler.ranks.copy()
    for j, is_graded in enumerate(scaler.graded):
        knots[j] = np.sort(stand_ins(knots[j], gone[:, j], kept[:, j]))
        if is_graded:
            moved = knots[j] != scaler.knots[j]
            ranks[j, moved] = np.interp(knots[j, moved], scaler.knots[j], scaler.ranks[j])
            (centres[j],) = stand_ins(centres[j, None], gone[:, j], kept[:, j])
            ranks[j] += (centres[j] - scaler.centres[j]) / scaler.scales[j]
    return RankScaler(centres, scaler.scales, knots, ranks)
