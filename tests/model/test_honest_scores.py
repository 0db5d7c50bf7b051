"""Leaving out one row misleads with copies, groups and time. The first score never does."""

import numpy as np
import pytest

from nearkin import TableModel, summarise


def results(table, **options):
    summary = summarise(TableModel("y", **{"model": "plain"} | options).fit(table))
    assert summary["score"] == summary["results"][0]["score"]
    assert len({result["question"] for result in summary["results"]}) == len(summary["results"])
    return {result["kind"]: result["score"] for result in summary["results"]}


def columns(X):
    return {f"x{j}": column for j, column in enumerate(X.T)}


def walk(n=600, ahead=15):
    """Prices that wander at random, and whether the first will be higher some days on."""
    prices = np.random.default_rng(1).normal(size=(n + ahead, 4)).cumsum(axis=0)
    return columns(prices[:n]) | {"y": np.where(prices[ahead:, 0] > prices[:n, 0], "up", "down")}


def days(n):
    return (np.datetime64("2020-01-01") + np.arange(n)).astype(str)


@pytest.mark.parametrize("model", ["auto", "plain", "bayes"])
def test_copies_are_left_out_together(model):
    random = np.random.default_rng(0)
    rows = random.permutation(600) % 200
    table = columns(random.normal(size=(200, 3))[rows]) | {"y": random.integers(2, size=200)[rows]}
    scores = results(table, model=model)
    assert list(scores) == ["copies", "rows"]
    assert scores["copies"] < 0.62
    assert results(table, model=model, k=2)["rows"] > 0.9


def test_chance_repeats_are_not_copies():
    bits = np.random.default_rng(0).integers(2, size=(200, 2))
    assert results(columns(bits) | {"y": bits[:, 0] ^ bits[:, 1]}) == {"rows": 1}


@pytest.mark.parametrize("model", ["auto", "plain"])
def test_groups_are_left_out_whole_and_are_no_feature(model):
    random = np.random.default_rng(0)
    speaker = random.permutation(400) % 40
    X = random.normal(size=(40, 5))[speaker] + random.normal(0, 0.05, (400, 5))
    table = columns(X) | {"speaker": speaker, "y": speaker % 2}
    scores = results(table, groups="speaker", model=model, k=3)
    assert scores["groups"] < 0.7 < 0.95 < scores["rows"]
    assert "speaker" not in TableModel("y", groups="speaker", k=3).fit(table).encoder_.used_


@pytest.mark.parametrize("model", ["auto", "plain", "bayes"])
def test_a_dated_walk_is_validated_forward_in_any_row_order(model):
    shuffle = np.random.default_rng(0).permutation(600)
    table = {name: cells[shuffle] for name, cells in (walk() | {"day": days(600)}).items()}
    scores = results(table, model=model)
    assert list(scores) == ["forward", "rows"]
    assert scores["forward"] < 0.65 < scores["rows"]


@pytest.mark.parametrize("model", ["auto", "plain"])
@pytest.mark.parametrize("role", [{"id": "day"}, {"keep": ["day"]}])
def test_a_date_that_is_only_shown_is_still_the_clock(model, role):
    shuffle = np.random.default_rng(0).permutation(600)
    table = {name: cells[shuffle] for name, cells in (walk() | {"day": days(600)}).items()}
    scores = results(table, model=model, **role)
    assert list(scores) == ["forward", "rows"]
    assert scores["forward"] < 0.65 < scores["rows"]


def test_a_walk_is_noticed_behind_noisy_columns():
    table = columns(np.random.default_rng(0).normal(size=(600, 8))) | {"day": days(600)}
    assert next(iter(results(table | {"price": walk()["x0"], "y": walk()["y"]}))) == "forward"


def test_the_order_of_the_file_only_adds_the_forward_score():
    scores = results(walk())
    assert list(scores) == ["rows", "forward"]
    assert scores["forward"] < 0.65 < scores["rows"]


def test_a_date_that_means_nothing_and_a_sorted_file_change_nothing():
    X = np.random.default_rng(0).normal(size=(600, 2))
    assert list(results(columns(X) | {"day": days(600), "y": X[:, 0] > 0})) == ["rows"]
    x = np.sort(X[:, 0])
    assert list(results({"x": x, "y": x > 0})) == list(results({"x": x, "y": x**3})) == ["rows"]


def test_forward_rows_never_see_their_own_time_or_later():
    time = np.random.default_rng(0).permutation(300) // 30
    table = {"x": time + np.linspace(0, 0.01, 300), "time": time, "y": time + 0.5}
    model = TableModel("y", model="plain", time="time").fit(table)
    held_out = model.evaluation_.held_out[0]
    np.testing.assert_array_equal(np.sort(held_out.rows), np.flatnonzero(time >= 5))
    np.testing.assert_allclose(held_out.values, held_out.truth - 1)


@pytest.mark.parametrize("model", ["auto", "plain", "bayes"])
def test_classes_that_appear_late_count_as_misses(model):
    x = np.random.default_rng(0).normal(size=100)
    table = {"x": x, "t": np.arange(100), "y": np.repeat(list("cab"), [50, 40, 10])}
    held_out = TableModel("y", model=model, time="t").fit(table).evaluation_.held_out[0]
    assert (held_out.predicted[:10] == 2).all()
    assert not held_out.values[:, 1].any()


def test_one_group_or_one_time_is_refused():
    table = {"x": np.arange(9.0) ** 2, "same": [1] * 9, "y": list("abc") * 3}
    for role in ("groups", "time"):
        with pytest.raises(ValueError, match=f"{role} needs"):
            TableModel("y", **{role: "same"}).fit(table)


def test_finding_a_rare_class_beats_the_usual_answer_and_noise_does_not():
    x = np.random.default_rng(0).normal(size=(2, 8000))
    x[0, :3500] = 0  # one large group of copies, which widens the score's range
    rare = (x[0] + 0.3 * x[1]) > 1.8
    for y, useless in (rare, False), (x[1] > 2, True):
        table = {f"x{power}": x[0] ** power for power in (1, 3, 5)} | {"y": y}
        model = TableModel("y", model="plain", k=15).fit(table)
        assert any("not clearly better" in line for line in summarise(model)["cautions"]) == useless
