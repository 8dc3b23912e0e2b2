"""Arithmetic on many CPU tensors in one call and one pass, on PyTorch's own threads.

PyTorch spends about a microsecond on every tensor of every operation, which is more than small
tensors take to compute, and on large ones each temporary costs a pass through memory. These loops
read tensors by address and check nothing: their callers must make sure of types, sizes and layouts.
"""

import ctypes
import struct
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import intrinsic
from torch import Tensor

from theory.expressions import Shape
from torch_impl.optimizers.programs import Program, define

NUMBERS = {torch.float32: np.float32, torch.float64: np.float64}
"""The types that a loop can work on."""

_LEAST_SHARE = 2**16
"""Fewer coordinates than this do not repay the start of a thread."""

# From PyTorch's stable C interface. Its threads still spin after the backward pass, so threads of
# our own would compete with them.
_LIBRARY = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__)
_parallel_for = _LIBRARY.torch_parallel_for
_parallel_for.argtypes = [*[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p]

_TEMPLATE = """
def run(first_share, last_share, address):
    header = pointer(address, int64)
    count, size, shares, totals = header[0], header[1], header[2], pointer(header[3], float64)
    sizes = pointer(address + 32, int64)
    addresses = pointer(address + 32 + 8 * count, int64)
    numbers = pointer(address + 32 + 8 * count * (1 + {lists}), float64)
    for share in range(first_share, last_share):
        begin, end = size * share // shares, size * (share + 1) // shares
        for k in range(count):
            low, high = cut(begin, sizes[k]), cut(end, sizes[k])
            begin, end = begin - sizes[k], end - sizes[k]
            {loads}
            total = 0.0
            for i in range(high - low):
                new = rule(({inputs},))
                {body}
            if header[3]:
                totals[share * count + k] = total
"""
"""The coordinates of all tensors, end to end, are dealt into equal shares, one for each thread."""


class Layout:
    """The sizes of a list of dense tensors, and of all lists that are laid out as it is."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        sizes = [tensor.numel() for tensor in tensors]
        self.count, self.size, self.sizes = len(sizes), sum(sizes), packed(sizes)
        self.dtype = tensors[0].dtype

    def shares(self, written: Sequence[int]) -> int:
        """How many threads to use. Two must not write to an address that is listed twice."""
        if self.size < 2 * _LEAST_SHARE or len(set(written)) < len(written):
            return 1
        return min(torch.get_num_threads(), self.size // _LEAST_SHARE)


def packed(integers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(integers)}q", *integers)


class Loop:
    """Runs a program on each coordinate `i` of some lists of tensors, which are `v0`, `v1`, ….

    Args:
        program: Its inputs are the first of these lists, and then its coefficients.
        body: What is done with the program's results, which are `new`.
        mixes: Whether the program sees a v0 + b v1 in place of v0. Then a and b follow its own
            coefficients.
    """

    def __init__(
        self, program: Program, dtype: torch.dtype, lists: int, body: str, mixes: bool = False
    ) -> None:
        vectors = sum(node.shape == Shape.VECTOR for node in program.inputs)
        coefficients = len(program.inputs) - vectors + 2 * mixes
        self._per_tensor = program.per_tensor
        self._pack = struct.Struct(f"{coefficients}d").pack
        inputs = [f"v{j}[i]" for j in range(vectors)] + [f"c{j}" for j in range(coefficients)]
        if mixes:
            *inputs, a, b = inputs
            inputs[0] = f"{a} * v0[i] + {b} * v1[i]"
        place = "* count + k" if self._per_tensor else ""
        loads = [f"c{j} = narrowed(numbers[{j} {place}])" for j in range(coefficients)]
        loads += [
            f"v{j} = pointer(addresses[{j} * count + k] + {dtype.itemsize} * low, number)"
            for j in range(lists)
        ]
        source = _TEMPLATE.format(
            lists=lists, loads="; ".join(loads), inputs=", ".join(inputs), body=body
        )
        names = {"pointer": _pointer, "cut": _cut, "int64": np.int64, "float64": np.float64}
        names |= {"number": NUMBERS[dtype], "narrowed": _narrowing(dtype)}
        names["rule"] = _compiled(program.on_numbers(_FUNCTIONS))
        # A total may be summed in any order. The program itself keeps its author's.
        self._compiled = numba.cfunc(
            "void(int64, int64, intp)", fastmath={"reassoc", "contract"}, error_model="numpy"
        )(define(source, names))
        self._address = self._compiled.address

    def __call__(
        self,
        layout: Layout,
        shares: int,
        addresses: bytes,
        coefficients: Sequence[Any],
        totals: int = 0,
    ) -> None:
        """`totals` is the address of a float for each share and tensor, to receive its `total`."""
        if self._per_tensor:
            matrix = np.empty((len(coefficients), layout.count))
            for row, coefficient in zip(matrix, coefficients, strict=True):
                row[:] = coefficient
            numbers = matrix.tobytes()
        else:
            numbers = self._pack(*coefficients)
        header = struct.pack("4q", layout.count, layout.size, shares, totals)
        table = b"".join((header, layout.sizes, addresses, numbers))
        if _parallel_for(0, shares, 1, self._address, table):
            raise RuntimeError("PyTorch could not run a loop on its threads")


loop = lru_cache(maxsize=128)(Loop)

_compiled = numba.njit(fastmath={"contract"}, error_model="numpy")
_FUNCTIONS = {
    "where": _compiled(lambda test, a, b: a if test else b),
    "clone": _compiled(lambda a: a),
}


@intrinsic
def _pointer(_: Any, address: Any, number: Any) -> Any:
    kind = numba.types.CPointer(number.instance_type)

    def cast(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(address, number), cast


@_compiled
def _cut(place: int, size: int) -> int:
    """A place within a tensor, at the start of a cache line unless it is the end."""
    return size if place >= size else max(place, 0) // 16 * 16


@lru_cache
def _narrowing(dtype: torch.dtype) -> Any:
    """Keeps a coefficient finite, so that one beyond the type's range leaves a zero as it is."""
    number, most = NUMBERS[dtype], torch.finfo(dtype).max
    return _compiled(lambda c: number(most if c > most else -most if c < -most else c))
