"""Shards and their merge, in this process, against the naive oracle."""

import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import KNeighborsClassifier
from nearkin.distributed.results import Question, merge
from nearkin.distributed.shard import Shard
from nearkin.search import Metric
from nearkin.voting import EncodedTargets, Weighting, tally


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 2**16),
    lengths=st.lists(st.integers(1, 30), min_size=1, max_size=7),
    k=st.integers(1, 40),
    values=st.sampled_from([1, 2, 4, 1000]),
)
def test_any_shards_merged_in_any_tree_give_one_machines_answer(seed, lengths, k, values):
    random, n = np.random.default_rng(seed), sum(lengths)
    X, queries = (random.integers(values, size=(rows, 2)) / 2 for rows in (n, 9))
    y, k = np.unique(random.integers(3, size=n), return_inverse=True)[1], min(k, n)
    targets = EncodedTargets.of_classes(y[:, None], [y.max() + 1], None)
    shards = [
        Shard(X[rows], targets.take(rows), rows[0], Metric.named(), "auto")
        for rows in np.split(np.arange(n), np.cumsum(lengths)[:-1])
    ]

    def merged(question):
        parts = [shard.find(queries, None, None, question=question) for shard in shards]
        while len(parts) > 1:
            at = random.integers(len(parts) - 1)
            some = slice(at, at + random.integers(2, 4))
            parts[some] = [merge(parts[some], question)]
        return parts[0]

    near = merged(Question(k, "first")).first(k).near
    every = naive.distances(queries, X)
    rows = every.argsort(axis=1, kind="stable")[:, :k]
    assert_array_equal(near.points.reshape(-1, k), rows)
    assert_allclose(near.distances.reshape(-1, k), np.sort(every)[:, :k], rtol=1e-14)

    batch = merged(Question(k, "sums", beyond=True, targets=True)).batch(targets.outputs)
    expected = KNeighborsClassifier(k, weights="tapered").fit(X, y).predict_proba(queries)
    assert_allclose(tally(batch, np.array([k]), Weighting("tapered")).means[:, 0], expected)
