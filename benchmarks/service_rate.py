"""Time `cupl generate` against a server on loopback that takes 200 ms, then from the cache."""

import asyncio
import json
import tempfile
import threading
from pathlib import Path

from timing import run

CONCURRENCY, DELAY = 64, 0.2
delay = DELAY


async def serve(reader, writer):
    while head := await reader.readline():
        head += await reader.readuntil(b"\r\n\r\n")
        size = int(head.lower().split(b"content-length:")[1].split()[0])
        seed = json.loads(await reader.readexactly(size))["seed"]
        await asyncio.sleep(delay)
        text = f"Sure! It is a small round thing with {seed} red spots on top. It also has a tail."
        body = json.dumps({"choices": [{"message": {"content": text}}]}).encode()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    writer.close()


loop = asyncio.new_event_loop()
server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
threading.Thread(target=loop.run_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"

with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)

    def generate(classes, *more):
        (work / "classes.txt").write_text("".join(f"thing {n}\n" for n in range(classes)))
        flags = ["--classes", work / "classes.txt", "--recipe", "full", "--llm", "openai:any"]
        flags += ["--base_url", url, "--concurrency", CONCURRENCY, "--output", work / "bank.json"]
        return run("cupl", "generate", *flags, *more, cache=work)["seconds"]

    seconds, ideal = generate(100), 5000 * DELAY / CONCURRENCY
    print(f"5,000 requests: {seconds:.1f} s with start-up, {ideal / seconds:.0%} of the ideal rate")
    delay = 0
    print(f"45,000 more with no delay: {generate(1000):.1f} s")
    print(f"50,000 sentences from the cache: {generate(1000, '--offline'):.1f} s")
