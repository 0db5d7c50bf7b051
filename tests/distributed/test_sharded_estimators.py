"""Each estimator on shards, against itself on one machine."""

import gc
import pickle
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

import nearkin
from nearkin.distributed import arrays
from nearkin.distributed import cluster as cluster_module
from nearkin.distributed import index as index_module

pytestmark = pytest.mark.usefixtures("client")

r = np.random.default_rng(0)
X = r.integers(0, 4, (120, 3)).astype(float)  # full of ties, and of copies in different shards
LABELS = r.choice(["a", "b", "c"], 120, p=[0.5, 0.3, 0.2])
NUMBERS = r.normal(size=(120, 2))
WEIGHTS = r.choice([0.0, 0.5, 3.0], 120)
WEIGHTS[59:61] = 0  # a whole shard
GROUPS = r.integers(0, 9, 120)
QUERIES = r.integers(0, 8, (30, 3)) / 2
CHUNKS = (0, 59, 0, 2, 59, 0)


@pytest.fixture
def uneven(monkeypatch):
    """A shard for each chunk, where they would be cut evenly."""
    monkeypatch.setattr(arrays, "shard_lengths", lambda X: [n for n in X.chunks[0] if n])


def lazy(array, chunks=CHUNKS):
    return da.from_array(array, (chunks, *array.shape[1:]))


def both(estimator, y=None, **keywords):
    lazily = {name: lazy(v) if len(v) == len(X) else v for name, v in keywords.items()}
    sharded = clone(estimator).fit(lazy(X), None if y is None else lazy(y, 50), **lazily)
    return sharded, clone(estimator).fit(X, y, **keywords)


def test_neighbours_are_identical_through_blocks_and_a_tree_of_merges(uneven, monkeypatch):
    monkeypatch.setattr(index_module, "BLOCK_ENTRIES", 7 * 40)
    monkeypatch.setattr(cluster_module, "FAN_IN", 2)
    sharded, local = both(nearkin.NearestNeighbors(n_neighbors=7))
    assert len(sharded._index.shards) == 3
    for got, expected in zip(sharded.kneighbors(QUERIES), local.kneighbors(QUERIES), strict=True):
        assert type(got) is np.ndarray
        assert_array_equal(got, expected)
    assert_array_equal(sharded.kneighbors(csr_array(QUERIES)), local.kneighbors(QUERIES))
    assert_array_equal(da.compute(*sharded.kneighbors()), local.kneighbors())
    assert_array_equal(sharded.kneighbors(QUERIES[:2], 120), local.kneighbors(QUERIES[:2], 120))


def test_neighbours_within_a_radius():
    sharded, local = both(nearkin.NearestNeighbors(radius=1.0))
    for queries, radius in [(QUERIES, None), (None, 0), (QUERIES, np.arange(30) / 9), (X, np.inf)]:
        lists = (model.radius_neighbors(queries, radius) for model in (sharded, local))
        for got, expected in zip(*lists, strict=True):
            assert [*map(list, got)] == [*map(list, expected)]


def test_shards_are_even_and_fit_the_memory_of_a_thread(monkeypatch):
    rows = da.zeros((1_000_001, 128), dtype=np.float32, chunks=((1, 1_000_000), -1))
    assert arrays.shard_lengths(rows) == [500_000, 500_001]
    monkeypatch.setattr(arrays, "thread_memory", lambda: 2e9)
    assert sorted(set(arrays.shard_lengths(rows))) == [166_666, 166_667]


def test_persisted_inputs_and_the_model_may_be_let_go(client):
    def answers():
        table = dd.from_pandas(pd.DataFrame(X).assign(y=LABELS).rename(columns=str), npartitions=3)
        table = table.persist()
        model = nearkin.KNeighborsClassifier().fit(table.drop(columns="y"), table["y"])
        return model.predict_proba(table.drop(columns="y").persist())

    lazily = answers()
    gc.collect()
    client.submit(time.sleep, 0.1).result()  # so that the scheduler has heard of it
    assert_allclose(
        lazily.compute(), nearkin.KNeighborsClassifier().fit(X, LABELS).predict_proba(X)
    )


def test_chunks_of_single_rows_and_columns_are_joined():
    rows = r.normal(size=(12, 4)).astype(np.float32)
    sharded = nearkin.NearestNeighbors(metric="cosine").fit(da.from_array(rows, (1, 3)))
    assert len(sharded._index.shards) == 2
    assert sharded.training_rows().dtype == np.float32
    local = nearkin.NearestNeighbors(metric="cosine").fit(rows)
    assert_array_equal(sharded.kneighbors(rows), local.kneighbors(rows))


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": 4},
        {"weights": "tapered", "class_weight": "balanced"},
        {"weights": "tapered", "ties": "first"},
        {"weights": "exponential", "p": 1},
    ],
)
def test_classifier_votes_as_on_one_machine(uneven, params):
    sharded, local = both(nearkin.KNeighborsClassifier(**params), LABELS, sample_weight=WEIGHTS)
    assert isinstance(sharded._y, da.Array)
    assert_array_equal(sharded.training_rows(), X)
    assert sharded.temperature_ == local.temperature_
    assert_array_equal(sharded.classes_, local.classes_)
    assert_array_equal(sharded.predict(QUERIES), local.predict(QUERIES))
    assert_allclose(sharded.predict_proba(None), local.predict_proba(None), atol=1e-12)
    assert_array_equal(
        sharded.predict_left_out(groups=GROUPS), local.predict_left_out(groups=GROUPS)
    )
    shares = sharded.neighbor_shares(QUERIES), local.neighbor_shares(QUERIES)
    for got, expected in zip(*shares, strict=True):
        assert_allclose(got, expected, atol=1e-12)


