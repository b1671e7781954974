"""Datasets, banks and results for the report's tests."""

import base64
import gzip
import io
import json
import re
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
from helpers import bank_of, picture, save_folder

import prompt_bank
from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.rules import unit
from cupl_plugin.datasets import Images
from cupl_plugin.encode.encoder import SentenceVectors
from cupl_plugin.evaluate.details import Keeper
from prompt_bank.bank import Group, LevelRule

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> &amp;'
CLASSES = ["<img src=x onerror=alert(1)>", "cat", "dog", "emu", "fox", "gnu"]
ZOO = "=zoo & 50%"
STORED = Path(__file__).with_name("stored") / "1" / "results"


def zoo_sentence(bank, class_name, n):
    """`hot` has `cold`'s sentences one class along, so that any model makes them disagree."""
    return f"{n} {CLASSES[CLASSES.index(class_name) - (bank == 'hot')]} {MARKUP}"


def save_zoo():
    """A dataset, two banks that differ in their temperature, and a hierarchy."""
    save_folder(Path(ZOO), CLASSES, each=10)
    for name, temperature in (("cold", 0.3), ("hot", 0.9)):
        texts = {c: [zoo_sentence(name, c, n) for n in range(4)] for c in CLASSES}
        origin = {"llm": "hf:<b>", "recipe": "base", "settings": {"temperature": temperature}}
        bank = bank_of(texts, provenance=origin)
        for n, sentence in enumerate(s for entry in bank.classes for s in entry.sentences):
            sentence.question = f"question {n % 2}"
        prompt_bank.save(bank, f"{name}.json")
    tree = [Group(depth=1, classes=CLASSES, summary=MARKUP), Group(depth=2, classes=["cat", "dog"])]
    bank = bank_of({c: [f"{n} {c}" for n in range(3)] for c in CLASSES}, tree=tree)
    bank.hierarchy = LevelRule()
    for entry in bank.classes:
        entry.sentences[0].weight, entry.sentences[1].level = 2, 1
        entry.sentences[2].level = 2 if entry.name in tree[1].classes else 1
    prompt_bank.save(bank, "tree.json")


def save_shard(root, classes):
    """A multi-label WebDataset."""
    (root / "test").mkdir(parents=True)
    texts = {"classnames.txt": "\n".join(classes), "dataset_type.txt": "multilabel"}
    for name, text in (texts | {"test/nshards.txt": "1"}).items():
        (root / name).write_text(text)
    random = np.random.default_rng(0)
    with tarfile.open(root / "test/0.tar", "w") as archive:
        for n in range(20):
            image, flags = io.BytesIO(), io.BytesIO()
            picture(n).save(image, "png")
            np.save(flags, random.integers(2, size=len(classes)).astype(np.float32))
            for field, data in (("png", image), ("npy", flags)):
                member = tarfile.TarInfo(f"s{n}.{field}")
                member.size = data.tell()
                archive.addfile(member, io.BytesIO(data.getvalue()))


def details_of(folder, prompts, dataset):
    for path in sorted(Path(folder).glob("**/*.json")):
        result = json.loads(path.read_text())
        if (result["prompts"], result["dataset"]) == (prompts, dataset):
            return np.load(path.parent / "details" / f"{path.stem}.npz")
    raise LookupError(prompts)


def page_data(path="report.html"):
    html = Path(path).read_text()
    packed, jpegs = (re.search(f'id="{name}"[^>]*>([^<]*)', html)[1] for name in ("data", "jpegs"))
    return json.loads(gzip.decompress(base64.b64decode(packed))) | {"jpegs": json.loads(jpegs)}


def save_result(folder, dataset, name, score, standard=0.5, margin=0.02, origin=None, **fields):
    """A result with a chosen score, without details."""
    (stored,) = STORED.glob("*_standard.json")
    result = json.loads(stored.read_text()) | {"format_version": 2, "prompts": name}
    result |= {"dataset": dataset, "images_digest": dataset, "images": 100, "score": score}
    result["metrics"]["acc1"] = score
    if name != "standard":
        gain = score - standard
        difference = {"value": gain, "low": gain - margin, "high": gain + margin}
        bank = name.removesuffix("+standard")
        result |= {"bank": bank, "bank_digest": f"sha256:{dataset}{bank}", "provenance": origin}
        result |= {"difference": difference, "over_standard": difference}
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{len(list(Path(folder).glob('*.json'))):03}.json")
    path.write_text(json.dumps(result | fields))
    return path


def many_classes(folder, count, each, width=16):
    """What `eval` keeps of the standard templates and a bank, with drawn vectors and answers."""
    random = np.random.default_rng(0)
    names = [f"class {n} with a name too long for a plot" for n in range(count)]
    labels = np.repeat(np.arange(count), each)
    keys = [b"%d" % (n % 50) for n in range(len(labels))]
    openers = [partial(picture, int(key)) for key in keys]
    images = Images(keys, list(map(str, keys)), labels, openers, "drawn")
    vectors = unit(random.standard_normal((len(labels), width), np.float32))
    bank = bank_of({name: [f"{name}.", f"a {name}."] for name in names})
    rows = [prompt_sets.standard(names, [[f"{name}."] for name in names])]
    rows += [prompt_sets.PromptSet("bank", bank.classes, None, bank, "bank")]
    texts = {text: n for n, text in enumerate(rows[1].texts())}
    table = SentenceVectors(texts, random.standard_normal((len(texts), width + 1), np.float32))
    guesses = random.integers(count, size=(2, len(labels)))
    answers = np.where(random.random(guesses.shape) < [[0.4], [0.6]], labels, guesses)
    keeper = Keeper(names, images, vectors, table, answers[0], True)
    scores = (answers == labels).mean(1)
    for row, own, score in zip(rows, answers, scores, strict=True):
        path = save_result(folder, "many", row.name, score, scores[0], images=len(labels))
        keeper.write(folder / "details" / f"{path.stem}.npz", row, own, row.bank and "b.bank")
    prompt_bank.save(bank, folder / "details/b.bank")
