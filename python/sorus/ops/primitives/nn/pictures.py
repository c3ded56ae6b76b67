"""The rarer classes for images. Those that come from TensorFlow have their channels last."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Operand, Tensor
from sorus.dtype import float32, float64
from sorus.ops._draws import Source
from sorus.ops.array._axes import counting
from sorus.ops.array.segments import finite_limits
from sorus.ops.math import sinc
from sorus.ops.nn._formats import in_format
from sorus.ops.nn._precision import widened
from sorus.ops.nn._window import spatial
from sorus.ops.nn.patches import Patches
from sorus.ops.primitives.base import Table
from sorus.ops.primitives.sampling import Seeded

__all__: list[str] = []
define = Table(globals())


def _to_hsv(rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    red, green, blue = _core.split(rgb, (1, 1, 1), -1)
    value = _core.max(rgb, -1, True)
    chroma = value - _core.min(rgb, -1, True)
    unit = _core.where(chroma == 0, 1, chroma)
    sixths = _core.where(value == green, (blue - red) / unit + 2, (red - green) / unit + 4)
    hue = _core.where(value == red, (green - blue) / unit, sixths) / 6 % 1
    return hue, _core.where(value > 0, chroma / _core.where(value > 0, value, 1), 0), value


def _to_rgb(hue: Tensor, saturation: Tensor, value: Tensor) -> Tensor:
    sixths = (hue * 6 + Tensor([5, 3, 1], hue.dtype)) % 6
    return value * (1 - saturation * _core.minimum(sixths, 4 - sixths).clamp(0, 1))


def _on_colours(name: str, inputs: str, formula: Callable[..., Tensor]) -> None:
    def function(image: Tensor, *settings: Operand) -> Tensor:
        check = Check(name)
        check.floats("image", image)
        check.exact_shape("image", image, *image.shape[:-1], 3)
        return widened(lambda x: formula(x, *settings).astype(x.dtype), image)

    define(name, function, inputs)


def _adjust_hue(rgb: Tensor, delta: Operand) -> Tensor:
    hue, saturation, value = _to_hsv(rgb)
    return _to_rgb(hue + delta, saturation, value)


def _adjust_saturation(rgb: Tensor, scale: Operand) -> Tensor:
    hue, saturation, value = _to_hsv(rgb)
    return _to_rgb(hue, (saturation * scale).clamp(0, 1), value)


def _resample(check: Check, images: Tensor, size: Any, weights: Callable[..., Tensor]) -> Tensor:
    """Multiply each spatial axis by the matrix `weights(which axis, old size, new size)`."""
    olds = check.shape("images", images, 4)[1:3]
    result = images.float()
    for i, new in enumerate(check.integers("size", _core.as_sizes(size), 2)):
        matrix = weights(i, check.integer("the images' size", olds[i], 1), new).float()
        result = _core.move_axis(
            _core.dense(_core.move_axis(result, i + 1, -1), matrix, None), -1, i + 1
        )
    return result


def _resize_area(images: Tensor, size: Any, align_corners: bool) -> Tensor:
    def weights(_: int, old: int, new: int) -> Tensor:
        step = (old - 1) / (new - 1) if align_corners and min(old, new) > 1 else old / new
        starts, pixels = counting(new).double()[:, None] * step, counting(old).double()
        ends = _core.where(pixels == old - 1, math.inf, pixels + 1)  # the edge repeats
        shared = _core.minimum(starts + step, ends) - _core.maximum(starts, pixels)
        return _core.relu(shared) / step

    return _resample(Check("ResizeArea"), images, size, weights)


def _cubic(b: float, c: float) -> Callable[[Tensor], Tensor]:
    """Mitchell and Netravali's family."""

    def kernel(x: Tensor) -> Tensor:
        near = ((12 - 9 * b - 6 * c) * x + 12 * b + 6 * c - 18) * x * x + 6 - 2 * b
        far = (((-b - 6 * c) * x + 6 * b + 30 * c) * x - 12 * b - 48 * c) * x + 8 * b + 24 * c
        return _core.where(x < 1, near, far) * (x < 2) / 6

    return kernel


def _lanczos(radius: int) -> Callable[[Tensor], Tensor]:
    return lambda x: sinc(x) * sinc(x / radius) * (x < radius)


