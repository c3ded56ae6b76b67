"""Evaluates cases under whatever `mindspore` is: python observer.py CASES.json RESULTS.pickle.

A case is an expression, in which `t(...)` makes a tensor from the case's own seed.
"""

import ast
import json
import os
import pickle
import signal
import sys
import warnings
import zlib
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, numpy, ops

FLOATS = (ms.float16, ms.float32, ms.float64)
SECONDS = 30


def values(random, shape, dtype, kind):
    if isinstance(kind, int):
        return random.integers(0, kind, shape)
    if kind == "distinct":
        return random.permutation(int(np.prod(shape))).reshape(shape) - 3 * ("uint" not in dtype)
    if dtype == "bool":
        return random.random(shape) < (1 if kind == "positive" else 0.5)
    if "int" in dtype:
        return random.integers(1 if kind == "positive" else 0 if "u" in dtype else -6, 7, shape)
    if kind == "positive":
        return random.uniform(0.3, 3, shape)
    if kind == "unit":
        return random.uniform(0.05, 0.95, shape)
    if kind == "shares":
        return random.dirichlet(np.ones(shape[-1]), shape[:-1])
    if kind == "boxes":
        corner = random.uniform(-1, 8, (shape[0], 2))
        sides = random.uniform(1, 7, corner.shape)
        return np.hstack([corner, corner + sides, random.random((shape[0], shape[1] - 4))])
    if kind == "special":
        return random.choice([np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -2.5, 50, -200], shape)
    return 1.5 * random.standard_normal(shape)


def leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def plain(value):
    """Arrays for tensors, and text for the rest."""
    return [
        np.array(leaf.asnumpy()) if isinstance(leaf, Tensor) else str(leaf)
        for leaf in leaves(value)
    ]


def drawn(x):
    """What two generators share: the dtype, the shape, and roughly the mean and deviation."""
    array = x.asnumpy().astype(float)
    return x.dtype, x.shape, Tensor([array.mean(), array.std()], ms.float16)


def written(operator, target, *inputs):
    variable = ms.Parameter(target.copy(), "variable")
    operator(variable, *inputs)
    return variable


def assigned(x, index, value):
    result = x.copy()
    result[index] = value
    return result


def observe(source):
    random = np.random.default_rng(zlib.crc32(source.encode()))
    made = []

    def t(shape, dtype="float32", kind="real"):
        made.append(Tensor(np.asarray(values(random, shape, dtype, kind)).astype(dtype)))
        return made[-1]

    names = {"ms": ms, "nn": nn, "np": np, "numpy": numpy, "ops": ops, "Tensor": Tensor, "t": t}
    names |= {"drawn": drawn, "written": written, "assigned": assigned, "inf": np.inf}

    # In `Class(options)(inputs)`, the instance is made once, outside the gradient.
    tree, facts, parameters = ast.parse(source, mode="eval"), {}, []
    if isinstance(getattr(tree.body, "func", None), ast.Call):
        instance = names["instance"] = eval(ast.unparse(tree.body.func), names)
        tree.body.func = ast.Name("instance")
        if isinstance(instance, nn.Cell):
            parameters = list(instance.get_parameters())
            facts["parameters"] = [f"{p.name} {p.shape} {p.requires_grad}" for p in parameters]
            if "_init=" in source or "embedding_table=" in source or "w=" in source:
                facts["initial"] = plain(parameters)
    for p in parameters:
        kind = "positive" if "var" in p.name else "real"
        p.set_data(Tensor(values(random, p.shape, "float", kind) / 3, p.dtype))
    code = compile(ast.unparse(tree), "case", "eval")
    made.clear()
    facts["values"] = plain(eval(code, names))
    facts["state"] = plain(parameters)

    positions = tuple(i for i, x in enumerate(made) if x.dtype in FLOATS) or None
    weights = [p for p in parameters if p.requires_grad] or None
    seeds = {
        i: Tensor(np.asarray(random.uniform(-1, 1, value.shape), value.dtype))
        for i, value in enumerate(facts["values"])
        if not isinstance(value, str) and value.dtype.kind == "f"
    }

    def seeded(*inputs):
        remaining = iter(inputs)
        outputs = leaves(eval(code, names | {"t": lambda *_: next(remaining)}))
        return tuple(outputs[i] * seed for i, seed in seeds.items())

    is_smooth = not any(word in source for word in ("special", "drawn", "written"))
    if seeds and is_smooth and (positions or weights):
        try:
            facts["gradients"] = plain(ms.grad(seeded, positions, weights)(*made))
        except Exception as error:
            facts["gradient error"] = summary(error)
    return facts


def summary(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:200]


def observe_all(sources):
    """Work in a child, and replace one that dies: some inputs crash MindSpore's kernels."""
    results = []
    while len(results) < len(sources):
        reader, writer = os.pipe()
        if os.fork() == 0:
            with os.fdopen(writer, "wb", 0) as pipe:
                for source in sources[len(results) :]:
                    signal.alarm(SECONDS)
                    try:
                        facts = observe(source)
                    except Exception as error:
                        facts = {"error": summary(error)}
                    pipe.write(pickle.dumps(facts))
            os._exit(0)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            while pipe.peek(1):
                results.append(pickle.load(pipe))
        if os.wait()[1]:
            results.append({"error": "The process died."})
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases, out = map(Path, sys.argv[1:])
    out.write_bytes(pickle.dumps(observe_all(json.loads(cases.read_text()))))
