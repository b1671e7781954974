"""`cupl eval`: every row on every dataset and model, each image encoded once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cupl_plugin
from cupl_plugin import places, progress, stock
from cupl_plugin.cache import key_of
from cupl_plugin.classifier import fits
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.classifier.prompt_sets import STANDARD, PromptSet
from cupl_plugin.datasets import Images, catalogue
from cupl_plugin.encode.encoder import Encoder, SentenceVectors
from cupl_plugin.encode.ranks import ALONE, Ranks
from cupl_plugin.evaluate import commands, results_folder
from cupl_plugin.evaluate.details import Keeper
from cupl_plugin.evaluate.metrics import MEAN_AVERAGE_PRECISION, MultiLabel, SingleLabel
from cupl_plugin.evaluate.plan import (
    Chosen,
    Plan,
    check_output,
    entrants,
    images_to_score,
    plans,
    seen_among,
)
from cupl_plugin.evaluate.results import Result, Run
from cupl_plugin.evaluate.results_folder import bank_copy_path, details_path
from cupl_plugin.settings import ClipSpec, DatasetSpec, EvalOptions
from prompt_bank import Bank, files, outputs, store
from prompt_bank.summary import provenance_of

_PACKAGES = ("clip_benchmark", "open_clip_torch", "torch")


def _provenance(bank: Bank) -> dict[str, Any]:
    origin = provenance_of(bank)
    if rule := bank.hierarchy:
        chosen = {"lambda": rule.base_weight, "tau": rule.tolerance}
        origin["settings"] = origin.get("settings", {}) | chosen
    return origin


@dataclass
class _Scoring:
    """One dataset, with one model."""

    plan: Plan
    encoder: Encoder
    options: EvalOptions
    folder: Path
    repo: str | None

    @cached_property
    def chosen(self) -> Chosen:
        return images_to_score(self.plan, self.options)

    @cached_property
    def baseline(self) -> str:
        return next((e.name for e in self.plan.entrants.values() if e.is_baseline), STANDARD)

    def _place(self, row: PromptSet) -> str | None:
        return self.plan.entrants[row.bank_name].place if row.bank_name else None

    def _identity(self, images: Images) -> Run:
        dataset, identity = self.plan.dataset, self.encoder.identity
        # A custom template file may give each class sentences of its own.
        templates = dataset.sentences or dataset.templates
        return Run(
            dataset=dataset.name,
            split=dataset.split,
            language=self.plan.spec.language,
            images_digest=key_of(images.digest, dataset.classes).hex(),
            templates_digest=key_of(templates).hex(),
            precision=self.encoder.precision,
            preprocessing=key_of(images.decoder, identity.fingerprint).hex()[:16],
            **identity.public(),
        )

    @cached_property
    def paths(self) -> list[Path]:
        run = self._identity(self.chosen.images)
        named = results_folder.result_path
        return [named(self.folder, run, self._place(row), row.name) for row in self.plan.rows]

    def claim(self, force: bool) -> None:
        targets = [
            p for path in self.paths for p in (path, details_path(path), bank_copy_path(path))
        ]
        outputs.claim(dict.fromkeys(targets, results_folder.objection), force=force)

    def existing(self) -> list[Result] | None:
        """The stored rows, if every one is there and current."""
        stored = dict(results_folder.results_in(self.folder))
        current = [
            stored[path]
            for path, row in zip(self.paths, self.plan.rows, strict=True)
            if path in stored
            and stored[path].bank_digest == (row.bank.digest if row.bank else None)
            and stored[path].baseline == self.baseline == STANDARD
        ]
        return current if len(current) == len(self.paths) else None

    def _command(self, row: PromptSet) -> str:
        identity, precision = self.encoder.identity, self.encoder.precision
        clip = ClipSpec(identity.model, identity.pretrained or None)
        clip = replace(clip, amp=precision != "fp32", bf16=precision == "bf16")
        baseline = self.plan.entrants.get(self.baseline)
        options = replace(self.options, baseline=baseline.place if baseline else None)
        banks = [place for place in (self._place(row), *self.chosen.because_of) if place]
        groups = [self.plan.spec, clip, options]
        return commands.recorded(groups, list(dict.fromkeys(banks)), self.repo)

    def _about_bank(self, row: PromptSet, images: Images) -> dict[str, Any]:
        bank = row.bank
        origin = bank.provenance if bank else None
        return {
            "bank": row.bank_name,
            "bank_path": self._place(row),
            "bank_digest": bank.digest if bank else None,
            "provenance": _provenance(bank) if bank else None,
            "dropped_classes": self.plan.dropped_classes(bank) if bank else 0,
            "unlabelled_images": origin.images.count if origin and origin.images else 0,
            "scored_images_seen": len(seen_among(images, origin.images)) if origin else 0,
            "labelled_images": origin.labelled.count if origin and origin.labelled else 0,
        }

    def _records(
        self, images: Images, table: SentenceVectors, outcomes: dict[str, Any]
    ) -> list[Result]:
        dataset, single = self.plan.dataset, images.labels.ndim == 1
        metric = "acc1" if dataset.own else catalogue.entry(dataset.name).metric
        metric = metric if single else MEAN_AVERAGE_PRECISION
        shared: dict[str, Any] = self._identity(images)._asdict() | {
            "task": stock.TASK,
            "metric": metric,
            "baseline": self.baseline,
            "images": len(images),
            "left_out": self.chosen.left_out,
            "skipped": images.unreadable,
            "folder": places.shareable(self.folder),
            "versions": {"cupl": cupl_plugin.__version__}
            | {p: stock.version(p) for p in _PACKAGES},
        }

        def lead(name: str, other: str, metric: str) -> Any:
            return None if name == other else outcomes[name].against(outcomes[other], metric)

        banks = {row.bank_name: row for row in self.plan.rows}
        about = {name: self._about_bank(row, images) for name, row in banks.items()}
        records = []
        for row in self.plan.rows:
            outcome, texts = outcomes[row.name], list(row.scored_texts())
            record = Result(
                **shared,
                **about[row.bank_name],
                prompts=row.name,
                metrics=outcome.metrics,
                score=outcome.value(metric),
                interval=outcome.interval(metric),
                calibration_error=outcome.calibration_error,
                difference=lead(row.name, self.baseline, metric),
                acc1_difference=lead(row.name, self.baseline, "acc1") if single else None,
                over_standard=lead(row.name, STANDARD, metric),
                confusions=outcome.confusions(),
                sentences=len(texts),
                cut_sentences=table.count_cut(texts),
                command=self._command(row),
            )
            records.append(record)
        return records

    def _keep_details(self, keeper: Keeper, outcomes: dict[str, Any]) -> None:
        results_folder.keep_details_private(self.folder)
        copies: dict[str | None, str] = {}
        for row, path in zip(self.plan.rows, self.paths, strict=True):
            if row.bank and row.name == row.bank_name:
                matched = row.bank.model_copy(update={"classes": row.classes})
                files.write(bank_copy_path(path), store.dumps(matched))
                copies[row.name] = bank_copy_path(path).name
            predictions = outcomes[row.name].predictions
            keeper.write(details_path(path), row, predictions, copies.get(row.bank_name))

    def run(self) -> list[Result]:
        rows, encoder = self.plan.rows, self.encoder
        images, vectors = encoder.images(self.chosen.images, self.options.skip_unreadable)
        table = encoder.sentences(text for row in rows for text in row.scored_texts())
        if encoder.ranks.rank:
            return []
        measure = SingleLabel if images.labels.ndim == 1 else MultiLabel
        outcomes: dict[str, Any] = {
            row.name: measure(Classifier(row, encoder, table), vectors, images.labels)
            for row in rows
        }
        records = self._records(images, table, outcomes)
        if measure is SingleLabel:
            standard, classes = outcomes[STANDARD].predictions, self.plan.dataset.classes
            keeper = Keeper(classes, images, vectors, table, standard, self.options.thumbnails)
            self._keep_details(keeper, outcomes)
        written = list(zip(self.paths, records, strict=True))
        for path, record in written:
            files.write_json(path, record.model_dump())
        results_folder.remove_superseded(self.folder, written)
        return records


def _for_model(plan: Plan, encoder: Encoder, named: bool) -> Plan:
    """A fitted bank sits out another bank's model, but not one that the user named."""
    staying = {}
    for name, entrant in plan.entrants.items():
        if named or entrant.is_baseline or fits.suits(entrant.bank, encoder.identity):
            fits.fit_number(entrant.bank, encoder.identity)
            staying[name] = entrant
    rows = [row for row in plan.rows if row.bank_name in (None, *staying)]
    return replace(plan, rows=rows, entrants=staying)


