"""Who calls an optimizer, and who watches it.

Two tools of `torch.distributed` change what an optimizer should do, and do not tell it. Only the
call stack shows them. It is never read in an ordinary step.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks


def hooked_if_watched(hooked: Any) -> Callable[..., Any]:
    """A `step` that passes by PyTorch's wrapper while there is no hook and no profiler to serve.

    That wrapper takes a quarter of a small model's step.
    """
    bare = hooked.__wrapped__

    @wraps(bare)
    def step(optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
        watched = (
            torch.compiler.is_compiling()
            or optimizer._optimizer_step_pre_hooks
            or optimizer._optimizer_step_post_hooks
            or _global_optimizer_pre_hooks
            or _global_optimizer_post_hooks
            or torch.autograd._profiler_enabled()
        )
        return (hooked if watched else bare)(optimizer, *arguments, **keywords)

    return step


def zero_process_group() -> Any:
    """The processes among which a `ZeroRedundancyOptimizer` that is making this optimizer divides
    the model, or None. It does not pass `process_group` on."""
    frame = _caller_in("torch.distributed.optim.zero_redundancy_optimizer")
    return frame.f_locals["self"].process_group if frame else None


def checkpoint_is_calling() -> bool:
    """`torch.distributed.checkpoint` makes an optimizer create its state by a step with lr = 0 and
    gradients of 0. That is no step of the training."""
    return _caller_in("torch.distributed.checkpoint.state_dict") is not None


def _caller_in(module: str) -> FrameType | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != module:
        frame = frame.f_back
    return frame
