"""The experiments as lists of arms. An arm is one method with its settings."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from operator import floordiv
from pathlib import Path
from typing import Any

from paper.cap import design
from paper.experiments.records import Record
from theory.errors import InputError


@dataclass(frozen=True)
class Arm:
    name: str
    settings: Mapping[str, Any]
    cost: float
    """Rough seconds on one core, which weigh the arms in the progress that is shown."""
    scaled_by: str = ""
    """The arm whose mean l_t multiplies this one's rate, seed by seed."""
    seeds: int | None = None
    """How many it has by default, if they are fewer than its experiment's."""

    def settled(self, other: Record) -> "Arm":
        options = self.settings["options"]
        rate = float(f"{options['lr'] * other.series['l'].mean():.7g}")
        return replace(self, settings={**self.settings, "options": options | {"lr": rate}})


@dataclass(frozen=True, eq=False)
class Variant:
    """One choice of the settings that a paper leaves out."""

    choices: Mapping[str, str]
    """What was chosen for each such setting, in words."""
    arms: Mapping[str, Arm]
    """By the names that claims and figures use, which are the same in every variant."""

    def __str__(self) -> str:
        return ", ".join(self.choices.values())


@dataclass(frozen=True)
class Experiment:
    name: str
    summary: str
    seeds: int
    variants: tuple[Variant, ...]
    quick: tuple[Arm, ...]
    """Fewer and shorter arms, for a look."""
    retired: tuple[Variant, ...] = ()
    """Runs that users may have stored. They are read, and never trained."""

    @property
    def arms(self) -> tuple[Arm, ...]:
        """Variants can share an arm."""
        return tuple({arm.name: arm for v in self.variants for arm in v.arms.values()}.values())


def _variant(arms: Iterable[Arm], prefix: str = "", **choices: str) -> Variant:
    return Variant(choices, {arm.name: replace(arm, name=prefix + arm.name) for arm in arms})


def require_same(
    path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any], free: Collection[str] = ()
) -> None:
    for name in {**stored, **wanted}:
        if name not in free and stored.get(name) != wanted.get(name):
            raise InputError(
                f"{path} was run with {name} = {stored.get(name)}, where {wanted.get(name)} is "
                "asked for. Ask for the same, or choose another folder"
            )


PRECISIONS = ("float32", "bfloat16")
BATCHES = (64, 128, 256)
RATES = (0.001, 0.005, 0.01)
CONTROL_CAP = 10
_SECONDS_A_ROW = {"five-layers": 3e-6, "model-1": 4e-4, "vgg16": 5e-3}
_CORRECTION = {"gamma": 0.95, "eta": "1 + 1/t", "eps": 1e-16, "norm": "global"}
_MOMENTUM_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "sgdmnorm": ("sgdmnorm", _CORRECTION),
    "sgdm": ("sgdm", {}),
    "torch-sgd": ("torch.optim.SGD", {}),
    "sgdm-scaled": ("sgdm", {}),
    "capped": ("sgdmnorm-capped", _CORRECTION | {"cap": CONTROL_CAP}),
}
_PAIR, _CONTROLS = ("sgdmnorm", "sgdm"), ("sgdm-scaled", "capped")
_NORMALISATIONS = {True: "batch norm", False: "no batch norm"}
_INITIALISATIONS = {"pytorch": "PyTorch's weights", "he": "He's weights"}
_BASELINES = {"sgdm": "damped SGDM", "torch-sgd": "torch.optim.SGD"}

Cases = Mapping[str, tuple[int, float]]
"""A batch size and a rate, by the end of the arms' names."""


def _momentum(
    model: str, steps: int, cases: Cases, methods: Iterable[str], **more: Any
) -> tuple[Arm, ...]:
    data, arms = "synthetic" if model == "five-layers" else "cifar-10", []
    for name, (case, (batch, rate)) in product(methods, cases.items()):
        method, options = _MOMENTUM_METHODS[name]
        settings = {"data": data, "model": model, "steps": steps, "batch": batch} | more
        settings |= {"method": method, "options": {"lr": rate, "momentum": 0.9} | options}
        scaled_by = f"sgdmnorm{case}" if name == "sgdm-scaled" else ""
        arms.append(Arm(name + case, settings, steps * batch * _SECONDS_A_ROW[model], scaled_by))
    return tuple(arms)


