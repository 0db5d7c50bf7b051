import json
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from nearkin import TableEncoder
from nearkin.storage import codec
from nearkin.tables.columns import Category


@pytest.fixture
def people():
    r, n = np.random.default_rng(0), 60
    return {
        "n": r.permutation(n).tolist(),
        "customerID": r.integers(10**6, 10**9, n).tolist(),
        "name": [f"person number {at}" for at in range(n)],
        "planet": ["Earth"] * n,
        "nothing": [None] * n,
        "age": [None, *r.integers(20, 60, n - 1).astype(float).tolist()],
        "town": r.choice(["Leeds", "York", "NA"], n).tolist(),
        "zip": r.choice(["007", "010", "123"], n).tolist(),
        "member": (r.random(n) < 0.3).tolist(),
        "joined": [date(2024, 1, 1) + timedelta(int(days)) for days in r.integers(0, 99, n)],
    }


def kinds(encoder):
    return [plan.kind for plan in encoder.columns_]


def test_what_is_done_with_each_column(people):
    encoder = TableEncoder().fit(people)
    left_out = ["row number", "id", "id", "constant", "empty"]
    assert kinds(encoder) == [*left_out, "number", "category", "category", "boolean", "date"]
    assert len(encoder.notices_) == 5
    assert 'use="n"' in encoder.notices_[0]
    assert "1 missing cell" in encoder.columns_[5].description
    assert encoder.sources_.tolist() == [5, 6, 6, 6, 7, 7, 7, 8, 9, 9, 9, 9]
    assert "zip=007" in encoder.get_feature_names_out()


def test_every_kind_of_table_encodes_alike(people, read):
    expected = TableEncoder().fit_transform(people)
    frame = pd.DataFrame(people)
    typed = frame.convert_dtypes().assign(joined=pd.to_datetime(frame.joined, utc=True))
    file = read(frame.to_csv(index=False, sep=";", decimal=","))
    encoder = TableEncoder().fit(file)
    for table in (frame, typed, pl.DataFrame(people), pl.LazyFrame(people), file):
        assert_array_equal(TableEncoder().fit_transform(table), expected)
        assert_array_equal(encoder.transform(table), expected)
    assert_array_equal(encoder.transform(frame.to_numpy()), expected)
    assert_array_equal(encoder.transform(frame.to_dict("records")), expected)


def test_row_order_does_not_change_the_fit(people):
    frame = pd.DataFrame(people)
    assert TableEncoder().fit(frame).columns_ == TableEncoder().fit(frame[::-1]).columns_


def test_state_is_json_and_the_way_back_is_whole(people):
    encoder = TableEncoder(ignore="zip", missing={"town": "NA"}).fit(people)
    state = json.dumps(codec.Encoder().encode(encoder), allow_nan=False)
    again = codec.decode(json.loads(state), {})
    assert_array_equal(again.transform(people), encoder.transform(people))
    age, town, member, joined = again.inverse_transform(again.transform(people)).T
    assert_allclose(age[1:].astype(float), people["age"][1:])
    assert town.tolist() == [name.replace("NA", "") for name in people["town"]]
    assert member.tolist() == list(map(str, people["member"]))
    assert joined.tolist() == list(map(str, people["joined"]))
    with pytest.raises(ValueError, match="'age' is damaged"):
        codec.decode(json.loads(state.replace('"spread": ', '"spread": -')), {})


def test_overrules(people):
    encoder = TableEncoder(ignore=["last"], use=[1, "planet"], category="AGE").fit(people)
    assert [kinds(encoder)[at] for at in (0, 3, 5, 9)] == [
        "number",
        "category",
        "category",
        "ignored",
    ]
    for cells in ([0, 2, 4, 9], ["0.0", "2", "4", "9"]):
        encoded = TableEncoder(missing={"x": 0}, scale=False).fit_transform({"x": cells})
        assert encoded.ravel().tolist() == [4, 2, 4, 9]
    with pytest.raises(ValueError, match="Did you mean 'town'"):
        TableEncoder(ignore="twon").fit(people)


def test_columns_are_matched_by_name(people):
    encoder = TableEncoder().fit(people)
    shuffled = {name.upper(): people[name] for name in reversed(encoder.used_)} | {"x": range(60)}
    assert_array_equal(encoder.transform(shuffled), encoder.transform(people))
    people["ages"] = people.pop("age")
    with pytest.raises(ValueError, match=r"no column 'age'\. Did you mean 'ages'"):
        encoder.transform(people)


def test_no_meaning_changes_after_fit(read):
    encoder = TableEncoder(scale=False).fit(
        read("x;code;day\n1,5;1;13/01/1970\n2,5;A;14/01/1970\n3;B;15/01/1970\n")
    )
    later = read("x;code;day\n1,250;1;01/02/1970\n")
    assert encoder.transform(later).tolist() == [[1.25, 1, 0, 0, 31]]
    assert encoder.transform({"x": None, "code": "Z", "day": ""}).tolist() == [[2.5, 0, 0, 0, 13]]
    assert encoder.values({"x": 1, "code": "Z", "day": ""})["code"] == [-1]
    with pytest.raises(ValueError, match="line 2, column 'x': 'tall' is not a number"):
        encoder.transform(read("x,code,day\ntall,A,\n", header=True))
    with pytest.raises(ValueError, match=r"not a date \(day first\)"):
        encoder.transform({"x": 1, "code": "A", "day": "01/13/1970"})


