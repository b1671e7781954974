"""Keys and values for a batch whose rows come and go, and attention over them.

The tokens that every prompt starts with are stored once; each row's own follow in its slot.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# A store grows by so many tokens at a time. Products then read it whole, with no copy.
_GROWTH = 8


class Slots:
    def __init__(self, rows: int) -> None:
        self.size = rows  # May be lowered, once the last rows will never be used again.
        # Layers may differ in shape. Each is (rows, heads, length, head size), once known.
        self.own: dict[int, tuple[Tensor, Tensor]] = {}
        self.shared: dict[int, tuple[Tensor, Tensor]] = {}
        self.shared_length = 0
        self.filling_shared = False

    def aim(self, first_row: int, offsets: Tensor) -> None:
        """The next forward pass writes consecutive rows at `offsets`, of shape (rows, tokens)."""
        self.rows = slice(first_row, first_row + len(offsets))
        self.offsets, self.used = offsets, (int(offsets.max()) // _GROWTH + 1) * _GROWTH
        self.row_numbers = torch.arange(len(offsets), device=offsets.device)[:, None]
        places = torch.arange(-self.shared_length, self.used, device=offsets.device)
        self.distance = (offsets[:, :, None] - places)[:, None, None]
        self.future = self.distance < 0

    @property
    def bytes_per_token(self) -> int:
        return sum(store[0, :, 0].nbytes for pair in self.own.values() for store in pair)

    def copy(self, sources: list[int], targets: list[int], length: int) -> None:
        """Copy the first `length` tokens of some rows over others."""
        if not sources:
            return
        source, target = torch.tensor([sources, targets], device=self.offsets.device)
        for pair in self.own.values():
            for store in pair:
                store[target, :, :length] = store[source, :, :length]

    def _stored(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Store these, of shape (heads, tokens, size); return all that the rows now have."""
        if self.filling_shared:
            self.shared[layer] = key.contiguous(), value.contiguous()
            spare = 0, 0, 0, self.used - key.shape[1]
            return functional.pad(key, spare)[None], functional.pad(value, spare)[None]
        if layer not in self.own:
            shape = self.size, len(key), self.used
            self.own[layer] = (
                key.new_zeros(*shape, key.shape[2]),
                key.new_zeros(*shape, value.shape[2]),
            )
        keys, values = self.own[layer]
        if (more := self.used - keys.shape[2]) > 0:
            keys, values = (functional.pad(s[: self.size], (0, 0, 0, more)) for s in (keys, values))
            self.own[layer] = keys, values
        keys, values = keys[self.rows], values[self.rows]
        for store, new in ((keys, key), (values, value)):
            by_row = new.transpose(0, 1).unflatten(0, self.offsets.shape)
            store[self.row_numbers, :, self.offsets] = by_row
        return keys[:, :, : self.used], values[:, :, : self.used]

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, options: dict[str, Any]
    ) -> Tensor:
        """From (1, heads, rows × tokens, size) to (1, rows × tokens, heads, size)."""
        keys, values = self._stored(layer, key[0], value[0])
        (rows, tokens), heads, size = self.offsets.shape, key.shape[1], query.shape[-1]
        # Query heads that share a key head become rows of one product.
        grouped = query[0].reshape(heads, -1, rows, tokens, size).permute(2, 0, 1, 3, 4)
        grouped = grouped.reshape(rows, heads, -1, size) * (options.get("scaling") or size**-0.5)
        scores = grouped @ keys.transpose(2, 3)
        if self.shared_length:
            common = torch.einsum("rhqd,hkd->rhqk", grouped, self.shared[layer][0])
            scores = torch.cat([common, scores], -1)
        if cap := options.get("softcap"):
            scores = torch.tanh(scores / cap) * cap
        window = options.get("sliding_window")
        hidden = self.future | (self.distance >= window) if window else self.future
        scores = scores.unflatten(2, (-1, tokens)).masked_fill_(hidden, -torch.inf)
        weights = scores.softmax(-1, dtype=torch.float32)
        if (sinks := options.get("s_aux")) is not None:  # A score of each head's, with no value.
            total = scores.float().logsumexp(-1, keepdim=True)
            weights *= (total - sinks.view(heads, -1, 1, 1)).sigmoid()
        weights = weights.to(query.dtype).flatten(2, 3)
        mixed: Tensor = weights[..., self.shared_length :] @ values
        if self.shared_length:
            common = weights[..., : self.shared_length]
            mixed += torch.einsum("rhqk,hkd->rhqd", common, self.shared[layer][1])
        by_token = mixed.reshape(rows, query.shape[1], tokens, -1).transpose(1, 2)
        return by_token.reshape(1, rows * tokens, query.shape[1], -1)
