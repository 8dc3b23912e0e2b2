"""Song, Zhu and Xu (2020), section 4."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from paper.experiments import statistics as of
from paper.experiments.arms import (
    DIVISORS,
    EQUAL_COST,
    INNER_BATCHES,
    LEVELS,
    SHARES,
    SIZES,
    inner_steps,
    tuning_arms,
)
from paper.experiments.experiment_claims import (
    LONGER,
    NEGATIVE,
    POSITIVE,
    QUOTED,
    READ_OFF,
    ExperimentClaim,
    Part,
)
from paper.experiments.statistics import Statistic

_FAST, _SLOW = ("bsug", "rmsprop", "scsg"), ("sgd", "adagrad")
_OVER = "BSUG's test accuracy over the other's, points"


def _level(name: str, epochs: int, statement: str) -> ExperimentClaim:
    """The baselines' levels chose the settings, so only BSUG's can be a test."""
    parts = {
        method: Part(method, of.accuracy_after(method, epochs), (at - READ_OFF, at + READ_OFF))
        for method, at in LEVELS[epochs].items()
    }
    own = parts.pop("bsug")
    return ExperimentClaim(
        name, statement, "test accuracy, %", [own], premises=list(parts.values())
    )


def _ahead(accuracy: Callable[[str], Statistic], when: str = "") -> list[Part]:
    return [
        Part(other + when, of.minus(accuracy("bsug"), accuracy(other)), POSITIVE)
        for other in ("svrg", *_SLOW)
    ]


def _near(accuracy: Callable[[str], Statistic]) -> list[Part]:
    return [
        Part(other, of.minus(accuracy("bsug"), accuracy(other)), (-gap - QUOTED, gap + QUOTED))
        for other, gap in (("scsg", 0.26), ("rmsprop", 1.13))
    ]


def _tuned(method: str) -> Statistic:
    return of.tuned_accuracy(tuning_arms(method))


def _per_doubling(measure: Callable[[str], Statistic], n: int) -> Statistic:
    batches = [n // divisor for divisor in DIVISORS]
    arms = [f"n-{n}_batch-{batch}" for batch in batches]
    return of.slope(list(map(math.log2, batches)), list(map(measure, arms)))


def _test_accuracies(batch: int, steps: Sequence[int]) -> list[Statistic]:
    return [of.final_accuracy(f"batch-{batch}_inner-{inner}") for inner in steps]


CLAIMS = (
    _level(
        "bsug-comparison/one-epoch",
        1,
        "After one epoch BSUG reaches 65%, where RMSProp and SCSG do and the others reach 40%.",
    ),
    _level(
        "bsug-comparison/seven-epochs",
        7,
        "After seven BSUG reaches 80%, where RMSProp and SCSG do, SVRG reaches 65%, and SGD and "
        "AdaGrad 50%.",
    ),
    ExperimentClaim(
        "bsug-comparison/faster",
        "BSUG is ahead of SVRG, SGD and AdaGrad after one epoch and after seven.",
        _OVER,
        [
            part
            for epochs in (1, 7)
            for part in _ahead(partial(of.accuracy_after, epochs=epochs), f", epoch {epochs}")
        ],
    ),
    ExperimentClaim(
        "bsug-comparison/ends-close",
        "BSUG ends no more than 0.26 points from SCSG and 1.13 from RMSProp, give or take 0.5.",
        _OVER,
        _near(of.final_accuracy),
    ),
    ExperimentClaim(
        "bsug-comparison/svrg-between",
        "SVRG ends below BSUG, RMSProp and SCSG, and above SGD and AdaGrad.",
        "SVRG's test accuracy over the other's, points",
        [
            Part(other, of.minus(of.final_accuracy("svrg"), of.final_accuracy(other)), claimed)
            for others, claimed in ((_FAST, NEGATIVE), (_SLOW, POSITIVE))
            for other in others
        ],
    ),
    ExperimentClaim(
        "bsug-comparison/ahead-at-equal-cost",
        f"BSUG is ahead of SVRG, SGD and AdaGrad after {EQUAL_COST:,} gradient evaluations each.",
        _OVER,
        _ahead(partial(of.accuracy_at_cost, evaluations=EQUAL_COST)),
        control=True,
    ),
    ExperimentClaim(
        "bsug-comparison/ahead-when-tuned",
        "BSUG is ahead of SVRG, SGD and AdaGrad when each is tuned with the same budget.",
        _OVER,
        _ahead(_tuned),
        control=True,
        regardless_of="rate of BSUG",
    ),
    ExperimentClaim(
        "bsug-comparison/close-when-tuned",
        "BSUG ends as close to SCSG and RMSProp when each is tuned with the same budget.",
        _OVER,
        _near(_tuned),
        control=True,
        regardless_of="rate of BSUG",
    ),
    ExperimentClaim(
        "bsug-batch/lower-accuracy",
        "A larger B gives lower training accuracy.",
        "change of training accuracy as B doubles, points",
        [
            Part(f"n {n}", _per_doubling(partial(of.final_accuracy, of="train"), n), NEGATIVE)
            for n in SIZES
        ],
    ),
    ExperimentClaim(
        "bsug-batch/longer",
        "A larger B takes longer.",
        "change of the number of gradient evaluations as B doubles, %",
        [Part(f"n {n}", _per_doubling(of.log_evaluations, n), LONGER) for n in SIZES],
        caveat="Time depends on the implementation, so we count the gradients that it needs.",
    ),
    ExperimentClaim(
        "bsug-inner/rises-with-k",
        "Test accuracy rises as k nears B, at every B.",
        "slope of test accuracy in k/B, points",
        [
            Part(
                f"B {batch}",
                of.slope(SHARES, _test_accuracies(batch, [inner_steps(batch, s) for s in SHARES])),
                POSITIVE,
            )
            for batch in INNER_BATCHES
        ],
        caveat="A larger k also means more steps.",
    ),
    ExperimentClaim(
        "bsug-inner/falls-with-batch",
        "At k = 200 test accuracy falls as B grows.",
        "change of test accuracy as B doubles, points",
        [
            Part(
                f"B {batch} to {2 * batch}",
                of.minus(*_test_accuracies(2 * batch, [200]), *_test_accuracies(batch, [200])),
                NEGATIVE,
            )
            for batch in INNER_BATCHES[:-1]
        ],
        caveat="With 7n/B rounds a larger B also means fewer steps.",
    ),
)
