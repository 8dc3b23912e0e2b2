"""Any PyTorch optimizer as the falsifier probes it: a black box, in float64 on the CPU.

It gets one parameter, which is projected by clamping. It is tried with a plain gradient, a closure,
a gradient with a graph and a sparse one, on a vector and on a 2 × 2 matrix. `train()` is called if
it exists, and the last point is read after `eval()`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from theory.errors import InputError
from theory.settings.patterns import Pattern, Phase, Schedule
from torch_impl.black_boxes.makers import Maker
from torch_impl.black_boxes.playing import Calling, TorchRuns
from verify.falsifier.probes import Array, Fault

_CALLINGS = [Calling(how, matrix) for how in Calling.WAYS for matrix in (False, True)]
_TRIALS = [
    Pattern((Phase(1, (3,)), Phase(2, (-1,)))),
    Pattern((Phase(2, (-7,)), Phase(3, (5,))), 6),
    Pattern((Phase(1, (2,)), Phase(1, (0,)), Phase(2, (-3,))), -3),
    Pattern((Phase(1, (4,)),)),
]
_SETTLED = 512


class TorchProbe:
    resolution, shortest, longest_run = 1e-12, 1024, 2**16 / 25

    def __init__(self, maker: Maker) -> None:
        self.maker, self.schedule = maker, Schedule(1)
        self.calling = self._working_call()
        lr = self._runs(_TRIALS[:1], 0.02).first_rate
        self.schedule = Schedule(lr if 0 < lr < np.inf else 1)

    def _working_call(self) -> Calling:
        """The first way to call it that works. Every way's error is told if none does."""
        errors: dict[str, None] = {}
        for self.calling in _CALLINGS:
            try:
                self._moves(_TRIALS[:1], 0.02, 4)
            except Fault as fault:
                errors[str(fault)] = None
            else:
                return self.calling
        raise InputError(f"{self.maker.name} could not run: {'. Or: '.join(list(errors)[:3])}")

    def _runs(self, patterns: Sequence[Pattern], at: float) -> TorchRuns:
        return self.start(patterns, self.schedule, np.full(len(patterns), at))

    def _moves(self, patterns: Sequence[Pattern], at: float, rounds: int = 48) -> Array:
        walls = np.full(len(patterns), at)
        return self._runs(patterns, at).play(rounds, walls, walls)[0]

    def _same(self, first: Array, second: Array) -> bool:
        rounding = 1e-13 / self.schedule.factor
        return bool(np.allclose(first, second, rtol=1e-7, atol=rounding, equal_nan=True))

    @cached_property
    def reads_iterate(self) -> bool:
        """Gradients of 0 bare a weight decay, however small it is."""
        trials = (_TRIALS[0], Pattern((Phase(1, (1,)), Phase(47, (0,))), -3))
        return self.calling.how != "gradient" or not all(
            self._same(self._moves([trial], 1.0), self._moves([trial], -30.0)) for trial in trials
        )

    def _separates(self, shape: tuple[int, ...]) -> bool:
        """Whether four coordinates in one tensor do as they would alone."""
        if self.calling != _CALLINGS[0]:
            return False
        walls = np.full(len(_TRIALS), 0.02)
        try:
            runs = TorchRuns(self.maker, self.calling, _TRIALS, self.schedule, walls, shape)
            alone = np.vstack([self._moves([trial], 0.02) for trial in _TRIALS])
            return self._same(runs.play(48, walls, walls)[0], alone)
        except Fault:
            return False

    @cached_property
    def _separable(self) -> dict[int, bool]:
        """By the dimension of a pattern. One of 2 is a vector, and one of 4 a matrix."""
        vector = self._separates((4,))
        return {1: vector, 2: vector, 4: self._separates((2, 2))}

    @cached_property
    def obstacle(self) -> str:
        """Why the claim cannot be put to this optimizer, if it cannot."""
        anywhere = np.array([-np.inf]), np.array([np.inf])
        for rounds in (_SETTLED, 16 * _SETTLED):
            travelled = []
            for share in (1, 1 / 64):
                runs = self._runs(_TRIALS[:1], 0.02)
                runs.play(rounds // 2, *anywhere)
                runs.schedule = replace(self.schedule, factor=share * self.schedule.factor)
                places = runs.play(rounds // 2, *anywhere)[1][0]
                travelled.append(np.abs(np.diff(places[rounds // 4 :])).sum())
            if not np.isfinite(travelled).all():
                return "its iterate overflows, or is not a number, on the gradients 3, -1, -1"
            if travelled[0]:
                follows = travelled[1] < travelled[0] / 2
                return "" if follows else "it ignores the schedule: its moves do not shrink with lr"
        return "on the gradients 3, -1, -1 it soon stops moving a parameter, or never starts"

    def batches(self, patterns: Sequence[Pattern]) -> list[list[Pattern]]:
        shared, alone = defaultdict(list), []
        for pattern in patterns:
            if pattern.loss == "absolute" and self.calling.how in ("gradient", "sparse"):
                continue
            if not self._separable[pattern.dimension]:
                alone.append([pattern])
            elif pattern.dimension == 1:
                shared[pattern.loss].append(pattern)
        return [*shared.values(), *alone]

    def cost(self, runs: int) -> float:
        return 5e-5 + 5e-8 * runs

    def start(self, patterns: Sequence[Pattern], schedule: Schedule, at: Array) -> TorchRuns:
        shape = (len(patterns),) if len(patterns) > 1 else self.calling.shape(patterns[0])
        return TorchRuns(self.maker, self.calling, patterns, schedule, at, shape)
