"""A folder of results: its files' names, what a new run replaces, and what has gone stale."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from cupl_plugin import places
from cupl_plugin.cache import files_under, key_of
from cupl_plugin.evaluate import commands
from cupl_plugin.evaluate.results import FORMAT_VERSION, Result, Run, comparisons, file_stem
from prompt_bank import CuplError, files, load, outputs, privacy

DETAILS = "details"
Found = tuple[Path, Result]
_IGNORE_ALL = "# Thumbnails are pictures of your images.\n*\n"
_OPENINGS = {
    ".json": outputs.opens_with('"bank_digest": ', '"prompts": ', within=4096),
    ".npz": outputs.opens_with("notes.npy", within=30),
    ".bank": outputs.opens_with('"format_version"', within=8),
    "": outputs.opens_with(_IGNORE_ALL),
}


def result_path(folder: Path, run: Run, bank_path: str | None, row: str) -> Path:
    """Differs for any two runs, and for any two banks, whatever their files are called."""
    readable = file_stem([run.dataset, run.split, run.pretrained, run.model, run.language])[:100]
    return folder / f"{readable}_{key_of(run, bank_path).hex()[:8]}_{file_stem([row])[-120:]}.json"


def details_path(result_path: Path) -> Path:
    return result_path.parent / DETAILS / f"{result_path.stem}.npz"


def bank_copy_path(result_path: Path) -> Path:
    return details_path(result_path).with_suffix(".bank")


def keep_details_private(folder: Path) -> None:
    if not (path := folder / DETAILS / ".gitignore").exists():
        files.write(path, _IGNORE_ALL)


def objection(path: Path) -> str | None:
    if path.suffix == ".json":
        try:
            return None if _read(path) else outputs.NOT_OURS
        except CuplError:
            return outputs.NOT_OURS
    return _OPENINGS.get(path.suffix, _OPENINGS[""])(path)


def written_by_eval(path: Path) -> bool:
    return objection(path) is None


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    command = commands.scrubbed(str(content.get("command", "")))
    origin = content.get("provenance")
    return content | {
        "command": command,
        "bank_path": commands.flags_of(command).get("bank"),
        "over_standard": content.get("difference"),
        "provenance": privacy.public_provenance(origin) if isinstance(origin, dict) else origin,
        "skipped": [
            re.sub(r"(?<![\w.])/[^'\":]*/", "", str(s)) for s in content.get("skipped", [])
        ],
    }


def _read(path: Path) -> Result | None:
    content = files.read_json(path)
    if not (isinstance(content, dict) and {"prompts", "metrics"} <= content.keys()):
        return None
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise CuplError(f"{path} has format version {version}: upgrade cupl")
    return files.validated(Result, _from_version_1(content) if version == 1 else content, path)


def results_in(folder: Path) -> Iterator[Found]:
    """The results directly in a folder, among whatever else is there."""
    for path in sorted(folder.glob("*.json")):
        if path.is_file() and not _OPENINGS[".json"](path) and written_by_eval(path):
            yield from ((path, result) for result in [_read(path)] if result)


def distinct_names(paths: Sequence[str]) -> list[str]:
    """Each file's stem, with as many of its folders as it takes to tell namesakes apart."""
    parts = [PurePosixPath(path.removesuffix(PurePosixPath(path).suffix)).parts for path in paths]

    def name(own: tuple[str, ...]) -> str:
        rivals = [[p.casefold() for p in other] for other in parts if other != own]
        for depth in range(1, len(own)):
            if all(other[-depth:] != [p.casefold() for p in own[-depth:]] for other in rivals):
                return "/".join(own[-depth:])
        return "/".join(own)

    return [name(own) for own in parts]


