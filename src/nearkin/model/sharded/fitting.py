"""Fitting and testing a plain model whose rows are shards."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin import auto, distributed
from nearkin.distributed import at_once, chunks_of, combined, constant, each_chunk, stacked, task
from nearkin.errors import InputError
from nearkin.evaluation.novelty import rows_looked_at
from nearkin.evaluation.shuffle import content_order
from nearkin.model import copies
from nearkin.model.evidence import Evidence, Trial
from nearkin.model.options import Options
from nearkin.model.sharded import planning
from nearkin.model.sharded.folder import Folder, Piece
from nearkin.model.table_model import Origin, TableModel
from nearkin.model.targets import new_targets
from nearkin.model.training import check_voters
from nearkin.model.voters import Account, Plain
from nearkin.model.voters.plain import CURVE_KS, MOST_PROBABILITIES, at_k, chooser, sample
from nearkin.search import LeftOut
from nearkin.tables import TableEncoder, as_table, read_target

SCORED_ROWS = 20_000
"""k is chosen and scored on at most this many left-out rows, which fix an accuracy within 0.7%."""

_DATED = (
    "The table has dates, but on a cluster each row is scored with later rows in view. If you "
    "will predict the future, check the score on later rows with --test."
)


@dataclass
class ShardedVoter(Plain):
    """A plain vote whose `y` is lazy."""

    outline: auto.NoveltyDetector

    @property
    def span(self) -> auto.NoveltyDetector:
        return self.outline

    def values(self, inputs: Any) -> NDArray[np.float64]:
        predict = self.estimator.predict_proba if self.n_classes else self.estimator.predict
        return np.asarray(predict(inputs))

    def _spread(self, inputs: Any) -> NDArray[np.float64] | None:
        if self.n_classes:
            return None
        shares = self.estimator.neighbor_shares(inputs)
        rows, places = np.unique(shares.rows, return_inverse=True)
        return auto.spread(shares._replace(rows=places), np.asarray(self.y[rows]))


class ShardedModel(TableModel):
    """A `TableModel` that is fitted to a `Folder`, on the workers of the current Dask client.

    `y_`, `rows_` and `evidence_` are about the rows that were scored, and `rows_` has only their
    targets. Its `lines` count through the whole folder.
    """

    voter_: ShardedVoter

    def __init__(self, *target: Any, **options: Any) -> None:
        """Refuse what needs all the rows in one place."""
        super().__init__(*target, **options)
        if self.model != "plain":
            raise InputError(
                "Only the plain model can be fitted on a cluster. Add --model plain, or fit a "
                "sample on one machine."
            )
        for role in ("groups", "time"):
            if getattr(self, role) is not None:
                raise InputError(
                    f"--{role} does not work on a cluster. Give that column to --ignore, and rows "
                    "of other groups or of later times to --test."
                )

    def fit(self, table: Folder) -> Self:
        folder, options = table, self.named(head := table.head())
        name, target = str(options.target), planning.plan_target(folder, options)
        classes = target.classes
        n_classes = 0 if classes is None else len(classes)
        options = options.settled(n_classes, embedding=head.is_embedding)
        encoder = planning.fit_encoder(folder, options, target)
        X, y, lines = _encoded(folder, options, encoder, classes)

        rows = sample(len(X), min(SCORED_ROWS, MOST_PROBABILITIES // max(n_classes, 1)))
        scored, self.y_, lines, outline = at_once([X[rows], y[rows], lines[rows], _outline(X)])
        held, most = _holdout(X, rows, scored, encoder.sources_)
        check_voters(options.k or 1, len(X), most)
        if options.k is None:
            estimator = chooser(options).fit(X, y, X_val=held, y_val=self.y_)
        else:
            estimator = at_k(options, options.k).fit(X, y)

        span = auto.NoveltyDetector.of(outline, encoder.sources_)
        self.voter_ = ShardedVoter(estimator, encoder, y, n_classes, span)
        self.options_, self.classes_ = options, classes
        source, typed = folder.name, self.y_ if classes is None else classes[self.y_]
        self.rows_ = replace(as_table({name: typed}), lines=lines, source=source)
        n_unknown = folder.n_rows - len(X)
        self.origin_ = Origin(source, head.names, head.is_embedding, n_unknown, target.reason)
        self.notices_ = [*folder.notices, *target.notices, *encoder.notices_]
        self.notices_ += [_DATED] * ("date" in encoder.kinds_)
        self.evidence_ = Evidence([self._trial(held)], self._account(held, most))
        return self

    def _trial(self, held: LeftOut) -> Trial:
        voter, rows, places = self.voter_, np.asarray(held.rows), np.arange(len(self.y_))
        trial = Trial("rows", None, places, self.y_, voter.values(held))
        if held.groups is not None:
            trial = trial._replace(kind="copies", groups=np.asarray(held.groups[rows]))
        if not voter.n_classes:
            trial = trial._replace(spread=voter.sampled_spread(rows, held.groups))
        return trial._replace(at_k1=np.asarray(voter.estimator._predict(held, 1)))

    def _account(self, held: LeftOut, most: int) -> Account:
        k, scoring = self.options_.k, str(self.options_.scoring)
        if k is None:
            choice = self.estimator_.choice_
            return Account([choice.reason], scoring, choice.ks.tolist(), choice.scores.tolist())
        ks = sorted({*range(1, min(CURVE_KS, most) + 1), k})
        weights = 1 / np.bincount(self.y_)[self.y_] if self.options_.balanced else None
        scores = self.estimator_.score_ks(held, self.y_, ks, scoring=scoring, sample_weight=weights)
        return Account([f"k = {k} was given."], scoring, ks, scores.tolist())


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
    keys, own = np.unique(_as_keys(scored), return_inverse=True)
    parts = each_chunk(_places_among, X, constant(keys))
    groups = stacked(parts, X.chunks[0], own).persist()
    counts = each_chunk(np.bincount, groups, minlength=len(keys) + 1)
    sizes = combined(sum, counts).compute()[own]
    if copies.seem_real(scored, sizes, len(X), sources):
        return LeftOut(rows, groups), len(X) - int(sizes.max())
    return LeftOut(rows), len(X) - 1


def _as_keys(X: NDArray) -> NDArray:
    """Each row as one value, which can be sorted and compared."""
    rows = np.add(X, 0.0, order="C")  # adding turns -0.0 to 0.0
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def _places_among(X: NDArray, keys: NDArray) -> NDArray[np.int64]:
    """Which of the sorted keys each row is, or their count if it is none of them."""
    own = _as_keys(X)
    places = keys.searchsorted(own).clip(max=len(keys) - 1)
    return np.where(keys[places] == own, places, len(keys))
