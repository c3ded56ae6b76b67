"""Schedulers. Each `step()` writes the next rates into the optimizer's groups."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.experimental.optim._plateau import ReduceLROnPlateau
from sorus.experimental.optim._rates import RateSetter
from sorus.experimental.optim.optimizer import Optimizer, number
from sorus.parameter import Parameter

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "MultiplicativeLR", "PolynomialLR",
    "ReduceLROnPlateau", "SequentialLR", "StepLR",
]  # fmt: skip

Rates = Sequence[Any]
OfEpoch = Callable[[Any], Any]


class LRScheduler(RateSetter):
    """A subclass gives the rates for `last_epoch` in `get_lr`. Making one takes the first step.

    `base_lrs` are the rates at the start, and `_last_lr` the present ones. To resume after the
    epoch `last_epoch`, each group needs its 'initial_lr'.
    """

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        super().__init__(optimizer)
        check = Check(type(self).__name__)
        for group in optimizer.param_groups:
            if check.integer("last_epoch", last_epoch, least=-1) == -1:
                group.setdefault("initial_lr", Tensor(group["lr"], float32).copy())
            elif "initial_lr" not in group:
                fix = "give each group its 'initial_lr', or leave out last_epoch."
                raise check.refusal(KeyError, "last_epoch", last_epoch, "-1 for a new start", fix)
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = Parameter(float(last_epoch), f"last_epoch_{type(self).__name__}")
        self.step()

    def get_lr(self) -> Rates:
        raise NotImplementedError(f"{type(self).__name__} needs a get_lr() of its own.")

    def _get_closed_form_lr(self) -> Rates:
        """Return the rates without regard to the present ones, if the schedule allows it."""
        return self.get_lr()

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or jump to `epoch`."""
        _core.assign(self.last_epoch, self.last_epoch + 1 if epoch is None else epoch)
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())


class _Scaling(LRScheduler):
    """The rate is floor + (base - floor) · factor(epoch).

    Each step scales the present rate, so several schedulers, and changes by hand, combine.
    """

    _floor = 0.0

    def _factor(self, epoch: float) -> float:
        raise NotImplementedError

    def get_lr(self) -> Rates:
        epoch, floor = self.last_epoch.item(), self._floor
        now, before = self._factor(epoch), self._factor(epoch - 1) if epoch else 1
        if before:
            return [floor + (rate - floor) * (now / before) for rate in self._last_lr]
        pairs = zip(self._last_lr, self.base_lrs, strict=True)
        return [rate + (base - floor) * now for rate, base in pairs]

    def _get_closed_form_lr(self) -> Rates:
        factor = self._factor(self.last_epoch.item())
        return [self._floor + (base - self._floor) * factor for base in self.base_lrs]


