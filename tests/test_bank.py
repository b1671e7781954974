import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from helpers import ANIMALS, bank_of, cupl, refused, save_bank, texts_of
from hypothesis import given
from hypothesis import strategies as st
from vectors import fitted, packed

import prompt_bank
from cupl_plugin.datasets import classes_of
from prompt_bank import Bank, BankClass, CuplError, Sentence, files, store
from prompt_bank.bank import Familiar, LevelRule, SeenImages
from prompt_bank.importers import import_bank
from prompt_bank.matching import match

SCHEMA = jsonschema.Draft202012Validator(store.schema())
VERSION_1 = Path(__file__).with_name("stored") / "1"
sentences = st.builds(
    Sentence,
    text=st.text(),
    question=st.none() | st.text(),
    level=st.integers(0, 5),
    weight=st.floats(0, 100),
)
classes = st.builds(BankClass, name=st.text(min_size=1), sentences=st.lists(sentences, max_size=3))
banks = st.builds(
    Bank,
    name=st.text(min_size=1),
    dataset=st.just("d"),
    hierarchy=st.just(LevelRule()),
    classes=st.lists(classes, min_size=1, max_size=3),
)


@given(banks)
def test_a_bank_survives_a_round_trip_and_fits_the_schema(bank):
    text = store.dumps(bank)
    assert store.loads(text) == bank
    assert store.dumps(store.loads(text)) == text
    SCHEMA.validate(json.loads(text))


@given(banks)
def test_the_digest_covers_what_scores_and_nothing_else(bank):
    other = bank.model_copy(deep=True, update={"name": "other", "dataset": "elsewhere"})
    other.provenance.llm = "another"
    for sentence in other.classes[0].sentences:
        sentence.question = "another"
    assert other.digest == bank.digest
    other.classes[0].sentences.append(Sentence(text="new"))
    digests = {bank.digest, other.digest}
    for field, value in (("text", "newer"), ("level", 1), ("weight", 2.0)):
        setattr(other.classes[0].sentences[-1], field, value)
        digests.add(other.digest)
    other.hierarchy = LevelRule(base_weight=0.1)
    assert len(digests | {other.digest}) == 6


def test_a_bank_that_needs_nothing_new_is_written_for_the_first_release():
    first_schema = json.loads((VERSION_1 / "bank.schema.json").read_text())
    Path("in.json").write_text(json.dumps(ANIMALS))
    cupl("import in.json --format cupl --dataset d --output imported.json")
    cupl(f"merge {VERSION_1}/flat.json imported.json --output merged.json")
    cupl(f"lint {VERSION_1}/refined.json --fix --output clean.json")
    for name in ("imported", "merged", "clean"):
        jsonschema.validate(json.loads(Path(f"{name}.json").read_text()), first_schema)
    for name in ("flat", "tree", "refined"):
        path = VERSION_1 / f"{name}.json"
        assert prompt_bank.load(path).digest == json.loads(path.read_text())["digest"]


def test_vectors_or_labels_make_it_version_2():
    labelled = bank_of(ANIMALS)
    labelled.provenance.labelled = SeenImages(count=0, digest="", balanced=False, fingerprints="")
    for bank in (fitted(), labelled):
        text = store.dumps(bank)
        assert json.loads(text)["format_version"] == 2 and store.loads(text) == bank
        SCHEMA.validate(json.loads(text))


