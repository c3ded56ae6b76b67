"""The cases in MindSpore's API."""

import itertools
from functools import partial

import mindspore as ms
import timing
from mindspore import nn, ops

KERNELS = {
    "copy": lambda x, y, row: x.copy(),
    "relu": lambda x, y, row: ops.relu(x),
    "tanh": lambda x, y, row: ops.tanh(x),
    "add": lambda x, y, row: x + y,
    "add a row": lambda x, y, row: x + row,
    "add in bfloat16": lambda x, y, row: x + y,
    "sum": lambda x, y, row: x.sum(),
    "sum each row": lambda x, y, row: x.sum(1),
    "sum each column": lambda x, y, row: x.sum(0),
    "softmax": lambda x, y, row: ops.softmax(x, 1),
}
DEVICE = timing.options().device


def layers(network: str) -> list[nn.Cell]:
    stack: list[nn.Cell] = []
    if network == "lenet":
        for inputs, outputs in itertools.pairwise(timing.CHANNELS):
            convolution = nn.Conv2d(inputs, outputs, 5, pad_mode="valid", has_bias=True)
            stack += [convolution, nn.ReLU(), nn.MaxPool2d(2, 2)]
        stack.append(nn.Flatten())
    for inputs, outputs in itertools.pairwise(timing.WIDTHS[network]):
        stack += [nn.Dense(inputs, outputs), nn.ReLU()]
    return stack[:-1]


def training_step(network: str) -> timing.Work:
    model = nn.SequentialCell(layers(network)).set_train()
    optimizer = nn.SGD(model.trainable_params(), timing.RATE, timing.MOMENTUM[network])
    criterion = nn.CrossEntropyLoss()
    differentiate = ms.value_and_grad(
        lambda x, y: criterion(model(x), y), None, optimizer.parameters
    )
    data = itertools.cycle(
        [
            (ms.Tensor(x, device=DEVICE), ms.Tensor(y, ms.int32, device=DEVICE))
            for x, y in timing.batches(network)
        ]
    )

    def step() -> float:
        loss, gradients = differentiate(*next(data))
        optimizer(gradients)
        return float(loss)

    return step


def small_add() -> timing.Work:
    x = ops.ones(16)
    return lambda: x + x


def kernel(name: str) -> timing.Work:
    x = ms.Tensor(timing.matrix(), device=DEVICE)
    x = x.astype(ms.bfloat16) if "bfloat16" in name else x
    return partial(KERNELS[name], x, -x, -x[0])


ms.set_device(DEVICE)
ms.device_context.gpu.op_precision.matmul_allow_tf32(timing.MATMUL_ALLOWS_TF32)
ms.device_context.gpu.op_precision.conv_allow_tf32(timing.CONV_ALLOWS_TF32)
timing.report(
    {
        **{f"{name} step": partial(training_step, name) for name in timing.BATCH_SHAPES},
        "add 16 elements": small_add,
        **{name: partial(kernel, name) for name in KERNELS},
    },
    finish=lambda result: ms.runtime.synchronize(),
)
