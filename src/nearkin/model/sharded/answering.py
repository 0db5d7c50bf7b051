"""Predictions for a folder or a file, a piece at a time and in order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nearkin.distributed import in_turn, shared, task
from nearkin.model.answers import Answers
from nearkin.model.sharded.fitting import ShardedModel
from nearkin.model.sharded.folder import Piece
from nearkin.model.table_model import TableModel
from nearkin.tables import Table


def answers_in_turn(
    model: TableModel, batches: Iterable[Table | Piece], keep: Sequence[str], **asked: Any
) -> Iterator[tuple[Table, Answers]]:
    """Each batch's columns to `keep`, and `model.answer` of it.

    The queries of a sharded model pass through the client, as the search is far the slower part.
    Any other model goes to the workers, and they read the pieces themselves.
    """
    if isinstance(model, ShardedModel):
        return (_answer(model, batch, keep, asked) for batch in batches)
    sent = shared(model)
    return in_turn(task(_answer, sent, batch=batch, keep=keep, asked=asked) for batch in batches)


def _answer(
    model: TableModel, batch: Table | Piece, keep: Sequence[str], asked: dict[str, Any]
) -> tuple[Table, Answers]:
    rows = model.read(batch.table() if isinstance(batch, Piece) else batch)
    return rows.select(keep), model.answer(rows, **asked)
