"""Class weights and priors, the Bayesian classifier, and densities."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import make_classification

from nearkin import (
    BayesianKNeighborsClassifier,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsDensity,
)

X, y = make_classification(
    90, 3, n_informative=3, n_redundant=0, n_classes=3, weights=[0.6, 0.3], random_state=0
)
QUERIES = np.random.default_rng(0).normal(size=(20, 3))


def probabilities(sample_weight=None, **params):
    return KNeighborsClassifier(9, **params).fit(X, y, sample_weight).predict_proba(QUERIES)


class TestUnevenClasses:
    def test_a_prior_multiplies_the_odds(self):
        prior = np.array([0.2, 0.3, 0.5])
        odds = probabilities() * prior / np.bincount(y)
        assert_allclose(probabilities(class_prior=prior), odds / odds.sum(axis=1, keepdims=True))

    def test_weights_and_priors_are_one_thing_and_only_ratios_matter(self):
        balanced, inverse = probabilities(class_weight="balanced"), 1 / np.bincount(y)
        assert_allclose(probabilities(class_prior={0: 5, 1: 5, 2: 5}), balanced)
        assert_allclose(probabilities(class_weight=dict(enumerate(inverse))), balanced)
        assert_allclose(probabilities(inverse[y] * 1e300), balanced)

    def test_class_weights_weigh_the_score_that_chooses_k(self):
        model = KNeighborsClassifierCV([3, 9], class_weight="balanced").fit(X, y)
        assert_allclose(
            model.choice_.scores, model.score_ks(None, y, [3, 9], scoring="balanced_accuracy")
        )

    def test_a_row_of_weight_zero_is_not_a_neighbour(self):
        kept = np.flatnonzero(np.arange(90) % 3)
        weighted = KNeighborsClassifier().fit(X, y, np.arange(90) % 3 > 0)
        without = KNeighborsClassifier().fit(X[kept], y[kept])
        assert_array_equal(weighted.predict_proba(QUERIES), without.predict_proba(QUERIES))
        assert_array_equal(weighted.kneighbors(QUERIES)[1], kept[without.kneighbors(QUERIES)[1]])
        assert_array_equal(weighted.kneighbors()[1][kept], kept[without.kneighbors()[1]])
        assert_array_equal(weighted.training_rows(), X)


def test_the_default_temperature_follows_the_scale_of_the_data():
    small, large = (KNeighborsClassifier(weights="exponential").fit(X * s, y) for s in (1, 1000))
    assert_allclose(small.predict_proba(QUERIES), large.predict_proba(QUERIES * 1000))
    assert small.set_params(metric="cosine").fit(X, y).temperature_ == 0.07


class TestBayesian:
    def test_the_worked_example(self):
        X, y = np.arange(7.0)[:, None], [1, 1, 1, 1, 2, 2, 3]
        assert_allclose(KNeighborsClassifier(6).fit(X, y).predict_proba([[0]]), [[2 / 3, 1 / 3, 0]])
        flat, middling, sharp = (
            BayesianKNeighborsClassifier(6, beta).fit(X, y).predict_proba([[0]])[0]
            for beta in (0.1, 3, 1e6)
        )
        assert_allclose(middling, softmax([2, 1, 0]))
        assert np.ptp(flat) < 0.03
        assert sharp[0] == 1
        assert sharp.min() > 0

    @pytest.mark.parametrize("groups", [None, np.arange(90) % 7])
    def test_the_posterior_and_its_average_follow_the_formula(self, groups):
        ks, betas, w = [1, 4, 9], np.array([0.5, 3, 9]), 1 + np.arange(90) % 2
        lists = {"p": np.array([1, 2]), "weights": ["uniform", "tapered"]}
        model = BayesianKNeighborsClassifier(ks, betas, **lists).fit(X, y, groups, w)

        def softened(distances, weights):
            """(ks, betas, rows, classes)"""
            shares = [
                [naive.row_shares(d, k, weights, row_weights=w) for d in distances] for k in ks
            ]
            return softmax(betas[:, None, None] * (shares @ np.eye(3)[y])[:, None], axis=3)

        logs, predicted = [], []
        for c in model.candidates_:
            among = naive.without_own_group(cdist(X, X, "minkowski", p=c["p"]), groups)
            own = softened(among, c["weights"])[:, :, np.arange(90), y]
            logs.append(np.log(own) @ w / w.mean())
            predicted.append(softened(cdist(QUERIES, X, "minkowski", p=c["p"]), c["weights"]))
        posterior = softmax(logs)
        assert_allclose(model.posterior_, posterior)
        assert_allclose(model.predict_proba(QUERIES), np.tensordot(posterior, predicted, 3))

    def test_it_finds_the_feature_weights_that_matter(self):
        weights = [{"w": [1, 0, 0]}, {"w": [0, 1, 0]}, None]
        model = BayesianKNeighborsClassifier(metric_params=weights).fit(X, X[:, 1] > 0)
        assert model.posterior_[1].sum() > 0.99

    def test_the_credible_range_is_central(self):
        model = BayesianKNeighborsClassifier().fit(X, y)
        (low, high), mass = model.credible_range(0.8), model.k_posterior_
        assert model.posterior_.shape == (89, 15)
        assert mass[model.ks_ < low].sum() < 0.1 <= mass[model.ks_ <= low].sum()
        assert mass[model.ks_ > high].sum() <= 0.1 < mass[model.ks_ >= high].sum()

    def test_neighbours_shares_are_averaged_over_k(self):
        model = BayesianKNeighborsClassifier([2, 3, 5]).fit(X, y)
        _, rows, _, shares = model.neighbor_shares(QUERIES[:1])
        each = [naive.row_shares(cdist(QUERIES, X)[0], k) for k in model.ks_]
        assert_allclose(np.bincount(rows, shares, 90), model.k_posterior_ @ each)

    @pytest.mark.parametrize("betas", [-1, [1, np.nan], [0], [], "hot"])
    def test_bad_betas_are_named(self, betas):
        with pytest.raises(ValueError, match="betas"):
            BayesianKNeighborsClassifier(betas=betas).fit(X, y)


class TestDensity:
    @pytest.mark.parametrize(
        "params", [{}, {"p": 1}, {"metric": "chebyshev"}, {"p": 3, "metric_params": {"w": [8, 1]}}]
    )
    def test_it_recovers_a_normal_density(self, params):
        r = np.random.default_rng(0)
        X, queries = r.normal(size=(8000, 2)), r.uniform(-1, 1, (50, 2))
        logs = KNeighborsDensity(100, **params).fit(X).score_samples(queries)
        assert abs(np.mean(logs - multivariate_normal([0, 0]).logpdf(queries))) < 0.06

    def test_it_is_k_over_n_v(self):
        model = KNeighborsDensity(2).fit([[0], [1], [3], [7]])
        assert_allclose(np.exp(model.score_samples([[0.0]])), 2 / (4 * 2))
        assert_allclose(np.exp(model.score_samples(None)[0]), 2 / (3 * 6))

    def test_it_holds_at_a_thousand_columns(self):
        X = np.random.default_rng(0).normal(size=(50, 1000))
        near, far = KNeighborsDensity().fit(X).score_samples([X[0] / 2, X[0] * 2])
        assert -np.inf < far < near < -1000

    def test_it_is_finite_on_copied_rows(self):
        model = KNeighborsDensity(3).fit([[0]] * 6 + [[2], [5]])
        assert_allclose(np.exp(model.score_samples([[0]])), 6 / (8 * 4))
        assert np.isfinite(model.fit([[1]] * 4).score_samples([[1]])).all()

    def test_class_densities_priors_and_bayes_rule_give_the_counted_vote(self):
        density, sizes = KNeighborsDensity(9).fit(X), np.bincount(y)
        counts = np.eye(3)[y[density.kneighbors(QUERIES)[1]]].sum(axis=1)
        of_class = counts / sizes / np.exp(density.log_volumes(QUERIES))[:, None]
        posterior = of_class * (sizes / 90) / np.exp(density.score_samples(QUERIES))[:, None]
        assert_allclose(posterior, probabilities())
