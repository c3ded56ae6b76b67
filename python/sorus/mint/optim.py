"""Optimizers with PyTorch's rules. The schedulers of `experimental.optim` work on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from sorus import _core
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.experimental import optim
from sorus.experimental.optim.optimizer import Group
from sorus.parameter import ParameterTuple

__all__ = ["SGD", "Adam", "AdamW", "FusedAdamW"]


class SGD(optim.SGD):
    """The rule of `experimental.optim.SGD`, with its state under other names."""

    _kept: ClassVar = {"momentum_buf": "zeros"}
    _counter = "step_t"

    def _velocities(self, position: int, step: Tensor) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        group = self.param_groups[position]
        if not group["momentum"]:
            return (), ()
        velocities = self._share("momentum_buf", position)
        if not group["dampening"]:  # and so the first step is like any other
            return velocities, ()
        return velocities, [
            _core.broadcast_to((step == 1).to(v.dtype), v.shape) for v in velocities
        ]


class _Corrected(optim.Adam):
    """Keeps the largest squares only for the groups that use them."""

    _kept: ClassVar = {"exp_avg": "zeros", "exp_avg_sq": "zeros"}
    _corrects_epsilon = True

    def _no_steps(self) -> Tensor:
        return Tensor([0], float32)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        if (group := self.param_groups[-1])["amsgrad"]:
            name = "max_exp_avg_sq"
            self._extend(name, ParameterTuple(group["params"]).clone(name, "zeros"))

    def _largest_squares(self, position: int) -> Sequence[Tensor]:
        start = sum(len(g["params"]) for g in self.param_groups[:position] if g["amsgrad"])
        kept: Sequence[Tensor] = vars(self).get("max_exp_avg_sq", ())
        return kept[start : start + len(self.param_groups[position]["params"])]


class Adam(_Corrected):
    """w -= lr · m̂ / (√v̂ + eps), for the corrected running means of g and g².

    Here g is the gradient + weight_decay · w.
    """


class AdamW(_Corrected, optim.AdamW):
    """w -= lr · (m̂ / (√v̂ + eps) + weight_decay · w), for the corrected running means m̂ and v̂."""


class FusedAdamW(AdamW):
    """AdamW, which updates each group in one call anyway."""
