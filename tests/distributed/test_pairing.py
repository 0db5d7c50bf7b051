"""Frames as users make them: each row must keep its own target, weight and group."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nearkin

r = np.random.default_rng(0)
TABLE = pd.DataFrame({"key": r.integers(0, 20, 400), "a": r.permutation(400), "b": r.random(400)})
TABLE = TABLE.assign(y=TABLE["a"], weight=TABLE["a"] % 3)
COLUMNS = ["a", "b"]
KEYS = dd.from_pandas(pd.DataFrame({"key": range(20), "c": range(20)}), npartitions=2)
STEPS = {
    "read": lambda frame: frame,
    "filtered": lambda frame: frame[frame["b"] > 0.3],
    "merged": lambda frame: frame.merge(KEYS, on="key", broadcast=False, shuffle_method="disk"),
    "shuffled": lambda frame: frame.shuffle("key"),
    "sampled": lambda frame: frame.sample(frac=1),
    "sorted": lambda frame: frame.sort_values("b"),
    "repartitioned": lambda frame: frame.repartition(npartitions=3),
}


@pytest.fixture
def frame(tmp_path):
    dd.from_pandas(TABLE, npartitions=4).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


@pytest.mark.parametrize("step", STEPS)
def test_a_fit_keeps_rows_with_their_targets(client, frame, step):
    frame = STEPS[step](frame)
    model = nearkin.KNeighborsRegressor(1).fit(frame[COLUMNS], frame["y"], frame["weight"])
    rows, targets = da.compute(model.training_rows(), model.training_targets())
    assert_array_equal(rows[:, 0], targets)
    assert (model.predict(TABLE[COLUMNS]) % 3).all()  # no row of weight 0 votes


@pytest.mark.parametrize("step", STEPS)
def test_a_score_keeps_rows_with_their_targets_without_a_cluster(frame, step):
    frame, model = (
        STEPS[step](frame),
        nearkin.KNeighborsRegressor(1).fit(TABLE[COLUMNS], TABLE["y"]),
    )
    assert model.score(frame[COLUMNS], frame["y"], frame["weight"]) == 1
    assert model.score_ks(frame[COLUMNS], frame["y"], [1]) == [0]


def test_groups_and_a_validation_set_stay_with_their_rows(client, frame):
    frame = STEPS["merged"](frame)
    X, y = frame[COLUMNS], frame["y"]
    model = nearkin.KNeighborsRegressorCV([1, 2]).fit(X, y, groups=frame["a"] // 10)
    local = nearkin.KNeighborsRegressorCV([1, 2]).fit(TABLE[COLUMNS], TABLE["y"], TABLE["a"] // 10)
    assert model.best_score_ == pytest.approx(local.best_score_)
    assert model.fit(X, y, X_val=X, y_val=y).choice_.scores[0] == 0
    assert model.set_params(ks=[1]).fit(X, y).score(X, y) == 1


def test_arrays_from_separate_shuffles_are_refused(client, frame):
    frame = STEPS["merged"](frame)
    with pytest.raises(ValueError, match="separate shuffles"):
        nearkin.KNeighborsRegressor().fit(frame[COLUMNS].values, frame["y"].values)


def test_a_lost_shard_is_never_rebuilt_from_other_rows(client):
    rows = da.from_array(TABLE[COLUMNS].to_numpy(float), (200, -1))
    rows = rows.map_blocks(lambda chunk: np.random.default_rng().permutation(chunk), dtype=float)
    model = nearkin.KNeighborsRegressor(1).fit(rows, rows[:, 0])
    assert_array_equal(model.predict(TABLE[COLUMNS].to_numpy()), TABLE["a"])
    client.restart_workers([min(client.nthreads())], timeout=60)
    with pytest.raises(ValueError, match="now gives other rows"):
        model.predict(TABLE[COLUMNS].to_numpy())
