"""The one place that talks to open_clip: its names, its files and the build of its towers."""

import difflib
import json
import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip import factory, hf_model, pretrained, transformer
from open_clip.layers import QuickGELU
from torch import nn
from torch.overrides import TorchFunctionMode

from cupl_plugin import DEFAULT_PRETRAINED
from cupl_plugin.cache import is_hidden
from prompt_bank import CuplError, files
from prompt_bank.errors import quoted

_CONFIG = "open_clip_config.json"
_CHECKPOINTS = (".safetensors", ".bin", ".pth")
_PREPROCESS_KEYS = ("mean", "std", "interpolation", "resize_mode")
_INITIALISERS = {
    *("uniform_", "normal_", "kaiming_uniform_"),
    *("erfinv_", "mul_", "add_", "clamp_"),  # The rest of a truncated normal.
}
# The name and tag to load, the two configurations, and the files, checkpoint first.
_Located = tuple[str, str, Any, Any, list[str]]


def _with_trained_activation(model: str, tag: str) -> str:
    """open_clip loads `ViT-B-32` + `openai` with the wrong activation, and only warns."""
    base = model.removesuffix("-quickgelu")
    names = [model, base, f"{base}-quickgelu"]
    for name in names:
        if config := open_clip.get_pretrained_cfg(name, tag):
            wanted = bool(config.get("quick_gelu"))
            if bool(open_clip.get_model_config(name).get("quick_gelu")) == wanted:
                return name
    if open_clip.get_pretrained_cfg(model, tag):
        return model  # It has one form only, so the tag merely omits the activation.
    tags = sorted({tag for name in names for tag in open_clip.list_pretrained_tags_by_model(name)})
    raise CuplError(f"{tag!r} is no file and no checkpoint of {model}; it has: {quoted(tags)}")


def _folder_files(folder: str, checkpoint: str | None) -> list[str]:
    """The checkpoint that is loaded, then the folder's other files."""
    if not Path(folder, _CONFIG).is_file():
        raise CuplError(f"local-dir:{folder} is not a folder that holds {_CONFIG}")
    names = sorted(name for name in os.listdir(folder) if not is_hidden(name))
    present = [path for name in names if os.path.isfile(path := os.path.join(folder, name))]
    if checkpoint:
        return [checkpoint, *(p for p in present if not p.endswith((*_CHECKPOINTS, ".pt")))]
    if not (own := factory._find_checkpoint_in_dir(Path(folder))):  # open_clip would go on.
        kinds = ", ".join(_CHECKPOINTS)
        raise CuplError(f"{folder} holds no checkpoint ({kinds}): name one with --pretrained")
    return sorted(present, key=lambda p: (Path(p) != Path(own), not p.endswith(_CHECKPOINTS)))


def _locate_configured(model: str, tag: str, cache_dir: str | None) -> _Located:
    """A model that brings its own configuration; `tag` may name other weights for it."""
    kind, _, place = model.partition(":")
    checkpoint = tag if os.path.isfile(tag) else None
    if not checkpoint and tag not in ("", DEFAULT_PRETRAINED):
        raise CuplError(f"--pretrained {tag!r} is no file, and a {kind}: model takes no tag")
    if kind == "hf-hub":
        fetch = partial(pretrained.download_pretrained_from_hf, place, cache_dir=cache_dir)
        paths = [checkpoint or fetch(), fetch(filename=_CONFIG)]
    else:
        paths = _folder_files(place, checkpoint)
    config = files.read_json(paths[1] if kind == "hf-hub" else Path(place, _CONFIG))
    if not isinstance(config, dict) or "embed_dim" not in config.get("model_cfg", ()):
        raise CuplError(f"the {_CONFIG} of {model} has no model_cfg with an embed_dim")
    return model, checkpoint or "", config["model_cfg"], config.get("preprocess_cfg"), paths


def _locate(model: str, tag: str, cache_dir: str | None) -> _Located:
    if model.startswith(("hf-hub:", "local-dir:")):
        return _locate_configured(model, tag, cache_dir)
    model = model.replace("/", "-")
    if not open_clip.get_model_config(model):
        near = difflib.get_close_matches(model, open_clip.list_models(), n=5, cutoff=0.3)
        raise CuplError(f"open_clip has no model {model!r}; the nearest are {quoted(near)}")
    if os.path.isfile(tag) and not open_clip.get_pretrained_cfg(model, tag):
        return model, tag, open_clip.get_model_config(model), {}, [tag]
    model = _with_trained_activation(model, tag)
    source = open_clip.get_pretrained_cfg(model, tag)
    path = open_clip.download_pretrained(source, cache_dir=cache_dir)
    preprocess = {key: source.get(key) for key in _PREPROCESS_KEYS}
    return model, tag, open_clip.get_model_config(model), preprocess, [path]


