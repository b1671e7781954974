"""What `cupl report` writes, refuses and keeps private."""

import base64
import io
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import ANIMALS, cupl, picture, refused, save_bank, save_folder
from PIL import Image
from report_inputs import STORED, ZOO, details_of, many_classes, page_data, save_result, save_zoo

from cupl_plugin.evaluate.details import Details, Example, Notes
from cupl_plugin.report import pictures
from cupl_plugin.report.geometry import LookAlikes

OLD_HEADINGS = "model,dataset,prompts,metric,score,difference,low,high,beyond noise,note"
WRITTEN_BY_VERSION_1 = {
    "html": '<!doctype html>\n<html lang="en">\n<head>\n<title>cupl report</title>\n',
    "md": f"| {OLD_HEADINGS.replace(',', ' | ')} |\n|---|--:|\n| m | d |\n",
    "csv": f"{OLD_HEADINGS}\nm,d\n",
    "tex": "\\begin{tabular}{llllrrrrll}\n\\hline\n"
    f"{OLD_HEADINGS.replace(',', ' & ')} \\\\\n\\hline\nm & d \\\\\n\\hline\n\\end{{tabular}}\n",
}


@pytest.mark.parametrize("suffix", WRITTEN_BY_VERSION_1)
def test_a_users_file_is_refused_before_any_work(suffix):
    Path("empty").mkdir()
    mine = Path(f"index.{suffix}")
    mine.write_text("model,dataset\n\\begin{tabular}{llllrrrrll}\n")
    assert f"{mine} was not written by cupl" in refused("report empty --output index.html")
    assert list(Path().glob("index.*")) == [mine]
    cupl(f"report {STORED} --output index.html --force")
    assert len(list(Path().glob("index.*"))) == 4


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_earlier_reports_are_replaced(newline):
    for suffix, text in WRITTEN_BY_VERSION_1.items():
        Path(f"report.{suffix}").write_text(text, newline=newline)
    for _ in range(2):
        cupl(f"report {STORED} --output report.html")
        for path in Path().glob("report.*"):
            path.write_text(path.read_text(), newline=newline)
    assert "saw 6 unlabelled images, 6 of them scored here" in Path("report.md").read_text()


@pytest.mark.parametrize("suffix", ["md", "tex"])
def test_a_table_that_the_user_went_on_with_stays(suffix):
    cupl(f"report {STORED} --output report.html")
    table = Path(f"report.{suffix}")
    table.write_text(table.read_text().replace("standard", "Baseline"))
    assert f"{table} was edited by hand" in refused(f"report {STORED} --output report.html")
    table.write_text(WRITTEN_BY_VERSION_1[suffix] + "Our discussion.\n")
    assert f"{table} was not written" in refused(f"report {STORED} --output report.html")


def test_bad_input_gets_a_message():
    Path("empty").mkdir()
    assert "no results" in refused("report empty --output report.html")
    assert "must end in .html" in refused(f"report {STORED} --output report.md")
    shutil.copytree(STORED, "out")
    (details,) = Path("out/details").glob("*_refined.npz")
    np.savez(details, **dict(np.load(details)) | {"predictions": np.load(details)["labels"]})
    assert "belongs to another run" in refused("report out --output report.html")
    details.write_bytes(details.read_bytes()[:300])
    assert f"{details} is damaged" in refused("report out --output report.html")
    assert not list(Path().glob("report.*"))


def everything_written():
    tables = [Path(f"report.{suffix}").read_text() for suffix in ("md", "csv", "tex")]
    return json.dumps(page_data()) + "".join(tables)


def test_no_private_path_reaches_the_report(animals, tiny, tiny_dir, tmp_path):
    Path("animals/cat/broken.png").write_text("no image")
    bank = save_bank(ANIMALS, tmp_path / "b.json", provenance={"llm": "hf:/home/ada/llm"})
    cupl(f"eval --dataset {animals.resolve()} --bank {bank} --skip_unreadable --output out", tiny)
    home = "/home/ada"
    origin = {"llm": "openai:../home/ada/m.gguf", "source": f"{home}/prompts.json"}
    command = f"cupl eval --dataset {home}/old --model local-dir:{home}/clip --bank {home}/b.json"
    skipped = [f"{home}/old/cat/1.png: cannot identify image file '{home}/old/cat/1.png'"]
    old = save_result("out", "old", "b", 0.6, origin=origin, command=command, skipped=skipped)
    content = json.loads(old.read_text()) | {"format_version": 1}
    old.write_text(json.dumps({k: v for k, v in content.items() if k != "over_standard"}))
    cupl(f"report {tmp_path}/out --output {tmp_path}/report.html")
    written = everything_written()
    assert "broken.png" in written and "m.gguf" in written
    assert [word for word in ("/ada", str(tmp_path), str(tiny_dir.parent)) if word in written] == []


def test_two_banks_of_one_file_name_keep_their_own_sentences(animals, tiny):
    for folder in ("v1", "v2"):
        texts = {name: [f"{folder} says {name}"] for name in [*ANIMALS, "yak"]}
        bank = save_bank(texts, f"{folder}/bank.json")
        cupl(f"eval --dataset animals --bank {bank} --output out/{folder}", tiny)
    shutil.rmtree(animals)  # The report needs only the results.
    cupl("report out/v1 out/v2 --output report.html")
    (view,) = page_data()["views"]
    own = {row["prompts"]: view["banks"].get(row["bank_digest"]) for row in view["sets"]}
    for folder in ("v1", "v2"):
        assert own[f"{folder}/bank"]["sentences"][0][0][0] == f"{folder} says cat"
    assert Path("report.md").read_text().count("dropped 1 of its classes") == 4


