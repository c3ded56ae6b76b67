"""`save_checkpoint` and `load_checkpoint`."""

import gzip
import io
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import sorus as ms
from sorus import dtype, nn
from sorus.errors import SorusWarning

PATH = Path("model.ckpt")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", dtype.all_types, ids=str)
def test_every_dtype_and_layout_comes_back(kind):
    matrix = ms.Tensor(np.arange(12).reshape(3, 4)).astype(kind)
    saved = {"whole": matrix, "strided": matrix.transpose()[::2], "scalar": matrix[1, 2]}
    ms.save_checkpoint(saved, PATH)
    loaded = ms.load_checkpoint(PATH)
    assert list(loaded) == list(saved)
    for name, value in loaded.items():
        assert (type(value), value.name, value.dtype) == (ms.Parameter, name, kind)
        np.testing.assert_array_equal(value.asnumpy(), saved[name].asnumpy(), strict=True)


def test_every_form_of_save_obj_gives_the_same_file():
    net = nn.SequentialCell(nn.Dense(2, 3), nn.Dense(3, 1))
    parameters = net.trainable_params()
    records = [{"name": p.name, "data": p.asnumpy()} for p in parameters]
    files = set()
    for form in (net, parameters, net.get_parameters(), net.parameters_dict(), records):
        ms.save_checkpoint(form, "model")
        files.add(PATH.read_bytes())
    assert len(files) == 1
    assert list(Path().iterdir()) == [PATH]


def test_append_dict():
    extras = {"epoch": 3, "rate": 0.5, "best": True, "note": "模型 🙂", "blank": ""}
    ms.save_checkpoint({"权重": ms.Tensor([1.0])}, PATH, append_dict=extras)
    loaded = ms.load_checkpoint(PATH)
    numbers = [loaded[name] for name in ("epoch", "rate", "best")]
    assert list(loaded) == ["权重", *extras]
    assert [number.item() for number in numbers] == [3, 0.5, True]
    assert [number.dtype for number in numbers] == [ms.int64, ms.float32, ms.bool_]
    assert (loaded["note"], loaded["blank"]) == ("模型 🙂", "")


def test_choosing_names():
    values = {name: ms.Tensor(1) for name in ("a.x", "a.y", "b.x", "c.x")}
    ms.save_checkpoint(values, PATH, choice_func=lambda name: name != "c.x")

    def chosen(**options):
        return list(ms.load_checkpoint(PATH, **options))

    assert chosen() == ["a.x", "a.y", "b.x"]
    assert chosen(filter_prefix="a") == ["b.x"]
    assert chosen(specify_prefix=["a"], filter_prefix=("a.y",)) == ["a.x"]
    assert chosen(choice_func=lambda name: name.endswith("x")) == ["a.x", "b.x"]
    with pytest.raises(ValueError, match=r"(?s)None of the 3 names.*a\.x, a\.y"):
        chosen(specify_prefix="z")


def test_crc():
    ms.save_checkpoint(nn.Dense(9, 9), PATH, crc_check=True)
    content = bytearray(PATH.read_bytes())
    assert content[-17:] == b"crc_num" + zlib.crc32(content[:-17]).to_bytes(10, "big")
    assert list(ms.load_checkpoint(PATH, crc_check=True)) == ["weight", "bias"]
    content[100] ^= 1
    PATH.write_bytes(content)
    with pytest.raises(ValueError, match="CRC"):
        ms.load_checkpoint(PATH, crc_check=True)


def test_async_save_holds_the_values_of_the_moment():
    weight = ms.Parameter(np.ones(1 << 20, np.float32), "weight")
    ms.save_checkpoint([weight], PATH, async_save=True)
    weight.set_data(0)
    assert ms.load_checkpoint(PATH)["weight"].asnumpy().all()
    assert not ms.async_ckpt_thread_status()


def test_a_failed_async_save_is_raised_by_the_next_call():
    Path("file").touch()
    ms.save_checkpoint(nn.Dense(2, 2), "file/model.ckpt", async_save="thread")
    with pytest.raises(OSError, match=r"Cannot write .*file/model\.ckpt"):
        ms.save_checkpoint(nn.Dense(2, 2), PATH)


