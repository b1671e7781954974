"""Any tower's own code, with its products sent to tuned kernels. The model is not changed.

One traced pass shows what follows each linear layer and convolution: a batch norm to fold in, an
activation to fuse, or a pooling that keeps one token and makes the others' products needless.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from cupl_plugin.encode.fast.probe import Half, Path
from cupl_plugin.encode.fast.trace import Call, Value, Weights, trace
from cupl_plugin.kernels import Activation, Linear, convolution

_ACTIVATIONS: dict[str, Activation] = {"gelu": "gelu", "relu": "relu", "silu": "swish"}
_TOKEN_BY_TOKEN = {
    *("linear", "layer_norm", "dropout", "to", "contiguous", "sigmoid", *_ACTIVATIONS),
    *("add", "add_", "mul", "mul_", "__rmul__"),
}


class _Step(NamedTuple):
    kernel: Path
    absorbed: list[str]  # The calls on its result whose work it has done.


def _picked_tokens(calls: list[Call]) -> dict[Call, int]:
    """The calls of whose (batch, tokens, width) result one token alone reaches the output."""
    picked: dict[Call, int] = {}

    def wanted_by(user: Call, shape: torch.Size) -> int | None:
        if user.name == "__getitem__":
            match user.args[1]:
                case (slice(start=None, stop=None, step=None), int(token), *_):
                    return token
        if user.name not in _TOKEN_BY_TOKEN or not user.shape or user.shape[:2] != shape[:2]:
            return None
        across_tokens = user.name == "layer_norm" and len(user.args[1]) > 1
        return None if across_tokens else picked.get(user)

    for call in reversed(calls):
        if call.shape and len(call.shape) == 3:
            wanted = {wanted_by(user, call.shape) for user in call.users}
            if len(wanted) == 1 and (token := wanted.pop()) is not None:
                picked[call] = token
    return picked


def _for_one_token(kernel: Path, token: int) -> Path:
    return lambda x: kernel(x[:, token])[:, None].repeat(1, x.shape[1], 1)


def _only_user(call: Call, *names: str) -> Call | None:
    return call.users[0] if len(call.users) == 1 and call.users[0].name in names else None


def _fused_activation(call: Call) -> tuple[Activation, list[str]]:
    if not (user := _only_user(call, *_ACTIVATIONS)):
        return "none", []
    tanh = user.kwargs.get("approximate") == "tanh"
    return "gelu_tanh" if tanh else _ACTIVATIONS[user.name], [user.name]


def _are_fixed(*values: Any) -> bool:
    return not any(isinstance(value, Value) for value in values)


def _cast(half: Half, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor | None]:
    dtype = half or weight.dtype
    return weight.detach().to(dtype), None if bias is None else bias.detach().to(dtype)


def _linear(call: Call, half: Half, token: int | None) -> _Step:
    weight, bias = call.arguments(weight=None, bias=None).values()
    activation, absorbed = _fused_activation(call)
    if not _are_fixed(bias):  # It is put together on each pass, so it is added after.
        bias, activation, absorbed = None, "none", []
    kernel = Linear(*_cast(half, weight, bias), activation)
    return _Step(kernel if token is None else _for_one_token(kernel, token), absorbed)


def _convolution(call: Call, half: Half) -> _Step | None:
    grid = call.arguments(weight=None, bias=None, stride=1, padding=0, dilation=1, groups=1)
    weight, bias, last, folded = grid.pop("weight"), grid.pop("bias"), call, []
    if not _are_fixed(bias):
        return None
    if norm := _only_user(call, "batch_norm"):
        mean, variance, gain, shift, training, _, epsilon = norm.arguments(
            running_mean=None, running_var=None, weight=None, bias=None,
            training=False, momentum=0.1, eps=1e-5,
        ).values()  # fmt: skip
        if not training and _are_fixed(mean, variance, gain, shift):
            fuse = torch.nn.utils.fuse_conv_bn_weights
            weight, bias = fuse(weight, bias, mean, variance, epsilon, gain, shift)
            last, folded = norm, [norm.name]
    activation, fused = _fused_activation(last)
    like = weight.new_zeros(call.args[0].shape)
    return _Step(convolution(*_cast(half, weight, bias), activation, like, **grid), folded + fused)


def _weight(args: Any, kwargs: Any) -> Any:
    return args[1] if len(args) > 1 else kwargs.get("weight")


class _Rerouted(TorchFunctionMode):
    """In force on one thread, for one pass."""

    def __init__(self, steps: dict[Hashable, _Step], own: Weights) -> None:
        super().__init__()
        self.steps, self.own = steps, own
        self.done: dict[int, tuple[Tensor, list[str]]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self.done and args and (entry := self.done.get(id(args[0]))):
            result, absorbed = entry
            if func.__name__ == absorbed[0]:
                del self.done[id(result)]
                return self._passed_on(result, absorbed[1:])
        is_product = func is functional.linear or func is functional.conv2d
        step = self.steps.get(self.own.place(_weight(args, kwargs))) if is_product else None
        if not (step and args):
            return func(*args, **kwargs)
        result, bias = step.kernel(args[0]), args[2] if len(args) > 2 else kwargs.get("bias")
        if bias is not None and not self.own.place(bias):
            result += bias
        return self._passed_on(result, step.absorbed)

    def _passed_on(self, result: Tensor, absorbed: list[str]) -> Tensor:
        if absorbed:
            self.done[id(result)] = result, absorbed
        return result


class Tuned:
    def __init__(self, plain: Path, model: torch.nn.Module, example: Tensor, half: Half) -> None:
        self.plain, self.own = plain, Weights(model)
        calls = trace(plain, self.own, example)
        picked = _picked_tokens(calls)
        products = [call for call in calls if call.name in ("linear", "conv2d")]
        weights = [self.own.place(_weight(call.args, call.kwargs)) for call in products]
        uses = Counter(weights)  # Steps are found by their weight, so it must mean one call.
        self.steps: dict[Hashable, _Step] = {}
        for call, weight in zip(products, weights, strict=True):
            if weight and uses[weight] == 1:
                token, is_linear = picked.get(call), call.name == "linear"
                if step := _linear(call, half, token) if is_linear else _convolution(call, half):
                    self.steps[weight] = step

    def __call__(self, batch: Tensor) -> Tensor:
        with _Rerouted(self.steps, self.own):
            return self.plain(batch)
