import copy
import io
import json
import os
import signal
import stat
import time
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import nearkin
from nearkin import TableModel, load, save, summarise
from nearkin.storage import archive
from nearkin.storage.writing import check_outputs, replacing

SAVED = Path(__file__).parent / "saved"
MEMORY_CAP, SECONDS_CAP = 200_000_000, 60  # room to compile a kernel, but not for a runaway

KINDS = {
    "auto_class": {"target": "size", "ignore": "secret"},
    "auto_number": {"target": "weight", "ignore": "secret"},
    "plain_class": {"target": "size", "model": "plain", "groups": "secret", "balanced": True},
    "plain_number": {"target": "weight", "model": "plain", "ignore": "secret", "time": "day"},
    "bayes_class": {"target": "size", "model": "bayes", "ignore": "secret", "weights": "tapered"},
}


def made_up(n=40):
    random = np.random.default_rng(0)
    height = random.normal(170, 9, n).round(1)
    table = {
        "secret": [f"PIN{row % 8}" for row in range(n)],
        "day": np.datetime64("2024-01-01") + random.permutation(n),
        "height": height,
        "weight": (height - 100 + random.normal(0, 3, n)).round(1),
        "town": random.choice(["Leeds", "York", "Málaga"], n),
        "size": np.array(["S", "M", "L"])[np.digitize(height, [166, 174])],
    }
    return {name: np.asarray(cells).astype(str).tolist() for name, cells in table.items()}


QUERIES = {
    "day": ["2024-01-05", "2024-02-01"],
    "height": ["165", ""],
    "weight": ["66", "7500"],
    "town": ["York", "Hull"],
    "size": ["S", "L"],
}


