"""Time local generation against `transformers.generate(num_return_sequences=10)`, 100 rows a batch.

Both get the same prompts, temperature and token limit, and end a row by the same rule.
"""

import argparse

import torch
import transformers
from timing import timed

import prompt_bank
from cupl_plugin.generate import cleaning
from cupl_plugin.generate.backends.batching import complete
from cupl_plugin.generate.backends.hf_model import HfModel
from cupl_plugin.generate.llm import Request
from cupl_plugin.recipes import fill, load_recipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bank", help="a bank, for its class names")
parser.add_argument("--classes", type=int, default=10)
parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
parser.add_argument("--their_dtypes", nargs="+", default=["float32"])
args = parser.parse_args()

recipe = load_recipe("base")
names = prompt_bank.load(args.bank).class_names[: args.classes]
requests = [
    Request(recipe.instruction, fill(question, name), recipe.temperature, recipe.max_tokens, 0, n)
    for name in names
    for question in recipe.question_templates()
    for n in range(10)
]
model, replies = HfModel(args.llm, None, None), {}


def enough(_, text):
    return cleaning.has_sentence(text, "")


def stock(network):
    written = 0
    for start in range(0, len(requests), 100):
        prompts = [{"input_ids": model.encode(r)} for r in requests[start : start + 100 : 10]]
        batch = model.tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
        width = batch["input_ids"].shape[1]

        def ended(ids, scores, width=width, **_):
            texts = map(model.decode, ids[:, width:].tolist())
            return torch.tensor([enough(None, text) for text in texts], device=ids.device)

        rows = network.generate(
            **batch.to(model.device),
            do_sample=True,
            temperature=recipe.temperature,
            top_k=0,
            max_new_tokens=recipe.max_tokens,
            num_return_sequences=10,
            stopping_criteria=[ended],
        )
        written += int((rows[:, width:] != model.tokenizer.pad_token_id).sum())
    return written


ours, _ = timed(lambda: complete(model, requests, replies.__setitem__, enough, None))
tokens = sum(reply.completion_tokens for reply in replies.values())
print(f"cupl: {len(requests) / ours:.1f} sentences/s, {tokens:,} tokens")
for dtype in args.their_dtypes:
    network = transformers.AutoModelForCausalLM.from_pretrained(args.llm, dtype=dtype)
    theirs, tokens = timed(lambda network=network: stock(network.to(model.device)))
    rate = f"{len(requests) / theirs:.1f} sentences/s, {tokens:,} tokens"
    print(f"transformers in {dtype}: {rate}; cupl is {theirs / ours:.1f}x")
