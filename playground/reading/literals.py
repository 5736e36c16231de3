"""The values that Python code spells out, worked out without running any of it."""

import ast
import json
import re
import textwrap
import warnings
from typing import Any

from playground import limits
from playground.conversation import Json
from playground.reading.opened import ConversionLog

LONGEST = 2_000_000  # Python's parser takes several hundred times the memory of its text.
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}  # JSON's and JavaScript's
_LANGCHAIN_CLASS = re.compile(r"(?:Human|AI|System|Tool|Chat)Message(?:Chunk)?")
_PYDANTIC_AI_CLASS = re.compile(r"((?:System|User|Retry)Prompt|Tool(?:Call|Return)|Text|Thinking)Part")
ONE_LINE_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
STRING = rf'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"""|{ONE_LINE_STRING}'
# `repr` writes an enum as <Reason.STOP: 'STOP'>, and other objects as <dict len=3>.
_STRING_OR_OBJECT = re.compile(rf"({STRING})|<[\w.]++: ('\w*+')>|<\w[^<>\n]*+>")


class Unknown(str):
    """A value that only running the code would give. As text it is its own source, in braces."""


class PartlyKnown(Unknown):
    """A text with an unknown value in it, such as an f-string."""


def parse(source: str) -> ast.Module | None:
    """The syntax tree of code, or of what `repr` printed. None if it is neither."""
    if len(source) > LONGEST:
        return None
    source = textwrap.dedent(source)
    with warnings.catch_warnings(action="ignore"):
        for attempt in (source, _STRING_OR_OBJECT.sub(lambda found: found[1] or found[2] or "None", source)):
            try:
                return ast.parse(attempt.strip())
            except (SyntaxError, ValueError, MemoryError, RecursionError):
                continue
    return None


def first_bad_line(source: str) -> int | None:
    """The number of the line, from 1, at which a text stops being Python. None if it never does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        return getattr(error, "lineno", None) or 1
    return None


def value_of(source: str) -> Any:
    """The value of one expression, or None if the source is not one."""
    match parse(source):
        case ast.Module(body=[ast.Expr(value=node)]):
            return Scope().value(node)
    return None


def text_of(literal: str) -> str | None:
    """The text of one quoted string, or of bytes in UTF-8, however long it is. None if it has a broken escape."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(literal)
    except (SyntaxError, ValueError):
        return None
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def reported(value: Any, report: ConversionLog) -> Any:
    """`value`, with a warning of all that is unknown in it."""
    if unknown := list(dict.fromkeys(_unknown_in(value))):
        said = (
            f"The code is not run, so these stand as they are written: {', '.join(each[:80] for each in unknown[:6])}."
        )
        report.loss("not-evaluated", said)
    return value


def _unknown_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [each for item in items for each in _unknown_in(item)]
    return [value] if isinstance(value, Unknown) else []


