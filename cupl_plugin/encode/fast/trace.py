"""The torch calls that a tower makes in one pass, and which of them uses which one's result."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from cupl_plugin.encode.fast.probe import Path

_ABOUT_LAYOUT = ("dim", "size", "numel", "stride", "is_contiguous", "is_floating_point", "__get__")


@dataclass(eq=False)
class Value:
    """Stands for a tensor that was computed in the pass, so that the trace holds no memory."""

    shape: torch.Size


@dataclass(eq=False)
class Call:
    name: str
    args: tuple[Any, ...]  # The model's own tensors, Values, and plain settings.
    kwargs: dict[str, Any]
    shape: torch.Size | None  # Of the result, if that is one tensor.
    users: list["Call"] = field(default_factory=list)

    def arguments(self, **defaults: Any) -> dict[str, Any]:
        """Those after the first, by the names and in the order given."""
        return defaults | dict(zip(defaults, self.args[1:], strict=False)) | self.kwargs


def _tensors(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple | list):
            yield from _tensors(value)


class Weights:
    """A model's own tensors, and views of them."""

    def __init__(self, model: torch.nn.Module) -> None:
        storages = [t.untyped_storage() for t in (*model.parameters(), *model.buffers())]
        self.storages = {id(storage): storage for storage in storages}

    def place(self, value: Any) -> Hashable:
        """The same for the same numbers on every pass; None for anything else."""
        if not isinstance(value, Tensor) or id(value.untyped_storage()) not in self.storages:
            return None
        return id(value.untyped_storage()), value.storage_offset(), value.shape, value.stride()


class _Recorder(TorchFunctionMode):
    def __init__(self, own: Weights) -> None:
        super().__init__()
        self.own, self.makers = own, WeakIdKeyDictionary()
        self.calls: list[Call] = []

    def _kept(self, value: Any) -> Any:
        computed = isinstance(value, Tensor) and not self.own.place(value)
        return Value(value.shape) if computed else value

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result = func(*args, **kwargs)
        made = list(_tensors([result]))
        if made or name not in _ABOUT_LAYOUT:
            named = {key: self._kept(value) for key, value in kwargs.items()}
            shape = result.shape if isinstance(result, Tensor) else None
            self.calls.append(call := Call(name, tuple(map(self._kept, args)), named, shape))
            for tensor in _tensors([*args, *kwargs.values()]):
                if maker := self.makers.get(tensor):
                    maker.users.append(call)
            for tensor in made:  # After an operation in place, the tensor is that one's result.
                self.makers[tensor] = call
        return result


def trace(plain: Path, own: Weights, example: Tensor) -> list[Call]:
    recorder = _Recorder(own)
    with recorder:
        plain(example).clone()  # So that the output has a user too.
    return recorder.calls
