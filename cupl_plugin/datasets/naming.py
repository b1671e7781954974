"""From a dataset's own labels to class names."""

import os
from collections.abc import Sequence
from functools import cache

from cupl_plugin import stock
from cupl_plugin.datasets.wordnet import WordNet
from cupl_plugin.settings import DatasetSpec
from prompt_bank.errors import printable
from prompt_bank.names import ClassName, check_names, read_names

_SHOWN = 5


def summary(names: Sequence[str]) -> str:
    shown = [*map(printable, names[:_SHOWN]), *["…"] * (len(names) > _SHOWN)]
    return f"{len(names):,} class{'es' * (len(names) != 1)}: {', '.join(shown)}"


@cache
def _imagenet() -> dict[str, str]:
    return dict(zip(stock.imagenet_ids(), stock.packaged_classes("imagenet1k") or [], strict=True))


def look_up(wordnet_id: str) -> str | None:
    return _imagenet().get(wordnet_id) or WordNet().by_id(wordnet_id).word


def side_files(spec: DatasetSpec) -> list[str]:
    """The files that change a dataset's names or templates."""
    named = (spec.names, spec.templates, spec.custom_template_file, spec.custom_classname_file)
    return [path for path in named if path and os.path.isfile(path)]


def names_of(labels: Sequence[str], spec: DatasetSpec, source: object) -> list[ClassName]:
    names = read_names(labels, look_up)
    check_names([entry.name for entry in names], source)
    return names
