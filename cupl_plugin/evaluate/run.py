"""`cupl eval`: every prompt set on every dataset and model, each image encoded once."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupl_plugin
from cupl_plugin import stock
from cupl_plugin.cache import key_of
from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import scorer
from cupl_plugin.datasets import Dataset, DatasetSpec, Images, catalogue, open_dataset
from cupl_plugin.encode import ranks
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.encode.identity import ClipSpec
from cupl_plugin.evaluate.details import Keeper
from cupl_plugin.evaluate.metrics import MEAN_AVERAGE_PRECISION, MultiLabel, SingleLabel
from cupl_plugin.evaluate.results import DETAILS, Result, details_path, file_stem
from prompt_bank import Bank, CuplError, files, load, store
from prompt_bank.bank import FINGERPRINT_BYTES
from prompt_bank.errors import quoted
from prompt_bank.git import without_credentials
from prompt_bank.summary import provenance_of


@dataclass(frozen=True)
class EvalOptions:
    limit: int | None = None
    seed: int = 0
    skip_unreadable: bool = False
    class_names: bool = False  # Add the bare class name as a prompt set.
    thumbnails: bool = True


@dataclass
class _Plan:
    spec: DatasetSpec
    dataset: Dataset
    sets: list[PromptSet]


def _plans(
    specs: Sequence[DatasetSpec], banks: dict[str, Bank], options: EvalOptions
) -> list[_Plan]:
    """Meets every bank with the datasets, so that a mismatch shows before any model loads."""
    plans, refusals, used = [], {}, set()
    for spec in specs:
        dataset = open_dataset(spec)
        sets = [prompt_sets.standard(dataset)]
        sets += [prompt_sets.class_names(dataset)] if options.class_names else []
        for name, bank in banks.items():
            try:
                sets += prompt_sets.of_bank(name, bank, sets[0])
                used.add(name)
            except CuplError as error:
                refusals[name] = CuplError(f"{dataset.name}: {error}")
                if bank.dataset == dataset.name:
                    raise refusals[name] from None
        _check_distinct([prompts.name for prompts in sets])
        plans.append(_Plan(spec, dataset, sets))
    for name in banks:
        if name not in used:
            raise refusals[name]
    return plans


def _check_distinct(names: list[str]) -> None:
    if clashes := [name for name, n in Counter(map(str.casefold, names)).items() if n > 1]:
        raise CuplError(f"two prompt sets would be named {quoted(clashes)}: rename a bank's file")


def _labelled_images(dataset: Dataset, options: EvalOptions) -> Images:
    images = dataset.load_images()
    labels, count = images.labels, len(dataset.classes)
    fits = (
        labels.shape[1] == count if labels.ndim == 2 else ((labels >= 0) & (labels < count)).all()
    )
    if not fits:
        raise CuplError(f"{dataset.name} has labels that do not fit its {count} class names")
    return images.sample(options.limit, options.seed) if options.limit else images


def _images_seen(bank: Bank | None, images: Images) -> tuple[int, int]:
    if not (bank and (seen := bank.provenance.images)):
        return 0, 0
    marks = seen.marks()
    return seen.count, sum(key[:FINGERPRINT_BYTES] in marks for key in images.keys)


def _command(spec: DatasetSpec, encoder: Encoder, options: EvalOptions, bank: object) -> str:
    flags = {
        "dataset": spec.name,
        "dataset_root": spec.root and without_credentials(spec.root),
        "split": spec.split,
        "language": spec.language != "en" and spec.language,
        "templates": spec.templates,
        "model": encoder.identity.model,
        "pretrained": encoder.identity.pretrained,
        "bank": bank,
        "limit": options.limit,
        "seed": options.limit and str(options.seed),
        "class_names": options.class_names,
        "skip_unreadable": options.skip_unreadable,
        "no_amp": encoder.precision == "fp32",
        "bf16": encoder.precision == "bf16",
        "output": "results",
    }
    words = ["cupl", "eval"]
    for flag, value in flags.items():
        words += [f"--{flag}"] if value is True else [f"--{flag}", str(value)] if value else []
    return shlex.join(words)


def _run_name(plan: _Plan, encoder: Encoder, options: EvalOptions) -> list[str]:
    """Differs for any two runs that must not replace each other's results."""
    spec, identity = plan.spec, encoder.identity
    own_weights = os.path.isfile(identity.pretrained) or identity.model.startswith("local-dir:")
    place = plan.dataset.folder or plan.dataset.stock_root
    variant = [
        place and (os.path.relpath(place) if os.path.isdir(place) else place),
        spec.templates,
    ]
    variant += [identity.weights if own_weights else None]
    return [
        plan.dataset.name,
        plan.dataset.split,
        identity.public()["pretrained"],
        identity.public()["model"],
        spec.language,
        "bf16" if encoder.spec.bf16 else "",
        f"limit{options.limit}-{options.seed}" if options.limit else "",
        key_of(variant).hex()[:6] if any(variant) else "",
    ]


