"""Workers that die or are busy, and fits that cannot be sharded."""

import os
import time

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin.distributed import cluster as cluster_module
from nearkin.distributed.cluster import connect

r = np.random.default_rng(0)
X, QUERIES = r.integers(0, 5, (200, 3)).astype(float), r.integers(0, 5, (40, 3)).astype(float)
y = r.integers(0, 3, 200)


def deadly(array, chunk, marker):
    """A lazy array whose last chunk ends the worker that first computes it."""
    client_pid, last = os.getpid(), (len(array) - 1) // chunk

    def compute(block, block_id=None):
        if block_id[0] == last and os.getpid() != client_pid and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    return da.from_array(array, (chunk, -1)).map_blocks(compute, meta=array[:0])


def test_a_worker_dies_in_fit_and_another_in_predict(client, tmp_path):
    local = nearkin.KNeighborsClassifier(7).fit(X, y)
    at_first = set(client.nthreads())
    model = nearkin.KNeighborsClassifier(7).fit(
        deadly(X, 50, tmp_path / "fit"), da.from_array(y, 50)
    )
    assert at_first - set(client.nthreads())
    assert_array_equal(model.kneighbors(QUERIES), local.kneighbors(QUERIES))

    client.wait_for_workers(2, timeout=60)
    model.fit(da.from_array(X, 50), da.from_array(y, 50))
    holders = {holder for (holder,) in client.who_has(model._index.index.shards).values()}
    assert len(holders) == 2  # so that whichever dies takes a shard with it
    queries = deadly(QUERIES, 10, tmp_path / "predict")
    got, small = da.compute(model.predict_proba(queries), local.predict_proba(queries))
    assert holders - set(client.nthreads())
    assert_allclose([got, small], [local.predict_proba(QUERIES)] * 2, atol=1e-12)
    client.wait_for_workers(2, timeout=60)


def test_a_worker_that_was_busy_still_gets_its_shard(client):
    busy, idle = sorted(client.nthreads())
    rows = da.from_array(X, 100).persist(workers=[idle])
    rows.compute()
    naps = client.map(time.sleep, [0.5] * 4, workers=[busy], pure=False, priority=1)
    shards = nearkin.NearestNeighbors().fit(rows)._index.shards
    client.gather(naps)
    holders = client.who_has(shards)
    assert busy in holders[shards[0].key]
    assert idle in holders[shards[1].key]


@pytest.mark.parametrize(
    "name",
    [
        "AutoKNNClassifier",
        "AutoKNNRegressor",
        "BayesianKNeighborsClassifier",
        "KNNImputer",
        "KNeighborsDensity",
        "KNeighborsTransformer",
        "LocalOutlierFactor",
        "RadiusNeighborsClassifier",
    ],
)
def test_an_estimator_that_cannot_shard_says_so(name):
    with pytest.raises(ValueError, match=f"{name} cannot shard"):
        getattr(nearkin, name)().fit(da.from_array(X), y)


def test_a_table_model_does_not_gather_the_rows():
    with pytest.raises(ValueError, match="TableModel cannot shard"):
        nearkin.TableModel("last").fit(da.from_array(X))


def test_a_metric_that_cannot_shard(client):
    with pytest.raises(ValueError, match="Minkowski or cosine"):
        nearkin.NearestNeighbors(metric="canberra").fit(da.from_array(X))


def test_sharding_needs_a_client():
    with pytest.raises(ValueError, match="there is no Client"):
        nearkin.NearestNeighbors().fit(da.from_array(X))


def test_a_cluster_of_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99")
    with (
        pytest.raises(ValueError, match="needs the same nearkin"),
        connect(cluster.scheduler_address),
    ):
        pass
