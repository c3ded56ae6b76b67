"""Time a ViT and a decoder in Sorus and in PyTorch: a training step, and inference on one sample.

    python benchmarks/transformer_models.py --torch peers/bin/python

The ViT is ViT-S/16 on 224 pixels. The decoder has half as many of the same layers, a causal mask,
1,024 positions and 8,192 words. Training is with AdamW and without dropout, which on a CPU would
cost PyTorch its fused attention. Each side has its own process, and they take turns.
"""

import argparse
import contextlib
import json
import math
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Step = Callable[[], float]

WIDTH, HEADS, PATCH, RATE = 384, 6, 16, 1e-4
DEPTH = WIDTH // HEADS
CALLS_TO_COMPILE = 3
SIDES = {"PyTorch": "torch", "Sorus, eager": "eager", "Sorus, jit": "jit"}


@dataclass(frozen=True)
class Model:
    layers: int
    length: int
    classes: int
    batch: int  # in training
    is_decoder: bool

    def data(self, trains: bool) -> tuple[Any, Any]:
        rng, batch = np.random.default_rng(0), self.batch if trains else 1
        if self.is_decoder:
            words = rng.integers(self.classes, size=(batch, self.length + 1))
            return words[:, :-1].copy(), words[:, 1:].flatten()
        side = PATCH * math.isqrt(self.length)
        images = rng.standard_normal((batch, 3, side, side), np.float32)
        return images, rng.integers(self.classes, size=batch)


MODELS = {"vit": Model(12, 197, 1000, 4, False), "decoder": Model(6, 1024, 8192, 2, True)}


def in_sorus(model: Model, trains: bool, by_hand: bool, compiles: bool) -> Step:
    import sorus as ms
    from sorus import nn, ops

    mask = ms.Tensor(np.tri(model.length) == 0) if model.is_decoder else None

    class Attention(nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            self.qkv, self.out = nn.Dense(WIDTH, 3 * WIDTH), nn.Dense(WIDTH, WIDTH)

        def construct(self, x: Any, *_: Any) -> Any:
            q, k, v = self.qkv(x).reshape(len(x), -1, 3, HEADS, DEPTH).permute(2, 0, 3, 1, 4)
            scores = q @ k.swapaxes(2, 3) / math.sqrt(DEPTH)
            if mask is not None:
                scores = scores.masked_fill(mask, -math.inf)
            return (self.out((ops.softmax(scores, -1) @ v).swapaxes(1, 2).reshape(x.shape)),)

    def layer() -> Any:
        made: Any = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True
        )
        if by_hand:
            made.self_attn = Attention()
        return made

    class Network(nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            self.embed: nn.Cell
            if model.is_decoder:
                self.embed = nn.Embedding(model.classes, WIDTH)
            else:
                self.embed = nn.Conv2d(3, WIDTH, PATCH, PATCH, "valid", has_bias=True)
                self.token = ms.Parameter(ops.zeros((1, 1, WIDTH)))
            self.positions = ms.Parameter(ops.randn(model.length, WIDTH))
            self.layers = nn.CellList([layer() for _ in range(model.layers)])
            self.norm, self.head = nn.LayerNorm((WIDTH,)), nn.Dense(WIDTH, model.classes)

        def construct(self, x: Any) -> Any:
            x = self.embed(x)
            if not model.is_decoder:
                token = self.token.broadcast_to((len(x), 1, WIDTH))
                x = ops.cat([token, x.reshape(len(x), WIDTH, -1).swapaxes(1, 2)], 1)
            x = x + self.positions
            for block in self.layers:
                x = block(x, mask)
            return self.head(self.norm(x.reshape(-1, WIDTH) if model.is_decoder else x[:, 0]))

    network = Network().set_train(trains)
    inputs, labels = map(ms.Tensor, model.data(trains))
    if trains:
        optimizer = nn.AdamWeightDecay(network.trainable_params(), RATE, weight_decay=0.01)
        differentiate = ms.value_and_grad(
            lambda x: ops.cross_entropy(network(x), labels), None, optimizer.parameters
        )

    def step(x: Any) -> Any:
        if not trains:
            return network(x)
        loss, gradients = differentiate(x)
        optimizer(gradients)
        return loss

    run = ms.jit(step) if compiles else step
    return lambda: float(run(inputs).asnumpy().flat[0])


def in_torch(model: Model, trains: bool, by_hand: bool) -> Step:
    import torch
    from torch import nn
    from torch.nn import functional

    mask = torch.from_numpy(np.tri(model.length) == 0)

    def attend(q: Any, k: Any, v: Any) -> Any:
        if not by_hand:
            return functional.scaled_dot_product_attention(q, k, v, is_causal=model.is_decoder)
        scores = q @ k.transpose(2, 3) / math.sqrt(DEPTH)
        return (scores.masked_fill(mask, -math.inf) if model.is_decoder else scores).softmax(-1) @ v

    def layer() -> Any:
        return nn.ModuleList([
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)),
            nn.Linear(WIDTH, WIDTH),
            nn.Sequential(
                nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(),
                nn.Linear(4 * WIDTH, WIDTH),
            ),
        ])  # fmt: skip

    if model.is_decoder:
        embed = nn.Embedding(model.classes, WIDTH)
    else:
        embed = nn.Conv2d(3, WIDTH, PATCH, PATCH)
    token = nn.Parameter(torch.zeros(1, 1, WIDTH))
    positions = nn.Parameter(torch.randn(model.length, WIDTH))
    layers = [layer() for _ in range(model.layers)]
    head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, model.classes))

    def network(x: Any) -> Any:
        x = embed(x)
        if not model.is_decoder:
            x = torch.cat([token.expand(len(x), 1, WIDTH), x.flatten(2).transpose(1, 2)], 1)
        x = x + positions
        for qkv, out, feed_forward in layers:
            q, k, v = qkv(x).reshape(len(x), -1, 3, HEADS, DEPTH).permute(2, 0, 3, 1, 4)
            x = x + out(attend(q, k, v).transpose(1, 2).reshape(x.shape))
            x = x + feed_forward(x)
        return head(x.reshape(-1, WIDTH) if model.is_decoder else x[:, 0])

    inputs, labels = map(torch.from_numpy, model.data(trains))
    weights = [token, positions, *nn.ModuleList([embed, *layers, head]).parameters()]
    optimizer = torch.optim.AdamW(weights, RATE, fused=True) if trains else None

    def step() -> float:
        if optimizer is None:
            with torch.inference_mode():
                return float(network(inputs)[0, 0])
        optimizer.zero_grad()
        loss = functional.cross_entropy(network(inputs), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def serve(name: str, task: str, attention: str, side: str) -> None:
    """Answer each line of the input with the times of steps that fill that many seconds."""
    settings = MODELS[name], task == "training", attention == "by-hand"
    step = in_torch(*settings) if side == "torch" else in_sorus(*settings, side == "jit")
    for _ in range(CALLS_TO_COMPILE if side == "jit" else 0):
        step()
    for line in sys.stdin:
        times: list[float] = []
        while not times or sum(times) < float(line):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps([times, peak]), flush=True)


