"""Reading MindIR files, from MindSpore 1.6 on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from sorus._formats.files import Malformed, reading
from sorus._formats.graph import Graph, Node, Port, TensorReader, dtype_numbered, read_message
from sorus._formats.mindir_operators import function_of
from sorus._formats.mindir_schema import Kind, Model
from sorus._tensor import Tensor


def read(path: Path) -> Graph:
    with reading(path, "a MindIR model", DecodeError, ValueError, LookupError):
        model = read_message(path, Model())
        if model.HasField("little_endian") and not model.little_endian:
            raise Malformed("It was written on a big-endian machine.", "export it on this one.")
        return _Reader(path).graph(model)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._tensors = TensorReader(path)

    def graph(self, model: Any) -> Graph:
        shared = {
            b"REF::" + primitive.name: (primitive.op_type.decode(), self._options(primitive))
            for primitive in model.primitives
        }
        nodes, constants = [], {}
        for node in model.graph.node:
            inputs, output = [name.decode() for name in node.input], node.output[0].decode()
            if node.op_type == b"Constant":
                constants[output] = self._value(node.attribute[0])
                continue
            if node.op_type in shared:
                operator, options = shared[node.op_type]
            elif node.op_type.startswith(b"REF::"):
                operator, options = "a call of a subgraph (control flow)", {}
            else:
                operator, options = node.op_type.decode(), self._options(node)
            nodes.append(Node(operator, function_of(operator, options), inputs, [output]))

        parameters = {}
        for tensor in model.graph.parameter:
            name = tensor.name.decode()
            key = tensor.ref_key.decode() or name.partition(":")[2] or name
            parameters[name] = key, self._tensor(tensor)
        return Graph(
            self._path,
            f"{model.producer_name.decode()} {model.model_version.decode()}",
            [self._port(port) for port in model.graph.input],
            [port.name.decode() for port in model.graph.output],
            nodes,
            constants,
            parameters,
        )

    @staticmethod
    def _port(port: Any) -> Port:
        name = port.name.decode()
        described = port.tensor or port.attr_info.tensors
        if len(described) != 1:
            raise Malformed(f"Its input {name} is no tensor.", "export it with tensors as inputs.")
        dims = list(described[0].dims)
        shape = None if dims == [-2] else tuple(None if size < 0 else size for size in dims)
        return Port(name, dtype_numbered(described[0].data_type, name), shape)

    def _options(self, owner: Any) -> dict[str, Any]:
        """The attribute that is nameless or named "shape" may only describe a node's result."""
        return {
            attribute.name.decode(): self._value(attribute)
            for attribute in owner.attribute
            if attribute.name and not attribute.ref_attr_name.startswith(b"shape:")
        }

    def _tensor(self, tensor: Any) -> Tensor:
        name, content = tensor.name.decode(), tensor.raw_data
        if tensor.compression_type:
            raise Malformed(f"{name} is compressed.", "export the model without compression.")
        if tensor.HasField("external_data"):
            place = tensor.external_data
            content = {"location": place.location.decode(), "offset": place.offset}
        return self._tensors.read(name, tensor.dims, tensor.data_type, content)

    def _value(self, attribute: Any) -> Any:
        """Return None for what only orders side effects, or has no counterpart here."""
        kind = attribute.type
        if attribute.tensors:
            tensor = attribute.tensors[0]
            if tensor.HasField("raw_data") or tensor.HasField("external_data"):
                return self._tensor(tensor)
            return None if tensor.dims else dtype_numbered(tensor.data_type, "An attribute")
        items = [*attribute.ints, *attribute.floats, *attribute.doubles]
        items += [text.decode(errors="replace") for text in attribute.strings]
        if kind == Kind.BOOL:
            items = list(map(bool, items))
        if kind in (Kind.TUPLE, Kind.LIST):
            return tuple(map(self._value, attribute.values))
        if attribute.ref_attr_name.startswith((b"scalar:Tuple", b"scalar:List")):  # before 2.0
            return tuple(items)
        if items:
            return items[0]
        if kind == Kind.STRING:
            return attribute.s.decode(errors="replace")
        if kind in (Kind.FLOAT, Kind.DOUBLE):
            return attribute.f or attribute.d
        if kind == Kind.BOOL:
            return bool(attribute.i)
        return attribute.i if attribute.HasField("i") else None
