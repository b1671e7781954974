"""`cupl suggest`: the images most worth labelling, as a CSV file to fill in."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cupl_plugin import progress
from cupl_plugin.classifier import fits
from cupl_plugin.classifier.rules import unit
from cupl_plugin.datasets import Images, catalogue
from cupl_plugin.datasets.pictures import png
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine.examples import (
    UNLABELLED,
    Examples,
    Labels,
    Numbers,
    copy_name,
    local_paths,
)
from cupl_plugin.refine.guess import to_shares
from cupl_plugin.refine.lesson import Lesson
from cupl_plugin.refine.lineage import Names, Templates, child_of, start_for
from cupl_plugin.settings import ClipSpec, DatasetSpec
from prompt_bank import Bank, CuplError, files, matching, outputs, tables

COLUMNS = ["image", "label", "guess"]
MAX_COUNT = 5000
_CLASS_SAY = 0.7  # Of an image's probabilities, beside its vector.
_CLUSTERED, _ROUNDS = 10_000, 15


def _typical(lesson: Lesson, count: int) -> Numbers:
    """The middle image of each of the largest clusters that have no label yet."""
    from sklearn.cluster import KMeans

    fitter, known = lesson.fitter, lesson.labels != UNLABELLED
    # Both kinds are ordered by hash, so the first ones are a fair sample.
    rows = np.r_[np.flatnonzero(known)[:MAX_COUNT], np.flatnonzero(~known)[:_CLUSTERED]]
    if count >= (~known).sum():
        return np.flatnonzero(~known)
    images, known = fitter.images[rows], known[rows]
    shares = to_shares(fitter.start.sharpness * images @ lesson.fitted.vectors.T)
    points = np.hstack([unit(images - images.mean(0)), _CLASS_SAY * shares])
    size = min(count + int(known.sum()), len(np.unique(points, axis=0)))
    found = KMeans(size, n_init=1, max_iter=_ROUNDS, random_state=0).fit(points)
    cluster = found.labels_
    distances = np.square(points - found.cluster_centers_[cluster]).sum(1)
    nearest_first = np.argsort(distances, kind="stable")
    numbers, firsts = np.unique(cluster[nearest_first], return_index=True)
    largest_first = np.argsort(-np.bincount(cluster)[numbers], kind="stable")
    free = largest_first[~np.isin(numbers[largest_first], cluster[known])]
    chosen: Numbers = rows[nearest_first[firsts[free]]]
    return chosen[:count]


def choose(lesson: Lesson, count: int) -> Numbers:
    """Rows of the examples, the most useful first. Those that were set aside come last."""
    kept = np.flatnonzero(lesson.sifted.kept)
    ranked = [kept[_typical(lesson, count)], kept[lesson.labels == UNLABELLED]]
    ranked += [np.flatnonzero(lesson.sifted.foreign), np.flatnonzero(lesson.sifted.copies)]
    return np.array(list(dict.fromkeys(np.concatenate(ranked).tolist()))[:count], np.int64)


def _objection(path: Path) -> str | None:
    try:
        headings, *rows = tables.read_rows(path) or [[]]
    except CuplError:
        return outputs.NOT_OURS
    if headings != COLUMNS:
        return outputs.NOT_OURS
    filled = any(tables.cell_at(row, 1) or any(row[3:]) for row in rows)
    return "holds labels" if filled else None


def _copies_folder(output: Path) -> Path:
    return output.with_name(f"{output.stem}-images")


def _files(images: Images, output: Path) -> list[str]:
    """Paths from the CSV file. Images that are no files, as in shards, are copied out."""
    if not (paths := images.paths):
        paths = [str(_copies_folder(output) / copy_name(key)) for key in images.keys]
        for path, opener in zip(paths, images.openers, strict=True):
            files.write(path, png(opener()))
        progress.note(f"The images are no files, so copies are in {_copies_folder(output)}.")
    # A link to a folder is followed, as `..` would be; a linked image keeps its name.
    whole = (Path(os.path.realpath(os.path.dirname(p)), os.path.basename(p)) for p in paths)
    relative = [os.path.relpath(path, output.resolve().parent) for path in whole]
    if odd := [
        path
        for path in relative
        if tables.parse_rows(tables.as_csv([[path, "."]]), output) != [[path, "."]]
    ]:
        raise CuplError(f"a CSV file cannot hold the name {odd[0]!a}: rename that image")
    return relative


def suggest(
    bank: Bank,
    output: files.AnyPath,
    *,
    images: DatasetSpec,
    count: int,
    labels: Labels = None,
    class_names: Names | None = None,
    templates: Templates = None,
    language: str | None = None,
    balanced: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
    force: bool = False,
    inputs: Iterable[str | None] = (),
) -> list[tuple[str, str]]:
    """Write `count` images that have no label yet to `output`. Returns each with its guess."""
    output = Path(output)
    if output.suffix.lower() != ".csv":
        raise CuplError(f"--output is a CSV file, and its name must end in .csv, unlike {output}")
    if not 0 < count <= MAX_COUNT:
        raise CuplError(f"--count must be from 1 to {MAX_COUNT:,}")
    read = [*inputs, *local_paths(images, labels)]
    outputs.claim({output: _objection}, read, force)
    child = child_of(bank, bank.name, class_names, templates, language)
    examples = Examples(images, labels, matching.classes_of(child))
    if not len(examples.pool[0]):
        raise CuplError(f"every image in {images.name} has a label already")
    encoder = Encoder(fits.model_for([bank], clip), catalogue.language_of(child))
    seen = examples.encode(encoder, skip_unreadable)
    lesson = Lesson(start_for(child, examples, encoder)[0], seen, encoder, balanced)
    rows, pool = choose(lesson, count), examples.pool[0]
    if len(rows) < count:
        progress.note(f"Only {len(rows):,} images have no label yet.")
    names, guesses = child.class_names, (seen.vectors[rows] @ lesson.fitted.vectors.T).argmax(1)
    paths = _files(pool.subset(rows - (len(seen.labels) - len(pool))), output)
    found = [(path, names[guess]) for path, guess in zip(paths, guesses, strict=True)]
    files.write(output, tables.as_csv([COLUMNS, *([path, "", guess] for path, guess in found)]))
    return found
