"""Lists of learning rates, with one for each step. All but the first change only between epochs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from sorus._check import Check

__all__ = [
    "cosine_decay_lr",
    "exponential_decay_lr",
    "inverse_decay_lr",
    "natural_exp_decay_lr",
    "piecewise_constant_lr",
    "polynomial_decay_lr",
    "warmup_lr",
]


def piecewise_constant_lr(milestone: Sequence[int], learning_rates: Sequence[float]) -> list[float]:
    """Use each rate until the step that is its milestone."""
    check = Check("piecewise_constant_lr")
    ends, values = (
        check.sizes("milestone", milestone),
        check.numbers("learning_rates", learning_rates),
    )
    if len(ends) != len(values):
        wanted = f"a list of {len(ends)} rates, one for each milestone"
        raise check.refusal(ValueError, "learning_rates", learning_rates, wanted)
    rates: list[float] = []
    for end, value in zip(ends, values, strict=True):
        if end < len(rates):
            raise check.refusal(ValueError, "milestone", milestone, "a list in rising order")
        rates += [value] * (end - len(rates))
    return rates


def _by_epoch(
    check: Check, total_step: int, step_per_epoch: int, rate: Callable[[int], float]
) -> list[float]:
    steps = check.integer("total_step", total_step, 1)
    length = check.integer("step_per_epoch", step_per_epoch, 1)
    return [rate(step // length) for step in range(steps)]


def _periodic(
    name: str, factor: Callable[[float, float, float], float], formula: str
) -> Callable[..., list[float]]:
    """Make a decay whose `factor` takes decay_rate, the periods that passed, and their length."""

    def decay(
        learning_rate: float,
        decay_rate: float,
        total_step: int,
        step_per_epoch: int,
        decay_epoch: int,
        is_stair: bool = False,
    ) -> list[float]:
        check = Check(name)
        first = check.positive("learning_rate", learning_rate)
        speed = check.positive("decay_rate", decay_rate)
        period = check.positive("decay_epoch", decay_epoch)
        is_stair = check.flag("is_stair", is_stair)

        def rate(epoch: int) -> float:
            return first * factor(speed, epoch // period if is_stair else epoch / period, period)

        return _by_epoch(check, total_step, step_per_epoch, rate)

    decay.__name__ = decay.__qualname__ = name
    decay.__doc__ = f"{formula}, where p is epoch / decay_epoch, floored if `is_stair`."
    return decay


exponential_decay_lr = _periodic(
    "exponential_decay_lr",
    lambda speed, periods, _: math.pow(speed, periods),
    "learning_rate · decay_rate ** p",
)
inverse_decay_lr = _periodic(
    "inverse_decay_lr",
    lambda speed, periods, _: 1 / (1 + speed * periods),
    "learning_rate / (1 + decay_rate · p)",
)
natural_exp_decay_lr = _periodic(
    "natural_exp_decay_lr",
    lambda speed, periods, length: math.exp(-speed * periods * length),
    "learning_rate · exp(-decay_rate · decay_epoch · p)",
)


def cosine_decay_lr(
    min_lr: float, max_lr: float, total_step: int, step_per_epoch: int, decay_epoch: int
) -> list[float]:
    """Fall along half a cosine from `max_lr` to `min_lr` in `decay_epoch` epochs, and stay."""
    check = Check("cosine_decay_lr")
    high = check.positive("max_lr", max_lr)
    low, end = check.number("min_lr", min_lr, 0, high), check.positive("decay_epoch", decay_epoch)

    def rate(epoch: int) -> float:
        return low + (high - low) / 2 * (1 + math.cos(math.pi * min(epoch, end) / end))

    return _by_epoch(check, total_step, step_per_epoch, rate)


def polynomial_decay_lr(
    learning_rate: float,
    end_learning_rate: float,
    total_step: int,
    step_per_epoch: int,
    decay_epoch: int,
    power: float,
    update_decay_epoch: bool = False,
) -> list[float]:
    """Fall to `end_learning_rate` as (1 - epoch / decay_epoch) ** power.

    With `update_decay_epoch`, the end moves on by `decay_epoch` each time it is passed.
    """
    check = Check("polynomial_decay_lr")
    first = check.positive("learning_rate", learning_rate)
    last = check.number("end_learning_rate", end_learning_rate, 0)
    period, power = check.positive("decay_epoch", decay_epoch), check.positive("power", power)
    moves = check.flag("update_decay_epoch", update_decay_epoch)

    def rate(epoch: int) -> float:
        end = period * max(math.ceil(epoch / period), 1) if moves else period
        return (first - last) * math.pow(1 - min(epoch, end) / end, power) + last

    return _by_epoch(check, total_step, step_per_epoch, rate)


def warmup_lr(
    learning_rate: float, total_step: int, step_per_epoch: int, warmup_epoch: int
) -> list[float]:
    """Rise in a straight line from 0 to `learning_rate` in `warmup_epoch` epochs, and stay."""
    check = Check("warmup_lr")
    top = check.number("learning_rate", learning_rate, 0)
    end = check.positive("warmup_epoch", warmup_epoch)
    return _by_epoch(check, total_step, step_per_epoch, lambda epoch: top * min(epoch, end) / end)
