"""Generated source, compiled once and kept between processes.

A loop's file is named by a hash of its source and of the helpers that it calls, so a changed rule
or a new release can never be served an old loop. Numba keys on its own version and the processor.
"""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import ModuleType
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache

_LOCK = threading.Lock()


class _Cache(FunctionCache):
    """A damaged entry or a full disk costs a compilation, and not the run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, compiled)


def jit(function: Callable[..., Any]) -> Any:
    """Compile with IEEE arithmetic, without the GIL, and with a cache where one can be written."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return compiled


def directory() -> Path:
    return Path(os.environ.get("OPTAUDIT_CACHE") or platformdirs.user_cache_dir("optaudit"))


def load(source: str) -> Any:
    """The compiled form of the function `loop` that the source defines."""
    with _LOCK:
        return _load(source)


@cache
def _load(source: str) -> Any:
    helpers = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    name = "loop_" + hashlib.sha256(source.encode() + helpers).hexdigest()[:32]
    path = directory().absolute() / f"{name}.py"
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                file.write(source)
            os.replace(file.name, path)
    # The file only tells Numba where to keep its machine code. What runs is the text in hand,
    # which holds nothing of the user's but numbers.
    module = sys.modules[name] = ModuleType(name)
    exec(compile(source, path, "exec"), vars(module))
    return jit(module.loop)
