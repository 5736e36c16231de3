"""Visitors type and run at once on the pocket model, on loopback: python -m scripts.load_test [--abuse]"""

import argparse
import io
import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from statistics import median, quantiles

import psutil
from PIL import Image

from scripts.client import Tab, card, desk
from tests.serving import program

SECONDS_PER_KEY = 0.25
BYTES_PER_KEY = 5000  # Memory may grow by this much, since sessions keep each typed card until they are full.
MOST_BYTES, SLOWEST_KEY_SECONDS = 2_000_000_000, 0.1  # The second is for the 95th percentile.


class Visitor:
    def __init__(self, url: str, number: int) -> None:
        self.tab, self.rng = Tab(url), random.Random(number)
        # Two in turn, since the rerun of a single one would be drafted whole from its last reply
        questions = [f"What is {first + number} + {self.rng.randint(10, 59)}?" for first in (10, 41)]
        first = desk()
        self.tab.call("stream", desk=first)
        self.system = first["system"]["key"]  # As from the page, a card travels once.
        self.expected = {each: self.ask(each) for each in questions}  # While nobody else is there
        self.keys: list[float] = []
        self.runs: list[float] = []

    def ask(self, question: str) -> str:
        *_, last = self.tab.run(desk(card(question), think="on", settings={"temperature": 0}))
        if last["reply"]["error"]:
            raise AssertionError(last["reply"]["error"])
        return f"{last['reply']['thought']} {last['reply']['html']}"

    def stay(self, until: float) -> None:
        time.sleep(self.rng.uniform(0, 5))
        for question, expected in cycle(self.expected.items()):
            if time.monotonic() >= until:
                return
            for length in range(1, len(question) + 1):
                typed, began = question[:length], time.monotonic()
                draft = card(typed)
                shown = self.tab.call("stream", desk=desk(system=self.system, draft=draft), text=True)["text"]
                self.keys.append(time.monotonic() - began)
                if f"user\n{typed.strip()}<turn|>" not in shown:
                    raise AssertionError(f"Typed {typed!r}, and saw {shown!r}.")
                self.tab.call("review", desk=desk(system=self.system, draft=draft["key"]))
                time.sleep(self.rng.expovariate(1 / SECONDS_PER_KEY))
            began = time.monotonic()
            if (reply := self.ask(question)) != expected:
                raise AssertionError(f"Expected {expected!r}, and got {reply!r}.")
            self.runs.append(time.monotonic() - began)


def queue_many_runs(tab: Tab) -> None:
    """Forty runs from one tab, all of them followed."""
    with ExitStack() as streams:
        for _ in range(40):
            if job := _start(tab, "Count."):
                streams.enter_context(tab.http.stream("POST", "page/updates", json={"job": job}))


def leave_a_run(tab: Tab) -> None:
    """A run whose client goes away at the first update."""
    if job := _start(tab, "Count."):
        next(tab.follow(job), None)


def start_large_jobs(tab: Tab) -> None:
    """Jobs that each hold megabytes, from ever new tabs, which nobody follows."""
    _start(tab, "Hi", raw="x" * 10_000_000)


def _start(tab: Tab, text: str, **fields: str) -> str | None:
    started = tab.post("start", kind="reply", desk=desk(card(text), settings={"temperature": 5}, **fields))
    return started.json().get("job") if started.is_success else None


def send_a_slow_schema(tab: Tab) -> None:
    """A pattern that backtracks for hours."""
    schema = {"type": "object", "properties": {"title": {"type": "string", "pattern": r"^(\w+\s?)*$"}}}
    call = {"function": {"name": "book", "arguments": {"title": f"{'word ' * 8}{random.getrandbits(99)}!"}}}
    messages = [{"role": "user", "content": "Book it"}, {"role": "assistant", "tool_calls": [call]}]
    file = {"messages": messages, "tools": [{"type": "function", "function": {"name": "book", "parameters": schema}}]}
    tab.call("review", desk=tab.http.post(f"page/open?tab={tab.name}", content=json.dumps(file)).json()["desk"])


def large_pictures() -> Callable[[Tab], None]:
    """Small files that decode to just under and far over a visitor's limit."""
    files = [io.BytesIO(), io.BytesIO()]
    for file, side in zip(files, (8_300, 15_700), strict=True):
        Image.new("1", (side, side)).save(file, "PNG", transparency=0)

    def send(tab: Tab) -> None:
        for file in files:
            tab.http.post(f"page/attach?tab={tab.name}&name=a.png", content=file.getvalue())

    return send


def repeat(abuse: Callable[[Tab], None], url: str, until: float) -> None:
    while time.monotonic() < until:
        abuse(Tab(url))
        time.sleep(0.5)


def resident_bytes(server: psutil.Process) -> int:
    """The memory of the server and of its workers."""
    total = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # A worker is ended when it overruns its time.
            total += process.memory_info().rss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--abuse", action="store_true", help="add visitors who try to stop everybody else")
    arguments = parser.parse_args()
    abuses: list[Callable[[Tab], None]] = []
    if arguments.abuse:
        abuses = [queue_many_runs, leave_a_run, start_large_jobs, send_a_slow_schema, large_pictures()]
    threads = arguments.visitors + len(abuses)
    with program("--model", "pocket", PLAYGROUND_PUBLIC="1") as url, ThreadPoolExecutor(threads) as pool:
        [server] = psutil.Process().children()
        visitors = [Visitor(url, number) for number in range(arguments.visitors)]
        until = time.monotonic() + arguments.seconds
        stays = [pool.submit(each.stay, until) for each in visitors]
        stays += [pool.submit(repeat, each, url, until) for each in abuses]
        samples = []
        for _ in range(400):
            time.sleep(arguments.seconds / 400)
            samples.append(resident_bytes(server))
        memory = samples[99::100]
        for stay in stays:
            stay.result()
    keys, runs = [t for each in visitors for t in each.keys], [t for each in visitors for t in each.runs]
    for name, times in (("key presses", keys), ("runs, with their wait", runs)):
        print(
            f"{len(times):,} {name}: median {median(times):.3f} s, 95th percentile {quantiles(times, n=20)[-1]:.3f} s"
        )
    print("Memory after each quarter:", ", ".join(f"{each / 1e6:.0f} MB" for each in memory))
    print(f"Memory at most: {max(samples) / 1e6:.0f} MB")
    if max(samples) > MOST_BYTES or quantiles(keys, n=20)[-1] > SLOWEST_KEY_SECONDS:
        raise AssertionError("The server took too much memory, or key presses took too long.")
    if not abuses and memory[-1] - memory[0] > BYTES_PER_KEY * len(keys) * 3 / 4:
        raise AssertionError("After the first quarter, memory grew by more than the typed cards explain.")


if __name__ == "__main__":
    main()
