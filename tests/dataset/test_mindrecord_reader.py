import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from sample_files import FIELDS, picture, record, write_mindrecord

from sorus.dataset import (
    GeneratorDataset,
    MindDataset,
    NumpySlicesDataset,
    PKSampler,
    Shuffle,
    config,
    vision,
)
from sorus.inspection import describe
from sorus.mindrecord import FileReader, FileWriter, MindPage


@pytest.fixture
def path(tmp_path):
    """The first of three files with four rows each."""
    (tmp_path / "数据 集 #1?").mkdir()
    write_mindrecord(tmp_path / "数据 集 #1?/r", [record(i) for i in range(12)], 3)
    return tmp_path / "数据 集 #1?/r0"


def ids(files, **options):
    return [int(row[0]) for row in MindDataset(files, ["id"], **options)]


def test_rows_come_back_as_they_were_written(path):
    reader = FileReader(path)
    assert (reader.len(), reader.schema()) == (12, FIELDS)
    np.testing.assert_equal(list(reader.get_next()), [record(i) for i in range(12)])
    rows = list(MindDataset(path, shuffle=False).create_dict_iterator(output_numpy=True))
    assert [row.pop("image").tobytes() for row in rows] == [record(i)["image"] for i in range(12)]
    np.testing.assert_equal(rows[7], {k: v for k, v in record(7).items() if k != "image"})
    dtypes = [array.dtype.str for array in rows[0].values()]
    assert dtypes == ["<f8", "<i8", "<i4", "<i4", "<U1", "<f4", "<i8"]


def test_integers_of_every_width_survive_in_batches(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(-(2**63), 2**63, (200, 7)) >> rng.integers(0, 64, (200, 7))
    fields = {name: {"type": "int64", "shape": [-1]} for name in "ab"}
    write_mindrecord(tmp_path / "r", [{"a": v, "b": v % 100} for v in values], 1, fields)
    [(a, b)] = MindDataset(tmp_path / "r", shuffle=False).batch(200)
    np.testing.assert_array_equal(a.asnumpy(), values)
    np.testing.assert_array_equal(b.asnumpy(), values % 100)


def test_stored_images_decode(tmp_path):
    picture(tmp_path / "a.png", 9)
    rows = [{"image": (tmp_path / "a.png").read_bytes()}]
    write_mindrecord(tmp_path / "r", rows, 1, {"image": {"type": "bytes"}})
    [[image]] = MindDataset(tmp_path / "r").map(vision.Decode())
    assert image.asnumpy().tolist() == [[[9] * 3] * 3] * 2
    write_mindrecord(tmp_path / "s", [*rows, {"image": b"<html>"}], 1, {"image": {"type": "bytes"}})
    with pytest.raises(RuntimeError, match=r"not an image(.|\n)*/s, row 1"):
        list(MindDataset(tmp_path / "s").map(vision.Decode()).batch(2))


def test_orders(path):
    config.set_seed(1)
    assert ids([path.with_name("r2"), path], shuffle=False) == [8, 9, 10, 11, 0, 1, 2, 3]
    assert ids(path, shuffle=False, num_shards=5, shard_id=4) == [4, 9, 2]
    assert sorted(ids(path)) == list(range(12)) != ids(path)
    within = np.reshape(ids(path, shuffle=Shuffle.INFILE), (3, 4))
    assert np.sort(within).ravel().tolist() == list(range(12)) != within.ravel().tolist()
    files = MindDataset(path, "id", shuffle=Shuffle.FILES).repeat(8).batch(4)
    runs = [batch.asnumpy().tolist() for [batch] in files]
    assert sorted(runs) == sorted([list(range(i, i + 4)) for i in (0, 4, 8)] * 8)
    assert runs != runs[:3] * 8
    assert [i % 3 for i in ids(path, sampler=PKSampler(2))] == [0, 0, 1, 1, 2, 2]


def test_padding_evens_out_shards(path):
    options = {"shuffle": False, "num_shards": 5, "shard_id": 4, "padded_sample": {"id": -1}}
    assert ids(path, num_padded=3, **options) == [4, 9, -1]
    with pytest.raises(RuntimeError, match="num_padded=3"):
        ids(path, num_padded=2, **options)


@pytest.mark.parametrize("damage", ["missing", "garbage", "another's", "shifted"])
def test_a_file_is_read_without_a_valid_index(tmp_path, damage):
    rows = [record(i) | {"image": bytes(900 * i), "name": "n" * 700 * i} for i in range(30)]
    write_mindrecord(tmp_path / "r", rows)
    write_mindrecord(tmp_path / "other", rows[::-1])
    index = tmp_path / "r.db"
    assert not describe(tmp_path / "r").suspicions[0].startswith("No valid")
    if damage == "missing":
        index.unlink()
    elif damage == "garbage":
        index.write_bytes(b"x" * 5000)
    elif damage == "another's":
        shutil.copy(tmp_path / "other.db", index)
    else:
        with closing(sqlite3.connect(index)) as database, database:
            database.execute("UPDATE INDEXES SET PAGE_OFFSET_BLOB = 1 WHERE ROW_ID = 3")
    np.testing.assert_equal(list(FileReader(tmp_path / "r").get_next()), rows)
    assert "No valid .db index, which MindSpore needs: r." in describe(tmp_path / "r").suspicions


def test_version_2_has_plain_integers(tmp_path):
    numbers = np.array([1, -2, 2**40])
    write_mindrecord(tmp_path / "r", [{"a": numbers.tobytes()}], 1, {"a": {"type": "bytes"}})
    data = (tmp_path / "r").read_bytes()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]) | {"version": "2.0"}
    header["schema"][0]["schema"] = {"a": {"type": "int64", "shape": [-1]}}
    text = json.dumps(header).encode()
    (tmp_path / "r").write_bytes(len(text).to_bytes(8, "little") + text + data[8 + len(text) :])
    assert next(FileReader(tmp_path / "r").get_next())["a"].tolist() == numbers.tolist()


