"""The estimators that have a radius, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors

import nearkin

r = np.random.default_rng(0)
X, QUERIES = r.normal(size=(150, 3))[r.integers(0, 150, 200)], r.normal(size=(40, 3)) / 2
NUMBERS, LABELS = r.normal(size=(200, 2)), r.integers(0, 3, (200, 2))
FAR = np.array([[0, 0, 0], [50, 0, 0]])


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("radius", [0, 0.8, np.inf, r.random(40)], ids=["0", "some", "all", "own"])
def test_lists_come_by_row_or_by_distance(algorithm, radius):
    model, every = nearkin.NearestNeighbors(algorithm=algorithm).fit(X), cdist(QUERIES, X)
    plain, ordered = (model.radius_neighbors(QUERIES, radius, True, sort) for sort in (False, True))
    for i, within in enumerate(every <= np.reshape(radius, (-1, 1))):
        rows = np.flatnonzero(within)
        nearest_first = rows[np.argsort(every[i, rows], kind="stable")]
        for (distances, found), expected in [(plain, rows), (ordered, nearest_first)]:
            assert_array_equal(found[i], expected, strict=True)
            assert_allclose(distances[i], every[i, expected])


@pytest.mark.parametrize("spread", [lambda x: x, lambda x: 1e9**x, np.round, np.zeros_like])
def test_long_lists_are_in_order_however_their_distances_are_spread(spread):
    angles, lengths = np.arange(3000), 1 + spread(r.random(3000))
    rows = np.column_stack([lengths, np.sin(angles)])
    model = nearkin.NearestNeighbors(radius=np.inf, metric="chebyshev").fit(rows)
    (distances,), (found,) = model.radius_neighbors([[0, 0]], sort_results=True)
    assert_array_equal(found, lengths.argsort(kind="stable"))
    assert_array_equal(distances, lengths[found])
    assert_array_equal(model.radius_neighbors([[0, 0]])[0][0], lengths)


def test_a_row_on_the_boundary_is_within_and_its_own_copies_are_neighbours():
    rows = nearkin.NearestNeighbors(radius=5).fit([[0, 0], [3, 4], [0, 0], [6, 8.1]])
    found = rows.radius_neighbors(return_distance=False)
    assert [list(each) for each in found] == [[1, 2], [0, 2], [0, 1], []]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "left out"])
def test_votes_equal_scikit_learns(weights, queries):
    both = nearkin, neighbors
    ours, theirs = (m.RadiusNeighborsRegressor(2.5, weights=weights).fit(X, NUMBERS) for m in both)
    assert_allclose(ours.predict(queries), theirs.predict(queries), strict=True)
    given = {"weights": weights, "outlier_label": "most_frequent"}
    ours = nearkin.RadiusNeighborsClassifier(0.4, ties="first", **given).fit(X, LABELS)
    theirs = neighbors.RadiusNeighborsClassifier(0.4, **given).fit(X, LABELS)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    assert_array_equal(ours.predict(queries), theirs.predict(queries), strict=True)
    assert ours.outlier_label_ == theirs.outlier_label_


def test_a_function_weighs_lists_of_any_length():
    model = nearkin.RadiusNeighborsRegressor(0.5, weights=lambda d: np.exp(-d)).fit(X, NUMBERS)
    queries = np.vstack([QUERIES, FAR])
    weights = np.where((every := cdist(queries, X)) <= 0.5, np.exp(-every), 0)
    with pytest.warns(UserWarning, match="no neighbors"), np.errstate(invalid="ignore"):
        assert_allclose(model.predict(queries), weights @ NUMBERS / weights.sum(1, keepdims=True))


@pytest.mark.parametrize("labels", [["a", "b"], ["z", "b"]])
def test_a_split_vote_goes_to_the_nearer_class(labels):
    model = nearkin.RadiusNeighborsClassifier(10).fit([[1], [9]], labels)
    assert model.predict([[0]]) == labels[0] == model.classes_[model.predict_proba([[0]]).argmax()]


def test_nothing_within_the_radius_gives_nan_even_for_integer_targets():
    model = nearkin.RadiusNeighborsRegressor().fit(X, LABELS[:, 0])
    with pytest.warns(UserWarning, match="no neighbors within a radius of 1.0 for row 1"):
        assert list(np.isnan(model.predict(FAR))) == [False, True]


def test_nothing_within_the_radius_is_an_error_or_the_outlier_label():
    with pytest.raises(ValueError, match=r"row 1.*outlier_label"):
        nearkin.RadiusNeighborsClassifier().fit(X, LABELS[:, 0]).predict(FAR)
    model = nearkin.RadiusNeighborsClassifier(outlier_label=-1).fit(X, LABELS[:, 0])
    with pytest.warns(UserWarning, match="not in training classes"):
        assert (model.predict(FAR)[1], model.predict_proba(FAR)[1].sum()) == (-1, 0)


def test_a_radius_that_memory_cannot_hold_is_refused():
    model = nearkin.NearestNeighbors(radius=10).fit(np.linspace(0, 1, 300_000)[:, None] // 0.001)
    with pytest.raises(ValueError, match=r"finds [\d,]{13,} neighbours.*smaller radius"):
        model.radius_neighbors_graph(radius=1e4)


@pytest.mark.parametrize("radius", [-1, np.nan, "1", [1, 2]])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(ValueError, match="radius must"):
        nearkin.NearestNeighbors().fit(X).radius_neighbors(QUERIES, radius)


def test_a_weights_function_is_never_shown_queries_times_rows():
    rows, sizes = np.arange(2000.0)[:, None] % 2, []

    def weights(distances):
        sizes.append(distances.size)
        return 1 / (1 + distances)

    model = nearkin.RadiusNeighborsRegressor(weights=weights).fit(rows, rows[:, 0])
    assert np.allclose(model.predict(rows), (1 + rows[:, 0]) / 3)
    assert max(sizes) < 200_000
