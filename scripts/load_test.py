"""Visitors type and run at once on the pocket model, on loopback: python -m scripts.load_test"""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

import psutil

from scripts.client import Tab, card, desk
from tests.serving import program

SECONDS_PER_KEY = 0.25
FLAT_BYTES = 25_000_000  # The most that memory may grow after the first quarter of the time


class Visitor:
    def __init__(self, url: str, number: int) -> None:
        self.tab, self.rng = Tab(url), random.Random(number)
        self.question = f"What is {10 + number} + {self.rng.randint(10, 59)}?"
        first = desk()
        self.tab.call("stream", desk=first)
        self.system = first["system"]["key"]  # As from the page, a card travels once.
        self.expected = self.ask()  # While nobody else is there
        self.keys: list[float] = []
        self.runs: list[float] = []

    def ask(self) -> str:
        *_, last = self.tab.run(desk(card(self.question), think="on", settings={"temperature": 0}))
        if last["reply"]["error"]:
            raise AssertionError(last["reply"]["error"])
        return f"{last['reply']['thought']} {last['reply']['html']}"

    def stay(self, until: float) -> None:
        time.sleep(self.rng.uniform(0, 5))
        while time.monotonic() < until:
            for length in range(1, len(self.question) + 1):
                typed, began = self.question[:length], time.monotonic()
                draft = card(typed)
                shown = self.tab.call("stream", desk=desk(system=self.system, draft=draft), text=True)["text"]
                self.keys.append(time.monotonic() - began)
                if f"user\n{typed.strip()}<turn|>" not in shown:
                    raise AssertionError(f"Typed {typed!r}, and saw {shown!r}.")
                self.tab.call("review", desk=desk(system=self.system, draft=draft["key"]))
                time.sleep(self.rng.expovariate(1 / SECONDS_PER_KEY))
            began = time.monotonic()
            if (reply := self.ask()) != self.expected:
                raise AssertionError(f"Expected {self.expected!r}, and got {reply!r}.")
            self.runs.append(time.monotonic() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=120)
    arguments = parser.parse_args()
    with program("--model", "pocket", PLAYGROUND_PUBLIC="1") as url, ThreadPoolExecutor(arguments.visitors) as pool:
        [server] = psutil.Process().children()
        visitors = [Visitor(url, number) for number in range(arguments.visitors)]
        stays = [pool.submit(each.stay, time.monotonic() + arguments.seconds) for each in visitors]
        memory = []
        for _ in range(4):
            time.sleep(arguments.seconds / 4)
            memory.append(server.memory_info().rss)
        for stay in stays:
            stay.result()
    keys, runs = [t for each in visitors for t in each.keys], [t for each in visitors for t in each.runs]
    for name, times in (("key presses", keys), ("runs, with their wait", runs)):
        print(
            f"{len(times):,} {name}: median {median(times):.3f} s, 95th percentile {quantiles(times, n=20)[-1]:.3f} s"
        )
    print("Memory after each quarter:", ", ".join(f"{each / 1e6:.0f} MB" for each in memory))
    if memory[-1] - memory[0] > FLAT_BYTES:
        raise AssertionError("Memory is not flat.")


if __name__ == "__main__":
    main()
