"""The cases in MindSpore's API."""

import itertools
from collections.abc import Callable

import mindspore as ms
import timing
from mindspore import nn


def layers(network: str) -> list[nn.Cell]:
    stack: list[nn.Cell] = []
    if network == "lenet":
        for inputs, outputs in ((1, 6), (6, 16)):
            convolution = nn.Conv2d(inputs, outputs, 5, pad_mode="valid", has_bias=True)
            stack += [convolution, nn.ReLU(), nn.MaxPool2d(2, 2)]
        stack.append(nn.Flatten())
    first, second, third = (400, 120, 84) if network == "lenet" else (784, 512, 512)
    stack += [nn.Dense(first, second), nn.ReLU(), nn.Dense(second, third), nn.ReLU()]
    return [*stack, nn.Dense(third, 10)]


def training_step(network: str) -> Callable[[], float]:
    model = nn.SequentialCell(layers(network)).set_train()
    optimizer = nn.SGD(model.trainable_params(), timing.RATE, timing.MOMENTUM[network])
    criterion = nn.CrossEntropyLoss()
    differentiate = ms.value_and_grad(
        lambda x, y: criterion(model(x), y), None, optimizer.parameters
    )
    data = itertools.cycle(
        (ms.Tensor(x), ms.Tensor(y, ms.int32)) for x, y in timing.batches(network)
    )

    def step() -> float:
        loss, gradients = differentiate(*next(data))
        optimizer(gradients)
        return float(loss)

    return step


timing.report(
    {f"{name} step": training_step(name) for name in timing.BATCH_SHAPES}, ms.ops.ones(16)
)
