"""Time each command through the CLI and through Python, with vectors cached.

Small: 10 classes, 100 images, 1,500 sentences. Large: 1,000 classes, 50,000 images and
clip_benchmark's ImageNet sentences. The Python times leave out imports.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from synthetic import CUPL_PROMPTS
from timing import run, timed

from cupl_plugin import stock
from cupl_plugin.datasets import DatasetSpec
from cupl_plugin.evaluate import classify, evaluate, export
from cupl_plugin.generate import classes_of, generate
from cupl_plugin.project.scaffold import init
from cupl_plugin.refine import refine
from cupl_plugin.report import write_report
from prompt_bank import load, registry, save
from prompt_bank.diff import diff
from prompt_bank.git import Git
from prompt_bank.importers import import_bank
from prompt_bank.lint import fix, lint
from prompt_bank.summary import summarise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("work", type=Path, help="a scratch folder")
parser.add_argument("--only", nargs="+", default=[""], help="the starts of the lines to run")
args = parser.parse_args()
work, bank = args.work.resolve(), "bank.json"
DATA = DatasetSpec("images")
COMMANDS = {
    "--help": None,
    f"import in.json --format cupl --dataset imagenet1k --output {bank}": lambda: save(
        import_bank("in.json", "cupl", "imagenet1k", "bank"), bank
    ),
    f"show {bank}": lambda: summarise(load(bank)),
    f"lint {bank} --json": lambda: lint(load(bank)),
    f"lint {bank} --fix --output clean.json": lambda: save(fix(load(bank), "clean"), "clean.json"),
    f"diff {bank} clean.json": lambda: diff(load(bank), load("clean.json")),
    "generate --dataset images --recipe wordnet --output w.json": lambda: generate(
        classes_of(DATA), "wordnet", None, "w.json"
    ),
    f"export {bank} --dataset images --output stock": lambda: export([bank], DATA, "stock"),
    f"eval --dataset images --bank {bank} --output out": lambda: evaluate([DATA], [bank], "out"),
    f"export {bank} --format vectors --output vectors": lambda: export(
        [bank], None, "vectors", format="vectors"
    ),
    f"classify images --bank {bank} --output labels.csv": lambda: list(
        classify(["images"], load(bank))
    ),
    f"refine {bank} --output text.json": lambda: refine(load(bank), "text.json"),
    f"refine {bank} --images images --output fit.json": lambda: refine(
        load(bank), "fit.json", images=DATA
    ),
    "report out --output report.html": lambda: write_report(["out"], "report.html"),
    f"publish {bank} --version 1.0.0": lambda: registry.publish(bank, "2.0.0"),
    "list hub.git": lambda: registry.list_banks("hub.git"),
    "pull hub.git bank --output got.json": lambda: registry.pull("hub.git", "bank", "got.json"),
}

if not (work / "large").exists():
    builder = Path(__file__).with_name("synthetic.py")
    subprocess.run([sys.executable, builder, work / "large", "50000"], check=True)
    for name in stock.imagenet_ids()[:10]:
        (work / "small/images" / name).mkdir(parents=True)
        for path in sorted((work / "large/images" / name).iterdir())[:10]:
            shutil.copy(path, work / "small/images" / name)
    time.sleep(3)  # Files this new are hashed on every run.
os.environ["CUPL_CACHE_DIR"] = str(work / "large/cache")
prompts = json.loads(CUPL_PROMPTS.read_text())["imagenet1k"]

for size, count in (("small", 10), ("large", 1000)):
    os.chdir(work / size)
    names = stock.packaged_classes("imagenet1k")[:count]
    Path("in.json").write_text(json.dumps({name: prompts[name] for name in names}))
    for line, function in COMMANDS.items():
        if not line.startswith(tuple(args.only)):
            continue
        if line.startswith("publish"):
            init()
            Git(Path()).run("add", bank, "dvc.yaml", "params.yaml", ".dvc")
            Git(Path()).run("commit", "--message", "A bank")
            Git(Path()).run("init", "--bare", "hub.git")
            Git(Path()).run("remote", "add", "origin", "hub.git")
        cli = run("cupl", *shlex.split(line), findings=line.startswith("lint"))
        python = f"{timed(function)[0]:.2f} s" if function else "-"
        print(f"{size} | {line} | CLI {cli['seconds']:.2f} s | Python {python}", flush=True)
    if Path("report.html").exists():
        print(f"{size} | report.html | {Path('report.html').stat().st_size / 1e6:.1f} MB")
