"""The cache of compiled kernels, tried in real processes on a small package of its own."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import os, tempfile
import numpy as np
from nearkin.search.simd.jit import kernel, on_compile
from nearkin.search.simd.vector import load, total
from step import factor

def refuse(*_, **__):
    raise PermissionError

if os.getenv("READ_ONLY"):
    tempfile.TemporaryFile = refuse

@kernel
def scaled(values, offset):
    return total(load(values, offset, 4)) * factor()

def main(dtype, offset=0):
    compiled = []
    with on_compile(lambda: compiled.append(True)):
        print(int(scaled(np.ones(4, dtype), offset)), "compiled" if compiled else "cached")
"""
STEP = "from nearkin.search.simd.jit import inline\n\n@inline\ndef factor():\n    return {}\n"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "example.py").write_text(KERNEL)
    (tmp_path / "step.py").write_text(STEP.format(2))

    def start(arguments="'f8'", **settings):
        env = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        command = [sys.executable, "-Bc", f"import example; example.main({arguments})"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, env=env | settings, **pipes)

    return start


def said(process):
    return process.communicate(timeout=120)[0].strip()


def test_first_runs_at_once_then_an_edited_callee(start, tmp_path):
    assert [said(run) for run in [start("'f8'"), start("'i4'")]] == ["8 compiled"] * 2
    assert [said(run) for run in [start("'f8'"), start("'i4'")]] == ["8 cached"] * 2
    (tmp_path / "step.py").write_text(STEP.format(3))
    assert said(start()) == "12 compiled"


def test_a_damaged_cache_heals_and_serves_read_only(start, tmp_path):
    assert said(start()) == "8 compiled"
    (path,) = tmp_path.glob("__pycache__/*.nbc")
    code = path.read_bytes()
    path.write_bytes(code[:1024] + bytes(1024) + code[2048:])
    assert [said(start()), said(start())] == ["8 compiled", "8 cached"]
    # Root can write anywhere, so the example makes Numba's test of a folder fail.
    assert said(start(READ_ONLY="1")) == "8 cached"


def test_no_folder_is_writable(start, tmp_path):
    # A file where a folder should be stops even root, which ignores permissions.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    assert said(start(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == "8 compiled"


def test_vector_loads_are_checked_when_numba_checks_bounds(start):
    assert "IndexError: vector access" in said(start("'f8', 1", NUMBA_BOUNDSCHECK="1"))
