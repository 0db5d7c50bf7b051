"""nearkin shares a process well: with threads, with `fork`, with Ctrl-C and with other imports."""

import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nearkin

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@pytest.fixture(scope="module")
def data():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.mark.parametrize("name", ["KNeighborsClassifierCV", "AutoKNNClassifier"])
def test_many_threads_share_one_model(data, name):
    X, y = data
    model = getattr(nearkin, name)().fit(X[:1500], y[:1500])
    expected = model.predict_proba(X)
    with ThreadPoolExecutor(8) as pool:
        for answer in pool.map(model.predict_proba, [X] * 8):
            np.testing.assert_array_equal(answer, expected)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["KNeighborsClassifierCV", "AutoKNNClassifier"])
def test_a_forked_child_fits_and_predicts(data, name):
    X, y = data

    def answer():
        return getattr(nearkin, name)().fit(X[:1500], y[:1500]).predict(X)

    expected = answer()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(answer(), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_answers_rows_and_refuses_a_file_at_once(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,c,y\n1.5,p,a\n2.5,q,a\n7.5,p,b\n8.5,q,b\n")
    model = nearkin.TableModel("y", model="plain", k=1).fit(path)

    def work():
        assert model.predict({"x": [8], "c": ["q"]}).tolist() == ["b"]
        with pytest.raises(nearkin.InputError, match="spawn"):
            model.predict(path)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@posix
def test_ctrl_c_ends_a_search_that_would_take_hours():
    script = """
import numpy as np, nearkin
X = np.random.default_rng(0).normal(size=(200_000, 40))
model = nearkin.NearestNeighbors(p=1.7, algorithm="brute").fit(X)
model.kneighbors(X[:1])
print(flush=True)
model.kneighbors(X)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def test_the_estimators_change_no_setting_and_load_no_file_library():
    script = """
import os, sys, warnings, numba, numpy as np, sklearn.neighbors

def settings():
    config = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return dict(os.environ), np.geterr(), sklearn.get_config(), config

before, loaded = settings(), set(sys.modules)
from nearkin import AutoKNNClassifier, KNeighborsClassifierCV, TableEncoder
assert settings() == before
print(*{"polars", "chardet", "clevercsv", "cyclopts", "rich", "jinja2", "dask", "matplotlib"}
      & (set(sys.modules) - loaded))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
