"""`cupl report`: one page, with its data, script and plotting library inside it."""

import base64
import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from cupl_plugin.evaluate.results import Result, comparisons, read_results
from cupl_plugin.report import analysis, sweeps, tables
from prompt_bank import CuplError, files

_PAGE = Path(__file__).with_name("page")
THUMBNAIL_BYTES = 7_000_000  # Keeps the file small enough to mail.


def _keep_thumbnails(views: list[dict[str, Any]], budget: int) -> None:
    """Within the budget, keep those of the classes that changed most."""
    ranked = []
    for view in views:
        for shown in view["sets"]:
            for example in shown.get("examples", []):
                label = example["label"]
                change = shown["right"][label] - view["sets"][0]["right"][label]
                ranked.append((abs(change) / view["sizes"][label], shown, example))
            shown["examples"] = []
    for _, shown, example in sorted(ranked, key=lambda entry: -entry[0]):
        budget -= len(example["jpeg"])
        if budget >= 0:
            shown["examples"].append(example)


def write_report(
    folders: Sequence[files.AnyPath], output: files.AnyPath, images: bool = True
) -> list[Result]:
    """Write the page, and its table as `.md`, `.csv` and `.tex` beside it."""
    page = Path(output)
    if page.suffix.lower() not in (".html", ".htm"):
        raise CuplError(f"the report's name must end in .html, unlike {output}")
    found = read_results(folders)
    paths = {id(result): path for path, result in found}
    results = [result for _, result in found]
    rows = tables.rows_of(results)
    texts = {
        ".md": tables.as_markdown(rows),
        ".csv": tables.as_csv([tables.HEADINGS, *rows]),
        ".tex": tables.as_latex(rows),
    }
    for suffix, text in texts.items():
        path = page.with_suffix(suffix)
        if path.exists() and path.read_bytes()[:25] != text.encode()[:25]:
            raise CuplError(f"the report's table would replace {path}: choose another --output")

    groups = [[(paths[id(result)], result) for result in group] for group in comparisons(results)]
    views = [analysis.describe(group) for group in groups]
    _keep_thumbnails(views, THUMBNAIL_BYTES if images else 0)
    data = {
        "views": views,
        "sweeps": {axis: sweeps.sweep(results, axis) for axis in sweeps.AXES},
        "tables": texts,
    }
    # Packed, the data is a third of the size, and no text in it can end the script that holds it.
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_PAGE), autoescape=True)
    html = environment.get_template("report.html").render(
        data=base64.b64encode(packed).decode(), plotly=get_plotlyjs()
    )
    files.write(page, html)
    for suffix, text in texts.items():
        files.write(page.with_suffix(suffix), text)
    return results
