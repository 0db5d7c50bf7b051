"""Input in an unusual form gives the answer of its usual form, or an error that names the cause."""

import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import nearkin
from nearkin import KNeighborsClassifier, KNeighborsClassifierCV, NearestNeighbors

Y = np.arange(3).repeat(20)
X = np.random.default_rng(0).normal(size=(60, 3)) + Y[:, None]
GAPS = np.where(np.eye(60, 3, dtype=bool), np.nan, X)


def curve(rows, labels=Y, **params):
    return KNeighborsClassifierCV([1, 3, 5], **params).fit(rows, labels).choice_.scores


@pytest.mark.parametrize("params", [{"cv": 3}, {"scoring": "f1_macro"}])
def test_numbers_held_as_objects_are_the_same_classes(params):
    assert_array_equal(curve(X, Y.astype(object), **params), curve(X, **params))
    with pytest.raises(ValueError, match="continuous"):
        curve(X, X[:, 0].astype(object))


@pytest.mark.parametrize(
    ("metric", "rows"), [("nan_euclidean", GAPS), ("gower", pd.DataFrame(X).assign(w="word"))]
)
def test_a_listed_metric_takes_the_rows_that_it_takes_alone(metric, rows):
    rows = rows.rename(columns=str) if metric == "gower" else rows
    assert_array_equal(curve(rows, metric=[metric], cv=3), curve(rows, metric=metric, cv=3))


def test_both_names_of_minkowski_try_every_p():
    model = KNeighborsClassifierCV([1], metric="p", p=[1, 2]).fit(X, Y)
    assert model.cv_results_["param_p"].tolist() == [1, 2]


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(("metric", "rows"), [("nan_euclidean", GAPS), ("l1", csr_array(X))])
def test_a_scorer_may_call_score_on_a_copy_of_its_rows(metric, rows, cv):
    own = curve(rows, metric=metric, cv=cv, scoring=lambda model, X, y: model.score(X.copy(), y))
    assert_allclose(own, curve(rows, metric=metric, cv=cv))


def test_one_se_survives_resamples_that_miss_a_rare_class():
    model = KNeighborsClassifierCV(scoring="roc_auc_ovr", rule="one_se").fit(X[:42], Y[:42])
    assert model.n_neighbors_ >= model.choice_.ks[model.choice_.scores.argmax()]


def test_score_ks_refuses_what_it_would_ignore():
    model = KNeighborsClassifier().fit(X, Y)
    assert_array_equal(model.score_ks(X, Y, iter([3, 1])), model.score_ks(X, Y, [1, 3])[::-1])
    with pytest.raises(ValueError, match="X=None"):
        model.score_ks(X, Y, [1], groups=Y)
    with pytest.raises(ValueError, match="one scorer"):
        model.score_ks(X, Y, [1], scoring=["accuracy", "f1_macro"])


def test_the_temperature_follows_set_params():
    default = KNeighborsClassifier(weights="exponential").fit(X, Y)
    for before in {"weights": "exponential", "temperature": 5.0}, {}:
        model = KNeighborsClassifier(**before).fit(X, Y).set_params(**default.get_params())
        assert model.temperature_ == default.temperature_
        assert_array_equal(model.predict_proba(X), default.predict_proba(X))


def test_the_order_of_precomputed_rows_leaves_the_temperature_alone():
    rows = np.random.default_rng(0).normal(size=(400, 2))
    model = nearkin.KNeighborsRegressor(weights="exponential", metric="precomputed")
    found = {model.fit(cdist(r, r), r[:, 0]).temperature_ for r in (rows, rows[::-1])}
    assert len(found) == 1


def test_a_constant_column_does_not_swamp_mahalanobis():
    model = NearestNeighbors(metric="mahalanobis")
    wanted = model.fit(X).kneighbors(X)[0]
    model.fit(np.c_[X, np.full(60, 0.1)])
    assert_allclose(model.kneighbors(np.c_[X, np.full(60, 0.2)])[0], wanted, atol=1e-9)


