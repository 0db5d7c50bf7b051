"""`TableEncoder`: a scikit-learn transformer from any table to a matrix fit for distances."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.errors import InputError, option
from nearkin.storage.fields import stored
from nearkin.tables.cells import cell_text
from nearkin.tables.columns import (
    ColumnOptions,
    ColumnPlan,
)
from nearkin.tables.columns.number import code_notices
from nearkin.tables.features import Features
from nearkin.tables.frames import as_table
from nearkin.tables.matrices import encode_matrix
from nearkin.tables.names import ColumnSpec, as_list, as_specs, listed, no_such_column
from nearkin.tables.planning import plan_table
from nearkin.tables.table import Table

Specs = ColumnSpec | Iterable[ColumnSpec]


@stored("TableEncoder")
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table's numbers, dates, categories and texts into features to measure distance on.

    Quantities are standardised, and their missing cells filled. A category is one-hot encoded, or
    hashed if it has many values, as a text is. Row numbers, ids, constants and whatever comes with
    an embedding are left out. What a column means is decided in `fit` and never changes.

    Parameters
    ----------
    ignore, use, category : column or list of columns
        Columns to leave out, to keep although they would be left out, and to treat as categories.
        A column is a name, "first", "last" or a position counted from 1.
    missing : dict, optional
        For a column, the value or values that stand for a missing cell: ``{"insulin": 0}``.
    scale : bool or None, default=True
        Whether to standardise. None means all but an embedding.

    Attributes
    ----------
    columns_ : list of ColumnPlan
        What is done with each column of the table.
    notices_ : list of str
        Which columns were left out without being asked, and which cells were taken as missing.
    used_ : list of str
        The names of the columns in use.
    features_ : Features
        For each feature, its source's place in `columns_` and its role.
    sources_, kinds_, centre_, spread_ : ndarray
        For each feature: that place, that source's kind, and for a number the way back to its
        units, ``encoded * spread_ + centre_``.

    Examples
    --------
    >>> from nearkin import TableEncoder
    >>> encoder = TableEncoder(scale=False)
    >>> encoder.fit_transform({"price": ["$1,200", "$80", "?"], "town": ["York", "Hull", "Ely"]})
    array([[1.2e+03, 0.0e+00, 0.0e+00, 1.0e+00],
           [8.0e+01, 0.0e+00, 1.0e+00, 0.0e+00],
           [6.4e+02, 1.0e+00, 0.0e+00, 0.0e+00]])
    >>> encoder.columns_[0].description
    "number of '$'; 1 missing cell filled with 640 $ (median)"
    """

    def __init__(
        self,
        *,
        ignore: Specs = (),
        use: Specs = (),
        category: Specs = (),
        missing: Mapping[ColumnSpec, Any] | None = None,
        scale: bool | None = True,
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

    def fit_encode(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform`, with each column parsed once."""
        table = as_table(X)
        values = self._fit(table, keep_values=table.block is None)
        return self._encode(table.select(self.used_), values)

    def encode(self, X: Any) -> np.ndarray:
        """Encode `X`: float32 if it is a float32 or float16 matrix, otherwise float64."""
        return self._encode(self.matched(X), {})

    # scikit-learn wraps these two, to return the frames that `set_output` asks for.
    fit_transform, transform = fit_encode, encode

    def blanks(self, X: Any) -> np.ndarray:
        """(rows, columns_) which cells of the used columns are missing."""
        return self._mask(X, lambda plan, table: plan.blanks(plan.read(table)))

    def unseen(self, X: Any) -> np.ndarray:
        """(rows, columns_) which cells hold a label, or a stray cell, that training never saw."""
        return self._mask(X, lambda plan, table: plan.unseen(table))

    def values(self, X: Any) -> dict[str, np.ndarray]:
        """Each used column as it is read, neither scaled nor filled: see `ColumnPlan.read`."""
        table = self.matched(X)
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
        return np.array([name for plan in self.columns_ for name in plan.feature_names], object)

    def to_fields(self) -> dict[str, Any]:
        params = {key: as_specs(getattr(self, key)) for key in ("ignore", "use", "category")}
        missing = {as_specs(spec)[0]: texts for spec, texts in missing_texts(self.missing)}
        fitted = hasattr(self, "columns_") and (
            self.columns_,
            self.named_,
            self.features_.is_embedding,
        )
        return params | {"missing": missing or None, "scale": self.scale, "fitted": fitted}

    @classmethod
    def from_fields(cls, fitted: Any, **params: Any) -> Self:
        return cls(**params).adopt(*fitted) if fitted else cls(**params)

    def adopt(self, plans: list[ColumnPlan], named: bool, is_embedding: bool = False) -> Self:
        """Become the encoder that was fitted to these plans."""
        self.columns_, self.named_ = plans, named
        sources = np.repeat(np.arange(len(plans)), [plan.width for plan in plans])
        roles = np.array([role.value for plan in plans for role in plan.roles])
        self.features_ = Features(sources, roles, is_embedding)
        return self

    @property
    def used_(self) -> list[str]:
        return [plan.name for plan in self.columns_ if plan.used]

    @property
    def notices_(self) -> list[str]:
        return [notice for plan in self.columns_ for notice in plan.notices] + code_notices(
            self.columns_
        )

    @property
    def sources_(self) -> np.ndarray:
        return self.features_.sources

    @property
    def kinds_(self) -> np.ndarray:
        return self._per_feature("kind", "")

    @property
    def centre_(self) -> np.ndarray:
        return self._per_feature("centre", 0.0)

    @property
    def spread_(self) -> np.ndarray:
        return self._per_feature("spread", 1.0)

    @property
    def n_features_in_(self) -> int:
        return len(self.columns_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.named_:
            raise AttributeError("The training table's columns had no names.")
        return np.array([plan.name for plan in self.columns_], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(self, table: Table, keep_values: bool) -> dict[str, np.ndarray | None]:
        scale = self._scales(table.is_embedding)
        plans, values = plan_table(table, self._options(table, scale), scale, keep_values)
        self.adopt(plans, table.named, table.is_embedding)
        return values

    def _options(self, table: Table, scale: bool) -> dict[str, ColumnOptions]:
        """What the user said about each column that is not ignored."""
        ignore, use, category = (
            set(table.find_all(as_specs(specs))) for specs in (self.ignore, self.use, self.category)
        )
        if both := sorted(ignore & (use | category)):
            raise InputError(f"Cannot both ignore and use {listed(both)}: choose one.")
        missing = {table.find(spec): texts for spec, texts in missing_texts(self.missing)}
        return {
            name: ColumnOptions(name in use, name in category, missing.get(name, ()), scale)
            for name in table.columns
            if name not in ignore
        }

    def _scales(self, is_embedding: bool) -> bool:
        return not is_embedding if self.scale is None else bool(self.scale)

    def _per_feature(self, field: str, default: Any) -> np.ndarray:
        return np.array([getattr(plan, field, default) for plan in self.columns_])[self.sources_]

    def _mask(self, X: Any, test: Callable[[ColumnPlan, Table], np.ndarray]) -> np.ndarray:
        table = self.matched(X)
        mask = np.zeros((len(table), len(self.columns_)), bool)
        for at, plan in enumerate(self.columns_):
            if plan.used:
                mask[:, at] = test(plan, table)
        return mask

    def can_encode(self, table: Table) -> bool:
        """Whether a table has every column that is in use."""
        return not table.named or set(self.used_) <= {*table.matched(self.used_).names}

    def matched(self, X: Any) -> Table:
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
                    way_out += f"; or give {option('header', False)} if the first row is data"
                raise InputError(f"{problem} The model was fitted with it, so {way_out}.")
        return table.select(self.used_)

    def _spans(self) -> Iterator[tuple[ColumnPlan, slice]]:
        """Each used column, with the encoded columns that it becomes."""
        start = 0
        for plan in self.columns_:
            if plan.used:
                yield plan, slice(start, start := start + plan.width)

    def _encode(self, table: Table, values: dict[str, np.ndarray | None]) -> np.ndarray:
        used, scale = (
            [p for p in self.columns_ if p.used],
            self._scales(self.features_.is_embedding),
        )
        if (encoded := encode_matrix(table, used, scale)) is not None:
            return encoded
        encoded = np.zeros((len(table), len(self.sources_)))
        for plan, span in self._spans():
            read = values.pop(plan.name, None)
            plan.encode(table, plan.read(table) if read is None else read, encoded[:, span])
        return encoded


def missing_texts(missing: Any) -> list[tuple[ColumnSpec, tuple[str, ...]]]:
    """The `missing` parameter, as each column with the texts that stand for a missing cell."""
    if not isinstance(missing, Mapping | None):
        raise InputError("missing must map columns to values, such as {'insulin': 0}.")
    return [(spec, tuple(map(cell_text, as_list(v)))) for spec, v in (missing or {}).items()]
