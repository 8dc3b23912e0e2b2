"""Any method for finite sums, such as BSUG, SVRG or a user's own, as an optimizer of a model."""

import math
import sys
from collections.abc import Callable, Mapping, Sized
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, IterableDataset

from theory.catalogue import find_method
from theory.errors import InputError
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.methods.minibatches import on_finite_sum
from theory.methods.rule import Rule
from torch_impl.optimizers import method_options
from torch_impl.optimizers.callers import checkpoint_is_calling
from torch_impl.optimizers.checkpoints import portable, require_entries, require_own
from torch_impl.optimizers.draws import Plan, plan_round
from torch_impl.optimizers.minibatches import count_rows, on_rows
from torch_impl.optimizers.outputs import at_output
from torch_impl.optimizers.rounds import Round, Values
from torch_impl.optimizers.row_gradients import RowGradients
from torch_impl.optimizers.stages import PENALTY, Stages
from torch_impl.optimizers.stored_gradients import Table
from torch_impl.optimizers.tensor_steps import working_type
from torch_impl.optimizers.vectors import Weights

VERSION = 2

_TRAINED = "trained tensors"
"""For a method that keeps a number for each of those, which parameters they are."""

_REPEATED_DRAWS = 16
"""Evaluated twice in the first round. A random flip agrees in all of them once in 65,536 times."""


