"""The report in Chromium, offline."""

import json
import os
import re
import shlex
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from helpers import bank_of, cupl, results, save_folder
from playwright.sync_api import expect, sync_playwright
from report_inputs import (
    CLASSES,
    MARKUP,
    STORED,
    ZOO,
    details_of,
    many_classes,
    save_result,
    save_shard,
    save_zoo,
    zoo_sentence,
)

import prompt_bank

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_dir):
    """Two datasets and two models. The bank `hot` was scored by a run of its own."""
    folder, tiny = tmp_path_factory.mktemp("project"), "--model local-dir:tiny"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CUPL_CACHE_DIR", str(folder / ".cache"))
        shutil.copytree(tiny_dir, "tiny")
        shutil.copytree(tiny_dir, "other")
        config = json.loads(Path("other/open_clip_config.json").read_text())
        config["model_cfg"]["quick_gelu"] = True
        Path("other/open_clip_config.json").write_text(json.dumps(config))
        save_zoo()
        save_folder(Path("park"), CLASSES[2:5], each=3)
        cupl(f"eval --dataset '{ZOO}' --bank cold.json tree.json --output out/a {tiny}")
        cupl(f"eval --dataset '{ZOO}' --bank hot.json --output out/b {tiny}")
        cupl(f"refine cold.json --images '{ZOO}' --output fit.json {tiny}")
        cupl(f"eval --dataset '{ZOO}' --bank fit.json --output out/b {tiny}")
        cupl(f"eval --dataset park --bank cold.json --output out/c {tiny} local-dir:other")
        cupl("report out --output report.html")
    return folder


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_context(offline=True, viewport=WIDE).new_page()
        page.trouble = trouble = []
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        yield page


@pytest.fixture
def show(tab):
    def opening_view(path):
        tab.set_viewport_size(WIDE)
        tab.goto(f"{Path(path).resolve().as_uri()}#")  # Loads it only if it is another file.
        tab.wait_for_selector("body[data-ready]")
        return tab

    tab.trouble.clear()
    yield opening_view
    assert tab.trouble == []


@pytest.fixture
def page(show, project):
    return show(project / "report.html")


def choose(page, ours, theirs):
    page.select_option("#ours", ours)
    page.select_option("#theirs", theirs)


def open_class(page, name):
    page.locator("#classes").get_by_role("button", name=name, exact=True).click()
    return page.locator("dialog")


def right(project, prompts):
    details = details_of(project / "out", prompts, ZOO)
    return details["labels"], details["labels"] == details["predictions"]


def test_it_opens_on_the_best_bank_and_explains_its_names(page, project):
    rows = results(project / "out/a") | results(project / "out/b")
    best = page.input_value("#ours")
    assert rows[best]["score"] == max(row["score"] for row in rows.values() if row["bank"])
    assert page.input_value("#theirs") == "standard"
    expect(page.locator("#rows tr:has(.best) a")).to_have_text(best)
    names = page.locator("#ours option").all_inner_texts()
    assert page.locator("#rows a").all_inner_texts() == names and set(names) == set(rows)
    terms = page.locator("#terms dt:visible")
    expect(terms).to_have_text(["standard", "+standard", "-flat", "weight", "fitted"])


def test_a_reload_and_back_give_the_same_view(page):
    page.select_option("#view", index=1)
    choose(page, "standard", "cold+standard")
    page.fill("#search", "o")
    open_class(page, "fox")
    view = page.input_value("#view")
    page.reload()
    expect(page.locator("dialog[open] h2")).to_have_text("fox")
    controls = [page.input_value(f"#{name}") for name in ("view", "ours", "theirs", "search")]
    assert controls == [view, "standard", "cold+standard", "o"]
    page.keyboard.press("Escape")
    page.select_option("#view", index=0)
    page.go_back()
    expect(page.locator("#view")).to_have_value(view)
    expect(page.locator("dialog")).to_be_hidden()
    page.go_back()
    expect(page.locator("dialog[open] h2")).to_have_text("fox")
    page.goto(page.url.partition("#")[0] + "#view=gone&ours=__proto__&class=length&sort=x")
    expect(page.locator("#theirs")).to_have_value("standard")


