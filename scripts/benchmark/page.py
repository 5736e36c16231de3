"""The page in Chromium, beside stock Gradio apps and beside the engine alone."""

import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from playwright.sync_api import Browser, Locator, Page, expect

from playground.api import experiment
from scripts.benchmark import samples
from scripts.browser import chromium
from tests import reference
from tests.serving import program

Result = tuple[str, str, float, float]
Messages = list[dict[str, Any]]

HERE = Path(__file__).parent
STOCK = {"command": (sys.executable, HERE / "stock.py"), "GRADIO_ANALYTICS_ENABLED": "False"}
PRESSES = 11
REPLY_TOKENS = 100
PATIENCE = 600_000
_USER_TEXT = "[aria-label='User text']"


def measure() -> Iterator[Result]:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        yield _start(browser)
        yield from _typing(browser, Path(folder) / "chat.json")
        yield from _pocket(browser)


def measure_runs(model: Path) -> Iterator[Result]:
    """Seconds a token, by the server's own clock. The long reply's start is given, to save generating it."""
    question = samples.chat(random.Random(0), 2000, 1)
    starts = {"": "", ", 4,000 tokens into a reply": samples.prose(random.Random(1), 4000)}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        alone = [pool.submit(_alone, model, question, start).result() for start in starts.values()]
    with chromium() as browser, program("--model", model) as url, _opened(browser, url) as page:
        page.get_by_role("button", name="New").click()
        page.get_by_test_id("composer").fill(question[0]["content"])
        page.get_by_role("button", name="+ begin the reply").click()
        for (name, start), (seconds, text) in zip(starts.items(), alone, strict=True):
            page.locator("summary", has_text="Sampling").click()
            for label, value in [("Seed", 1), ("Length in tokens", REPLY_TOKENS)]:
                page.get_by_label(label, exact=True).fill(str(value))
            page.keyboard.press("Escape")
            page.get_by_label("Start of the reply").fill(start)
            with page.expect_response("**/page/updates"):
                (page.get_by_text("Regenerate") if start else page.get_by_test_id("run")).click()
            page.get_by_test_id("stop").wait_for(state="hidden")
            expect(page.get_by_label("Model text")).to_have_value(text)
            [speed] = re.findall(r"([\d.]+) tokens/s", page.locator("#figures").inner_text())
            yield f"One token through the page{name}", "the engine alone", 1 / float(speed), seconds
        [server] = (each for each in psutil.Process().children() if "--port" in each.cmdline())
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
        print(f"Peak memory of the server: {int(peak[0]) * 1024 / 1e9:.1f} GB", file=sys.stderr)


def _alone(model: Path, question: Messages, start: str) -> tuple[float, str]:
    running = experiment(question, model=str(model), seed=1, max_tokens=REPLY_TOKENS).only_turn()
    assert running
    running.options = replace(running.options, opening=running.checkpoint.vocabulary.ids(start))
    list(running)
    return 1 / (running.rounds[0].tokens_per_second or 0), running.replies[0].content


@contextmanager
def _opened(browser: Browser, url: str, *, is_stock: bool = False) -> Iterator[Page]:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        if is_stock:  # It asks for fonts from elsewhere, and must not be timed waiting for them.
            context.route(re.compile(r"^https://"), lambda route: route.abort())
        page = context.new_page()
        page.goto(url, wait_until="commit")
        yield page


