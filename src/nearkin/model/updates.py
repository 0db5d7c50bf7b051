"""A table's rows into a fitted `TableModel`, and rows out of it by their names."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, on_command_line, option
from nearkin.estimators.sharding import is_sharded
from nearkin.evaluation import updates
from nearkin.model.fitted import FittedModel
from nearkin.model.origin import skipped_rows
from nearkin.model.targets import new_targets, with_labels
from nearkin.tables import Table, read_target
from nearkin.tables.cells import cell_text
from nearkin.tables.names import counted, listed, quoted


def update(model: FittedModel, table: Table | None, ids: list[Any]) -> None:
    """Change a draft of a model. Rows are added first, so that all the old ones may then go."""
    if is_sharded(model.pipeline_.predictor):
        raise InputError("Rows on a Dask cluster cannot be added or removed. Fit again.")
    places, classes = _places(model, ids), model.classes_
    model.notices_ = []
    if table is not None:
        _add(model, table, places)
    model.pipeline_ = updates.without_rows(model.pipeline_, places)
    if classes is not None and model.classes_ is not None:
        before, after = ([*map(cell_text, each)] for each in (classes, model.classes_))
        if new := sorted(set(after) - set(before)):
            model.notices_.append(f"New among the classes: {listed(new)}. Check the spelling.")
        if lost := sorted(set(before) - set(after)):
            model.notices_.append(f"No longer among the classes, for want of rows: {listed(lost)}.")
    model.notices_ += filter(None, [model.outdated_])


def _places(model: FittedModel, ids: list[Any]) -> NDArray[np.int64]:
    """Where the rows of these ids are or, in a model without ids, those of these numbers."""
    if not ids or (model.options_.id is None and not on_command_line()):
        return model.pipeline_.history.places_of(ids)
    heading, names = model.names(np.arange(len(model.y_)))
    texts, wanted = list(map(str, names.tolist())), set(map(cell_text, ids))
    if lacking := sorted(wanted.difference(texts)):
        raise InputError(
            f"The model has no row whose {quoted(heading)} is {listed(lacking)}, so nothing was "
            "changed. It may have been removed already, or have had no target."
        )
    return np.flatnonzero([text in wanted for text in texts])


def _add(model: FittedModel, table: Table, leaving: NDArray[np.int64]) -> None:
    pipeline, options, origin = model.pipeline_, model.options_, model.origin_
    name, source = str(options.target), table.source or "The table"
    if lacking := [each for each in (*options.shown, name) if each not in table.columns]:
        labels = f" Give their file with {option('labels')}." * table.is_embedding
        raise InputError(f"{source} lacks {listed(lacking)}, which every row needs.{labels}")
    blanks, classes = options.blanks_of(name), pipeline.classes
    classes = None if classes is None else with_labels(classes, table, name, blanks)
    target = read_target(table, name, options.task, missing=blanks, classes=classes, whole=False)
    if not target.known.any():
        raise InputError(f"{source} has no row with a value of {quoted(name)}, so none to add.")
    known = table if target.known.all() else table.take(target.known)
    _refuse_known_ids(model, known, leaving)
    if origin.skipped is None:  # rows go by their lines, which must then stay apart
        known = replace(known, lines=known.lines + pipeline.rows.lines.max())
    else:
        skipped = np.r_[origin.skipped, skipped_rows(target.known) + pipeline.history.n_numbered]
        origin = replace(origin, skipped=skipped)
    n_skipped = len(table) - len(known)
    model.origin_ = replace(origin, n_without_target=origin.n_without_target + n_skipped)
    if classes is not None:
        pipeline = updates.with_classes(pipeline, classes)
    model.pipeline_ = updates.with_rows(pipeline, known, new_targets(target, classes))
    model.notices_ += [*table.notices, *target.notices, *model.pipeline_.unusable(known)]
    if n_skipped:
        model.notices_.append(f"Not added, for want of a target: {counted(n_skipped, 'row')}.")


def _refuse_known_ids(model: FittedModel, table: Table, leaving: NDArray[np.int64]) -> None:
    """Where each row has an id of its own, the same file added twice must not vote twice."""
    if (id := model.options_.id_name) is None or not model.origin_.ids_differ:
        return
    stored, new = model.rows_.column(id), table.column(id).levels
    twice = {text for text, n in zip(new.texts, new.counts(), strict=True) if n > 1} - {""}
    for text in sorted(twice)[:1]:
        raise InputError(
            f"{table.source or 'The table'} has the {quoted(id)} {quoted(text)} twice."
        )
    if taken := sorted(stored.among(set(new.texts)) - {"", *stored.take(leaving).levels.texts}):
        way_out = "remove it first"
        if on_command_line():
            way_out = f"add {option('remove', taken[0])}"
        raise InputError(
            f"The model already has a row whose {quoted(id)} is {listed(taken)}, so nothing was "
            f"changed. To replace a row, {way_out}."
        )
