"""The further metrics and sparse rows, through each kind of estimator."""

import pickle

import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.model_selection import cross_val_score

import nearkin

r = np.random.default_rng(0)
X, QUERIES = (r.random((n, 8)) * (r.random((n, 8)) < [1, *[0.6] * 7]) for n in (90, 20))
Y, WEIGHTS = r.integers(0, 3, 90), r.integers(0, 3, 90)

# Ways to say "the Euclidean distance": a metric, and the form in which it takes rows.
FORMS = {
    "sparse": ("euclidean", csr_array),
    "coo": ("euclidean", coo_matrix),
    "precomputed": ("precomputed", lambda rows: cdist(rows, X)),
    "function": (lambda x, y: np.sqrt((x - y) @ (x - y)), np.asarray),
    "nan_euclidean": ("nan_euclidean", np.asarray),
}
MODELS = {
    "plain": lambda **m: nearkin.KNeighborsClassifier(weights="exponential", **m),
    "left out": lambda **m: nearkin.KNeighborsClassifierCV([1, 5, 9], scoring="f1_macro", **m),
    "folds": lambda **m: nearkin.KNeighborsClassifierCV([1, 5, 9], cv=3, rule="one_se", **m),
    "bayes": lambda **m: nearkin.BayesianKNeighborsClassifier([1, 5, 9], **m),
}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "some weigh 0"])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("way", FORMS)
def test_every_way_to_give_a_distance_votes_alike(way, model, weights):
    (metric, form), make = FORMS[way], MODELS[model]
    ours = make(metric=metric).fit(form(X), Y, sample_weight=weights)
    dense = make().fit(X, Y, sample_weight=weights)
    assert_allclose(ours.predict_proba(form(QUERIES)), dense.predict_proba(QUERIES))
    assert_allclose(ours.predict_proba(None), dense.predict_proba(None))
    assert_allclose(ours.score_ks(None, Y, [1, 4]), dense.score_ks(None, Y, [1, 4]))
    assert_array_equal(csr_array(ours.training_rows()).toarray(), csr_array(form(X)).toarray())


def test_cross_validation_cuts_a_precomputed_matrix_both_ways():
    square = cross_val_score(nearkin.KNeighborsClassifier(metric="precomputed"), cdist(X, X), Y)
    assert_array_equal(square, cross_val_score(nearkin.KNeighborsClassifier(), X, Y))


@pytest.mark.parametrize("metric", sorted(set().union(*neighbors.VALID_METRICS.values())))
@pytest.mark.filterwarnings("ignore")
def test_every_name_that_scikit_learn_knows_gives_its_distances(metric):
    signed = X * np.sign(np.cos(100 * X))
    rows = {"haversine": signed[:, :2], "precomputed": cdist(X, X)}.get(metric, signed)
    params = {
        "mahalanobis": {"VI": np.eye(8) + 1},
        "pyfunc": {"func": lambda x, y: abs(x - y).sum()},
        "seuclidean": {"V": np.arange(1.0, 9)},
    }.get(metric)
    given = {"metric": metric, "metric_params": params, "n_neighbors": 90}
    ours, theirs = (m.NearestNeighbors(**given).fit(rows) for m in (nearkin, neighbors))
    if metric not in neighbors.VALID_METRICS["brute"]:
        theirs.set_params(algorithm="ball_tree").fit(rows)
    assert_allclose(ours.kneighbors(rows[1:])[0], theirs.kneighbors(rows[1:])[0], atol=1e-7)
    assert_array_equal(ours.kneighbors(rows[:9])[0], ours.kneighbors(rows)[0][:9])


def test_a_kd_tree_is_refused_for_a_metric_that_scikit_learn_refuses_it_for():
    with pytest.raises(ValueError, match="not 'hamming'"):
        nearkin.NearestNeighbors(metric="hamming", algorithm="kd_tree").fit(X)


@pytest.mark.parametrize("library", [pd, pl])
def test_gower_reads_a_mixed_frame_with_gaps(library):
    table = {"size": [1.0, 3.0, None, 9.0], "kind": ["a", None, "b", "a"], "new": [1, 0, 0, 1]}
    codes = np.array([[1, 0, 1], [3, np.nan, 0], [np.nan, 1, 0], [9, 0, 1]])
    frame = library.DataFrame(table)
    model = nearkin.KNeighborsClassifier(1, metric="gower", weights="exponential")
    model = pickle.loads(pickle.dumps(model.fit(frame, list("xyyx"))))
    assert_allclose(model.kneighbors(frame, 4)[0], np.sort(naive.gower(codes, codes, [1])))
    assert list(model.feature_names_in_) == list(table)
    assert list(model.predict(None)) == list("xyyx")


def test_gower_takes_numbered_categories_as_categories():
    frame = pd.DataFrame({"code": pd.Categorical([1, 2, 100])})
    distances, _ = nearkin.NearestNeighbors(n_neighbors=2, metric="gower").fit(frame).kneighbors()
    assert_array_equal(distances, 1)


@pytest.mark.parametrize("kind", ["datetime64[ms]", "timedelta64[ms]"])
def test_gower_takes_times_as_numbers(kind):
    frame = pd.DataFrame({"time": np.array([0, 1000, 10_000], kind)})
    distances, _ = nearkin.NearestNeighbors(n_neighbors=1, metric="gower").fit(frame).kneighbors()
    assert_allclose(distances[:, 0], [0.1, 0.1, 0.9])


def test_no_column_in_common_gives_no_made_up_prediction():
    model = nearkin.KNeighborsRegressor(1, metric="nan_euclidean")
    model.fit([[1, np.nan], [2, np.nan]], [10, 20])
    with pytest.raises(ValueError, match="Row 1 has a filled column in common with only 0"):
        model.predict([[1, 5], [np.nan, 5]])
