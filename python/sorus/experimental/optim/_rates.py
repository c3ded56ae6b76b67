"""Reading and writing the learning rates of an optimizer's groups."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.experimental.optim.optimizer import Optimizer
from sorus.parameter import Parameter


class RateSetter:
    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = self._checked(optimizer)

    def _checked(self, optimizer: object) -> Optimizer:
        if not isinstance(optimizer, Optimizer):
            wanted = "one of mindspore.experimental.optim or mint.optim"
            fix = "use one of those, or give an optimizer of nn a schedule as its learning_rate."
            kind = type(optimizer)
            raise Check(type(self).__name__).refusal(TypeError, "optimizer", kind, wanted, fix)
        return optimizer

    def _per_group(self, optimizer: Optimizer, name: str, value: Any) -> list[Any]:
        count = len(self._checked(optimizer).param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            wanted = f"one value, or one for each of the {count} groups"
            raise Check(type(self).__name__).refusal(ValueError, name, value, wanted)
        return values

    @property
    def _last_lr(self) -> list[Any]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def get_last_lr(self) -> list[Tensor]:
        """Return each group's present rate."""
        return [Tensor(rate, float32).copy() for rate in self._last_lr]

    def _set_rates(self, rates: Iterable[Any]) -> None:
        # A group that joined later may have no rate here, and then keeps its own.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            if isinstance(group["lr"], Parameter):
                _core.assign(group["lr"], rate)
            else:
                group["lr"] = rate
