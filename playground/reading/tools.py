"""Tool definitions in every common dialect, as the nested OpenAI shape that templates read."""

from collections import Counter
from typing import Any

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import pasted, values
from playground.reading.opened import ConversionLog
from playground.reading.values import error_at, expect

# Anthropic's, MCP's and Gemini's names for `parameters`.
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_GROUP_KEYS = ("functionDeclarations", "function_declarations", "tools", "functions", "result")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def read_tools(text: str) -> list[Json]:
    """One definition or many, checked. An empty text is no tools."""
    inside, line = pasted.unfenced(text.removeprefix("\ufeff"))
    if not inside.strip():
        return []
    tools = nested(values.parse(inside, ConversionLog(), line=line), ConversionLog())
    for number, tool in enumerate(tools, 1):
        _check(tool["function"], f"tool {number} ({tool['function']['name']})")
    for name, count in Counter(tool["function"]["name"] for tool in tools).items():
        if count > 1:
            raise PlaygroundError(f"{count} tools are named {name}, so a call could mean either. Rename or remove one.")
    return tools


def nested(data: Any, report: ConversionLog) -> list[Json]:
    """Changes only the shape. What is wrong in a schema stays, for the findings to show."""
    if isinstance(data, str):
        report.note("tools-string", "The tools were a JSON string, as datasets store them, and were decoded.")
        data = values.parse(data, report, place="tools") if data.strip() else []
    definitions = _definitions(data)
    limits.refuse_above(len(definitions), limits.MAX_TOOLS, "tools")
    if not isinstance(data, list):
        report.warn("tools-not-a-list", "The tools were put in a list.", "transformers takes only a list.")
    return [_nested(each, report, f"tool {number}") for number, each in enumerate(definitions, 1)]


def _definitions(data: Any) -> list[Any]:
    if isinstance(data, list):
        return [each for item in data for each in _definitions(item)]
    if isinstance(data, dict) and "name" not in data and "function" not in data:
        for key in _GROUP_KEYS:
            if isinstance(data.get(key), list | dict):
                return _definitions(data[key])
    return [data]


def _nested(definition: Any, report: ConversionLog, place: str) -> Json:
    tool = expect(definition, dict, place)
    if tool.get("function") is None:
        if "name" not in tool:
            raise error_at(place, f"it has no name. Only functions can be declared, and this is {values.shown(tool)}.")
        report.warn("flat-tool", 'Wrapped in {"type": "function", "function": …}.', "The template fails on it.", place)
        flat = {key: value for key, value in values.record(tool, place).items() if key != "type"}
        if "parameters" in flat:
            flat["parameters"] = lower_types(flat["parameters"])
        tool = {"type": "function", "function": flat}
    function = expect(tool["function"], dict, f"{place}, function")
    expect(function.get("name"), str, f"{place}, name")
    key = next((key for key in _SCHEMA_KEYS if key in function), None)
    if key is None or function.get("parameters"):
        return tool
    report.warn("schema-key", f"`{key}` was read as `parameters`.", "The template would declare none.", place)
    kept = {name: function[name] for name in ("name", "description") if name in function}
    return tool | {"function": kept | {"parameters": function[key]}}


def lower_types(schema: Any) -> Any:
    """Gemini writes STRING where JSON Schema has string."""
    if not isinstance(schema, dict):
        return [lower_types(each) for each in schema] if isinstance(schema, list) else schema
    result = schema | {key: lower_types(schema[key]) for key in ("items", "anyOf") if key in schema}
    if isinstance(kind := schema.get("type"), str) and kind.lower() in _TYPES:
        result["type"] = kind.lower()
    if isinstance(properties := schema.get("properties"), dict):
        result["properties"] = {name: lower_types(each) for name, each in properties.items()}
    return result


def _check(function: Json, place: str) -> None:
    # Slow to import, and opening a conversation does not need it.
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if not function["name"].strip():
        raise error_at(place, "its name is empty.")
    expect(function.get("description", ""), str, f"{place}, description")
    if function.get("parameters") is None:
        return
    schema = lower_types(expect(function["parameters"], dict, f"{place}, parameters"))
    if error := best_match(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema)):
        path = tuple(error.absolute_path)
        cause = error.message[:200]
        if path[-1:] == ("type",) and isinstance(error.instance, str):
            cause = f"{error.instance!r} is not one of {', '.join(_TYPES)}"
        raise error_at(values.place_of(path, f"{place}, parameters"), f"this is not valid JSON Schema: {cause}.")
    if schema.get("type", "object") != "object":
        raise error_at(f"{place}, parameters, type", 'arguments are passed by name, so it must be "object".')
