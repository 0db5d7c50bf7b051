from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale

PLAIN = "fit people.csv --target size --model plain"


def test_scores_are_those_of_refitting_without_each_row(run, people):
    table, _ = people
    facts = run("fit people.csv --target town --use height --ignore size --k 1 --json",
                "--model", "plain", "--scoring", "f1_macro").facts  # fmt: skip
    X, y = scale(np.column_stack([table["height"], table["weight"]])), table["town"]
    predicted = cross_val_predict(KNeighborsClassifier(1), X, y, cv=LeaveOneOut())
    scores = facts["results"][0]["scores"]
    assert (facts["task"], facts["model"], facts["k"]) == ("class", "plain", 1)
    assert (facts["n_rows"], facts["features"]) == (150, ["height", "weight"])
    assert facts["scoring"] == "f1_macro"
    assert facts["score"] == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    expected = metrics.precision_recall_fscore_support(y, predicted)
    np.testing.assert_allclose(
        [scores[key] for key in ("precision", "recall", "f1", "rows")], expected
    )
    matrix = np.zeros((3, 3))
    for true, given, count in facts["results"][0]["confusion"]:
        matrix[true, given] = count
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(y, predicted))


def test_a_number_is_scored_beside_one_neighbour_and_the_mean(run, write):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 2))
    y = X.sum(axis=1) + random.normal(size=80)
    write("n.csv", {"a": X[:, 0], "b": X[:, 1], "y": y})
    facts = run("fit n.csv --target y --k 4 --metric manhattan --weights distance --json").facts

    def left_out(k):
        peer = KNeighborsRegressor(k, metric="manhattan", weights="distance")
        return peer.fit(scale(X), y).predict(None)

    result = facts["results"][0]
    assert (facts["task"], facts["model"]) == ("number", "plain")
    assert facts["score"] == pytest.approx(-metrics.mean_squared_error(y, left_out(4)))
    assert result["scores"]["r2"] == pytest.approx(metrics.r2_score(y, left_out(4)))
    assert result["at_k1"]["mae"] == pytest.approx(metrics.mean_absolute_error(y, left_out(1)))
    assert result["baseline"]["rmse"] == pytest.approx(y.std())
    assert facts["curve"]["left_out"][3] == pytest.approx(result["scores"]["rmse"])


@pytest.mark.parametrize("model", ["auto", "plain", "bayes"])
def test_a_test_file_adds_scores_and_chooses_nothing(run, people, model):
    line = f"fit people.csv --target size --model {model}"
    alone, tested = run(f"{line} --json").facts, run(f"{line} --test later.csv --json").facts
    assert tested["test"]["n_rows"] == 60
    assert tested["test"]["scores"]["accuracy"] > 0.6
    assert len(tested["curve"]["test"]) == len(tested["curve"]["ks"])
    assert tested | {"test": None, "curve": tested["curve"] | {"test": None}} == alone
    out = run(f"{line} --test later.csv").out
    assert ("●" in out) == (model != "auto")  # a blend is no point of the curve
    for part in ("Error against k", "•", "Confusion matrix", "recall", "k = 1", "always"):
        assert part in out
    assert ("credible range" in out) == (model == "bayes")


def test_a_test_file_may_lack_classes_and_have_new_ones(run, write, people):
    write("odd.csv", "height,weight,town,size\n150.5,50.5,York,S\n199.5,99.5,York,XL\n")
    ran = run(f"{PLAIN} --scoring neg_log_loss --test odd.csv --json")
    assert "never saw: 'XL'" in ran.err
    assert (ran.facts["test"]["score"], ran.facts["curve"]["test"]) == (None, None)
    assert ran.facts["test"]["scores"]["balanced_accuracy"] == 0.5


def test_the_default_is_automatic_and_notices_stay_off_standard_output(run, people):
    ran = run("fit people.csv --target size --json")
    assert ran.facts["model"] == "auto"
    assert ran.facts["features"] == ["height", "weight", "town"]
    assert "'id' is left out" in ran.err


def test_overrules_are_saved(run, write):
    write("t.csv", {"zip": [1, 2, 3] * 10, "dose": [0, 5, 7, 9, 0] * 6, "y": list("ab") * 15})
    line = "fit t.csv --target y --category zip --missing dose=0 --no-scale -o m.npz --json"
    facts = run(line).facts
    assert [column["kind"] for column in facts["columns"]] == ["category", "number"]
    assert not facts["scaled"]
    zero, blank = (run(f"explain m.npz --set zip=1 --set dose={d} --json").facts for d in ("0", ""))
    assert zero["neighbours"] == blank["neighbours"]


def test_rows_without_a_target_are_counted_and_left_out(run, write):
    write("t.csv", "x,y\n1.5,a\n2.5,a\n2.1,\n7.5,b\n8.5,b\n9.1,\n")
    facts = run("fit t.csv --target y --json").facts
    assert (facts["n_rows"], facts["n_without_target"]) == (4, 2)