def _start(browser: Browser) -> Result:
    def until(selector: str, *arguments: object, **options: Any) -> float:
        began = time.perf_counter()
        with program(*arguments, **options) as url, _opened(browser, url, is_stock=options == STOCK) as page:
            page.wait_for_selector(selector)
            return time.perf_counter() - began

    pairs = [(until(".token", "--model", reference.folder()), until("textarea", **STOCK)) for _ in range(3)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return "Start to a usable page", "a one-line Gradio app", ours, theirs


def _presses(box: Locator, stream: Locator, count: int) -> float:
    """The median, after one press that warms up."""
    page, seconds = box.page, []
    box.evaluate("box => { box.focus(); box.setSelectionRange(1e9, 1e9) }")
    for _ in range(count + 1):
        stream.evaluate((HERE / "key_press.js").read_text())
        page.keyboard.type("^")
        seconds.append(page.evaluate("painted"))
        page.wait_for_timeout(150)  # A brisk typist
    return float(median(seconds[1:]))


def _typing(browser: Browser, file: Path) -> Iterator[Result]:
    def ours(url: str, messages: Messages, index: int) -> tuple[float, float]:
        with _opened(browser, url) as page:
            page.get_by_role("button", name="Open").click()
            page.set_input_files("#open-file", file)
            expect(page.locator(_USER_TEXT).last).to_have_value(_ending(messages[-1]["content"]), timeout=PATIENCE)
            page.wait_for_selector("#stream:not(.pending)")
            box = page.locator(_USER_TEXT).nth(index)
            seconds = _presses(box, page.locator("#tokens"), PRESSES)
            frame = page.locator("#tokens").evaluate((HERE / "scroll.js").read_text())
            edited = [each.copy() for each in messages]
            edited[index]["content"] += "^" * (PRESSES + 1)
            page.get_by_role("button", name="IDs", exact=True).click()
            ids = reference.apply({"messages": edited})
            if json.loads(page.locator("#flat").text_content() or "") != ids:
                raise AssertionError("The page shows other IDs than transformers gives.")
            return seconds, frame

    def stock(messages: Messages, presses: int) -> float:
        with program(reference.folder(), file, **STOCK) as url, _opened(browser, url, is_stock=True) as page:
            page.wait_for_selector("#stream .token")
            return _presses(page.locator("#text textarea"), page.locator("#stream"), presses)

    def chat(tokens: int, count: int) -> Messages:
        file.write_text(json.dumps(samples.chat(random.Random(tokens), tokens, count)).replace("^", ""))
        messages: Messages = json.loads(file.read_text())
        return messages

    with program("--model", reference.folder()) as url:
        short = chat(1000, 5)
        small, _ = ours(url, short, -1)
        yield "Key press to paint, 1K tokens", "gr.HighlightedText", small, stock(short, PRESSES)
        long = chat(32_000, 41)
        yield "Key press to paint, 32K", "gr.HighlightedText", ours(url, long, -1)[0], stock(long, 3)
        long = chat(256_000, 201)
        for index, which in ((0, "first"), (-1, "last")):
            seconds, frame = ours(url, long, index)
            yield f"Key press to paint, 256K, {which} message", "our own at 1K", seconds, small
        yield "A frame while scrolling 256K, 95th percentile", "60 frames a second", frame, 1 / 60
        seconds, _ = ours(url, chat(256_000, 1), 0)
        yield "Key press to paint, 256K in one message", "our own at 1K", seconds, small


def _ending(text: str) -> re.Pattern[str]:
    """The box of a very long text holds only its end."""
    return re.compile(re.escape(text[-40:]) + "$")


def _pocket(browser: Browser) -> Iterator[Result]:
    """A person types a question into a playground that has just started, and runs it."""
    with program("--model", "pocket") as url, _opened(browser, url) as page:
        page.wait_for_selector(".token")
        page.get_by_role("button", name="New").click()
        composer, tokens = page.get_by_test_id("composer"), page.locator("#tokens")
        composer.press_sequentially("What is 12 + 30? Think.", delay=200)
        page.locator("#figures").evaluate((HERE / "run.js").read_text())
        page.get_by_test_id("run").click()
        yield "First Run on the pocket model, to the end of its reply", "the aim", page.evaluate("ended"), 1
        page.get_by_test_id("stop").wait_for(state="hidden")
        alone = _presses(composer, tokens, PRESSES)
        for count in (50, 500):
            page.evaluate((HERE / "versions.js").read_text(), count)
            expect(page.locator(".versions")).to_contain_text(str(count))
            yield (
                f"Key press to paint, beside {count} versions",
                "one version",
                _presses(composer, tokens, PRESSES),
                alone,
            )
