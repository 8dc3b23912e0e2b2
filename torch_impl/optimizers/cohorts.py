"""Each parameter's own history: its steps, and the rule's state after them.

As in `torch.optim`, all of it is in `optimizer.state[p]`, and moves on only when p has a gradient.
So a parameter that joins late, or whose state is cleared, starts at t = 1.
"""

from collections import defaultdict
from dataclasses import dataclass
from operator import is_, itemgetter
from typing import Any

import torch
from torch import Tensor

from torch_impl.optimizers.groups import Group
from torch_impl.optimizers.lowering import Lowered
from torch_impl.optimizers.tensor_steps import working_type

State = dict[str, Any]

STEPS = "steps taken"
"""No entry of a rule's state can have this name."""


@dataclass(slots=True)
class Cohort:
    """Parameters of one group with the same t and the same scalar state, which step together."""

    group: Group
    params: list[Tensor]
    grads: list[Tensor]
    states: list[State]
    memories: list[list[Tensor]]
    """A list for each vector in the rule's state."""


def cohorts_of(group: Group, state: dict[Tensor, State], lowered: Lowered) -> list[Cohort]:
    """Of the parameters that have a gradient. The cohort with the most steps comes last."""
    params, grads = [], []
    for p in group["params"]:
        if (grad := p.grad) is not None:
            params.append(p)
            grads.append(grad)
    # Hashing a tensor is slow, and the state of a lone group is usually in the order needed.
    if len(state) == len(params) and all(map(is_, state, params)):
        states = list(state.values())
    else:
        states = [state[p] for p in params]
    shared = (STEPS, *lowered.scalars)
    try:
        if len(set(map(itemgetter(*shared), states))) == 1:
            return [Cohort(group, params, grads, states, _memories(states, lowered))]
    except KeyError:
        # A distributed checkpoint needs state for every parameter, or for none. Without vectors
        # that takes no room.
        if not lowered.vectors:
            for p in group["params"]:
                _begin(p, state[p], lowered)
    members = defaultdict(list)
    for p, grad, own in zip(params, grads, states, strict=True):
        _begin(p, own, lowered)
        # A number on an accelerator is compared by identity, so that nothing waits for it.
        members[tuple([storable(own[name]) for name in shared])].append((p, grad, own))
    cohorts = []
    for history in sorted(members, key=itemgetter(0)):
        params, grads, states = map(list, zip(*members[history], strict=True))
        cohorts.append(Cohort(group, params, grads, states, _memories(states, lowered)))
    return cohorts


def _begin(p: Tensor, state: State, lowered: Lowered) -> None:
    """Start at 0 whatever the state lacks."""
    state.setdefault(STEPS, 0)
    for name in (*lowered.scalars, *lowered.per_tensor):
        state.setdefault(name, 0.0)
    for name in lowered.vectors:
        if name not in state:
            state[name] = torch.zeros_like(p, dtype=working_type(p.dtype))


def from_version_1(group: Group, state: dict[Tensor, State], lowered: Lowered) -> None:
    """Version 1 kept t and the scalar state only in the group. Where the rule has state for each
    tensor, a parameter without any has never stepped."""
    stateless = not (lowered.vectors or lowered.per_tensor)
    scalars = {name: float(value) for name, value in group["scalars"].items()}
    for p in group["params"]:
        if stateless or state.get(p):
            state[p].update(scalars | {STEPS: group["step"]})
    group["version"] = 2


def storable(number: Any) -> Any:
    """A float, unless that would wait for an accelerator."""
    return float(number) if getattr(number, "is_cpu", True) else number


def _memories(states: list[State], lowered: Lowered) -> list[list[Tensor]]:
    return [list(map(itemgetter(name), states)) for name in lowered.vectors]
