"""Reading ONNX files."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from sorus._formats.files import Malformed, checked_shape, reading
from sorus._formats.graph import (
    Graph,
    Node,
    Port,
    TensorReader,
    dtype_numbered,
    read_message,
    takes,
)
from sorus._formats.onnx_layers import LAYERS
from sorus._formats.onnx_operators import OPERATORS, Listed, as_matrix
from sorus._tensor import Tensor
from sorus.dtype import int64

OLDEST_OPSET = 9
_STANDARD = ("", "ai.onnx")


def read(path: Path) -> Graph:
    with reading(path, "an ONNX model", DecodeError, ValueError, TypeError, LookupError):
        model = read_message(path, onnx.ModelProto())
        versions = [entry.version for entry in model.opset_import if entry.domain in _STANDARD]
        if not versions:
            raise Malformed("It names no opset, so it is incomplete or another kind of file.")
        if versions[0] < OLDEST_OPSET:
            fix = f"convert it to opset {OLDEST_OPSET} or later with onnx.version_converter."
            raise Malformed(f"It uses opset {versions[0]}.", fix)
        return _Reader(path, versions[0]).graph(model)


class _Reader:
    def __init__(self, path: Path, opset: int) -> None:
        self._path, self._opset = path, opset
        self._tensors = TensorReader(path)

    def graph(self, model: onnx.ModelProto) -> Graph:
        constants, parameters, nodes = {}, {}, []
        for initializer in model.graph.initializer:
            name, tensor = str(initializer.name), self._tensor(initializer)
            if tensor.dtype.is_floating_point and tensor.ndim:
                parameters[name] = name, tensor
            else:
                constants[name] = tensor
        for node in model.graph.node:
            if node.op_type == "Constant":
                value = self._value(node.attribute[0])
                constants[str(node.output[0])] = _listed(Tensor(value))
            else:
                nodes.append(self._node(node))
        stored = constants.keys() | parameters.keys()
        return Graph(
            self._path,
            f"{model.producer_name} {model.producer_version}, opset {self._opset}",
            [self._port(port) for port in model.graph.input if port.name not in stored],
            [str(port.name) for port in model.graph.output],
            nodes,
            constants,
            parameters,
        )

    def _node(self, node: onnx.NodeProto) -> Node:
        operator = str(node.op_type)
        inputs, outputs = list(map(str, node.input)), list(map(str, node.output))
        function = OPERATORS.get(operator) or LAYERS.get(operator)
        if node.domain not in _STANDARD:
            return Node(f"{node.domain}.{operator}", None, inputs, outputs)
        if function is None:
            return Node(operator, None, inputs, outputs)
        attributes = {str(attribute.name): self._value(attribute) for attribute in node.attribute}
        if operator == "Split":
            attributes["num_outputs"] = len(outputs)
        if operator == "MaxPool" and any(outputs[1:]):
            return Node("MaxPool with indices", None, inputs, outputs)
        if operator in ("Softmax", "LogSoftmax") and self._opset < 13:
            function = partial(as_matrix, function)
        if operator == "Resize" and self._opset < 11:
            function = LAYERS["Upsample"]
        if not takes(function, len(inputs), attributes):
            described = (
                f"{operator} with {len(inputs)} inputs and {' '.join(attributes) or 'no more'}"
            )
            return Node(described, None, inputs, outputs)
        return Node(operator, partial(function, **attributes), inputs, outputs)

    @staticmethod
    def _port(port: onnx.ValueInfoProto) -> Port:
        described = port.type.tensor_type
        sizes = (dim.dim_value if dim.dim_value > 0 else None for dim in described.shape.dim)
        shape = tuple(sizes) if described.HasField("shape") else None
        return Port(str(port.name), dtype_numbered(described.elem_type, port.name), shape)

    def _value(self, attribute: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self._tensor(value)
        if attribute.type == onnx.AttributeProto.STRINGS:
            return [text.decode() for text in value]
        return value.decode() if isinstance(value, bytes) else value

    def _tensor(self, tensor: onnx.TensorProto) -> Tensor:
        content: Any = tensor.raw_data
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            content = {entry.key: entry.value for entry in tensor.external_data}
        elif not tensor.HasField("raw_data"):
            checked_shape(list(tensor.dims), tensor.name)
            dtype_numbered(tensor.data_type, tensor.name)
            content = numpy_helper.to_array(tensor).tobytes()
        return _listed(self._tensors.read(tensor.name, tensor.dims, tensor.data_type, content))


def _listed(tensor: Tensor) -> Tensor:
    is_sizes = tensor.dtype is int64 and tensor.ndim <= 1 and tensor.size <= 64
    return Listed(tensor) if is_sizes else tensor
