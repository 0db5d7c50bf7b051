"""The report under the explorer: scores, the threshold, and cases."""

import io
import re

import numpy as np
import polars as pl
import pytest
from reader import overflows
from sklearn.metrics import confusion_matrix, precision_score, recall_score

from nearkin import TableModel, report, summarise
from nearkin.demos import dogs
from nearkin.reporting.page.model_page import model_page
from nearkin.reporting.text import figure, percent

DOGS = dogs().rows
THRESHOLD = "section:has(#threshold)"


def noisy(n=300, seed=0):
    """Made-up rows in which `a` and `b` decide, but for every tenth label."""
    a, b, c = np.random.default_rng(seed).normal(size=(3, n)).round(2)
    y = np.where((a + b > 0.6) ^ (np.arange(n) % 10 == 0), "=yes", "no")
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": y})


@pytest.fixture(scope="module")
def model():
    return TableModel("y", k=9, model="plain").fit(noisy())


def cells(tab, name):
    """The text of a table's body, by row."""
    rows = tab.get_by_role("region", name=name, exact=True).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map((row) => [...row.cells].map((c) => c.innerText))")


def test_matrices_are_the_summarys_and_the_worst_class_comes_first(visit):
    model = TableModel("breed", model="plain").fit(DOGS[:250])
    tab, summary = visit(report(model, DOGS[250:])), summarise(model, DOGS[250:])
    honest = summary["results"][0]
    assert percent(honest["scores"]["accuracy"]) in tab.inner_text(".verdict")
    confusions = honest["confusion"], summary["test"]["confusion"], honest["confusion_at_k1"]
    for heat, confusion in zip(tab.locator(".heat").all(), confusions, strict=True):
        counts = [int(n or 0) for n in heat.locator("tbody td").all_inner_texts()]
        assert {divmod(at, 4): n for at, n in enumerate(counts) if n} == {
            (true, given): n for true, given, n in confusion
        }
    f1 = honest["scores"]["f1"]
    assert [(row[0].strip(), row[4]) for row in cells(tab, "Scores by class")] == [
        (summary["classes"][c], percent(f1[c])) for c in np.argsort(f1)
    ]
    for name in "The model.s error at each k", "Calibration":
        assert tab.get_by_role("img", name=re.compile(name)).is_visible()


def test_what_the_terminal_says_of_a_test_file_and_a_scorer_is_on_the_page(visit, tmp_path):
    training, test = (noisy(120, seed).with_row_index() for seed in (0, 1))
    training = training.with_columns(y=pl.when(pl.col("index") > 6).then("y")).drop("index")
    test = test.with_columns(y=pl.when(pl.col("index") > 2).then("y").otherwise(pl.lit("maybe")))
    test.drop("index").write_csv(tmp_path / "later.csv")
    model = TableModel("y", model="plain", scoring="f1_macro").fit(training)
    tab = visit(page := report(model, tmp_path / "later.csv"))
    summary = summarise(model, tmp_path / "later.csv")
    assert "7 with no target" in tab.inner_text("header")
    assert "never saw: 'maybe'" in "".join(tab.locator(".verdict ~ .caution").all_inner_texts())
    scores = [figure(result["score"], 3) for result in (summary["results"][0], summary["test"])]
    assert [row[-1] for row in cells(tab, "Scores") if row[-1]][
        :: len(summary["results"])
    ] == scores
    assert tmp_path.name not in page.html


def test_a_headerless_table_with_a_column_left_out_gets_a_page(visit, tmp_path):
    noisy(80).with_row_index().write_csv(tmp_path / "rows.data", include_header=False)
    tab = visit(report(TableModel("last").fit(tmp_path / "rows.data")))
    assert "Left out: column 1" in tab.inner_text("main")
    assert "neither score is on the curve" in tab.inner_text("section:has(#curve)")


