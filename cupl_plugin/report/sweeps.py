"""Scores along one setting, the others held equal: the CuPL paper's figures 4 and 5."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from cupl_plugin.evaluate.results import Result
from cupl_plugin.report.labels import Labels
from cupl_plugin.report.methods import Row, grouped, key, rows_of, telling
from prompt_bank import files, outputs
from prompt_bank.tables import as_csv

AXES = ("temperature", "llm", "model")
SWEEP_FILES = tuple(f"{axis}.csv" for axis in AXES)
Series = dict[str, list[tuple[str, float]]]


def sweep(rows: Sequence[Row], labels: Labels, axis: str) -> Series:
    """The points of each series, as means over seeds. A series is named by what sets it apart."""
    points = []
    for result, traits, _ in rows:
        held = traits | {"dataset": labels.column(result), "model": labels.model(result)}
        if axis in held and result.kind not in ("flat", "pooled"):
            points.append((held.pop(axis), held, result))
    groups = grouped(points, lambda point: key(point[1])).values()
    everything = [own[0][1] for own in groups]
    series: Series = {}
    for own in groups:
        held = own[0][1]
        namesakes = [other for other in everything if other["recipe"] == held["recipe"]]
        words = [held["recipe"], *telling(held, namesakes, ["dataset", "model"])]
        words += [held[k] for k in ("dataset", "model") if len({o.get(k) for o in everything}) > 1]
        seen = next((f" ({r.images_note})" for *_, r in own if r.images_note), "")
        at = grouped(own, lambda point: point[0])
        series[", ".join(words) + seen] = [
            (x, round(100 * fmean(result.score for *_, result in at[x]), 2)) for x in sorted(at)
        ]
    return series


def sweep_targets(folder: Path) -> dict[Path, outputs.Objection]:
    return {folder / f"{axis}.csv": outputs.opens_with(f"series,{axis},score\n") for axis in AXES}


def write_sweeps(results: Sequence[Result], folder: Path) -> None:
    """A CSV for each setting, for `dvc plots`."""
    rows, labels = rows_of(results), Labels(results)
    for axis, name in zip(AXES, SWEEP_FILES, strict=True):
        lines: list[tuple[object, ...]] = [
            (own, *point) for own, points in sweep(rows, labels, axis).items() for point in points
        ]
        # DVC refuses a plot without a point.
        files.write(folder / name, as_csv([("series", axis, "score"), *(lines or [("", "", "")])]))
