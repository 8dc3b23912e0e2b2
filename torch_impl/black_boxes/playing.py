"""A PyTorch optimizer played against patterns, as a training loop with a scheduler would use it."""

import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from time import monotonic
from types import MethodType
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from theory.settings.patterns import PATTERN_LOSSES, Pattern, Schedule
from torch_impl.black_boxes import clocks
from torch_impl.black_boxes.makers import Maker
from torch_impl.black_boxes.watchdog import watched
from torch_impl.optimizers.callers import hooked_if_watched
from verify.falsifier.probes import Array, Fault, State
from verify.falsifier.trends import Trend, four_readings

_PROMPT = 0.2
"""About how many seconds one call of `play` should take."""
_LOWERED = (1e-4, 1e-6)
"""What each fast-forward leaves of a falling lr. Its true value would lose moves in rounding."""

_WRAPPER = torch.optim.Optimizer.profile_hook_step(print)
"""What PyTorch makes of every optimizer's `step`."""

Result = TypeVar("Result")


@dataclass(frozen=True)
class Calling:
    """What an optimizer needs in order to take a step."""

    WAYS: ClassVar = ("gradient", "closure", "graph", "sparse")
    how: str
    """A plain gradient, a closure, a gradient that can be differentiated, or a sparse one."""
    matrix: bool

    def shape(self, pattern: Pattern) -> tuple[int, ...]:
        d = pattern.dimension
        return (2, 2) if d == 4 else (1, d) if self.matrix else (d,)


