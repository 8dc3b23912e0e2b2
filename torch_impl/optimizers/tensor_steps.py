"""A rule's work on any tensors, by PyTorch's operations."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch._utils import _flatten_dense_tensors, _unflatten_dense_tensors

from torch_impl.optimizers.groups import Group
from torch_impl.optimizers.lowering import Kind, Lowered, Momentum, Reduction
from torch_impl.optimizers.programs import Program

PLAIN = {Tensor, torch.nn.Parameter}

_LARGEST = {dtype: torch.finfo(dtype).max for dtype in (torch.float32, torch.float64)}

_ON_HOST = torch.empty((), dtype=torch.float64, device="cpu")

_CPU_BUNDLE = 2**16
"""The most coordinates that are joined into one tensor, whose temporaries should stay in cache."""
_ACCELERATOR_BUNDLE = 2**22
"""There an operation on this many takes about as long as its launch."""


def working_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def uniform(lists: list[list[Tensor]]) -> bool:
    """Whether all are plain and dense, and of one full-precision type on one device."""
    grads, params = lists[:2]
    dtype, device = params[0].dtype, params[0].device
    return (
        dtype in _LARGEST
        and PLAIN.issuperset(map(type, grads + params))
        and all(grad.layout is torch.strided for grad in grads)
        and all(t.dtype is dtype and t.device == device for t in chain(*lists))
    )


class AnyTensors:
    """A cohort's gradients, parameters and vector state, all dense, real and local.

    Args:
        alike: Whether they are `uniform`.
        like: A tensor with the type and the device of the numbers, or None for NumPy's.
        schedules: As floats on the host, or None while the step is being compiled.
    """

    def __init__(
        self,
        lists: list[list[Tensor]],
        group: Group,
        alike: bool,
        like: Tensor | None,
        schedules: Sequence[Any] | None,
    ) -> None:
        if schedules is None:  # torch.compile drops a write to a float64 tensor without dimensions.
            lists = [[t if t.ndim else t[None] for t in tensors] for tensors in lists]
        grads, self.params, *self.memories = lists
        # These make new tensors, so the parameters' own gradients stay as they are.
        if group["maximize"]:
            grads = list(torch._foreach_neg(grads))
        if decay := float(group["weight_decay"]):
            grads = grads if alike else [grad.to(working_type(grad.dtype)) for grad in grads]
            grads = list(torch._foreach_add(grads, self.params, alpha=decay))
        self.grads, self.uniform, self.like, self.schedules = grads, alike, like, schedules

    def totals(self, reduction: Reduction, coefficients: Sequence[Any], apart: bool) -> Any:
        """One for each tensor if `apart`, and otherwise one in all."""
        home = _ON_HOST if self.like is None else self.like
        if reduction.of_gradient and reduction.kind is Kind.SQUARES and self.uniform:
            norms = torch._foreach_norm(self.grads, 2, dtype=home.dtype)
            found = torch.stack(norms).square().to(home.device)
        else:
            if reduction.of_gradient:
                tensors = (_joined(self.grads, places) for places in self._bundles(apart))
            else:
                results = self._results(reduction.argument.vectors, coefficients, apart)
                tensors = (tensor for _, (tensor,) in results)
            totals = [_total(reduction.kind, tensor, home.dtype) for tensor in tensors]
            found = torch.stack([total.to(home.device) for total in totals])
        if not apart:
            found = found.max() if reduction.kind is Kind.LARGEST else found.sum()
        return found.numpy()[()] if self.like is None else found

    def update(self, lowered: Lowered, coefficients: Sequence[Any]) -> None:
        if lowered.momentum and self.uniform and self.schedules:
            self._momentum_update(lowered.momentum, coefficients, self.schedules)
            return
        for places, (*news, step) in self._results(lowered.update.vectors, coefficients, False):
            for memory, new in zip(self.memories, news, strict=True):
                torch._foreach_copy_(*_paired(memory, places, new))
            torch._foreach_add_(*_paired(self.params, places, step))

    def _momentum_update(
        self, momentum: Momentum, coefficients: Sequence[Any], schedules: Sequence[Any]
    ) -> None:
        """In place. The `grad_scale` of PyTorch's fused SGD would overwrite the gradients."""
        (memory,), first = self.memories, self.params[0]
        gain = _narrowed(torch.as_tensor(coefficients[momentum.gain]), first.device, first.dtype)
        torch._foreach_mul_(memory, float(schedules[momentum.decay]))
        torch._foreach_add_(memory, torch._foreach_mul(self.grads, gain))
        torch._foreach_add_(self.params, memory, alpha=float(schedules[momentum.rate]))

    def _results(
        self, program: Program, coefficients: Sequence[Any], apart: bool
    ) -> Iterator[tuple[list[int], Sequence[Tensor]]]:
        """For one bundle after another, so that temporaries stay small."""
        numbers = [torch.as_tensor(coefficient) for coefficient in coefficients]
        together = torch.stack(torch.broadcast_tensors(*numbers), -1) if numbers else torch.zeros(0)
        narrowed: dict[Any, Tensor] = {}
        for places in self._bundles(apart or program.per_tensor):
            first = self.params[places[0]]
            kind = first.device, working_type(first.dtype)
            if kind not in narrowed:
                narrowed[kind] = _narrowed(together, *kind) if numbers else together
            own = narrowed[kind][places[0]] if together.ndim > 1 else narrowed[kind]
            lists = self.grads, self.params, *self.memories
            inputs = [_joined(tensors, places).to(kind[1]) for tensors in lists]
            results = program.on_tensors([*inputs, *own.unbind()])
            yield places, [result.expand_as(inputs[0]) for result in results]

    def _bundles(self, apart: bool) -> list[list[int]]:
        """The places of tensors that are worked on as one, so that they share each call."""
        if apart or self.schedules is None:
            return [[place] for place in range(len(self.params))]
        bundles: list[list[int]] = []
        filling: dict[Any, tuple[list[int], int]] = {}
        for place, p in enumerate(self.params):
            size, most = p.numel(), _CPU_BUNDLE if p.is_cpu else _ACCELERATOR_BUNDLE
            joins = 0 < size < most and type(p) in PLAIN
            kind = (p.device, p.dtype, p.is_contiguous()) if joins else place
            bundle, filled = filling.get(kind, ([], most))
            if filled + size > most or not bundle:
                bundle, filled = [], 0
                bundles.append(bundle)
            bundle.append(place)
            filling[kind] = bundle, filled + size
        return bundles


def _joined(tensors: list[Tensor], places: list[int]) -> Tensor:
    if len(places) == 1:
        return tensors[places[0]]
    return _flatten_dense_tensors([tensors[place] for place in places])


def _paired(
    tensors: list[Tensor], places: list[int], joined: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """A bundle's tensors, and their parts of a result."""
    own = [tensors[place] for place in places]
    return own, [joined] if len(own) == 1 else list(_unflatten_dense_tensors(joined, own))


def _narrowed(coefficients: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Kept finite, so that a coefficient beyond the type's range leaves a zero gradient zero."""
    return coefficients.clamp(-_LARGEST[dtype], _LARGEST[dtype]).to(device, dtype)


def _total(kind: Kind, tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if kind is Kind.COUNT or not tensor.numel():
        return tensor.new_full((), tensor.numel(), dtype=dtype)
    if kind is Kind.SQUARES:
        return torch.linalg.vector_norm(tensor, dtype=dtype).square()
    return tensor.abs().max().to(dtype) if kind is Kind.LARGEST else tensor.sum(dtype=dtype)
