"""The self-join and the shared scan give what the plain scan gives, to the last bit."""

import math
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search import Index, LeftOut, Metric, planning, threads
from nearkin.search.engines import self_join, shared_scan

N = 2300
SHAPES = {
    "normal": lambda r, shape: r.normal(size=shape),
    "few values": lambda r, shape: 1.0 + (r.random(shape) < 0.03),
    "heavy tails": lambda r, shape: r.standard_t(3, shape),
    "sorted": lambda r, shape: np.sort(r.normal(size=shape), axis=0),
}


def answers(index, queries, k):
    """Each query's points, their distances and copies, and its `beyond`."""
    found = {}
    for near in index.search(queries, k, lambda near: near, beyond=True):
        for i, query in enumerate(near.queries):
            part = slice(near.starts[i], near.starts[i + 1])
            found[query] = [field[part].tolist() for field in near[2:5]], near.beyond[i]
    return found


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def assert_joined_alike(index, queries, k):
    expected = answers(index, queries, k)

    def join(exact, queries, own, groups, request):
        return self_join.SelfJoin(exact, own, groups, request.k + 1, room=2 * k + 16)

    with mock.patch.object(self_join.SelfJoin, "if_quicker", side_effect=join) as joined:
        assert answers(index, queries, k) == expected
    assert joined.called


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("shape", ["normal", "few values", "heavy tails", "sorted"])
def test_a_self_join_finds_the_same(name, shape):
    X = SHAPES[shape](np.random.default_rng(0), (N, 130))
    assert_joined_alike(Index(X, Metric.named(name), "brute"), LeftOut(), 7)


@pytest.mark.parametrize("slack", [self_join.SLACK, 0], ids=["usual", "bounds too low"])
def test_a_self_join_with_copies_groups_and_hidden_rows(slack, monkeypatch):
    monkeypatch.setattr(self_join, "SLACK", slack)
    r = np.random.default_rng(1)
    X = r.normal(size=(4 * N, 20))[r.integers(4 * N, size=N)]
    index = Index(X, Metric.named(), "brute")
    for searched in index, index.where(r.random(N) < 0.95):
        for queries in LeftOut(), LeftOut(groups=r.integers(3, size=N)), X:
            assert_joined_alike(searched, queries, 5)


def test_only_the_rows_themselves_are_joined_and_few_of_them_scan_again(monkeypatch):
    X = np.random.default_rng(2).normal(size=(N, 130))
    index, nearly = Index(X, Metric.named()), np.vstack([X[:-1], -X[-1:]])
    monkeypatch.setattr(self_join, "WORTHWHILE", math.inf)
    for queries, n_joins in (X, 1), (LeftOut(), 1), (nearly, 0):
        with (
            spy(self_join.SelfJoin, "_join") as joined,
            spy(self_join.QuantisedScan, "_read") as read,
        ):
            index.nearest(queries, 5)
        assert joined.call_count == n_joins
    scanned = []
    with spy(self_join.QuantisedScan, "_read") as read:
        read.side_effect = lambda *given: scanned.append((given[-1].limits >= 0).sum()) or 0
        engine = self_join.SelfJoin(index.engine, np.arange(N), np.arange(N), 5, room=80)
        monkeypatch.setattr(planning.Planner, "_self_join", lambda *_: engine)
        index.nearest(LeftOut(), 5)
    assert sum(scanned) < N / 20


@pytest.mark.parametrize("shape", ["normal", "few values", "heavy tails"])
def test_a_few_queries_share_the_threads(shape, monkeypatch):
    r = np.random.default_rng(3)
    X = SHAPES[shape](r, (N, 130))
    queries = np.vstack([X[:1], SHAPES[shape](r, (2, 130)), 1e3 * X[:1]])  # The last is lost.
    index = Index(X, Metric.named()).add(X[:3] + 1)
    cases = [(some, k) for some in (queries[1:2], queries, LeftOut(np.arange(2))) for k in (1, 40)]
    monkeypatch.setattr(planning, "FEW_CELLS", 0)
    expected = [answers(index, *case) for case in cases]
    monkeypatch.setattr(shared_scan, "THREAD_BYTES", 2**14)
    monkeypatch.setattr(shared_scan, "MOSTLY", 0)
    with threads.limit(3), spy(shared_scan.SharedScan, "_scan") as shared:
        assert [answers(index, *case) for case in cases] == expected
        assert_array_equal(index.nearest(X[5:6], 1)[1], [[5]])
    assert shared.call_count > len(cases)