def test_every_section_follows_two_banks_of_separate_runs(page, project):
    choose(page, "hot", "cold")
    (labels, hot), (_, cold) = right(project, "hot"), right(project, "cold")
    difference = f"{100 * (hot.mean() - cold.mean()):+.2f}".replace("-", "−")
    expect(page.locator("#overall")).to_contain_text(f"Difference: {difference} (")
    expect(page.locator("#marks")).to_have_text("Filled: hot. Hollow: cold.")
    expect(page.locator("#curve-questions .legendtext")).to_have_text(["hot", "cold"])
    lost = np.bincount(labels, cold & ~hot)
    assert lost.max() > 0
    dialog = open_class(page, CLASSES[lost.argmax()])
    only = dialog.locator(".only", has_text="Only cold got right")
    expect(only.locator("img")).to_have_count(min(8, lost.max()))
    expect(only.locator("figcaption").first).to_contain_text("hot says")
    for name in ("hot", "cold"):
        expect(dialog).to_contain_text(zoo_sentence(name, CLASSES[lost.argmax()], 0))
    assert page.title() == "cupl report" and page.locator("img[src=x]").count() == 0


def test_the_tree_opens_and_a_level_names_its_rivals(page):
    choose(page, "standard", "tree")
    outer, inner = page.locator("#tree summary").all()
    expect(inner).to_be_hidden()
    expect(outer).to_contain_text(MARKUP)
    outer.click()
    inner.click()
    page.locator("#tree details details").get_by_role("button", name="cat").click()
    expect(page.locator("dialog h4").last).to_have_text("Level 2: written against dog")


def test_a_fitted_bank_says_that_its_vectors_score(page):
    choose(page, "fit", "cold")
    expect(page.locator("#note")).to_contain_text("fit: saw 60 unlabelled images")
    expect(page.locator("#curve-questions .legendtext")).to_have_text(["cold"])
    expect(open_class(page, "cat")).to_contain_text("its vector for the class scores")


