"""Timing, and the table that the benchmarks print."""

import os
import time
from dataclasses import KW_ONLY, dataclass
from functools import partial

REPEATS = 7


@dataclass(frozen=True)
class Race:
    """The seconds that one work takes us and a peer. The results have been checked equal."""

    work: str
    peer: str
    ours: float
    theirs: float
    _: KW_ONLY
    count: int = 1
    """How many steps the work has, if the time of one is to be shown."""


def timed(work):
    """The seconds of one call, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_turns(*timers, repeats=REPEATS):
    """The least seconds and the result of each of these functions, which answer as `timed` does.

    They take turns, so that a slow spell hits them all. The first call, which compiles, is not
    counted.
    """
    results = [timer()[1] for timer in timers]
    times = [[timer()[0] for timer in timers] for _ in range(repeats)]
    return list(zip(map(min, zip(*times, strict=True)), results, strict=True))


def fastest(work, repeats=REPEATS):
    """The same for one work."""
    return in_turns(partial(timed, work), repeats=repeats)[0]


def side_by_side(works, repeats):
    """The least seconds for each PyTorch work, with one thread or with all."""
    import torch

    timers, times = [partial(timed, work) for work in works], []
    for threads in sorted({1, os.cpu_count()}):
        torch.set_num_threads(threads)
        times.append([seconds for seconds, _ in in_turns(*timers, repeats=repeats)])
    return list(map(min, zip(*times, strict=True)))


def print_table(headers, rows):
    print("| " + " | ".join(headers) + " |")
    print("|" + " --- |" * len(headers))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def _duration(seconds):
    unit, scale = next(
        u for u in (("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)) if seconds >= u[1] or u[0] == "ns"
    )
    return f"{float(f'{seconds / scale:.3g}'):,g} {unit}"


def print_races(races):
    def cells(race):
        ratio = race.theirs / race.ours
        times = (_duration(seconds / race.count) for seconds in (race.ours, race.theirs))
        return [race.work, race.peer, *times, f"{ratio:.2f}×"]

    headers = ["Work", "Peer", "optaudit", "The peer", "Ratio"]
    print_table(headers, map(cells, races))
