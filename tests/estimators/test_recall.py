"""`recall=` reaches the search from every interface. tests/search/test_recall.py tests that."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin.errors import InputError
from nearkin.search.engines import approximation

rows = np.random.default_rng(0).normal(size=(7000, 32)) * 0.85 ** np.arange(32)
X, QUERIES = np.split(rows.astype(np.float32), [6000])
Y = (X[:, 0] > 0).astype(int)
TRUE = nearkin.NearestNeighbors(n_neighbors=5).fit(X)


@pytest.fixture(autouse=True)
def _approximate_even_if_slower(monkeypatch):
    monkeypatch.setattr(approximation, "LEAST_SCANNING", 0)
    monkeypatch.setattr(approximation, "WORTHWHILE", math.inf)


def assert_approximate(graph, exact):
    assert 0.7 <= graph.multiply(exact).nnz / exact.nnz < 0.9


@pytest.mark.parametrize(
    "model",
    [
        nearkin.NearestNeighbors(recall=0.7),
        nearkin.KNeighborsClassifier(recall=0.7),
        nearkin.KNeighborsRegressor(recall=0.7),
        nearkin.KNeighborsClassifierCV([5], recall=0.7),
        nearkin.KNeighborsRegressorCV([5], recall=0.7),
        nearkin.BayesianKNeighborsClassifier(5, recall=0.7),
        nearkin.KNeighborsTransformer(recall=0.7),
        nearkin.LocalOutlierFactor(5, recall=0.7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_estimator_with_a_k(model, tmp_path):
    model.fit(X, Y)
    assert 0.7 <= model.recall_ < 0.9
    assert_approximate(model.kneighbors_graph(QUERIES, 5), TRUE.kneighbors_graph(QUERIES))
    nearkin.save(model, tmp_path / "model.npz")
    opened = nearkin.load(tmp_path / "model.npz")
    assert (opened.recall, opened.recall_) == (0.7, model.recall_)
    assert_array_equal(opened.kneighbors(QUERIES[:300]), model.kneighbors(QUERIES[:300]))


def test_the_graph_function():
    assert_approximate(nearkin.kneighbors_graph(X, 5, recall=0.7), TRUE.kneighbors_graph())


def test_updates_and_filters_keep_it():
    model = nearkin.KNeighborsClassifier(recall=0.7).fit(X[:4500], Y[:4500])
    model.partial_fit(X[4500:], Y[4500:]).remove([0])
    mask = np.arange(len(X)) % 4 > 0
    graphs = (each.kneighbors_graph(QUERIES, where=mask) for each in (model, TRUE))
    assert_approximate(*graphs)
    assert 0.7 <= model.recall_ < 0.9


def test_a_table_model(tmp_path):
    table = {f"x{j}": column for j, column in enumerate(X.T)} | {"y": Y}
    model = nearkin.TableModel("y", k=5, scale=False, recall=0.7).fit(table)
    nearkin.save(model, tmp_path / "model.npz")
    assert 0.7 <= model.recall_ == nearkin.load(tmp_path / "model.npz").recall_ < 0.9
    few = {name: table[name][:60] for name in ("x0", "x1", "y")}
    assert nearkin.TableModel("y", recall=0.7).fit(few).recall_ == 1
    with pytest.raises(InputError, match="recall must be above 0 and at most 1, not 95"):
        nearkin.TableModel("y", recall=95).fit(few)


def test_the_default_is_exact():
    assert TRUE.recall_ == nearkin.NearestNeighbors(recall=1).fit(X).recall_ == 1
