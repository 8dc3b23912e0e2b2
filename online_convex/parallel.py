"""Independent runs, shared between the processor's cores. The compiled loops release the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeAlias, TypeVar

from threadpoolctl import ThreadpoolController

Advance: TypeAlias = Callable[[int], None]
Progress: TypeAlias = Callable[[int, int], None]
"""Told how many rounds are done, and how many there are in all."""

Job = TypeVar("Job")
Result = TypeVar("Result")


class _Abandoned(Exception):
    """Ends a run whose caller has been interrupted."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def run_all(
    run: Callable[[Job, Advance], Result],
    jobs: Sequence[Job],
    total: int,
    progress: Progress | None,
    threaded: bool = True,
) -> list[Result]:
    """Each job's result, in order. Runs report their rounds to `Advance`, `total` in all."""
    lock, stopped, done = threading.Lock(), threading.Event(), 0

    def advance(count: int) -> None:
        nonlocal done
        if stopped.is_set():
            raise _Abandoned
        if progress:
            with lock:
                done += count
                progress(done, total)

    # The matrices here are small, and NumPy's and SciPy's idle threads would fight for the cores.
    with _libraries().limit(limits=1, user_api="blas"):
        if len(jobs) == 1 or not threaded:
            return [run(job, advance) for job in jobs]
        pool = ThreadPoolExecutor(cores())
        try:
            return list(pool.map(lambda job: run(job, advance), jobs))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
