"""The migration from format 1, which held only a `TableModel`.

It builds today's stored classes by their names, so it changes whenever one of them does.
"""

import dataclasses
from typing import Any

import numpy as np

from nearkin.storage.archive import Arrays, Facts
from nearkin.storage.fields import TYPES, build, require

_COLUMNS = {kind: f"{kind} column" for kind in ("number", "date", "boolean", "category")}


def table_model(facts: Facts, arrays: Arrays) -> Any:
    model = fields(facts, arrays)
    return build("TableModel", **model | {"pipeline": build("pipeline", **model["pipeline"])})


def fields(facts: Facts, arrays: Arrays) -> Facts:
    """Those of the model, and within them its pipeline's. Shards leave the predictor at None."""
    require(numbers=all(array.dtype.kind in "fiubM" for array in arrays.values()))
    voter, y, origin = facts["voter"], arrays["y"], dict(facts["origin"])
    learned = _within("voter", arrays)
    predictor = novelty = groups = None
    del origin["embedding"]
    origin["skipped"] = None if origin["n_without_target"] else np.zeros(0, np.int64)
    selection = build("selection", **facts["account"])
    held_out = []
    for place, trial in enumerate(facts["trials"]):
        own = _within(f"trial{place}", arrays)
        held_out.append(build("held_out", **trial, **own, truth=y[own["rows"]]))
    conformal = _conformal(held_out[0])
    left_out = next(each for each in held_out if each.kind != "forward")
    if len(left_out.rows) == len(y):
        groups = left_out.groups

    if "shard_rows" in voter:
        novelty = _novelty(**learned)
    elif facts["options"]["model"] == "auto":
        fitted, blend = (_values(voter[part], learned) for part in ("fitted", "blend"))
        predictor, novelty = _automatic(fitted, blend, selection), _novelty(**fitted["span"])
        if intervals := fitted.get("intervals"):
            conformal = build(
                "intervals", scores=intervals["surprises"], floor=float(intervals["floor"])
            )
        if left_out is held_out[0] and blend["examples"]["groups"] is not None:
            groups = blend["examples"]["groups"][fitted["order"].argsort()]
    else:
        predictor = _estimator(voter["estimator"], learned)

    pipeline = {
        "rows": _table(facts["rows"], _within("rows", arrays)),
        "y": y,
        "classes": None if facts["classes"] is None else np.array(facts["classes"]),
        "encoder": _encoder(facts),
        "predictor": predictor,
        "evaluation": build(
            "evaluation", held_out=held_out, selection=selection, conformal=conformal, groups=groups
        ),
        "novelty": novelty,
    }
    options, origin = build("options", **facts["options"]), build("origin", **origin)
    return {"options": options, "origin": origin, "pipeline": pipeline}


def _encoder(facts: Facts) -> Any:
    saved = facts["voter"]["encoder"]
    fitted = list(map(_column, saved["columns"])), saved["named"], facts["origin"]["embedding"]
    missing = dict(saved["missing"]) or None
    return build("TableEncoder", **saved["params"], missing=missing, fitted=fitted)


def _column(saved: Facts) -> Any:
    name = _COLUMNS.get(saved["kind"], "left-out column")
    saved = saved | {key: tuple(map(str, saved[key])) for key in ("levels", "missing")}
    return build(
        name, **{f.name: saved[f.name] for f in dataclasses.fields(TYPES[name]) if f.name in saved}
    )


def _table(saved: Facts, arrays: Arrays) -> Any:
    def column(at: int, entry: Facts) -> Any:
        if "position" in entry:
            return int(entry["position"])
        style = build("Style", **dict(zip(TYPES["Style"]._fields, entry["style"], strict=False)))
        details, cells = {"style": style, "is_category": entry["category"]}, arrays[f"cells{at}"]
        if "texts" in entry:
            return build("coded cells", cells=(entry["texts"], cells), **details)
        return build("typed cells", cells=cells, **details)

    columns = {entry["name"]: column(at, entry) for at, entry in enumerate(saved["columns"])}
    contents = {"columns": columns, "lines": arrays["lines"], "block": arrays.get("block")}
    return build("Table", **saved | contents)


