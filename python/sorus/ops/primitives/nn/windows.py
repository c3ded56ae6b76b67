"""Classes for convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor, checked
from sorus.dtype import Type, float32, int32, int64
from sorus.ops import nn
from sorus.ops.nn._formats import in_format
from sorus.ops.nn._window import Geometry, geometry, spatial
from sorus.ops.nn.adaptive import AdaptiveMaxPooling
from sorus.ops.nn.conv import transposed
from sorus.ops.nn.patches import image_to_columns
from sorus.ops.nn.pool import AveragePooling, MaxPooling
from sorus.ops.primitives.base import Computation, Table

__all__: list[str] = []
define = Table(globals(), Computation)

_FORMATS = {2: "NCHW", 3: "NCDHW"}


def _sliding(
    check: Check, rank: int, size: Ints, stride: Ints, pad_mode: str, pad: Ints, dilation: Ints = 1
) -> Geometry:
    size, stride, dilation = (spatial(value, rank) for value in (size, stride, dilation))
    return geometry(check, rank, size, stride, pad_mode, pad, dilation)


def _filter(
    check: Check,
    rank: int,
    weight: Tensor,
    channels: tuple[int | str, int | str],
    *,
    kernel_size: Ints,
    mode: int,
    pad_mode: str,
    pad: Ints,
    stride: Ints,
    dilation: Ints,
) -> Geometry:
    check.integer("mode", mode, 1, 1)
    sliding = _sliding(check, rank, kernel_size, stride, pad_mode, pad, dilation)
    check.exact_shape("weight", weight, *channels, *sliding.size)
    return sliding


def _widened_for(x: Tensor, weight: Tensor) -> Tensor:
    """Programs for Ascend keep constant filters in 16 bits, whatever the input's precision."""
    return _core.widen(weight) if checked(x).dtype is float32 else weight


def _conv(
    rank: int, x: Tensor, weight: Tensor, *, out_channel: int, group: int, **options: Any
) -> Tensor:
    check = Check(f"Conv{rank}D")
    channels = check.integer("out_channel", out_channel, 1), "in / group"
    sliding = _filter(check, rank, weight, channels, **options)
    weight = _widened_for(x, weight)
    return _core.conv(x, weight, None, sliding.window(), check.integer("group", group, 1))


def _depthwise(
    x: Tensor, weight: Tensor, *, channel_multiplier: int, mode: int, group: int, **options: Any
) -> Tensor:
    check = Check("DepthwiseConv2dNative")
    check.integer("mode", mode, 3, 3)
    check.integer("group", group, 1)
    channels = check.integer("channel_multiplier", channel_multiplier, 1), check.shape("x", x, 4)[1]
    sliding = _filter(check, 2, weight, channels, mode=1, **options)
    filters = _core.flatten(_core.swap_axes(weight, 0, 1), 0, 1)[:, None]
    return _core.conv(x, _widened_for(x, filters), None, sliding.window(), channels[1])


def _conv2d_transpose(
    dout: Tensor,
    weight: Tensor,
    input_size: Ints,
    *,
    out_channel: int,
    pad_list: Ints | None,
    group: int,
    data_format: str,
    **options: Any,
) -> Tensor:
    check = Check("Conv2DTranspose")
    check.integer("out_channel", out_channel, 1)  # programs give either side's; the weight decides
    if pad_list:
        options |= {"pad_mode": "pad", "pad": pad_list}
    sliding = _filter(check, 2, weight, ("in", "out / group"), **options)
    sizes = check.integers("input_size", _core.as_sizes(input_size), 4, least=0)
    sizes = sizes[1:3] if data_format == "NHWC" else sizes[2:]
    groups = check.integer("group", group, 1)
    return _core.conv_transpose(
        dout, _widened_for(dout, weight), None, sliding.window(), sizes, groups
    )


def _conv3d_transpose(
    dout: Tensor,
    weight: Tensor,
    *,
    in_channel: int,
    out_channel: int,
    group: int,
    output_padding: Ints,
    **options: Any,
) -> Tensor:
    check = Check("Conv3DTranspose")
    per_group = check.integer("out_channel", out_channel, 1) // check.integer("group", group, 1)
    channels = check.integer("in_channel", in_channel, 1), per_group
    sliding = _filter(check, 3, weight, channels, **options)
    weight = _widened_for(dout, weight)
    return transposed(check, dout, weight, None, sliding, spatial(output_padding, 3), group)


