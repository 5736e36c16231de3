"""Fuzz one of the project's parsers with atheris: `python -m scripts.fuzz TARGET [libFuzzer's options]`.

A target may refuse its input with a PlaygroundError. Any other error, a broken promise or a hang is a find: its input
is saved under .cache/fuzz, and giving that file in place of the options replays it.
"""

import base64
import csv
import gzip
import io
import json
import random
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import atheris
import pyarrow
from pyarrow import parquet
from pydantic import ValidationError

with atheris.instrument_imports(include=["playground"]):
    from playground import checks, syntax
    from playground.checkpoint import POCKET, load
    from playground.conversation import save
    from playground.errors import PlaygroundError
    from playground.reading import read, rows
    from playground.ui import link_lists, links
    from playground.ui.loading import state_of

ROOT = Path(__file__).parent.parent
DEFAULTS = ["-max_total_time=600", "-timeout=10", "-max_len=4096", "-rss_limit_mb=4096", "-print_final_stats=1"]
STARTS = [syntax.State(), syntax.State(role="model"), syntax.State(role="model", in_thought=True)]
ODD_VALUES: list[Any] = [None, True, 0, -1, 1.5, 10**30, "", " ", "[]", "{}", "\ud800", "data:,", [], {}, [[]], [{}]]
SAMPLES = ROOT / "tests" / "reading" / "samples"
DIALECTS = [
    {"conversations": [{"from": "human", "value": "Hi"}, {"from": "function_call", "value": '{"name": "f"}'}]},
    {
        "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}],
        "chat_template_kwargs": {"enable_thinking": True},
        "temperature": 1,
    },
    {"prompt": [{"role": "user", "content": "Hi"}], "completion": [{"role": "assistant", "content": "Yes"}]},
    {"input_ids": [2, 105], "labels": [-100, 105]},
]


def grammar(data: bytes) -> None:
    text, start = data.decode(errors="replace"), STARTS[len(data) % len(STARTS)]
    pieces = syntax.split(text)
    stream = syntax.read(pieces, start)
    assert [node.start for node in stream.nodes] + [len(text)] == [0] + [node.end for node in stream.nodes]
    assert all(problem.raw == text[problem.start : problem.end] for problem in stream.problems)
    reader, step = syntax.ReplyReader(start), 1 + len(data) % 17
    for position in range(0, len(text), step):
        reader.feed_text(text[position : position + step])
    reply = reader.finish()
    assert reply == syntax.read_reply(pieces, start), "The reading depends on how the text was split."
    json.dumps(reply.repaired().tool_calls, allow_nan=False)


def importers(data: bytes) -> None:
    with suppress(PlaygroundError):
        for row in rows(data):
            with suppress(PlaygroundError):
                opened = row.open()
                saved = save(opened.document).encode()
                checks.check(opened.document, load(POCKET), opened=opened)
                _again(saved)


def replies(data: bytes) -> None:
    """As `parse` reads it, and then as `check` does."""
    with suppress(PlaygroundError):
        read(data, kind="reply").parsed_reply()
    importers(data)


def _again(saved: bytes) -> None:
    try:
        read(saved)
    except PlaygroundError as error:
        raise AssertionError("A saved file does not open.") from error


def link(data: bytes) -> None:
    """The input is tried as the fragment, and as what it holds, since a mutation hardly ever survives zlib."""
    for fragment in (data.decode(errors="replace"), base64.urlsafe_b64encode(zlib.compress(data)).decode()):
        with suppress(PlaygroundError):
            desk, model = links.read(fragment)
            links.write(desk, model)
            with suppress(ValidationError):  # The page explains these, as it does for a form that is half filled in.
                desk.opened(desk.document(load(POCKET)))


def _cases(name: str) -> list[Any]:
    return [json.loads(line)["input"] for line in (ROOT / "tests" / name).read_bytes().splitlines()]


def _raw_replies() -> list[bytes]:
    prompts = [case.get("prompt") for case in _cases("checks/prompts.jsonl")]
    return [text.encode() for text in [*_cases("syntax/replies.jsonl"), *prompts] if isinstance(text, str)]


def _files() -> list[bytes]:
    cases = [json.dumps(case) for case in [*_cases("checks/prompts.jsonl"), *DIALECTS]]
    prompt = "<bos><|turn>user\nHi<turn|>\n"
    shapes = [f"{cases[0]}\n{cases[1]}", f"[{cases[0]},\n{cases[1]}]", f"```json\n{cases[0]}\n```", f"-d '{cases[0]}'"]
    shapes += [f"-d $'{cases[0]}'", f"options: {json.loads(cases[0])!r}"]
    texts = [*cases, *shapes, prompt, f"prompt: {prompt!r}", "tensor([[2, 105]])", *_cases("reading/pasted.jsonl")]
    return [text.encode() for text in texts] + _samples("*/*.json")


def _samples(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(SAMPLES.glob(pattern))]


def _responses() -> list[bytes]:
    """Each sample, and the events of each stream as a JSON list, whose values can be mutated."""
    samples = _samples("replies/*")
    streams = [re.findall(rb"(?m)^(?:data: )?(\{.*\})$", sample) for sample in samples]
    return samples + [b"[" + b",".join([*each[:3], *each[-5:]]) + b"]" for each in streams if each]


