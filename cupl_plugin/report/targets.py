"""The files of a report, and how to tell them from a user's own."""

import hashlib
import re
from pathlib import Path

from prompt_bank import CuplError, files, outputs

FIRST_HEADINGS = ["model", "dataset", "prompts", "metric", "score", "difference", "low", "high"]
FIRST_HEADINGS += ["beyond noise", "note"]
HEADINGS = [*FIRST_HEADINGS, "recipe", "llm", "seed", "method", "baseline"]
HEADINGS += ["labelled images", "unlabelled images", "dropped classes", "run", "bank digest"]
_SEAL = "Written by cupl report"
_COMMENTS = {".md": "\n<!-- {} -->\n", ".tex": "% {}\n"}
# The tables of cupl 0.1 carry no seal.
_UNSEALED = {
    ".md": re.escape(f"| {' | '.join(FIRST_HEADINGS)} |\n") + r"(\|.*\|\n)+",
    ".tex": re.escape(f"\\begin{{tabular}}{{llllrrrrll}}\n\\hline\n{' & '.join(FIRST_HEADINGS)}")
    + r"((.* \\\\|\\hline)\n)+\\end\{tabular\}\n",
}


def _seal(text: str, suffix: str) -> str:
    return _COMMENTS[suffix].format(f"{_SEAL}, {hashlib.sha256(text.encode()).hexdigest()[:8]}")


def sealed(text: str, suffix: str) -> str:
    """The table with a closing comment that holds its checksum, so that an edit shows."""
    return text + _seal(text, suffix)


def _unless_untouched(path: Path) -> str | None:
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(files.MAX_BYTES)
    table = text[: -len(_seal("", path.suffix))]
    if text == sealed(table, path.suffix) or re.fullmatch(_UNSEALED[path.suffix], text):
        return None
    return "was edited by hand" if _SEAL in text else outputs.NOT_OURS


def report_targets(output: files.AnyPath) -> dict[Path, outputs.Objection]:
    """The page and the tables beside it, each with the test of whether it may be replaced."""
    page = Path(output)
    if page.suffix.lower() not in (".html", ".htm"):
        raise CuplError(f"the report's name must end in .html, unlike {output}")
    headers = (",".join(headings) + "\n" for headings in (HEADINGS, FIRST_HEADINGS))
    return {
        page: outputs.opens_with("<title>cupl report</title>", within=500),
        page.with_suffix(".md"): _unless_untouched,
        page.with_suffix(".csv"): outputs.opens_with(*headers),
        page.with_suffix(".tex"): _unless_untouched,
    }