def _pool(
    name: str, x: Tensor, kernel_size: Ints, strides: Ints, pad_mode: str, data_format: str
) -> Any:
    check = Check(name)
    sliding = _sliding(check, 2, kernel_size, strides, pad_mode, 0)
    if name == "AvgPool":
        return AveragePooling(check, sliding, False, False, None)(x)
    if name == "MaxPool":
        return MaxPooling(check, sliding, False, False)(x)
    # These positions count through a whole sample, not through one channel.
    _, channels, height, width = check.shape("x", x, 4)
    maxima, positions = MaxPooling(check, sliding, False, True)(x)
    starts = _core.arange(0, channels, 1, int64)[:, None, None] * (height * width)
    if data_format == "NHWC":
        positions, starts = positions * channels, starts // (height * width)
    return maxima, _core.cast(positions + starts, int32)


def _max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    strides: Ints,
    pad_mode: str,
    pad_list: Ints,
    ceil_mode: bool | None,
) -> Any:
    check = Check("MaxPool3D")
    sliding = _sliding(check, 3, kernel_size, strides, pad_mode, pad_list)
    return MaxPooling(check, sliding, ceil_mode or False, False)(x)


def _avg_pool3d(
    x: Tensor,
    kernel_size: Ints,
    strides: Ints,
    pad_mode: str,
    pad: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int,
) -> Any:
    check = Check("AvgPool3D")
    sliding = _sliding(check, 3, kernel_size, strides, pad_mode, pad)
    if sliding.pad_mode == "same" and count_include_pad:
        divisor_override = divisor_override or math.prod(sliding.size)
    return AveragePooling(check, sliding, ceil_mode, count_include_pad, divisor_override)(x)


def _max_with_positions(
    check: Check, x: Tensor, sliding: Geometry, ceil_mode: bool, argmax_type: Type
) -> tuple[Tensor, Tensor]:
    if argmax_type not in (int32, int64):
        raise check.refusal(TypeError, "argmax_type", argmax_type, "mindspore.int32 or int64")
    maxima, positions = MaxPooling(check, sliding, ceil_mode, True)(x)
    return maxima, _core.cast(positions, argmax_type)


def _max2d_with_positions(
    x: Tensor, kernel_size: Ints, strides: Ints | None, pads: Ints, dilation: Ints, **rest: Any
) -> tuple[Tensor, Tensor]:
    check = Check("MaxPoolWithArgmaxV2")
    sliding = _sliding(check, 2, kernel_size, strides or kernel_size, "pad", pads, dilation)
    return _max_with_positions(check, x, sliding, **rest)


def _max3d_with_positions(
    x: Tensor, ksize: Ints, strides: Ints, pads: Ints, dilation: Ints, **rest: Any
) -> tuple[Tensor, Tensor]:
    check = Check("MaxPool3DWithArgmax")
    sliding = _sliding(check, 3, ksize, strides, "pad", pads, dilation)
    return _max_with_positions(check, x, sliding, **rest)


def _max_unpool(
    rank: int,
    x: Tensor,
    argmax: Tensor,
    ksize: Ints,
    strides: Ints,
    pads: Ints,
    output_shape: Ints,
    data_format: str,
) -> Tensor:
    if data_format[1] != "C" and output_shape:
        batch, *sizes, channels = _core.as_sizes(output_shape)
        output_shape = (batch, channels, *sizes)
    unpool = nn.max_unpool2d if rank == 2 else nn.max_unpool3d
    return unpool(x, argmax, ksize, None if strides == (0,) * rank else strides, pads, output_shape)


def _adaptive_max3d(x: Tensor, output_size: Any) -> Any:
    return AdaptiveMaxPooling(Check("AdaptiveMaxPool3D"), 3, output_size, True)(x)


