"""Any rule as a `torch.optim.Optimizer`."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from theory.catalogue import find_rule
from theory.errors import InputError
from theory.methods.rule import Rule
from torch_impl.optimizers.callers import (
    checkpoint_is_calling,
    hooked_if_watched,
    zero_process_group,
)
from torch_impl.optimizers.checkpoints import portable, require_entries, require_own
from torch_impl.optimizers.cohorts import STEPS, Cohort, cohorts_of, from_version_1, storable
from torch_impl.optimizers.groups import Group, translation
from torch_impl.optimizers.host_steps import HostTensors
from torch_impl.optimizers.lowering import Lowered
from torch_impl.optimizers.outputs import at_output
from torch_impl.optimizers.stepping import Part, part_of, take_step
from torch_impl.optimizers.tensor_steps import working_type

VERSION = 2

Work = tuple[Lowered, list[Part], Tensor | None, list[Cohort]]
"""The arguments of `take_step`, and the cohort that each part was made of."""

_HOST_NUMBERS = True
"""Tests turn this off, to take an accelerator's path on the CPU."""


class RuleOptimizer(torch.optim.Optimizer):
    """The optimizer that a rule describes.

    Groups may differ in anything but the readings. A formula for `lr` is kept as its first value
    times `lr_shape`, so that schedulers can scale it. `weight_decay` is added to the gradient
    before any norm is taken. A rule that reads `loss` needs a closure, which must return the same
    number in every process.

    Parameters with the same history step together, and each further history costs as much as
    another group. A group's `"scalars"` are those of the longest history in the last step.

    Args:
        params: Tensors or parameter groups, as for any optimizer.
        rule: A rule, a built-in name, or FILE.py:NAME.
        process_group: The processes that each hold a different part of the model as plain
            tensors. DDP, `fully_shard` and `ZeroRedundancyOptimizer` need none.
        options: `weight_decay`, `maximize`, and the rule's parameters and readings. Groups call
            alpha `lr`, the momentum's beta `momentum`, and beta1 and beta2 `betas`.
    """

    def __init__(
        self, params: ParamsT, rule: str | Rule, *, process_group: Any = None, **options: Any
    ) -> None:
        self.rule = find_rule(rule)
        if isinstance(params, torch.nn.Module):
            raise InputError("this optimizer takes model.parameters(), and not the model")
        if process_group is None:
            process_group = zero_process_group()
        self._owners = () if process_group is None else (process_group,)
        super().__init__(params, translation(self.rule).defaults(options))

    def add_param_group(self, param_group: Group) -> None:
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        names = translation(self.rule)
        given = names.entries(param_group, self.defaults)
        group: Group = self.defaults | given | {"step": 0, "scalars": {}}
        group |= {"method": self.rule.name, "version": VERSION}
        if not 0 <= group["weight_decay"] < math.inf:
            raise InputError(f"weight_decay must be at least 0, not {group['weight_decay']}")
        with np.errstate(all="ignore"):
            lowered = names.lowered([*self.param_groups, group])
            names.schedules(lowered, group, 1)
        # The caller's own dict becomes the group, as with every optimizer.
        param_group.clear()
        param_group.update(group)
        super().add_param_group(param_group)
        if any(p.layout != torch.strided for p in param_group["params"]):
            self.param_groups.pop()
            raise InputError("parameters must be dense. Their gradients may be sparse")
        if any(getattr(p, "_fsdp_flattened", False) for p in param_group["params"]):
            if any(reduction.per_tensor for reduction in lowered.reductions):
                raise InputError("FullyShardedDataParallel merges tensors. Use fully_shard")
            if lowered.reductions and not self._owners:
                raise InputError(
                    "FullyShardedDataParallel does not tell an optimizer where the rest of the "
                    "model is. Pass process_group=model.process_group, or use fully_shard"
                )

    @staticmethod
    def profile_hook_step(func: Callable[..., Any]) -> Callable[..., Any]:
        return hooked_if_watched(torch.optim.Optimizer.profile_hook_step(func))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take one step. A rule that reads `loss` needs the closure."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if not torch.compiler.is_compiling():
            # As torch.no_grad, which on a small model would add 2% to the step.
            enabled = torch.is_grad_enabled()
            try:
                torch._C._set_grad_enabled(False)
                self._step(loss)
            finally:
                torch._C._set_grad_enabled(enabled)
            return loss
        with torch.no_grad():
            # Only tensors enter the graph, so no change of a setting can invalidate it.
            if work := torch.compiler.disable(self._gather_to_compile)(loss):
                lowered, parts, like, cohorts = work
                results = take_step(lowered, parts, like, self._owners)
                torch.compiler.disable(_keep)(lowered, cohorts, results)
        return loss

    def at_output(self) -> AbstractContextManager[None]:
        """Within this, the parameters hold the rule's `state.output`, if it has one."""
        return at_output(self, [p for p, state in self.state.items() if state.get(STEPS)])

    @np.errstate(all="ignore")
    def _step(self, loss: Any) -> None:
        if work := self._gather(loss, False):
            lowered, parts, like, cohorts = work
            _keep(lowered, cohorts, take_step(lowered, parts, like, self._owners))

    @np.errstate(all="ignore")
    def _gather_to_compile(self, loss: Any) -> Work | None:
        return self._gather(loss, True)

    def _gather(self, loss: Any, compiling: bool) -> Work | None:
        """Everything that a step reads, or None if there is no step to take."""
        groups, names = self.param_groups, translation(self.rule)
        lowered = names.lowered(groups)
        cohorts = []
        for group in groups:
            if group["version"] != VERSION:  # Unpickled, or loaded by ZeroRedundancyOptimizer.
                self._upgrade(lowered)
            cohorts += cohorts_of(group, self.state, lowered)
        if not groups[0]["lr"] and checkpoint_is_calling():
            for group in groups:  # A checkpoint is loaded only into entries that exist.
                group["scalars"] = dict.fromkeys(lowered.scalars, 0.0) | group["scalars"]
            return None
        if not (cohorts or self._owners):
            return None
        if lowered.reads_loss and loss is None:
            raise InputError(
                f"{self.rule.name} reads the loss: pass step a closure that returns it"
            )
        params = chain.from_iterable([cohort.params for cohort in cohorts] or [groups[0]["params"]])
        like, parts = _number_beside(params, compiling), []
        for place, cohort in enumerate(cohorts):
            group, first = cohort.group, cohort.states[0]
            schedules = names.schedules(lowered, group, first[STEPS] + 1)
            small = [first[name] for name in lowered.scalars]
            for name in lowered.per_tensor:
                small.append([state.get(name, 0.0) for state in cohort.states])
            if lowered.reads_loss:
                small.append(-loss if group["maximize"] else loss)
            if like is None:
                known = [*schedules, *map(_as_numpy, small)]
            else:
                known = [*_beside(like, [*schedules]), *(_beside(like, one) for one in small)]
            on_host = self._on_host[place]
            parts.append(part_of(cohort, known, like, None if compiling else schedules, on_host))
        return lowered, parts, like, cohorts

    @cached_property
    def _on_host(self) -> dict[int, HostTensors]:
        return defaultdict(HostTensors)

    def _upgrade(self, lowered: Lowered) -> None:
        require_own(vars(self), self.rule.name, VERSION)
        for group in self.param_groups:
            if group["version"] == 1:
                from_version_1(group, self.state, lowered)

    def state_dict(self) -> dict[str, Any]:
        """As PyTorch's. On an accelerator each scalar is a tensor of its own, though a cohort
        shares one, since `torch.distributed.checkpoint` loads into these tensors in place."""
        saved = super().state_dict()
        like = _number_beside([p for group in self.param_groups for p in group["params"]], False)
        if like is not None:
            lowered = translation(self.rule).lowered(self.param_groups)
            small = {*lowered.scalars, *lowered.per_tensor}

            def apart(state: dict[str, Any]) -> dict[str, Any]:
                return {k: _beside(like, v).clone() if k in small else v for k, v in state.items()}

            saved["state"] = {key: apart(state) for key, state in saved["state"].items()}
            for group in saved["param_groups"]:
                group["scalars"] = apart(group["scalars"])
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """As PyTorch's, but state keeps its precision where the parameters have less."""
        saved: dict[Tensor, Any] = {}

        def check(_: Any, loaded: dict[str, Any]) -> None:
            require_own(loaded, self.rule.name, VERSION)
            names = translation(self.rule)
            own = {"weight_decay", *names.keys.values(), *self.rule.readings}
            require_entries(loaded["param_groups"], own, self)
            vectors = names.lowered(loaded["param_groups"]).vectors
            keys, params = (
                chain.from_iterable(group["params"] for group in groups)
                for groups in (loaded["param_groups"], self.param_groups)
            )
            for key, p in zip(keys, params, strict=False):
                saved[p] = loaded["state"].get(key, {})
                for name in vectors:
                    if name in saved[p] and saved[p][name].shape != p.shape:
                        raise InputError(
                            f"this state is for a parameter of shape {tuple(saved[p][name].shape)} "
                            f"where the model has one of shape {tuple(p.shape)}"
                        )

        def restore(_: Any) -> None:
            lowered = translation(self.rule).lowered(self.param_groups)
            for p, state in saved.items():
                for name, value in state.items():
                    if name in lowered.vectors:
                        value = torch.empty_like(p, dtype=working_type(p.dtype)).copy_(value)
                    elif name in lowered.scalars:
                        value = float(value)
                    self.state[p][name] = value
            self._upgrade(lowered)

        with (
            torch.no_grad(),
            self.register_load_state_dict_pre_hook(check),
            self.register_load_state_dict_post_hook(restore, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"rule": portable(self.rule), "_owners": self._owners}


def _keep(lowered: Lowered, cohorts: list[Cohort], results: list[Sequence[Any]]) -> None:
    """Store the new small state. A group shows that of its oldest cohort, which comes last."""
    for cohort, numbers in zip(cohorts, results, strict=True):
        steps = cohort.states[0][STEPS] + 1
        scalars = {name: storable(numbers[index]) for index, name in enumerate(lowered.scalars)}
        cohort.group["step"], cohort.group["scalars"] = steps, scalars
        shared = {STEPS: steps, **scalars}
        for state in cohort.states:
            state |= shared
        for index, name in enumerate(lowered.per_tensor, len(scalars)):
            values = numbers[index]
            for place, state in enumerate(cohort.states):
                state[name] = storable(values[place] if values.ndim else values)


def _number_beside(params: Iterable[Tensor], compiling: bool) -> Tensor | None:
    """A tensor with the type and the device of a step's numbers, or None for NumPy's."""
    for p in params:
        if not (p.is_cpu and _HOST_NUMBERS):
            dtype = torch.float32 if p.is_mps else torch.float64
            return torch.empty((), dtype=dtype, device=p.device)
    return torch.empty((), dtype=torch.float64, device="cpu") if compiling else None


def _as_numpy(value: Any) -> Any:
    if isinstance(value, list):
        return np.array([float(one) for one in value])
    return np.float64(float(value))


def _beside(like: Tensor, value: Any) -> Tensor:
    """A number, or a list of them, on the device of `like`."""
    if isinstance(value, list) and any(isinstance(one, Tensor) for one in value):
        return torch.stack([_beside(like, one) for one in value])
    tensor = torch.as_tensor(value, dtype=like.dtype).detach()
    tensor = tensor if isinstance(value, list) else tensor.reshape(())
    # CUDA has read the source when the call returns. MPS reads it later, when it may be freed.
    return tensor.to(like.device, non_blocking=tensor.is_cpu and like.is_cuda)
