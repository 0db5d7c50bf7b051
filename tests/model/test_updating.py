"""Rows come and go in a `TableModel` and in the automatic estimators. All tables are made up."""

import copy
import json
import pickle
import threading
import zipfile
from functools import cache

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin import AutoKNNClassifier, AutoKNNRegressor, InputError, TableModel
from nearkin.auto.blend import Blend
from nearkin.storage.archive import read_archive

KINDS = {
    "auto_number": ("price", {}),
    "auto_class": ("band", {"balanced": True}),
    "plain_number": ("price", {"model": "plain", "k": 1}),
    "plain_class": ("band", {"weights": "exponential"}),
    "bayes": ("band", {"model": "bayes"}),
}


def flats(n, seed=0):
    random = np.random.default_rng(seed)
    area, age = random.uniform(30, 130, n).round(5), random.uniform(0, 60, n).round(5)
    price = (3 * area - 2 * age + 200 + random.normal(0, 5, n)).round(5)
    return pl.DataFrame(
        {
            "ref": [f"F{seed}-{at}x" for at in range(n)],
            "owner": [f"Owner {seed} {at}x" for at in range(n)],
            "area": area,
            "age": pl.Series(age).scatter(range(3, n, 15), None),
            "town": random.choice(["Leeds", "York", "Hull"], n),
            "price": price,
            "band": np.array(["low", "mid", "top"])[np.digitize(price, [330, 430])],
        }
    )


def fit(kind, table):
    target, options = KINDS[kind]
    other = "band" if target == "price" else "price"
    return TableModel(target, id="ref", keep="owner", ignore=other, **options).fit(table)


@cache
def _fitted(kind):
    return fit(kind, flats(141))


def fitted(kind):
    """A model of its own for each test: an update leaves the original's parts as they were."""
    return copy.copy(_fitted(kind))


def values(model, rows):
    return model.predict(rows) if model.classes_ is None else model.predict_proba(rows)


def reloaded(model, tmp_path):
    nearkin.save(model, tmp_path / "model.npz")
    return nearkin.load(tmp_path / "model.npz")


def afresh(model, table):
    """What the learned encoder, spaces and k say when they index this table from nothing."""
    predictor, encoder, asked = model.pipeline_.predictor, model.encoder_, flats(40, 99)
    y = table[str(model.options_.target)].to_numpy()
    y = y if model.classes_ is None else model.classes_.searchsorted(y)
    X, queries = (
        predictor.as_queries(t, encoder.encode(t)) for t in map(model.read, (table, asked))
    )
    if model.options_.model == "auto":
        factors, old = predictor.class_factors_, predictor.blend
        y = y if factors is not None else (y - predictor.centre) / predictor.unit
        weights = None if factors is None else factors[y]
        examples = type(old.examples)(X, y, old.examples.n_classes, weights)
        return predictor._estimates(Blend(old.parts, examples, old.scaler).answer(queries)).values
    if model.classes_ is None:
        return nearkin.KNeighborsRegressor(1).fit(X, y).predict(queries)
    vote = {"weights": "exponential", "temperature": predictor._setting.temperature}
    plain = nearkin.KNeighborsClassifier(predictor.n_neighbors_, **vote)
    return plain.fit(X, y).predict_proba(queries)


