"""Local generation: each question is read once, and a finished row makes room for the next."""

import itertools
import math
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cupl_plugin.generate.backends.hf_model import HfModel
from cupl_plugin.generate.backends.kv_slots import Slots
from cupl_plugin.generate.llm import Deliver, Enough, Reply, Request
from prompt_bank import CuplError

_ROWS, _ROWS_ON_CUDA = 256, 512
_CACHE_BYTES = 3 * 2**30
_PREFILL_TOKENS = 2048
_DRAWS_AT_ONCE = 32  # So that their logits stay in the processor's cache.


@dataclass
class Row:
    request: Request
    prompt: list[int]
    written: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.request.own_seed)


def sample(logits: Tensor, rows: Sequence[Row]) -> list[int]:
    """A draw from each row's full distribution, using that row's own random numbers.

    The Gumbel trick picks a block of the vocabulary and then a token in it. That needs few
    random numbers, and rounding, which varies with the batch, almost never changes the draw.
    """
    starts = range(0, len(rows), _DRAWS_AT_ONCE)
    parts = (slice(start, start + _DRAWS_AT_ONCE) for start in starts)
    return [token for part in parts for token in _draw(logits[part].float(), rows[part])]


def _draw(logits: Tensor, rows: Sequence[Row]) -> list[int]:
    side = math.isqrt(logits.shape[1] - 1) + 1
    heat = logits.new_tensor([row.request.temperature for row in rows])[:, None]
    noise = logits.new_tensor(np.stack([row.random.gumbel(size=(2, side)) for row in rows]))
    # In place, since a pass over a whole batch's logits costs as much as a layer.
    blocks = functional.pad(logits, (0, side * side - logits.shape[1]), value=-torch.inf)
    blocks = blocks.sub_(logits.amax(1, keepdim=True)).div_(heat.clamp(min=1e-4)).exp_()
    blocks = blocks.view(-1, side, side)
    block = (blocks.sum(2).log_() + noise[:, 0]).argmax(1)
    drawn = block * side + (blocks[range(len(rows)), block].log_() + noise[:, 1]).argmax(1)
    if greedy := [n for n, row in enumerate(rows) if not row.request.temperature]:
        drawn[greedy] = logits[greedy].argmax(1)
    return drawn.tolist()


@dataclass
class _Writer:
    model: HfModel
    deliver: Deliver
    enough: Enough

    def finishes(self, row: Row, token: int) -> bool:
        """Add the token; if that completes the reply, deliver it."""
        row.written.append(token)
        ended = token in self.model.end_tokens
        text = self.model.decode(row.written[:-1] if ended else row.written)
        stopped = not ended and self.enough(row.request, text)
        if not (ended or stopped) and len(row.written) < row.request.max_tokens:
            return False
        counts = len(row.prompt), len(row.written)
        self.deliver(row.request, Reply(text, *counts, not (ended or stopped), stopped=stopped))
        return True


def _rows_at_once(model: HfModel, length: int, most: int | None) -> int:
    on_cuda = model.device.type == "cuda"
    memory = torch.cuda.mem_get_info(model.device)[0] // 2 if on_cuda else _CACHE_BYTES
    fitting = memory // (length * model.bytes_per_token + model.bytes_per_row or 1)
    return max(1, min(most or (_ROWS_ON_CUDA if on_cuda else _ROWS), fitting))