# Weights by distance
_KERNELS: dict[str, Callable[[Tensor], Tensor]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": lambda x: _core.exp(-2 * x * x) * (x < 1.5),
    "box": lambda x: (_core.sign(0.5 - x) + 1) / 2,
    "triangle": lambda x: _core.relu(1 - x),
    "keyscubic": _cubic(0, 0.5),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
}


def _scale_and_translate(
    images: Tensor, size: Any, scale: Tensor, translation: Tensor, kernel_type: str, antialias: bool
) -> Tensor:
    check = Check("ScaleAndTranslate")
    kernel = _KERNELS[check.choice("kernel_type", kernel_type, _KERNELS)]
    check.exact_shape("scale", scale, 2)
    check.exact_shape("translation", translation, 2)
    factors = [check.positive("each scale", factor) for factor in scale.tolist()]

    def weights(i: int, old: int, new: int) -> Tensor:
        places = (counting(new).double()[:, None] + 0.5 - translation[i]) / factors[i]
        taps = kernel(abs(counting(old) + 0.5 - places) * (min(factors[i], 1) if antialias else 1))
        total = _core.sum(taps, 1, True)
        is_inside = (places >= 0) & (places <= old) & (total != 0)
        return taps * is_inside / _core.where(is_inside, total, 1)

    return _resample(check, images, size, weights)


def _glimpse(
    x: Tensor,
    size: Any,
    offsets: Tensor,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
) -> Tensor:
    """Cut out a window around each offset. Noise like the image's values fills what is outside."""
    check = Check("ExtractGlimpse")
    check.floats("x", x)
    batch, *sides, _ = check.shape("x", x, 4)
    check.exact_shape("offsets", offsets, batch, 2)
    noise = check.choice(
        "noise", noise, ("uniform",) if uniform_noise else ("uniform", "gaussian", "zero")
    )
    places = []
    for i, count in enumerate(check.integers("size", _core.as_sizes(size), 2)):
        centre = offsets[:, i] * (sides[i] if normalized else 1)
        centre = (centre + sides[i]) / 2 if centered else centre
        places.append((centre - count / 2).long()[:, None] + counting(count))
    rows, columns = places[0][:, :, None], places[1][:, None]
    held = rows.clamp(0, sides[0] - 1), columns.clamp(0, sides[1] - 1)
    window = x[counting(batch)[:, None, None], held[0], held[1]]
    values, filler = _core.stop_gradient(x).float(), _core.scalar(0, float32)
    if noise == "uniform":
        low, high = _core.min(values, (1, 2), True), _core.max(values, (1, 2), True)
        filler = low + (high - low) * _core.uniform(window.shape, float32)
    elif noise == "gaussian":
        mean, variance = _core.mean(values, (1, 2), True), _core.variance(values, (1, 2), True, 0)
        filler = mean + _core.sqrt(variance) * _core.normal(window.shape, float32)
    is_inside = (rows == held[0]) & (columns == held[1])
    return _core.where(is_inside[..., None], window, filler.astype(x.dtype))


