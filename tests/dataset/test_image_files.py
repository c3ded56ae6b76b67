import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from sorus.dataset import ImageFolderDataset, PKSampler, config, vision
from sorus.errors import SorusWarning

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
GREY = RGB[..., 0]
GREY_AS_RGB = np.dstack([GREY] * 3)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def with_palette(**options):
    image = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6))
    image.putpalette(RGB.tobytes())
    return saved(image, **options)


def claiming_size(side):
    png = saved(RGB)
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "数据 集"
    for name in ("dog/b.PNG", "dog/a.png", "cat/猫 1.png", "Zebra/no extension"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(saved(RGB))
    return root


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        *[(lambda kind=kind: saved(RGB, kind), RGB) for kind in ("PNG", "BMP", "TIFF", "PPM")],
        (lambda: saved(RGB, "WEBP", lossless=True), RGB),
        (lambda: saved(np.dstack([RGB, GREY])), RGB),
        (lambda: saved(RGB) + b"after the end", RGB),
        (lambda: with_palette(kind="GIF"), RGB),
        (lambda: with_palette(transparency=bytes(range(24))), RGB),
        (lambda: saved(GREY), GREY_AS_RGB),
        (lambda: saved(RGB[..., :2]), GREY_AS_RGB),
        (lambda: saved(GREY * np.uint16(257)), GREY_AS_RGB),
        (lambda: saved(GREY.astype(np.int32) * 257, "PPM"), GREY_AS_RGB),
        (lambda: saved(GREY > 99), (GREY_AS_RGB > 99) * np.uint8(255)),
    ],
)
def test_every_kind_of_image_becomes_rgb(make, expected):
    pixels = vision.Decode()(np.frombuffer(make(), np.uint8))
    np.testing.assert_array_equal(pixels, expected, strict=True)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(mode, progressive):
    image = Image.new("RGB", (16, 8), (200, 100, 30)).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 6  # "turn me", which MindSpore does not
    pixels = vision.Decode()(saved(image, "JPEG", progressive=progressive, exif=exif))
    np.testing.assert_allclose(pixels, np.tile([200, 100, 30], (8, 16, 1)), atol=2)


def test_pil_images():
    assert vision.Decode(to_pil=True)(saved(GREY)).mode == "RGB"
    np.testing.assert_array_equal(vision.ToPIL()(RGB), RGB)
    assert vision.ToPIL()(RGB[..., :1]).mode == "L"
    with pytest.raises(TypeError, match="ToPIL cannot"):
        vision.ToPIL()(RGB.transpose(2, 0, 1))


