"""A model that was fitted in memory, given a Dask collection."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin

r = np.random.default_rng(0)
X, QUERIES = r.normal(size=(60, 3)), r.normal(size=(40, 3))
LABELS = r.choice(["a", "b"], 60)
CHUNKS = ((0, 25, 1, 0, 14), (2, 1))


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (nearkin.NearestNeighbors(), None, "kneighbors"),
        (nearkin.KNeighborsClassifierCV(), LABELS, "predict"),
        (nearkin.KNeighborsClassifier(), LABELS, "predict_proba"),
        (nearkin.KNeighborsRegressor(), X[:, :2], "predict"),
        (nearkin.BayesianKNeighborsClassifier(), LABELS, "predict_proba"),
        (nearkin.RadiusNeighborsClassifier(0.5, outlier_label="a"), LABELS, "predict"),
        (nearkin.LocalOutlierFactor(novelty=True), None, "predict"),
        (nearkin.KNeighborsDensity(), None, "score_samples"),
        (nearkin.AutoKNNClassifier(), LABELS, "predict_proba"),
        (nearkin.AutoKNNRegressor(), X[:, 0], "predict"),
    ],
)
def test_answers_are_lazy_and_the_same(client, model, y, method):
    ask = getattr(model.fit(X, y), method)
    answer, expected = ask(da.from_array(QUERIES, CHUNKS)), ask(QUERIES)
    first = answer[0] if method == "kneighbors" else answer
    assert first.chunks[0] == CHUNKS[0]
    (got,) = da.compute(answer)
    (assert_array_equal if first.dtype.kind == "U" else assert_allclose)(got, expected)


def test_a_data_frame_needs_no_cluster():
    table, later = (pd.DataFrame(rows, columns=["u", "v", "w"]) for rows in (X, QUERIES))
    model = nearkin.KNeighborsClassifier().fit(table, LABELS)
    frame = dd.from_pandas(later.assign(y=LABELS[:40]), npartitions=3)
    rows = frame[["u", "v", "w"]]
    assert_array_equal(model.predict(rows).compute(), model.predict(later))
    assert model.score(rows, frame["y"]) == model.score(later, LABELS[:40])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["w", "v", "u"]])


def test_the_model_reaches_each_worker_once_until_it_changes(client, tmp_path):
    def arrive(path):
        with path.open("a") as log:
            print(os.getpid(), file=log)

    class Stowaway:
        def __reduce__(self):
            return arrive, (tmp_path / "arrivals",)

    model = nearkin.KNeighborsRegressor().fit(X, X[:, 0])
    model.stowaway = Stowaway()
    queries = da.from_array(QUERIES, (2, 3))
    for _ in range(3):
        before = model.predict(queries)
        assert_allclose(before, model.predict(QUERIES))
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2

    expected = model.predict(QUERIES)
    assert_allclose(model.fit(X, X[:, 1]).predict(queries), model.predict(QUERIES))
    assert_allclose(before, expected)


def test_a_bad_row_is_named_by_its_place_in_the_whole():
    spoilt = QUERIES.copy()
    spoilt[30, 1] = np.inf
    answer = nearkin.KNeighborsClassifier().fit(X, LABELS).predict(da.from_array(spoilt, CHUNKS))
    with pytest.raises(ValueError, match="row 30, column 1"):
        answer.compute()
