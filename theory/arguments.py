"""Names the argument that is of the wrong type, where Python would complain of its consequences."""

import inspect
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from os import PathLike
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from theory.errors import InputError, unknown

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_KINDS: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    bool: (bool, "True or False"),
    int: (numbers.Real, "a number"),
    float: (numbers.Real, "a number"),
    NoneType: (NoneType, "None"),
    Mapping: (Mapping, "a dictionary"),
    Sequence: (Iterable, "a list"),
    Iterable: (Iterable, "a list"),
    Callable: (Callable, "a function"),
    PathLike: (PathLike, "a path"),
}
"""For each annotation, what serves as one and what users call that."""


def explains_arguments(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """If a call fails, an argument that does not fit its annotation is given as the cause."""

    @wraps(function)
    def call(*values: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        try:
            return function(*values, **keywords)
        except (TypeError, AttributeError, ValueError) as error:
            if not isinstance(error, InputError):
                _require_fitting(function, values, keywords)
            raise

    return call


def _require_fitting(function: Any, values: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    signature, subject = inspect.signature(function), function.__qualname__.split(".")[0]
    parameters = signature.parameters
    if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
        for name in keywords.keys() - parameters.keys():
            raise unknown(
                f"argument of {subject}", name, [k for k in parameters if k != "self"]
            ) from None
    try:
        given = signature.bind(*values, **keywords).arguments
    except TypeError as error:
        raise InputError(f"{subject}: {error}") from None
    for name, value in given.items():
        parameter = parameters[name]
        if parameter.kind != parameter.VAR_KEYWORD:
            for each in value if parameter.kind == parameter.VAR_POSITIONAL else [value]:
                require_type(name, each, parameter.annotation)


def require_type(name: str, value: Any, annotation: Any) -> None:
    """Only the outer type is tested, so any dictionary passes for `Mapping[str, float]`."""
    union = get_origin(annotation) in (Union, UnionType)
    choices = [
        get_origin(each) or each for each in (get_args(annotation) if union else [annotation])
    ]
    if any(
        each in (Any, inspect.Parameter.empty) or not isinstance(each, type) for each in choices
    ):
        return
    kinds = [_KINDS.get(each, (each, f"a {each.__name__}")) for each in choices]
    if not any(isinstance(value, kind) for kind, _ in kinds):
        wanted = " or ".join(dict.fromkeys(words for _, words in kinds))
        raise InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}") from None


def whole_number(name: str, value: Any, least: int, most: float) -> int:
    """A count that a user gave, which may be written 1e6."""
    numeric = isinstance(value, numbers.Real)
    if not (numeric and least <= value <= most and value == int(value)):
        raise InputError(f"{name} must be a whole number from {least} to {most:,.0f}, not {value}")
    return int(value)
