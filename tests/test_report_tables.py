"""The paper's table and the CSV, from results with chosen scores."""

import csv
import math
from pathlib import Path

import pytest
from helpers import cupl
from report_inputs import page_data, save_result

from cupl_plugin.report import write_report, write_sweeps

GAIN = "difference (95% interval)"


def generated(recipe="base", seed=0, llm="hf:one", **settings):
    settings = {"temperature": 0.99, "samples": 10} | settings
    return {"recipe": recipe, "llm": llm, "seed": seed, "settings": settings}


def add(dataset, name, score, origin=None, **fields):
    if name != "standard":
        save_result("out", dataset, "standard", 0.5, **fields)
    save_result("out", dataset, name, score, origin=origin, **fields)


def tables():
    """The Markdown table's rows, and the text below them."""
    cupl("report out --output report.html")
    table, _, notes = Path("report.md").read_text().replace("\\", "").partition("\n\n")
    headings, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows], notes


def methods():
    return {row["method"]: row for row in tables()[0]}


def long_rows():
    return list(csv.DictReader(Path("report.csv").read_text().splitlines()))


def test_two_datasets_two_recipes_and_three_seeds_whatever_the_jobs_are_called():
    jobs = {("a", "x"): "base", ("a", "y"): "full", ("b", "y"): "base", ("b", "z"): "full"}
    for (dataset, job), recipe in jobs.items():
        for seed in range(3):
            score = 0.55 + 0.1 * (dataset == "b") + 0.2 * (recipe == "full") + 0.01 * seed
            origin = generated(recipe, seed, subject=f"the {dataset} {{}}")
            add(dataset, job + f"-seed{seed}" * bool(seed), score, origin)
    rows = methods()
    assert list(rows) == ["standard", "base", "full"]
    margin = 100 * math.sqrt(2 * (0.02**2 + 1.96**2 * 0.01**2 / 3)) / 2
    assert rows["base"] == {
        "method": "base",
        "a": "56.00 ± 1.00",
        "b": "66.00 ± 1.00",
        "mean": "61.00 ± 1.00",
        GAIN: f"+11.00 (+{11 - margin:.2f} to +{11 + margin:.2f})",
        "seeds": "3",
    }
    latex = Path("report.tex").read_text()
    assert r"full & 76.00 $\pm$ 1.00 & 86.00 $\pm$ 1.00 & 81.00 $\pm$ 1.00 & +31.00" in latex
    assert latex.count(r"\begin{tabular}{lrrrrr}") == 1
    lines = long_rows()
    assert len(lines) == 14 and list(lines[0])[:3] == ["model", "dataset", "prompts"]
    assert [lines[2][key] for key in ("recipe", "llm", "seed")] == ["base", "hf:one", "1"]


def test_one_dataset_and_one_seed_keep_the_interval_of_eval():
    add("a", "x", 0.6, generated())
    assert methods()["base"][GAIN] == "+10.00 (+8.00 to +12.00)"


def test_a_method_that_lacks_a_dataset_has_no_mean():
    add("a", "x", 0.6, generated())
    add("b", "x", 0.7, generated())
    add("a", "y", 0.9, generated("full"))
    rows = methods()
    assert (rows["base"]["mean"], rows["full"]["mean"]) == ("65.00", "–")
    assert rows["full"][GAIN] == "+40.00 (+38.00 to +42.00) on 1 of 2 datasets"


@pytest.mark.parametrize(
    ("other", "name"),
    [
        (generated(seed=1, temperature=0.3), "base (temperature 0.3)"),
        (generated(seed=1, llm="hf:two"), "base (hf:two)"),
        (generated(seed=1, subject="the bird {}"), "base (y)"),
        (generated(seed=1) | {"questions": ["Why?"]}, "base (y)"),
        (generated(seed=1) | {"edited": True}, "base (edited)"),
        (generated(seed=0), "base (y)"),
    ],
)
def test_banks_that_differ_in_more_than_their_seed_are_not_averaged(other, name):
    add("a", "x", 0.6, generated())
    add("a", "y", 0.8, other)
    rows = methods()
    assert len(rows) == 3 and rows[name]["a"] == "80.00"


def test_other_images_weights_or_preprocessing_never_share_a_cell():
    add("a", "x", 0.6, generated())
    add("a", "x", 0.7, generated(seed=1), images_digest="relabelled")
    add("a", "x", 0.8, generated(seed=2), weights="abcdef12")
    rows, _ = tables()
    assert list(rows[0])[:4] == ["model", "method", "a (data a)", "a (data relabe)"]
    assert [list(row.values())[2:4] for row in rows[1::2]] == [["60.00", "70.00"], ["80.00", "–"]]
    assert rows[3]["model"] == "local-dir:tiny (weights abcdef)"
    for seed in (3, 4):
        add("b", "x", 0.1 * seed, generated(seed=seed), preprocessing=str(seed))
    assert [row["b"] for row in tables()[0] if row["b"] != "–"][1::2] == ["30.00", "40.00"]


