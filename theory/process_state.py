"""Threads take turns at changing what belongs to the whole process.

Matplotlib's settings, the warning filters, standard output and PyTorch's random numbers are each
saved, changed and put back. Two threads doing so at once would work with each other's values, and
the later one would put back the wrong one for good.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()


@contextmanager
def exclusively() -> Iterator[None]:
    """For a block, or as a decorator for a whole function."""
    with _LOCK:
        yield


def collect_rarely() -> None:
    """For a process of our own. Imports make a million objects that last, and looking through
    them time and again would take a third of a short command."""
    gc.set_threshold(200_000, 100)
