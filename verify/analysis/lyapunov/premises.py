"""What the setting says of a window's vectors, as quadratic forms that are not negative."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from verify.analysis.lyapunov.gains import Gain
from verify.analysis.lyapunov.vectors import Basis, Form, Scalar, Sum, atom, dot
from verify.analysis.lyapunov.windows import (
    LEAST_GRADIENT,
    OPTIMUM,
    Calls,
    Noise,
    Proximal,
    Window,
    gradient,
    loss,
    penalty,
)

VARIANCE = atom("sigma**2/L**2")


@dataclass(frozen=True, eq=False)
class Premise:
    """An axiom's instance. Its greater side less its other, times `factor` and L to the `unit`,
    is the form."""

    form: Form
    axiom: str
    """Its name, or else a fact of the setting."""
    letters: Mapping[str, str] = field(default_factory=dict)
    unit: int = 0
    factor: Scalar = 1
    round: str = ""
    """For an axiom about noise, the round to put for t."""
    is_equation: bool = False
    is_mean: bool = False
    """Whether it speaks of the form's expectation."""
    gain: Gain | None = None
    """Instead of an axiom, the gain that it says is within its interval."""


NOISE = Premise(VARIANCE, "square", {"c": "sigma/L"})


def premises(window: Window, memory: bool, start: bool = False) -> list[Premise]:
    """Those between points at most a round apart. With `start`, x₁ is one of the points.

    Without `memory`, nothing is used of a first round from any state but its measured point.
    """
    first, nonconvex = min(window.rounds), window.method.nonconvex
    forgotten = first if window.clock.time and not memory else None
    used = {offset: this for offset, this in window.rounds.items() if offset != forgotten}
    measured = [(window.same(this.measured), offset) for offset, this in window.rounds.items()]
    if start:
        measured.append((window.first, first))
    found = [*of_gains(window), *of_function(window, used, measured, reach=1)]
    if nonconvex:
        found += [_least_gradient(point) for point in dict(measured)]
    if window.method.statement.noisy:
        found.append(NOISE)
        found += (premise for offset in used for premise in _of_noise(window, offset))
    return found


def of_function(
    window: Window, rounds: Mapping[int, Calls], more: Sequence[tuple[str, int]], reach: int
) -> Iterator[Premise]:
    """Between the rounds' points and `more`, each with its round, up to `reach` rounds apart.

    Those that come last each bound one value from below by a form of the vectors.
    """
    curvature = window.method.curvature
    places = [*more, *((point, k) for k, this in rounds.items() for point in this.points)]
    points = dict(places)
    pairs = ((v, w) for v, a in places for w, b in places if v != w and abs(a - b) <= reach)
    yield from (interpolation(v, w, curvature) for v, w in dict.fromkeys(pairs))
    if window.method.nonconvex:
        yield from (_lower_bound(window, point) for point in points)
        return
    yield from (interpolation(OPTIMUM, w, curvature) for w in points)
    proximals = [(p, k) for k, this in rounds.items() for p in this.proximals]
    corners = dict([*more, *((window.same(p.point), k) for p, k in proximals)])
    for proximal, offset in proximals:
        near = (point for point, other in corners.items() if abs(other - offset) <= reach)
        others = (point for point in (OPTIMUM, *near) if point != window.same(proximal.point))
        yield from (_proximal_step(proximal, point) for point in others)
    yield from (interpolation(v, OPTIMUM, curvature) for v in points)
    yield from map(_penalised_optimum, corners if window.method.penalised else ())


def of_gains(window: Window) -> Iterator[Premise]:
    for gain in window.gains.values():
        room, product = (gain.enclosure.radius / gain.enclosure.scale) ** 2, atom(gain.product)
        yield Premise(dot(gain.vector, gain.vector) * room - dot(product, product), "", gain=gain)


def interpolation(v: str, w: str, curvature: Fraction) -> Premise:
    names = {
        k: name
        for old, new in (("v", v), ("w", w))
        for k, name in zip(_atoms(old), _atoms(new), strict=True)
    }
    form = Sum()
    for key, own in _interpolation(curvature).items():
        form[names[key] if type(key) is str else tuple(sorted(map(names.__getitem__, key)))] = own
    return Premise(form, "interpolation", {"v": v, "w": w}, -2, Fraction(1, 2))


def _atoms(point: str) -> tuple[str, ...]:
    return point, *gradient(point), *loss(point)


@lru_cache(maxsize=8)
def _interpolation(curvature: Fraction) -> Form:
    """Between points called v and w. To rename them is quicker than to work it out again."""
    apart, change = atom("v") - atom("w"), gradient("v") - gradient("w")
    above = loss("v") - loss("w") - dot(gradient("w"), apart)
    squares = dot(change, change) + dot(apart - change * 2, apart) * curvature
    return above * (1 - curvature) - squares * Fraction(1, 2)


def _lower_bound(window: Window, point: str) -> Premise:
    form = window.gap(point) * 2 - dot(gradient(point), gradient(point))
    return Premise(form, "lower bound", {"v": point}, -2)


def _least_gradient(point: str) -> Premise:
    form = dot(gradient(point), gradient(point)) - LEAST_GRADIENT
    fact = f"least_squared_gradient <= E(norm(grad_P({point}))**2)"
    return Premise(form, fact, unit=-2, is_mean=True)


def _penalised_optimum(point: str) -> Premise:
    form = penalty(point) - penalty(OPTIMUM) + dot(gradient(OPTIMUM), atom(point) - atom(OPTIMUM))
    return Premise(form, "penalised optimum", {"v": point}, -1)


def _proximal_step(proximal: Proximal, point: str) -> Premise:
    form = penalty(point) - penalty(proximal.point)
    form -= dot(proximal.subgradient, atom(point) - atom(proximal.point))
    letters = {"c": proximal.length, "v": proximal.argument, "w": point}
    return Premise(form, "prox", letters, factor=proximal.scaled_length**-1)


def _of_noise(window: Window, offset: int) -> Iterator[Premise]:
    this = window.rounds[offset]
    if exact := this.exact:
        (real,) = this.proximals
        yield from (_proximal_step(real, exact.point), _proximal_step(exact, real.point))
    for noise in this.noises:
        basis = Basis(window.values)
        known = {name: vector for name, vector in noise.known.items() if basis.add(vector)}
        yield from of_noise(noise._replace(known=known), window.clock.index(offset))


def of_noise(noise: Noise, index: str) -> Iterator[Premise]:
    point, own, known = noise
    yield Premise(VARIANCE - dot(own, own), "variance", {"v": point}, -2, round=index, is_mean=True)
    for name, vector in known.items():
        yield Premise(
            -dot(own, vector),
            "unbiased noise",
            {"v": point, "w": name},
            -1,
            round=index,
            is_equation=True,
            is_mean=True,
        )
