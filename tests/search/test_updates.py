"""Seeded sequences of add, remove, filter and save, against the oracle and a new index."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from nearkin.growth import appended
from nearkin.search import Index, LeftOut, Metric, planning, snapshot
from nearkin.search.listing import rows_within
from nearkin.storage import codec
from nearkin.voting import EncodedTargets, LabelledIndex, Weighting, vote


def reopened(value):
    encoder = codec.Encoder()
    return codec.decode(json.loads(json.dumps(encoder.encode(value))), encoder.arrays)


def assert_like_new(r, labelled, X, y, w, allowed, metric, form):
    """The answers are, to the bit, those of an index of only the allowed rows."""
    rows, queries = np.flatnonzero(allowed), form(X[r.integers(len(X), size=7)] * 1.25)
    targets = EncodedTargets.of_numbers(y[rows], w[rows])
    new, k = LabelledIndex.build(form(X[rows]), targets, metric), min(6, (w[rows] > 0).sum() // 3)
    some, groups = r.integers(len(rows), size=9), r.integers(9, size=len(X))
    left_out = LeftOut(rows[some], groups), LeftOut(some, groups[rows])
    for ours, theirs in [(queries, queries), (queries[:1], queries[:1]), left_out]:
        distances, found = new.nearest(theirs, k)
        assert_array_equal(labelled.nearest(ours, k), (distances, rows[found]))
        for weighting in Weighting("tapered"), Weighting("distance", ties="first"):
            means = vote(labelled, ours, [1, k], weighting).means
            assert_array_equal(means, vote(new, theirs, [1, k], weighting).means)
        lists = [
            rows_within(*job, distances.mean())
            for job in [(labelled.index, ours), (new.index, theirs)]
        ]
        assert_array_equal(lists[0].rows, rows[lists[1].rows])
    if metric.name in ("euclidean", "cosine", "manhattan"):
        dense = queries.toarray() if form is csr_array else queries
        every = naive.distances(dense, X[allowed & (w > 0)], metric.name)
        assert_allclose(labelled.nearest(queries, k)[0], np.sort(every)[:, :k], atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "levels", "n_columns", "form"),
    [
        ("euclidean", 4, 3, np.asarray),
        ("euclidean", 10**6, 2, np.asarray),
        ("cosine", 10**6, 20, np.asarray),
        ("manhattan", 3, 5, csr_array),
        ("seuclidean", 9, 3, np.asarray),
        ("canberra", 4, 3, np.asarray),
        ("gower", 5, 3, np.asarray),
    ],
)
def test_any_sequence_of_updates(name, levels, n_columns, form, seed, monkeypatch):
    r, metric = np.random.default_rng(seed), Metric.named(name)
    monkeypatch.setattr(snapshot, "FEWEST_CHANGES", 25)
    monkeypatch.setattr(planning, "FEW_CELLS", [0, 0, 10**6][seed])
    monkeypatch.setattr("nearkin.voting.labelled.CALL_ROWS", [0, 1000, -1000][seed])
    if seed == 0:
        monkeypatch.setattr(planning.Planner, "_narrows", lambda *_: False)

    def draw(n, scale=1):
        weights = r.choice([0, 0.3, 1], n, p=[0.1, 0.3, 0.6]) if seed == 1 else np.ones(n)
        return r.integers(1, 1 + levels, (n, n_columns)) * 0.1 * scale, r.normal(size=n), weights

    X, y, w = draw(150)
    labelled = LabelledIndex.build(form(X), EncodedTargets.of_numbers(y, w), metric)
    kept = np.ones(len(X), bool)
    for step in r.choice(["add", "add", "remove", "filter", "save"], 12):
        before, answers = labelled, labelled.nearest(form(X[:5]), 3)
        if step == "add":
            more = draw(r.choice([1, 1, 9, 40]), r.choice([1, 1, 50]))
            labelled = labelled.add(form(more[0]), EncodedTargets.of_numbers(*more[1:], 1.0))
            X, y, w = (np.concatenate(pair) for pair in zip((X, y, w), more, strict=True))
            kept = np.append(kept, np.ones(len(more[0]), bool))
        elif step == "remove":
            gone = r.choice(np.flatnonzero(kept), r.choice([1, 5, 30]))
            labelled, kept[gone] = labelled.remove(gone), False
        elif step == "save":
            labelled = (
                reopened(labelled) if r.random() < 0.5 else pickle.loads(pickle.dumps(labelled))
            )
        elif not metric.fitted(X, slice(None)).learns:  # A filter keeps the learned scales.
            mask = r.random(len(X)) < r.choice([0.3, 0.9])
            assert_like_new(r, labelled.where(mask), X, y, w, kept & mask, metric, form)
        assert_like_new(r, labelled, X, y, w, kept, metric, form)
        assert_array_equal(before.nearest(form(X[:5]), 3), answers)
    assert_array_equal(csr_array(labelled.training_rows()).toarray(), X[kept])
    assert len(labelled.nearest(LeftOut(), 2)[1]) == kept.sum()


def test_each_engine_searches_beside_added_rows(indexes, monkeypatch):
    monkeypatch.setattr(planning, "FEW_CELLS", 0)
    X = np.random.default_rng(0).normal(size=(3000, 9))
    X[2000:] *= 3
    every = naive.distances(X[::5] + 0.1, X)
    every[:, 10:900] = np.inf
    for built in indexes(X[:2000]):
        distances, rows = built.add(X[2000:]).remove(range(10, 900)).nearest(X[::5] + 0.1, 5)
        assert_array_equal(rows, every.argsort(axis=1)[:, :5])
        assert_allclose(distances, np.sort(every)[:, :5])


def test_rows_of_a_finer_type_lose_nothing():
    grown = Index(np.ones((3, 1), np.float32), Metric.named()).add([[0.1]])
    assert grown.training_rows()[3, 0] == 0.1


def test_two_updates_of_one_index_do_not_see_each_other():
    parent = Index([[0.0], [1.0]], Metric.named()).add([[2.0]])
    with ThreadPoolExecutor(4) as pool:
        children = list(pool.map(lambda i: parent.add([[i]]).add([[i + 0.5]]), range(10, 50)))
    for i, child in enumerate(children, 10):
        assert child.training_rows().ravel().tolist() == [0, 1, 2, i, i + 0.5]
        assert child.nearest([[i + 0.4]], 2)[1].tolist() == [[4, 3]]


def test_appending_seldom_copies():
    array, copies = np.arange(1000), 0
    for i in range(1000, 3000):
        array, before = appended(array, np.array([i])), array
        copies += not np.shares_memory(array, before)
    assert_array_equal(array, np.arange(3000))
    assert copies < 8


def test_no_cell_of_a_removed_row_is_saved():
    X = np.array([["ann", 1.0], ["secret", 777.125], ["bob", 2.0], ["ann", 4.0]], object)
    targets = EncodedTargets.of_numbers(np.array([1.0, 555.25, 2.0, 3.0]))
    for rows, name in [(X, "gower"), (X[:, 1:].astype(float), "euclidean")]:
        encoder, labelled = codec.Encoder(), LabelledIndex.build(rows, targets, Metric.named(name))
        text = json.dumps(encoder.encode(labelled.remove([1])))
        text += str([array.tolist() for array in encoder.arrays.values()])
        assert "4.0" in text
        assert not any(cell in text for cell in ("secret", "777.125", "555.25"))


def test_class_sizes_follow_the_rows():
    targets = EncodedTargets.of_classes(np.array([0, 0, 1]), [2])
    labelled = LabelledIndex.build(np.eye(3), targets, Metric.named())
    changed = labelled.add(np.ones((2, 3)), EncodedTargets.of_classes(np.array([1, 1]), [2]))
    assert changed.remove([0, 0, 3]).targets.outputs.sizes.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda built: built.remove([3]), "no row 3"),
        (lambda built: built.remove([-1]), "no row -1"),
        (lambda built: built.remove([True, False, True]), "by their numbers"),
        (lambda built: built.remove([1]).remove([1]), "Row 1 has been removed"),
        (lambda built: built.remove([1]).nearest(LeftOut(np.array([1])), 1), "has been removed"),
        (lambda built: built.remove([0, 1, 2]), "every row"),
        (lambda built: built.add([[1, 2]]), "need 3 columns"),
        (lambda built: built.add([[1, 2, np.nan]]), "NaN in row 0, column 2"),
        (lambda built: built.where([1, 0, 1]), "one boolean for each"),
        (
            lambda built: built.where([True, False, False]).nearest(np.eye(3), 2),
            "n_samples_fit = 1",
        ),
        (lambda _: Index(np.eye(3), Metric.named("precomputed")).remove([0]), "precomputed"),
    ],
)
def test_bad_updates_are_named(update, message):
    with pytest.raises(ValueError, match=message):
        update(Index(np.eye(3), Metric.named()))
