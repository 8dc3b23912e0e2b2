"""Errors name their cause in the user's terms, and figures are written as people read them."""

import re
import sys
from fractions import Fraction
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest

import optaudit
from optaudit import Claim, InputError, norm, rule
from optaudit.render import progress
from theory.arguments import explains_arguments
from verify.falsifier.maps import Grid


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: optaudit.regret("ogd", "random", parameters=0.1), "parameters must be a dict"),
        (lambda: optaudit.analyze("gd", mu=Fraction(2)), "mu = 2 and L = 1"),
        (lambda: optaudit.sweep("regret", "ogd", grid={"alpha": np.array(1)}), "as a list"),
        (lambda: optaudit.regret("ogd", "random", radius="1"), "radius must be a number"),
        (lambda: optaudit.converge("gd", "ridge", claims=None), "claims must be a list"),
        (lambda: optaudit.converge("gd", "ridge", l1="0.1"), "l1 must be finite"),
        (lambda: optaudit.simulate("ogd", "random", parameters=[0.1]), "one dictionary for each"),
        (lambda: optaudit.sweep("regret", "ogd", "random", parameters="a"), "must be a dict"),
        (lambda: optaudit.worst_case("ogd", 2, diametre=1), "Did you mean 'diameter'"),
        (lambda: optaudit.worst_case("ogd"), "missing.*rounds"),
        (lambda: optaudit.failure_map("adam", None), "axes must be a dictionary"),
        (lambda: optaudit.regret("ogd", "random", rounds=1).plot(1), "file must be text or a path"),
        (lambda: Claim(id="a", method=len, bound="T"), "method must be text or a Rule"),
        (lambda: Claim(id="a", method="ogd", bound="T", readings="last"), "readings must be a"),
        (
            lambda: Claim(id="a", method="ogd", bound="T", assumption={}),
            "Did you mean 'assumptions'",
        ),
        (lambda: rule(lambda g: -g), "with its brackets"),
        (lambda: rule()(len), "plain function"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_fault_of_ours_is_not_blamed_on_the_arguments():
    @explains_arguments
    def broken(rounds: int | None, *names: str):
        return rounds + names

    with pytest.raises(TypeError):
        broken(1e3, "a")


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda g: g / g.norm(), "no attribute 'norm'.*functions of optaudit.*norm"),
        (lambda g: g ^ 2, r"It takes .*\*\*"),
        (lambda g: g / norm(g, p=1), "takes no keywords"),
        (lambda state: state["m"], r"as state\.m"),
        (lambda x, f: f.gradient(x), "It has .*grad"),
    ],
)
def test_a_slip_in_a_rule_gets_advice(function, advice):
    with pytest.raises(InputError, match=advice) as caught:
        rule()(function).graph({})
    assert not re.search("'Term'|'State'|'Objective'|<locals>", str(caught.value))


@pytest.mark.parametrize("text", ["1e-16", "1e-16/3", "1/3", "7/3000"])
def test_a_tiny_number_is_written_without_its_zeros(text):
    found = optaudit.regret("adam", "random", rounds=1, parameters={"eps": text})
    assert found.to_json()["parameters"]["eps"] == text


def test_the_falsifier_writes_a_tiny_gap_as_a_decimal():
    assert "2.083333e-18" in repr(optaudit.falsify("bsug", parameters={"step": 1e-16}))


@pytest.mark.parametrize(
    ("terminal", "last"), [(False, "job: 25% after 68 s"), (True, "25% after 0:01:08")]
)
def test_progress_gives_the_time_so_far_and_none_to_come(monkeypatch, capsys, terminal, last):
    now = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with progress.shown(True, "job") as report:
        now = 1
        report(1, 8)
        assert not capsys.readouterr().err
        now = 68
        report(2, 8)
    assert re.sub(r"\x1b\[[\d;?]*\w", "", capsys.readouterr().err).rstrip().endswith(last)


@pytest.mark.parametrize("on", ["online", "convex"])
@pytest.mark.parametrize("rounds", [2, 3, 4])
def test_a_printed_bracket_holds_the_true_one(on, rounds):
    found = optaudit.worst_case("ogd", rounds, on=on)
    lower, upper = map(float, re.findall(r"(?:lower|upper)  (.*?),", repr(found)))
    assert lower <= found.lower <= found.upper <= upper


def test_a_map_marks_a_factor_with_its_own_digits():
    cells = [{"a": 1, "b": 2, "upper": 0.57, "failure": None}]
    assert " 2  57\n" in repr(optaudit.RateMap(Grid("gd", {"a": [1], "b": [2]}, cells), 1, 0.1))


def test_the_version():
    assert optaudit.__version__ == version("optaudit")
