"""Classes that make one optimizer step on one variable, in place.

Their settings are numbers or tensors of one element. Steps never overlap, so `use_locking` has
nothing to do.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())

Setting = Any
_PER_ELEMENT = ("grad", "gradient", "accum", "stat")


def _step(
    name: str, inputs: str, state: int, **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Define a class from a rule whose first `state` inputs are updated."""
    names = inputs.split()

    def decorate(rule: Callable[..., Any]) -> None:
        @functools.wraps(rule)
        def checked(*values: Any, use_locking: bool = False, **rest: Any) -> Any:
            check = Check(name)
            shape = check.shape(names[0], values[0])
            for i, (label, value) in enumerate(zip(names, values, strict=True)):
                if i < state or label in _PER_ELEMENT:
                    check.exact_shape(label, value, *shape)
                elif not isinstance(value, Tensor):
                    check.number(label, value)
                elif value.size != 1:
                    raise check.shape_refusal(label, value, "one element", "pass a single number.")
            return rule(*values[:state], *map(_plain, names[state:], values[state:]), **rest)

        define(name, checked, inputs, **options)

    return decorate


def _plain(label: str, value: Setting) -> Setting:
    is_setting = isinstance(value, Tensor) and label not in _PER_ELEMENT
    return _core.reshape(value, ()) if is_setting else value


def _store(*pairs: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    for variable, value in pairs:
        _core.assign(variable, value)
    return tuple(variable for variable, _ in pairs)


def _fused(
    var: Tensor, grad: Tensor, rate: Setting, decay: Setting, scale: float = 1
) -> tuple[list[Tensor], list[Tensor], list[Tensor], list[float], float]:
    """Return the first arguments of the engine's steps, which take many variables."""
    return [var], [_core.cast(grad, var.dtype)], [Tensor(rate, float32)], [float(decay)], scale


# fmt: off
@_step("Adam", "var m v beta1_power beta2_power lr beta1 beta2 epsilon gradient", 3,
       use_locking=False, use_nesterov=False)
def _adam(var: Tensor, m: Tensor, v: Tensor, *inputs: Setting, use_nesterov: bool) -> Any:
    power1, power2, lr, *constants, grad = inputs
    beta1, beta2, epsilon = map(float, constants)
    step = _fused(var, grad, lr * _core.sqrt(Tensor(1.0 - power2)) / (1 - power1), 0)
    _core.adam_step(*step, [m], [v], (), None, None, beta1, beta2, epsilon, False, use_nesterov)
    return var, m, v


@_step("AdamWeightDecay", "var m v lr beta1 beta2 epsilon decay gradient", 3, use_locking=False)
def _adam_weight_decay(var: Tensor, m: Tensor, v: Tensor, *inputs: Setting) -> Any:
    lr, *constants, decay, grad = inputs
    beta1, beta2, epsilon = map(float, constants)
    step = _fused(var, grad, lr, decay)
    _core.adam_step(*step, [m], [v], (), None, None, beta1, beta2, epsilon, True, False)
    return var, m, v


@_step("ApplyMomentum", "variable accumulation learning_rate gradient momentum", 2,
       use_nesterov=False, use_locking=False, gradient_scale=1.0)
def _momentum(
    var: Tensor, velocity: Tensor, *inputs: Setting, use_nesterov: bool, gradient_scale: float
) -> Tensor:
    lr, grad, momentum = inputs
    step = _fused(var, grad, lr, 0, gradient_scale)
    _core.sgd_step(*step, [velocity], (), Tensor(momentum, float32), 0, use_nesterov)
    return var


@_step("SGD", "parameters gradient learning_rate accum momentum stat", 1,
       dampening=0.0, weight_decay=0.0, nesterov=False)
def _sgd(
    var: Tensor, *inputs: Setting, dampening: float, weight_decay: float, nesterov: bool
) -> Tensor:
    """An element whose `stat` is positive is at its first step. A momentum of 0 keeps no state."""
    grad, lr, velocity, momentum, stat = inputs
    move = grad + weight_decay * var if weight_decay else grad
    if momentum > 0:
        new = _core.where(stat > 0, move, momentum * velocity + (1 - dampening) * move)
        _store((velocity, new), (stat, _core.minimum(stat, 0)))
        move = move + momentum * new if nesterov else new
    return _store((var, var - lr * move))[0]


@_step("ApplyAdagrad", "var accum lr grad", 2, update_slots=True)
def _adagrad(var: Tensor, total: Tensor, lr: Setting, grad: Tensor, update_slots: bool) -> Any:
    if update_slots:
        _store((total, total + grad * grad))
    return *_store((var, var - lr * grad * _core.rsqrt(total))), total


@_step("ApplyAdadelta", "var accum accum_update lr rho epsilon grad", 3)
def _adadelta(var: Tensor, square: Tensor, moves: Tensor, *inputs: Setting) -> Any:
    lr, rho, epsilon, grad = inputs
    new = rho * square + (1 - rho) * grad * grad
    move = grad * _core.sqrt((moves + epsilon) / (new + epsilon))
    return _store((var, var - lr * move), (square, new), (moves, rho * moves + (1 - rho) * move**2))


@_step("ApplyAdaMax", "var m v beta1_power lr beta1 beta2 epsilon grad", 3)
def _adamax(var: Tensor, m: Tensor, v: Tensor, *inputs: Setting) -> Any:
    power, lr, beta1, beta2, epsilon, grad = inputs
    _store((m, beta1 * m + (1 - beta1) * grad), (v, _core.maximum(beta2 * v, abs(grad))))
    return *_store((var, var - lr / (1 - power) * m / (v + epsilon))), m, v


@_step("ApplyGradientDescent", "var alpha gradient", 1)
def _descent(var: Tensor, alpha: Setting, grad: Tensor) -> Tensor:
    return _store((var, var - alpha * grad))[0]


@_step("ApplyRMSProp", "var mean_square moment learning_rate grad decay momentum epsilon", 3,
       use_locking=False)
def _rms_prop(var: Tensor, square: Tensor, moment: Tensor, *inputs: Setting) -> Tensor:
    lr, grad, decay, momentum, epsilon = inputs
    _store((square, decay * square + (1 - decay) * grad * grad))
    move = momentum * moment + lr * grad * _core.rsqrt(square + epsilon)
    return _store((var, var - move), (moment, move))[0]


@_step("ApplyCenteredRMSProp",
       "var mean_gradient mean_square moment grad learning_rate decay momentum epsilon", 4,
       use_locking=False)
def _centered(var: Tensor, mean: Tensor, square: Tensor, moment: Tensor, *inputs: Setting) -> Any:
    grad, lr, decay, momentum, epsilon = inputs
    _store((mean, decay * mean + (1 - decay) * grad))
    _store((square, decay * square + (1 - decay) * grad * grad))
    move = momentum * moment + lr * grad * _core.rsqrt(square - mean * mean + epsilon)
    return _store((var, var - move), (moment, move))[0]
# fmt: on
