"""The one way to run independent jobs, and the choice of threads, processes or a cluster.

A job's result depends on nothing but the job and the work. So it makes no difference where it
runs, or whether a lost worker's job is run again.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from multiprocessing import current_process
from numbers import Integral
from queue import Empty, SimpleQueue
from statistics import median_low
from typing import Any, Generic, TypeAlias, TypeVar

from online_convex.jobs import pools
from online_convex.jobs.pools import Advance, Done, Pool, Work
from theory.errors import InputError

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many rounds are done, and how many there are in all."""

Given = TypeVar("Given")
Result = TypeVar("Result")

BATCH_SECONDS = 0.25
"""Short jobs are sent together, since a cluster spends some 10 ms on each batch."""
_TIMED_BATCHES = 3
"""The fewest whose median time is not that of a compilation."""
_DEPTH = 2
"""Short batches wait two deep, so that no worker is idle while its next is on the way."""
WORTH_PROCESSES = 6.0
"""Seconds of work left, below which starting processes costs more than it saves."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def helper() -> ThreadPoolExecutor:
    """Threads for what a run can have done meanwhile, since a lone run leaves a core idle."""
    return ThreadPoolExecutor(cores())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=helper.cache_clear)


class Load(Enum):
    """What jobs are like, which decides where they run without a cluster."""

    BRIEF = auto()
    """Too short to share: in the caller's thread."""
    COMPILED = auto()
    """Mostly in loops that release the GIL: in threads."""
    PYTHON = auto()
    """Perhaps mostly in Python: in threads, and in processes once much work is seen to be left."""
    ALONE = auto()
    """Long, and using state of the whole process, as PyTorch does: in a process each."""


@dataclass(frozen=True)
class Place:
    """Where a user wants jobs run: by default on all the cores here."""

    scheduler: str | None = None
    workers: int | None = None
    """The most jobs that run at a time."""

    def __post_init__(self) -> None:
        if self.workers is not None and not (
            isinstance(self.workers, Integral) and self.workers > 0
        ):
            raise InputError(f"workers must be a whole number from 1, not {self.workers!r}")
        if self.scheduler is not None:
            from online_convex.jobs.cluster import require_scheduler

            require_scheduler(self.scheduler)


HERE = Place()


class Prepared(Generic[Given, Result]):
    """The work that `prepare` returns. That may be a closure: a worker prepares its own."""

    def __init__(
        self, prepare: Callable[..., Callable[[Given, Advance], Result]], *arguments: Any
    ) -> None:
        self._recipe, self._run = (prepare, *arguments), prepare(*arguments)

    def __call__(self, given: Given, advance: Advance) -> Result:
        return self._run(given, advance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, self._recipe


_NOT_YET = object()


class Job:
    """A job whose result stays in memory. One of `store.py` has a file, and may take many legs."""

    result: Any = _NOT_YET

    def __init__(self, given: Any) -> None:
        self.given = given

    def cost(self) -> int:
        """The progress to count if another command finishes it."""
        return 0

    def claim(self) -> bool:
        """Whether it can start now. It is then this command's until `release`."""
        return True

    def release(self) -> None:
        pass

    def finished(self) -> bool:
        return self.result is not _NOT_YET

    def next_leg(self) -> Any:
        """What the work is given."""
        return self.given

    def keep(self, outcome: Any) -> None:
        self.result = outcome


def run_all(
    run: Callable[[Given, Advance], Result],
    each: Sequence[Given],
    total: int,
    progress: Progress | None,
    load: Load = Load.COMPILED,
    place: Place = HERE,
) -> list[Result]:
    """The results, in order."""
    jobs = list(map(Job, each))
    finish(run, jobs, total, progress, load, place)
    return [job.result for job in jobs]


def finish(
    work: Work, jobs: Sequence[Job], total: int, progress: Progress | None, load: Load, place: Place
) -> int:
    """Finish the jobs, and count those that no other command finished first.

    The work reports its rounds to `Advance`, `total` in all.
    """
    if not jobs:
        return 0
    # A daemon, such as a worker of multiprocessing's pool, may start no process.
    is_daemon = current_process().daemon
    in_turn = load is Load.BRIEF or (load is Load.ALONE and is_daemon)
    workers = 1 if in_turn else min(place.workers or cores(), len(jobs))
    may_move = load is Load.PYTHON and workers > 1 and not (place.scheduler or is_daemon)
    advance, waiting, size, ran = _tally(progress, total), deque(jobs), 1, 0
    running: dict[Future[Done], list[Job]] = {}
    ended: SimpleQueue[Future[Done]] = SimpleQueue()
    timings: deque[float] = deque(maxlen=3 * _TIMED_BATCHES)
    with ExitStack() as stack:
        stack.callback(_release, jobs)
        pool = stack.enter_context(_pool(work, advance, workers, load, place))
        while waiting or running:
            while len(running) < pool.room() and (batch := _claimed(waiting, size, advance)):
                future = pool.submit([job.next_leg() for job in batch])
                running[future] = batch
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=0.2)
            except Empty:
                continue
            done = future.result()
            if done.unreported:
                advance(done.unreported)
            for job, outcome in zip(running.pop(future), done.results, strict=True):
                job.keep(outcome)
                if job.finished():
                    job.release()
                    ran += 1
                else:
                    waiting.appendleft(job)
            timings.append(done.seconds / len(done.results))
            if load is not Load.ALONE and len(timings) >= _TIMED_BATCHES:
                seconds, left = max(median_low(timings), 1e-6), len(waiting)
                if may_move and seconds * left > WORTH_PROCESSES:
                    pool = stack.enter_context(pools.processes(work, min(workers, left), _DEPTH))
                    may_move = False
                # Batches shrink towards the end, so that the workers finish together.
                size = max(1, min(int(BATCH_SECONDS / seconds), left // (2 * pool.room())))
    return ran


def _claimed(waiting: deque[Job], most: int, advance: Advance) -> list[Job]:
    """Take the first jobs that can start now."""
    batch: list[Job] = []
    while len(batch) < most and (job := next((job for job in waiting if job.claim()), None)):
        waiting.remove(job)
        if job.finished():  # By another command.
            job.release()
            advance(job.cost())
        else:
            batch.append(job)
    return batch


def _release(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.release()


def _tally(progress: Progress | None, total: int) -> Advance:
    """Adds up what jobs report from any thread, and tells `progress` the sum."""
    done, lock = 0, threading.Lock()

    def advance(count: int) -> None:
        nonlocal done
        with lock:
            done += count
            if progress:
                progress(done, total)

    return advance


def _pool(
    work: Work, advance: Advance, workers: int, load: Load, place: Place
) -> AbstractContextManager[Pool]:
    alone = load is Load.ALONE
    if place.scheduler:
        from online_convex.jobs.cluster import cluster

        return cluster(work, place.scheduler, place.workers, alone, 1 if alone else _DEPTH)
    if workers == 1:
        return pools.this_thread(work, advance)
    if alone:
        return pools.processes(work, workers, depth=1)
    return pools.threads(work, advance, workers, _DEPTH)
