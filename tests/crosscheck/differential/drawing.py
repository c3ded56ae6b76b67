"""Turns a template into random cases. Each `{...}` is an expression over the members of `Draw`."""

import random
import re

FLOATS = ["float32"] * 4 + ["float16", "float64"]
DTYPES = [*FLOATS, *FLOATS, "int32", "int32", "int64", "int8", "int16", "uint8", "bool"]


class Source(str):
    """Text that stands in a case without quotes."""

    __repr__ = str.__str__


def ms_type(name):
    return Source(f"ms.{name}" + "_" * (name == "bool"))


class Draw:
    """The attributes hold for one case, and the properties and methods draw anew."""

    def __init__(self, seed, least_rank):
        self.random = random.Random(seed)
        self.rank = max(least_rank, self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5))
        sizes = [self.pick(1, 2, 3, 3, 4, 5) for _ in range(self.rank)]
        if sizes and (odd := self.pick(0, 17, 33, *[None] * 15)) is not None:
            sizes[self.n(0, self.rank - 1)] = odd
        self.shape = tuple(sizes)
        self.dtype, self.real = self.pick(*DTYPES), self.pick(*FLOATS)
        self.index = self.pick("int32", "int32", "int64")
        self.axis = self.n(-self.rank, self.rank - 1) if self.rank else self.pick(0, -1)
        self.length = self.shape[self.axis] if self.rank else 1
        self.a, self.b, self.c, self.d = (self.n(1, 5) for _ in range(4))
        self.is_special = self.chance(0.15)

    def __getitem__(self, name):
        try:
            return getattr(self, name)
        except AttributeError:
            raise KeyError(name) from None

    def fill(self, template):
        # Comprehensions see only globals, so the attributes and methods are given as such.
        methods = {k: getattr(self, k) for k, member in vars(Draw).items() if callable(member)}
        names = {"S": Source, **methods, **vars(self)}
        return re.sub(r"\{(.*?)\}", lambda match: repr(eval(match[1], names, self)), template)

    def n(self, least, most):
        return self.random.randint(least, max(least, most))

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, **options):
        """Keywords, of which each may be left to its default."""
        return self.every(**{name: v for name, v in options.items() if self.chance(0.6)})

    def every(self, **options):
        return Source("".join(f"{name}={value!r}, " for name, value in options.items()))

    def ints(self, count, least, most):
        return tuple(self.n(least, most) for _ in range(count))

    def window(self, count, least, most):
        """One int, or one for each axis."""
        return self.n(least, most) if self.flag or count == 1 else self.ints(count, least, most)

    def padding(self, count, mode="pad_mode", name="padding", most=2):
        if (chosen := self.pick("same", "valid", "pad", "pad")) != "pad":
            return self.every(**{mode: chosen})
        return self.every(**{mode: "pad", name: self.window(count, 0, most)})

    def t(self, shape, dtype=None, kind=None):
        """A tensor. An int as `kind` is the bound of indices."""
        dtype = dtype or self.dtype
        return Source(f"t({tuple(shape)}, {dtype!r}" + (f", {kind!r})" if kind else ")"))

    def f(self, *shape, kind=None):
        return self.t(shape, self.real, kind)

    def indices(self, bound, *shape):
        return self.t(shape, self.index, max(bound, 1))

    def image(self, channels, rank):
        return self.f(self.n(1, 3), channels, *self.ints(rank, 5, 10 - rank))

    def resized(self, size):
        """The shape with another size along the axis."""
        return tuple(size if i == self.axis % self.rank else s for i, s in enumerate(self.shape))

    def shuffled(self, items):
        return tuple(self.random.sample(list(items), len(items)))

    def signed(self, axes):
        return tuple(axis - self.rank * self.chance(0.3) for axis in axes)

    def like(self, shape, dtype=None):
        dtype = dtype or self.dtype
        return self.t(shape, dtype, "special" if self.is_special and "float" in dtype else None)

    @property
    def flag(self):
        return self.chance(0.5)

    @property
    def x(self):
        return self.like(self.shape)

    @property
    def floats(self):
        return self.like(self.shape, self.real)

    @property
    def positive(self):
        return self.x if self.is_special else self.t(self.shape, kind="positive")

    @property
    def distinct(self):
        return self.t(self.shape, kind="distinct")

    @property
    def mask(self):
        return self.t(self.shape, "bool")

    @property
    def narrower(self):
        """A shape that broadcasts to the case's."""
        return tuple(self.pick(1, s, s) for s in self.shape[self.pick(0, self.n(0, self.rank)) :])

    @property
    def pair(self):
        """Operands in either order: of one dtype or two, or a tensor and a number."""
        same, mixed = self.like(self.narrower), self.t(self.narrower, self.pick(*DTYPES))
        other = self.pick(same, same, same, mixed, self.pick(2, -3, 0.5, -1.25, True))
        return Source(", ".join(map(repr, self.shuffled([self.x, other]))))

    @property
    def axes(self):
        several = self.signed(self.shuffled(range(self.rank))[: self.n(0, self.rank)])
        return self.pick(self.axis, several, list(several))

    @property
    def order(self):
        return self.signed(self.shuffled(range(self.rank)))

    @property
    def new_axis(self):
        return self.n(-self.rank - 1, self.rank)

    @property
    def new_shape(self):
        sizes = [*self.shuffled(self.shape), 1]
        if self.flag:
            sizes[self.n(0, self.rank) :] = [-1]
        return tuple(sizes)

    @property
    def type(self):
        return ms_type(self.pick(*DTYPES))

    @property
    def float_type(self):
        return ms_type(self.real)

    @property
    def number(self):
        return self.pick(0, 1, 3, 0.5, 2.75)

    @property
    def reduction(self):
        return self.pick("none", "mean", "sum")


def cases(name, template, count):
    """A template that starts with "2+ " has a shape of at least two axes."""
    least, template = re.fullmatch(r"(?:(\d)\+ )?(.*)", template, re.DOTALL).groups("0")
    template = " ".join(template.replace("$", name).split())
    for i in range(count):
        yield Draw(f"{template} {i}", int(least)).fill(template)
