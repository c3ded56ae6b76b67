"""Finds real images in MNIST's format, with or without a network."""

import hashlib
import http.client
import os
import struct
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np

# MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges.
MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}
MOST_BYTES = 16 << 20  # the largest of those has 10 MB
DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


def download_mnist(mirror: str, folder: Path) -> Path:
    for name, md5 in MNIST_MD5.items():
        if (folder / name).exists():
            continue
        with urllib.request.urlopen(f"{mirror.rstrip('/')}/{name}", timeout=10) as response:
            content = response.read(MOST_BYTES)
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise OSError(f"{name} arrived with the wrong checksum")
        write_whole(folder / name, content)
    return folder


def idx_bytes(array: np.ndarray[Any, Any]) -> bytes:
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_digits(folder: Path) -> Path:
    """Write the 1,797 digits that scikit-learn ships, by E. Alpaydin and C. Kaynak."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        raise SystemExit("No images: pass --data FOLDER, or pip install scikit-learn.") from None

    digits = load_digits()
    is_test = np.arange(len(digits.target)) % 5 == 0
    for part, rows in (("train", ~is_test), ("t10k", is_test)):
        write_whole(folder / f"{part}-images-idx3-ubyte", idx_bytes(digits.images[rows] * 255 / 16))
        write_whole(folder / f"{part}-labels-idx1-ubyte", idx_bytes(digits.target[rows]))
    return folder


def find(mirror: str) -> Path:
    """Return a folder with MNIST, or failing that, with images that a package ships."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sorus"
    try:
        return download_mnist(mirror, cache / "mnist")
    except (OSError, http.client.HTTPException) as problem:
        print(f"MNIST could not be fetched ({problem}).")
    if DEBIAN_FASHION_MNIST.is_dir():
        print(f"Using Zalando Research's Fashion-MNIST from {DEBIAN_FASHION_MNIST}.")
        return DEBIAN_FASHION_MNIST
    print("Using scikit-learn's 8x8 digits.")
    return write_digits(cache / "digits")
