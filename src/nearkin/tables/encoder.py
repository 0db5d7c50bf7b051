"""`TableEncoder`: a scikit-learn transformer from any table to a matrix fit for distances."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.errors import InputError
from nearkin.tables.cells import cell_text
from nearkin.tables.frames import as_table
from nearkin.tables.limits import MAX_COLUMNS
from nearkin.tables.names import ColumnSpec, as_list, as_specs, listed, no_such_column, quoted
from nearkin.tables.planning import ColumnOptions, Planned, plan_column
from nearkin.tables.plans import ColumnPlan
from nearkin.tables.table import State, Table

Specs = ColumnSpec | Iterable[ColumnSpec]
Planner = Callable[[Table, str, ColumnOptions], Planned]

# A matrix is scaled in pieces of this many cells, whose float64 copies stay in the cache.
_PIECE_CELLS = 2**16


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table's numbers, dates, booleans and categories into numbers to measure distance on.

    Numbers, dates and booleans are standardised, and their missing cells filled. A category becomes
    a 0/1 column for each value. Row numbers, ids, constants, free text and whatever comes with an
    embedding are left out. What a column means is decided in `fit` and never changes.

    Parameters
    ----------
    ignore, use, category : column or list of columns
        Columns to leave out, to keep although they would be left out, and to treat as categories.
        A column is a name, "first", "last" or a position counted from 1.
    missing : dict, optional
        For a column, the value or values that stand for a missing cell: ``{"insulin": 0}``.
    scale : bool, default=True
        Whether to standardise.

    Attributes
    ----------
    columns_ : list of ColumnPlan
        What is done with each column of the table.
    notices_ : list of str
        Which columns were left out without being asked, and why.
    used_ : list of str
        The names of the columns in use.
    sources_, kinds_, centre_, spread_ : ndarray
        For each encoded column: its source's place in `columns_`, that source's kind, and the way
        back to its units, ``encoded * spread_ + centre_``.
    """

    def __init__(
        self,
        *,
        ignore: Specs = (),
        use: Specs = (),
        category: Specs = (),
        missing: Mapping[ColumnSpec, Any] | None = None,
        scale: bool = True,
    ) -> None:
        self.ignore = ignore
        self.use = use
        self.category = category
        self.missing = missing
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column of `X` means. `y` is not used."""
        self._fit(as_table(X), keep_values=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform`, with each column parsed once."""
        table = as_table(X)
        values = self._fit(table, keep_values=table.block is None)
        return self._encode(table.select(self.used_), values)

    def fit_with(self, head: Table, plan: Planner) -> Self:
        """`fit` to a table that is elsewhere and starts as `head`. `plan` looks at its columns."""
        self._fit(head, keep_values=False, plan_column=plan)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode `X`: float32 if it is a float32 or float16 matrix, otherwise float64."""
        return self._encode(self._matched(X), {})

    def values(self, X: Any) -> dict[str, np.ndarray]:
        """Each used column as it is read, neither scaled nor filled: see `ColumnPlan.read`."""
        table = self._matched(X)
        return {plan.name: plan.read(table) for plan, _ in self._spans()}

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Encoded rows back in the user's units, as objects: a column for each of `used_`."""
        check_is_fitted(self)
        X = np.asarray(X, float)
        if X.shape[1:] != self.sources_.shape:
            raise InputError(f"Expected {len(self.sources_)} encoded columns, got {X.shape}.")
        columns = [plan.unwrite(X[:, span]).astype(object) for plan, span in self._spans()]
        return np.column_stack(columns)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The encoded columns' names: "age", "sex", "town=Leeds" and so on."""
        check_is_fitted(self)
        return np.array([name for plan in self.columns_ for name in plan.encoded_names()], object)

    def to_state(self) -> State:
        """The fitted encoder as plain JSON and arrays, from which `from_state` makes it again."""
        check_is_fitted(self)
        params = {key: as_specs(getattr(self, key)) for key in ("ignore", "use", "category")}
        state = {
            "params": params | {"scale": bool(self.scale)},
            "missing": [
                [*as_specs(spec), list(texts)] for spec, texts in missing_texts(self.missing)
            ],
            "named": hasattr(self, "feature_names_in_"),
            "columns": [asdict(plan) for plan in self.columns_],
        }
        return state, {}

    @classmethod
    def from_state(cls, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        encoder = cls(**state["params"], missing=dict(state["missing"]) or None)
        encoder._adopt([ColumnPlan.from_state(plan) for plan in state["columns"]], state["named"])
        return encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(
        self, table: Table, keep_values: bool, plan_column: Planner = plan_column
    ) -> dict[str, np.ndarray]:
        _check_size(table)
        wishes = self.wishes(table)
        beside = table.beside_embedding
        plain = {} if self.scale else _plain_plans(table.drop(*beside))
        plans, kept = {}, {}

        def adopt(planned: Planned) -> None:
            plan, values = planned
            plans[plan.name] = plan
            if keep_values and values is not None:
                kept[plan.name] = values

        for name in table.columns:
            if name not in wishes:
                plans[name] = ColumnPlan(name, "ignored", "left out, as asked")
            elif name in beside and not (wishes[name].use or wishes[name].category):
                plans[name] = ColumnPlan(name, "extra", "left out: it is no part of the embedding")
            elif name in plain and wishes[name] == ColumnOptions(scale=False):
                plans[name] = plain[name]
            else:
                adopt(plan_column(table, name, wishes[name]))
        # Where nothing else varies, what counts up is a measurement; or there is only one row.
        for kind in ("row number", "constant")[: 2 if len(table) == 1 else 1]:
            if not any(plan.used for plan in plans.values()):
                for name in [name for name, plan in plans.items() if plan.kind == kind]:
                    adopt(plan_column(table, name, wishes[name]._replace(use=True)))
        if not any(plan.used for plan in plans.values()):
            reasons = "; ".join(
                f"{quoted(p.name)} is {p.description}" for p in [*plans.values()][:4]
            )
            raise InputError(
                f"{table.source or 'The table'} has no column to measure distance on: {reasons}. "
                "Keep one with --use COLUMN."
            )
        self._adopt(list(plans.values()), table.named)
        return kept

    def wishes(self, table: Table) -> dict[str, ColumnOptions]:
        """What the user said about each column that is not ignored."""
        ignore, use, category = (
            set(table.find_all(as_specs(specs))) for specs in (self.ignore, self.use, self.category)
        )
        if both := sorted(ignore & (use | category)):
            raise InputError(f"Cannot both ignore and use {listed(both)}: choose one.")
        missing = {table.find(spec): texts for spec, texts in missing_texts(self.missing)}
        return {
            name: ColumnOptions(
                name in use, name in category, missing.get(name, ()), bool(self.scale)
            )
            for name in table.columns
            if name not in ignore
        }

    def _adopt(self, plans: list[ColumnPlan], named: bool) -> None:
        self.columns_ = plans
        self.used_ = [plan.name for plan in plans if plan.used]
        self.notices_ = [
            f"{quoted(plan.name)} is {plan.description}."
            + f" Keep it with --use {quoted(plan.name)}." * (plan.kind not in ("constant", "empty"))
            for plan in plans
            if not plan.used and plan.kind != "ignored"
        ]
        self.sources_ = np.repeat(np.arange(len(plans)), [plan.width for plan in plans])
        self.kinds_, self.centre_, self.spread_, self._fill = (
            np.array([getattr(plan, field) for plan in plans])[self.sources_]
            for field in ("kind", "centre", "spread", "fill")
        )
        self.n_features_in_ = len(plans)
        if named:
            self.feature_names_in_ = np.array([plan.name for plan in plans], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _matched(self, X: Any) -> Table:
        """The used columns of `X`, under their fitted names."""
        check_is_fitted(self)
        table = as_table(X)
        if not (table.named or table.source) and table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = [plan.name for plan in self.columns_]
        if table.names != names:
            table = table.matched(names)
        for name in self.used_:
            if name not in table.columns:
                problem = no_such_column(table.names, name, table.source, taken=names)
                way_out = "add or rename it"
                if table.source and not set(names) & set(table.names):
                    way_out += "; or give --no-header if the first row is data"
                raise InputError(f"{problem} The model was fitted with it, so {way_out}.")
        return table.select(self.used_)

    def _spans(self) -> Iterator[tuple[ColumnPlan, slice]]:
        """Each used column, with the encoded columns that it becomes."""
        start = 0
        for plan in self.columns_:
            if plan.used:
                yield plan, slice(start, start := start + plan.width)

    def _encode(self, table: Table, values: dict[str, np.ndarray]) -> np.ndarray:
        if all(plan.kind == "number" and not plan.missing for plan, _ in self._spans()) and (
            (matrix := table.matrix) is not None
        ):
            return self._encode_matrix(table, matrix)
        encoded = np.zeros((len(table), len(self.sources_)))
        for plan, span in self._spans():
            read = values.pop(plan.name) if plan.name in values else plan.read(table)
            plan.write(read, encoded[:, span])
        return encoded

    def _encode_matrix(self, table: Table, matrix: np.ndarray) -> np.ndarray:
        """The same as column by column, but along the rows, as the matrix lies in memory."""
        dtype = np.float32 if _is_narrow(matrix) else np.float64
        if not self.scale and _is_finite(matrix):
            return np.ascontiguousarray(matrix, dtype)
        encoded = np.empty(matrix.shape, dtype)
        step = max(1, _PIECE_CELLS // matrix.shape[1])
        for start in range(0, len(matrix), step):
            piece = matrix[start : start + step].astype(float)
            if not _is_finite(piece):
                for at in np.flatnonzero(np.isinf(piece).any(axis=0)):
                    self.columns_[self.sources_[at]].read(table)  # raises, naming the cell
                piece = np.where(np.isnan(piece), self._fill, piece)
            piece -= self.centre_
            np.divide(piece, self.spread_, out=encoded[start : start + step])
        return encoded


def missing_texts(missing: Any) -> list[tuple[ColumnSpec, tuple[str, ...]]]:
    """The `missing` parameter, as each column with the texts that stand for a missing cell."""
    if not isinstance(missing, Mapping | None):
        raise InputError("missing must map columns to values, such as {'insulin': 0}.")
    return [(spec, tuple(map(cell_text, as_list(v)))) for spec, v in (missing or {}).items()]


def _plain_plans(table: Table) -> dict[str, ColumnPlan]:
    """Plans for the columns of unscaled embeddings, which need no closer look, in one sweep."""
    matrix = table.matrix
    if matrix is None or not (table.is_embedding or _is_narrow(matrix)):
        return {}
    low, high = matrix.min(axis=0).astype(float), matrix.max(axis=0).astype(float)
    if not np.isfinite([low, high]).all():
        return {}
    # Only a column whose range is a whole number can be a constant or a row number.
    plain = table.is_embedding | (high % 1 != low % 1)
    return {
        name: ColumnPlan(name, "number", "number", width=1, fill=middle)
        for name, middle, is_plain in zip(
            table.columns, (low / 2 + high / 2).tolist(), plain, strict=True
        )
        if is_plain
    }


def _is_narrow(matrix: np.ndarray) -> bool:
    return matrix.dtype.kind == "f" and matrix.itemsize <= 4


def _is_finite(matrix: np.ndarray) -> bool:
    return bool(np.isfinite([matrix.min(initial=0), matrix.max(initial=0)]).all())


def _check_size(table: Table) -> None:
    for count, things in zip(table.shape[::-1], ("feature(s)", "sample(s)"), strict=True):
        if not count:
            raise InputError(
                f"{table.source or 'The table'} has 0 {things} (shape={table.shape}) while a "
                "minimum of 1 is required."
            )
    if table.shape[1] > MAX_COLUMNS:
        raise InputError(f"The table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
