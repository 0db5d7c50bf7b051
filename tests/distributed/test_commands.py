"""`fit` and `predict` on a cluster, against the same commands on one machine and one file."""

import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from cli.conftest import run  # noqa: F401 (a fixture)
from numpy.testing import assert_allclose

import nearkin
from nearkin.distributed import cluster as cluster_module
from nearkin.distributed import folder, saving

# ruff: noqa: F811 (each test asks for the imported fixture)


def people(n, seed=0):
    """Made up."""
    random = np.random.default_rng(seed)
    height, weight = random.normal(170, 9, n).round(2), random.normal(70, 10, n).round(2)
    build = (height - 170) / 9 + (weight - 70) / 10 + random.normal(0, 0.4, n)
    return pl.DataFrame(
        {
            "id": np.arange(n) + 1,
            "height": pl.Series(height).scatter([3, n - 2], None),
            "weight": weight,
            "town": random.choice(["Leeds", "York", "Hull"], n),
            "size": np.array(["S", "M", "L"])[np.digitize(build, [-0.6, 0.6])],
        }
    )


def write(name, table, cuts=(0, 1, 1, 70)):
    """The table as NAME.parquet, and as uneven files in NAME/."""
    table.write_parquet(f"{name}.parquet")
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for place, (start, stop) in enumerate(zip(cuts, [*cuts[1:], None], strict=True), 8):
        table[start:stop].write_parquet(f"{name}/part.{place}.parquet")


def assert_same_sheet(got, expected):
    got, expected = (pl.read_csv(ran.out.encode()) for ran in (got, expected))
    assert got.columns == expected.columns
    for name in got.columns:
        if got[name].dtype.is_float():
            assert_allclose(got[name], expected[name], atol=1e-9)
        else:
            assert got[name].to_list() == expected[name].to_list()


@pytest.fixture
def there(cluster):
    return f"--scheduler {cluster.scheduler_address}"


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ("--target size --balanced", "--coverage 0.9 --keep id"),
        ("--target weight --k 4 --weights exponential", "--coverage 0.8"),
    ],
)
def test_a_folder_gives_the_model_of_one_file(run, there, options, asked):
    table = people(150).with_columns(pl.when(pl.col("id") % 40 != 1).then(pl.col("size", "weight")))
    write("train", table)
    write("later", people(90, 1))
    line = f"--model plain {options} --test later.parquet --json"
    sharded = run(f"fit train {line} -o model {there}").facts
    local = run(f"fit train.parquet {line} -o model.npz").facts
    for key in ("k", "n_rows", "n_without_target", "columns", "classes"):
        assert sharded[key] == local[key]
    assert sharded["score"] == pytest.approx(local["score"])
    assert sharded["test"]["score"] == pytest.approx(local["test"]["score"])
    assert sharded["curve"]["left_out"][:20] == pytest.approx(local["curve"]["left_out"][:20])
    assert [s["line"] for s in sharded["suspects"]] == [s["line"] for s in local["suspects"]]

    Path("train").rename("gone")
    expected = run(f"predict model.npz later.parquet {asked}")
    for model, rows in [("model", "later"), ("model.npz", "later"), ("model.npz", "later.parquet")]:
        assert_same_sheet(run(f"predict {model} {rows} {asked} {there}"), expected)


def test_embeddings_in_subfolders_by_label(run, there):
    random = np.random.default_rng(0)
    labels = np.arange(3).repeat(30)
    vectors = (random.normal(size=(90, 16)) + labels[:, None]).astype(np.float32)
    table = pl.DataFrame({"v": vectors.tolist(), "name": [f"n{i}" for i in range(90)]})
    table = table.with_columns(pl.col("v").cast(pl.List(pl.Float32)), label=labels)
    table.write_parquet("all.parquet")
    for label in range(3):
        Path(f"all/label={label}").mkdir(parents=True)
        table.filter(label=label).drop("label").write_parquet(f"all/label={label}/0")
    sharded = run(f"fit all --target label --model plain --json -o model {there}").facts
    local = run("fit all.parquet --target label --json -o model.npz").facts
    for key in ("k", "score", "metric", "features"):
        assert sharded[key] == local[key]
    assert_same_sheet(run(f"predict model all {there}"), run("predict model.npz all.parquet"))


