"""Numbers, dates and names in their many spellings."""

import numpy as np
import pytest

from nearkin.tables import as_table, find_column, read_times
from nearkin.tables.numbers import parse_number


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("1,234.5", ".", (1234.5, "")),
        ("1.234,5", ",", (1234.5, "")),
        ("1'234", ".", (1234, "")),
        ("12,34,567", ".", (1234567, "")),
        ("(12.5)", ".", (-12.5, "")),
        ("12-", ".", (-12, "")),
        ("\N{MINUS SIGN}1,5e3", ",", (-1500, "")),
        ("-$1,200", ".", (-1200, "$")),
        ("45%", ".", (45, "%")),
        ("70 kg", ".", (70, "kg")),
        *[(text, ".", None) for text in ["1,5", "0,123", "4WD", "1-2", "(3", "1_0", "", "1.2.3"]],
    ],
)
def test_numbers(text, mark, number):
    assert parse_number(text, mark) == number


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 18:00",
        "2024-01-31T19:30:00+01:30",
        "2024-01-31T18:00:00.000Z",
        "2024/1/31 18:00",
        "31/01/2024 18:00",
        "1/31/24 6:00 PM",
        "31.01.2024 18:00",
        "31-Jan-24 18:00",
        "January 31, 2024 18:00",
    ],
)
def test_dates(text):
    days = np.datetime64("2024-01-31").astype(int) + 0.75
    np.testing.assert_array_equal(read_times(as_table({"t": [text, "NA"]}), "t"), [days, np.nan])


def test_a_date_that_could_be_either_is_asked_about(read):
    content = "t,x\n01/02/1970,1\n01/03/1970,2\n"
    with pytest.raises(ValueError, match=r"line 2.*1970-02-01 or 1970-01-02.*day_first=True"):
        read_times(read(content), "t")
    assert read_times(read(content, day_first=True), "t").tolist() == [31, 59]
    assert read_times(read(content, day_first=False), "t").tolist() == [1, 2]
    assert read_times(read(content + "01/13/1970,3\n"), "t").tolist() == [1, 2, 12]


def test_finding_a_column():
    names = ["Body Mass", "1", "species"]
    specs = ["body_mass", "1", 1, "3", "last", "first"]
    assert [names.index(find_column(names, spec)) for spec in specs] == [0, 1, 0, 2, 2, 0]
    with pytest.raises(ValueError, match=r"no column 'speces'\. Did you mean 'species'"):
        find_column(names, "speces")
    with pytest.raises(ValueError, match="position from 1 to 2"):
        find_column(["column 1", "column 2"], "y")
