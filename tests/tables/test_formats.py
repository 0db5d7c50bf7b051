import errno
import gzip
import os
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from nearkin import InputError, TableEncoder, read_table
from nearkin.tables import as_table, read_batches


def test_a_workbook_with_notes_first_and_a_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Made up", "for a test"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Doses")
        sheet.write_row(2, 1, ["dose", "day", "code"])
        sheet.write_row(3, 1, [1.23456789012e-12, date(2024, 2, 1), "007"])
        sheet.write_row(5, 1, [5, date(2024, 2, 2), "NA"])
    table = read_table(path)
    assert table["dose"].tolist() == [1.23456789012e-12, 5]
    assert table.row(1) == {"dose": "5", "day": "2024-02-02", "code": "NA"}
    assert table["code"][0] == "007"
    assert table.place(1).endswith("row 6")
    assert "choose with sheet" in table.notices[0]
    assert read_table(path, sheet="notes").names == ["Made up"]
    with pytest.raises(ValueError, match="no sheet 'Sums', only 'Notes', 'Data'"):
        read_table(path, sheet="Sums")


def test_a_workbook_of_excel_97():
    table = read_table(Path(__file__).with_name("made_up.xls"))
    assert table.names == ["height", "day", "code", "town"]
    assert table.row(0) == {"height": "170.5", "day": "2024-02-01", "code": "007", "town": "Málaga"}
    assert table.row(1) == {"height": "", "day": "2024-02-13", "code": "NA", "town": "York"}
    assert table.place(1).endswith("row 5")


@pytest.mark.parametrize("n_serials", [1, 9, 10])
def test_dates_that_lost_their_format_are_still_dates(read, n_serials):
    dates = [f"2024-01-{day}" for day in range(11, 21)]
    serials = [str(45302 + day) for day in range(10)]
    clean, mixed = ({"day": cells} for cells in (dates, serials[:n_serials] + dates[n_serials:]))
    encoder = TableEncoder().fit(clean)
    expected = encoder.transform(clean)
    np.testing.assert_array_equal(TableEncoder().fit_transform(mixed), expected)
    np.testing.assert_array_equal(encoder.transform({"day": np.arange(10) + 45302}), expected)
    assert encoder.values({"day": ["25569,5"]})["day"] == 0.5
    with pytest.raises(ValueError, match="'2024' is not a date"):
        encoder.transform(read("day\n2024\n"))


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_loaded(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(20_000, 16_000, 1)
    with pytest.raises(ValueError, match="limit of 50,000,000"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.usefixtures("small_blocks")
def test_parquet_keeps_its_types(tmp_path):
    path = tmp_path / "g[1].parquet"
    frame = {"x": [1.5, None] * 20, "day": [date(2024, 2, 1), date(2024, 2, 3)] * 20}
    pl.DataFrame(frame | {"code": ["007", None] * 20}).write_parquet(path)
    assert read_table(path).row(1) == {"x": "", "day": "2024-02-03", "code": ""}
    assert [batch.lines[0] for batch in read_batches(path)] == [1, 21]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float32, 20)])
def test_a_column_of_long_lists_is_an_embedding(tmp_path, dtype):
    matrix, path = np.random.default_rng(0).normal(size=(7, 20)).astype("f4"), tmp_path / "e.pq"
    frame = pl.DataFrame({"year": [1, 2] * 3 + [3], "v": pl.Series(matrix.tolist(), dtype=dtype)})
    frame.write_parquet(path)
    in_pandas = pd.DataFrame({"year": frame["year"].to_list(), "v": list(matrix)})
    for table in (read_table(path), frame, in_pandas):
        encoder = TableEncoder(scale=False)
        encoded = encoder.fit_transform(table)
        np.testing.assert_array_equal(encoded, matrix, strict=True)
        assert 'use="year"' in encoder.notices_[0]
    assert [len(encoder.transform(batch)) for batch in read_batches(path)] == [2, 2, 2, 1]
    assert TableEncoder(use="year").fit(frame).used_[:2] == ["year", "v[0]"]
    assert TableEncoder(ignore="v", use="year").fit(frame).used_ == ["year"]


