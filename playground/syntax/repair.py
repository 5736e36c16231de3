"""What a malformed call plainly meant. A repair is only ever offered, and there is none where two readings fit."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from playground.syntax.nodes import Call
from playground.syntax.notation import LITERALS, NUMBER, BlockText, NotationError, Parser, Q
from playground.syntax.tokens import CALL_CLOSE, CALL_OPEN, QUOTE

_WORD = r"[\w$@.-]++"
_NEXT_KEY = rf"""\s*+(?:{Q}|["'])?{_WORD}(?:{Q}|["'])?\s*+[:=](?!//)"""
_ASCII_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_HEAD = re.compile(r"\s*+(?:call\s*+:\s*+([\w.:/ -]++)|(?:call\s++|:)?(?!call\b)([\w.:/-]++)(?=\s*+[{(]))?")
_KEY = re.compile(rf"{_WORD}(?: {_WORD})*+")
_STRING_END = re.compile(r"\s*+(?:[,}\])]|\Z)")
_LIKE_KEY = re.compile(rf"(?:,|(?<!\s)\s){_NEXT_KEY}")
_LOOSE_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.[0-9]*+|\.[0-9]++)")
_LITERALS = LITERALS | {"True": True, "False": False, "None": None}
_BARE = {
    "}": re.compile(rf"(?:(?!{Q}|,{_NEXT_KEY}|,\s*+}})[^{{}}\[\]])*+"),
    ")": re.compile(rf"(?:(?!{Q}|,{_NEXT_KEY})[^{{}}\[\]()])*+"),
    "]": re.compile(rf"(?:(?!{Q})[^,{{}}\[\]])*+"),
}


class _Lenient(Parser):
    """Also reads the JSON and Python habits that models slip into."""

    def __init__(self, source: BlockText, *, closed: bool) -> None:
        super().__init__(source)
        self.closed = closed

    def call(self) -> Call:
        head = _HEAD.match(self.shape)
        assert head  # every part of it is optional
        self.position = head.end()
        name = (head[1] or head[2] or "").strip()
        arguments = self.arguments(name)
        while self.take("}"):
            pass
        if not self.done():
            raise self.error("Text follows the arguments.")
        if name:
            return Call(name, arguments)
        match arguments:
            case {"name": str(name), "arguments": dict(inner)} | {"name": str(name), "parameters": dict(inner)}:
                if name and len(arguments) == 2:
                    return Call(name, inner)
        raise self.error("There is no name.")

    def arguments(self, name: str) -> dict[str, Any]:
        if self.take("("):
            if not self.take("{"):
                return self.members(1, ")")
            arguments = self.members(1)
            self.more(")")
            return arguments
        if self.take("{"):
            self.take("{")  # doubled, as in a format string
            return self.members(1)
        if " " in name or not self.closed:
            raise self.error("There are no arguments.")
        return {}

    def more(self, closer: str) -> bool:
        if self.take(","):
            return not self.take(closer)
        # Only the call's closer shows that nothing but brackets is missing.
        return not (self.closed and self.done()) and super().more(closer)

    def key(self) -> str:
        key = self.delimited() if self.take(QUOTE) else self.ascii_string() or self.scan(_KEY)
        if not key or not (self.take(":") or self.take("=")):
            raise self.error("There is no key.")
        return key

    def string(self) -> str:
        if self.closed and self.shape.find(QUOTE, self.position) < 0:
            return self.unclosed_string()
        # Delimiters that stand for quote marks come in pairs, and no comma or bracket follows the first of a pair.
        chunks = [self.delimited()]
        while not _STRING_END.match(self.shape, self.position):
            quoted = self.delimited()
            if not quoted.strip() or quoted.rstrip().endswith((":", "=")):
                raise self.error("A comma may be missing instead.")
            chunks += [quoted, self.delimited()]
        return '"'.join(chunks)

    def unclosed_string(self) -> str:
        text = self.text[self.position :].rstrip().rstrip("}]")
        if _LIKE_KEY.search(text) or "{" in text or "[" in text:
            raise self.error("The string could end in several places.")
        self.position += len(text)
        return text.removesuffix('"') if text.count('"') == 1 else text

    def ascii_string(self) -> str | None:
        if not (literal := self.scan(_ASCII_STRING)):
            return None
        body = re.sub(r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), literal[1:-1])
        try:
            text: str = json.loads(f'"{body}"', strict=False)
            text.encode()
        except ValueError:
            raise self.error("An escape is not valid.") from None
        return text

    def bare(self, closer: str) -> Any:
        if (text := self.ascii_string()) is not None:
            return text
        text = self.scan(_BARE[closer])
        word = text.strip()
        if not word or word[0] in "\"'" or _LIKE_KEY.search(word):
            raise self.error("The value could end in several places.")
        if self.take(QUOTE):
            return text
        if word in _LITERALS:
            return _LITERALS[word]
        return self.number(word) if NUMBER.fullmatch(word) or _LOOSE_NUMBER.fullmatch(word) else word


