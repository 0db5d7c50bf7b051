"""What a fitted `TableModel` holds, how it names and reads rows, and how it is saved."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.auto import AutoKNNClassifier, AutoKNNRegressor
from nearkin.estimators.base import snapshot
from nearkin.estimators.sharding import Method
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.results import Evaluation
from nearkin.model.options import Options
from nearkin.model.origin import Names, Origin
from nearkin.storage.fields import fields_of, require
from nearkin.tables import (
    Table,
    TableEncoder,
    as_table,
    read_batches,
    read_table,
)
from nearkin.tables.reading import Source


def steady(method: Method) -> Method:
    """Mark a method that sees no update which another thread makes meanwhile."""

    @wraps(method)
    def answer(self: "FittedModel", *args: Any, **kwargs: Any) -> Any:
        return method(snapshot(self), *args, **kwargs)

    return cast(Method, answer)


class FittedModel(BaseEstimator, Options):
    options_: Options
    origin_: Origin
    pipeline_: TablePipeline
    notices_: list[str]

    @property
    def row_numbers_(self) -> NDArray[np.int64]:
        return (pipeline := self._fitted()).history.numbers_at(np.arange(len(pipeline.y)))

    @property
    def outdated_(self) -> str | None:
        return self._fitted().history.caution

    @property
    def classes_(self) -> NDArray | None:
        return self._fitted().classes

    @property
    def rows_(self) -> Table:
        return self._fitted().rows

    @property
    def y_(self) -> NDArray:
        return self._fitted().y

    @property
    def encoder_(self) -> TableEncoder:
        return self._fitted().encoder

    @property
    def evaluation_(self) -> Evaluation:
        return self._fitted().evaluation

    @property
    def recall_(self) -> float:
        """The share of their nearest rows that a sample of training rows find. It is 1 if exact."""
        return getattr(self._fitted().predictor, "recall_", 1.0)

    @property
    def estimator_(self) -> Any:
        pipeline, options = self._fitted(), self.options_
        if options.model != "auto":
            return pipeline.predictor
        kind = AutoKNNRegressor if pipeline.classes is None else AutoKNNClassifier
        numbered = None if pipeline.classes is None else np.arange(len(pipeline.classes))
        params = {"n_neighbors": options.k, **options.of_the_vote()}
        view = replace(pipeline, classes=numbered)
        return kind.from_fields(params, pipeline=view, target_name=str(options.target))

    @steady
    def names(self, places: ArrayLike, *, ids: bool = True) -> Names:
        """What some of `rows_` are called: by their ids, or else by their rows in the table."""
        places, rows, origin = np.asarray(places, np.int64), self.rows_, self.origin_
        id = self.options_.id_name if ids else None
        named = rows.select([id] if id else []).take(places)
        if origin.skipped is None:
            return Names.of(named, id, named.lines, rows.line_word)
        return Names.of(named, id, origin.rows(self.pipeline_.history.numbers_at(places)))

    def read(self, rows: Any, **dialect: Any) -> Table:
        """Rows as a `Table` with the fitted columns' names. Keywords go to `read_table`."""
        return read_rows(
            rows, seen=self.rows_, like=self.origin_.names, target=self.options_.target, **dialect
        )

    def read_batches(self, source: Any, **dialect: Any) -> Iterator[Table]:
        """A file of any size as tables of bounded size, read as by `read`."""
        like, target = self.origin_.names, self.options_.target
        return read_batches(source, like=like, target=target, seen=self.rows_, **dialect)

    @steady
    def to_fields(self) -> dict[str, Any]:
        return {"options": self.options_, "origin": self.origin_, "pipeline": self.pipeline_}

    @classmethod
    def from_fields(cls, options: Options, origin: Origin, pipeline: TablePipeline) -> Self:
        model = cls(**fields_of(options))
        model.options_, model.origin_, model.pipeline_ = options, origin, pipeline
        model.notices_ = []
        return model

    def check(self) -> None:
        options, names, typed = self.options_, self.origin_.names, self.rows_.names
        named = {options.target, options.groups, options.time, *self.pipeline_.names, *typed}
        require(
            classes=options.task == ("number" if self.classes_ is None else "class"),
            columns=all(isinstance(name, str) for name in names)
            and named <= {*names, None}
            and {options.target, *options.shown} <= {*typed},
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "pipeline_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = TableEncoder().__sklearn_tags__().input_tags
        if (self.options_ if self.__sklearn_is_fitted__() else self).may_be_classes:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _fitted(self) -> TablePipeline:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.pipeline_


def read_rows(rows: Any, *, target: Any, like: list[str] | None = None, **dialect: Any) -> Table:
    if isinstance(rows, str | os.PathLike | io.IOBase):
        return read_table(cast(Source, rows), like=like, target=target, **dialect)
    if like is None:  # training rows are kept, and their owner may go on to change the arrays
        return rows if isinstance(rows, Table) else as_table(rows).copy()
    is_pandas_row = getattr(rows, "ndim", None) == 1 and hasattr(rows, "keys")
    return as_table([dict(rows)] if is_pandas_row else rows).matched(like, target)
