import pytest

from nearkin import InputError
from nearkin.tables import read_target

HEAD = r"""% made up
@RELATION shirts
@attribute 'body\'s height' numeric % in cm
@attribute town string
@attribute size{1,2,3}
@data
"""


def cells(table):
    return [list(table.row(at).values()) for at in range(len(table))]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("170.5, 'New York, NY', 1", ["170.5", "New York, NY", "1"]),
        ("170.5,New York,1", ["170.5", "New York", "1"]),
        ("170.5  York\t1", ["170.5", "York", "1"]),
        ("?,'O\\'Fallon',2", ["?", "O'Fallon", "2"]),
        ('1,"O\'Hare",2', ["1", "O'Hare", "2"]),
        ("1,'5% {off}',2 % a remark, or two", ["1", "5% {off}", "2"]),
        ("1,York,2, {0.5}", ["1", "York", "2"]),
        ("{1 'a b', 2 3}", ["0", "a b", "3"]),
        ("{0 7.5}, {2}", ["7.5", "", "1"]),
        ("{}", ["0", "", "1"]),
    ],
)
def test_a_row_is_read_as_weka_reads_it(read, line, expected):
    table = read(f"{HEAD}160,Leeds,3\n{line}\n")
    assert table.names == ["body's height", "town", "size"]
    assert cells(table) == [["160", "Leeds", "3"], expected]


def test_no_row_is_taken_for_a_comment_or_a_total(read):
    head = "@relation r\n@attribute a string\n@attribute b real\n@data\n"
    table = read(head + "'%',1\n% a remark\n\n#,2\n---,?\na,b\nTotal,3\n")
    assert table["a"].tolist() == ["%", "#", "---", "a", "Total"]
    assert table.lines.tolist() == [5, 8, 9, 10, 11]


def test_nominal_numbers_are_classes_and_weights_are_told_of(read):
    table = read(HEAD + "1,a,1 {2}\n2,b,2 {3}\n3,c,?\n")
    target = read_target(table, "last")
    assert (target.task, target.values.tolist()) == ("class", ["1", "2"])
    assert ["weights" in notice for notice in table.notices] == [True]


def test_dates_are_read_in_their_declared_format(read):
    head = "@relation r\n@attribute at date \"yy/dd/MM 'at' HH'h'mm\"\n@data\n"
    assert cells(read(head + "'03/04/05 at 17h20'\n?\n")) == [["2003-05-04 17:20:00"], ["?"]]
    with pytest.raises(InputError, match="'2003' in 'at' is not a date"):
        read(head + "2003\n")


@pytest.mark.parametrize("line", ["{3 1}", "{0 1", "{a 1}", "{0}"])
def test_a_broken_sparse_row_is_named(read, line):
    with pytest.raises(InputError, match="line 7 is not a sparse row"):
        read(HEAD + line)
