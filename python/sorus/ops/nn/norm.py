"""Normalisation."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.ops.nn._precision import widened
from sorus.ops.nn._window import geometry

__all__ = [
    "add_layer_norm", "add_rms_norm", "batch_norm", "group_norm", "layer_norm", "lrn", "rms_norm",
]  # fmt: skip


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
    first = input.ndim - len(sizes)
    return _core.layer_norm(input, first, weight, bias, check.number("eps", eps, 0))[0]


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample's groups of channels (axis 1), then scale and shift each channel."""
    check = Check("group_norm")
    check.floats("input", input)
    groups = check.integer("num_groups", num_groups, 1)
    if input.ndim < 2 or input.shape[1] % groups:
        fix = "choose a num_groups that divides the number of channels."
        raise check.shape_refusal("input", input, f"a multiple of {groups} channels in axis 1", fix)
    for name, values in (("weight", weight), ("bias", bias)):
        if values is not None:
            check.exact_shape(name, values, input.shape[1])
    return _core.group_norm(input, groups, weight, bias, check.number("eps", eps, 0))[0]


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Scale the axes of `gamma` to a mean square of 1, and by `gamma`. Also return the factor."""
    check = Check("rms_norm")
    check.floats("x", x)
    first = max(x.ndim - len(check.shape("gamma", gamma)), 0)
    check.exact_shape("gamma", gamma, *x.shape[first:])
    epsilon = check.number("epsilon", epsilon, 0)
    y, _, mean_square = _core.layer_norm(x, first, gamma, None, epsilon, centres=False)
    return y, _core.rsqrt(mean_square + epsilon)


def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the `layer_norm` of the sum, its mean, its reciprocal deviation, and the sum."""
    check = Check("add_layer_norm")
    x = _core.add(x1, x2)
    first = max(x.ndim - len(check.shape("gamma", gamma)), 0)
    for name, weight in (("gamma", gamma), ("beta", beta)):
        check.exact_shape(name, weight, *x.shape[first:])
    epsilon = check.number("epsilon", epsilon, 0)
    y, mean, variance = _core.layer_norm(x, first, gamma, beta, epsilon)
    return y, mean, _core.rsqrt(variance + epsilon), x


def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """Return what `rms_norm` gives for the sum, and the sum."""
    x = _core.add(x1, x2)
    return *rms_norm(x, gamma, epsilon), x


def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """x / (bias + alpha · Σx²)^beta, with the sum over the channels within `depth_radius`."""
    check = Check("lrn")
    check.floats("x", x)
    check.shape("x", x, 4)
    check.choice("norm_region", norm_region, ("across_channels",))
    radius = check.integer("depth_radius", depth_radius, 0)
    bias, alpha, beta = map(check.number, ("bias", "alpha", "beta"), (bias, alpha, beta))
    window = geometry(check, 3, (2 * radius + 1, 1, 1), 1, "pad", (radius, 0, 0)).window()

    def formula(x: Tensor) -> Tensor:
        squares = _core.sum_pool(_core.square(x)[:, None], window)[:, 0]
        return x * (bias + alpha * squares) ** -beta

    return widened(formula, x)
