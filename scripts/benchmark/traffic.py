"""What recording costs an application, on loopback: python -m scripts.benchmark.traffic

A conversation grows to 100,000 tokens. Each step goes straight to a server that answers at once, and then through the
playground, while that checks the steps before it.
"""

import argparse
import json
import random
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median, quantiles
from urllib.parse import urlsplit

import psutil

from scripts.client import Json, Tab
from tests import reference
from tests.serving import ROOT, program

TOKENS = 100_000
REPLY = json.dumps({"choices": [{"message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Length: {len(REPLY)}\r\n\r\n{REPLY}".encode())

    def log_message(self, *_: object) -> None:
        pass


def first_byte_seconds(address: str, body: bytes) -> float:
    connection, began = HTTPConnection(address), time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    response.read(1)
    seconds = time.perf_counter() - began
    response.read()
    connection.close()
    return seconds


def megabytes() -> float:
    """The memory of the playground and its worker."""
    return sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps, rng = parser.parse_args().steps, random.Random(0)
    words = [
        word for page in sorted((ROOT / "docs").glob("*.md")) for word in page.read_text().split() if word.isalpha()
    ]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    direct = f"127.0.0.1:{server.server_port}"
    with program("--model", reference.folder(), "--server", direct) as url:
        tab, idle, peak = Tab(url), megabytes(), 0.0
        messages: list[Json] = []
        added: list[float] = []
        began = time.monotonic()
        for number in range(steps):
            messages.append({"role": "user", "content": " ".join(rng.choices(words, k=TOKENS // steps - 12))})
            body = json.dumps({"model": "m", "messages": messages}).encode()
            added.append(first_byte_seconds(urlsplit(url).netloc, body) - first_byte_seconds(direct, body))
            messages.append({"role": "assistant", "content": "Noted."})
            while tab.call("traffic", after=steps)["pending"] > 3:  # A real model is slower than the checks.
                time.sleep(0.02)
            peak = max(peak, megabytes()) if number % 20 == 0 else peak
        while tab.call("traffic", after=steps)["pending"]:
            time.sleep(1)
            peak = max(peak, megabytes())
        seconds, began = time.monotonic() - began, time.monotonic()
        last = tab.call("traffic", after=max(steps - 200, 0))["steps"][-1]
        listing = time.monotonic() - began
        tab.call("step", number=1)  # It has not had to make room.
        if last["number"] != steps:
            raise AssertionError(f"Steps are missing: {tab.call('traffic', after=steps)['problems']}")
    for name, times in (("first", added[: steps // 10]), ("last", added[-steps // 10 :])):
        spread = f"median {median(times) * 1e3:.1f} ms, 95th percentile {quantiles(times, n=20)[-1] * 1e3:.1f} ms"
        print(f"Added to the first byte, in the {name} tenth of the steps: {spread}")
    print(f"{last['number']:,} steps of up to {last['tokens']:,} tokens were checked in {seconds:.0f} s.")
    print(f"Memory: {idle:.0f} MB before, and {peak:.0f} MB at most. Listing 200 steps took {listing * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
