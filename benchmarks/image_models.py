"""Time image networks on the CPU beside PyTorch: a training step, and inference on one image.

Each mode has a process of its own, and they take turns, so that a noisy machine slows all alike.
Run it with Sorus's Python. A ratio is PyTorch's best time over the row's.
"""

import argparse
import contextlib
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from compare import duration, print_table
from image_networks import NETWORKS, Layers
from timing import RATE, Array, Work

TASKS = ("training", "inference")
MODES = {"Sorus": ("eager", "jit"), "PyTorch": ("eager", "channels-last")}
MOMENTUM = 0.9
CALLS_TO_COMPILE = 3
SETTLE_SECONDS = 0.05  # for which idle threads may spin


def sorus_work(network: str, mode: str, images: Array, labels: Array | None) -> Work:
    import sorus as ms
    from sorus import nn, ops

    class Custom(nn.Cell):
        def __init__(self, function: Callable[..., Any], *layers: nn.Cell) -> None:
            super().__init__()
            self.function, self.layers = function, nn.CellList(list(layers))

        def construct(self, x: ms.Tensor) -> Any:
            return self.function(x, *self.layers)

    ms.set_device("CPU")
    kit = Layers(
        conv=lambda inputs, outputs, size, stride, groups, has_bias: nn.Conv2d(
            inputs, outputs, size, stride, "pad", size // 2, group=groups, has_bias=has_bias
        ),
        upsample=lambda inputs, outputs: nn.Conv2dTranspose(inputs, outputs, 2, 2, has_bias=True),
        norm=nn.BatchNorm2d,
        relu=nn.ReLU,
        relu6=nn.ReLU6,
        max_pool=lambda size, stride, padding: nn.MaxPool2d(size, stride, "pad", padding),
        dense=nn.Dense,
        sequence=nn.SequentialCell,
        custom=Custom,
        concatenate=lambda a, b: ops.cat((a, b), 1),
    )
    net = NETWORKS[network](kit).set_train(labels is not None)
    optimizer = None if labels is None else nn.Momentum(net.trainable_params(), RATE, MOMENTUM)
    differentiate = ms.value_and_grad(
        lambda x, y: ops.cross_entropy(net(x), y), None, net.trainable_params()
    )

    def step(x: ms.Tensor, y: ms.Tensor | None) -> Any:
        if optimizer is None:
            return net(x)
        loss, gradients = differentiate(x, y)
        optimizer(gradients)
        return loss

    arguments = ms.Tensor(images), None if labels is None else ms.Tensor(labels)
    run = ms.jit(step) if mode == "jit" else step
    return lambda: run(*arguments).asnumpy()


def torch_work(network: str, mode: str, images: Array, labels: Array | None) -> Work:
    import torch
    from torch import nn

    class Custom(nn.Module):
        def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
            super().__init__()
            self.function, self.layers = function, nn.ModuleList(layers)

        def forward(self, x: Any) -> Any:
            return self.function(x, *self.layers)

    kit = Layers(
        conv=lambda inputs, outputs, size, stride, groups, has_bias: nn.Conv2d(
            inputs, outputs, size, stride, size // 2, groups=groups, bias=has_bias
        ),
        upsample=lambda inputs, outputs: nn.ConvTranspose2d(inputs, outputs, 2, 2),
        norm=nn.BatchNorm2d,
        relu=lambda: nn.ReLU(inplace=True),
        relu6=lambda: nn.ReLU6(inplace=True),
        max_pool=nn.MaxPool2d,
        dense=nn.Linear,
        sequence=nn.Sequential,
        custom=Custom,
        concatenate=lambda a, b: torch.cat((a, b), 1),
    )
    layout = torch.contiguous_format if mode == "eager" else torch.channels_last
    net = NETWORKS[network](kit).to(memory_format=layout).train(labels is not None)
    x = torch.tensor(images).to(memory_format=layout)
    if mode == "compiled":
        net = torch.compile(net)
    if labels is None:
        return torch.inference_mode()(lambda: net(x))  # type: ignore[no-any-return]
    y = torch.tensor(labels)
    optimizer = torch.optim.SGD(net.parameters(), RATE, MOMENTUM, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()

    return step


def serve(options: argparse.Namespace) -> None:
    """For each line of input, take one turn, and print the peak memory and each call's seconds."""
    framework, mode, network, task = options.serve
    rng = np.random.default_rng(0)
    batch, side = options.batch if task == "training" else 1, options.pixels
    images = rng.standard_normal((batch, 3, side, side), np.float32)
    labels = rng.integers(2, size=(batch, side, side) if network == "U-Net" else batch)
    prepare = sorus_work if framework == "Sorus" else torch_work
    work = prepare(network, mode, images, labels if task == "training" else None)
    for turn, _ in enumerate(sys.stdin):
        for _ in range(CALLS_TO_COMPILE if turn == 0 and mode == "jit" else 0):
            work()
        marks = [time.perf_counter()]
        while len(marks) < 2 or marks[-1] < marks[0] + options.seconds:
            work()
            marks.append(time.perf_counter())
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, *np.diff(marks), flush=True)


@dataclass
class Worker:
    framework: str
    mode: str
    process: subprocess.Popen[str]
    seconds: list[float] = field(default_factory=list)
    peak_kib: float = 0

    def take_turn(self, counts: bool) -> None:
        assert self.process.stdout
        print(file=self.process.stdin, flush=True)
        report = self.process.stdout.readline()
        if not report:
            sys.exit(f"{self.framework} failed in the mode '{self.mode}'.")
        self.peak_kib, *seconds = map(float, report.split())
        self.seconds += seconds if counts else []
        time.sleep(SETTLE_SECONDS)


def measure(network: str, task: str, options: argparse.Namespace) -> list[list[str]]:
    modes = [("Sorus", mode, sys.executable) for mode in MODES["Sorus"]]
    if options.torch:
        wanted = (*MODES["PyTorch"], *["compiled"] * options.compile)
        modes += [("PyTorch", mode, options.torch) for mode in wanted]
    with contextlib.ExitStack() as stack:
        workers = []
        for framework, mode, python in modes:
            command = [python, __file__, *sys.argv[1:], "--serve", framework, mode, network, task]
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            workers.append(Worker(framework, mode, stack.enter_context(process)))
        for turn in range(1 + options.turns):  # the first warms up
            for worker in workers:
                worker.take_turn(counts=turn > 0)

    medians = [statistics.median(worker.seconds) for worker in workers]
    best = min(medians[len(MODES["Sorus"]) :], default=None)
    return [
        [network, task, f"{worker.framework}, {worker.mode}", duration(median),
         f"{best / median:.2f}" if best else "", f"{worker.peak_kib / 1024:.0f}"]
        for worker, median in zip(workers, medians, strict=True)
    ]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="PyTorch's")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--batch", type=int, default=8, help="images in a training step")
    parser.add_argument("--pixels", type=int, default=224, help="a multiple of 16")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="the least length of a turn")
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options)
        return
    cases = [(network, task) for network in options.networks for task in options.tasks]
    rows = [row for case in cases for row in measure(*case, options)]
    print_table(["Network", "Task", "Mode", "Median", "Ratio", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