def test_short_lists_are_measurements_and_ragged_ones_are_text():
    frame = pl.DataFrame({"at": [[1, 2], None, [5, 8]], "tags": [[1], [2, 3], []], "z": [1, 2, 4]})
    assert TableEncoder().fit(frame).used_ == ["at[0]", "at[1]", "tags", "z"]
    encoded = TableEncoder(ignore="tags", scale=False).fit_transform(frame)
    assert encoded.tolist() == [[1, 2, 1], [3, 5, 2], [5, 8, 4]]


@pytest.fixture
def embeddings(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 30)).astype(np.float16)
    matrix[:, 3] = 0
    np.save(tmp_path / "e.npy", np.asfortranarray(matrix))
    return tmp_path / "e.npy", matrix


@pytest.mark.usefixtures("small_blocks")
def test_embeddings_stay_one_float32_matrix(embeddings):
    path, matrix = embeddings
    table = read_table(path)
    assert table.is_embedding
    assert table.matrix.dtype == np.float32
    np.testing.assert_array_equal(table.matrix, matrix)
    assert TableEncoder(scale=False).fit_transform(table) is table.matrix
    np.testing.assert_array_equal(np.vstack([batch.matrix for batch in read_batches(path)]), matrix)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "owl, barn\ncat 2\nowl, barn\n007\n"),
        ("labels.txt", "animal\nowl, barn\ncat 2\nowl, barn\n007\n"),
        ("labels.csv", 'id,animal\n1,"owl, barn"\n2,cat 2\n3,"owl, barn"\n4,007\n'),
    ],
)
def test_labels_from_a_text_file(embeddings, saved, name, content):
    table = read_table(embeddings[0], labels=saved(content, name))
    assert table["label"].tolist() == ["owl, barn", "cat 2", "owl, barn", "007"]
    assert table.drop("label").matrix is table.block


def test_labels_must_pair_with_the_rows(embeddings, saved, tmp_path):
    np.save(tmp_path / "y.npy", [3, 1, 3, 2])
    assert read_table(embeddings[0], labels=tmp_path / "y.npy")["label"].tolist() == [3, 1, 3, 2]
    with pytest.raises(ValueError, match="5 labels for 4 rows"):
        read_table(embeddings[0], labels=saved("a\nb\na\nb\na\n", "y.txt"))
    with pytest.raises(ValueError, match="line 2 is followed by a blank"):
        read_table(embeddings[0], labels=saved("name\na\n\nb\na\n", "y.txt"))


@pytest.mark.parametrize("array", [np.array([{}, {}]), np.zeros((2, 2, 2)), np.zeros((0, 3))])
def test_a_pickle_or_another_shape_is_refused(tmp_path, array):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(ValueError, match=r"Cannot read .*bad\.npy"):
        read_table(tmp_path / "bad.npy")


def test_lack_of_memory_is_not_called_damage(embeddings, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(np, "load", fail)
    with pytest.raises(MemoryError):
        read_table(embeddings[0])


def workbook(path, rows, merged=(), **options):
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        for block in merged:
            sheet.merge_range(block, "")
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return path


def test_merged_cells_have_their_value_but_titles_and_notes_stay_apart(tmp_path):
    rows = [["Harvest"], ["farm", "am", "pm"], ["north", 1, 2], [None, 3, 5], ["south", 9]]
    rows += [[None, 6, 2], [], ["Source: made up"]]
    merged = ["A1:C1", "A3:A4", "A5:A6", "B5:C5", "A8:C8"]
    table = read_table(workbook(tmp_path / "b.xlsx", rows, merged))
    assert table["farm"].tolist() == ["north", "north", "south", "south"]
    assert table["pm"].tolist() == [2, 5, 9, 2]


def test_two_rows_of_a_workbook_make_its_names(tmp_path):
    rows = [["id", "wing", None, "tail", None], [None, "long", "wide", "long", "wide"]]
    rows += [[7 * at, 1.5, at, 4, 2.5] for at in range(5)]
    path = workbook(tmp_path / "b.xlsx", rows, ["A1:A2", "B1:C1", "D1:E1"])
    names = ["id", "wing long", "wing wide", "tail long", "tail wide"]
    assert read_table(path).names == read_table(path, like=names).names == names
    released = ["id", "wing", "column 3", "tail", "column 5"]  # as a model of format 1 has them
    assert read_table(path, like=released).names == released


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_typed_number_is_never_read_as_text(tmp_path, decimal):
    rows = [["typed", "text", "mixed"], [2.125, "7,5", "0,5"], [3, "8,25", 4.375], [1, "9", 2]]
    table = read_table(workbook(tmp_path / "b.xlsx", rows), decimal=decimal)
    assert [table[at][:2].tolist() for at in (1, 2, 3)] == [[2.125, 3], [7.5, 8.25], [0.5, 4.375]]
    pl.DataFrame({"x": [Decimal("2.125"), None]}).write_parquet(tmp_path / "d.parquet")
    assert read_table(tmp_path / "d.parquet", decimal=decimal)["x"][0] == 2.125


def test_times_of_day_and_durations_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["at", "took", "n"])
        sheet.write(1, 0, time(9, 30), book.add_format({"num_format": "hh:mm"}))
        sheet.write(1, 1, timedelta(hours=26), book.add_format({"num_format": "[h]:mm"}))
        sheet.write(1, 2, 5)
    assert read_table(path).row(0) == {"at": "09:30:00", "took": "26:00:00", "n": "5"}


