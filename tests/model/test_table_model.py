import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from nearkin import TableModel, evaluate, load, report, save, summarise
from nearkin.model.answers import decide


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x = random.uniform(0, 12, 240)
    return pd.DataFrame({"x": x, "z": random.normal(size=240), "y": x.astype(int) // 4 * 5})


@pytest.mark.parametrize("name", ["auto", "plain", "bayes"])
def test_the_order_of_the_rows_changes_nothing(frame, name):
    turned = frame.sample(frac=1, random_state=0)
    first, second = (TableModel("y", model=name).fit(rows) for rows in (frame, turned))
    assert first.classes_.tolist() == [0, 5, 10]
    assert summarise(first)["score"] == summarise(second)["score"] > 0.8
    np.testing.assert_allclose(first.predict_proba(frame), second.predict_proba(frame), atol=1e-9)


def test_numbered_labels_are_in_numerical_order():
    model = TableModel("y", k=1).fit({"x": [0.5, 1.5, 4.5, 5.5], "y": ["10", "10", "9", "9"]})
    assert model.classes_.tolist() == ["9", "10"]
    assert model.predict({"x": [0]}).tolist() == ["10"]


def test_fitting_again_forgets_the_old_evidence(frame):
    model = TableModel("y", model="plain")
    assert summarise(model.fit(frame))["n_rows"] == 240
    again = pickle.loads(pickle.dumps(model.fit(frame[:100])))
    assert summarise(again)["results"][0]["n_rows"] == 100


def test_an_explanation_of_a_number_adds_up(frame):
    model = TableModel("x", model="plain", weights="distance").fit(frame)
    (explanation,) = model.explain([{"z": 0.1, "y": 5}])
    assert explanation.shares @ frame["x"][explanation.rows] == pytest.approx(
        explanation.prediction
    )
    assert explanation.prediction == model.predict([{"z": 0.1, "y": 5}])[0]
    assert "Neighbours" in str(explanation)


def test_misuse_is_named(frame):
    with pytest.raises(NotFittedError):
        TableModel("y").predict(frame)
    with pytest.raises(ValueError, match="predict_proba needs classes"):
        TableModel("x", model="plain").fit(frame).predict_proba(frame)


def test_thresholds_decide_among_several_classes():
    probabilities = np.array([[0.5, 0.3, 0.2], [0.7, 0.25, 0.05], [0.2, 0.1 + 0.7, 0.0]])
    assert decide(probabilities, {1: 0.3, 2: 0.1}).tolist() == [2, 0, 1]
    assert decide(probabilities, {0: 0.6}).tolist() == [1, 0, 1]
    assert decide(probabilities, {1: 0.8}).tolist() == [0, 0, 1]


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, lambda rows: rows.to_numpy(copy=True)])
def test_changing_the_rows_after_fit_changes_nothing(frame, convert):
    rows = convert(frame)
    model = TableModel("last", scale=False).fit(rows)
    before = model.rows_.row(0)
    getattr(rows, "iloc", rows)[:, :] = 0
    assert model.rows_.row(0) == before
    assert summarise(model)["score"] > 0.8


@pytest.mark.parametrize(
    "labels",
    [
        pd.array([True, False, None], "boolean"),
        pd.Categorical([3, 7, None]),
        np.array([0.1, 0.2, np.nan], np.float32),
    ],
)
def test_labels_keep_their_type(frame, labels, tmp_path):
    frame["y"] = labels[np.r_[(frame["x"][:-1] > 6).astype(int), 2]]
    model = TableModel("y", k=1, model="plain").fit(frame)
    assert model.predict(frame[:-1]).tolist() == frame["y"][:-1].tolist()
    assert model.predict(frame.iloc[0]) == frame["y"][0]
    save(model, tmp_path / "m.npz")
    assert evaluate(load(tmp_path / "m.npz"), frame)["score"] == 1


def test_a_number_is_not_guessed_to_be_a_label_or_a_position(frame):
    with pytest.raises(ValueError, match="could be a label or a position"):
        TableModel(2).fit(frame.set_axis([0, 1, 2], axis=1))


def test_options_may_come_from_numpy(frame, tmp_path):
    missing = {"y": np.array([0, 1])}
    model = TableModel("y", k=np.int64(3), balanced=np.True_, ignore=None, missing=missing)
    save(model.fit(frame), tmp_path / "m.npz")
    assert load(tmp_path / "m.npz").classes_.tolist() == [5, 10]


@pytest.mark.parametrize("cell", ["Acme-secret", 918273])
def test_no_cell_of_a_constant_column_is_kept(frame, cell):
    assert str(cell) not in report(TableModel("y", k=3).fit(frame.assign(client=cell))).html


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"groups": "day", "category": "day"}])
def test_missing_applies_to_times_and_groups(frame, options):
    days = (np.datetime64("2024-01-01") + np.arange(240)).astype(str)

    def score(blank, **more):
        rows = frame.assign(day=np.where(np.arange(240) % 4, days, blank))
        return summarise(TableModel("y", model="plain", **options, **more).fit(rows))["results"]

    assert score("TBD", missing={"day": "TBD"}) == score("")


@pytest.mark.parametrize("name", ["auto", "plain", "bayes"])
def test_one_huge_group_does_not_stop_a_forward_score(frame, name):
    rows = frame.assign(t=range(240), site=np.arange(240) == 0)
    summary = summarise(TableModel("y", model=name, groups="site", time="t").fit(rows))
    assert summary["results"][0]["kind"] == "forward"
    assert summary["score"] > 0.8


def test_a_block_of_time_may_lack_the_rare_class(frame):
    rows = frame.assign(t=range(240), y=(frame["x"] > 10) & (np.arange(240) < 200))
    assert (
        summarise(TableModel("y", model="plain", time="t", scoring="roc_auc").fit(rows))["score"]
        > 0.8
    )


@pytest.mark.parametrize("use", [summarise, report, lambda model: save(model, "m.npz")])
def test_an_unfitted_model_says_so(use):
    with pytest.raises(NotFittedError):
        use(TableModel("y"))
