"""The notation of declarations, calls and results: `kind:name{key:value,...}`."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from playground.limits import MAX_NESTING
from playground.syntax.nodes import Call
from playground.syntax.tokens import QUOTE, Piece

Q = re.escape(QUOTE)
LITERALS = {"true": True, "false": False, "null": None}
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(\.[0-9]++)?([eE][-+]?[0-9]++)?")

_SPACE = re.compile(r"\s*+")
_NAME = re.compile(r"[^{}()<\n]*+")
_BARE = re.compile(rf"(?:(?!{Q})[^,}}\]])*+")
_KEY = re.compile(rf"(?:(?!{Q})[^:])*+")
_PLAIN_KEY = re.compile(r"([a-z_]\w*+):(?=[<{\[])")  # Nearly every key, and none that the rules below concern
# Keys are written bare, so `dc:title:1` and `09:30:true` have a colon in their key...
_KEY_SUFFIX = re.compile(r"(?::[\w./+-]*+(?=:))*+")
# ...but `at:09:30` and `url:http://host:80` are strings that lost their delimiters.
_TIME_OR_URL = re.compile(r"[^\d:][^:]*+:(?:[0-9][\w.:+-]*|\w++://[\w./-]*+):[0-9]")
_QUOTED_KEY = re.compile(r"""(["']).*?\1""", re.DOTALL)
_DIGIT_GROUP = re.compile(r"(?<=[0-9],)\s*+[0-9.]++,")


class BlockText(NamedTuple):
    """Text, and a copy of equal length in which only the real delimiter tokens still spell the delimiter."""

    text: str
    shape: str

    @classmethod
    def join(cls, pieces: Iterable[Piece]) -> "BlockText":
        """Make both copies from pieces, in which neighbouring texts have been merged."""
        pairs = [(text, text if control else text.replace(QUOTE, "<|_|>")) for text, control in pieces]
        return cls("".join(text for text, _ in pairs), "".join(shape for _, shape in pairs))

    def cut(self, start: int, end: int) -> "BlockText":
        """A slice of both copies."""
        return BlockText(self.text[start:end], self.shape[start:end])


class NotationError(Exception):
    """The notation is broken at `position` in a block's text."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.message = message
        self.position = position


def brief(text: str) -> str:
    """The start of a text, for quoting in a message."""
    return text if len(text) <= 40 else text[:40] + "…"


class Parser:
    """Reads exactly the notation, and raises NotationError at the first thing that is not."""

    def __init__(self, source: BlockText) -> None:
        self.text, self.shape = source
        self.position = 0

    def block(self, kind: str) -> Call:
        """Read the whole text as `kind:name{…}`."""
        if not self.take(f"{kind}:"):
            raise self.error(f"The block does not begin with {kind}: and a name.")
        name = self.scan(_NAME).strip()
        if not name:
            raise self.error(f"No name follows {kind}:.")
        if not self.take("{"):
            raise self.error("No opening brace follows the name.")
        arguments = self.members(1)
        if not self.done():
            raise self.error("Text follows the closing brace.")
        return Call(name, arguments)

    def members(self, depth: int, closer: str = "}") -> dict[str, Any]:
        """Read an object's keys and values, and its closer."""
        members: dict[str, Any] = {}
        more = not self.take(closer)
        while more:
            start = self.position
            key = self.key()
            if key in members:
                raise self.error(f"The key {brief(key)} appears twice.", start)
            members[key] = self.value(depth, closer)
            more = self.more(closer)
        return members

    def items(self, depth: int) -> list[Any]:
        """Read a list's values, and its closing bracket."""
        items = []
        more = not self.take("]")
        while more:
            items.append(self.value(depth, "]"))
            more = self.more("]")
        return items

    def more(self, closer: str) -> bool:
        """After a value, read a comma and return True, or the closer and return False."""
        after_string = self.shape.endswith(QUOTE, 0, self.position)
        if self.take(closer):
            return False
        if self.take(","):
            return True
        if self.done():
            raise self.error(f"{'An object' if closer == '}' else 'A list'} is not closed: {closer} is missing.")
        subject = f"A string ends at {QUOTE} and" if after_string else "A value"
        raise self.error(f"{subject} is followed by text instead of a comma or {closer}.")

    def key(self) -> str:
        """Read a key and its colon."""
        if plain := _PLAIN_KEY.match(self.shape, self.position):
            self.position = plain.end()
            return plain[1]
        if _DIGIT_GROUP.match(self.shape, self.position):
            raise self.error("Numbers are separated by commas outside a list.")
        if self.take(QUOTE):
            key = self.delimited()
        else:
            start = self.position
            key = self.scan(_KEY)
            if not _TIME_OR_URL.match(self.shape, start):
                key += self.scan(_KEY_SUFFIX)
            key = key.rstrip()
            has_colon = self.shape.startswith(":", self.position)
            # A key may hold nearly anything, but these are slips, and reading them as keys would run a wrong call.
            if key.startswith((",", "}")) or not (key or has_colon):
                raise self.error("A key is missing.", start)
            if _QUOTED_KEY.match(key):
                raise self.error("A key is in ASCII quotes; keys are written bare.", start)
            if "=" in key and ("," in key or not has_colon):
                raise self.error(f"{brief(key.partition('=')[0])} is followed by = instead of a colon.", start)
        if not self.take(":"):
            raise self.error(f"No colon follows the key {brief(key)}.")
        return key

    def value(self, depth: int, closer: str) -> Any:
        """Read any value, inside an object or list that ends with `closer`."""
        if self.take(QUOTE):
            return self.string()
        if depth >= MAX_NESTING and self.shape.startswith(("{", "["), self.position):
            raise self.error(f"Values are nested more than {MAX_NESTING} deep.")
        if self.take("{"):
            return self.members(depth + 1)
        if self.take("["):
            return self.items(depth + 1)
        return self.bare(closer)

    def string(self) -> str:
        """Read a string value, after its opening delimiter."""
        return self.delimited()

    def delimited(self) -> str:
        """Read up to and including the next delimiter, and return the text before it."""
        start, end = self.position, self.shape.find(QUOTE, self.position)
        if end < 0:
            raise self.error(f"A string has an opening {QUOTE} but no closing one.", start - len(QUOTE))
        self.position = end + len(QUOTE)
        return self.text[start:end]

    def bare(self, closer: str) -> Any:
        """Read a value that has no delimiters: a number, true, false or null."""
        start = self.position
        word = self.scan(_BARE).rstrip()
        if word in LITERALS:
            return LITERALS[word]
        if NUMBER.fullmatch(word):
            return self.number(word)
        if not word:
            raise self.error("A value is missing.", start)
        if word[0] in "\"'":
            raise self.error(f"A string is in ASCII quotes instead of {QUOTE}.", start)
        if self.shape.count(QUOTE, start) % 2:
            raise self.error(f"A string has a closing {QUOTE} but no opening one.", start)
        raise self.error(
            f"The value {brief(word)} is not a number, true, false, null or a string between {QUOTE}.", start
        )

    def number(self, word: str) -> int | float:
        """The number that a word spells."""
        try:
            if word.lstrip("+-").isdigit():
                return int(word)
            if math.isfinite(number := float(word)):
                return number
        except ValueError:  # Python's limit on the digits of an integer
            pass
        raise self.error(f"The number {brief(word)} is too large.", self.position - len(word))

    def scan(self, pattern: re.Pattern[str]) -> str:
        """Read whatever the pattern matches here, which may be nothing."""
        start = self.position
        if match := pattern.match(self.shape, start):
            self.position = match.end()
        return self.text[start : self.position]

    def take(self, word: str) -> bool:
        """Skip white space, and read `word` if it comes next."""
        if self.shape[self.position : self.position + 1].isspace():
            self.scan(_SPACE)
        found = self.shape.startswith(word, self.position)
        if found:
            self.position += len(word)
        return found

    def done(self) -> bool:
        """Whether only white space is left."""
        self.scan(_SPACE)
        return self.position == len(self.shape)

    def error(self, message: str, position: int | None = None) -> NotationError:
        """The error to raise for a mistake here, or at `position`."""
        return NotationError(message, self.position if position is None else position)
