"""The arrays that a compiled loop changes as it runs."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from online_convex.compiled.lanes import WIDTH
from online_convex.compiled.rounds import Program
from online_convex.data.rows import Array
from theory.expressions import Expr, Shape
from theory.expressions.operations import MEMORY


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, without which every wide load would straddle two."""
    raw = np.zeros(math.prod(shape) + 8)
    return raw[-raw.ctypes.data // 8 % 8 :][: math.prod(shape)].reshape(shape)


def for_loop(array: Array) -> Array:
    """The last axis runs over the lanes, and a loop sees it merged with the one before."""
    *outer, length, lanes = array.shape
    return array.reshape(*outer, length * lanes)


def padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


class Registers:
    """The iterate, the rule's state and the statistics, as views of one buffer."""

    def __init__(self, program: Program, start: Array, tensors: Sequence[int]) -> None:
        self._slots, self._sizes = program.slots, tensors
        scalars, per_tensor, vectors = (
            sum(taken == level for taken, _ in program.slots.values()) for level in Shape
        )
        width, lanes = padded(len(start)), program.lanes
        wide = width * (vectors + 1)
        self.buffer = aligned(wide + scalars + per_tensor * len(tensors), lanes)
        self.x = self.buffer[: len(start)]
        self.x[:] = start[:, None]
        levels = (
            self.buffer[wide : wide + scalars],
            self.buffer[wide + scalars :].reshape(per_tensor, len(tensors), lanes),
            self.buffer[width:wide].reshape(vectors, width, lanes),
        )
        self._places = (
            (wide, 1, 1),
            (wide + scalars, len(tensors), len(tensors)),
            (width, width, len(start)),
        )
        """For each level: its first row in the buffer, the rows of a slot, and those in use."""
        parts = aligned(program.partial_sums, len(tensors), lanes)
        metric = aligned(width * program.has_metric, lanes)
        edges = np.cumsum([0, *tensors]).astype(np.uint64)
        arrays = map(for_loop, (self.buffer[:width], *levels, parts, metric))
        self._state = [self.x, *(self[node] for node in self._slots if node.op is MEMORY)]
        self.arguments = (len(start), *arrays, edges)

    def __getitem__(self, node: Expr) -> Array:
        """A view of an entry of the state or of a statistic, with a column for each lane."""
        return self.buffer[self.rows(node)]

    def rows(self, node: Expr) -> slice:
        """Where it is in the buffer."""
        level, slot = self._slots[node]
        first, stride, used = self._places[level]
        return slice(first + slot * stride, first + slot * stride + used)

    def spread(self, node: Expr, values: Array) -> Array:
        """Values that belong to a node, with each tensor's repeated for all its coordinates."""
        per_tensor = self._slots[node][0] == Shape.TENSOR
        return np.repeat(values, self._sizes, axis=0) if per_tensor else values

    def finite(self) -> NDArray[np.bool_]:
        """For each lane, whether the iterate and the rule's state have not overflowed."""
        return reduce(np.logical_and, [np.isfinite(part).all(axis=0) for part in self._state])