def test_the_digest_covers_a_fit():
    bank = fitted()
    digests = {bank_of(ANIMALS).digest, bank.digest}
    near = Familiar(centres=[packed(1, 0)], threshold=0.5)
    for field, value in (("scale", 5.0), ("weights", "other"), ("familiar", near)):
        setattr(bank.fits[0], field, value)
        digests.add(bank.digest)
    bank.classes[0].vectors = [packed(0.5, 0.5)]
    assert len(digests | {bank.digest}) == 6


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([], "a vector for each fit"),
        ([packed(1, 0, 0)], "a vector for each fit"),
        ([packed(1, float("nan"))], "not a finite number"),
        ([packed(float("-inf"), 0)], "not a finite number"),
        (["no base64"], "vectors.0"),
    ],
)
def test_damaged_vectors_cannot_be_sealed(vectors, message):
    content = json.loads(store.dumps(fitted()))
    content["classes"][1]["vectors"] = vectors
    Path("bad.json").write_text(json.dumps(content))
    assert message in refused("seal bad.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("? [a, b]\n: 1", "line 1 has a sequence as a key"),
        ("a:\n  {b: 1}: 2", "line 2 has a mapping as a key"),
        ("a: !!bool perhaps", "not valid YAML"),
        ("a: !!timestamp soon", "not valid YAML"),
        ("a: 1\na: 2", "duplicate key"),
        ("a: &a [*a]", "limit of 200,000 values"),
        (
            "a0: &a0 {x: 1}\n"
            + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
            "limit of 200,000 values",
        ),
        (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 500}]", "limit of 200,000 values"),
        ("[" * 60 + "]" * 60, "deeper than the limit of 50"),
        ("[" + "1," * 60_000 + "]", "limit of 50,000 lines and items"),
    ],
    ids=lambda value: value[:12],
)
def test_odd_yaml_gets_a_message(text, message):
    with pytest.raises(CuplError, match=message):
        files.parse_yaml(text, "it")


def test_the_shipped_schema_is_current():
    shipped = Path(prompt_bank.__file__).with_name("bank.schema.json")
    assert json.loads(shipped.read_text()) == store.schema()


def test_a_sentence_has_a_line_of_its_own():
    assert '   {"text": "A cat is small."}' in store.dumps(bank_of(ANIMALS)).splitlines()


def test_bom_and_crlf_change_nothing():
    text = store.dumps(bank_of(ANIMALS))
    Path("windows.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert prompt_bank.load("windows.json") == bank_of(ANIMALS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "not a valid bank"),
        (lambda text: text.replace("whiskers", "wings"), "does not match its digest"),
        (lambda text: text.replace('version": 1', 'version": 3'), "upgrade cupl"),
        (lambda text: text.replace('"text"', '"txet"', 1), "unknown key"),
        (lambda text: text.replace('small."', 'small.", "weight": -1'), "weight"),
        (lambda text: text.replace('small."', 'small.", "weight": NaN'), "weight"),
        (lambda text: text.replace('small."', 'small.", "level": 1'), "no 'hierarchy'"),
        (lambda text: json.dumps(ANIMALS), "cupl import"),
        (lambda text: "[" * 100_000, "not a valid bank"),
    ],
)
def test_a_bad_bank_gets_a_message(damage, message):
    Path("bad.json").write_text(damage(store.dumps(bank_of(ANIMALS))))
    assert message in refused("show bad.json")


