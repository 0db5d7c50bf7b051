import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, neighbors
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, LeaveOneOut, ShuffleSplit

from nearkin import KNeighborsClassifier, KNeighborsClassifierCV, KNeighborsRegressorCV
from nearkin.estimators import scoring
from nearkin.search import Index

X, y = make_classification(120, 4, n_redundant=0, n_informative=3, n_classes=3, random_state=0)
GROUPS = np.arange(120) % 6


@pytest.fixture
def searches(monkeypatch):
    """The k of each search that is made."""
    ks, search = [], Index.search

    def spy(self, queries, k, *args, **kwargs):
        ks.append(k)
        return search(self, queries, k, *args, **kwargs)

    monkeypatch.setattr(Index, "search", spy)
    return ks


def assert_same_results(ours, theirs):
    assert ours.keys() == theirs.keys()
    assert ours["params"] == theirs["params"]
    for key in ours:
        if "_test_" in key and not key.startswith("rank"):
            assert_allclose(ours[key], theirs[key], atol=1e-12, err_msg=key)


def test_classifier_results_equal_a_grid_search():
    names = ["accuracy", "balanced_accuracy", "neg_log_loss", "f1_macro", "roc_auc_ovr"]
    grid = {"weights": ["uniform", "distance"], "p": [1, 2]}
    ours = KNeighborsClassifierCV([4, 1], cv=2, scoring=names, ties="first", **grid).fit(X, y)
    grid["n_neighbors"] = [4, 1]
    theirs = GridSearchCV(neighbors.KNeighborsClassifier(), grid, cv=2, scoring=names, refit=False)
    assert_same_results(ours.cv_results_, theirs.fit(X, y).cv_results_)


@pytest.mark.parametrize(
    "scorer",
    ["neg_mean_squared_error", "neg_mean_absolute_error", "r2", "neg_root_mean_squared_error"],
)
def test_regressor_results_equal_a_grid_search(scorer):
    X, Y = make_regression(80, 3, n_targets=2, noise=30, random_state=0)
    cv, ks = ShuffleSplit(3, random_state=0), [1, 3, 8]
    ours = KNeighborsRegressorCV(ks, cv=cv, scoring=scorer, rule="min").fit(X, Y)
    theirs = GridSearchCV(
        neighbors.KNeighborsRegressor(), {"n_neighbors": ks}, cv=cv, scoring=scorer
    )
    theirs.fit(X, Y)
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_left_out_predictions_are_scored_together_with_their_weights():
    w = np.random.default_rng(0).integers(0, 4, 120)
    model = KNeighborsClassifierCV([2, 7], scoring=["accuracy", "f1_macro"], refit="f1_macro")
    results = model.fit(X, y, sample_weight=w).cv_results_
    assert not [key for key in results if key.startswith("split")]
    assert model.choice_.scoring == "f1_macro"
    for j, k in enumerate([2, 7]):
        guess = model.predict_left_out(k)
        assert results["mean_test_accuracy"][j] == pytest.approx(np.average(guess == y, weights=w))
        f1 = metrics.f1_score(y, guess, average="macro", sample_weight=w)
        assert results["mean_test_f1_macro"][j] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("cv", "groups"), [(LeaveOneOut(), None), (LeaveOneGroupOut(), GROUPS), (6, GROUPS)]
)
def test_leaving_out_equals_the_splitter_that_does_the_same(cv, groups):
    pooled, split = (
        KNeighborsClassifierCV(range(1, 9), cv=c).fit(X.round(), y, groups) for c in (None, cv)
    )
    assert_allclose(pooled.choice_.scores, split.choice_.scores)
    assert pooled.score(None, y) == pytest.approx(pooled.best_score_)


def test_a_validation_set_chooses_but_never_votes():
    model = KNeighborsClassifierCV([1, 5, 9]).fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:])
    expected = [
        KNeighborsClassifier(k).fit(X[:80], y[:80]).score(X[80:], y[80:]) for k in (1, 5, 9)
    ]
    assert_allclose(model.choice_.scores, expected)
    assert_allclose(model.score_ks(X[80:], y[80:], [9, 1, 5]), np.roll(expected, 1))
    assert_array_equal(model.training_rows(), X[:80])


def test_a_label_that_training_never_saw_is_simply_wrong():
    model = KNeighborsClassifier(1).fit([[0], [1]], ["a", "b"])
    assert model.score_ks([[0], [1]], ["a", "c"], [1]) == [0.5]


def test_each_metric_takes_one_search_whatever_the_weights_and_scorers(searches):
    lists = {"weights": ["uniform", "tapered"], "metric": ["manhattan", "cosine"]}
    model = KNeighborsClassifierCV(range(1, 12), scoring=["f1_macro", "accuracy"], **lists).fit(
        X, y
    )
    assert searches == [11, 11]
    plain = KNeighborsClassifier(**model.best_params_).fit(X, y)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def probabilities_only_at_5(model, X, y):
    return model.predict_proba(X)[0, 0] if model.n_neighbors == 5 else 0


