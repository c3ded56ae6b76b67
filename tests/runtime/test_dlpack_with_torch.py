"""Runs wherever PyTorch is installed, on the chosen device."""

import pytest

import sorus as ms
from sorus import ops

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch's own


@pytest.fixture
def torch():
    """Imported late, so that other tests run without its copies of NVIDIA's libraries."""
    return pytest.importorskip("torch")


@pytest.fixture
def device(torch):
    if ms.get_context("device_target") == "CPU":
        return "cpu"
    return "cuda" if torch.cuda.is_available() else pytest.skip("PyTorch cannot use this GPU")


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
def test_memory_is_shared_in_both_directions(name, torch, device):
    ours = ops.ones((2, 3), getattr(ms, name))
    theirs = torch.from_dlpack(ours.T)
    assert (theirs.dtype, theirs.device.type) == (getattr(torch, name), device)
    theirs[0] = 0
    again = ms.from_dlpack(theirs)  # which also orders our work after that write
    assert again.T.tolist() == ours.tolist() == [[0, 1, 1]] * 2
    again[1] = 0
    assert torch.from_dlpack(ours).tolist() == [[0, 0, 1]] * 2


def test_a_long_queue_on_either_side_is_waited_for(torch, device):
    size = 1 << 24 if device == "cuda" else 100
    x = ops.zeros(size)
    for _ in range(3):
        for _ in range(20):
            x = x + 1
        with getattr(torch, device).stream(getattr(torch, device).Stream()):
            theirs = torch.from_dlpack(x)
            for _ in range(20):
                theirs = theirs + 1
            x = ms.from_dlpack(theirs)
    assert (float(x.min()), float(x.max())) == (120, 120)


def test_capsules_cross_in_both_directions(torch, device):
    theirs = torch.utils.dlpack.from_dlpack(ms.to_dlpack(ops.arange(3)[::-1]))
    assert theirs.device.type == device
    assert ms.from_dlpack(torch.utils.dlpack.to_dlpack(theirs + 1)).tolist() == [3, 2, 1]
