"""What only a real process shows: pipes, signals and the exit status."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")


def start(line, **streams):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-m", "nearkin", *line.split()], **pipes)


@pytest.fixture
def many_rows(run, write, people):
    run("fit people.csv --target size --model plain -o m.npz")
    write("many.csv", {name: np.tile(cells, 400) for name, cells in people[1].items()})


def test_a_closed_pipe_ends_it_quietly(many_rows):
    with Path("many.csv").open("rb") as rows, start("predict m.npz -", stdin=rows) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 141


def test_ctrl_c_stops_it_and_keeps_the_old_output(write, many_rows):
    write("out.csv", "old")
    os.mkfifo("slow.csv")
    with start("predict m.npz slow.csv -o out.csv") as process, Path("slow.csv").open("wb"):
        time.sleep(0.2)  # it has opened the pipe; let it start to wait for rows
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20) == (b"", b"")
    assert process.returncode == 130
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_a_full_disk_gets_one_message(run, many_rows):
    run("predict m.npz many.csv -o /dev/full", fails="/dev/full: No space left on device")
    run("fit people.csv --target size --k 3 -o /dev/full", fails="No space left on device")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, nearkin.cli as c; c.main(['fit', '--help']); assert 'numpy' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--target" in done.stdout


@pytest.mark.parametrize("model", ["auto", "plain"])
def test_predict_leaves_out_the_slowest_imports(run, people, model):
    """To mend this, `import scipy` and call `scipy.stats.f`, or import inside the function."""
    run(f"fit people.csv --target size --model {model} -o m.npz")
    slow = {"pandas", "scipy.optimize", "scipy.stats", "sklearn.metrics", "clevercsv", "jinja2"}
    code = (
        "import sys, nearkin.cli as c; assert not c.main(); "
        f"print('slow:', *{slow} & set(sys.modules)); "
        "import sklearn.utils.fixes as f; print(f.scipy.stats.__name__, f.pd.Series([1]).size)"
    )
    line = [sys.executable, "-c", code, "predict", "m.npz", "later.csv"]
    assert subprocess.check_output(line, text=True).endswith("slow:\nscipy.stats 1\n")
