import gc

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from nearkin import (
    AutoKNNClassifier,
    AutoKNNRegressor,
    KNeighborsClassifierCV,
    TableEncoder,
    summarise,
)
from nearkin.auto import folds, selection
from nearkin.search import Index

NOT_TWICE = {"check_sample_weight_equivalence_on_dense_data": "A weight of 2 is not two rows."}


@parametrize_with_checks(
    [AutoKNNClassifier(), AutoKNNRegressor()], expected_failed_checks=lambda _: NOT_TWICE
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_row_order_and_threads_change_no_bit(model, target, train, new, answers):
    shuffle = np.random.default_rng(0).permutation(len(target))
    other = clone(model).set_params(n_jobs=1).fit(train[0].iloc[shuffle], target[shuffle])
    assert np.array_equal(answers(other, new[0]), answers(model, new[0]))
    assert np.array_equal(other.left_out_, model.left_out_[shuffle])
    assert other.summary() == model.summary()


def test_row_order_does_not_matter_among_copies():
    r = np.random.default_rng(0)
    X, y = r.integers(0, 3, (300, 3)), r.integers(0, 2, 300)
    forward, backward = AutoKNNClassifier().fit(X, y), AutoKNNClassifier().fit(X[::-1], y[::-1])
    assert np.array_equal(forward.predict_proba(X), backward.predict_proba(X))


def test_a_row_gets_the_same_bits_alone_and_from_any_frame(model, new, answers):
    together = answers(model, new[0])
    for row in range(5):
        assert np.array_equal(answers(model, new[0].iloc[[row]])[0], together[row])
    frame = pl.DataFrame(new[0].iloc[:, ::-1].to_dict("list"))
    assert np.array_equal(answers(model, frame), together)


def test_fit_keeps_no_alias_and_leaves_blas_as_it_was():
    X = np.random.default_rng(0).normal(size=(60, 3))
    queries, before = X.copy(), [library["num_threads"] for library in threadpool_info()]
    model = AutoKNNRegressor().fit(X, X[:, 0])
    predicted = model.predict(queries)
    X *= -1
    assert np.array_equal(model.predict(queries), predicted)
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_fit_leaves_no_index_for_the_garbage_collector(train):
    """Each is a copy of the table."""

    def indexes():
        return sum(type(thing) is Index for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = indexes()
        AutoKNNClassifier().fit(train[0], train[1])
        assert indexes() == before
    finally:
        gc.enable()


def test_xor_is_found_among_noise():
    X = np.random.default_rng(1).uniform(-1, 1, (2000, 20))
    y = X[:, 3] * X[:, 11] > 0
    model = AutoKNNClassifier().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.92
    assert set(list(model.importances_)[:2]) == {"column 4", "column 12"}


def test_embeddings_do_as_well_as_with_cosine():
    r = np.random.default_rng(0)
    centres, members = r.normal(size=(60, 48)), r.integers(0, 60, 2000)
    X = (centres[members] + 1.5 * r.normal(size=(2000, 48))) * r.lognormal(0, 1, (2000, 1))
    y = members % 4
    cosine = KNeighborsClassifierCV(metric="cosine").fit(X[:800], y[:800])
    model = AutoKNNClassifier().fit(X[:800], y[:800])
    assert "cosine" in model.choice_[0]
    assert model.score(X[800:], y[800:]) >= cosine.score(X[800:], y[800:])


def test_own_scores_match_new_rows(classifier, regressor, new):
    frame, labels, numbers = new
    assert abs(classifier.score_ - classifier.score(frame, labels)) < 2.5 * classifier.score_error_
    squared = np.mean((regressor.predict(frame) - numbers) ** 2)
    assert abs(regressor.score_ + squared) < 2.5 * regressor.score_error_
    assert 0.01 < classifier.score_error_ < 0.02


def test_learning_from_noise_does_not_flatter_the_score():
    r = np.random.default_rng(0)
    y = np.arange(100) % 2
    scores = [AutoKNNClassifier().fit(r.normal(size=(100, 30)), y).score_ for _ in range(8)]
    assert np.mean(scores) < 0.54


def test_groups_are_left_out_together():
    r = np.random.default_rng(0)
    groups = np.arange(60).repeat(6)
    X = r.normal(size=(60, 5))[groups] + 0.01 * r.normal(size=(360, 5))
    y = groups % 2
    model = AutoKNNClassifier().fit(X, y, groups=[f"g{group}" for group in groups])
    assert model.score_ < 0.65
    assert model.score_error_ > 0.045  # of 60 witnesses, not 360
    assert AutoKNNClassifier().fit(X, y).score_ < 0.7  # they are found, as near-copies


def test_a_sample_gives_one_large_group_its_fair_share(monkeypatch):
    monkeypatch.setattr(folds, "MOST_HELD_OUT", 400)
    monkeypatch.setattr(folds, "SAMPLED", 300)
    X = np.random.default_rng(0).normal(size=(900, 2))
    model = AutoKNNClassifier().fit(X, X[:, 0] > 0, groups=np.arange(900).clip(min=269))
    assert np.mean(model.left_out_rows_ < 270) == pytest.approx(0.3, abs=0.08)


def test_class_weights_move_the_decision():
    r = np.random.default_rng(0)
    y = r.random(3000) < 0.05
    X = r.normal(size=(3000, 2)) + y[:, None]
    found = {}
    for weight in (None, "balanced"):
        model = AutoKNNClassifier(class_weight=weight).fit(X[:1000], y[:1000])
        found[weight] = model.predict(X[1000:][y[1000:]]).mean()
    assert found[None] < 0.3
    assert found["balanced"] > 0.6
    assert model.summary().startswith("Balanced accuracy")


def test_a_class_of_weight_zero_never_votes(train, new):
    model = AutoKNNClassifier(class_weight={"low": 0}).fit(train[0], train[1])
    assert not model.predict_proba(new[0])[:, list(model.classes_).index("low")].any()
    assert "low" not in train[1][model.neighbor_shares(new[0][:20]).rows]


def test_a_fixed_k_and_a_given_encoder_are_obeyed(train):
    model = AutoKNNRegressor(n_neighbors=4, encoder=TableEncoder(ignore="age"))
    model.fit(train[0], train[2])
    assert model.n_neighbors_ == 4
    assert list(model.k_curve_[0]) == [4]
    assert set(model.importances_) == {"income", "town", "noise"}


def test_the_summary_names_the_columns_that_matter(model):
    assert next(iter(model.importances_)) == "income"
    assert model.importances_["noise"] < 0.02
    assert "Columns that matter: income" in model.summary()
    assert "±" in model.summary()


def test_the_curve_on_new_rows_follows_the_left_out_one(classifier, regressor, new):
    for model, y in (classifier, new[1]), (regressor, new[2]):
        curve = summarise(model, (new[0], y))["curve"]
        np.testing.assert_allclose(curve["left_out"], model.k_curve_[1])
        np.testing.assert_allclose(curve["test"], curve["left_out"], rtol=0.35)


def test_a_large_table_chooses_on_a_sample_and_keeps_two_spaces(monkeypatch, train, new):
    for name, rows in {"MOST_HELD_OUT": 400, "SAMPLED": 200, "HUGE": 1400}.items():
        monkeypatch.setattr(folds, name, rows)
    monkeypatch.setattr(selection, "HUGE", 1400)
    labels = new[1].copy()
    wrong = np.flatnonzero((new[2] > 7) & (new[0].town != "Hull"))[:5]
    labels[wrong] = "low"
    model = AutoKNNClassifier().fit(new[0], labels)
    assert len(model.choice_) <= 2
    assert "200 of 1,500 rows" in model.summary()
    assert (model.classes_[model.left_out_.argmax(1)] == labels[model.left_out_rows_]).mean() > 0.75
    assert model.score(train[0], train[1]) > 0.78
    assert set(wrong) <= set(model.suspect_labels().rows[:12])


@pytest.mark.parametrize("n", [2, 3, 5, 12, 13])
def test_tiny_tables_fit(n):
    X = np.random.default_rng(n).normal(size=(n, 2))
    probabilities = AutoKNNClassifier().fit(X, np.arange(n) % 2).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(AutoKNNRegressor().fit(X, np.full(n, 0.1)).predict(X), 0.1)


def test_extreme_values_stay_finite():
    r = np.random.default_rng(0)
    X = r.normal(size=(80, 3)) * [1e100, 1e-100, 1] + [0, 0, 1.7e9]
    y = 1e12 + X[:, 0] / 1e100 + r.normal(0, 0.05, 80)
    model = AutoKNNRegressor().fit(X, y)
    assert model.score(X, y) > 0.95
    assert np.isfinite(model.predict_interval([[-1e150, 1e150, 0]])).all()
    assert model.unfamiliar([[-1e150, 1e150, 0]]) > 1


@pytest.mark.parametrize(
    ("params", "y", "groups", "message"),
    [
        ({}, "aaaa", None, "only one class, a"),
        ({}, ["a", None, "b", "a"], None, "row 1"),
        ({}, "ab", None, "4 rows and 2 targets"),
        ({}, "abab", "gggg", "one group"),
        ({"n_neighbors": 5}, "abab", None, "k = 5 is too large.*only 3 can vote"),
        ({"n_neighbors": 0}, "abab", None, "n_neighbors"),
        ({"class_weight": {"c": 2}}, "abab", None, "'c'"),
    ],
)
def test_bad_input_is_named(params, y, groups, message):
    with pytest.raises(ValueError, match=message):
        AutoKNNClassifier(**params).fit([[0.5], [3], [1], [7]], list(y), groups and list(groups))