def test_several_targets():
    sharded, local = both(nearkin.KNeighborsRegressor(weights="distance"), NUMBERS)
    assert_allclose(sharded.predict(QUERIES), local.predict(QUERIES))
    sharded, local = both(nearkin.KNeighborsClassifier(), np.column_stack([LABELS, LABELS[::-1]]))
    queries = lazy(QUERIES, 20)
    assert_array_equal(sharded.predict(queries), local.predict(QUERIES))
    assert_allclose(da.compute(*sharded.predict_proba(queries)), local.predict_proba(QUERIES))


@pytest.mark.parametrize(
    ("estimator", "y", "keywords"),
    [
        (nearkin.KNeighborsClassifierCV(weights=["uniform", "tapered"]), LABELS, {}),
        (nearkin.KNeighborsClassifierCV([1, 5], cv=2, scoring="f1_macro"), LABELS, {}),
        (nearkin.KNeighborsRegressorCV(rule="one_se"), NUMBERS[:, 0], {"groups": GROUPS}),
        (
            nearkin.KNeighborsClassifierCV([1, 4, 9], class_weight="balanced"),
            LABELS == "a",
            {"X_val": QUERIES, "y_val": LABELS[:30] == "a"},
        ),
    ],
)
def test_k_is_chosen_as_on_one_machine(estimator, y, keywords):
    sharded, local = both(estimator, y, **keywords)
    assert sharded.best_params_ == local.best_params_
    assert_allclose(sharded.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])
    assert sharded.score(QUERIES, y[:30]) == pytest.approx(local.score(QUERIES, y[:30]))


def test_lazy_queries_get_lazy_answers_in_their_own_chunks(client):
    sharded, local = both(nearkin.KNeighborsClassifier(), LABELS)
    broken = lazy(QUERIES, 10).map_blocks(lambda chunk: 1 // 0, meta=QUERIES[:0])
    assert sharded.predict_proba(broken).shape == (30, 3)  # nothing was computed
    answers = sharded.predict(lazy(QUERIES, (0, 29, 0, 1)))
    assert answers.chunks == ((0, 29, 0, 1),)
    assert_array_equal(answers.compute(), local.predict(QUERIES))


def test_data_frames_with_empty_partitions():
    table = pd.DataFrame(X, columns=["u", "v", "w"]).assign(y=LABELS, n=range(120))
    frame = dd.from_pandas(table, npartitions=4).query("n < 30 or n >= 60")
    table, columns = frame.compute(), ["u", "v", "w"]
    sharded = nearkin.KNeighborsClassifier().fit(frame[columns], frame["y"])
    local = nearkin.KNeighborsClassifier().fit(table[columns], table["y"])
    assert list(sharded.feature_names_in_) == columns
    assert_array_equal(sharded.predict(frame[columns]).compute(), local.predict(table[columns]))
    score = local.score(table[columns], table["y"])
    assert sharded.score(frame[columns], frame["y"]) == score
    assert sharded.score_ks(frame[columns], frame["y"], [5]) == pytest.approx([score])
    with pytest.raises(ValueError, match="feature names"):
        sharded.predict(frame[columns[::-1]])
    with pytest.raises(ValueError, match="'y' holds str"):
        nearkin.NearestNeighbors().fit(frame)


def test_bad_input_is_named_by_its_place_in_the_whole():
    model = nearkin.KNeighborsRegressor()
    spoilt = X.copy()
    spoilt[100, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 100, column 2"):
        model.fit(lazy(spoilt), NUMBERS)
    with pytest.raises(ValueError, match=r"y is missing .* row 100"):
        model.fit(lazy(X), lazy(spoilt))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(lazy(X), lazy(NUMBERS[1:], 50))
    with pytest.raises(ValueError, match="zero in every row"):
        model.fit(lazy(X), lazy(NUMBERS), sample_weight=lazy(0 * WEIGHTS))
    with pytest.raises(ValueError, match="at least one row"):
        model.fit(lazy(X)[:0], NUMBERS[:0])
    model.set_params(n_neighbors=120).fit(lazy(X), NUMBERS)
    with pytest.raises(ValueError, match="n_neighbors = 120 and n_samples_fit = 119"):
        model.predict(None)
    with pytest.raises(ValueError, match="2 features"):
        model.predict(lazy(X)[:, :2])
    with pytest.raises(TypeError, match="its rows are on the cluster"):
        pickle.dumps(model)
    assert type(model.fit(X, NUMBERS).predict(X)) is np.ndarray


def test_each_shard_searches_at_a_recall(client):
    def shrink(least_scanning, worthwhile):
        from nearkin.search.engines import approximation as module

        before = module.LEAST_SCANNING, module.WORTHWHILE
        module.LEAST_SCANNING, module.WORTHWHILE = least_scanning, worthwhile
        return before

    rows = np.random.default_rng(1).normal(size=(11_000, 32)) * 0.85 ** np.arange(32)
    rows, queries = np.split(rows.astype(np.float32), [10_000])
    before = client.run(shrink, 0, np.inf)
    try:
        model = nearkin.KNeighborsRegressor(recall=0.7).fit(lazy(rows, 5000), rows[:, 0])
        assert 0.7 <= model.recall_ < 0.9
        distances = model.kneighbors(queries)[0]
    finally:
        client.run(shrink, *before.popitem()[1])
    true = nearkin.NearestNeighbors().fit(rows).kneighbors(queries)[0]
    assert 0.7 <= (distances <= true[:, -1:]).mean() < 0.95
