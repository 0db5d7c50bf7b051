"""Many queries, small model: a model that was fitted in memory answers chunks on the workers."""

import hashlib
import pickle
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import dask
import numpy as np
from distributed import get_client

from nearkin.distributed.arrays import each_chunk, lengths_of, stacked
from nearkin.distributed.cluster import thawed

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


def _answer(chunk: Any, model: Any, call: Callable, examples: list) -> list:
    return _listed(call(model, chunk)) if len(chunk) else [example[:0] for example in examples]


def _listed(answer: Any) -> list:
    return [answer] if isinstance(answer, np.ndarray) else list(answer)
