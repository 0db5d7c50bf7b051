import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import random_array
from sklearn.linear_model import Ridge

import nearkin
from nearkin import AutoKNNClassifier, AutoKNNRegressor, TableEncoder
from nearkin.auto import ridge
from nearkin.auto.effects import Effects
from nearkin.auto.examples import Examples
from nearkin.evaluation.dataset import Dataset
from nearkin.tables import Role, as_table


def effects_of(columns, y, n_classes=0, groups=None):
    """The fitted effects, and the training rows' own."""
    table, encoder = as_table(columns), TableEncoder(scale=False)
    data = Dataset(table, encoder, encoder.fit_encode(table), y, n_classes)
    effects, X = Effects.fit(data, Examples(data.X, y, n_classes, None, groups), np.arange(len(y)))
    return effects, X[:, effects.described(encoder.features_).are(Role.EFFECT)]


@pytest.fixture(scope="module")
def reviews():
    """Made-up reviews. One word of eight gives the verdict. The shop means nothing."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(300)]
    y = random.integers(2, size=600)
    texts = [
        " ".join(
            random.permutation(
                [words[5 * label + random.integers(5)], *random.choice(words[10:], 7)]
            )
        )
        for label in y
    ]
    frame = pd.DataFrame(
        {"review": texts, "shop": [f"S{at}" for at in random.integers(80, size=600)]}
    )
    return frame, y, AutoKNNClassifier().fit(frame[:400], y[:400])


def test_ridge_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(ridge, "TOLERANCE", 1e-6)
    random = np.random.default_rng(0)
    design = random_array((60, 12), density=0.3, format="csr", dtype=np.float32, rng=random)
    weights, y = random.random((2, 60, 2), np.float32)
    found = ridge.solve_ridge(design, weights, weights * y, [0.5, 3])
    for fit, alpha in enumerate([0.5, 3]):
        oracle = Ridge(alpha, fit_intercept=False).fit(design.toarray(), y[:, fit], weights[:, fit])
        assert_allclose(found[:, fit], oracle.coef_, atol=1e-4)


def test_text_is_learned_and_shown_as_typed(reviews):
    frame, y, model = reviews
    assert model.score(frame[400:], y[400:]) > 0.95
    assert model.importances_["review"] > 0.8
    (explanation,) = model.explain(frame[400:401])
    assert explanation.query["review"] == frame.review[400]
    assert explanation.neighbours[0]["review"] == frame.review[explanation.rows[0]]
    assert np.mean(model.unfamiliar(frame[400:]) > 1) < 0.05


def test_neither_order_nor_batch_nor_a_file_changes_the_answers(reviews, tmp_path):
    frame, y, model = reviews
    expected = model.predict_proba(frame[400:])
    turned = AutoKNNClassifier().fit(frame.iloc[399::-1, ::-1], y[399::-1])
    assert_allclose(turned.predict_proba(frame[400:]), expected, atol=1e-9)
    assert_array_equal(model.predict_proba(frame[401:402]), expected[1:2])
    nearkin.save(model, tmp_path / "model.npz")
    assert_array_equal(nearkin.load(tmp_path / "model.npz").predict_proba(frame[400:]), expected)


def test_a_row_never_sees_its_own_target_or_its_groups():
    random = np.random.default_rng(0)
    shops, y = random.integers(100, size=500), random.integers(2, size=500)
    columns = {"shop": [f"S{shop}" for shop in shops]}
    assert not effects_of(columns, y, 2)[1].any()
    assert abs(np.corrcoef(effects_of(columns, shops % 2, 2)[1].ravel(), shops % 2)[0, 1]) > 0.9
    assert not effects_of(columns, shops % 2, 2, groups=shops)[1].any()


def test_codes_written_as_numbers_are_told_from_quantities():
    random = np.random.default_rng(0)
    code, age = random.integers(200, size=(2, 2000))
    y = random.normal(size=200)[code] + np.sin(age / 30) + random.normal(size=2000)
    effects, own = effects_of({"code": code, "age": age}, y)
    assert [column.plan.name for column in effects.columns] == ["code"]
    assert np.corrcoef(own.ravel(), y)[0, 1] > 0.5


def test_a_holiday_is_learned_from_earlier_years():
    days = pd.date_range("2015-01-01", "2021-11-30")
    y = -8.0 * (days.strftime("%m-%d") == "12-25") + np.random.default_rng(0).normal(
        0, 0.3, len(days)
    )
    model = AutoKNNRegressor(n_neighbors=3).fit({"day": days}, y)
    eve, holiday = model.predict({"day": ["2021-12-22", "2021-12-25"]})
    assert holiday < -4 < -1 < eve


def test_many_classes_share_a_bounded_number_of_effects():
    y = np.arange(600) % 100
    _, own = effects_of({"name": [f"S{label}" for label in y]}, y, 100)
    assert own.shape[1] < 30
    assert_array_equal((own[:100] @ own[500:].T).argmax(axis=1), np.arange(100))
