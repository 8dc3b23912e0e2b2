"""Timing, and the table that the benchmarks print."""

import time

REPEATS = 7


def fastest(work, repeats=REPEATS):
    """The least of several timings in seconds, and the result. The first call, which compiles, is
    not timed."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(headers, rows):
    print("| " + " | ".join(headers) + " |")
    print("|" + " --- |" * len(headers))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
