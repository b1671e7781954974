"""The one place that talks to transformers."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from torch import Tensor, nn

from cupl_plugin import devices, kernels, progress
from cupl_plugin.generate.backends.dialect import chat_messages
from cupl_plugin.generate.backends.kv_slots import Slots
from cupl_plugin.generate.llm import Request
from prompt_bank import CuplError

_ATTENTION = "cupl_slots"
_PROBE = "A small red bird sits on a thin branch in the snow."
# Where a template has no switch for thinking, the prompt goes on to where the answer starts.
_PAST_THINKING = {
    "<think>": "\n</think>\n\n",
    "<|start|>assistant": "<|channel|>final<|message|>",
}


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, None]:
    slots: Slots = options[_ATTENTION]
    return slots.attend(module.layer_idx, query, key, value, options), None


transformers.AttentionInterface.register(_ATTENTION, _attention)


def _bytes_in(cache: Any, *names: str) -> int:
    found = [getattr(layer, name, None) for layer in cache.layers for name in names]
    parts = (part for one in found for part in (one.values() if type(one) is dict else [one]))
    return sum(part.nbytes for part in parts if isinstance(part, Tensor))


class HfModel:
    def __init__(
        self,
        source: str,
        revision: str | None,
        endpoint: str | None,
        device: str | None = None,
        bf16: bool = False,
    ) -> None:
        transformers.logging.set_verbosity_error()
        if not progress.shown():
            transformers.logging.disable_progress_bar()
        self.device = devices.chosen(device)
        devices.check(self.device)
        dtype = torch.bfloat16 if bf16 else torch.float32 if self.device.type == "cpu" else "auto"

        def load() -> Any:
            loader = transformers.AutoModelForCausalLM
            network = loader.from_pretrained(source, revision=revision, dtype=dtype)
            return network.to(self.device).eval().requires_grad_(False)

        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=revision)
            self.network = load()
            self._choose_a_path(load)
        except Exception as error:  # torch, safetensors and the hub each have their own.
            cause = " ".join(str(error).split())[:400]
            raise CuplError(f"cannot load hf:{source}: {cause}") from None
        if endpoint == "chat" and not self.tokenizer.chat_template:
            raise CuplError(f"hf:{source} has no chat template: leave out --endpoint chat")
        self.chat = bool(self.tokenizer.chat_template) and endpoint != "completions"
        config = self.network.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**20
        ends = self.network.generation_config.eos_token_id
        self.end_tokens = {*(ends if type(ends) is list else [ends]), self.tokenizer.eos_token_id}

    def encode(self, request: Request) -> list[int]:
        if not self.chat:
            return list(self.tokenizer(request.prompt).input_ids)
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        try:
            text = self.tokenizer.apply_chat_template(chat_messages(request, True), **options)
        except TemplateError:  # Some templates have no system role.
            text = self.tokenizer.apply_chat_template(chat_messages(request, False), **options)
        for opening, closing in _PAST_THINKING.items():
            text += closing * text.rstrip().endswith(opening)
        return list(self.tokenizer(text, add_special_tokens=False).input_ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def forward(
        self, slots: Slots, first_row: int, rows: list[list[int]], starts: list[int]
    ) -> Tensor:
        """Add tokens to consecutive rows, each from its own start; return their next logits."""
        width = max(map(len, rows))
        # Padding lands after a row's real tokens, where later tokens overwrite it unseen.
        padded = torch.tensor([row + [0] * (width - len(row)) for row in rows], device=self.device)
        offsets = (torch.tensor(starts)[:, None] + torch.arange(width)).to(self.device)
        slots.aim(first_row, offsets)
        last = [n * width + len(row) - 1 for n, row in enumerate(rows)]
        output = self.network(
            input_ids=padded.view(1, -1),
            position_ids=(offsets + slots.shared_length).view(1, -1),
            use_cache=False,
            logits_to_keep=torch.tensor(last, device=self.device),
            **{_ATTENTION: slots},
        )
        logits: Tensor = output.logits[0]
        return logits

    def share(self, slots: Slots, tokens: list[int]) -> None:
        """Compute the tokens that all rows start with."""
        if tokens:
            slots.filling_shared = True
            self.forward(slots, 0, [tokens], [0])
            slots.filling_shared, slots.shared_length = False, len(tokens)

    def forward_plain(self, rows: list[list[int]], cache: Any) -> tuple[Tensor, Any]:
        """Rows of one length through the model's own attention and cache."""
        ids = torch.tensor(rows, device=self.device)
        output = self.network(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1)
        return output.logits[:, -1].float(), output.cache

    def keep_rows(self, cache: Any, rows: list[int]) -> None:
        cache.reorder_cache(torch.tensor(rows, device=self.device))

    def _probe_slots(self, probe: list[int]) -> Tensor:
        self.network.set_attn_implementation(_ATTENTION)
        slots = Slots(2)
        self.share(slots, probe[:2])
        self.forward(slots, 0, [probe[2:4], probe[2:-1]], [0, 0])
        logits = self.forward(slots, 0, [probe[4:5], probe[-1:]], [2, len(probe) - 3])
        if not slots.own:
            raise NotImplementedError("its attention is its own")
        self.bytes_per_token = slots.bytes_per_token
        return logits[1]

    def _probe_plain(self, probe: list[int]) -> Tensor:
        _, cache = self.forward_plain([probe[1:], probe[:-1]], None)
        self.keep_rows(cache, [1, 1, 0])
        return self.forward_plain([probe[-1:]] * 3, cache)[0][0]

    def _choose_a_path(self, load: Callable[[], Any]) -> None:
        """Take the fastest way that gives the logits of the untouched model."""
        probe = self.tokenizer(_PROBE).input_ids
        with torch.inference_mode():
            logits, cache = self.forward_plain([probe], None)
        expected = logits[0].log_softmax(-1)
        tolerance = 1e-3 if self.network.dtype == torch.float32 else 0.2

        @torch.inference_mode()
        def agrees(way: Callable[[list[int]], Tensor]) -> bool:
            try:
                found = way(probe).float().log_softmax(-1)
                return float((found - expected).abs().mean()) < tolerance
            except Exception:  # An architecture can fail in any way with parts not its own.
                return False

        self.bytes_per_row = _bytes_in(cache, "conv_states", "recurrent_states")
        own_attention = self.network.config._attn_implementation
        self._pack_linear_layers()
        self.takes_slots = not self.bytes_per_row and agrees(self._probe_slots)
        if self.takes_slots:
            return
        self.network.set_attn_implementation(own_attention)
        self.bytes_per_token = _bytes_in(cache, "keys", "values") // len(probe)
        if not agrees(self._probe_plain):  # Some layers read their linear layers' weights.
            del self.network
            self.network = load()

    def _pack_linear_layers(self) -> None:
        for parent in list(filter(lambda m: type(m) is not nn.Linear, self.network.modules())):
            for name, child in list(parent.named_children()):
                if type(child) is nn.Linear:
                    setattr(parent, name, kernels.for_few_rows(child))
