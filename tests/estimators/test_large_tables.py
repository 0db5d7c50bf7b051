"""What keeps a plain or Bayesian model of a large table cheap."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin.estimators import predictor
from nearkin.search import LeftOut

r = np.random.default_rng(0)


@pytest.mark.parametrize("params", [{}, {"weights": "tapered"}, {"ties": "first"}])
def test_the_spread_is_that_of_the_rows_that_vote(params):
    X, y = r.integers(4, size=(200, 2)) / 2, 1e6 + r.normal(size=200)
    model = nearkin.KNeighborsRegressor(20, **params).fit(X, y, r.choice([0, 0.5, 3], 200))
    for queries in r.random((9, 2)), LeftOut(np.arange(9), np.arange(200) % 7):
        (values, spread), (starts, rows, _, shares) = (
            model.estimate(queries, spread=True),
            model.neighbor_shares(queries),
        )
        assert_array_equal(values, model.predict(queries))
        squares = (y[rows] - values.repeat(np.diff(starts))) ** 2
        assert_allclose(spread, np.sqrt(np.add.reduceat(shares * squares, starts[:-1])), rtol=1e-7)


def test_the_spread_lists_no_tied_rows():
    X = r.integers(2, size=(8000, 2)).astype(float)
    model = nearkin.KNeighborsRegressor().fit(X, r.normal(size=8000))
    model.estimate(X[:2], spread=True)
    tracemalloc.start()
    model.estimate(X[:2000], spread=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the 4 million rows that vote would take 100 MB


@pytest.mark.parametrize("model", ["plain", "bayes"])
def test_k_is_chosen_on_a_sample_that_owes_nothing_to_row_order(model, monkeypatch):
    monkeypatch.setattr(predictor, "SCORED_ROWS", 200)
    table = pd.DataFrame(r.normal(size=(900, 2)), columns=["u", "v"])
    table["y"] = np.where(table["u"] + r.normal(size=900) > 0, "a", "b")
    fits = [nearkin.TableModel("y", model=model).fit(rows) for rows in (table, table[::-1])]
    first, second = (fit.evaluation_.selection for fit in fits)
    assert "a sample of 200 rows, each left out of all 900" in first.choice[0]
    assert first.choice == second.choice
    assert_allclose(first.scores, second.scores)
    assert len(fits[0].evaluation_.held_out[0].rows) == 200