def test_an_oversized_file_is_refused_unread():
    with open("huge.json", "wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    assert "limit of 256 MiB" in refused("show huge.json")


READERS = {
    "bank.json": (store.dumps(bank_of(ANIMALS)), prompt_bank.load),
    "classes.txt": ("n01440764 tench, Tinca\ncat\n", classes_of),
    "classes.csv": ('id,name\n1,cat\n2,"dog, big"\n', classes_of),
    "classes.json": ('["cat", "dog"]', classes_of),
    "cupl": (json.dumps(ANIMALS), None),
    "descriptors": (json.dumps(ANIMALS), None),
    "articles": (json.dumps(ANIMALS), None),
    "tree": ('{"cat": [["a"], ["b"]]}', None),
    "clip_benchmark": (json.dumps({"d": ANIMALS}), None),
}


@pytest.mark.parametrize("name", READERS)
@given(
    st.floats(0, 1),
    st.integers(0, 9),
    st.binary(max_size=4) | st.sampled_from([b"[]", b"{}", b'""', b"null", b"1", rb"\ud800"]),
)
def test_damage_gives_an_answer_or_a_message(name, where, length, junk):
    text, reader = READERS[name]
    at = int(where * len(text))
    Path(name).write_bytes(text[:at].encode() + junk + text[at + length :].encode())
    try:
        assert reader(name) if reader else store.dumps(import_bank(name, name, "d")).encode()
    except CuplError as error:
        assert name in str(error)


def test_a_hand_edit_is_sealed_and_then_protected():
    path = Path(save_bank(ANIMALS))
    Path("in.json").write_text(json.dumps(ANIMALS))
    path.write_text(path.read_text().replace("whiskers", "paws"))
    again = "import in.json --format cupl --dataset d --output"
    assert "edited by hand" in refused(f"{again} bank.json")
    cupl("seal bank.json")
    assert "edited by hand" in refused(f"{again} bank.json")
    assert texts_of(path)["cat"][0] == "A cat has paws."
    assert "this command reads" in refused(f"{again} in.json --force")
    cupl(f"{again} bank.json --force")
    assert texts_of(path) == ANIMALS


def test_a_failed_write_leaves_the_old_file():
    Path("file").write_text("old")
    with pytest.raises(RuntimeError), files.replacing("file") as file:
        file.write(b"new")
        raise RuntimeError
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def said_by(bank_names, dataset_names):
    bank = bank_of([(name, [f"{name}:{n}"]) for n, name in enumerate(bank_names)])
    return [entry.sentences[0].text for entry in match(bank, dataset_names)]


@given(st.lists(st.text("abcd", min_size=1), min_size=1, unique=True), st.randoms())
def test_matching_ignores_order_case_and_spacing(words, random):
    order = random.sample(range(len(words)), len(words))
    found = said_by([f"{w} x" for w in words], [f" {words[n].upper()}__X" for n in order])
    assert found == [f"{words[n]} x:{n}" for n in order]


@pytest.mark.parametrize(
    ("offered", "wanted", "expected"),
    [
        (["C#", "C++", "C"], ["c", "c++", "c#"], ["C:2", "C++:1", "C#:0"]),
        (["head of a crocodile"], ["head of a  crocodile"], ["head of a crocodile:0"]),
        (["St. Bernard", "T-shirt"], ["tshirt", "st_bernard"], ["T-shirt:1", "St. Bernard:0"]),
        (["apple", "Apple"], ["Apple"], ["Apple:1"]),
        (["missile", "x", "missile"], ["missile", "missile"], ["missile:0", "missile:2"]),
        (["missile"], ["missile", "missile"], ["missile:0", "missile:0"]),
    ],
)
def test_matching(offered, wanted, expected):
    assert said_by(offered, wanted) == expected


@pytest.mark.parametrize(
    ("offered", "wanted"),
    [
        (["C"], ["C++"]),
        (["C"], ["C#"]),
        (["1.5"], ["15"]),
        (["1"], ["-1"]),
        (["apple", "Apple"], ["APPLE"]),
        (["a b"], ["a-b", "a.b"]),
        (["crane", "crane"], ["crane"]),
    ],
)
def test_matching_does_not_guess(offered, wanted):
    with pytest.raises(CuplError):
        said_by(offered, wanted)


def test_all_gaps_come_in_one_error():
    with pytest.raises(CuplError) as error:
        match(bank_of({"trouser": ["x"], "bag": [], "hat": [" "]}), ["trousers", "bag", "hat", "z"])
    assert "missing: 'trousers' (near: 'trouser'), 'z'" in str(error.value)
    assert "without sentences: 'bag', 'hat'" in str(error.value)


def test_bank_commands_load_no_torch():
    save_bank(ANIMALS)
    program = (
        "import sys; from cupl_plugin.cli import main\n"
        "for line in ('show bank.json', 'lint bank.json', 'diff bank.json bank.json',\n"
        "             'merge bank.json bank.json --output merged.json'):\n"
        "    main(line.split(), standalone_mode=False)\n"
        "sys.exit(bool({'torch', 'numpy', 'dvc'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
