"""Every reader gives MindSpore's rows, dtypes and order."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.crosscheck

PROGRAM = """
import sys, zlib
import numpy as np
import mindspore as ms
from mindspore.dataset import *
from mindspore.mindrecord import FileReader, MindPage

def shown(value):
    array = np.asarray(value)
    kind = array.dtype.kind if array.dtype.kind in "SU" else array.dtype.name
    items = array.tolist() if array.size < 20 else zlib.crc32(array.tobytes())
    return f"{kind}{list(array.shape)}{items}"

def schema(**columns):
    made = Schema()
    for name, column in columns.items():
        made.add_column(name, *column)
    return made

def saved(dataset, files):
    dataset.save(sys.argv[2], files)
    return MindDataset(sys.argv[2] + "0", shuffle=False)

samples, plain = sys.argv[1] + "/mindrecord/", {"shuffle": False}
for case in sys.argv[3:]:
    try:
        made = eval(case)
        if hasattr(made, "batch"):
            rows = list(made.create_tuple_iterator(num_epochs=1, output_numpy=True))
            made = made.get_dataset_size(), made.get_col_names(), [[*map(shown, r)] for r in rows]
    except Exception as failure:
        made = "FAILED", str(failure)[:300]
    print(repr(made))
"""

SHARDS = [f"num_shards={n}, shard_id={i}" for n, i in [(2, 0), (3, 2), (4, 3), (5, 1), (5, 4)]]
TASKS = ["Detection", "Stuff", "Keypoint", "Captioning"]
CASES = [
    "MindDataset('mind1', **plain)",
    "MindDataset(['mind2', 'mind0'], ['label', 'id'], **plain)",
    "MindDataset('mind0', ['id'], num_samples=5, **plain)",
    "MindDataset('mind0', ['id'], sampler=SequentialSampler(3, 4))",
    "MindDataset('mind0', ['id'], sampler=DistributedSampler(5, 1, False))",
    *[f"MindDataset('mind0', ['id'], {shard}, **plain)" for shard in SHARDS],
    *[
        f"MindDataset('mind0', ['id', 'name'], {shard}, padded_sample=dict(id=-1, name='none'),"
        " num_padded=3, **plain)"
        for shard in SHARDS[3:]
    ],
    "MindDataset(samples + 'aclImdb.mindrecord0', **plain)",
    "MindDataset(samples + 'testdata', **plain)",
    "[sorted((k, type(v).__name__, shown(v)) for k, v in row.items())"
    " for row in FileReader('mind0').get_next()]",
    "[list(row) for row in FileReader('mind0', columns=['tokens', 'id']).get_next()][:1]",
    "FileReader('mind0').len(), FileReader('mind0').schema()",
    "[(p := MindPage('mind0')).candidate_fields, setattr(p, 'category_field', 'label'),"
    " p.read_category_info(), [r['id'] for r in p.read_at_page_by_id(1, 1, 2)],"
    " [r['id'] for r in p.read_at_page_by_name('2', 0, 3)]]",
    "saved(NumpySlicesDataset(dict(a=np.uint8([[1], [2]]), b=[True, False], c=['x', 'yz'],"
    " d=np.uint32([[[1, 2]], [[3, 4]]]), e=np.float16([1, 2])), **plain), 2)",
    "TFRecordDataset('c.tfrecord', **plain)",
    "TFRecordDataset('c.tfrecord', columns_list=['text', 'id'], **plain)",
    "TFRecordDataset('b.tfrecord', 'schema.json', **plain)",
    "TFRecordDataset('c.tfrecord', schema(text=('string', []), id=(ms.int64,),"
    " grid=('int32', [-1, 2]), words=('string', [2]), score=('float32', [2])), **plain)",
    "TFRecordDataset('c.tfrecord', schema(words=('uint8',), text=('string',)), **plain)",
    "TFRecordDataset('packed.gz', None, ['id'], compression_type='GZIP', **plain)",
    "TFRecordDataset('packed.z', None, ['id'], compression_type='ZLIB', **plain)",
    *[f"TFRecordDataset('*.tfrecord', None, ['id'], None, {n}, **plain)" for n in (None, 1, 2)],
    *[f"TFRecordDataset('*.tfrecord', None, ['id'], {s}, **plain)" for s in SHARDS[:2]],
    *[
        f"TFRecordDataset('*.tfrecord', None, ['id'], {shard}, shard_equal_rows=True, **plain)"
        for shard in SHARDS
    ],
    "schema(b=('int64', [2]), a=(ms.float32,)).to_json()",
    "TextFileDataset(['c.txt', 'a.txt', 'b.txt'], **plain)",
    "TextFileDataset('?.txt', 4, **plain)",
    *[f"TextFileDataset('?.txt', {shard}, **plain)" for shard in SHARDS],
    "CSVDataset('?.csv', **plain)",
    "CSVDataset('b.csv', column_defaults=[0, 0.0, ''], num_shards=2, shard_id=1, **plain)",
    "CSVDataset('c.csv', column_names=['z', 'y', 'x'], **plain)",
    *[
        f"CLUEDataset('clue.json', {task!r}, {usage!r}, 1, **plain)"
        for task in ["AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC", "CSL"]
        for usage in ["train", "test"]
    ],
    *[f"CocoDataset('images', 'coco.json', {task!r}, decode=True, **plain)" for task in TASKS],
    "CocoDataset('images', 'panoptic.json', 'Panoptic', **plain)",
    "CocoDataset('images', 'coco.json', extra_metadata=True, **plain)",
    "CocoDataset('images', 'coco.json', extra_metadata=True, **plain)"
    ".rename('_meta-filename', 'name')",
    "CocoDataset('images', 'coco.json').get_class_indexing()",
    "CocoDataset('images', 'panoptic.json', 'Panoptic').get_class_indexing()",
    "VOCDataset('voc', decode=True, **plain)",
    "VOCDataset('voc', 'Detection', **plain)",
    "VOCDataset('voc', 'Detection', 'train', {'cat': 5}, extra_metadata=True, **plain)"
    ".rename('_meta-filename', 'name')",
    "VOCDataset('voc', 'Detection').get_class_indexing()",
    "ManifestDataset('images.manifest', decode=True, **plain)",
    "ManifestDataset('images.manifest', 'eval', **plain)",
    "ManifestDataset('images.manifest', class_indexing={'cat': 4}, **plain)",
    "(d := ManifestDataset('images.manifest')).get_class_indexing(), d.num_classes()",
    "CelebADataset('celeba', **plain)",
    "CelebADataset('celeba', usage='valid', decode=True, **plain)",
    "EMnistDataset('emnist', 'letters', **plain)",
    "QMnistDataset('qmnist', **plain)",
    "QMnistDataset('qmnist', 'test', False, **plain)",
    "(d := FakeImageDataset(3, (2, 4, 3))).output_shapes(), d.output_types(), d.get_col_names()",
]


def test_readers_give_the_same_rows(in_mindspore, in_sorus, samples, tmp_path):
    runpy.run_path(Path(__file__).parents[1] / "dataset/sample_files.py")["write_all"](tmp_path)
    ours = in_sorus(PROGRAM, samples, "ours", *CASES).splitlines()
    theirs = in_mindspore(PROGRAM, samples, "theirs", *CASES).splitlines()
    assert [case for case, *rows in zip(CASES, ours, theirs, strict=True) if len({*rows}) > 1] == []
    assert not any(line.startswith("('FAILED") for line in ours)
