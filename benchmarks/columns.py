"""Tables with text, names and dates: `TableModel` against skrub's `tabular_pipeline`.

    python -m benchmarks.columns FOLDER [--set-aside] [--only REGEX] [--cache FILE.json]
    python -m benchmarks.columns FOLDER --slips
    python -m benchmarks.columns --speed 20000 200000

Both get the same pandas frame and their default settings. The loss is log loss or RMSE on a random
30% of the rows. `--speed` times fits to WordNet's text (Debian's wordnet-base).
"""

import argparse
import json
import re
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import nearkin

SEEDS_OF_SMALL, SMALL = 3, 2000
TEST_TEXTS = 5000
LEAST_PROBABILITY = 1e-6


class Source(NamedTuple):
    file: str
    target: str
    task: str = "number"
    dropped: tuple[str, ...] = ()  # they give the target away
    one_row_for_each: str | None = None  # or both would be scored on copies of training rows
    use: tuple[str, ...] = ()  # what nearkin's refusal advises


SOURCES = [
    Source("AirQualityUCI.csv", "CO(GT)"),
    Source("auto-mpg.csv", "mpg"),
    Source("bird_strikes.csv.gz", "phase_of_flt", "class"),
    Source("births.csv", "births"),
    Source("flights.xlsx", "Price"),
    Source("googleplaystore.csv", "Rating", one_row_for_each="App"),
    Source("lecture_ratings.csv.gz", "y"),
    Source("loans.csv.gz", "interest_rate", dropped=("grade", "sub_grade")),
    Source("penguins_raw.csv", "Species", "class"),
    Source("shenzhen.csv.gz", "Price", one_row_for_each="Id"),
    Source("storms.csv.gz", "pressure"),
    Source("titanic_train.csv", "Survived", "class"),
    Source("ucla_courses.csv", "subject", "class"),
    Source("used_cars.csv", "Price", use=("Mileage",)),
    Source("wage_panel.csv", "wage"),
]
SET_ASIDE = SOURCES[2::3]
"""Every third in alphabetical order had no say in the design."""
NAMES = {
    "titanic_train.csv": "Name",
    "googleplaystore.csv": "App",
    "ucla_courses.csv": "course",
    "loans.csv.gz": "emp_title",
}


def read(folder: Path, source: Source) -> tuple[pd.DataFrame, pd.Series]:
    path = folder / source.file
    if path.suffix == ".xlsx":
        table = nearkin.read_table(path)
        frame = pd.DataFrame({name: table[name] for name in table.names})
    else:
        frame = pd.read_csv(path, na_values="?").dropna(axis=1, how="all")
    if source.one_row_for_each:
        frame = frame.drop_duplicates(source.one_row_for_each)
    y = frame.pop(source.target)
    if source.task == "number":
        y = pd.to_numeric(y, errors="coerce")
        y = y.where((y != -200) & ((y <= 5) | (source.target != "Rating")))  # no such values
    return frame.drop(columns=list(source.dropped))[y.notna()], y[y.notna()]


def ours(source: Source) -> BaseEstimator:
    return nearkin.TableModel(source.target, task=source.task, use=source.use)


def skrub(source: Source) -> BaseEstimator:
    from skrub import tabular_pipeline

    model = tabular_pipeline("regressor" if source.task == "number" else "classifier")
    return model.set_params(**{f"{model.steps[-1][0]}__random_state": 0})


def measure(
    make, source: Source, X: pd.DataFrame, y: pd.Series, test: np.ndarray
) -> dict[str, float]:
    """The loss, the seconds of a fit, and accuracy or R² as claimed and as found."""
    start, cpu = time.perf_counter(), time.process_time()
    model = make(source).fit(X[~test], y[~test])
    found = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    truth = y[test].to_numpy()
    if source.task == "number":
        found["loss"] = np.sqrt(np.mean((model.predict(X[test]) - truth) ** 2))
        found["score"] = 1 - found["loss"] ** 2 / truth.var()
    else:
        shares, is_true = model.predict_proba(X[test]), truth[:, None] == model.classes_
        found["loss"] = -np.log((shares * is_true).sum(axis=1).clip(LEAST_PROBABILITY)).mean()
        found["score"] = np.mean(model.classes_[shares.argmax(axis=1)] == truth)
    if make is ours:  # the split is by rows, so the claim to compare is the one by rows
        own = model.evaluation_.held_out
        own = next((each for each in own if each.kind == "rows"), model.evaluation_.left_out)
        if source.task == "number":
            found["claimed"] = 1 - np.mean((own.values - own.truth) ** 2) / own.truth.var()
        else:
            found["claimed"] = np.mean(own.values.argmax(axis=1) == own.truth)
    return found


