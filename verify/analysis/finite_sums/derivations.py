"""The proof of a linear rate on a finite sum from its Lyapunov function."""

from fractions import Fraction

from theory.proofs.derivations import Derivation, Fact
from verify.analysis.finite_sums.search import MeanLyapunov
from verify.analysis.finite_sums.sectors import facts
from verify.analysis.lyapunov.notation import Notation, numeral, operand, product, short_sum


def _noise(share: Fraction) -> str:
    return f" + {product(numeral(share), 'sigma**2')}" if share else ""


def _start(found: MeanLyapunov) -> str:
    return product(
        numeral(found.constant), f"({short_sum((w, k) for k, w in found.start.items())})"
    )


def bound(found: MeanLyapunov, steps: str = "t") -> str:
    """That on the mean square distance after so many steps."""
    return f"{_start(found)}*{found.rate.power(steps)}{_noise(found.floor)}"


def write(found: MeanLyapunov, p: Derivation) -> Fact:
    """The steps up to the bound after T steps."""
    notation, factor = Notation(p, found.falls.window.premises.names), numeral(found.factor)
    products = ((c, f"norm({v})**2" if v == w else f"dot({v}, {w})") for c, v, w in found.terms)
    name, (base, slope) = notation.define("V", f"E({short_sum(products)})"), found.rate

    def stepped(axiom: str, noise: Fraction) -> list[Fact]:
        own = [numeral(c) * p.axiom(axiom, v=v, w=w) for c, v, w in found.terms]
        return [*own, numeral(noise) * p.axiom("noise at the optimum")] if noise else own

    with p.given("t >= 2"):
        added = found.floor * (1 - found.factor)
        uses = [*stepped("later step", added), *facts(notation, found.falls)]
        p.say(f"Averaged over a step's draws, the Lyapunov function {name} shrinks.")
        shrunk = found.rate.power("1") if found.factor == found.rate.factor else factor
        falls = p.show(f"next({name}) <= {shrunk}*{name}{_noise(added)}", *uses)
    with p.given("t >= 1"):
        uses = facts(notation, found.bounds)
        p.say("It bounds the mean square distance.")
        bounds = p.show(f"E(norm(x - u)**2) <= {name}", *uses)
        added = found.floor + found.constant * found.rate.factor * found.start.get("sigma**2", 0)
        uses = [*stepped("first step", added), *facts(notation, found.begins)]
        p.say("It starts small.")
        begins = p.show(f"at({name}, 2) <= {bound(found, '1')}", *uses)
    with p.given("t >= 2"):
        power = p.axiom("product of powers", b=numeral(base), i=f"{slope}*(t - 1)", k=str(slope))
        spare = operand(found.constant * (found.rate.factor - found.factor))
        radius = f"{spare}*{found.rate.power('(t - 1)')}" * p.axiom("squared norm", v="start - u")
    with p.given("t >= 1"):
        p.say("Induction over t gives the theorem.")
        uses = [falls, factor * p.previous, f"-{_start(found)}" * power, radius]
        small = p.induct(f"next({name}) <= {bound(found)}", *uses, start="1", base=[begins])
    return p.show(
        f"at(squared_distance, T) <= {bound(found, 'T')}", small.at(t="T"), bounds.at(t="T + 1")
    )


def proof(found: MeanLyapunov, p: Derivation) -> None:
    p.conclude(write(found, p))
