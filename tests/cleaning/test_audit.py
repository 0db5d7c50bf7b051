import numpy as np
import pandas as pd
import pytest

from nearkin import InputError, audit


def people(n=300, seed=0):
    random = np.random.default_rng(seed)

    def words(count):
        return ["".join(row).title() for row in random.choice(list("abdeiklmnorstu"), (count, 7))]

    return pd.DataFrame(
        {
            "id": np.arange(n) + 1,
            "name": [
                f"{a} {b}" for a, b in zip(random.choice(words(30), n), words(n), strict=True)
            ],
            "town": random.choice(words(6), n),
            "age": random.integers(18, 90, n),
            "grams": random.normal(3500, 500, n).round(),
        }
    )


def pairs(found):
    return sorted((it.row, it.other_row) for it in found.findings if it.problem == "duplicate")


@pytest.fixture
def slips():
    """Rows 10 to 15 of `people`, each entered again in another way."""
    copies = people()[10:16].reset_index(drop=True).astype({"grams": object})
    copies["id"] += 290
    copies.loc[1, "name"] = copies["name"][1][:-1]
    copies.loc[2, "name"] = copies["name"][2].upper()
    copies.loc[3, "town"] = copies["town"][3] + "x"
    copies.loc[4, "grams"] = None
    copies.loc[5, "age"] += 10
    return copies


def test_a_clean_table_has_no_finding():
    found = audit(people())
    assert (found.counts, found.to_frame().shape) == ({"duplicate": 0, "outlier": 0}, (0, 6))


def test_exact_and_near_duplicates_name_the_first_row_and_the_cell(slips):
    found = audit(pd.concat([people(), slips, slips[1:2]]))
    assert pairs(found) == [*zip(range(300, 306), range(10, 16), strict=True), (306, 301)]
    columns = [it.column for it in sorted(found.findings)]
    assert columns == [None, "name", "name", "town", "grams", "age", None]
    assert found.findings[0][4:] == (1, "an exact copy")


def test_against_links_two_lists_on_the_columns_that_both_have(slips):
    mine = pd.concat([slips, people(100, seed=1), slips[:1]])
    found = audit(mine, against=people().drop(columns="id").iloc[:, ::-1])
    assert pairs(found) == [*zip(range(6), range(10, 16), strict=True), (106, 10)]
    assert "lacks 'grams'" in audit(mine, against=people().drop(columns="grams")).notices[-1]
    with pytest.raises(InputError, match="no column to compare"):
        audit(mine, against={"other": [1, 2]})


def test_a_number_is_the_same_however_it_is_typed():
    mine = people()[:3].assign(age=lambda rows: rows.age.map("{:.1f}".format))
    assert [it.detail for it in audit(mine, against=people()).findings] == ["an exact copy"] * 3


def test_repeats_by_chance_or_by_design_are_no_duplicates():
    random = np.random.default_rng(0)
    found = audit(random.integers(0, 3, (200, 3)))
    assert (found.findings, found.notices) == (
        [],
        ["Not listed: 173 exact repeats, which chance explains."],
    )
    mixtures = random.normal(size=(60, 6)).round(3).repeat(2, axis=0)
    found = audit(np.column_stack([mixtures, np.tile([7, 28], 60)]))
    assert found.findings == []
    assert "repeated measurements" in found.notices[0]


def test_embeddings_have_near_copies_and_far_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 32)) + 3
    X = np.vstack([X, X[:2] + random.normal(0, 0.1, (2, 32)), X[2:3], -X[:1]])
    found = audit(X)
    assert pairs(found) == [(300, 0), (301, 1), (302, 2)]
    assert found.rows("outlier").tolist() == [303]
    assert pairs(audit(X[299:303], against=X[:299])) == [(1, 0), (2, 1), (3, 2)]


def test_outliers_are_blamed_on_their_column_and_copies_change_no_score():
    random = np.random.default_rng(0)
    size = random.uniform(1, 10, 400)
    frame = pd.DataFrame({n: size + random.normal(0, 0.1, 400) for n in "abcd"})
    frame["grams"] = random.normal(3500, 500, 400)
    frame["gain"] = np.where(random.random(400) < 0.9, 0, random.lognormal(8, 1, 400))
    frame.loc[:4, "grams"] /= 1000
    frame.loc[5, list("abcd")] = 2, 2, 9, 2  # each is ordinary alone
    found = sorted(audit(frame).findings)
    assert [it[:4:3] for it in found] == [*((row, "grams") for row in range(5)), (5, "c")]
    assert found[5].detail.startswith("9, where similar rows have about ")
    copied = audit(pd.concat([frame, frame.loc[[5] * 30 + [6] * 30]]))
    scores = {it.row: it.score for it in copied.findings if it.problem == "outlier"}
    assert sorted(scores) == [*range(6), *range(400, 430)]
    assert scores[400] == pytest.approx(found[5].score, rel=0.2)


def test_wrong_labels_keep_their_rows_when_some_have_no_label():
    side = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + 8 * side[:, None]
    labels = np.array(["cat", "dog"], object)[side]
    labels[[3, 50, 121, 7, 10, 12]] = None, "dog", "cat", "eel", "eel", "eel"
    found = audit({"x": X[:, 0], "y": X[:, 1], "pet": labels}, "pet")
    assert sorted(found.rows("label")) == [50, 121]
    assert found.notices[-1].startswith("Rows labelled 'eel' were not checked")
    assert list(audit({"x": X[:, 0], "y": X[:, 1]}, "y").counts) == ["duplicate", "outlier"]


@pytest.mark.parametrize("table", [{"x": [1.5]}, {"x": ["a", "b"]}, {"x": [1.5, None, 2.5, 1.5]}])
def test_the_smallest_tables(table):
    assert audit(table).counts["outlier"] == audit(table, against=table).counts["outlier"] == 0
