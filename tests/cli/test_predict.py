from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import nearkin
from nearkin import TableModel

ASK = "--set height=170 --set weight=68 --set town=York"


@pytest.fixture
def model(run, people):
    run("fit people.csv --target size --model plain --k 7 -o m.npz")
    return nearkin.load("m.npz")


def probabilities(rows):
    return np.array([[float(row[f"p_{label}"]) for label in "LMS"] for row in rows])


def test_predictions_come_in_input_order_whatever_the_columns_order(run, write, people, model):
    _, later = people
    write("turned.csv", {name: later[name][::-1] for name in ("town", "weight", "id", "height")})
    rows = run("predict m.npz turned.csv --keep id").rows
    assert list(rows[0]) == ["id", "prediction", "p_L", "p_M", "p_S", "unfamiliar"]
    assert [int(row["id"]) for row in rows] == later["id"][::-1].tolist()
    assert [row["prediction"] for row in rows] == model.predict(later)[::-1].tolist()
    np.testing.assert_array_equal(probabilities(rows), model.predict_proba(later)[::-1])


def test_brief_writes_only_the_kept_column_and_the_target(run, model):
    assert run("predict m.npz later.csv --keep id --brief -o out.csv").out == ""
    header, *lines = Path("out.csv").read_text().splitlines()
    assert (header, len(lines)) == ("id,size", 60)


def test_labels_stay_as_typed_and_formulas_stay_text(run, write):
    labels = ["-1", "007", "=1+1", "@x", "+", "-2+cmd", "NA"]
    write(
        "t.csv",
        {"x": np.repeat(np.arange(7), 2) + np.tile([0.1, 0.2], 7), "=y": np.repeat(labels, 2)},
    )
    run("fit t.csv --target last --k 1 --no-scale --use x -o m.npz")
    lines = run("predict m.npz t.csv --brief").out.splitlines()
    assert lines[::2] == ["'=y", "-1", "007", "'=1+1", "'@x", "+", "'-2+cmd", "NA"]


def test_a_threshold_moves_the_decision_and_not_the_probabilities(run, model):
    usual = run("predict m.npz later.csv").rows
    for bar in (0.1, 0.9):
        moved = run(f"predict m.npz later.csv --threshold L={bar}").rows
        np.testing.assert_array_equal(probabilities(moved), probabilities(usual))
        assert [r["prediction"] == "L" for r in moved] == [float(r["p_L"]) >= bar for r in usual]
        assert [r["prediction"] for r in moved] != [r["prediction"] for r in usual]


def test_a_threshold_names_any_label(run, write):
    write("t.csv", {"x": np.arange(30) ** 1.5, "y": np.repeat(["-1", "<=50K", "z"], 10)})
    run("fit t.csv --target y --k 3 --no-scale -o m.npz")
    ran = run("predict m.npz --set x=30 --threshold -1=0.9 --threshold <=50K=0.3 --brief")
    assert ran.rows == [{"y": "<=50K"}]


def test_unsure_rows_are_marked(run, model):
    rows = run("predict m.npz later.csv --unsure-below 0.8").rows
    unsure = [row["unsure"] == "true" for row in rows]
    assert unsure == (probabilities(rows).max(axis=1) < 0.8).tolist()
    assert 0 < sum(unsure) < 60


def test_a_value_in_other_units_is_unfamiliar(run, model):
    assert run(f"predict m.npz {ASK}").rows[0]["unfamiliar"] == ""
    ran = run(f"predict m.npz {ASK.replace('68', '68000')}")
    assert ran.rows[0]["unfamiliar"] == "weight"
    assert "'weight'" in ran.err


@pytest.mark.parametrize("name", ["auto", "plain"])
def test_intervals_and_sets_cover_what_they_promise(run, write, name):
    random = np.random.default_rng(0)
    for file in ("train.csv", "new.csv"):
        x = random.random(700)
        y = x + x * random.normal(0, 0.3, 700)
        write(file, {"x": x, "y": y, "band": np.array(list("abc"))[np.digitize(y, [0.3, 0.6])]})
    run(f"fit train.csv --target y --ignore band --model {name} -o m.npz")
    rows = run("predict m.npz new.csv --coverage 0.9").rows
    lower, upper = (np.array([float(row[end]) for row in rows]) for end in ("lower", "upper"))
    assert 0.86 < np.mean((lower <= y) & (y <= upper)) < 0.94
    assert (upper - lower)[x > 0.8].mean() > 1.5 * (upper - lower)[x < 0.2].mean()
    run(f"fit train.csv --target band --ignore y --model {name} -o m.npz")
    rows = run("predict m.npz new.csv --coverage 0.9 --keep band").rows
    assert 0.86 < np.mean([row["band"] in row["set"].split("|") for row in rows]) < 0.97


def test_evaluate_agrees_with_scikit_learn(run, people, model):
    truth, given = people[1]["size"], model.predict_proba(people[1])
    facts = run("evaluate m.npz later.csv --json").facts
    ranking, one_hot = facts["probabilities"], truth[:, None] == model.classes_
    assert facts["score"] == metrics.accuracy_score(truth, model.predict(people[1]))
    assert ranking["log_loss"] == pytest.approx(metrics.log_loss(truth, given))
    assert ranking["brier"] == pytest.approx(metrics.brier_score_loss(truth, given))
    assert ranking["roc_auc"] == pytest.approx(metrics.roc_auc_score(one_hot, given))
    assert ranking["average_precision"] == pytest.approx(
        metrics.average_precision_score(one_hot, given)
    )
    step, sure = ranking["answered"][3], given.max(axis=1) >= 0.8
    assert step["share"] == sure.mean()
    assert step["accuracy"] == np.mean((model.predict(people[1]) == truth)[sure])
    assert "rows answered" in run("evaluate m.npz later.csv").out
    assert "training rows" in run("evaluate m.npz people.csv").err


