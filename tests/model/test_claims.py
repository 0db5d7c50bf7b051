"""What a default fit claims holds on new entities, later days and rows with blanks."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm

from nearkin import AutoKNNRegressor, InputError, TableModel, evaluate, load, save, summarise


def plain(table, **options):
    return TableModel("y", model="plain", **options).fit(table)


def covered(model, rows):
    return evaluate(model, rows, coverage=0.9)["coverage"]["reached"]


def patients(first, n, seed):
    """Three to five visits each. Most of the target is the patient's own."""
    r = np.random.default_rng(seed)
    own = pd.DataFrame(
        {
            "patient_id": first + 3 * np.arange(n),
            "height": r.normal(170, 9, n).round(),
            "age": r.integers(20, 90, n),
            "town": r.choice(list("ABCDEF"), n),
        }
    )
    own["y"] = own.age / 20 + r.permutation(norm.ppf((np.arange(n) + 0.5) / n))
    visits = own.loc[own.index.repeat(r.integers(3, 6, n))].reset_index(drop=True)
    noise = r.normal(size=(2, len(visits)))
    return visits.assign(pulse=noise[0], y=visits.y + 0.1 * noise[1])


@pytest.mark.parametrize("dropped", [[], ["patient_id"]])
def test_new_and_known_patients_each_get_their_own_model(dropped, tmp_path):
    rows, new = (t.drop(columns=dropped) for t in (patients(0, 300, 0), patients(1, 500, 1)))
    save(plain(rows), tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    first, second = summarise(model)["results"]
    assert (first["kind"], second["kind"]) == ("groups", "rows")
    real = evaluate(model, new)["scores"]["rmse"]
    assert first["scores"]["rmse"] == pytest.approx(real, rel=0.1)
    assert 0.85 < covered(model, new) < 0.95

    again = rows[::7].assign(pulse=rows.pulse[::7] + 0.01)
    both = pd.concat([new[:100], again]).sample(frac=1, random_state=0)
    answers, is_known = model.answer(both, coverage=0.9), both.y.isin(again.y).to_numpy()
    errors, widths = np.abs(answers.predictions - both.y), np.diff(answers.intervals)
    assert errors[is_known].mean() < errors[~is_known].mean() / 2
    assert np.median(widths[is_known]) < np.median(widths[~is_known]) / 1.5
    assert [each.prediction for each in model.explain(both[:9])] == [*answers.predictions[:9]]
    assert np.array_equal(
        model.predict(new.drop(columns="patient_id", errors="ignore")), model.predict(new)
    )


def test_entities_are_found_in_any_order_of_rows_and_columns():
    rows = patients(0, 200, 0).drop(columns="patient_id")
    turned = rows.iloc[::-1, ::-1]
    assert summarise(plain(turned))["score"] == pytest.approx(summarise(plain(rows))["score"])


def test_categories_with_a_parent_are_no_entities():
    r = np.random.default_rng(0)
    town = r.integers(30, size=1500)
    table = {"town": [f"t{t}" for t in town], "county": [f"c{t // 5}" for t in town]}
    table |= {"size": r.integers(8, size=1500), "y": r.normal(size=30)[town] + r.normal(size=1500)}
    assert summarise(plain(table))["results"][0]["kind"] == "rows"


def test_near_copies_of_embeddings_are_left_out_together_but_small_classes_are_not():
    r = np.random.default_rng(0)
    original = np.arange(200).repeat(4)
    vectors = list(r.normal(size=(200, 32))[original] + r.normal(0, 0.2, (800, 32)))
    first, second = summarise(plain(pd.DataFrame({"v": vectors, "y": original % 2})))["results"]
    assert (first["kind"], first["score"] < 0.6, second["score"] > 0.95) == ("copies", True, True)
    assert summarise(plain(pd.DataFrame({"v": vectors, "y": original})))["score"] > 0.95


@pytest.fixture
def noise():
    r = np.random.default_rng(0)
    table = pd.DataFrame(r.normal(size=(300, 5)).round(3), columns=list("abcde"))
    return table.assign(y=r.choice(["no", "yes"], 300))


def test_the_target_under_other_names_is_left_out(noise):
    table = noise.assign(flag=(noise.y == "no").astype(int))
    model = plain(table)
    assert "flag" not in model.encoder_.used_
    assert "'flag' is left out: it is the target written another way" in model.notices_[0]
    assert summarise(model)["score"] < 0.6 < 0.95 < summarise(plain(table, use="flag"))["score"]
    cents = noise.assign(y=noise.a.abs(), a=noise.a.abs() * 100)
    assert plain(cents).encoder_.used_ == list("bcde")


def test_a_column_that_decides_by_being_blank_stays_and_is_named(noise):
    reasons = np.random.default_rng(1).choice(["price", "moved", "other"], 300)
    summary = summarise(plain(noise.assign(reason=np.where(noise.y == "yes", reasons, None))))
    assert "reason" in summary["features"]
    assert summary["cautions"][0].startswith("'reason' nearly decides the target alone")
    assert float(summary["cautions"][0].split("accuracy is ")[1].split("%")[0]) < 62


def test_oversampling_is_named(noise):
    rare = noise[:25].drop(columns="y").to_numpy()
    r = np.random.default_rng(0)
    starts, steps = r.integers(12, size=200), r.random((200, 1))
    made = pd.DataFrame(
        rare[starts] * steps + rare[starts + 12] * (1 - steps), columns=list("abcde")
    )
    table = pd.concat([noise.assign(y="no"), made.assign(y="yes")])
    assert "'yes' lie on straight lines" in summarise(plain(table))["cautions"][0]
    assert not any("straight" in caution for caution in summarise(plain(noise))["cautions"])


def test_test_rows_that_repeat_training_rows_are_scored_apart(noise):
    result = evaluate(plain(noise[:200], k=1), noise[120:])
    assert (result["n_rows"], result["repeats"]) == (100, {"n_rows": 80, "measured": 1})
    assert result["score"] < 0.65


def test_new_groups_may_repeat_training_rows_by_chance():
    r = np.random.default_rng(0)
    chick, day = np.divmod(np.arange(300), 10)
    rows = pd.DataFrame({"chick": chick, "day": day, "y": day + r.normal(size=30)[chick]})
    test = plain(rows[:200], groups="chick").test(rows[200:])
    assert len(test.held_out.rows) == 100
    assert "by chance" in test.notices[0]


def test_a_blank_makes_no_row_unfamiliar():
    side = np.arange(200) % 2
    a, b, c, d = np.random.default_rng(0).normal(side, 0.01, (4, 200))
    model = plain({"a": a, "b": b, "c": c, "d": d, "y": a + b**2})
    asked = {"a": [1, 1, 90], "b": [1, 0, 1], "c": [None] * 3, "d": [None] * 3}
    first, mixed, beyond = model.answer(asked).unfamiliar
    assert (first, beyond) == (None, "a")
    assert mixed in ("a", "b")


@pytest.mark.parametrize("use", [(), "day"])
def test_the_time_is_no_part_of_an_embedding_unless_asked(use):
    y = np.arange(100) % 2
    vectors = np.random.default_rng(0).normal(y[:, None], size=(100, 16)).tolist()
    day = pd.date_range("2020-01-01", periods=100)
    rows = pl.DataFrame({"v": vectors, "day": day.to_numpy(), "y": y})
    model = plain(rows, time="day", use=use)
    assert ("day" in model.encoder_.used_) == bool(use)
    assert summarise(model)["results"][0]["kind"] == "forward"
    assert model.remove(99).answer(rows[:4], coverage=0.8).sets.shape == (4, 2)


def test_no_rows_to_ask_about(noise):
    model = plain(noise, k=3)
    assert model.explain(noise[:0]) == []
    with pytest.raises(InputError, match="no rows"):
        model.predict(noise[:0])


def drifting(n=1100):
    r = np.random.default_rng(0)
    x = r.normal(size=n)
    return pd.DataFrame(
        {"x": x, "t": np.arange(n), "y": x + np.arange(n) / 100 + r.normal(0, 1, n)}
    )


@pytest.mark.parametrize("options", [{"time": "t"}, {"time": "t", "k": 1}, {}])
def test_intervals_cover_later_days(options):
    table = drifting()
    if not options:
        table["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.t, "D")
    model = plain(table[:1000], **options)
    assert 0.85 <= covered(model, table[1000:]) <= 0.99
    assert not model.answer(table[1000:]).unfamiliar.any()
    late = table[-1:].assign(t=table.t.max() + (table.t[300] - table.t[0]))
    assert model.answer(late).unfamiliar.tolist() == ["t"]


def test_the_forward_baseline_sees_only_earlier_rows():
    table = drifting(1000)
    earlier = [table.y[: row // 100 * 100].mean() for row in range(500, 1000)]
    baseline = summarise(plain(table, time="t"))["results"][0]["baseline"]
    assert baseline["rmse"] == pytest.approx(np.sqrt(np.mean((table.y[500:] - earlier) ** 2)))


def test_an_automatic_estimator_takes_time():
    table = drifting(300)
    model = AutoKNNRegressor(n_neighbors=10).fit(table[["x"]], table.y, time=table.t)
    assert model.left_out_rows_.tolist() == list(range(150, 300))


@pytest.mark.parametrize("name", ["date of birth", "d"])
def test_a_birth_date_is_no_clock(name):
    r = np.random.default_rng(0)
    days = r.integers(-10_000, 12_000, 400)
    table = {name: days.astype("M8[D]"), "bmi": r.normal(25, 3, 400), "y": days < -3000}
    (result,) = summarise(plain(table))["results"]
    assert (result["kind"], result["score"] > 0.93) == ("rows", True)


@pytest.mark.parametrize("classes", [False, True])
def test_blanks_widen_the_answers_as_far_as_they_cost(classes):
    r = np.random.default_rng(0)
    table = pd.DataFrame(r.normal(size=(2500, 3)), columns=["a", "b", "useless"])
    table["y"] = 3 * table.a + table.b + r.normal(0, 0.3, 2500)
    table["y"] = np.digitize(table.y, [-1.5, 1.5]) if classes else table.y
    model, new = plain(table[:1000]), table[1000:]
    for blank in ["a"], ["a", "b"], ["useless"]:
        assert covered(model, new.assign(**dict.fromkeys(blank, np.nan))) >= 0.87
    lacking = new.assign(a=np.nan, useless=np.nan)
    (notice,) = model.answer(lacking).notices
    assert notice.startswith("'a' matters")
    if not classes:
        assert covered(model, lacking) <= 0.94
        alone = model.answer(lacking[5:6], coverage=0.9).intervals
        assert np.array_equal(alone, model.answer(lacking, coverage=0.9).intervals[5:6])


def test_intervals_of_prices_lean_and_stay_positive():
    r = np.random.default_rng(0)
    x = r.normal(size=3000)
    table = pd.DataFrame({"x": x, "y": np.exp(x + r.normal(0, 0.6, 3000))})
    model = plain(table[:1000])
    answers = model.answer(table[1000:], coverage=0.9)
    below, above = np.abs(answers.intervals.T - answers.predictions)
    assert (answers.intervals >= 0).all()
    assert (above > below).all()
    assert 0.87 <= covered(model, table[1000:]) <= 0.93


@pytest.fixture(scope="module")
def buyers():
    r = np.random.default_rng(0)
    table = pd.DataFrame(r.normal(size=(8000, 3)), columns=list("abc"))
    buys = r.random(8000) < 1 / (1 + np.exp(3 - 0.8 * table.a))
    return table.assign(y=np.where(buys, "buys", "does not"))


@pytest.mark.parametrize("balanced", [False, True])
def test_a_rare_class_is_covered_and_not_accused(buyers, balanced):
    model = plain(buyers[:3000], k=150, balanced=balanced)
    coverage = evaluate(model, buyers[3000:], coverage=0.9)["coverage"]
    assert min(coverage["by_class"]) >= 0.85
    assert coverage["size"] < 1.95
    assert np.sum(model.y_[model.suspects().rows] == 0) < 0.1 * np.sum(model.y_ == 0)


def test_every_score_is_about_the_rarer_class(buyers):
    model = plain(buyers[:3000], scoring="average_precision")
    summary, result = summarise(model), evaluate(model, buyers[3000:])
    assert summary["positive"] == result["positive"] == "buys"
    ranking = summary["results"][0]["probabilities"]
    assert summary["score"] == pytest.approx(ranking["average_precision"])
    assert 1 - min(summary["curve"]["left_out"]) < 0.3
    assert result["score"] == pytest.approx(result["probabilities"]["average_precision"])

    step = result["probabilities"]["thresholds"][2]
    barred = evaluate(model, buyers[3000:], thresholds={"buys": step["at_least"]})
    assert barred["method"].endswith(f"a threshold of {step['at_least']} for buys")
    scores = barred["scores"]
    assert (scores["precision"][0], scores["recall"][0]) == (step["precision"], step["recall"])