class StepLR(_Scaling):
    """Multiplies the rates by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        check = Check("StepLR")
        self.step_size = check.integer("step_size", step_size, least=1)
        self.gamma = check.number("gamma", gamma, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(self.gamma, epoch // self.step_size)


class MultiStepLR(_Scaling):
    """Multiplies the rates by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        check = Check("MultiStepLR")
        self.milestones = sorted(check.integer("each milestone", epoch) for epoch in milestones)
        self.gamma = check.number("gamma", gamma, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma ** bisect_right(self.milestones, epoch)


class ExponentialLR(_Scaling):
    """Multiplies the rates by `gamma` in every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = Check("ExponentialLR").number("gamma", gamma, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(self.gamma, epoch)


class ConstantLR(_Scaling):
    """Scales the rates by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check = Check("ConstantLR")
        self.factor = check.number("factor", factor, 0, 1)
        self.total_iters = check.number("total_iters", total_iters, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Scaling):
    """Scales the rates by a factor that goes from `start_factor` to `end_factor` in a line."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check = Check("LinearLR")
        self.start_factor = check.number("start_factor", start_factor, 0, 1)
        self.end_factor = check.number("end_factor", end_factor, 0, 1)
        self.total_iters = check.number("total_iters", total_iters, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        done = _share_done(epoch, self.total_iters)
        return self.start_factor * (1 - done) + self.end_factor * done


def _share_done(epoch: float, total: float) -> float:
    return min(epoch / total, 1) if total else 0


class PolynomialLR(_Scaling):
    """Scales the rates by (1 - epoch / total_iters)^power, down to 0."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        check = Check("PolynomialLR")
        self.total_iters = check.integer("total_iters", total_iters, least=0)
        self.power = check.number("power", power, least=0)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(1 - _share_done(epoch, self.total_iters), self.power)


def _half_cosine(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2


class CosineAnnealingLR(_Scaling):
    """Follows a cosine down to `eta_min` in `T_max` epochs, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        check = Check("CosineAnnealingLR")
        self.T_max = check.positive("T_max", T_max)
        self.eta_min = self._floor = check.number("eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return _half_cosine(epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine down to `eta_min` in `T_0` epochs, then again in `T_mult` times as many."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
    ) -> None:
        check = Check("CosineAnnealingWarmRestarts")
        self.T_0, self.T_mult = check.integer("T_0", T_0, 1), check.integer("T_mult", T_mult, 1)
        self.eta_min = check.number("eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        epoch = Check(type(self).__name__).number("epoch", self.last_epoch.item(), least=0)
        length = self.T_0
        while self.T_mult > 1 and epoch >= length:
            epoch, length = epoch - length, length * self.T_mult
        factor = _half_cosine(epoch % length / length)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]


class LambdaLR(LRScheduler):
    """Scales the first rates by `lr_lambda(epoch)`: one function, or one for each group."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: OfEpoch | Sequence[OfEpoch], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = self._per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def _scaled(self, rates: Rates) -> Rates:
        pairs = zip(rates, self.lr_lambdas, strict=True)
        return [Tensor(rate) * factor(self.last_epoch) for rate, factor in pairs]

    def get_lr(self) -> Rates:
        return self._scaled(self.base_lrs)


class MultiplicativeLR(LambdaLR):
    """Multiplies the rates by `lr_lambda(epoch)` in every epoch after the first."""

    def get_lr(self) -> Rates:
        return self._scaled(self._last_lr) if self.last_epoch > 0 else self._last_lr


class CyclicLR(LRScheduler):
    """Goes up from `base_lr` to `max_lr` and down again, in straight lines.

    The height is kept ("triangular"), halved in each cycle ("triangular2"), or multiplied by
    `gamma` in each step ("exp_range"). Or `scale_fn` gives it, from the cycle's or step's number.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: OfEpoch | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
    ) -> None:
        check = Check("CyclicLR")
        lows = self._per_group(optimizer, "base_lr", base_lr)
        self.max_lrs = self._per_group(optimizer, "max_lr", max_lr)
        self.step_size_up = check.positive("step_size_up", step_size_up)
        down = step_size_up if step_size_down is None else step_size_down
        self.step_size_down = check.number("step_size_down", down, least=0)
        self.gamma, self.scale_fn, self.mode = check.number("gamma", gamma), scale_fn, mode
        self.scale_mode = check.choice("scale_mode", scale_mode, ("cycle", "iterations"))
        if scale_fn is None:
            self.mode = check.choice("mode", mode, ("triangular", "triangular2", "exp_range"))
        for group, low in zip(optimizer.param_groups, lows, strict=True):
            group["initial_lr"] = Tensor(check.number("base_lr", low, least=0))
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> Rates:
        epoch, up, down = self.last_epoch.item(), self.step_size_up, self.step_size_down
        cycles, within = divmod(epoch, up + down)
        height = within / up if within <= up else 1 - (within - up) / down
        if self.scale_fn is not None:
            height *= self.scale_fn(Tensor(cycles + 1 if self.scale_mode == "cycle" else epoch))
        elif self.mode != "triangular":
            height *= 0.5**cycles if self.mode == "triangular2" else self.gamma**epoch
        pairs = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]


class SequentialLR(RateSetter):
    """Follows each of `schedulers` in turn, from its start. `milestones` say when to change."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer)
        check = Check("SequentialLR")
        if not all(isinstance(s, LRScheduler) and s.optimizer is optimizer for s in schedulers):
            raise check.refusal(ValueError, "schedulers", schedulers, "those of this optimizer")
        if len(milestones) != len(schedulers) - 1 or sorted(milestones) != list(milestones):
            wanted = f"{len(schedulers) - 1} epochs in rising order"
            raise check.refusal(ValueError, "milestones", milestones, wanted)
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        first = check.integer("last_epoch", last_epoch, least=-1) + 1
        self.last_epoch = Parameter(float(first), "last_epoch_SequentialLR")
        # Each scheduler changed the rates when it was made.
        self._set_rates(schedulers[0].base_lrs)
        self._follow(jump=True)

    def _follow(self, jump: bool) -> None:
        epoch = number(self.last_epoch)
        turn = bisect_right(self._milestones, epoch)
        since = epoch - (self._milestones[turn - 1] if turn else 0)
        self._schedulers[turn].step(since if jump or since == 0 else None)

    def step(self) -> None:
        """Go on to the next epoch."""
        _core.assign(self.last_epoch, self.last_epoch + 1)
        self._follow(jump=False)
