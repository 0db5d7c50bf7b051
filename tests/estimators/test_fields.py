import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import nearkin
from nearkin.search import Index
from nearkin.storage.codec import Encoder, decode

r = np.random.default_rng(0)
X = pd.DataFrame(r.integers(6, size=(60, 2)) / 2, columns=["a", "b"])
LABELS, NUMBERS = pd.Series(r.choice(["x", "y", "z"], 60)), r.random((60, 2))
BOTH = {"groups": np.arange(60) % 5, "sample_weight": np.arange(60) % 4}


def through_a_file(estimator):
    encoder = Encoder()
    facts = encoder.encode(estimator)
    np.savez(file := io.BytesIO(), **encoder.arrays)
    file.seek(0)
    return json.loads(json.dumps(facts, allow_nan=False)), dict(np.load(file, allow_pickle=False))


@pytest.mark.parametrize(
    ("estimator", "y", "arguments"),
    [
        (nearkin.NearestNeighbors(p=np.inf), None, {}),
        (nearkin.KNeighborsDensity(metric_params={"w": np.array([1, 2])}), None, {}),
        (nearkin.KNeighborsClassifier(weights="exponential", class_weight={"x": 2}), LABELS, {}),
        (nearkin.LocalOutlierFactor(novelty=True), None, {}),
        (nearkin.KNeighborsTransformer(), None, {}),
        (nearkin.RadiusNeighborsClassifier(0.1, outlier_label="most_frequent"), LABELS, {}),
        (nearkin.RadiusNeighborsRegressor(2.0, metric="canberra"), NUMBERS, {}),
        (nearkin.KNeighborsClassifier(), NUMBERS > 0.5, {}),
        (nearkin.KNeighborsRegressor(), NUMBERS, {}),
        (nearkin.KNeighborsClassifierCV(range(1, 9), p=[1, 2]), LABELS, BOTH),
        (nearkin.KNeighborsRegressorCV(cv=KFold(3)), NUMBERS[:, 0], {}),
        (nearkin.BayesianKNeighborsClassifier(p=[1, 2], weights=["exponential"]), LABELS, BOTH),
    ],
)
def test_a_loaded_estimator_answers_the_same_without_searching_again(
    estimator, y, arguments, monkeypatch
):
    state = through_a_file(estimator.fit(X, y, **arguments))
    with monkeypatch.context() as patch:
        patch.delattr(Index, "search")
        loaded = decode(*state)
    assert vars(loaded).keys() == vars(estimator).keys()
    assert through_a_file(loaded)[0] == state[0]
    for method in "kneighbors", "predict", "predict_proba", "score_samples":
        for queries in (X, None) if hasattr(estimator, method) else ():
            assert_array_equal(
                getattr(loaded, method)(queries), getattr(estimator, method)(queries)
            )


@pytest.mark.parametrize("marker", [np.nan, -1])
def test_a_loaded_imputer_fills_the_same(marker):
    rows = X.mask(NUMBERS > 0.8, marker)
    imputer = nearkin.KNNImputer(missing_values=marker, add_indicator=True).fit(rows)
    loaded = decode(*through_a_file(imputer))
    assert_array_equal(loaded.transform(rows), imputer.transform(rows))
    assert_array_equal(loaded.get_feature_names_out(), imputer.get_feature_names_out())


def test_code_is_refused():
    with pytest.raises(ValueError, match="the function 'exp'"):
        through_a_file(nearkin.KNeighborsRegressor(weights=np.exp).fit(X, NUMBERS))


@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: a - 5, lambda a: a + 5])
@pytest.mark.parametrize("field", ["y", "groups"])
def test_arrays_that_do_not_fit_together_are_refused(field, damage):
    facts, arrays = through_a_file(nearkin.KNeighborsClassifierCV().fit(X, LABELS, np.arange(60)))
    key = facts["record"][2][field]["array"]
    with pytest.raises(ValueError, match="do not match"):
        decode(facts, {**arrays, key: damage(arrays[key])})
