"""A finite-sum method that is not built in, as a user would write it."""

from optaudit import coin, rule, where


@rule(step="1/(8*L)", p="1/n", beta=0.5)
def loopless_momentum(x, f, state, t, step, p, beta):
    w, full = where(t == 1, x, state.w), where(t == 1, f.grad(x), state.full)
    i, refresh = f.draw(), coin(p)
    state.w, state.full = where(refresh, x, w), where(refresh, f.grad(x), full)
    state.m = beta * state.m + (1 - beta) * (f.grad(x, i) - f.grad(w, i) + full)
    return -step * state.m