@pytest.mark.parametrize(("metric", "name"), [("canberra", "w"), ("seuclidean", "V")])
def test_changing_metric_params_after_fit_changes_nothing(metric, name):
    values = np.ones(3)
    model = NearestNeighbors(metric=metric, metric_params={name: values}).fit(X)
    wanted = model.kneighbors()[0]
    values[0] = 9
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors()[0], wanted)


@pytest.mark.parametrize("marker", [-9.9, np.float64(-9.9)])
def test_a_marker_of_missing_cells_is_found_in_float32(marker):
    gaps = GAPS.astype(np.float32)
    marked = np.nan_to_num(gaps, nan=-9.9)
    filled = nearkin.KNNImputer(missing_values=marker).fit_transform(marked)
    assert_array_equal(filled, nearkin.KNNImputer().fit_transform(gaps))
    model = NearestNeighbors(metric="nan_euclidean")
    wanted = model.fit(gaps).kneighbors()[0]
    model.set_params(metric_params={"missing_values": marker})
    assert_array_equal(model.fit(marked).kneighbors()[0], wanted)


def test_masked_cells_are_missing():
    masked = np.ma.array(X, mask=np.isnan(GAPS))
    imputer = nearkin.KNNImputer()
    assert_array_equal(imputer.fit_transform(masked), imputer.fit_transform(GAPS))
    with pytest.raises(ValueError, match="NaN in row 0, column 0"):
        NearestNeighbors().fit(masked)


DAYS = pd.to_datetime(["2020-01-01", "2020-01-09", "2020-01-03"])


@pytest.mark.parametrize(
    "column",
    [
        [date(2020, 1, day) for day in (1, 9, 3)],
        [Decimal(1), Decimal(9), Decimal(3)],
        DAYS,
        DAYS.tz_localize("UTC"),
        DAYS - DAYS[0],
    ],
)
def test_gower_takes_dates_and_decimals_as_numbers_in_any_container(column):
    frame = pd.DataFrame({"a": column})
    for rows in frame, frame.astype(object), frame.to_numpy(), [[cell] for cell in column]:
        model = NearestNeighbors(n_neighbors=3, metric="gower", metric_params={"categorical": None})
        assert_allclose(model.fit(rows).kneighbors(rows[:1])[0], [[0, 0.25, 1]])


@pytest.mark.parametrize("column", [DAYS, ["a", "b", "c"]])
def test_a_column_that_is_not_numbers_is_named(column):
    with pytest.raises(ValueError, match="Column 'odd'"):
        NearestNeighbors().fit(pd.DataFrame({"fine": X[:3, 0], "odd": column}))


@pytest.mark.parametrize("include_self", [False, True])
def test_a_fitted_estimator_gives_a_graph_of_its_rows(include_self):
    wanted = nearkin.kneighbors_graph(X, 3, include_self=include_self)
    held = KNeighborsClassifier().fit(X, Y)
    assert not (nearkin.kneighbors_graph(held, 3, include_self=include_self) != wanted).nnz
    assert nearkin.radius_neighbors_graph(held, 1.0).shape == wanted.shape


def test_bad_parameters_are_refused_by_fit():
    for model, cause in [
        (nearkin.KNeighborsTransformer(n_neighbors=0), "n_neighbors"),
        (nearkin.RadiusNeighborsTransformer(radius=-1), "radius"),
        (NearestNeighbors(metric="hamming", metric_params={"w": [1, 2]}), "2 feature weights"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(X)


def test_rounding_in_weighted_votes_breaks_no_ties_of_a_ranking_score():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(400, 2)), random.random(400) < 0.3
    counted = KNeighborsClassifierCV([5, 9], scoring="roc_auc").fit(rows, labels)
    # Weighing the classes moves the probabilities, and leaves their order alone.
    weighed = KNeighborsClassifierCV([5, 9], scoring="roc_auc", class_weight={True: 0.7})
    assert_allclose(weighed.fit(rows, labels).choice_.scores, counted.choice_.scores, rtol=1e-9)