def assert_legible(page):
    """Nothing lies beyond the window, and no name on the map covers another."""
    page.wait_for_function(
        """() => [...document.querySelectorAll("html, .fitting, .tall, .plot")]
                 .every(box => box.scrollWidth <= box.clientWidth + 1)"""
    )
    boxes = page.locator("#class-map .annotation-text").evaluate_all(
        "names => names.map(name => name.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 1
    for a, b in combinations(boxes, 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_a_narrowed_window_stays_legible(page):
    assert_legible(page)
    page.set_viewport_size(NARROW)
    assert_legible(page)
    expect(page.locator("#paper .cards").first).to_be_visible()
    expect(page.locator("#gains .xtick", has_text="<img")).to_have_text("<img src=x onerro…")


def test_a_search_that_finds_nothing_says_so(page):
    page.fill("#search", "CAT")
    expect(page.locator("#classes tbody td:first-child")).to_have_text(["cat"])
    page.select_option("#view", index=1)
    expect(page.locator("#found")).to_contain_text("No class here matches “CAT”")
    page.get_by_text("Clear the search").click()
    expect(page.locator("#classes tbody tr")).to_have_count(3)


def test_only_a_click_beside_the_dialog_closes_it(page):
    dialog = page.locator("dialog")
    page.locator("#classes tbody tr").first.dblclick(position={"x": 5, "y": 5})
    expect(dialog).to_be_visible()
    box, title = dialog.bounding_box(), dialog.locator("h2").bounding_box()
    for end in (box["x"] + 4, box["x"] - 20):
        page.mouse.move(title["x"] + 20, title["y"] + 10)
        page.mouse.down()
        page.mouse.move(end, title["y"] + 60)
        page.mouse.up()
        expect(dialog).to_be_visible()
    page.mouse.click(5, 5)
    expect(dialog).to_be_hidden()


def test_sweeps_and_two_models(page):
    expect(page.locator("#sweep-temperature .point")).to_have_count(2)
    expect(page.locator("#sweep-llm")).to_be_hidden()
    expect(page.locator("#sweep-model + ul li")).to_have_count(2)
    expect(page.locator("#paper h3")).to_have_text(["local-dir:tiny", "local-dir:other"])
    page.locator("#paper a").last.click()
    expect(page.locator("#rows h3")).to_contain_text("local-dir:other")


def test_a_command_from_the_page_gives_its_number(page, project, monkeypatch):
    choose(page, "hot+standard", "standard")
    entry = page.locator("#provenance > details").first
    words = shlex.split(entry.locator(".command").inner_text())
    monkeypatch.chdir(project)
    assert words[0] == "cupl"
    cupl(shlex.join(words[1:]))
    again = results(words[words.index("--output") + 1])["hot+standard"]
    expect(entry.locator("summary").first).to_have_text(f"hot+standard: {100 * again['score']:.2f}")


def test_without_images(show, project):
    cupl(f"report {project}/out --output bare.html --no_images --allow_stale")
    page = show("bare.html")
    choose(page, "hot", "cold")
    page.locator("#classes tbody tr").last.click()
    expect(page.locator("dialog")).to_contain_text("This report holds no thumbnails")
    expect(page.locator("img")).to_have_count(0)


def test_multi_label_results(show, tiny):
    save_shard(Path("tags"), ["cat", "dog", "emu"])
    prompt_bank.save(bank_of({name: [f"one {name}"] for name in ("cat", "dog", "emu")}), "b.json")
    cupl("eval --dataset wds/tags --dataset_root tags --bank b.json --output out", tiny)
    cupl("report out --output report.html")
    page = show("report.html")
    choose(page, "b", "standard")
    expect(page.locator("#overall")).to_contain_text(f"mAP: b {100 * results()['b']['score']:.2f}")
    expect(page.locator("#overall")).to_contain_text(re.compile(r"Difference: \S+ \(\S+ to"))
    expect(page.locator("#note")).to_contain_text("several labels")
    expect(page.locator("#analysis")).to_be_hidden()


def test_results_of_version_1_and_a_lone_row_without_details(show):
    save_result("lone", "lone", "standard", 0.5)
    cupl(f"report {STORED} lone --output report.html")
    page = show("report.html")
    expect(open_class(page, "cat")).to_contain_text("refined: saw 6 unlabelled images")
    page.keyboard.press("Escape")
    page.locator("#paper td[data-heading=lone] a").click()
    expect(page.locator("#overall")).to_contain_text("standard 50.00. Choose another row")
    expect(page.locator("#note")).to_contain_text("details folder of these results is missing")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUPL_CACHE_DIR", str(folder / ".cache"))
        many_classes(folder / "out", 1_000, each=20)
    cupl(f"report {folder}/out --output {folder}/report.html")
    return folder / "report.html"


def test_sorting_a_thousand_classes_returns_to_the_top_and_keeps_the_focus(show, large):
    page = show(large)
    expect(page.locator("#classes tbody tr")).to_have_count(1_000)
    heading, box = page.locator("#classes th button").first, page.locator(".tall:has(#classes)")
    heading.focus()
    for first in ("class 0 ", "class 999 "):
        box.evaluate("box => box.scrollTop = 5000")
        page.keyboard.press("Enter")
        expect(page.locator("#classes td").first).to_contain_text(first)
        expect(heading).to_be_focused()
        assert box.evaluate("box => box.scrollTop") == 0
    page.set_viewport_size(NARROW)
    assert_legible(page)


def test_cut_lists_say_so_and_add_up(show, large):
    def number(text):
        return int(text.replace(",", ""))

    page = show(large)
    text = page.inner_text("#disagreement")
    assert re.search(r"25 of [\d,]+ pairs", text)
    counts = page.locator("#pairs td:nth-child(3)").all_inner_texts()
    assert sum(map(number, counts)) == number(re.search(r"on ([\d,]+) images", text)[1])
    page.locator("#classes tbody tr").first.click()
    only = page.locator("dialog .only").first
    shown, total = re.search(r"(\d+) of (\d+) images", only.inner_text()).groups()
    assert only.locator("img").count() == int(shown) < int(total)
    errors = page.locator("dialog .confusions").last.inner_text()
    assert re.search(r"5 of \d+ classes", errors)
    parts = re.findall(r"\((\d+)\)", errors)
    assert sum(map(int, parts)) == int(re.search(r"took (\d+)", errors)[1])