def run(source):
    program = f"import sorus as ms\n{source}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_exit_waits_for_an_async_save():
    run("ms.save_checkpoint(ms.nn.Dense(999, 999), 'model', async_save=True)").check_returncode()
    assert ms.load_checkpoint(PATH)["weight"].shape == (999, 999)


def test_a_full_disk_leaves_the_old_file():
    ms.save_checkpoint({"old": 1}, PATH)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    result = run(f"net = ms.nn.Dense(99, 99); {limit}; ms.save_checkpoint(net, 'model')")
    assert "Fix: free some space" in result.stderr
    assert list(Path().iterdir()) == [PATH]
    assert list(ms.load_checkpoint(PATH)) == ["old"]


def test_saving_makes_folders_and_writes_through_links():
    ms.save_checkpoint({"old": 1}, "运行 1/best")
    PATH.symlink_to("运行 1/best.ckpt")
    ms.save_checkpoint({"new": 1}, PATH)
    assert list(ms.load_checkpoint("运行 1/best.ckpt")) == ["new"]


def test_repeated_names_warn():
    with pytest.warns(SorusWarning, match="share the name w"):
        ms.save_checkpoint([ms.Parameter(1.0, "w"), ms.Parameter(2.0, "w")], PATH)
    assert ms.load_checkpoint(PATH)["w"].item() == 2


def zip_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", r"\(0 bytes\) is empty.*again"),
        (b"\n\xff\x7f\n\x01w", r"\(6 bytes\) is incomplete.*again"),
        (zip_archive(), "PyTorch"),
        (b'\x10\0\0\0\0\0\0\0{"w": {}}       ', "safetensors"),
        (b"\n<!DOCTYPE html><html>Not found</html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(b"\n", mtime=0), "gzip"),
        (bytes(64), "damaged, or is another kind of file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_for_what_it_is(content, message):
    PATH.write_bytes(content)
    with pytest.raises(ValueError, match=rf"(?s)model\.ckpt .*{message}"):
        ms.load_checkpoint(PATH)


def test_a_missing_file_offers_its_neighbours():
    ms.save_checkpoint({"w": 1}, "lenet-1_1875")
    with pytest.raises(ValueError, match=r"(?s)does not exist.*has lenet-1_1875\.ckpt"):
        ms.load_checkpoint("lenet-1_875.ckpt")
    with pytest.raises(ValueError, match=r"(?s)is not a file.*has lenet-1_1875\.ckpt"):
        ms.load_checkpoint(".")


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"enc_key": b"0" * 16}, ValueError, "encrypted"),
        ({"format": "hdf5"}, ValueError, "hdf5"),
        ({"choice_func": "head"}, TypeError, "must be a function"),
        ({"append_dict": {"sizes": [1]}}, TypeError, "'sizes', which is a list"),
        ({"append_dict": ["epoch"]}, TypeError, "must be a dict"),
        ({"save_obj": ms.Tensor(1)}, TypeError, "named values"),
        ({"save_obj": {1: 1}}, TypeError, "must be a str"),
        ({"ckpt_file_name": None}, TypeError, "must be a path"),
        ({"ckpt_file_name": "a\0b"}, ValueError, "not a file name"),
        ({"ckpt_file_name": "."}, IsADirectoryError, "is a folder"),
    ],
)
def test_save_refuses(arguments, kind, message):
    with pytest.raises(kind, match=message):
        ms.save_checkpoint(**{"save_obj": {"w": 1}, "ckpt_file_name": PATH} | arguments)
    assert not list(Path().iterdir())


def test_load_refuses():
    with pytest.raises(ValueError, match="encrypted"):
        ms.load_checkpoint(PATH, dec_key=b"0" * 16)
    with pytest.raises(TypeError, match="filter_prefix must be"):
        ms.load_checkpoint(PATH, filter_prefix=len)
