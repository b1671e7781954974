"""labels.csv: written as the labels come, and readable again as a manifest."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cupl_plugin.cache import ledger
from prompt_bank import CuplError, files, outputs
from prompt_bank.tables import as_csv

COLUMNS = ("image", "label", "probability", "status", "runner_up")


def _hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _objection(path: Path) -> str | None:
    """People correct these files, and nothing in one shows it: only its hash does."""
    if list(ledger().get([_hash(path)])):
        return None
    foreign = outputs.opens_with(",".join(COLUMNS))(path)
    return foreign or "was edited, or written on another machine"


def claim(output: str, inputs: Iterable[str | None], force: bool) -> None:
    if not output.lower().endswith(".csv"):
        raise CuplError(f"--output is a CSV file, and its name must end in .csv, unlike {output}")
    outputs.claim({output: _objection}, inputs, force)


def written(labels: Iterable[dict[str, Any]], output: Path) -> Iterator[dict[str, Any]]:
    """Passes the labels on. The file appears only once the last one is in it."""
    folder = output.resolve().parent
    with files.replacing(output) as file:
        file.write(as_csv([COLUMNS]).encode())
        for found in labels:
            if image := found.get("image"):
                if not os.path.isabs(image):
                    place = os.path.realpath(os.path.dirname(image)) if ".." in image else None
                    image = os.path.join(place, os.path.basename(image)) if place else image
                    image = os.path.relpath(image, folder)
                cells = [image, found["label"], f"{found['probability']:.4f}", found["status"]]
                file.write(as_csv([[*cells, found["runner_up"] or ""]]).encode())
            yield found
    ledger().put([(_hash(output), b"labels")])