def measure(name: str, task: str, options: argparse.Namespace) -> list[tuple[float, float]]:
    """Return each side's median seconds and peak MiB."""
    times: dict[str, list[float]] = {side: [] for side in SIDES.values()}
    peaks = {}
    with contextlib.ExitStack() as stack:
        workers = {}
        for side in times:
            command = [options.torch if side == "torch" else sys.executable, __file__]
            command += ["--serve", name, task, options.attention, side]
            workers[side] = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
        for turn in range(-1, options.turns):  # the first warms up
            for side, worker in workers.items():
                assert worker.stdout
                print(options.seconds, file=worker.stdin, flush=True)
                if not (answer := worker.stdout.readline()):
                    raise SystemExit(f"The side '{side}' failed; its error is above.")
                steps, peaks[side] = json.loads(answer)
                times[side] += steps if turn >= 0 else []
                time.sleep(0.1)  # until its threads no longer spin
    return [(statistics.median(times[side]), peaks[side]) for side in times]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    tasks = ["training", "inference"]
    parser.add_argument("--torch", default=sys.executable, metavar="PYTHON", help="PyTorch's")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument(
        "--attention",
        choices=["built-in", "by-hand"],
        default="built-in",
        help="each framework's own, or written out with products and a softmax on both sides",
    )
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of one turn")
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(*options.serve)
        return

    print("| Model | Task | Side | ms | Ratio to PyTorch | Peak MiB |\n" + "|---" * 6 + "|")
    for name in options.models:
        for task in options.tasks:
            results = measure(name, task, options)
            for title, (seconds, peak) in zip(SIDES, results, strict=True):
                figures = f"{seconds * 1e3:.1f} | {results[0][0] / seconds:.2f} | {peak:.0f}"
                print(f"| {name} | {task} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
