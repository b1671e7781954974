"""Time `cupl eval` against `clip_benchmark eval` on the papers' comparison.

The stock CLI gets template files built here from the published prompts, not by `cupl export`,
so equal accuracies are an independent check. On a CPU this takes about an hour: finished
steps are kept in WORK/timings.json, and a second call goes on from there.
"""

import argparse
import json
import shutil
from pathlib import Path

from timing import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("root", type=Path, help="a WebDataset in clip_benchmark's layout")
parser.add_argument("base", type=Path, help="{class: [sentence]}, spelled as in classnames.txt")
parser.add_argument("full", type=Path, help="a second file of that shape")
parser.add_argument("--work", type=Path, required=True)
parser.add_argument("--bf16", action="store_true", help="both in bfloat16; needs its own WORK")
parser.add_argument("--stock_flags", default="--num_workers 0")
args = parser.parse_args()

args.work.mkdir(parents=True, exist_ok=True)
log = args.work / "timings.json"
timings = json.loads(log.read_text()) if log.exists() else {}
name = f"wds/{args.root.name}"
common = ["--dataset", name, "--dataset_root", args.root]
common += ["--model", "ViT-B-32-quickgelu", "--pretrained", "openai"]


def step(label, program, *arguments, cache=None, empty=False):
    if label not in timings:
        if empty:
            shutil.rmtree(cache, ignore_errors=True)
        timings[label] = run(program, *arguments, cache=cache)
        log.write_text(json.dumps(timings, indent=1))
    print(label, {key: round(value, 2) for key, value in timings[label].items()}, flush=True)
    return timings[label]["seconds"]


def accuracy(path):
    return 100 * json.loads(path.read_text())["metrics"]["acc1"]


templates = (args.root / "zeroshot_classification_templates.txt").read_text().splitlines()
sets = {"base": json.loads(args.base.read_text()), "full": json.loads(args.full.read_text())}
sets["full+standard"] = {
    c: sentences + [t.format(c=c) for t in templates] for c, sentences in sets["full"].items()
}
stock = {}
for label, prompts in {"standard": templates, **sets}.items():
    file = args.work / f"{label}.templates.json"
    file.write_text(json.dumps({name: prompts}))
    flags = ["--custom_template_file", file, "--output", args.work / f"{label}.stock.json"]
    flags += args.stock_flags.split() + ([] if args.bf16 else ["--no_amp"])
    stock[label] = step(f"stock {label}", "clip_benchmark", "eval", *common, *flags)

for label in ("base", "full"):
    flags = ["--format", "cupl", "--dataset", name, "--output", args.work / f"{label}.json"]
    run("cupl", "import", getattr(args, label), *flags, "--force")
base, full = (["--bank", args.work / f"{label}.json"] for label in ("base", "full"))
cache, results = args.work / "cache", args.work / "results"
evaluate = ["cupl", "eval", *common, "--output", results, *(["--bf16"] if args.bf16 else [])]

one = step("cupl one bank", *evaluate, *full, cache=cache, empty=True)
four = step("cupl comparison", *evaluate, *base, *full, cache=cache, empty=True)
step("cupl nothing new", *evaluate, *base, *full, cache=cache)
scratch = args.work / "images-only"
if "cupl new bank" not in timings:
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(cache, scratch, ignore=shutil.ignore_patterns("sentences*"))
new = step("cupl new bank", *evaluate, *full, cache=scratch)

print(f"comparison, empty cache: {sum(stock.values()) / four:.2f}x")
print(f"one bank, empty cache: {stock['full'] / one:.2f}x")
print(f"new bank, cached images: {stock['full'] / new:.1f}x")
ours = {json.loads(p.read_text())["prompts"]: accuracy(p) for p in results.glob("*.json")}
for label in stock:
    theirs = accuracy(args.work / f"{label}.stock.json")
    print(f"top-1 {label}: stock {theirs:.2f}, cupl {ours[label]:.2f}")