class _Batch:
    """For models that remember a row by its keys and values alone."""

    def __init__(self, model: HfModel, rows: list[Row], most: int | None) -> None:
        self.model = model
        prompts = [row.prompt for row in rows]
        # Each prompt keeps at least one token of its own, which yields its first logits.
        self.shared = min(len(os.path.commonprefix(prompts)), min(map(len, prompts)) - 1)
        length = max(len(row.prompt) + row.request.max_tokens for row in rows) - self.shared
        self.size = min(_rows_at_once(model, length, most), len(rows))
        self.slots = Slots(self.size)
        model.share(self.slots, prompts[0][: self.shared])
        self.waiting: deque[list[Row]] = deque()
        for _, same_question in itertools.groupby(rows, lambda row: row.prompt):
            group = list(same_question)
            self.waiting += [group[at : at + self.size] for at in range(0, len(group), self.size)]
        self.active: list[Row] = []

    def _stored(self, row: Row) -> int:
        """The row's own tokens in its slot: all but the latest one written."""
        return len(row.prompt) - self.shared + max(len(row.written) - 1, 0)

    def _advance(self) -> list[Tensor]:
        if not self.active:
            return []
        latest = [row.written[-1:] for row in self.active]
        return [self.model.forward(self.slots, 0, latest, list(map(self._stored, self.active)))]

    def _admit(self) -> list[Tensor]:
        """Read new questions into free slots, once each, and copy them for their other samples."""
        first, free = len(self.active), self.size - len(self.active)
        if self.active and free < self.size // 4:  # A pass for a few rows is mostly overhead.
            return []
        groups: list[list[Row]] = []
        tokens = 0
        while self.waiting and len(self.waiting[0]) <= free and tokens < _PREFILL_TOKENS:
            groups.append(self.waiting.popleft())
            free -= len(groups[-1])
            tokens += self._stored(groups[-1][0])
        if not groups:
            return []
        questions = [group[0].prompt[self.shared :] for group in groups]
        logits = self.model.forward(self.slots, first, questions, [0] * len(groups))
        self.active += [group[0] for group in groups]
        copied = [number for number, group in enumerate(groups) for _ in group[1:]]
        targets = list(range(len(self.active), len(self.active) + len(copied)))
        self.slots.copy([first + number for number in copied], targets, max(map(len, questions)))
        self.active += [row for group in groups for row in group[1:]]
        return [logits, logits[copied]]

    def _release(self, finished: set[int]) -> None:
        """Move the last rows into the gaps, to keep the rows together."""
        left = len(self.active) - len(finished)
        gaps = sorted(slot for slot in finished if slot < left)
        moved = [slot for slot in range(left, len(self.active)) if slot not in finished]
        self.slots.copy(moved, gaps, max((self._stored(self.active[n]) for n in moved), default=0))
        for gap, slot in zip(gaps, moved, strict=True):
            self.active[gap] = self.active[slot]
        del self.active[left:]
        if not self.waiting:
            self.slots.size = left

    def run(self, writer: _Writer) -> None:
        while self.active or self.waiting:
            parts = self._advance() + self._admit()
            tokens = sample(torch.cat(parts) if parts[1:] else parts[0], self.active)
            self._release(
                {n for n, row in enumerate(self.active) if writer.finishes(row, tokens[n])}
            )


def _in_step(model: HfModel, rows: list[Row], writer: _Writer) -> None:
    """For any model, through its own cache, which may hold convolutions' and recurrent states.

    Padding would seep into those. So all rows are at one position, and one with a longer
    question is still reading it while the others write.
    """
    position = min(len(row.prompt) for row in rows)
    starts = [tuple(row.prompt[:position]) for row in rows]
    numbers = {start: number for number, start in enumerate(dict.fromkeys(starts))}
    logits, cache = model.forward_plain(list(map(list, numbers)), None)
    sources = [numbers[start] for start in starts]
    logits = logits[sources]
    model.keep_rows(cache, sources)
    while True:
        writing = [n for n, row in enumerate(rows) if len(row.prompt) <= position]
        drawn = zip(writing, sample(logits[writing], [rows[n] for n in writing]), strict=True)
        finished = {n for n, token in drawn if writer.finishes(rows[n], token)}
        if len(finished) == len(rows):
            return
        if finished:
            left = [n for n in range(len(rows)) if n not in finished]
            rows = [rows[n] for n in left]
            model.keep_rows(cache, left)
        latest = [row.written[-1:] or [row.prompt[position]] for row in rows]
        logits, cache = model.forward_plain(latest, cache)
        position += 1


@torch.inference_mode()
def complete(
    model: HfModel, requests: Sequence[Request], deliver: Deliver, enough: Enough, most: int | None
) -> None:
    prompts: dict[tuple[str | None, str], list[int]] = {}
    rows = []
    for request in requests:
        if (key := (request.instruction, request.prompt)) not in prompts:
            prompts[key] = model.encode(request)
        rows.append(Row(request, prompts[key]))
    longest = max(len(row.prompt) for row in rows) + max(r.max_tokens for r in requests)
    if longest > model.context:
        raise CuplError(f"a request needs {longest} tokens, and the model takes {model.context}")
    writer = _Writer(model, deliver, enough)
    if model.takes_slots:
        return _Batch(model, rows, most).run(writer)
    rows.sort(key=lambda row: len(row.prompt))
    size = _rows_at_once(model, longest, most)
    for start in range(0, len(rows), size):
        _in_step(model, rows[start : start + size], writer)
