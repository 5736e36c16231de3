"""What must be said of the parts of a log or a report that are no input: fields that were not read, and failures."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise, repeat

from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.pairing import Reader
from playground.reading.splitting import RowText
from playground.reading.text import failures, plain
from playground.reading.text.found import Found

# A field that reaches the model, up to the start of its value, a control token, or a call without its own
_MATTERS = re.compile(
    r"\b(?:(?P<holder>messages|content|response|tools|tool_calls)|system|instructions|extra_body|think|enable_thinking"
    rf"""|reasoning_effort)(?=(?:\\?["'])?\s*+[:=]\s*+(?P<value>\\?[\[{{"']|[tT]rue|[fF]alse))|{plain.MARKER.pattern}"""
    r"|\bcall:[\w.-]++\{"
)
_PRINTED_CALL = re.compile(r"ToolCall\(id='([^'\n]++)'")
_WORD = re.compile(r"[\w-]++")
_FIELDS_NAMED, _QUOTED_CHARACTERS = 6, 200


def with_leftovers(found: Sequence[Found], text: str, rest: str) -> list[Found]:
    """The inputs, which also warn of what `rest` still holds. That is `text` with spaces in place of them.

    The first tells of the fields that were not read, and each of the failures from its line up to the next input's.
    """
    lines = (rest.rfind("\n", one.start, other.start) + 1 or other.start for one, other in pairwise(found))
    unread = chain([_unread(text, rest)], repeat([]))
    spans = pairwise([0, *lines, len(rest)])
    return [
        each._replace(read=_with_warnings(each.read, fields, rest[start:end]))
        for each, fields, (start, end) in zip(found, unread, spans, strict=False)
    ]


def _with_warnings(read: Reader, unread: Sequence[str], beside: str) -> Reader:
    failed = failures.logged_failures(beside)

    def read_and_warn(report: ConversionLog) -> Contents:
        if names := ", ".join(f"`{each}`" for each in unread[:_FIELDS_NAMED]):
            said = f"Not read, since the text round them is cut short or of no known form: {names}."
            report.loss("unused-field", said)
        if failed:
            first = " ".join(failed[0].split())[:_QUOTED_CHARACTERS]
            more = f", and {len(failed) - 1:,} more" if failed[1:] else ""
            report.loss("logged-failure", f"Beside this, the log reports a failure: “{first}”{more}.")
        return read(report)

    return read_and_warn


def beside_records(read: Reader, records: Sequence[RowText]) -> Reader:
    """`read`, which also tells of the application's own records that were passed over in a log of JSON Lines."""
    text = "\n".join(each.text for each in records)

    def read_and_tell(report: ConversionLog) -> Contents:
        for each in records:
            report.note(
                "surrounding-text", "Passed over, as no request or response of a known form.", f"line {each.line:,}"
            )
        return read(report)

    return _with_warnings(read_and_tell, _unread(text, text), text)


def _unread(text: str, rest: str) -> list[str]:
    """The fields and tokens of `text` that still stand in `rest`, other than the names of what was found."""
    rest = failures.without_frames(rest)
    matches = _MATTERS.finditer(text) if rest.strip() else ()
    left = (each for each in matches if rest[each.start("value") if each["holder"] else each.start()] != " ")
    return [*dict.fromkeys(each[0] for each in left), *_unread_calls(text, rest)]


def _unread_calls(text: str, rest: str) -> list[str]:
    """The calls that were printed by themselves, unless an input that was read has their IDs too."""
    if not (ids := dict.fromkeys(_PRINTED_CALL.findall(rest))):
        return []
    in_inputs = Counter(_WORD.findall(text)) - Counter(_WORD.findall(rest))
    return [f"ToolCall(id={each!r})" for each in ids if each not in in_inputs]
