"""Exported graphs give the network's results, here and in ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from export_cases import CASES, arrays_in, assert_same, exported, normal, resnet

import sorus as ms
from sorus import nn, ops
from sorus.compiler import explain
from sorus.inspection import describe

FORMATS = ["ONNX", "MINDIR"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(net, *inputs, format):
    ms.export(net, *inputs, file_name="模型 1", file_format=format)
    return nn.GraphCell(ms.load(f"模型 1.{format.lower()}"))


@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_agrees(case):
    inputs, expected = exported(case, "net", "ONNX")
    onnx.checker.check_model("net.onnx", full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("net.onnx", options)
    assert_same(session.run(None, {f"input_{i}": x for i, x in enumerate(inputs)}), expected)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("case", CASES)
def test_a_graph_cell_agrees(case, format):
    inputs, expected = exported(case, "net", format)
    cell = nn.GraphCell(ms.load(f"net.{format.lower()}"))
    assert_same(arrays_in(cell(*map(ms.Tensor, inputs))), expected)


@pytest.mark.parametrize("format", FORMATS)
def test_a_graph_cell_keeps_its_names_trains_and_compiles(format):
    net, x = resnet(2), normal(1, 3, 16, 16)
    cell = reloaded(net, x, format=format)
    gradients = []
    for model in (net, cell):
        weights = sorted(model.trainable_params(), key=lambda parameter: parameter.name)
        gradients.append(arrays_in(ms.grad(model, None, weights)(x)))
    assert cell.parameters_dict().keys() == net.parameters_dict().keys()
    assert_same(*gradients)
    compiled = ms.jit(lambda x: cell(x))
    assert_same([compiled(x).asnumpy() for _ in range(4)], [net(x).asnumpy()] * 4)
    assert explain(compiled).graphs


@pytest.mark.parametrize("format", FORMATS)
def test_a_compiled_network_in_half_precision_is_exported(format):
    net, x = (
        nn.SequentialCell(nn.Dense(4, 4), nn.LayerNorm((4,))).to_float(ms.float16),
        normal(2, 4),
    )
    compiled = ms.jit(lambda x: net(x))
    expected = [compiled(-x) for _ in range(4)][-1]
    assert abs(reloaded(compiled, x, format=format)(-x) - expected).max() < 1e-2


def test_params_init_and_inputs_are_checked():
    graph = reloaded(nn.Dense(2, 1, has_bias=False), normal(1, 2), format="MINDIR").graph
    cell = nn.GraphCell(graph, {"weight": ms.Tensor([[1.0, 2.0]])})
    assert cell(ms.Tensor([[3.0, 4.0]])).item() == 11
    with pytest.raises(ValueError, match=r"is float32 \(1, 2\), but it was given float32 \(2, 2\)"):
        cell(normal(2, 2))
    with pytest.raises(TypeError, match="takes 1 tensors, but got ndarray"):
        cell(np.ones(2))


def test_onnx_is_exported_for_inference_with_its_names():
    net = nn.SequentialCell(nn.BatchNorm1d(2), nn.Dropout(p=0.5)).set_train()
    ms.onnx.export(net, normal(3, 2), file_name="net.onnx", input_names=["x"], output_names=["y"])
    graph = onnx.load("net.onnx").graph
    assert [node.op_type for node in graph.node] == ["BatchNormalization", "Identity"]
    assert (graph.input[0].name, graph.output[0].name, net[0].training) == ("x", "y", True)
    with pytest.raises(RuntimeError, match=r"(?s)changes its state.*set_train\(False\)"):
        ms.export(net, normal(3, 2), file_name="net", file_format="MINDIR")
    assert not net[0].moving_mean.any()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: ops.lgamma(x) + 1, NotImplementedError, "operation lgamma cannot be exported"),
        (lambda x: x if x.sum() > 0 else -x, RuntimeError, "right for these inputs only"),
        (lambda x: ms.Tensor(x.asnumpy()), RuntimeError, "right for these inputs only"),
        (lambda x: x + ops.rand(2), RuntimeError, "draws random numbers"),
    ],
)
def test_a_refusal_has_the_users_line(function, kind, message, format):
    line = re.escape(f"test_export.py:{function.__code__.co_firstlineno}")
    with pytest.raises(kind, match=f"(?s){message}.*{line}"):
        ms.export(function, normal(2), file_name="net", file_format=format)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file_format": "AIR"}, "Ascend"),
        ({"enc_key": b"0" * 16}, "enc_key"),
        ({"dynamic_axes": {"input_0": [0]}}, "dynamic_axes"),
        ({"input_names": ["a", "b"]}, "has 1 inputs"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ms.export(nn.ReLU(), normal(2), **{"file_name": "net", "file_format": "ONNX"} | options)


@pytest.mark.parametrize("format", FORMATS)
def test_a_cut_file_is_refused(format):
    path = reloaded(nn.Dense(9, 9), normal(1, 9), format=format).graph.path
    assert "Inputs" not in str(describe(path))
    assert describe(path).facts["values"] == "90 float32"
    for content, message in (path.read_bytes()[:300], "incomplete"), (b"", "empty"):
        path.write_bytes(content)
        expected = rf"(?s)\({len(content)} bytes\).*{message}.*test_export\.py.*again"
        with pytest.raises(ValueError, match=expected):
            ms.load(path)


def test_a_failed_write_has_the_users_line():
    Path("net.onnx").mkdir()
    with pytest.raises(OSError, match=r"(?s)Cannot write .*net\.onnx.*test_export\.py"):
        ms.export(nn.ReLU(), normal(2), file_name="net", file_format="ONNX")
    assert list(Path().iterdir()) == [Path("net.onnx")]


def test_a_file_cannot_name_an_operator_that_runs_code():
    path = reloaded(nn.Sigmoid(), normal(2), format="MINDIR").graph.path
    path.write_bytes(path.read_bytes().replace(b"\x07Sigmoid", b"\x07PyFunc "))
    with pytest.raises(NotImplementedError, match="cannot run from a file: PyFunc"):
        ms.load(path)
    assert "cannot run: PyFunc" in str(describe(path))


def test_external_data_is_read_only_from_the_models_folder():
    net, x = nn.Dense(2, 2), normal(1, 2)
    ms.export(net, x, file_name="in/net", file_format="ONNX")
    options = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    onnx.save(onnx.load("in/net.onnx"), "in/net.onnx", **options)
    assert nn.GraphCell(ms.load("in/net.onnx"))(x).tolist() == net(x).tolist()
    Path("in/net.data").rename("t.dat")
    with pytest.raises(ValueError, match=r"net\.data, which is missing"):
        ms.load("in/net.onnx")
    Path("in/net.onnx").write_bytes(
        Path("in/net.onnx").read_bytes().replace(b"net.data", b"../t.dat")
    )
    with pytest.raises(ValueError, match="outside its folder"):
        ms.load("in/net.onnx")
