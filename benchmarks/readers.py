"""Rows per second from files, shuffled and in batches of 64, on whichever `mindspore` is imported.

First write the files with Sorus: `python benchmarks/readers.py FOLDER --write`. With `--busy`, the
loop spends 5 ms in Python on each batch, as an eager training step would.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import text

ROWS = 20_000
WORDS = [f"w{i}" for i in range(3000)]


def write(folder: Path) -> None:
    from mindspore.mindrecord import FileWriter

    samples = runpy.run_path(str(Path(__file__).parents[1] / "tests/dataset/sample_files.py"))
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    ids = rng.integers(0, 30_000, (500, 128))
    tokens = [{"ids": row, "mask": row % 2, "segments": row % 2, "label": 1} for row in ids]
    arrays = {name: {"type": "int64", "shape": [-1]} for name in ("ids", "mask", "segments")}
    images = [{"image": rng.bytes(rng.integers(10_000, 30_000)), "label": 1} for _ in range(500)]
    kinds = {"tokens": (arrays, tokens), "images": ({"image": {"type": "bytes"}}, images)}
    for name, (fields, rows) in kinds.items():
        writer = FileWriter(folder / name, 4, overwrite=True)
        writer.add_schema(fields | {"label": {"type": "int32"}})
        for _ in range(ROWS // len(rows)):
            writer.write_raw_data(rows)
        writer.commit()
    examples = [{name: np.ravel(value).tolist() for name, value in row.items()} for row in tokens]
    records = b"".join(samples["framed"](samples["example"](**row)) for row in examples)
    (folder / "tokens.tfrecord").write_bytes(records * (ROWS // len(examples)))
    table = rng.normal(size=(ROWS, 10))
    np.savetxt(folder / "table.csv", table, "%.5f", ",", header=",".join("abcdefghij"), comments="")
    lines = (" ".join(line) + "\n" for line in rng.choice(WORDS, (ROWS, 24)))
    (folder / "lines.txt").write_text("".join(lines))


def cases(folder: Path) -> dict[str, Callable[[], Any]]:
    vocab = text.Vocab.from_list(WORDS, ["[UNK]"])

    def looked_up(tokenizer: Any) -> Any:
        lines = ds.TextFileDataset(f"{folder}/lines.txt", 4000)
        return lines.map([tokenizer, text.Lookup(vocab, "[UNK]")]).batch(64)

    def images() -> Any:
        return ds.MindDataset(f"{folder}/images0").project("label").batch(64)

    return {
        "MindRecord, 3 x 128 integers": lambda: ds.MindDataset(f"{folder}/tokens0").batch(64),
        "MindRecord, 20 kB of bytes": images,
        "TFRecord, 3 x 128 integers": lambda: ds.TFRecordDataset(f"{folder}/*.tfrecord").batch(64),
        "CSV, 10 floats": lambda: ds.CSVDataset(f"{folder}/table.csv", ",", [0.0] * 10).batch(64),
        "Lines of 24 words": lambda: ds.TextFileDataset(f"{folder}/lines.txt").batch(64),
        "WhitespaceTokenizer, Lookup": lambda: looked_up(text.WhitespaceTokenizer()),
        "BertTokenizer, Lookup": lambda: looked_up(text.BertTokenizer(vocab, lower_case=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.folder)
        return
    for name, make in cases(arguments.folder).items():
        start, rows = time.perf_counter(), 0
        for batch in make().create_tuple_iterator(num_epochs=1, output_numpy=True):
            rows += len(batch[0])
            until = time.perf_counter() + 0.005 * arguments.busy
            while time.perf_counter() < until:
                pass
            if time.perf_counter() > start + 2:
                break
        print(f"{name:32}{rows / (time.perf_counter() - start):10,.0f} rows/s", flush=True)


if __name__ == "__main__":
    main()
