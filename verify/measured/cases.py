"""The runs on which `check` tries each claim. Every claim about a method sees all of its runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from theory.catalogue import parameters_of
from theory.claims import Claim
from theory.ledger import in_ledger


@dataclass(frozen=True)
class Case:
    """The arguments of one `regret` or `converge`."""

    options: Mapping[str, Any]
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def problem(self) -> str:
        problem = self.options.get("losses") or self.options["problem"]
        return problem if isinstance(problem, str) else problem.name

    def setting(self, **parameters: Any) -> "Case":
        return replace(self, parameters={**self.parameters, **parameters})


_ORDINARY = [
    Case({"losses": "breast-cancer"}),
    Case({"losses": "diabetes"}),
    Case({"losses": "random", "rounds": 30_000}),
    Case({"losses": "drifting", "loss": "absolute", "dimension": 1, "rounds": 30_000}),
    Case({"losses": "switching", "loss": "hinge", "rounds": 3_000}),
    Case({"losses": "periodic", "loss": "portfolio"}),
    Case({"losses": "realizable"}),
    Case({"losses": "adversary", "dimension": 2}),
]
_CYCLES = [Case({"losses": "three-cycle"}), Case({"losses": "three-cycle-huber"})]
_CYCLE, _HUBER = (case.setting(alpha="0.5/sqrt(t)") for case in _CYCLES)
_READINGS = product(
    ("0.9**t", "0.9/t", "0.9/sqrt(t)"), ("1+1/t", "1+1/sqrt(t)"), ("exponent", "factor")
)

_SUMS = [
    Case({"problem": "breast-cancer", "rounds": 3_000}),
    Case({"problem": "diabetes", "rounds": 3_000}),
    Case({"problem": "ridge-interpolating", "rounds": 1_000}),
    Case({"problem": "logistic-interpolating", "rounds": 600}),
    Case({"problem": "ridge", "rounds": 1_000}),
    Case({"problem": "logistic", "rounds": 600}),
    Case({"problem": "mean", "rounds": 200}),
]
# The counterexample of record: SVRG's factor is 0.376 here, and the run starts at the optimum.
_RECORD = Case({"problem": "mean", "start": 0, "rounds": 30}, {"step": 0.1})
_OTHER_READINGS = [*product(("remaining", "batch"), ("last", "random", "random-before"))][1:]

_LEDGER_CASES = {
    "sgdmnorm": [
        *(_CYCLE.setting(beta=beta, eta=eta, eta_as=form) for beta, eta, form in _READINGS),
        _HUBER.setting(beta="0.9**t"),
        _CYCLE,
        *(case.setting(beta="0.9**t") for case in _ORDINARY),
        *_ORDINARY[:2],
        Case({"losses": "breast-cancer", "radius": 5, "rounds": 1_000_000}, {"beta": "0.9**t"}),
        Case({"losses": "three-shifts"}, {"alpha": "0.01/sqrt(t)", "norm": "tensor"}),
        Case({"losses": "realizable", "tensors": 2}, {"norm": "tensor"}),
    ],
    "sgdmnorm-capped": [_CYCLE, _CYCLE.setting(beta="0.9**t"), _HUBER, *_ORDINARY],
    "sgdm": [_CYCLE, _CYCLE.setting(beta="0.9**t"), _HUBER, *_ORDINARY],
    "ogd": [
        _CYCLE,
        _HUBER,
        *_ORDINARY,
        *(Case({**case.options, "l2": 0.125}, {"alpha": "8/t"}) for case in _ORDINARY[:3]),
    ],
    # Reddi, Kale and Kumar's setting, in which Adam fails on the three-cycle.
    "adam": [case.setting(beta1=0, beta2=0.1, eps=0) for case in (_CYCLE, _HUBER)],
    "adagrad": [*_CYCLES, *_ORDINARY[:3]],
    "adagrad-norm": [*_CYCLES, *_ORDINARY[:3]],
    # At the default β₂ its bound is above what any method would reach in these runs.
    "amsgrad": [_CYCLE, *(case.setting(beta1=0.3, beta2=0.5) for case in (_CYCLE, _HUBER))],
    "bsug": [
        _RECORD,
        *_SUMS,
        # The cautious step of B2 is not the one that people use.
        *(Case({**case.options, "rounds": 60}, {"step": "0.1/L"}) for case in _SUMS[:3]),
        *(
            Case(
                {**_RECORD.options, "runs": 200},
                {"step": 0.1, "divisor": divisor, "snapshot": snapshot},
            )
            for divisor, snapshot in _OTHER_READINGS
        ),
    ],
    "bsug-anchored": [Case({**case.options, "runs": 10}) for case in _SUMS],
    "svrg": [Case({**case.options, "rounds": 60, "runs": 10}) for case in _SUMS],
}


def cases_for(claim: Claim) -> list[Case]:
    if in_ledger(claim):
        return _LEDGER_CASES[claim.method_name]
    if claim.smooth:
        return []
    if claim.online:
        usual = [*_ORDINARY, *_CYCLES]
    else:
        usual = [Case({**case.options, "rounds": 200}) for case in _SUMS]
    return [case.setting(**given) for given in parameters_of(claim) for case in usual]
