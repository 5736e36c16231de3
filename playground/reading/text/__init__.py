"""Finding what a text holds when it is not JSON from end to end: a log, code, a stream, a template or a prompt.

To add a kind of text, write a module with a function from text to a list of `Found`, and list it below.
"""

import re
from collections.abc import Callable

from playground.reading.text import curl, embedded, llama_cpp_log, ollama_log, plain, python, sse, vllm_log
from playground.reading.text.found import Found

Finder = Callable[[str], list[Found]]

# The first of these that finds anything has the whole text.
_WHOLE: tuple[Finder, ...] = (
    plain.ids,
    plain.template,
    plain.marked_from_the_start,
    lambda text: [each for log in (ollama_log, llama_cpp_log, vllm_log) for each in log.find(text)],
    python.find,
    plain.formatted,
)
# Otherwise each of these searches what the earlier ones have left, since a report may hold a command and its output.
_SCATTERED: tuple[Finder, ...] = (curl.find, sse.find, embedded.objects, embedded.labelled_ids, embedded.quoted_prompts)


def find(text: str) -> list[Found]:
    """All the inputs in a text, in order. It is empty if the text holds nothing but itself."""
    found = next((each for finder in _WHOLE if (each := finder(text))), [])
    for finder in () if found else _SCATTERED:
        new = finder(text)
        found, text = found + new, _blanked(text, new)
    return sorted(found, key=lambda each: each.start)


def _blanked(text: str, found: list[Found]) -> str:
    """The text with spaces where something was found, so that lines and columns stay true."""
    pieces, done = [], 0
    for start, end, _ in found:
        pieces += [text[done:start], re.sub(".+", lambda line: " " * len(line[0]), text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
