"""What a careful user would check before relying on the automatic model."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearkin import AutoKNNClassifier, AutoKNNRegressor
from nearkin.search import LeftOut


def test_column_order_changes_no_bit(model, target, train, new, answers):
    other = clone(model).fit(train[0].iloc[:, ::-1], target)
    assert np.array_equal(answers(other, new[0]), answers(model, new[0]))
    assert other.importances_ == model.importances_


def test_one_row_fewer_moves_few_probabilities(classifier, train, new):
    other = clone(classifier).fit(train[0][1:], train[1][1:])
    moved = np.abs(other.predict_proba(new[0]) - classifier.predict_proba(new[0])).max(axis=1)
    assert (moved > 0.05).mean() < 0.1


def test_sharp_thresholds_are_followed_and_nothing_is_printed(capfd):
    r = np.random.default_rng(0)
    X = r.uniform(size=(1800, 8))
    y = (X[:, :5] > [0.3, 0.5, 0.7, 0.4, 0.6]) @ np.ones(5) + 0.1 * r.normal(size=1800)
    model = AutoKNNRegressor(n_jobs=2).fit(X[:800], y[:800])
    error = np.std(model.predict(X[800:]) - y[800:])
    assert "boosted trees" in model.choice_[0]
    assert error < 0.2
    assert capfd.readouterr() == ("", "")
    # The trees know the training rows by heart, so each is placed by those that never saw it.
    again = model.pipeline_.predictor.estimate(LeftOut(np.arange(800))).values
    assert np.std(again - y[:800]) > 0.85 * np.std(model.left_out_ - y[:800])


def test_a_tiny_separate_class_is_found_among_noisy_ones():
    r = np.random.default_rng(0)

    def rows(n, n_rare):
        y = np.r_[r.integers(0, 2, n), [2] * n_rare]
        return r.normal(size=(len(y), 3)) + np.array([[0, 0, 0], [1, 0, 0], [0, 0, 12]])[y], y

    model = AutoKNNClassifier().fit(*rows(30_000, 12))
    assert model.score(*rows(0, 200)) > 0.9


def test_being_blank_is_a_signal():
    r = np.random.default_rng(0)
    y = r.random(500) < 0.4
    X = pd.DataFrame({"noise": r.normal(size=500), "visits": r.integers(0, 3, 500) + 0.5})
    X.loc[y ^ (r.random(500) < 0.1), "visits"] = np.nan  # filled with a value that a third have
    model = AutoKNNClassifier().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.85
    assert model.importances_["visits"] > 0.95
    assert model.training_rows().shape == (300, 2)
    assert model.explain(X[:1])[0].differences.keys() == {"noise", "visits"}


def test_no_column_is_important_for_a_random_target():
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 12))
    assert not AutoKNNClassifier().fit(X, r.random(300) < 0.5).feature_importances_.any()
    assert not AutoKNNRegressor().fit(X, r.normal(size=300)).feature_importances_.any()
