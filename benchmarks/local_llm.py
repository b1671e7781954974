"""Time local generation against transformers' `generate_batch` and llama.cpp's server.

All get the same prompts as tokens, ten samples of each, the same temperature and the same limit.
The peers end a row at its first full stop; cupl by its own rule, which takes a token more.
Loading is not timed. Further flags go to the server. Use a build for your processor: some
packaged ones have no vector instructions, and are ten times as slow.
"""

import argparse
import socket
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import psutil
import torch
import transformers

from cupl_plugin.generate import classes_of, cleaning
from cupl_plugin.generate.backends.batching import complete
from cupl_plugin.generate.backends.hf_model import HfModel
from cupl_plugin.generate.llm import Request
from cupl_plugin.recipes import fill, load_recipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("classes", help="a class file")
parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-360M-Instruct")
parser.add_argument("--bf16", action="store_true", help="for cupl and transformers")
parser.add_argument("--gguf", help="the same model at 16 bits, for llama.cpp")
parser.add_argument("--llama_server", default="llama-server")
parser.add_argument("--slots", type=int, default=60, help="llama.cpp's")
parser.add_argument("--cpu_time", action="store_true", help="for a busy machine; use one thread")
parser.add_argument("--runs", type=int, default=3)
args, llama_flags = parser.parse_known_args()

recipe = load_recipe("base")
requests = [
    Request(recipe.instruction, fill(question, name), recipe.temperature, recipe.max_tokens, 0, n)
    for name, *_ in classes_of(args.classes).names
    for question in recipe.question_templates()
    for n in range(recipe.samples)
]
model = HfModel(args.llm, None, None, bf16=args.bf16)
prompts = [model.encode(request) for request in requests[:: recipe.samples]]


def cupl():
    replies = {}
    complete(model, requests, replies.__setitem__, lambda _, t: cleaning.has_sentence(t, ""), None)
    return [reply.completion_tokens for reply in replies.values()]


def generate_batch():
    network = transformers.AutoModelForCausalLM.from_pretrained(args.llm, dtype=model.network.dtype)
    network.to(model.device)
    stops = [n for token, n in model.tokenizer.get_vocab().items() if "." in token]
    sampling = transformers.GenerationConfig(
        do_sample=True,
        temperature=recipe.temperature,
        top_k=0,
        max_new_tokens=recipe.max_tokens,
        num_return_sequences=recipe.samples,
        eos_token_id=[*model.end_tokens, *stops],
    )

    def run():
        # Its default page is too long to be shared, and its default cache takes all free memory.
        pages = transformers.ContinuousBatchingConfig(
            page_size=16, num_blocks=1024, max_batch_tokens=512
        )
        written = network.generate_batch(prompts, sampling, pages)
        return [len(result.generated_tokens) for result in written.values()]

    return run


@contextmanager
def llama_cpp():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    context = (args.slots + recipe.samples) * (max(map(len, prompts)) + recipe.max_tokens + 1)
    flags = ["-m", args.gguf, "--port", port, "-np", args.slots, "-c", context, "--cache-ram", 0]
    flags += ["--kv-unified", "-t", torch.get_num_threads(), *llama_flags]
    server = subprocess.Popen([args.llama_server, *map(str, flags)], stderr=subprocess.DEVNULL)
    retrying = httpx2.HTTPTransport(retries=6)
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, transport=retrying)

    # The server fails a whole request on half a character.
    halves = [[n, False] for n in range(len(model.tokenizer)) if "\ufffd" in model.decode([n])]

    def ask(prompt):
        body = {"prompt": prompt, "n_cmpl": recipe.samples, "n_predict": recipe.max_tokens}
        body |= {"temperature": recipe.temperature, "samplers": ["temperature"], "stop": ["."]}
        response = client.post("/completion", json=body | {"seed": 0, "logit_bias": halves})
        assert response.is_success, response.text
        return [answer["tokens_predicted"] for answer in response.json()]

    def run():
        with ThreadPoolExecutor(len(prompts)) as pool:
            return [count for counts in pool.map(ask, prompts) for count in counts]

    try:
        while client.get("/health").status_code != 200:
            time.sleep(0.2)
        yield run
    finally:
        server.kill()
        server.wait()


def clock():
    if not args.cpu_time:
        return time.perf_counter()
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children()])


def measured(name, write):
    start = clock()
    counts = write()
    seconds = clock() - start
    assert len(counts) == len(requests)
    print(f"  {name}: {seconds:.1f} s, {sum(counts):,} tokens", flush=True)
    return seconds


with ExitStack() as stack:
    writers = {"cupl": cupl, "generate_batch": generate_batch()}
    if args.gguf:
        writers["llama.cpp"] = stack.enter_context(llama_cpp())
    rounds = [{name: measured(name, writers[name]) for name in writers} for _ in range(args.runs)]
medians = {name: statistics.median(one[name] for one in rounds) for name in writers}
for name, seconds in medians.items():
    rate = len(requests) / seconds
    print(f"{name}: {rate:.1f} sentences/s; cupl is {seconds / medians['cupl']:.2f}x")
