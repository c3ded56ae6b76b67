"""The cases in JAX, each compiled whole by `jit`."""

import itertools
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import timing
from jax import lax

KERNELS = {
    "copy": lambda x, y, row: jnp.copy(x),
    "relu": lambda x, y, row: jax.nn.relu(x),
    "tanh": lambda x, y, row: jnp.tanh(x),
    "add": lambda x, y, row: x + y,
    "add a row": lambda x, y, row: x + row,
    "add in bfloat16": lambda x, y, row: x + y,
    "sum": lambda x, y, row: x.sum(),
    "sum each row": lambda x, y, row: x.sum(1),
    "sum each column": lambda x, y, row: x.sum(0),
    "softmax": lambda x, y, row: jax.nn.softmax(x, 1),
}
# On a GPU, JAX's default precision is TF32.
MATMUL_PRECISION = lax.Precision.DEFAULT if timing.MATMUL_ALLOWS_TF32 else lax.Precision.HIGHEST
CONV_PRECISION = lax.Precision.DEFAULT if timing.CONV_ALLOWS_TF32 else lax.Precision.HIGHEST

Layers = list[tuple[jax.Array, jax.Array]]


def initial_layers(network: str) -> Layers:
    channels = itertools.pairwise(timing.CHANNELS if network == "lenet" else ())
    shapes = [(outputs, inputs, 5, 5) for inputs, outputs in channels]
    shapes += [(outputs, inputs) for inputs, outputs in itertools.pairwise(timing.WIDTHS[network])]
    rng = np.random.default_rng(3)
    weights = [rng.uniform(-1, 1, shape) / math.sqrt(math.prod(shape[1:])) for shape in shapes]
    return [(jnp.asarray(weight, jnp.float32), jnp.zeros(len(weight))) for weight in weights]


def loss_of(layers: Layers, x: jax.Array, labels: jax.Array) -> jax.Array:
    for weight, bias in layers:
        if weight.ndim == 4:
            x = lax.conv(x, weight, (1, 1), "VALID", CONV_PRECISION) + bias[:, None, None]
            x = lax.reduce_window(
                jax.nn.relu(x), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID"
            )
        else:
            logits = jnp.dot(x.reshape(len(x), -1), weight.T, precision=MATMUL_PRECISION) + bias
            x = jax.nn.relu(logits)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def training_step(network: str) -> timing.Work:
    momentum = timing.MOMENTUM[network]

    @partial(jax.jit, donate_argnums=(0, 1))
    def update(layers: Layers, velocity: Layers | None, *batch: jax.Array) -> Any:
        loss, change = jax.value_and_grad(loss_of)(layers, *batch)
        if velocity is not None:
            change = velocity = jax.tree.map(lambda v, g: momentum * v + g, velocity, change)
        return loss, jax.tree.map(lambda w, c: w - timing.RATE * c, layers, change), velocity

    layers = initial_layers(network)
    state = [layers, jax.tree.map(jnp.zeros_like, layers) if momentum else None]
    data = itertools.cycle([(jnp.asarray(x), jnp.asarray(y)) for x, y in timing.batches(network)])

    def step() -> Any:
        loss, *state[:] = update(*state, *next(data))
        return float(loss), state

    return step


def small_add() -> timing.Work:
    return partial(jax.jit(lambda x: x + x), jnp.ones(16))


def kernel(name: str) -> timing.Work:
    x = jnp.asarray(timing.matrix(), jnp.bfloat16 if "bfloat16" in name else jnp.float32)
    return partial(jax.jit(KERNELS[name]), x, -x, -x[0])


jax.config.update("jax_default_device", jax.devices(timing.options().device.lower())[0])
timing.report(
    {
        **{f"{name} step": partial(training_step, name) for name in timing.BATCH_SHAPES},
        "add 16 elements": small_add,
        **{name: partial(kernel, name) for name in KERNELS},
    },
    finish=jax.block_until_ready,
)
