import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import read_table
from nearkin.tables import read_batches

NAMES = ["height", "weight", "size"]
HEIGHTS = [158.5, 163.25, 170.0, 181.5, 166.75, 175.0]
WEIGHTS = [58, 61, 68, 1080, 63, 72]
SIZES = ["S", "S", "M", "L", "M", "L"]
HEADER = "height,weight,size\n"
BODY = "".join(f"{h},{w},{s}\n" for h, w, s in zip(HEIGHTS, WEIGHTS, SIZES, strict=True))
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_AS_CLEAN = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces around the separator": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "points for thousands": EUROPEAN.replace("1080", "1.080"),
    "spaces for thousands": EUROPEAN.replace("1080", "1\N{NO-BREAK SPACE}080"),
    "commas for thousands": CLEAN.replace("1080", '"1,080"'),
    "quotes after a space": CLEAN.replace(",L", ', "L"'),
    "single quotes": CLEAN.replace(",S", ",'S'").replace(",M", ",'M'").replace(",L", ",'L'"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "a sep line": "sep=;\n" + EUROPEAN,
    "a title": "Shirts, as measured\n\n" + CLEAN,
    "a title padded with separators": "Shirts,,\n,,\n" + CLEAN,
    "facts above the header": "Exported,2024-05-06\nRows,6\n" + CLEAN,
    "comments": "# one, two, three\n" + CLEAN.replace("170.0", "# a remark\n170.0"),
    "a header as a comment": "# " + CLEAN,
    "a row of units": HEADER + "cm,kg,\n" + BODY,
    "a row of dashes": HEADER + "-,-,\n" + BODY,
    "a drawn line": HEADER + "-----,-----,----\n" + BODY,
    "empty rows and a line of spaces": CLEAN.replace("170.0", "\n   \n,,\n170.0") + "\n\n",
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "a trailing separator on the rows": HEADER + BODY.replace("\n", ",\n"),
    "the header again": CLEAN.replace("170.0", HEADER + "170.0"),
    "a totals row": CLEAN + "Total,1402,\n",
    "a totals row without a word": CLEAN + "1015,1402,\n",
    "a note below": CLEAN + "\nSource: made up\n",
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_saved_another_way_reads_as_the_clean_one(read, content):
    table = read(content)
    assert table.names == NAMES
    assert [table[name].tolist() for name in NAMES] == [HEIGHTS, WEIGHTS, SIZES]


def test_skipped_rows_are_told_and_lines_are_the_files_own(read):
    table = read('Shirts\n\nx,note\n1,"two\nlines"\n\n2,b\n3,b\nTotal,\n')
    assert table.lines.tolist() == [4, 7, 8]
    assert "line 1, above the table: 'Shirts'" in table.notices[0]
    assert "line 9" in table.notices[1]
    assert read(CLEAN).notices == ()


@pytest.mark.parametrize("header", ["", "a;b\n"])
def test_semicolons_and_decimal_commas_in_every_column(read, header):
    table = read(header + "1,5;2,25\n3,5;4,75\n0,5;6,5\n")
    assert [table[1].tolist(), table[2].tolist()] == [[1.5, 3.5, 0.5], [2.25, 4.75, 6.5]]


def test_a_mark_that_could_mean_either_is_asked_about(read):
    content = "a;b\n1,234;x\n987;y\n2,500;y\n"
    with pytest.raises(ValueError, match=r"line 2, column 'a'.*1234 or 1\.234.*decimal="):
        read(content)["a"]
    assert read(content, decimal=",")["a"].tolist() == [1.234, 987, 2.5]
    assert read(content, decimal=".")["a"].tolist() == [1234, 987, 2500]


def test_a_fraction_after_many_whole_numbers(read):
    assert read("h,c\n" + "170,a\n" * 50_000 + "181.5,b\n")["h"][-1] == 181.5


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["São", "año", "£5 note"])
def test_a_lone_accent_after_a_megabyte(saved, encoding, word):
    path = saved("x,w\n" + f"1,{'plain' * 20}\n" * 11_000 + f"2,{word}\n", encoding=encoding)
    assert read_table(path).row(-1)["w"] == word


def test_another_code_page_points_to_the_option(saved):
    path = saved("x,y\n1,привет\n2,пока\n", encoding="cp1251")
    assert 'encoding="cp1251"' in read_table(path).notices[0]
    assert read_table(path, encoding="cp1251")["y"].tolist() == ["привет", "пока"]