def repair_call(body: BlockText, *, closed: bool) -> Call | None:
    """The call that the text after an opener plainly means, if any. `closed` says that the closer was written."""
    if QUOTE not in body.shape:  # delimiters may have been spelt out in ordinary tokens
        body = BlockText(body.text, body.text)
    try:
        return _Lenient(body, closed=closed).call()
    except NotationError:
        return None


def is_prose(body: str, kind: str) -> bool:
    """Whether what follows a block's opener is a sentence that only mentions the opener."""
    words = body.strip()
    return (
        not f"{kind}:".startswith(words[: len(kind) + 1])
        and not re.match(r"\w", body)
        and not re.match(r"[\w.:/-]*+\s*+[{(\[]", words)
        and QUOTE not in body
    )


class LooseCall(NamedTuple):
    """Text in a call's notation that has no real opener. It is `mentioned` if it is in a sentence or quoted as code."""

    start: int
    end: int
    mentioned: bool
    message: str
    repair: Call | None


# Text that spells the real opener is talking about calls.
_LOOSE = re.compile(
    rf"(?P<opener><\|tool_call\|>|<tool_call>)\s*+(?=call:)"
    rf"|(?<!\w)(?<!{re.escape(CALL_OPEN)})(?=call:[\w./:-]{{1,200}}+\{{(?:\s*+(?:\}}|\Z)|{_NEXT_KEY}))"
)
_LAST_ON_LINE = re.compile(r"[ \t\r,;}]*+(?:\n|\Z|call:)")
_BRACKETS = re.compile(rf"""{Q}.*?(?:{Q}|\Z)|"(?:[^"\\\n]|\\.)*+"?|[{{}}]|{re.escape(CALL_CLOSE)}""", re.DOTALL)
_LOOSE_END = re.compile(rf"\)?(?:\s*+({re.escape(CALL_CLOSE)}|<\|tool_call\|>|</tool_call>))?")


def may_hold_calls(text: str) -> bool:
    """Whether `loose_calls` could find any. On ordinary text this is far quicker."""
    return "call:" in text


def loose_calls(source: BlockText) -> Iterator[LooseCall]:
    """The calls in an answer's text that lack a real opener."""
    done = 0 if may_hold_calls(source.shape) else len(source.shape)
    backticks = 0
    while found := _LOOSE.search(source.shape, done):
        backticks += source.shape.count("`", done, found.start())
        end, depth = len(source.shape), 0
        for token in _BRACKETS.finditer(source.shape, found.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if token[0] == CALL_CLOSE or (token[0] == "}" and depth <= 0):
                end = token.start() if token[0] == CALL_CLOSE else token.end()
                break
        tail = _LOOSE_END.match(source.shape, end)
        assert tail  # every part of it is optional
        done = tail.end()
        body = source.cut(found.end(), end + source.shape.startswith(")", end))
        opener = found["opener"]
        message = f"{opener} is not the opener of a call, {CALL_OPEN}." if opener else f"A call has no {CALL_OPEN}."
        in_sentence = not (opener or tail[1] or _LAST_ON_LINE.match(source.shape, done))
        mentioned = in_sentence or backticks % 2 == 1
        yield LooseCall(found.start(), done, mentioned, message, repair_call(body, closed=bool(tail[1])))
