"""Rules that have no step, and rules that answer with another point than they play."""

import pickle

import naive
import numpy as np
import pytest
import torch
from scipy import sparse

import optaudit
from optaudit import Claim, InputError, maximum, norm, rule, sign, sqrt, where
from torch_impl import RuleOptimizer


@rule(first=1e-4)
def dog(g, x, state, first):
    state.reach = maximum(maximum(state.reach, norm(x)), first)
    state.squares = state.squares + norm(g) ** 2
    return -state.reach / sqrt(state.squares) * g


@rule()
def fixed_signs(g, t):
    return -0.01 / sqrt(t) * sign(g)


@rule(alpha=0.1, beta=0.9)
def schedule_free(g, x, state, t, alpha, beta):
    state.z = where(t == 1, x, state.z) - alpha * g
    state.output = (1 - 1 / t) * state.output + state.z / t
    return (1 - beta) * state.z + beta * state.output - x


def dog_by_hand(gradient, steps, d):
    x, reach, squares = np.zeros(d), 1e-4, 0.0
    for t in range(steps):
        g = gradient(x, t)
        reach, squares = max(reach, np.linalg.norm(x)), squares + g @ g
        x = x - reach / np.sqrt(squares) * g
    return x


FEATURES, LABELS = naive.random_rows("squared")


def of_row(x, t):
    row = t % len(LABELS)
    return (FEATURES[row] @ x - LABELS[row]) * FEATURES[row]


def of_all_rows(x, t=0):
    return FEATURES.T @ (FEATURES @ x - LABELS) / len(LABELS)


def test_a_rule_without_a_step_runs_as_written():
    data, d = {"data": (FEATURES, LABELS), "loss": "squared"}, FEATURES.shape[1]
    online = optaudit.regret(dog, rounds=200, **data)
    np.testing.assert_allclose(online.iterate, dog_by_hand(of_row, 200, d), rtol=1e-9)
    whole = optaudit.converge(dog, rounds=30, parameters={"batch": "n"}, **data)
    np.testing.assert_allclose(whole.iterate, dog_by_hand(of_all_rows, 30, d), rtol=1e-9)
    for result in (online, whole):
        assert "alpha" not in result.to_json()["parameters"]
        assert "default step" not in repr(result)
    assert "default step" in repr(optaudit.regret("ogd", rounds=10, **data)).splitlines()[0]


def test_a_step_that_is_a_formula_stays_on_a_finite_sum_whatever_its_step_for_regret():
    ends = [
        optaudit.converge(
            rule(alpha="0.01/t", **more)(lambda g, alpha: -alpha * g), "ridge", rounds=3
        ).iterate
        for more in ({}, {"regret_step": "D/(G*sqrt(t))"})
    ]
    np.testing.assert_array_equal(*ends)


def test_it_trains_as_written_and_lr_scales_it():
    def trained(steps, **options):
        x = torch.zeros(FEATURES.shape[1], dtype=torch.float64, requires_grad=True)
        optimizer = pickle.loads(pickle.dumps(RuleOptimizer([x], dog, **options)))
        (x,) = optimizer.param_groups[0]["params"]
        for t in range(steps):
            x.grad = torch.tensor(of_row(x.detach().numpy(), t))
            optimizer.step()
        return x.detach().numpy()

    np.testing.assert_allclose(trained(50), dog_by_hand(of_row, 50, FEATURES.shape[1]), rtol=1e-9)
    np.testing.assert_allclose(trained(1, lr=3), 3 * trained(1))


def test_it_can_be_refuted_and_has_worst_cases():
    assert optaudit.falsify(fixed_signs).verdict == "refuted"
    claim = Claim(id="root", method=fixed_signs, bound="1e4*G*D*sqrt(T)")
    assert optaudit.check(claim).verdicts == {"root": "refuted"}
    tuned = rule()(lambda g: -g / 2)
    assert optaudit.worst_case(tuned, 4).upper == pytest.approx(2, rel=1e-3)


def test_a_step_in_units_of_smoothness_gives_way_online():
    smooth = rule(alpha="1/L")(lambda g, alpha: -alpha * g)
    ours, plain = (optaudit.regret(method, "random", rounds=20) for method in (smooth, "ogd"))
    assert ours.regret == pytest.approx(plain.regret)


def test_a_step_cannot_be_set_where_there_is_none():
    with pytest.raises(InputError, match="unknown parameter of dog 'alpha'"):
        optaudit.regret(dog, "random", parameters={"alpha": 1})
    with pytest.raises(InputError, match="needs a default for alpha"):
        rule(regret_step="1/t")(lambda g: -g)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_converge_measures_the_output(layout):
    z = mean = y = np.zeros(FEATURES.shape[1])
    for t in range(1, 41):
        z = z - 0.1 * of_all_rows(y)
        mean = mean + (z - mean) / t
        y = 0.1 * z + 0.9 * mean
    options = {"data": (layout(FEATURES), LABELS), "loss": "squared", "rounds": 40}
    result = optaudit.converge(schedule_free, parameters={"alpha": 0.1, "batch": "n"}, **options)
    np.testing.assert_allclose(result.iterate, mean, rtol=1e-9)
    loss = np.mean((FEATURES @ mean - LABELS) ** 2) / 2
    assert result.gap == pytest.approx(loss - result.optimum, rel=1e-6)
    assert result.to_json()["point"] == "output"
    assert "at state.output" in repr(result)


def test_an_output_that_nothing_reads_is_measured_too():
    @rule(alpha=0.1)
    def answers_zero(g, x, state, alpha):
        state.output = 0 * x
        return -alpha * g

    result = optaudit.converge(answers_zero, "ridge", rounds=5)
    np.testing.assert_allclose(result.gaps, result.gaps[0])


def test_averaging_meets_the_bound_that_its_last_iterate_breaks():
    @rule(alpha=0.1)
    def averaged(g, x, state, t, alpha):
        state.output = state.output + (x - alpha * g - state.output) / t
        return -alpha * g

    options = {"rounds": 200, "parameters": {"alpha": 0.1}, "bound": "(sigma**2 + 100*gap_0)/t"}
    verdicts = [
        optaudit.converge(method, "mean", **options).findings["bound"].verdict
        for method in (averaged, "ogd")
    ]
    assert verdicts == ["supported", "contradicted"]


def test_regret_is_that_of_the_points_played():
    result = optaudit.regret(schedule_free, "random", rounds=20)
    assert result.point == "iterate"
    assert "points played" in " ".join(repr(result).split())


def test_a_rule_without_parameters_is_shown_without_defaults():
    assert "By default" not in rule()(lambda g: -g)._repr_markdown_()
    assert "By default" in rule(alpha=1)(lambda g, alpha: -alpha * g)._repr_markdown_()