def _run(
    plan: _Plan, encoder: Encoder, options: EvalOptions, paths: dict[str, Path], output: Path
) -> Iterator[Result]:
    dataset = plan.dataset
    images, vectors = encoder.images(_labelled_images(dataset, options), options.skip_unreadable)
    table = encoder.sentences(text for prompts in plan.sets for text in prompts.texts())
    if ranks.rank():
        return
    single = images.labels.ndim == 1
    metric = "acc1" if dataset.own else catalogue.entry(dataset.name).metric
    metric = metric if single else MEAN_AVERAGE_PRECISION
    packages = ("clip_benchmark", "open_clip_torch", "torch")
    shared: dict[str, Any] = encoder.identity.public() | {
        "dataset": dataset.name,
        "split": dataset.split,
        "task": stock.TASK,
        "language": plan.spec.language,
        "metric": metric,
        "images": len(images),
        "images_digest": key_of(images.digest, dataset.classes).hex(),
        "skipped": images.unreadable,
        "templates_digest": key_of(dataset.templates).hex(),
        "precision": encoder.precision,
        "versions": {"cupl": cupl_plugin.__version__} | {p: stock.version(p) for p in packages},
    }
    run_name = _run_name(plan, encoder, options)
    baseline: Any = None
    keeper = None
    for prompts in plan.sets:
        score, bank = scorer(prompts.classes, prompts.rule, table), prompts.bank
        outcome: Any = (SingleLabel if single else MultiLabel)(score, vectors, images.labels)
        texts = list(prompts.texts())
        unlabelled, seen = _images_seen(bank, images)
        result = Result(
            **shared,
            prompts=prompts.name,
            metrics=outcome.metrics,
            score=outcome.value(metric),
            difference=baseline and outcome.against(baseline, metric),
            acc1_difference=outcome.against(baseline, "acc1") if baseline and single else None,
            bank=prompts.bank_name,
            bank_digest=bank.digest if bank else None,
            provenance=provenance_of(bank) if bank else None,
            unlabelled_images=unlabelled,
            scored_images_seen=seen,
            sentences=len(texts),
            cut_sentences=table.count_cut(texts),
            command=_command(plan.spec, encoder, options, paths.get(prompts.bank_name or "")),
        )
        baseline = baseline or outcome
        path = output / f"{file_stem([*run_name, prompts.name])}.json"
        if single:
            keeper = keeper or Keeper(
                dataset.classes, images, vectors, table, baseline.predictions, options.thumbnails
            )
            bank_file = prompts.bank_name and f"{file_stem([*run_name, prompts.bank_name])}.bank"
            if bank and prompts.name == prompts.bank_name:
                matched = bank.model_copy(update={"classes": prompts.classes})
                files.write(output / DETAILS / str(bank_file), store.dumps(matched))
            keeper.write(details_path(path), prompts, outcome.predictions, bank_file)
        files.write_json(path, result.model_dump())
        yield result


def evaluate(
    datasets: Sequence[DatasetSpec],
    banks: Sequence[files.AnyPath],
    output: files.AnyPath,
    models: Sequence[ClipSpec] = (ClipSpec(),),
    options: EvalOptions = EvalOptions(),
) -> list[Result]:
    """Score the standard templates, each bank, and each bank pooled with them.

    With several datasets, a bank is scored on those whose classes it covers.
    """
    unique = list(dict.fromkeys(map(Path, banks)))
    _check_distinct([path.stem for path in unique])
    paths = {path.stem: path for path in unique}
    plans = _plans(datasets, {name: load(path) for name, path in paths.items()}, options)
    Path(output).mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    for model in models:
        encoder = None
        for plan in plans:
            if not encoder or encoder.language != plan.spec.language:
                encoder = Encoder(model, plan.spec.language)
            results += _run(plan, encoder, options, paths, Path(output))
    return results
