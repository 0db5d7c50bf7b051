import gzip
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def vectors(run):
    random = np.random.default_rng(0)
    y = random.choice(4, 130, p=[0.5, 0.3, 0.15, 0.05])
    X = random.normal(size=(4, 16))[y] + 1.5 * random.normal(size=(130, 16))
    y[-1] = 9  # a class that training lacks
    for name, rows in {"train": slice(90), "test": slice(90, None)}.items():
        np.savez(name, X=X[rows], label=y[rows])
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    return 1 - unit[90:] @ unit[:90].T, y[:90], y[90:]


def test_the_retrieval_measures_are_those_of_their_definitions(run, vectors, monkeypatch):
    distances, y, truth = vectors
    expected = []
    for row, label in zip(distances[:-1], truth, strict=False):
        hits = (y[row.argsort()] == label)[: np.sum(y == label)]
        at_hits = [hits[: place + 1].mean() for place in np.flatnonzero(hits)]
        expected.append([hits[0], hits.mean(), sum(at_hits) / len(hits), 39, 39])
    fitted = run("fit train.npz --target label --test test.npz --top 2 --json -o m.npz").facts
    monkeypatch.setattr("nearkin.evaluation.retrieval.BATCH_NEIGHBOURS", 300)
    facts = run("evaluate m.npz test.npz --top 2 --json").facts
    assert list(facts["retrieval"].values()) == pytest.approx(np.mean(expected, axis=0))
    assert fitted["test"]["top"] == facts["top"]
    monkeypatch.setattr("nearkin.evaluation.retrieval.MOST_NEIGHBOURS", 1)
    monkeypatch.setattr("nearkin.evaluation.retrieval.FEWEST_QUERIES", 20)
    assert "(on a sample of 20)" in run("evaluate m.npz test.npz").out
    run("fit train.npz --target label --top 2", fails="add --test")


def test_neighbours_within_a_distance_as_csv_and_as_arrays(run, vectors):
    nearest, distances = vectors[0].argsort()[:, :4], np.sort(vectors[0])[:, :4]
    near, line = distances <= 0.4, "neighbours train.npz test.npz -k 4 --max-distance 0.4"
    ran = run(line)
    assert 0 < near.sum() < near.size
    assert [int(row["neighbour"]) - 1 for row in ran.rows] == nearest[near].tolist()
    assert [int(row["query"]) - 1 for row in ran.rows] == near.nonzero()[0].tolist()
    assert f"{near[:, -1].sum()} of 40 queries may have more" in ran.err
    run(f"{line} -o graph.npz")
    with np.load("graph.npz") as graph:
        np.testing.assert_array_equal(graph["rows"], np.where(near, nearest, -1))
        np.testing.assert_allclose(graph["distances"], np.where(near, distances, np.inf))
    run(f"{line} -o out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == ran.out


@pytest.mark.parametrize("line", ["neighbours a.npy", "audit a.csv", "predict m.npz a.csv"])
def test_csv_is_never_put_under_the_name_of_another_format(run, line):
    for name in ("out.npy", "out.XLSX", "out.tsv.gz"):
        run(f"{line} -o {name}", fails="would hold CSV")
    assert not list(Path().iterdir())
