"""The one place that talks to clip_benchmark."""

import importlib.metadata
import importlib.util
import json
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from cupl_plugin.cache import remembered
from prompt_bank import CuplError

TASK = "zeroshot_classification"
DEFAULT_ROOT = "root"
DATASET_COLLECTIONS = ("vtab", "vtab+", "imagenet_robustness")
WHOLE_IMAGENET = ("imagenet1k", "imagenet1k-unverified", "imagenetv2", "imagenet_sketch")
IMAGENET_PARTS = ("imagenet-a", "imagenet-r", "imagenet-o", "objectnet", "babel_imagenet")


@cache
def version(package: str) -> str:
    return importlib.metadata.version(package)


def packaged_file(name: str) -> Path:
    # Found without an import, which would load torch.
    spec = importlib.util.find_spec("clip_benchmark")
    return Path(spec.origin or "" if spec else "").with_name("datasets") / name


@cache
def _packaged(name: str) -> dict[str, list[str]]:
    path = packaged_file(name)
    return json.loads(path.read_bytes()) if path.name == name and path.exists() else {}


def packaged_templates(language: str = "en") -> dict[str, list[str]]:
    return _packaged(f"{language}_zeroshot_classification_templates.json")


def packaged_classes(name: str, language: str = "en") -> list[str] | None:
    lists = _packaged(f"{language}_classnames.json")
    return lists.get("imagenet1k" if name in WHOLE_IMAGENET else name)


def classes_of_copy(name: str, language: str) -> list[str] | None:
    """The packaged list of the dataset that a `wds/` or `vtab/` name is a copy of."""
    if not name.startswith(("wds/", "vtab/")):
        return None
    short = name.rpartition("/")[2].removeprefix("vtab-")
    in_vtab = packaged_classes(f"{short}_vtab", language) if "vtab" in name else None
    return in_vtab or packaged_classes(short, language)


def classifies(name: str) -> bool:
    """Whether the dataset's task is classification, as far as its name says."""
    short = name.removeprefix("wds/")

    def task() -> Any:
        from clip_benchmark.datasets.builder import get_dataset_default_task

        return get_dataset_default_task(short)

    return bool(remembered(["task", short, version("clip_benchmark")], task) == TASK)


def knows(name: str) -> bool:
    named = name in (*packaged_templates(), *WHOLE_IMAGENET, *IMAGENET_PARTS)
    return named or name.startswith(("wds/", "vtab/", "tfds/"))


def imagenet_ids() -> list[str]:
    def read() -> Any:
        from clip_benchmark.datasets.builder import all_imagenet_wordnet_ids

        return all_imagenet_wordnet_ids

    return list(remembered(["imagenet ids", version("clip_benchmark")], read))


def dataset_collection(name: str) -> list[str]:
    from clip_benchmark.datasets.builder import dataset_collection

    return list(dataset_collection[name])


def model_collection(name: str) -> list[tuple[str, str]]:
    from clip_benchmark.model_collection import model_collection

    if name not in model_collection:
        raise CuplError(f"{name!r} is not MODEL,PRETRAINED, a file, or {list(model_collection)}")
    return list(model_collection[name])


def _untouched(image: Any) -> Any:
    return image


def build_dataset(name: str, root: str, split: str, language: str) -> Any:
    """clip_benchmark's dataset, downloaded if need be, giving images as they are decoded."""
    from clip_benchmark.datasets import builder

    if builder.get_dataset_default_task(name) != TASK:
        raise CuplError(f"{name} is not a classification dataset")
    if name == "imagenet-w":
        raise CuplError("imagenet-w draws on preprocessed images: score a WebDataset of it instead")
    try:
        with redirect_stdout(sys.stderr):
            return builder.build_dataset(name, root, _untouched, split, language=language)
    except (Exception, SystemExit) as error:  # It reports bad input in every possible way.
        cause = str(error) or type(error).__name__
        if cause.startswith("Unsupported dataset"):
            cause = (
                "it is no folder or file, not `sample`, and not a name that clip_benchmark knows"
            )
        raise CuplError(f"cannot load dataset {name!r} from {root}: {cause}") from None


def load_clip(
    model: str, pretrained: str, cache_dir: str | None, device: Any, language: str
) -> tuple[Any, Any, Any]:
    """The model in evaluation mode, its image transform and its tokenizer."""
    from clip_benchmark.models import load_clip

    network, transform, tokenizer = load_clip("open_clip", model, pretrained, cache_dir, device)
    if needs_language(model):
        set_language(tokenizer, language)
    return network.eval(), transform, tokenizer


def set_language(tokenizer: Any, language: str) -> None:
    from clip_benchmark.models import nllb_clip

    with redirect_stdout(sys.stderr):
        nllb_clip.set_language(tokenizer, language)


def needs_language(model: str) -> bool:
    return "nllb-clip" in model