def _family(
    model: str, steps: int, cases: Cases, own: tuple[bool, str], seeds: int | None = None
) -> tuple[Variant, ...]:
    """Each network against each baseline, which claims call `sgdm`.

    The first variant is the model's `own` normalisation and weights against damped SGDM. It alone
    has our controls, and the others have so many `seeds`.
    """
    variants: list[Variant] = []
    networks = dict.fromkeys([own, *product(_NORMALISATIONS, _INITIALISATIONS)])
    for (batch_norm, weights), baseline in product(networks, _BASELINES):
        prefix, more = "", {}
        if (batch_norm, weights) != own:
            prefix = f"{'bn' if batch_norm else 'plain'}-{weights}_"
            more = {"network": {"batch_norm": batch_norm, "weights": weights}}
        methods = ("sgdmnorm", baseline) if variants else (*_PAIR, *_CONTROLS)
        arms = {}
        for arm in _momentum(model, steps, cases, methods, **more):
            name = prefix + arm.name
            count = seeds if prefix or name.startswith("torch-sgd") else None
            arms[arm.name.replace(baseline, "sgdm")] = replace(arm, name=name, seeds=count)
        choices = {
            "normalisation": _NORMALISATIONS[batch_norm],
            "initialisation": _INITIALISATIONS[weights],
            "baseline": _BASELINES[baseline],
        }
        variants.append(Variant(choices, arms))
    return tuple(variants)


METHODS = ("bsug", "sgd", "adagrad", "rmsprop", "svrg", "scsg")
LEVELS = {
    1: {"bsug": 65, "sgd": 40, "adagrad": 40, "rmsprop": 65, "svrg": 40, "scsg": 65},
    7: {"bsug": 80, "sgd": 50, "adagrad": 50, "rmsprop": 80, "svrg": 65, "scsg": 80},
}
"""The test accuracies in per cent that BSUG's paper gives, after so many epochs."""
TUNING_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
ROUND_TUNING_RATES = (0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03)
"""For the methods with rounds. From large weights SVRG and SCSG do best at the least rate above."""
SIZES, DIVISORS = (10_000, 8000, 4000), (2, 4, 8, 16, 32)
INNER_BATCHES, SHARES = (250, 500, 1000), (0.2, 0.4, 0.6, 0.8, 1)
EQUAL_COST = 200_000
"""The gradient evaluations after which the methods are compared without tuning."""
EPOCHS = 20
_SHORT_ROUNDS = 500
"""The middle B of the paper's experiment on k."""
_N = 10_000
_TUNING_PASSES, _TUNING_SEEDS = 12, 5
"""Each tuning run has this many gradient evaluations for each row, on average for SCSG."""
_GRADIENTS_A_ROW = {"bsug": 2, "svrg": 3, "scsg": 3}
"""For each row that a method with rounds stores, if its rounds are as long as its batch."""


@dataclass(frozen=True)
class Steps:
    rate: float
    size: int


@dataclass(frozen=True)
class Fit:
    """The settings that BSUG's paper leaves out. paper/experiments/fitting.py chooses them."""

    deviation: float
    """Of the first weights."""
    minibatch: Steps
    """The rate and the batch of SGD, AdaGrad and RMSProp."""
    svrg: Steps
    """Its rate and its steps in a round."""
    scsg: Steps
    """Its rate and its batch, which is also its mean steps in a round. BSUG's first
    variants have the same."""

    def steps(self, method: str) -> Steps:
        return {"svrg": self.svrg, "scsg": self.scsg, "bsug": self.scsg}.get(method, self.minibatch)


_SMALL = "weights 0.01·N(0, 1)"
_SMALL_WEIGHTS = Fit(0.01, Steps(0.01, 100), Steps(0.01, _N), Steps(0.01, 100))
"""The network's own weights, with which AdaGrad and RMSProp are far above the paper's levels."""
MNIST_FITS = {
    1: Fit(2, Steps(0.025, 200), Steps(0.01, 300), Steps(0.001, 10_000)),
    7: Fit(2, Steps(0.016, 500), Steps(0.001, 1000), Steps(0.001, 10_000)),
}
"""By the epoch after which its baselines are closest to the paper's levels. None fits both."""


def inner_steps(batch: int, share: float) -> int:
    return min(round(share * batch), batch - 1)


def tuning_arms(method: str) -> list[str]:
    return [f"{method}_try-{place}" for place in range(len(TUNING_RATES))]


def _mnist(
    method: str, deviation: float, steps: Steps, epochs: int, each: int, n: int, share: float = 1
) -> Arm:
    """An epoch is `each` mini-batches or rounds, and then the whole sets are evaluated."""
    options: dict[str, dict[str, Any]] = {
        "bsug": {"batch": steps.size, "inner": inner_steps(steps.size, share)},
        "svrg": {"inner": steps.size},
        "scsg": {"batch": steps.size, "inner": steps.size},
        "rmsprop": {"beta": 0.99},
    }
    settings: dict[str, Any] = {"data": "mnist", "model": "784-40-10", "n": n}
    if deviation != _SMALL_WEIGHTS.deviation:
        settings["network"] = {"weights": deviation}
    settings |= {"steps": epochs * each, "steps_per_epoch": each}
    settings |= {} if method in _GRADIENTS_A_ROW else {"batch": steps.size}
    settings |= {"method": "ogd" if method == "sgd" else method}
    settings |= {"options": {"lr": steps.rate} | options.get(method, {})}
    return Arm(method, settings, epochs * (0.03 + each * steps.size * 1e-5))


