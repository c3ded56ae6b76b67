"""Data pipelines that run ahead of training."""

from sorus.dataset import config, transforms, vision
from sorus.dataset._dataset import Dataset
from sorus.dataset._iterators import DictIterator, TupleIterator
from sorus.dataset._mnist import FashionMnistDataset, KMnistDataset, MnistDataset

__all__ = [
    "Dataset",
    "DictIterator",
    "FashionMnistDataset",
    "KMnistDataset",
    "MnistDataset",
    "TupleIterator",
    "config",
    "transforms",
    "vision",
]
