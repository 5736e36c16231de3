"""Finding what a text holds when it is not JSON from end to end: a log, code, a stream, a template or a prompt.

To add a kind of text, write a module with a function from text to a list of `Found`, and list it below.
"""

import re
from collections.abc import Callable
from operator import attrgetter

from playground.reading import pairing
from playground.reading.text import (
    curl,
    embedded,
    failures,
    leftovers,
    llama_cpp_log,
    ollama_log,
    plain,
    python,
    quoted,
    sse,
    vllm_log,
)
from playground.reading.text.found import Found

Finder = Callable[[str], list[Found]]

# What `docker compose logs` and `kubectl logs --prefix` put before every line, also inside indented JSON
_CONTAINER_NAME = re.compile(
    r"(?m)^(?:[a-z][\w.-]{0,100}+ ++\||\[pod/[\w./-]++\])(?: \d{4}-\d\d-\d\dT[\d:.]++Z)?(?!\S)"
)


def _log(text: str) -> list[Found]:
    """The rows of a server's log, and the commands, code and bodies that a report puts before or after it."""
    found = [each for log in (ollama_log, llama_cpp_log, vllm_log) for each in log.find(text)]
    if not found:
        return []
    first, last = min(each.start for each in found), max(each.end for each in found)
    for start, end in ((0, first), (last, len(text))):
        beside = plain.LOG_LINE.sub(lambda line: " " * len(line[0]), text[start:end])
        rows, _ = _scattered(beside, (python.quoted_programs, curl.find, embedded.objects))
        found += [each._replace(start=start + each.start, end=start + each.end) for each in rows]
    return found


# The first of these that finds anything has the whole text.
_WHOLE: tuple[Finder, ...] = (
    plain.ids,
    plain.template,
    plain.lesson,
    plain.marked_from_the_start,
    _log,
    python.program,
    plain.with_turns,
)
# Otherwise each of these searches what the earlier ones have left, since a report may hold a command and its output.
_SCATTERED: tuple[Finder, ...] = (
    python.quoted_programs,
    plain.fenced_prompts,
    curl.find,
    sse.find,
    embedded.printed_models,
    embedded.objects,
    failures.server_errors,
    quoted.labelled_ids,
    quoted.prompts,
)


def find(text: str) -> list[Found]:
    """All the inputs in a text, in order. It is empty if the text holds nothing but itself."""
    if "\n" not in text and not plain.marked_from_the_start(text):
        text = text.replace("\r", "\n")  # Its lines end in CR alone.
    if found := next((each for finder in _WHOLE if (each := finder(text))), None):
        return sorted(found, key=lambda each: each.start)
    if 2 * len(_CONTAINER_NAME.findall(text)) > text.count("\n"):
        text = _CONTAINER_NAME.sub(lambda name: " " * len(name[0]), text)
    found, rest = _scattered(text, _SCATTERED)
    pairs = list(pairing.paired(found, attrgetter("read")))
    # Where other requests have their responses, an HTTP error that answers none is about some other call.
    if any(first is not last for first, last, _ in pairs):
        pairs = [each for each in pairs if not failures.is_of_any_http_call(text, each.first.start)]
        rest = _blanked(text, [each for first, last, _ in pairs for each in (first, last)])
    found = [Found(first.start, last.end, read or first.read) for first, last, read in pairs]
    return found and leftovers.with_leftovers(found, text, rest)


def _scattered(text: str, finders: tuple[Finder, ...]) -> tuple[list[Found], str]:
    """What the finders find one after another, in the text's order, and what they leave of the text."""
    found: list[Found] = []
    for finder in finders:
        new = finder(text)
        found, text = found + new, _blanked(text, new)
        if text.isspace():
            break
    return sorted(found, key=lambda each: each.start), text


def _blanked(text: str, found: list[Found]) -> str:
    """The text with spaces where something was found, so that lines and columns stay true."""
    pieces, done = [], 0
    for start, end in dict.fromkeys((start, end) for start, end, _ in found):
        start, end = max(start, done), max(end, done)
        pieces += [text[done:start], re.sub(".+", lambda line: " " * len(line[0]), text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
