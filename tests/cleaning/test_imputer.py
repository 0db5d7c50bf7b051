from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import TableImputer, read_table


def made_up(n=60):
    """Two kinds of row, which every column tells apart."""
    big = np.arange(n) % 2 == 1
    noise = np.random.default_rng(0).normal(size=n)

    def either(small, large):
        return [large if each else small for each in big]

    return {
        "cm": (np.where(big, 185, 150) + noise).tolist(),
        "legs": either(2, 7),
        "town": either(" York", " Hull"),
        "tall": either(False, True),
        "day": either(date(2024, 1, 5), date(2021, 6, 9)),
        "price": either("$5", "$70"),
    }


def blanked(columns):
    """Rows 0 to 5 each lose one cell."""
    pairs = enumerate(columns.items())
    return {name: [*cells[:at], None, *cells[at + 1 :]] for at, (name, cells) in pairs}


def in_pandas(columns, **types):
    frame = pd.DataFrame(columns, index=np.arange(60)[::-1] // 2).astype(types)
    return frame.assign(day=pd.to_datetime(frame["day"]).dt.tz_localize("Asia/Kolkata"))


@pytest.mark.parametrize(
    "frame_of",
    [
        pl.DataFrame,
        lambda columns: pl.DataFrame(columns).cast({"cm": pl.Float32, "town": pl.Categorical}),
        lambda columns: in_pandas(columns, legs="Int8", tall=object, cm="float32"),
        lambda columns: in_pandas(columns, legs="category", town="category", tall="boolean"),
        lambda columns: in_pandas(columns, legs="Int8").convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_a_frame_comes_back_whole_with_its_types(frame_of):
    truth, given = frame_of(made_up()), frame_of(blanked(made_up()))
    filled = TableImputer().fit_transform(given)
    assert list(filled.dtypes) == list(given.dtypes)
    np.testing.assert_allclose(list(filled["cm"]), list(truth["cm"]), atol=3)
    for name in list(truth.columns)[1:]:
        assert list(filled[name]) == list(truth[name])
    assert given.equals(frame_of(blanked(made_up())))
    assert list(getattr(filled, "index", ())) == list(getattr(given, "index", ()))


def test_dicts_arrays_and_tables_come_back_as_they_came(tmp_path):
    truth, given = made_up(), blanked(made_up())
    assert TableImputer().fit_transform(given)["legs"] == truth["legs"]
    numbers = np.array([given["cm"], given["legs"]], np.float32).T
    filled = TableImputer().fit_transform(numbers)
    assert (filled.dtype, np.isnan(numbers).sum()) == (np.float32, 2)
    np.testing.assert_allclose(filled.T, [truth["cm"], truth["legs"]], atol=3)
    pl.DataFrame(given).write_csv(tmp_path / "t.csv")
    table = TableImputer().fit_transform(read_table(tmp_path / "t.csv"))
    assert [table.row(at)[name] for at, name in [(1, "legs"), (5, "price")]] == ["7", "$70"]


def test_new_rows_are_filled_from_the_training_rows_alone(tmp_path):
    training = pd.DataFrame(made_up()).astype({"town": "category"})
    imputer = TableImputer(missing={"legs": 0}).fit(training)
    new = training[:2].assign(legs=[0, 0], town=pd.Categorical([None, "Ely"])).iloc[:, ::-1]
    filled = imputer.transform(new)
    assert (list(filled["legs"]), list(filled["town"])) == ([2, 7], ["York", "Ely"])
    nearkin.save(imputer, tmp_path / "m.npz")
    assert nearkin.load(tmp_path / "m.npz").transform(new).equals(filled)
    pipeline = make_pipeline(clone(imputer), nearkin.TableEncoder()).set_output(transform="pandas")
    assert len(pipeline.fit(training).transform(new)) == 2


def test_a_stray_cell_and_an_id_are_left_alone():
    x = np.random.default_rng(0).normal(size=200).round(2)
    given = {"x": x, "y": [None, "about 5", *map(str, x[2:])], "id": [None, *range(199)]}
    filled = TableImputer().fit_transform(given)
    assert abs(float(filled["y"][0]) - x[0]) < 0.1
    assert (filled["y"][1], filled["id"][0]) == ("about 5", None)


def test_it_beats_knn_imputer_among_noise_and_owes_nothing_to_order_or_batch():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 6)).round(1)
    X[:, 0] = X[:, 1] + np.abs(X[:, 2])
    blank = random.random(X.shape) < 0.1
    given, imputer = np.where(blank, np.nan, X), TableImputer()
    filled = imputer.fit_transform(given)
    ours, theirs = (
        np.std((f - X)[blank[:, 0], 0]) for f in (filled, KNNImputer().fit_transform(given))
    )
    assert ours < 0.8 * theirs
    np.testing.assert_array_equal(imputer.transform(given[:9]), filled[:9])
    np.testing.assert_array_equal(imputer.fit_transform(given[::-1])[::-1], filled)


@pytest.mark.parametrize("x", [[1.5, None], [1.5, 2.5, None], [1.5, 2.5, 2.5, 4, None]])
def test_the_smallest_tables(x):
    assert 1.5 <= TableImputer(use="x").fit_transform({"x": x})["x"][-1] <= 4
