"""The vectors of a variance-reduced method, which have a tensor for each parameter of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import attrgetter
from struct import Struct
from typing import Any

import numpy as np
import torch
from torch import Tensor

from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from torch_impl.optimizers.host_kernels import NUMBERS, Layout, loop
from torch_impl.optimizers.lowering import Hoisted
from torch_impl.optimizers.programs import Program, program
from torch_impl.optimizers.shards import real
from torch_impl.optimizers.tensor_steps import working_type


@dataclass(slots=True, eq=False)
class Vector:
    storage: Sequence[Tensor]
    addresses: bytes
    """Empty unless the compiled loop is in use."""
    place: int | None = None
    """Its row, if the storage holds many vectors along a first axis."""
    owner: Expr | None = None
    """The one variable that holds it, and so may overwrite it. Otherwise it never changes."""

    @property
    def tensors(self) -> list[Tensor]:
        if self.place is None:
            return list(self.storage)
        return [stack[self.place] for stack in self.storage]


_ADDRESSES = attrgetter("addresses")


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Formulas that work coordinate by coordinate."""

    leaves: tuple[Expr, ...]
    """The vectors that they read."""
    coefficients: Expr
    """Their parts that are no vectors, together."""
    program: Program
    """From the leaves and then the coefficients, to the results."""
    linear: bool


def arithmetic(formulas: Sequence[Expr], leaves: Sequence[Expr]) -> Arithmetic:
    inputs = {leaf: op.LOCAL.named(f"leaf {k}", Shape.VECTOR) for k, leaf in enumerate(leaves)}
    coefficients = Hoisted("coefficient", lambda node: node.shape < Shape.VECTOR)

    def cut(node: Expr) -> Expr | None:
        return inputs.get(node) or (
            coefficients.within(node) if node.shape < Shape.VECTOR else None
        )

    results = tuple(formula.rewrite(cut) for formula in formulas)
    linear = all(_is_linear(part) for result in results for part in result.parts())
    compiled = _program((*inputs.values(), *coefficients.symbols.values()), results)
    return Arithmetic(tuple(leaves), op.TOGETHER(*coefficients.symbols), compiled, linear)


_program = lru_cache(maxsize=256)(program)


def _is_linear(node: Expr) -> bool:
    shapes = [argument.shape for argument in node.args]
    if node.op in (op.ADD, op.SUBTRACT, op.NEGATIVE):
        return min(shapes) == Shape.VECTOR
    if node.op is op.MULTIPLY:
        return sorted(shapes) == [Shape.SCALAR, Shape.VECTOR]
    if node.op is op.DIVIDE:
        return shapes == [Shape.VECTOR, Shape.SCALAR]
    return node.op is op.LOCAL


