"""Optimizers that size each element's step by that element's past gradients.

In their formulas, g is gradient / loss_scale + weight_decay · w.
"""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.optim._composed import Composed, blend
from sorus.nn.optim._groups import Params
from sorus.nn.optim.adam import averaging
from sorus.nn.optim.optimizer import LearningRate, WeightDecay
from sorus.parameter import Parameter


class RMSProp(Composed):
    """v = momentum · v + rate · g / √(s + epsilon); w -= v.

    s is a running mean of g² that starts at 1. If `centered`, the squared mean of g is taken off.
    """

    def __init__(
        self,
        params: Params,
        learning_rate: LearningRate = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        check = Check(self.cls_name)
        self.decay = check.number("decay", decay, 0)
        self.momentum = check.number("momentum", momentum, 0)
        self.epsilon = check.positive("epsilon", epsilon)
        self.centered = check.flag("centered", centered)
        self.mg = self.parameters.clone("mean_grad", "zeros") if centered else ()
        self.ms = self.parameters.clone("mean_square", "ones")
        self.moment = self.parameters.clone("moment", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return (self.ms, self.moment, self.mg) if self.centered else (self.ms, self.moment)

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        squares = blend(state[0], _core.square(gradient), self.decay)
        means = [blend(state[2], gradient, self.decay)] if self.centered else []
        spread = squares - _core.square(means[0]) if self.centered else squares
        velocity = state[1] * self.momentum + gradient * rate * _core.rsqrt(spread + self.epsilon)
        return weight - velocity, squares, velocity, *means


def _over_root(gradient: Tensor, squares: Tensor) -> Tensor:
    """gradient / √squares, which is 0 for an element that has had no gradient yet."""
    return _core.where(gradient == 0, 0, gradient * _core.rsqrt(squares))


class Adagrad(Composed):
    """w -= rate · g / √s, where s starts at `accum` and, with `update_slots`, sums up g²."""

    def __init__(
        self,
        params: Params,
        accum: float = 0.1,
        learning_rate: LearningRate = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        check = Check(self.cls_name)
        self.update_slots = check.flag("update_slots", update_slots)
        self.accum = self.parameters.clone("accum", check.number("accum", accum, 0))

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return (self.accum,)

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        squares = state[0] + _core.square(gradient) if self.update_slots else state[0]
        return weight - _over_root(gradient, squares) * rate, squares


def _shrink(x: Tensor, amount: Tensor | float) -> Tensor:
    """Move towards 0 by `amount`, and stop there."""
    return _core.sign(x) * _core.maximum(abs(x) - amount, 0)


class ProximalAdagrad(Adagrad):
    """Adagrad, with the exact minimum of the penalties `l1` and `l2` after each step."""

    def __init__(
        self,
        params: Params,
        accum: float = 0.1,
        learning_rate: LearningRate = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(params, accum, learning_rate, True, loss_scale, weight_decay)
        check = Check(self.cls_name)
        self.l1, self.l2 = check.number("l1", l1, 0), check.number("l2", l2, 0)

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        moved, squares = super()._update(weight, gradient, rate, decay, state)
        own_rate = _core.where(squares == 0, 0, _core.rsqrt(squares) * rate)
        return _shrink(moved, own_rate * self.l1) / (1 + own_rate * self.l2), squares


class FTRL(Composed):
    """Follow the regularised leader. An element's rate is rate · s ** lr_power; s sums up g²."""

    _undecayed = ()

    def __init__(
        self,
        params: Params,
        initial_accum: float = 0.1,
        learning_rate: LearningRate = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        check = Check(self.cls_name)
        if isinstance(learning_rate, int | float):
            check.positive("learning_rate", learning_rate)
        self.lr_power = check.number("lr_power", lr_power, most=0)
        self.l1, self.l2 = check.number("l1", l1, 0), check.number("l2", l2, 0)
        start = check.number("initial_accum", initial_accum, 0)
        self.moments = self.parameters.clone("moments", start)
        self.linear = self.parameters.clone("linear", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return self.moments, self.linear

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        squares = state[0] + _core.square(gradient)
        before, after = (total**-self.lr_power / rate for total in (state[0], squares))
        linear = state[1] + gradient - (after - before) * weight
        pull = _shrink(-linear, self.l1)
        return _core.where(pull == 0, 0, pull / (after + 2 * self.l2)), squares, linear


class Adadelta(Composed):
    """w -= rate · d, with d = g · √(u + epsilon) / √(s + epsilon).

    s and u are running means of g² and d², in which `rho` weighs the old value.
    """

    def __init__(
        self,
        params: Params,
        learning_rate: LearningRate = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        check = Check(self.cls_name)
        self.rho = check.number("rho", rho, 0, 1)
        self.epsilon = check.positive("epsilon", epsilon)
        self.accum = self.parameters.clone("accum", "zeros")
        self.accum_update = self.parameters.clone("accum_update", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return self.accum, self.accum_update

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        squares = blend(state[0], _core.square(gradient), self.rho)
        step = gradient * _core.sqrt((state[1] + self.epsilon) / (squares + self.epsilon))
        return weight - step * rate, squares, blend(state[1], _core.square(step), self.rho)


class AdaMax(Composed):
    """w -= rate / (1 - β₁ᵗ) · m / (v + eps): m is a running mean of g, and v = max(β₂ · v, |g|)."""

    def __init__(
        self,
        params: Params,
        learning_rate: LearningRate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: WeightDecay = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = averaging(Check(self.cls_name), beta1, beta2, eps)
        self.beta1_power = Parameter([1.0], "beta1_power")
        self.moment1 = self.parameters.clone("moment1", "zeros")
        self.moment2 = self.parameters.clone("moment2", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return self.moment1, self.moment2

    def _begin_step(self) -> None:
        _core.assign(self.beta1_power, self.beta1_power * self.beta1)

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        mean = blend(state[0], gradient, self.beta1)
        peak = _core.maximum(state[1] * self.beta2, abs(gradient))
        return weight - mean / (peak + self.eps) * (rate / (1 - self.beta1_power[0])), mean, peak


class Rprop(Composed):
    """Moves each element against the sign of g, by a step of its own that starts at the rate.

    The step is multiplied by etas[1] while the sign holds, and by etas[0] when it flips, within
    the limits `step_sizes`. After a flip the element rests once.
    """

    def __init__(
        self,
        params: Params,
        learning_rate: LearningRate = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: WeightDecay = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        check = Check(self.cls_name)
        self.etaminus, self.etaplus = self._pair("etas", etas)
        if not 0 < self.etaminus < 1 < self.etaplus:
            raise check.refusal(ValueError, "etas", etas, "a pair (a, b) with 0 < a < 1 < b")
        self.step_size_min, self.step_size_max = self._pair("step_sizes", step_sizes)
        if self.step_size_min > self.step_size_max:
            raise check.refusal(ValueError, "step_sizes", step_sizes, "a pair (least, most)")
        self.prev = self.parameters.clone("prev", "zeros")
        self.step_size = self.parameters.clone("step_size", "zeros")

    def _state(self) -> Sequence[Sequence[Parameter]]:
        return self.prev, self.step_size

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        agreement = gradient * state[0]
        flipped = agreement < 0
        size = _core.where(self._step_number() == 1, rate, state[1])
        size = size * _core.where(
            flipped, self.etaminus, _core.where(agreement > 0, self.etaplus, 1.0)
        )
        size = _core.minimum(_core.maximum(size, self.step_size_min), self.step_size_max)
        gradient = _core.where(flipped, 0, gradient)
        return weight - _core.sign(gradient) * size, gradient, size
