"""Huang and Zhou (2024), sections 3 and 4. A case is the end of an arm's name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from paper.experiments import statistics as of
from paper.experiments.arms import BATCHES, RATES
from paper.experiments.experiment_claims import (
    NEGATIVE,
    POSITIVE,
    QUOTED,
    SAME_ACCURACY,
    SAME_LOSS,
    ExperimentClaim,
    Part,
    Range,
)
from paper.experiments.statistics import Statistic

_BATCH = [f"_batch-{batch}" for batch in BATCHES]
_RATE = [f"_lr-{rate}" for rate in RATES]

GAIN = 1.44
"""The points of test accuracy that the paper reports SGDMNorm to gain at batch 64."""
LEARNS = 15
"""The paper's losses fall. So a variant fits it only if the baseline's accuracy over its last 50
steps is above this many per cent, where chance is 10."""

_DISTANCE = "mean distance between the loss curves, % of SGDM's mean loss"
_TRAINING = "mean batch accuracy over SGDM's, points"
_TEST = "test accuracy over SGDM's, points"
_STEADY = "deviation of the step-to-step change, % above SGDM's"
_SAMPLING = (
    "A batch's accuracy varies mostly by sampling, and most near 50%. So this statistic reflects "
    "the level of accuracy as well as its steadiness."
)


def _label(case: str) -> str:
    return case.removeprefix("_").replace("-", " ")


def _gain(
    measure: Callable[[str], Statistic], case: str, ours: str = "sgdmnorm", other: str = "sgdm"
) -> Statistic:
    return of.minus(measure(ours + case), measure(other + case))


def _coincide(cases: Sequence[str]) -> list[Part]:
    return [Part(_label(c), of.loss_distance(f"sgdmnorm{c}", f"sgdm{c}"), SAME_LOSS) for c in cases]


def _lower(measure: Callable[[str], Statistic], case: str) -> Part:
    above = of.per_cent_above(measure(f"sgdmnorm{case}"), measure(f"sgdm{case}"))
    return Part(_label(case), above, NEGATIVE)


def _steadier(series: str, cases: Sequence[str], first: int = 0) -> list[Part]:
    return [_lower(partial(of.fluctuation, series=series, first=first), case) for case in cases]


def _training(case: str, claimed: Range, first: int = 0, last: int | None = None) -> Part:
    accuracy = partial(of.batch_accuracy, first=first, last=last)
    return Part(_label(case), _gain(accuracy, case), claimed)


def _test(case: str, claimed: Range) -> Part:
    return Part(_label(case), _gain(of.final_accuracy, case), claimed)


def _controls(
    experiment: str, cases: Sequence[str], accuracy: Callable[[str], Statistic], words: str
) -> list[ExperimentClaim]:
    def against(ours: str, other: str, claimed: Range) -> list[Part]:
        return [Part(_label(c), _gain(accuracy, c, ours, other), claimed) for c in cases]

    return [
        ExperimentClaim(
            f"{experiment}/correction-acts",
            "The correction enlarges the gradient by more than 1% on average.",
            "mean l_t",
            [Part(_label(c), of.mean_correction(f"sgdmnorm{c}"), (1.01, math.inf)) for c in cases],
            control=True,
            first_variant_only=True,
        ),
        ExperimentClaim(
            f"{experiment}/beats-larger-step",
            "SGDMNorm is more accurate than SGDM with its rate multiplied by the mean l_t.",
            f"{words} over the scaled SGDM's, points",
            against("sgdmnorm", "sgdm-scaled", POSITIVE),
            control=True,
            first_variant_only=True,
        ),
        ExperimentClaim(
            f"{experiment}/cap-is-free",
            "The capped method is as accurate as SGDMNorm.",
            f"{words} over SGDMNorm's, points",
            against("capped", "sgdmnorm", SAME_ACCURACY),
            control=True,
            first_variant_only=True,
        ),
    ]


_CLAIMS = (
    ExperimentClaim(
        "sgdmnorm-synthetic/same-loss", "The losses almost coincide.", _DISTANCE, _coincide([""])
    ),
    ExperimentClaim(
        "sgdmnorm-synthetic/higher-accuracy",
        "SGDMNorm's accuracy is higher from step 400 on.",
        _TRAINING,
        [_training("", POSITIVE, 400)],
    ),
    ExperimentClaim(
        "sgdmnorm-synthetic/steadier-accuracy",
        "SGDMNorm's accuracy is steadier.",
        _STEADY,
        _steadier("accuracy", [""]),
        caveat=_SAMPLING,
    ),
    *_controls(
        "sgdmnorm-synthetic",
        [""],
        partial(of.batch_accuracy, first=400),
        "mean batch accuracy from step 400",
    ),
    ExperimentClaim(
        "sgdmnorm-batch/same-loss",
        "The losses fall at about the same speed.",
        _DISTANCE,
        _coincide(_BATCH),
    ),
    ExperimentClaim(
        "sgdmnorm-batch/steadier-loss",
        "SGDMNorm's loss fluctuates less.",
        _STEADY,
        _steadier("loss", _BATCH),
    ),
    ExperimentClaim(
        "sgdmnorm-batch/higher-accuracy",
        "At batch 64 its training accuracy is higher from step 50 on.",
        _TRAINING,
        [_training(_BATCH[0], POSITIVE, 50)],
    ),
    ExperimentClaim(
        "sgdmnorm-batch/mostly-higher-accuracy",
        "At batches 128 and 256 its training accuracy is higher most of the time.",
        "steps ahead of SGDM less steps behind, % of all",
        [Part(_label(c), of.lead(f"sgdmnorm{c}", f"sgdm{c}"), POSITIVE) for c in _BATCH[1:]],
    ),
    ExperimentClaim(
        "sgdmnorm-batch/test-accuracy",
        "Its test accuracy is higher at every batch size.",
        _TEST,
        [_test(case, POSITIVE) for case in _BATCH],
    ),
    ExperimentClaim(
        "sgdmnorm-batch/largest-gain",
        "The gain in test accuracy is largest at batch 64.",
        "gain at batch 64 over that at another, points",
        [
            Part(
                _label(case),
                of.minus(_gain(of.final_accuracy, _BATCH[0]), _gain(of.final_accuracy, case)),
                POSITIVE,
            )
            for case in _BATCH[1:]
        ],
    ),
    ExperimentClaim(
        "sgdmnorm-batch/size-of-gain",
        "At batch 64 the gain in test accuracy is 1.44 points.",
        _TEST,
        [_test(_BATCH[0], (GAIN - QUOTED, GAIN + QUOTED))],
    ),
    *_controls("sgdmnorm-batch", _BATCH, of.final_accuracy, "test accuracy"),
    ExperimentClaim(
        "sgdmnorm-rate/same-loss",
        "At rates 0.001 and 0.005 the losses almost coincide.",
        _DISTANCE,
        _coincide(_RATE[:2]),
    ),
    ExperimentClaim(
        "sgdmnorm-rate/faster-loss",
        "At rate 0.01 SGDMNorm's loss falls faster.",
        "mean loss, % above SGDM's",
        [_lower(of.mean_loss, _RATE[2])],
    ),
    ExperimentClaim(
        "sgdmnorm-rate/steadier-loss",
        "At rate 0.01 its loss fluctuates less.",
        _STEADY,
        _steadier("loss", _RATE[2:]),
    ),
    ExperimentClaim(
        "sgdmnorm-rate/training-accuracy",
        "Training accuracy coincides at rate 0.001. It is higher at 0.005 from step 200 to 900, "
        "and at 0.01 from step 50 on.",
        _TRAINING,
        [
            _training(_RATE[0], SAME_ACCURACY),
            _training(_RATE[1], POSITIVE, 200, 900),
            _training(_RATE[2], POSITIVE, 50),
        ],
    ),
    ExperimentClaim(
        "sgdmnorm-rate/steadier-accuracy",
        "At rate 0.01 its training accuracy is steadier from step 50 on.",
        _STEADY,
        _steadier("accuracy", _RATE[2:], 50),
        caveat=_SAMPLING,
    ),
    ExperimentClaim(
        "sgdmnorm-rate/test-accuracy",
        "Its test accuracy is higher at small rates and lower at large ones.",
        _TEST,
        [_test(_RATE[0], POSITIVE), _test(_RATE[2], NEGATIVE)],
    ),
    *_controls("sgdmnorm-rate", _RATE, of.final_accuracy, "test accuracy"),
)


def _where_the_baseline_learns(found: ExperimentClaim) -> ExperimentClaim:
    first_case = {"sgdmnorm-synthetic": "", "sgdmnorm-batch": _BATCH[0], "sgdmnorm-rate": _RATE[0]}
    accuracy = of.batch_accuracy("sgdm" + first_case[found.experiment], first=-50)
    premise = Part("the baseline's last accuracy", accuracy, (LEARNS, math.inf))
    return replace(found, premises=(premise,))


CLAIMS = tuple(map(_where_the_baseline_learns, _CLAIMS))
