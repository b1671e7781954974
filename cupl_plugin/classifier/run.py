"""`cupl classify`: labels for files and folders of any size, in bounded memory."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from cupl_plugin.classifier.choice import chosen_row
from cupl_plugin.classifier.explanation import Explainer
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.datasets.sources.folder import image_paths, images_at
from cupl_plugin.settings import ClipSpec
from prompt_bank import Bank, CuplError, files
from prompt_bank.errors import quoted

_FILES_AT_ONCE = 512


def count_images(paths: Sequence[files.AnyPath]) -> int:
    if absent := [str(path) for path in paths if not os.path.exists(path)]:
        raise CuplError(f"there is no file or folder {quoted(absent)}")
    if not (count := sum(1 for _ in image_paths([str(path) for path in paths]))):
        raise CuplError(f"found no images in {quoted(map(str, paths))}")
    return count


def label_files(
    classifier: Classifier,
    paths: Sequence[files.AnyPath],
    top: int = 1,
    explain: bool = False,
    skip_unreadable: bool = False,
) -> Iterator[dict[str, Any]]:
    """For each image, or each one under a folder: its label, status and best classes.

    With `skip_unreadable`, each file that could not be read yields `{"skipped": why}`.
    """
    names, waiting = classifier.classes, image_paths([str(path) for path in paths])
    explainer = Explainer(classifier) if explain and len(names) > 1 else None
    while some := list(islice(waiting, _FILES_AT_ONCE)):
        images, vectors = classifier.encoder.readable(images_at(some), skip_unreadable)
        yield from ({"skipped": why} for why in images.unreadable)
        rankings = classifier.ranked(vectors, max(top, 2))
        for path, vector, found in zip(images.names, vectors, rankings, strict=True):
            best = [
                {"class": names[number], "score": float(score), "probability": float(probability)}
                for number, score, probability in zip(*found[:3], strict=True)
            ]
            label = {
                "image": path,
                "label": best[0]["class"],
                "probability": best[0]["probability"],
                "status": found.status,
                "runner_up": best[1]["class"] if len(best) > 1 else None,
                "top": best[:top],
            }
            yield label | {"explanation": explainer(found, vector)} if explainer else label


def what_it_saw(bank: Bank | None) -> list[str]:
    """A line for a bank that images shaped, to stand wherever its labels do."""
    if bank is None:
        return []
    kinds = {"labelled": bank.provenance.labelled, "unlabelled": bank.provenance.images}
    seen = [f"{images.count:,} {kind} images" for kind, images in kinds.items() if images]
    return [f"{bank.name} saw {' and '.join(seen)}: say so with its results."] * bool(seen)


def classify(
    paths: Sequence[files.AnyPath],
    bank: Bank,
    top: int = 1,
    explain: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
) -> Iterator[dict[str, Any]]:
    """`label_files`, with a bank's own classifier."""
    count_images(paths)
    return label_files(Classifier.of(chosen_row(bank), clip), paths, top, explain, skip_unreadable)
