"""Files for the unmodified clip_benchmark CLI."""

import math
import re
import shlex
from collections.abc import Callable

from cupl_plugin import progress
from cupl_plugin.cache import key_of
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.datasets import Dataset
from cupl_plugin.datasets.sources import webdataset
from cupl_plugin.export.folder import Folder
from cupl_plugin.settings import DatasetSpec
from prompt_bank import BankClass, files

_FILES = ("templates.json", "classnames.json", "classifier.pt")
MAX_COPIES = 1000  # A class's share of the stock CLI's time.


def repeated(entry: BankClass) -> list[str]:
    """The sentences, each as often as its weight says. Whole weights are kept exactly."""
    sentences = entry.counted()
    weights = [sentence.weight for sentence in sentences]
    if len(set(weights)) == 1:
        copies = [1] * len(weights)
    elif all(map(float.is_integer, weights)):
        copies = [int(weight) for weight in weights]
    else:
        scale = max(MAX_COPIES, 10 * len(weights)) / sum(weights)
        copies = [round(weight * scale) for weight in weights]
    common = math.gcd(*copies)
    return [s.text for s, n in zip(sentences, copies, strict=True) for _ in range(n // common)]


def _unique_keys(classes: list[BankClass]) -> tuple[list[str], dict[str, list[str]]]:
    """A dict gives one name one vector, so namesakes with other sentences get other names."""
    taken = {entry.name for entry in classes}
    names: list[str] = []
    templates: dict[str, list[str]] = {}
    for entry in classes:
        sentences, name, copy = repeated(entry), entry.name, 1
        while templates.get(name, sentences) != sentences or (copy > 1 and name in taken):
            copy += 1
            name = f"{entry.name} ({copy})"
        names.append(name)
        templates[name] = sentences
    return names, templates


def _copy_names(dataset: Dataset) -> list[str]:
    own = [f"{dataset.split}/0.tar", f"{dataset.split}/nshards.txt", "classnames.txt"]
    return [f"dataset/{name}" for name in (*own, "zeroshot_classification_templates.txt")]


def _copy(dataset: Dataset, folder: Folder) -> None:
    """The stock CLI has no loader for it. A copy that is still right is kept."""
    images, names, root = dataset.load_images(), _copy_names(dataset), folder.path / "dataset"
    source = f"source of {names[0]}"
    state = key_of(images.digest, images.decoder, dataset.classes, dataset.templates).hex()
    if folder.listed.get(source) != state or not all(map(folder.holds, names)):
        progress.note(
            f"clip_benchmark cannot load {dataset.name} itself: copying its {len(images):,} images "
            f"into {root}. Without --dataset, or in another --format, nothing is copied."
        )
        with folder.writing(names):
            webdataset.write_webdataset(dataset, root)
        folder.note({source: state})


def write(
    make: Callable[[], Classifier],
    dataset: Dataset | None,
    spec: DatasetSpec,
    folder: Folder,
    name: str,
) -> str:
    """Write the two JSON files and the tensor. Returns the stock command, given a dataset."""
    import torch

    copied = dataset if dataset and dataset.stock_root is None else None
    folder.claim([*_FILES, *(_copy_names(copied) if copied else [])])
    classifier = make()
    bank = classifier.prompts.bank
    names, sentences = _unique_keys(classifier.prompts.classes)
    # The stock CLI looks up the name as typed, and falls back to `imagenet1k` without a word.
    key = "wds/" * bool(copied) + (dataset.name if dataset else bank.dataset if bank else name)
    if copied:
        _copy(copied, folder)
    templates, classnames, tensor = (folder.path / file for file in _FILES)
    with folder.writing(_FILES):
        files.write_json(templates, {key: sentences})
        files.write_json(classnames, {key: names})
        with files.replacing(tensor) as file:
            torch.save(torch.from_numpy(classifier.rule.vectors).T.contiguous(), file)
    if dataset is None:
        return ""
    result = f"result_{re.sub(r'[^A-Za-z0-9_.+-]', '_', name)[:160]}.json"
    flags = {
        "dataset": key,
        "dataset_root": _literal(dataset.stock_root or str(folder.path / "dataset")),
        "split": dataset.split,
        "language": spec.language,
        "model": classifier.encoder.identity.model,
        "pretrained": classifier.encoder.identity.pretrained,
        "custom_template_file": templates,
        "custom_classname_file": classnames,
        **({"load_clfs": tensor} if classifier.fit else {}),
        "num_workers": 1,  # More workers than shards crash it.
        "output": _literal(str(folder.path / result)),
    }
    words = [word for flag, value in flags.items() for word in (f"--{flag}", str(value))]
    return shlex.join(["clip_benchmark", "eval", *words, "--no_amp"])


def _literal(path: str) -> str:
    """The stock CLI reads these two flags as format strings."""
    return path.replace("{", "{{").replace("}", "}}")
