import csv
import io
import json
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from nearkin.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def facts(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and expect it to succeed unless `fails` is given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(line, *more, fails=None):
        ran = Ran(main([*line.split(), *more]), *capsys.readouterr())
        if fails is None:
            assert ran.status == 0, ran.err
        else:
            errors = [line for line in ran.err.splitlines() if not line.startswith("note: ")]
            assert ran.status in (1, 2), ran.err
            assert len(errors) == 1
            assert errors[0].startswith("error: ")
            assert fails in errors[0]
        return ran

    return run


@pytest.fixture
def write(tmp_path):
    """Write columns, or a text, to a file in the folder where `run` runs."""

    def write(name, content):
        text = content if isinstance(content, str) else pl.DataFrame(content).write_csv()
        (tmp_path / name).write_text(text, encoding="utf-8")
        return content

    return write


@pytest.fixture
def people(write):
    """people.csv to fit on, and later.csv with the same columns. Both are made up."""

    def table(n, seed):
        random = np.random.default_rng(seed)
        height, weight = random.normal(170, 9, n).round(2), random.normal(70, 10, n).round(2)
        build = (height - 170) / 9 + (weight - 70) / 10 + random.normal(0, 0.4, n)
        return {
            "id": np.arange(n) + 1000 * seed + 1,
            "height": height,
            "weight": weight,
            "town": random.choice(["Leeds", "York", "Hull"], n),
            "size": np.array(["S", "M", "L"])[np.digitize(build, [-0.6, 0.6])],
        }

    return write("people.csv", table(150, 0)), write("later.csv", table(60, 1))
