"""`lint --model`, with real weights."""

import json

from helpers import bank_of, cupl, refused, save_bank, texts_of

from prompt_bank import lint

BOATS = {
    "ketch": [
        "A ketch is a sailboat with two masts.",
        "A ketch has white sails and a wooden hull.",
        "A photo of a ketch sailing on the sea.",
    ],
    "ferry": [
        "A ferry is a large ship that carries passengers and cars.",
        "A photo of a ferry at the dock.",
        "a photo of a ferry.",
    ],
    "kayak": [
        "A kayak is a small narrow boat with a double paddle.",
        "A kayak is brightly coloured and sits low in the water.",
        "A photo of a kayak on a river.",
    ],
}
STEW, FERRY = "A ketch is a buttery stew", BOATS["ferry"][0]


def test_strays_are_found_and_dropped(shared_cache):
    sound = {name: [*own, f"a tattoo of the {name}."] for name, own in BOATS.items()}
    save_bank(sound | {"ketch": [STEW, *sound["ketch"], FERRY]})
    assert cupl("lint bank.json") == "Nothing found.\n"
    assert json.loads(refused("lint bank.json --model ViT-B-32 --json"))["findings"] == [
        {"kind": "near-no-class", "class": "ketch", "text": STEW},
        {"kind": "nearer-another-class", "class": "ketch", "text": FERRY, "nearer": "ferry"},
    ]
    cupl("lint bank.json --model ViT-B-32 --fix")
    assert texts_of("bank-clean.json") == sound
    assert cupl("lint bank-clean.json --model ViT-B-32") == "Nothing found.\n"


def test_namesakes_are_not_each_others_rivals(shared_cache):
    save_bank([*BOATS.items(), ("ketch", BOATS["ketch"]), ("empty", ["."])])
    counts = json.loads(refused("lint bank.json --model ViT-B-32 --json"))["counts"]
    assert counts == {"shared-name": 2, "punctuation-only": 1}


def test_a_class_of_nothing_but_strays_keeps_them():
    bank = bank_of(BOATS | {"ketch": [STEW, ""]})
    cleaned = lint.fix(bank, "clean", [lint.Finding("near-no-class", "ketch", STEW)])
    assert [sentence.text for sentence in cleaned.classes[0].sentences] == [STEW]
