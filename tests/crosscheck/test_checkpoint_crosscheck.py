"""Checkpoints pass between MindSpore and Sorus, value for value."""

import pytest

import sorus

pytestmark = pytest.mark.crosscheck

DESCRIBE = """
import hashlib, sys
import mindspore as ms
for path in sys.argv[1:]:
    for name, value in ms.load_checkpoint(path, crc_check=True).items():
        if not isinstance(value, str):
            content = (value.astype(ms.float32) if value.dtype == ms.bfloat16 else value).asnumpy()
            digest = hashlib.sha256(content.tobytes()).digest()
            value = value.name, str(value.dtype), value.shape, digest
        print(name, ascii(value))
"""

SAVE = """
import sys
import numpy as np
import mindspore as ms
from mindspore import nn

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dense(3, 4))
        self.scale = ms.Parameter(ms.Tensor(2.0), name="custom")
        self.nothing = ms.Parameter(ms.Tensor(np.ones(0, np.float32)), name="nothing")

net = Net()
rng = np.random.default_rng(0)
for parameter in net.get_parameters():
    if parameter.size:
        parameter.set_data(ms.Tensor(rng.normal(size=parameter.shape), ms.float32))
extras = {"epoch": 3, "rate": 0.1, "best": True, "note": "模型", "blank": ""}
ms.save_checkpoint(net, sys.argv[1] + "_net", append_dict=extras, crc_check=True)

kinds = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
matrix = ms.Tensor(np.arange(300.0).reshape(2, 150) % 100)
records = [{"name": kind, "data": matrix.astype(getattr(ms, kind))} for kind in kinds.split()]
ms.save_checkpoint(records, sys.argv[1] + "_dtypes")
if sys.argv[1] == "theirs":
    ms.save_checkpoint(records, "secret", enc_key=b"0123456789abcdef")
"""


def test_both_write_the_same_bytes_and_read_them_alike(in_mindspore, in_sorus, tmp_path):
    in_mindspore(SAVE, "theirs")
    in_sorus(SAVE, "ours")
    for kind in ("net", "dtypes"):
        ours, theirs = (tmp_path / f"{side}_{kind}.ckpt" for side in ("ours", "theirs"))
        assert ours.read_bytes() == theirs.read_bytes()
    files = ["ours_net.ckpt", "ours_dtypes.ckpt"]
    assert in_sorus(DESCRIBE, *files) == in_mindspore(DESCRIBE, *files)
    with pytest.raises(ValueError, match="encrypted by MindSpore"):
        sorus.load_checkpoint(tmp_path / "secret.ckpt")


def test_public_checkpoints_load_alike(in_mindspore, in_sorus, samples):
    files = sorted(samples.glob("ckpt/*.ckpt"))
    assert files
    assert in_sorus(DESCRIBE, *files) == in_mindspore(DESCRIBE, *files)


def test_a_tensor_above_512_mib_passes_both_ways(in_mindspore, in_sorus, tmp_path):
    save = """
import sys, numpy as np, mindspore as ms
data = ms.Tensor(np.arange(2**27 + 6, dtype=np.int32).reshape(2, -1))
ms.save_checkpoint([{"name": "large", "data": data}], sys.argv[1])
"""
    in_mindspore(save, "theirs")
    in_sorus(save, "ours")
    assert in_sorus(DESCRIBE, "theirs.ckpt") == in_mindspore(DESCRIBE, "ours.ckpt")
    for file in tmp_path.glob("*.ckpt"):
        file.unlink()
