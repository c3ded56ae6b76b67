"""The cases in PyTorch's eager mode, with each of its options for speed."""

import itertools
from collections.abc import Callable

import timing
import torch
from torch import nn


def layers(network: str) -> list[nn.Module]:
    stack: list[nn.Module] = []
    if network == "lenet":
        for inputs, outputs in ((1, 6), (6, 16)):
            stack += [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]
        stack.append(nn.Flatten())
    first, second, third = (400, 120, 84) if network == "lenet" else (784, 512, 512)
    stack += [nn.Linear(first, second), nn.ReLU(), nn.Linear(second, third), nn.ReLU()]
    return [*stack, nn.Linear(third, 10)]


def training_step(network: str, mode: str) -> Callable[[], float]:
    layout = torch.channels_last if mode == "channels last" else torch.preserve_format
    model = nn.Sequential(*layers(network)).to(memory_format=layout)
    optimizer = torch.optim.SGD(
        model.parameters(), timing.RATE, timing.MOMENTUM[network], fused=mode != "plain"
    )
    data = itertools.cycle(
        (torch.tensor(x).to(memory_format=layout), torch.tensor(y))
        for x, y in timing.batches(network)
    )

    def step() -> float:
        x, y = next(data)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


variants = [*itertools.product(timing.BATCH_SHAPES, ("plain", "fused")), ("lenet", "channels last")]
timing.report({f"{n} step/{mode}": training_step(n, mode) for n, mode in variants}, torch.ones(16))
