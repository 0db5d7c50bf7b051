"""The local outlier factor and the imputer, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute, neighbors

import nearkin

r = np.random.default_rng(0)
X, QUERIES = r.standard_t(3, size=(300, 6)), r.standard_t(3, size=(50, 6))


def with_gaps(rows, shares):
    return np.where(np.random.default_rng(1).random(rows.shape) < shares, np.nan, rows)


@pytest.mark.parametrize("given", [{}, {"contamination": 0.1, "metric": "cosine"}])
def test_outlier_factors_equal_scikit_learns(given):
    ours, theirs = (m.LocalOutlierFactor(**given) for m in (nearkin, neighbors))
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert not hasattr(ours, "predict")
    ours, theirs = (model.set_params(novelty=True).fit(X) for model in (ours, theirs))
    assert_allclose(ours.decision_function(QUERIES), theirs.decision_function(QUERIES))
    assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize(
    "gaps",
    [
        lambda rows: with_gaps(rows, 0.1),
        lambda rows: with_gaps(rows, [0, 0, 0.5, 0.9, 0.99, 1]),
        lambda rows: with_gaps(rows, (rows[:, :1] > 0) * [0, 0, 0, 0, 1, 0.5]),
    ],
    ids=["few", "nearly all", "not at random"],
)
def test_imputed_cells_equal_scikit_learns(weights, gaps):
    given = {"weights": weights, "add_indicator": True}
    ours, theirs = (m.KNNImputer(**given).fit(gaps(X)) for m in (nearkin, impute))
    for rows in (gaps(X), gaps(QUERIES)):
        assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-9)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_tied_donors_share_the_vote_whatever_their_order():
    rows = with_gaps(r.integers(0, 3, (200, 4)).astype(float), 0.2)
    imputer = nearkin.KNNImputer()
    assert_allclose(imputer.fit_transform(rows), imputer.fit_transform(rows[::-1])[::-1])
    tied = [[0, np.nan], [1, 10], [-1, 20], [1, 60], [5, 1000]]
    assert nearkin.KNNImputer(n_neighbors=1).fit_transform(tied)[0, 1] == pytest.approx(30)


def test_a_row_with_nothing_in_common_gets_the_means_and_the_input_is_kept():
    frame = pd.DataFrame({"a": [1, 3, np.nan], "b": [10, 30, np.nan]})
    filled = nearkin.KNNImputer().set_output(transform="pandas").fit_transform(frame)
    assert filled.iloc[2].to_dict() == {"a": 2, "b": 20}
    assert frame.iloc[2].isna().all()


@pytest.mark.parametrize("estimator", [nearkin.KNNImputer, nearkin.LocalOutlierFactor])
def test_bad_input_is_named(estimator):
    with pytest.raises(ValueError, match="infinity in row 1, column 0"):
        estimator().fit([[0, 1], [np.inf, 2]])
    with pytest.raises(ValueError, match=r"n_jobs must be .* not 1\.5"):
        estimator(n_jobs=1.5).fit(X)


@pytest.mark.parametrize("place", [0.5, 30.0])
def test_a_row_beside_many_copies_is_an_inlier(place):
    others = np.random.default_rng(1).normal(size=(200, 2))
    model = nearkin.LocalOutlierFactor(novelty=True).fit(np.r_[np.full((25, 2), place), others])
    queries = place + np.array([[0, 0], [0.01, 0], [9, 0]])
    assert model.predict(queries).tolist() == [1, 1, -1]
    assert model.negative_outlier_factor_.min() > -5


def test_outliers_among_rows_that_are_all_copies():
    lattice = np.repeat([[0.0], [1.0]], 30, axis=0)
    model = nearkin.LocalOutlierFactor(novelty=True).fit(lattice)
    assert model.predict([[0.0], [0.1], [9.0]]).tolist() == [1, 1, -1]
    assert model.fit(lattice[:30]).predict([[0.0], [9.0]]).tolist() == [1, -1]