def test_the_threshold_slider_gives_scikit_learns_scores(visit, model):
    tab, held_out = visit(report(model)), model.evaluation_.held_out[0]
    positive = model.classes_.tolist().index(re.search("“(.*)”", tab.inner_text(THRESHOLD))[1])
    slider, truth = tab.get_by_role("slider", name="Threshold"), held_out.truth == positive
    for key in "Shift", "PageDown", "Home", "End":
        slider.press(key)
        threshold = float(tab.inner_text("#threshold-value"))
        flagged = held_out.values[:, positive] >= threshold - 1e-9
        shares = precision_score(truth, flagged), recall_score(truth, flagged), flagged.mean()
        assert tab.locator(f"{THRESHOLD} dd").all_inner_texts() == list(map(percent, shares))
        matrix = [row[1:] for row in cells(tab, "Confusion matrix at the threshold")]
        assert (np.array(matrix, int) == confusion_matrix(~truth, ~flagged)).all()
        assert tab.inner_text("code").endswith(f": {threshold:g}}}")


@pytest.mark.parametrize("target", ["y", "a"])
def test_a_case_shows_what_a_model_without_that_row_would(visit, target):
    table, options = noisy().select("a", "b", "c", *{target} - {"a"}), {"k": 7, "scale": False}
    tab = visit(report(TableModel(target, **options).fit(table)), phone=True)
    for case in tab.locator(".case").first, tab.locator(".case").last:
        case.locator("summary").click()
        row = int(case.locator("summary b").inner_text().split()[1])
        without = TableModel(target, **options).fit(
            table.with_row_index().remove(index=row).drop("index")
        )
        (expected,) = without.explain(table[row])
        asked, *neighbours = cells(tab, f"Neighbours of row {row}")
        assert [int(each[0]) for each in neighbours] == [r + (r >= row) for r in expected.rows]
        assert float(asked[4]) in table.row(row)
        said = expected.prediction if target == "y" else figure(expected.prediction)
        assert f"predicted {said}" in " ".join(case.locator("summary").inner_text().split())
        assert "This vote differs" not in case.inner_text()
        assert not overflows(tab)


def test_all_the_suspects_can_be_downloaded(visit, model):
    tab, suspects = visit(report(model)), model.suspects()
    assert f"{len(suspects.rows)} among all 300 rows" in tab.inner_text("#suspects")
    link = tab.get_by_role("link", name="Download all")
    text = link.evaluate("link => fetch(link.href).then((file) => file.text())")
    file = pl.read_csv(io.StringIO(text))
    assert len(file) > 12
    assert file["row"].to_list() == suspects.rows.tolist()
    assert set(file["label"]) == {"no", "'=yes"}


def test_labels_that_were_not_all_checked_do_not_pass_for_clean(visit, model):
    said = visit(report(TableModel("y", model="plain", k=1).fit(noisy()))).inner_text("#suspects")
    assert said.startswith("Not checked. A plain vote at k = 1")
    said = visit(model_page(model, summarise(model) | {"n_checked": 100})).inner_text("#suspects")
    assert "the 100 rows that were checked, a sample of the 300" in said


def test_rows_are_named_by_their_ids_and_cases_show_the_kept_columns(visit):
    table = noisy().with_columns(
        ref=pl.format("<b>T{}", pl.row_index()), note=pl.format("n{}", "a")
    )
    model = TableModel("y", model="plain", k=9, id="ref", keep=["note"]).fit(table)
    tab, first = visit(report(model)), table["ref"][int(model.suspects().rows[0])]
    assert "Nearest, by ref: <b>T" in tab.inner_text("#place")
    tab.get_by_text(f"ref {first}", exact=True).click()
    rows, notes = cells(tab, f"Neighbours of ref {first}"), dict(table["ref", "note"].rows())
    assert (rows[0][0], len(rows)) == (first, 9)
    assert [row[4] for row in rows] == [notes[row[0]] for row in rows]


def test_with_a_rare_class_the_verdict_leads_with_how_well_it_is_found(visit):
    model = TableModel("y", model="plain").fit(noisy().with_columns(y=pl.col("a") > 1))
    ranking = summarise(model)["results"][0]["probabilities"]
    verdict = visit(report(model)).inner_text(".verdict")
    assert verdict.index(f"ROC AUC of {ranking['roc_auc']:.3f}") < verdict.index("is right")
