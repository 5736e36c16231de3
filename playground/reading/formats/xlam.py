"""Salesforce's xLAM: a `query`, the calls that answer it, and tools whose parameters have Python's types."""

import re
from typing import Any

from playground.conversation import Json
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat
from playground.reading.formats.chat import read_conversation

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object"}
_TYPES |= dict.fromkeys(("list", "tuple", "set"), "array")
_JSON_TYPES = frozenset(_TYPES.values())
_GENERIC = re.compile(r"\s*(\w*)(?:\[(.*)\])?")


def _read(fields: Fields) -> Contents:
    calls, tools = (_list(fields, key) for key in ("answers", "tools"))
    fields.data["tools"] = [{"type": "function", "function": _function(fields, each)} for each in tools]
    question = {"role": "user", "content": fields.text("query")}
    answer = {"role": "assistant", "tool_calls": [{"type": "function", "function": each} for each in calls]}
    return read_conversation(fields, [question, answer])


def _list(fields: Fields, key: str) -> list[Any]:
    value = fields.take(key)
    return values.expect(values.parse(value, fields.report, place=key) if isinstance(value, str) else value, list, key)


def _function(fields: Fields, given: Any) -> Json:
    tool = values.record(given, "tools")
    tool = values.record(tool.get("function", tool), "tools")
    parameters = values.record(tool.get("parameters", {}), "tools, parameters")
    if isinstance(parameters.get("type"), str):  # A copy of the set that has JSON Schema already
        return tool
    properties, required = {}, []
    for name, each in parameters.items():
        each = values.record(each, f"tools, {name}")
        written, is_required = str(each.pop("type", "")), each.pop("required", None)
        properties[name] = each | _schema(fields, written)
        if is_required or (is_required is None and "default" not in each and "optional" not in written.lower()):
            required.append(name)
    return tool | {"parameters": {"type": "object", "properties": properties, "required": required}}


def _schema(fields: Fields, written: str) -> Json:
    """JSON Schema for a type as Python writes it, such as `List[int], optional`."""
    found = _GENERIC.match(written)
    name, inner = (found[1].lower(), found[2]) if found else ("", None)
    if name == "optional" and inner:
        return _schema(fields, inner)
    if name == "union" and inner and {each.strip() for each in inner.split(",")} == {"int", "float"}:
        return {"type": "number"}
    if (kind := _TYPES.get(name, name)) not in _JSON_TYPES:
        fields.report.loss("unknown-type", f"JSON Schema has no type for {values.shown(written)}, so it is a string.")
        return {"type": "string"}
    return {"type": kind} | ({"items": _schema(fields, inner)} if name in ("list", "set") and inner else {})


ROW = InputFormat(
    name="a row of xLAM",
    kind="conversation",
    recognises=lambda data: all(data.get(key) is not None for key in ("query", "answers", "tools")),
    read=_read,
)
