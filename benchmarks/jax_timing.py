"""JAX at its best settings. It runs in processes of its own, since XLA reads its flags once."""

import json
import os
import subprocess
import sys
from functools import partial

from benchmarks.timing import fastest

# XLA compiles a whole loop into one function only if it is tiny. This lifts that limit.
WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


def results(module, also_plain=()):
    """For each work of the module, the least seconds and the result.

    Without the flag each operation is a call, which pays only where it is long enough to share
    between cores. So only the works in `also_plain` are tried that way too.
    """

    def run(flags, *names):
        settings = {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
        command = [sys.executable, "-m", module, *names]
        return json.loads(subprocess.check_output(command, env=os.environ | settings))

    flagged, plain = run(WHOLE_LOOPS), run("", *also_plain) if also_plain else {}
    return {name: min(found, plain.get(name, found)) for name, found in flagged.items()}


def print_results(works):
    """The other end of `results`: it does the works that the command line names, or else all."""
    print(json.dumps({name: works[name]() for name in sys.argv[1:] or works}))


def best_of_settings(unrolled, *arguments):
    """The fastest of two unrollings, each with XLA's usual vector width and with 512 bits."""
    import jax

    def finished(function):
        return jax.block_until_ready(function(*arguments))

    timings = [
        fastest(partial(finished, jax.jit(unrolled(unroll), compiler_options=options)), 2)
        for unroll in (1, 4)
        for options in ({}, {"xla_cpu_prefer_vector_width": 512})
    ]
    first, *_ = jax.tree.leaves(timings[0][1])
    return min(seconds for seconds, _ in timings), first.ravel().tolist()
