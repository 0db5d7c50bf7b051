"""What people do at the edges of the commands: pipes, typed rows, and files of another spelling."""

import errno
import io
from pathlib import Path

import numpy as np
import pytest

from nearkin.cli import main
from nearkin.reporting.sheets import Sheet
from nearkin.storage.writing import replacing


@pytest.fixture
def visits(run, write):
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(200)[:24]
    dose = np.linspace(0.5, 3, 24).round(3)
    write("t.csv", {"dose": dose, "day": days.astype(str), "y": np.where(dose > 2, "hi", "lo")})
    run("fit t.csv --target y --k 3 --weights distance -o m.npz")


@pytest.mark.parametrize("line", ["clusters {} --max-k 3 -o -", "neighbours {}"])
def test_standard_input_is_read_as_the_file_is(run, people, monkeypatch, line):
    monkeypatch.setattr("sys.stdin", io.StringIO(Path("people.csv").read_text()))
    assert run(line.format("-")).out == run(line.format("people.csv")).out


@pytest.mark.parametrize(
    "line", ["demo -o -", "clusters t.csv --report -", "fit t.csv --target y --report -"]
)
def test_a_dash_never_becomes_a_file(run, line):
    run(line, fails="name of a file")


@pytest.mark.parametrize(
    "command", ["predict m.npz", "explain m.npz", "neighbours t.csv --ignore y"]
)
def test_a_typed_row_takes_the_options_for_reading(run, visits, command):
    typed = run(f"{command} --set dose=1,250 --set day=03/04/2024 --decimal , --day-first").out
    clean = run(f"{command} --set dose=1.250 --set day=2024-04-03").out
    assert typed.replace("1,250", "1.250").replace("03/04/2024", "2024-04-03") == clean


def test_a_comma_among_semicolons_is_not_taken_for_thousands(run, write, visits):
    write("q.csv", "dose;day\n1,250;2024-04-03\n")
    run("predict m.npz q.csv", fails="could be 1250 or 1.25")
    assert run("predict m.npz q.csv --decimal ,").rows[0]["prediction"] == "lo"


def test_a_threshold_takes_a_label_in_any_case(run, write):
    write("t.csv", "x,y\n0.5,Yes\n1.5,No\n2.5,No\n3.5,No\n")
    run("fit t.csv --target y --model plain --k 3 -o m.npz")
    assert run("predict m.npz --set x=1 --threshold yes=0.3").rows[0]["prediction"] == "Yes"


def test_neighbours_say_what_became_of_the_queries(run, write, visits):
    write("q.csv", "dose,day\n1.5,2024-04-03\n2.5,2024-04-03\nTotal,\n")
    assert "skipped line 4" in run("neighbours t.csv q.csv --ignore y").err
    run("neighbours t.csv q.csv", fails="--ignore y")


def test_embeddings_of_another_width_are_refused(run):
    X = np.random.default_rng(0).normal(size=(30, 9))
    for name, array in {"X": X[:, :8], "y": np.arange(30) % 2, "wide": X, "one": X[3, :8]}.items():
        np.save(name, array)
    run("fit X.npy --labels y.npy --k 1 -o m.npz")
    run("predict m.npz wide.npy", fails="has 9 columns, but the model was fitted on 8.")
    run("evaluate m.npz X.npy", fails="--labels")
    assert run("predict m.npz one.npy --brief").out == "label\n1\n"


@pytest.mark.parametrize("header", ["colour,sise", "farbe,groesse"])
def test_a_misspelt_header_of_words_is_not_predicted_as_a_row(run, write, header):
    write("t.csv", "colour,size,y\nred,big,no\nblue,small,yes\nred,small,no\n")
    run("fit t.csv --target y --model plain -o m.npz")
    write("q.csv", f"{header}\nred,big\n")
    run("predict m.npz q.csv", fails="has no column")
    write("q.csv", "red,big\nblue,small\n")
    run("predict m.npz q.csv", fails="--no-header")
    assert len(run("predict m.npz q.csv --no-header").rows) == 2


