"""Calls from several threads give what they give alone, and leave the process as it was."""

import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
import torch

import optaudit
from paper.experiments.arms import EXPERIMENTS
from torch_impl.networks.training import MODELS, Training

FIRST_CALLS = """
from concurrent.futures import ThreadPoolExecutor
import optaudit

proved = ["sgdmnorm-capped/regret", "svrg/linear-rate", "bsug/noise-floor", "bsug/interpolation"]
calls = [
    *(lambda name=name: optaudit.prove(name).verdicts[name] for name in proved),
    lambda: optaudit.regret("ogd", "breast-cancer", rounds=300, progress=False).regret,
    lambda: optaudit.regret("ogd", "diabetes", rounds=300, progress=False).regret,
    lambda: optaudit.converge("gd", "ridge", rounds=5, progress=False).gap,
    lambda: optaudit.worst_case("ogd", 3).upper,
    lambda: optaudit.worst_case("sgdm", 4).upper,
]
with ThreadPoolExecutor(len(calls)) as pool:
    together = list(pool.map(lambda call: call(), calls))
assert together[:4] == ["proved"] * 4, together
assert together == [call() for call in calls]
"""


def test_threads_may_make_the_first_calls_of_a_process():
    """They also race to import. z3 would crash the process, so it is a new one."""
    subprocess.run([sys.executable, "-c", FIRST_CALLS], check=True)


@pytest.fixture
def in_threads():
    """Python changes threads as often as it can, so that a race is seldom missed."""

    def state():
        return (
            {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"},
            list(warnings.filters),
            sys.stdout,
            torch.get_rng_state().tolist(),
        )

    def compare(work, inputs):
        alone, before = list(map(work, inputs)), state()
        with ThreadPoolExecutor(len(inputs)) as pool:
            assert list(pool.map(work, inputs)) == alone
        assert state() == before

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield compare
    sys.setswitchinterval(interval)


def test_pictures_keep_their_own_settings(in_threads, tmp_path):
    result = optaudit.regret("ogd", "three-cycle", rounds=30)

    def draw(number):
        if number % 2 == 0:
            return result._repr_html_()
        result.plot(tmp_path / f"{number}.png")
        return (tmp_path / f"{number}.png").read_bytes()

    in_threads(draw, range(6))


def test_a_seed_decides_a_networks_first_weights(in_threads, monkeypatch):
    settings = EXPERIMENTS["sgdmnorm-synthetic"].quick[0].settings
    build = MODELS[settings["model"]]
    monkeypatch.setitem(MODELS, settings["model"], lambda: time.sleep(0.01) or build())

    def weights(seed):
        model = Training(settings, seed, torch.device("cpu")).model
        return [weight.sum().item() for weight in model.parameters()]

    in_threads(weights, range(8))


def test_a_searched_optimizer_keeps_its_own_random_numbers(in_threads):
    def draws(count):
        drawn = []

        def factory(parameters):
            drawn.extend(torch.rand(()).item() for _ in range(count))
            raise RuntimeError("that is all")

        with pytest.raises(optaudit.InputError, match="that is all"):
            optaudit.falsify(factory)
        return drawn

    in_threads(draws, range(500, 506))
