"""The one place that talks to DVC."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from prompt_bank import files
from prompt_bank.errors import CuplError
from prompt_bank.privacy import without_credentials


class Tracking(NamedTuple):
    """How DVC knows a file."""

    stage: str
    in_cache: bool
    up_to_date: bool
    records: list[Path]


@contextmanager
def _reporting(doing: str) -> Iterator[None]:
    from dvc.logger import set_loggers_level

    try:
        with set_loggers_level(logging.CRITICAL):
            yield
    except CuplError:
        raise
    except Exception as error:  # DVC lets each storage library's own errors through.
        raise CuplError(without_credentials(f"{doing}: {error}")) from None


def root_of(folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if (p / ".dvc").is_dir()), None)


def _open(root: Path) -> Any:
    from dvc.repo import Repo

    return Repo(str(root))


def initialise(folder: Path, subdir: bool) -> None:
    from dvc.repo import Repo

    with (
        _reporting("dvc init failed"),
        Repo.init(str(folder), subdir=subdir) as repo,
        repo.config.edit() as config,
    ):
        config["core"]["analytics"] = False


def interpolated(value: Any, variables: list[Any]) -> Any:
    """`value` with each ${...} expanded from ./params.yaml and dvc.yaml's `vars`."""
    from dvc.fs import localfs
    from dvc.parsing.context import Context

    with _reporting("cannot expand params.yaml"):
        context = Context()
        context.load_from_vars(localfs, variables, str(Path.cwd()), default="params.yaml")
        return context.resolve(value, key="foreach")


def tracking(root: Path, path: Path) -> Tracking | None:
    with _reporting("dvc status failed"), _open(root) as repo:
        for out in repo.index.outs:
            if path.is_relative_to(out.fs_path):
                stage, records = out.stage, [Path(out.stage.path)]
                if stage.cmd:
                    records.append(Path(stage.path).with_name("dvc.lock"))
                records += [Path(dependency.fs_path) for dependency in stage.params]
                with repo.lock:
                    return Tracking(stage.addressing, out.use_cache, not stage.changed(), records)
    return None


def push(root: Path, path: Path) -> None:
    with _reporting("dvc push failed, so nothing was published"), _open(root) as repo:
        repo.push(targets=[str(path)])


def fetch(repo: str, commit: str, path: str) -> bytes:
    import dvc.api

    doing = f"cannot fetch {path} from the DVC remote (did the publisher run `dvc push`?)"
    with _reporting(doing), dvc.api.open(path, repo=repo, rev=commit, mode="rb") as file:
        data: bytes = file.read(files.MAX_BYTES + 1)
    return data
