"""The one place that talks to transformers."""

import logging
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from torch import Tensor, nn

from cupl_plugin import kernels, progress
from cupl_plugin.generate.backends.dialect import chat_messages
from cupl_plugin.generate.backends.kv_slots import Slots
from cupl_plugin.generate.llm import Request
from prompt_bank import CuplError

_ATTENTION = "cupl_slots"


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, None]:
    slots: Slots = options[_ATTENTION]
    return slots.attend(module.layer_idx, query, key, value, options), None


transformers.AttentionInterface.register(_ATTENTION, _attention)


class HfModel:
    def __init__(self, source: str, revision: str | None, endpoint: str | None) -> None:
        transformers.logging.set_verbosity_error()
        if not progress.shown():
            transformers.logging.disable_progress_bar()
        self.device = kernels.best_device()
        dtype = torch.float32 if self.device.type == "cpu" else "auto"
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, revision=revision)
            loader = transformers.AutoModelForCausalLM
            self.network = loader.from_pretrained(source, revision=revision, dtype=dtype)
            self.network.to(self.device).eval().requires_grad_(False)
        except Exception as error:  # torch, safetensors and the hub each have their own.
            raise CuplError(
                f"cannot load hf:{source}: {' '.join(str(error).split())[:400]}"
            ) from None
        if endpoint == "chat" and not self.tokenizer.chat_template:
            raise CuplError(f"hf:{source} has no chat template: leave out --endpoint chat")
        self.chat = bool(self.tokenizer.chat_template) and endpoint != "completions"
        config = self.network.config.get_text_config()
        self.layers: int = config.num_hidden_layers
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**20
        heads = getattr(config, "num_attention_heads", 1)
        width = (
            config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
        )
        self.bytes_per_token: int = 2 * self.layers * width * self.network.dtype.itemsize
        ends = self.network.generation_config.eos_token_id
        self.end_tokens = {
            *(ends if isinstance(ends, list) else [ends]),
            self.tokenizer.eos_token_id,
        }
        self.takes_slots = self._switch_to_slots()

    def encode(self, request: Request) -> list[int]:
        if not self.chat:
            return list(self.tokenizer(request.prompt).input_ids)
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        try:
            text = self.tokenizer.apply_chat_template(chat_messages(request, True), **options)
        except TemplateError:  # Some templates have no system role.
            text = self.tokenizer.apply_chat_template(chat_messages(request, False), **options)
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
        logits: Tensor = output.logits[0].float()
        return logits

    def share(self, slots: Slots, tokens: list[int]) -> None:
        """Compute the tokens that all rows start with."""
        if tokens:
            slots.filling_shared = True
            self.forward(slots, 0, [tokens], [0])
            slots.filling_shared, slots.shared_length = False, len(tokens)

    def forward_plain(self, tokens: list[int], cache: Any) -> tuple[Tensor, Any]:
        """One sequence through the model's own attention and cache."""
        ids = torch.tensor([tokens], device=self.device)
        output = self.network(input_ids=ids, cache=cache, use_cache=True)
        return output.logits[:, -1].float(), output.cache

    @torch.inference_mode()
    def _switch_to_slots(self) -> bool:
        """Use our attention only if it gives the logits of the model's own."""
        probe = self.tokenizer("A small red bird sits on a thin branch in the snow.").input_ids
        expected = self.forward_plain(probe, None)[0][0].log_softmax(-1)
        original = self.network.config._attn_implementation
        try:
            self.network.set_attn_implementation(_ATTENTION)
            slots = Slots(self.layers, 2, len(probe))
            self.share(slots, probe[:2])
            self.forward(slots, 0, [probe[2:4], probe[2:-1]], [0, 0])
            logits = self.forward(slots, 0, [probe[4:5], probe[-1:]], [2, len(probe) - 3])
            error = float((logits[1].log_softmax(-1) - expected).abs().mean())
        except Exception:  # An architecture that does not use the attention interface.
            error = torch.inf
        if error < (1e-3 if self.network.dtype == torch.float32 else 0.2):
            self._pack_linear_layers()
            return True
        self.network.set_attn_implementation(original)
        logging.getLogger("cupl").warning("this model's attention is its own: taking the slow path")
        return False

    def _pack_linear_layers(self) -> None:
        for parent in list(filter(lambda m: type(m) is not nn.Linear, self.network.modules())):
            for name, child in list(parent.named_children()):
                if type(child) is nn.Linear and kernels.has_onednn(child.weight):
                    setattr(parent, name, kernels.Linear(child.weight, child.bias))
