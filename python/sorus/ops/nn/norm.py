"""Normalisation."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.errors import error
from sorus.ops.nn._precision import widened


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1).

    Training uses the batch's statistics and updates the running ones. Here `momentum` weighs the
    batch's, whereas in `nn.BatchNorm2d` it weighs the old value.
    """
    check = Check("batch_norm")
    shape = check.shape("running_mean", running_mean)
    return _core.batch_norm(
        input_x,
        _core.full(shape, 1, running_mean.dtype) if weight is None else weight,
        _core.full(shape, 0, running_mean.dtype) if bias is None else bias,
        running_mean,
        running_var,
        check.flag("training", training),
        1 - check.number("momentum", momentum, 0, 1),
        check.number("eps", eps, 0),
    )


def standardize(
    x: Tensor, first_axis: int, weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> Tensor:
    """Give the axes from `first_axis` on a mean of 0 and a variance of 1, then scale and shift."""

    def formula(x: Tensor) -> Tensor:
        axes = tuple(range(first_axis, x.ndim))
        centred = x - _core.mean(x, axes, True)
        y = centred * _core.rsqrt(_core.mean(_core.square(centred), axes, True) + epsilon)
        if weight is not None:
            y = y * _core.cast(weight, y.dtype)
        return y if bias is None else y + _core.cast(bias, y.dtype)

    if not x.dtype.is_floating_point:
        cause = f"Layer normalisation needs floating-point values, but its input is {x.dtype.name}."
        notes = [_core.dtype_history("The input", x)]
        raise error(TypeError, cause, notes=notes, fix="cast it with astype(mindspore.float32).")
    return widened(formula, x)


def layer_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last axes, whose sizes are `normalized_shape`."""
    check = Check("layer_norm")
    sizes = check.sizes("normalized_shape", normalized_shape)
    if check.shape("input", input)[-len(sizes) :] != sizes:
        fix = "pass the sizes of the input's last axes as normalized_shape."
        raise check.shape_refusal("input", input, f"the last axes {sizes}", fix)
    for name, tensor in (("weight", weight), ("bias", bias)):
        if tensor is not None and check.shape(name, tensor) != sizes:
            raise check.shape_refusal(name, tensor, f"the shape {sizes}", "reshape it.")
    return standardize(input, input.ndim - len(sizes), weight, bias, check.number("eps", eps, 0))