def test_words_for_missing_among_numbers_but_not_among_labels(read):
    table = read("x,y\n1,007\n,NA\nNA,None\nN/A,yes\n?,no\n2,007\n")
    np.testing.assert_array_equal(table["x"], [1, np.nan, np.nan, np.nan, np.nan, 2])
    assert table["y"].tolist() == ["007", "NA", "None", "yes", "no", "007"]


def test_a_name_is_not_a_pattern(saved):
    saved("x,y\n1,1\n", "g1.csv")
    assert read_table(saved("x,y\n5,6\n", "g[1].csv")).row(0) == {"x": "5", "y": "6"}


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read_table("-").place(1) == "standard input, line 3"
    assert read_table(io.StringIO(CLEAN)).shape == (6, 3)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (BODY, None),
        ("a,x\nb,y\na,y\nb,x\n", None),
        ("1,2,3\n4,5,6\n7,8,9\n", None),
        ("?,2,a\n4,5,b\n7,8,a\n", None),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"]),
        ("smoker,sex,size\n" + "smoker,m,S\nnon,f,L\n" * 2, ["smoker", "sex", "size"]),
        ("x\n1,5\n2\n3,25\n", ["x"]),
        ("k,x,y\na,n.m.,n.m.\na,1,2\nb,2,4\na,5,1\n", ["k", "x", "y"]),
        ("kind,1,2,3\n" + "a,5,1,4\nb,2,2,9\n" * 3, ["kind", "1", "2", "3"]),
        ("land,2019,2020\nx,5,1\ny,2,2\n", ["land", "2019", "2020"]),
        (",x,x\n0,5,1\n1,2,2\n", ["column 1", "x", "x (2)"]),
        ('"x" "y"\n"1" 5 1\n"2" 2 2\n"3" 4 4\n', ["row names", "x", "y"]),
    ],
)
def test_whether_there_is_a_header(read, content, names):
    table = read(content)
    assert (table.names if table.named else None) == names
    assert len(table) == content.count("\n") - table.named


def test_the_header_can_be_overruled(read):
    assert read("5,1\n4,4\n", header=True).names == ["5", "1"]
    assert read("a,b\nc,d\n", header=False).shape == (2, 2)


def test_a_backslash_escapes_only_where_the_file_uses_it_so(read):
    assert read('x,y\n1,"a \\"b\\" c"\n2,d\n')["y"][0] == 'a "b" c'
    assert read('x,y\n1,"C:\\dir\\"\n2,d\n')["y"][0] == "C:\\dir\\"


def test_an_empty_cell_between_tabs_below_a_title(read):
    assert read("Title\nx\ty\tz\n" + "1\t2\t3\n" * 20 + "4\t\t6\n").row(-1)["y"] == ""