@pytest.mark.parametrize("name", ["plain", "bayes"])
def test_a_class_with_no_vote_is_not_in_the_top(run, people, name):
    run(f"fit people.csv --target size --model {name} --k 1 -o m.npz")
    facts = run("evaluate m.npz later.csv --top 3 --json").facts
    assert facts["top"]["accuracy"] == facts["scores"]["accuracy"] < 1


def test_labels_spelt_another_way_never_score_nothing(run, write, people, model):
    write("dotted.csv", people[1] | {"size": np.char.add(people[1]["size"], ".")})
    ran = run("evaluate m.npz dotted.csv --json")
    assert ran.facts["score"] == run("evaluate m.npz later.csv --json").facts["score"]
    assert "'L.' as 'L'" in ran.err


@pytest.mark.parametrize("name", ["auto", "plain", "bayes"])
def test_an_explanation_gives_back_the_prediction(run, people, name):
    run(f"fit people.csv --target size --model {name} -o m.npz")
    facts = run("explain m.npz later.csv --row 5 --json").facts
    predicted = run("predict m.npz later.csv").rows[4]
    lines = Path("people.csv").read_text().splitlines()
    vote = dict.fromkeys("LMS", 0.0)
    for neighbour in facts["neighbours"]:
        vote[neighbour["target"]] += neighbour["share"]
        typed = [*neighbour["cells"].values(), neighbour["target"]]
        assert lines[neighbour["line"] - 1].split(",")[1:] == typed
    assert facts["steps"][0]["value"] == pytest.approx(vote)
    assert facts["steps"][-1]["value"] == pytest.approx(
        {c: float(predicted[f"p_{c}"]) for c in vote}
    )
    assert facts["prediction"] == predicted["prediction"]
    assert sum(facts["differences"].values()) == pytest.approx(1)
    assert "differs" in run(f"explain m.npz {ASK}").out


def test_neighbours_need_no_target(run, write):
    write("t.csv", {"name": list("abcd"), "x": [0.5, 1.5, 3.5, 7.5]})
    rows = run("neighbours t.csv --k 2 --ignore name --no-scale --keep name").rows
    assert "".join(row["query_name"] + row["name"] for row in rows) == "abacbabccbcadcdb"
    assert [float(row["distance"]) for row in rows] == [1, 3, 1, 2, 2, 3, 4, 6]
    write("q.csv", "x\n7.0\n0.0\n")
    rows = run("neighbours t.csv q.csv --k 1 --ignore name --brief").rows
    assert [(row["query"], row["neighbour"]) for row in rows] == [("1", "4"), ("2", "1")]
    assert run("neighbours t.csv --set x=3 --k 1 --ignore name").rows[0]["name"] == "c"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.npz", "either a file"),
        ("predict later.csv m.npz", "not a nearkin model"),
        ("predict none.npz later.csv", "none.npz"),
        ("predict m.npz short.csv", "no column 'weight'"),
        ("predict m.npz later.csv --keep ids", "Did you mean 'id'?"),
        ("predict m.npz later.csv -o m.npz", "also an input"),
        ("predict m.npz later.csv --threshold XL=0.2", "'XL' is not a class"),
        ("predict m.npz later.csv --threshold L=20", "up to 1"),
        ("predict m.npz later.csv --threshold L", "CLASS=P"),
        ("predict m.npz later.csv --coverage 90", "between 0 and 1"),
        ("predict m.npz --set height=170", "'weight', 'town'"),
        (f"predict m.npz {ASK.replace('170', 'tall')}", "'tall' is not a number"),
        ("evaluate m.npz short.csv", "no column 'size'"),
        ("explain m.npz later.csv", "--row"),
        ("explain m.npz later.csv --row 61", "1 to 60"),
        ("neighbours later.csv --k 60", "from 1 to 59"),
    ],
)
def test_bad_input_gets_one_message(run, write, model, line, message):
    write("short.csv", "height,town\n170.5,York\n")
    assert run(line, fails=message).out == ""


def test_a_failed_prediction_leaves_the_old_output(run, write, model):
    write("out.csv", "old")
    write("bad.csv", "height,weight,town\n170,68,York\ntall,68,York\n")
    run("predict m.npz bad.csv -o out.csv", fails="line 3")
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_many_classes_are_answered_in_pieces_to_the_same_result(run, people, monkeypatch):
    run("fit people.csv --target size --model plain -o m.npz")
    whole, sizes, answer = run("predict m.npz later.csv --keep id").out, [], TableModel.answer
    monkeypatch.setattr("nearkin.cli.predict.BATCH_PROBABILITIES", 3 * 25)
    monkeypatch.setattr(
        TableModel, "answer", lambda m, rows, **k: sizes.append(len(rows)) or answer(m, rows, **k)
    )
    assert run("predict m.npz later.csv --keep id").out == whole
    assert sizes == [25, 25, 10]
