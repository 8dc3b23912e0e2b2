"""A rule's work on CPU tensors, by compiled loops."""

from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C._dynamo.guards import TensorGuards

from torch_impl.optimizers.groups import Group
from torch_impl.optimizers.host_kernels import NUMBERS, Layout, loop, packed
from torch_impl.optimizers.lowering import Kind, Lowered, Reduction
from torch_impl.optimizers.programs import Program
from torch_impl.optimizers.tensor_steps import PLAIN

_ORDERS = torch.contiguous_format, torch.channels_last, torch.channels_last_3d
_ACCUMULATIONS = {
    Kind.SUM: "total += new[0]",
    Kind.SQUARES: "total += float64(new[0]) * float64(new[0])",
    Kind.COUNT: "total += 1.0",
    # The bits of a positive float, NaN included, are in its order, and integers vectorise.
    Kind.LARGEST: "bits = float64(abs(new[0])).view(int64); "
    "total = int64(max(bits, float64(total).view(int64))).view(float64)",
}


class HostTensors:
    """A cohort's gradients, parameters and vector state, as the loops read them.

    One is kept from step to step, since it is quick to test that tensors are laid out as before.
    """

    _guards: Any = None
    _counts = 0, 0

    def take(self, lists: list[list[Tensor]], group: Group) -> bool:
        """Make ready for a step on these, and say whether the loops can read them."""
        every, counts = [*chain(*lists)], (len(lists), len(lists[0]))
        if not (counts == self._counts and self._guards.check(*every)):
            if not all(_alike(own, lists[1][0].dtype) for own in zip(*lists, strict=True)):
                return False
            self._guards = TensorGuards(*every, dynamic_dims_sizes=None, dynamic_dims_strides=None)
            self._layout, self._counts = Layout(lists[1]), counts
        addresses = list(map(Tensor.data_ptr, every))
        # Autograd may hand over a gradient of zeros that has no memory.
        if not all(addresses) and any(t.numel() and not t.data_ptr() for t in every):
            return False
        count, sign, decay = len(lists[0]), -1 if group["maximize"] else 1, group["weight_decay"]
        self._lists, self._addresses = lists, packed(addresses)
        self._shares = self._layout.shares(addresses[count : 2 * count])
        self._mixture = (sign, float(decay)) if decay or sign < 0 else ()
        return True

    def totals(self, reduction: Reduction, coefficients: Sequence[Any], apart: bool) -> Any:
        """One for each tensor if `apart`, and otherwise one in all."""
        totals = array("d", bytes(8 * self._shares * self._layout.count))
        body = _ACCUMULATIONS[reduction.kind]
        self._run(reduction.argument.vectors, body, coefficients, totals.buffer_info()[0])
        if reduction.kind is not Kind.LARGEST and not apart:
            return np.float64(sum(totals))  # NumPy's sum takes a tenth of a small model's step.
        combine = np.max if reduction.kind is Kind.LARGEST else np.sum
        return combine(np.frombuffer(totals).reshape(self._shares, -1), 0 if apart else None)

    def update(self, lowered: Lowered, coefficients: Sequence[Any]) -> None:
        self._run(lowered.update.vectors, _writes(len(lowered.vectors)), coefficients)
        torch.autograd.graph.increment_version(self._lists[1])
        self._lists = []  # So that `zero_grad` frees the gradients.

    def _run(
        self, program: Program, body: str, coefficients: Sequence[Any], totals: int = 0
    ) -> None:
        run = loop(program, self._layout.dtype, len(self._lists), body, bool(self._mixture))
        run(self._layout, self._shares, self._addresses, (*coefficients, *self._mixture), totals)


@cache
def _writes(memories: int) -> str:
    state = [f"v{2 + j}[i] = new[{j}]" for j in range(memories)]
    return "; ".join([*state, f"v1[i] += new[{memories}]"])


def _alike(tensors: tuple[Tensor, ...], dtype: torch.dtype) -> bool:
    """Whether all are plain arrays on the CPU, with their coordinates in the same order."""
    for t in tensors:
        plain = type(t) in PLAIN and t.is_cpu and t.layout is torch.strided and not t.is_neg()
        if not (plain and t.dtype is dtype and dtype in NUMBERS and t.shape == tensors[0].shape):
            return False
    return any(all(t.is_contiguous(memory_format=order) for t in tensors) for order in _ORDERS)
