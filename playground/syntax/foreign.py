"""Calls and thoughts that a text writes in another model's notation, which is ordinary text to Gemma 4."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from playground.syntax.nodes import Call
from playground.syntax.notation import BlockText
from playground.syntax.repair import repair_call
from playground.syntax.tokens import QUOTE

_LONGEST_CALL = 100_000  # In characters. A longer one is found, but not read.
_UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


class ForeignMarkup(NamedTuple):
    """A stretch of text that holds calls or a thought in another model's notation, with its markers."""

    kind: Literal["call", "thought"]
    start: int
    end: int
    notation: str  # For a person, such as "Hermes's <tool_call> tags"
    calls: Sequence[Call] = ()  # Empty if they cannot be read
    thought: str = ""


def _call_of(data: Any) -> Call:
    match data:
        case {"function": dict(inner)}:
            return _call_of(inner)
        case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
            arguments = json.loads(given) if isinstance(given, str) else given
            # A tool's definition has `parameters` too, but they are a schema.
            if name and isinstance(arguments, dict) and not {"type", "properties"} <= arguments.keys():
                # This refuses what JSON cannot carry: a set, bytes, NaN, half of a surrogate pair.
                return Call(name, json.loads(json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()))
    raise ValueError("This is not a call.")


def _json_calls(body: str) -> list[Call]:
    try:
        data = json.loads(body)
    except ValueError:
        data = ast.literal_eval(body)  # Many datasets hold Python's printed dictionaries.
    data = data.get("tool_calls", data) if isinstance(data, dict) else data
    return [_call_of(each) for each in (data if isinstance(data, list) else [data])]


def _python_call(node: ast.AST) -> Call:
    match node:
        case ast.Call(func=ast.Name("print"), args=[inner]):
            return _python_call(inner)
        case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name), args=[]) if all(k.arg for k in node.keywords):
            return _call_of({"name": name, "arguments": {k.arg: ast.literal_eval(k.value) for k in node.keywords}})
    raise ValueError("This is not a call with named arguments.")


def _python_calls(body: str) -> list[Call]:
    values = [line.value if isinstance(line, ast.Expr) else line for line in ast.parse(body).body]
    return [_python_call(each) for value in values for each in (value.elts if isinstance(value, ast.List) else [value])]


def _function_gemma_calls(body: str) -> list[Call]:
    body = body.replace("<escape>", QUOTE)
    return [call] if (call := repair_call(BlockText(body, body), closed=False)) else []


class _Notation(NamedTuple):
    name: str
    opener: str  # A pattern
    closer: str  # Without it, the markup runs to the end of the text.
    read: Callable[[str], list[Call]] | None = None  # None for a thought


_NOTATIONS = (
    _Notation("Hermes's <tool_call> tags", r"<tool_call>(?=\s*+(?:[{\[]|<function=))", "</tool_call>", _json_calls),
    _Notation(
        "FunctionGemma's notation", r"<start_function_call>(?=\s*+call:)", "<end_function_call>", _function_gemma_calls
    ),
    _Notation("a tool_code block", r"```tool_code\s", "```", _python_calls),
    _Notation("Mistral's [TOOL_CALLS]", r"\[TOOL_CALLS\](?=\s*+\[)", "</s>", _json_calls),
    _Notation("<think> tags", r"\A\s*+<think>", "</think>"),
    _Notation("<thinking> tags", r"\A\s*+<thinking>", "</thinking>"),
)
_OPENER = re.compile("|".join(f"({notation.opener})" for notation in _NOTATIONS))
_HINT = re.compile(r"<(?:tool_call|start_function_call|think)|```tool_code|\[TOOL_CALLS")  # Far quicker on most texts
# JSON has no markers, so it counts only as all that is left of the text, or as the fenced block that ends it.
_LAST_JSON = re.compile(r"\s*+([{\[].*[}\]])\s*+\Z", re.DOTALL)
_LAST_FENCE = re.compile(r"```(?:json)?\s*+([{\[][^`]*+)```\s*+\Z")


def foreign_markup(text: str) -> list[ForeignMarkup]:
    """Find the calls, and the opening thought, that a model's text writes in another model's notation.

    >>> foreign_markup('<tool_call>{"name": "tide", "arguments": {"port": "Wick"}}</tool_call>')[0].calls
    [Call(name='tide', arguments={'port': 'Wick'})]
    """
    found, done, marked = [], 0, bool(_HINT.search(text))
    while marked and (opener := _OPENER.search(text, done)):
        notation = _NOTATIONS[(opener.lastindex or 1) - 1]
        close = text.find(notation.closer, opener.end())
        body = text[opener.end() : close if close >= 0 else None].strip()
        done = close + len(notation.closer) if close >= 0 else len(text)
        if notation.read:
            found.append(ForeignMarkup("call", opener.start(), done, notation.name, _read(notation.read, body)))
        else:
            found.append(ForeignMarkup("thought", opener.start(), done, notation.name, thought=body))
    last = '"name"' in text and (_LAST_JSON.match(text, done) or _LAST_FENCE.search(text, done))
    if last and (calls := _read(_json_calls, last[1])):
        found.append(ForeignMarkup("call", last.start(), last.end(), "JSON", calls))
    return found


def _read(read: Callable[[str], list[Call]], body: str) -> list[Call]:
    with suppress(*_UNREADABLE):
        if len(body) <= _LONGEST_CALL:
            return read(body)
    return []
