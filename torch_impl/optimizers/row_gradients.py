"""Gradients of single rows, at any point."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad_and_value, vmap

from theory.errors import InputError
from torch_impl.optimizers.vectors import Vector, Weights

Closure = Callable[[Tensor], Tensor]
Gradient = Sequence[Tensor]

_FEWEST_TO_VECTORISE = 8
_MOST_AT_ONCE = 128
"""Draws of single examples in one vectorised pass. More would leave the cache, and their
activations need room too."""

_CPU_ROUNDING = 1e-5
"""How far two evaluations of a gradient may differ, as a share of its norm: float32 sums may be
made in another order."""
_COARSE_ROUNDING = 2**-6
"""The same in half precision, which an accelerator may use inside any closure."""


class _Caller(nn.Module):
    """Lets `functional_call` exchange a model's tensors while any function runs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


class RowGradients:
    """One round's gradients.

    A draw is a row of indices, with a seed for dropout and the like. Two gradients of one draw
    see the same random numbers. Only `advance` changes the model's buffers. All else works on
    copies of them, as the round found them unless it says otherwise.
    """

    def __init__(
        self, model: nn.Module, weights: Weights, closure: Closure, batch_size: int
    ) -> None:
        self.most_at_once = max(1, _MOST_AT_ONCE // batch_size)
        self.weights, params = weights, weights.params
        self._caller, self._params, self._closure = _Caller(model), params, closure
        self._inputs = tuple(params)
        # Each attribute is named once, though modules may share a tensor, and names a module.
        places = {id(p): place for place, p in enumerate(params)}
        self._places: dict[str, int] = {}
        self._buffers: dict[str, Tensor] = {}
        for prefix, module in self._caller.named_modules():
            for name, p in module.named_parameters(prefix, recurse=False, remove_duplicate=False):
                if id(p) in places:
                    self._places[name] = places[id(p)]
            for name, b in module.named_buffers(prefix, recurse=False, remove_duplicate=False):
                self._buffers[name] = b.clone()
        self._step_buffers = self._buffers
        self._one: Any = None
        self._shape: torch.Size | None = None
        # A hook on a parameter would not see the vectorised gradients.
        self._vectorises = False if any(p._backward_hooks for p in params) else None
        self._generators = [torch.default_generator]
        for device in {p.device for p in params}:
            if device.type == "mps":
                self._generators.append(torch.mps._get_default_mps_generator())
            elif device.type != "cpu":
                self._generators.append(
                    torch.get_device_module(device).default_generators[device.index]
                )
        self._states = [generator.get_state() for generator in self._generators]

    def close(self) -> None:
        """Give PyTorch's random generators back as they were."""
        for generator, state in zip(self._generators, self._states, strict=True):
            generator.set_state(state)

    @torch.no_grad()
    def rewind(self) -> None:
        self.weights.rewind()
        for name, buffer in self._buffers.items():
            self._caller.get_buffer(name).copy_(buffer)

    def note_buffers(self) -> None:
        """Call it as a step begins, so that `aside` sees the buffers that `advance` will."""
        self._step_buffers = {name: self._caller.get_buffer(name).clone() for name in self._buffers}

    def aside(self, point: Vector, rows: Tensor, seed: int) -> Vector:
        return self._with(self._step_buffers, self.advance, point, rows, seed)[1]

    @torch.no_grad()
    def loss(self, point: Vector, rows: Tensor, seed: int) -> float:
        self.weights.load(point)
        return float(self._with(self._step_buffers, self._seeded, rows, seed))

    def _seeded(self, rows: Tensor, seed: int) -> Tensor:
        if not self._vectorises:  # A closure that vectorises draws no random numbers.
            for generator in self._generators:
                generator.manual_seed(seed)
        # Under autocast PyTorch would reuse its casts of weights that have since changed.
        torch.clear_autocast_cache()
        return self._closure(rows)

    def advance(self, point: Vector, rows: Tensor, seed: int) -> tuple[Tensor, Vector]:
        """The loss and the gradient, as an ordinary step of training finds them."""
        self.weights.load(point)
        loss = self._seeded(rows, seed)
        if not (isinstance(loss, Tensor) and loss.requires_grad and loss.shape == self._shape):
            self._accept(loss)
        # Private, for speed: with torch.autograd.grad a small model's gradient takes 20 to 45%
        # longer.
        found = torch.autograd.Variable._execution_engine.run_backward(
            (loss,), (self._one,), False, False, self._inputs, True, False
        )
        return loss.detach(), self.weights.vector(found)

    def _accept(self, loss: Any) -> None:
        """Usually once a round."""
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise InputError(
                "the closure must return the mean loss of its rows as a tensor with one element, "
                "which depends on the model. It must not call backward"
            )
        _refuse_reentrant_checkpoints(loss)
        self._one, self._shape = torch.ones_like(loss), loss.shape

    def stacked(self, point: Vector, draws: Tensor, first_seed: int) -> list[Tensor]:
        """For each parameter, the gradients of all draws along a new first axis."""
        if self._vectorises is not False and len(draws) >= _FEWEST_TO_VECTORISE:
            found = self._vectorised(point, draws)
            self._vectorises = found is not None
            if found:
                return found
        stacked = [p.new_empty(len(draws), *p.shape) for p in self._params]
        for place, rows in enumerate(draws):
            _, gradient = self._with(self._buffers, self.advance, point, rows, first_seed + place)
            torch._foreach_copy_([stack[place] for stack in stacked], gradient.tensors)
        return stacked

    def require_repeatable(self, point: Vector, draws: Tensor, seed: int) -> None:
        """Noise cancels in a pair of gradients only if the draw and its seed decide it."""
        for own_seed, draw in enumerate(draws.split(1), seed):
            one, other = (self.stacked(point, draw, own_seed) for _ in range(2))
            if differ(one, other):
                raise InputError(
                    "the closure gave two different gradients for the same rows and weights. Its "
                    "random numbers must come from PyTorch's default generator, which is replayed "
                    "for both gradients of a pair, and not from NumPy, `random` or a generator of "
                    "its own. It must not keep a counter either"
                )

    def _with(self, buffers: dict[str, Tensor], function: Callable[..., Any], *given: Any) -> Any:
        return self._call(_copies(buffers), function, *given) if buffers else function(*given)

    def _as_parameters(self, point: Vector) -> list[Tensor]:
        return [t.detach().to(p.dtype) for t, p in zip(point.tensors, self._params, strict=True)]

    def _loss(self, weights: list[Tensor], buffers: dict[str, Tensor], rows: Tensor) -> Tensor:
        tensors = {name: weights[place] for name, place in self._places.items()}
        return self._call(tensors | buffers, self._closure, rows)

    def _call(self, tensors: dict[str, Tensor], *call: Any) -> Any:
        return functional_call(self._caller, tensors, call, tie_weights=False)

    @torch.no_grad()
    def _vectorised(self, point: Vector, draws: Tensor) -> list[Tensor] | None:
        """None for a closure that draws random numbers, changes a buffer, branches on its data, or
        holds on to a parameter. If it has a fault of its own, the pass row by row raises it."""
        each = vmap(grad_and_value(self._loss), (None, None, 0))
        try:
            with torch.enable_grad(), warnings.catch_warnings(action="ignore"):
                stacked, losses = each(self._as_parameters(point), _copies(self._buffers), draws)
        except Exception:
            return None
        return None if losses.requires_grad else stacked

    def summed(self, point: Vector, draws: Tensor) -> list[Tensor] | None:
        """The sum of the draws' gradients in one pass, if they have vectorised."""
        if not self._vectorises:
            return None
        weights = [w.requires_grad_() for w in self._as_parameters(point)]
        with torch.enable_grad(), warnings.catch_warnings(action="ignore"):
            losses = vmap(self._loss, (None, None, 0))(weights, _copies(self._buffers), draws)
            return list(torch.autograd.grad(losses.sum(), weights, materialize_grads=True))


def _copies(buffers: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: buffer.clone() for name, buffer in buffers.items()}


def differ(one: Gradient, other: Gradient) -> bool:
    """Whether two gradients are further apart than rounding explains."""
    coarse = any(not part.is_cpu or part.dtype.itemsize < 4 for part in one)
    gap = _norm(torch._foreach_sub(list(one), list(other)))
    return gap > (_COARSE_ROUNDING if coarse else _CPU_ROUNDING) * _norm(one)


def _norm(tensors: Gradient) -> float:
    return math.hypot(*map(float, torch._foreach_norm(list(tensors))))


def _refuse_reentrant_checkpoints(loss: Tensor) -> None:
    """Such a checkpoint hides its parameters from the graph, so their gradients would be 0."""
    seen, waiting = set(), [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        if node.name() == "CheckpointFunctionBackward":
            raise InputError(
                "the closure uses reentrant checkpointing, whose layers get their gradients only "
                "from `backward`. Pass use_reentrant=False to `checkpoint`"
            )
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
