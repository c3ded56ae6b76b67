"""Gradient descent that also keeps an average of the weights."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.optim._composed import Composed, blend
from sorus.nn.optim._groups import Params
from sorus.nn.optim.optimizer import LearningRate, WeightDecay
from sorus.parameter import Parameter, ParameterTuple


class ASGD(Composed):
    """w = w · (1 - lambd · η) - η · g, where η = rate / (1 + lambd · rate · steps taken) ** alpha.

    `ax` holds the mean of each weight since step `t0`.
    """

    def __init__(
        self,
        params: Params,
        learning_rate: LearningRate = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        check = Check(self.cls_name)
        self.lambd = check.number("lambd", lambd)
        self.alpha = check.number("alpha", alpha)
        self.t0 = check.number("t0", t0)
        self.mu = ParameterTuple(Parameter(1.0, f"mu_{p.name}") for p in self.parameters)
        self.eta = ParameterTuple(Parameter(0.0, f"eta_{p.name}") for p in self.parameters)
        self.ax = self.parameters.clone("ax_", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return self.mu, self.eta, self.ax

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        share, eta, average = state
        step = self._step_number()
        eta = _core.where(step == 1, rate, eta)
        weight = weight * (1 - eta * self.lambd) - gradient * eta
        next_share = 1 / _core.maximum(step - self.t0, 1)
        next_eta = rate / (1 + rate * step * self.lambd) ** self.alpha
        return weight, next_share, next_eta, blend(weight, average, share)
