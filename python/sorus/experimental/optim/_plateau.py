"""The scheduler that watches a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sorus._check import Check
from sorus._tensor import Tensor
from sorus.experimental.optim._rates import RateSetter
from sorus.experimental.optim.optimizer import Optimizer, number


class ReduceLROnPlateau(RateSetter):
    """Multiplies the rates by `factor` after more than `patience` epochs without progress.

    Progress beats the best value by `threshold`: a share of it ("rel"), or an amount ("abs").
    `cooldown` epochs after a change are not counted, and a change below `eps` is not made.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(optimizer)
        check = Check("ReduceLROnPlateau")
        self.mode = check.choice("mode", mode, ("min", "max"))
        self.factor = check.fraction("factor", factor)
        self.patience = check.integer("patience", patience, least=0)
        self.threshold = check.number("threshold", threshold)
        self.threshold_mode = check.choice("threshold_mode", threshold_mode, ("rel", "abs"))
        self.cooldown = check.integer("cooldown", cooldown, least=0)
        self.min_lrs = check.numbers("min_lr", self._per_group(optimizer, "min_lr", min_lr))
        self.eps = check.number("eps", eps, least=0)
        self.best = math.inf if self.mode == "min" else -math.inf
        self.last_epoch = self.wait = self.cooldown_counter = 0

    def _is_progress(self, value: float) -> bool:
        sign = -1 if self.mode == "min" else 1
        margin = sign * self.threshold
        goal = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return sign * value > sign * goal

    def step(self, metrics: float | Tensor) -> None:
        """Take note of an epoch's result."""
        value = float(metrics)
        self.last_epoch += 1
        self.best, self.wait = (
            (value, 0) if self._is_progress(value) else (self.best, self.wait + 1)
        )
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self.wait > self.patience:
            self.cooldown_counter, self.wait = self.cooldown, 0
            self._set_rates(map(self._reduced, map(number, self._last_lr), self.min_lrs))

    def _reduced(self, rate: float, least: float) -> float:
        lower = max(rate * self.factor, least)
        return lower if rate - lower > self.eps else rate