def test_a_stale_result_is_refused_or_marked(animals, tiny):
    save_bank(ANIMALS, "kept.json")
    cupl(f"eval --dataset animals --bank {save_bank(ANIMALS)} kept.json --output out", tiny)
    save_bank(ANIMALS | {"cat": ["A cat purrs."]})
    assert "bank.json has changed" in refused("report out --output report.html")
    assert not Path("report.html").exists()
    cupl("report out --output report.html --allow_stale")
    lines = Path("report.csv").read_text().splitlines()[1:]
    assert ["stale: its bank" in line for line in lines] == [False, True, True, False, False]


def test_thumbnails_serve_two_banks_of_separate_runs(tiny, monkeypatch):
    save_zoo()
    for path in Path(ZOO).glob("*/*.png"):
        Image.open(path).save(path.with_suffix(".jpg"), comment="by Ada")
        path.unlink()
    for bank in ("cold", "hot"):
        cupl(f"eval --dataset '{ZOO}' --bank {bank}.json --output out/{bank}", tiny)
    cupl("report out --output report.html")
    data, (cold, hot) = page_data(), (details_of("out", bank, ZOO) for bank in ("cold", "hot"))
    labels, kept = cold["labels"], data["views"][0]["pictures"]
    differing = np.flatnonzero((cold["predictions"] == labels) != (hot["predictions"] == labels))
    shown = [row for row in differing if str(row) in kept]
    assert set(labels[shown]) == set(labels[differing]) != set()
    for row in shown:
        jpeg = base64.b64decode(data["jpegs"][kept[str(row)]])
        original = picture(100 * labels[row] + row % 10).crop((2, 0, 38, 36))
        assert np.abs(np.array(Image.open(io.BytesIO(jpeg)), int) - original).mean() < 15
        assert b"Ada" not in jpeg
    monkeypatch.setattr(pictures, "THUMBNAIL_BYTES", 3000)
    cupl("report out --output report.html")
    assert 0 < len("".join(page_data()["jpegs"])) <= 3000
    cupl("report out --output report.html --no_images")
    assert page_data()["jpegs"] == []
    cupl(f"eval --dataset '{ZOO}' --bank hot.json --no_images --output bare", tiny)
    assert details_of("bare", "hot", ZOO)["jpegs"].size == 0


def test_thumbnails_of_version_1_find_their_images():
    kept = [(0, True, "a"), (1, False, "b"), (1, True, "c")]
    examples = [Example(label=c, fixed=fixed, wrong=0, jpeg=jpeg) for c, fixed, jpeg in kept]
    labels, ours, standard = np.array([[0, 0, 0, 1, 1], [0, 0, 0, 1, 0], [0, 1, 1, 0, 1]])
    details = Details(Notes(classes=["x", "y"], examples=examples), labels, ours, {})
    assert details.thumbnails(standard) == {1: "a", 3: "c", 4: "b"}


def test_errors_are_placed_among_the_look_alikes():
    angles = np.array([0, 0.1, 0.3, 0, 1])
    means = np.column_stack([np.cos(angles), np.sin(angles)])
    alike = LookAlikes(means, np.array([0, 1, 2, 4]))  # Class 3 has no images.
    labels, predictions = np.array([[0, 0, 0, 2, 4, 4], [0, 1, 2, 1, 0, 3]])
    assert alike.errors_by_place(labels, predictions) == [2, 1, 1, 0, 0, 0, 0, 0, 0, 1]


def test_twenty_thousand_classes_need_no_table_of_all_pairs():
    many_classes(Path("out"), 20_000, each=1)
    tracemalloc.start()
    cupl("report out --output report.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2  # Less than a byte a pair.
    (view,) = page_data()["views"]
    assert len(view["classes"]) == 20_000 and view["placed"] == 800


def test_generated_and_refined_banks_line_up_across_datasets_and_seeds(tiny, service):
    llm = f"--llm openai:fake --base_url {service.url} --samples 2"
    for dataset, classes in (("farm", ["cow", "hen"]), ("sea", ["cod", "eel", "ray"])):
        save_folder(Path(dataset), classes, each=4)
        for seed in (0, 1):
            own = f"--dataset {dataset} --subject 'the {dataset} animal {{}}' --seed {seed}"
            parent, child = f"banks/{dataset}/{classes[0]}{seed}.json", f"{dataset}{seed}.json"
            cupl(f"generate {own} --recipe base {llm} --output {parent}")
            cupl(f"refine {parent} --images {dataset} --output {child}", tiny)
            cupl(f"eval --dataset {dataset} --bank {parent} {child} --output out", tiny)
    cupl("report out --output report.html")
    lines = {line["method"]: line for line in page_data()["table"]["lines"]}
    assert set(lines) == {"standard", "base", "base+standard", "base, refined on images"}
    for method in ("base", "base, refined on images"):
        assert [len(rows) for rows in lines[method]["rows"]] == [2, 2]
        assert "±" in lines[method]["mean"]
