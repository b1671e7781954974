"""One parquet file, read a few rows at a time."""

import json
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from cupl_plugin import progress
from cupl_plugin.cache import content_key, remembered, stamp
from cupl_plugin.datasets.pictures import decode
from prompt_bank import CuplError

_BATCH_BYTES, _WINDOW_BYTES, _MOST_ROWS = 8 * 2**20, 128 * 2**20, 256


def _is_bytes(kind: Any) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _content(cell: Any) -> Any:
    return cell["bytes"] if cell.is_valid and pa.types.is_struct(cell.type) else cell


class ParquetFile:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with self._opened() as file:
            self.schema = file.schema_arrow
            self._groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        self.count = sum(group.num_rows for group in self._groups)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # With these, pyarrow reads a page at a time and not a whole row group.
            with pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).replace(str(self.path), self.name).split())
            raise CuplError(f"{self.name} is not a readable parquet file: {cause}") from None

    def holds_images(self, column: int) -> bool:
        kind = self.schema.types[column]
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
        return _is_bytes(kind)

    def is_plain(self, column: int) -> bool:
        return not (pa.types.is_nested(self.schema.types[column]) or self.holds_images(column))

    def class_names(self, column: str) -> list[str] | None:
        """The names of a `ClassLabel` column, as the `datasets` library records them."""
        with suppress(ValueError, LookupError, TypeError):
            features = json.loads(self.schema.metadata[b"huggingface"])["info"]["features"]
            return [str(name) for name in features[column]["names"]]
        return None

    def values(self, column: str) -> list[Any]:
        if column not in self.schema.names:
            raise CuplError(f"{self.name} has no column {column!r}, as the other files do")
        with self._opened() as file:
            return list(file.read([column], use_threads=False)[0].to_pylist())

    def group_of(self, row: int) -> tuple[int, int]:
        """The row group that holds a row, and the row that it starts with."""
        start = 0
        for number, group in enumerate(self._groups):
            if row < start + group.num_rows:
                return number, start
            start += group.num_rows
        return len(self._groups), start

    def batches(self, column: str, first_group: int = 0) -> Iterator[Any]:
        with self._opened() as file:
            for number, group in list(enumerate(self._groups))[first_group:]:
                rows = _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)
                size = min(max(1, rows), _MOST_ROWS)
                for batch in file.iter_batches(size, [number], [column], use_threads=False):
                    yield batch.column(0)

    def index(self, column: str) -> list[tuple[str | None, str | None]]:
        """Each image's content hash and recorded path, where it has them."""

        def described(cell: Any) -> tuple[str | None, str | None]:
            content = _content(cell)
            key = content_key(content.as_buffer()).hex() if content.is_valid else None
            path = cell.get("path") if cell.is_valid and pa.types.is_struct(cell.type) else None
            return key, None if path is None else path.as_py()

        def read() -> Any:
            rows: list[Any] = []
            with progress.bar(f"Reading {self.name}", self.count) as advance:
                for batch in self.batches(column):
                    rows += map(described, batch)
                    advance(len(batch))
            return rows

        return list(remembered(["parquet", stamp(self.path), column], read))


class Cursor:
    """Reads forwards, and keeps the last batches for threads that ask a little out of order."""

    def __init__(self, files: list[ParquetFile], column: str) -> None:
        self._files, self._column, self._lock = files, column, threading.Lock()
        self._window: deque[tuple[int, int, Any]] = deque()
        self._next: tuple[int, int] | None = None
        self._batches: Iterator[Any] = iter(())

    def _advance(self, file: int, row: int) -> None:
        group, start = self._files[file].group_of(row)
        place, self._next = self._next, None  # After an error, it starts afresh.
        if place and (file, start) <= place <= (file, row):
            start = place[1]
        else:
            self._batches = self._files[file].batches(self._column, group)
        while start <= row:
            batch = next(self._batches, None)
            if batch is None:
                raise OSError("the file changed while it was read")
            self._window.appendleft((file, start, batch))
            start += len(batch)
            while len(self._window) > 2 and (
                len(self._window) > 64 or sum(own[2].nbytes for own in self._window) > _WINDOW_BYTES
            ):
                self._window.pop()
        self._next = file, start

    def read(self, file: int, row: int) -> bytes:
        with self._lock:
            while True:
                for own, start, batch in self._window:
                    if own == file and start <= row < start + len(batch):
                        return bytes(_content(batch[row - start]).as_py())
                self._advance(file, row)


@dataclass(frozen=True, slots=True)
class Row:
    cursor: Cursor
    place: tuple[int, int]

    def __call__(self) -> Image.Image:
        return decode(self.cursor.read(*self.place))
