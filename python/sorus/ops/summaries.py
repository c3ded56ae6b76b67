"""The operators that note a value from within a network, for a `SummaryRecord` to write."""

from __future__ import annotations

from functools import partial

from sorus._check import Check
from sorus._tensor import Tensor
from sorus.ops.array.values import stop_gradient
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())

PLUGINS = ("scalar", "tensor", "histogram", "image")

# The last value of each plugin and name, until a record takes them.
noted: dict[tuple[str, str], Tensor] = {}


def note(
    values: dict[tuple[str, str], Tensor], owner: str, plugin: str, name: str, value: Tensor
) -> None:
    """Keep a copy of a tensor in `values`. It is not read, so no GPU is waited for."""
    check = Check(owner)
    if not isinstance(name, str) or not name:
        raise check.refusal(ValueError, "name", name, "a str that is not empty")
    shape = check.shape("value", value)
    if value.is_complex():
        raise check.refusal(TypeError, "value", value.dtype, "a tensor of real numbers")
    if plugin == "scalar" and value.size != 1:
        raise check.shape_refusal(repr(name), value, "one element", "record its mean, say.")
    if plugin == "image" and (len(shape) != 4 or shape[1] not in (1, 3) or 0 in shape):
        wanted = "the shape (images, 1 or 3, height, width)"
        raise check.shape_refusal(repr(name), value, wanted, "reshape or transpose it.")
    values[plugin, name] = stop_gradient(value).copy()


for _plugin in PLUGINS:
    _name = f"{_plugin.title()}Summary"
    define(_name, partial(note, noted, _name, _plugin), "name value")
