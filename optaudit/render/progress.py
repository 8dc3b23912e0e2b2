"""Progress on standard error, shown only once the work has proved slow.

It gives the time so far and none to come: best points, compilations and the rows of a sweep differ
so much in cost that the share done says little about the time that is left.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from online_convex.jobs.parallel import Progress

_PATIENCE = 2.0
_BETWEEN_LINES = 10.0


@contextmanager
def shown(progress: bool | Progress, title: str) -> Iterator[Progress | None]:
    """A bar in a terminal or a notebook, and a line every ten seconds in a log."""
    if callable(progress):
        yield progress
        return
    began = time.monotonic()
    due, draw = began + _PATIENCE, None

    def report(done: int, total: int) -> None:
        nonlocal due, draw
        now = time.monotonic()
        if now < due:
            return
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            draw = draw or _bar(stack, title, began)
            draw(done, total)
            due = now + 0.1
        elif done < total:
            print(f"{title}: {done / total:.0%} after {_duration(now - began)}", file=sys.stderr)
            due = now + _BETWEEN_LINES

    with ExitStack() as stack:
        yield report if progress else None


def _duration(seconds: float) -> str:
    if seconds < 180:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.1f} h"


def _bar(stack: ExitStack, title: str, began: float) -> Progress:
    """Its clock counts from when the work began, which may be long before the first report."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, TaskProgressColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "after", TimeElapsedColumn()
    console = Console(stderr=True, get_time=time.monotonic)
    bar = Bar(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(escape(title))
    bar.tasks[0].start_time = began
    stack.enter_context(bar)
    return lambda done, total: bar.update(task, completed=done, total=total)
