"""Expressions written out as straight-line Python, over NumPy numbers or PyTorch tensors.

The text that is run holds only operators and numbered names, never a name or a formula of a user.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from theory.errors import InputError
from theory.expressions import Expr, Operation, Shape
from theory.expressions import operations as op
from theory.expressions.evaluation import constant_value
from theory.expressions.nodes import OPERATIONS

Function = Callable[[Sequence[Any]], Sequence[Any]]


COPIED = Operation("copied", library="clone")
"""A tensor that must outlive a write to its argument."""


def _where(test: Any, a: Any, b: Any) -> Any:
    """NumPy's own takes as long as twenty operations on numbers."""
    if isinstance(test, np.bool_):
        return a if test else b
    return np.where(test, a, b)


_TORCH = {name: getattr(torch, name) for found in OPERATIONS.values() if (name := found.library)}
_NUMPY = {name: getattr(np, name, None) for name in _TORCH} | {"where": _where}


@dataclass(frozen=True, eq=False)
class Program:
    """Maps a list of inputs to a list of outputs."""

    inputs: tuple[Expr, ...]
    per_tensor: bool
    """Whether an input has one value for each tensor."""
    on_host: Function
    """For NumPy floats and arrays."""
    on_tensors: Function
    """For tensors. Every constant but an exponent must then be among the inputs."""
    on_numbers: Callable[[Mapping[str, Any]], Function]
    """For a compiler, given the functions that it needs in place of NumPy's."""


def program(inputs: Sequence[Expr], outputs: Sequence[Expr]) -> Program:
    places = {node: place for place, node in enumerate(inputs)}
    names: dict[Expr, str] = {}
    constants: dict[str, Any] = {}
    lines = ["def run(known):"]

    def name(node: Expr) -> str:
        if node not in names:
            text = f"known[{places[node]}]" if node in places else spell(node)
            names[node] = f"v{len(names)}"
            lines.append(f"    {names[node]} = {text}")
        return names[node]

    def spell(node: Expr) -> str:
        kind, arguments = node.op, node.args
        if (value := constant_value(node)) is not None:
            constants[f"c{len(constants)}"] = value.item()
            return f"c{len(constants) - 1}"
        if kind.meaning:
            return name(op.expanded_once(node))
        if kind is op.POWER and arguments[1].value == 2:
            return name(arguments[0] * arguments[0])
        if kind is op.NEGATIVE:
            return f"-{name(arguments[0])}"
        if kind.sign:
            return f" {kind.sign} ".join(map(name, arguments))
        if kind.library:
            return f"{kind.library}({', '.join(map(name, arguments))})"
        raise InputError(f"{node.label or kind} has no meaning in a PyTorch optimizer")

    lines.append(f"    return ({''.join([f'{name(output)}, ' for output in outputs])})")
    source = "\n".join(lines)
    numpy = _NUMPY | {key: np.array(value)[()] for key, value in constants.items()}
    return Program(
        tuple(inputs),
        any(node.shape == Shape.TENSOR for node in inputs),
        define(source, numpy),
        define(source, _TORCH | constants),
        lambda functions: define(source, {**numpy, **functions}),
    )


def define(source: str, names: Mapping[str, Any]) -> Callable[..., Any]:
    """The function `run` in the source."""
    scope = dict(names)
    # Compiled anew for each scope, since torch.compile keeps its work with the code object.
    exec(compile(source, "<rule>", "exec"), scope)
    return scope["run"]