def behaviour(model):
    """All that a model can be asked, as JSON."""
    answers, (explanation, _) = model.answer(QUERIES, coverage=0.8), model.explain(QUERIES)
    summary = summarise(model)
    numbers = answers.intervals if model.classes_ is None else answers.probabilities
    return {
        "words": [answers.unfamiliar.tolist(), summary["features"], summary["classes"]],
        "neighbour": [explanation.neighbours[0], int(explanation.lines[0])],
        "numbers": [*numbers.ravel().tolist(), summary["score"], summary["k"]],
    }


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models = {kind: TableModel(**options).fit(made_up()) for kind, options in KINDS.items()}
    for kind, model in models.items():
        save(model, folder / kind)
    return {kind: (model, folder / kind) for kind, model in models.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_one_that_was_saved(files, kind, tmp_path):
    model, path = files[kind]
    loaded = load(path)
    assert behaviour(loaded) == behaviour(model)
    assert summarise(loaded) == summarise(model)
    save(loaded, tmp_path / "again")
    assert behaviour(load(tmp_path / "again")) == behaviour(model)


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_the_first_format_still_open_whole(kind):
    """These files are never written again: every later release must give these answers."""
    expected = json.loads((SAVED / "answers.json").read_text())[kind]
    found = behaviour(load(SAVED / f"{kind}.npz"))
    close = 1e-6 if kind.startswith("auto") else 1e-9  # a local trend is solved in float32
    assert found == expected | {"numbers": pytest.approx(expected["numbers"], close, close)}


@pytest.mark.parametrize("kind", KINDS)
def test_the_file_is_plain_data_without_the_columns_left_out(files, kind):
    with np.load(files[kind][1], allow_pickle=False) as file:
        members = [file[name] for name in file.files]
    assert json.loads(members[0])["version"] == 2
    assert b"PIN" not in members[0]
    assert not any(b"PIN" in m.tobytes().replace(b"\0", b"") for m in members[1:-1])


def test_newer_oversized_and_foreign_files_are_named(files, tmp_path, monkeypatch):
    path = tmp_path / "m.npz"
    np.savez(path, x=np.arange(3))
    with pytest.raises(ValueError, match=r"m\.npz is not a nearkin model"):
        load(path)
    archive.write_archive(path, {"version": 3}, {})
    with pytest.raises(ValueError, match=r"newer nearkin.*Upgrade"):
        load(path)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit"):
        load(files["plain_class"][1])


def test_a_pickle_in_the_file_is_never_run(files, tmp_path, monkeypatch):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path, member = tmp_path / "m.npz", io.BytesIO()
    path.write_bytes(files["plain_class"][1].read_bytes())
    np.save(member, np.array([Touches()]), allow_pickle=True)
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("extra.npy", member.getvalue())
    monkeypatch.setattr(archive, "_checksum", lambda file: file.read(archive.CHECKSUM))
    with pytest.raises(ValueError, match=r"damaged.*pickle"):
        load(path)
    assert not (tmp_path / "ran").exists()


def test_fuzzed_bytes_give_the_same_model_or_our_error(files, tmp_path):
    model, source = files["plain_class"]
    whole, path, refusals = source.read_bytes(), tmp_path / "m.npz", []
    random, expected = np.random.default_rng(0), behaviour(model)
    for turn in range(150):
        data, at = bytearray(whole), random.integers(len(whole))
        data[at] ^= 1 << random.integers(8)
        path.write_bytes(data if turn % 5 else whole[:at])
        try:
            loaded = load(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert behaviour(loaded) == expected
    assert len(refusals) > 75
    assert all(message.startswith(str(path)) for message in refusals)


@pytest.mark.parametrize("kind", KINDS)
def test_any_edit_of_the_content_is_noticed(files, tmp_path, kind):
    """An edit by a tool that rewrites the zip passes its CRCs, but must not pass for a model."""
    random, path = np.random.default_rng(0), tmp_path / "m.npz"
    with zipfile.ZipFile(files[kind][1]) as file:
        members = {name: file.read(name) for name in file.namelist()}
    for name in [archive.FACTS] * 10 + list(members):
        data = bytearray(members[name])
        digits = [at for at, byte in enumerate(data) if chr(byte) in "2345678"]
        data[random.choice(digits) if name == archive.FACTS else -1] ^= 1
        with zipfile.ZipFile(path, "w") as file:
            for other, content in (members | {name: bytes(data)}).items():
                file.writestr(other, content)
        with pytest.raises(ValueError, match=r"m\.npz is damaged"):
            load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_parts_that_do_not_fit_give_a_result_or_a_value_error(files, tmp_path, kind):
    """As another program might write them, with a right checksum."""
    facts, arrays = archive.read_archive(files[kind][1])
    changes = [
        lambda a: a[:-1],
        lambda a: a[None],
        lambda a: np.full_like(a, -7),
        lambda a: a.astype(str),
    ]
    random, refused = np.random.default_rng(0), 0
    for name, array in arrays.items():
        changed = changes[random.integers(4)](
            np.atleast_1d(array).astype(np.result_type(array, "i2"))
        )
        archive.write_archive(tmp_path / "m.npz", facts, arrays | {name: changed})
        try:
            with np.errstate(all="ignore"):
                behaviour(load(tmp_path / "m.npz"))
        except ValueError:
            refused += 1
    assert refused > len(arrays) / 4


def places(facts):
    """Every (container, key) in nested JSON."""
    for key in facts if isinstance(facts, dict) else range(len(facts)):
        yield facts, key
        if isinstance(facts[key], dict | list):
            yield from places(facts[key])


@pytest.mark.parametrize("kind", KINDS)
def test_odd_facts_give_a_result_or_a_value_error_soon(files, tmp_path, kind):
    """Set NEARKIN_FUZZ_ROUNDS for a longer run."""
    oddities = [None, -1, 0, 0.5, 10**9, 1e300, "", "x", [], [10**9], {}, True]
    facts, arrays = archive.read_archive(files[kind][1])
    for seed in range(int(os.environ.get("NEARKIN_FUZZ_ROUNDS", 20))):
        r, odd = Random(seed), copy.deepcopy(facts)
        container, key = r.choice(list(places(odd)))
        container[key] = r.choice(oddities)
        archive.write_archive(tmp_path / "m.npz", odd, arrays)
        start = time.process_time()
        tracemalloc.start()
        try:
            with suppress(ValueError), np.errstate(all="ignore"):
                behaviour(load(tmp_path / "m.npz"))
            assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP, seed
        finally:
            tracemalloc.stop()
        assert time.process_time() - start < SECONDS_CAP, seed


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_save_leaves_the_old_file_whole(files, tmp_path):
    path = tmp_path / "m.npz"
    save(files["plain_class"][0], path)
    old = path.read_bytes()
    if not (child := os.fork()):
        try:
            np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
            save(files["bayes_class"][0], path)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert path.read_bytes() == old


def test_a_write_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    with pytest.raises(ValueError, match="also an input"):
        check_outputs([link], [real])


def test_only_a_fitted_model_of_ours_is_saved(tmp_path):
    with pytest.raises(NotFittedError):
        save(nearkin.KNeighborsClassifier(), tmp_path / "m.npz")
    with pytest.raises(nearkin.InputError, match="not a StandardScaler"):
        save(StandardScaler().fit([[1]]), tmp_path / "m.npz")


def test_a_function_is_refused_by_name(tmp_path):
    model = nearkin.KNeighborsRegressor(1, weights=np.exp).fit([[0.0]], [1])
    with pytest.raises(nearkin.InputError, match=r"weights: it holds the function 'exp'"):
        save(model, tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("metric", ["hamming", "canberra", "correlation", "seuclidean"])
def test_a_table_model_is_saved_under_any_named_metric(tmp_path, metric):
    model = TableModel("size", metric=metric, k=5, ignore="secret").fit(made_up())
    save(model, tmp_path / "m.npz")
    assert behaviour(load(tmp_path / "m.npz")) == behaviour(model)


@pytest.mark.parametrize("target", ["size", "weight"])
def test_an_automatic_estimator_is_saved(tmp_path, target):
    X, weights = made_up(), np.arange(40) % 3
    y, model = np.array(X.pop(target), object), nearkin.AutoKNNClassifier(class_weight={"S": 3})
    if target == "weight":
        y, model = y.astype(float), nearkin.AutoKNNRegressor()
    save(model.fit(X, y, groups=np.arange(40) // 2, sample_weight=weights), tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz")
    assert loaded.get_params() == model.get_params()
    assert (loaded.summary(), summarise(loaded)) == (model.summary(), summarise(model))
    assert str(loaded.explain(X)) == str(model.explain(X))


def test_large_arrays_lie_in_the_file_as_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAPPABLE_BYTES", 1000)
    X = np.arange(3000.0).reshape(-1, 3)
    save(nearkin.NearestNeighbors().fit(X), tmp_path / "m.npz")
    assert (tmp_path / "m.npz").read_bytes().index(X.tobytes()) % 64 == 0


def test_lack_of_memory_is_not_damage(files, monkeypatch):
    monkeypatch.setattr(zipfile, "ZipFile", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        load(files["plain_class"][1])
