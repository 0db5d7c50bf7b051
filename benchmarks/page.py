"""Measure the model's page: its size, the time to write and to open it, and a step of its slider.

    python -m benchmarks.page [FOLDER]

The tables are made up, with those of `TABLES` that FOLDER holds. It needs Playwright and Chromium.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright
from sklearn.datasets import make_blobs

import nearkin

TABLES = {
    "penguins.csv": "species",
    "letter-recognition.data": "Letter",
    "california_housing.csv": "median_house_value",
}

# Each step starts with a frame, and ends with the first task after the browser has drawn it.
STEPS = """async () => {
  const slider = document.getElementById("k"), times = [];
  for (let k = 1; k <= slider.max; k += Math.ceil(slider.max / 50)) {
    await new Promise(requestAnimationFrame);
    const started = performance.now();
    slider.value = k;
    slider.dispatchEvent(new Event("input"));
    await new Promise(setTimeout);
    times.push(performance.now() - started);
  }
  return times;
}"""
DRAWN = """async () => {
  await new Promise(requestAnimationFrame);
  await new Promise(setTimeout);
  return performance.now();
}"""


def made_up(n_rows, n_columns, n_classes):
    X, y = make_blobs(n_rows, n_columns, centers=n_classes or 5, cluster_std=5, random_state=0)
    target = np.char.add("class ", y.astype(str)) if n_classes else X[:, 0] * X[:, 1] + y
    return pl.DataFrame(X, orient="row").with_columns(y=target)


def jobs(folder):
    yield "500 x 30, 3 classes", made_up(500, 30, 3), "y", {}
    yield "2,000 x 2, 2 classes", made_up(2000, 2, 2), "y", {}
    yield "2,000 x 8, a number", made_up(2000, 8, 0), "y", {}
    longest_slider = {"model": "plain", "k": 90}
    yield "2,000 x 8, 26 classes, k to 180", made_up(2000, 8, 26), "y", longest_slider
    yield "1,000,000 x 4, 5 classes, k = 15", made_up(10**6, 4, 5), "y", {"model": "plain", "k": 15}
    for name, target in TABLES.items():
        if folder and (folder / name).exists():
            yield name, folder / name, target, {}


def write(table, target, options, path):
    """The seconds that `nearkin fit` spends on fitting and scoring, and then on the page."""
    started = time.perf_counter()
    model = nearkin.TableModel(target, **options).fit(table)
    summary = nearkin.summarise(model)
    fitted = time.perf_counter()
    from nearkin.reporting.page.model_page import model_page  # The first page pays for this.

    model_page(model, summary).save(path)
    return fitted - started, time.perf_counter() - fitted


def main(folder=None):
    nearkin.summarise(nearkin.TableModel("y").fit(made_up(200, 3, 2)))  # loads the compiled code
    print("| table | fit, s | page, s | page, kB | opens, ms | median step, ms | slowest, ms |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(scratch, "page.html")
        for name, *job in jobs(folder):
            fit, page = write(*job, path)
            tab = browser.new_page()
            tab.goto(path.as_uri())
            opened, steps = tab.evaluate(DRAWN), tab.evaluate(STEPS)
            tab.close()
            print(
                f"| {name} | {fit:.2f} | {page:.2f} | {path.stat().st_size / 1e3:,.0f} "
                f"| {opened:,.0f} | {np.median(steps):.0f} | {max(steps):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
