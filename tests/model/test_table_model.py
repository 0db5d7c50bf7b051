import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from nearkin import TableModel, summarise
from nearkin.model.answers import decide


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x = random.uniform(0, 12, 240)
    return pd.DataFrame({"x": x, "z": random.normal(size=240), "y": x.astype(int) // 4 * 5})


@pytest.mark.parametrize("name", ["auto", "plain", "bayes"])
def test_the_order_of_the_rows_changes_nothing(frame, name):
    turned = frame.sample(frac=1, random_state=0)
    first, second = (TableModel("y", model=name).fit(rows) for rows in (frame, turned))
    assert first.classes_.tolist() == [0, 5, 10]
    assert summarise(first)["score"] == summarise(second)["score"] > 0.8
    np.testing.assert_allclose(first.predict_proba(frame), second.predict_proba(frame), atol=1e-9)


def test_numbered_labels_are_in_numerical_order():
    model = TableModel("y", k=1).fit({"x": [0.5, 1.5, 4.5, 5.5], "y": ["10", "10", "9", "9"]})
    assert model.classes_.tolist() == ["9", "10"]
    assert model.predict({"x": [0]}).tolist() == ["10"]


def test_fitting_again_forgets_the_old_evidence(frame):
    model = TableModel("y", model="plain")
    assert summarise(model.fit(frame))["n_rows"] == 240
    again = pickle.loads(pickle.dumps(model.fit(frame[:100])))
    assert summarise(again)["results"][0]["n_rows"] == 100


def test_an_explanation_of_a_number_adds_up(frame):
    model = TableModel("x", model="plain", weights="distance").fit(frame)
    (explanation,) = model.explain([{"z": 0.1, "y": 5}])
    assert explanation.shares @ frame["x"][explanation.rows] == pytest.approx(
        explanation.prediction
    )
    assert explanation.prediction == model.predict([{"z": 0.1, "y": 5}])[0]
    assert "Neighbours" in str(explanation)


def test_misuse_is_named(frame):
    with pytest.raises(NotFittedError):
        TableModel("y").predict(frame)
    with pytest.raises(ValueError, match="predict_proba needs classes"):
        TableModel("x", model="plain").fit(frame).predict_proba(frame)


def test_thresholds_decide_among_several_classes():
    probabilities = np.array([[0.5, 0.3, 0.2], [0.7, 0.25, 0.05], [0.2, 0.1 + 0.7, 0.0]])
    assert decide(probabilities, {1: 0.3, 2: 0.1}).tolist() == [2, 0, 1]
    assert decide(probabilities, {0: 0.6}).tolist() == [1, 0, 1]
    assert decide(probabilities, {1: 0.8}).tolist() == [0, 0, 1]
