"""Time `make repro` after the install against another commit's, by turns, each from an empty cache.

Both run in this environment, with the models already downloaded.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from timing import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("commit")
parser.add_argument("--runs", type=int, default=3)
args = parser.parse_args()

repository, programs = Path(__file__).parents[1], Path(sys.executable).parent
seconds, scores = defaultdict(list), {}
for _ in range(args.runs):
    for commit in (args.commit, "HEAD"):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            subprocess.run(["git", "clone", "-q", "--no-checkout", repository, "clone"], check=True)
            with chdir("clone"):
                subprocess.run(["git", "checkout", "-q", commit], check=True)
                paths = {"PYTHONPATH": str(Path.cwd()), "PATH": f"{programs}:{os.environ['PATH']}"}
                used = run("dvc", "repro", cache=Path(scratch, "cache"), **paths)
                rows = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
                scores[commit] = {row["prompts"]: row["score"] for row in rows}
        seconds[commit].append(used["seconds"])
        print(commit, {key: round(value, 2) for key, value in used.items()}, flush=True)

for prompts, top1 in scores["HEAD"].items():
    print(f"{prompts}: top-1 {scores[args.commit].get(prompts)} and {top1}")
slow, fast = map(statistics.median, seconds.values())
print(f"{args.commit} {slow:.1f} s, HEAD {fast:.1f} s, {slow / fast:.2f}x")
