"""Linear rates against AutoLyap's, at the same tolerance and in CPU time.

AutoLyap is under the GPL, and no extra installs it: `pip install autolyap`. It is only run.
"""

import math
import time
from fractions import Fraction

import numpy as np
from autolyap import IterationIndependent, SolverOptions, algorithms
from autolyap.problemclass import InclusionProblem, SmoothStronglyConvex

from benchmarks.timing import print_table
from optaudit import rule, where
from theory.catalogue import find_method
from verify.analysis import rates, slow_runs
from verify.analysis.answers import Question
from verify.prover import check_proof

TOLERANCE = 1e-5
"""In ρ. AutoLyap's factor is ρ², so its tolerance is about twice this."""
REPEATS = 7


@rule(alpha="1/L", beta=0.5, lead=0.5)
def momentum(f, x, t, state, alpha, beta, lead):
    change = x - where(t == 1, x, state.last)
    state.last = x
    return beta * change - alpha * f.grad(x + lead * change)


def examples(kappa):
    """Each method with our parameters for it, and as AutoLyap has it, at μ = 1."""
    root, rho, kappa = math.sqrt(kappa), "(1 - 1/sqrt(kappa))", float(kappa)
    ratio, beta = "(sqrt(kappa) - 1)/(sqrt(kappa) + 1)", f"{rho}**2/(2 - {rho})"
    triple = {"alpha": f"(1 + {rho})/L", "beta": beta, "lead": f"{beta}/(1 + {rho})"}
    yield (
        "Gradient descent",
        "gd",
        {"step": "2/(L + mu)"},
        algorithms.GradientMethod(2 / (kappa + 1)),
    )
    yield "Nesterov's method", "nesterov", {"beta": ratio}, algorithms.NesterovConstant(1, kappa)
    yield "Triple momentum", momentum, triple, algorithms.TripleMomentum(1, kappa)
    if kappa < 17:  # Beyond 9 + 4√5 it cycles.
        polyak = {"alpha": "4/(sqrt(L) + sqrt(mu))**2", "beta": f"({ratio})**2"}
        theirs = algorithms.HeavyBallMethod(4 / (root + 1) ** 2, ((root - 1) / (root + 1)) ** 2)
        yield "Heavy ball", "heavy-ball", polyak, theirs


def timed(work, *arguments):
    """The time in milliseconds, and the result."""
    start = time.process_time()
    result = work(*arguments)
    return 1000 * (time.process_time() - start), result


def ours(method, parameters, kappa):
    """From the rule to a Lyapunov function whose inequalities have been checked in rationals."""
    question = Question(find_method(method), parameters, Fraction(kappa), Fraction(1))
    statement = question.statement("strongly-convex")
    return rates.sharpest(statement, slow_runs.spectral_radius(statement))


def theirs(algorithm, kappa):
    search = IterationIndependent.LinearConvergence
    first, first_values, second, second_values = search.get_parameters_distance_to_solution(
        algorithm
    )
    found = search.bisection_search_rho(
        InclusionProblem([SmoothStronglyConvex(1, kappa)]),
        algorithm,
        first,
        second,
        p=first_values,
        t=second_values,
        S_equals_T=True,
        s_equals_t=True,
        remove_C3=True,
        tol=2 * TOLERANCE,
        solver_options=SolverOptions(backend="cvxpy", cvxpy_solver="CLARABEL"),
        verbosity=0,
    )
    return found["rho"] and math.sqrt(found["rho"])


def race(method, parameters, algorithm, kappa):
    search, found = timed(ours, method, parameters, kappa)
    kernel, proves = timed(lambda: check_proof(rates.theorem(found)).proves)
    assert proves
    peer, rate = timed(theirs, algorithm, float(kappa))
    return (search, kernel, peer), (float(found.rate), rate)


def rows(kappa):
    """Each repeat has a slightly larger κ, so that nothing that is remembered can answer it."""
    repeats = [kappa * Fraction(100 + k, 100) ** 2 for k in range(REPEATS)]
    for alike in zip(*map(examples, repeats), strict=True):
        results = [race(*own[1:], near) for own, near in zip(alike, repeats, strict=True)]
        search, kernel, peer = np.median([times for times, _ in results], axis=0)
        upper, rate = results[0][1]
        ratios = [f"{peer / own:.1f}×" if rate else "" for own in (search, search + kernel)]
        times = [f"{figure:.0f}" for figure in (search, kernel, peer)]
        yield [
            alike[0][0],
            f"{kappa:,}",
            f"{upper:.7g}",
            f"{rate:.7g}" if rate else "none",
            *times,
            *ratios,
        ]


def main():
    headers = ["Method", "κ", "upper", "AutoLyap", "Exact rate, ms", "Its proof file, ms"]
    headers += ["AutoLyap, ms", "Ratio", "Ratio with the file"]
    print_table(headers, (row for kappa in (10, 100, 10_000) for row in rows(kappa)))


if __name__ == "__main__":
    main()
