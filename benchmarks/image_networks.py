"""ResNet-50, MobileNetV2 and a U-Net, written once over the layers that a framework supplies."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass(frozen=True)
class Layers:
    conv: Callable[..., Any]  # (inputs, outputs, size, stride, groups, has_bias), padded by half
    upsample: Callable[[int, int], Any]  # a transposed convolution of size and stride 2
    norm: Callable[[int], Any]
    relu: Callable[[], Any]
    relu6: Callable[[], Any]
    max_pool: Callable[[int, int, int], Any]  # (size, stride, padding)
    dense: Callable[[int, int], Any]
    sequence: Callable[..., Any]
    # A layer that calls function(x, *layers).
    custom: Callable[..., Any]
    concatenate: Callable[[Any, Any], Any]  # channels

    def normed(
        self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
    ) -> list[Any]:
        return [self.conv(inputs, outputs, size, stride, groups, False), self.norm(outputs)]

    def head(self, channels: int) -> Any:
        return self.custom(lambda x, dense: dense(x.mean((2, 3))), self.dense(channels, 1000))


def resnet50(kit: Layers) -> Any:
    layers = [*kit.normed(3, 64, 7, 2), kit.relu(), kit.max_pool(3, 2, 1)]
    inputs = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            body = kit.sequence(
                *kit.normed(inputs, width, 1), kit.relu(),
                *kit.normed(width, width, 3, stride), kit.relu(),
                *kit.normed(width, 4 * width, 1),
            )  # fmt: skip
            if block == 0:
                skip = kit.sequence(*kit.normed(inputs, 4 * width, 1, stride))
                layers.append(kit.custom(lambda x, f, g: f(x) + g(x), body, skip))
            else:
                layers.append(kit.custom(lambda x, f: f(x) + x, body))
            layers.append(kit.relu())
            inputs = 4 * width
    return kit.sequence(*layers, kit.head(inputs))


def mobilenet_v2(kit: Layers) -> Any:
    stages = (  # expansion, channels, blocks, first stride
        (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2),
        (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1),
    )  # fmt: skip
    layers = [*kit.normed(3, 32, 3, 2), kit.relu6()]
    inputs = 32
    for expansion, outputs, blocks, stride in stages:
        for block in range(blocks):
            wide = expansion * inputs
            body = kit.sequence(
                *([*kit.normed(inputs, wide, 1), kit.relu6()] if expansion > 1 else []),
                *kit.normed(wide, wide, 3, stride if block == 0 else 1, wide), kit.relu6(),
                *kit.normed(wide, outputs, 1),
            )  # fmt: skip
            layers.append(kit.custom(lambda x, f: f(x) + x, body) if block > 0 else body)
            inputs = outputs
    return kit.sequence(*layers, *kit.normed(inputs, 1280, 1), kit.relu6(), kit.head(1280))


def unet(kit: Layers) -> Any:
    def twice(inputs: int, outputs: int) -> list[Any]:
        first, second = kit.normed(inputs, outputs, 3), kit.normed(outputs, outputs, 3)
        return [*first, kit.relu(), *second, kit.relu()]

    widths = (32, 64, 128, 256, 512)
    inner: list[Any] = []
    for narrow, wide in reversed(list(pairwise(widths))):
        below = kit.sequence(
            kit.max_pool(2, 2, 0), *twice(narrow, wide), *inner, kit.upsample(wide, narrow)
        )
        inner = [kit.custom(lambda x, f: kit.concatenate(x, f(x)), below), *twice(wide, narrow)]
    return kit.sequence(*twice(3, widths[0]), *inner, kit.conv(widths[0], 2, 1, 1, 1, True))


NETWORKS = {"ResNet-50": resnet50, "MobileNetV2": mobilenet_v2, "U-Net": unet}
