"""Pooling layers. The stride is 1 unless it is given, whatever the kernel's size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.nn.cell import Cell
from sorus.ops.nn import adaptive, pool
from sorus.ops.nn._formats import in_format
from sorus.ops.nn._window import Geometry, geometry
from sorus.ops.nn.adaptive import AdaptiveAveragePooling, AdaptiveMaxPooling, OutputSize
from sorus.ops.nn.pool import AveragePooling, MaxPooling


class _Pool(Cell):
    _rank: ClassVar[int]

    def _set_geometry(
        self,
        kernel_size: Ints,
        stride: Ints,
        pad_mode: str,
        padding: Ints,
        dilation: Ints,
        data_format: str,
    ) -> tuple[Check, Geometry]:
        check = Check(type(self).__name__)
        sliding = geometry(check, self._rank, kernel_size, stride, pad_mode, padding, dilation)
        self._is_channels_last = check.channels_last(data_format)
        self.format = data_format
        self.pad_mode = sliding.pad_mode.upper()
        self.kernel_size = (1, *sliding.size) if self._rank == 1 else kernel_size
        self.stride = (1, *sliding.stride) if self._rank == 1 else stride
        return check, sliding

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        checked = self._set_geometry(kernel_size, stride, pad_mode, padding, dilation, data_format)
        self._pooling = MaxPooling(*checked, ceil_mode, return_indices)
        self.return_indices = return_indices

    def construct(self, x: Tensor) -> Any:
        if self._is_channels_last:
            return in_format(True, self._pooling, x)
        if self.return_indices or getattr(x, "ndim", None) != self._rank + 2:
            return self._pooling(x)
        return _core.max_pool(x, self._pooling.window)


class MaxPool1d(_MaxPool):
    """The maximum of each window over the last axis."""

    _rank = 1


class MaxPool2d(_MaxPool):
    """The maximum of each window over the last two axes."""

    _rank = 2


class MaxPool3d(_MaxPool):
    """The maximum of each window over the last three axes."""

    _rank = 3


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        check, sliding = self._set_geometry(kernel_size, stride, pad_mode, padding, 1, data_format)
        # MindSpore counts the padding of "same" only in three dimensions or with `ceil_mode`.
        if (self._rank == 3 or ceil_mode) and sliding.pad_mode == "same" and count_include_pad:
            divisor_override = divisor_override or math.prod(sliding.size)
        self._pooling = AveragePooling(
            check, sliding, ceil_mode, count_include_pad, divisor_override
        )

    def construct(self, x: Tensor) -> Any:
        pooling = self._pooling
        if self._is_channels_last:
            return in_format(True, pooling, x)
        if pooling.divisor or getattr(x, "ndim", None) != self._rank + 2:
            return pooling(x)
        return _core.avg_pool(x, pooling.window, pooling.count_padding)


class AvgPool1d(_AvgPool):
    """The mean of each window over the last axis."""

    _rank = 1


class AvgPool2d(_AvgPool):
    """The mean of each window over the last two axes."""

    _rank = 2


class AvgPool3d(_AvgPool):
    """The mean of each window over the last three axes."""

    _rank = 3


class _AdaptiveAvgPool(Cell):
    _rank: ClassVar[int]

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size
        self._pooling = AdaptiveAveragePooling(Check(type(self).__name__), self._rank, output_size)

    def construct(self, input: Tensor) -> Tensor:
        return self._pooling(input)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Averages the last axis to `output_size`."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Averages the last two axes to `output_size`, in which None keeps a size."""

    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Averages the last three axes to `output_size`, in which None keeps a size."""

    _rank = 3


class _AdaptiveMaxPool(Cell):
    _rank: ClassVar[int]

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices
        self._pooling = AdaptiveMaxPooling(
            Check(self.cls_name), self._rank, output_size, return_indices
        )

    def construct(self, input: Tensor) -> Any:
        return self._pooling(input)


class _LPPool(Cell):
    _function: Callable[..., Tensor]

    def __init__(
        self,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode

    def construct(self, x: Tensor) -> Tensor:
        return self._function(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _MaxUnpool(Cell):
    _function: Callable[..., Tensor]

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding

    def construct(self, x: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        return self._function(x, indices, self.kernel_size, self.stride, self.padding, output_size)


def _layer(name: str, base: type[Cell], function: Callable[..., Any]) -> type[Any]:
    members = {
        "__module__": __name__,
        "__doc__": f"Applies `ops.{function.__name__}`.",
        "_function": staticmethod(function),
        "_rank": int(name[-2]),
    }
    return type(name, (base,), members)


AdaptiveMaxPool1d = _layer("AdaptiveMaxPool1d", _AdaptiveMaxPool, adaptive.adaptive_max_pool1d)
AdaptiveMaxPool2d = _layer("AdaptiveMaxPool2d", _AdaptiveMaxPool, adaptive.adaptive_max_pool2d)
AdaptiveMaxPool3d = _layer("AdaptiveMaxPool3d", _AdaptiveMaxPool, adaptive.adaptive_max_pool3d)
LPPool1d = _layer("LPPool1d", _LPPool, pool.lp_pool1d)
LPPool2d = _layer("LPPool2d", _LPPool, pool.lp_pool2d)
MaxUnpool1d = _layer("MaxUnpool1d", _MaxUnpool, pool.max_unpool1d)
MaxUnpool2d = _layer("MaxUnpool2d", _MaxUnpool, pool.max_unpool2d)
MaxUnpool3d = _layer("MaxUnpool3d", _MaxUnpool, pool.max_unpool3d)
