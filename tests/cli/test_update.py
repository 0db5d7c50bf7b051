"""`nearkin update`."""

import subprocess
import sys
from pathlib import Path

import pytest

import nearkin

FIT = "fit people.csv --target size -k 1 --model plain -o m.npz"

# The process dies, with no chance to tidy up, once it has written a part of the new model.
KILLED = """
import os, signal, numpy
from nearkin.cli import main
write, written = numpy.lib.format.write_array, []
def write_and_die(*args, **options):
    write(*args, **options)
    written.append(1)
    if len(written) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
numpy.lib.format.write_array = write_and_die
main("update m.npz --add later.csv --remove 3 -o m.npz".split())
"""


def test_rows_come_and_go_by_id(run, people, write):
    run(f"{FIT} --id id")
    ran = run("update m.npz --add later.csv --remove 3 --remove 4 -o m.npz")
    assert "208 rows: 60 added and 2 removed" in ran.err
    assert "no longer speak" in ran.err
    assert "no longer speak" in run("predict m.npz later.csv").err
    assert all(row["query"] == row["id"] for row in run("neighbours m.npz later.csv").rows)
    found = {row["id"] for row in run("neighbours m.npz people.csv").rows}
    assert found & {"2", "3", "4"} == {"2"}

    write("fix.csv", "id,height,weight,town,size\n2,150,50,Ely,XS\n")
    run("update m.npz --add fix.csv -o m.npz", fails="--remove 2")
    ran = run("update m.npz --add fix.csv --remove 2 -o m.npz")
    assert "'XS'" in ran.err
    assert "'Ely'" in ran.err
    assert run("predict m.npz fix.csv").rows[0]["prediction"] == "XS"


def test_without_ids_rows_count_on_from_the_first_table(run, write):
    write("people.csv", "x,size\n1,S\n2,\n3.5,S\n7,L\n9,L\n10,\n")
    write("more.csv", "x,size\n20,\n30,L\n")
    run(FIT)
    run("update m.npz --add more.csv --remove 3 -o m.npz")
    assert [row["query"] for row in run("neighbours m.npz").rows] == ["1", "4", "5", "8"]
    run("update m.npz --remove 3 -o m.npz", fails="no row whose 'row' is '3'")
    run("update m.npz -o m.npz", fails="--add")
    run("update m.npz --add more.csv -o more.csv", fails="also an input")


def test_a_suspect_goes_by_the_same_row_as_everywhere(run, write):
    labels = ["", *"SSSSSSSSSLSSSSSSSSSS", *"L" * 20]
    write("t.csv", {"x": [at + at % 3 / 7 for at in range(41)], "size": labels})
    (suspect,) = run("fit t.csv --target size -k 9 --model plain --json").facts["suspects"]
    assert (suspect["row"], suspect["name"], suspect["line"]) == (11, "11", 12)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_kill_during_an_update_leaves_the_old_model(run, people):
    run(f"{FIT} --id id")
    before = Path("m.npz").read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -9
    assert Path("m.npz").read_bytes() == before
    run("update m.npz --add later.csv --remove 3 -o m.npz")
    assert len(nearkin.load("m.npz").y_) == 209


def test_an_update_does_not_undo_one_that_ended_meanwhile(run, people, monkeypatch):
    run(f"{FIT} --id id")
    update = nearkin.TableModel.update

    def overtaken(self, *change):
        nearkin.save(update(nearkin.load("m.npz"), remove="9"), "m.npz")
        return update(self, *change)

    monkeypatch.setattr(nearkin.TableModel, "update", overtaken)
    run("update m.npz --remove 3 -o m.npz", fails="Run this update again")
    assert "9" not in nearkin.load("m.npz").rows_.texts("id")
