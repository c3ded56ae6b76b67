"""Show how a compiled step's costs grow with the batch and with the number of layers."""

import argparse
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import sorus as ms
from sorus import nn, ops, runtime
from sorus.compiler import explain

WIDTH = 256


class Block(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.SequentialCell(
            nn.LayerNorm((WIDTH,)), nn.Dense(WIDTH, WIDTH), nn.GELU(), nn.Dropout(p=0.1)
        )

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return x + self.body(x)


def costs(layers: int, batch: int) -> tuple[float, float, float]:
    """Return the milliseconds of a step and of compiling it, and the peak of tensors' MiB."""
    ms.set_device("CPU")
    net = nn.SequentialCell([Block() for _ in range(layers)]).set_train()
    optimizer = nn.Adam(net.trainable_params(), 1e-5)
    differentiate = ms.value_and_grad(lambda x: net(x).square().mean(), None, optimizer.parameters)

    @ms.jit
    def step(x: ms.Tensor) -> ms.Tensor:
        loss, gradients = differentiate(x)
        optimizer(gradients)
        return loss

    x, times = ops.randn(batch, WIDTH), []
    for _ in range(12):
        start = time.perf_counter()
        step(x)
        times.append(1e3 * (time.perf_counter() - start))
    replays = explain(step).replayed
    steady = statistics.median(times[-replays:])
    extra = sum(seconds - steady for seconds in times[:-replays])
    return steady, extra, runtime.max_memory_allocated("CPU") / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=20)
    parser.add_argument("--batch", type=int, default=256)
    options = parser.parse_args()
    row = "{:>6} {:>6} {:>16} {:>16} {:>16}".format
    print(row("layers", "batch", "step ms", "compiling ms", "peak MiB"))
    base = None
    for more_layers, more_rows in ((1, 1), (1, 10), (10, 1)):
        layers, batch = options.layers * more_layers, options.batch * more_rows
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            measured = fresh.submit(costs, layers, batch).result()
        base = base or measured
        cells = (f"{new:.0f} (x {new / old:.1f})" for new, old in zip(measured, base, strict=True))
        print(row(layers, batch, *cells))


if __name__ == "__main__":
    main()
