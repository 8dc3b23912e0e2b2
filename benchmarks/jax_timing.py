"""JAX at its best settings. It runs in processes of its own, since XLA reads its flags once.

Such a process reads the name of a work on each line, does it, and answers with the seconds and the
result. So it can take turns with ours.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import lru_cache, partial

from benchmarks.timing import fastest, timed

# XLA compiles a whole loop into one function only if it is tiny. This lifts that limit.
WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


@contextmanager
def peer(module, flags=WHOLE_LOOPS):
    """A function that has one of the module's works done, and gives its seconds and its result.

    Without the flag each operation is a call, which pays only where it is long enough to share
    between cores.
    """
    settings = {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-m", module], env=os.environ | settings, **pipes
    ) as jax:

        def ask(name):
            print(json.dumps(name), file=jax.stdin, flush=True)
            return json.loads(jax.stdout.readline())

        yield ask


def serve(works):
    """The other end of `peer`. Each work gives the ways in which JAX may do it."""
    import jax

    @lru_cache(maxsize=1)
    def best_way(name):
        return min(works[name](), key=lambda way: fastest(way, 2)[0])

    for line in sys.stdin:
        seconds, result = timed(best_way(json.loads(line)))
        first, *_ = jax.tree.leaves(result)
        print(json.dumps([seconds, first.ravel().tolist()]), flush=True)


def every_setting(unrolled, *arguments):
    """Two unrollings, each with XLA's usual vector width and with 512 bits."""
    import jax

    def finished(function):
        return jax.block_until_ready(function(*arguments))

    return [
        partial(finished, jax.jit(unrolled(unroll), compiler_options=options))
        for unroll in (1, 4)
        for options in ({}, {"xla_cpu_prefer_vector_width": 512})
    ]
