"""A fitted bank made by hand, with no model."""

import base64
import struct

from helpers import ANIMALS, bank_of

from prompt_bank.bank import Fit


def packed(*values):
    return base64.b64encode(struct.pack(f"<{len(values)}e", *values)).decode()


def fitted(classes=ANIMALS):
    bank = bank_of(classes)
    for entry, vector in zip(bank.classes, [(1, 0), (0, 1), (-1, 0)], strict=True):
        entry.vectors = [packed(*vector)]
    model = {"model": "ViT-B-32", "pretrained": "openai", "weights": "abc", "activation": "GELU"}
    bank.fits = [Fit(**model, width=2, probe="", scale=40.0, sentences=bank.sentences_digest)]
    return bank
