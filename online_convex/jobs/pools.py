"""Where batches of jobs run: in this thread, in other threads, or in other processes."""

import gc
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

from online_convex.jobs.blas import one_thread
from theory.errors import InputError
from theory.process_state import collect_rarely

Advance: TypeAlias = Callable[[int], None]
Work: TypeAlias = Callable[[Any, Advance], Any]


@dataclass(frozen=True)
class Done:
    """What a batch of jobs gives."""

    results: list[Any]
    seconds: float
    """Of processor time."""
    unreported: int = 0
    """The progress of a batch that ran out of the caller's hearing."""


def run_batch(work: Work, jobs: Sequence[Any], advance: Advance | None = None) -> Done:
    counts: list[int] = []
    started = time.thread_time()
    with one_thread():
        results = [work(job, advance or counts.append) for job in jobs]
    return Done(results, time.thread_time() - started, sum(counts))


@dataclass(frozen=True)
class Pool:
    """Each is opened by a context manager. Leaving that gives up whatever is unfinished."""

    submit: Callable[[Sequence[Any]], Future[Done]]
    room: Callable[[], int]
    """How many batches it should hold at a time, running or waiting."""


@contextmanager
def this_thread(work: Work, advance: Advance) -> Iterator[Pool]:
    def submit(jobs: Sequence[Any]) -> Future[Done]:
        future: Future[Done] = Future()
        future.set_result(run_batch(work, jobs, advance))
        return future

    yield Pool(submit, lambda: 1)


class _Abandoned(Exception):
    """Ends a run whose caller has been interrupted."""


_local = threading.local()


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work that reports no rounds must ask."""
    if hasattr(_local, "closed") and _local.closed.is_set():
        raise _Abandoned


@contextmanager
def threads(work: Work, advance: Advance, count: int, depth: int) -> Iterator[Pool]:
    closed = threading.Event()
    executor = ThreadPoolExecutor(count, initializer=setattr, initargs=(_local, "closed", closed))

    def report(rounds: int) -> None:
        stop_if_abandoned()
        advance(rounds)

    run = partial(run_batch, work, advance=report)
    try:
        yield Pool(lambda jobs: executor.submit(run, jobs), lambda: depth * count)
    finally:
        closed.set()
        executor.shutdown(cancel_futures=True)


@contextmanager
def processes(work: Work, count: int, depth: int) -> Iterator[Pool]:
    """loky's processes, unlike the standard library's, do not run the user's script again."""
    import cloudpickle
    from joblib.externals.loky import ProcessPoolExecutor

    # loky replaces a process whose memory has grown, as it does with each new data set.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    executor = ProcessPoolExecutor(
        count,
        initializer=_start_worker,
        initargs=(cloudpickle.dumps(work), os.getpid()),
        env={f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
    )
    # Submitting starts processes. Ctrl-C could leave one half started, but not from this thread.
    submitter = ThreadPoolExecutor(1, initializer=_deafen_children)
    latest: Future[Done] | None = None

    def hand_over(jobs: Sequence[Any]) -> Future[Done]:
        nonlocal latest
        latest = executor.submit(_run_in_worker, jobs)
        return latest

    try:
        yield Pool(lambda jobs: submitter.submit(hand_over, jobs).result(), lambda: depth * count)
    except BrokenExecutor:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory. Try fewer with --workers"
        ) from None
    finally:
        submitter.shutdown()
        # loky's own thread crashes if workers are killed before it has queued every batch. It
        # does so in order, and has room for two a worker.
        while latest and not (latest.running() or latest.done()):
            time.sleep(0.001)
        executor.shutdown(kill_workers=True)


def _deafen_children() -> None:
    """Ctrl-C reaches every process of the terminal, but none that this thread starts."""
    if hasattr(signal, "pthread_sigmask"):
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # Starting it would unblock the signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


_parcels: list[bytes] = []


def _start_worker(parcel: bytes, parent: int) -> None:
    def end_with_the_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    _parcels.append(parcel)


@cache
def _workers_work() -> Work:
    """Unpickled by the first batch, whose error reaches the caller, as an initializer's cannot."""
    work = pickle.loads(_parcels[0])
    gc.freeze()  # loky collects garbage every second, and need not look through the imports.
    _parcels.clear()
    return work


def _run_in_worker(jobs: Sequence[Any]) -> Done:
    return run_batch(_workers_work(), jobs)
