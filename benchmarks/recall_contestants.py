"""One contestant of `benchmarks.recall`, in a process of its own. It prints its results as JSON.

    python -m benchmarks.recall_contestants NAME FOLDER THREADS

Each contestant yields a *run* for each of its settings, from the quickest up. Only nearkin's own
import nearkin, so the peers may be installed in another environment.
"""

import json
import math
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

K = 15
RECALLS = (0.9, 0.95, 0.99)
LONE_QUERIES = 200
GRAPH_CHECKS = 5000  # The first rows, whose true neighbours are known.
EFFORTS = [round(1.5**step) for step in range(2, 20)]


class Race:
    """The data, and the clock: CPU seconds on one thread, where other work cannot disturb them."""

    def __init__(self, folder: Path, n_threads: int) -> None:
        self.rows, self.queries, self._nearest, self._graph = (
            np.load(folder / f"{name}.npy") for name in ("rows", "queries", "nearest", "graph")
        )
        self.n_threads = n_threads
        self._clock = time.process_time if n_threads == 1 else time.perf_counter

    def timed(self, job):
        start = self._clock()
        return job(), self._clock() - start

    def searches(self, search, build: float) -> dict:
        """Time all the queries as a batch, and some of them one at a time."""
        (found, first), (_, second) = (self.timed(lambda: search(self.queries)) for _ in range(2))
        search(self.queries[-1:])
        _, lone = self.timed(lambda: [search(one[None]) for one in self.queries[:LONE_QUERIES]])
        times = {"build": build, "batch": min(first, second), "one": lone / LONE_QUERIES}
        return {"recall": recall(found, self._nearest), **times}

    def graph(self, job) -> dict:
        found, seconds = self.timed(job)
        return {"recall": recall(found[:GRAPH_CHECKS], self._graph), "graph": seconds}


def recall(found: np.ndarray, nearest: np.ndarray) -> float:
    return float((found[:, None, :] == nearest[:, :, None]).any(axis=2).mean())


def n_lists(race: Race) -> int:
    return 2 ** round(math.log2(2 * math.sqrt(len(race.rows))))


def nearkin(race: Race, recalls=RECALLS):
    from nearkin import NearestNeighbors

    for asked in recalls:
        model = NearestNeighbors(n_neighbors=K, recall=asked, n_jobs=race.n_threads)
        model.fit(race.rows[:50_000]).kneighbors(race.queries[:3000])  # Loads the kernels.
        _, build = race.timed(partial(model.fit, race.rows))
        search = partial(model.kneighbors, return_distance=False)
        yield {"asked": asked, **race.searches(search, build)}


def nearkin_graph(race: Race, recalls=RECALLS):
    from nearkin import NearestNeighbors

    def graph(asked, rows):
        model = NearestNeighbors(n_neighbors=K, recall=asked, n_jobs=race.n_threads)
        return model.fit(rows).kneighbors(return_distance=False)

    graph(recalls[0], race.rows[:30_000])
    for asked in recalls:
        yield {"asked": asked, **race.graph(partial(graph, asked, race.rows))}


def faiss_fast_scan(race: Race):
    import faiss

    def build():
        index.train(race.rows)
        index.add(race.rows)

    faiss.omp_set_num_threads(race.n_threads)
    n_columns = race.rows.shape[1]
    index = faiss.index_factory(n_columns, f"IVF{n_lists(race)},PQ{n_columns // 2}x4fs,RFlat")
    _, seconds = race.timed(build)
    for effort in EFFORTS:
        faiss.extract_index_ivf(index).nprobe, index.k_factor = effort, 3
        yield race.searches(lambda queries: index.search(queries, K)[1], seconds)


def _rabitqlib(race: Race, index, least: int):
    _, seconds = race.timed(lambda: index.add(race.rows, num_threads=race.n_threads))
    for effort in EFFORTS:
        search = lambda queries, effort=least + effort: index.search(  # noqa: E731
            queries, K, effort, num_threads=race.n_threads if len(queries) > 1 else 1
        )[0]
        yield race.searches(search, seconds)


def rabitq_ivf(race: Race):
    from rabitqlib import IvfIndex

    return _rabitqlib(race, IvfIndex(race.rows.shape[1], n_lists(race), seed=0), least=0)


def symphony_qg(race: Race):
    from rabitqlib import SymqgIndex

    return _rabitqlib(race, SymqgIndex(race.rows.shape[1], seed=0), least=K)


def nn_descent(race: Race):
    from pynndescent import NNDescent

    def graph(rows, width):
        index = NNDescent(rows, n_neighbors=width, random_state=0, n_jobs=race.n_threads)
        return index.neighbor_graph[0][:, : K + 1]  # A row is its own first neighbour.

    graph(race.rows[:5000], K + 1)  # Compiles it.
    for width in (K + 1, 22, 30, 45, 70):
        yield race.graph(partial(graph, race.rows, width))


CONTESTANTS = {
    "nearkin": nearkin,
    "nearkin graph": nearkin_graph,
    "nearkin exact": partial(nearkin, recalls=[None]),
    "nearkin exact graph": partial(nearkin_graph, recalls=[None]),
    "faiss fast scan": faiss_fast_scan,
    "rabitqlib IVF": rabitq_ivf,
    "SymphonyQG": symphony_qg,
    "pynndescent": nn_descent,
}


def main(name: str, folder: str, n_threads: str) -> None:
    runs = []
    for run in CONTESTANTS[name](Race(Path(folder), int(n_threads))):
        runs.append(run)
        print(name, run, file=sys.stderr)
        if "asked" not in run and run["recall"] >= max(RECALLS):
            break
    print(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
