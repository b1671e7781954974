"""The classes that a bank is made for: a dataset's, or a class file's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from cupl_plugin import stock
from cupl_plugin.datasets import catalogue, naming
from cupl_plugin.datasets.loader import open_dataset
from cupl_plugin.settings import DatasetSpec
from prompt_bank import files
from prompt_bank.classfile import read_labels
from prompt_bank.names import ClassName


@dataclass
class Classes:
    dataset: str
    names: list[ClassName]
    own: bool = False  # The user's own, whatever their file or folder is called.
    inputs: Sequence[str] = ()
    language: str = "en"
    templates: Sequence[str] = ()  # If empty, those that go with the name.

    def summary(self) -> str:
        return naming.summary([entry.name for entry in self.names])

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


def _with_imagenet_ids(names: list[ClassName]) -> list[ClassName]:
    if [entry.name for entry in names] != stock.packaged_classes("imagenet1k"):
        return names
    return [e._replace(wordnet_id=i) for e, i in zip(names, stock.imagenet_ids(), strict=True)]


def _listed(path: files.AnyPath, column: str | None, spec: DatasetSpec) -> Classes:
    names = _with_imagenet_ids(naming.names_of(read_labels(path, column), spec, path))
    templates = catalogue.chosen_templates(spec.templates, spec.language) if spec.templates else []
    inputs = [str(path), *naming.side_files(spec)]
    return Classes(Path(path).stem, names, True, inputs, spec.language, templates)


def classes_of(
    source: DatasetSpec | files.AnyPath, column: str | None = None, spec: DatasetSpec | None = None
) -> Classes:
    """The classes of a dataset, or of a file, to which `spec` gives its language and names."""
    if not isinstance(source, DatasetSpec):
        return _listed(source, column, spec or DatasetSpec())
    short = source.name.rpartition("/")[2]
    by_name = source.root is None and source.name.startswith(("wds/", "vtab/"))
    if by_name and (packaged := stock.packaged_classes(short, source.language)):
        return Classes(source.name, _with_imagenet_ids([ClassName(name) for name in packaged]))
    dataset = open_dataset(source)
    names = _with_imagenet_ids(dataset.names)
    return Classes(
        dataset.name, names, dataset.own, dataset.inputs, source.language, dataset.templates
    )
