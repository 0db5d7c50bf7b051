"""A model's own neighbours, and each column's part in an answer. The flats are made up."""

import shutil

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.evaluation.attribution import STARTS, attribute, grouped


def flats(n, seed):
    random = np.random.default_rng(seed)
    area, age = random.uniform(30, 130, n).round(1), random.integers(0, 60, n)
    return pl.DataFrame(
        {
            "ref": [f"F{seed}-{at}" for at in range(n)],
            "address": [f"{at} Mill Lane" for at in range(n)],
            "area": area,
            "age": age,
            "noise": random.normal(size=n).round(2),
            "price": (3 * area - 2 * age + 100 + random.normal(0, 3, n)).round(1),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, sold = tmp_path_factory.mktemp("flats"), flats(200, 0)
    sold[3, "price"] = None
    sold.write_csv(folder / "sold.csv")
    flats(6, 1).drop("price").write_csv(folder / "new.csv")
    for name, options in {
        "auto": {"id": "ref", "keep": ["address"]},
        "plain": {"ignore": ["ref", "address"], "model": "plain", "k": 3},
    }.items():
        model = nearkin.TableModel("price", **options).fit(folder / "sold.csv")
        nearkin.save(model, folder / f"{name}.npz")
    return folder


@pytest.fixture(autouse=True)
def files(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)


def test_a_models_neighbours_are_those_that_explain_lists(run):
    rows = run("neighbours auto.npz new.csv").rows
    assert ",".join(rows[0]) == "query,rank,share,distance,ref,address,price,area,age,noise"
    facts = run("explain auto.npz new.csv --id F1-4 --json").facts
    own = [row for row in rows if row["query"] == "F1-4"]
    assert [row["ref"] for row in own] == [n["name"] for n in facts["neighbours"]]
    assert [row["address"] for row in own] == [n["kept"]["address"] for n in facts["neighbours"]]
    vote = sum(float(row["share"]) * float(row["price"]) for row in own)
    assert vote == pytest.approx(facts["steps"][0]["value"])
    assert facts == run("explain auto.npz new.csv --row 5 --json").facts


@pytest.mark.parametrize(("model", "k"), [("auto", 2), ("auto", 199), ("plain", 7)])
def test_k_lists_exactly_so_many(run, model, k):
    voters, rows = (run(f"neighbours {model}.npz new.csv {more}").rows for more in ("", f"-k {k}"))
    for query in {row["query"] for row in voters}:
        voting, own = ([r for r in each if r["query"] == query] for each in (voters, rows))
        assert [row["rank"] for row in own] == [str(rank + 1) for rank in range(k)]
        assert len({row.get("ref") or row["row"] for row in own}) == k
        assert own[: len(voting)] == voting[:k]
        idle = [(float(row["share"]), float(row["distance"])) for row in own[len(voting) :]]
        assert idle == sorted((0, distance) for _, distance in idle)


def test_a_row_has_one_number(run):
    """Row 4 has no target, so row 9 is the model's eighth, and stands on line 10."""
    first = run("explain plain.npz sold.csv --row 9 --json").facts["neighbours"][0]
    assert (first["name"], first["row"], first["line"], first["distance"]) == ("9", 9, 10, 0)
    listed = run("neighbours plain.npz sold.csv -k 1").rows[8]
    assert listed["query"] == listed["row"] == "9"
    others = [row for row in run("neighbours plain.npz -k 3").rows if row["query"] == "9"]
    assert len({"9", *(row["row"] for row in others)}) == 4


def test_the_parts_add_up_and_go_to_the_right_columns(run):
    facts = run("explain auto.npz --set area=120 --set age=50 --set noise=1 --json").facts
    sold = pl.read_csv("sold.csv")
    usual, parts = facts["contributions"].values()
    assert usual == pytest.approx(sold["price"].mean())
    assert usual + sum(parts.values()) == pytest.approx(facts["prediction"], rel=1e-12)
    true = {"area": 3 * (120 - sold["area"].mean()), "age": -2 * (50 - sold["age"].mean())}
    assert parts == pytest.approx(true | {"noise": 0}, abs=8)
    mean, steps = facts["adjustments"].values()
    assert mean == pytest.approx(facts["steps"][0]["value"])
    assert mean + sum(steps.values()) == pytest.approx(facts["prediction"], rel=1e-12)


def test_sampled_parts_are_shapley_values():
    def answer(X):
        return 2 * X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3]

    query, starts = np.array([1.0, 2, 3, 5]), np.zeros((STARTS, 4))
    columns = grouped(np.array([2, 0, 1, 2]), ["b", "c", "a"], {})
    start, parts = attribute(answer, query, starts, 0.0, *columns)
    assert (start, parts) == (0, pytest.approx({"a": 7, "b": 3, "c": 3}))


def test_a_wide_tables_lesser_columns_move_together():
    names = [f"x{at}" for at in range(60)]
    columns = grouped(np.arange(60), names, {"x59": 1})
    _, parts = attribute(lambda X: X.sum(axis=1), np.ones(60), np.zeros((STARTS, 60)), 0, *columns)
    assert (parts["36 other columns"], parts["x59"], len(parts)) == pytest.approx((36, 1, 25))


def test_the_user_picks_the_columns(run):
    shown = run("explain auto.npz new.csv --id F1-0 --show noise --show address").out
    header = next(line for line in shown.splitlines() if "distance" in line)
    assert header.split() == ["ref", "share", "distance", "price", "noise", "address"]
    assert "Why not the usual" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain auto.npz new.csv --id F9", "No row of new.csv"),
        ("explain plain.npz new.csv --id F1-0", "fitted without --id"),
        ("explain auto.npz new.csv --id F1-0 --row 1", "only one"),
        ("explain plain.npz new.csv --row 1 --show address", "--keep address"),
        ("neighbours auto.npz new.csv -k 200", "from 1 to 199"),
        ("neighbours auto.npz new.csv --metric cosine", "its own distance"),
    ],
)
def test_slips(run, line, message):
    run(line, fails=message)