class VarianceReduced(torch.optim.Optimizer):
    """A method whose `step` is one round on a mean of losses.

    The model is one parameter group, in one process. Formulas take μ as 0, and a parameter whose
    default needs L must be set. `"sarah"` takes `inner=n` and `snapshot="last"`. A table of all
    rows must fit twice into `memory`.

    A `Dataset` is read in the main process, once for each gradient, and its random transforms are
    replayed like dropout. Buffers advance once in each step, with the gradient at the iterate, and
    batch norm needs a `batch_size` above 1. A gradient of many rows is added up from pieces as
    large as a step's.

    A round that is interrupted is undone. A method that keeps vectors between rounds starts again
    when its state is cleared, or a layer is frozen or thawed. So does one that keeps a number for
    each tensor, in the second case. `param_groups[0]["evaluations"]` counts gradients as the
    methods' authors do.

    Args:
        model: The module whose parameters are trained. They form one parameter group.
        n: A `Dataset`, or the number of examples.
        method: A method that takes `f`, a built-in name, or FILE.py:NAME.
        lr: The method's `step` or `alpha`. Where its default needs L, that is 0.01.
        batch_size: The most examples in one row of the finite sum.
        memory: The most bytes for stored gradients, but room for two is always taken. Those of a
            drawn batch that do not fit are computed again when needed.
        seed: Decides the rows and the dropout masks. By default PyTorch's generator draws it.
        l1: The weight of the penalty ‖w‖₁, for a method that calls `prox`.
        options: The method's other parameters and its readings.
    """

    _tried_repeating = False

    def __init__(
        self,
        model: nn.Module,
        n: int | Dataset[Any],
        method: str | Rule,
        lr: float | Tensor | str | None = None,
        *,
        batch_size: int = 1,
        memory: float = 2**26,
        seed: int | None = None,
        l1: float = 0.0,
        **options: Any,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"{type(self).__name__} takes the model itself, not its parameters")
        if isinstance(model, nn.parallel.DistributedDataParallel) or any(
            type(p) is not nn.Parameter or getattr(p, "_fsdp_flattened", False)
            for p in model.parameters()
        ):
            raise InputError(f"{type(self).__name__} needs plain parameters in a single process")
        self.model, self.rule = model, _on_rows(find_method(method))
        self.dataset = None if isinstance(n, int | np.integer) else n
        examples = _count_examples(n)
        if not (isinstance(batch_size, int | np.integer) and batch_size >= 1):
            raise InputError(f"batch_size is a number of examples, and cannot be {batch_size!r}")
        if not (isinstance(memory, Real) and memory >= 0):
            raise InputError(f"memory is a number of bytes, and cannot be {memory!r}")
        defaults = method_options.entries(self.rule, count_rows(examples, batch_size), lr, options)
        seed = int(torch.randint(2**62, ())) if seed is None else _at_least_0("seed", seed, int)
        l1, memory = _at_least_0("l1", l1, float), int(min(memory, sys.maxsize))
        defaults |= {"n": examples, "batch_size": int(batch_size), "l1": l1}
        defaults |= {"memory": memory, "seed": seed, "step": 0, "t": 0, "evaluations": 0}
        defaults |= {"scalars": {}, "method": self.rule.name, "version": VERSION}
        super().__init__(model.parameters(), defaults)
        if l1 and not self._stages().graph.whole.has(PENALTY):
            raise InputError(f"{self.rule.name} never calls prox, so it would ignore l1")
        self._plan()
        self._require_room()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise InputError(f"{type(self).__name__} has one parameter group: the whole model")
        super().add_param_group(param_group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """As PyTorch's, but state keeps its precision where the parameters have less."""
        saved: dict[Tensor, dict[str, Tensor]] = {}

        def check(_: Any, loaded: dict[str, Any]) -> None:
            require_own(loaded, self.rule.name, VERSION)
            own = {*self.rule.defaults, *self.rule.readings} - {self.rule.step_name}
            require_entries(loaded["param_groups"], {"n", "evaluations", *own}, self)
            (group,) = loaded["param_groups"]
            if group["version"] == 1:
                loaded["param_groups"] = [group := _from_version_1(group)]
            self._require_examples(group["n"])
            stages, n = _stages(self.rule, _choices(self.rule, group)), _rows(group)
            for key, p in zip(group["params"], self.param_groups[0]["params"], strict=False):
                saved[p] = loaded["state"].get(key, {})
                shapes = {name: tuple(value.shape) for name, value in saved[p].items()}
                if shapes and shapes != (wanted := _shapes(stages, n, p)):
                    raise InputError(f"this state has the shapes {shapes}, and not {wanted}")

        def restore(_: Any) -> None:
            for p, state in saved.items():
                for name, value in state.items():
                    self.state[p][name] = value.to(p.device, working_type(p.dtype), copy=True)

        with (
            self.register_load_state_dict_pre_hook(check),
            self.register_load_state_dict_post_hook(restore, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def __getstate__(self) -> dict[str, Any]:
        own = {"model": self.model, "dataset": self.dataset, "rule": portable(self.rule)}
        return super().__getstate__() | own

    def at_output(self) -> AbstractContextManager[None]:
        """Within this, the model holds the method's `state.output`, if it has one."""
        return at_output(self, list(self.state) if self.param_groups[0]["step"] else [])

    @torch.enable_grad()
    def step(self, closure: Callable[[Any], Tensor]) -> Tensor:  # type: ignore[override]
        """Run one round, and return the mean loss of its steps, or NaN if it has none.

        `closure` returns the mean loss of a batch of the `Dataset`, or without one of the examples
        in a tensor of indices. If the round is interrupted, all goes back to where it began.
        """
        (group,) = self.param_groups
        params = [p for p in group["params"] if p.requires_grad]
        if not params:
            raise InputError("no parameter of the model requires a gradient")
        self._require_room()
        self._begin(params)
        if not callable(closure):
            if checkpoint_is_calling():
                return torch.tensor(math.nan)
            raise InputError("step takes a function that returns the mean loss of a batch")
        self._require_examples(group["n"])
        plan = self._plan()
        closure = on_rows(closure, self.dataset, group["n"], group["batch_size"], group["seed"])
        gradients = RowGradients(self.model, Weights(params), closure, group["batch_size"])
        state_before = {p: dict(own) for p, own in self.state.items()}
        group_before = group | {"scalars": dict(group["scalars"])}
        try:
            loss, evaluations = self._round(plan, gradients)
            group["step"] += 1
            group["t"] += plan.length
            group["evaluations"] += evaluations
        except BaseException:
            gradients.rewind()
            self.state.update(state_before)
            group.update(group_before)
            raise
        finally:
            gradients.close()
        return loss

    def _stages(self) -> Stages:
        return _stages(self.rule, _choices(self.rule, self.param_groups[0]))

    def _plan(self) -> Plan:
        """The next round. Making it checks the parameters."""
        (group,) = self.param_groups
        known = method_options.parameters(self.rule, group)
        known |= {op.ROWS: _rows(group), op.OUTER_ROUND: group["step"] + 1}
        known |= {op.ROUND: group["t"] + 1}
        random = np.random.default_rng([group["seed"], group["step"]])
        needs = method_options.requirements(self.rule)
        return plan_round(self._stages(), known, needs, random)

    def _round(self, plan: Plan, gradients: RowGradients) -> tuple[Tensor, int]:
        """Move the model and the state, and return the mean loss and the gradients counted."""
        (group,), weights = self.param_groups, gradients.weights
        trials = torch.arange(_REPEATED_DRAWS * plan.piece).view(_REPEATED_DRAWS, -1) % _rows(group)
        if first := not self._tried_repeating:
            gradients.require_repeatable(weights.start, trials, 0)
            self._tried_repeating = True
        room = int(group["memory"]) // sum(p.numel() * p.element_size() for p in weights.params)
        one = Round(self._stages(), plan, gradients, room)
        results = one.run(self._recall(weights) | {PENALTY: np.float64(group["l1"])})
        if plan.steps and not (first or one.compared):
            gradients.require_repeatable(weights.start, trials[:1], group["step"])
        weights.load(results.pop(op.ITERATE))
        loss = torch.stack(one.losses).mean() if one.losses else torch.tensor(math.nan)
        self._keep(results, weights.params)
        return loss.to(weights.params[0].device), one.evaluations

    def _begin(self, params: list[Tensor]) -> None:
        """Start the state at 0. A method starts again if it has no state for what is trained."""
        (group,), stages = self.param_groups, self._stages()
        shapes = {p: _shapes(stages, _rows(group), p) for p in params}
        found = {p: {k: tuple(v.shape) for k, v in own.items()} for p, own in self.state.items()}
        stale = bool(shapes[params[0]]) and shapes != {p: own for p, own in found.items() if own}
        if any(variable.shape == Shape.TENSOR for variable in stages.memory):
            trained = [p.requires_grad for p in group["params"]]
            stale = stale or group.get(_TRAINED, trained) != trained
            group[_TRAINED] = trained
        if stale:
            self.state.clear()
            group.update(step=0, t=0, scalars={})
            for p in params:
                zeros = {
                    k: p.new_zeros(s, dtype=working_type(p.dtype)) for k, s in shapes[p].items()
                }
                self.state[p] = zeros
        small = [variable.label for variable in stages.memory if variable.shape < Shape.VECTOR]
        group["scalars"] = dict.fromkeys(small, 0.0) | group["scalars"]

    def _recall(self, weights: Weights) -> Values:
        stages = self._stages()
        state: Values = {}
        for variable in stages.memory:
            if variable.shape < Shape.VECTOR:
                state[variable] = np.array(self.param_groups[0]["scalars"][variable.label])[()]
                continue
            # The model may have been moved or cast since the last round.
            tensors = [
                self.state[p][variable.label].to(p.device, working_type(p.dtype))
                for p in weights.params
            ]
            state[variable] = (Table.of if variable in stages.tables else weights.vector)(tensors)
        return state

    def _keep(self, results: Values, params: list[Tensor]) -> None:
        for variable, value in results.items():
            if variable.shape < Shape.VECTOR:
                self.param_groups[0]["scalars"][variable.label] = value.tolist()
                continue
            # Two entries may be one vector, and a distributed checkpoint loads into each in place.
            tensors = value.stacks if isinstance(value, Table) else map(torch.clone, value.tensors)
            for p, tensor in zip(params, tensors, strict=True):
                self.state[p][variable.label] = tensor

    def _require_examples(self, count: int) -> None:
        found = self.param_groups[0]["n"] if self.dataset is None else _count_examples(self.dataset)
        if found != count:
            raise InputError(f"this run is on {count:,} examples, and the data set has {found:,}")

    def _require_room(self) -> None:
        """A table of all rows must be held, and its copy lets an interrupted round be undone."""
        (group,), stages = self.param_groups, self._stages()
        trained = [p for p in group["params"] if p.requires_grad]
        one = sum(p.numel() * working_type(p.dtype).itemsize for p in trained)
        if (needed := 2 * stages.whole_tables * _rows(group) * one) > group["memory"]:
            stages.graph.refuse(
                (op.TABLE, op.STORE),
                f"a table of all {_rows(group):,} rows needs memory={needed:_}, and the limit is "
                f"{group['memory']:_} bytes. Raise it, or make fewer rows with batch_size",
            )


class _BuiltIn(VarianceReduced):
    METHOD: ClassVar[str]

    def __init__(
        self,
        model: nn.Module,
        n: int | Dataset[Any],
        lr: float | Tensor | str = 0.01,
        **options: Any,
    ) -> None:
        super().__init__(model, n, self.METHOD, lr, **options)


class BSUG(_BuiltIn):
    """Each step deletes its row's stored gradient from the mean (Song, Zhu and Xu 2020).

    It takes `batch` (n), `inner` (batch - 1), `divisor` and `snapshot`.
    """

    METHOD = "bsug"


class AnchoredBSUG(_BuiltIn):
    """BSUG with the mean kept for the whole round, and the batch doubled each round up to n.

    It takes the first `batch` (n/4) and `inner` (batch - 1).
    """

    METHOD = "bsug-anchored"


class SVRG(_BuiltIn):
    """Steps corrected by the full gradient at a snapshot (Johnson and Zhang 2013).

    It takes `inner` (2n) and `snapshot`. That is the last iterate by default, as in practice.
    """

    METHOD = "svrg"


class SCSG(_BuiltIn):
    """SVRG with a batch for the full gradient and rounds of geometric length (Lei et al. 2017).

    It takes `batch` (n), `minibatch` (1) and the mean length `inner` (batch/minibatch).
    """

    METHOD = "scsg"


@lru_cache(maxsize=64)
def _on_rows(written: Rule) -> Rule:
    """A method that takes `g` keeps its own step, as it does in `RuleOptimizer`."""
    rule = on_finite_sum(written)
    return (
        rule if rule is written else replace(rule, defaults={**rule.defaults, **written.defaults})
    )


def _count_examples(n: Any) -> int:
    # A pair such as (x, y) has a length too, but not that of the data.
    others = IterableDataset | str | tuple | Mapping | Tensor
    indexed = hasattr(n, "__getitem__") and isinstance(n, Sized) and not isinstance(n, others)
    count = len(n) if indexed else n
    if not (isinstance(count, int | np.integer) and count >= 1):
        shown = repr(count) if isinstance(count, int | float | str) else f"a {type(n).__name__}"
        raise InputError(
            f"n is the number of examples, or a Dataset with a length that can be indexed, and "
            f"cannot be {shown}"
        )
    return int(count)


def _at_least_0(name: str, value: Any, kind: Callable[[Any], Any]) -> Any:
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= kind(value) < math.inf:
            return kind(value)
    raise InputError(f"{name} must be at least 0, not {value!r}")


def _rows(group: dict[str, Any]) -> int:
    return count_rows(group["n"], group["batch_size"])


def _choices(rule: Rule, group: dict[str, Any]) -> tuple[str, ...]:
    return tuple(group[name] for name in rule.readings)


@lru_cache(maxsize=64)
def _stages(rule: Rule, choices: tuple[str, ...]) -> Stages:
    return Stages(rule.graph(dict(zip(rule.readings, choices, strict=True))))


def _shapes(stages: Stages, n: int, p: Tensor) -> dict[str, tuple[int, ...]]:
    """Of the state that is kept for a parameter."""
    wide: list[Expr] = [variable for variable in stages.memory if variable.shape == Shape.VECTOR]
    return {v.label: (n, *p.shape) if v in stages.tables else tuple(p.shape) for v in wide}


def _from_version_1(group: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had neither schedules nor state. SCSG's t is taken from its mean round."""
    new = {"lr_shape": 1.0, "batch_size": 1, "l1": 0.0, "scalars": {}, "version": 2}
    return group | new | {"t": group["step"] * group["inner"]}
