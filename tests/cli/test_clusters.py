import numpy as np
import polars as pl
import pytest


@pytest.fixture
def shoppers(write):
    """Three made-up kinds of shopper: 60, 40 and 20 rows."""
    random, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 40, 20])
    columns = {
        "id": np.arange(1, 121),
        "age": random.normal(np.array([25, 45, 70])[kind], 2).round(),
        "spend": random.normal(np.array([200, 900, 400])[kind], 30).round(2),
        "town": np.array(["Leeds", "York", "=Hull"])[kind],
    }
    return write("shoppers.csv", columns)


def test_it_shows_both_curves_the_pick_and_the_clusters(run, shoppers):
    ran = run("clusters shoppers.csv")
    for part in "elbow at 3", "highest at 3", "k = 3", "not the k of kNN", "100% Leeds":
        assert part in ran.out
    assert "'id'" in ran.err


def test_json_has_sizes_and_typical_values_in_the_users_units(run, shoppers):
    facts = run("clusters shoppers.csv --json").facts
    assert (facts["k"], facts["elbow"], facts["silhouette"]) == (3, 3, 3)
    assert facts["curves"]["ks"] == list(range(1, 11))
    assert [cluster["n_rows"] for cluster in facts["clusters"]] == [60, 40, 20]
    assert facts["clusters"][1]["typical"] == {
        "age": pytest.approx(45, abs=1),
        "spend": pytest.approx(900, abs=15),
        "town": "York",
    }


def test_each_row_is_written_with_its_cluster(run, shoppers):
    run("clusters shoppers.csv -o out.csv --report page.html")
    written = pl.read_csv("out.csv")
    assert written["cluster"].to_list() == [1] * 60 + [2] * 40 + [3] * 20
    assert written["id"].to_list() == list(range(1, 121))
    assert written["town"][-1] == "'=Hull"
    assert {row["cluster"] for row in run("clusters shoppers.csv -o - --k 2").rows} == {"1", "2"}


def test_the_page_does_not_tell_the_tables_folder(run, shoppers, tmp_path):
    run("clusters --report page.html", str(tmp_path / "shoppers.csv"))
    assert tmp_path.name not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_noise_is_not_split_unless_asked(run, write):
    write("noise.csv", dict(zip("xy", np.random.default_rng(0).random((2, 300)), strict=True)))
    ran = run("clusters noise.csv -o out.csv")
    assert "No clear count" in ran.out
    assert "--k" in ran.err
    assert set(pl.read_csv("out.csv")["cluster"]) == {1}
    facts = run("clusters noise.csv --k 12 --json").facts
    assert (facts["k"], facts["k_given"], len(facts["clusters"])) == (None, 12, 12)


def test_the_usual_counts_stop_at_the_distinct_rows(run, write):
    write("few.csv", {"x": [1.5, 4.0, 9.5] * 10})
    ran = run("clusters few.csv --json")
    assert (ran.facts["k"], ran.facts["curves"]["ks"]) == (3, [1, 2, 3])
    assert "Only 3 rows are distinct" in ran.err
    run("clusters few.csv --max-k 5", fails="3 distinct rows, too few for 5")


def test_embeddings_are_not_scaled_and_their_labels_are_not_measured(run, write):
    kind = np.arange(90) % 3
    np.save("e.npy", 9 * np.eye(8)[kind] + np.random.default_rng(0).normal(size=(90, 8)))
    write("labels.txt", "\n".join("ab"[row % 2] for row in range(90)))
    facts = run("clusters e.npy --labels labels.txt -o out.csv --json").facts
    assert (facts["k"], facts["scaled"], len(facts["features"])) == (3, False, 8)
    assert pl.read_csv("out.csv").columns == ["cluster", "label"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o shoppers.csv", "also an input"),
        ("--report shoppers.csv", "also an input"),
        ("--max-k 1", "--max-k must be from 2"),
        ("--k 0", "--k must be from 1"),
        ("-o - --json", "both need standard output"),
    ],
)
def test_bad_options_are_refused(run, shoppers, options, message):
    run(f"clusters shoppers.csv {options}", fails=message)


def test_the_demo_finds_four_blobs(run, tmp_path):
    ran = run("demo blobs -o blobs.csv --report blobs.html")
    assert "Both methods agree" in ran.out
    assert "k = 4" in ran.out
    assert "4 clusters" in (tmp_path / "blobs.html").read_text(encoding="utf-8")
    assert run("clusters blobs.csv --json").facts["k"] == 4


def test_the_typical_time_of_a_cluster_can_be_midnight(run, write):
    hours = [23, 23, 0, 1, 1] * 8 + [11, 12, 13] * 10
    write("calls.csv", {"at": [f"{hour:02}:{row % 30:02}" for row, hour in enumerate(hours)]})
    clusters = run("clusters calls.csv --k 2 --json").facts["clusters"]
    assert [cluster["shown"]["at"][:2] for cluster in clusters] == ["00", "12"]