def test_decoding_twice_is_explained():
    with pytest.raises(TypeError, match="leave Decode out"):
        vision.Decode()(RGB)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (saved(RGB)[:70], "truncated"),
        (saved(np.tile(RGB, (9, 9, 1)), "JPEG")[:-99], "truncated"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"cat 0\n", "not an image"),
        (claiming_size(12_000), "limit"),
        (claiming_size(2**30), "limit"),
        (saved(GREY / np.float32(255), "TIFF"), "32-bit"),
        (saved(GREY * np.int32(70_000), "TIFF"), "32-bit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_named(root, content, message):
    (root / "dog" / "bad.jpg").write_bytes(content)
    with pytest.raises(RuntimeError, match=message) as raised:
        list(ImageFolderDataset(root).shuffle(3).map(vision.Decode()))
    assert "dog/bad.jpg" in str(raised.value)


def test_classes_are_numbered_in_the_order_of_their_bytes(root, rows):
    dataset = ImageFolderDataset(root, shuffle=False)
    assert rows(dataset) == [[list(saved(RGB)), label] for label in (0, 1, 2, 2)]
    assert dataset.output_types() == [np.uint8, np.int32]
    assert dataset.batch(2).get_class_indexing() == {"Zebra": 0, "cat": 1, "dog": 2}
    assert dataset.batch(2).num_classes() == 3


def test_a_training_pipeline(root):
    dataset = ImageFolderDataset(root, decode=True).map(vision.HWC2CHW()).batch(4)
    [(images, labels)] = dataset
    np.testing.assert_array_equal(images.asnumpy(), [RGB.transpose(2, 0, 1)] * 4)
    assert sorted(labels.tolist()) == [0, 1, 2, 2]


def test_choosing_files(root, labels):
    assert labels(ImageFolderDataset(root, shuffle=False, extensions=[".png"])) == [1, 2, 2]
    assert labels(ImageFolderDataset(root, class_indexing={"dog": 7})) == [7, 7]
    assert labels(ImageFolderDataset(root, sampler=PKSampler(1))) == [0, 1, 2]
    assert labels(ImageFolderDataset(root, shuffle=False, num_shards=2, shard_id=1)) == [1, 2]


def test_sampling_by_class_reaches_every_file(root, rows):
    config.set_seed(0)
    (root / "dog" / "a.png").write_bytes(saved(GREY))
    dogs = ImageFolderDataset(root, sampler=PKSampler(1), class_indexing={"dog": 0})
    assert {bytes(image) for image, _ in rows(dogs.repeat(20))} == {saved(RGB), saved(GREY)}


def test_clutter_is_left_out(root):
    for name in (".DS_Store", "Thumbs.db", "._a.png", "desktop.ini", "../labels.csv"):
        (root / "dog" / name).write_bytes(b"\0")
    (root / "dog" / ".ipynb_checkpoints").mkdir()
    assert len(list(ImageFolderDataset(root, decode=True))) == 4


def test_links_and_names_that_are_not_utf8(root, labels):
    (root / "linked").symlink_to(root / "cat")
    (root / "cat" / os.fsdecode("狗.png".encode("gbk"))).write_bytes(saved(RGB))
    assert labels(ImageFolderDataset(root, shuffle=False, decode=True)) == [0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("content", [b"", b"text"])
def test_an_error_can_quote_a_name_that_is_not_utf8(root, content):
    (root / "cat" / os.fsdecode("狗 bad.png".encode("gbk"))).write_bytes(content)
    with pytest.raises(RuntimeError, match=r"bad\.png"):
        list(ImageFolderDataset(root, decode=True))


def test_a_hidden_folder_takes_a_label_and_warns(root, labels):
    (root / ".ipynb_checkpoints").mkdir()
    with pytest.warns(SorusWarning, match="ipynb_checkpoints' shifts the labels"):
        assert labels(ImageFolderDataset(root, shuffle=False)) == [1, 2, 3, 3]


def test_an_absent_class_warns(root):
    with pytest.warns(SorusWarning, match="'Dog', but there is no such folder"):
        ImageFolderDataset(root, class_indexing={"cat": 0, "Dog": 1})


def test_the_wrong_folder_gets_advice(root):
    with pytest.raises(RuntimeError, match="holds no folders"):
        ImageFolderDataset(root / "dog")
    with pytest.raises(RuntimeError, match=r"if the classes are in .*数据 集"):
        ImageFolderDataset(root.parent)
    with pytest.raises(RuntimeError, match=r"no file ends in '\.jpg'"):
        ImageFolderDataset(root, extensions=[".jpg"])
    with pytest.raises(TypeError, match="a list such as"):
        ImageFolderDataset(root, extensions=".jpg")


def test_later_stages_name_the_file(root):
    (root / "dog" / "small.png").write_bytes(saved(RGB[:2]))
    images = ImageFolderDataset(root, shuffle=False, decode=True)
    with pytest.raises(RuntimeError, match=r"(?s)\(2, 6, 3\).*small\.png"):
        list(images.batch(5))
    with pytest.raises(RuntimeError, match=r"(?s)IndexError.*small\.png"):
        list(images.map(lambda image: image[3]))
    with pytest.raises(RuntimeError, match="no extension"):
        list(images.map(vision.Normalize([0, 0], [1, 1])))