def test_embeddings_default_to_cosine_unscaled(run):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=90)
    lengths = random.lognormal(0, 2, (90, 1))
    np.save("e.npy", ((np.eye(8)[labels] + random.normal(0, 0.1, (90, 8))) * lengths).astype("f2"))
    np.save("l.npy", labels)
    facts = run("fit e.npy --labels l.npy --json -o m.npz").facts
    assert (facts["metric"], facts["scaled"], facts["score"]) == ("cosine", False, 1)
    assert [int(row["prediction"]) for row in run("predict m.npz e.npy").rows] == labels.tolist()
    assert "Neighbours" in run("explain m.npz e.npy --row 2").out


def test_a_rare_class_is_pointed_out_and_balancing_finds_it(run, write):
    random = np.random.default_rng(0)
    rare = np.arange(600) % 20 == 0
    write("t.csv", {"x": random.normal(2 * rare, 1), "y": np.where(rare, "ill", "well")})
    line = "fit t.csv --target y --model plain --json"
    usual, balanced = run(line).facts, run(f"{line} --balanced -o m.npz").facts
    assert any("hides a rare class: 'ill' is 5.0%" in caution for caution in usual["cautions"])
    assert usual["results"][0]["scores"]["recall"][0] < 0.5
    assert balanced["results"][0]["scores"]["recall"][0] > 0.7
    assert balanced["scoring"] == "balanced_accuracy"
    assert run("predict m.npz --set x=1").rows[0]["assumes"] == "equally common classes"


@pytest.mark.parametrize("model", ["auto", "plain"])
def test_a_flipped_label_is_the_first_suspect(run, write, model):
    x = np.random.default_rng(0).normal(np.tile([0, 9], 40))
    labels = np.tile(["a", "b"], 40)
    labels[10] = "b"
    write("t.csv", {"x": x, "y": labels})
    first = run(f"fit t.csv --target y --model {model} --k 7 --json").facts["suspects"][0]
    assert (first["line"], first["label"], first["suggested"]) == (12, "b", "a")


def test_users_text_cannot_style_or_drive_the_terminal(run, write):
    labels = ["[red]a[/]", "\x1b[2Jb"] * 10
    write("t.csv", {"[bold]x": np.arange(20) % 2 + np.linspace(0, 0.1, 20), "y": labels})
    for ran in run("fit t.csv --target y --k 3 -o m.npz"), run("explain m.npz t.csv --row 2"):
        assert "[red]a[/]" in ran.out
        assert "[bold]x" in ran.out
        assert "\x1b" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit people.csv --target sise", "Did you mean 'size'?"),
        ("fit people.csv", "--target"),
        ("fit nobody.csv --target size", "nobody.csv"),
        ("fit empty.csv --target size", "empty.csv"),
        ("fit one.csv --target y", "single class"),
        ("fit ids.csv --target y", "2,000 labels in 2,000 rows"),
        ("fit huge.csv --target y", "past the limit"),
        (f"{PLAIN} --k 150", "k = 150 is too large"),
        (f"{PLAIN} --k 0", "at least 1"),
        (f"{PLAIN} --metric far", "'far'"),
        (f"{PLAIN} --scoring r2", "not a scikit-learn scorer for a class"),
        (f"{PLAIN} --scoring f1", "f1_macro"),
        (f"{PLAIN} --ignore size", "is the target"),
        (f"{PLAIN} --missing height", "COL=VALUE"),
        (f"{PLAIN} --colour red", "--colour"),
        (f"{PLAIN} -o people.csv", "also an input"),
        (f"{PLAIN} --test later.csv -o ./later.csv", "also an input"),
        (f"{PLAIN} -o nowhere/m.npz", "no folder nowhere"),
        ("fit people.csv --target size --model auto --metric cosine", "--model plain"),
        ("fit people.csv --target height --model bayes", "--task class"),
        ("fit people.csv --target height --balanced", "--task class"),
    ],
)
def test_bad_input_gets_one_message(run, write, people, line, message):
    write("empty.csv", "")
    write("ids.csv", {"x": np.arange(2000) % 7, "y": [f"n{row}" for row in range(2000)]})
    write("huge.csv", "x,y\n1.5,0.5\n2.5,1e200\n2.7,1.5\n")
    write("one.csv", "x,y\n1.5,a\n2.5,a\n")
    before = Path("people.csv").read_bytes()
    assert run(line, fails=message).out == ""
    assert Path("people.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["", "dogs"])
def test_a_demo_says_it_is_made_up_and_ends_with_a_vote(run, name):
    out = run(f"demo {name} -o demo.csv").out
    assert "made-up" in out.splitlines()[0]
    assert out.index("Error against k") < out.index("newcomer") < out.index("The vote")
    assert out == run(f"demo {name}").out
    assert run("fit demo.csv --target last --model plain --json").facts["score"] > 0.75


def test_an_id_that_serves_for_known_entities_is_not_called_left_out(run, write):
    random, who = np.random.default_rng(0), np.arange(40).repeat(5)
    x, own = random.normal(size=200), random.normal(size=40)[who]
    write("t.csv", {"customer_id": [f"C{n}" for n in who], "x": x, "y": own + x / 9})
    said = " ".join(run("fit t.csv --target y --model plain").out.split())
    assert "2 used" in said
    assert "customer_id used only where its value is known" in said