def test_a_long_table_is_sampled_but_keeps_rare_values_and_hides_no_copies(run, there, monkeypatch):
    monkeypatch.setattr(folder, "SCORED_ROWS", 120)
    random = np.random.default_rng(0)
    table = people(300).drop("id").with_columns(size=random.choice(["S", "L"], 300))
    rare = table[:1].with_columns(town=pl.lit("Ely"), size=pl.lit("XL"))
    write("train", pl.concat([table, table, table, rare]))
    facts = run(f"fit train --target size --model plain --k 1 --json {there}").facts
    assert (facts["n_rows"], facts["classes"]) == (901, ["L", "S", "XL"])
    assert facts["columns"][2]["description"].startswith("category of 4")
    result = facts["results"][0]
    assert "each of 121 sampled rows left out together with its copies" in result["method"]
    assert facts["score"] < 0.7  # the labels are random, and a row's copies would give 1


@pytest.mark.parametrize("name", ["class", "number"])
def test_a_folder_of_format_1_gives_the_answers_that_it_gave(run, there, name):
    """Version 0.1.0 fitted these to made-up rows, and wrote their answers."""
    saved = Path(__file__).parent / "saved"
    got = run(f"predict {saved / name} {saved / 'new.csv'} --coverage 0.8 {there}")
    assert_same_sheet(got, SimpleNamespace(out=(saved / f"{name}.csv").read_text()))


@pytest.fixture
def sampled(client, monkeypatch, tmp_path):
    """Fits a table as a folder, of which `fit` sees 300 rows."""
    monkeypatch.setattr(folder, "SCORED_ROWS", 300)
    monkeypatch.chdir(tmp_path)

    def fit(table, **options):
        write("train", pl.DataFrame(table), cuts=(0, 500))
        return nearkin.TableModel("y", model="plain", **options).fit(folder.Folder("train"))

    return fit


def test_intervals_past_the_sample_are_as_wide_as_on_one_machine(sampled, recwarn, caplog):
    random = np.random.default_rng(0)
    x = np.sort(random.normal(size=2000))[::-1] + random.normal(0, 3, 2000)
    table = {"x": x, "y": 10 * x + random.normal(size=2000)}
    new = {"x": [*np.linspace(-3, 3, 30), None]}
    nearkin.save(sampled(table, k=9), "model")
    models = nearkin.load("model"), nearkin.TableModel("y", model="plain", k=9).fit(table)
    sharded, local = (model.answer(new, coverage=0.9) for model in models)
    assert_allclose(sharded.predictions[:-1], local.predictions[:-1])
    widths = [np.diff(each.intervals)[:, 0] for each in (sharded, local)]
    assert_allclose(*widths, rtol=0.3)
    assert widths[0][-1] > 10 * widths[0][0]  # a blank costs nearly all that is known
    assert not [w for w in recwarn if "Dask" in str(w.message)]
    assert "run_spec" not in caplog.text


@pytest.mark.parametrize("named", [True, False])
def test_groups_stay_out_of_the_whole_folder(sampled, named):
    random = np.random.default_rng(0)
    who = random.permutation(np.arange(60).repeat(30))
    x = random.normal(size=(60, 3))[who] + random.normal(0, 0.02, (1800, 3))
    table = {"patient": who, "x": x[:, 0], "u": x[:, 1], "v": x[:, 2]}
    table["y"] = random.choice(["a", "b"], 60)[who]
    facts = nearkin.summarise(sampled(table, k=3, groups="patient" if named else None))
    assert facts["n_rows"] == 1800
    assert facts["score"] < 0.7  # the labels are random, and a patient's other rows would give 1