def resolve(model: str, tag: str, cache_dir: str | None) -> dict[str, Any]:
    """Everything that determines a model's vectors, and the files to watch for changes."""
    try:
        name, tag, config, preprocess, paths = _locate(model, tag, cache_dir)
    except CuplError:
        raise
    except Exception as error:  # The hub's client has errors of its own.
        raise CuplError(f"cannot fetch the model {model} ({tag}): {error}") from None
    paths = [os.path.abspath(path) for path in paths]
    # In the hub's cache, a newer download moves this reference and leaves the old file in place.
    references = [f"{p.partition('/snapshots/')[0]}/refs/main" for p in paths if "/snapshots/" in p]
    folders = [os.path.abspath(name.partition(":")[2])] if name.startswith("local-dir:") else []
    return {
        "model": name,
        "pretrained": tag,
        "config": json.loads(json.dumps(config)),
        "preprocess": preprocess,
        "files": paths + references[:1],
        "content_files": len(paths),
        "folders": folders,
        "listings": [sorted(os.listdir(folder)) for folder in folders],
    }


class _Undrawn(TorchFunctionMode):
    """Draws no random values for parameters, all of which a checkpoint is about to replace."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        if isinstance(target, nn.Parameter) and getattr(func, "__name__", "") in _INITIALISERS:
            return target
        return func(*args, **kwargs)


def _is_true(record: logging.LogRecord) -> bool:
    """open_clip cannot know that the checkpoint comes next."""
    return "initialized randomly" not in record.getMessage()


def load_model(name: str, tag: str, checkpoint: str, cache_dir: str | None) -> tuple[Any, Any]:
    """The model with that very file's weights, on the CPU, and its image transform."""
    source = open_clip.get_pretrained_cfg(name, tag) if tag else {}
    options = {f"image_{key}": source.get(key) for key in _PREPROCESS_KEYS}
    logging.getLogger(factory.__name__).addFilter(_is_true)
    try:
        with _Undrawn():
            model, _, transform = open_clip.create_model_and_transforms(
                name, load_weights=False, pretrained_text=False, cache_dir=cache_dir, **options
            )
    finally:
        logging.getLogger(factory.__name__).removeFilter(_is_true)
    open_clip.load_checkpoint(model, checkpoint, strict=True)
    return model.eval(), transform


def load_tokenizer(name: str) -> Any:
    return open_clip.get_tokenizer(name)


def splits_at_spaces(tokenizer: Any) -> bool:
    """Whether a sentence's tokens are those of its lowered words, cut at the context length."""
    return (
        type(tokenizer) is open_clip.SimpleTokenizer
        and tokenizer.reduction_fn is None
        and tokenizer.clean_fn is open_clip.tokenizer.get_clean_fn("lower")
    )


def is_quick_gelu(activation: nn.Module) -> bool:
    return type(activation) is QuickGELU


def _has_plain_blocks(tower: Any) -> bool:
    def is_plain(block: Any) -> bool:
        if type(block) is not transformer.ResidualAttentionBlock:
            return False
        gelu = block.mlp.gelu
        layers = (block.attn.out_proj, block.mlp.c_fc, block.mlp.c_proj)
        return (
            (is_quick_gelu(gelu) or (type(gelu) is nn.GELU and gelu.approximate == "none"))
            and type(block.ls_1) is type(block.ls_2) is nn.Identity
            and all(type(layer) is nn.Linear for layer in layers)
        )

    return all(map(is_plain, tower.transformer.resblocks))


def causal_text_tower(model: Any) -> tuple[Any, int | None] | None:
    """A tower whose output depends only on the tokens up to its end token, and that token's id.

    No id means the sentence's highest one.
    """
    if type(model) is open_clip.CLIP:
        tower, pooling, end = model, model.text_pool_type, model.text_eos_id
    elif (
        type(model) is open_clip.CustomTextCLIP
        and type(model.text) is transformer.TextTransformer
        and model.text.cls_emb is None
    ):
        tower, pooling, end = model.text, model.text.pool_type, model.text.eos_id
    else:
        return None
    mask = tower.attn_mask
    causal = mask is not None and torch.equal(mask != 0, torch.ones_like(mask).triu(1) != 0)
    if causal and pooling in ("argmax", "eos") and _has_plain_blocks(tower):
        return tower, end if pooling == "eos" else None
    return None


def masked_padding_id(model: Any) -> int | None:
    """The padding token of a Hugging Face encoder, which masks it out."""
    if type(model) is open_clip.CustomTextCLIP and type(model.text) is hf_model.HFTextEncoder:
        padding: int | None = model.text.config.pad_token_id
        return padding
    return None


def class_token_tower(model: Any) -> Any | None:
    """An image tower whose output is its class token alone."""
    if type(model) not in (open_clip.CLIP, open_clip.CustomTextCLIP):
        return None
    tower = model.visual
    plain = type(tower) is transformer.VisionTransformer and _has_plain_blocks(tower)
    return tower if plain and tower.pool_type == "tok" and tower.attn_pool is None else None
