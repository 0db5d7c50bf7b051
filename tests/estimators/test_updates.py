"""Adding, removing and filtering rows, against fresh fits and the naive oracle."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin

r = np.random.default_rng(0)
X, QUERIES = r.normal(size=(60, 2)), r.normal(size=(12, 2))
LABELS = r.choice(["b", "d"], 60)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        nearkin.KNeighborsClassifier(3),
        nearkin.KNeighborsClassifier(4, weights="exponential", class_weight="balanced"),
        nearkin.KNeighborsClassifier(3, ties="first", metric="seuclidean"),
        nearkin.KNeighborsRegressor(3, weights="tapered", p=1),
        nearkin.RadiusNeighborsClassifier(1.0, outlier_label="most_frequent"),
        nearkin.RadiusNeighborsRegressor(50.0, weights="distance"),
    ],
    ids=repr,
)
def test_any_sequence_of_updates_answers_as_a_fresh_fit(model, seed, tmp_path):
    random, rows, weighted = np.random.default_rng(seed), {}, seed == 1
    model, n_given = clone(model), 0
    for step in range(14):
        action = random.choice(["add", "add", "remove", "remove", "save", "pickle"])
        if action == "add" or len(rows) < 16:
            n = 16 if len(rows) < 16 else random.integers(1, 4)
            new = random.integers(-step - 3, step + 3, (n, 2)) / 2  # with ties, copies and outliers
            y = random.choice(list("fdbeca")[: 2 + step // 3], n)
            y = y if is_classifier(model) else random.normal(size=n)
            weights = random.choice([0, 0.3, 1, 1, 1 + step], n) if weighted else np.ones(n)
            model.partial_fit(new, y, sample_weight=weights if weighted else None)
            rows |= dict(enumerate(zip(new, y, weights, strict=True), n_given))
            n_given += n
        elif action == "remove":
            gone = random.choice(list(rows), random.integers(1, 7), replace=False)
            model.remove(gone)
            rows = {number: row for number, row in rows.items() if number not in gone}
        elif action == "save":
            nearkin.save(model, tmp_path / "model.npz")
            model = nearkin.load(tmp_path / "model.npz")
        else:
            model = pickle.loads(pickle.dumps(model))

        numbers, (X, y, weights) = (
            np.array([*rows]),
            map(np.array, zip(*rows.values(), strict=True)),
        )
        fresh = clone(model).fit(X, y, weights if weighted else None)
        assert model.n_samples_fit_ == len(X)
        assert_array_equal(model.row_numbers_, numbers)
        assert_array_equal(model.training_rows(), X)
        for method in "predict", "predict_proba":
            for queries in (QUERIES, None) if hasattr(model, method) else ():
                assert_array_equal(getattr(model, method)(queries), getattr(fresh, method)(queries))
        if hasattr(model, "kneighbors") and model.metric == "minkowski":
            assert_array_equal(model.training_targets(), y)
            mask = random.random(n_given) < 0.8
            allowed = mask[numbers] & (weights > 0)
            every = naive.distances(QUERIES, X[allowed], p=model.p)
            distances, found = model.kneighbors(QUERIES, 2, where=mask)
            assert_allclose(distances, np.sort(every)[:, :2], rtol=1e-14)
            assert_array_equal(found, numbers[allowed][every.argsort(kind="stable")[:, :2]])


@pytest.mark.parametrize(
    "model",
    [
        nearkin.KNeighborsClassifierCV(weights=["uniform", "exponential"]),
        nearkin.BayesianKNeighborsClassifier(p=[1, 2]),
    ],
)
def test_what_was_chosen_stays(model, tmp_path):
    model = clone(model).fit(X, LABELS, groups=np.arange(60) // 2)
    k, before = model.n_neighbors_, model.predict_proba(QUERIES)
    model.partial_fit(np.full((70, 2), 50.0), ["a"] * 70).remove([60])
    nearkin.save(model, tmp_path / "model.npz")
    for each in model, nearkin.load(tmp_path / "model.npz"):
        assert (each.n_neighbors_, each.classes_.tolist()) == (k, ["a", "b", "d"])
        assert each.predict([[49.0, 49.0]]) == ["a"]
        assert_array_equal(each.predict_proba(None), model.predict_proba(None))
        assert each.predict_left_out(groups=np.arange(129)).shape == (129,)
        assert each.score_ks(None, each.training_targets(), [1]) > 0.5
    assert_array_equal(model.remove(range(61, 130)).predict_proba(QUERIES), before)


def test_searches_keep_their_row_numbers():
    model = nearkin.NearestNeighbors(n_neighbors=1).partial_fit([[0.0], [1.0]])
    model.partial_fit([[2.0], [3.0]]).remove(1)
    assert model.kneighbors([[1.1]])[1] == [[2]]
    assert model.kneighbors_graph([[1.1]]).toarray().tolist() == [[0, 0, 1, 0]]
    assert model.radius_neighbors([[2.4]], where=[True, True, False, True])[1][0].tolist() == [3]
    density = nearkin.KNeighborsDensity(2).fit(X[:50]).partial_fit(X[50:]).remove([0])
    assert density.score(QUERIES) == nearkin.KNeighborsDensity(2).fit(X[1:]).score(QUERIES)


def test_classes_may_be_declared_and_each_target_gains_its_own():
    model = nearkin.KNeighborsClassifier(1).partial_fit([[0.0]], ["b"], classes=["a", "b", "c"])
    assert model.partial_fit([[1.0]], ["c"]).predict_proba([[1.0]]).tolist() == [[0, 0, 1]]
    assert model.remove(0).classes_.tolist() == ["a", "c"]
    model.fit([[0.0], [1.0]], [[1, 5], [2, 5]]).partial_fit([[2.0]], [[0, 6]])
    assert model.predict([[0.0], [2.0]]).tolist() == [[1, 5], [0, 6]]


def test_a_file_holds_nothing_of_a_removed_row(tmp_path):
    secret = 12345.678
    model = nearkin.KNeighborsRegressor().fit(X, X[:, 0])
    model.partial_fit([[secret, secret]], [secret], sample_weight=[secret]).remove(60)
    nearkin.save(model, tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = [file[name] for name in file if not name.endswith((".json", ".txt"))]
    assert not any((array == secret).any() for array in arrays)
    assert np.float64(secret).tobytes() not in pickle.dumps(model)


def test_a_refused_update_changes_nothing():
    frame = pd.DataFrame(X, columns=["u", "v"])
    model = nearkin.KNeighborsClassifier().fit(frame, LABELS).remove([3])
    before = dict(vars(model))
    for update, cause in [
        (lambda: model.partial_fit(frame[:1] * np.nan, ["new"]), "NaN"),
        (lambda: model.partial_fit(frame[["v", "u"]], LABELS), "feature names"),
        (lambda: model.partial_fit(frame[:2], ["b"]), "inconsistent numbers"),
        (lambda: model.partial_fit(frame[:1], [7]), "not of the same type"),
        (lambda: model.remove([3]), "has been removed"),
        (lambda: model.remove([60]), "no row 60"),
        (lambda: model.remove(model.row_numbers_), "every row"),
        (lambda: model.kneighbors(frame, where=[True] * 59), "60"),
    ]:
        with pytest.raises(ValueError, match=cause):
            update()
        assert all(value is before[name] for name, value in vars(model).items())


def test_readers_see_a_model_before_or_after_a_change():
    """Each new class sorts first, so a reader that mixed two states would name the wrong one."""
    model, done = nearkin.KNeighborsClassifier(1).fit([[0.0], [9.0]], [500, 600]), threading.Event()

    def read():
        seen = set()
        while not (seen and done.is_set()):
            seen.add(tuple(model.predict(np.array([[0.0], [9.0]]))))
        return seen

    def write(first):
        for label in range(first, first + 60):
            model.partial_fit(np.array([[20.0 + label]]), [-label])

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, [0, 60]))
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [{(500, 600)}] * 2
    assert model.n_samples_fit_ == len(model.classes_) == 122
