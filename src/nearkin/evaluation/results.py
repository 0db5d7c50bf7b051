"""All that holding rows out showed of a model. It is saved with the model."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.evaluation.conformal import calibrate
from nearkin.evaluation.dataset import Given
from nearkin.evaluation.held_out import HeldOut, Learn, hold_out
from nearkin.evaluation.leaks import decisive_columns
from nearkin.evaluation.near_copies import oversampled_class
from nearkin.evaluation.protocol import Predictor, Selection
from nearkin.evaluation.validation import Scheme, Validation
from nearkin.storage.fields import require, stored


@stored("evaluation")
class Evaluation(NamedTuple):
    held_out: list[HeldOut]
    """The first is the honest one. Any others answer narrower questions."""
    selection: Selection
    conformal: Any
    """`Sets` or `Intervals`, from the first."""
    groups: NDArray[np.int64] | None = None
    """The group of every training row in `left_out`."""
    allows_for_blanks: bool = False
    """Whether `conformal` is made again for rows with blanks, which takes the rows as typed."""
    decisive: tuple[str, ...] = ()
    """The columns that nearly decide the target alone."""
    without_decisive: HeldOut | None = None
    oversampled: int | None = None
    """A class whose rows seem to be interpolated."""

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        learn: Learn,
        validation: Validation,
        scoring: str,
        of_known: list[HeldOut] | None = None,
    ) -> Self:
        """Where known entities have a model of their own, its scores follow the first."""
        data, honest = validation.data, validation.honest
        schemes = [honest] if of_known and not honest.folds else validation.schemes
        answered = {each.kind for each in of_known or []}
        own = [honest, *(each for each in schemes[1:] if each.kind not in answered)]
        held_out = [hold_out(predictor, learn, validation, scheme) for scheme in own]
        held_out += of_known or []
        left_out = next(each for each in held_out if each.kind != "forward")
        groups = next((each.groups for each in schemes if each.kind == left_out.kind), None)
        decisive = decisive_columns(data, groups) if validation.is_checked else []
        decisive = [name for name in decisive if name != honest.column]
        suspicious = validation.is_checked and data.n_classes > 0
        return cls(
            held_out,
            predictor.describe_selection(honest.groups, scoring),
            calibrate(held_out[0], data.y),
            groups,
            not data.encoder.features_.is_embedding,
            tuple(decisive),
            _without(decisive, learn, validation) if decisive else None,
            oversampled_class(data.index, data.sample, data.y) if suspicious else None,
        )

    def check(self) -> None:
        classes = range(self.held_out[0].values[0].size)
        require(
            classes=self.oversampled is None
            or (type(self.oversampled) is int and self.oversampled in classes)
        )

    @property
    def left_out(self) -> HeldOut:
        """The first predictions that come from the fitted model, and not from one of the past."""
        return next(each for each in self.held_out if each.kind != "forward")


def _without(columns: list[str], learn: Learn, validation: Validation) -> HeldOut | None:
    """The honest predictions of a model of the other columns, on a sample of the rows."""
    honest, rows = validation.honest, np.sort(validation.data.sample)
    data = validation.data.take(rows)
    if n_classes := data.n_classes:
        data, present = data.with_present_classes()
    groups = (
        None if honest.groups is None else np.unique(honest.groups[rows], return_inverse=True)[1]
    )
    try:
        data = data.without(dict.fromkeys(columns, ("ignored", "")))
        if honest.times is None:
            validation = Validation(data, validation.k, [Scheme(*honest[:2], groups)])
        else:
            time = Given(str(honest.column), honest.times[rows])
            validation = Validation(replace(data, time=time), validation.k)
        held_out = hold_out(learn(validation), learn, validation, validation.honest)
    except InputError:  # no other column is left, or too few rows for the k that was given
        return None
    held_out = held_out._replace(rows=rows[held_out.rows])
    return held_out.with_classes(present, n_classes) if n_classes else held_out
