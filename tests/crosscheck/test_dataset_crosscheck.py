import gzip

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.crosscheck

PROGRAM = """
import sys
import numpy as np
import mindspore as ms
from mindspore.dataset import MnistDataset, transforms, vision

def source(**options):
    return MnistDataset(sys.argv[1], shuffle=False, **options)

usual = [vision.Rescale(1 / 255, 0), vision.Normalize((0.1307,), (0.3081,)), vision.HWC2CHW()]
colour = [lambda x: np.tile(x, 3), vision.Normalize([9, 99, 199], [1, 20, 60]), vision.HWC2CHW()]
datasets = {
    "plain": source().batch(3000),
    "usual": source().map(usual, "image").map(transforms.TypeCast(ms.int32), "label").batch(64),
    "colour": source(num_samples=50).map(colour).batch(8, True).repeat(2),
    "shard": source(num_shards=7, shard_id=6).repeat(2).batch(100),
    "split": source().take(9).map(lambda y: (y, 0.5), "label", ["a", "b"]).batch(4),
}
arrays = {}
for name, dataset in datasets.items():
    print(dataset.get_dataset_size(), dataset.get_batch_size(), dataset.get_col_names())
    print(dataset.output_shapes(), dataset.output_types())
    rows = list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))
    arrays |= {f"{name}.{key}": np.concatenate([row[key] for row in rows]) for key in rows[0]}
np.savez(sys.argv[2], **arrays)
"""


def test_pipelines_give_the_same_rows(in_mindspore, in_sorus, samples, tmp_path):
    (tmp_path / "plain").mkdir()
    for packed in (samples / "mnist").glob("*.gz"):
        (tmp_path / "plain" / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    assert in_sorus(PROGRAM, samples / "mnist", "ours") == in_mindspore(PROGRAM, "plain", "theirs")
    with np.load(tmp_path / "ours.npz") as ours, np.load(tmp_path / "theirs.npz") as theirs:
        assert list(ours) == list(theirs)
        for name in theirs:
            assert ours[name].dtype == theirs[name].dtype
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6, atol=1e-6, err_msg=name)


SOURCES = """
import zlib
import mindspore.dataset as ds

class Odd(ds.Sampler):
    def __iter__(self):
        return iter(range(1, self.dataset_size, 2))

def child(sampler, inner):
    sampler.add_child(inner)
    return sampler

def pairs():
    yield from ([i, i / 2] for i in range(5))

samplers = [
    ds.SequentialSampler(2, 3), ds.SubsetSampler([4, 0, 4]), Odd(), [3, 1],
    *(ds.DistributedSampler(4, 1, False, offset=offset) for offset in (-1, 0, 2)),
    child(ds.DistributedSampler(2, 1, False), ds.SequentialSampler(1, 4)),
]
for dataset in [
    ds.Cifar10Dataset("10", sampler=ds.SequentialSampler(9998, 4)),
    ds.Cifar10Dataset("10", "test", 3, shuffle=False),
    ds.Cifar100Dataset("100", "test", 3, shuffle=False),
    ds.ImageFolderDataset("images", shuffle=False, decode=True),
    ds.ImageFolderDataset("images", shuffle=False, class_indexing={"b": 0, "B": 5, "a": 2}),
    ds.ImageFolderDataset("images", shuffle=False, extensions=[".png"]),
    *(ds.ImageFolderDataset("images", sampler=sampler) for sampler in samplers),
    ds.ImageFolderDataset("images", sampler=ds.PKSampler(3)).project("label"),
    ds.GeneratorDataset(pairs, ["a", "b"], num_samples=3).batch(2),
    ds.GeneratorDataset(list(pairs()), ["a", "b"], shuffle=False, num_shards=2, shard_id=1),
]:
    print(dataset.get_dataset_size(), dataset.get_col_names(), dataset.output_types())
    for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True):
        print([(array.shape, zlib.crc32(array.tobytes())) for array in row])
"""


def test_sources_and_samplers_give_the_same_rows(in_mindspore, in_sorus, tmp_path):
    random = np.random.default_rng(0)

    def path(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return tmp_path / name

    for name, size in {"10/data_batch_1": 3073, "10/test_batch": 3073, "100/test": 3074}.items():
        random.integers(0, 10, (10_000, size), np.uint8).tofile(path(f"{name}.bin"))
    image = Image.fromarray(random.integers(0, 256, (21, 34, 4), np.uint8))
    for mode in ("RGB", "RGBA", "L", "LA", "P", "1"):
        image.convert(mode).save(path(f"images/b/{mode}.png"))
    turned = Image.Exif()
    turned[0x0112] = 6
    for mode in ("RGB", "L"):
        image.convert(mode).save(path(f"images/B/{mode}.jpg"), exif=turned)
        image.convert(mode).save(path(f"images/B/{mode} 2.JPEG"), progressive=True)
    Image.fromarray(random.integers(0, 2**16, (5, 4), np.uint16)).save(path("images/a/16.png"))
    image.convert("RGB").save(path("images/a/图.bmp"))
    assert in_sorus(SOURCES).splitlines() == in_mindspore(SOURCES).splitlines()


RECORD = """
import sys
import numpy as np
import mindspore as ms

with ms.SummaryRecord(sys.argv[1]) as record:
    for step, plugin in enumerate(["scalar", "tensor", "histogram", "image"]):
        values = np.arange(12, dtype=np.float32).reshape(1, 3, 2, 2) * 20 + 7
        record.add_value(plugin, "x", ms.Tensor(values[0, 0, 0, 0] if step == 0 else values))
        record.record(step)
"""
READ = """
import glob, io, sys
from mindspore.train.summary_pb2 import Event
from PIL import Image

file = open(*glob.glob(sys.argv[1] + "/*_MS"), "rb")
while head := file.read(12):
    event = Event.FromString(file.read(int.from_bytes(head[:8], "little") + 4)[:-4])
    event.wall_time = 0
    for value in event.summary.value:
        if png := value.image.encoded_image:
            value.image.encoded_image = Image.open(io.BytesIO(png)).tobytes()
    print(event)
"""


def test_summaries_hold_the_same_events(in_mindspore, in_sorus):
    in_sorus(RECORD, "ours")
    assert in_mindspore(READ, "ours") == in_mindspore(RECORD + READ, "theirs")
