"""Classes that make one optimizer step on one variable, in place.

Their settings are numbers or tensors of one element. Steps never overlap, so `use_locking` has
nothing to do.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.ops.array import unique, unsorted_segment_sum
from sorus.ops.array._axes import axis_and_size
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())

Setting = Any
_PER_ELEMENT = ("grad", "gradient", "delta", "accum", "stat")


def _step(
    name: str, inputs: str, state: int, **options: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define a class from a rule whose first `state` inputs are updated."""
    names = inputs.split()

    def decorate(rule: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(rule)
        def checked(*values: Any, use_locking: bool = False, **rest: Any) -> Any:
            check = Check(name)
            check.floats(names[0], values[0])
            shape = values[0].shape
            for label, value in rest.items():
                if (default := options.get(label, ...)) is ... or isinstance(default, float):
                    check.number(label, value)
            for i, (label, value) in enumerate(zip(names, values, strict=True)):
                if i < state or label in _PER_ELEMENT:
                    check.exact_shape(label, value, *shape)
                elif not isinstance(value, Tensor):
                    check.number(label, value)
                elif value.size != 1:
                    raise check.shape_refusal(label, value, "one element", "pass a single number.")
            return rule(*values[:state], *map(_plain, names[state:], values[state:]), **rest)

        define(name, checked, inputs, **options)
        return checked

    return decorate


def _plain(label: str, value: Setting) -> Setting:
    is_setting = isinstance(value, Tensor) and label not in _PER_ELEMENT
    return _core.reshape(value, ()) if is_setting else value


def _store(*pairs: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    for variable, value in pairs:
        _core.assign(variable, _core.cast(value, variable.dtype))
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


@_step("ApplyAdagradV2", "var accum lr grad", 2, epsilon=..., update_slots=True)
def _adagrad_v2(
    var: Tensor, total: Tensor, lr: Setting, grad: Tensor, epsilon: float, update_slots: bool
) -> Any:
    if update_slots:
        _store((total, total + grad * grad))
    return *_store((var, var - lr * grad / (_core.sqrt(total) + epsilon))), total


def _shrunk(x: Tensor, amount: Setting) -> Tensor:
    return _core.sign(x) * _core.relu(abs(x) - amount)


@_step("ApplyAdagradDA",
       "var gradient_accumulator gradient_squared_accumulator grad lr l1 l2 global_step", 3,
       use_locking=False)
def _dual_averaging(var: Tensor, total: Tensor, squares: Tensor, *inputs: Setting) -> Tensor:
    grad, lr, l1, l2, step = inputs
    _store((total, total + grad), (squares, squares + grad * grad))
    new = -lr * _shrunk(total, l1 * step) / (l2 * step * lr + _core.sqrt(squares))
    return _store((var, new))[0]


@_step("ApplyProximalGradientDescent", "var alpha l1 l2 delta", 1)
def _proximal(var: Tensor, alpha: Setting, l1: Setting, l2: Setting, delta: Tensor) -> Tensor:
    return _store((var, _shrunk(var - alpha * delta, alpha * l1) / (1 + alpha * l2)))[0]


@_step("ApplyProximalAdagrad", "var accum lr l1 l2 grad", 2, use_locking=False)
def _proximal_adagrad(var: Tensor, total: Tensor, *inputs: Setting) -> Any:
    lr, l1, l2, grad = inputs
    _store((total, total + grad * grad))
    rate = lr * _core.rsqrt(total)
    return *_store((var, _shrunk(var - rate * grad, rate * l1) / (1 + rate * l2))), total


@_step("ApplyFtrl", "var accum linear grad lr l1 l2 lr_power", 3, use_locking=False)
def _ftrl(
    var: Tensor, total: Tensor, linear: Tensor, *inputs: Setting, l2_shrinkage: float = 0.0
) -> Tensor:
    grad, lr, l1, l2, power = inputs
    squares = total + grad * grad
    before, after = total**-power / lr, squares**-power / lr
    _store((total, squares), (linear, linear + grad + (2 * l2_shrinkage + before - after) * var))
    pull = _shrunk(-linear, l1)
    return _store((var, _core.where(pull == 0, 0, pull / (after + 2 * l2))))[0]


@_step("ApplyAddSign", "var m lr alpha sign_decay beta grad", 2)
def _add_sign(var: Tensor, m: Tensor, *inputs: Setting) -> Any:
    lr, alpha, decay, beta, grad = inputs
    _store((m, beta * m + (1 - beta) * grad))
    agreement = _core.sign(grad) * _core.sign(m)
    return *_store((var, var - lr * (alpha + decay * agreement) * grad)), m


@_step("ApplyPowerSign", "var m lr logbase sign_decay beta grad", 2)
def _power_sign(var: Tensor, m: Tensor, *inputs: Setting) -> Any:
    lr, logbase, decay, beta, grad = inputs
    _store((m, beta * m + (1 - beta) * grad))
    agreement = _core.sign(grad) * _core.sign(m)
    return *_store((var, var - lr * _core.exp(logbase * decay * agreement) * grad)), m


@_step("ApplyKerasMomentum", "var accum lr grad momentum", 2, use_locking=False, use_nesterov=False)
def _keras_momentum(var: Tensor, velocity: Tensor, *inputs: Setting, use_nesterov: bool) -> Any:
    lr, grad, momentum = inputs
    _store((velocity, momentum * velocity - lr * grad))
    move = momentum * velocity - lr * grad if use_nesterov else velocity
    return *_store((var, var + move)), velocity


@_step("ApplyAdamWithAmsgradV2", "var m v vhat beta1_power beta2_power lr beta1 beta2 epsilon grad",
       4, use_locking=False)
def _amsgrad(var: Tensor, m: Tensor, v: Tensor, peak: Tensor, *inputs: Setting) -> Any:
    power1, power2, lr, *constants, grad = inputs
    beta1, beta2, epsilon = map(float, constants)
    step = _fused(var, grad, lr * _core.sqrt(Tensor(1.0 - power2)) / (1 - power1), 0)
    _core.adam_step(*step, [m], [v], [peak], None, None, beta1, beta2, epsilon, False, False)
    return var, m, v, peak


@_step("ApplyAdamWithAmsgrad", "var m v vhat beta1_power beta2_power lr grad", 4,
       beta1=0.9, beta2=0.999, epsilon=1e-8, use_locking=False)
def _fixed_amsgrad(*inputs: Setting, beta1: float, beta2: float, epsilon: float) -> Any:
    return _amsgrad(*inputs[:-1], beta1, beta2, epsilon, inputs[-1])


@_step("AdamNoUpdateParam", "m v beta1_power beta2_power lr beta1 beta2 epsilon gradient", 2,
       use_locking=False, use_nesterov=False)
def _adam_move(m: Tensor, *inputs: Setting, use_nesterov: bool) -> Any:
    return _adam(_core.full(m.shape, 0, m.dtype), m, *inputs, use_nesterov=use_nesterov)[0]


@_step("FusedCastAdamWeightDecay", "var m v lr beta1 beta2 epsilon decay gradient global_norm", 3,
       use_locking=False)
def _cast_adam(var: Tensor, m: Tensor, v: Tensor, *inputs: Setting) -> Any:
    """The moments stay in float32, whatever the variable's dtype."""
    *settings, grad, norm = inputs
    divisor = _core.where(Tensor(norm) < 1e-10, 1, Tensor(norm, m.dtype))
    wide = _core.clone(var, m.dtype)
    _adam_weight_decay(wide, m, v, *settings, _core.cast(grad, m.dtype) / divisor)
    return *_store((var, wide)), m, v


def _scaled_momentum(decay: Setting, scale: Setting, var: Tensor, *inputs: Setting) -> Any:
    velocity, lr, grad, momentum = inputs
    whole = _core.mul(_core.add(_core.mul(var, decay), grad), scale)
    return _momentum(var, velocity, lr, whole, momentum, use_nesterov=False, gradient_scale=1.0)


define("FusedWeightScaleApplyMomentum", _scaled_momentum,
       "weight_decay scale variable accumulation learning_rate gradient momentum")


@_step("LARSUpdate", "weight gradient norm_weight norm_gradient weight_decay learning_rate", 1,
       epsilon=1e-05, hyperpara=0.001, use_clip=False)
def _lars(
    weight: Tensor, grad: Tensor, *inputs: Setting, epsilon: float, hyperpara: float, use_clip: bool
) -> Tensor:
    """Return the scaled gradient, and write nothing. The two "norms" are sums of squares."""
    *squares, decay, lr = inputs
    size, slope = (_core.sqrt(Tensor(total)) for total in squares)
    trust = hyperpara * size / (slope + decay * size + epsilon)
    trust = _core.where((size > 0) & (slope > 0), trust, 1)
    if use_clip:
        trust = _core.minimum(trust / lr, 1)
    return _core.cast((grad + decay * weight) * trust, weight.dtype)


def _root_mean_square(x: Tensor) -> Tensor:
    return _core.sqrt(_core.mean(x * x))


def _adafactor(
    epsilon: Any,
    *inputs: Setting,
    enable_scale_parameter: bool,
    enable_first_moment: bool,
    enable_weight_decay: bool,
) -> Tensor:
    """A variable of two axes or more keeps only the row and column means of its squares."""
    limit, beta1, beta2, decay, lr, given, var, mean, rows, columns, squares = inputs
    check = Check("FusedAdaFactor")
    least_square, least_size = check.pair("epsilon", epsilon)
    check.exact_shape("gradient", given, *check.shape("param", var))
    old, grad = _core.widen(var), _core.widen(given)

    def tracked(name: str, state: Tensor, new: Tensor, keep: Setting) -> Tensor:
        check.exact_shape(name, state, *new.shape)
        return _core.widen(_store((state, keep * state + (1 - keep) * new))[0])

    new = grad * grad + least_square
    if var.ndim < 2:
        spread = tracked("exp_avg_sq", squares, new, beta2)
    else:
        by_row = tracked("exp_avg_sq_row", rows, _core.mean(new, -1), beta2)
        by_column = tracked("exp_avg_sq_col", columns, _core.mean(new, -2), beta2)
        spread = (by_row / _core.mean(by_row, -1, True))[..., None] * by_column[..., None, :]
    move = grad * _core.rsqrt(spread)
    rate = lr * _core.maximum(_root_mean_square(old), least_size) if enable_scale_parameter else lr
    move = rate * move / _core.maximum(_root_mean_square(move) / limit, 1)
    if enable_first_moment:
        move = tracked("exp_avg", mean, move, beta1)
    if enable_weight_decay:
        move = move + rate * decay * old
    return _store((var, old - move))[0]


define("FusedAdaFactor", _adafactor,
       "epsilon clip_threshold beta1 beta2 weight_decay learning_rate gradient param exp_avg "
       "exp_avg_sq_row exp_avg_sq_col exp_avg_sq",
       enable_scale_parameter=False, enable_first_moment=False, enable_weight_decay=False)


def _on_rows(
    name: str, inputs: str, state: int, step: Callable[..., Any], **options: Any
) -> None:
    """Define a class that applies `step` to the listed rows of its first `state` inputs.

    Its last inputs are the rows' gradients and numbers. The gradients of a repeated row are added.
    """

    def update(*values: Any, use_locking: bool = False, **rest: Any) -> tuple[Tensor, ...]:
        *settings, grad, indices = values[state:]
        listed, total = _merged_rows(Check(name), values[:state], grad, indices)
        rows = [_core.take(table, listed, 0) for table in values[:state]]
        step(*rows, *settings, total, **rest)
        pairs = zip(values[:state], rows, strict=True)
        return _store(*[(table, _core.put(table, listed, new, 0)) for table, new in pairs])

    define(name, update, inputs, **options)


def _merged_rows(
    check: Check, tables: Sequence[Tensor], grad: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    _, size = axis_and_size(check.owner, tables[0], 0)
    for table in tables:
        check.exact_shape("each state", table, *tables[0].shape)
    check.exact_shape("grad", grad, *check.shape("indices", indices, 1), *tables[0].shape[1:])
    listed, places = unique(_core.checked_index(indices, 0, size))
    return listed, unsorted_segment_sum(grad, places, len(listed))


def _sparse_adam(*inputs: Setting, use_locking: bool, use_nesterov: bool) -> Any:
    """The rows that are not listed move too, with a gradient of 0."""
    listed, total = _merged_rows(Check("FusedSparseAdam"), inputs[:3], *inputs[-2:])
    grad = _core.put(_core.full(inputs[0].shape, 0, total.dtype), listed, total, 0)
    return _adam(*inputs[:-2], grad, use_nesterov=use_nesterov)


def _row_adagrad(var: Tensor, total: Tensor, grad: Tensor, lr: float, **options: Any) -> Any:
    return _adagrad_v2(var, total, lr, grad, **{"epsilon": 0.0} | options)


def _row_adadelta(*inputs: Setting, epsilon: float) -> Any:
    return _adadelta(*inputs[:-1], epsilon, inputs[-1])


def _row_ftrl(*inputs: Tensor, lr: float, l1: float, l2: float, lr_power: float, **v2: Any) -> Any:
    return _ftrl(*inputs, lr, l1, l2, lr_power, **v2)


def _row_rms_prop(*inputs: Setting, rho: float, momentum: float, epsilon: float) -> Any:
    return _rms_prop(*inputs, rho, momentum, epsilon)


_ADAM_ROWS = "var m v beta1_power beta2_power lr beta1 beta2 epsilon gradient indices"
define("FusedSparseAdam", _sparse_adam, _ADAM_ROWS, use_locking=False, use_nesterov=False)
_on_rows("FusedSparseLazyAdam", _ADAM_ROWS, 3, _adam, use_locking=False, use_nesterov=False)
_on_rows("SparseApplyAdadelta", "var accum accum_update lr rho grad indices", 3, _row_adadelta,
         epsilon=..., use_locking=False)
_on_rows("SparseApplyAdagrad", "var accum grad indices", 2, _row_adagrad,
         lr=..., update_slots=True, use_locking=False)
_on_rows("SparseApplyAdagradV2", "var accum grad indices", 2, _row_adagrad,
         lr=..., epsilon=..., use_locking=False, update_slots=True)
_on_rows("SparseApplyFtrlV2", "var accum linear grad indices", 3, _row_ftrl,
         lr=..., l1=..., l2=..., l2_shrinkage=..., lr_power=..., use_locking=False)
_on_rows("SparseApplyRMSProp", "var ms mom lr grad indices", 3, _row_rms_prop,
         rho=..., momentum=..., epsilon=..., use_locking=False)
for _prefix in ("SparseApply", "FusedSparse"):
    _on_rows(f"{_prefix}Ftrl", "var accum linear grad indices", 3, _row_ftrl,
             lr=..., l1=..., l2=..., lr_power=..., use_locking=False)
    _on_rows(f"{_prefix}ProximalAdagrad", "var accum lr l1 l2 grad indices", 2, _proximal_adagrad,
             use_locking=False)
# fmt: on