def test_copies_that_the_sample_lacks_stay_out_too(sampled):
    random = np.random.default_rng(0)
    rows = np.tile(np.arange(15_000), 2)
    table = {"x": random.normal(size=15_000)[rows], "y": random.choice(["a", "b"], 15_000)[rows]}
    facts = nearkin.summarise(sampled(table | {"u": table["x"][::-1]}, k=1))
    assert "together with its copies" in facts["results"][0]["method"]
    assert facts["score"] < 0.65


def test_the_score_goes_forward_in_time_and_a_row_number_is_no_feature(sampled):
    random = np.random.default_rng(0)
    table = {"n": np.arange(2000), "day": np.arange(2000) // 5, "x": random.normal(size=2000)}
    model = sampled(table | {"y": table["x"] + random.normal(size=2000)}, time="day")
    assert model.evaluation_.held_out[0].kind == "forward"
    assert (model.encoder_.used_, model.estimator_.n_samples_fit_) == (["day", "x"], 2000)


def test_a_saved_folder_is_replaced_whole_or_not_at_all(run, there, monkeypatch):
    write("train", people(100))
    fit, predict = f"fit train --target size --model plain {there}", f"predict model train {there}"
    assert "train: 100 rows" in run(f"{fit} --k 3 -o model").out
    before, files = run(predict).out, set(Path("model").iterdir())

    def full(path, *_):
        raise OSError(28, "No space left on device", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_archive", full)  # here, and so only for the manifest
        run(f"{fit} --k 9 -o model", fails="No space left")
    assert set(Path("model").iterdir()) == files
    run(f"{fit} --k 9 -o model")
    assert set(Path("model").iterdir()) & files == {Path("model/manifest.npz")}
    assert run(predict).out != before

    first, *_, last = sorted(Path("model").glob("shard*"))
    run(f"{predict} -o {first}", fails="would be lost")
    run(f"{predict} -o train/part.8.parquet", fails="would be lost")
    last.write_bytes(first.read_bytes())
    run(predict, fails=f"{last.name} is damaged")
    last.unlink()
    run(predict, fails="cannot find")
    run("predict model train.parquet", fails="--scheduler ADDRESS")
    run("evaluate model train.parquet", fails="folder of shards")


def test_what_a_cluster_cannot_do_is_refused(run, there):
    write("train", people(100))
    fit = f"fit train --target size {there}"
    run("fit train --target size --model plain", fails="--scheduler ADDRESS")
    run(fit, fails="Add --model plain")
    fit += " --model plain"
    run(f"{fit} --report page.html", fails="--report needs the rows on one machine")
    run(f"{fit} -o train", fails="holds other files")
    run(f"{fit} -o train.parquet", fails="is a file")
    run(f"{fit} --k 100", fails="k = 100 is too large")
    run(f"predict train train {there}", fails="is not a nearkin model")
    people(9).drop("town").write_parquet("train/part.99.parquet")
    run(fit, fails="only one has 'town'")
    Path("train/part.99.parquet").write_bytes(b"cut short")
    run(fit, fails="part.99.parquet: it is damaged")
    Path("empty").mkdir()
    run(fit.replace("train", "empty"), fails="here is none")


def test_an_unreachable_scheduler(run, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    write("train", people(100))
    with socket.socket() as held:  # ours until the test ends, and serving nothing
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        line = f"fit train --target size --model plain -o model --scheduler {address}"
        run(line, fails=f"Cannot reach a Dask scheduler at '{address}'")
    assert not Path("model").exists()


def test_there_is_no_default_address(run, monkeypatch):
    monkeypatch.setattr(cluster_module, "Client", lambda *_, **__: pytest.fail("It connected."))
    run("fit train --target size --model plain --scheduler", " ", fails="the address is empty")


def test_a_missing_extra(run, monkeypatch):
    for name in [n for n in sys.modules if n.startswith("nearkin.distributed")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    for line in ("fit train --target size --model plain", "predict model train"):
        run(f"{line} --scheduler", " ", fails='pip install "dask[')
