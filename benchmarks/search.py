"""Race the search against its peers and print a Markdown table.

    python -m benchmarks.search [--only REGEX] [--tables FOLDER] [--embeddings FILE.npy] [--avx2]

Each contestant has its own process and all the cores, and its time includes building its index.
nearkin's answers are checked in the same run.
"""

import argparse
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.search_jobs import Job, jobs
from nearkin.search.simd import processor

HELD_TO_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# Some OpenBLAS builds do not know recent processors, and fall back to a kernel far too slow.
AT_FULL_SPEED = {"OPENBLAS_CORETYPE": "SkylakeX"} if processor.AVX512 else {}


def seconds(contestant: str, job: Job, folder: str, settings: dict, best: float) -> float:
    """A contestant's time, or inf if its first run took far longer than the best so far."""
    patience = 0 if best == math.inf else 2 * best + 0.5
    arguments = map(str, [contestant, folder, job.k, job.metric, patience])
    command = [sys.executable, "-m", "benchmarks.search_contestants", *arguments]
    inherited = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}
    run = subprocess.run(command, env=inherited | settings, capture_output=True, text=True)
    if run.returncode == -signal.SIGALRM:
        return math.inf
    if run.returncode:
        raise SystemExit(f"{contestant} failed on {job.name}:\n{run.stderr}")
    return float(run.stdout.split()[-1])


def race(job: Job, settings: dict) -> str:
    """The job's line of the table."""
    with tempfile.TemporaryDirectory() as folder:
        for part, rows in zip(("rows", "queries"), job.make(), strict=True):
            np.save(Path(folder, part), rows)
        ours = seconds("nearkin", job, folder, settings, math.inf)
        best, winner = math.inf, ""
        for peer in job.peers:
            best, winner = min((best, winner), (seconds(peer, job, folder, settings, best), peer))
    times = f"{_ms(ours)} | {winner} | {_ms(best)} | {best / ours:.1f}x"
    return f"| {job.name} | {job.metric} | {job.k} | {times} |"


def _ms(time: float) -> str:
    return f"{1000 * time:,.0f}" if time > 0.01 else f"{1000 * time:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="race the jobs whose name or metric matches")
    parser.add_argument("--tables", type=Path, help="also search each table in a folder")
    parser.add_argument("--embeddings", type=Path, help="also search the rows of a .npy file")
    parser.add_argument("--avx2", action="store_true", help="hold every contestant to AVX2")
    options = parser.parse_args()
    print("| work | metric | k | nearkin, ms | fastest peer | its ms | ratio |")
    print("|---|---|--:|--:|---|--:|--:|")
    for job in jobs(options.tables, options.embeddings):
        if re.search(options.only, f"{job.name} {job.metric} k={job.k}"):
            print(race(job, HELD_TO_AVX2 if options.avx2 else AT_FULL_SPEED), flush=True)


if __name__ == "__main__":
    main()
