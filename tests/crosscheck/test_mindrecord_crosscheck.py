"""MindSpore reads and appends to our MindRecord files, and we read its own without an index."""

import pytest

pytestmark = pytest.mark.crosscheck

SHARED = """
import sys
import numpy as np
from mindspore.mindrecord import FileWriter

FIELDS = {
    "id": {"type": "int64"}, "name": {"type": "string"}, "score": {"type": "float32"},
    "image": {"type": "bytes"}, "tokens": {"type": "int64", "shape": [-1]},
    "mask": {"type": "int32", "shape": [-1, 2]}, "box": {"type": "float64", "shape": [2, 2]},
}
SCHEMAS = [list(FIELDS), ["id", "name"], ["tokens"], ["image", "score"]]

def rows(names, start, end):
    for i in range(start, end):
        rng = np.random.default_rng(i)
        row = {
            "id": (-3) ** (i % 39), "name": "图" * int(rng.integers(1, 900)), "score": i / 7,
            "image": rng.bytes(rng.integers(1, 9000)), "box": rng.normal(size=(2, 2)),
            "tokens": rng.integers(-(2**62), 2**62, i + 1) >> rng.integers(0, 63, i + 1),
            "mask": np.array([[127, 128], [-128, -129], [32767, 32768], [-32769, i]], np.int32),
        }
        yield {name: row[name] for name in names}

def append(path, names, start, end):
    writer = FileWriter.open_for_append(path)
    writer.write_raw_data(list(rows(names, start, end)))
    writer.commit()
"""

WRITE = """
for number, names in enumerate(SCHEMAS):
    writer = FileWriter(f"{sys.argv[1]}{number}_", 2)
    writer.set_header_size(2**15)
    writer.set_page_size(2**15)
    writer.add_schema({name: FIELDS[name] for name in names})
    for start in range(0, 90, 9):
        writer.write_raw_data(list(rows(names, start, start + 9)))
    writer.commit()
    append(f"{sys.argv[1]}{number}_0", names, 90, 100)
"""

COMPARE = """
from mindspore.dataset import MindDataset
from mindspore.mindrecord import FileReader

def read(path):
    loaded = MindDataset(path).create_dict_iterator(1, output_numpy=True)
    described = [[(k, v.dtype.str, v.tolist()) for k, v in sorted(row.items())] for row in loaded]
    return sorted(described), len(list(FileReader(path).get_next()))

for number, names in enumerate(SCHEMAS):
    ours, theirs = f"ours{number}_0", f"theirs{number}_0"
    assert read(ours) == read(theirs), names
    append(ours, names, 100, 130), append(theirs, names, 100, 130)
    assert read(ours) == read(theirs), names
    print(read(ours)[1])
"""

READ_BACK = """
import os
from mindspore.mindrecord import FileReader

def described(rows):
    return sorted(repr([np.ravel(row[name]).tolist() for name in sorted(row)]) for row in rows)

for number, names in enumerate(SCHEMAS):
    for has_index in (True, False):
        reader = FileReader(f"theirs{number}_0")
        assert (not reader._records.unindexed) == has_index
        assert described(reader.get_next()) == described(rows(names, 0, 130)), names
        for shard in range(2 * has_index):
            os.remove(f"theirs{number}_{shard}.db")
"""


def test_each_side_reads_what_the_other_writes(in_mindspore, in_sorus):
    in_sorus(SHARED + WRITE, "ours")
    assert in_mindspore(SHARED + WRITE + COMPARE, "theirs").split() == ["130"] * 4
    in_sorus(SHARED + READ_BACK)
