"""Race the approximate search against its peers, print a Markdown table and draw the curves.

    python -m benchmarks.recall [--embeddings FILE.npy] [--peers PYTHON] [--plot FILE.png]

It searches Fashion-MNIST, or else the embeddings, whose last 10,000 rows are the queries. The
peers (faiss-cpu, rabitqlib, pynndescent) are run by the Python that `--peers` names, and take ten
minutes or so. Each is credited with the time at which it would just reach a recall, interpolated
between two settings. nearkin is only told the recall, and its times include measuring it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.recall_contestants import CONTESTANTS, GRAPH_CHECKS, RECALLS, K
from benchmarks.search import AT_FULL_SPEED
from benchmarks.search_jobs import fashion
from nearkin.search import Index, LeftOut, Metric, threads

N_QUERIES = 10_000
JOBS = {
    "build": "build, s",
    "batch": "10,000 queries, s",
    "one": "one query, ms",
    "graph": "graph, s",
}


def prepare(folder: Path, embeddings: Path | None, n_rows: int | None) -> None:
    """Write the rows, the queries and their true neighbours."""
    if embeddings:
        rows = np.load(embeddings).astype(np.float32)
        rows, queries = np.split(rows / np.linalg.norm(rows, axis=1, keepdims=True), [-N_QUERIES])
    else:
        rows, queries = fashion(N_QUERIES)
    index = Index(rows := rows[:n_rows], Metric.named())
    np.save(folder / "rows", rows)
    np.save(folder / "queries", queries)
    np.save(folder / "nearest", index.nearest(queries, K)[1])
    np.save(folder / "graph", index.nearest(LeftOut(np.arange(GRAPH_CHECKS)), K)[1])


def runs_of(name: str, python: str, folder: Path, n_threads: int) -> list[dict]:
    """A contestant's runs, which are kept in the folder."""
    if not (kept := folder / f"{name}.json").exists():
        command = [python, "-m", "benchmarks.recall_contestants", name, folder, str(n_threads)]
        pools = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
        settings = os.environ | AT_FULL_SPEED | dict.fromkeys(pools, str(n_threads))
        kept.write_bytes(subprocess.check_output(command, env=settings).splitlines()[-1])
    return json.loads(kept.read_text())


def at_recall(runs: list[dict], recall: float) -> dict | None:
    """The run that was asked for a recall, or a peer's times between the two runs around it."""
    if "asked" in runs[0]:
        return next((run for run in runs if run["asked"] in (recall, None)), None)
    reached = [run["recall"] for run in runs]
    if max(reached) < recall:
        return None
    times = {job: np.log([run[job] for run in runs]) for job in JOBS if job in runs[0]}
    between = {job: np.exp(np.interp(recall, reached, logs)) for job, logs in times.items()}
    return {"recall": max(recall, reached[0]), **between}


def print_table(results: dict[str, list[dict]]) -> None:
    print("| recall asked | contestant | reached |", " | ".join(JOBS.values()), "|")
    print("|--:|---|--:|" + "--:|" * len(JOBS))
    for recall in RECALLS:
        for name, runs in results.items():
            if run := at_recall(runs, recall):
                run = run | ({"one": 1000 * run["one"]} if "one" in run else {})
                cells = (f"{run[job]:.3g}" if job in run else "" for job in JOBS)
                print(f"| {recall} | {name} | {run['recall']:.3f} |", " | ".join(cells), "|")


def draw(results: dict[str, list[dict]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    libraries = list(dict.fromkeys(name.removesuffix(" graph") for name in results))
    for axes, job in zip(figure.subplots(1, 3), ("batch", "one", "graph"), strict=True):
        for name, runs in results.items():
            if job in runs[0]:
                recalls, times = np.transpose([(run["recall"], run[job]) for run in runs])
                label = name.removesuffix(" graph")
                style = {"color": f"C{libraries.index(label)}", "marker": "o", "markersize": 4}
                axes.plot(recalls, times * (1000 if job == "one" else 1), label=label, **style)
        axes.set(xlabel="recall", title=JOBS[job], yscale="log", xlim=(0.88, 1.004))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(LogLocator(subs=(2, 3, 5)))
        axes.yaxis.set_minor_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--embeddings", type=Path, help="a .npy file, as benchmarks.embed writes")
    parser.add_argument("--rows", type=int, help="index only this many of the rows")
    parser.add_argument("--peers", metavar="PYTHON", help="race the peers that this Python has")
    parser.add_argument("--exact-graph", action="store_true", help="time that too, which is slow")
    parser.add_argument("--threads", type=int, default=threads.count(), help="1 counts CPU seconds")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the results")
    parser.add_argument("--plot", type=Path, help="draw time against recall")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        if not (folder / "graph.npy").exists():
            prepare(folder, options.embeddings, options.rows)
        results = {}
        for name in CONTESTANTS:
            python = sys.executable if name.startswith("nearkin") else options.peers
            if python and (options.exact_graph or name != "nearkin exact graph"):
                results[name] = runs_of(name, python, folder, options.threads)
    print_table(results)
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
