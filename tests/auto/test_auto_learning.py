import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from nearkin.auto import kriging, manhattan, nca
from nearkin.auto.calibration import Calibration
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.evaluation.shuffle import content_order, deal
from nearkin.tables import Features


def test_dense_distances_equal_scipys():
    r = np.random.default_rng(0)
    A, B = r.random((5, 7), np.float32), r.random((137, 7), np.float32)
    found = manhattan.Manhattan(A, B).distances()
    np.testing.assert_allclose(found, cdist(B, A, "cityblock"), rtol=1e-5)


def test_the_gradient_is_that_of_the_soft_votes_error():
    r = np.random.default_rng(0)
    X, y, factors = r.random((40, 3), np.float32), r.integers(0, 3, 40), np.array([1, 0.5, 0.2])

    def error(logs):
        distances = cdist(X * np.exp(logs), X * np.exp(logs), "cityblock")
        np.fill_diagonal(distances, np.inf)
        predicted = softmax(np.log(factors[y]) - distances, axis=1) @ np.eye(3)[y]
        return factors[y] @ ((predicted - np.eye(3)[y]) ** 2).sum(axis=1) / 2

    expected = [(error(step) - error(-step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    found = nca._gradient(Examples(X, y, 3, factors[y]))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("p", [1, 2])
def test_a_trend_follows_a_slope_that_a_mean_lags(p):
    offsets = np.random.default_rng(0).uniform(-0.3, 1, (50, 30, 2)).astype(np.float32)
    targets = offsets.sum(axis=2, keepdims=True)
    assert np.abs(targets.mean(axis=1)).mean() > 0.6
    assert np.abs(kriging.follow(offsets, p, targets, [0.04])).mean() < 0.06


@pytest.mark.parametrize("p", [1, 2])
def test_a_trend_is_the_solution_of_its_kriging_system(p):
    r = np.random.default_rng(0)
    offsets, targets = r.normal(size=(40, 12, 5)), r.normal(size=(40, 12, 2))
    found = kriging.follow(offsets.astype(np.float32), p, targets.astype(np.float32), [0.1, 1], 4)
    for x, y, estimates in zip(offsets, targets, found, strict=True):
        lengths = np.linalg.norm(x, p, axis=1)
        walk = (lengths[:, None] + lengths - cdist(x, x, "minkowski", p=p)) / 2 / lengths.max()
        covariance = walk + 4 * x @ x.T / (x * x).sum(axis=1).mean()
        for noise, estimate in zip([0.1, 1], estimates, strict=True):
            weights = np.linalg.solve(covariance + noise * np.eye(12), np.ones(12))
            np.testing.assert_allclose(estimate, weights @ y / weights.sum(), atol=1e-4)


def test_a_trend_trusts_rows_by_their_weights():
    targets, trust = np.arange(4, dtype=np.float32).reshape(1, 4, 1), np.array([[1e-300, 1, 1, 6]])
    followed = kriging.follow(np.zeros((1, 4, 2), np.float32), 1, targets, [0.04], trust=trust)
    np.testing.assert_allclose(followed, 21 / 8, rtol=1e-6)


def test_a_trend_among_copies_is_their_mean():
    targets = np.arange(4, dtype=np.float32).reshape(1, 4, 1)
    followed = kriging.follow(np.zeros((1, 4, 2), np.float32), 1, targets, [0.04, 0.4])
    np.testing.assert_allclose(followed, 1.5, rtol=1e-6)


def test_one_outlier_does_not_flatten_a_scaled_column():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[0] = 1e9
    scaled = RankScaler.of(X, Features.of_numbers(1)).apply(X)[:, 0]
    assert scaled[1:].std() > 0.4
    assert np.array_equal(scaled.argsort(kind="stable")[-1:], [0])


def test_copies_are_scattered_through_the_order():
    X = np.repeat([[0.0], [1.0]], 500, axis=0)
    assert 0.35 < X[content_order(X)[:100]].mean() < 0.65


def test_a_group_is_dealt_to_one_fold():
    assert list(deal(6, np.array([7, 2, 7, 5, 2, 0]), 3)) == [0, 1, 0, 2, 1, 0]


def test_calibration_sharpens_timid_shares():
    r = np.random.default_rng(0)
    shares = r.dirichlet([1, 1], 4000)
    true = shares**2 / (shares**2).sum(axis=1, keepdims=True)
    codes = (r.random(4000) < true[:, 1]).astype(int)
    calibration = Calibration.of(shares, codes, np.ones(4000), np.array([0.5, 0.5]))
    assert np.abs(calibration.apply(shares) - true).max() < 0.03
