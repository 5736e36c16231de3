"""Everything that has no peer, at a usual size and at ten times that: `python -m scripts.benchmark.growth [WORD]`.

With a word, only the cases that have it in their name are run.
"""

import gc
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from playground import api, training
from playground.checkpoint import POCKET
from playground.checks import check, compare
from playground.conversation import Conversation, Message
from playground.conversation.media import attach
from playground.exports import EXPORTS
from playground.prompt import Prompt, render
from playground.reading import read, rows
from scripts.benchmark import inputs, samples
from tests import conversations, media, reference

Work = Callable[[], object]


def measure(word: str = "") -> Iterator[tuple[str, float, float]]:
    """What was timed, and its seconds of CPU time at the usual size and at ten times that."""
    for what, (case, size) in CASES.items():
        if word not in what:
            continue
        seconds = []
        for scale in (0.1, 1, 10):  # The first only pays for imports.
            work = case(random.Random(f"{what} {scale}"), max(round(size * scale), 1))
            gc.freeze()  # Or one sweep of all that is imported would land in one of the sizes.
            start = time.process_time()
            work()
            seconds.append(time.process_time() - start)
            gc.unfreeze()
        yield what, seconds[1], seconds[2]


def _checking(*messages: dict[str, Any], **switches: Any) -> Work:
    return partial(check, Conversation.model_validate({"messages": messages} | switches), reference.checkpoint())


def _saying(text: str) -> Work:
    return _checking({"role": "user", "content": text})


def _prompt(messages: list[Any]) -> Prompt:
    return render(Conversation(messages=messages), reference.checkpoint())


def _opening(rng: random.Random, tokens: int) -> Work:
    return partial(read, json.dumps(samples.chat(rng, tokens, tokens // 160)).encode())


def _comparing(rng: random.Random, tokens: int) -> Work:
    messages = samples.chat(rng, tokens, tokens // 160)
    edited = [each | {"content": each["content"].replace(" the ", " a ", 1)} for each in messages]
    return partial(compare, _prompt(messages), _prompt(edited))


def _exporting(rng: random.Random, tokens: int) -> Work:
    prompt = _prompt(samples.chat(rng, tokens, tokens // 160))
    return lambda: [(export.write(prompt), export.caveat(prompt)) for export in EXPORTS.values()]


def _attaching(files: list[bytes]) -> None:
    parts = [part for file in files for part in attach(file, "file")]
    check(Conversation(messages=[Message(role="user", content=[*parts])]), reference.checkpoint())
    for part in parts:
        reference.checkpoint().media[part.type].preview(part)


def _photo(rng: random.Random, pixels: int) -> Work:
    width = round((pixels * 4 / 3) ** 0.5)
    image = Image.frombytes("RGB", (200, 150), rng.randbytes(90_000)).resize((width, pixels // width))
    return partial(_attaching, [media.saved(image, "JPEG")])


def _clips(rng: random.Random, count: int) -> Work:
    sounds = [media.tone(480_000 + rng.randrange(9_999), 48_000) for _ in range(count)]
    return partial(_attaching, [media.recorded(sound, 48_000) for sound in sounds])


def _tools(rng: random.Random, count: int) -> Work:
    return _checking({"role": "user"}, tools=[conversations.tool(rng, f"tool_{n}") for n in range(count)])


def _call(rng: random.Random, count: int) -> Work:
    items = [{"id": number, "text": samples.prose(rng, 10)} for number in range(count)]
    calls = [{"function": {"name": "save", "arguments": {"items": items}}}]
    return _checking({"role": "user"}, {"role": "assistant", "tool_calls": calls})


def _agent(rng: random.Random, count: int) -> Work:
    steps: list[dict[str, Any]] = []
    for number in range(count):
        call = {"id": str(number), "function": {"name": "read", "arguments": {"page": number}}}
        result = {"role": "tool", "tool_call_id": str(number), "content": samples.prose(rng, 100)}
        steps += [{"role": "assistant", "tool_calls": [call]}, result]
    return _checking({"role": "user"}, *steps)


def _chinese(rng: random.Random, size: int) -> Work:
    return _saying("".join(chr(0x4E00 + rng.randrange(3_000)) + "。\n" * (n % 80 == 0) for n in range(size)))


def _code(rng: random.Random, size: int) -> Work:
    return _saying(json.dumps([conversations.schema(rng) for _ in range(size)], indent=4))


def _video(rng: random.Random, seconds: int) -> Work:
    return partial(_attaching, [inputs.video(rng, seconds)])


def _checking_file(make: Callable[[random.Random, int], str], rng: random.Random, size: int) -> Work:
    return partial(api.check, make(rng, size), model=str(reference.folder()))


def _stream(rng: random.Random, count: int) -> Work:
    return partial(api.parse, inputs.stream(rng, count))


def _fixing(rng: random.Random, count: int) -> Work:
    """In one process, whose time is counted."""
    text = inputs.faulty_rows(rng, count)

    def work() -> None:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "fixed.jsonl")
            training.fix_rows(rows(text, kind="dataset"), reference.checkpoint(), output, training.FixOptions())

    return work


def _why(rng: random.Random, count: int) -> Work:
    return partial(api.why, inputs.answered_sums(rng, count), model=POCKET)


def _experiment(rng: random.Random, count: int) -> Work:
    return partial(api.run, inputs.question(rng, count), model=POCKET, samples=count, seed=1, temperature=1)


CASES: dict[str, tuple[Callable[[random.Random, int], Work], int]] = {
    "Open a file of 32K tokens": (_opening, 32_000),
    "Compare two prompts of 32K, with a change in every message": (_comparing, 32_000),
    "Write every export of 32K": (_exporting, 32_000),
    "Attach and preview a photo of 4.8 megapixels": (_photo, 4_800_000),
    "Attach and preview 10 clips of 10 s": (_clips, 10),
    "Check 100 tools": (_tools, 100),
    "Check a call with 300 items": (_call, 300),
    "Check a turn of 100 tool rounds": (_agent, 100),
    "Check 32,000 characters of Chinese": (_chinese, 32_000),
    "Check 500 objects of indented JSON": (_code, 500),
    "Check one line of 32K": (lambda rng, size: _saying(samples.prose(rng, size).replace("\n", " ")), 32_000),
    "Check 100,000 characters without a space": (lambda rng, size: _saying(rng.randbytes(size // 2).hex()), 100_000),
    "Attach and preview 6 s of video": (_video, 6),
    "Check a log of 5 MB": (partial(_checking_file, inputs.log), 4_990_000),
    "Parse a stream of 7,000 events (1 MB)": (_stream, 7_000),
    "Check 100 recorded steps": (partial(_checking_file, inputs.recording), 100),
    "Fix 200 rows": (_fixing, 200),
    "Why, on 10 sentences": (_why, 10),
    "An experiment of 100 runs": (_experiment, 100),
}

if __name__ == "__main__":
    for what, usual, large in measure(*sys.argv[1:2]):
        print(f"{what}: {usual * 1000:,.0f} ms, and {large * 1000:,.0f} ms at ten times that", flush=True)
