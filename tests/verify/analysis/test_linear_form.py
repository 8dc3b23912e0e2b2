from fractions import Fraction

import numpy as np
import pytest

from optaudit import minimum, norm, rule, sqrt, where
from theory.expressions import Shape, number
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.terms import Term
from theory.methods.parameters import choose_settings
from theory.methods.rules.adam import adam
from theory.methods.rules.momentum import ogd, rsgdm, sgdm
from theory.methods.rules.sgdmnorm import capped
from verify.analysis.linear_form import NotLinear, Oracle, linear_form, play, started


def gradient(point):
    return Term(op.FULL_GRADIENT(point.expr))


@rule(alpha=0.1)
def extragradient(x, g, alpha):
    return -alpha * gradient(x - alpha * g)


@rule(alpha=0.1)
def accelerated(x, state, t, alpha):
    before = where(t == 1, 1, state.theta)
    state.theta = (1 + sqrt(1 + 4 * before**2)) / 2
    ahead = x + (before - 1) / state.theta * (x - where(t == 1, x, state.last))
    state.last = x
    return ahead - alpha * gradient(ahead) - x


@rule(alpha=0.1)
def anchored(x, g, state, t, alpha):
    state.first = where(t == 1, x, state.first)
    state.output = (x + state.first) / 2
    return (state.first - x) / (t + 1) - alpha * minimum(1, t / 4) * (g + x / 10)


@rule(alpha=0.1)
def restarted(g, state, alpha):
    state.v = where(g @ state.v > 0, 0, state.v / 2) - alpha * g / (1 + norm(g))
    return state.v


def form_of(method):
    settings = choose_settings(method, {}, ["t"])
    return linear_form(method, settings.readings).substitute(settings.definitions), settings


@pytest.mark.parametrize("method", [ogd, sgdm, rsgdm, extragradient, accelerated, anchored])
def test_the_form_plays_as_the_graph_does(method):
    form, settings = form_of(method)
    graph, x = method.graph({}), np.array([1.0, -2.0])
    memory, state = dict.fromkeys(graph.remembered, 0.0), started(form, x)
    whole = graph.whole.transform(lambda n: op.SIN(*n.args) if n.op is op.FULL_GRADIENT else n)
    counters = dict.fromkeys(form.counters, op.ZERO)
    for t in range(1, 9):
        this = form.substitute({op.ROUND: number(t), **counters})
        counters = this.counters
        known = {op.ROUND: t, op.ITERATE: x, op.GRADIENT: np.sin(x), **memory}
        step, *values = map(Evaluator(known | settings.definitions), whole.args)
        assigned = dict(zip(dict(graph.assigned), values, strict=True))
        x, memory = x + step, {entry: assigned[entry.label] for entry in memory}
        state, output = play(this, state, lambda call, point: np.sin(point))
        assert state[op.ITERATE] == pytest.approx(x)
        assert output == pytest.approx(assigned.get("output", x))


def test_coefficients_are_exact():
    form, _ = form_of(sgdm)
    m = op.MEMORY.named("m", Shape.VECTOR)
    assert form.following[m] == {m: number(0.9), op.GRADIENT: number(Fraction(1, 10))}


def test_the_first_rounds_are_told_from_the_rest():
    start, late = form_of(anchored)[0].settled()
    first = op.MEMORY.named("first", Shape.VECTOR)
    assert start == 5
    assert late.following[first] == {first: op.ONE}
    assert late.following[op.ITERATE][op.GRADIENT] is number(-0.1)


def test_a_proximal_step_is_a_call():
    @rule(alpha=0.1)
    def proximal(x, g, alpha):
        return Term(op.PROX((x - alpha * g).expr, alpha.expr)) - x

    form, _ = form_of(proximal)
    (call,) = form.of(Oracle.PROX)
    assert call.argument == {op.ITERATE: op.ONE, op.GRADIENT: number(-0.1)}
    assert call.factor is number(0.1)
    assert form.following == {op.ITERATE: {call.answer: op.ONE}}


def test_gains_are_reported():
    (gain,) = form_of(capped)[0].of(Oracle.GAIN)
    assert gain.factor.op is op.CLIP
    assert gain.argument == {op.GRADIENT: op.ONE}
    assert len(form_of(restarted)[0].of(Oracle.GAIN)) == 2


def test_the_line_that_is_not_linear_is_named():
    @rule(alpha=0.1)
    def shifted(g, alpha):
        direction = g + 1
        return -alpha * direction

    with pytest.raises(NotLinear, match=r"test_linear_form.py, line \d+: direction = g \+ 1$"):
        form_of(shifted)
    with pytest.raises(NotLinear, match=r"adam.py, line \d+: state.v = "):
        form_of(adam)
