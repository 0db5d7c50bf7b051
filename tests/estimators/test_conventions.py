"""scikit-learn's conventions, and its answers where there are no ties."""

import pickle
import subprocess
import sys
from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context, neighbors
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from threadpoolctl import threadpool_limits

import nearkin
from nearkin import estimators
from nearkin.search import threads

NOT_TWICE = "A weight of 2 doubles a row's vote; it does not make the row two neighbours."
DIFFERENCES = {
    f"check_sample_weight_equivalence_on_{x}_data": NOT_TWICE for x in ("dense", "sparse")
}

r = np.random.default_rng(0)
X, QUERIES, NUMBERS = r.normal(size=(80, 3)), r.normal(size=(25, 3)), r.normal(size=(80, 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", [name for name in estimators.__all__ if name[0].isupper()])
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
    assert ours.get_params().items() >= theirs.get_params().items()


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


@pytest.mark.parametrize("name", sorted(set(estimators.__all__) & set(neighbors.__all__)))
def test_every_parameter_and_public_name_of_scikit_learns_is_here(name):
    ours, theirs = getattr(nearkin, name), getattr(neighbors, name)
    shared = list(signature(theirs).parameters.values())
    described = [(p.name, p.kind, p.default) for p in signature(ours).parameters.values()]
    assert described[: len(shared)] == [(p.name, p.kind, p.default) for p in shared]
    if isinstance(ours, type):
        frame, y = pd.DataFrame(X, columns=list("abc")), NUMBERS[:, 0] > 0
        ours, theirs = ours().fit(frame, y), theirs().fit(frame, y)
        unused = {"radius", "n_neighbors"}  # Its base class sets both, for every estimator.
        assert {n for n in dir(theirs) if n[0] != "_"} - unused <= set(dir(ours))
        assert get_tags(ours).input_tags == get_tags(theirs).input_tags


def test_sample_weights_are_routed():
    y, weights = NUMBERS[:, 0], np.arange(80) % 3
    with config_context(enable_metadata_routing=True):
        model = nearkin.KNeighborsRegressor().set_fit_request(sample_weight=True)
        routed = make_pipeline(model).fit(X, y, sample_weight=weights)
    assert_array_equal(routed.predict(QUERIES), clone(model).fit(X, y, weights).predict(QUERIES))


def test_sparse_multilabel_targets():
    y = NUMBERS > 0
    ours, theirs = nearkin.KNeighborsClassifier(), neighbors.KNeighborsClassifier()
    assert_array_equal(
        ours.fit(X, csr_array(y)).predict(QUERIES), theirs.fit(X, y).predict(QUERIES)
    )


def test_a_parallel_grid_search_does_not_oversubscribe():
    def threads_in_use(model, X, y):
        with threads.limit(model.n_jobs):
            return threads.count()

    def most_threads():
        grid = {"n_neighbors": [1, 3]}
        search = GridSearchCV(nearkin.KNeighborsRegressor(), grid, scoring=threads_in_use, cv=2)
        return search.fit(X, NUMBERS).best_score_

    with joblib.parallel_config("threading", n_jobs=2):
        assert most_threads() <= max(1, joblib.cpu_count() // 2)
    with threadpool_limits(1):
        assert most_threads() == 1


def test_a_pipeline_is_bagged_as_scikit_learns_classifier_is():
    random = np.random.default_rng(0)
    X, y, queries = random.normal(size=(99, 2)), random.integers(2, size=99), random.random((50, 2))
    ours, theirs = make_pipeline(nearkin.KNeighborsClassifier()), neighbors.KNeighborsClassifier()
    bagged = (BaggingClassifier(each, 3, random_state=0).fit(X, y) for each in (ours, theirs))
    np.testing.assert_allclose(*(model.predict_proba(queries) for model in bagged))
