"""The loop that sums the losses' Bregman divergences: how far each lies above its tangent at w*.

It takes sixteen points at once, as their differences from the optimum.
"""

from functools import lru_cache

from online_convex.compiled.fusion import Place
from online_convex.compiled.lanes import WIDTH
from online_convex.compiled.layouts import ROW, SLOPE, Layout
from online_convex.compiled.rounds import Builder, Program
from theory.expressions import Shape
from theory.expressions import operations as op
from theory.expressions.operations import ITERATE
from theory.settings.losses import PREDICTION, Loss

_TEMPLATE = """
def loop(features, labels, predictions, values, slopes, d, x_, sums_):
    $views
    for row in range(len(labels)):
        y, z, loss, slope = labels[row], predictions[row], values[row], slopes[row]
        $divergence
"""
POINTS = 2 * WIDTH
_SUM = op.LOCAL.named("sum")


@lru_cache(maxsize=16)
def divergence_program(loss: Loss, sparse: bool) -> Program:
    layout = Layout(sparse, POINTS, by_eights=False)
    builder = Builder(POINTS, layout.along_row)
    feature = layout.feature("row", "row * d + 1024")
    builder.inputs |= {ROW: Place(feature, Shape.VECTOR), SLOPE: Place("slope")}
    builder.inputs[_SUM] = Place("sums[0]")
    shift = op.DOT(ROW, ITERATE)
    # The curvature a third of the way along gives the divergence with an error of order shift⁴.
    divergence = loss.curvature.substitute({PREDICTION: PREDICTION + shift / 3}) * shift**2 / 2
    if loss.curvature.variables:
        moved = {PREDICTION: PREDICTION + shift}
        far = loss.value.substitute(moved) - op.LOSS - SLOPE * shift
        near = op.LESS(op.ABS(shift), 1e-3)
        if loss.smoothness is None:
            # A user's formula may bend within any distance, so its slope must bear the model out.
            misfit = (loss.slope.substitute(moved) - SLOPE) * shift / 2 - divergence
            fits = op.AT_MOST(op.ABS(misfit), 1e-3 * divergence)
            near = op.OR(op.AND(near, fits), op.LESS(op.ABS(shift), 1e-7))
        divergence = op.WHERE(near, divergence, far)
    added = builder.block([(builder.inputs[_SUM], _SUM + op.MAXIMUM(divergence, 0))])
    return builder.finish(_TEMPLATE, views=layout.views("x", "sums"), divergence=added)
