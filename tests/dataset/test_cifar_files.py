import os

import numpy as np
import pytest

from sorus.dataset import Cifar10Dataset, Cifar100Dataset, PKSampler

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)


def records(*labels):
    """A record for each label, or for each pair of them."""
    return b"".join(
        np.uint8(label).tobytes() + PIXELS.transpose(2, 0, 1).tobytes() for label in labels
    )


@pytest.fixture
def cifar(tmp_path):
    folder = tmp_path / "cifar 数据"
    folder.mkdir()
    (folder / "data_batch_1.bin").write_bytes(records(0, 1))
    (folder / "data_batch_2.bin").write_bytes(records(1, 9))
    (folder / "test_batch.bin").write_bytes(records(5))
    (folder / "batches.meta.txt").write_text("airplane\n")
    return folder


def test_columns(cifar):
    dataset = Cifar10Dataset(cifar).batch(5)
    assert dataset.get_col_names() == ["image", "label"]
    assert dataset.output_types() == [np.uint8, np.uint32]
    [(images, _)] = dataset
    np.testing.assert_array_equal(images.asnumpy(), [PIXELS] * 5, strict=True)


@pytest.mark.parametrize(
    ("usage", "expected"), [(None, [0, 1, 1, 9, 5]), ("train", [0, 1, 1, 9]), ("test", [5])]
)
def test_usage(cifar, labels, usage, expected):
    assert labels(Cifar10Dataset(cifar, usage, shuffle=False)) == expected


def test_cifar100_has_two_labels(tmp_path, rows):
    (tmp_path / "train.bin").write_bytes(records([19, 99], [0, 7]))
    (tmp_path / "test.bin").write_bytes(records([1, 2]))
    dataset = Cifar100Dataset(tmp_path, "train", shuffle=False)
    assert dataset.get_col_names() == ["image", "coarse_label", "fine_label"]
    assert rows(dataset) == [[PIXELS.tolist(), 19, 99], [PIXELS.tolist(), 0, 7]]


def test_classes_can_be_sampled(cifar, labels):
    dataset = Cifar10Dataset(cifar, "train", sampler=PKSampler(2))
    assert (len(dataset), labels(dataset)) == (6, [0, 0, 1, 1, 9, 9])


def test_letter_case_and_clutter_do_not_matter(cifar, labels):
    (cifar / "test_batch.bin").rename(cifar / "TEST_BATCH.BIN")
    (cifar / "._test_batch.bin").write_bytes(b"\0\5\26\7")
    (cifar / "test_batch.bin.part").write_bytes(b"\0")
    assert labels(Cifar10Dataset(cifar, "test")) == [5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (records(1)[:-1], "cut short"),
        (records([1, 2]), "not a binary file of CIFAR-10"),
        (records(3, 10), "Image 1 in .* has the label 10"),
    ],
    ids=["empty", "cut", "cifar100", "label"],
)
def test_a_bad_file_is_named(cifar, content, message):
    (cifar / "data_batch_2.bin").write_bytes(content)
    with pytest.raises(RuntimeError, match=message) as raised:
        Cifar10Dataset(cifar)
    assert "data_batch_2.bin" in str(raised.value)


def test_a_pipe_is_not_waited_for(cifar):
    os.mkfifo(cifar / "data_batch_3.bin")
    with pytest.raises(RuntimeError, match=r"data_batch_3\.bin' cannot be read"):
        Cifar10Dataset(cifar)


def test_the_wrong_folder_gets_advice(cifar):
    with pytest.raises(RuntimeError, match=r"the folder that holds them: .*cifar 数据"):
        Cifar10Dataset(cifar.parent)
    with pytest.raises(ValueError, match="is not a folder"):
        Cifar10Dataset(cifar / "absent")
    (cifar / "test_batch.bin").unlink()
    with pytest.raises(RuntimeError, match="leave out usage"):
        Cifar10Dataset(cifar, "test")
    for file in list(cifar.glob("*.bin")):
        file.rename(file.with_suffix(""))
    with pytest.raises(RuntimeError, match="Python version"):
        Cifar10Dataset(cifar)
