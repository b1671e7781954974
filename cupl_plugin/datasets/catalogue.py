"""What is known about a dataset from its name: its family, its metric and its templates."""

import itertools
import re
from functools import cache
from pathlib import Path

from cupl_plugin import stock
from prompt_bank import CuplError, files
from prompt_bank.bank import Record
from prompt_bank.errors import quoted


class Entry(Record):
    aliases: list[str] = []
    metric: str = "acc1"
    folder: bool = False  # clip_benchmark has no loader for it.
    templates: list[list[str]] = []


@cache
def _entries() -> dict[str, Entry]:
    path = Path(__file__).with_name("catalogue.yaml")
    return {k: Entry(**v) for k, v in files.parse_yaml(files.read_text(path), path).items()}


def family(dataset: str) -> str | None:
    """`wds/vtab/pets`, `wds/vtab-pets` and `Oxford-Pets` are all `pets`."""

    def plain(name: str) -> str:
        return re.sub(r"^vtab|[\W_]", "", name.lower())

    wanted = plain(dataset.rpartition("/")[2].removeprefix("wds_"))
    return next((k for k, e in _entries().items() if wanted in map(plain, [k, *e.aliases])), None)


def entry(dataset: str) -> Entry:
    return _entries().get(family(dataset) or "", Entry())


def standard_templates(dataset: str, language: str) -> list[str]:
    """The dataset's own templates, or else ImageNet's, as in clip_benchmark."""
    packaged = stock.packaged_templates(language)
    if not packaged:
        raise CuplError(f"clip_benchmark has no templates in {language!r}: pass --templates")
    if (parts := entry(dataset).templates) and language == "en":
        return [" ".join(words) for words in itertools.product(*parts)]
    return packaged.get(dataset.rpartition("/")[2]) or packaged["imagenet1k"]


def parse_templates(lines: list[str], source: object) -> list[str]:
    templates = [line if "{c}" in line else line.replace("{}", "{c}") for line in lines]
    if not templates:
        raise CuplError(f"{source} holds no templates")
    if bad := [template for template in templates if "{c}" not in template]:
        raise CuplError(f"{source}: the template {bad[0]!r} has no {{c}} for the class name")
    return templates


def chosen_templates(name_or_file: str, language: str) -> list[str]:
    """A dataset's templates by its name, or those in a text or JSON file."""
    path = Path(name_or_file)
    if not path.is_file():
        names = [
            *stock.packaged_templates(language),
            *(k for k, e in _entries().items() if e.folder),
        ]
        name = name_or_file if name_or_file in names else family(name_or_file)
        if name not in names:
            raise CuplError(f"{name_or_file!r} is no file and none of: {quoted(names)}")
        return standard_templates(name, language)
    if path.suffix.lower() != ".json":
        return parse_templates(files.nonblank_lines(files.read_text(path)), path)
    value = files.read_json(path)
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise CuplError(f"{path} must hold one list of templates")
    return parse_templates([item for item in value if item.strip()], path)
