"""Mutates small dataset files, and fails if a reader answers with anything but a clear error."""

import argparse
import faulthandler
import os
import random
import re
import runpy
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sorus.dataset as ds
from sorus.dataset import text
from sorus.inspection import describe
from sorus.mindrecord import FileReader

NUMBERS = [b"0", b"-1", b"1e999", b"4294967296", b"9" * 30, b"null", b'"a"', b"[]", b"{}", b"1.5"]
PIECES = [b"\0", b"\xff" * 8, b"\x7f", b'"', b",", b"\n", b"\r", b" ", b"[" * 3000, b"\xef\xbb\xbf"]


def without_index() -> Any:
    Path("alone").write_bytes(Path("mind0").read_bytes())
    return ds.MindDataset(["alone"])


def segment() -> Any:
    return text.JiebaTokenizer("hmm", "words")("你好北京大学")


# The file that is mutated, and what reads it.
TARGETS: list[tuple[str, Callable[[], Any]]] = [
    ("mind0", lambda: ds.MindDataset("mind0")),
    ("mind0", without_index),
    ("mind0", lambda: ds.MindDataset("mind1", ["id", "box"]).batch(3)),
    ("mind1", lambda: list(FileReader("mind0").get_next())),
    ("mind0", lambda: str(describe("mind0"))),
    ("mind0.db", lambda: ds.MindDataset("mind0")),
    ("b.tfrecord", lambda: ds.TFRecordDataset("b.tfrecord").batch(2)),
    ("b.tfrecord", lambda: ds.TFRecordDataset("b.tfrecord", "schema.json")),
    ("schema.json", lambda: ds.TFRecordDataset("b.tfrecord", "schema.json")),
    ("packed.gz", lambda: ds.TFRecordDataset("packed.gz", compression_type="GZIP")),
    ("packed.z", lambda: ds.TFRecordDataset("packed.z", compression_type="ZLIB")),
    ("b.csv", lambda: ds.CSVDataset("?.csv", column_defaults=[0, 0.0, ""]).batch(3)),
    ("b.csv", lambda: ds.CSVDataset("b.csv")),
    ("b.txt", lambda: ds.TextFileDataset("b.txt").map(text.BasicTokenizer(True))),
    ("b.txt", lambda: text.Vocab.from_file("b.txt", " ")),
    ("clue.json", lambda: ds.CLUEDataset("clue.json", "WSC")),
    ("coco.json", lambda: ds.CocoDataset("images", "coco.json", extra_metadata=True)),
    ("coco.json", lambda: ds.CocoDataset("images", "coco.json", "Stuff")),
    ("panoptic.json", lambda: ds.CocoDataset("images", "panoptic.json", "Panoptic")),
    ("voc/Annotations/2.xml", lambda: ds.VOCDataset("voc", "Detection")),
    ("voc/ImageSets/Segmentation/train.txt", lambda: ds.VOCDataset("voc")),
    ("images.manifest", lambda: ds.ManifestDataset("images.manifest")),
    ("celeba/list_attr_celeba.txt", lambda: ds.CelebADataset("celeba", usage="train")),
    ("qmnist/qmnist-test-labels-idx2-int", lambda: ds.QMnistDataset("qmnist")),
    ("qmnist/xnist-images-idx3-ubyte", lambda: ds.QMnistDataset("qmnist")),
    ("vectors", lambda: text.ToVectors(text.Vectors.from_file("vectors"))(["a", "c"])),
    ("hmm", segment),
    ("words", segment),
]


def mutated(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 5])):
        # Most of a MindRecord file is padding, so changes start at bytes that are not zero.
        stretches = [match.span() for match in re.finditer(rb"[^\0]+", data)] or [(0, 1)]
        at, kind = chance.randrange(*chance.choice(stretches)), chance.randrange(7)
        numbers = list(re.finditer(rb"-?\d+|\"\w+\"", data))
        if kind <= 1 and numbers:
            start, end = chance.choice(numbers).span()
            changed = data[:start] + chance.choice(NUMBERS) + data[end:]
            length = int.from_bytes(data[:8], "little")
            if data[8:9] == b"{" and end < length < 2**13:  # keep the pages in their places
                grown = length + len(changed) - len(data)
                changed = (grown.to_bytes(8, "little") + changed[8 : 8 + grown]).ljust(2**14, b"\0")
                changed += data[2**14 :]
            data = changed
        elif kind == 2:
            data = data[:at] + chance.choice([b"", data[at + chance.randrange(9) :]])
        elif kind == 3:
            piece = chance.choice(PIECES)
            data = data[:at] + piece + data[at + chance.choice([0, len(piece)]) :]
        else:
            at = max(0, at - chance.randrange(4))
            data = data[:at] + chance.randbytes(1) + data[at + 1 :]
    return data


def write_seeds() -> None:
    samples = runpy.run_path(str(Path(__file__).parents[2] / "tests/dataset/sample_files.py"))
    samples["write_all"](Path.cwd())
    samples["put"](Path("vectors"), "2 2\na 1 2\nb 3 4.5\n")
    samples["put"](Path("words"), "北京 9 ns\n大学 9 n\n京大 1 n\n")
    samples["put"](Path("hmm"), "-1 -2 -3 -4\n" * 5 + "你:-1,好:-2\n" * 4)


def campaign(seconds: float, seed: int, only: str) -> int:
    """Return how many inputs failed. Input number `n` is the same whatever came before."""
    end, runs, refused, failures = time.monotonic() + seconds, 0, 0, 0
    targets = [target for target in TARGETS if re.search(only, target[0])]
    while time.monotonic() < end:
        name, read = targets[runs % len(targets)]
        original = Path(name).read_bytes()
        Path(name).write_bytes(mutated(original, random.Random(f"{seed} {runs}")))
        faulthandler.dump_traceback_later(20, exit=True)
        try:
            if isinstance(made := read(), ds.Dataset):
                list(made.create_tuple_iterator(num_epochs=1, output_numpy=True))
        except Exception as failure:
            refused += 1
            if "Fix: " not in str(failure):
                failures += 1
                print(f"Input {runs}, of {name}:\n{traceback.format_exc(-2)}")
        Path(name).write_bytes(original)
        runs += 1
    faulthandler.cancel_dump_traceback_later()
    print(f"{runs} inputs, {refused} refused, {failures} failed")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names of the files")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_seeds()
        failures = campaign(arguments.seconds, arguments.seed, arguments.only)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
