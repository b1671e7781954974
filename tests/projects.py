"""Small projects for the tests of the pipeline."""

import json
import re
from pathlib import Path

from helpers import ANIMALS, cupl, said, save_folder, shell
from safetensors.torch import load_file, save_file


class Project:
    """params.yaml in the current folder, for three animals and a tiny CLIP."""

    def __init__(self, service, tiny_dir):
        save_folder(Path("animals"), list(ANIMALS), each=4)
        Path("theirs.json").write_text(json.dumps(ANIMALS, indent=1))
        self.data = {"dataset": "animals", "model": f"local-dir:{tiny_dir}"}
        llm = {"llm": "openai:fake", "base_url": service.url}
        self.asked = self.data | llm | {"recipe": "single", "samples": 1}
        self.imported = self.data | {"import": "theirs.json"}
        self.params = {"jobs": {}, "refine": {}}

    def set(self, name, base=None, section="jobs", **changes):
        """Add or change an entry; None removes a key."""
        entry = (self.params[section].get(name, {}) if base is None else base) | changes
        self.params[section][name] = {k: v for k, v in entry.items() if v is not None}
        self.save()

    def refine(self, name, **changes):
        self.set(name, section="refine", **changes)

    def remove(self, name):
        entry = self.params["jobs" if name in self.params["jobs"] else "refine"].pop(name)
        self.save()
        return entry

    def save(self):
        Path("params.yaml").write_text(json.dumps(self.params, indent=1))

    def make(self):
        """`inputs` and every bank's stage, in this process. Returns all that they said."""
        names = [*self.params["jobs"], *self.params["refine"]]
        return "".join(said(f"stage {what}") for what in ("inputs", *(f"bank {n}" for n in names)))

    def run(self):
        """Every stage but the report."""
        output = self.make()
        names = [*self.params["jobs"], *self.params["refine"]]
        return output + "".join(said(f"stage score {name}") for name in names)


def notes():
    """The notes, as `inputs` leaves them now."""
    cupl("stage inputs")
    return {path.name: path.read_text() for path in Path(".inputs").iterdir()}


def changed_since(before):
    return {name for name, text in notes().items() if before.get(name) != text}


def ran():
    """The stages that the real `dvc repro` runs."""
    return set(re.findall(r"Running stage '(.+)'", shell("dvc repro"))) - {"inputs"}


def commit():
    shell("git add --all")
    shell("git commit --quiet --message work")


def read(path):
    return json.loads(Path(path).read_text())


def edit_and_seal(path, text="A hand wrote this."):
    bank = read(path)
    bank["classes"][0]["sentences"][0]["text"] = text
    Path(path).write_text(json.dumps(bank))
    cupl("seal", path)


def other_weights(folder):
    (path,) = Path(folder).glob("*.safetensors")
    save_file(
        {k: v.flip(-1) if v.ndim else v for k, v in load_file(path).items()}, path, {"format": "pt"}
    )
