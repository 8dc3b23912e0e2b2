"""One round of a lowered rule on a model's cohorts.

Numbers are NumPy floats when the model is on the CPU and the step is not being compiled. Otherwise
they are tensors beside the model, so that the host never waits for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_impl.optimizers import shards
from torch_impl.optimizers.cohorts import Cohort
from torch_impl.optimizers.host_steps import HostTensors
from torch_impl.optimizers.lowering import Kind, Lowered, Reduction, Stage
from torch_impl.optimizers.shards import Spread, across
from torch_impl.optimizers.tensor_steps import AnyTensors, uniform


@dataclass(slots=True)
class Part:
    """A cohort, made ready for a step."""

    tensors: HostTensors | AnyTensors
    spreads: list[Spread]
    """Empty if no tensor is cut."""
    known: list[Any]
    """The inputs of a stage's numbers. The totals are added as they are found."""


def part_of(
    cohort: Cohort,
    known: list[Any],
    like: Tensor | None,
    schedules: Sequence[Any] | None,
    on_host: HostTensors,
) -> Part:
    """`like` and `schedules` are as for `AnyTensors`. `on_host` is used if it can be."""
    lists = [cohort.grads, cohort.params, *cohort.memories]
    spreads: list[Spread] = []
    if like is None and on_host.take(lists, cohort.group):
        return Part(on_host, spreads, known)
    if not (alike := uniform(lists)):
        spreads = list(map(shards.spread_of, cohort.params))
        spreads = spreads if any(spreads) else []
        lists = [list(map(shards.local_part, tensors, cohort.params)) for tensors in lists]
        if like is None and on_host.take(lists, cohort.group):
            return Part(on_host, spreads, known)
        alike = uniform(lists)
    return Part(AnyTensors(lists, cohort.group, alike, like, schedules), spreads, known)


def take_step(
    lowered: Lowered, parts: list[Part], like: Tensor | None, owners: Spread
) -> list[Sequence[Any]]:
    """Move the parameters and the vector state, and return each part's new small state.

    Args:
        like: A tensor with the type and the device of the numbers, or None for NumPy's.
        owners: The process groups whose members hold different parameters.
    """
    for reduction in lowered.reductions:
        for part, total in zip(parts, _reduce(reduction, parts, like, owners), strict=True):
            part.known.append(total)
    small = len(lowered.scalars) + len(lowered.per_tensor)
    states = []
    for part in parts:
        numbers = _numbers(lowered.update, part, like)
        states.append(numbers[:small])
        part.tensors.update(lowered, numbers[small:])
    return states


def _numbers(stage: Stage, part: Part, like: Tensor | None) -> Sequence[Any]:
    return (stage.numbers.on_host if like is None else stage.numbers.on_tensors)(part.known)


def _reduce(
    reduction: Reduction, parts: list[Part], like: Tensor | None, owners: Spread
) -> list[Any]:
    """The total as each part sees it: one number for all, or one for each of its tensors."""
    largest, found = reduction.kind is Kind.LARGEST, []
    for part in parts:
        apart = reduction.per_tensor or bool(part.spreads)
        own = part.tensors.totals(reduction, _numbers(reduction.argument, part, like), apart)
        if part.spreads:
            own = across(own, part.spreads, largest)
            own = own if reduction.per_tensor else own.max() if largest else own.sum()
        found.append(own)
    if reduction.per_tensor:
        return found
    if not found:  # This process has no gradient, but the other owners wait for its total.
        found = [np.float64(0) if like is None else torch.zeros_like(like)]
    total = reduce((np if like is None else torch).maximum if largest else add, found)
    if owners:
        (total,) = across(total[None], [owners], largest)
    return [total] * len(parts)