def epochs_of(method: str, deviation: float, steps: Steps, epochs: int, n: int = _N) -> Arm:
    """An epoch is one round, or for a method without rounds one pass over the rows."""
    each = 1 if method in _GRADIENTS_A_ROW else n // steps.size
    return _mnist(method, deviation, steps, epochs, each, n)


def _passes_of(name: str, method: str, deviation: float, steps: Steps, passes: int) -> Arm:
    """A pass is n/size mini-batches or rounds."""
    return replace(_mnist(method, deviation, steps, passes, _N // steps.size, _N), name=name)


def _tuning(method: str, deviation: float, size: int, rates: Iterable[float]) -> dict[str, Arm]:
    """SVRG has n steps a round here, since shorter rounds would spend its budget on snapshots."""
    passes, arms = _TUNING_PASSES // _GRADIENTS_A_ROW.get(method, 1), {}
    for name, rate in zip(tuning_arms(method), rates, strict=True):
        steps = Steps(rate, _N if method == "svrg" else size)
        arm = _passes_of(f"{method}_lr-{rate}", method, deviation, steps, passes)
        settings = {**arm.settings, "validation_rows": 10_000}
        arms[name] = replace(arm, settings=settings, seeds=_TUNING_SEEDS)
    return arms


def _methods(fit: Fit, epochs: int) -> tuple[Arm, ...]:
    return tuple(epochs_of(m, fit.deviation, fit.steps(m), epochs) for m in METHODS)


def _comparisons() -> tuple[Variant, ...]:
    """Each fit, with BSUG's rounds as long as SCSG's, or with n/B short ones to an epoch, and with
    the rate of each baseline for BSUG's.

    A run that variants have in common is made once, under the first one's name.
    """
    variants = []
    known: dict[str, Arm] = {}
    for (epoch, fit), short in product(MNIST_FITS.items(), (False, True)):
        sizes = {method: fit.steps(method).size for method in METHODS}
        sizes |= {"bsug": _SHORT_ROUNDS} if short else {}
        shared = {arm.name: arm for arm in _methods(fit, EPOCHS)}
        for method, size in sizes.items():
            rates = ROUND_TUNING_RATES if method in _GRADIENTS_A_ROW else TUNING_RATES
            shared |= _tuning(method, fit.deviation, size, rates)
        for rate in dict.fromkeys([fit.scsg.rate, fit.svrg.rate, fit.minibatch.rate]):
            name = "bsug" if rate == fit.scsg.rate else f"bsug-at-{rate}"
            bsug = _passes_of(name, "bsug", fit.deviation, Steps(rate, sizes["bsug"]), EPOCHS)
            prefix = "short-rounds_" if short else f"fit-{epoch}_"
            arms = {
                role: known.setdefault(str(arm.settings), replace(arm, name=prefix + arm.name))
                for role, arm in (shared | {"bsug": bsug}).items()
            }
            choices = {
                "fit": f"epoch {epoch}'s fit",
                "batch of BSUG": f"B = {sizes['bsug']:,}",
                "rate of BSUG": f"lr {rate}",
            }
            variants.append(Variant(choices, arms))
    return tuple(variants)


def _retired_comparison() -> Variant:
    arms, deviation = {}, _SMALL_WEIGHTS.deviation
    for method in METHODS:
        steps = _SMALL_WEIGHTS.steps(method)
        arms[method] = _passes_of(method, method, deviation, steps, EPOCHS)
        arms |= _tuning(method, deviation, steps.size, TUNING_RATES)
    return Variant({"fit": _SMALL}, arms)


Grid = Mapping[str, tuple[int, int, float]]
"""n, B and k/B, by the arms' names."""
_BY_SIZE: Grid = {f"n-{n}_batch-{n // d}": (n, n // d, 1) for n in SIZES for d in DIVISORS}
_BY_INNER: Grid = {
    f"batch-{batch}_inner-{inner_steps(batch, share)}": (8000, batch, share)
    for batch, share in product(INNER_BATCHES, SHARES)
}


def _bsug(grid: Grid, fit: Fit, epochs: int, rounds: Callable[[int, int], int]) -> tuple[Arm, ...]:
    """`rounds` gives those of one epoch from n and B."""
    arms = []
    for name, (n, batch, share) in grid.items():
        steps = Steps(fit.scsg.rate, batch)
        arm = _mnist("bsug", fit.deviation, steps, epochs, rounds(n, batch), n, share)
        arms.append(replace(arm, name=name))
    return tuple(arms)


def _over_lengths(grid: Grid) -> tuple[Variant, ...]:
    """The paper does not say whether a smaller B gets more rounds. Both fits give BSUG the same
    weights and rate, so one serves. Only the end is evaluated."""
    same_rounds = _bsug(grid, MNIST_FITS[1], 1, lambda n, batch: EPOCHS)
    same_rows = _bsug(grid, MNIST_FITS[1], 1, lambda n, batch: 7 * (n // batch))
    return (
        _variant(same_rounds, "same-rounds_", length=f"{EPOCHS} rounds"),
        _variant(same_rows, "same-rows_", length="7n/B rounds"),
    )


def _with_small_weights(arms: Iterable[Arm]) -> Variant:
    return _variant(arms, fit=_SMALL)


def _keeping_all_gradients(arm: Arm) -> Arm:
    options = arm.settings["options"] | {"memory": 2**30}
    return replace(arm, settings={**arm.settings, "options": options})


def _by_cap(networks: Iterable[str], rates: Iterable[float], **more: Any) -> Iterator[Arm]:
    for network, contender, rate in product(networks, design.CONTENDERS.values(), rates):
        settings = {**design.NETWORKS[network], "model": network, "step_is": "epoch", **more}
        options = {"lr": rate, "momentum": design.MOMENTUM} | contender.parameters
        settings |= {"method": contender.rule, "options": options}
        cost = settings["steps"] * settings["n"] * 4e-6
        yield Arm(design.arm(network, contender.name, rate), settings, cost)


_BY_BATCH = {f"_batch-{batch}": (batch, 0.001) for batch in BATCHES}
_BY_RATE = {f"_lr-{rate}": (256, rate) for rate in RATES}
_RETIRED_BY_SIZE = _bsug(_BY_SIZE, _SMALL_WEIGHTS, 7, floordiv)

_EXPERIMENTS = (
    Experiment(
        "sgdmnorm-synthetic",
        "SGDMNorm against SGDM on generated data (Figure 2).",
        10,
        _family("five-layers", 1580, {"": (256, 0.001)}, (False, "he")),
        _momentum("five-layers", 400, {"": (256, 0.001)}, _PAIR + _CONTROLS),
    ),
    Experiment(
        "sgdmnorm-batch",
        "SGDMNorm against SGDM on CIFAR-10, at three batch sizes (Figures 5 and 6, Table 3).",
        5,
        # Paired gains deviate by 0.1 points, so three seeds can tell 1.44 from 0.94.
        _family("model-1", 780, _BY_BATCH, (True, "pytorch"), seeds=3),
        _momentum("model-1", 60, {"_batch-64": (64, 0.001)}, _PAIR, test_rows=500),
    ),
    Experiment(
        "sgdmnorm-rate",
        "SGDMNorm against SGDM on CIFAR-10 with VGG16, at three rates (Figures 7 and 8, Table 3).",
        3,
        _family("vgg16", 980, _BY_RATE, (True, "pytorch")),
        _momentum("vgg16", 20, {"_lr-0.01": (16, 0.01)}, _PAIR, test_rows=250),
    ),
    Experiment(
        "bsug-comparison",
        "BSUG against five methods on MNIST, at fitted rates and tuned (Table 1, Figure 1).",
        20,
        _comparisons(),
        _methods(MNIST_FITS[1], 2),
        retired=(_retired_comparison(),),
    ),
    Experiment(
        "bsug-batch",
        "BSUG on MNIST, over the training set's size and the batch B (Table 2, Figure 2).",
        20,
        _over_lengths(_BY_SIZE),
        _bsug(dict(list(_BY_SIZE.items())[-5:]), MNIST_FITS[1], 1, floordiv),
        retired=(_with_small_weights(map(_keeping_all_gradients, _RETIRED_BY_SIZE)),),
    ),
    Experiment(
        "bsug-inner",
        "BSUG on MNIST, over the batch B and the inner steps k (Table 3, Figure 3).",
        20,
        _over_lengths(_BY_INNER),
        _bsug(dict(list(_BY_INNER.items())[:5]), MNIST_FITS[1], 1, floordiv),
        retired=(_with_small_weights(_bsug(_BY_INNER, _SMALL_WEIGHTS, 7, floordiv)),),
    ),
    Experiment(
        design.EXPERIMENT,
        "Ours: the capped method at four caps against SGDMNorm and SGDM, each tuned.",
        design.SEEDS,
        (_variant(_by_cap(design.NETWORKS, design.RATES)),),
        tuple(_by_cap(["five-layers"], [0.25], steps=1)),
    ),
)
EXPERIMENTS = {experiment.name: experiment for experiment in _EXPERIMENTS}
