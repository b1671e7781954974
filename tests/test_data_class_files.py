"""Class files and template files, as people save them."""

import csv
import io
import json

import pytest
from data_files import counted, opened, written
from helpers import bank_of, cupl, refused, texts_of

from cupl_plugin.datasets import DatasetSpec, catalogue, classes_of
from cupl_plugin.datasets.wordnet import WordNet
from prompt_bank import Provenance, tables
from prompt_bank.names import read_names

pytestmark = pytest.mark.usefixtures("shared_cache")
TWO = ["otter", "heron"]


@pytest.mark.parametrize(
    ("file", "text", "names"),
    [
        (
            "c.txt",
            "/b/barn 0\n/b/bar/indoor 1\n/i/ice_shelf 2",
            ["barn", "bar indoor", "ice shelf"],
        ),
        ("c.txt", "/b/barn 0", ["barn"]),
        ("c.txt", "/b/barn\n/c/cave", ["barn", "cave"]),
        ("c.txt", "001.Barn_Owl\n002.Wren", ["Barn Owl", "Wren"]),
        ("c.txt", "1 001.Barn_Owl\n2 002.Wren", ["Barn Owl", "Wren"]),
        ("c.txt", "n02008041\nn01440764", ["heron", "tench"]),
        ("c.txt", "n02444819 otter, river otter\nn02008041 heron", TWO),
        ("c.txt", "0 otter\n1 heron\n3 fox", [*TWO, "fox"]),
        ("c.txt", "10 otter\n20 heron\n35 fox", [*TWO, "fox"]),
        ("c.txt", "0: otter\n1: heron", TWO),
        ("c.txt", "1) otter\n2) heron", TWO),
        ("c.txt", "otter 0\nheron 1", TWO),
        ("c.txt", "otter\t0\nheron\t1", TWO),
        ("c.txt", "0,otter\n1,heron", TWO),
        ("c.txt", "1 ApplyLipstick\n2 YoYo", ["apply lipstick", "yo yo"]),
        ("c.txt", "1 euro\n2 euro", ["1 euro", "2 euro"]),
        ("c.txt", "2012 Tesla\n2007 BMW", ["2012 Tesla", "2007 BMW"]),
        ("c.txt", "747\nA320\nConcorde\nDC-3", ["747", "A320", "Concorde", "DC-3"]),
        ("c.txt", "PlayStation\ngame boy", ["PlayStation", "game boy"]),
        ("c.txt", "iPhone\nMcIntosh", ["iPhone", "McIntosh"]),
        ("c.txt", "\ufeffotter \r\n\r\nheron\r\n", TWO),
        ("c.txt", "{0: 'otter, river otter',\n1: 'heron'}", TWO),
        ("c.txt", "['otter', 'heron']", TWO),
        ("c.txt", "'otter',\n'heron',", TWO),
        ("c.txt", "1 euro\n2 euro\n5 cent", ["1 euro", "2 euro", "5 cent"]),
        ("c.txt", "Boeing 747\nAirbus 320\nCessna 172", ["Boeing 747", "Airbus 320", "Cessna 172"]),
        ("obj.names", "otter\nheron", TWO),
        ("data.yaml", "path: x\nnc: 2\nnames: [otter, heron]", TWO),
        ("data.yaml", "nc: 2\nnames:\n  0: otter\n  1: heron", TWO),
        ("c.yml", "- otter\n- heron", TWO),
        ("c.csv", "LabelName,DisplayName\n/m/0aaa1,Otter\n/m/0aaa2,Heron", ["Otter", "Heron"]),
        ("c.csv", "LabelName,DisplayName\n/m/0aaa1,Otter", ["Otter"]),
        ("c.csv", "/m/0aaa1,otter\n/m/0aaa2,heron", TWO),
        ("c.csv", "label,description\n0,otter\n1,heron", TWO),
        ("c.csv", "ClassId,SignName\n0,otter\n1,heron", TWO),
        ("c.csv", "otter\nheron", TWO),
        ("c.csv", "name\notter\nheron", TWO),
        ("c.csv", "Survey 2024,\nid,name\n0,otter\n1,heron", TWO),
        ("c.csv", "Survey 2024\n\nid;name\n0;otter\n1;heron\n;", TWO),
        ("c.csv", "Survey 2024\nname\notter\nheron", TWO),
        ("c.csv", ",name\n0,otter\n1,heron", TWO),
        ("c.TSV", "name\tcount\notter\t4\nheron\t7", TWO),
        ("c.json", '{"1": "otter", "2": "heron"}', TWO),
        ("c.json", '{"0": ["n02444819", "otter"], "1": ["n02008041", "heron"]}', TWO),
        ("c.json", '{"dim": 3, "id2label": {"1": "heron", "0": "otter"}}', TWO),
        ("c.json", '{"otter": 0, "heron": 1}', TWO),
        ("c.json", '{"label2id": {"otter": "0", "heron": "1"}}', TWO),
        ("c.json", '[{"id": 1, "name": "otter"}, {"id": 2, "name": "heron"}]', TWO),
        ("c.json", '{"categories": [{"id": 1, "name": "otter"}, {"id": 2, "name": "heron"}]}', TWO),
    ],
)
def test_a_class_file_gives_its_names(file, text, names):
    assert counted(written(file, text)) == dict.fromkeys(names)
    assert [entry.name for entry in classes_of(file).names] == names


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("c.txt", "1\n2\n10", "--names"),
        ("c.txt", "/m/0aaa1\n/m/0aaa2", "--names"),
        ("c.txt", "n99999999\nn02008041", "--names"),
        ("c.json", '{"id2label": {"0": "LABEL_0", "1": "LABEL_1"}}', "--names"),
        ("c.txt", "nc: 2\nnames: [otter, heron]", "Write bare names"),
        ("c.txt", "# birds\nheron\nswift", "Write bare names"),
        ("c.json", '{"otter": "a river mammal", "heron": "a bird"}', "list of class names"),
        ("c.txt", "otter, heron", "own line"),
        ("c.txt", "class\notter\nheron", "heading or a class"),
        ("c.txt", "", "0 classes"),
        ("c.csv", "class,species\nAves,heron\nMammalia,otter", "--column"),
        ("c.csv", "class,species\nAves,heron", "--column"),
        ("c.csv", "otter,mammal\nheron,bird", "--column"),
        ("c.csv", "id,name\n0,otter, river\n1,heron", "quote names"),
        ("c.yaml", "nc: 2\ntrain: x", "names:"),
        ("c.json", '{"otter": ["An otter swims."]}', "list of class names"),
        ("c.json", '{"name": "survey", "version": "first"}', "list of class names"),
        ("c.xml", "<otter/>", "cannot read .xml"),
        ("c.pbtxt", "item { id: 1 }", "cannot read .pbtxt"),
    ],
)
def test_a_doubtful_class_file_is_refused_with_the_cause(file, text, cause):
    assert cause in refused(f"classes {written(file, text)}")


