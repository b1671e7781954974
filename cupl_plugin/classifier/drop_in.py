"""A faster `zero_shot_classifier` for code that calls clip_benchmark's."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cupl_plugin.classifier import fits, prompt_sets
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from cupl_plugin.encode.text import TextEncoder
from prompt_bank import Bank, CuplError
from prompt_bank.errors import quoted

Templates = Sequence[str] | Mapping[str, Sequence[str]] | Bank
_SAME_MODEL = 0.995  # Half precision stays above this cosine.


def _prompts(classnames: Sequence[str], templates: Templates) -> PromptSet:
    if not len(classnames):
        raise CuplError("there are no classes")
    if isinstance(templates, Bank):
        if templates.hierarchy:
            raise CuplError(
                f"{templates.name} is hierarchical, and no matrix can hold its rule: use "
                "cupl_plugin.Classifier, or pass bank.flattened() for the row STEM-flat"
            )
        return prompt_sets.of_bank(templates.name, templates, classnames)
    if isinstance(templates, str):
        raise CuplError("templates must be a list, a dict or a bank, not one string")
    if isinstance(templates, Mapping):
        texts = [templates.get(name, []) for name in classnames]
    else:
        texts = [[template.format(c=name) for template in templates] for name in classnames]
    if empty := [name for name, own in zip(classnames, texts, strict=True) if not own]:
        raise CuplError(f"no sentences for these classes: {quoted(empty)}")
    listed = [[own] if isinstance(own, str) else list(own) for own in texts]
    return prompt_sets.standard([str(number) for number in range(len(listed))], listed)


def _fit_for(bank: Bank, probe: Vectors) -> int:
    """A loaded model has no name, so it is known by its vector for a set sentence."""
    start = unit(probe[: fits.PROBE_WIDTH])
    for number, fit in enumerate(bank.fits):
        if fit.width == len(probe) and unit(fits.unpack([fit.probe]))[0] @ start > _SAME_MODEL:
            return number
    models = " and ".join(f"{fit.model} {fit.pretrained}".strip() for fit in bank.fits)
    raise CuplError(
        f"{bank.name} was fitted to {models}, not to this model: "
        "run `cupl refine` on its parent with this one"
    )


def _encoded(encoder: TextEncoder, texts: list[str]) -> SentenceVectors:
    table = np.empty(0, np.float32)
    for rows, vectors, _ in encoder.batches(texts):
        table = table if len(table) else np.zeros((len(texts), vectors.shape[1] + 1), np.float32)
        table[rows, :-1] = vectors.numpy()
    return SentenceVectors({text: row for row, text in enumerate(texts)}, table)


def zero_shot_classifier(
    model: Any,
    tokenizer: Any,
    classnames: Sequence[str],
    templates: Templates,
    device: str | torch.device,
    amp: bool = True,
) -> Tensor:
    """The (D, C) fp32 matrix of class vectors.

    `templates` is a list with `{c}`, a dict of each class's sentences, or a bank. `amp` means
    half precision on CUDA; a CPU always works in the model's own. Nothing is cached on disk.
    """
    device, prompts = torch.device(device), _prompts(classnames, templates)
    texts = [fits.PROBE] if prompts.fitted else sorted(set(prompts.texts()), key=str.lower)
    with ExitStack() as restore, torch.no_grad():
        for module in model.modules() if isinstance(model, torch.nn.Module) else ():
            restore.callback(setattr, module, "training", module.training)
            module.training = False
        half = torch.float16 if amp and device.type == "cuda" else None
        table = _encoded(TextEncoder(model, tokenizer, device, half), texts)
    fit = _fit_for(prompts.bank, table[texts][0]) if prompts.bank and prompts.fitted else None
    vectors = prompt_sets.scorer_of(prompts, fit, table).vectors
    return torch.from_numpy(vectors).T.contiguous().to(device)