def _estimator(saved: Facts, arrays: Arrays) -> Any:
    fitted = _values(saved["fitted"], arrays)
    y, classes, factors = (fitted.pop(key, None) for key in ("targets", "classes", "class_factors"))
    codec = build("number_codec")
    if classes is not None:
        codec = build("class_codec", classes=classes, factors=factors)
    fitted = {key: v for key, v in fitted.items() if key not in ("row_weights", "flat_targets")}
    params, rows = _values(saved["params"], arrays), arrays["rows"]
    fitted |= {"codec": codec, "y": y, "sample_weight": None}
    return build(saved["estimator"], params=params, rows=rows, **fitted)


def _automatic(fitted: Facts, saved: Facts, selection: Any) -> Any:
    factors = saved["examples"].pop("class_factors")
    weights = None if factors is None else factors[saved["examples"]["y"]]
    examples = build("examples", **saved["examples"], row_weights=weights)
    parts = [
        build(
            "blend_part",
            space=_space(**part["space"]),
            options=[build("blend_option", **option) for option in part["options"]],
            shares=part["shares"],
        )
        for part in saved["parts"]
    ]
    scaler = build("rank_scaler", **saved["warp"])
    calibration = fitted.get("calibration")
    return build(
        "auto_predictor",
        blend=build("blend", parts=parts, examples=examples, scaler=scaler),
        order=fitted["order"],
        n_samples_fit_=fitted["n_rows"],
        chosen=selection,
        calibration=calibration and build("calibration", **calibration),
        class_factors_=factors,
        centre=fitted.get("target_centre", 0.0),
        unit=fitted.get("target_unit", 1.0),
    )


def _space(kind: str, p: int, features: Any, weights: Any, terms: Facts, matrix: Any) -> Any:
    if kind == "effects":
        curves = {"terms": build("additive_terms", **terms), "matrix": matrix}
        return build("additive_space", features=features, weights=weights, **curves)
    if kind == "discriminant":
        return build("discriminant_space", features=terms["features"], matrix=matrix)
    own = {"plain": {"p": p}, "cosine": {}, "weighted": {"weights": weights}}[kind]
    return build(f"{kind}_space", features=features, **own)


def _conformal(held_out: Any) -> Any:
    """As format 1 derived it: one threshold for all classes, and even intervals."""
    truth, values, spread = held_out.truth, held_out.values, held_out.spread
    if values.ndim == 2:
        own = values[np.arange(len(truth)), truth]
        return build("sets", scores=np.sort(np.where(values.argmax(axis=1) == truth, 0, 1 - own)))
    if spread is None:  # an automatic model saved its own
        return None
    some = ~np.isnan(spread)
    floor = float(spread[some].mean() / 2 or truth[some].std() or 1)
    scores = np.abs(truth - values)[some] / (spread[some] + floor)
    return build("intervals", scores=np.sort(scores), floor=floor)


def _novelty(lows: Any, ranges: Any, landmarks: Any, reach: Any, sources: Any) -> Any:
    return build("novelty", lows=lows, ranges=ranges, landmarks=landmarks, reach=float(reach))


def _values(saved: Facts, arrays: Arrays) -> Facts:
    """In format 1, what JSON lacks is an object whose one key says what it is."""

    def read(fact: Any) -> Any:
        if isinstance(fact, list):
            return [read(item) for item in fact]
        if not isinstance(fact, dict):
            return fact
        ((kind, content),) = fact.items()
        if kind in ("setting", "choice"):
            return build(kind, **_values(content, arrays))
        if kind == "array":
            return arrays[content]
        readers: Facts = {"float": float, "mapping": dict, "objects": _objects}
        return readers[kind](read(content))

    return {name: read(fact) for name, fact in saved.items()}


def _objects(items: list) -> np.ndarray:
    return np.fromiter(items, object)


def _within(folder: str, arrays: Arrays) -> dict[str, Any]:
    start = f"{folder}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
