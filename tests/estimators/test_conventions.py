"""scikit-learn's conventions, and its answers where there are no ties."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import nearkin
from nearkin import estimators

NOT_TWICE = "A weight of 2 doubles a row's vote; it does not make the row two neighbours."
DIFFERENCES = {"check_sample_weight_equivalence_on_dense_data": NOT_TWICE}

r = np.random.default_rng(0)
X, QUERIES, NUMBERS = r.normal(size=(80, 3)), r.normal(size=(25, 3)), r.normal(size=(80, 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_scikit_learns_estimator_checks(name):
    estimator = getattr(nearkin, name)()
    results = check_estimator(estimator, expected_failed_checks=DIFFERENCES, on_fail=None)
    assert {c["check_name"]: c["exception"] for c in results if c["status"] == "failed"} == {}
    check_dataframe_column_names_consistency(name, estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: np.exp(-d)])
@pytest.mark.parametrize("y", [NUMBERS[:, 0], NUMBERS[:, :1], NUMBERS], ids=["1d", "column", "2d"])
def test_the_regressor_equals_scikit_learns(weights, y):
    ours = nearkin.KNeighborsRegressor(weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsRegressor(weights=weights).fit(X, y)
    assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)
    assert_allclose(ours.predict(None), theirs.predict(None), strict=True)


@pytest.mark.parametrize(("weights", "ties"), [("uniform", "first"), ("distance", "share")])
def test_the_classifier_equals_scikit_learns_on_several_targets(weights, ties):
    y = np.array(list("abc"))[np.digitize(NUMBERS, [-0.5, 0.5])]
    ours = nearkin.KNeighborsClassifier(4, weights=weights, ties=ties).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(4, weights=weights).fit(X, y)
    assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)
    assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
    assert_array_equal(ours.classes_, theirs.classes_)


@pytest.mark.parametrize("params", [{}, {"p": 1}, {"p": 3}, {"metric": "cosine"}])
def test_neighbours_and_attributes_equal_scikit_learns(params):
    ours, theirs = (m.NearestNeighbors(**params).fit(X) for m in (nearkin, neighbors))
    assert_allclose(ours.kneighbors(QUERIES, 7), theirs.kneighbors(QUERIES, 7))
    assert_allclose(ours.kneighbors(), theirs.kneighbors())
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.get_params() == theirs.get_params()


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [-3.0, 7.0],
        np.array(["a", 1], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        pd.Categorical(["x", "y"]),
        pd.array(["x", "y"], dtype="string"),
    ],
)
def test_any_type_of_label_comes_back_as_given(labels):
    model = nearkin.KNeighborsClassifier(1).fit([[0], [1]], labels)
    assert list(model.predict([[0], [1]])) == list(labels)


def test_a_pipeline_can_be_cloned_and_pickled():
    y = NUMBERS[:, 0] > X[:, 0]
    pipeline = clone(make_pipeline(StandardScaler(), nearkin.KNeighborsClassifierCV())).fit(X, y)
    loaded = pickle.loads(pickle.dumps(pipeline))
    assert_array_equal(loaded.predict_proba(QUERIES), pipeline.predict_proba(QUERIES))


def test_k_and_weights_can_change_without_another_fit():
    model = nearkin.KNeighborsRegressor().fit(X, NUMBERS)
    model.set_params(n_neighbors=9, weights="exponential")
    assert_array_equal(model.predict(QUERIES), clone(model).fit(X, NUMBERS).predict(QUERIES))


def test_the_estimators_load_no_file_or_terminal_library():
    code = (
        "import sys, sklearn.base; before = set(sys.modules); import nearkin.estimators;"
        "print({'polars', 'rich', 'cyclopts', 'chardet', 'jinja2'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
