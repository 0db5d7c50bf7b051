"""Small inputs that break kNN tools: distances, ties and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import (
    BayesianKNeighborsClassifier,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    NearestNeighbors,
)
from nearkin.search import LeftOut
from nearkin.voting import NeighbourBatch, Weighting


@pytest.fixture
def r():
    return np.random.default_rng(0)


def nearest(X, query, k):
    distances, rows = NearestNeighbors(n_neighbors=k).fit(X).kneighbors(query)
    return list(rows[0]), list(distances[0])


class TestDistances:
    def test_timestamps_keep_their_small_differences(self):
        X, query = np.zeros((6, 16)), np.zeros((1, 16))
        X[:, 0], query[0, 0] = 1.7e9 + np.array([0, 3, 7, 12, 20, 31]), 1.7e9 + 8
        assert nearest(X, query, 2) == ([2, 3], [1, 4])

    @pytest.mark.parametrize("some_zero", [False, True])
    def test_a_timestamp_beside_small_columns(self, r, some_zero):
        X = r.normal(size=(2200, 16))
        X[:, 0] = 1.7e9 + r.uniform(0, 3600, 2200)
        X[::10, 0] *= not some_zero
        rows = NearestNeighbors().fit(X[:2000]).kneighbors(X[2000:], return_distance=False)
        assert_array_equal(rows, cdist(X[2000:], X[:2000]).argsort(axis=1)[:, :5])

    def test_float32_map_coordinates(self):
        X = np.float32([[0, 0], [30, 40], [6, 8], [300, 400]]) + np.float32([500000, 4600000])
        assert nearest(X, X[[2]] + np.float32([3, 4]), 3) == ([2, 0, 1], [5, 15, 35])

    def test_float32_values_whose_squares_overflow(self):
        rows, distances = nearest(np.float32([[5e20], [2e20], [9e20]]), np.float32([[1e20]]), 1)
        assert (rows, distances) == ([1], [pytest.approx(1e20)])

    def test_a_row_far_from_the_origin_is_at_zero_from_itself(self, r):
        X, y = r.normal(1e6, 1, (200, 20)), r.normal(size=200)
        model = KNeighborsRegressor(weights="distance").fit(X, y)
        assert not model.kneighbors(X, 1)[0].any()
        assert_array_equal(model.predict(X), y)

    @pytest.mark.parametrize("weights", ["distance", "tapered", "exponential"])
    def test_a_query_gets_the_same_bits_alone_and_in_a_batch(self, r, weights):
        model = KNeighborsRegressor(weights=weights).fit(r.normal(size=(500, 20)), r.random(500))
        queries = r.normal(size=(2000, 20))
        alone = [model.predict(queries[[i]])[0] for i in range(10)]
        assert_array_equal(alone, model.predict(queries)[:10])

    def test_exponential_weights_far_from_every_row(self, r):
        model = KNeighborsClassifier(weights="exponential", temperature=0.07)
        shares = model.fit(r.random((50, 2)), r.integers(3, size=50)).predict_proba([[200, 200]])
        assert shares.sum() == pytest.approx(1)

    def test_cosine_with_a_row_of_zeros(self):
        with pytest.warns(UserWarning, match="row 1 is all zeros"):
            model = NearestNeighbors(n_neighbors=2, metric="cosine").fit([[1, 0], [0, 0]])
        assert_array_equal(model.kneighbors([[2, 0]])[0], [[0, 1]])

    def test_a_constant_column_after_standardising(self):
        X = np.column_stack([np.arange(30), np.full(30, 0.1)])
        model = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(X, np.arange(30))
        assert model.predict([[17.2, 0.2]]) == [17]


class TestTies:
    @pytest.mark.parametrize(
        "model", [KNeighborsClassifier(), BayesianKNeighborsClassifier(4, 2.0)], ids=type
    )
    def test_row_order_and_algorithm_change_no_prediction(self, r, model):
        X, y = r.integers(1, 6, (1000, 4)), r.integers(3, size=1000)
        expected = model.fit(X, y).predict(X)
        assert_array_equal(model.predict_proba(X).argmax(axis=1), expected)
        for algorithm in "brute", "kd_tree":
            model.set_params(algorithm=algorithm).fit(X[::-1], y[::-1])
            assert_array_equal(model.predict(X), expected)

    @pytest.mark.parametrize(
        "params", [{}, {"rule": "one_se"}, {"weights": ["exponential", "tapered"], "rule": "min"}]
    )
    def test_shuffling_rounded_iris_never_changes_k(self, r, params):
        X, y = load_iris(return_X_y=True)
        shuffles = [r.permutation(150) for _ in range(10)]
        fits = [KNeighborsClassifierCV(**params).fit(X[s].round(), y[s]) for s in shuffles]
        assert len({(fit.n_neighbors_, fit.temperature_) for fit in fits}) == 1

    def test_leaving_one_out_equals_refitting(self, r):
        X, y = r.integers(1, 4, (200, 3)), r.permutation(np.repeat([0, 1, 2], [50, 65, 85]))
        model = KNeighborsClassifier(3).fit(X, y)
        predictions, probabilities = model.predict(None), model.predict_proba(None)
        for row in range(200):
            model.fit(np.delete(X, row, axis=0), np.delete(y, row))
            assert model.predict(X[[row]]) == predictions[row]
            assert_allclose(model.predict_proba(X[[row]])[0], probabilities[row])

    @pytest.mark.parametrize("labels", ["ab", "zb"])
    def test_a_split_vote_goes_to_the_nearer_class_however_it_is_spelt(self, labels):
        model = KNeighborsClassifier(2).fit([[1], [9]], list(labels))
        assert model.predict([[0]]) == [labels[0]]
        assert model.classes_[model.predict_proba([[0]]).argmax()] == labels[0]

    def test_a_third_class_at_distance_zero_does_not_hide_which_is_nearer(self):
        model = KNeighborsClassifier(5).fit([[0], [1], [2], [3], [4], [9]], list("czzaaa"))
        assert model.predict([[0]]) == ["z"]

    def test_then_it_goes_to_the_larger_class(self):
        assert KNeighborsClassifier(2).fit([[-1], [1], [9]], list("azz")).predict([[0]]) == ["z"]

    def test_no_copy_lists_itself(self):
        rows = NearestNeighbors(n_neighbors=3).fit([[0]] * 4 + [[1]]).kneighbors()[1]
        assert rows.tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2], [0, 1, 2]]

    def test_thousands_of_identical_rows_all_vote(self, r):
        X, y = np.vstack([np.zeros((3329, 2)), r.random((99, 2))]), np.arange(3428) < 7
        model = KNeighborsClassifier().fit(X, y)
        assert model.predict_proba([[0, 0]])[0, 1] == pytest.approx(7 / 3329)
        assert_allclose(model.neighbor_shares([[0, 0]]).shares, np.full(3329, 1 / 3329))

    def test_copies_cost_no_more_than_one_row(self, r):
        model = KNeighborsClassifier().fit(r.integers(4, size=(50_000, 1)), np.arange(50_000) % 3)
        polls = model._index.batches(LeftOut(), 5, Weighting(), NeighbourBatch.detached)
        cells = [len(poll.targets.values) for poll in polls]
        assert sum(cells) == 50_000 * 4  # one entry a query: three classes and the weight


class TestBadInput:
    X, y = np.arange(20.0).reshape(10, 2), np.arange(10) % 2

    def test_more_neighbours_than_rows(self):
        with pytest.raises(ValueError, match=r"\b5\b.*\b3\b"):
            KNeighborsClassifier(5).fit(self.X[:3], self.y[:3]).predict(self.X)

    def test_more_neighbours_than_a_fold_has(self):
        with pytest.raises(ValueError, match=r"n_neighbors = 11 .* = 8"):
            KNeighborsClassifierCV([3, 11], cv=5).fit(self.X, self.y)

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    @pytest.mark.parametrize(
        "use",
        [
            lambda bad, X, y: KNeighborsClassifier().fit(bad, y),
            lambda bad, X, y: KNeighborsClassifier().fit(X, y).predict(bad),
            lambda bad, X, y: KNeighborsClassifier().fit(bad, y, np.arange(10)),
            lambda bad, X, y: KNeighborsClassifierCV(cv=2).fit(pd.DataFrame(bad), y),
        ],
    )
    def test_a_cell_that_is_not_finite_is_named(self, value, use):
        bad = self.X.copy()
        bad[7, 1] = value
        with pytest.raises(ValueError, match="row 7, column 1"):
            use(bad, self.X, self.y)

    def test_no_rows(self):
        with pytest.raises(ValueError, match=r"\(0, 2\)"):
            KNeighborsClassifier().fit(self.X[:0], [])

    @pytest.mark.parametrize(
        "y",
        [
            ["S", np.nan, "L"],
            ["S", None, "L"],
            [1, np.nan, 2],
            np.ma.masked_equal([1, 0, 2], 0),
            pd.array(["S", None, "L"], "string"),
        ],
    )
    def test_a_missing_label_is_named(self, y):
        with pytest.raises(ValueError, match=r"missing .* row 1"):
            KNeighborsClassifier(1).fit(self.X[:3], y)

    @pytest.mark.parametrize(
        "form",
        [
            np.asfortranarray,
            lambda X: np.repeat(X, 2, axis=1)[:, ::2],
            lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
            lambda X: X.astype(">f8"),
            lambda X: X.astype(np.uint8),
            lambda X: X.astype(bool),
            np.ndarray.tolist,
        ],
    )
    def test_any_layout_of_array_gives_the_same(self, r, form):
        X, y = r.integers(2, size=(40, 6)).astype(float), r.random(40)
        expected = KNeighborsRegressor().fit(X, y).predict(X)
        assert_array_equal(KNeighborsRegressor().fit(form(X), y).predict(form(X)), expected)

    def test_changing_the_arrays_after_fit_changes_nothing(self, r):
        X, y, w, queries = r.random((30, 2)), r.random(30), r.random(30), r.random((5, 2))
        model = KNeighborsRegressor().fit(X, y, w)
        expected = model.predict(queries), model.predict(None)
        for array in X, y, w:
            array *= -1
        assert_array_equal(model.predict(queries), expected[0])
        assert_array_equal(model.predict(None), expected[1])

    @pytest.mark.parametrize(
        ("params", "message"),
        [
            ({"n_neighbors": 0}, "n_neighbors"),
            ({"n_neighbors": 2.5}, "n_neighbors"),
            ({"weights": "nearest"}, "weights must be one of"),
            ({"weights": lambda d: -d}, "0 or more"),
            ({"weights": lambda d: d[0]}, "shape"),
            ({"weights": np.zeros_like}, "zero weights"),
            ({"temperature": 0}, "temperature"),
            ({"metric": ["l1", "l2"]}, "one value each"),
            ({"ties": "last"}, "ties"),
            ({"class_weight": {0: -1}}, "class_weight of class 0"),
            ({"class_weight": {1: np.nan}}, "class_weight of class 1"),
            ({"class_weight": {"cat": 1}}, "class_weight names 'cat'"),
            ({"class_weight": {0: 0, 1: 0}}, "class_weight is zero"),
            ({"class_weight": "even"}, "class_weight must be"),
            ({"class_prior": [0.5, -0.5]}, "class_prior of class 1"),
            ({"class_prior": [1]}, "class_prior must be"),
            ({"class_prior": {0: 1}}, "class_prior has no value for the class 1"),
            ({"class_prior": [1, 1], "class_weight": "balanced"}, "not both"),
        ],
    )
    def test_a_bad_parameter_is_named(self, params, message):
        with pytest.raises(ValueError, match=message):
            KNeighborsClassifier(**params).fit(self.X, self.y).predict(self.X)

    @pytest.mark.parametrize("weights", [[-1] + [1] * 9, [np.nan] * 10, [0] * 10, [1] * 9])
    def test_bad_sample_weights_are_named(self, weights):
        with pytest.raises(ValueError, match="sample_weight"):
            KNeighborsClassifier().fit(self.X, self.y, weights)
