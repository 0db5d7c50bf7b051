"""Fitting and testing a plain model whose rows are shards."""

from dataclasses import replace
from operator import getitem
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import distributed
from nearkin.distributed import at_once, chunks_of, combined, constant, each_chunk, stacked, task
from nearkin.errors import InputError
from nearkin.estimators.predictor import MOST_PROBABILITIES
from nearkin.evaluation import copies
from nearkin.evaluation.conformal import calibrate
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.novelty import NoveltyDetector, rows_looked_at
from nearkin.evaluation.pipeline import TablePipeline
from nearkin.evaluation.protocol import Selection
from nearkin.evaluation.results import Evaluation
from nearkin.evaluation.shuffle import content_order, sample
from nearkin.evaluation.validation import check_k
from nearkin.model.learning import at_k, choosing_k
from nearkin.model.options import Options
from nearkin.model.origin import Origin
from nearkin.model.sharded import planning
from nearkin.model.sharded.folder import Folder, Piece
from nearkin.model.table_model import TableModel
from nearkin.model.targets import new_targets
from nearkin.search import LeftOut
from nearkin.tables import TableEncoder, as_table, read_target
from nearkin.voting.rules import FIRST_KS

SCORED_ROWS = 20_000
"""k is chosen and scored on at most this many left-out rows, which fix an accuracy within 0.7%."""

_DATED = (
    "The table has dates, but on a cluster each row is scored with later rows in view. If you "
    "will predict the future, check the score on later rows with --test."
)


