"""Token sequences as a trie, so that a causal tower computes each shared prefix once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK = 32  # Nodes that share one set of keys in attention.
Array = NDArray[Any]


class Trie(NamedTuple):
    """Nodes in depth-first order, padded to whole blocks."""

    tokens: Array  # (nodes,)
    depths: Array  # (nodes,)
    ends: Array  # (sentences,) the node of each sentence's last token
    keys: Array  # (blocks, K) the nodes that a block's members may need
    visible: Array  # (blocks, BLOCK, K) which of those each member descends from


def _new_nodes(rows: Array, lengths: Array) -> Array:
    """Where a row has left the row above it: each such token is a node."""
    differs = np.ones(rows.shape, bool)
    differs[1:] = rows[1:] != rows[:-1]
    inside = np.arange(rows.shape[1]) < lengths[:, None]
    differs[1:] |= ~inside[:-1]
    new: Array = np.logical_or.accumulate(differs, axis=1) & inside
    return new


def in_order(rows: Array, lengths: Array) -> Array:
    order: Array = np.lexsort(rows[:, : lengths.max()].T[::-1])
    return order


def batches(rows: Array, lengths: Array, count_for: Callable[[int], int]) -> list[Array]:
    """The row numbers in sorted order, cut into `count_for(nodes)` groups of like size."""
    order = in_order(rows, lengths)
    totals = _new_nodes(rows[order], lengths[order]).sum(1).cumsum()
    count = count_for(int(totals[-1]))
    cuts = np.searchsorted(totals, np.arange(1, count) * totals[-1] / count)
    return [group for group in np.split(order, cuts) if len(group)]


def build(rows: Array, lengths: Array) -> Trie:
    """`rows` must be sorted."""
    rows = rows[:, : lengths.max()]
    new = _new_nodes(rows, lengths)
    owner, depth = np.nonzero(new)
    count = len(owner)
    # A row's node at some depth is the latest one made at that depth.
    paths = np.maximum.accumulate(np.where(new, new.cumsum().reshape(new.shape) - 1, 0), axis=0)

    slots = np.arange(-(-count // BLOCK) * BLOCK).reshape(-1, BLOCK)
    members = slots.clip(max=count - 1)
    # In depth-first order, any ancestor outside a block is an ancestor of its first node.
    first = members[:, 0]
    inherited = paths[owner[first], : depth[first].max()]
    keys = np.hstack([inherited, members])
    real = np.hstack([np.arange(inherited.shape[1]) < depth[first, None], slots < count])
    key_depth = depth[keys][:, None, :]
    on_path = paths[owner[members][:, :, None], key_depth] == keys[:, None, :]
    visible = on_path & (key_depth <= depth[members][:, :, None]) & real[:, None, :]

    flat = members.ravel()
    ends = paths[np.arange(len(rows)), lengths - 1]
    return Trie(rows[owner[flat], depth[flat]], depth[flat], ends, keys, visible)