def _im2col(x: Tensor, ksizes: Ints, strides: Ints, dilations: Ints, pads: Ints) -> Tensor:
    check = Check("Im2Col")
    return image_to_columns(check, x, geometry(check, 2, ksizes, strides, "pad", pads, dilations))


def _col2im(x: Tensor, output_size: Any, *, padding: Ints, **options: Any) -> Tensor:
    return nn.col2im(x, output_size, padding_value=padding, **options)


def _formatted(
    rank: int, function: Callable[..., Any], images: int = 1, *, is_told: bool = False
) -> Callable[..., Any]:
    """Let the first `images` inputs have either format. One that `is_told` gets the option too."""
    check = Check("An operator on images")

    def call(*inputs: Any, data_format: str, **options: Any) -> Any:
        if is_told:
            options["data_format"] = data_format
        is_last, rest = check.channels_last(data_format, rank), inputs[images:]
        return in_format(is_last, lambda *xs: function(*xs, *rest, **options), *inputs[:images])

    return call


_PADDING = {"pad_mode": "valid", "pad": 0}
_STEPS = {"stride": 1, "dilation": 1, "group": 1}
_POOL = {"kernel_size": 1, "strides": 1, "pad_mode": "valid"}

# fmt: off
for _rank, _format in _FORMATS.items():
    define(f"Conv{_rank}D", _formatted(_rank, partial(_conv, _rank), 2), "x weight",
           out_channel=..., kernel_size=..., mode=1, **_PADDING, **_STEPS, data_format=_format)
    _unpool = _formatted(_rank, partial(_max_unpool, _rank), 2, is_told=True)
    define(f"MaxUnpool{_rank}D", _unpool, "x argmax",
           ksize=..., strides=0, pads=0, output_shape=(), data_format=_format)
for _name in ("Conv2DTranspose", "Conv2DBackpropInput"):
    define(_name, _formatted(2, _conv2d_transpose, 2, is_told=True), "dout weight input_size",
           out_channel=..., kernel_size=..., **_PADDING, pad_list=None, mode=1, **_STEPS,
           data_format="NCHW")
define("Conv3DTranspose", _formatted(3, _conv3d_transpose, 2), "dout weight", in_channel=...,
       out_channel=..., kernel_size=..., mode=1, **_PADDING, **_STEPS, output_padding=0,
       data_format="NCDHW")
define("DepthwiseConv2dNative", _depthwise, "x weight",
       channel_multiplier=..., kernel_size=..., mode=3, **_PADDING, **_STEPS)

for _name in ("AvgPool", "MaxPool", "MaxPoolWithArgmax"):
    define(_name, _formatted(2, partial(_pool, _name), is_told=True), "x", **_POOL,
           data_format="NCHW")
define("AvgPool3D", _formatted(3, _avg_pool3d), "x", **_POOL, pad=0, ceil_mode=False,
       count_include_pad=True, divisor_override=0, data_format="NCDHW")
define("MaxPool3D", _formatted(3, _max_pool3d), "x", **_POOL, pad_list=0, ceil_mode=None,
       data_format="NCDHW")
define("MaxPool3DWithArgmax", _formatted(3, _max3d_with_positions), "x", ksize=..., strides=...,
       pads=..., dilation=(1, 1, 1), ceil_mode=False, data_format="NCDHW", argmax_type=int64)
define("MaxPoolWithArgmaxV2", _max2d_with_positions, "x", kernel_size=..., strides=None, pads=0,
       dilation=(1, 1), ceil_mode=False, argmax_type=int64)
# fmt: on

define("AdaptiveAvgPool2D", nn.adaptive_avg_pool2d, "input_x", output_size=...)
define("AdaptiveAvgPool3D", nn.adaptive_avg_pool3d, "x", output_size=...)
define(
    "AdaptiveMaxPool2D", partial(nn.adaptive_max_pool2d, return_indices=True), "x", output_size=...
)
define("AdaptiveMaxPool3D", _adaptive_max3d, "x output_size")
define("Col2Im", _col2im, "x output_size", kernel_size=..., dilation=1, padding=0, stride=1)
define("Im2Col", _im2col, "x", ksizes=..., strides=1, dilations=1, pads=0)