@pytest.mark.parametrize(
    "cells",
    [
        ["10", "11", "12 kg", "13"],
        ["1", "2"] * 20 + ["12 kg"],
        [f"{at} kg" for at in range(20)] + [f"{at} lb" for at in range(10)],
        ["2024-01-01", "2024-01-02", "2024-02-31"],
        ["1", "2", "inf"],
    ],
)
def test_a_slip_never_changes_a_column_in_silence(read, cells):
    table = read("x,y\n" + "".join(f"{cell},1\n" for cell in cells))
    with pytest.raises(ValueError, match=r"table\.csv, line \d+, column 'x'.*(use|missing)="):
        TableEncoder().fit(table)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2", "3", "4", "5 or more"] * 5, "category"),
        (["$1,200", "$80.50", "$3"], "number"),
        (["yes", "No", "NO", "n/a"], "boolean"),
        (["1", "", "", "1"], "boolean"),
        ([158, 160, 163, 165, 168, 170, 159], "number"),
        (pd.Categorical([1, 2, 3]), "category"),
    ],
)
def test_kinds(cells, kind):
    assert kinds(TableEncoder().fit(pd.DataFrame({"x": cells}))) == [kind]


def test_a_blank_category_is_one_however_it_is_saved():
    encoder = TableEncoder().fit({"x": ["a", "b", None]})
    assert encoder.values({"x": ["", "NA", "?", "A", "c"]})["x"].tolist() == [0, 0, 0, 1, -1]


def test_a_category_of_format_1_keeps_its_fifty_features():
    levels = tuple(f"shop {at}" for at in range(3000))
    encoder = TableEncoder().adopt([Category("shop", "category", "", levels=levels)], named=True)
    encoded = encoder.transform({"shop": levels})
    assert encoded.argmax(axis=1).tolist() == [*range(50), *[49] * 2950]
    assert encoder.get_feature_names_out()[[0, -1]].tolist() == ["shop=shop 0", "shop=(other)"]


@pytest.mark.parametrize("use", [(), (1, 2)])
def test_a_constant_column_does_not_blow_up(use):
    encoder = TableEncoder(use=use)
    encoded = encoder.fit_transform(np.column_stack([np.arange(30), np.full(30, 0.1)]))
    assert np.abs(encoded - encoder.transform([[17.2, 0.2]])).sum(axis=1).argmin() == 17


def test_a_matrix_is_scaled_as_scikit_learn_does():
    X = np.random.default_rng(0).normal(1e6, 3, (40, 5))
    expected = StandardScaler().fit_transform(X)
    assert_allclose(TableEncoder().fit_transform(X), expected, atol=1e-9)
    assert_allclose(TableEncoder().fit_transform(X * 1e300), expected, atol=1e-9)
    X[3, 2] = np.nan
    assert_array_equal(*(TableEncoder().fit_transform(table) for table in (X, pd.DataFrame(X))))
    encoder = TableEncoder(ignore=1).fit(X)
    X[4, 1] = np.inf
    with pytest.raises(ValueError, match="row 4, column 'column 2': 'inf' is infinite"):
        encoder.transform(X)


def test_nothing_to_measure_on():
    with pytest.raises(ValueError, match=r"no column to measure distance on.*never varies"):
        TableEncoder().fit({"x": ["a", "a"]})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    check_estimator(TableEncoder())


def test_encoding_loads_no_file_library():
    program = (
        "import sys, nearkin\n"
        "nearkin.TableEncoder().fit_transform([['a', '1,5', '2024-01-31'], ['b', '2', None]])\n"
        "print({'polars', 'chardet', 'clevercsv', 'fastexcel', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_answers_are_one_value_however_they_are_typed():
    encoder = TableEncoder(scale=False)
    rows = {"paid": ["Yes", "Y", "y", "TRUE", "No", "N"] * 2, "code": ["y", "n", "f"] * 4}
    assert encoder.fit_transform(rows)[:, 0].tolist() == [1, 1, 1, 1, 0, 0] * 2
    assert encoder.transform(rows)[:, 0].tolist() == [1, 1, 1, 1, 0, 0] * 2
    assert encoder.columns_[1].levels == ("f", "n", "y")


def test_fractions_are_not_taken_for_the_percentages_of_training():
    encoder = TableEncoder(scale=False).fit({"rate": ["45%", "0.5%", "80%"]})
    assert encoder.transform({"rate": ["0.45%"]}) == 0.45
    assert encoder.transform({"rate": [45, 0.5]}).ravel().tolist() == [45, 0.5]
    with pytest.raises(ValueError, match=r"could be 0\.45% or 45%"):
        encoder.transform({"rate": [0.45, 0.8]})
