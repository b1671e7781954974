"""The memory that scoring 5 GB of parquet takes: python benchmarks/large_parquet.py SCRATCH

Further arguments, such as --model, go to `cupl eval`.
"""

import argparse
import io
import json
import multiprocessing
import tempfile
from pathlib import Path

from timing import run

_SIDE = 600
_NAMES = ["otter", "heron", "fox", "swift", "pike"]


def write_parquet(path: Path, rows: int, group_rows: int) -> None:
    """Noise, which no compression shrinks, with the classes shuffled."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    random = np.random.default_rng(0)

    def chunk(start: int, count: int) -> pa.Table:
        images = []
        for row in range(start, start + count):
            noise = Image.frombytes("RGB", (_SIDE, _SIDE), random.bytes(3 * _SIDE**2))
            noise.save(data := io.BytesIO(), "bmp")
            images.append({"bytes": data.getvalue(), "path": f"{row}.bmp"})
        features = {"info": {"features": {"label": {"names": _NAMES, "_type": "ClassLabel"}}}}
        columns = {"image": images, "label": random.integers(len(_NAMES), size=count)}
        return pa.table(columns, metadata={"huggingface": json.dumps(features)})

    with pq.ParquetWriter(path, chunk(0, 1).schema) as writer:
        for first in range(0, rows, group_rows):
            end = min(rows, first + group_rows)
            parts = [chunk(start, min(1000, end - start)) for start in range(first, end, 1000)]
            writer.write_table(pa.concat_tables(parts), group_rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", help="A folder for temporary files.")
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--group_rows", type=int, default=100, help="100 is as `datasets` writes.")
    arguments, more = parser.parse_known_args()
    rows = int(arguments.gigabytes * 1e9 / (3 * _SIDE**2)) + 1
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        path = Path(folder, "test.parquet")
        # Apart, since a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(
            target=write_parquet, args=(path, rows, arguments.group_rows)
        )
        writer.start()
        writer.join()
        words = ["eval", "--dataset", path, "--output", f"{folder}/results", *more]
        took = run("cupl", *words, cache=Path(folder, "cache"))
        (result,) = Path(folder, "results").glob("*_standard.json")
        print(
            f"{path.stat().st_size / 1e9:.2f} GB, {arguments.group_rows:,} rows a group: "
            f"{json.loads(result.read_text())['images']:,} of {rows:,} images scored, "
            f"peak {took['gb']:.2f} GB, {took['cpu']:.0f} s of CPU"
        )


if __name__ == "__main__":
    main()
