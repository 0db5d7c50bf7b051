"""What a default fit claims, beside what the next rows get.

    python -m benchmarks.claims                 made-up tables of each awkward kind, over seeds
    python -m benchmarks.claims --clean FOLDER  false alarms, and the checks' time, on public tables

A width is that of the 90% intervals, over that of even ones calibrated on the next rows themselves.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks import public_tables
from benchmarks.claims_tables import KINDS
from nearkin import TableEncoder, TableModel, evaluate, summarise
from nearkin.evaluation.dataset import Dataset
from nearkin.evaluation.leaks import decisive_columns
from nearkin.evaluation.validation import Validation
from nearkin.tables import as_table


def headline(result):
    return result["scores"].get("accuracy", result["scores"].get("rmse"))


def claimed_and_real(kind, model, seed):
    """The two scores, the coverage of the worst class or of the intervals, and their width."""
    rows, new = kind(np.random.default_rng(seed))
    fitted = TableModel("y", model=model).fit(rows)
    real = evaluate(fitted, new, coverage=0.9)
    coverage, width = real["coverage"], np.nan
    if fitted.classes_ is None:
        width = coverage["size"] / (2 * np.quantile(np.abs(fitted.predict(new) - new.y), 0.9))
    reached = min(coverage["by_class"] or [coverage["reached"]])
    return headline(summarise(fitted)["results"][0]), headline(real), reached, width


def awkward(models, seeds, names):
    print("| table | model | claimed | real | 90% covers | width |\n|---|---|--:|--:|--:|--:|")
    for kind in (kind for kind in KINDS if not names or kind.__name__ in names):
        for model in models:
            runs = np.array([claimed_and_real(kind, model, seed) for seed in range(seeds)])
            claimed, real, reached, _ = runs.mean(axis=0)
            width = np.median(runs[:, 3])
            scores = (
                f"{claimed:.1%} | {real:.1%}" if np.isnan(width) else f"{claimed:.3g} | {real:.3g}"
            )
            name, wide = kind.__name__.replace("_", " "), f"{width:.2f}" * (not np.isnan(width))
            print(f"| {name} | {model} | {scores} | {reached:.0%} | {wide} |", flush=True)


def clean(folder):
    """A table is listed if a check changed its columns, or its scheme beyond exact copies."""
    print("| table | first score | columns left out | first less second |\n|---|---|---|--:|")
    shares = []
    for source in public_tables.SOURCES:
        frame, y = public_tables.read(folder, source)
        table, encoder = as_table(frame), TableEncoder(scale=False)
        n_classes = 0 if source.task == "number" else int(y.max()) + 1
        data = Dataset(table, encoder, encoder.fit_encode(table), y, n_classes)
        start = time.process_time()
        validation = Validation.of(data)
        honest, checks = validation.honest, decisive_columns(validation.data)
        checks = time.process_time() - start
        lost = sorted(set(encoder.used_) - set(validation.data.encoder.used_))
        distinct = validation.data.index.copies.n_points
        alarmed = lost or (honest.groups is not None and len(set(honest.groups)) < distinct)
        if alarmed or len(y) <= 2000:
            start = time.process_time()
            model = TableModel("y", task=source.task).fit(frame.assign(y=y))
            shares.append(checks / (time.process_time() - start - checks))
        if alarmed:
            scores = [each["scores"] for each in summarise(model)["results"]]
            first, second = (each.get("accuracy", each.get("r2")) for each in scores[:2])
            gap = f"{100 * (first - second):+.1f}"
            print(f"| {source.file} | {honest.kind} | {', '.join(lost)} | {gap} |", flush=True)
    print(
        f"\nOf {len(public_tables.SOURCES)} tasks. On the {len(shares)} that were fitted, the "
        f"checks add a median {np.median(shares):.0%} of CPU time, at most {max(shares):.0%}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--models", nargs="+", default=["auto", "plain"])
    parser.add_argument("--clean", type=Path)
    arguments = parser.parse_args()
    if arguments.clean:
        clean(arguments.clean)
    else:
        awkward(arguments.models, arguments.seeds, arguments.tables)


if __name__ == "__main__":
    main()
