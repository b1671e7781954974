"""Time `cupl eval` against the stock CLI on made-up data: one bank, an empty cache, by turns.

With no options it times ViT-B/32 on the GPU that both programs find, in their default precision.
CUDA_VISIBLE_DEVICES="" times the CPU instead; add --no_amp or --bf16 there.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import made_up
from timing import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="ViT-B-32-quickgelu", help="open_clip's, or almost-free")
parser.add_argument("--images", type=int, default=10_000)
parser.add_argument("--sentences", type=int, default=149_700)
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--no_amp", action="store_true", help="both in fp32")
parser.add_argument("--bf16", action="store_true", help="both in bf16, on a CPU")
parser.add_argument("--also_mkl", action="store_true", help="cupl on the stock kernels too")
parser.add_argument("--stock_workers", type=int, default=os.cpu_count())
parser.add_argument("--work", type=Path, help="keep the data and the model here for another call")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    work, prompts = args.work or Path(scratch), made_up.prompts(args.sentences)
    root, model = work / f"photos{args.images}x{len(prompts)}", work / args.model
    if not root.exists():
        made_up.write_webdataset(root, list(prompts), args.images, os.cpu_count())
    if not model.exists():
        made_up.write_model(model, args.model)
    name = f"wds/{root.name}"
    templates, bank, stock_result = (Path(scratch, f"{n}.json") for n in ("file", "bank", "stock"))
    templates.write_text(json.dumps({name: prompts}))
    run("cupl", "import", templates, "--format=clip_benchmark", "--dataset", name, "--output", bank)

    common = ["eval", "--dataset", name, "--dataset_root", root, "--model", f"local-dir:{model}"]
    common += ["--no_amp"] * args.no_amp
    stock = ["--custom_template_file", templates, "--num_workers", args.stock_workers]
    own = ["--bank", bank, *["--bf16"] * args.bf16]  # On a CPU, bf16 is the stock default.
    # Told that there is no AVX-512, cupl leaves large products to MKL, as the stock CLI does.
    on_mkl = {"cupl on MKL": {"ATEN_CPU_CAPABILITY": "avx2"}} if args.also_mkl else {}
    variants = {"cupl": {}} | on_mkl
    seconds, top1 = defaultdict(list), {}

    def record(program, used, result):
        seconds[program].append(used["seconds"])
        top1[program] = 100 * result["metrics"]["acc1"]
        print(program, {key: round(value, 2) for key, value in used.items()}, flush=True)

    for turn in range(args.runs):
        used = run("clip_benchmark", *common, *stock, "--output", stock_result)
        record("stock", used, json.loads(stock_result.read_text()))
        for program, variables in variants.items():
            output, cache = (Path(scratch, f"{program} {n}{turn}") for n in ("results", "cache"))
            used = run("cupl", *common, *own, "--output", output, cache=cache, **variables)
            results = (json.loads(path.read_text()) for path in output.glob("*.json"))
            record(program, used, next(one for one in results if one["prompts"] == "bank"))

print(f"{args.model}, {args.images:,} images, {sum(map(len, prompts.values())):,} sentences")
medians = {program: statistics.median(times) for program, times in seconds.items()}
for program, median in medians.items():
    ratio = medians["stock"] / median
    print(f"  {program}: {median:.1f} s, {ratio:.2f}x, top-1 {top1[program]:.2f}")
