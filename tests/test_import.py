import hashlib
import json
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, refused, said, save_bank, texts_of

import prompt_bank
from prompt_bank import files
from prompt_bank.prose import feature_sentence

PUBLISHED = json.dumps(ANIMALS).encode()
CHECKSUM = hashlib.sha256(PUBLISHED).hexdigest()
AS_BANK = "--format cupl --dataset d --output b.json"


def imported(content, format, dataset="d", *more):
    Path("in.json").write_text(content if isinstance(content, str) else json.dumps(content))
    whole = Path("in.json").resolve()
    cupl(f"import {whole} --format {format} --output b.json --dataset", dataset, *more)
    return prompt_bank.load("b.json")


def test_import_is_faithful():
    messy = {"b": [" x ", "", ".", " x "], "a": []}
    imported(messy, "cupl")
    assert list(texts_of("b.json").items()) == list(messy.items())
    assert imported('{"a": ["1"], "a": ["2"]}', "cupl").class_names == ["a", "a"]


@pytest.mark.parametrize("folder", ["/home/ann/", "../../ann/", "~ann/", "C:\\Users\\ann\\"])
def test_an_imported_bank_holds_no_path(folder, tmp_path):
    bank = imported(ANIMALS, "cupl", f"{folder}birds", "--source", f"{folder}gpt.json")
    assert (bank.dataset, bank.provenance.source) == ("birds", "gpt.json")
    assert not any(part in Path("b.json").read_text() for part in ("ann", tmp_path.name))


def test_import_of_clip_benchmark_files_takes_only_the_named_dataset():
    imported({"imagenet1k": {"x": ["y"]}, "pets": ANIMALS}, "clip_benchmark", "wds/vtab/pets")
    assert texts_of("b.json") == ANIMALS
    again = "import in.json --format clip_benchmark --output b.json --dataset"
    assert "'pets'" in refused(again, "dtd")
    assert "holds another bank" in refused(again, "imagenet1k")


def test_import_of_descriptors_trees_and_articles():
    assert imported({"hen": ["a comb", "is small"]}, "descriptors").hierarchy
    assert texts_of("b.json") == {"hen": ["hen, which has a comb", "hen, which is small"]}
    levels = imported({"hen": [["a", "b"], ["c"], ["c"]]}, "tree").classes[0].levels()
    assert [[s.text for s in level] for level in levels] == [["a", "b"], ["c"], ["c"]]
    imported(
        {"dog": ["St. Bernard\n\nThe St. Bernard is big. It drools.", "x"], "yeti": ""}, "articles"
    )
    assert texts_of("b.json") == {"dog": ["The St. Bernard is big."], "yeti": ["yeti"]}


@pytest.mark.parametrize(
    ("verb", "feature"),
    [
        ("is", "a river mammal"),
        ("is", "A large, aquatic animal with whiskers"),
        ("is", "four-legged carnivore"),
        ("is", "a kind of weasel"),
        ("is", "a very large otter"),
        ("is", "dark brown or black"),
        ("is", "covered in fur"),
        ("has", "a long tail"),
        ("has", "a mammal's whiskers"),
        ("has", "a flat head, like a cat"),
        ("has", "dark brown fur"),
        ("has", "colour: it is a brown animal"),
    ],
)
def test_a_descriptor_says_what_a_class_is_or_has(verb, feature):
    assert feature_sentence("sea otter", feature) == f"sea otter, which {verb} {feature}"


def test_another_kind_of_file_is_named():
    with zipfile.ZipFile("weights.pt", "w") as archive:
        archive.writestr("weights/data.pkl", b"\x80\x02")
    assert "a PyTorch file" in refused(f"import weights.pt {AS_BANK}")
    Path("weights.NPY").write_bytes(bytes(8))
    assert "a file of arrays" in refused(f"import weights.NPY {AS_BANK}")
    assert "a bank already" in refused(f"import {save_bank(ANIMALS)} {AS_BANK}")


@pytest.mark.parametrize(
    ("item", "count", "limit"),
    [
        ('"a"', 12_000_000, "10,000,000 JSON values"),
        ("[" * 50 + "]" * 50, 400_000, "10,000,000 JSON values"),
        ('"a"', 1_300_000, "1,200,000 sentences"),
    ],
    ids=["sentences", "brackets", "fewer"],
)
def test_a_huge_import_is_refused_in_little_memory(item, count, limit):
    Path("huge.json").write_text('{"cat": [' + f"{item}," * count + item + "]}")
    command = f"ulimit -v 1000000; {sys.executable} -m cupl_plugin import huge.json {AS_BANK}"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
    Path("huge.json").unlink()
    assert done.returncode == 1 and f"limit of {limit}" in done.stderr
    assert limit in (Path(__file__).parents[1] / "docs/sharing.md").read_text(encoding="utf-8")


class _Site(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.partition("?")[0]
        self.send_response({"/p.json": 200, "/moved": 302}.get(name, 404))
        self.send_header("Location", "/p.json")
        self.end_headers()
        self.wfile.write(PUBLISHED)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with HTTPServer(("127.0.0.1", 0), _Site) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_import_from_a_url_pinned_by_its_checksum(site):
    cupl(f"import http://ann:secret@{site}/p.json?token=secret --sha256 {CHECKSUM} {AS_BANK}")
    origin = prompt_bank.load("b.json").provenance
    assert texts_of("b.json") == ANIMALS and "secret" not in Path("b.json").read_text()
    assert (origin.source, origin.settings) == (f"http://{site}/p.json", {"sha256": CHECKSUM})
    assert f"--sha256 {CHECKSUM}" in said(f"import http://{site}/moved {AS_BANK}")


def test_a_wrong_download_gives_no_bank(site, monkeypatch):
    Path("p.json").write_bytes(PUBLISHED)
    for place in (f"http://{site}/p.json", "p.json"):
        assert f"has the checksum {CHECKSUM}" in refused(
            f"import {place} {AS_BANK} --sha256", "0" * 64
        )
    assert "64 hexadecimal" in refused(f"import p.json {AS_BANK} --sha256 abc")
    message = refused(f"import http://{site}/gone?key=secret {AS_BANK}")
    assert "404" in message and "secret" not in message
    assert "Invalid port" in refused(f"import http://{site}x/p.json {AS_BANK}")
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    assert "larger than the limit" in refused(f"import http://{site}/p.json {AS_BANK}")
    assert not Path("b.json").exists()
