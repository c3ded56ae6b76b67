"""Lists the public operators, Tensor methods and layers, and searches for a valid call of each."""

import contextlib
import functools
import inspect
import random
import re
from dataclasses import dataclass

import numpy as np
from samples import SAMPLES

import sorus
from sorus import Tensor, nn

OWNERS = """ops nn Tensor numpy numpy.fft scipy.linalg scipy.fft mint mint.nn mint.nn.functional
    mint.linalg mint.special""".split()  # noqa: SIM905
# These take functions, Cells or files, print, or are Python's own operators, so their own tests
# cover them.
OTHERS = re.compile(
    r"[gG]rad$|Grad[O]|jac|jvp|vjp|vmap|Map$|[pP]rint|Summary|Dump|[pP]artial|constexpr|[hH]ook|"
    r"Primitive|register|Custom|Cell(List|Dict)?$(?<!LSTMCell)(?<!GRUCell)(?<!RNNCell)|add_flags|"
    r"Multitype|InsertGradientOf|Reducer|Loop$|^Scan|Morph|PyFunc|jet$|derivative|linearize|^tuple_(div|setitem)|Jvp|Vjp|LossBase|Base$|ReduceOp"
    r"|^offload$|^scalar_(?!to_|cast)|^(list|tuple)_getitem|^make_(range|slice)"
)
SHAPES = [(2, 2), (2, 2, 4, 4), (2,), (2, 2, 2), (2, 2, 4), (2, 2, 2, 4, 4), (), (2, 4), (4,), (1,)]
INDICES = re.compile(r"ind(ex|ices)|ids|label|target|length|perm|pivots")
MASKS = re.compile(r"mask|cond|where")
TENSORS = re.compile(r"(input|x|y|other|logits|grad|var|weight|update|tensor|a|b|self)s?(_?\w)?$")
SIZES = re.compile(r"shape|size$|dims|axes|multiples|paddings?$|begin|end$|strides|perm")
AXES = re.compile(r"(\w+_)?(axis|dim)\d?$")
PLAIN = [
    2, 1, 0, 4, 0.5, (2, 2), (1, 1), (0, 1), (2,), (4, 4), ((1, 1), (1, 1)), (1, 1, 1, 1),
    sorus.float32,
]  # fmt: skip
ABSENT = object()


@dataclass
class Call:
    """`target(**options)(**inputs)` for a class, and `target(**inputs)` for a function."""

    name: str
    target: object
    options: dict | None
    inputs: dict

    def callee(self):
        if self.options is None:
            return self.target
        sorus.set_seed(0)
        return bound(self.target, self.options)

    def run(self):
        sorus.set_seed(0)
        return bound(self.callee(), self.inputs)

    def replaced(self, options=(), inputs=()):
        merged = None if self.options is None else self.options | dict(options)
        return Call(self.name, self.target, merged, self.inputs | dict(inputs))


def parameters(function):
    if isinstance(function, nn.Cell):
        function = function.construct
    return read_parameters(function)


@functools.lru_cache(maxsize=4)
def read_parameters(function):
    """Map names to parameters. `*args` counts as three of them, which may be absent."""
    found = {}
    for name, p in signature(function).parameters.items():
        if p.kind == p.VAR_POSITIONAL:
            spread = (inspect.Parameter(f"{name}{i}", p.POSITIONAL_ONLY) for i in range(3))
            found |= {one.name: one.replace(default=ABSENT) for one in spread}
        elif p.kind != p.VAR_KEYWORD:
            found[name] = p
    return found


def signature(function):
    try:
        return inspect.signature(function)
    except ValueError:  # a native function
        return inspect.signature(lambda input, *args: None)


def bound(function, arguments):
    positional, named = [], {}
    for name, p in parameters(function).items():
        if p.kind == p.KEYWORD_ONLY:
            named |= {name: arguments[name]} if name in arguments else {}
        elif (value := arguments.get(name, p.default)) is not ABSENT:
            positional.append(value)
    return function(*positional, **named)


def public():
    for prefix in OWNERS:
        owner = functools.reduce(getattr, prefix.split("."), sorus)
        for name in (
            dir(owner) if prefix in ("ops", "nn") else getattr(owner, "__all__", dir(owner))
        ):
            if name.startswith("_") or OTHERS.search(name):
                continue
            target = getattr(owner, name)
            if prefix.endswith("nn"):
                is_wanted = isinstance(target, type) and issubclass(target, nn.Cell)
                is_wanted = is_wanted and not re.search("optim|wrap|schedule", target.__module__)
            else:
                is_wanted = callable(target) and target is not Tensor
            if is_wanted:
                yield f"{prefix}.{name}", target


def guess(parameter, chooser, shape, is_input):
    name, annotation = parameter.name, str(parameter.annotation)
    if chooser.random() < 0.25:
        shape = chooser.choice(SHAPES)
    numbers = np.random.default_rng(chooser.getrandbits(32))
    reals = Tensor(numbers.uniform(0.1, 0.9, shape), sorus.float32)
    integers = Tensor(numbers.integers(0, 2, shape), chooser.choice([sorus.int32, sorus.int64]))
    tensors = [reals] * 6 + [integers, integers > 0, sorus.Parameter(reals, name)]
    if INDICES.search(name):
        tensors = [integers, integers, reals]
    elif MASKS.search(name):
        tensors = [integers > 0]
    if "Sequence[Tensor]" in annotation:
        return [reals, reals + 1]
    if re.search("Tensor|Operand", annotation) or (is_input and TENSORS.match(name)):
        return chooser.choice(tensors + [[reals, reals]] * ("Tensor" not in annotation))
    if "type" in name or "Type" in annotation:
        return sorus.float32
    if AXES.match(name) or annotation == "int":
        return chooser.choice([0, 1, 1] if AXES.match(name) else [2, 2, 2, 1, 4, 0])
    if annotation in ("float", "bool"):
        return 0.5 if annotation == "float" else True
    sizes = [shape, shape[-1:], 2] * 3 if SIZES.search(name) else []
    return chooser.choice(PLAIN + sizes + tensors * 3 * (is_input and not sizes))


def guesses(function, chooser, shape, is_input):
    listed = parameters(function).values()
    required = [p for p in listed if p.default is p.empty]
    spread = [p for p in listed if p.default is ABSENT][: chooser.randint(0, 3)]
    return {p.name: guess(p, chooser, shape, is_input) for p in required + spread}


def receiver(call):
    """The name of the argument that a method is called on."""
    return next(iter(call.inputs), None) if call.name.startswith("Tensor.") else None


def by_name(function, arguments):
    return dict(zip(parameters(function), arguments, strict=False))


def attempts(name, target, count):
    """Calls with random arguments of likely kinds, of which some are valid."""
    if name in SAMPLES:
        options, inputs = SAMPLES[name]
        call = Call(name, target, None if options is None else by_name(target, options), {})
        yield call.replaced(inputs=by_name(call.callee(), inputs))
    chooser = random.Random(name)
    for i in range(count):
        shape = SHAPES[i % len(SHAPES)]
        if not isinstance(target, type):
            call = Call(name, target, None, guesses(target, chooser, shape, True))
            if not receiver(call) or isinstance(call.inputs[receiver(call)], Tensor):
                yield call
            continue
        call = Call(name, target, guesses(target, chooser, shape, False), {})
        with contextlib.suppress(Exception):  # running the call shows the error again
            call.inputs = guesses(call.callee(), chooser, shape, True)
        yield call
