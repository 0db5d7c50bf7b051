import numpy as np
import pytest
from sklearn.datasets import load_digits

from nearkin import AutoKNNClassifier, AutoKNNRegressor, KNeighborsRegressor
from nearkin.evaluation.conformal import Intervals
from nearkin.evaluation.explanation import differences
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.label_issues import suspects
from nearkin.evaluation.novelty import NoveltyDetector
from nearkin.evaluation.protocol import Estimates
from nearkin.tables import Features


def test_shares_give_back_the_vote_and_steps_lead_to_the_probabilities(classifier, train, new):
    rows = new[0][:30]
    answers = classifier.explain(rows), classifier.predict_proba(rows), classifier.predict(rows)
    for reasons, probabilities, label in zip(*answers, strict=True):
        assert np.array_equal(reasons.targets, train[1][reasons.rows])
        vote = [reasons.shares[reasons.targets == c].sum() for c in classifier.classes_]
        assert (reasons.steps[0][0], reasons.steps[-1][0]) == ("vote", "calibration")
        np.testing.assert_allclose(reasons.steps[0][1], vote, atol=1e-8)
        assert np.array_equal(reasons.steps[-1][1], probabilities)
        assert reasons.prediction == label
        assert (np.diff(reasons.shares) <= 0).all()


def test_a_local_trend_is_a_step_after_the_vote(regressor, train, new):
    rows = new[0][:30]
    for reasons, predicted in zip(regressor.explain(rows), regressor.predict(rows), strict=True):
        steps = dict(reasons.steps)
        assert steps["vote"] == pytest.approx(reasons.shares @ train[2][reasons.rows])
        np.testing.assert_allclose(reasons.targets, train[2][reasons.rows])
        assert steps["local trend"] == predicted == reasons.prediction


def test_explanations_speak_in_the_users_columns(classifier, train):
    row = train[0].iloc[[7]].assign(noise=9.0)
    (reasons,) = classifier.explain(row)
    assert next(iter(reasons.differences)) == "noise"
    assert reasons.query == row.iloc[0].to_dict()
    first = train[0].iloc[reasons.rows[0]]
    assert (reasons.neighbours[0]["town"], reasons.neighbours[0]["age"]) == (first.town, first.age)
    assert "most in: noise = 9" in str(reasons)


def test_neighbor_shares_are_by_distance_and_sum_to_one(model, train):
    starts, rows, distances, shares = model.neighbor_shares(train[0][:10])
    np.testing.assert_allclose(np.add.reduceat(shares, starts[:-1]), 1)
    assert list(rows[starts[:-1]]) == list(range(10))
    assert not distances[starts[:-1]].any()
    assert all((np.diff(part) >= 0).all() for part in np.split(distances, starts[1:-1]))


def test_differences_add_up_a_columns_features():
    neighbours = np.array([[1.0, 1, 0], [3, 0, 1]])
    parts = differences(np.array([0.0, 1, 0]), neighbours, np.array([0.75, 0.25]), [0, 2, 2])
    np.testing.assert_allclose(parts, [0.75, 0, 0.25])


def test_sets_cover_and_hold_the_prediction(classifier, new):
    sets = classifier.predict_set(new[0])
    for place, label in enumerate(classifier.classes_):
        assert 0.86 <= sets[new[1] == label, place].mean() <= 0.97
    assert sets[classifier.classes_ == classifier.predict(new[0])[:, None]].all()
    assert (classifier.predict_set(new[0], 0.99) >= sets).all()


def test_intervals_cover_and_widen_where_neighbours_disagree(regressor, new):
    low, high = regressor.predict_interval(new[0]).T
    assert 0.87 <= np.mean((low <= new[2]) & (new[2] <= high)) <= 0.93
    noisy = (new[0].town == "Hull").to_numpy()
    assert np.median((high - low)[noisy]) > 1.2 * np.median((high - low)[~noisy])


def test_the_threshold_counts_the_new_row():
    y, new = np.arange(1.0, 10), Estimates(np.zeros(1), np.ones(1))
    intervals = Intervals.of(HeldOut("rows", None, y, y, np.zeros(9), spread=np.ones(9)), y)
    ends = [intervals.predict(new, c, None)[0, 1] for c in (0.5, 0.9, 0.91)]
    assert ends == pytest.approx([5, 9, np.inf])


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_bad_coverage_is_named(classifier, new, coverage):
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        classifier.predict_set(new[0][:2], coverage)


def test_spread_is_the_neighbours_deviation():
    y = 1e9 + np.array([1.0, 3, 10, 20])
    model = KNeighborsRegressor(2).fit([[0], [1], [10], [11]], y)
    np.testing.assert_allclose(model.estimate(np.array([[0.0], [12]]), spread=True).spread, [1, 5])


def test_a_wrong_unit_or_an_unseen_category_is_unfamiliar(model, new):
    rows = new[0][:3].copy()
    rows.loc[0, "income"], rows.loc[1, "town"], rows.loc[2, "noise"] = 52_000, "Paris", -40
    scores, columns = model.unfamiliar(rows, return_columns=True)
    assert (scores > 1).all()
    assert list(columns) == ["income", "town", "noise"]
    assert (model.unfamiliar(new[0]) > 1).mean() < 0.01


def test_ordinary_values_in_a_strange_combination_are_unfamiliar():
    r = np.random.default_rng(0)
    X = r.random((500, 1)) + 0.01 * r.normal(size=(500, 3))
    queries = np.array([[0.1, 0.1, 0.1], [0.1, 0.9, 0.1]])
    scores, columns = (
        AutoKNNRegressor().fit(X, r.random(500)).unfamiliar(queries, return_columns=True)
    )
    assert scores[0] < 0.1
    assert (scores[1] > 1, columns[1]) == (True, "column 2")


def test_suspects_are_confident_disagreements_worst_first():
    probabilities = np.array([[0.9, 0.1], [0.45, 0.55], [0.2, 0.8], [0.01, 0.99]])
    found = suspects(probabilities, np.zeros(4, int))
    assert (list(found.rows), list(found.suggested)) == ([3, 2], [1, 1])


def test_flipped_labels_top_the_suspects():
    X, y = load_digits(return_X_y=True)
    X, y = X[:1000], y[:1000] + 10
    r = np.random.default_rng(0)
    flipped, given = r.choice(1000, 50, replace=False), y.copy()
    given[flipped] = 10 + (y[flipped] + r.integers(1, 10, 50)) % 10
    found = AutoKNNClassifier().fit(X, given).suspect_labels()
    assert np.isin(found.rows[:50], flipped).sum() >= 45
    assert (found.suggested[:50] == y[found.rows[:50]]).mean() >= 0.9


def test_a_rare_training_row_is_not_unfamiliar():
    X = np.random.default_rng(0).random((30_000, 3))
    X[:3] = [[9, 0, 0], [0, 9, 0], [0, 0, 9]]
    detector = NoveltyDetector.of(X, features := Features.of_numbers(3))
    assert detector.unfamiliar(X, features, np.zeros(X.shape, bool))[0].max() <= 1


def test_columns_that_say_the_same_share_the_credit():
    r = np.random.default_rng(0)
    size, grade = r.normal(size=(2, 1000))
    X = np.column_stack([size[:, None] + 0.02 * r.normal(size=(1000, 4)), grade])
    importances = AutoKNNRegressor().fit(X, size + 0.4 * grade).importances_
    assert importances["column 5"] < 0.25  # it explains 14% of the variance
