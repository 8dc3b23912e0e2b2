"""Runs that share a vector register, against the same runs made one by one."""

import numba
import numpy as np
import pytest

import optaudit
from online_convex.compiled import functions
from online_convex.compiled.lanes import packed


@pytest.mark.parametrize("domain", ["space", "ball", "box", "simplex"])
@pytest.mark.parametrize("name", ["sgdmnorm", "amsgrad"])
def test_a_sweep_equals_its_runs(name, domain):
    grid = [{"alpha": f"{0.02 * k}/sqrt(t)" if k % 2 else 0.001 * k} for k in range(1, 12)]
    shared = {"losses": "drifting", "domain": domain, "rounds": 20_000, "seed": 3}
    together = optaudit.simulate(name, parameters=grid, **shared)
    for run, settings in zip(together, grid, strict=True):
        (alone,) = optaudit.simulate(name, parameters=[settings], **shared)
        assert run.learner_loss == pytest.approx(alone.learner_loss, rel=1e-10)
        np.testing.assert_allclose(run.iterate, alone.iterate, atol=1e-9)


def test_one_run_that_overflows_spoils_no_other():
    grid = [{"alpha": alpha} for alpha in (0.1, 0.5, 3, 1, 1.5, 10, 0.01, 1.9)]
    shared = {"data": (np.ones((1, 1)), [1.0]), "loss": "squared", "rounds": 2000}
    together = optaudit.simulate("ogd", parameters=grid, **shared)
    alone = [optaudit.simulate("ogd", parameters=[settings], **shared)[0] for settings in grid]
    assert [run.diverged_at for run in together] == [run.diverged_at for run in alone]
    assert [bool(run.diverged_at) for run in together] == [g["alpha"] > 2 for g in grid]
    assert [run.learner_loss for run in together] == [run.learner_loss for run in alone]


def test_a_bad_value_anywhere_in_a_sweep_is_refused():
    with pytest.raises(optaudit.InputError, match=r"beta is 1\.5"):
        optaudit.simulate(
            "sgdm", "random", parameters=[{"beta": b / 4} for b in (0, 1, 2, 3, 6, 2)]
        )


def test_vector_functions_match_numpy():
    @numba.njit
    def apply(first, second, results):
        a, b, out = packed(first, 8), packed(second, 8), packed(results, 8)
        for i in range(len(a)):
            out[0, i], out[1, i] = functions.exp(b[i]), functions.log(a[i])
            out[2, i], out[3, i] = functions.log1p(a[i]), functions.quick_power(a[i], b[i])

    rng = np.random.default_rng(0)
    odd = [0, -2, np.inf, np.nan, 1e-310, 1, 1e308, 1 + 1e-15]
    a = np.concatenate([np.exp(rng.normal(0, 1, 4000)), np.exp(rng.normal(0, 100, 4000)), odd, odd])
    b = np.concatenate([rng.normal(0, 2, 4000), rng.normal(0, 400, 4000), [2] * 8, odd[::-1]])
    results = np.empty((4, len(a)))
    apply(a, b, results)
    exp, log, log1p, power = results.reshape(4, -1)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(exp, np.exp(b), rtol=5e-16, atol=1e-323)
        np.testing.assert_allclose(log, np.log(a), rtol=7e-16)
        np.testing.assert_allclose(log1p[:8000], np.log1p(a[:8000]), rtol=7e-16)
        np.testing.assert_allclose(power, a**b, rtol=1e-13, atol=1e-323)


def test_a_step_that_turns_negative_late_is_refused_in_a_sweep():
    grid = [{"alpha": f"{k / 100}*where(t == 40001, -1, 1)"} for k in range(1, 9)]
    with pytest.raises(optaudit.InputError, match="t = 40001"):
        optaudit.simulate("ogd", "three-cycle", rounds=50_000, parameters=grid)


@pytest.mark.parametrize("domain", ["space", "ball", "box"])
def test_no_digit_depends_on_where_a_run_is_cut(domain):
    """A claim's statistics may come from two plays of one run, which must then be the same run."""
    rng = np.random.default_rng(0)
    data = rng.standard_normal((50, 11)), rng.standard_normal(50)
    options = {"data": data, "loss": "squared", "domain": domain, "rounds": 300}
    step = {"alpha": 0.5}
    (whole,) = optaudit.simulate("sgdmnorm", parameters=[step], **options)
    cut = optaudit.regret("sgdmnorm", parameters=step, horizons=range(1, 300, 7), **options)
    np.testing.assert_array_equal(cut.runs[0].iterate, whole.iterate)


@pytest.mark.parametrize("domain", ["ball", "box"])
def test_a_projection_hides_no_overflow(domain):
    options = {"data": (np.full((1, 3), 1e10), [1.0]), "loss": "linear", "domain": domain}
    (run,) = optaudit.simulate("ogd", parameters=[{"alpha": 1e300}], rounds=5, **options)
    assert run.diverged_at == 1


@pytest.mark.parametrize("rounds", [1, 1024, 2999, 3000, 7100])
def test_a_cycle_is_summed_from_its_parts(rounds):
    rng = np.random.default_rng(rounds)
    features, labels, point = rng.standard_normal((3000, 2)), rng.standard_normal(3000), [0.3, -0.1]
    played = np.arange(rounds) % 3000
    options = {"data": (features, labels), "loss": "linear", "domain": "ball", "rounds": rounds}
    slope = labels[played] @ features[played]
    best, named = (optaudit.regret("ogd", comparator=u, **options).runs[0] for u in (None, point))
    assert best.best_losses[-1] == pytest.approx(-np.linalg.norm(slope), rel=1e-12)
    assert named.best_losses[-1] == pytest.approx(slope @ point, rel=1e-12)
