"""An OpenAI-compatible server on loopback, whose behaviour a test scripts."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def prompt_of(body):
    return body.get("prompt") or body["messages"][-1]["content"]


def says(text, finish="stop", tokens=9, **fields):
    choice = {"message": {"content": text}, "text": text, "finish_reason": finish, **fields}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 20, "completion_tokens": tokens}}


def fails(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def describes(body, path=None):
    words = "".join(c for c in prompt_of(body) if c.isalnum() or c == " ")
    return says(f"Reply {body.get('seed')} to {words}. Then more.")


class FakeService(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = f"--llm openai:fake --base_url {self.url}"
        self.answer = describes  # Gives a status, a body and perhaps headers.
        self.bodies, self.keys, self.headers = [], set(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Killed clients drop their connections."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.keys.add(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        status, answer, *headers = self.server.answer(body, self.path)
        data = json.dumps(answer).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            for header in ({"Retry-After": "0.01"} | dict(*headers)).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
