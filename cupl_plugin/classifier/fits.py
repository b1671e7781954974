"""Class vectors fitted to a model: how a bank stores them, and which model they belong to."""

import base64
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import places
from cupl_plugin.encode.encoder import Encoder, Vectors
from cupl_plugin.encode.identity import Identity, last_seen
from cupl_plugin.settings import ClipSpec
from prompt_bank import Bank, CuplError
from prompt_bank.bank import Familiar, Fit

PROBE = "a photo of a cat."
PROBE_WIDTH = 32
_LOCAL = "local-dir:"


def pack(vector: NDArray[Any]) -> str:
    return base64.b64encode(np.asarray(vector, "<f2").tobytes()).decode()


def unpack(packed: Iterable[str]) -> Vectors:
    vectors = np.array(
        [np.frombuffer(base64.b64decode(text), "<f2") for text in packed], np.float32
    )
    if not np.isfinite(vectors).all():
        raise CuplError("the bank's fitted vectors are damaged: refine its parent again")
    return vectors


def make_fit(encoder: Encoder, scale: float, sentences: str, familiar: Familiar | None) -> Fit:
    identity = encoder.identity
    named = identity.public()
    # A place within the project lets a teammate's clone find the model too.
    if identity.model.startswith(_LOCAL):
        inside = places.within_project(identity.model.removeprefix(_LOCAL))
        named["model"] = f"{_LOCAL}{inside}" if inside else named["model"]
    if os.path.isfile(identity.pretrained):
        named["pretrained"] = places.within_project(identity.pretrained) or named["pretrained"]
    return Fit(
        **named,
        width=identity.width,
        probe=pack(encoder.sentences([PROBE])[[PROBE]][0, :PROBE_WIDTH]),
        scale=scale,
        sentences=sentences,
        familiar=familiar,
    )


def _label(model: dict[str, str]) -> str:
    return f"{model['model']} {model['pretrained']}".strip()


def _is_file(pretrained: str) -> bool:
    return (
        pretrained.endswith((".pt", ".pth", ".bin", ".ckpt", ".safetensors")) or "/" in pretrained
    )


def _is_same(model: dict[str, str], identity: Identity) -> bool:
    if (model["weights"], model["activation"]) == (identity.weights, identity.activation):
        return True
    # One of open_clip's tags means the same weights, in whichever format they were downloaded.
    is_tag = ":" not in identity.model and not os.path.isfile(identity.pretrained)
    return is_tag and _label(model) == _label(identity.public())


def suits(bank: Bank, identity: Identity) -> bool:
    return not bank.fitted_to or any(_is_same(model, identity) for model in bank.fitted_to)


def fit_number(bank: Bank, identity: Identity) -> int | None:
    """Which of the bank's fits is for this model, if it has any. Another model is an error."""
    if not suits(bank, identity):
        ours, theirs = _label(identity.public()), [_label(model) for model in bank.fitted_to]
        other = f"other weights of {ours}" if ours in theirs else ours
        raise CuplError(
            f"{bank.name} was fitted to {' and '.join(theirs)}, and cannot be used with {other}. "
            "Leave out --model and --pretrained, or fit it again: run `cupl refine` on its parent "
            "with this model"
        )
    numbers = (n for n, model in enumerate(bank.fitted_to) if _is_same(model, identity))
    return next(numbers) if bank.fits else None


def _located(bank: Bank, model: dict[str, str], clip: ClipSpec) -> ClipSpec:
    name, tag = model["model"], model["pretrained"]
    if name.startswith(_LOCAL) or _is_file(tag):
        if seen := last_seen(model["weights"]):
            return replace(clip, model=seen.model, pretrained=seen.pretrained)
        folder = places.project_of() / name.removeprefix(_LOCAL)
        file = places.project_of() / tag
        if not (file.is_file() if _is_file(tag) else folder.is_dir()):
            raise CuplError(
                f"{bank.name} was fitted to the local model {_label(model)}: "
                "say where that is, with --model and --pretrained"
            )
        name = f"{_LOCAL}{folder}" if name.startswith(_LOCAL) else name
        tag = str(file) if _is_file(tag) else tag
    return replace(clip, model=name, pretrained=tag or None)


def models_for(banks: Sequence[Bank], clip: ClipSpec) -> list[ClipSpec]:
    """The model that the user named; or else each one that the banks were fitted to."""
    fitted = {model["weights"]: (bank, model) for bank in banks for model in bank.fitted_to}
    chosen = [pair for pair in fitted.values() if clip.model in (None, pair[1]["model"])]
    if clip.pretrained or not chosen or (clip.model or "").startswith(_LOCAL):
        return [clip]
    return [_located(bank, model, clip) for bank, model in chosen]


def model_for(banks: Sequence[Bank], clip: ClipSpec) -> ClipSpec:
    return models_for(banks, clip)[0]