class TorchRuns:
    """All the runs share one tensor. Its random numbers are its own, from the seed 0."""

    def __init__(
        self,
        maker: Maker,
        calling: Calling,
        patterns: Sequence[Pattern],
        schedule: Schedule,
        at: Array,
        shape: tuple[int, ...],
    ) -> None:
        self.schedule, self.longest = schedule, 16
        self._name, self._how, self._loss = (
            maker.name,
            calling.how,
            PATTERN_LOSSES[patterns[0].loss],
        )
        self._rows = np.concatenate([pattern.gradients() for pattern in patterns])
        self._periods = np.array([pattern.period for pattern in patterns])
        self._best = np.array([[float(pattern.best)] for pattern in patterns])
        self._kept, self._played = np.arange(len(patterns)), 0
        self._walls = np.repeat([at, at], patterns[0].dimension, axis=1).reshape(2, len(at), -1)
        self._x = torch.nn.Parameter(torch.tensor(self._walls[0].reshape(shape)))
        self._readings: list[tuple[int, clocks.Reading]] = []
        self._trends: dict[clocks.Path, Trend] = {}
        self._forwarded, self._share = 0, 1.0
        self._random = torch.Generator().manual_seed(0).get_state()
        self.optimizer = self._guarded(partial(self._made, maker), "when it was made")

    def _made(self, maker: Maker) -> Any:
        optimizer = maker(self._x)
        if not (hasattr(optimizer, "step") and hasattr(optimizer, "param_groups")):
            raise TypeError(f"it gave a {type(optimizer).__name__}, which is not an optimizer")
        self.first_rate = float(optimizer.param_groups[0].get("lr") or 0)
        self.has_modes = hasattr(optimizer, "train") and hasattr(optimizer, "eval")
        if self.has_modes:
            optimizer.train()
        return optimizer

    def _guarded(self, work: Callable[[], Result], when: str = "") -> Result:
        """Its printing goes to standard error, and its warnings nowhere."""
        try:
            with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                torch.set_rng_state(self._random)
                with redirect_stdout(sys.stderr):
                    result = watched(partial(_caught, work), lambda: self._played, self._name)
                self._random = torch.get_rng_state()
                return result
        except Fault as fault:
            raise Fault(f"{when or f'in round {self._played + 1:,}'} it raised {fault}") from None

    def play(self, rounds: int, low: Array, high: Array) -> tuple[Array, Array]:
        self._walls[:, self._kept] = np.array([low, high])[..., None]
        t = np.arange(self._played, self._played + rounds)
        rows = self._rows[np.cumsum(self._periods) - self._periods + t[:, None] % self._periods]
        rates, started = self._share * self.schedule(t + 1.0), monotonic()
        moves, places = self._guarded(partial(self._steps, rows, rates.tolist()))
        pace = (monotonic() - started) / rounds
        self.longest = int(np.clip(_PROMPT / max(pace, 1e-6), 1, 1024))
        # A count that ticks rarely shows only in readings that are far apart.
        if self._played >= 2048 << len(self._readings):
            self._readings.append(self._read())
        with np.errstate(all="ignore"):
            return moves[:, self._kept].T / rates, places[:, self._kept].T

    def _steps(self, rows: Array, rates: list[float]) -> tuple[Array, Array]:
        x, optimizer, shape = self._x, self.optimizer, (len(rows), *self._x.shape)
        gradients, targets = rows.reshape(shape), (self._best - np.sign(rows)).reshape(shape)
        low, high = self._walls.reshape(2, *x.shape)
        proposed, step, slope = np.empty(shape), _quickest_step(optimizer), self._loss.slope
        point, address = x.detach().numpy(), x.data_ptr()
        first = point.copy()
        for i, (rate, gradient, target) in enumerate(zip(rates, gradients, targets, strict=True)):
            for group in optimizer.param_groups:
                group["lr"] = rate
            if self._how == "gradient":
                x.grad = torch.from_numpy(slope(gradient, point, target))
                step()
            elif self._how == "closure":
                step(partial(self._closure, gradient, target))
            else:
                self._closure(gradient, target)
                step()
            if x.data_ptr() != address:  # It has assigned to `x.data`.
                point, address = x.detach().numpy(), x.data_ptr()
            proposed[i] = point
            np.minimum(np.maximum(point, low), high, out=point)
            self._played += 1
        places = np.concatenate([first[None], np.minimum(np.maximum(proposed, low), high)])
        runs = (len(rows), len(self._periods), -1)
        return (proposed - places[:-1]).reshape(runs)[..., 0], places[1:].reshape(runs)[..., 0]

    def _closure(self, gradient: Array, target: Array) -> torch.Tensor:
        x = self._x
        with torch.enable_grad():
            loss = self._loss.value(torch.from_numpy(gradient), x, torch.from_numpy(target)).sum()
            if self._how == "graph":
                # The gradient of a linear loss would have no graph to differentiate.
                loss = loss + 0 * (x * x).sum()
            (x.grad,) = torch.autograd.grad(loss, x, create_graph=self._how == "graph")
        if self._how == "sparse":
            x.grad = x.grad.to_sparse()
        return loss

    def keep(self, runs: NDArray[np.intp]) -> None:
        self._kept = self._kept[runs]

    def _read(self) -> tuple[int, clocks.Reading]:
        return self._played, self._guarded(partial(clocks.read, self.optimizer))

    def state(self) -> State:
        """With the count of its numbers, which shows a history that grows."""
        named = {".".join(map(str, path)): value for path, value in self._read()[1].items()}
        return {"its size": np.array(float(sum(value.size for value in named.values())))} | named

    def fast_forward(self, wait: Callable[[], object]) -> None:
        if not self._forwarded:
            last = four_readings(wait, self._read)
            self._trends = clocks.trends([*self._readings, *last])
        self._guarded(partial(clocks.advance, self.optimizer, self._trends, self._forwarded))
        self._share = _LOWERED[self._forwarded] if self.schedule.power else 1.0
        self._forwarded += 1

    def answer(self) -> float:
        def evaluated() -> float:
            if self.has_modes:
                self.optimizer.eval()
            place = self._x.detach().flatten()[0].item()
            if self.has_modes:
                self.optimizer.train()
            return place

        return self._guarded(evaluated)


def _quickest_step(optimizer: Any) -> Callable[..., Any]:
    step = optimizer.step
    if not (isinstance(step, MethodType) and getattr(step, "__code__", None) is _WRAPPER.__code__):
        return step
    return MethodType(hooked_if_watched(step.__func__), step.__self__)


def _caught(work: Callable[[], Result]) -> Result:
    """On one thread, since a team of them is many times slower on tensors this small."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with np.errstate(all="ignore"):
            return work()
    except (Exception, SystemExit) as error:
        raise Fault(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}") from None
    finally:
        torch.set_num_threads(threads)
