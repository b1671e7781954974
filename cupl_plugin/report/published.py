"""Table 1 of the CuPL paper (Pratt et al., 2023), to stand beside the authors' sentences."""

import re

from cupl_plugin.datasets import catalogue
from cupl_plugin.evaluate.results import Result

MODEL = "ViT-L/14"
ROWS = ("standard", "base", "full")
_SCORES = {
    "imagenet1k": (75.54, 76.19, 76.69),
    "dtd": (55.20, 58.90, 61.70),
    "cars": (77.53, 76.49, 77.63),
    "sun397": (69.31, 72.74, 73.31),
    "food101": (93.08, 93.33, 93.36),
    "fgvc_aircraft": (32.88, 36.69, 36.11),
    "pets": (93.33, 93.37, 93.81),
    "caltech101": (93.24, 93.45, 93.45),
    "flowers": (78.53, 78.83, 79.67),
    "ucf101": (77.45, 77.74, 78.36),
    "kinetics700": (60.07, 60.24, 60.63),
    "resisc45": (71.10, 68.96, 71.69),
    "cifar10": (95.59, 95.81, 95.84),
    "cifar100": (78.26, 78.47, 78.57),
    "birdsnap": (50.43, 51.11, 51.11),
}
_STEMS = (
    "imagenet|texture|cars|sun|food|airplane|pets?|cal|flower|ucf|kinetics|res45|cifar100?|bird"
)
_AUTHORS_FILE = re.compile(rf"(?:^|/|cupl_)(?:{_STEMS})_prompts_(base|full)\.json$")


def authors_recipe(result: Result) -> str | None:
    """`base` or `full`, if the row's sentences were imported from the paper's authors."""
    origin = result.provenance or {}
    found = _AUTHORS_FILE.search(origin.get("source") or "")
    return found[1] if found and origin.get("recipe") == "import:cupl" else None


def scores(dataset: str) -> tuple[float, ...] | None:
    """The paper's figure for each of `ROWS`, as a share."""
    family = catalogue.family(dataset)
    # ImageNet's family also holds other images with the same classes.
    if family == "imagenet1k" and not re.search(r"imagenet(1k|2012)?$", dataset):
        return None
    return tuple(score / 100 for score in _SCORES[family]) if family in _SCORES else None
