"""The classes that a bank is made for: a dataset's, or a class file's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from cupl_plugin.datasets import catalogue, naming
from cupl_plugin.datasets.loader import is_only_named, named_classes
from cupl_plugin.datasets.sources import manifest, parquet
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.classfile import read_labels
from prompt_bank.names import ClassName, summary


@dataclass
class Classes:
    dataset: str
    names: list[ClassName]
    own: bool = False  # The user's own, whatever their file or folder is called.
    inputs: Sequence[str] = ()
    language: str = "en"
    templates: Sequence[str] = ()  # If empty, those that go with the name.

    def summary(self) -> str:
        return summary([entry.name for entry in self.names])

    def record(self) -> dict[str, JsonValue]:
        """What a bank keeps, so that later commands treat its classes as `eval` would."""
        usual = catalogue.GENERAL if self.own else self.dataset
        record: dict[str, JsonValue] = {
            "templates": catalogue.recorded(self.templates, usual, self.language),
            "language": self.language,
        }
        if ids := {entry.wordnet_id: entry.name for entry in self.names if entry.wordnet_id}:
            record["wordnet_ids"] = {**ids}
        return record


def _listed(path: files.AnyPath, column: str | None, spec: DatasetSpec) -> Classes:
    names = naming.listed_names(read_labels(path, column), spec, path)
    templates = catalogue.chosen_templates(spec.templates, spec.language) if spec.templates else []
    inputs = [str(path), *naming.side_files(spec)]
    return Classes(Path(path).stem, names, True, inputs, spec.language, templates)


def classes_of(
    source: DatasetSpec | files.AnyPath, column: str | None = None, spec: DatasetSpec | None = None
) -> Classes:
    """The classes of a dataset, or of a file, to which `spec` gives its language and names."""
    if not isinstance(source, DatasetSpec):
        return _listed(source, column, spec or DatasetSpec())
    dataset = named_classes(source)
    return Classes(
        dataset.name, dataset.names, dataset.own, dataset.inputs, source.language, dataset.templates
    )


def _is_class_file(source: str, column: str | None, spec: DatasetSpec) -> bool:
    if not os.path.isfile(source) or source.lower().endswith(parquet.SUFFIXES):
        return False
    if column or not manifest.takes(DatasetSpec(source)):
        return True
    return not (
        spec.root or spec.image_column or spec.label_column or manifest.names_images(source)
    )


def counted_classes(
    source: str, column: str | None, spec: DatasetSpec, skip_unreadable: bool = False
) -> list[tuple[ClassName, int | None]]:
    """Each class with its number of images; None for a class file or a dataset that is not here."""
    if _is_class_file(source, column, spec):
        return [(entry, None) for entry in _listed(source, column, spec).names]
    spec = replace(spec, name=source)
    dataset = named_classes(spec)
    if is_only_named(spec) and not os.path.exists(source):
        return [(entry, None) for entry in dataset.names]
    counts, unreadable = dataset.counts()
    if unreadable and not skip_unreadable:
        more = [f"and {len(unreadable) - 20:,} more"] if len(unreadable) > 20 else []
        listed = "\n  ".join([*unreadable[:20], *more])
        raise CuplError(f"cannot read these; --skip_unreadable leaves them out:\n  {listed}")
    return list(zip(dataset.names, counts, strict=True))
