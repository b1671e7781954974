"""The entries under `refine`."""

import shutil
from pathlib import Path

from helpers import ANIMALS, picture, results
from projects import Project, changed_since, edit_and_seal, notes, other_weights, read

from prompt_bank import load


def test_a_refine_entry_fits_each_model_and_each_seed(service, tiny_dir):
    project = Project(service, tiny_dir)
    shutil.copytree(tiny_dir, "other")
    other_weights("other")
    models = [f"local-dir:{tiny_dir},", "local-dir:other,"]
    project.set("a", project.asked, model=None, models=models, seeds=[0, 5])
    project.refine("fit", bank="a", images="animals")
    project.run()
    for child, parent, seed in (("fit", "a", 0), ("fit-seed5", "a-seed5", 5)):
        bank = load(f"banks/{child}.json")
        assert len({fit.weights for fit in bank.fits}) == 2 and bank.provenance.seed == seed
        assert bank.provenance.parent == load(f"banks/{parent}.json").digest
    rows = [read(path) for path in Path("results/fit").glob("*.json")]
    assert len({(row["weights"], row["bank"]) for row in rows if row["bank"]}) == 4
    for model in read("metrics/fit.json").values():
        assert set(model) == {"standard", "bank_saw_images", "bank_saw_images_sd"}

    before = notes()
    edit_and_seal("banks/a-seed5.json")  # No output of DVC's, so only the notes can tell.
    assert changed_since(before) == {"a.score", "fit.bank", "fit.score"}
    assert "Kept banks/fit.json\nWrote banks/fit-seed5.json" in project.make()


def test_a_refine_entry_takes_labels(service, tiny_dir):
    project = Project(service, tiny_dir)
    project.set("a", project.imported)
    rows = [f"animals/{name}/0.png,{name}" for name in ANIMALS]
    Path("labels.csv").write_text("\n".join(["image,label", *rows]))
    project.refine("fit", bank="a", labels="labels.csv")
    project.run()
    row = results("results/fit")["fit"]
    assert (row["labelled_images"], row["images"], row["left_out"]) == (3, 9, 3)
    assert set(read("metrics/fit.json")) == {"standard", "bank_saw_labels"}

    before = notes()
    Path("labels.csv").write_text("\r\n".join(["image,label", *rows]))
    assert not changed_since(before)
    picture(999).save("extra.png")
    Path("labels.csv").write_text("\n".join(["image,label", *rows, "extra.png,cat"]))
    assert changed_since(before) == {"fit.bank", "fit.score"}
    project.make()
    before = notes()
    picture(998).save("extra.png")
    assert "fit.bank" in changed_since(before)
    Path("more.csv").write_text("image,label\nanimals/dog/1.png,dog\n")
    project.refine("fit", labels=["labels.csv", "more.csv"])
    project.make()
    assert load("banks/fit.json").provenance.labelled.count == 5
