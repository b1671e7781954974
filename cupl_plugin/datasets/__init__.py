"""Class names, standard templates and images, wherever they are kept."""

from cupl_plugin.datasets.dataset import Dataset, DatasetSpec, Images
from cupl_plugin.datasets.loader import expand_names, open_dataset, unlabelled_images

__all__ = ["Dataset", "DatasetSpec", "Images", "expand_names", "open_dataset", "unlabelled_images"]
