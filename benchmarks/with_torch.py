"""The cases in PyTorch's eager mode, with each of its options for speed."""

import itertools
from functools import partial

import timing
import torch
from torch import nn

KERNELS = {
    "copy": lambda x, y, row: x.clone(),
    "relu": lambda x, y, row: torch.relu(x),
    "tanh": lambda x, y, row: torch.tanh(x),
    "add": lambda x, y, row: x + y,
    "add a row": lambda x, y, row: x + row,
    "add in bfloat16": lambda x, y, row: x + y,
    "sum": lambda x, y, row: x.sum(),
    "sum each row": lambda x, y, row: x.sum(1),
    "sum each column": lambda x, y, row: x.sum(0),
    "softmax": lambda x, y, row: torch.softmax(x, 1),
}
DEVICE = {"CPU": "cpu", "GPU": "cuda"}[timing.options().device]


def layers(network: str) -> list[nn.Module]:
    stack: list[nn.Module] = []
    if network == "lenet":
        for inputs, outputs in itertools.pairwise(timing.CHANNELS):
            stack += [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]
        stack.append(nn.Flatten())
    for inputs, outputs in itertools.pairwise(timing.WIDTHS[network]):
        stack += [nn.Linear(inputs, outputs), nn.ReLU()]
    return stack[:-1]


def training_step(network: str, mode: str) -> timing.Work:
    layout = torch.channels_last if mode == "channels last" else torch.preserve_format
    model = nn.Sequential(*layers(network)).to(DEVICE, memory_format=layout)
    optimizer = torch.optim.SGD(
        model.parameters(), timing.RATE, timing.MOMENTUM[network], fused=mode != "plain" or None
    )
    data = itertools.cycle(
        [
            (torch.tensor(x).to(DEVICE, memory_format=layout), torch.tensor(y, device=DEVICE))
            for x, y in timing.batches(network)
        ]
    )

    def step() -> float:
        x, y = next(data)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def small_add() -> timing.Work:
    x = torch.ones(16, device=DEVICE)
    return lambda: x + x


def kernel(name: str) -> timing.Work:
    x = torch.tensor(timing.matrix(), device=DEVICE)
    x = x.bfloat16() if "bfloat16" in name else x
    return partial(KERNELS[name], x, -x, -x[0])


torch.empty(1, device=DEVICE)  # fails, before any case, if this PyTorch cannot use the device
torch.backends.cuda.matmul.allow_tf32 = timing.MATMUL_ALLOWS_TF32
torch.backends.cudnn.allow_tf32 = timing.CONV_ALLOWS_TF32
torch.backends.cudnn.benchmark = True
variants = [*itertools.product(timing.BATCH_SHAPES, ("plain", "fused")), ("lenet", "channels last")]
timing.report(
    {
        **{f"{name} step/{mode}": partial(training_step, name, mode) for name, mode in variants},
        "add 16 elements": small_add,
        **{name: partial(kernel, name) for name in KERNELS},
    },
    finish=lambda result: getattr(torch, DEVICE).synchronize(),
)
