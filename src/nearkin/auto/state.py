"""A fitted automatic model as plain JSON and arrays, for files that outlive this version.

The state holds the encoder, the encoded training rows and all that was learned from them. It holds
no code and nothing of the indexes, which are built again.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.blend import Blend, Option, Part
from nearkin.auto.calibration import Calibration
from nearkin.auto.classifier import AutoKNNClassifier
from nearkin.auto.examples import Examples
from nearkin.auto.regressor import AutoKNNRegressor
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import SPACES, from_format_1
from nearkin.estimators.state import read, written
from nearkin.evaluation.conformal import Intervals, Sets
from nearkin.evaluation.novelty import NoveltyDetector
from nearkin.search import LeftOut, threads
from nearkin.storage.fields import NAMES, TYPES
from nearkin.tables import TableEncoder

_KINDS = {"AutoKNNClassifier": AutoKNNClassifier, "AutoKNNRegressor": AutoKNNRegressor}
# The name in a saved state, which never changes, and the attribute that holds it today.
_FITTED = {
    "n_rows": "n_samples_fit_",
    "order": "_order",
    "classes": "classes_",
    "target_centre": "_centre",
    "target_unit": "_unit",
    "calibration": "_calibration",
    "span": "span_",
    "sets": "sets_",
    "intervals": "intervals_",
    "scoring": "scoring_",
    "score": "score_",
    "score_error": "score_error_",
    "left_out_rows": "left_out_rows_",
    "left_out": "left_out_",
    "k_curve": "k_curve_",
    "importances": "importances_",
}
# Records are saved by field name, so their fields are part of the format.
_RECORDS: dict[str, Any] = {
    "calibration": Calibration,
    "span": NoveltyDetector,
    "sets": Sets,
    "intervals": Intervals,
}


def to_state(model: Any) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Facts that JSON can hold, and the arrays that they name. No array holds objects."""
    encoder, arrays = model.encoder_.to_state()
    params = model.get_params(deep=False)
    del params["encoder"]  # the fitted one has the same parameters
    blend = model._blend
    sections = {
        "params": params,
        "fitted": {name: vars(model)[at] for name, at in _FITTED.items() if at in vars(model)},
        "blend": {"parts": blend.parts, "examples": blend.examples, "warp": blend.scaler},
    }
    facts: dict[str, Any] = {"estimator": type(model).__name__, "encoder": encoder}
    for section, values in sections.items():
        facts[section] = {name: written(_named(v), name, arrays) for name, v in values.items()}
    return facts, arrays


def from_state(facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Any:
    """The model that `to_state` was given. Nothing is learned or chosen again."""

    def section(name: str) -> dict[str, Any]:
        return {key: read(value, arrays) for key, value in facts[name].items()}

    try:
        encoder = TableEncoder.from_state(facts["encoder"], dict(arrays))
        model: Any = _KINDS[facts["estimator"]](
            encoder=TableEncoder(**encoder.get_params()), **section("params")
        )
        model.encoder_ = encoder
        for name, value in section("fitted").items():
            setattr(model, _FITTED[name], _RECORDS[name](**value) if name in _RECORDS else value)
        model.k_curve_ = tuple(model.k_curve_)
        blend = section("blend")
        if (factors := blend["examples"].pop("class_factors", None)) is not None:
            blend["examples"]["row_weights"] = factors[blend["examples"]["y"]]
        examples, parts = Examples(**blend["examples"]), [_part(**part) for part in blend["parts"]]
        warp = RankScaler(**blend["warp"])
        _check(model, examples, warp, parts)
        with threads.limit(model.n_jobs):
            model._blend = Blend(parts, examples, warp)
            model._conclude(model._blend.answer(LeftOut(np.arange(1))))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"The saved automatic model is damaged: {error!r}.") from error
    return model


def _named(value: Any) -> Any:
    """The value with each record in it as a dict of its fields."""
    if isinstance(value, SPACES):
        return {"stored": NAMES[type(value)]} | {f: _named(item) for f, item in vars(value).items()}
    if hasattr(value, "_asdict"):
        return {field: _named(item) for field, item in value._asdict().items()}
    return [_named(item) for item in value] if isinstance(value, list) else value


def _part(space: dict[str, Any], options: list[dict[str, Any]], shares: list[float]) -> Part:
    build = TYPES[space.pop("stored")] if "stored" in space else from_format_1
    if "terms" in space and build is not from_format_1:
        space["terms"] = TYPES["additive_terms"](**space["terms"])
    return Part(build(**space), [Option(**option) for option in options], shares)


def _check(model: Any, examples: Examples, warp: RankScaler, parts: list[Part]) -> None:
    """The kernels trust their inputs, so what those are made from must fit together."""
    n, y = len(model._order), examples.y
    if examples.X.shape != (n, len(model.encoder_.sources_)) or y.shape != (n,):
        raise ValueError("its rows do not match its columns or its targets")
    if any(len(values) != examples.X.shape[1] for values in warp):
        raise ValueError("its scales do not match its columns")
    if examples.n_classes != len(getattr(model, "classes_", ())) or not np.isfinite(y).all():
        raise ValueError("its targets do not match its classes")
    for codes, limit in (y, examples.n_classes), (examples.groups, model.n_samples_fit_):
        if limit and codes is not None and not _are_codes(codes, n, limit):
            raise ValueError("its classes or groups do not match its rows")
    if not parts or not np.isclose(sum(sum(part.shares) for part in parts), 1):
        raise ValueError("its shares do not sum to 1")
    for space, options, _ in parts:
        for record in space, *options:
            getattr(record, "check", bool)()


def _are_codes(codes: NDArray, n: int, limit: int) -> bool:
    return (
        codes.dtype == np.int64 and codes.shape == (n,) and 0 <= codes.min() <= codes.max() < limit
    )