@pytest.mark.parametrize("kind", KINDS)
def test_any_sequence_of_updates_gives_the_model_of_the_rows_that_remain(kind, tmp_path):
    random, model, table = np.random.default_rng(1), fitted(kind), flats(141)
    numbers, asked = {ref: at for at, ref in enumerate(table["ref"])}, flats(40, 99)
    for step in range(1, 13):
        if (action := random.choice(["add", "add", "remove", "remove", "save"])) == "add":
            new = flats(int(random.integers(1, 9)), step)
            new.write_csv(path := tmp_path / "new.csv")
            model.partial_fit(path if step % 2 else new)
            numbers |= {ref: len(numbers) + at for at, ref in enumerate(new["ref"])}
            table = pl.concat([table, new])
        elif action == "remove":
            gone = random.choice(table["ref"], 4, replace=False).tolist()
            model.remove(gone)
            table = table.filter(~pl.col("ref").is_in(gone))
        else:
            before, model = values(model, asked), reloaded(model, tmp_path)
            np.testing.assert_array_equal(values(model, asked), before)
        assert model.rows_.texts("owner").tolist() == table["owner"].to_list()
        np.testing.assert_array_equal(model.rows_["age"], table["age"])
        assert model.row_numbers_.tolist() == [numbers[ref] for ref in table["ref"]]
    if kind != "bayes":
        np.testing.assert_allclose(values(model, asked), afresh(model, table), 1e-5, 1e-6)
    (why,) = model.explain(asked[:1])
    assert why.rows.tolist() == [numbers[ref] for ref in why.ids]
    assert sum(why.contributions.parts.values()) != 0
    assert json.dumps(nearkin.summarise(reloaded(model, tmp_path)), allow_nan=False)
    assert len(model.answer(asked, coverage=0.8).predictions) == 40
    np.testing.assert_array_equal(_fitted(kind).row_numbers_, np.arange(141))


@pytest.mark.parametrize("kind", ["auto_number", "plain_class"])
def test_only_answers_near_a_changed_row_move(kind):
    asked, before = flats(300, 99), _fitted(kind)
    grown = fitted(kind).partial_fit(flats(1, 5))
    moved = (values(grown, asked) != values(before, asked)).reshape(300, -1).any(axis=1)
    leaning = np.array(["F5-0x" in why.ids for why in grown.explain(asked)])
    assert 0 < moved.sum() < 300
    # Tapered weights also reach to the first row that does not vote.
    assert np.mean(moved & ~leaning) < 0.05
    np.testing.assert_array_equal(values(grown.remove("F5-0x"), asked), values(before, asked))


def found_in(path, cells):
    """The cells that some member of a file holds: as text, or as a number of any width."""
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    floats = [a.ravel() for a in read_archive(path)[1].values() if a.dtype.kind == "f"]

    def holds(cell):
        if any(str(cell).encode(code) in content for code in ("utf-8", "utf-32-le")):
            return True
        return not isinstance(cell, str) and any(
            np.isclose(array, cell, 1e-12 if array.itemsize == 8 else 1e-7, 0).any()
            for array in floats
        )

    return {cell for cell in cells if holds(cell)}


