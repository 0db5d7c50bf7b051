"""`audit`: one line for each doubtful row of a table."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from nearkin.cleaning.duplicates import Duplicates, are_vectors, find_duplicates
from nearkin.cleaning.outliers import find_outliers
from nearkin.errors import InputError
from nearkin.evaluation.label_issues import RECOGNISED, recognition
from nearkin.model.table_model import TableModel
from nearkin.search.engines.approximation import read_recall
from nearkin.tables import Table, TableEncoder, as_table, read_table, read_target
from nearkin.tables.columns import LeftOut
from nearkin.tables.encoder import Specs, missing_texts
from nearkin.tables.frames import FEWEST_EMBEDDED
from nearkin.tables.io.options import Source
from nearkin.tables.names import ColumnSpec, as_specs, listed, quoted

Problem = Literal["duplicate", "outlier", "label"]


class Finding(NamedTuple):
    row: int
    problem: Problem
    other_row: int | None
    column: str | None
    score: float
    detail: str


@dataclass(frozen=True)
class Audit:
    """What `audit` found.

    Attributes
    ----------
    findings : list of Finding
        Duplicates, then outliers, then labels, each with the highest score first. A finding has a
        `row` and perhaps an `other_row`, both positions from 0; a `problem`; the `column` to blame,
        if there is one; a `score`, which ranks findings of one kind; and a `detail` in words.
    counts : dict
        How many there are of each kind that was looked for.
    n_rows : int
    notices : list of str
        What was left out or assumed.
    """

    findings: list[Finding]
    counts: dict[str, int]
    n_rows: int
    notices: list[str]

    def rows(self, problem: Problem) -> NDArray[np.int64]:
        """The positions of the rows with one kind of problem."""
        return np.array([it.row for it in self.findings if it.problem == problem], np.int64)

    def to_frame(self) -> Any:
        """The findings as a polars frame."""
        import polars as pl

        types = pl.Int64, pl.String, pl.Int64, pl.String, pl.Float64, pl.String
        return pl.DataFrame(
            self.findings, list(zip(Finding._fields, types, strict=True)), orient="row"
        )


def audit(
    table: Any,
    target: ColumnSpec | None = None,
    against: Any = None,
    *,
    task: Literal["class", "number"] | None = None,
    ignore: Specs = (),
    use: Specs = (),
    category: Specs = (),
    missing: Mapping[ColumnSpec, Any] | None = None,
    scale: bool | None = None,
    recall: float | None = None,
) -> Audit:
    """Find the duplicates, outliers and wrong labels of a table. There is no threshold to set.

    Parameters
    ----------
    table : path, Table, data frame, dict of columns or array
        An array of 16 or more columns of floats is taken for embeddings.
    target : str or int, optional
        A column of labels to check. Rows that differ only in it are duplicates.
    against : as `table`, optional
        List the rows that repeat one of this table, in place of those that repeat each other. The
        two are compared on the columns that both have.
    task, ignore, use, category, missing, scale, recall : optional
        As for `TableModel`.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from nearkin import audit
    >>> people = {
    ...     "name": ["Ada Okafor", "Bram Visser", "Chen Wei", "Dara Nolan", "Bram Viser"],
    ...     "street": ["4 Elm Row", "17 Quay Lane", "9 Mill Hill", "2 The Green", "17 Quay Lane"],
    ... }
    >>> (found,) = audit(people).findings
    >>> found.row, found.problem, found.other_row, found.detail
    (4, 'duplicate', 1, "'name' is 'Bram Viser', not 'Bram Visser'")
    """
    table, recall = _read(table), read_recall(recall)
    if target is None and "label" in table.beside_embedding:
        target = "label"
    name = None if target is None else table.find(target)
    labels = [name] if name and _holds_classes(table, name, task, missing) else []
    ignore = table.find_all(as_specs(ignore))
    columns: dict[str, Any] = {"use": use, "category": category, "missing": missing, "scale": scale}
    encoder = TableEncoder(ignore=ignore + labels, **columns).fit(table)
    notices = [*table.notices, *encoder.notices_]

    other = None if against is None else _read(against, table.names, name)
    shared = {each for each in encoder.used_ if other is None or each in other.columns}
    if lacking := [each for each in encoder.used_ if each not in shared and each != name]:
        notices.append(f"The other table lacks {listed(lacking)}, so that was not compared.")
    compared = _only(encoder, shared - {name})
    duplicates = find_duplicates(compared, table, other, recall)
    notices += [*(other.notices if other else ()), *duplicates.notices]

    findings = list(_duplicates(duplicates, table, other or table, compared, name))
    for it in find_outliers(encoder, table, recall):
        findings.append(Finding(it.row, "outlier", None, it.column, it.score, it.detail))
    for each in labels:
        model = TableModel(each, task="class", ignore=ignore, recall=recall, **columns)
        model.fit(replace(table, lines=np.arange(len(table))))  # as it skips rows without a label
        findings += _labels(model, table)
        notices += _unchecked(model)
    kinds = get_args(Problem)[: 2 + len(labels)]
    findings.sort(key=lambda it: (kinds.index(it.problem), -it.score, it.row))
    counts = {kind: sum(it.problem == kind for it in findings) for kind in kinds}
    return Audit(findings, counts, len(table), notices)


def _holds_classes(table: Table, name: str, task: Any, missing: Any) -> bool:
    blanks = {table.find(spec): texts for spec, texts in missing_texts(missing)}
    return read_target(table, name, task, missing=blanks.get(name, ())).task == "class"


def _read(rows: Any, like: list[str] | None = None, target: str | None = None) -> Table:
    if isinstance(rows, str | os.PathLike | io.IOBase):
        return read_table(cast(Source, rows), like=like, target=target)
    table = as_table(rows)
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "f" and rows.shape[1] >= FEWEST_EMBEDDED:
        table = replace(table, is_embedding=True)
    return table if like is None else table.matched(like, target)


def _only(encoder: TableEncoder, names: set[str]) -> TableEncoder:
    """The encoder with only some of its columns in use, each read as before."""
    if not names:
        raise InputError(
            "There is no column to compare rows on, but for a target. Both tables need some of "
            f"{listed(encoder.used_)}, under the same headings."
        )
    plans = [
        plan if plan.name in names or not plan.used else LeftOut.because(plan.name, "ignored")[0]
        for plan in encoder.columns_
    ]
    return clone(encoder).adopt(plans, encoder.named_, encoder.features_.is_embedding)


def _duplicates(
    found: Duplicates, table: Table, other: Table, encoder: TableEncoder, target: str | None
) -> Iterator[Finding]:
    """With the cells that differ, but for a vector's."""
    names = [] if are_vectors(encoder) else encoder.used_
    names += [target] if target and target in other.columns else []
    ours, theirs = table.select(names).take(found.rows), other.select(names).take(found.others)
    cells = [(name, ours.texts(name), theirs.texts(name)) for name in names]
    same = {name: (a == b) | (ours[name] == theirs[name]) for name, a, b in cells}  # 8 is 8.0
    for at, (row, twin, score) in enumerate(
        zip(*(each.tolist() for each in found[:3]), strict=True)
    ):
        differing = [(name, a[at], b[at]) for name, a, b in cells if not same[name][at]]
        parts = [f"{quoted(name)} is {quoted(a)}, not {quoted(b)}" for name, a, b in differing[:2]]
        if len(differing) > 2:
            parts.append(f"{len(differing) - 2} more differ")
        detail = "; ".join(parts) or ("an exact copy" if score == 1 else "a near copy")
        column = differing[0][0] if len(differing) == 1 else None
        yield Finding(row, "duplicate", twin, column, score, detail)


def _labels(model: TableModel, table: Table) -> Iterator[Finding]:
    suspects = model.suspects()
    name, rows = str(model.target), model.rows_.lines[suspects.rows].tolist()
    for row, suggested, confidence, own in zip(rows, *suspects[1:4], strict=True):
        given = quoted(table.column(name).text(row))
        detail = f"{given} has {own:.0%} of the vote, and {quoted(suggested)} {confidence:.0%}"
        yield Finding(row, "label", None, name, float(confidence - own), detail)


def _unchecked(model: TableModel) -> Iterator[str]:
    held_out = model.evaluation_.left_out
    faint = np.unique(held_out.truth[recognition(held_out.values, held_out.truth) < RECOGNISED])
    if faint.size:
        yield (
            f"Rows labelled {listed(model.pipeline_.labels(faint).tolist())} were not checked: the "
            "model recognises too few of them to tell a wrong label from a hard row."
        )
