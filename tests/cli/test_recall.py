import math
import re
from unittest import mock

import numpy as np
import pytest

from nearkin.search.engines import approximation
from nearkin.search.engines.probing import InvertedFile


@pytest.fixture
def embeddings(run, monkeypatch):
    """Made-up rows.npy and labels.npy, few enough that an exact search would be chosen."""
    monkeypatch.setattr(approximation, "LEAST_SCANNING", 0)
    monkeypatch.setattr(approximation, "WORTHWHILE", math.inf)
    rows = np.random.default_rng(0).normal(size=(5000, 32)) * 0.85 ** np.arange(32)
    np.save("rows.npy", rows.astype(np.float32))
    np.save("labels.npy", (rows[:, 0] > 0).astype(int))


def test_fit_says_what_recall_it_measured(run, embeddings):
    said = run("fit rows.npy --labels labels.npy -k 5 --recall 0.7").err
    assert re.search(r"finds: 0\.[78]\d\d of the nearest rows", said)
    run("fit rows.npy --labels labels.npy --recall 95", fails="--recall must be above 0")


def test_neighbours(run, embeddings):
    found, true = (
        {(row["query"], row["distance"]) for row in run(f"neighbours rows.npy --brief{more}").rows}
        for more in (" --recall 0.7", "")
    )
    assert 0.7 <= len(found & true) / len(true) < 0.9


def test_audit_finds_a_near_copy_approximately(run, embeddings):
    rows = np.load("rows.npy")
    np.save("rows.npy", np.vstack([rows, rows[7] + np.float32(1e-3)]))
    with mock.patch.object(InvertedFile, "build", side_effect=InvertedFile.build) as built:
        found = run("audit rows.npy --recall 0.9").rows
    assert built.call_count == 2  # For duplicates, and for outliers.
    assert [(it["row"], it["other_row"]) for it in found if it["other_row"]] == [("5001", "8")]
