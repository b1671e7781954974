"""Real small LLMs, and our batching against transformers' own decoding."""

from pathlib import Path

import pytest
import torch
import transformers
from helpers import cupl, refused, texts_of

import prompt_bank
from cupl_plugin.generate.backends.batching import Row, complete, sample
from cupl_plugin.generate.backends.hf_model import HfModel
from cupl_plugin.generate.llm import Request

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
SMALL = {"vocab_size": 50257, "initializer_range": 0.3}
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
CONFIGS = {
    "gptj": lambda: transformers.GPTJConfig(n_embd=32, n_layer=2, n_head=2, rotary_dim=8, **SMALL),
    "sliding window": lambda: transformers.Gemma2Config(
        num_attention_heads=4, num_key_value_heads=2, sliding_window=4, **LAYERS, **SMALL
    ),
    "alibi": lambda: transformers.BloomConfig(hidden_size=32, n_layer=2, n_head=2, **SMALL),
}


def built(kind):
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(CONFIGS[kind]()).save_pretrained("model")
    transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained("model")
    return "model"


@pytest.mark.parametrize("name", [SMOL, GPT2, *CONFIGS])
def test_greedy_output_is_that_of_transformers(name):
    source = built(name) if name in CONFIGS else name
    model = HfModel(source, None, None)
    assert model.takes_slots or name == "alibi"
    subjects = ["a cat", "a very old red wooden sailing boat", "an owl", "a cat in a hat"]
    requests = [
        Request("Be brief.", f"Describe {subject}:", 0, 4 + 3 * n + copy, 0, copy)
        for n, subject in enumerate(subjects)
        for copy in range(2)
    ]
    ours = {}
    complete(model, requests, ours.__setitem__, lambda *_: False, most=3)

    plain = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=model.network.dtype)
    for request in requests:
        ids = torch.tensor([model.encode(request)])
        options = {"do_sample": False, "max_new_tokens": request.max_tokens, "pad_token_id": 0}
        expected = plain.generate(ids, attention_mask=torch.ones_like(ids), **options)
        assert ours[request].text == model.decode(expected[0, ids.shape[1] :].tolist())


def test_sampling_follows_the_models_distribution():
    logits, draws = torch.tensor([0.0, 1, 2, -1, 0.5, -9, 1.5]), 20_000
    rows = [Row(Request(None, "", 0.7, 1, 0, n), []) for n in range(draws)]
    shares = torch.tensor(sample(logits.repeat(draws, 1), rows)).bincount(minlength=7) / draws
    assert torch.allclose(shares, (logits / 0.7).softmax(0), atol=0.01)


def test_a_seed_gives_the_same_bank_whatever_the_batch(monkeypatch):
    Path("c.txt").write_text("cat\nowl\n")
    line = f"generate --classes c.txt --recipe base --samples 2 --llm hf:{SMOL} --output bank.json"
    cupl(line)
    first = Path("bank.json").read_bytes()
    bank = prompt_bank.load("bank.json")
    assert bank.sentence_count == 12 and len(bank.provenance.llm_revision) == 40
    assert len(set(texts_of("bank.json")["cat"])) > 3
    monkeypatch.setenv("CUPL_CACHE_DIR", "second")
    cupl(f"{line} --concurrency 5")
    assert Path("bank.json").read_bytes() == first


def test_the_gptj_recipe_with_a_base_model():
    Path("c.txt").write_text("cat\ndog\n")
    cupl(f"generate --classes c.txt --recipe gptj --samples 3 --llm hf:{GPT2} --output bank.json")
    assert all(name in text.lower() for name, own in texts_of("bank.json").items() for text in own)


def test_a_local_gptj_leaves_no_path_in_the_bank(tmp_path):
    Path("c.txt").write_text("cat\n")
    line = f"generate --classes c.txt --llm hf:{tmp_path / built('gptj')} --output bank.json"
    cupl(f"{line} --recipe single")
    assert prompt_bank.load("bank.json").provenance.llm == "hf:model"
    assert "no usable sentence for 'cat'" in refused(f"{line} --recipe gptj --samples 1")
