"""Class names, standard templates and images, wherever they are kept."""

from cupl_plugin.datasets.classes import Classes, classes_of
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.loader import (
    expand_names,
    labelled_images,
    local_paths,
    open_dataset,
    unlabelled_images,
)
from cupl_plugin.settings import DatasetSpec

__all__ = [
    "Classes",
    "Dataset",
    "DatasetSpec",
    "Images",
    "classes_of",
    "expand_names",
    "labelled_images",
    "local_paths",
    "open_dataset",
    "unlabelled_images",
]
