"""From a user's options to a loss sequence or a finite sum."""

import inspect
import math
import numbers
from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from online_convex.data.readers import DataOptions, load_rows
from online_convex.data.rows import Array, Rows
from online_convex.problems.convexity import EVERYWHERE, convexity_fault, require_convex
from online_convex.problems.domains import Domain
from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.formula_sums import problem_for_formula
from online_convex.problems.named_sequences import SEQUENCES, Recipe, recipe_for_formula
from online_convex.problems.named_sums import PROBLEMS, ProblemRecipe
from online_convex.problems.sequences import LossSequence
from online_convex.problems.smoothness import curvature_range
from theory.arguments import explains_arguments, whole_number
from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.formulas import built_ins, parse, refusing, resolve
from theory.methods.tracing import require_vectors
from theory.settings.losses import LOSSES, Loss, loss_named

MAX_GENERATED = 100_000_000
"""The most numbers, rows × dimension, in a generated finite sum or cycle."""
MAX_FORMULA_DIMENSION = 1_000


@explains_arguments
def loss_sequence(
    losses: str | None = None,
    *,
    data: Any = None,
    loss: str | None = None,
    l2: float = 0.0,
    domain: str | None = None,
    radius: float | None = None,
    dimension: int | None = None,
    start: float | Sequence[float] | None = None,
    tensors: int | Sequence[int] | None = None,
    comparator: float | Sequence[float] | None = None,
    adversary: str | None = None,
    labels: str | None = None,
    **reading: Any,
) -> LossSequence:
    """A sequence of losses: `losses` names one or is a formula in x and t, or `data` has its rows.

    Every argument is the command-line option of the same name. `reading` takes the options that
    say how to read `data`, such as `target`.
    """
    _one_source(loss_sequence, losses, data, loss, labels, reading)
    notes: tuple[str, ...] = ()
    if losses is None:
        name, kind = _name(data), loss_named(loss or "")
        table, notes = _rows_for(kind, data, labels, DataOptions(**reading))
        recipe = Recipe("", lambda *_: table, kind, None, Domain(), len(table))
    else:
        name, recipe = losses, SEQUENCES.get(losses) or recipe_for_formula(losses)
        kind = recipe.loss if loss is None else loss_named(loss)
        if loss is not None and losses not in SEQUENCES:
            raise InputError("a formula for --losses is the loss itself, so leave out --loss")
    size = _size("dimension", dimension, recipe.dimension, name, MAX_GENERATED // 100)
    rows = recipe.rows(kind, size)
    where = _domain(domain, radius, Domain("simplex") if kind.labels == "prices" else recipe.domain)
    response = adversary or recipe.adversary
    size = rows.dimension if isinstance(rows, Rows) else size
    sequence = LossSequence(
        name,
        kind,
        rows,
        where,
        _start(recipe.start if start is None else start, where, size),
        _tensors(recipe.tensors if tensors is None else tensors, size),
        recipe.rounds,
        _penalty("l2", l2),
        None if response is None else _adversary(response),
        notes,
        None if comparator is None else _point("comparator", comparator, where, size),
    )
    _suits(sequence)
    return sequence


@explains_arguments
def finite_sum(
    problem: str | None = None,
    *,
    data: Any = None,
    loss: str | None = None,
    l2: float | None = None,
    l1: float = 0.0,
    size: int | None = None,
    dimension: int | None = None,
    start: float | Sequence[float] | None = None,
    tensors: int | Sequence[int] = 1,
    labels: str | None = None,
    **reading: Any,
) -> FiniteSum:
    """A finite sum: `problem` names one or is a formula in x, or `data` has its rows.

    Every argument is the command-line option of the same name. `reading` takes the options that
    say how to read `data`, such as `target`.
    """
    _one_source(finite_sum, problem, data, loss, labels, reading)
    notes: tuple[str, ...] = ()
    if problem is None:
        name, kind = _name(data), _smooth_loss(loss or "")
        table, notes = _rows_for(kind, data, labels, DataOptions(**reading))
        recipe = ProblemRecipe("", lambda *_: table, kind, size=None, dimension=None)
    else:
        name, recipe = problem, PROBLEMS.get(problem) or _formula(problem, dimension)
        kind = recipe.loss if loss is None else _smooth_loss(loss)
        if loss is not None and problem not in PROBLEMS:
            raise InputError("a formula for --problem is the loss itself, so leave out --loss")
    dimension = _size("dimension", dimension, recipe.dimension, name, MAX_GENERATED // 1000)
    rows = recipe.rows(
        _size("size", size, recipe.size, name, MAX_GENERATED // dimension), dimension
    )
    _require_labels(kind, rows, name)
    curvatures = curvature_range(kind, rows.labels)
    fault = None if kind in LOSSES.values() else convexity_fault(kind, rows.labels, *EVERYWHERE)
    if not curvatures.largest.any():
        raise InputError(f"converge needs a curved loss, and {kind.name} is linear")
    return FiniteSum(
        name,
        kind,
        rows,
        curvatures,
        fault is None,
        _penalty("l2", recipe.l2 if l2 is None else l2),
        _penalty("l1", l1),
        _start(recipe.start if start is None else start, Domain(), rows.dimension),
        _tensors(tensors, rows.dimension),
        recipe.runs,
        (*notes, fault) if fault else notes,
    )


def _one_source(
    maker: Any, name: Any, data: Any, loss: Any, labels: Any, reading: dict[str, Any]
) -> None:
    option, *own, _ = inspect.signature(maker).parameters
    if not isinstance(name, str | None) or not isinstance(loss, str | None):
        raise InputError(f"{option} and loss are names or formulas. Pass your own rows as data=")
    readers = [field.name for field in fields(DataOptions)]
    for key in reading:
        if key not in readers:
            raise unknown("option", key, ["parameters", "rounds", *own, *readers])
        if data is None:
            raise InputError(f"--{key.replace('_', '-')} applies only to --data")
    if (name is None) == (data is None):
        raise InputError(f"give either --{option} NAME, or --data FILE with --loss LOSS")
    if data is not None and loss is None:
        raise InputError(f"--data needs --loss, which is one of {', '.join(LOSSES)}")
    if labels is not None and (data is None or loss in LOSSES):
        raise InputError("--labels applies only to --data with a formula for --loss")


def _formula(text: str, dimension: int | None) -> ProblemRecipe:
    """Its rows may be those of an identity matrix, which must not be too large."""
    return problem_for_formula(text, _size("dimension", dimension, 10, text, MAX_FORMULA_DIMENSION))


def _smooth_loss(text: str) -> Loss:
    if text in LOSSES and not LOSSES[text].smoothness:
        smooth = ", ".join(name for name, loss in LOSSES.items() if loss.smoothness)
        raise InputError(f"converge needs a smooth, curved loss ({smooth}), not {text}")
    return loss_named(text)


def _rows_for(
    loss: Loss, data: Any, labels: str | None, options: DataOptions
) -> tuple[Rows, tuple[str, ...]]:
    """A formula does not say whether two labels are classes, which become ±1, or numbers."""
    if labels not in (None, "classes", "numbers"):
        raise InputError(f"--labels is classes or numbers, not {labels!r}")
    rows, notes = load_rows(data, "classes" if labels == "classes" else loss.labels, options)
    if labels is None and loss not in LOSSES.values():
        values = np.unique(rows.labels).tolist()
        if len(values) == 2 and values != [-1, 1]:
            raise InputError(
                f"the labels are {values[0]:g} and {values[1]:g}. Give --labels classes to make "
                "them -1 and +1, or --labels numbers to use them as they are"
            )
    return rows, notes


def _name(data: Any) -> str:
    return Path(data).name if isinstance(data, str | PathLike) else "data"


def _size(option: str, given: int | None, default: int | None, name: str, most: int) -> int:
    if given is not None and default is None:
        raise InputError(f"--{option} does not apply to {name}, whose rows fix it")
    return default or 1 if given is None else whole_number(option, given, 1, most)


def _penalty(name: str, weight: float) -> float:
    if not (isinstance(weight, numbers.Real) and 0 <= weight < math.inf):
        raise InputError(f"{name} must be finite and not negative, not {weight!r}")
    return float(weight)


def _domain(kind: str | None, radius: float | None, default: Domain) -> Domain:
    if kind is None:
        kind = "ball" if radius is not None and default.kind == "space" else default.kind
    if radius is not None and kind in ("space", "simplex"):
        raise InputError(f"--radius applies to a ball or a box, not to {Domain(kind)}")
    return Domain(kind, 1.0 if radius is None else radius)


def _start(given: float | Sequence[float] | None, domain: Domain, dimension: int) -> Array:
    return domain.centre(dimension) if given is None else _point("start", given, domain, dimension)


def _point(option: str, given: float | Sequence[float], domain: Domain, dimension: int) -> Array:
    try:
        point = np.array(given, dtype=float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"{option} must be a number or a list of them, not {given!r}") from None
    if len(point) not in (1, dimension) or not (np.abs(point) < 1e150).all():
        raise InputError(f"{option} must be one number or {dimension} of them, each below 1e150")
    point = np.resize(point, dimension)
    if np.abs(domain.project(point) - point).max() > 1e-9 * domain.radius:
        raise InputError(f"{option} must lie in {domain}")
    return point


def _tensors(given: int | Sequence[int], dimension: int) -> tuple[int, ...]:
    sizes = [whole_number("tensors", size, 1, dimension) for size in np.ravel(given).tolist()]
    if len(sizes) == 1:
        return tuple(np.diff(np.arange(sizes[0] + 1) * dimension // sizes[0]).tolist())
    if sum(sizes) != dimension:
        raise InputError(f"the sizes of the tensors must add up to the dimension, {dimension}")
    return tuple(sizes)


def _adversary(formula: str) -> Expr:
    label = op.as_number(parse(formula, "the adversary"))
    with refusing("the adversary"):
        label = resolve(label, built_ins("zytd") | {"x": op.ITERATE})
        require_vectors(label)
    if label.shape:
        raise InputError("the adversary must give one number, so use x within norm, total or mean")
    return label


def _suits(sequence: LossSequence) -> None:
    """Refuse a loss that is not convex, or that the domain or the labels do not suit."""
    loss = sequence.loss
    if loss.labels == "prices" and sequence.domain.kind != "simplex":
        raise InputError("a portfolio lives on the simplex, so leave out --domain and --radius")
    if loss in LOSSES.values() and sequence.cycle is None:
        return
    rows = sequence.first_rows()
    require_convex(sequence, rows)
    _require_labels(loss, rows, sequence.name)
    if loss.labels == "prices" and not rows.features.min() > 0:
        raise InputError(f"a portfolio needs positive price ratios, which {sequence.name} lacks")


def _require_labels(loss: Loss, rows: Rows, name: str) -> None:
    if loss.labels == "classes" and (np.abs(rows.labels) != 1).any():
        raise InputError(f"the {loss.name} loss needs two classes, which {name} lacks")
    if loss == LOSSES["cross-entropy"] and not 0 <= rows.labels.min() <= rows.labels.max() <= 1:
        raise InputError("cross-entropy needs labels from 0 to 1. For two classes use logistic")
