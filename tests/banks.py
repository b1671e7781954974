"""Banks of each kind for the classes of `animals`."""

import json
from pathlib import Path

import numpy as np
from helpers import ANIMALS, bank_of, cupl, picture

import prompt_bank
from cupl_plugin.classifier import fits
from cupl_plugin.datasets.pictures import opener_of
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.settings import ClipSpec
from prompt_bank.bank import Familiar


def save_tree():
    tree = {name: [own, [f"{name} b"], [f"{name} c", "d"]] for name, own in ANIMALS.items()}
    Path("in.json").write_text(json.dumps(tree | {"dog": [["a dog"]]}))
    cupl("import in.json --format tree --dataset animals --output tree.json")
    return "tree.json"


def fitted_bank(model, familiar=(), **provenance):
    """Each class's vector is the mean of its images' vectors, so it beats chance."""
    encoder, bank = Encoder(ClipSpec(model)), bank_of(ANIMALS, name="fitted", provenance=provenance)
    pictures = [picture(100 * label + n) for label in range(3) for n in range(5)]
    vectors = encoder.embed([opener_of(image) for image in [*pictures, *familiar]])[0]
    for entry, own in zip(bank.classes, np.split(vectors[:15], 3), strict=True):
        entry.vectors = [fits.pack(own.mean(0))]
    centres = [fits.pack(vector) for vector in vectors[15:]]
    near = Familiar(centres=centres, threshold=0.999) if centres else None
    bank.fits = [fits.make_fit(encoder, 40.0, bank.sentences_digest, near)]
    prompt_bank.save(bank, "fitted.json")
    return "fitted.json"
