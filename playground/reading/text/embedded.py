"""Requests and responses that stand among other words: as JSON, or as Python or JavaScript spell and print them."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from playground.errors import PlaygroundError
from playground.reading import bodies, formats, literals, records, streams, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.text.failures import without_frames
from playground.reading.text.found import Found
from playground.reading.text.logged_values import Value, as_list, inputs_among, is_later_delta

# Without one of these, JSON in a text is only something that the text talks about.
_KEY = re.compile(
    r"""\b(?:messages|contents|conversations|choices|candidates|parts)\\?["']?\s*+[:=]\s*+\["""
    r"""|[{,(]\s*+\\?["']?role\\?["']?\s*+[:=]|\bdone=[TF]|\b(?:additional_kwargs|usage)="""
    r"""|Message\(\s*+content=|ToolCall\(id=|["'](?:done|prompt|input|input_ids|function|error)["']\s*+:"""
)
_TYPE_ARGUMENTS = r"\[[\w~., ]++(?:\[[\w~., ]++\])?\]"  # As in ParsedChatCompletion[~ResponseFormatT](id=…)
_CLASS = rf"[A-Z]\w*+(?:{_TYPE_ARGUMENTS})?\("
_OPENER = re.compile(rf"""\{{\s*+(?:["']|\w++\s*+:)|\[\s*+(?:\{{|{_CLASS})|\b{_CLASS}\s*+\w++=|"\{{\s*+\\\"""")
# What stands before JSON that Python has printed as bytes or with `repr`, which doubles its backslashes
_QUOTE = re.compile(r"(?<![\w\\])b?'\Z")
_ONE_LINE_STRING = re.compile(literals.ONE_LINE_STRING)
_BRACKETS = re.compile(rf"{literals.STRING}|{_TYPE_ARGUMENTS}\(|[\[\](){{}}\n]")
# The next line of a log, which does not begin as data does. Below that length, a line is not taken to be cut short.
_RECORD, _SHORTEST_CUT = re.compile(r"\[?\d|\[?[A-Z]{4}|[A-Za-z][\w.-]*+:? [\w{\[]"), 60
_PRINTED_CALLS = re.compile(r"\[ChatCompletionMessage\w*ToolCall\(")
_PRINTED_DICT = re.compile(r"\[?\{'")
_MEMBERS = re.compile(r"""\s*+["']\w++["']\s*+:""")
_BETWEEN_FIELDS = re.compile(rf"""({literals.STRING})|(?<=[\w'")\]}}>]) (?=\w++=)""")


def objects(text: str) -> list[Found]:
    """Each bracketed value that has a known format. The events of a stream make one row."""
    if not _KEY.search(text):
        return []
    if _MEMBERS.match(text) and (whole := _data_of("{" + text.rstrip(", \t\r\n") + "}")):  # Copied without its braces
        return _rows(text, [Value(0, len(text), whole)])
    return _rows(text, _bracketed(text))


def printed_models(text: str) -> list[Found]:
    """What `print` makes of a pydantic model, or of several: `a=1 b=2`, which with commas is the inside of a call."""
    if not (first := re.match(r"\s*+(\w++=)", text)) or len(text) > literals.LONGEST:
        return []
    starts = [each.start() for each in re.finditer(f"(?m)^{first[1]}", text)]
    found = []
    for start, end in pairwise([*starts, len(text)]):
        fields = _BETWEEN_FIELDS.sub(lambda each: each[1] or ", ", text[start:end])
        if data := literals.value_of(f"dict({fields})"):
            found.append(Value(start, end, data))
    return _rows(text, found)


def _bracketed(text: str) -> Iterator[Value]:
    position, searched = 0, without_frames(text)
    while opener := _OPENER.search(searched, position):
        start = opener.start()
        if printed := _printed_json(text, start):
            yield printed
            position = printed.end
            continue
        position = _closing(text, start)
        data = _data_of(source := text[start:position])
        inner = _OPENER.search(text, opener.end(), position)
        if inner and source[0] != '"' and _is_wrapper(source, data):
            position = inner.start()
        else:
            yield Value(start, position, data)


def _printed_json(text: str, start: int) -> Value | None:
    """The input that opens at `start`, if it is the whole of a Python literal such as b'{"model": …}'."""
    quote = _QUOTE.search(text, max(start - 2, 0), start)
    if not (quote and (literal := _ONE_LINE_STRING.match(text, start - 1))):
        return None
    data = values.decoded(literals.text_of(text[quote.start() : literal.end()]))
    data = records.event_in(data) or data
    return (
        Value(quote.start(), literal.end(), data)
        if isinstance(data, dict | list) and bodies.is_recognised(data)
        else None
    )


def _data_of(source: str) -> Any:
    data = values.decoded(values.decoded(source) if source[0] == '"' else source)
    data = literals.value_of(source) if isinstance(data, str) else data
    if source.startswith("ChoiceDelta(") and data:  # The part of a chunk that people often print alone
        data = {"choices": [{"delta": data}]}
    if _PRINTED_CALLS.match(source) and data:
        data = {"choices": [{"message": {"role": "assistant", "tool_calls": data}}]}
    data = records.event_in(data) or data
    return data if isinstance(data, dict | list) else None


def _is_wrapper(source: str, data: Any) -> bool:
    """Whether this is code or a log's record round what matters, as the options of JavaScript's `fetch` are."""
    if len(source) > 100_000:  # Searching inside reads it again.
        return False
    if data is not None:
        return formats.list_key(data) is None and not bodies.is_recognised(data) and not is_later_delta(data)
    return bool(re.search(r"""\bbody["']?\s*+:\s*+(?:`|JSON)""", source))


def _closing(text: str, start: int) -> int:
    """Where the bracket or the quote that opens at or after `start` is closed.

    One that a logger cut short ends with its line, and any other that is never closed with the text.
    """
    depth, is_first_line = 0, True
    for token in _BRACKETS.finditer(text, start):
        if token[0] == "\n":
            if is_first_line and token.start() - start >= _SHORTEST_CUT and _RECORD.match(text, token.end()):
                return token.start()
            is_first_line = False
        elif (depth := depth + (token[0][-1] in "[({") - (token[0][-1] in "])}")) <= 0:
            return token.end()
    return len(text)


def _rows(text: str, found: Iterable[Value]) -> list[Found]:
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())
    known = []
    for group in streams.grouped(inputs_among(text, list(found)), lambda each: each.data):
        value = as_list(group)
        has_key = group[1:] or _KEY.search(text, value.start, value.end)
        if has_key and (value.data is None or bodies.is_recognised(value.data)):
            known.append(value)
    return [_row(text, each, alone=each.start <= first and each.end >= last) for each in known]


def _row(text: str, value: Value, *, alone: bool) -> Found:
    def read(report: ConversionLog) -> Contents:
        data = literals.reported(values.checked(value.data), report)
        if data is None:
            source = text[value.start : value.end]
            if source[0].isupper() or (_PRINTED_DICT.match(source) and not source.rstrip().endswith(("}", "]"))):
                raise PlaygroundError(f"Line {report.line}: part of this printed Python object is missing.")
            indent = " " * (value.start - text.rfind("\n", 0, value.start) - 1)  # It keeps the error's column true.
            data = values.parse(indent + source, report, line=report.line)
        if not alone:
            report.note("surrounding-text", "It was found among other text, such as the lines of a log.")
        return bodies.read_data(data, report)

    return Found(value.start, value.end, read)
