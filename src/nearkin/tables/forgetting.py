"""An encoder as rows come and go. Its features stay, but it quotes no cell of a row that went."""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nearkin.tables.columns import ColumnPlan, Text
from nearkin.tables.columns.category import Labels
from nearkin.tables.columns.place import Longitude
from nearkin.tables.columns.quantity import Quantity
from nearkin.tables.columns.split_date import SplitDate
from nearkin.tables.encoder import TableEncoder
from nearkin.tables.table import Table


def having_seen(encoder: TableEncoder, table: Table) -> TableEncoder:
    """The encoder once the table's rows are training rows. Only a hashed category takes them in."""
    plans = [p.having_seen(table) if isinstance(p, Text) else p for p in encoder.columns_]
    return _with_plans(encoder, plans)


def without(encoder: TableEncoder, gone: Table, kept: Table) -> TableEncoder:
    """The encoder once only the `kept` training rows remain."""
    return _with_plans(encoder, [_without(plan, gone, kept) for plan in encoder.columns_])


def stand_ins(values: NDArray, gone: NDArray, kept: NDArray) -> NDArray:
    """The values, with each that is among the `gone` moved to the nearest of the `kept`."""
    values = np.array(values, float)
    for at in np.flatnonzero(np.isin(values, gone)):
        if len(present := kept[~np.isnan(kept)]):
            gaps = np.abs(present - values[at])
            values[at] = present[gaps == gaps.min()].min()
        else:
            values[at] = 0
    return values


def _without(plan: ColumnPlan, gone: Table, kept: Table) -> ColumnPlan:
    if not plan.used or plan.name not in kept.columns:  # an embedding's cells are not stored
        return plan
    if isinstance(plan, Text):
        return plan.of_only(kept)
    if isinstance(plan, Labels):
        return _without_levels(plan, gone, kept)
    if isinstance(plan, Longitude):
        plan = replace(plan, lat=_without(plan.lat, gone, kept))  # type: ignore[arg-type]
    if isinstance(plan, SplitDate):  # which needs the names of its months
        parts = (
            (role, _without(p, gone, kept) if isinstance(p, Quantity) else p)
            for role, p in plan.parts
        )
        plan = replace(plan, parts=tuple(parts))
    return _without_numbers(plan, gone, kept) if isinstance(plan, Quantity) else plan


def _without_levels(plan: Labels, gone: Table, kept: Table) -> Labels:
    """A value's feature stays, all zeros, under a name that no cell will match."""
    lost = set(plan.read(gone)) - set(np.unique(plan.read(kept)))
    levels = tuple(
        f"(removed {at + 1})" if at in lost and text not in ("", "?") else text
        for at, text in enumerate(plan.levels)
    )
    if levels == plan.levels:
        return plan
    words = f"{plan.kind} of {len(levels):,} values, not all of which still have rows"
    return replace(plan, levels=levels, description=words)


def _without_numbers(plan: Quantity, gone: Table, kept: Table) -> Quantity:
    # A few rows may well have more stray cells than a whole table is allowed.
    lenient = replace(plan, strays=plan.strays._replace(are_usual=True))
    if plan.fill in (values := lenient.read(gone)):
        fill = float(stand_ins(np.array([plan.fill]), values, lenient.read(kept))[0])
        words = plan.description.replace(
            f"with {plan.show(plan.fill)} (", f"with {plan.show(fill)} ("
        )
        plan = replace(plan, fill=fill, description=words)
    if not set(plan.strays.texts).isdisjoint(gone.column(plan.name).levels.texts):
        present = set(kept.column(plan.name).levels.texts)
        texts = tuple(text for text in plan.strays.texts if text in present)
        n_cells = int(np.isin(kept.texts(plan.name), texts).sum())
        plan = replace(plan, strays=plan.strays._replace(texts=texts, n_cells=n_cells))
    return plan


def _with_plans(encoder: TableEncoder, plans: list[ColumnPlan]) -> TableEncoder:
    changed = copy(encoder)
    changed.columns_ = plans
    return changed
