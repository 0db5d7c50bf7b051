"""Many queries, small model: a model that was fitted in memory answers chunks on the workers."""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import dask
import numpy as np
from distributed import get_client

from nearkin.distributed.arrays import each_chunk, lengths_of, stacked
from nearkin.distributed.cluster import in_turn, task, thawed
from nearkin.estimators.sharding import is_sharded

_sent: WeakKeyDictionary = WeakKeyDictionary()
"""The future of each living model that was sent to a cluster, which keeps it there."""


def shared(model: Any) -> Any:
    """The model as it is now, as an input for tasks. Each worker that needs it gets it once."""
    frozen = cloudpickle.dumps(model)
    key = f"model-{hashlib.sha256(frozen).hexdigest()}"
    try:
        client = get_client()
    except ValueError:  # Dask's own threads will do the work
        return dask.delayed(pickle.loads)(frozen, dask_key_name=key)
    future = _sent.get(model)
    if future is None or future.key != key or future.client is not client or future.cancelled():
        future = _sent[model] = thawed(frozen, key)
    return future


def map_model(call: Callable[[Any, Any], Any], model: Any, X: Any, example: Any) -> Any:
    """`call(model, X)` for a Dask collection X, lazily, in the form of `example`.

    That is an array, or a list or tuple of them.
    """
    examples = _listed(example)
    parts = each_chunk(_answer, X, shared(model), call=call, examples=examples)
    arrays = [
        stacked([part[i] for part in parts], lengths_of(X), each) for i, each in enumerate(examples)
    ]
    return arrays[0] if isinstance(example, np.ndarray) else type(example)(arrays)


def answers_in_turn(
    model: Any, batches: Iterable[Any], keep: Sequence[str], **asked: Any
) -> Iterator[tuple[Any, Any]]:
    """The columns to `keep` of each table or piece of a folder, and a `TableModel`'s answers.

    The queries of a sharded model pass through the client, as the search is far the slower part.
    Any other model goes to the workers, and they read the pieces themselves.
    """
    if is_sharded(model.estimator_):
        return (_answer_rows(model, batch, keep, asked) for batch in batches)
    sent = shared(model)
    return in_turn(task(_answer_rows, sent, batch=b, keep=keep, asked=asked) for b in batches)


def _answer_rows(model: Any, batch: Any, keep: Sequence[str], asked: dict) -> tuple[Any, Any]:
    rows = model.read(batch.table() if hasattr(batch, "table") else batch)
    return rows.select(keep), model.answer(rows, **asked)


def _answer(chunk: Any, model: Any, call: Callable, examples: list) -> list:
    return _listed(call(model, chunk)) if len(chunk) else [example[:0] for example in examples]


def _listed(answer: Any) -> list:
    return [answer] if isinstance(answer, np.ndarray) else list(answer)
