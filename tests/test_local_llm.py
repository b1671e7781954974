"""Real small LLMs, and our batching against transformers' own decoding."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import torch
import transformers
from helpers import cupl, refused, texts_of

import prompt_bank
from cupl_plugin import kernels
from cupl_plugin.generate.backends.batching import Row, complete, sample
from cupl_plugin.generate.backends.hf_model import HfModel
from cupl_plugin.generate.llm import Request

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
SMALL = {"vocab_size": 50257, "initializer_range": 0.3}
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
LAYERS |= {"num_attention_heads": 4, "num_key_value_heads": 2, **SMALL}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2}
LINEAR |= {"linear_num_value_heads": 4, "layer_types": ["linear_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
GEMMA = {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA |= {"global_head_dim": 32, "num_kv_shared_layers": 2, "sliding_window": 4}
GEMMA |= {"vocab_size_per_layer_input": 50257, "hidden_size_per_layer_input": 4}
GEMMA |= {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2}
CONFIGS = {
    "gptj": {"n_embd": 32, "n_layer": 2, "n_head": 2, "rotary_dim": 8, **SMALL},
    "gemma2": LAYERS | {"sliding_window": 4},
    "gemma4_text": LAYERS | GEMMA | {"moe_intermediate_size": 16, "tie_word_embeddings": False},
    "gpt_oss": LAYERS | {"sliding_window": 4, "num_local_experts": 4, "num_experts_per_tok": 2},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 2, **SMALL},
    "qwen3_5_text": LAYERS | LINEAR,
    "qwen3_5_moe_text": LAYERS | LINEAR | EXPERTS | {"shared_expert_intermediate_size": 16},
    "lfm2": LAYERS | {"layer_types": ["conv", "full_attention"], "conv_bias": True},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4, **SMALL},
}
WITH_THEIR_OWN_CACHE = ["bloom", "qwen3_5_text", "qwen3_5_moe_text", "lfm2", "mamba"]
LISTING = """extends: descriptors
temperature: 0
hierarchy:
  describe: List five colours of {subject}, a word each, as a numbered list.
  features: %d
"""
SUBJECTS = ["a cat", "a very old red wooden sailing boat", "an owl", "a cat in a hat"]


def built(kind, seed=0):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind])
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained("model")
    transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained("model")
    return "model"


def requests_at(temperature):
    return [
        Request("Be brief.", f"Describe {subject}:", temperature, 3 + 2 * n + copy, 0, copy)
        for n, subject in enumerate(SUBJECTS)
        for copy in range(2)
    ]


def written(model, requests, most):
    """Each request's text, and how many passes through the network they took."""
    replies, passes = {}, []
    with model.network.register_forward_hook(lambda *_: passes.append(1)):
        complete(model, requests, replies.__setitem__, lambda *_: False, most)
    return [replies[request].text for request in requests], len(passes)


@pytest.mark.parametrize("name", [SMOL, GPT2, *CONFIGS])
def test_greedy_output_is_that_of_transformers_one_at_a_time(name):
    source = built(name) if name in CONFIGS else name
    model = HfModel(source, None, None)
    assert model.takes_slots != (name in WITH_THEIR_OWN_CACHE)
    requests = requests_at(0)
    ours, _ = written(model, requests, most=3)

    plain = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=model.network.dtype)
    for request, shorter, longer in zip(requests[1::2], ours[::2], ours[1::2], strict=True):
        ids = torch.tensor([model.encode(request)])
        options = {"do_sample": False, "max_new_tokens": request.max_tokens, "pad_token_id": 0}
        expected = plain.generate(ids, attention_mask=torch.ones_like(ids), **options)
        tokens = expected[0, ids.shape[1] :].tolist()
        assert [shorter, longer] == [model.decode(tokens[:-1]), model.decode(tokens)]

    if name in CONFIGS:
        together, passes = written(model, requests_at(1), most=None)
        assert together == written(model, requests_at(1), most=1)[0] and len(set(together)) == 8
        assert passes <= 13  # One at a time, there are 52.


def test_the_cache_is_sized_from_the_heads():
    assert HfModel(built("gemma2"), None, None).bytes_per_token == 2 * 2 * 2 * 16 * 4
    hybrid = HfModel(built("qwen3_5_text"), None, None)
    assert hybrid.bytes_per_token == 2 * 2 * 16 * 4 and hybrid.bytes_per_row > 4 * 8 * 8 * 4


