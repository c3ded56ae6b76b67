import struct
import sys

import numpy as np
import pytest

from sorus.dataset import MnistDataset, config


def idx_bytes(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def images():
    return np.random.default_rng(0).integers(0, 256, (100, 28, 28), dtype=np.uint8)


@pytest.fixture
def folder(tmp_path, images):
    """100 training images whose labels count up from 0, and 3 test images labelled from 200."""
    folder = tmp_path / "数据 集"
    folder.mkdir()
    for part, labels in {"train": range(100), "t10k": range(200, 203)}.items():
        (folder / f"{part}-images-idx3-ubyte").write_bytes(idx_bytes(images[: len(labels)]))
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(idx_bytes(np.array(labels, np.uint8)))
    return folder


@pytest.fixture
def ordered(folder):
    return MnistDataset(folder, "train", shuffle=False)


@pytest.fixture
def labels():
    def read(dataset):
        return [row["label"].tolist() for row in dataset.create_dict_iterator(output_numpy=True)]

    return read


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.setattr(config, "_settings", config._Settings())
    monkeypatch.setattr(sys.modules["sorus.seed"], "_seed", None)


@pytest.fixture
def rows():
    def read(dataset):
        iterator = dataset.create_tuple_iterator(output_numpy=True)
        return [[array.tolist() for array in row] for row in iterator]

    return read
