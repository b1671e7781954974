import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

import prompt_bank
from cupl_plugin.cli import main
from prompt_bank.bank import class_of

TINY_CONFIG = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 64, "head_width": 32, "layers": 2},
    "text_cfg": {"width": 32, "heads": 2, "layers": 2},
}
ANIMALS = {
    "cat": ["A cat has whiskers.", "A cat is small."],
    "dog": ["A dog has a wet nose."],
    "red fox": ["A fox is red.", "It has a bushy tail."],
}


def cupl(line, *more, status=0):
    """Run a command in this process; return what it printed."""
    done = CliRunner().invoke(main, [*shlex.split(line), *map(str, more)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout if status == 0 else done.output


def said(line, *more):
    """The same, with the notes on stderr."""
    done = CliRunner().invoke(main, [*shlex.split(line), *map(str, more)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def refused(line, *more):
    return cupl(line, *more, status=1)


def shell(line, cwd=None, ok=True):
    done = subprocess.run(shlex.split(line), cwd=cwd, capture_output=True, text=True)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout + done.stderr


def bank_of(classes, **fields):
    pairs = classes.items() if isinstance(classes, dict) else classes
    fields = {"name": "bank", "dataset": "animals"} | fields
    return prompt_bank.Bank(classes=[class_of(*pair) for pair in pairs], **fields)


def save_bank(classes, path="bank.json", **fields):
    prompt_bank.save(bank_of(classes, **fields), path)
    return path


def texts_of(path):
    return {c.name: [s.text for s in c.sentences] for c in prompt_bank.load(path).classes}


def picture(seed, size=(40, 36)):
    blocks = np.random.default_rng(seed).integers(256, size=(3, 3, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size)


def save_folder(root, classes, each):
    for label, name in enumerate(classes):
        (root / name).mkdir(parents=True)
        for n in range(each):
            picture(100 * label + n).save(root / name / f"{n}.png")
    return root


def results(folder="out"):
    found = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    return {result["prompts"]: result for result in found}


def predictions(prompts, folder="out"):
    (path,) = Path(folder, "details").glob(f"*_{prompts}.npz")
    return np.load(path)["predictions"].tolist()


def run_stock(command):
    """Run a command that `cupl export` printed; return the stock CLI's metrics."""
    shell(command)
    words = shlex.split(command)
    return json.loads(Path(words[words.index("--output") + 1]).read_text())["metrics"]
