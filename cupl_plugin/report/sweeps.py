"""Scores along one setting, the others held equal: the CuPL paper's figures 4 and 5."""

from collections.abc import Iterable
from pathlib import Path

from cupl_plugin.evaluate.results import Result
from cupl_plugin.report.tables import as_csv
from prompt_bank import files

AXES = ("temperature", "llm", "model")
Series = dict[str, list[tuple[str, float]]]


def _settings(result: Result) -> dict[str, str]:
    origin = result.provenance or {}
    sampling = origin.get("settings", {})
    generated = origin.get("llm") and not origin.get("parent")
    settings = {"dataset": result.dataset_label, "model": result.model_label}
    if not generated:
        note = f" ({result.images_note})" if result.images_note else ""
        return settings | {"prompts": result.prompts + note}
    return settings | {
        "recipe": origin.get("recipe", ""),
        "llm": origin["llm"],
        "temperature": str(sampling.get("temperature")),
        "samples": f"{sampling.get('samples')} samples",
        "seed": f"seed {origin.get('seed')}",
    }


def sweep(results: Iterable[Result], axis: str) -> Series:
    """The points of each series. A series is named by what sets it apart from the others."""
    points = [(_settings(r), r.score) for r in results if r.prompts == (r.bank or r.prompts)]
    points = [(settings, score) for settings, score in points if axis in settings]
    series: Series = {}
    for settings, score in sorted(points, key=lambda point: point[0][axis]):
        telling = [
            value
            for key, value in settings.items()
            if key != axis and any(other.get(key, value) != value for other, _ in points)
        ]
        name = ", ".join(telling) or settings.get("recipe") or settings["prompts"]
        series.setdefault(name, []).append((settings[axis], round(100 * score, 2)))
    return series


def write_sweeps(results: list[Result], folder: Path) -> None:
    """A CSV for each setting, for `dvc plots`."""
    for axis in AXES:
        rows: list[tuple[object, ...]] = [
            (name, *point) for name, points in sweep(results, axis).items() for point in points
        ]
        # DVC refuses a plot without a point.
        files.write(
            folder / f"{axis}.csv", as_csv([("series", axis, "score"), *(rows or [("", "", "")])])
        )
