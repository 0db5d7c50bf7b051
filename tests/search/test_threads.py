import threading
import time

import pytest

from nearkin.search import threads


def test_results_come_in_order_from_several_threads():
    def work(item):
        time.sleep(0.002)
        return item, threading.get_ident(), threads.count()

    with threads.limit(3):
        items, workers, nested = zip(*threads.each(work, range(60)), strict=True)
    assert items == tuple(range(60))
    assert 1 < len(set(workers)) <= 3
    assert set(nested) == {1}


def test_a_failure_stops_the_tasks_that_are_running():
    caller, started = threading.get_ident(), threading.Event()

    def work(_):
        if threading.get_ident() == caller:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        for _ in range(3000):
            time.sleep(0.01)
            threads.check_interrupted()
        finished.append(True)

    finished = []
    with threads.limit(2), pytest.raises(KeyboardInterrupt):
        list(threads.each(work, range(9)))
    assert not finished


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.count() == 1
    with threads.limit(4), threads.limit(None):
        assert threads.count() == 4
