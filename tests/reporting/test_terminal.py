import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.console import Console

from nearkin import TableModel, summarise
from nearkin.evaluation.held_out import HeldOut
from nearkin.reporting import chart, scores
from nearkin.reporting.terminal import fit_report
from nearkin.reporting.text import abridged, figure, percent, plain, printable


def test_the_chart_marks_the_chosen_k_at_its_height():
    *rows, _, numbers = chart.curve([1, 2, 3, 4], [9, 2, 5, 6], chosen=2).plain.splitlines()
    assert rows[0].split()[0] == "9.0"
    assert rows[-1].split()[0] == "2.0"
    assert rows[-1].index("●") == numbers.index("2")


def test_a_flat_curve_is_one_line():
    assert len(chart.curve([1, 2, 3], [0, 0, 0], chosen=1).plain.splitlines()) == 3
    assert chart.curve([1, 2], [0.3, 0.1 + 0.2]).plain.split()[0] == "0.3000"


@pytest.mark.parametrize(("n_classes", "width"), [(3, 50), (26, 80), (200, 80)])
def test_a_report_is_short_fits_the_terminal_and_can_be_ascii(n_classes, width):
    random = np.random.default_rng(0)
    y = random.permutation(1000) % n_classes
    table = {f"x{j}": random.normal(y) for j in range(40)} | {"y": [f"kind {c}" for c in y]}
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(fit_report(summarise(TableModel("y", model="plain").fit(table)), width))
    lines = plain(capture.get(), "ascii").splitlines()
    assert len(lines) < 105
    assert max(map(len, lines)) <= width
    assert not any("\\u" in line or "~" in line for line in lines)


def test_only_what_could_drive_a_terminal_is_spelt_out():
    as_typed = "bien\xa0! 氏名\u3000年齢 \u0647\u200c\u06af \u0dca\u200d\u0dbb"
    assert printable(as_typed) == as_typed
    assert printable("a\x1b[2J\n\x9b\u202e") == r"a\x1b[2J\n\x9b\u202e"


@given(st.lists(st.text("ab ", min_size=1, max_size=40), unique=True), st.integers(8, 30))
@example(["x" * 50 + "a" * 50 + end for end in "12"] + ["x" * 50 + "b" * 50], 20)
@settings(max_examples=50, derandomize=True)
def test_names_that_are_cut_still_differ(names, width):
    cut = abridged(names, width)
    assert len(set(cut)) == len(names)
    assert all(len(each) <= width for each in cut)


def test_a_cut_name_keeps_the_word_that_tells_it_apart():
    names = [f"Complaint about delivery: {what}" for what in ("damaged", "delayed by a week")]
    assert abridged(names, 21) == ["Complai…very: damaged", "Complai…delayed by a…"]


def test_figures_never_round_to_a_false_certainty():
    assert [percent(p) for p in (0, 1e-9, 0.99999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert [figure(x) for x in (0, 0.012345, 53123.4, 2e15)] == ["0", "0.01235", "53,123", "2e+15"]


def test_the_range_of_a_score_counts_groups_and_not_rows():
    truth, predicted = np.zeros(400, int), np.arange(400) // 40 % 2
    held_out = HeldOut("rows", None, np.arange(400), truth, np.eye(2)[predicted])
    assert scores.accuracy_range(held_out, balanced=False) == pytest.approx(
        (0.451, 0.549), abs=1e-3
    )
    low, high = scores.accuracy_range(
        held_out._replace(groups=np.arange(400) // 40), balanced=False
    )
    assert low < 0.25 < 0.75 < high


def test_classes_tied_for_the_last_place_share_it():
    values = np.array([[0.4, 0.2, 0.2, 0.2]] * 2)
    held_out = HeldOut("test", None, np.arange(2), np.array([1, 3]), values)
    assert scores.top_accuracy(held_out, values > 0, 2) == pytest.approx(1 / 3)
