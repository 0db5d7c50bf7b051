import pickle

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from nearkin.search import Index, LeftOut, Metric
from nearkin.voting import (
    EncodedTargets,
    LabelledIndex,
    Weighting,
    nudge,
    tallies,
    tally,
    vote,
)
from nearkin.voting import batch as batches

WEIGHTS = ["uniform", "distance", "tapered", "exponential"]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    seed=st.integers(0, 10_000),
    levels=st.sampled_from([2, 4, 1000]),
    weights=st.sampled_from(WEIGHTS),
    ties=st.sampled_from(["share", "first"]),
    asked=st.sampled_from(["new rows", "each row", "each group"]),
    row_weights=st.sampled_from(["equal", "uneven", "some zero"]),
)
def test_every_k_equals_the_naive_vote(seed, levels, weights, ties, asked, row_weights):
    r, n, ks = np.random.default_rng(seed), 30, [1, 2, 3, 4, 7, 10]
    X, Y = r.integers(levels, size=(n, 2)) * 0.1, r.normal(size=(n, 2))
    labels = r.permutation(np.arange(n)[:, None] % [3, 2])
    w = np.ones(n) if row_weights == "equal" else r.integers(1, 4, n) * 1.0
    if row_weights == "some zero":
        w[r.permutation(n)[:6]] = 0
    if asked == "new rows":
        queries = r.integers(levels, size=(12, 2)) * 0.1
        distances = cdist(queries, X)
    else:
        groups = r.permutation(n) % 5 if asked == "each group" else None
        queries, distances = LeftOut(groups=groups), naive.without_own_group(cdist(X, X), groups)

    weighting = Weighting(weights, 0.3, ties)
    classes = LabelledIndex.build(X, EncodedTargets.of_classes(labels, [3, 2], w), Metric.named())
    counted = vote(classes, queries, ks, weighting)
    numbers = vote(
        LabelledIndex.build(X, EncodedTargets.of_numbers(Y, w), Metric.named()),
        queries,
        ks,
        weighting,
    )
    listed = classes.mixed_shares(queries, [(4, weighting, 1.0)])

    one_hot = np.hstack([np.eye(3)[labels[:, 0]], np.eye(2)[labels[:, 1]]])
    for query, d in enumerate(distances):
        for j, k in enumerate(ks):
            shares = naive.row_shares(d, k, weights, ties, 0.3, w)
            assert_allclose(counted.means[query, j], shares @ one_hot, atol=1e-9)
            assert_allclose(numbers.means[query, j], shares @ Y, atol=1e-9)
            expected = [naive.winner(d, shares, column, ties, w) for column in labels.T]
            assert list(counted.winners[query, j] - [0, 3]) == expected
        own = slice(*listed.starts[query : query + 2])
        shares = np.bincount(listed.rows[own], listed.shares[own], n)
        assert_allclose(shares, naive.row_shares(d, 4, weights, ties, 0.3, w), atol=1e-9)
    alone = vote(
        LabelledIndex.build(X, EncodedTargets.of_classes(labels[:, 0], [3], w), Metric.named()),
        queries,
        ks,
        weighting,
    )
    assert_array_equal(alone.winners, counted.winners[..., :1])
    assert_array_equal(counted.means[..., :3].argmax(axis=2), counted.winners[..., 0])
    assert_array_equal(counted.means[..., 3:].argmax(axis=2) + 3, counted.winners[..., 1])


def labelled_of(X, y):
    return LabelledIndex(
        Index(np.array(X, float).reshape(len(y), -1), Metric.named()), EncodedTargets.of_numbers(y)
    )


def test_leaving_out_a_huge_value_loses_no_small_one():
    labelled = labelled_of(np.zeros(4), np.array([1.0, 1e30, 2.0, 3.0]))
    assert vote(labelled, LeftOut(), 3, Weighting()).means[1, 0, 0] == 2.0


def test_a_few_left_out_rows_of_a_large_table_vote_as_they_do_among_all():
    r = np.random.default_rng(0)
    labelled, rows = labelled_of(np.arange(1000) // 2, r.normal(size=1000)), np.array([7, 500])
    some, everyone = (vote(labelled, LeftOut(which), 3, Weighting()) for which in (rows, None))
    assert_array_equal(some.means, everyone.means[rows])


def test_tapered_weights_do_not_cancel_far_from_the_neighbours():
    r = np.random.default_rng(0)
    X, y, ks = 1e6 + np.arange(50) * 0.01, r.normal(size=50), np.arange(1, 40)
    means = vote(labelled_of(X, y), np.zeros((1, 1)), ks, Weighting("tapered")).means[0, :, 0]
    assert_allclose(means, [naive.row_shares(X, k, "tapered") @ y for k in ks], atol=1e-7)


def test_a_callable_may_weigh_by_rank_and_equally_far_rows_share_their_places():
    labelled = labelled_of([1, 2, -2, 2, 3, -3], np.eye(6))
    by_rank = Weighting(lambda d: np.broadcast_to([10, 6, 3, 0, 2][: d.shape[1]], d.shape))
    means = vote(labelled, np.zeros((1, 1)), [2, 5], by_rank).means[0]
    assert_allclose(means[0], np.array([10, 2, 2, 2, 0, 0]) / 16)
    assert_allclose(means[1], np.array([10, 3, 3, 3, 1, 1]) / 21)


@pytest.mark.parametrize("weights", [*WEIGHTS, np.exp])
def test_a_detached_batch_counts_the_same_whole_or_in_parts(weights, monkeypatch):
    r, weighting, ks = np.random.default_rng(0), Weighting(weights), np.array([1, 5])
    labelled = labelled_of(r.integers(5, size=(60, 2)), r.normal(size=60))
    expected = vote(labelled, LeftOut(), ks, weighting).means
    monkeypatch.setattr(batches, "PART_CELLS", 14)
    for sent in labelled.batches(
        LeftOut(), 5, weighting, lambda batch: pickle.dumps(batch.detached())
    ):
        parts = list(tallies(pickle.loads(sent), ks, weighting))
        assert max(len(queries) for queries, _ in parts) == 7
        for queries, part in parts:
            assert_array_equal(part.means, expected[queries])


def test_within_a_radius_everyone_votes_and_nobody_gives_nan():
    labelled = labelled_of([0, 1, 1, 5], np.array([3.0, 6.0, 9.0, 100.0]))
    queries = np.array([[0.0], [20.0]])
    (batch,) = labelled.index.within(queries, 2, labelled.batcher(queries))
    assert_array_equal(tally(batch, batches.EVERYONE, Weighting()).means.ravel(), [6, np.nan])


def test_nudge_follows_the_preferences_and_leaves_clear_winners_alone():
    probabilities = np.array([[0.4, 0.4, 0.2], [0.4, 0.4, 0.2], [0.5, 0.3, 0.2]])
    nudge(probabilities, np.array([[2, 1, 9], [1, 1, 9], [0, 9, 0]]), np.array([1, 2, 3]))
    assert_array_equal(probabilities.argmax(axis=1), [0, 1, 0])
    assert_array_equal(probabilities[2], [0.5, 0.3, 0.2])
