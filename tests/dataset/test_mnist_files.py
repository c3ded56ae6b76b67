import gzip
import struct

import numpy as np
import pytest

import sorus.dataset as ds

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"


@pytest.mark.parametrize("kind", [ds.MnistDataset, ds.FashionMnistDataset, ds.KMnistDataset])
def test_rows(kind, folder, images, labels):
    dataset = kind(folder, shuffle=False)
    assert labels(dataset) == [200, 201, 202, *range(100)]
    assert dataset.get_col_names() == ["image", "label"]
    assert dataset.output_shapes() == [[28, 28, 1], []]
    assert dataset.output_types() == [np.uint8, np.uint32]
    [(all_images, _)] = kind(str(folder), "train", shuffle=False).batch(100)
    np.testing.assert_array_equal(all_images.asnumpy()[..., 0], images)
    assert labels(kind(folder, "test", shuffle=False)) == [200, 201, 202]


@pytest.mark.parametrize(
    "names",
    [
        ["train-images.idx3-ubyte"],
        ["Train-Images-IDX3-UBYTE"],
        [f"{IMAGES}.gz"],
        [f"{IMAGES}.gz", IMAGES, f"._{IMAGES}"],
        [f"{IMAGES}/train-images.idx3-ubyte"],
        [f"{IMAGES}/{IMAGES}", "train-images.idx3-ubyte"],
    ],
)
def test_names_as_people_have_them(names, folder, images):
    contents = (folder / IMAGES).read_bytes()
    (folder / IMAGES).unlink()
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(gzip.compress(contents) if name.endswith(".gz") else contents)
    [(read, _)] = ds.MnistDataset(folder, "train", shuffle=False).batch(1000)
    np.testing.assert_array_equal(read.asnumpy()[..., 0], images)


def header(*sizes):
    return struct.pack(">4I", 2051, *sizes)


def with_wrong_checksum(packed):
    return packed[:-8] + bytes(4) + packed[-4:]


@pytest.mark.parametrize(
    ("suffix", "damage", "expected"),
    [
        ("", lambda good: b"", "empty"),
        ("", lambda good: good[:10], "cut short.*10 bytes.*16"),
        ("", lambda good: good[:5016], r"cut short.*\(100, 28, 28\).*78400.*5000"),
        ("", lambda good: good + b"\n", "longer.*78400.*78401"),
        ("", lambda good: header(*[2**32 - 1] * 3), "cut short.*4294967295"),
        ("", lambda good: header(0, 28, 28), "holds nothing"),
        ("", lambda good: struct.pack(">2I", 2049, 1) + b"\1", "holds labels.*2049.*2051"),
        ("", lambda good: header(1, 28, 28) + bytes(784), "1 images.*100 labels"),
        ("", lambda good: header(100, 2, 2) + bytes(400), r"\(2, 2, 1\).*\(28, 28, 1\)"),
        ("", gzip.compress, r"still compressed.*add \.gz"),
        ("", lambda good: b"<!DOCTYPE html>", "web page"),
        ("", lambda good: good[3::-1] + good[4:], "little-endian"),
        ("", lambda good: b"7,0,0,0,0,0,0,0,0,0", "not an idx file"),
        (".gz", lambda good: b"", "empty"),
        (".gz", lambda good: good, "already unpacked"),
        (".gz", lambda good: gzip.compress(good)[:5000], "5000 bytes.*cut short"),
        (".gz", lambda good: gzip.compress(good[:5016]), "cut short.*78400.*5000"),
        (".gz", lambda good: with_wrong_checksum(gzip.compress(good)), "damaged"),
        (".gz", lambda good: gzip.compress(good + bytes(10**7)), "longer"),
        (".gz", lambda good: gzip.compress(header(10**9, 28, 28)), "cannot hold"),
        (".gz", lambda good: gzip.compress(header(2**12, 2**10, 2**10) + good * 60, 0), "limit"),
    ],
)
@pytest.mark.quotes_source
def test_bad_file(suffix, damage, expected, folder):
    contents = damage((folder / IMAGES).read_bytes())
    (folder / IMAGES).unlink()
    (folder / (IMAGES + suffix)).write_bytes(contents)
    with pytest.raises(RuntimeError, match=f"(?s){expected}") as caught:
        ds.MnistDataset(folder)
    for fact in (str(folder / IMAGES), "ds.MnistDataset(folder)", "Fix: "):
        assert fact in str(caught.value)


def test_missing_files(folder):
    with pytest.raises(RuntimeError, match=f"further down, in '{folder}'"):
        ds.MnistDataset(folder.parent)
    with pytest.raises(ValueError, match="is not a folder"):
        ds.MnistDataset(folder / "nowhere")
    (folder / LABELS).unlink()
    with pytest.raises(RuntimeError, match=f"has no {LABELS}"):
        ds.MnistDataset(folder)
    (folder / IMAGES).unlink()
    with pytest.raises(RuntimeError, match="leave out usage"):
        ds.MnistDataset(folder, "train")
    (folder / "empty").mkdir()
    with pytest.raises(RuntimeError, match="folder is empty"):
        ds.MnistDataset(folder / "empty")


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ({"usage": "valid"}, ValueError),
        ({"num_samples": -1}, ValueError),
        ({"num_samples": 1.5}, TypeError),
        ({"shuffle": "yes"}, TypeError),
        ({"num_shards": 2}, RuntimeError),
        ({"shard_id": 2, "num_shards": 2}, ValueError),
        ({"num_parallel_workers": 0}, ValueError),
        ({"sampler": [0, 1], "shuffle": False}, RuntimeError),
        ({"cache": object()}, NotImplementedError),
    ],
)
def test_bad_argument(arguments, kind, folder):
    with pytest.raises(kind, match=next(iter(arguments))):
        ds.MnistDataset(folder, **arguments)