def _tell_apart(group: list[Result]) -> None:
    """Renames the rows of banks that share a name."""
    for name in {row.bank for row in group if row.bank}:
        rows = [row for row in group if row.bank == name]
        places_of = {str(row.bank_digest): row.bank_path or name for row in rows}
        if len(places_of) > 1:
            names = distinct_names(list(places_of.values()))
            if len(set(names)) < len(names):
                names = [f"{name}#{digest.partition(':')[2][:6]}" for digest in places_of]
            renamed = dict(zip(places_of, names, strict=True))
            for row in rows:
                row.bank = renamed[str(row.bank_digest)]
                row.prompts = row.bank + row.prompts.removeprefix(name)


def read_results(folders: Iterable[files.AnyPath]) -> list[Found]:
    """The results under the folders; a row that several runs share comes once."""
    paths = [Path(path) for folder in folders for path in files_under(Path(folder))]
    listed = [path for path in paths if path.suffix == ".json" and path.parent.name != DETAILS]
    found = [(path, result) for path in listed if (result := _read(path))]
    if not found:
        raise CuplError("found no results of `cupl eval` there")
    # Version 1 did not record its preprocessing.
    known = {r.comparison[:-1]: r.preprocessing for _, r in found if r.preprocessing}
    rows: dict[object, Found] = {}
    for path, result in sorted(found, key=lambda pair: -pair[1].format_version):
        result.preprocessing = result.preprocessing or known.get(result.comparison[:-1], "")
        rows.setdefault((result.comparison, result.prompts, result.bank_digest), (path, result))
    for group in comparisons(result for _, result in rows.values()):
        _tell_apart(group)
    return list(rows.values())


def _same_request(old: Result, new: Result) -> bool:
    asked = commands.request_of(old.command) == commands.request_of(new.command)
    return (asked and old.weights == new.weights) or old.comparison[:-1] == new.comparison[:-1]


def remove_superseded(folder: Path, written: Sequence[Found]) -> None:
    """A bank that is scored again loses its old rows whole, and a baseline goes with its last."""
    fresh, model = {path for path, _ in written}, written[0][1]
    digests = {result.bank_path: result.bank_digest for _, result in written if result.bank}
    kinds = {result.kind for _, result in written}
    others = [(path, old) for path, old in results_in(folder) if path not in fresh]
    alike = [(path, old) for path, old in others if _same_request(old, model)]
    gone = {
        path
        for path, old in alike
        if old.bank_path in digests
        and (old.left_out == model.left_out or old.bank_digest != digests[old.bank_path])
    }
    needed = {old.comparison[:-1] for path, old in others if old.bank and path not in gone}
    for path, old in alike:
        if old.bank is None and old.comparison[:-1] == model.comparison[:-1]:
            gone |= {path} if old.kind in kinds and old.format_version == 1 else set()
        elif old.bank is None and old.comparison[:-1] not in needed:
            gone |= {path} if old.left_out or not model.left_out else set()
    for path in gone:
        for own in (details_path(path), bank_copy_path(path), path):
            if own.is_file() and written_by_eval(own):
                own.unlink()


def _bank_of(path: Path, result: Result) -> Path | None:
    """Where a result's bank is, if the result still lies where it was written."""
    folder = Path(os.path.abspath(path.parent))
    recorded = result.folder or "/".join(folder.parts[-2:])  # As in a pipeline.
    for project in (*folder.parents, folder, places.project_of()):
        there = project / recorded
        known = result.folder or (project / "dvc.yaml").exists()
        if result.bank_path and known and there.is_dir() and there.samefile(folder):
            return project / result.bank_path
    return None


def stale(found: Iterable[Found]) -> list[str]:
    """A message for each bank that has changed since it was scored."""
    scored = {(_bank_of(path, result), result.bank_digest): result for path, result in found}
    messages = []
    for (bank, digest), result in scored.items():
        if bank and bank.is_file():
            try:
                current = load(bank).digest
            except CuplError:
                current = None
            if current != digest:
                messages.append(f"{result.bank_path} has changed since it was scored")
    return list(dict.fromkeys(messages))
