"""Time and memory of `cupl refine` for 1,000 classes, with made-up vectors already cached.

Usage: refine_speed.py FOLDER, after `synthetic.py FOLDER 50000`. `--balanced` makes it take every
step, whatever those vectors look like.
"""

import sys
import tempfile
from pathlib import Path

from made_up import CUPL_PROMPTS
from timing import run

folder = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as scratch:
    parent, child = Path(scratch, "parent.json"), Path(scratch, "child.json")
    run(
        "cupl",
        "import",
        CUPL_PROMPTS,
        "--format=clip_benchmark",
        "--dataset=imagenet1k",
        "--output",
        parent,
    )
    flags = ["--images", folder / "images", "--balanced", "--output", child]
    used = run("cupl", "refine", parent, *flags, cache=folder / "cache")
print("{seconds:.1f} s, {cpu:.1f} s of CPU, {gb:.2f} GB".format(**used))
