"""Banks, their differences and their published versions, as lines to print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prompt_bank import Bank
    from prompt_bank.lint import Finding
    from prompt_bank.registry import Release
    from prompt_bank.scores import Score

_MOST_SHOWN = 20


def _counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _some(names: Sequence[object]) -> str:
    more = len(names) - _MOST_SHOWN
    return ", ".join(map(str, names[:_MOST_SHOWN])) + f" and {more:,} more" * (more > 0)


def fields(summary: dict[str, Any]) -> list[str]:
    from prompt_bank.diff import flattened

    head = {key: value for key, value in summary.items() if key not in ("tree", "provenance")}
    flat = flattened(head | summary["provenance"])
    width = max(map(len, flat))
    return [
        f"{'' if number else key:{width}}  {item}"
        for key, value in flat.items()
        for number, item in enumerate(value if isinstance(value, list) else [value])
    ]


def merged(bank: "Bank") -> list[str]:
    found = {kind: bank.provenance.settings[kind] for kind in ("replaced", "added")}
    return [f"{kind}: {_some(n)}" for kind, n in found.items() if n and isinstance(n, list)]


def findings(found: Sequence["Finding"]) -> list[str]:
    lines = []
    for kind, count in Counter(finding.kind for finding in found).items():
        lines.append(f"{kind}: {count:,}" + " (--json lists all)" * (count > _MOST_SHOWN))
        lines += [
            f"  {name}" + f": {text!r}" * (text is not None) + f" ({nearer})" * bool(nearer)
            for _, name, text, nearer in [f for f in found if f.kind == kind][:_MOST_SHOWN]
        ]
    return lines or ["Nothing found."]


def findings_as_json(found: Sequence["Finding"]) -> dict[str, Any]:
    listed = [
        {"kind": kind, "class": name, "text": text} | ({"nearer": nearer} if nearer else {})
        for kind, name, text, nearer in found
    ]
    return {"counts": Counter(finding.kind for finding in found), "findings": listed}


def change_summary(changes: dict[str, Any]) -> list[str]:
    if changes["same_digest"]:
        return ["Same digest: the two score alike."]
    summary, lines = changes["summary"], []
    for what in ("classes", "sentences"):
        was, now = summary[what]
        counts = (f"{summary[f'{what}_{how}']:,} {how}" for how in ("added", "removed", "changed"))
        lines.append(f"{what}: {was:,} -> {now:,} ({', '.join(counts)})")
    was, now = (" and ".join(models) or "no model" for models in summary["fitted_to"])
    lines += [f"fitted to: {was} -> {now}"] * (was != now)
    if moved := summary["vectors_moved"]:
        lines.append(f"vectors: {moved:,} turned, by {summary['mean_degrees']:g}° on average")
    return lines


def _sentence_changes(entry: dict[str, Any]) -> list[str]:
    own = [f"  - {text}" for text in entry["removed"]] + [f"  + {t}" for t in entry["added"]]
    for change in entry["changed"]:
        moved = [key for key in ("level", "weight") if change[key][0] != change[key][1]]
        how = ", ".join(f"{key} {change[key][0]:g} -> {change[key][1]:g}" for key in moved)
        own.append(f"  ~ {change['text']} ({how})")
    return [entry["class"], *(own or ["  the same sentences in another order"])]


def change_details(changes: dict[str, Any]) -> list[str]:
    lines = [
        f"tree: {len(was)} -> {len(now)} groups" if key == "tree" else f"{key}: {was!r} -> {now!r}"
        for key, (was, now) in changes["settings"].items()
    ]
    lines += [f"+ class {name}" for name in changes["classes_added"]]
    lines += [f"- class {name}" for name in changes["classes_removed"]]
    lines += ["the classes are in another order"] * changes["classes_reordered"]
    lines += [line for entry in changes["sentences"] for line in _sentence_changes(entry)]
    turns = sorted(changes["vectors"], key=lambda turn: -turn["degrees"])
    lines += [f"{t['class']}: turned {t['degrees']:g}° ({t['model']})" for t in turns[:_MOST_SHOWN]]
    return lines + [f"and {len(turns) - _MOST_SHOWN:,} smaller turns"] * (len(turns) > _MOST_SHOWN)


def score_cells(score: "Score") -> list[str]:
    """The score, its gain, the dataset and the model."""
    metric = "" if score.metric == "acc1" else f" ({score.metric})"
    gain = "" if score.gain is None else f"{100 * score.gain:+.2f}"
    language = "" if score.language == "en" else f", {score.language}"
    precision = "" if score.precision == "fp32" else f" ({score.precision})"
    return [
        f"{100 * score.score:.2f}{metric}",
        gain,
        f"{score.dataset} ({score.split}{language}, {_counted(score.images, 'image')})",
        f"{score.model} {score.pretrained}".strip() + precision,
    ]


def caveats(score: "Score") -> list[str]:
    """What must stand beside a score."""
    seen = []
    if score.labelled_images:
        seen.append(_counted(score.labelled_images, "labelled image"))
    if score.unlabelled_images:
        here = f", {score.scored_images_seen:,} of them scored" * bool(score.scored_images_seen)
        seen.append(_counted(score.unlabelled_images, "unlabelled image") + here)
    dropped = f"scored without {_counted(score.dropped_classes, 'class', 'classes')} of the bank"
    return [f"saw {' and '.join(seen)}"] * bool(seen) + [dropped] * bool(score.dropped_classes)


def standing(release: "Release") -> list[str]:
    return ["withdrawn"] if release.withdrawn else [f"#{stage}" for stage in release.stages]


def published(release: "Release") -> list[str]:
    facts = [release.tag, release.date, f"commit {release.commit[:12]}", *standing(release)]
    lines = [", ".join(filter(None, facts)) + f": {release.note}" * bool(release.note)]
    for score in release.scores:
        value, gain, dataset, model = score_cells(score)
        over = f" ({gain} over standard)" * bool(gain)
        line = f"  {score.prompts}: {value}{over} on {dataset} with {model}"
        lines.append("; ".join([line, *caveats(score)]))
    return lines
