"""Which model a name means, known without loading it."""

import ctypes
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED, stock
from cupl_plugin.cache import file_keys, key_of, remembered
from prompt_bank import CuplError, files


@dataclass(frozen=True)
class ClipSpec:
    """A model as the user names it, and how to run it; the fields follow clip_benchmark's flags."""

    model: str = DEFAULT_MODEL
    pretrained: str = DEFAULT_PRETRAINED
    amp: bool = True  # Half precision, on CUDA only.
    batch_size: int | None = None
    num_workers: int | None = None
    model_cache_dir: str | None = None
    bf16: bool = False


@dataclass(frozen=True)
class Identity:
    model: str
    pretrained: str
    activation: str
    width: int
    weights: str  # A hash of the checkpoint.
    fingerprint: str  # A hash of that, the architecture and the preprocessing.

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


def identify(spec: ClipSpec) -> Identity:
    """Asks open_clip only when a file behind the name has changed."""

    def resolve() -> dict[str, Any]:
        from cupl_plugin.encode import open_clip_models

        found = open_clip_models.resolve(spec.model, spec.pretrained, spec.model_cache_dir)
        return found | {"hashes": _hashes(found["files"])}

    def unchanged(old: dict[str, Any]) -> bool:
        listed = [sorted(os.listdir(f)) if os.path.isdir(f) else None for f in old["folders"]]
        return [listed, _hashes(old["files"])] == [old["listings"], old["hashes"]]

    local = spec.model.startswith("local-dir:") or os.path.exists(spec.pretrained)
    places = [local and os.getcwd(), spec.model_cache_dir]
    places += [os.environ.get(name) for name in ("HF_HOME", "HF_HUB_CACHE")]
    name = ["model", spec.model, spec.pretrained, places, stock.version("open_clip_torch")]
    found = remembered(name, resolve, unchanged)
    content = found["hashes"][: found["content_files"]]
    return Identity(
        model=found["model"],
        pretrained=found["pretrained"],
        activation="QuickGELU" if found["config"].get("quick_gelu") else "GELU",
        width=found["config"]["embed_dim"],
        weights=content[0],
        fingerprint=key_of(content, found["config"], found["preprocess"]).hex(),
    )


def precision(spec: ClipSpec) -> str:
    if spec.bf16 and not spec.amp:
        raise CuplError("--bf16 and --no_amp ask for different precisions: give one of them")
    if spec.bf16:
        return "bf16"
    if not spec.amp:
        return "fp32"
    try:  # Without a driver there is no CUDA, and no need to import torch to learn it.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "fp32"
    import torch

    return "fp16" if torch.cuda.is_available() else "fp32"
