"""Sentences to unit vectors, by the fastest path that is exact for the tower."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cupl_plugin.encode import open_clip_models
from cupl_plugin.encode.fast import trie
from cupl_plugin.encode.fast.blocks import (
    Blocks,
    Half,
    Path,
    autocast,
    confirmed,
    unit,
    within_memory,
)

SENTENCES_AT_ONCE = 4096
_NODES = {"cpu": 1536, "cuda": 65536}  # Sized for a CPU's cache, and to keep a GPU busy.
_PADDED_ROWS = {"cpu": 64, "cuda": 1024}
_PROBES = ["a photo of a cat.", "a photo of a dog! It runs, very fast.", "hi"]


class SharedPrefixes:
    """A causal tower, run once over each node of the sentences' trie."""

    def __init__(self, tower: Any, end_token: int | None, half: Half) -> None:
        self.tower, self.end_token = tower, end_token
        self.blocks = Blocks(tower.transformer, half)
        self.device = tower.positional_embedding.device

    def _encode(self, nodes: trie.Trie) -> Tensor:
        tokens, depths, ends, keys, visible = (torch.from_numpy(a).to(self.device) for a in nodes)

        def attend(qkv: Tensor) -> Tensor:
            queries = qkv[:, 0].unflatten(0, (-1, trie.BLOCK)).transpose(1, 2)
            gathered = qkv[:, 1:].index_select(0, keys.flatten()).unflatten(0, keys.shape)
            key, value = gathered.permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(queries, key, value, visible[:, None])
            return mixed.transpose(1, 2).reshape(len(qkv), -1)

        tower = self.tower
        x = tower.token_embedding(tokens) + tower.positional_embedding[depths]
        x = x.to(tower.transformer.get_cast_dtype())
        pooled: Tensor = tower.ln_final(self.blocks(x, attend, ends))
        projection = tower.text_projection
        if projection is not None:
            pooled = (
                projection(pooled) if isinstance(projection, nn.Module) else pooled @ projection
            )
        return pooled

    def __call__(self, tokens: Tensor) -> Tensor:
        rows = tokens.numpy()
        # Token 0 is "!", so a length comes from the end token, never from counting zeros.
        lengths = (rows if self.end_token is None else rows == self.end_token).argmax(1) + 1
        groups = trie.batches(rows, lengths, _NODES.get(self.device.type, 8192))
        vectors = torch.cat([self._encode(trie.build(rows[g], lengths[g])) for g in groups])
        return vectors[torch.cat([torch.from_numpy(group) for group in groups]).argsort()]


class Unpadded:
    """A tower that masks its padding, run on batches of like length without it."""

    def __init__(self, plain: Path, padding: int, rows: int) -> None:
        self.plain, self.padding, self.rows = plain, padding, rows

    def __call__(self, tokens: Tensor) -> Tensor:
        lengths = ((tokens != self.padding) * torch.arange(tokens.shape[1])).amax(1) + 1
        order = lengths.argsort()
        pieces = [self.plain(tokens[g, : int(lengths[g].max())]) for g in order.split(self.rows)]
        return torch.cat(pieces)[order.argsort()]


class TextEncoder:
    @torch.inference_mode()
    def __init__(self, model: Any, tokenizer: Any, device: torch.device, half: Half) -> None:
        self.model, self.tokenizer, self.device, self.half = model, tokenizer, device, half
        self.rows = _PADDED_ROWS.get(device.type, 64)
        self.size = SENTENCES_AT_ONCE
        fast: Path | None = None
        exact = not half
        if causal := open_clip_models.causal_text_tower(model):
            fast = SharedPrefixes(*causal, half)
            exact &= causal[0].transformer.get_cast_dtype() == torch.float32
        elif (padding := open_clip_models.masked_padding_id(model)) is not None:
            fast = Unpadded(self._plain, padding, self.rows)
        with autocast(device, half):
            self.path = confirmed(fast, self._plain, self.tokenize(_PROBES), exact)

    def _plain(self, tokens: Tensor) -> Tensor:
        return torch.cat(
            [self.model.encode_text(t.to(self.device)) for t in tokens.split(self.rows)]
        )

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        tokens: Tensor = self.tokenizer(list(texts)).cpu()
        return tokens

    @torch.inference_mode()
    def encode(self, tokens: Tensor) -> Tensor:
        with autocast(self.device, self.half):
            vectors, self.size = within_memory(self.path, tokens, self.size)
        return unit(vectors)

    def cut(self, texts: Sequence[str], tokens: Tensor) -> Tensor:
        """Which sentences lost their end to the context length."""
        cut = torch.zeros(len(texts), dtype=torch.bool)
        context = tokens.shape[1]
        for row in (tokens[:, -3:] != self.tokenize([""])[:, -3:]).any(1).nonzero()[:, 0].tolist():
            cut[row] = len(self.tokenizer.encode(texts[row], add_special_tokens=True)) > context
        return cut