def test_bad_files_are_named(path):
    with pytest.raises(RuntimeError, match=r"no field 'lable'(.|\n)*'label'"):
        MindDataset(path, ["lable"])
    with pytest.raises(RuntimeError, match=r"without '\.db'"):
        MindDataset(f"{path}.db")
    second = path.with_name("r1")
    second.write_bytes(second.read_bytes().replace(b"\xa2id\x05", b"\xa2id\xc1"))
    with pytest.raises(RuntimeError, match=r"r1, row 1, cannot be read"):
        list(MindDataset(path, ["id"]).batch(12))
    assert "r1, row 1, cannot be read" in str(describe(path))
    second.write_bytes(second.read_bytes()[:-5])
    with pytest.raises(RuntimeError, match=r"r1' cannot be read: it is cut short"):
        MindDataset(path)
    second.unlink()
    with pytest.raises(RuntimeError, match=r"one of 3 files, such as '.*r1'"):
        MindDataset(path)


def test_pages_of_a_category(path):
    pages = MindPage(path)
    pages.category_field = "label"
    assert [c["count"] for c in json.loads(pages.read_category_info())["categories"]] == [4] * 3
    assert [row["id"] for row in pages.read_at_page_by_id(1, 1, 2)] == [7, 10]


def test_inspect_gives_shapes_and_counts(path):
    report = describe(path)
    assert (report.facts["rows"], report.suspicions) == ("12", [])
    assert ("label", "int32", "()", "0 x 4, 1 x 4, 2 x 4") in report.tables[0]
    assert ("mask", "int32", "(1 to 2, 2)", "-32769 to 11") in report.tables[0]


def test_save_widens_dtypes_and_lets_the_first_axis_vary(tmp_path, rows):
    made = [(np.ones((i, 2), np.uint32), np.float16(i), f"第{i}", b"a\0") for i in (1, 2)]
    GeneratorDataset(made, list("abcd"), shuffle=False).save(tmp_path / "r")
    saved = MindDataset(tmp_path / "r", shuffle=False)
    assert [dtype.str for dtype in saved.output_types()] == ["<i8", "<f4", "<U2", "|S2"]
    assert rows(saved)[1][:3] == [[[1, 1], [1, 1]], 2.0, "第2"]
    ragged = GeneratorDataset([np.ones((1, n)) for n in [1] * 70 + [2]], "a", shuffle=False)
    with pytest.raises(RuntimeError, match="only its first axis"):
        ragged.save(tmp_path / "ragged")
    with pytest.raises(RuntimeError, match="never ends"):
        NumpySlicesDataset([1]).repeat().save(tmp_path / "endless")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["r", "r.db"]


def test_a_full_disk_leaves_the_old_files(path, monkeypatch):
    before, calls = {file: file.read_bytes() for file in path.parent.iterdir()}, []

    def sync_until_full(descriptor):
        calls.append(descriptor)
        if len(calls) > 4:  # in the last shard
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    writer = FileWriter(path.with_name("r"), 3, overwrite=True)
    writer.add_schema(FIELDS)
    writer.write_raw_data([record(50)] * 3)
    monkeypatch.setattr(os, "fsync", sync_until_full)
    with pytest.raises(OSError, match="No space left"):
        writer.commit()
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


KILLED_AT_EACH_STEP = """
import itertools, os, signal, sys
from sorus.mindrecord import FileReader, FileWriter

def write(numbers, appends):
    writer = FileWriter.open_for_append("r") if appends else FileWriter("r", overwrite=True)
    if not appends:
        writer.add_schema({"n": {"type": "int64"}})
    writer.write_raw_data([{"n": n} for n in numbers])
    writer.commit()

for appends in (False, True):
    for step in itertools.count():
        write([1, 2], False)
        if (child := os.fork()) == 0:
            calls = itertools.count()
            def profile(frame, event, called):
                names = "write fsync replace unlink executemany close".split()
                if event == "c_return" and called.__name__ in names and next(calls) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
            sys.setprofile(profile)
            write([7000, 8], appends)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        print(*(row["n"] for row in FileReader("r").get_next()))
        if status == 0:
            break
"""


def test_a_killed_writer_leaves_the_old_rows_or_the_new(tmp_path):
    command = [sys.executable, "-c", KILLED_AT_EACH_STEP]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(printed.stdout.splitlines()) == {"1 2", "7000 8", "1 2 7000 8"}
