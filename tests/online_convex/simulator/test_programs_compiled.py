"""Methods that ask for `f`: the compiled loop against the reference interpreter."""

import naive
import numpy as np
import pytest
from draws import drawn, joined, replayed
from interpreter import Problem, Run
from own_methods import prox_saga
from scipy import sparse

import optaudit
from online_convex.compiled.finite_sum_loop import finite_sum_program
from online_convex.compiled.linear_models import has_compact_tables
from online_convex.simulator import descent
from online_convex.simulator.sizes import specialised
from online_convex.simulator.step_sizes import finite_sum_settings
from optaudit import InputError, coin, norm, rule, steps, uniform, where
from theory.catalogue import find_finite_sum_method
from theory.expressions import operations as op

N, D, ROUNDS = 12, 11, 4
FEATURES, LABELS = naive.random_rows("logistic", n=N, d=D, density=0.25)


def problem_of(layout=np.asarray, **options):
    data = layout(FEATURES), LABELS
    return optaudit.finite_sum(data=data, loss="logistic", start=0.5, **{"l2": 0.2} | options)


@rule(step=0.1)
def sag(x, f, state, step):
    """Its table starts at 0, and is read after it is written."""
    i = f.draw(2)
    state.table[i] = f.grad(x, i)
    return -step * f.mean(state.table)


@rule(step=0.1)
def finito(x, f, state, t, step):
    """A table of points."""
    i = f.draw()
    state.points[i] = x - step * f.grad(x, i)
    return (f.mean(state.points) + state.points[i]) / 2 - x


@rule(step=0.1)
def saga_in_rounds(x, f, state, s, step):
    """Its table outlives the loop, and holds gradients at other points than x."""
    state.w, state.table = x, where(s == 1, f.table(x / 2), state.table)
    for _ in steps(5):
        rows = f.draw(3)
        fresh = f.grad(state.w, rows)
        state.w -= step * (fresh - state.table[rows] + f.mean(state.table))
        state.table[rows] = fresh
    return state.w - x


@rule(step=0.1)
def refilled(x, f, state, t, step):
    table, i = where(t == 1, f.table(x), state.table), f.draw()
    state.table = where(coin(0.2), f.table(x), table)
    return -step * (f.grad(x, i) - table[i] + f.mean(table))


@rule(step=30)
def backtracking(x, f, state, t, step):
    """A costly branch hangs on a test that is costly itself."""
    i = f.draw(4, replace=True)
    trial = x - step / t * f.grad(x, i)
    falls = f.loss(trial, i) < f.loss(x, i)
    state.output = where(f.loss(trial) < f.loss(x), trial, x)
    return where(falls, trial - x, -0.1 * f.grad(trial) / (1 + norm(f.grad(trial))))


@rule(step="0.2/sqrt(t)", size="min(n, 2*s + 1)")
def reshuffled(x, f, state, step, size):
    rows, state.w = f.draw(size), x
    for k in steps(size, keep=uniform(size)):
        state.m = 0.5 * state.m + f.grad(state.w, rows[size - k + 1]) + f.grad(x, f.draw(k))
        state.w -= step * state.m
    return state.w - x - 0.01 * f.grad(state.w, f.draw(2))


@rule(step=0.1, batch="min(n, t)")
def growing(x, f, step, batch):
    return -step * f.grad(x, f.draw(batch))


@rule(step=0.1)
def kept_in_state(x, f, state, step):
    """What it works out before its loop is read within it, after it and in the next round."""
    rows, before = f.draw(4), state.full
    state.w, state.stored, state.full = x, f.table(x, rows), f.grad(x)
    for k in steps(3):
        state.w -= step * (f.grad(state.w, rows[k]) - state.stored[rows[k]] + f.mean(state.stored))
        state.w += step * (before - state.full) / 10
    return state.w - x - step * f.mean(state.stored)


def test_what_a_round_keeps_in_its_state_is_computed_once():
    result = optaudit.converge(kept_in_state, problem_of(), rounds=2, runs=1)
    assert result.gradient_evaluations == 2 * (4 + N + 3)
    assert not kept_in_state.graph({}).whole.has(op.ROWS)  # Its means are of 4 rows.


@rule(step=0.1)
def overwritten(x, f, state, step):
    """Every row gets the same vector, although the draw is of all rows."""
    before = state.table[f.draw()]
    state.table[f.draw(f.n)] = f.grad(x)
    return -step * before


@rule(step=0.1)
def backwards(x, f, state, step):
    """The next row is not the next one drawn, and now and then a full gradient moves the point."""
    rows, state.w = f.draw(f.n), x
    for k in steps(f.n):
        i = rows[where(k % 3 == 0, f.n + 1 - k, k)]
        state.w -= step * where(coin(0.3), f.grad(state.w), f.grad(state.w, i))
    return state.w - x


CASES = [
    (overwritten, {}, {}),
    (kept_in_state, {}, {}),
    ("l-svrg", {"p": 0.2}, {}),
    ("sarah", {"inner": 9}, {}),
    ("page", {"p": 0.3}, {}),
    ("fista", {}, {"l1": 0.03}),
    ("heavy-ball", {"batch": 2, "alpha": 0.1}, {}),
    ("schedule-free", {}, {}),
    ("saga", {"batch": "n"}, {}),
    (sag, {}, {}),
    (finito, {}, {}),
    (saga_in_rounds, {}, {}),
    (saga_in_rounds, {}, {"l2": 0, "l1": 0}),
    (refilled, {}, {}),
    (backtracking, {}, {}),
    (reshuffled, {}, {}),
    (growing, {}, {}),
    (backwards, {}, {}),
    (prox_saga, {"step": 0.1}, {"l1": 0.03}),
]


