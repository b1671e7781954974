import csv
import os
import shutil
from pathlib import Path

import pytest
from helpers import bank_of, cupl, refused, save_folder
from playwright.sync_api import expect, sync_playwright

import prompt_bank
from prompt_bank.bank import Group, LevelRule

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> &amp;'
CLASSES = ["<img src=x onerror=alert(1)>", "cat", "dog", "emu", "fox", "gnu"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def report(tiny):
    save_folder(Path("=zoo & 50%"), CLASSES, each=8)
    for name, temperature in (("cold", 0.3), ("hot", 0.9)):
        texts = {c: [f"{c} {name} {n} {MARKUP}" for n in range(4)] for c in CLASSES}
        origin = {"llm": MARKUP, "recipe": "base", "settings": {"temperature": temperature}}
        bank = bank_of(texts, provenance=origin)
        for n, sentence in enumerate(s for entry in bank.classes for s in entry.sentences):
            sentence.question = f"question {n % 2}"
        prompt_bank.save(bank, f"{name}.json")
    bank.hierarchy, bank.tree = LevelRule(), [Group(depth=1, classes=CLASSES, summary=MARKUP)]
    prompt_bank.save(bank.model_copy(update={"provenance": prompt_bank.Provenance()}), "tree.json")
    cupl("eval --dataset '=zoo & 50%' --bank cold.json hot.json tree.json --output out", tiny)
    shutil.rmtree("=zoo & 50%")  # The report needs only the results.
    cupl("report out --output report.html")
    return Path("report.html").resolve()


def test_names_stay_text_in_the_tables(report):
    rows = list(csv.DictReader(Path("report.csv").read_text().splitlines()))
    assert len(rows) == 8 and rows[0]["prompts"] == "standard"
    assert rows[1]["dataset"].startswith("'=zoo & 50%")
    gain = float(rows[1]["score"]) - float(rows[0]["score"])
    assert float(rows[1]["difference"]) == pytest.approx(gain, abs=0.011)
    assert r"=zoo \& 50\%" in Path("report.tex").read_text()
    assert r"=zoo \& 50%" in Path("report.md").read_text()


def test_the_report_replaces_no_other_file(report):
    Path("notes.md").write_text("my notes")
    assert "would replace notes.md" in refused("report out --output notes.html")
    Path("empty").mkdir()
    assert "no results" in refused("report empty --output report.html")


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
def test_the_report_in_a_browser_without_a_network(report):
    cupl("report out --output bare.html --no_images")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, trouble = browser.new_context(offline=True).new_page(), []
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        names = page.locator("#classes tbody td:first-child")

        def thumbnails(path):
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            found = 0
            for name in names.all():
                name.click()
                found += page.locator("dialog figure img").count()
                page.keyboard.press("Escape")
            return found

        assert thumbnails(report.with_name("bare.html")) == 0 < thumbnails(report)
        for plot in ("gains", "class-map", "sentence-map", "curve-questions", "sweep-temperature"):
            expect(page.locator(f"#{plot} svg").first).to_be_visible()
        for expected in (CLASSES, CLASSES[::-1]):
            page.locator("#classes th").first.click()
            expect(names).to_have_text(expected)
        page.fill("#search", "CA")
        expect(names).to_have_text(["cat"])
        names.click()
        expect(page.locator("dialog")).to_contain_text(f"cat cold 0 {MARKUP}")
        page.keyboard.press("Escape")
        page.select_option("#ours", "tree")
        page.select_option("#theirs", "hot")
        expect(page.locator("#tree")).to_contain_text(MARKUP)
        assert page.title() == "cupl report" and page.locator("img[src=x]").count() == 0
        assert trouble == []
