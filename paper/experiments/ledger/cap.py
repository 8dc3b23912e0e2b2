"""Our own questions about the correction, once every method is tuned."""

from collections.abc import Iterable

from paper.cap.design import CAPPED, EXPERIMENT, NETWORKS, arms
from paper.experiments import statistics as of
from paper.experiments.experiment_claims import (
    POSITIVE,
    SAME_ACCURACY,
    ExperimentClaim,
    Part,
    Range,
)

_OVER = "tuned test accuracy over tuned SGDM's, points"


def _over_sgdm(contenders: Iterable[str], claimed: Range) -> list[Part]:
    return [
        Part(
            f"{network}, {name}",
            of.minus(*(of.tuned_accuracy(arms(network, one)) for one in (name, "sgdm"))),
            claimed,
        )
        for name in contenders
        for network in NETWORKS
    ]


CLAIMS = (
    ExperimentClaim(
        f"{EXPERIMENT}/ahead-when-tuned",
        "SGDMNorm is more accurate than SGDM when both are tuned with the same budget.",
        _OVER,
        _over_sgdm(["sgdmnorm"], POSITIVE),
        control=True,
    ),
    ExperimentClaim(
        f"{EXPERIMENT}/same-when-tuned",
        "At every cap the capped method is as accurate as SGDM when both are tuned.",
        _OVER,
        _over_sgdm([contender.name for contender in CAPPED.values()], SAME_ACCURACY),
        control=True,
    ),
)
