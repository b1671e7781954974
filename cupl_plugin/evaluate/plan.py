"""What `eval` will score, settled before any model loads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cupl_plugin import places
from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.datasets import Dataset, Images, open_dataset
from cupl_plugin.evaluate.results_folder import distinct_names
from cupl_plugin.settings import DatasetSpec, EvalOptions
from prompt_bank import Bank, CuplError, files, load
from prompt_bank.bank import FINGERPRINT_BYTES, SeenImages
from prompt_bank.errors import quoted
from prompt_bank.matching import classes_of, positions


class Entrant(NamedTuple):
    name: str
    place: str  # Its path from the project's folder, or its published name.
    bank: Bank
    is_baseline: bool


@dataclass
class Plan:
    spec: DatasetSpec
    dataset: Dataset
    rows: list[PromptSet]  # The standard templates first.
    entrants: dict[str, Entrant]

    def dropped_classes(self, bank: Bank) -> int:
        used = positions(self.dataset.names, classes_of(bank))
        return len(bank.classes) - len({place for places in used for place in places})


def entrants(
    banks: Sequence[files.AnyPath], baseline: str | None, repo: str | None
) -> list[Entrant]:
    given = [*([baseline] if baseline else []), *map(str, banks)]
    if repo:
        from prompt_bank.registry import banks_named

        loaded = banks_named(repo, given)
    else:
        loaded = [(None, load(path)) for path in given]
    tags = {release.tag: bank for release, bank in loaded if release}
    by_place = {
        release.tag if release else places.shareable(path): bank
        for path, (release, bank) in zip(given, loaded, strict=True)
    }
    paths = [place for place in by_place if place not in tags]
    names = dict(zip(paths, distinct_names(paths), strict=True))
    return [
        Entrant(names.get(place, place), place, bank, bool(baseline) and number == 0)
        for number, (place, bank) in enumerate(by_place.items())
    ]


def _check_distinct(names: list[str]) -> None:
    if clashes := [name for name, n in Counter(map(str.casefold, names)).items() if n > 1]:
        raise CuplError(f"two rows would be named {quoted(clashes)}: rename a bank's file")


def plans(
    specs: Sequence[DatasetSpec], banks: Sequence[Entrant], options: EvalOptions
) -> list[Plan]:
    """With several datasets, a bank is scored on those whose classes it covers."""
    made, refusals = [], {}
    for spec in specs:
        dataset = open_dataset(spec)
        standard = prompt_sets.standard(dataset.classes, dataset.standard_sentences())
        plan = Plan(spec, dataset, [standard], {})
        plan.rows += [prompt_sets.class_names(dataset.classes)] if options.class_names else []
        for entrant in banks:
            try:
                own = prompt_sets.of_bank(entrant.name, entrant.bank, dataset.names)
            except CuplError as error:
                refusals[entrant.name] = CuplError(f"{dataset.name}: {error}")
                if entrant.bank.dataset == dataset.name or entrant.is_baseline:
                    raise refusals[entrant.name] from None
            else:
                plan.rows += prompt_sets.rows_of(own, standard)
                plan.entrants[entrant.name] = entrant
        _check_distinct([row.name for row in plan.rows])
        made.append(plan)
    for name, refusal in refusals.items():
        if not any(name in plan.entrants for plan in made):
            raise refusal
    return made


def seen_among(images: Images, seen: SeenImages | None) -> list[int]:
    marks = seen.marks() if seen else None
    return (
        [n for n, key in enumerate(images.keys) if key[:FINGERPRINT_BYTES] in marks]
        if marks
        else []
    )


class Chosen(NamedTuple):
    images: Images
    left_out: int
    because_of: list[str]  # The banks that saw the labels of those.


def images_to_score(plan: Plan, options: EvalOptions) -> Chosen:
    """Without the images whose labels a bank saw, for every row alike."""
    dataset = plan.dataset
    images, count = dataset.load_images(), len(dataset.classes)
    labels = images.labels
    fit = labels.shape[1] == count if labels.ndim == 2 else ((labels >= 0) & (labels < count)).all()
    if not fit:
        raise CuplError(f"{dataset.name} has labels that do not fit its {count} class names")
    seen = {e.place: seen_among(images, e.bank.provenance.labelled) for e in plan.entrants.values()}
    banks = [place for place, rows in seen.items() if rows]
    left_out = sorted({row for rows in seen.values() for row in rows})
    if left_out and len(left_out) == len(images):
        raise CuplError(
            f"{quoted(banks)} saw the label of every image of {dataset.name}: score other images, "
            "or go by the cross-validated accuracy that `cupl refine` printed"
        )
    if left_out:
        images = images.subset(np.delete(np.arange(len(images)), left_out))
    images = images.sample(options.limit, options.seed) if options.limit else images
    return Chosen(images, len(left_out), banks)


def check_output(output: files.AnyPath) -> Path:
    folder = Path(output)
    fields = ("dataset", "model", "pretrained", "language", "task", "pretrained_full_path")
    if any(f"{{{field}}}" in str(output) for field in fields) or folder.suffix.lower() == ".json":
        raise CuplError(
            f"--output is a folder, which gets a JSON file for each row, and {output} names a "
            "file or a pattern: pass a folder, such as `results`"
        )
    if folder.exists() and not folder.is_dir():
        raise CuplError(f"--output is a folder, and {output} is a file")
    return folder