def test_imported_banks_line_up_by_their_source_or_their_name():
    for dataset in ("pets", "wds/dtd"):
        short = dataset.removeprefix("wds/")
        add(
            dataset, f"{short}-gpt3", 0.6, {"recipe": "import:cupl", "source": f"{len(short)}.json"}
        )
        add(dataset, short[::-1], 0.7, {"recipe": "import:cupl", "source": f"mpvr_{short}.json"})
        add(dataset, f"own{len(short)}", 0.8)
    means = {name: row["mean"] for name, row in methods().items()}
    assert means == {"standard": "50.00", "gpt3": "60.00", "mpvr.json": "70.00"} | {
        "own3": "–",
        "own4": "–",
    }


def test_a_bank_is_never_taken_for_the_standard_templates():
    for dataset in "ab":
        add(dataset, f"{dataset}-standard", 0.7)
    means = {name: row["mean"] for name, row in methods().items()}
    assert means == {"standard": "50.00", "standard (bank)": "70.00"}


def test_a_refined_bank_is_named_for_its_parent_and_says_what_it_saw():
    for dataset, labels in (("a", 10), ("b", 37)):
        add(dataset, "x", 0.6, generated())
        origin = {"recipe": "refine", "parent": f"sha256:{dataset}x", "labelled": {"count": labels}}
        seen = {"labelled_images": labels, "unlabelled_images": 500}
        save_result("out", dataset, dataset * 2, 0.9, origin=origin, **seen)
    row = methods()["base, refined on images and labels"]
    assert row["mean"] == "90.00"
    assert "b: saw 37 labelled images and 500 unlabelled images" in row["note"]
    assert "saw 10 labelled images" in Path("report.tex").read_text()
    assert [long_rows()[1][f"{kind} images"] for kind in ("labelled", "unlabelled")] == [
        "10",
        "500",
    ]


def test_a_dataset_less_its_labelled_images_is_not_counted_twice():
    add("a", "x", 0.6, generated())
    add("b", "x", 0.8, generated())
    add("a", "few", 0.9, generated("full"), images_digest="fewer", images=90, left_out=10)
    rows, notes = tables()
    assert rows[1]["mean"] == "70.00" and rows[2]["a (90 images)"] == "90.00"
    assert rows[2]["note"] == "scored without 10 images whose labels a bank saw"
    assert "labelled images were left out: a (90 images)" in notes


def test_the_papers_figures_stand_beside_the_authors_sentences_only():
    add("wds/vtab/cifar100", "mine", 0.6, generated())
    assert len(methods()) == 2
    for dataset, file in (("wds/vtab/cifar100", "cifar100"), ("wds/vtab/dtd", "texture")):
        url = f"https://example.org/sarahpratt/CuPL/abc/full_prompts/{file}_prompts_full.json"
        add(dataset, file, 0.65, {"recipe": "import:cupl", "source": url})
    rows = methods()
    assert rows["CuPL full"]["mean"] == "65.00"
    quoted = rows["full, in the CuPL paper"]
    assert list(quoted.values())[:4] == ["ViT-L/14", "full, in the CuPL paper", "78.57", "61.70"]


def test_names_stay_text_in_the_tables():
    add("=zoo & 50%", "a|b_*c", 0.6)
    cupl("report out --output report.html")
    assert long_rows()[1]["dataset"].startswith("'=zoo & 50%")
    assert r"=zoo \& 50\%" in Path("report.tex").read_text()
    assert r"| a\|b\_\*c |" in Path("report.md").read_text()


def test_a_sweep_is_a_mean_over_seeds_with_the_other_settings_equal():
    for name, score, origin in [
        ("p", 0.6, generated(temperature=0.3)),
        ("p-seed1", 0.7, generated(temperature=0.3, seed=1)),
        ("q", 0.8, generated()),
        ("r", 0.9, generated("full")),
    ]:
        add("a", name, score, origin)
    write_sweeps(write_report(["out"], "report.html"), Path("plots"))
    lines = ["series,temperature,score", "base,0.3,65.0", "base,0.99,80.0", "full,0.99,90.0"]
    assert Path("plots/temperature.csv").read_text().splitlines() == lines
    assert page_data()["sweeps"]["temperature"]["base"] == [["0.3", 65], ["0.99", 80]]
