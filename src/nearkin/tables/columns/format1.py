"""The columns of a model file of format 1, which go on encoding as they did."""

from dataclasses import fields
from typing import Any

from nearkin.tables.columns import Boolean, Category, ColumnPlan, Date, LeftOut, Number, Scalar

_CLASSES = {"number": Number, "date": Date, "boolean": Boolean, "category": Category}


def plan_of(saved: dict[str, Any]) -> ColumnPlan:
    kind = _CLASSES.get(saved["kind"], LeftOut)
    saved = saved | {key: tuple(map(str, saved.get(key, ()))) for key in ("levels", "missing")}
    plan = kind(**{field.name: saved[field.name] for field in fields(kind) if field.name in saved})
    if isinstance(plan, Scalar):
        plan.check()
    return plan