@pytest.mark.parametrize(
    ("scorer", "reached"),
    [("roc_auc_ovr", [2, 4, 5]), ("f1_macro", [2, 5]), (probabilities_only_at_5, [2, 5, 5])],
)
def test_pooled_predictions_stay_within_their_budget(scorer, reached, monkeypatch, searches):
    model = KNeighborsClassifierCV(range(1, 6), scoring=scorer)
    expected = model.fit(X, y).choice_.scores
    monkeypatch.setattr(scoring, "POOL_CELLS", 2 * 120 * 3)
    assert_array_equal(model.fit(X, y).choice_.scores, expected)
    assert searches == [5, *reached]


def test_a_callable_scorer_may_return_several_scores_and_predict_other_rows():
    def scorer(model, X, y):
        return {"k": model.n_neighbors, "half": np.mean(model.predict(X[::2]) == y[::2])}

    ours = KNeighborsClassifierCV([1, 3], cv=2, scoring=scorer).fit(X, y)
    theirs = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2, scoring=scorer, refit="k"
    )
    assert_same_results(ours.cv_results_, theirs.fit(X, y).cv_results_)
    with pytest.raises(ValueError, match="whole X"):
        KNeighborsClassifierCV(scoring=scorer).fit(X, y)


@pytest.mark.parametrize(("rule", "k"), [("min", 1), ("plateau", 4)])
def test_a_lucky_peak_wins_under_min_but_not_under_plateau(rule, k):
    curve = {1: 0.9, 2: 0.5, 3: 0.7, 4: 0.8, 5: 0.8, 6: 0.8}
    model = KNeighborsClassifierCV(
        list(curve), rule=rule, scoring=lambda m, *_: curve[m.n_neighbors]
    )
    assert model.fit(X, y).n_neighbors_ == k
    assert f"k = {k} " in model.choice_.reason


def test_one_se_takes_the_largest_k_within_a_standard_error():
    ks = np.arange(1, 80)
    choice = KNeighborsClassifierCV(ks, rule="one_se").fit(X, y).choice_
    best = choice.scores.max()
    assert choice.k == ks[choice.scores >= best - np.sqrt(best * (1 - best) / 119)].max()
    assert choice.score < best
    # The same score as a callable is bootstrapped, to about the same standard error.
    called = KNeighborsClassifierCV(ks, rule="one_se", scoring=metrics.get_scorer("accuracy"))
    assert called.fit(X, y).best_score_ == pytest.approx(choice.score, abs=0.02)


def test_two_classes_with_equal_votes_get_an_odd_k():
    model = KNeighborsClassifierCV(
        range(1, 8), scoring=lambda m, *_: -abs(m.n_neighbors - 4), rule="min"
    )
    assert model.fit(X, y == 0).n_neighbors_ == 3
    assert model.fit(X, y).n_neighbors_ == 4
    assert model.set_params(weights="distance").fit(X, y == 0).n_neighbors_ == 4


def test_the_range_doubles_to_its_cap_on_noise_and_says_so(searches):
    r = np.random.default_rng(0)
    X = r.random((900, 3))
    choice = KNeighborsRegressorCV().fit(X, r.normal(size=900)).choice_
    assert searches == [30, 60, 120]
    assert choice.capped
    assert "cap of 120" in choice.reason
    assert not KNeighborsRegressorCV().fit(X, X[:, 0]).choice_.capped


@pytest.mark.parametrize("cv", [None, LeaveOneOut()])
def test_balanced_weights_do_not_leak_the_left_out_label(cv):
    r = np.random.default_rng(0)
    model = KNeighborsClassifierCV([2, 10], cv=cv, class_weight="balanced")
    assert model.fit(np.zeros((200, 1)), r.permutation(200) % 2).choice_.scores.max() <= 0.5


def test_the_number_of_threads_changes_no_bit():
    X, y = make_regression(3000, 4, noise=10, random_state=0)
    one, two = (KNeighborsRegressorCV(n_jobs=n).fit(X, y).choice_.scores for n in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.filterwarnings("ignore:R\\^2 score is not well-defined")
@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"ks": []}, {}, "ks is empty"),
        ({"ks": [0, 1]}, {}, "ks must be"),
        ({"rule": "max"}, {}, "rule must be"),
        ({"weights": []}, {}, "weights is an empty list"),
        ({"scoring": "luck"}, {}, "luck"),
        ({"scoring": "neg_log_loss"}, {}, "needs class probabilities"),
        ({"cv": 4}, {"sample_weight": np.arange(120) >= 30}, "weight of zero"),
        ({"refit": "f1"}, {}, "refit must name"),
        ({"ks": [1], "cv": LeaveOneOut(), "scoring": "r2"}, {}, "NaN at k = 1"),
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({"cv": 3}, {"X_val": X, "y_val": y}, "not both"),
        ({}, {"groups": [1, 2]}, "groups must have one value a row"),
        ({}, {"groups": np.zeros(120)}, "n_samples_fit = 0"),
    ],
)
def test_bad_arguments_are_named(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressorCV(**params).fit(X, y, **arguments)
