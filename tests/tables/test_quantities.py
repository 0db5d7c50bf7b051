"""Cells as people type them: what is read, what is passed over, and what is asked about."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import InputError, TableEncoder
from nearkin.tables import as_table, read_target

SIZES = [f"{at}.5" for at in range(200)]


def fitted(cells, name="x", **options):
    encoder = TableEncoder(scale=False, **options).fit(
        {name: cells, "other": np.arange(len(cells)) / 2}
    )
    return encoder, encoder.columns_[0]


def values(cells, **options):
    return fitted(cells, **options)[1].read(as_table({"x": cells}))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["450K", "1.2M", "900", "2B"], [450e3, 1.2e6, 900, 2e9]),
        (["4.5 Lakh", "1.5 Cr"], [4.5e5, 1.5e7]),
        (["£1.5m", "£300k"], [1.5e6, 3e5]),
        (["300 K", "273 K"], [300, 273]),
        (["10,000+", "500+", "0"], [1e4, 500, 0]),
        (["<0.5", "1.25", "> 9"], [0.5, 1.25, 9]),
        (["0", "0", "0", "$4.99", "Free"], [0, 0, 0, 4.99, 0]),
        (["0", "0", "0", "3 kg", "NaN kg"], [0, 0, 0, 3, np.nan]),
        (["1,5", "2.25", "1.234,5", "7"], [1.5, 2.25, 1234.5, 7]),
        (["1,5", "2,5", "3,5"] * 4, [1.5, 2.5, 3.5] * 4),
        ([1.125, "2,5", "3,25", "n/a"], [1.125, 2.5, 3.25, np.nan]),
        (["2h 50m", "19h", "5m", "1 day, 0:00:01", "PT1M"], [10200, 68400, 300, 86401, 60]),
        (["3:45", "25:10", "1:00:00"], [225, 1510, 3600]),
        (["00:30", "11:15:30 PM", "5am", "01:10 22 Mar"], [1800, 83730, 18000, 4200]),
    ],
)
def test_quantities_as_typed(cells, numbers):
    assert_allclose(values(cells), numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K", "50K"],
        ["1", "2", "3+"] * 4,
        [f"{row}{seat}" for row in range(1, 20) for seat in "AB"] * 3,
        ["1,2", "2,3", "1", "3"] * 5,
        ["Marketing 2020", "Marine 2020", "March 2020"] * 2,
    ],
)
def test_different_labels_are_never_one_quantity(cells):
    encoder, plan = fitted(cells, ignore="other")
    assert plan.kind == "category"
    assert len(np.unique(encoder.transform({"x": cells}), axis=0)) == len(set(cells))


def test_ticked_boxes_are_decimals_only_where_the_file_says_so(read):
    rows = '"1,2","1,500"\n"2,3",7\n3,8\n' * 5
    table = read("ticks,n\n" + rows)
    assert table["ticks"][:2].tolist() == ["1,2", "2,3"]
    assert table["n"][0] == 1500
    assert read("ticks,n\n" + rows, decimal=",")["ticks"][0] == 1.2


def test_a_cell_that_either_mark_could_read_is_not_guessed():
    with pytest.raises(InputError, match="not a number"):
        fitted(["1,5", "2.5", "1,500", "3.5"])


def test_a_later_table_has_the_multiplier_of_training():
    encoder, _ = fitted(["1.5M", "20M"], ignore="other")
    assert encoder.transform({"x": ["500k", "3", "2M"]}).ravel().tolist() == [0.5, 3, 2]


def test_a_few_strays_are_missing_and_said():
    encoder, plan = fitted([*SIZES, "$$$", "12 kg"], ignore="other")
    assert plan.kind == "number"
    assert encoder.notices_ == [
        "'x' has 2 cells with no number, taken as missing: '$$$', '12 kg'. The first is on row 200."
    ]
    assert encoder.blanks({"x": ["$$$", "1"]})[:, 0].tolist() == [True, False]
    assert np.flatnonzero(encoder.unseen({"x": [*SIZES, "$$$", "new"]})[:, 0]).tolist() == [201]
    with pytest.raises(InputError, match="'new' is not a number"):
        encoder.transform({"x": ["new"]})


def test_a_repeated_phrase_among_numbers_is_missing():
    encoder, _ = fitted(SIZES[:20] + ["not taken"] * 30)
    assert "30 cells with no number" in encoder.notices_[0]


def test_one_message_has_every_doubtful_column_and_its_advice_works():
    table = {"a": ["1 kg", "2 kg", "5 kg", "3 lb"], "b": ["1.5", "2", "x", "4"], "c": [1, 5, 2, 2]}
    with pytest.raises(InputError, match=r'2 columns.*3 lb.*use="a".*use="b"'):
        TableEncoder().fit(table)
    encoder = TableEncoder(use=["a", "b"], scale=False).fit(table)
    assert encoder.transform(table | {"a": ["9 lb"] * 4})[0].tolist() == [2, 1.5, 1]


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        ([-999, 17.3, 13.2, -4], [-999]),
        ([-9999, -999, -999, 17.3, 13.2, 9], [-9999, -999]),
        ([999, 999, 25, 40, 61], [999]),
        ([-99, -99, 0, 500, 7000], [-99]),
        ([-200, -200, 2.6, 1.2, 11], [-200]),
        ([-100, -100, 0, 250, 900], []),  # stakes lost
        ([99999, 99999, 0, 5000, 41000], []),  # a cap
        ([-999, -999, -850, 400, 2000], []),
        ([999, 5, 10, 20], []),
    ],
)
def test_codes_for_missing(cells, codes):
    assert_array_equal(np.isnan(values(cells)), np.isin(cells, codes))
    assert len(fitted(cells)[0].notices_) >= len(codes)
    assert not np.isnan(values(cells, use="x")).any()
    target = read_target(as_table({"y": cells}), "y", "number")
    assert target.values.tolist() == [cell for cell in cells if cell not in codes]
    assert target.missing == tuple(map(str, codes))


def test_one_column_shows_up_the_code_in_another():
    table = pd.DataFrame({"a": [-200, -200, 2.6, 1.2, 11], "b": [5, -200, -200, 900, 1400]})
    encoder = TableEncoder().fit(table)
    assert encoder.blanks(table).sum(axis=0).tolist() == [2, 2]
    assert_array_equal(encoder.transform(table), encoder.transform(table.to_numpy()))
    assert len(encoder.notices_) == 1


def test_serial_numbers_are_told_by_their_lack_of_repeats():
    random = np.random.default_rng(0)
    serials = np.r_[70_000 + random.choice(900, 300, False), 5_000_000 + np.arange(100), 5_000_003]
    assert fitted(random.permutation(serials))[1].kind == "row number"
    for kept in (
        np.sort(random.integers(30, 900, 400)),
        np.sort(random.lognormal(11, 1, 2000).round()),
        np.arange(1900, 2020),
    ):
        assert fitted(kept)[1].kind == "number"


def test_a_target_of_codes_has_classes():
    random = np.random.default_rng(0)
    codes = np.repeat(random.choice(range(100, 999), 30, False), 10)
    assert read_target(as_table({"y": codes}), "y").task == "class"
    assert read_target(as_table({"y": codes // 10 * 10 + 9}), "y").task == "number"
    assert read_target(as_table({"y": random.poisson(60, 300)}), "y").task == "number"


def test_strays_in_a_target_are_rows_without_one():
    for cells, task in [(SIZES, "number"), (["1", "2", "3"] * 50, "class")]:
        target = read_target(as_table({"y": [*cells, "$$$"]}), "y")
        assert (target.task, len(target.values), target.missing) == (task, len(cells), ("$$$",))


@pytest.mark.parametrize("cells", [[["a"], ["a", "b"]], ["[1, 2]", "[2]"], [[0, 1], [1, 1]]])
def test_a_target_of_lists_is_refused(cells):
    with pytest.raises(InputError, match=r"holds lists.*KNeighborsClassifier"):
        read_target(as_table(pd.DataFrame({"y": cells})), "y")


def test_lists_saved_as_text_are_an_embedding(read):
    vectors = np.random.default_rng(0).normal(size=(5, 20)).round(3)
    frame = pd.DataFrame({"n": range(5), "v": list(map(str, vectors.tolist()))})
    for table in (frame, frame.assign(v=list(map(str, vectors))), read(frame.to_csv(index=False))):
        encoder = TableEncoder(scale=None)
        assert_array_equal(encoder.fit_transform(table), vectors.astype(np.float32))
        assert encoder.features_.is_embedding