@pytest.mark.parametrize("kind", ["auto_number", "plain_number", "auto_class"])
def test_no_cell_of_a_removed_row_is_saved(kind, tmp_path):
    """The rows that go hold the least, the greatest and the middle of each column."""
    table = flats(141).with_columns(
        day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(141) * 7 % 141),
    )
    table[7, "town"], table[7, "band"] = "Atlantis", "palatial"
    table[18, "age"] = 12.34567  # an odd count, so that the median is a cell
    places = {7}
    for name in ("area", "age", "price"):
        ranked = table[name].arg_sort(nulls_last=True)[: table[name].count()]
        places |= {ranked[0], ranked[len(ranked) // 2], ranked[-1]}
    gone, target = table[sorted(places)], KINDS[kind][0]
    cells = {"Atlantis", *(c for n in ("ref", "owner", "area", "age") for c in gone[n] if c)}
    cells |= {"palatial"} if target == "band" else {*gone["price"]}

    table.write_csv(tmp_path / "flats.csv")
    model = reloaded(fit(kind, tmp_path / "flats.csv"), tmp_path)
    assert found_in(tmp_path / "model.npz", cells) == cells
    model = reloaded(model.remove(gone["ref"]), tmp_path)
    assert found_in(tmp_path / "model.npz", cells) == set()
    assert model.answer(gone).unfamiliar[sorted(places).index(7)] is not None


@cache
def customers():
    random = np.random.default_rng(0)
    who = np.arange(40).repeat(6)
    table = {
        "customer": [f"Person-{at}x" for at in who],
        "x": random.normal(size=240).round(6),
        "spend": (random.normal(0, 50, 40)[who] + random.normal(500, 1, 240)).round(6),
    }
    return table, TableModel("spend").fit(table)


def test_the_model_of_known_entities_follows(tmp_path):
    table, model = customers()
    model, stranger = copy.copy(model), {"customer": ["Stranger"], "x": [0.0]}
    assert model.pipeline_.encode(table)[0].pipeline is model.pipeline_.known
    model.partial_fit({"customer": ["Newcomer"], "x": [3.0], "spend": [500.0]})
    for each in (model, reloaded(model, tmp_path)):
        assert each.pipeline_.encode(stranger)[0].pipeline is each.pipeline_
    model = reloaded(model.remove(range(6)), tmp_path)
    cells = {"Person-0x", *table["x"][:6], *table["spend"][:6]}
    assert found_in(tmp_path / "model.npz", cells | {"Person-1x"}) == {"Person-1x"}
    assert len(model.pipeline_.known.y) == len(model.y_) == 235


def test_a_stray_cell_is_judged_among_all_the_rows_asked():
    table, model = customers()
    asked = {"customer": [*table["customer"], "Stranger"], "x": [*map(str, table["x"]), "1 or 2"]}
    assert model.answer(asked).unfamiliar[-1] is not None


def test_a_scaled_embedding_keeps_no_cell_of_a_removed_row(tmp_path):
    rows = np.random.default_rng(0).normal(size=(41, 6)).round(6)
    np.save(tmp_path / "rows.npy", rows)
    model = TableModel("y", k=3, scale=True).fit(tmp_path / "rows.npy", np.arange(41) % 2)
    middle = int(rows[:, 0].argsort()[20])
    reloaded(model.remove([middle]), tmp_path)
    assert found_in(tmp_path / "model.npz", set(rows[middle])) == set()


def test_a_whole_group_goes_by_its_id(tmp_path):
    table = flats(60).with_columns(street=pl.int_range(60).clip(3)).drop("ref", "owner", "band")
    model = TableModel("price", id="street", groups="street", model="plain").fit(table)
    model = reloaded(model.remove([3, 4]), tmp_path).partial_fit(table[[10, 10]])
    assert model.row_numbers_.tolist() == [*range(5, 62)]
    assert nearkin.summarise(reloaded(model, tmp_path))["results"][0]["kind"] == "groups"


@pytest.mark.parametrize("kind", ["auto_class", "plain_class", "bayes"])
def test_a_class_comes_with_its_first_row_and_goes_with_its_last(kind, tmp_path):
    new = flats(30, 5).with_columns(pl.col("area") + 500, band=pl.lit("mansion"))
    model, asked = fitted(kind).partial_fit(new), flats(40, 99)
    assert "mansion" in model.notices_[-2]
    model = reloaded(model, tmp_path)
    assert model.classes_.tolist() == ["low", "mansion", "mid", "top"]
    answers = model.answer(new, coverage=0.9)
    assert set(answers.predictions) == {"mansion"}
    assert not any(answers.unfamiliar)
    np.testing.assert_array_equal(model.predict(asked), _fitted(kind).predict(asked))
    assert model.outdated_ in nearkin.summarise(model)["cautions"]
    assert model.remove(new["ref"]).classes_.tolist() == ["low", "mid", "top"]
    np.testing.assert_allclose(values(model, asked), values(_fitted(kind), asked), 1e-9)


def test_the_model_says_when_its_score_is_out_of_date(tmp_path):
    model = fitted("auto_number").partial_fit(flats(28, 1))
    assert model.outdated_ is None
    assert model.answer(flats(1, 9)).notices == []
    model = reloaded(model.remove("F0-1x"), tmp_path)
    assert "gained 28 rows and lost 1 " in model.outdated_
    assert model.answer(flats(1, 9)).notices == [model.outdated_]


@pytest.mark.parametrize("kind", ["auto_number", "plain_class"])
def test_every_row_of_the_fit_can_be_replaced(kind, tmp_path):
    model = reloaded(fitted(kind).update(flats(60, 1), flats(141)["ref"]), tmp_path)
    np.testing.assert_allclose(values(model, flats(40, 99)), afresh(model, flats(60, 1)), 1e-5)
    assert json.dumps(nearkin.summarise(model), allow_nan=False)
    assert len(model.answer(flats(40, 99), coverage=0.8).predictions) == 40


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"remove": ["F0-1x", "nobody"]}, "no row whose 'ref' is 'nobody'"),
        ({"remove": flats(141)["ref"]}, "fewer than 2 rows"),
        ({"remove": flats(141).filter(pl.col("band") != "mid")["ref"]}, "single class"),
        ({"add": flats(2)}, "already has a row"),
        ({"add": flats(2, 1)[[0, 1, 0]]}, "twice"),
        ({"add": flats(2, 1).drop("owner")}, "lacks 'owner'"),
        ({"add": flats(2, 1).drop("area")}, "area"),
        ({"add": flats(2, 1).with_columns(band=None)}, "none to add"),
    ],
)
def test_a_refused_update_changes_nothing(change, message):
    model = fitted("plain_class")
    with pytest.raises(InputError, match=message):
        model.update(**change)
    assert model.pipeline_ is _fitted("plain_class").pipeline_