def _distorted_box(
    source: Source,
    image_size: Tensor,
    bounding_boxes: Tensor,
    min_object_covered: Tensor,
    aspect_ratio_range: Any,
    area_range: Any,
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw a crop that covers enough of some box, or else give the whole image."""
    check = Check("SampleDistortedBoundingBoxV2")
    check.exact_shape("image_size", image_size, 3)
    image = Tensor(check.integers("image_size", image_size.tolist(), 3)[:2], float64)
    check.exact_shape("bounding_boxes", bounding_boxes, "batch", "boxes", 4)
    if bounding_boxes.size == 0 and not use_image_if_no_bounding_boxes:
        fix = "give one, or pass use_image_if_no_bounding_boxes=True."
        raise check.shape_refusal("bounding_boxes", bounding_boxes, "a box", fix)
    whole = Tensor([[0, 0, 1, 1]], float64)
    boxes = bounding_boxes.double().reshape(-1, 4) if bounding_boxes.size else whole
    attempts = check.integer("max_attempts", max_attempts, 1)

    def between(name: str, limits: Any) -> Tensor:
        if len(check.numbers(name, limits)) != 2 or not 0 < limits[0] <= limits[1]:
            raise check.refusal(ValueError, name, limits, "two rising numbers above 0")
        shares: Tensor = (
            _core.uniform((attempts, 1), float64, source) * (limits[1] - limits[0]) + limits[0]
        )
        return shares

    area = between("area_range", area_range) * image.prod()
    ratio = between("aspect_ratio_range", aspect_ratio_range)
    sizes = _core.round(_core.concat([area / ratio, area * ratio], 1).sqrt())
    starts = (_core.uniform((attempts, 2), float64, source) * (image - sizes + 1)).floor()
    crops = _core.concat([starts / image, (starts + sizes) / image], 1)
    spans = _core.minimum(crops[:, None, 2:], boxes[:, 2:]) - _core.maximum(
        crops[:, None, :2], boxes[:, :2]
    )
    needed = (boxes[:, 2:] - boxes[:, :2]).prod(-1) * min_object_covered
    fits = (_core.relu(spans).prod(-1) >= needed).any(1) & ((sizes >= 1) & (sizes <= image)).all(1)
    crop = _core.concat([crops[fits], whole], 0)[0]
    begin, end = (
        _core.round(corner * image).astype(image_size.dtype) for corner in (crop[:2], crop[2:])
    )
    return _core.pad(begin, 0, 1, 0), _core.pad(end - begin, 0, 1, -1), crop.float()[None, None]


def _dilate(
    x: Tensor, filter: Tensor, stride: Ints, dilation: Ints, pad_mode: str, data_format: str
) -> Any:
    """The maximum over each window of the image plus the filter."""
    check = Check("Dilation2D")

    def dilate(x: Tensor, filters: Tensor) -> Tensor:
        channels = check.shape("x", x, 4)[1]
        kernel = check.exact_shape("filter", filters[0], channels, "height", "width")[1:]
        patches = Patches(check, 2, kernel, spatial(stride, 2), spatial(dilation, 2), pad_mode)
        windows = patches.windows(x, -math.inf if x.is_floating_point() else finite_limits(x)[0])
        return _core.max(windows + _core.flatten(filters[0], 1, 2).T[:, :, None, None], 1)

    check.shape("filter", filter, 3)
    return in_format(check.channels_last(data_format), dilate, x, filter[None])


def _image_patches(x: Tensor, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Tensor:
    ksizes, strides, rates = (spatial(sizes, 2) for sizes in (ksizes, strides, rates))
    return Patches(Check("ExtractImagePatches"), 2, ksizes, strides, rates, padding)(x)


def _volume_patches(x: Tensor, kernel_size: Ints, strides: Ints, padding: str) -> Tensor:
    kernel_size, strides = spatial(kernel_size, 3), spatial(strides, 3)
    return Patches(Check("ExtractVolumePatches"), 3, kernel_size, strides, 1, padding)(x)


_on_colours("AdjustHue", "image delta", _adjust_hue)
_on_colours("AdjustSaturation", "image scale", _adjust_saturation)
_on_colours("HSVToRGB", "x", lambda hsv: _to_rgb(*_core.split(hsv, (1, 1, 1), -1)))
_on_colours("RGBToHSV", "images", lambda rgb: _core.concat(_to_hsv(rgb), -1))

# fmt: off
define("Dilation2D", _dilate, "x filter", stride=..., dilation=...,
       pad_mode="SAME", data_format="NCHW")
define("ExtractGlimpse", _glimpse, "x size offsets",
       centered=True, normalized=True, uniform_noise=True, noise="uniform")
define("ExtractImagePatches", _image_patches, "input_x",
       ksizes=..., strides=..., rates=..., padding="VALID")
define("ExtractVolumePatches", _volume_patches, "input_x",
       kernel_size=..., strides=..., padding=...)
define("ResizeArea", _resize_area, "images size", align_corners=False)
define("ScaleAndTranslate", _scale_and_translate, "images size scale translation",
       kernel_type="lanczos3", antialias=True)
Table(globals(), Seeded)(
    "SampleDistortedBoundingBoxV2", _distorted_box, "image_size bounding_boxes min_object_covered",
    seed=0, seed2=0, aspect_ratio_range=(0.75, 1.33), area_range=(0.05, 1.0), max_attempts=100,
    use_image_if_no_bounding_boxes=False,
)
# fmt: on
