"""Worker processes are given up cleanly, whenever the stop comes."""

import _thread
import multiprocessing
import os
import threading
import time

import pytest
from joblib.externals.loky import ProcessPoolExecutor

from online_convex.jobs import parallel
from online_convex.jobs.pools import processes


def sleeping_pool():
    return processes(lambda seconds, advance: time.sleep(seconds), count=2, depth=2)


def test_it_closes_with_a_batch_that_is_not_yet_handed_on(monkeypatch):
    crashes, held = [], threading.Event()
    monkeypatch.setattr(threading, "excepthook", crashes.append)

    def hold_the_thread_that_hands_on(_):
        held.set()
        time.sleep(0.2)

    with sleeping_pool() as pool:
        pool.submit([0.2]).add_done_callback(hold_the_thread_that_hands_on)
        assert held.wait(60)
        waiting = pool.submit([600])
    assert (crashes, waiting.done()) == ([], True)


def test_ctrl_c_leaves_no_worker_half_started(monkeypatch):
    submit, whole = ProcessPoolExecutor.submit, []

    def interrupted(*arguments):
        _thread.interrupt_main()
        whole.append(submit(*arguments))
        return whole[0]

    monkeypatch.setattr(ProcessPoolExecutor, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt), sleeping_pool() as pool:
        pool.submit([600])
    assert [future.done() for future in whole] == [True]


@pytest.mark.parametrize("load", parallel.Load)
def test_a_daemon_starts_no_process(monkeypatch, load):
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    place = parallel.Place(workers=2)
    found = parallel.run_all(lambda *_: os.getpid(), range(20), 20, None, load, place)
    assert set(found) == {os.getpid()}