def test_a_column_is_chosen_by_heading_or_number():
    written("c.csv", "class,species\nMammalia,otter\nAves,heron")
    assert list(counted("c.csv --column Species")) == list(counted("c.csv --column 2")) == TWO


def test_a_class_file_takes_names_too():
    written("names.json", '{"1": "otter", "2": "heron", "3": "unused"}')
    assert list(counted(written("c.txt", "1\n2") + " --names names.json")) == TWO


def test_a_name_keeps_the_label_that_it_was_read_from():
    assert read_names(["n02085620-Chihuahua"]) == [
        ("Chihuahua", "n02085620", ("n02085620-Chihuahua",))
    ]


def test_a_cell_that_looks_like_a_formula_stays_text_and_reads_back():
    rows = [["image", "label"], ["=cmd.png", "-1"], ["a, b.png", "'@x"]]
    text = tables.as_csv(rows)
    assert list(csv.reader(io.StringIO(text)))[1] == ["'=cmd.png", "-1"]
    assert tables.parse_rows(text, "labels.csv") == rows


def test_the_listing_shows_counts_and_what_a_name_was_read_from(animals):
    assert cupl("classes animals") == "5  cat\n5  dog\n5  red fox  (from red_fox)\n"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("t.txt", "# Two of them\n'a photo of a {c}.',\n\"a child's {}\",  # drawn"),
        ("t.py", "templates = [\n  lambda c: f'a photo of a {c}.',\n  'a child\\'s {c}'\n]"),
        ("t.txt", "['a photo of a {c}.', \"a child's {c}\"]"),
        ("t.txt", "\ufeffa photo of a {c}.\r\n\r\n# a sketch of a {c}\r\n'a child's {c}'"),
        ("t.yaml", "templates:\n- a photo of a {c}.\n- a child's {}"),
        ("t.json", json.dumps({"mine": ["a photo of a {c}.", "a child's {c}"]})),
    ],
)
def test_a_template_file_gives_the_templates_alone(file, text):
    found = catalogue.chosen_templates(written(file, text), "en")
    assert found == ["a photo of a {c}.", "a child's {c}"]


@pytest.mark.parametrize(
    "spec",
    [{}, {"language": "it"}, {"templates": "dtd"}, {"templates": "cub"}, {"templates": "t.txt"}],
)
def test_a_bank_remembers_the_templates_and_language_that_eval_uses(animals, spec):
    written("t.txt", "my {c}")
    folder = animals.rename("oxford_pets")
    listed = classes_of(written("pets.txt", "cat\ndog"), spec=DatasetSpec(**spec))
    for classes in (classes_of(DatasetSpec(str(folder), **spec)), listed):
        origin = Provenance(settings=classes.record())
        bank = bank_of({"cat": ["A cat."]}, dataset=classes.dataset, provenance=origin)
        assert catalogue.templates_for(bank) == opened(folder, **spec).templates
        assert catalogue.language_of(bank) == spec.get("language", "en")


def test_a_bank_without_that_record_has_its_datasets_templates():
    bank = bank_of({"Bengal": ["A cat."]}, dataset="pets")
    assert catalogue.templates_for(bank) == ["a photo of a {c}, a type of pet."]


def test_wordnet_reads_a_name_among_the_others():
    written("c.txt", "heron\nswift\nmartin")
    cupl("generate --classes c.txt --recipe wordnet --output b.json")
    assert all("bird" in text or "swallow" in text for (text,) in texts_of("b.json").values())
    wordnet = WordNet()
    for names, word in [
        (["Swift", "Heron", "Martin"], "bird"),
        (["crane", "kite", "robin"], "bird"),
        (["crane", "bulldozer", "forklift"], "lifts"),
        (["bass", "pike", "perch", "trout"], "fish"),
        (["bass", "trumpet", "organ"], "musical"),
        (["Turkey", "China", "Chad"], "republic"),
        (["dog", "cat", "truck"], "Canis"),
    ]:
        assert word in wordnet.related_senses(names)[names[0]].definition, names
