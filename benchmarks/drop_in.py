"""Race radius search, graphs, the further metrics, outlier scores and imputation against peers.

    python -m benchmarks.drop_in [--only REGEX]

Each contestant has its own process and all the cores, and its time includes building its index.
nearkin's answers on the first rows are checked against scikit-learn's in the same run.
"""

import argparse
import math
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.drop_in_jobs import JOBS, Job

RUNS, ENOUGH_SECONDS = 5, 1.5  # Repeat until either is reached.


def compete(job: Job, name: str, file: str, patience: float) -> float:
    """One contestant's best time, in this process. A first run past `patience` is fatal."""
    X, queries = pickle.loads(Path(file).read_bytes())
    run, few = job.contestant(name), (X[: job.n_checked], queries[:100])
    answer, times = run(*few), []  # This also imports what is needed.
    if name == "nearkin":
        run(X, queries)  # Loads or compiles the kernels.
    while len(times) < RUNS and sum(times) < ENOUGH_SECONDS:
        signal.setitimer(signal.ITIMER_REAL, 0 if times else patience)
        start = time.perf_counter()
        run(X, queries)
        times.append(time.perf_counter() - start)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if name == "nearkin":
        np.testing.assert_allclose(answer, job.contestant("scikit-learn")(*few), 1e-5, 1e-7)
    return min(times)


def seconds(job: Job, name: str, file: str, best: float) -> float:
    """A contestant's time, or inf if it is absent or its first run lost clearly to the best."""
    from benchmarks.search import AT_FULL_SPEED  # It loads nearkin, which a peer must not.

    patience = 0 if best == math.inf else 1.3 * best + 0.3
    arguments = map(str, [JOBS.index(job), name, file, patience])
    command = [sys.executable, "-m", "benchmarks.drop_in", "--compete", *arguments]
    inherited = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    run = subprocess.run(command, env=inherited | AT_FULL_SPEED, capture_output=True, text=True)
    if "ModuleNotFoundError" in run.stderr:
        print(f"{name} is not installed, and sits out {job.name}.", file=sys.stderr)
    elif not run.returncode:
        return float(run.stdout.split()[-1])
    elif run.returncode != -signal.SIGALRM:
        raise SystemExit(f"{name} failed on {job.name}:\n{run.stderr}")
    return math.inf


def race(job: Job) -> str:
    """The job's line of the table."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(job.make()))
        ours, best, winner = seconds(job, "nearkin", file.name, math.inf), math.inf, ""
        for peer in job.peers:
            best, winner = min((best, winner), (seconds(job, peer, file.name, best), peer))
    return (
        f"| {job.name} | {1000 * ours:,.0f} | {winner} | {1000 * best:,.0f} | {best / ours:.1f}x |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="race the jobs whose name matches")
    parser.add_argument("--compete", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.compete:
        number, name, file, patience = options.compete
        print(compete(JOBS[int(number)], name, file, float(patience)))
        return
    print("| work | nearkin, ms | fastest peer | its ms | ratio |\n|---|--:|---|--:|--:|")
    for job in JOBS:
        if re.search(options.only, job.name):
            print(race(job), flush=True)


if __name__ == "__main__":
    main()
