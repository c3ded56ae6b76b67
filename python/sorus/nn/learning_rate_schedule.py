"""Learning rates that are computed from the number of steps taken."""

from __future__ import annotations

import math

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.nn.cell import Cell

__all__ = [
    "CosineDecayLR",
    "ExponentialDecayLR",
    "InverseDecayLR",
    "LearningRateSchedule",
    "NaturalExpDecayLR",
    "PolynomialDecayLR",
    "WarmUpLR",
]


class LearningRateSchedule(Cell):
    """The base of schedules. `construct(global_step)` returns the rate; the first step is 0."""

    def __init__(self) -> None:
        super().__init__()


def _progress(step: Tensor, steps: float | Tensor) -> Tensor:
    """Return the fraction of `steps` that has passed, which stops at 1."""
    return _core.minimum(_core.cast(step, float32) / steps, 1.0)


class _PeriodicDecay(LearningRateSchedule):
    def __init__(
        self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False
    ) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.learning_rate = check.number("learning_rate", learning_rate, 0)
        self.decay_rate = check.positive("decay_rate", decay_rate)
        self.decay_steps = check.positive("decay_steps", decay_steps)
        self.is_stair = is_stair

    def _periods(self, step: Tensor) -> Tensor:
        periods = _core.cast(step, float32) / self.decay_steps
        return _core.floor(periods) if self.is_stair else periods


class ExponentialDecayLR(_PeriodicDecay):
    """learning_rate · decay_rate ** p, where p is step / decay_steps, floored if `is_stair`."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * self.decay_rate ** self._periods(global_step)


class InverseDecayLR(_PeriodicDecay):
    """learning_rate / (1 + decay_rate · p), with p as in ExponentialDecayLR."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate / (1 + self.decay_rate * self._periods(global_step))


class NaturalExpDecayLR(_PeriodicDecay):
    """learning_rate · exp(-decay_rate · decay_steps · p), with p as in ExponentialDecayLR."""

    def construct(self, global_step: Tensor) -> Tensor:
        steps = self._periods(global_step) * self.decay_steps
        return self.learning_rate * _core.exp(-self.decay_rate * steps)


class CosineDecayLR(LearningRateSchedule):
    """Falls along half a cosine from `max_lr` to `min_lr`, and stays there."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.max_lr = check.positive("max_lr", max_lr)
        self.min_lr = check.number("min_lr", min_lr, 0, self.max_lr)
        self.decay_steps = check.positive("decay_steps", decay_steps)

    def construct(self, global_step: Tensor) -> Tensor:
        wave = _core.cos(math.pi * _progress(global_step, self.decay_steps))
        return self.min_lr + (self.max_lr - self.min_lr) / 2 * (1 + wave)


class PolynomialDecayLR(LearningRateSchedule):
    """Falls to `end_learning_rate` as (1 - step / decay_steps) ** power.

    With `update_decay_steps`, the end moves on by `decay_steps` each time it is passed.
    """

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.learning_rate = check.number("learning_rate", learning_rate, 0)
        self.end_learning_rate = check.number("end_learning_rate", end_learning_rate, 0)
        self.decay_steps = check.positive("decay_steps", decay_steps)
        self.power = check.positive("power", power)
        self.update_decay_steps = update_decay_steps

    def construct(self, global_step: Tensor) -> Tensor:
        steps: float | Tensor = self.decay_steps
        if self.update_decay_steps:
            steps = _core.maximum(_core.ceil(global_step / steps), 1.0) * steps
        left = (1 - _progress(global_step, steps)) ** self.power
        return self.end_learning_rate + (self.learning_rate - self.end_learning_rate) * left


class WarmUpLR(LearningRateSchedule):
    """Rises in a straight line from 0 to `learning_rate`, and stays there."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.learning_rate = check.number("learning_rate", learning_rate, 0)
        self.warmup_steps = check.positive("warmup_steps", warmup_steps)

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * _progress(global_step, self.warmup_steps)