class ShardedModel(TableModel):
    """A `TableModel` that is fitted to a `Folder`, on the workers of the current Dask client.

    `y_`, `rows_` and `evaluation_` are about the rows that were scored, and `rows_` has only their
    targets. Its `lines` count through the whole folder.
    """

    def __init__(self, *target: Any, **options: Any) -> None:
        """Refuse what needs all the rows in one place."""
        super().__init__(*target, **options)
        if self.model != "plain":
            raise InputError(
                "Only the plain model can be fitted on a cluster. Add --model plain, or fit a "
                "sample on one machine."
            )
        if self.shown:
            raise InputError("On a cluster no cells are stored, so --id and --keep do not work.")
        for role in ("groups", "time"):
            if getattr(self, role) is not None:
                raise InputError(
                    f"--{role} does not work on a cluster. Give that column to --ignore, and rows "
                    "of other groups or of later times to --test."
                )

    def fit(self, table: Folder, y: Any = None) -> Self:
        folder, options = table, self.named(head := table.head())
        name, target = str(options.target), planning.plan_target(folder, options)
        classes = target.classes
        n_classes = 0 if classes is None else len(classes)
        options = options.settled(n_classes, embedding=head.is_embedding)
        encoder = planning.fit_encoder(folder, options, target)
        X, y, lines = _encoded(folder, options, encoder, classes)

        rows = sample(len(X), min(SCORED_ROWS, MOST_PROBABILITIES // max(n_classes, 1)))
        scored, truth, lines, outline = at_once([X[rows], y[rows], lines[rows], _outline(X)])
        held, most = _holdout(X, rows, scored, encoder.sources_)
        check_k(options.k or 1, len(X), most)
        if options.k is None:
            estimator = choosing_k(options, truth).fit(X, y, X_val=held, y_val=truth)
        else:
            estimator = at_k(options, options.k).fit(X, y)

        typed = truth if classes is None else classes[truth]
        shown = replace(as_table({name: typed}), lines=lines, source=folder.name)
        held_out = _held_out(estimator, held, truth)
        selection = _selection(estimator, options, held, truth, most)
        evaluation = Evaluation([held_out], selection, calibrate(held_out, truth))
        novelty = NoveltyDetector.of(outline, encoder.features_)
        self.pipeline_ = TablePipeline(
            shown, truth, classes, encoder, estimator, evaluation, novelty
        )
        self.options_ = options
        self.origin_ = Origin(folder.name, head.names, folder.n_rows - len(X), target.reason)
        self.notices_ = [*folder.notices, *target.notices, *encoder.notices_]
        self.notices_ += [_DATED] * ("date" in encoder.kinds_)
        return self


def _held_out(estimator: Any, held: LeftOut, truth: NDArray) -> HeldOut:
    values, spread = estimator.estimate_left_out(held, spread=True)
    groups = None if held.groups is None else np.asarray(held.groups[held.rows])
    found = np.arange(len(truth)), truth, values, groups, estimator.estimate_nearest(held), spread
    return HeldOut("rows" if groups is None else "copies", None, *found)


def _selection(estimator: Any, options: Options, held: LeftOut, y: NDArray, most: int) -> Selection:
    k, scoring = options.k, str(options.scoring)
    if k is None:
        return estimator.describe_selection(None, scoring)
    ks = sorted({*range(1, min(FIRST_KS, most) + 1), k})
    weights = 1 / np.bincount(y)[y] if options.balanced else None
    scores = estimator.score_ks(held, y, ks, scoring=scoring, sample_weight=weights)
    return Selection([f"k = {k} was given."], scoring, ks, scores.tolist())


def _encoded(
    folder: Folder, options: Options, encoder: TableEncoder, classes: NDArray | None
) -> tuple[Any, Any, Any]:
    """The rows that have a target, their targets, and their lines: three lazy arrays."""
    example = encoder.transform(folder.head().take(slice(0)))
    pieces = list(folder.pieces(example.shape[1]))
    jobs = [task(_targets, piece=piece, options=options, classes=classes) for piece in pieces]
    targets = distributed.current_client().compute(jobs)
    lengths = at_once(task(_count, each) for each in targets)
    sent = constant(encoder)
    parts = [
        task(_encode, sent, t, piece=p, empty=example) for p, t in zip(pieces, targets, strict=True)
    ]
    examples = np.empty(0, float if classes is None else np.int64), np.empty(0, np.int64)
    y, lines = (
        stacked([task(getitem, each, i) for each in targets], lengths, like)
        for i, like in enumerate(examples)
    )
    return stacked(parts, lengths, example), y, lines


def _targets(piece: Piece, options: Options, classes: NDArray | None) -> tuple[NDArray, NDArray]:
    """The targets of the rows that have one, and the lines of those rows in the folder."""
    name = str(options.target)
    table, blanks = piece.table([name]), options.blanks_of(name)
    target = read_target(table, name, options.task, missing=blanks, classes=classes, whole=False)
    lines = np.flatnonzero(target.known) + piece.first + 1
    if not len(lines):
        return np.empty(0, float if classes is None else np.int64), lines
    y = new_targets(target, classes)
    if classes is not None and y.min() < 0:
        raise table.cell_error(name, lines[y.argmin()] - piece.first - 1, "is not a known class.")
    return y, lines


def _count(targets: tuple[NDArray, NDArray]) -> int:
    return len(targets[0])


def _encode(
    encoder: TableEncoder, targets: tuple[NDArray, NDArray], piece: Piece, empty: NDArray
) -> NDArray:
    if not len(known := targets[1] - piece.first - 1):
        return empty
    table = piece.table(encoder.used_)
    X = encoder.transform(table if len(known) == len(table) else table.take(known))
    if X.itemsize > empty.itemsize:
        raise InputError(f"{piece.source} has float64 numbers, where the first file has float32.")
    return X.astype(empty.dtype, copy=False)


def _outline(X: Any) -> Any:
    """A job that gives the rows of X that `NoveltyDetector.of` would look at."""
    wanted = rows_looked_at(X.shape[1])
    shares = (2 * wanted * length // len(X) + 1 for length in X.chunks[0])  # twice what is likely
    parts = [task(_outermost, [c], most=n) for c, n in zip(chunks_of(X), shares, strict=True)]
    return combined(_outermost, parts, most=wanted)


def _outermost(parts: list[NDArray], most: int) -> NDArray:
    X = np.concatenate(parts)
    if len(X) <= most:
        return X
    return X[np.unique(np.r_[content_order(X)[:most], X.argmin(axis=0), X.argmax(axis=0)])]


def _holdout(X: Any, rows: NDArray, scored: NDArray, sources: NDArray) -> tuple[LeftOut, int]:
    """The scored rows as queries, and the largest k that they can have.

    If the table has real copies, each row is left out together with its own.
    """
    keys, own = np.unique(copies.row_keys(scored), return_inverse=True)
    parts = each_chunk(_places_among, X, constant(keys))
    groups = stacked(parts, X.chunks[0], own).persist()
    counts = each_chunk(np.bincount, groups, minlength=len(keys) + 1)
    sizes = combined(sum, counts).compute()[own]
    if copies.seem_real(scored, sizes, len(X), sources):
        return LeftOut(rows, groups), len(X) - int(sizes.max())
    return LeftOut(rows), len(X) - 1


def _places_among(X: NDArray, keys: NDArray) -> NDArray[np.int64]:
    """Which of the sorted keys each row is, or their count if it is none of them."""
    own = copies.row_keys(X)
    places = keys.searchsorted(own).clip(max=len(keys) - 1)
    return np.where(keys[places] == own, places, len(keys))
