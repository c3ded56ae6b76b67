"""Classes that keep their input's shape: activations, normalisation and dropout."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.ops import nn
from sorus.ops.nn._formats import in_format
from sorus.ops.nn._precision import widened
from sorus.ops.primitives.base import Computation, Table
from sorus.seed import generator_for

__all__: list[str] = []
define, stateful = Table(globals(), Computation), Table(globals())


def _bias_add(x: Tensor, bias: Tensor, data_format: str) -> Any:
    chosen = Check("BiasAdd").choice("data_format", data_format, ("nchw", "ncdhw", "nhwc"))
    return in_format(chosen == "nhwc", lambda x: nn.bias_add(x, bias), x)


def _l2_normalize(x: Tensor, axis: Ints, epsilon: float) -> Tensor:
    check = Check("L2Normalize")
    check.floats("x", x)
    least = check.number("epsilon", epsilon)
    return widened(lambda x: x * _core.rsqrt(_core.maximum(_core.sum(x * x, axis, True), least)), x)


def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    is_training: bool,
    epsilon: float,
    momentum: float,
    data_format: str,
) -> tuple[Tensor, ...]:
    check = Check("BatchNorm")
    check.floats("scale", scale)
    is_last = check.channels_last(data_format)
    x = _core.move_axis(x, -1, 1) if is_last else x
    y = nn.batch_norm(x, mean, variance, scale, bias, is_training, momentum, epsilon)
    if is_training:
        values, axes = _core.widen(_core.stop_gradient(x)), (0, *range(2, x.ndim))
        mean, variance = _core.mean(values, axes), _core.variance(values, axes, False, 0)
    used = [_core.clone(_core.stop_gradient(t), scale.dtype) for t in (mean, variance)]
    return _core.move_axis(y, 1, -1) if is_last else y, *used, *used


def _layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    begin_norm_axis: int,
    begin_params_axis: int,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    check = Check("LayerNorm")
    rank = len(check.shape("input_x", x))
    first = check.integer("begin_norm_axis", begin_norm_axis, -rank, rank - 1) % rank
    sizes = x.shape[check.integer("begin_params_axis", begin_params_axis, -rank, rank - 1) :]
    check.exact_shape("gamma", gamma, *sizes)
    check.exact_shape("beta", beta, *sizes)
    y, mean, variance = _core.layer_norm(x, first, gamma, beta, check.number("epsilon", epsilon))
    return y, mean, variance


def _kept(check: Check, shape: Ints, keep_prob: float | Tensor, seeds: tuple[int, ...]) -> Tensor:
    first, second = check.integers("the seeds", seeds, 2, least=0)
    generator = generator_for(hash((first, second)) % 2**63 if first or second else None)
    return _core.uniform(shape, float32, generator) < _probability(check, keep_prob)


def _probability(check: Check, keep_prob: float | Tensor) -> float:
    given = keep_prob.item() if isinstance(keep_prob, Tensor) else keep_prob
    return check.number("keep_prob", given, 0, 1)


def _apply_mask(x: Tensor, mask: Tensor, keep_prob: float | Tensor) -> Tensor:
    return _core.where(mask, _core.div(x, _probability(Check("Dropout"), keep_prob) or 1), 0)


def _make_mask(shape: Ints, keep_prob: float | Tensor, Seed0: int, Seed1: int) -> Tensor:
    return _kept(Check("DropoutGenMask"), shape, keep_prob, (Seed0, Seed1))


def _dropout(x: Tensor, keep_prob: float, Seed0: int, Seed1: int) -> tuple[Tensor, Tensor]:
    check = Check("Dropout")
    check.floats("x", x)
    mask = _kept(check, x.shape, keep_prob, (Seed0, Seed1))
    return _apply_mask(x, mask, keep_prob), _core.cast(mask, x.dtype)


def _channel_dropout(rank: int) -> Callable[..., Any]:
    check = Check(f"Dropout{rank}D")

    def drop(x: Tensor, keep_prob: float) -> tuple[Tensor, Tensor]:
        shape = check.shape("x", x, rank + 2)
        mask = _kept(check, shape[:2] + (1,) * rank, keep_prob, (0, 0))
        return _core.cast(_apply_mask(x, mask, keep_prob), x.dtype), _core.broadcast_to(mask, shape)

    return drop


_PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "FastGeLU FastGelu": nn.fast_gelu,
    "GeLU Gelu": partial(nn.gelu, approximate="tanh"),
    "HSigmoid": nn.hardsigmoid,
    "HSwish": nn.hardswish,
    "Mish": nn.mish,
    "ReLU6": nn.relu6,
    "SeLU": nn.selu,
    "SiLU": nn.silu,
    "Softplus": nn.softplus,
    "Softsign": nn.softsign,
}
for _names, _function in _PLAIN.items():
    for _name in _names.split():
        define(_name, _function, "x")

define("CeLU", nn.celu, "x", alpha=1.0)
define("Elu", nn.elu, "x", alpha=1.0)
define("GLU", nn.glu, "x", axis=-1)
define("HShrink", nn.hardshrink, "x", lambd=0.5)
define("LogSoftmax", nn.log_softmax, "logits", axis=-1)
define("PReLU", nn.prelu, "x weight")
define("Softmax", nn.softmax, "logits", axis=-1)
define("SoftShrink", nn.softshrink, "x", lambd=0.5)

define("BiasAdd", _bias_add, "x bias", data_format="NCHW")
define("Dense", nn.dense, "x w b?")

stateful(
    "BatchNorm", _batch_norm, "input_x scale bias mean variance",
    is_training=False, epsilon=1e-5, momentum=0.1, data_format="NCHW",
)  # fmt: skip
define("L2Normalize", _l2_normalize, "x", axis=0, epsilon=1e-4)
define(
    "LayerNorm", _layer_norm, "input_x gamma beta",
    begin_norm_axis=1, begin_params_axis=1, epsilon=1e-7,
)  # fmt: skip
define(
    "LRN", nn.lrn, "x", depth_radius=5, bias=1.0, alpha=1.0, beta=0.5, norm_region="ACROSS_CHANNELS"
)
define("RmsNorm", nn.rms_norm, "x gamma", epsilon=1e-6)

define("Dropout", _dropout, "x", keep_prob=0.5, Seed0=0, Seed1=0)
define("Dropout2D", _channel_dropout(2), "x", keep_prob=0.5)
define("Dropout3D", _channel_dropout(3), "x", keep_prob=0.5)
define("DropoutDoMask", _apply_mask, "input_x mask keep_prob")
define("DropoutGenMask", _make_mask, "shape keep_prob", Seed0=0, Seed1=0)