def accuracy(folder: Path, sources: list[Source], cache: Path | None) -> None:
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    print("| table | rows | nearkin | skrub | ratio | own score | held out | CPU s | skrub's |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for source in sources:
        X, y = read(folder, source)

        def mean(make, source=source, X=X, y=y):
            seeds = range(SEEDS_OF_SMALL if len(y) < SMALL else 1)
            tests = (np.random.default_rng(seed).random(len(y)) < 0.3 for seed in seeds)
            return pd.DataFrame(measure(make, source, X, y, t) for t in tests).mean().to_dict()

        if source.file not in known:
            known[source.file] = mean(skrub)
            if cache:
                cache.write_text(json.dumps(known))
        own, peer = mean(ours), known[source.file]
        ratios.append(own["loss"] / peer["loss"])
        print(
            f"| {source.file}{'*' * (source in SET_ASIDE)} | {len(y):,} | {own['loss']:.4g} | "
            f"{peer['loss']:.4g} | {ratios[-1]:.2f} | {own['claimed']:.3f} | {own['score']:.3f} | "
            f"{own['cpu']:.1f} | {peer['cpu']:.1f} |",
            flush=True,
        )
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {max(ratios):.2f}")


def slips(folder: Path) -> None:
    """How often a record with one letter of its name mistyped is nearest to its own."""
    print("| table | column | records | with the other columns | alone |\n|---|---|--:|--:|--:|")
    for file, name in NAMES.items():
        frame = pd.read_csv(folder / file, dtype=str).dropna(subset=name)
        frame[name] = frame[name].str.strip().str.lower()
        frame = frame[frame[name].str.len() >= 4].drop_duplicates(name)
        random, asked = np.random.default_rng(0), frame.sample(200, random_state=0)
        right = asked[name].to_numpy()
        asked[name] = [_mistyped(text, random) for text in asked[name]]
        found = []
        for columns in (frame.columns, [name]):
            encoder = nearkin.TableEncoder()
            index = nearkin.NearestNeighbors(n_neighbors=1).fit(
                encoder.fit_transform(frame[columns])
            )
            nearest = index.kneighbors(encoder.transform(asked[columns]), return_distance=False)
            found.append(np.mean(frame[name].to_numpy()[nearest[:, 0]] == right))
        print(f"| {file} | {name} | {len(frame):,} | {found[0]:.1%} | {found[1]:.1%} |")


def _mistyped(text: str, random: np.random.Generator) -> str:
    at, letter = random.integers(len(text) - 1), chr(random.integers(97, 123))
    slips = [letter, "", text[at] + letter, text[at + 1] + text[at]]
    kind = random.integers(4)
    return text[:at] + slips[kind] + text[at + 1 + (kind == 3) :]


def wordnet(n_rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """Each word of WordNet beside its definition, and its part of speech."""
    rows = []
    for part in ("noun", "verb", "adj", "adv"):
        for line in Path(f"/usr/share/wordnet/data.{part}").read_text().splitlines():
            if " | " in line:
                head, definition = line.split(" | ", 1)
                cells = head.split()
                words = cells[4 : 4 + 2 * int(cells[3], 16) : 2]
                rows += [(word, definition.strip(), part) for word in words]
    frame = pd.DataFrame(rows, columns=["word", "definition", "part"]).sample(
        n_rows, random_state=0
    )
    return frame, frame.pop("part")


def speed(sizes: list[int]) -> None:
    source = Source("wordnet", "part", "class")
    measure(ours, source, *wordnet(2000), np.arange(2000) < 500)  # loads the compiled kernels
    print("| rows | model | fit s | CPU s | log loss | accuracy |\n|--:|---|--:|--:|--:|--:|")
    for n_rows in sizes:
        X, y = wordnet(n_rows + TEST_TEXTS)
        for make in (ours, skrub):
            found = measure(make, source, X, y, np.arange(len(y)) < TEST_TEXTS)
            name = "nearkin" if make is ours else "skrub"
            print(
                f"| {n_rows:,} | {name} | {found['seconds']:.1f} | {found['cpu']:.1f} | "
                f"{found['loss']:.3f} | {found['score']:.3f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="where the public tables are")
    parser.add_argument("--set-aside", action="store_true", help="also the tables set aside")
    parser.add_argument("--only", default="", help="a pattern for the tables' names")
    parser.add_argument("--cache", type=Path, help="keeps the peer's results between runs")
    parser.add_argument("--slips", action="store_true", help="look up mistyped names instead")
    parser.add_argument("--speed", type=int, nargs="+", metavar="ROWS")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.speed:
        speed(options.speed)
    if options.slips:
        slips(options.folder)
    elif options.folder:
        sources = [s for s in SOURCES if options.set_aside or s not in SET_ASIDE]
        accuracy(
            options.folder, [s for s in sources if re.search(options.only, s.file)], options.cache
        )


if __name__ == "__main__":
    main()
