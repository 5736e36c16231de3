"""The features for large inputs, through the command line and the page: `python -m scripts.benchmark.front_ends`.

Each is timed once at a usual size and once at ten times that, by the clock. A command's time includes its start.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Page

from playground.checkpoint import POCKET
from scripts.benchmark import inputs
from scripts.browser import chromium
from tests import reference
from tests.serving import program


def _open(page: Page, file: Path) -> None:
    page.get_by_role("button", name="Open", exact=True).click()
    page.get_by_role("dialog").wait_for()
    page.set_input_files("#open-file", file)
    page.get_by_role("dialog").wait_for(state="hidden")


def _list(page: Page, file: Path, _: int) -> None:
    _open(page, file)
    page.get_by_text("with a warning or an error.").wait_for()


def _parse(page: Page, file: Path, _: int) -> None:
    _open(page, file)
    page.locator("#answer p").first.wait_for()


def _mend(page: Page, file: Path, size: int) -> None:
    _list(page, file, size)
    page.get_by_role("button", name="Mend…").click()
    page.get_by_role("button", name="Download the mended set").wait_for()


def _why(page: Page, file: Path, _: int) -> None:
    _open(page, file)
    page.locator("#ask-why").click()
    page.locator("#parts li").first.wait_for()
    page.get_by_test_id("stop").wait_for(state="hidden")


def _experiment(page: Page, file: Path, size: int) -> None:
    _open(page, file)
    for name in ("Compare", "Experiment"):
        page.get_by_role("button", name=name, exact=True).click()
    page.get_by_label("Samples", exact=True).fill(str(size))
    with page.expect_response("**/page/updates"):
        page.get_by_role("button", name="Run the experiment").click()
    page.get_by_test_id("stop").wait_for(state="hidden")


def _attach(page: Page, file: Path, _: int) -> None:
    page.locator("summary", has_text="Attach").click()
    page.get_by_role("button", name="Image or video…").click()
    page.set_input_files("#image-file", file)
    page.locator(".strip li").first.wait_for()


class Case(NamedTuple):
    make: Callable[[random.Random, int], str | bytes]
    size: int
    command: str
    in_page: Callable[[Page, Path, int], None]
    runs_a_model: bool = False


CASES = {
    "Attach and preview 6 s of video": Case(inputs.video, 6, "render with-video.json --model {model}", _attach),
    "Check a log of 5 MB": Case(inputs.log, 4_990_000, "check input --model {model}", _list),
    "Parse a stream of 7,000 events (1 MB)": Case(inputs.stream, 7_000, "parse input", _parse),
    "Check 100 recorded steps": Case(inputs.recording, 100, "check input --model {model}", _list),
    "Fix 200 rows": Case(inputs.faulty_rows, 200, "fix input -o out.jsonl --model {model}", _mend),
    "Why, on 10 sentences": Case(inputs.answered_sums, 10, "why input --model {model}", _why, True),
    "An experiment of 100 runs": Case(
        inputs.question, 100, "run input --samples {size} --model {model}", _experiment, True
    ),
}


def _command_seconds(command: list[str], folder: Path) -> float:
    began = time.perf_counter()
    code = "from playground.cli import main; exit(main())"
    done = subprocess.run([sys.executable, "-c", code, *command], cwd=folder, capture_output=True, check=False)
    if done.returncode > 1 or not done.stdout:
        raise AssertionError(done.stderr.decode())
    return time.perf_counter() - began


def main() -> None:
    gemma = str(reference.folder())
    with (
        tempfile.TemporaryDirectory() as name,
        chromium() as browser,
        program("--model", gemma) as gemma_url,
        program("--model", POCKET) as pocket_url,
    ):
        file = Path(name, "input")
        with_video = [{"role": "user", "content": [{"type": "video", "path": file.name}]}]
        file.with_name("with-video.json").write_text(json.dumps(with_video))
        print("| What | Command | Ten times | Page | Ten times |\n|---|---|---|---|---|")
        for what, case in CASES.items():
            model, url = (POCKET, pocket_url) if case.runs_a_model else (gemma, gemma_url)
            commands, pages = [], []
            for size in (case.size, 10 * case.size):
                made = case.make(random.Random(f"{what} {size}"), size)
                file.write_bytes(made.encode() if isinstance(made, str) else made)
                command = [word.format(model=model, size=size) for word in case.command.split()]
                commands.append(_command_seconds(command, file.parent))
                with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
                    context.set_default_timeout(45_000)
                    page = context.new_page()
                    page.goto(url)
                    page.wait_for_selector(".token")
                    began = time.perf_counter()
                    case.in_page(page, file, size)
                    pages.append(time.perf_counter() - began)
            print(f"| {what} | {' | '.join(f'{each:.1f} s' for each in commands + pages)} |", flush=True)


if __name__ == "__main__":
    main()
