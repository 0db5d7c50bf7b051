import numpy as np
import pandas as pd
import pytest

from nearkin.tables import as_table, read_groups, read_target


def target(cells, *args, **options):
    return read_target(as_table({"y": cells}), "y", *args, **options)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a", "b"], "class"),
        (pd.Series(["bus", "van", "1"], dtype="category"), "class"),
        (["0.5", "1.5"], "class"),
        (["3", "4", "5"] * 3, "class"),
        (["007", "008", "010"], "class"),
        (["1", "2", "3+"] * 3, "class"),
        (["1.5", "2", "3"] * 3, "number"),
        (["120", "135", "150"], "number"),
        (list(range(30)) * 3, "number"),
    ],
)
def test_the_task_is_guessed(cells, task):
    assert target(cells).task == task


def test_labels_stay_as_typed():
    labels = ["yes", "no", "007", "7", "NA", "None", "-1"]
    found = target([*labels, "", "?"])
    assert found.values.tolist() == labels
    assert found.known.tolist() == [True] * 7 + [False] * 2
    assert 'missing={"y": "NA"}' in found.notices[0]
    assert "NA" not in target(labels, missing=["NA"]).values


def test_na_among_numbers_is_no_target():
    assert target(["0", "1", "NA"]).values.tolist() == ["0", "1"]
    assert target(["0.5", "1", "NA", "3"]).values.tolist() == [0.5, 1, 3]


def test_spellings_of_one_label_are_one_class():
    found = target(["Yes", "yes", "Yes", "no", "Aa", "AA", "Yes."])
    assert found.values.tolist() == ["Yes", "Yes", "Yes", "no", "Aa", "AA", "Yes"]
    assert "'yes' as 'Yes'" in found.notices[0]


def test_test_labels_are_read_as_the_fitted_ones():
    found = target(["<=50K.", ">50K.", "other"], classes=["<=50K", ">50K"])
    assert found.values.tolist() == ["<=50K", ">50K", "other"]
    assert "never saw: 'other'" in found.notices[0]
    assert "'<=50K.' as '<=50K'" in found.notices[1]
    assert target(["1.0", "0", "", "2"], classes=np.array([0, 1])).values.tolist() == [1, 0, 2]
    assert target([1.0, 1.0], classes=["0", "1"]).values.tolist() == ["1", "1"]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["a", "a", ""], {}, "single class, 'a'"),
        (["", ""], {}, "no values"),
        (["1.5", "2.5", "x", "4"], {}, "row 2, column 'y': 'x' is not a number"),
        (["a", "b"], {"task": "number"}, 'task="class"'),
        (["a", "b"], {"classes": ["cat", "dog"]}, "'a', 'b', but the model knows 'cat', 'dog'"),
        (np.arange(50_001), {"task": "class"}, "50,000 classes"),
    ],
)
def test_a_bad_target(cells, options, message):
    with pytest.raises(ValueError, match=message):
        target(cells, **options)


def test_a_blank_group_stands_alone():
    groups = read_groups(as_table({"g": ["b", "", "a", "b", ""]}), "g")
    assert groups[0] == groups[3]
    assert len(set(groups)) == 4