def test_large_ids_beside_a_null_and_a_zone_given_as_an_offset(tmp_path, capfd):
    ids = pd.array([2**62 + 1, None], "Int64")
    frame = pd.DataFrame({"id": ids, "at": pd.to_datetime(["2024-03-01 09:45+05:45"] * 2)})
    frame.to_parquet(tmp_path / "t.parquet")
    before = dict(os.environ)
    for table in (read_table(tmp_path / "t.parquet"), as_table(frame)):
        assert table.texts("id").tolist() == [str(2**62 + 1), ""]
        assert table["at"][0] == np.datetime64("2024-03-01T04:00")
    assert (capfd.readouterr().err, dict(os.environ) == before) == ("", True)


@pytest.mark.usefixtures("small_blocks")
def test_an_npz_file_is_its_matrix_and_the_flat_arrays_beside_it(embeddings, tmp_path):
    alone, matrix = embeddings
    np.savez_compressed(path := tmp_path / "e.npz", y=list("abab"), X=matrix, id=[5, 9, 2, 7])
    table = read_table(path)
    np.testing.assert_array_equal(table.drop("y", "id").matrix, matrix)
    assert (table.beside_embedding, table["y"].tolist()) == (["y", "id"], list("abab"))
    assert read_table(alone, like=table.names, target="y").names == table.names[:30]
    assert [batch["id"].tolist() for batch in read_batches(path)] == [[5, 9], [2, 7]]
    np.savez(path, train=matrix, test=matrix[:3], y=[1, 2, 3])
    with pytest.raises(InputError, match='sheet="train"'):
        read_table(path)
    assert read_table(path, sheet="test").shape == (3, 31)


@pytest.mark.parametrize("content", ["a,b,c\n" + "1,0,1\n" * 4, "1,0\n0,1\n" * 2])
def test_several_labels_a_row_are_refused(embeddings, saved, tmp_path, content):
    np.save(tmp_path / "y.npy", np.eye(4)[:, :2] + np.arange(4)[:, None])
    for labels in (saved(content, "y.csv"), tmp_path / "y.npy"):
        with pytest.raises(InputError, match=r"columns of labels.*KNeighborsClassifier"):
            read_table(embeddings[0], labels=labels)


def test_the_files_of_other_programs_are_named(read, tmp_path):
    for version in (114, 118):
        pd.DataFrame({"x": [1]}).to_stata(tmp_path / "t.dta", version=version)
        with pytest.raises(InputError, match="Stata"):
            read_table(tmp_path / "t.dta")
    starts = {b"RDX3\nX\n": "an R data", b"X\n\0\0\0\3": "an R data", b"$FL2@(#) SPSS": "SPSS"}
    for start, kind in starts.items():
        with pytest.raises(InputError, match=kind):
            read(gzip.compress(start + bytes(20)))


@pytest.mark.parametrize(("date_1904", "serial"), [(False, 45292), (True, 43830)])
def test_a_date_without_its_format_counts_from_the_workbooks_epoch(tmp_path, date_1904, serial):
    rows = [["date", "x"], [serial, 1.5], [serial + 9, 2.5]]
    table = read_table(workbook(tmp_path / "b.xlsx", rows, date_1904=date_1904))
    days = TableEncoder().fit(table).values(table)["date"]
    assert str(np.datetime64(int(days[0]), "D")) == "2024-01-01"
