"""Seeded damage to each format gives a table that encodes, or an error of ours that names the file.

Set NEARKIN_FUZZ_ROUNDS for a longer run.
"""

import gzip
import io
import os
import random
import time
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest

from nearkin import TableEncoder, read_table
from nearkin.tables import read_target

ROUNDS = int(os.environ.get("NEARKIN_FUZZ_ROUNDS", 60))
MEMORY_CAP, SECONDS_CAP = 50_000_000, 10
PIECES = [
    *(bytes([byte]) for byte in b",;\t|\"'\\\n\r #%{}?-.0\0\xff"),
    *(b"\n\n", b"1e999", b"9" * 400, b"Total", b"99/99/9999", b"\xef\xbb\xbf", "²٣".encode()),
]
FRAME = pl.DataFrame(
    {
        "x": [at * 1.25 for at in range(8)],
        "day": [f"2024-01-{at + 10}" for at in range(8)],
        "town": ["Leeds", "São Paulo, SP"] * 4,
        "y": [0, 1, 1, 0] * 2,
    }
)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def damaged(content, r):
    content = bytearray(content)
    for _ in range(r.randint(1, 4)):
        at, other = r.randrange(len(content) + 1), r.randrange(len(content) + 1)
        piece = r.choice([r.choice(PIECES), r.randbytes(1), b"", content[other : other + 30]])
        content[at : at + r.choice([0, 1, len(piece), len(piece), 20])] = piece
    return bytes(content[: r.randrange(len(content) + 1)] if r.random() < 0.1 else content)


def damaged_sheet(content, r):
    """Damage inside the archive, where no checksum stops it."""

    def write(file):
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
            for name in old.namelist():
                part = old.read(name)
                new.writestr(name, damaged(part, r) if name.endswith("sheet1.xml") else part)

    return written(write)


CSV = FRAME.write_csv().encode()
ARFF = b"@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n" + b"1,a\n2.5,'b'\n" * 4
BOOK = written(FRAME.write_excel)
FORMATS = {
    "csv": lambda r: damaged(CSV, r),
    "titled": lambda r: damaged(b"Title;;\n\na;b;c\n" + b"1,5;2;p\n3;4,5;q\n" * 3 + b"Sum;1;", r),
    "spaced": lambda r: damaged(b"1  2.5 a\n3\t4   b\n" * 3, r),
    "scraps": lambda r: b"".join(r.choices([*PIECES, b"a", b"1"], k=r.randrange(12))),
    "gzip": lambda r: damaged(gzip.compress(CSV, mtime=0), r),
    "arff": lambda r: damaged(ARFF, r),
    "npy": lambda r: damaged(written(lambda file: np.save(file, np.eye(4, dtype="f2"))), r),
    "parquet": lambda r: damaged(written(FRAME.write_parquet), r),
    "xlsx": lambda r: r.choice([damaged, damaged_sheet])(BOOK, r),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_a_result_or_a_plain_error(saved, kind):
    for seed in range(ROUNDS):
        path = saved(FORMATS[kind](random.Random(seed)), "fuzzed")
        start = time.process_time()
        tracemalloc.start()
        try:
            table = read_table(path)
            encoder = TableEncoder()
            encoded = encoder.fit_transform(table)
            assert np.isfinite(encoded).all(), seed
            np.testing.assert_array_equal(encoder.transform(table), encoded, err_msg=str(seed))
            read_target(table, "last")
        except ValueError as error:
            message = str(error)
        else:
            message = "fuzzed"
        finally:
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        assert "fuzzed" in message, seed
        assert message.isprintable(), seed
        assert peak < MEMORY_CAP, seed
        assert time.process_time() - start < SECONDS_CAP, seed