class Scope:
    """The variables that a piece of code has assigned so far."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self.unfollowed: list[str] = []  # The statements that changed one in a way that was not followed
        self.doubtful: set[str] = set()  # Those whose value depends on a branch or a loop that has ended
        self._size = 0

    def value(self, node: ast.expr, depth: int = 0) -> Any:
        """An expression as JSON data. An object that is built from keywords, as SDKs' types are, becomes a dict."""
        if depth > 2 * limits.MAX_NESTING:
            return Unknown("{…}")

        def inner(child: ast.expr) -> Any:
            return self.value(child, depth + 1)

        match node:
            case ast.Constant(value=str() | int() | float() | None as constant):
                return constant
            case ast.Constant(value=bytes()) | ast.Call(func=ast.Attribute(attr="datetime")):
                return None  # A printed object's signatures and timestamps
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return -number
            case ast.Name(id=name) if name in self.variables:
                return self._copy(self.variables[name])
            case ast.Name(id=name) if name in _CONSTANTS:
                return _CONSTANTS[name]
            case ast.Attribute(value=ast.Attribute() | ast.Name(), attr=member) if _is_enum(node):
                return member
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [each for item in items for each in self._spread(item, depth + 1)]
            case ast.Dict(keys=keys, values=items):
                return self._object([key and self._key(key, depth + 1) for key in keys], items, depth + 1)
            case ast.JoinedStr(values=pieces):
                return _joined([inner(piece) for piece in pieces])
            case ast.FormattedValue(value=child, conversion=-1, format_spec=None):
                return known if isinstance(known := inner(child), str) else str(known)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                match inner(left), inner(right):
                    case (list(first), list(second)):
                        return first + second
                    case (list(first), Unknown() as rest):
                        return [*first, rest]
                    case (Unknown() as start, list(second)):
                        return [start, *second]
                    case (str(first), str(second)) if {type(first), type(second)} != {Unknown}:
                        return _joined([first, second])
            case ast.Call() if (made := self._call(node, depth + 1)) is not None:
                return made
        return Unknown(f"{{{source_of(node)}}}")

    def keywords(self, call: ast.Call, depth: int = 0) -> Json:
        """The keyword arguments of a call."""
        return self._object([each.arg for each in call.keywords], [each.value for each in call.keywords], depth)

    def _call(self, call: ast.Call, depth: int) -> Any:
        options: Json
        name, arguments = name_of(call), [self.value(each, depth) for each in call.args]
        match name, arguments, call.func:
            case ("dumps" | "stringify", [data], _) if not _unknown_in(data):
                options = {"ensure_ascii": name == "dumps"} | self.keywords(call, depth)
                if options.keys() <= {"ensure_ascii", "indent"} and options.get("indent") in (None, 2, 4):
                    return json.dumps(data, **options)
            case ("dedent", [str(text)], _) if not isinstance(text, Unknown):
                return textwrap.dedent(text)
            case ("strip" | "lstrip" | "rstrip", [], ast.Attribute(value=owner)):
                return getattr(text, name)() if type(text := self.value(owner, depth)) is str else None
            case ("tensor" | "array", [list(items)], _):
                return items
            case _ if _LANGCHAIN_CLASS.fullmatch(name):
                content = {"content": arguments[0]} if arguments else {}
                return {"type": name} | content | self.keywords(call, depth)
            case (_, [], _) if part := _PYDANTIC_AI_CLASS.fullmatch(name):
                return {"part_kind": re.sub(r"\B(?=[A-Z])", "-", part[1]).lower()} | self.keywords(call, depth)
            case ("from_function_call" | "from_function_response", [], _):  # google-genai's `Part`
                return {name.removeprefix("from_"): self.keywords(call, depth)}
            case ("from_uri", [], _):
                return {"file_data": self.keywords(call, depth)}
            case (_, [], _) if name[:1].isupper() or name in ("dict", "from_text"):
                return self.keywords(call, depth)
        return None

    def _key(self, node: ast.expr, depth: int) -> str:
        if isinstance(node, ast.Name) and node.id not in self.variables:
            return node.id  # JavaScript leaves keys unquoted.
        return key if isinstance(key := self.value(node, depth), str) else str(key)

    def _object(self, keys: list[Any], nodes: list[ast.expr], depth: int) -> Json:
        made: Json = {}
        for key, node in zip(keys, nodes, strict=True):
            value = self.value(node, depth)
            if key is not None:
                made[key] = value
            else:  # As in **options
                made |= value if isinstance(value, dict) else {f"**{source_of(node)}": value}
        return made

    def _spread(self, node: ast.expr, depth: int) -> list[Any]:
        value = self.value(node.value if isinstance(node, ast.Starred) else node, depth)
        return value if isinstance(node, ast.Starred) and isinstance(value, list) else [value]

    def _copy(self, value: Any, depth: int = 0) -> Any:
        """Copying is counted, since a few lines that each use the last variable twice make an enormous value."""
        self._size += len(value) if isinstance(value, str) else 8
        limits.refuse_above(self._size, limits.MAX_CHARACTERS, "characters in the values of the code")
        limits.refuse_above(depth, limits.MAX_NESTING, "levels of nesting")
        if isinstance(value, dict):
            return {key: self._copy(each, depth + 1) for key, each in value.items()}
        return [self._copy(each, depth + 1) for each in value] if isinstance(value, list) else value


def name_of(call: ast.Call) -> str:
    """The last word before a call's bracket, or before its type arguments, as in `Parsed[T](…)`."""
    called = call.func.value if isinstance(call.func, ast.Subscript) else call.func
    return called.attr if isinstance(called, ast.Attribute) else getattr(called, "id", "")


def _is_enum(node: ast.Attribute) -> bool:
    """As in types.ThinkingLevel.HIGH"""
    owner = node.value.attr if isinstance(node.value, ast.Attribute) else getattr(node.value, "id", "")
    return node.attr.isupper() and owner[:1].isupper()


def _joined(pieces: list[str]) -> str:
    text = "".join(pieces)
    return PartlyKnown(text) if any(isinstance(piece, Unknown) for piece in pieces) else text


def source_of(node: ast.AST) -> str:
    """The start of a node's code."""
    try:
        return ast.unparse(node.value if isinstance(node, ast.FormattedValue) else node)[:200]
    except (RecursionError, ValueError):
        return "…"
