"""Ids and kept columns are stored and shown, and are never features."""

import numpy as np
import pytest

import nearkin
from nearkin import InputError, TableModel


def flats(n=60):
    random = np.random.default_rng(0)
    area = random.uniform(30, 120, n).round(1)
    price = (area * 3 + random.normal(0, 9, n)).round(1)
    return {
        "ref": [f"F-{at:03}" for at in range(n)],
        "area": area,
        "asked": price + 1,
        "price": price,
    }


def test_they_change_no_answer_and_are_saved(tmp_path):
    table = flats()
    nearkin.save(TableModel("price", id=1, keep="asked", k=3, p=2).fit(table), tmp_path / "m.npz")
    model = nearkin.load(tmp_path / "m.npz")
    bare = TableModel("price", k=3, p=2).fit({name: table[name] for name in ("area", "price")})
    asked = {"area": [50, 77]}
    assert model.encoder_.used_ == ["area"]
    assert model.notices_ == []
    np.testing.assert_array_equal(model.predict(asked), bare.predict(asked))
    (explanation, _) = model.explain(asked)
    heading, names = model.names(explanation.rows)
    assert (heading, [*names]) == ("ref", [table["ref"][row] for row in explanation.rows])
    assert float(explanation.neighbours[0]["asked"]) == table["asked"][explanation.rows[0]]


def test_a_row_is_counted_from_1_below_the_header_whatever_was_skipped(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("ref,x,y\na,1,\nb,2,5.5\n\nc,3,\nd,4,\n,5,7.5\nf,6,1.25\n")
    model = TableModel("y", id="ref", k=1, p=2, task="number").fit(path)
    assert model.names([0, 1, 2], ids=False).cells.tolist() == [2, 5, 6]
    assert model.names([2, 1]).cells.tolist() == ["f", "row 5"]


@pytest.mark.parametrize("role", [{"id": "unit"}, {"keep": ["flat_id"]}])
def test_an_id_that_repeats_still_names_entities(role):
    random = np.random.default_rng(0)
    units = np.arange(60).repeat(5)
    x, y = (random.normal(size=60)[units] + random.normal(0, 0.01, 300) for _ in "xy")
    name = role.get("id", "flat_id")
    model = TableModel("y", k=3, p=2, **role).fit({name: units * 7, "x": x, "y": y})
    assert model.evaluation_.held_out[0][:2] == ("groups", name)
    assert nearkin.summarise(model)["features"] == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": "price"}, "is the target"),
        ({"keep": ["area"], "use": ["area"]}, "never a feature"),
        ({"id": "ref", "category": ["ref"]}, "never a feature"),
        ({"id": "rfe"}, "rfe"),
    ],
)
def test_a_column_has_one_role(options, message):
    with pytest.raises(InputError, match=message):
        TableModel("price", **options).fit(flats())
