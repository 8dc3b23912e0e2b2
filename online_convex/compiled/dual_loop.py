"""One pass of dual coordinate ascent: each row in turn corrects its own slope.

The point is `unclipped`, clipped to [low, high]. Raising a row's slope by δ moves coordinate j by
-δ·weight·a_j·softness_j, and so lowers the row's prediction by at most δ·response. The best δ makes
the new slope that of the loss at the new prediction. It is bracketed, as there may be kinks.
"""

from functools import lru_cache

from online_convex.compiled.layouts import Layout
from online_convex.compiled.rounds import Builder, Program
from theory.settings.losses import Loss

_TEMPLATE = """
def loop(features, labels, weights, d, kind, order, slopes, unclipped, softness, low, high):
    for turn in range(len(order)):
        row, coming = order[turn], order[min(turn + 2, len(order) - 1)]
        $fetch
        y, prediction, response = labels[row], 0.0, 0.0
        $walk
            prediction += a * min(max(unclipped[j], low), high)
            response += a * a * softness[j]
        response *= weights[row]

        # δ lies between `short` and `long`. To within 2% is enough, since the row comes again.
        short = short_miss = short_slope = short_value = change = 0.0
        long = long_miss = long_slope = long_value = 0.0
        for attempt in range(60):
            z = prediction - response * change
            $loss
            miss = slope - slopes[row] - change if value == value else nan
            if abs(miss) <= 0.02 * abs(change):
                short = change
                break
            if attempt == 0 or miss / long > 0:
                short, short_miss, short_slope, short_value = change, miss, slope, value
            else:
                long, long_miss, long_slope, long_value = change, miss, slope, value
            if attempt == 0:
                long = change = miss
                continue
            if not abs(long - short) > 0.02 * abs(long):
                break
            if attempt % 4 == 1:  # A secant, which is exact for a parabola.
                change = short + (long - short) * short_miss / (short_miss - long_miss)
            elif attempt % 4:  # Either side of where the tangents cross, which finds a kink.
                above = (long_value - short_value) / response + long_slope * (long - short)
                change = short + above / (long_slope - short_slope)
                change *= 0.992 if attempt % 4 == 2 else 1.008
            if not min(short, long) < change < max(short, long):
                change = short * (long / short) ** 0.5 if short else long / 16

        if short:
            slopes[row] += short
            pull = short * weights[row]
            $walk
                unclipped[j] -= pull * a * softness[j]
"""
# Rows come in a random order, and waiting for one would take as long as working on it.


@lru_cache(maxsize=16)
def dual_program(losses: tuple[Loss, ...], sparse: bool) -> Program:
    layout, builder = Layout(sparse, 1, by_eights=False), Builder()
    return builder.finish(
        _TEMPLATE,
        fetch=layout.fetch("coming"),
        walk=f"{layout.along_row.header}\n    a = {layout.feature()}",
        loss=builder.losses(losses),
    )