def test_ids_that_are_numbers_are_told_apart_to_the_last_digit():
    def rows(*ids):
        return {"n": np.array(ids) + 2**60, "x": np.array(ids) / 7, "y": np.array(ids) / 3}

    model = TableModel("y", id="n", k=1, p=2, task="number").fit(rows(0, 2, 5, 9))
    with pytest.raises(InputError, match=f"{2**60 + 1}"):
        model.partial_fit(rows(1)).partial_fit(rows(3, 1))
    assert model.remove(2**60 + 2).row_numbers_.tolist() == [0, 2, 3, 4]


def test_added_cells_keep_their_meaning_under_another_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,5;1,5\n2,25;2,5\n4,5;4,5\n7,75;7,5\n")
    (tmp_path / "b.csv").write_text("x,y\n3.125,3.5\n9.5,9.5\n")
    model = TableModel("y", k=1, p=2, task="number")
    model.fit(nearkin.read_table(tmp_path / "a.csv", decimal=","))
    model = reloaded(model.partial_fit(tmp_path / "b.csv"), tmp_path)
    assert model.encoder_.values(model.rows_)["x"].tolist() == [1.5, 2.25, 4.5, 7.75, 3.125, 9.5]


def test_readers_see_the_model_before_or_after():
    model, new = fitted("plain_class"), flats(20, 5).with_columns(band=pl.lit("aardvark"))
    possible = [
        fitted("plain_class").predict(new),
        fitted("plain_class").partial_fit(new).predict(new),
    ]
    seen, done = [], threading.Event()

    def read():
        while not done.is_set():
            seen.append(model.answer(new).predictions)

    reader = threading.Thread(target=read)
    reader.start()
    for _ in range(15):
        model.partial_fit(new).remove(new["ref"])
    done.set()
    reader.join()
    assert {tuple(each) for each in seen} <= set(map(tuple, possible))
    assert seen


def test_an_automatic_classifier_keeps_its_row_numbers(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 2))
    model = AutoKNNClassifier().partial_fit(X, (X[:, 0] > 0) * 2, classes=[0, 2, 4])
    assert model.predict_proba(X).shape == (80, 3)
    far = random.normal(20, 0.1, (40, 2))
    model.remove([0, 5]).partial_fit(far, np.ones(40, int), sample_weight=np.r_[0, np.full(39, 3)])
    for each in (model, reloaded(model, tmp_path), pickle.loads(pickle.dumps(model))):
        assert each.classes_.tolist() == [0, 1, 2, 4]
        assert each.predict(far[:1]) == 1
        shares = each.neighbor_shares(far[:2])
        assert shares.rows[shares.starts[1]] == 81
        assert not {0, 5, 80} & {*shares.rows, *each.left_out_rows_}
        assert each.explain(X[[9]])[0].rows[0] == 9
        assert each.outdated_ in each.summary()
    with pytest.raises(InputError, match="Row 5 has been removed"):
        model.remove(5)
    assert model.remove(np.arange(80, 120)).classes_.tolist() == [0, 2, 4]


def test_a_small_automatic_model_makes_do_with_fewer_neighbours(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = AutoKNNRegressor().fit(X, X[:, 0]).remove(np.arange(3, 30))
    assert np.isfinite(reloaded(model, tmp_path).predict(X)).all()
    assert model.row_numbers_.tolist() == [0, 1, 2]
