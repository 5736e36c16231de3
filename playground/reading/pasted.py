"""Telling what a text is: JSON, IDs, a prompt as a log prints it, or a prompt as it stands."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import quoting, values
from playground.reading.opened import ConversionLog

_FENCE = re.compile(r"^[ \t]*(`{3,}+|~{3,}+)[\w -]*+\r?\n", re.MULTILINE)
_JSON_START = re.compile(r"""(?:\s*+(?://|#).*+)*+\s*+(?:\{(?![{%#])|\[\s*+(?:[{\["'“\]/]|\Z))""")
_CHAT_KEY = re.compile(r"""["'](?:messages|contents|conversations)["']\s*+:\s*+\[|\{\s*+["']role["']\s*+:""")
_IDS = re.compile(r"\s*+(?:tensor\(|array\()?[\[(\s]*+(\d[\d\s,]*+)[\])\s]*+(?:,\s*+(?:device|dtype)=[^\n]*+\s*+)?")
_NUMBER_LIST = re.compile(r"\s*+\[\s*+-?\d++\s*+(?:,|\.\d|\Z)")
_TURN = r"(?:<\|turn>|<start_of_turn>)"
_REAL_TURN, _ESCAPED_TURN = re.compile(_TURN + r"\w*+\r?\n"), re.compile(_TURN + r"\w++\\n")
_QUOTED = re.compile(r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""")
_LAST_OPENING_QUOTE = re.compile(r""".*(?:^|[\s=:(\[])(?=["'])""", re.DOTALL)


def unfenced(text: str) -> tuple[str, int]:
    """What a code fence holds, and its first line. Words round the fence count only if it holds a conversation."""
    if not (opener := _FENCE.search(text)):
        return text, 1
    closer = re.compile(rf"^[ \t]*{opener[1]}[ \t\r]*$", re.MULTILINE).search(text, opener.end())
    start, end = (closer.start(), closer.end()) if closer else (len(text), len(text))
    before, inside, after = text[: opener.start()], text[opener.end() : start], text[end:]
    alone = not before.strip() and not after.strip()
    if alone or (_CHAT_KEY.search(inside) and not is_json(text) and not re.search(_TURN, before)):
        return inside, before.count("\n") + 2
    return text, 1


def is_json(text: str) -> bool:
    """Whether it is plainly meant as a JSON object or list, valid or not."""
    return bool(_JSON_START.match(text) or _NUMBER_LIST.match(text))


def data(text: str, report: ConversionLog, line: int = 1, *, json_only: bool = False) -> Any:
    """JSON data, in which a string is a raw prompt."""
    if not text.strip():
        raise PlaygroundError("There is nothing to open: the text is empty.")
    if not values.is_whole(text) or "\0" in text:
        raise PlaygroundError("This is not UTF-8 text. If it is a conversation or a prompt, save it as UTF-8.")
    if not json_only and (ids := _ids(text)):
        return ids
    if json_only or is_json(text):
        return values.parse(text, report, line=line)
    if not _REAL_TURN.search(text) and (key := _CHAT_KEY.search(text)) and not _ESCAPED_TURN.search(text):
        return _embedded(text, key.start(), report, line)
    limits.refuse_above(len(text), limits.MAX_CHARACTERS, "characters")
    if (unescaped := _unescaped(text, report)) is not None:
        return data(unescaped, report) if is_json(unescaped) else values.checked(unescaped)
    if "\r\n" in text and text.count("\n") == text.count("\r\n"):
        report.note("line-endings", "Windows line endings (CRLF) were read as plain newlines.")
        return text.replace("\r\n", "\n")
    return text


def _ids(text: str) -> list[int] | None:
    if not (found := _IDS.fullmatch(text)) or text.count("[") != text.count("]"):
        return None
    if "[" in text and re.search(r"\]\s*,|,\s*\]", text) and text.lstrip().startswith("["):
        return None
    numbers = found[1].replace(",", " ").split(maxsplit=limits.MAX_TOKENS)
    if len(numbers) > limits.MAX_TOKENS:
        raise PlaygroundError(f"Too many tokens: the limit is {limits.MAX_TOKENS:,}.")
    alone = len(numbers) == 1 and "[" not in text  # A number by itself is more likely a prompt.
    return None if alone or max(map(len, numbers)) > 10 else list(map(int, numbers))


def _embedded(text: str, key: int, report: ConversionLog, line: int) -> Any:
    """A request body in a log line, a curl command or an assignment."""
    opener = re.search(r"""\{\s*+["']|\[\s*+\{""", text)
    if not opener or opener.start() > key:
        where = f"line {line + text.count(chr(10), 0, key)}"
        raise values.error_at(where, "this looks like part of a JSON object. Put { before it and } after it.")
    start, text = opener.start(), quoting.without_shell_quotes(text, opener.start())
    end, literal = max(text.rfind("}"), text.rfind("]")) + 1, None
    key = found.start() if (found := _CHAT_KEY.search(text, start)) else key
    try:
        closed = json.JSONDecoder().raw_decode(text, start)[1]
        end = closed if closed > key else end
    except (ValueError, RecursionError):
        literal = quoting.python_literal(text[start:end])
    if _CHAT_KEY.search(text, max(end, key + 1)):
        report.note("more-rows", "The text holds several conversations. Only the first was opened.")
    report.note("surrounding-text", "The JSON was taken out of the text round it.")
    if isinstance(literal, dict | list):
        return values.checked(literal)
    indent = " " * (start - text.rfind("\n", 0, start) - 1)  # Keeps the columns of errors true.
    return values.parse(
        indent + text[start : end if end > start else None], report, line=line + text.count("\n", 0, start)
    )


def _unescaped(text: str, report: ConversionLog) -> str | None:
    text = text.strip()
    if not _QUOTED.fullmatch(text):
        if _REAL_TURN.search(text) or not (turn := _ESCAPED_TURN.search(text)):
            return None
        opener = _LAST_OPENING_QUOTE.match(text, 0, turn.start())
        quoted = opener and _QUOTED.match(text, opener.end())
        if not opener or (quoted and quoted.end() <= turn.start()):
            text = '"' + re.sub(r'(\\.)|"', lambda found: found[1] or '\\"', text) + '"'
        elif quoted:
            if _ESCAPED_TURN.search(text, quoted.end()):
                report.note("more-rows", "The log holds several prompts. Only the first was opened.")
            text = quoted[0]
        else:
            raise PlaygroundError("The logged prompt has no closing quote. Copy the whole line.")
    elif "\\" not in text and not re.search(_TURN, text):
        return None  # A quotation, for a base model to continue
    for decode in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            result = str(decode(text))
            report.note("escaped-string", r"Read as a string from a log: its quotes are gone, and \n is a newline.")
            return result
    raise PlaygroundError("This looks like a prompt from a log, but it has a broken escape or a line break in it.")
