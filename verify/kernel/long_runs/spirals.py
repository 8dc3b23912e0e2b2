"""The kind `spiral`: in the plane, a run that each round multiplies by one complex number z.

z is the `multiplier`. The gradients are z^k, and the values `height`·|z|^(2k). If they meet the
interpolation inequality at every lag, and with the optimum 0, they lie on a function of the class
(Taylor, Hendrickx and Glineur 2017). The run begins from a state that suits it.
"""

import numpy as np
from flint import acb, acb_mat, arb, ctx

from theory.errors import InputError
from theory.process_state import exclusively
from verify.kernel import exact_numbers as exact
from verify.kernel.fields import Fields
from verify.kernel.intervals import Unproved
from verify.kernel.long_runs.convergence import Convergence
from verify.kernel.long_runs.maps import Method

FIELDS = ("multiplier", "height", "settled", "factor")
MAX_LAG = 20_000
MAX_SETTLED = 200

Triple = tuple[acb, arb, acb]


def check(fields: Fields, subject: Convergence) -> tuple[str, list[str]]:
    method = subject.linear_method()
    parts = list(map(exact.rational, fields.numbers("multiplier", 2)))
    height, factor = (exact.rational(fields.number(name)) for name in ("height", "factor"))
    if len(parts) != 2:
        raise InputError("multiplier is a real and an imaginary part")
    if not (factor > 0 and factor**2 <= parts[0] ** 2 + parts[1] ** 2 < 1):
        raise Unproved("it needs 0 < factor ≤ |multiplier| < 1")
    with exclusively(), ctx.workprec(192):
        z = acb(*map(arb, parts))
        point = _point(method, fields.count("settled", MAX_SETTLED), z)

        def holds(w: acb) -> bool:
            """Between the first triple and that which is w times it, both ways."""
            first, other = (point, arb(height), acb(1)), (point * w, height * _dot(w, w), w)
            return _interpolates(method, first, other) and _interpolates(method, other, first)

        for lag in range(1, MAX_LAG + 1):
            # This ball holds 0, for the optimum, and every later power.
            disc = arb(0, (abs(z) ** lag).upper())
            if holds(acb(disc, disc)):
                break
            if not holds(z**lag):
                raise Unproved(f"the interpolation inequality may fail at the lag {lag}")
        else:
            raise InputError(f"a spiral may need at most {MAX_LAG:,} lags")
    return f"the distance to the optimum is not o({subject.factor}^t)", [
        f"In the complex plane, each round multiplies the state by z = {parts[0]} + {parts[1]} i. "
        f"The interpolation inequality holds at the lags below {lag:,} one by one, and at all "
        "others and with the optimum at once.",
    ]


def _point(method: Method, settled: int, z: acb) -> acb:
    """Where the gradient 1 is asked for, in the state that a round multiplies by z."""
    this, size = method.steady(settled), method.size
    if len(this.points) != 1:
        raise Unproved("a spiral needs one gradient in each round")
    rows = [[acb(arb(entry)) for entry in row] for row in this.following]
    matrix = [[z * (i == j) - row[j] for j in range(size)] for i, row in enumerate(rows)]
    try:
        state = acb_mat(matrix).solve(acb_mat([row[size:] for row in rows]))
    except ZeroDivisionError:
        raise Unproved("no such state may exist") from None
    leaves = np.array([*state.entries(), acb(1)])
    point, measured = (leaves @ list(map(arb, row)) for row in (*this.points, this.measured))
    if not abs(measured) > 0:
        raise Unproved("the output may be the optimum")
    return point


def _dot(v: acb, w: acb) -> arb:
    return v.real * w.real + v.imag * w.imag


def _interpolates(method: Method, first: Triple, second: Triple) -> bool:
    (v, at_v, slope_v), (w, at_w, slope_w), least, most = first, second, method.least, method.most
    apart, change = v - w, slope_v - slope_w
    above = 2 * (most - least) * (at_v - at_w - _dot(slope_w, apart))
    needed = _dot(change, change) + least * (most * _dot(apart, apart) - 2 * _dot(change, apart))
    return bool(above >= needed)
