"""Large indexes, which are searched in the caller's array or in their file."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search import Index, LeftOut, Metric, snapshot
from nearkin.search.engines import quantised_file
from nearkin.storage import archive, codec, mapping

r = np.random.default_rng(0)
X = r.normal(size=(6000, 64)).astype(np.float32)
WITH_COPIES = X[r.integers(len(X), size=len(X))]
QUERIES = r.normal(size=(20, 64))


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch):
    for module in archive, mapping, snapshot:
        monkeypatch.setattr(module, "MAPPABLE_BYTES", 20_000)


def save(built, path):
    encoder = codec.Encoder()
    archive.write_archive(path, {"model": encoder.encode(built)}, encoder.arrays)
    return path


def load(path):
    facts, arrays = archive.read_archive(path)
    with archive.trusting_nothing(path):
        return codec.decode(facts["model"], arrays)


def assert_alike(first, second):
    some = LeftOut(np.arange(100, 120))
    for queries in QUERIES[:1], QUERIES, some, X[:300]:
        assert_array_equal(first.nearest(queries, 5), second.nearest(queries, 5))
    assert_array_equal(first.training_rows(), second.training_rows(), strict=True)


@pytest.mark.parametrize("rows", [X, WITH_COPIES, X.astype(np.float16)], ids=["32", "copies", "16"])
@pytest.mark.parametrize("name", ["euclidean", "cosine", "inner_product"])
def test_a_saved_index_is_mapped_and_can_be_updated(rows, name, tmp_path):
    built, path = Index(rows, Metric.named(name)), tmp_path / "index.npz"
    opened = load(save(built, path))
    assert mapping.file_of(opened._store.settled) is not None
    assert_alike(opened, built)
    assert_alike(pickle.loads(pickle.dumps(opened)), built)
    with np.load(path) as file:
        assert_array_equal(file["voter/rows"], rows)
    for update in (
        lambda index: index.add(rows[:3]).add(rows[3:5] * 2),
        lambda index: index.remove(range(50)),
        lambda index: index,
        lambda index: index.add(rows[:2]),
    ):
        built, opened = update(built), update(opened)
        assert_alike(opened, built)
        opened = load(save(opened, path))  # Over the file that it is mapped from.
        assert_alike(opened, built)


def test_opening_builds_nothing_and_another_processor_builds_when_it_pays(tmp_path, monkeypatch):
    built = Index(X, Metric.named())
    path = save(built, tmp_path / "index.npz")
    assert load(path)._main.built.name == built.engine.name
    monkeypatch.setattr(quantised_file, "THIS_PROCESSOR", ("another",))
    opened = load(path)
    opened.nearest(QUERIES[:1], 5)
    assert opened._main.built is None
    assert_alike(opened, built)
    assert opened._main.built is not None


def test_a_scan_serves_only_its_own_metric():
    fields = Index(X, Metric.named()).to_fields()
    for metric in Metric.named("manhattan"), Metric.named(params={"w": np.arange(64)}):
        assert_alike(Index.from_fields(**fields | {"metric": metric}), Index(X, metric))


def test_a_float16_index_is_saved_small(tmp_path):
    rows = X.astype(np.float16)
    assert save(Index(rows, Metric.named()), tmp_path / "i.npz").stat().st_size < 1.7 * rows.nbytes


def test_any_damaged_byte_is_noticed_or_harmless(tmp_path):
    built, path = Index(X, Metric.named()), tmp_path / "damaged.npz"
    sound, refused = save(built, tmp_path / "index.npz").read_bytes(), 0
    for at in [*r.integers(len(sound), size=12), *range(0, 900, 37), *range(-1500, 0, 53)]:
        damaged = bytearray(sound)
        damaged[at] ^= 0x10
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        try:
            opened = load(path)
        except ValueError:
            refused += 1
        else:
            assert_array_equal(opened.nearest(QUERIES, 3), built.nearest(QUERIES, 3))
    assert refused > 20


@pytest.mark.filterwarnings("ignore:invalid value")
def test_arrays_that_do_not_agree_are_refused_or_harmless(tmp_path):
    path = save(Index(X, Metric.named("cosine")), tmp_path / "index.npz")
    facts, arrays = archive.read_archive(path)
    for name, array in arrays.items():
        for changed in array[:-1], array + 10**6, -array - 1, array * np.nan:
            archive.write_archive(path, facts, arrays | {name: changed})
            try:
                rows = load(path).nearest(QUERIES, 3)[1]
            except ValueError as error:
                assert "damaged" in str(error)  # noqa: PT017
            else:
                assert rows.shape == (len(QUERIES), 3)


def test_a_file_that_is_written_over_is_noticed(tmp_path):
    path = save(Index(X, Metric.named()), tmp_path / "index.npz")
    opened = load(path)
    os.utime(path, (0, 0))
    opened.nearest(QUERIES, 3)
    path.write_bytes(b"something else")
    with pytest.raises(ValueError, match="written over"):
        opened.nearest(QUERIES, 3)


def test_a_mapped_array_is_fitted_and_saved_with_no_copy(tmp_path):
    rows = r.normal(size=(30_000, 128))[r.integers(30_000, size=30_000)]
    np.save(tmp_path / "rows.npy", rows)
    built = Index(rows, Metric.named())
    tracemalloc.start()
    mapped = Index(np.load(tmp_path / "rows.npy", mmap_mode="r"), Metric.named(), copy=False)
    fields, peak = mapped.to_fields(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * rows.nbytes
    for other in mapped, Index.from_fields(**fields):
        assert_array_equal(other.nearest(rows[:9], 4), built.nearest(rows[:9], 4))