def test_sampling_follows_the_models_distribution():
    logits, draws = torch.tensor([0.0, 1, 2, -1, 0.5, -9, 1.5]), 20_000
    rows = [Row(Request(None, "", 0.7, 1, 0, n), []) for n in range(draws)]
    shares = torch.tensor(sample(logits.repeat(draws, 1), rows)).bincount(minlength=7) / draws
    assert torch.allclose(shares, (logits / 0.7).softmax(0), atol=0.01)


def test_a_seed_gives_the_same_bank_whatever_the_batch(monkeypatch):
    Path("c.txt").write_text("cat\nowl\n")
    line = (
        f"generate --classes c.txt --recipe single --samples 3 --llm hf:{SMOL} --output bank.json"
    )
    cupl(line)
    first = Path("bank.json").read_bytes()
    bank = prompt_bank.load("bank.json")
    assert bank.sentence_count == 6 and len(bank.provenance.llm_revision) == 40
    assert len(set(texts_of("bank.json")["cat"])) > 1
    monkeypatch.setenv("CUPL_CACHE_DIR", "second")
    Path("bank.json").unlink()
    cupl(f"{line} --concurrency 4")
    assert Path("bank.json").read_bytes() == first


def test_the_gptj_recipe_with_a_base_model():
    Path("c.txt").write_text("cat\ndog\n")
    cupl(
        f"generate --classes c.txt --recipe gptj --like flowers --samples 3 --llm hf:{GPT2} "
        "--output bank.json"
    )
    assert all(name in text.lower() for name, own in texts_of("bank.json").items() for text in own)


def test_a_folder_is_known_by_its_content_and_precision_not_its_path(tmp_path):
    Path("c.txt").write_text("cat\n")
    line = f"generate --classes c.txt --llm hf:{tmp_path / built('gptj')} --output bank.json"
    line += " --recipe single --max_tokens 400 --temperature 1"
    cupl(line)
    first = prompt_bank.load("bank.json").provenance
    assert first.llm == "hf:model" and "0 to make" in cupl(f"{line} --dry_run")
    assert "1 to make" in cupl(f"{line} --dry_run --bf16")
    cupl(f"{line} --bf16")
    assert prompt_bank.load("bank.json").provenance.settings["precision"] == "bf16"
    built("gptj", seed=1)
    assert "1 to make" in cupl(f"{line} --dry_run --bf16")
    assert "inside" in refused(line.replace("bank.json", "model/bank.json"))


@pytest.mark.parametrize("kind", ["gpt_oss", "lfm2"])
def test_bf16_is_batched_too(kind):
    model = HfModel(built(kind), None, None, "cpu", bf16=True)
    assert model.network.dtype == torch.bfloat16 and model.takes_slots == (kind == "gpt_oss")
    assert len(set(written(model, requests_at(1), most=None)[0])) == 8


@pytest.mark.parametrize("released", [False, True])
def test_a_list_cut_for_fewer_features_is_not_reused_for_more(released):
    Path("c.txt").write_text("cat\n")
    line = f"generate --classes c.txt --recipe mine.yaml --llm hf:{SMOL} --output bank.json"

    def features(count, *more):
        Path("mine.yaml").write_text(LISTING % count)
        cupl(line, *more)
        return texts_of("bank.json")["cat"]

    two = features(2)
    if released:  # Which kept no note of where it had stopped a reply.
        with closing(sqlite3.connect(".cache/replies.sqlite")) as database:
            database.execute("DROP TABLE checks")
    assert features(2, "--offline") == two and len(two) == 2
    four = features(4)
    assert len(four) == 4 and four[:2] == two == features(2, "--offline")


@pytest.mark.skipif(not kernels.has_onednn(torch.ones(1), True), reason="needs x86")
@pytest.mark.parametrize(
    ("stored", "scale", "halved"),
    [
        (torch.bfloat16, 1, True),
        (torch.float16, 1, True),
        (torch.float32, 1, False),
        (torch.bfloat16, 2**20, False),  # Past fp16's largest number.
        (torch.bfloat16, 2**-20, False),
    ],
)
@torch.no_grad()
def test_weights_are_kept_in_16_bits_only_if_that_loses_nothing(stored, scale, halved):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(16, 40), torch.randn(2, 3, 16) / scale
    layer.weight.copy_((torch.randn(40, 16) * scale).to(stored))
    kernel = kernels.for_few_rows(layer)
    assert isinstance(kernel, kernels.StoredInHalf) == halved
    assert torch.allclose(kernel(x), layer(x), rtol=0, atol=1e-5)
