"""CLIP's tokenizer a word at a time, so that each word is split into tokens once."""

import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Printable ASCII with no HTML entity: the tokenizer's costly repairs leave it as it is.
_PLAIN = re.compile(r"[ -%'-~]*")
_WORDS_KEPT = 200_000


class WordByWord:
    def __init__(self, tokenizer: Any) -> None:
        for_clean_words = copy.copy(tokenizer)
        for_clean_words.clean_fn = str
        self.tokenizer, self.word = tokenizer, lru_cache(_WORDS_KEPT)(for_clean_words.encode)

    def _tokens(self, text: str) -> list[int]:
        if _PLAIN.fullmatch(text):
            return list(chain.from_iterable(map(self.word, text.lower().split())))
        return list(self.tokenizer.encode(text))

    def __call__(self, texts: Sequence[str]) -> Tensor:
        context = self.tokenizer.context_length
        rows = [self._tokens(text)[: context - 2] for text in texts]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        tokens = np.zeros((len(rows), context), np.int64)
        inside = np.arange(context - 1) < lengths[:, None]
        tokens[:, 1:][inside] = np.fromiter(chain.from_iterable(rows), np.int64)
        tokens[:, 0] = self.tokenizer.sot_token_id
        tokens[np.arange(len(rows)), lengths + 1] = self.tokenizer.eot_token_id
        return torch.from_numpy(tokens)
