"""Time `cupl eval` against the stock CLI on made-up data: one bank, an empty cache, by turns.

With no options it times ViT-B/32 on the GPU that both programs find, in their default precision.
CUDA_VISIBLE_DEVICES="" times the CPU instead; add --no_amp or --bf16 there.
"""

import argparse
import json
import os
import statistics
import tempfile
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
    seconds = {"stock": [], "cupl": []}
    for turn in range(args.runs):
        theirs = run("clip_benchmark", *common, *stock, "--output", stock_result)
        output, cache = Path(scratch, f"results{turn}"), Path(scratch, f"cache{turn}")
        ours = run("cupl", *common, *own, "--output", output, cache=cache)
        for program, used in (("stock", theirs), ("cupl", ours)):
            seconds[program].append(used["seconds"])
            print(program, {key: round(value, 2) for key, value in used.items()}, flush=True)
    if args.runs:
        results = (json.loads(path.read_text()) for path in output.glob("*.json"))
        ours = next(result for result in results if result["prompts"] == "bank")["metrics"]
        theirs = json.loads(stock_result.read_text())["metrics"]
        slow, fast = map(statistics.median, seconds.values())
        print(
            f"{args.model}, {args.images:,} images, {sum(map(len, prompts.values())):,} sentences: "
            f"stock {slow:.1f} s, cupl {fast:.1f} s, {slow / fast:.2f}x; "
            f"top-1 {100 * theirs['acc1']:.2f} and {100 * ours['acc1']:.2f}"
        )
