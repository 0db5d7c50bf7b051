import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import haversine_distances

from nearkin import TableEncoder
from nearkin.tables import Role, as_table, read_times
from nearkin.tables.columns import Date

MOMENTS = pd.date_range("2020-01-01", periods=60, freq="247h")
DAYS = (MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1)


def times(table, name="t"):
    return read_times(as_table(table), name)


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS.strftime("%Y%m%d%H%M%S").astype(int),
        MOMENTS.strftime("%Y%m%dT%H%M%SZ"),
        MOMENTS.strftime("%a, %d %b %Y %H:%M:%S GMT"),
        MOMENTS.tz_localize("UTC").tz_convert("America/New_York").strftime("%F %T %Z"),
        MOMENTS.tz_localize("UTC").tz_convert("Europe/Paris").strftime("%F %T Europe/Paris"),
        (MOMENTS + pd.Timedelta(hours=2)).strftime("%F %R UTC+2"),
    ],
)
def test_spellings_of_a_moment(cells):
    assert_allclose(times({"t": cells}), DAYS, rtol=0, atol=1e-9)


def test_eight_digits_are_a_date_only_if_all_can_be():
    assert_array_equal(times({"t": MOMENTS.strftime("%Y%m%d").astype(int)}), np.floor(DAYS))
    amounts = np.random.default_rng(0).integers(20_000_000, 20_300_000, 50)
    assert TableEncoder().fit({"t": amounts}).columns_[0].kind == "number"


@pytest.mark.parametrize("years", [[1950, 1968, 1969, 1975], [1998, 2003], range(1931, 2019, 3)])
def test_two_digit_years_stay_together(years):
    days = times({"t": [f"20/06/{year % 100:02}" for year in years]})
    assert (days.astype("M8[D]").astype("M8[Y]").astype(int) + 1970).tolist() == list(years)


def test_dates_of_format_1_are_read_as_they_were():
    plan = Date("t", "date", "", day_first=True)
    read = plan.read(as_table({"t": ["20/12/68", "Marketing 2020", "12:00:00"]}))
    assert list(map(plan.show, read)) == ["2068-12-20", "2020-03-01", "1899-12-31T12:00"]
    assert plan.width == 1


@pytest.mark.parametrize(
    ("step", "name", "cycles"),
    [
        ("247h", "t", ("hour", "weekday", "season")),
        ("D", "t", ("weekday",)),
        ("W", "t", ("season",)),
        ("ME", "t", ("season",)),
        ("YS", "t", ()),
        ("100D", "date of birth", ()),
    ],
)
def test_a_date_has_the_cycles_in_which_it_varies(step, name, cycles):
    dates = pd.date_range("1960-01-01", periods=60, freq=step)
    assert TableEncoder().fit({name: dates}).columns_[0].cycles == cycles


def test_the_calendar_comes_round():
    encoder = TableEncoder().fit({"t": MOMENTS})
    assert np.flatnonzero(encoder.features_.are(Role.TIME)).tolist() == [0]
    encoder.set_output(transform="pandas")
    assert_array_equal(encoder.transform({"t": MOMENTS})["t (weekend)"], MOMENTS.day_of_week >= 5)
    a, b = encoder.encode({"t": ["1996-03-05 09:00", "2024-03-05 09:00"]})  # both Tuesdays
    assert_allclose(a[1:], b[1:], atol=0.01)


def test_midnight_is_no_edge():
    X = TableEncoder().fit_transform({"t": ["23:59", "00:01", "00:10", "12:00"]})
    assert np.linalg.norm(X - X[1], axis=1).argsort().tolist() == [1, 0, 2, 3]


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": MOMENTS.strftime("%F"), "Time": MOMENTS.strftime("%T")},
        {f"dep_{part}": getattr(MOMENTS, part) for part in ("hour", "day", "month", "year")},
        {
            "Year": MOMENTS.year,
            "Month": MOMENTS.month_name(),
            "Day": MOMENTS.day,
            "hr": MOMENTS.hour,
        },
    ],
)
def test_a_time_in_several_columns(columns):
    for name in columns:
        assert_allclose(times(columns, name), DAYS, rtol=0, atol=1e-9)
    encoder = TableEncoder(scale=False)
    X = encoder.fit_transform(columns)
    assert_allclose(X[:, encoder.features_.are(Role.TIME)].ravel(), DAYS, rtol=0, atol=1e-9)


def test_places_are_as_far_apart_as_on_the_globe():
    places = np.array([[-17, 179.9], [-17, -179.9], [64, -21], [65, 25], [-33, 151]])
    encoder = TableEncoder()
    X = encoder.fit_transform(pd.DataFrame(places, columns=["pickup_lat", "pickup_lng"]))
    chords = np.sin(haversine_distances(np.radians(places)) / 2)[np.triu_indices(5, 1)]
    assert_allclose(pdist(X) / chords, pdist(X)[0] / chords[0])
    assert_allclose(encoder.inverse_transform(X).astype(float), places)
    radians = pd.DataFrame(np.radians(places), columns=["lat", "lon"])
    assert_array_equal(TableEncoder(scale=False).fit_transform(radians), radians)
