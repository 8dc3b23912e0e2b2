"""Timing, and the table that the benchmarks print."""

import os
import time
from dataclasses import KW_ONLY, dataclass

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


def fastest(work, repeats=REPEATS):
    """The least of several timings in seconds, and the result. The first call, which compiles, is
    not timed."""
    result = work()
    return min(timed(work)[0] for _ in range(repeats)), result


def in_turns(*timers, repeats=REPEATS):
    """The same for each of these functions, which answer as `timed` does.

    They take turns, so that a slow spell hits them all.
    """
    results = [timer()[1] for timer in timers]
    times = [[timer()[0] for timer in timers] for _ in range(repeats)]
    return list(zip(map(min, zip(*times, strict=True)), results, strict=True))


def side_by_side(works, repeats, calls=1):
    """The least seconds for one call of each PyTorch work, with one thread or with all.

    The works take turns, so that a slow spell hits them all.
    """
    import torch

    times = [[] for _ in works]
    for threads in sorted({1, os.cpu_count()}):
        torch.set_num_threads(threads)
        for _ in range(repeats):
            for work, own in zip(works, times, strict=True):
                start = time.perf_counter()
                for _ in range(calls):
                    work()
                own.append((time.perf_counter() - start) / calls)
    return [min(own) for own in times]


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
