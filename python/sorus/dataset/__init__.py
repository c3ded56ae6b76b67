"""Data pipelines that run ahead of training."""

from sorus.dataset import config, samplers, transforms, vision
from sorus.dataset._dataset import Dataset
from sorus.dataset._generator import GeneratorDataset
from sorus.dataset._image_folder import ImageFolderDataset
from sorus.dataset._iterators import DictIterator, TupleIterator
from sorus.dataset._sources import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    KMnistDataset,
    MnistDataset,
    NumpySlicesDataset,
)
from sorus.dataset.samplers import *  # noqa: F403

__all__ = [
    "Cifar10Dataset", "Cifar100Dataset", "Dataset", "DictIterator", "FashionMnistDataset",
    "GeneratorDataset", "ImageFolderDataset", "KMnistDataset", "MnistDataset", "NumpySlicesDataset",
    "TupleIterator", "config", "samplers", "transforms", "vision",
]  # fmt: skip
__all__ += samplers.__all__
