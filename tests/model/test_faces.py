"""`TableModel` is an estimator, an estimator can be reported, and the two faces agree."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.datasets import load_diabetes, load_iris
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import nearkin
from nearkin import AutoKNNClassifier, AutoKNNRegressor, InputError, TableModel, report, summarise


@pytest.fixture(scope="module")
def iris():
    data = load_iris(as_frame=True)
    return data.data.assign(species=[f" {name}" for name in data.target_names[data.target]])


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc_ovr"])
def test_a_table_model_is_cross_validated_on_a_sorted_table(iris, scoring):
    model = TableModel("species", k=9, model="plain")
    assert cross_val_score(model, iris, iris.species, scoring=scoring).mean() > 0.93


def test_y_is_the_target_and_its_labels_come_back_as_given(iris):
    X = iris.drop(columns="species")
    y = iris.species.map({" setosa": "9", " versicolor": "10", " virginica": "2"})
    model = TableModel("kind", model="bayes").fit(X, y)
    assert model.classes_.tolist() == ["10", "2", "9"]
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.9
    assert log_loss(y, model.predict_proba(X)) < 0.2
    with pytest.raises(InputError, match="y is not the column"):
        TableModel("last").fit(X, y)


def test_a_grid_search_over_a_table_model_of_numbers():
    table = load_diabetes(as_frame=True).frame
    model = TableModel("target", model="plain", task="number")
    search = GridSearchCV(model, {"k": [1, 20]}, cv=3).fit(table, table.target)
    assert search.best_params_ == {"k": 20}
    assert search.best_estimator_.score(table) == r2_score(table.target, search.predict(table))


@pytest.mark.parametrize(
    "name", ["AutoKNNClassifier", "KNeighborsClassifierCV", "BayesianKNeighborsClassifier"]
)
def test_an_estimator_is_summarised_and_reported(iris, name):
    X, y = iris.drop(columns="species"), iris.species
    model = getattr(nearkin, name)().fit(X, y)
    summary = summarise(model, (X[::7] + 0.01, y[::7]))
    assert (summary["k"], summary["features"]) == (model.n_neighbors_, list(X))
    own = model.score_ if "Auto" in name else np.mean(model.predict_left_out() == y)
    assert summary["score"] == pytest.approx(own)
    assert summary["test"]["score"] == model.score(X[::7] + 0.01, y[::7])
    assert "petal" in report(model).html


def test_a_regressor_on_a_bare_array_is_summarised():
    model = nearkin.KNeighborsRegressorCV().fit(*load_diabetes(return_X_y=True))
    assert summarise(model)["score"] == pytest.approx(model.best_score_)


def test_answers_come_back_as_the_callers_frame(iris):
    model, rows = TableModel("species", k=5, model="plain").fit(iris), iris.iloc[[70, 3]]
    frame = model.answer(rows, coverage=0.9).to_frame()
    assert frame.index.tolist() == [70, 3]
    probabilities = ["p_setosa", "p_versicolor", "p_virginica"]
    assert list(frame) == ["prediction", *probabilities, "set", "unfamiliar"]
    assert model.answer(pl.DataFrame(rows.to_dict("list"))).to_frame()["p_setosa"][1] == 1


def test_both_faces_suspect_and_distrust_the_same_rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=900), "side": random.choice(["left", "right"], 900)})
    y = np.where(X.a + random.normal(0, 0.3, 900) > 1.4, "rare", "common")
    y[np.flatnonzero(X.a < -1)[:3]] = "rare"
    estimator = AutoKNNClassifier(class_weight="balanced").fit(X, y)
    model = TableModel("y", balanced=True).fit(X.assign(y=y))
    assert estimator.suspect_labels().rows.tolist() == model.suspects().rows.tolist()
    assert 3 <= len(model.suspects().rows) < 30
    new = pd.DataFrame({"a": [0.0, 0.0], "side": ["left", "middle"]})
    assert (estimator.unfamiliar(new) > 1).tolist() == [False, True]
    assert model.answer(new).unfamiliar.tolist() == [None, "side"]


def test_rows_of_weight_zero_have_no_say():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(300, 3)), np.arange(300) % 3
    y = np.where(weights > 0, X[:, 1], 50)
    model = AutoKNNRegressor().fit(X, y + random.normal(0, 0.1, 300), sample_weight=weights)
    assert np.abs(model.predict(X) - X[:, 1]).mean() < 0.2
    assert weights[model.neighbor_shares(X).rows].all()
    assert model.feature_importances_.argmax() == 1


def test_the_automatic_model_ignores_the_output_setting(iris):
    with sklearn.config_context(transform_output="pandas"):
        assert AutoKNNClassifier().fit(iris.iloc[:, :4], iris.species).score_ > 0.9
        assert TableModel("species").fit(iris).score(iris) > 0.9
