"""Learn from every row of a folder, as `fit` decided on its sample."""

from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from nearkin.distributed.arrays import each_chunk, kept, stacked
from nearkin.distributed.cluster import at_once, combined, constant, current_client, task
from nearkin.distributed.parquet import Piece
from nearkin.distributed.predictor import NO_TWIN, ShardedPredictor
from nearkin.estimators.predictor import scored_rows
from nearkin.evaluation import copies
from nearkin.evaluation.dataset import Dataset
from nearkin.evaluation.held_out import Learn
from nearkin.evaluation.protocol import Predictor
from nearkin.evaluation.validation import Scheme, Validation
from nearkin.model.learning import learn, learn_plain
from nearkin.model.options import Options
from nearkin.model.targets import new_targets
from nearkin.search import Index, LeftOut, Metric
from nearkin.tables import Table, TableEncoder, read_target


class _Known(NamedTuple):
    """The rows of a piece that have a target."""

    y: NDArray
    places: NDArray[np.int64]
    piece: Piece

    def table(self, names: list[str]) -> Table:
        table = self.piece.table(names)
        return table if len(self.places) == len(table) else table.take(self.places)


class _OneModel(Validation):
    def for_known(self, *, chooses: bool) -> None:
        """A second model, for rows of known entities, would hold every row a second time."""


def learner(
    pieces: list[Piece], options: Options, validation: Validation, classes: NDArray | None
) -> tuple[Learn, Validation]:
    """See `Folder.learner`."""
    data, lines = validation.data, constant(validation.data.table.lines)
    jobs = [task(_known, piece=piece, options=options, classes=classes) for piece in pieces]
    known = current_client().compute(jobs)
    lengths, places = zip(*at_once(task(_located, each, lines) for each in known), strict=True)
    rows = np.concatenate([*map(np.add, np.cumsum([0, *lengths]), places)])

    def lazily(function: Any, like: NDArray, *given: Any) -> da.Array:
        sent = [*map(constant, given)]
        return stacked([task(function, each, *sent) for each in known], lengths, like)

    X, y = lazily(_encoded, data.X, data.encoder, data.X[:0]), kept(lazily(itemgetter(0), data.y))
    scheme = next((s for s in validation.schemes if s.kind != "forward"), Scheme("rows"))
    schemes = validation.schemes
    if scheme.column is not None:
        cells = _keys(data.table, scheme.column)
        twins = kept(lazily(_same_cell, rows, scheme.column, cells))
    else:
        twins = kept(
            stacked(each_chunk(_same_row, X, constant(_near(data, scheme))), lengths, rows)
        )
        if scheme.groups is None and len(rows) < len(X):
            hidden = _hidden_copies(data, twins, rows) or scheme
            schemes = [hidden if each is scheme else each for each in schemes]
    whole = _OneModel(data, validation.k, schemes)
    whole.notices, whole.is_checked = validation.notices, validation.is_checked

    def learn_all(asked: Validation) -> Predictor:
        if asked is not whole:  # a model of the past, which is judged on the sample alone
            return learn(options, asked)
        scheme, scored = asked.honest, scored_rows(data.X, data.y, data.n_classes)
        own = replace(options, k=learn(options, asked).n_neighbors_) if scheme.folds else options
        predictor = ShardedPredictor(None, rows, twins, scored)
        left_out = predictor.in_whole(LeftOut(scored, scheme.groups))
        return replace(predictor, estimator=learn_plain(own, X, y, left_out, data.y[scored]))

    return learn_all, whole


def _known(piece: Piece, options: Options, classes: NDArray | None) -> _Known:
    name = str(options.target)
    table, blanks = piece.table([name]), options.blanks_of(name)
    target = read_target(table, name, options.task, missing=blanks, classes=classes, whole=False)
    if not len(places := np.flatnonzero(target.known)):
        return _Known(np.empty(0, float if classes is None else np.int64), places, piece)
    y = new_targets(target, classes)
    if classes is not None and y.min() < 0:
        raise table.cell_error(name, places[y.argmin()], "is not a known class.")
    return _Known(y, places, piece)


def _located(known: _Known, lines: NDArray) -> tuple[int, NDArray[np.int64]]:
    """How many rows there are, and which of them stand on these lines of the folder."""
    return len(known.y), np.flatnonzero(np.isin(known.places + known.piece.first + 1, lines))


def _encoded(known: _Known, encoder: TableEncoder, empty: NDArray) -> NDArray:
    if not len(known.y):
        return empty
    return encoder.encode(known.table(encoder.used_)).astype(empty.dtype, copy=False)


def _same_cell(known: _Known, column: str, sampled: list[str]) -> NDArray[np.int64]:
    twin_of = {key: row for row, key in enumerate(sampled) if key}
    keys = _keys(known.table([column]), column)
    return np.array([twin_of.get(key, NO_TWIN) for key in keys], np.int64)


def _keys(table: Table, column: str) -> list[str]:
    """A whole number is the same in a file that holds floats because another cell is missing."""
    return [text.strip().casefold().removesuffix(".0") for text in table.texts(column)]


def _near(data: Dataset, scheme: Scheme) -> tuple[Index, float]:
    """The sample, and the distance within which its rows were taken for copies."""
    index = Index(data.X, Metric.named())
    if scheme.groups is None:
        return index, 0.0
    copied = np.flatnonzero(np.bincount(scheme.groups)[scheme.groups] > 1)
    return index, index.nearest(LeftOut(copied), 1)[0].max(initial=0)


def _same_row(X: NDArray, near: tuple[Index, float]) -> NDArray[np.int64]:
    distances, rows = near[0].nearest(X, 1)
    return np.where(distances <= near[1], rows, NO_TWIN)[:, 0]


def _hidden_copies(data: Dataset, twins: da.Array, rows: NDArray) -> Scheme | None:
    """A sample seldom holds two copies of a row, but the folder's would give its target away."""
    own, sizes = at_once([twins[rows], combined(sum, each_chunk(_counts, twins, n=len(rows)))])
    if not copies.seem_real(data.X, sizes[own], len(twins), data.encoder.features_.sources):
        return None
    return Scheme("copies", groups=np.unique(own, return_inverse=True)[1])


def _counts(twins: NDArray, n: int) -> NDArray[np.int64]:
    return np.bincount(twins[twins != NO_TWIN], minlength=n)