def _logs() -> list[bytes]:
    """A few lines at a time, since a whole log is longer than an input may be."""
    logs = [log.splitlines(keepends=True) for log in [*_samples("logs/*"), *_application_logs()]]
    return [b"".join(lines[start : start + 8]) for lines in logs for start in range(0, len(lines), 6)]


def _application_logs() -> Iterator[bytes]:
    """A tool round with a failure in it, as text, as printed objects and as JSON Lines."""
    question = {"role": "user", "content": "Hi"}
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]}
    request, chunk = {"model": "g", "messages": [question]}, {"id": "a", "choices": [{"delta": {"content": "Yes"}}]}
    records = [request, {"choices": [{"message": call}]}, {"error": "gone"}, request, chunk, chunk, question, call]
    yield "\n".join(f"2026-12-30 10:00:01 INFO agent: {json.dumps(each)}" for each in records).encode()
    yield "\n".join(f"got: {each!r}" for each in records).encode()
    yield "\n".join(json.dumps({"level": "info", "payload": each}) for each in records).encode()


def _code() -> list[bytes]:
    commands = [b"curl localhost/v1/messages \\\n -d '" + body + b"'" for body in _samples("requests/*.json")]
    programs = _samples("requests/*.txt") + _samples("*/*printed*")
    return commands + programs + [b"See:\n```\n" + each + b"\n```" for each in programs]


def _tables() -> list[bytes]:
    """Training sets as spreadsheets save them, compressed, and as Parquet."""
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": 'Say "yes",\nor no.'}]
    records = [{"messages": json.dumps(chat)}, {"question": "Café?", "answer": "1,5"}, {"text": "<bos>Hi", "id": "1"}]
    files = [gzip.compress(f"{json.dumps({'messages': chat})}\n".encode() * 2)]
    for record, separator, encoding in product(records, ",;\t", ("utf-8-sig", "utf-16", "cp1252")):
        csv.writer(text := io.StringIO(), delimiter=separator).writerows([record, record.values(), record.values()])
        files.append(text.getvalue().encode(encoding))
    for row in [*records, {"messages": chat}]:
        parquet.write_table(pyarrow.Table.from_pylist([row] * 2), file := io.BytesIO(), compression="none")
        files.append(file.getvalue())
    return files


def _links() -> list[bytes]:
    fragments = []
    for file in _files():
        with suppress(PlaygroundError):
            fragments.append(links.write(state_of(read(file)), links.MadeWith(name=POCKET))[0])
    return [fragments[0].encode(), *(zlib.decompress(base64.urlsafe_b64decode(each + "==")) for each in fragments)]


def link_list(data: bytes) -> None:
    """A list of links is refused, or can be sent to the page."""
    with suppress(PlaygroundError):
        if found := link_lists.find(data):
            found.model_dump_json()


def _link_lists() -> list[bytes]:
    url = "http://localhost/#met=10&c=" + "a" * 40
    texts = [
        f'Name,Link\r\n"Ä,\n""B""",{url}\r\nC,',
        f"A\t{url}\t{url}",
        f"A: <{url}>\n\n{url}",
        f"{url[:34]}\n{url[34:]}a",
    ]
    return [text.encode(encoding) for text, encoding in product(texts, ("utf-8", "utf-16", "cp1252"))]


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every container in JSON data, once with each of its keys or indexes."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _mutated(data: bytes, size: int, rng: random.Random, seeds: list[bytes]) -> bytes:
    """Changing bytes mostly breaks JSON at once, so most mutations swap one of its values."""
    with suppress(ValueError, IndexError, RecursionError):
        if rng.random() < 0.7:
            value = json.loads(data)
            holder, key = rng.choice(list(_places(value)))
            donor, other = rng.choice(list(_places(json.loads(rng.choice(seeds)))))
            if isinstance(holder, dict) and rng.random() < 0.3:
                key = str(other)
            holder[key] = rng.choice([donor[other], rng.choice(ODD_VALUES), rng.choice(list(syntax.CONTROLS))])
            if rng.random() < 0.15:
                del holder[key]
            return json.dumps(value).encode()[:size]
    return bytes(atheris.Mutate(data, size))


def main() -> None:
    targets = {
        "grammar": (grammar, _raw_replies),
        "importers": (importers, _files),
        "replies": (replies, _responses),
        "logs": (replies, _logs),
        "code": (importers, _code),
        "tables": (importers, _tables),
        "links": (link, _links),
        "link-lists": (link_list, _link_lists),
    }
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"Name a target: {', '.join(targets)}.")
    name, *options = sys.argv[1:]
    target, seeds = targets[name][0], targets[name][1]()
    corpus = ROOT / ".cache" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = corpus.with_suffix(".dict")
    words.write_text("".join(f"{json.dumps(word)}\n" for word in [*syntax.CONTROLS, "call:", "thought", "model"]))
    inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
    arguments = [sys.argv[0], *DEFAULTS, f"-dict={words}", f"-artifact_prefix={corpus}-", *options, *inputs]
    atheris.Setup(
        arguments, target, custom_mutator=lambda data, size, seed: _mutated(data, size, random.Random(seed), seeds)
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
