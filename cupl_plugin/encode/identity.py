"""Which model a name means, known without loading it."""

import itertools
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED, devices, stock
from cupl_plugin.cache import Store, file_keys, key_of, remembered
from cupl_plugin.settings import ClipSpec as ClipSpec
from prompt_bank import CuplError, files


@dataclass(frozen=True)
class Identity:
    model: str
    pretrained: str
    activation: str
    width: int
    weights: str  # A hash of the checkpoint.
    fingerprint: str  # A hash of that, the architecture and the preprocessing.
    checkpoint: str = field(default="", compare=False, repr=False)  # The file to load.

    def public(self) -> dict[str, str]:
        """What a bank or a result may record: no local path."""
        local = self.model.startswith("local-dir:")
        return {
            "model": f"local-dir:{Path(self.model.partition(':')[2]).name}"
            if local
            else self.model,
            "pretrained": os.path.basename(self.pretrained),
            "activation": self.activation,
            "weights": self.weights,
        }


def expand_models(
    models: Sequence[str], tags: Sequence[str], full_names: Sequence[str]
) -> list[tuple[str, str]]:
    """The (model, pretrained) pairs that clip_benchmark's three flags mean."""
    pairs = []
    for name in full_names:
        for line in files.nonblank_lines(files.read_text(name)) if os.path.isfile(name) else [name]:
            model, comma, tag = line.partition(",")
            pairs += [(model.strip(), tag.strip())] if comma else stock.model_collection(line)
    return list(dict.fromkeys(pairs or itertools.product(models, tags)))


def _hashes(paths: list[str]) -> list[str]:
    return [key.hex() for key in file_keys(paths)]


def _seen_key(weights: str) -> bytes:
    return key_of("last seen", weights)


def _note_place(identity: Identity) -> None:
    kind, _, folder = identity.model.partition(":")
    model = f"{kind}:{os.path.abspath(folder)}" if kind == "local-dir" else identity.model
    place = json.dumps([model, identity.pretrained and os.path.abspath(identity.pretrained)])
    store, key = Store("notes"), _seen_key(identity.weights)
    if list(store.get([key])) != [(0, place.encode())]:
        store.put([(key, place.encode())])


def last_seen(weights: str) -> ClipSpec | None:
    """Where this machine last read the local weights of this hash, if they are still there."""
    for _, place in list(Store("notes").get([_seen_key(weights)])):
        model, pretrained = json.loads(place)
        spec = ClipSpec(model, pretrained or None)
        with suppress(CuplError):
            if identify(spec).weights == weights:
                return spec
    return None


def identify(spec: ClipSpec) -> Identity:
    """Asks open_clip only when a file behind the name has changed."""
    model = spec.model or DEFAULT_MODEL
    pretrained = DEFAULT_PRETRAINED if spec.pretrained is None else spec.pretrained

    def resolve() -> dict[str, Any]:
        from cupl_plugin.encode import open_clip_models

        found = open_clip_models.resolve(model, pretrained, spec.model_cache_dir)
        return found | {"hashes": _hashes(found["files"])}

    def unchanged(old: dict[str, Any]) -> bool:
        listed = [sorted(os.listdir(f)) if os.path.isdir(f) else None for f in old["folders"]]
        return [listed, _hashes(old["files"])] == [old["listings"], old["hashes"]]

    local = model.startswith("local-dir:") or os.path.isfile(pretrained)
    places = [local and os.getcwd(), spec.model_cache_dir]
    places += [os.environ.get(name) for name in ("HF_HOME", "HF_HUB_CACHE")]
    name = ["model 2", model, pretrained, local, places, stock.version("open_clip_torch")]
    found = remembered(name, resolve, unchanged)
    content = found["hashes"][: found["content_files"]]
    identity = Identity(
        model=found["model"],
        pretrained=found["pretrained"],
        activation="QuickGELU" if found["config"].get("quick_gelu") else "GELU",
        width=found["config"]["embed_dim"],
        weights=content[0],
        fingerprint=key_of(content, found["config"], found["preprocess"]).hex(),
        checkpoint=found["files"][0],
    )
    if local:
        _note_place(identity)
    return identity


def precision(spec: ClipSpec) -> str:
    if spec.bf16 and not spec.amp:
        raise CuplError("--bf16 and --no_amp ask for different precisions: give one of them")
    on_cuda = devices.is_cuda(spec.device)
    if spec.bf16:
        return "bf16"
    return "fp16" if on_cuda and spec.amp else "fp32"