def assert_follows_the_interpreter(method, parameters, problem):
    method, l2, l1 = find_finite_sum_method(method), problem.l2, problem.l1
    settings = finite_sum_settings(method, parameters, problem)
    result = optaudit.converge(method, problem, rounds=ROUNDS, runs=1, parameters=parameters)
    graph, loss = method.graph(settings.readings), naive.LOSSES[problem.loss.name]
    plain = Problem(
        N,
        lambda i, w: loss(FEATURES[i] @ w, LABELS[i])[1] * FEATURES[i] + l2 * w,
        lambda i, w: loss(FEATURES[i] @ w, LABELS[i])[0] + l2 * w @ w / 2,
        lambda v, step: np.sign(v) * np.maximum(abs(v) - step * l1, 0),
        l2 * has_compact_tables(graph, bool(l2)),
    )
    rounds = list(drawn(graph, settings, N, ROUNDS))
    run = Run(graph, settings.values, plain, problem.start, replayed(joined(rounds), N))
    for s, (taken, _) in enumerate(rounds, start=1):
        run.s = s
        run.advance(1 if graph.loop else taken)
    np.testing.assert_allclose(result.iterate, run.output.astype(float), atol=1e-12)
    assert result.gradient_evaluations == run.evaluations
    assert np.abs(result.iterate - problem.start).max() > 0.01


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("method", "parameters", "options"), CASES, ids=[getattr(c[0], "name", c[0]) for c in CASES]
)
def test_the_loop_follows_the_interpreter(method, parameters, options, layout):
    if options.get("l2") == 0:
        problem = optaudit.finite_sum(data=(layout(FEATURES), LABELS), loss="squared")
    else:
        problem = problem_of(layout, **options)
    assert_follows_the_interpreter(method, parameters, problem)


@pytest.mark.parametrize("method", ["l-svrg", "sarah", reshuffled, saga_in_rounds, growing])
def test_rounds_may_be_cut_up_anywhere(method, monkeypatch):
    monkeypatch.setattr(descent, "CALL_ROWS", 3)
    assert_follows_the_interpreter(method, {}, problem_of())


@pytest.mark.parametrize(
    ("method", "gathers"),
    [*((m, True) for m in ("bsug", "l-svrg", "page", sag, refilled)), ("adam", False)],
)
def test_a_linear_step_touches_only_its_rows(method, gathers):
    problem, method = problem_of(sparse.csr_array), find_finite_sum_method(method)
    settings = finite_sum_settings(method, {}, problem)
    graph = specialised(method.graph(settings.readings), settings, N)
    assert finite_sum_program(graph, problem.loss, True, True, False).gathers == gathers


@pytest.mark.parametrize("beta", [0.5, 0.99])
@pytest.mark.parametrize("method", ["heavy-ball", "schedule-free"])
def test_coupled_vectors_keep_their_digits_on_sparse_rows(method, beta):
    features, labels = naive.random_rows("logistic", n=3000, d=200, density=0.02)
    parameters = {"batch": 1, "beta": beta, "alpha": "0.01/L"}
    options = {"loss": "logistic", "l2": 0.01, "rounds": 3, "runs": 1, "parameters": parameters}
    dense, gathered = (
        optaudit.converge(method, data=(layout(features), labels), **options).iterate
        for layout in (np.asarray, sparse.csr_array)
    )
    np.testing.assert_allclose(gathered, dense, atol=1e-11 * np.abs(dense).max())


def test_a_branch_that_is_not_chosen_costs_nothing():
    def cost(p):
        options = {"rounds": 2, "runs": 1, "parameters": {"p": p}}
        return optaudit.converge("l-svrg", problem_of(), **options).gradient_evaluations

    assert (cost(0), cost(1)) == (N + 2 * 2 * N, 2 * N * (N + 2))


@rule(step=0.1, size=3, inner=3, kept=1, p=0.5)
def sized(x, f, state, step, size, inner, kept, p):
    rows, state.w = f.draw(size), x
    for k in steps(inner, keep=kept):
        state.w -= step * coin(p) * f.grad(state.w, rows[k])
    return state.w - x


@pytest.mark.parametrize(
    ("parameters", "cause", "line"),
    [
        ({"size": 13}, "size is too large: it is 13, .* from 1 to 12", "f.draw"),
        ({"size": "s/2"}, "it is 0.5, and must be a whole number", "f.draw"),
        ({"size": "t"}, "size cannot depend on t", ""),
        ({"inner": -1}, "inner is out of range", "steps"),
        ({"kept": 4}, "kept is too large: it is 4, .* from 0 to 3", "steps"),
        ({"p": "t/2"}, "p is too large: it is 2, .* from 0 to 1", "coin"),
        ({"inner": 4, "kept": 4}, "a place that is not among those drawn", "f.draw"),
    ],
)
def test_a_bad_size_is_refused_at_its_line(parameters, cause, line):
    with pytest.raises(InputError, match=f"(?s){cause}.*{line}"):
        optaudit.converge(sized, problem_of(), rounds=3, runs=1, parameters=parameters)


def test_a_table_of_vectors_that_would_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr(descent, "MAX_TABLE", N * D - 1)
    with pytest.raises(InputError, match=r"(?s)a vector for each row.*state.points\[i\] ="):
        optaudit.converge(finito, problem_of())
    assert optaudit.converge(sag, problem_of(), rounds=1).diverged_at is None