def test_a_quote_inside_a_cell_is_text(read):
    assert read('x,y\n1,5" disk\n2,b\n3,8" disk\n')["y"].tolist() == ['5" disk', "b", '8" disk']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("170.0,68", "170.0"), "line 4 has 2 cells"),
        ("a,b\n1,2\n3,4\n\nc,d,e\n1,2,3\n", "line [25] has"),
        (CLEAN + "170.0", "line 8 has 1 cell"),
        (CLEAN.replace("170.0", "170,0"), "line 4 has 4 cells"),
        (CLEAN.replace(",68", ',"68'), "line 4 opens a quote"),
        ('[{"a": 1},\n{"a": 2}]', "JSON"),
        (bytes(range(256)), "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(read, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(content)


def test_an_absent_file_or_a_wrong_option(read, tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")
    for option in ("encoding", "separator", "decimal"):
        with pytest.raises(ValueError, match=f"{option}.*'odd'"):
            read(CLEAN, **{option: "odd"})


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="more columns than the limit of 50,000"):
        read("1," * 50_001 + "1\n")
    monkeypatch.setattr("nearkin.tables.limits.ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="300 times its size"):
        read(gzip.compress(b"0,0\n" * 500_000))


@pytest.mark.usefixtures("small_blocks")
def test_batches_add_up_to_the_table(saved):
    rows = [f'{row},"a\nb"\n\n' if row % 37 == 0 else f"{row},c\n" for row in range(300)]
    path = saved("Title\nx,y\n" + "".join(rows) + "Total,9\n")
    batches, table = list(read_batches(path)), read_table(path)
    assert len(batches) > 5
    assert np.concatenate([batch["x"] for batch in batches]).tolist() == list(range(300))
    assert np.concatenate([batch.lines for batch in batches]).tolist() == table.lines.tolist()
    assert sum((batch.notices for batch in batches), ()) == table.notices


@pytest.mark.parametrize(
    "content",
    [
        "Weight,HEIGHT,extra\n68,170,z\n",
        "170,68\n",
        "170;68;M\n",
        "170,68,\n",
    ],
)
def test_a_later_file_is_matched_to_the_first(read, content):
    row = read(content, like=NAMES, target="size").row(0)
    assert (row["height"], row["weight"]) == ("170", "68")


def test_matching_by_position_needs_the_same_columns(read):
    like = ["column 1", "column 2", "column 3"]
    assert read("a,b\n", like=like, target="column 1").row(0) == {"column 2": "a", "column 3": "b"}
    with pytest.raises(ValueError, match=r"has 4 columns.*fitted on 3 \(2 without"):
        read("1,2,5,4\n", like=like, target="column 1")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.text('ab ,;"\n\té'), min_size=2, max_size=2), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, separator, quoting):
    rows = [[str(7 * at), *cells] for at, cells in enumerate(rows)]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([["n", "p", "q"], *rows])
    table = read_table(io.StringIO(file.getvalue()))
    assert table.names == ["n", "p", "q"]
    read_back = [list(table.row(at).values()) for at in range(len(table))]
    assert read_back == [[cell.strip() for cell in row] for row in rows]


def test_cells_that_begin_as_packed_data_do(read):
    assert read("term,n\nx^2,1\nx^3,2\n")["term"].tolist() == ["x^2", "x^3"]


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("id,wing,,tail,\n,long,wide,long,wide", "id,wing long,wing wide,tail long,tail wide"),
        (",a,a,b,b\nid,x,y,x,y", "id,a x,a y,b x,b y"),
        (",wing,,tail,\nid,w,x,y,z", "id,w,x,y,z"),
        ("id,w,x,y,z\n,cm,cm,kg,kg", "id,w,x,y,z"),
    ],
)
def test_two_rows_make_the_names_where_one_does_not(read, head, names):
    table = read(head + "\n" + "".join(f"{7 * at},1.5,{at},4,2.5\n" for at in range(6)))
    assert (table.names, len(table)) == (names.split(","), 6)


def test_a_few_broken_rows_are_skipped_together_but_never_among_queries(read):
    rows = [f"app {at},tools,{at % 5},free,{at},x" for at in range(600)]
    rows[10], rows[20], rows[30] = "app,tools,3", "a,b,tools,3,free,4,x", "app,3,free,4,x,"
    rows[40] = "app,tools,3,free,4,"  # only a blank
    names = ["name", "kind", "stars", "price", "n", "mark"]
    content = "\n".join([",".join(names), *rows])
    table = read(content)
    assert sorted(set(range(2, 602)) - set(table.lines)) == [12, 22, 32]
    (notice,) = table.notices
    assert "line 12 has 3 cells" in notice
    assert "22, 32" in notice
    with pytest.raises(ValueError, match=r"line 12 has 3 cells.*22, 32"):
        read(content, like=names)


@pytest.mark.parametrize("headers", [("a,c,c,y", "a,b,c,y"), ("a,b,c,y", "a,c,c,y")])
def test_a_heading_repeated_by_a_slip_is_matched_by_its_place(read, headers):
    earlier = read(f"{headers[0]}\n5,3,9,1\n")
    later = read(f"{headers[1]}\n5,3,9,1\n", like=earlier.names, target="y")
    assert later.row(0) == earlier.row(0)
    assert "in its place" in later.notices[0]


def test_a_header_is_seen_by_the_words_of_a_table_that_had_none(read):
    earlier = read("red,big,no\nblue,small,yes\nred,small,no\nblue,big,no\n")

    def later(content):
        return read(content, like=earlier.names, target="column 3", seen=earlier)

    assert later("colour,size\nred,big\n").lines.tolist() == [2]
    assert later("green,big\nred,big\n").lines.tolist() == [1, 2]
    with pytest.raises(ValueError, match="line 1 could be a header"):
        later("green,huge\nred,tiny\n")
