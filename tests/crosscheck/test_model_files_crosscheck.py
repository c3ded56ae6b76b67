"""Weights and graphs exchanged with MindSpore and PyTorch."""

import sys
from pathlib import Path

import numpy as np
import pytest

import sorus as ms
from sorus import nn

sys.path.append(str(Path(__file__).parents[1] / "export"))
import export_cases

pytestmark = pytest.mark.crosscheck

# Runs each NAME.mindir on the inputs in NAME.npz, into NAME.out.npz.
RUN_MINDIR = """
import sys, numpy as np, mindspore as ms
ms.set_device("CPU")
ms.set_context(mode=ms.GRAPH_MODE)
for name in sys.argv[1:]:
    inputs = map(ms.Tensor, np.load(f"{name}.npz").values())
    try:
        result = ms.nn.GraphCell(ms.load(f"{name}.mindir"))(*inputs)
    except Exception as failure:
        print(name, str(failure)[:400])
        continue
    results = result if isinstance(result, tuple) else [result]
    np.savez(f"{name}.out", *[x.asnumpy() for x in results])
"""


def arrays(path):
    with np.load(path) as file:
        return list(file.values())


def run_graph(path, inputs):
    return export_cases.arrays_in(nn.GraphCell(ms.load(path))(*map(ms.Tensor, inputs)))


def report(name, found, expected):
    """Print the largest difference, for `pytest -s`."""
    worst = max(np.abs(1.0 * a - b).max() for a, b in zip(found, expected, strict=True))
    print(f"{name}: {worst:.1e}")
    return worst


def test_mindspore_runs_our_mindir(in_mindspore, tmp_path):
    expected = {}
    for case in export_cases.CASES:
        inputs, expected[case] = export_cases.exported(case, tmp_path / case, "MINDIR")
        np.savez(tmp_path / case, *inputs)
    assert in_mindspore(RUN_MINDIR, *expected) == ""
    for case, outputs in expected.items():
        report(case, arrays(tmp_path / f"{case}.out.npz"), outputs)
        export_cases.assert_same(arrays(tmp_path / f"{case}.out.npz"), outputs)


def test_sample_graphs_run_as_in_mindspore(in_mindspore, samples, tmp_path):
    paths = sorted((samples / "mindir").glob("*.mindir"))
    for path in paths:
        (tmp_path / path.name).write_bytes(path.read_bytes())
        inputs = [export_cases.normal(*port.shape).asnumpy() for port in ms.load(path).inputs]
        np.savez(tmp_path / path.stem, *inputs)
    assert paths and in_mindspore(RUN_MINDIR, *[path.stem for path in paths]) == ""
    for path in paths:
        found = run_graph(path, arrays(tmp_path / f"{path.stem}.npz"))
        export_cases.assert_same(found, arrays(tmp_path / f"{path.stem}.out.npz"))


def test_we_run_mindspores_mindir(in_mindspore, tmp_path):
    cases = ["resnet", "transformer", "lstm", "gru", "signals", "elementwise", "along_axes"]
    cases += ["images", "moving", "logic"]
    source = Path(export_cases.__file__).read_text()
    source = source.replace("import sorus", "import mindspore").replace(
        "from sorus", "from mindspore"
    )
    (tmp_path / "export_cases.py").write_text(f"""{source}
class Applied(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)
""")
    program = """
import sys, numpy as np, mindspore as ms, export_cases
ms.set_device("CPU")
for case in sys.argv[1:]:
    net, *inputs = export_cases.CASES[case]()
    net = export_cases.Applied(net)
    np.savez(case, *[x.asnumpy() for x in inputs])
    np.savez(f"{case}.out", *export_cases.arrays_in(net(*inputs)))
    ms.export(net, *inputs, file_name=case, file_format="MINDIR")
"""
    in_mindspore(program, *cases)
    for case in cases:
        found = run_graph(tmp_path / f"{case}.mindir", arrays(tmp_path / f"{case}.npz"))
        assert report(case, found, arrays(tmp_path / f"{case}.out.npz")) < 1e-4


def test_safetensors_go_both_ways_with_their_checksums(in_mindspore, tmp_path):
    values = {"z": ms.Tensor([[1.5, 2]], ms.float16), "a": ms.Tensor([1, 2], ms.int8)}
    options = {"format": "safetensors", "crc_check": True}
    ms.save_checkpoint(values, tmp_path / "ours", append_dict={"step": 7, "lr": 0.5}, **options)
    program = f"""
import mindspore as ms
values = ms.load_checkpoint("ours.safetensors", **{options})
ms.save_checkpoint(values, "theirs", **{options})
"""
    in_mindspore(program)
    back = ms.load_checkpoint(tmp_path / "theirs.safetensors", **options)
    assert {name: (value.dtype.name, value.tolist()) for name, value in back.items()} == {
        **{"z": ("float16", [[1.5, 2]]), "a": ("int8", [1, 2])},
        **{"step": ("int64", 7), "lr": ("float32", 0.5)},
    }