def evaluate(
    datasets: Sequence[DatasetSpec],
    banks: Sequence[files.AnyPath],
    output: files.AnyPath,
    models: Sequence[ClipSpec] = (ClipSpec(),),
    options: EvalOptions = EvalOptions(),
    *,
    force: bool = False,
    repo: str | None = None,
    ranks: Ranks = ALONE,
) -> list[Result]:
    """Score the standard templates, each bank, and each bank pooled with them.

    With `repo`, banks may be published names. With `ranks`, only the first returns the results.
    """
    folder, entered = check_output(output), entrants(banks, options.baseline, repo)
    planned = plans(datasets, entered, options)
    outputs.keep_apart([folder], [path for plan in planned for path in plan.dataset.inputs])
    for plan in planned:
        progress.note(f"{plan.dataset.name} has {plan.dataset.summary()}")
    waiting = []
    for given in models:
        for model in fits.models_for([entrant.bank for entrant in entered], given):
            languages = {plan.spec.language for plan in planned}
            encoders = {language: Encoder(model, language, ranks) for language in languages}
            for plan in planned:
                encoder = encoders[plan.spec.language]
                own = _for_model(plan, encoder, bool(given.model or given.pretrained))
                waiting.append(_Scoring(own, encoder, options, folder, repo))
    results: list[Result] = []
    while waiting:  # Emptied as it goes, so that one model at a time is in memory.
        scoring = waiting.pop(0)
        scoring.claim(force)
        kept = scoring.existing() if options.skip_existing and ranks.count == 1 else None
        results += kept or scoring.run()
    return results
