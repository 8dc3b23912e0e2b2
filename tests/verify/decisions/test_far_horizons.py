"""False claims that fail only far beyond any run, and true ones that come close to them."""

import pytest
from own_claims import DISTANCE, STRONG, claim

from optaudit import Claim
from verify.analysis.finite_sums import slow_sums
from verify.decisions import far_horizons, long_games
from verify.decisions.targets import strongest, targets
from verify.kernel import recheck_content

ROOT_STEP = {"step": "1/(L*sqrt(t))"}
SMOOTH = {
    "refuted": [
        claim("gd", "convex", "L*R**2*exp(-t/1e7)/t"),
        claim("gd", "convex", "10*R**2/(step*t**1.05)", "step <= 1/L"),
        claim("gd", "convex", "10*L*R**2/t**0.55", step="1/(L*sqrt(T))"),
        claim("gd", STRONG, "10*(1 - 2.02/kappa)**t*R**2", "kappa == 1e5", **DISTANCE),
        claim("gd", STRONG, "20*L*R**2/(t*log(t + 1))"),
        claim("gd", None, "20*L*distance_0**2/(s*log(s + 1))", quantity="gap"),
    ],
    "inconclusive": [
        claim("fista", "convex", "100*L*R**2/t**2.01"),
        claim("gd", "nonconvex", "100*L*gap_0/(t*log(t + 1))"),
        claim("gd", "convex", "10*L*R**2/(sqrt(t)*log(t + 1))", **ROOT_STEP),
        claim("gd", "convex", "1e6*(L*R**2 + sigma**2/L)/sqrt(t)", step="1/(2*L)"),
        claim("gd", STRONG, "1e6*(L*R**2 + sigma**2/mu)/t", "kappa == 4", **ROOT_STEP),
    ],
    None: [
        claim("gd", STRONG, "R**2*0.75**t + sigma**2/mu**2", "kappa == 4", **DISTANCE),
        claim("gd", STRONG, "(L*R**2 + sigma**2/mu)*4/t", "kappa == 4", step="1/(L + mu*t)"),
        claim("gd", "convex", "(L*R**2 + sigma**2/L)*log(t + 2)/sqrt(t)", **ROOT_STEP),
        claim("gd", "nonconvex", "2*(L*gap_0 + sigma**2)/sqrt(T)", step="1/(L*sqrt(T))"),
        claim("gd", "convex", "20*L*R**2/(t*log(t + 1))", "t <= 1e9"),
        claim("gd", "convex", "L*R**2/(4*sqrt(t))", **ROOT_STEP),
        claim("gd", "convex", "L*R**2/(4*t**0.51)", step="1/(L*t**0.49)"),
        claim("gd", "convex", "L*R**2*log(t + 2)/(4*sqrt(t))", step="1/(L*sqrt(t)*log(t + 2))"),
        claim("gd", "convex", "1e4*L*R**2/t", step="min(t/1e4, 1)/L"),
        claim("gd", "nonconvex", "4*L*gap_0/(3*t + 2)"),
        claim("gd", STRONG, "(1 - 1/kappa)**(2*t)*R**2", **DISTANCE),
    ],
}


@pytest.mark.parametrize(
    ("stated", "verdict"), [(stated, k) for k, claims in SMOOTH.items() for stated in claims]
)
def test_a_bound_on_smooth_functions(stated, verdict):
    found = strongest(map(far_horizons.far_runs, targets(stated)))
    assert found.verdict == verdict
    assert (verdict == "refuted") == bool(found.file and recheck_content(found.file).holds)


@pytest.mark.parametrize(
    ("method", "step", "bound", "doubted"),
    [
        ("ogd", "1/sqrt(t)", "100*G*D*sqrt(T)/log(T + 1)", True),
        ("adagrad", "1", "50*D*sum(norm(g)**2)**0.45", True),
        ("ogd", "1/t**0.6", "50*G*D*sqrt(T)", True),
        ("ogd", "1/t**0.4", "50*G*D*sqrt(T)", True),
        ("ogd", "0.1", "500*G*D*sqrt(T)", True),
        ("ogd", "D/(G*t**0.6)", "2*G*D*T**0.6", False),
        ("ogd", "D/(G*sqrt(T))", "G*D*sqrt(T)", False),
        ("ogd", "10/sqrt(t + 1e4)", "100*G*D*sqrt(T)", False),
        ("ogd", "1/t**0.6", "D**2/(2*alpha) + G**2*sum(alpha)/2", False),
        ("sgdm", "0.01/sqrt(t)", "1000*G*D*sqrt(T)", False),
    ],
)
def test_a_bound_on_regret(method, step, bound, doubted):
    found = long_games.far_horizons(
        Claim(id="c", method=method, bound=bound, parameters={"alpha": step})
    )
    assert "not tried" not in found.reason
    assert (found.verdict == "inconclusive") == doubted


@pytest.mark.parametrize("assumed", ["mu > 0", "T <= 1000", "non_negative"])
def test_regret_is_doubted_only_within_the_assumptions(assumed):
    logarithmic = Claim(id="c", method="ogd", bound="1e3*log(T + 1)", assumptions={"so": assumed})
    assert long_games.far_horizons(logarithmic).verdict is None


@pytest.mark.parametrize(("factor", "breaks"), [("0.998", True), ("0.998002", False)])
def test_a_linear_rate_on_a_finite_sum(factor, breaks):
    """Where every curvature is 1, each step of SAGA multiplies the mean of x - u by 0.999."""
    assumptions = {test: test for test in ("n == 4", "L == 1", "mu == 1", "step == 0.001")}
    bound = f"1e4*{factor}**t*(distance_0**2 + sigma**2)"
    stated = {"quantity": "squared_distance", "bound": bound, "assumptions": assumptions}
    found = slow_sums.seek_counterexample(Claim(id="c", method="saga", on="finite-sum", **stated))
    assert bool(found) == breaks
    assert not found or found["rounds"] > 10**5
