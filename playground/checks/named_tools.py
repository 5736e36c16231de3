"""Finding a declared tool's name in the text of an answer that makes no call."""

import re
from collections.abc import Iterator, Sequence

from playground.checks.edits import as_object
from playground.checks.finding import quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import Json, Tool

_WORD = re.compile(r"[\w-]++")
# As in `tide(port="Wick")`, `tide{"port": "Wick"}` and `<tide>`
_AFTER_A_CALLS_NAME = re.compile(r"\((?!s\))|\s*+\{|>")
# As in `Action: tide`, `<function=tide>`, `<invoke name="tide">` and `{"tool": "tide"}`
_BEFORE_A_CALLS_NAME = re.compile(r"""(?:action|call|function|name|tool)["'*]* ?[:=][\s"'*`]*\Z""", re.IGNORECASE)
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]")  # A name such as `search` is also an ordinary word.


def check_named_tools(text: str, tools: Sequence[Tool], code: Code, index: int | None = None) -> Iterator[RawFinding]:
    """Warn if the text is written like a call to one of `tools`, in whatever notation. A mere mention is a note.

    The finding has `code`, and is about the message at `index`.
    """
    subject = "The answer" if index is None else f"The answer in message {index + 1}"
    declared = {tool.name for tool in tools}
    named = [each for each in _WORD.finditer(text) if each[0] in declared] if any(n in text for n in declared) else []
    for name in named:
        before = text[max(name.start() - 30, 0) : name.start()]
        if _AFTER_A_CALLS_NAME.match(text, name.end()) or _BEFORE_A_CALLS_NAME.search(before):
            line = before.rpartition("\n")[2] + text[name.start() : name.start() + 80].partition("\n")[0]
            detail = f"{subject} has text like a call to {name[0]} or its result, but no call, so no tool runs: "
            detail += f"{quoted(line, 100)}."
            yield RawFinding(code, detail, message_index=index)
            return
    if name_in_prose := next((each[0] for each in named if _LOOKS_LIKE_CODE.search(each[0])), None):
        detail = f"{subject} names the tool {name_in_prose}, and does not call it."
        yield RawFinding(code, detail, message_index=index, mild=True)
    elif (data := as_object(text)) and (tool := next((each for each in tools if _has_keys(each, data)), None)):
        detail = f"{subject} is JSON that looks like the arguments of {tool.name}, but it is no call, so no tool runs."
        yield RawFinding(code, detail, message_index=index, mild=True)


def _has_keys(tool: Tool, data: Json) -> bool:
    return isinstance(properties := tool.parameters.get("properties"), dict) and data.keys() <= properties.keys()
