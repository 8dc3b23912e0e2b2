"""Claims without proofs, as a user would write them: true ones, and false ones."""

from optaudit import Claim, norm, prox, rule


@rule(alpha="1/L")
def ista(g, x, alpha):
    return prox(x - alpha * g, alpha) - x


@rule(alpha="1/L")
def decaying(g, x, alpha):
    return -alpha * g - 0.01 * x


@rule(alpha="1/L")
def damped(g, alpha):
    return -alpha * g / (1 + norm(g))


def claim(method, on, bound, *assumed, quantity="", **parameters):
    words = {test: test for test in assumed}
    stated = {"bound": bound, "quantity": quantity, "assumptions": words, "parameters": parameters}
    return Claim(id="mine", method=method, on=on, **stated)


STRONG, DISTANCE = "strongly-convex", {"quantity": "squared_distance"}
POLYAK = {"alpha": "4/(sqrt(L) + sqrt(mu))**2", "beta": "((sqrt(kappa) - 1)/(sqrt(kappa) + 1))**2"}
NESTEROV = {"beta": "(sqrt(kappa) - 1)/(sqrt(kappa) + 1)"}
CONTRACTION = "((kappa - 1)/(kappa + 1))**(2*t)*R**2"
NOISY = "(1 - 1/kappa)**(2*t)*R**2 + {}*sigma**2/(L**2*(1 - (1 - 1/kappa)**2))"

TRUE = {
    "descent": claim("gd", "convex", "L*R**2/(2*t)"),
    "descent, tight": claim("gd", "convex", "L*R**2/(4*t + 2)"),
    "any short step": claim("gd", "convex", "R**2/(2*step*t)", "step <= 1/L"),
    "any stable step": claim("gd", "convex", "R**2", "step*L <= 2", **DISTANCE),
    "late": claim("gd", "convex", "L*R**2/(4.4*t)", "t <= 4"),
    "nesterov": claim("nesterov", "convex", "2.1*L*R**2/t**2"),
    "fista": claim("fista", "convex", "2.2*L*R**2/t**2"),
    "proximal": claim(ista, "convex", "L*R**2/(2*t)"),
    "last gradient": claim("gd", "convex", "L*R/(t + 1)", quantity="norm(grad_P(output))"),
    "not convex": claim("gd", "nonconvex", "2*L*gap_0/t"),
    "contraction": claim("gd", STRONG, CONTRACTION, step="2/(L + mu)", **DISTANCE),
    "gap contracts": claim("gd", STRONG, "(1 - mu/L)**t*gap_0"),
    "one kappa": claim("gd", STRONG, "0.83**t*R**2", "L == 1", "mu == 0.1", **DISTANCE),
    "accelerated": claim("nesterov", STRONG, "L*R**2*(1 - 1/sqrt(kappa))**t", **NESTEROV),
    "heavy ball": claim("heavy-ball", STRONG, "100*0.9**t*L*R**2", "kappa == 4", **POLYAK),
    "noise": claim("gd", STRONG, NOISY.format(1.2), "kappa == 4", **DISTANCE),
    "not linear": claim(damped, "convex", "gap_0"),
    "on sums": claim("gd", None, "L*distance_0**2/(2*s)", quantity="gap", step="1/L"),
}
FALSE = {
    "descent is not accelerated": claim("gd", "convex", "2*L*R**2/(t + 1)**2"),
    "nor with a large constant": claim("gd", "convex", "100*L*R**2/t**2"),
    "nor with a huge one": claim("gd", "convex", "1e9*L*R**2/t**2"),
    "nor by a logarithm": claim("gd", "convex", "20*L*R**2/(t*log(t + 1))"),
    "nesterov by a logarithm": claim("nesterov", "convex", "100*L*R**2/(t**2*log(t + 1))"),
    "some rate despite cycles": claim(
        "heavy-ball", STRONG, "1000*(1 - 1e-6)**t*L*R**2", "kappa == 25", **POLYAK
    ),
    "descent by a tenth": claim("gd", "convex", "0.9*L*R**2/(4*t + 2)"),
    "descent by a tenth, late": claim("gd", "convex", "L*R**2/(4.4*t)", "t >= 100"),
    "steps a tenth too long": claim("gd", "convex", "R**2", "step*L <= 2.2", **DISTANCE),
    "no L in the bound": claim("gd", "convex", "R**2/t"),
    "nesterov by a tenth": claim("nesterov", "convex", "1.8*L*R**2/(t**2 + 5*t + 6)"),
    "proximal by a tenth": claim(ista, "convex", "0.9*L*R**2/(4*t)"),
    "fista as if smooth": claim("fista", "convex", "2*L*R**2/(t**2 + 5*t + 6)"),
    "gradient by a tenth": claim(
        "gd", "convex", "0.9*L*R/(t + 1)", quantity="norm(grad_P(output))"
    ),
    "not convex by a tenth": claim("gd", "nonconvex", "3.6*L*gap_0/(3*t + 2)"),
    "contraction by a tenth": claim(
        "gd", STRONG, "10*(1 - 2.2/kappa)**t*R**2", "kappa >= 5", **DISTANCE
    ),
    "only for one kappa": claim("gd", STRONG, "0.83**t*R**2", **DISTANCE),
    "slowly": claim("gd", STRONG, "10*(1 - 2.2/kappa)**t*R**2", "kappa == 1000", **DISTANCE),
    "polyak's tuning": claim("heavy-ball", STRONG, "1000*0.99**t*L*R**2", "kappa == 25", **POLYAK),
    "polyak's rate": claim("heavy-ball", STRONG, "1e4*t**2*beta**t*L*R**2", **POLYAK),
    "nesterov as on quadratics": claim(
        "nesterov", STRONG, "100*0.72**(2*t)*R**2", "kappa == 10", **NESTEROV, **DISTANCE
    ),
    "noise by a tenth": claim("gd", STRONG, NOISY.format(0.9), "kappa == 4", **DISTANCE),
    "weight decay": claim(decaying, "convex", "10*L*R**2/t"),
    "not linear": claim(damped, "convex", "10*L*R**2/t"),
    "adam": claim("adam", "convex", "10*L*R**2/t"),
    "descent on sums": claim("gd", None, "2*L*distance_0**2/(s + 1)**2", quantity="gap"),
    "descent on large sums": claim("gd", None, "L*distance_0**2/s**2", "n >= 100", quantity="gap"),
    "heavy ball on sums": claim(
        "heavy-ball", None, "100*gap_0*(1 - 1/sqrt(kappa))**s", "mu > 0", quantity="gap", **POLYAK
    ),
}
