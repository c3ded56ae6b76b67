"""Images per second from a folder of JPEG files, with ImageNet's usual augmentation.

    python benchmarks/image_loading.py --mindspore PYTHON --pytorch PYTHON [--cores N]

Every side gets the same cores and files, and gives batches of normalized float32 NCHW. A side is
timed in each of the ways in which it is commonly written, and its best counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

SIDE, BATCH, DISTINCT = 224, 64, 64
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
Epoch = Callable[[], Iterable[Any]]


def write_images(folder: Path, count: int) -> None:
    """Detail at every scale, in files of ImageNet's usual 500 x 375 pixels and 110 kB."""
    from PIL import Image

    draws = np.random.default_rng(0)
    paths = [folder / f"class{i % 4}" / f"{i}.jpg" for i in range(count)]
    for i, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        if i >= DISTINCT:
            path.hardlink_to(paths[i % DISTINCT])
            continue
        size = (500, 375) if i % 4 else (375, 500)
        pixels = np.full((size[1], size[0], 3), 128.0)
        for grain, contrast in ((64, 70), (16, 40), (4, 25), (1, 15)):
            noise = draws.integers(0, 256, (size[1] // grain, size[0] // grain, 3), np.uint8)
            layer = Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)
            pixels += (np.asarray(layer) / 128 - 1) * contrast
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=95)


def mindspore_ways(folder: str, cores: int) -> dict[str, Epoch]:
    import mindspore.dataset as ds  # type: ignore[import-not-found]

    vision = ds.vision

    def way(*first: Any) -> Epoch:
        normalize = vision.Normalize((MEAN * 255).tolist(), (STD * 255).tolist())
        steps = [*first, vision.RandomHorizontalFlip(), normalize, vision.HWC2CHW()]
        rows = ds.ImageFolderDataset(folder, num_parallel_workers=cores)
        batches = rows.map(steps, "image", num_parallel_workers=cores).batch(BATCH)
        iterator = batches.create_tuple_iterator()
        return lambda: iterator

    return {
        "RandomCropDecodeResize": way(vision.RandomCropDecodeResize(SIDE)),
        "Decode, RandomResizedCrop": way(vision.Decode(), vision.RandomResizedCrop(SIDE)),
    }


def pytorch_ways(folder: str, cores: int) -> dict[str, Epoch]:
    import torch  # type: ignore[import-not-found]
    from torchvision import datasets, io  # type: ignore[import-not-found]
    from torchvision.transforms import v2  # type: ignore[import-not-found]

    def way(to_tensor: list[Any], **options: Any) -> Epoch:
        crop = [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()]
        values = [v2.ToDtype(torch.float32, True), v2.Normalize(MEAN.tolist(), STD.tolist(), True)]
        rows = datasets.ImageFolder(folder, v2.Compose(crop + to_tensor + values), **options)
        batches = torch.utils.data.DataLoader(
            rows, BATCH, shuffle=True, num_workers=cores, persistent_workers=True
        )
        return lambda: batches

    return {"Pillow": way([v2.ToImage()]), "decode_image": way([], loader=io.decode_image)}


def best_rate(epoch: Epoch, epochs: int) -> float:
    """The first epoch also starts the workers, so it does not count."""
    rates = []
    for _ in range(epochs + 1):
        start = time.perf_counter()
        count = sum(len(labels) for _, labels in epoch())
        rates.append(count / (time.perf_counter() - start))
    return max(rates[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mindspore", metavar="PYTHON", help="an interpreter that has MindSpore")
    parser.add_argument("--pytorch", metavar="PYTHON", help="one that has torchvision")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--images", type=int, default=2048)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    if options.side:
        side, folder = options.side
        ways = (pytorch_ways if side == "PyTorch" else mindspore_ways)(folder, options.cores)
        print(json.dumps({name: best_rate(way, options.epochs) for name, way in ways.items()}))
        return

    sides = {"Sorus": sys.executable, "MindSpore": options.mindspore, "PyTorch": options.pytorch}
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder), options.images)
        size = np.mean([path.stat().st_size for path in Path(folder).glob("*/*")])
        print(f"{options.images} files of {size / 1000:.0f} kB, {options.cores} cores")
        for side, python in sides.items():
            if python is None:
                continue
            environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
            output = subprocess.check_output(
                [python, __file__, *sys.argv[1:], "--side", side, folder],
                env=None if side == "Sorus" else environment,
            )
            rates = json.loads(output.splitlines()[-1])
            best[side] = max(rates.values())
            for name, rate in rates.items():
                print(f"{side:10} {name:26} {rate:6.0f} images/s", flush=True)
    for side in list(best)[1:]:
        print(f"{best['Sorus'] / best[side]:.2f} times {side}")


if __name__ == "__main__":
    main()
