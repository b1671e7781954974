"""Sentences to unit vectors, by the fastest path that is exact for the tower."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cupl_plugin.encode import open_clip_models
from cupl_plugin.encode.fast import trie
from cupl_plugin.encode.fast.blocks import Blocks
from cupl_plugin.encode.fast.probe import Half, Path, autocast, confirmed, unit, within_memory
from cupl_plugin.encode.fast.trie import Array
from cupl_plugin.encode.fast.tuned import Tuned
from cupl_plugin.encode.fast.words import WordByWord
from cupl_plugin.encode.workers import MOST_WORKERS, Workers, even_count, workers_for

SENTENCES_AT_ONCE = 4096
# On a CPU, a batch that stays in the processor's cache; elsewhere, one that keeps a GPU busy.
_CPU_VALUES, _CPU_NODES, _GPU_NODES = 1536 * 512, (1024, 16384), 65536
_CPU_ROWS, _GPU_ROWS = 16, 1024
_PROBES = ["a photo of a cat.", "a photo of a Dog's 2 toys!  It runs, very_fast.", "hi"]


class SharedPrefixes:
    """A causal tower, run once over each node of the sentences' trie."""

    def __init__(self, tower: Any, end_token: int | None, half: Half) -> None:
        self.tower, self.end_token = tower, end_token
        self.blocks = Blocks(tower.transformer, half)
        self.device = tower.positional_embedding.device
        fitting = np.clip(_CPU_VALUES // tower.positional_embedding.shape[1], *_CPU_NODES)
        self.nodes = int(fitting) if self.device.type == "cpu" else _GPU_NODES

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

    def _lengths(self, rows: Array) -> Array:
        # Token 0 is "!", so a length comes from the end token, never from counting zeros.
        lengths: Array = (rows if self.end_token is None else rows == self.end_token).argmax(1) + 1
        return lengths

    def groups(self, rows: Array) -> list[Array]:
        return trie.batches(rows, self._lengths(rows), partial(even_count, most=self.nodes))

    def __call__(self, tokens: Tensor) -> Tensor:
        rows = tokens.numpy()
        lengths = self._lengths(rows)
        order = trie.in_order(rows, lengths)
        return self._encode(trie.build(rows[order], lengths[order]))[order.argsort()]


class InBatches:
    """A tower run on a few sentences at a time; without their `padding`, if it masks that."""

    def __init__(self, tower: Path, device: torch.device, padding: int | None = None) -> None:
        self.tower, self.device, self.padding = tower, device, padding
        self.rows = _CPU_ROWS if device.type == "cpu" else _GPU_ROWS
        if padding is not None:
            self.rows *= 4

    def _lengths(self, rows: Array) -> Array:
        lengths: Array = ((rows != self.padding) * np.arange(rows.shape[1])).max(1) + 1
        return lengths

    def groups(self, rows: Array) -> list[Array]:
        order = np.arange(len(rows)) if self.padding is None else self._lengths(rows).argsort()
        return np.array_split(order, even_count(len(rows), self.rows))

    def __call__(self, tokens: Tensor) -> Tensor:
        if self.padding is not None:
            tokens = tokens[:, : self._lengths(tokens.numpy()).max()]
        return self.tower(tokens.to(self.device))


class _Group(NamedTuple):
    rows: Array
    data: Tensor  # Tokens before encoding, vectors after.
    cut: Tensor  # Which sentences lost their end to the context length.


class TextEncoder:
    """Leaves `model` and `tokenizer` as they are."""

    @torch.inference_mode()
    def __init__(self, model: Any, tokenizer: Any, device: torch.device, half: Half) -> None:
        self.tokenizer, self.device, self.half = tokenizer, device, half
        self.size, self.to_tokens, probe = SENTENCES_AT_ONCE, tokenizer, tokenizer(_PROBES).cpu()
        if open_clip_models.splits_at_spaces(tokenizer):
            by_word = WordByWord(tokenizer)
            self.to_tokens = by_word if torch.equal(by_word(_PROBES), probe) else tokenizer

        def tuned() -> InBatches:
            tower = Tuned(model.encode_text, model, probe.to(device), half)
            return InBatches(tower, device, open_clip_models.masked_padding_id(model))

        candidates: list[Callable[[], SharedPrefixes | InBatches]] = [tuned]
        if causal := open_clip_models.causal_text_tower(model):
            candidates.insert(0, lambda: SharedPrefixes(*causal, half))
        exact = not half and all(p.dtype == torch.float32 for p in model.parameters())
        with autocast(device, half):
            self.path = confirmed(candidates, InBatches(model.encode_text, device), probe, exact)

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        tokens: Tensor = self.to_tokens(list(texts)).cpu()
        return tokens

    @torch.inference_mode()
    def encode(self, tokens: Tensor) -> Tensor:
        with autocast(self.device, self.half):
            vectors, self.size = within_memory(self.path, tokens, self.size)
        return unit(vectors)

    def _groups(self, texts: Sequence[str]) -> Iterator[_Group]:
        for start in range(0, len(texts), SENTENCES_AT_ONCE):
            part = texts[start : start + SENTENCES_AT_ONCE]
            tokens = self.tokenize(part)
            cut = self.cut(part, tokens)
            for rows in self.path.groups(tokens.numpy()):
                yield _Group(start + rows, tokens[rows], cut[rows])

    def batches(self, texts: Sequence[str]) -> Iterator[_Group]:
        """Vectors on the CPU. Only the caller's thread tokenises: not all tokenizers allow more."""

        def encoded(group: _Group) -> _Group:
            return group._replace(data=self.encode(group.data).cpu())

        groups = self._groups(texts)
        first = list(islice(groups, MOST_WORKERS))
        count = workers_for(len(first)) if self.device.type == "cpu" else 1
        with Workers(count if first[1:] else 0) as workers:
            yield from workers.map(encoded, chain(first, groups), 4 * count)

    def cut(self, texts: Sequence[str], tokens: Tensor) -> Tensor:
        """Which sentences lost their end to the context length."""
        cut = torch.zeros(len(texts), dtype=torch.bool)
        context = tokens.shape[1]
        for row in (tokens[:, -3:] != self.tokenize([""])[:, -3:]).any(1).nonzero()[:, 0].tolist():
            cut[row] = len(self.tokenizer.encode(texts[row], add_special_tokens=True)) > context
        return cut
