"""Data pipelines that run ahead of training."""

from sorus.dataset import config, transforms, vision
from sorus.dataset._dataset import Dataset
from sorus.dataset._iterators import DictIterator, TupleIterator
from sorus.dataset._sources import (
    FashionMnistDataset,
    KMnistDataset,
    MnistDataset,
    NumpySlicesDataset,
)

__all__ = [
    "Dataset",
    "DictIterator",
    "FashionMnistDataset",
    "KMnistDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "TupleIterator",
    "config",
    "transforms",
    "vision",
]
