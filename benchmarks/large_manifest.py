"""How long a manifest of 500,000 rows takes to open: python benchmarks/large_manifest.py SCRATCH"""

import argparse
import io
import os
import tempfile
from pathlib import Path

from PIL import Image
from timing import run

_LINKS_A_FILE = 50_000


def write_manifest(folder: Path, rows: int, classes: int) -> Path:
    """Each row has a file of its own; they are hard links, to spare the disk."""
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "png")
    for number in range(classes):
        (folder / "images" / str(number)).mkdir(parents=True)
    lines = ["image,label,split"]
    for row in range(rows):
        if row % _LINKS_A_FILE == 0:
            (original := folder / f"original{row}").write_bytes(picture.getvalue())
        name = f"images/{row % classes}/{row}.png"
        os.link(original, folder / name)
        lines.append(f"{name},bird of kind {row % classes}x,test")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", help="A folder for temporary files.")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--classes", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        manifest = str(write_manifest(Path(folder), arguments.rows, arguments.classes))
        images = (
            "from cupl_plugin.datasets import DatasetSpec, open_dataset;"
            f"open_dataset(DatasetSpec({manifest!r})).load_images()"
        )
        commands = {
            "cupl classes, which finds every file": ["cupl", "classes", manifest],
            "open, and draw 1,000 as --limit does": [
                "python",
                "-c",
                f"{images}.sample(1000, 0).digest",
            ],
            "open, and hash every file": ["python", "-c", f"{images}.digest"],
            "the same again": ["python", "-c", f"{images}.digest"],
        }
        for name, words in commands.items():
            took = run(*words, cache=Path(folder, "cache"))
            print(
                f"{name}: {took['seconds']:.1f} s, {took['cpu']:.1f} s of CPU, {took['gb']:.2f} GB"
            )


if __name__ == "__main__":
    main()
