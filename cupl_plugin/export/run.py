"""`cupl export`: chooses the classifier, and hands it to a format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.choice import ClassesLike, chosen_row
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.run import what_it_saw
from cupl_plugin.datasets import local_paths, open_dataset
from cupl_plugin.export import portable, stock_cli
from cupl_plugin.export.folder import Folder
from cupl_plugin.settings import ClipSpec, DatasetSpec, RowSpec
from prompt_bank import Bank, CuplError, files, load
from prompt_bank.errors import quoted

FORMATS = ("stock", "vectors", "onnx")


class Export(NamedTuple):
    command: str  # One that uses the files, if there is one.
    notes: list[str]


def _pooled(
    banks: dict[str, Bank],
    classes: ClassesLike | None,
    row: RowSpec,
    spec: DatasetSpec,
    column: str | None,
) -> PromptSet:
    first, others = next(iter(banks.values()), None), list(banks.values())[1:]
    own = chosen_row(first, classes, row, spec, column)
    if not others:
        return own
    if fitted := [path for path, bank in banks.items() if bank.fits]:
        raise CuplError(f"{quoted(fitted)}: fitted vectors cannot be pooled with another bank")
    names = classes if classes is not None or spec.name else [entry.name for entry in own.classes]
    rest = [chosen_row(bank, names, RowSpec(), spec, column).classes for bank in others]
    tied = next((bank for bank in banks.values() if bank.fitted_to), first)
    return replace(own, classes=prompt_sets.pooled([own.classes, *rest]), rule=None, bank=tied)


def export(
    banks: Sequence[files.AnyPath],
    spec: DatasetSpec | None,
    output: files.AnyPath,
    with_standard: bool = False,
    clip: ClipSpec = ClipSpec(),
    *,
    format: str = "stock",
    classes: ClassesLike | None = None,
    column: str | None = None,
    row: RowSpec = RowSpec(),
    force: bool = False,
) -> Export:
    """Write the classifier of the banks, pooled, into the folder `output`."""
    if format not in FORMATS:
        raise CuplError(f"{format!r} is none of the formats {quoted(FORMATS)}")
    spec, loaded = spec or DatasetSpec(), {str(path): load(path) for path in banks}
    row = replace(row, with_standard=with_standard or row.with_standard)
    notes = [line for bank in loaded.values() for line in what_it_saw(bank)]
    trees = [] if row.flat or row.with_standard else [p for p, b in loaded.items() if b.hierarchy]
    if trees and format == "stock":
        row = replace(row, flat=True)
        notes += [
            f"{path} is hierarchical, which no template file can express: it is flattened here, "
            f"as in the row {Path(path).stem}-flat of `cupl eval`."
            for path in trees
        ]
    elif trees and (format == "vectors" or len(loaded) > 1):
        raise CuplError(
            f"{trees[0]} is hierarchical, and a vector for each class cannot express its rule: "
            "export it alone with --format onnx, or pass --flat for the row STEM-flat"
        )
    prompts = _pooled(loaded, classes, row, spec, column)
    dataset = open_dataset(spec) if spec.name else None
    inputs = [*loaded, *local_paths(spec), *([classes] if isinstance(classes, str) else [])]
    folder = Folder(Path(output), inputs, force)
    name = "+".join([Path(path).stem for path in loaded] + ["standard"] * row.with_standard)

    def classifier() -> Classifier:
        return Classifier.of(prompts, clip, row, spec.language)

    if format == "stock":
        command = stock_cli.write(classifier, dataset, spec, folder, name or prompts.name)
        advice = (
            "The tensor's columns follow classnames.json. With --dataset, cupl orders them for "
        )
        return Export(
            command, notes + [f"{advice}that dataset and prints the command."] * (not command)
        )
    write = portable.write_vectors if format == "vectors" else portable.write_onnx
    return Export(write(classifier, list(loaded.values()), folder), notes)
