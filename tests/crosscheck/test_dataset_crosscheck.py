import gzip

import numpy as np
import pytest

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
