"""Files for the unmodified clip_benchmark CLI."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cupl_plugin.classifier import prompt_sets
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.datasets.sources import webdataset as shards
from cupl_plugin.encode.identity import ClipSpec, identify
from cupl_plugin.evaluate.results import file_stem
from prompt_bank import BankClass, files, load
from prompt_bank.matching import match

MAX_COPIES = 1000  # A class's share of the stock CLI's time.


class Export(NamedTuple):
    command: str
    notes: list[str]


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


def export(
    banks: Sequence[files.AnyPath],
    spec: DatasetSpec,
    output: files.AnyPath,
    with_standard: bool = False,
    clip: ClipSpec = ClipSpec(),
) -> Export:
    """Write `templates.json` and `classnames.json` for the banks, pooled."""
    dataset, folder = open_dataset(spec), Path(output)
    loaded = {str(path): load(path) for path in banks}
    parts = [match(bank, dataset.classes) for bank in loaded.values()]
    parts += [prompt_sets.standard(dataset).classes] if with_standard else []
    names, templates = _unique_keys(prompt_sets.pooled(parts))
    model = identify(clip) if clip != ClipSpec() else clip

    notes = [
        f"{path} is hierarchical, which no template file can express: it is flattened here, "
        f"as in the row {Path(path).stem}-flat of `cupl eval`."
        for path, bank in loaded.items()
        if bank.hierarchy
    ]
    notes += [
        f"{path} saw {bank.provenance.images.count:,} unlabelled images: say so with its results."
        for path, bank in loaded.items()
        if bank.provenance.images
    ]
    key, root = dataset.name, dataset.stock_root
    if root is None:
        key, root = f"wds/{dataset.name}", str(folder / "dataset")
        shards.write_webdataset(dataset, Path(root))
        notes.append(f"clip_benchmark cannot load {dataset.name} itself, so {root} holds a copy.")
    # The stock CLI looks up the name as typed, and falls back to `imagenet1k` without a word.
    files.write_json(folder / "templates.json", {key: templates})
    files.write_json(folder / "classnames.json", {key: names})

    stems = [Path(path).stem for path in banks] + ["standard"] * with_standard
    flags = {
        "dataset": key,
        "dataset_root": _literal(root),
        "split": dataset.split,
        "language": spec.language,
        "model": model.model,
        "pretrained": model.pretrained,
        "custom_template_file": folder / "templates.json",
        "custom_classname_file": folder / "classnames.json",
        "num_workers": 1,  # More workers than shards crash it.
        "output": _literal(str(folder / f"result_{file_stem(['+'.join(stems)])}.json")),
    }
    words = [word for flag, value in flags.items() for word in (f"--{flag}", str(value))]
    return Export(shlex.join(["clip_benchmark", "eval", *words, "--no_amp"]), notes)


def _literal(path: str) -> str:
    """The stock CLI reads these two flags as format strings."""
    return path.replace("{", "{{").replace("}", "}}")