class _Scaled:
    """A multiple of a list of tensors. A sum of two takes one operation on all of the tensors."""

    __array_ufunc__ = None  # So that NumPy's numbers leave their products with it to this class.

    def __init__(self, tensors: Sequence[Tensor], factor: Any = 1.0, new: bool = False) -> None:
        self.tensors, self.factor, self._new = list(tensors), factor, new

    def result(self, new: bool = False) -> list[Tensor]:
        """With `new`, it shares no memory with an input."""
        if self.factor == 1 and (self._new or not new):
            return self.tensors
        return list(torch._foreach_mul(self.tensors, float(self.factor)))

    def __add__(self, other: "_Scaled") -> "_Scaled":
        sums = torch._foreach_add(self.result(), other.tensors, alpha=float(other.factor))
        return _Scaled(sums, new=True)

    def __sub__(self, other: "_Scaled") -> "_Scaled":
        return self + -other

    def __neg__(self) -> "_Scaled":
        return self * -1.0

    def __mul__(self, factor: Any) -> "_Scaled":
        return _Scaled(self.tensors, self.factor * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "_Scaled":
        return _Scaled(self.tensors, self.factor / divisor)


class Weights:
    """The trained parameters of a model, and arithmetic on vectors of their shapes.

    No vector shares memory with the model. Half precision is worked on in float32.
    """

    def __init__(self, params: list[Tensor]) -> None:
        self.params = params
        self._detached = [p.detach() for p in params]
        self._types = [working_type(p.dtype) for p in params]
        self._sizes = [p.numel() for p in params]
        self._pack = Struct(f"{len(params)}q").pack
        self.dimension = sum(self._sizes)
        alike = all(p.is_cpu and p.is_contiguous() and p.dtype is params[0].dtype for p in params)
        self._on_host = alike and params[0].dtype in NUMBERS
        self.start = self._copy(self._detached)
        self._loaded: Vector | None = self.start

    def load(self, point: Vector) -> None:
        """Put the point into the model."""
        if point is not self._loaded:
            torch._foreach_copy_(self._detached, point.tensors)
            self._loaded = point

    def rewind(self) -> None:
        self._loaded = None
        self.load(self.start)

    def vector(self, tensors: Sequence[Any]) -> Vector:
        """Copies only what must be. A gradient may be sparse, of another type, or None for 0."""
        dtype = self._types[0]
        if self._on_host:
            # A sparse tensor is not contiguous.
            addresses = [
                t.data_ptr()
                for t in tensors
                if t is not None and t.dtype is dtype and t.is_contiguous() and not t.is_neg()
            ]
            # Autograd may hand over a gradient of zeros that has no memory.
            if len(addresses) == len(tensors) and all(addresses):
                return Vector(tensors, self._pack(*addresses))
        dense = [
            torch.zeros_like(p) if t is None else t.to_dense() if t.is_sparse else t
            for p, t in zip(self._detached, tensors, strict=True)
        ]
        if self._on_host:
            return self._copy(dense)
        return Vector([t.to(own) for t, own in zip(dense, self._types, strict=True)], b"")

    def _copy(self, tensors: Sequence[Tensor]) -> Vector:
        layout = torch.contiguous_format if self._on_host else torch.preserve_format
        copies = [
            torch.empty_like(t, dtype=own, memory_format=layout).copy_(t)
            for t, own in zip(tensors, self._types, strict=True)
        ]
        return Vector(copies, self._pack(*map(Tensor.data_ptr, copies)) if self._on_host else b"")

    def unstacked(self, stacks: Sequence[Tensor]) -> list[Vector]:
        """The vectors that lie along the first axis."""
        places = range(len(stacks[0]))
        if not self._on_host:
            return [Vector(stacks, b"", place) for place in places]
        whole = self.vector(stacks)
        offsets = np.outer(places, self._sizes) * self._types[0].itemsize
        addresses = offsets + np.frombuffer(whole.addresses, np.int64)
        return [Vector(whole.storage, addresses[place].tobytes(), place) for place in places]

    def filled(self, value: Any) -> Vector:
        """A vector of one number, or of one for each tensor."""
        each = zip(self._detached, self._types, self._for_each(value), strict=True)
        return self.vector([torch.full_like(p, number, dtype=own) for p, own, number in each])

    def _for_each(self, value: Any) -> list[float]:
        return np.broadcast_to(value, len(self._sizes)).tolist()

    def compute(
        self, work: Arithmetic, leaves: list[Vector], coefficients: Sequence[Any]
    ) -> list[Vector]:
        """The results as new vectors."""
        inputs = [
            self.vector(v.tensors).tensors if v.place is not None else v.tensors for v in leaves
        ]
        if work.linear:
            results = work.program.on_host([*map(_Scaled, inputs), *map(np.float64, coefficients)])
            return [self.vector(result.result(new=True)) for result in results]
        numbers = [self._for_each(coefficient) for coefficient in coefficients]
        found = []
        for place, tensors in enumerate(zip(*inputs, strict=True)):
            parts = [real(tensor) for tensor in tensors]
            own = parts[0].new_tensor([each[place] for each in numbers])
            results = work.program.on_tensors([*parts, *own])
            whole = torch.view_as_complex if tensors[0].is_complex() else torch.as_tensor
            found.append([whole(result) for result in results])
        return [self.vector(result) for result in zip(*found, strict=True)]

    def updater(
        self, work: Arithmetic, count: int, to_load: int | None
    ) -> Callable[[list[Vector], Sequence[Any]], list[Vector]]:
        """As `compute`, where the `count` results replace the first leaves, which are variables.

        On the CPU it is one pass in place, which also puts the result `to_load` into the model.
        """
        if not self._on_host or not count:
            return partial(self.compute, work)
        writes = [f"v{j}[i] = new[{j}]" for j in range(count)]
        if to_load is not None:
            writes.append(f"v{len(work.leaves)}[i] = new[{to_load}]")
        lists, dtype = len(work.leaves) + 1, self._types[0]
        run = loop(work.program, dtype, lists, "; ".join(writes))
        addresses = list(map(Tensor.data_ptr, self.params))
        layout, model = Layout(self.params), self._pack(*addresses)
        shares = layout.shares(addresses)

        def update(leaves: list[Vector], coefficients: Sequence[Any]) -> list[Vector]:
            for place, variable in enumerate(work.leaves[:count]):
                if leaves[place].owner is not variable:
                    leaves[place] = self._copy(leaves[place].tensors)
                    leaves[place].owner = variable
                elif leaves[place] is self._loaded:
                    self._loaded = None
            run(layout, shares, b"".join([*map(_ADDRESSES, leaves), model]), coefficients)
            if to_load is not None:
                torch.autograd.graph.increment_version(self._detached)
                self._loaded = leaves[to_load]
            return leaves[:count]

        return update