def test_torch_save_loads_value_for_value(in_pytorch, tmp_path):
    program = """
import torch
x = torch.randn(4, 6) * 50
names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
values = {name: x.to(getattr(torch, name)) for name in names.split()}
values |= {"transposed": x.T, "part": x[1:, ::2], "expanded": x[0].expand(3, 6), "scalar": x[2, 3]}
values |= {"empty": x[:0], "parameter": torch.nn.Parameter(x), "conj": (x * 1j).conj()}
values |= torch.nn.BatchNorm1d(3).state_dict()
torch.save(values, "old.pt", _use_new_zipfile_serialization=False)
torch.save(values, "four.pt", pickle_protocol=4)
torch.save(values, "new.pt")
torch.save({"u": x.abs().to(torch.uint16), "f": x.abs()}, "unsigned.pt")
torch.save(torch.nn.Linear(2, 2), "module.pt")
net = torch.nn.TransformerEncoderLayer(6, 2, 8).eval()
optimizer = torch.optim.Adam(net.parameters())
net(x[:, None]).sum().backward()
optimizer.step()
state = {"model": net.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3}
torch.save(state | {"x": x[:, None], "y": net(x[:, None]).detach()}, "training.pt")
print({name: (str(value.dtype)[6:], value.tolist()) for name, value in values.items()})
"""
    expected = eval(in_pytorch(program))
    for name in ("old.pt", "four.pt", "new.pt"):
        values = ms.load_checkpoint(tmp_path / name, crc_check=True)
        assert {key: (x.dtype.name, x.tolist()) for key, x in values.items()} == expected
    unsigned, floats = ms.load_checkpoint(tmp_path / "unsigned.pt").values()
    assert unsigned.dtype is ms.uint16 and unsigned.tolist() == floats.floor().tolist()
    with pytest.raises(ValueError, match=r"names torch\.nn\.modules\.linear\.Linear"):
        ms.load_checkpoint(tmp_path / "module.pt")

    net, state = nn.TransformerEncoderLayer(6, 2, 8), ms.load_checkpoint(tmp_path / "training.pt")
    assert ms.load_param_into_net(net, ms.match_torch_names(net, state).values) == ([], [])
    np.testing.assert_allclose(net(state["x"]).asnumpy(), state["y"].asnumpy(), atol=1e-4)


def test_onnx_runtime_runs_full_sized_exports(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    ms.set_seed(0)
    tokens = export_cases.integers(20, 2, 32)
    for name, net, *inputs in [
        ("ResNet-18", export_cases.resnet(64), export_cases.normal(1, 3, 224, 224)),
        ("Transformer", export_cases.Translator(256), tokens, tokens[:, :24]),
        ("LSTM", export_cases.Recurrent(nn.LSTM, 256), export_cases.normal(8, 50, 6)),
    ]:
        ms.export(net, *inputs, file_name=tmp_path / name, file_format="ONNX")
        session = onnxruntime.InferenceSession(tmp_path / f"{name}.onnx")
        found = session.run(None, {f"input_{i}": x.asnumpy() for i, x in enumerate(inputs)})
        assert report(name, found, export_cases.arrays_in(net(*inputs))) < 1e-4


@pytest.mark.parametrize("dynamo", [False, True])
def test_we_run_pytorchs_onnx(in_pytorch, tmp_path, dynamo):
    if in_pytorch("import importlib.util as u; print(u.find_spec('onnxscript'))") == "None\n":
        pytest.skip("PyTorch's exporters need onnx and onnxscript beside it.")
    program = f"""
import numpy as np, torch, torchvision
from torch import nn
torch.manual_seed(0)

class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(50, 16), nn.Linear(48, 5)
        self.lstm = nn.LSTM(16, 24, 2, bidirectional=True, batch_first=True)

    def forward(self, x):
        return self.head(self.lstm(self.embedding(x))[0][:, -1])

class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Transformer(32, 4, 2, 2, 64, activation="gelu", batch_first=True)

    def forward(self, source, target):
        future = torch.full((target.shape[1],) * 2, -torch.inf).triu(1)
        return self.body(source, target, tgt_mask=future, tgt_is_causal=True)

for name, net, *inputs in [
    ("resnet", torchvision.models.resnet18(), torch.randn(1, 3, 64, 64)),
    ("transformer", Translator(), torch.randn(2, 6, 32), torch.randn(2, 5, 32)),
    ("lstm", Tagger(), torch.randint(50, (3, 7))),
]:
    np.savez(name, *inputs, net.eval()(*inputs).detach())
    torch.onnx.export(net, tuple(inputs), name + ".onnx", dynamo={dynamo})
"""
    in_pytorch(program)
    for name in ("resnet", "transformer", "lstm"):
        *inputs, expected = arrays(tmp_path / f"{name}.npz")
        assert report(name, run_graph(tmp_path / f"{name}.onnx", inputs), [expected]) < 1e-4
