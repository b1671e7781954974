"""What is known about a dataset from its name: its family, its metric and its templates."""

import ast
import itertools
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from cupl_plugin import stock
from prompt_bank import Bank, CuplError, files
from prompt_bank.errors import quoted

GENERAL = "imagenet1k"  # Its templates serve any data that has none.
_NO_TEMPLATE = re.compile(r"(#(?!\{)|//).*|(\w+\s*=\s*)?[\[(]|[\])][,;]?")
_QUOTED = re.compile(
    r"""(?:(?:\w+\s*=\s*)?\[|lambda \w+:)?\s*f?(['"].*?['"])\s*,?\s*\]?\s*(?:#.*)?"""
)


class Entry(NamedTuple):
    aliases: Sequence[str] = ()
    metric: str = "acc1"
    folder: bool = False  # clip_benchmark has no loader for it.
    templates: Sequence[list[str]] = ()


@cache
def _entries() -> dict[str, Entry]:
    text = files.read_text(Path(__file__).with_name("catalogue.toml"))
    return {name: Entry(**fields) for name, fields in tomllib.loads(text).items()}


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
    return packaged.get(dataset.rpartition("/")[2]) or packaged[GENERAL]


def parse_templates(lines: list[str], source: object) -> list[str]:
    templates = [line if "{c}" in line else line.replace("{}", "{c}") for line in lines]
    if not templates:
        raise CuplError(f"{source} holds no templates")
    if bad := [template for template in templates if "{c}" not in template]:
        raise CuplError(f"{source}: the template {bad[0]!r} has no {{c}} for the class name")
    return templates


def _template_lines(path: Path) -> list[str]:
    """A template a line, also if they were copied from a program with its quotes and comments."""
    templates: list[str] = []
    for line in files.nonblank_lines(files.read_text(path)):
        if _NO_TEMPLATE.fullmatch(line):
            continue
        found = _QUOTED.fullmatch(line)
        try:
            value = ast.literal_eval(f"[{found[1]}]") if found else [line]
        except (ValueError, SyntaxError):  # As in 'a child's drawing of {c}'.
            value = [found[1][1:-1] if found else line]
        templates += map(str, value)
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
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return parse_templates(_template_lines(path), path)
    is_json = path.suffix.lower() == ".json"
    value = files.read_json(path) if is_json else files.parse_yaml(files.read_text(path), path)
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise CuplError(f"{path} must hold one list of templates")
    return parse_templates([item for item in value if item.strip()], path)


def recorded(templates: Sequence[str], usual: str, language: str) -> JsonValue:
    """Templates as a bank keeps them: by the name of a dataset that has them, or else whole."""
    packaged = stock.packaged_templates(language)
    if not templates or (packaged and list(templates) == standard_templates(usual, language)):
        return usual
    name = next((name for name, own in packaged.items() if own == list(templates)), None)
    return name or [*templates]


def language_of(bank: Bank) -> str:
    return str(bank.provenance.settings.get("language", "en"))


def templates_for(bank: Bank) -> list[str]:
    """The templates that `eval` would use on the data that the bank was made for."""
    kept = bank.provenance.settings.get("templates")
    if isinstance(kept, list):
        return parse_templates([str(template) for template in kept], f"bank {bank.name!r}")
    return standard_templates(str(kept or bank.dataset), language_of(bank))
