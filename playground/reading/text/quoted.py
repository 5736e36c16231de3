"""Prompts and replies as any program's log may print them: as a quoted string, or as a labelled list of IDs."""

import re

from playground.errors import PlaygroundError
from playground.reading import bodies, literals, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text import plain
from playground.reading.text.found import Found

_LABELLED_IDS = re.compile(r"(?i)(?:tokens?|ids)\b[^\n\[\]]{0,24}\[++\s*+(\d++(?:[\s,]++\d++){2,}+)[\s,]*+\]")
_ESCAPED_PROMPT = re.compile(rf"(?:{plain.MARKER.pattern})[^\n<]{{0,40}}?\\n|<\|tool_call>call:")
_CONTENT_LABEL = re.compile(r"""\bcontent["']?\s*+[:=]\s*+\Z""")
_STRINGS = re.compile(rf"""(?<![^\s=:(\[,b])(?:{literals.ONE_LINE_STRING}|(["']))""")


def labelled_ids(text: str) -> list[Found]:
    """A list of numbers after a word such as "IDs" or "tokens". It wins over a quoted prompt before it on its line."""
    rows: list[Found] = []
    for found in _LABELLED_IDS.finditer(text):
        done = rows[-1].end if rows else 0
        rows.append(_ids(found[1], max(done, text.rfind("\n", done, found.start()) + 1), found.end()))
    return rows


def _ids(numbers: str, start: int, end: int) -> Found:
    def read(report: ConversionLog) -> Contents:
        report.note("surrounding-text", "The IDs were taken out of the text round them.")
        return plain.prompt_contents(ids_in(numbers))

    return Found(start, end, read)


def prompts(text: str) -> list[Found]:
    r"""Strings with control tokens in them, and \n for a newline. The quotes may be missing."""
    stripped = text.strip()
    if re.fullmatch(literals.ONE_LINE_STRING, stripped) and ("\\" in stripped or plain.MARKER.search(stripped)):
        return [_string(stripped, 0, len(text))]
    if not (first := _ESCAPED_PROMPT.search(text)):
        return []
    found, first_line = [], text.rfind("\n", 0, first.start())
    for string in () if plain.MARKER.match(stripped) else _STRINGS.finditer(text):
        if string[1] and first_line < string.start() < first.start():
            raise PlaygroundError("The logged prompt has no closing quote. Copy the whole line.")
        if _ESCAPED_PROMPT.search(string[0]):
            is_content = bool(_CONTENT_LABEL.search(text, max(string.start() - 16, 0), string.start()))
            found.append(_string(string[0], *string.span(), is_content=is_content))
    if found or "\\n" not in first[0] or "\n" in stripped:
        return found
    return [_string('"' + re.sub(r'(\\.)|"', lambda each: each[1] or '\\"', stripped) + '"', 0, len(text))]


def _string(source: str, start: int, end: int, *, is_content: bool = False) -> Found:
    """With `is_content`, a reply is what a server left in its message, and not the model's raw output."""

    def read(report: ConversionLog) -> Contents:
        text = unquoted(source)
        report.note("escaped-string", r"Read as a string from a log: its quotes are gone, and \n is a newline.")
        if values.looks_like_json(text):
            return bodies.read_data(values.parse(text, report), report)
        contents = plain.read_string(text, report)
        if is_content and contents.reply:
            contents.reply, contents.format = RecordedReply(content=text), "a reply's content"
        return contents

    return Found(start, end, read)


def unquoted(source: str) -> str:
    """The text of a quoted string, as JSON, Python or Go escapes it."""
    if (text := values.decoded(source)) is source:
        text = literals.value_of(source)
    if not isinstance(text, str):
        raise PlaygroundError("This looks like a prompt from a log, but it has a broken escape or a line break in it.")
    return str(values.checked(text))


def ids_in(text: str) -> list[int]:
    """The numbers of a printed list, whatever stands between them."""
    return [int(each) for each in re.findall(r"\d{1,12}", text)]
