"""A faster `zero_shot_classifier` for code that calls clip_benchmark's."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from cupl_plugin.encode.fast.blocks import unit
from cupl_plugin.encode.text import SENTENCES_AT_ONCE, TextEncoder
from prompt_bank import Bank, CuplError
from prompt_bank.errors import quoted
from prompt_bank.matching import match

Templates = Sequence[str] | Mapping[str, Sequence[str]] | Bank


def _weighted(classnames: Sequence[str], templates: Templates) -> list[list[tuple[str, float]]]:
    if isinstance(templates, Bank):
        return [[(s.text, s.weight) for s in c.counted()] for c in match(templates, classnames)]
    if isinstance(templates, str):
        raise CuplError("templates must be a list, a dict or a bank, not one string")
    if isinstance(templates, Mapping):
        texts = [templates.get(name, []) for name in classnames]
    else:
        texts = [[template.format(c=name) for template in templates] for name in classnames]
    if empty := [name for name, own in zip(classnames, texts, strict=True) if not own]:
        raise CuplError(f"no sentences for these classes: {quoted(empty)}")
    return [[(text, 1.0) for text in ([own] if isinstance(own, str) else own)] for own in texts]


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
    device = torch.device(device)
    uses: dict[str, list[tuple[int, float]]] = {}
    for column, sentences in enumerate(_weighted(classnames, templates)):
        for text, weight in sentences:
            uses.setdefault(text, []).append((column, weight))
    if not uses:
        raise CuplError("there are no classes")
    ordered = sorted(uses, key=str.lower)
    with ExitStack() as restore, torch.no_grad():
        for module in model.modules() if isinstance(model, torch.nn.Module) else ():
            restore.callback(setattr, module, "training", module.training)
            module.training = False
        half = torch.float16 if amp and device.type == "cuda" else None
        encoder = TextEncoder(model, tokenizer, device, half)
        sums = None
        for start in range(0, len(ordered), SENTENCES_AT_ONCE):
            texts = ordered[start : start + SENTENCES_AT_ONCE]
            vectors = encoder.encode(encoder.tokenize(texts)).cpu()
            triples = [(row, *use) for row, text in enumerate(texts) for use in uses[text]]
            rows, columns, weights = map(torch.tensor, zip(*triples, strict=True))
            sums = torch.zeros(len(classnames), vectors.shape[1]) if sums is None else sums
            sums.index_add_(0, columns, vectors[rows] * weights[:, None])
    assert sums is not None
    return unit(sums).T.contiguous().to(device)
