"""The same images in every form that cupl reads, and servers for them."""

import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from helpers import cupl

from cupl_plugin.datasets import DatasetSpec, open_dataset

COMMIT = "c" * 40


def opened(name, **spec):
    return open_dataset(DatasetSpec(str(name), **spec))


def counted(line):
    return {row["name"]: row["images"] for row in json.loads(cupl(f"classes {line} --json"))}


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def rows_of(folder):
    return [(path, path.parent.name) for path in sorted(Path(folder).glob("*/*.png"))]


def save_parquet(path, rows, names=None, label="label", more=None, **options):
    """As the `datasets` library writes (file, label) rows; `names` makes a ClassLabel."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    images = [{"bytes": file.read_bytes(), "path": file.name} for file, _ in rows]
    labels = [names.index(own) if names and own in names else own for _, own in rows]
    features = {"image": {"_type": "Image"}, label: {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = pa.table({"image": images, label: labels, **(more or {})}, metadata=metadata)
    pq.write_table(table, path, **options)
    return path


def save_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


class _Handler(BaseHTTPRequestHandler):
    """Serves a folder both plainly and as the Hub's repository `lab/animals`."""

    def log_message(self, *_):
        pass

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        headers |= {"Content_Length": len(body), "X_Repo_Commit": COMMIT}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        state, path = self.server.state, unquote(urlsplit(self.path).path)
        state.asked.append((self.command, path, self.headers["Authorization"]))
        if state.failures and state.failing in path:
            state.failures -= 1
            return self._send(503)
        if state.token and self.headers["Authorization"] != f"Bearer {state.token}":
            return self._send(401, X_Error_Code="GatedRepo")
        if path == "/api/datasets/lab/animals/revision/main":
            found = [p.relative_to(state.folder) for p in state.folder.rglob("*") if p.is_file()]
            info = {"id": "lab/animals", "siblings": [{"rfilename": str(p)} for p in found]}
            return self._send(200, json.dumps(info).encode())
        if path.startswith("/api/"):
            return self._send(404, X_Error_Code="RepoNotFound")
        file = state.folder / path.removeprefix("/datasets/lab/animals/resolve/main")[1:]
        if not file.is_file():
            return self._send(404, X_Error_Code="EntryNotFound")
        self._send(200, file.read_bytes(), ETag=hashlib.sha256(file.read_bytes()).hexdigest())

    do_HEAD = do_GET  # noqa: N815


@contextmanager
def serving(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.state = SimpleNamespace(
            folder=Path(folder).resolve(), url=url, asked=[], failures=0, failing="", token=None
        )
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        # The library reads these once, when it is imported.
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path(".hub").resolve()))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.state
        finally:
            server.shutdown()