@pytest.mark.parametrize("name", ["auto", "plain"])
def test_a_third_value_in_a_column_of_two_is_unfamiliar(run, write, name):
    paid = np.resize(["yes", "no", ""], 20)
    write("t.csv", {"age": np.linspace(20, 60, 20), "paid": paid, "y": np.resize(["a", "b"], 20)})
    run(f"fit t.csv --target y --model {name} -o m.npz")
    write("q.csv", "age,paid,y\n30,ja,a\n30,YES,a\n30,,a\n")
    assert [row["unfamiliar"] for row in run("predict m.npz q.csv").rows] == ["paid", "", ""]
    assert "such as 'ja', in 1 of 3 rows" in run("evaluate m.npz q.csv").err


def test_cells_cannot_drive_a_terminal():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    Sheet(screen := Terminal()).write([("a\x07", np.array(["\x1b[2J", None]))])
    assert screen.getvalue().split() == [rb"a\x07", rb"\x1b[2J"]


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (ValueError("shapes differ"), 70, "bug in nearkin (ValueError: shapes differ)"),
        (MemoryError(), 1, "Out of memory"),
    ],
)
def test_a_fault_of_ours_is_not_blamed_on_the_file(capsys, monkeypatch, error, status, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("nearkin.tables.io.excel.find_layout", fail)
    line = ["neighbours", str(Path(__file__).parents[1] / "tables/made_up.xls")]
    assert main(line) == status
    (said,) = capsys.readouterr().err.splitlines()
    assert words in said
    main([*line, "--debug"])
    assert "Traceback" in capsys.readouterr().err


def test_the_guess_at_an_encoding_is_told_once_even_if_the_command_fails(run):
    Path("t.csv").write_text("длина,цвет\n170,белый\n160,синий\n180,белый\n", "cp1251")
    assert "--encoding cp1251" in run("fit t.csv --target цвет", fails="no column").err
    assert run("neighbours t.csv -k 1").err.count("--encoding") == 1


@pytest.mark.parametrize("line", ["predict m.npz people.csv", "neighbours people.csv people.csv"])
def test_progress_runs_once_to_the_total_of_the_job(run, people, monkeypatch, line):
    run("fit people.csv --target size --model plain -o m.npz")
    shown = []
    monkeypatch.setattr("nearkin.tables.io.splitting.BLOCK_CHARACTERS", 900)
    monkeypatch.setattr("nearkin.cli.console._lines", lambda _: lambda *step: shown.append(step))
    run(line)
    steps = [step for step in shown if step[1]]
    assert len(set(steps)) > 3
    assert steps == sorted(steps)
    assert ({total for _, total in steps}, steps[-1]) == ({150}, (150, 150))


def test_a_read_only_output_is_refused_before_the_work_and_kept(run, write):
    write("old.csv", "old")
    Path("old.csv").chmod(0o444)
    run("neighbours absent.csv -o old.csv", fails="old.csv: It is read-only")
    with pytest.raises(PermissionError), replacing("old.csv"):
        pass
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("old.csv", "old")]


def test_a_folder_that_takes_no_file_is_refused_before_the_work(run, monkeypatch):
    def refuse(path, **_):  # as root may write anywhere, a mode would not do
        raise PermissionError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    run("neighbours absent.csv -o out.csv", fails="error: out.csv: Read-only file system")


def test_a_header_is_not_predicted_by_a_model_that_had_none(run, write):
    write("t.csv", "red,big,no\nblue,small,yes\nred,small,no\nblue,big,yes\n" * 2)
    run("fit t.csv --target last --k 1 -o m.npz")
    write("q.csv", "colour,size\nblue,small\n")
    ran = run("predict m.npz q.csv")
    assert [row["prediction"] for row in ran.rows] == ["yes"]
    assert "skipped line 1, a header" in ran.err
