"""Tool definitions in every common dialect, as the nested OpenAI shape that templates read."""

from collections import Counter
from typing import Any

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.fields import keep_unknown
from playground.reading.opened import ConversionLog
from playground.reading.values import error_at, expect

# Anthropic's, MCP's and Gemini's names for `parameters`.
SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_GEMINI_KEYS = ("functionDeclarations", "function_declarations")
_GROUP_KEYS = (*_GEMINI_KEYS, "tools", "functions", "result")
_TOOL_KEYS = ("type", "function")
_FUNCTION_KEYS = ("name", "description", "parameters", "response", "strict")
SCHEMA_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def checked_tools(inside: str, line: int) -> list[Json]:
    """The definitions in a JSON text that starts on `line`. Unlike opening a file, it refuses any that is faulty."""
    if not inside.strip():
        return []
    definitions = _definitions(values.parse(inside, ConversionLog(), line=line))
    for number, each in enumerate(definitions, 1):
        if not _is_function(expect(each, dict, f"tool {number}")):
            cause = f"it has no name. Only functions can be declared, and this is {values.shown(each)}."
            raise error_at(f"tool {number}", cause)
    tools = nested(definitions, ConversionLog())
    for number, tool in enumerate(tools, 1):
        _check(tool["function"], f"tool {number} ({tool['function']['name']})")
    for name, count in Counter(tool["function"]["name"] for tool in tools).items():
        if count > 1:
            raise PlaygroundError(f"{count} tools are named {name}, so a call could mean either. Rename or remove one.")
    return tools


def nested(data: Any, report: ConversionLog) -> list[Json]:
    """Tools in OpenAI's nested shape. What is wrong in a schema stays, for the findings to show."""
    if isinstance(data, str):
        report.note("tools-string", "The tools were a JSON string, as datasets store them, and were decoded.")
        data = values.parse(data, report, place="tools") if data.strip() else []
    definitions = _definitions(data)
    limits.refuse_above(len(definitions), limits.MAX_TOOLS, "tools")
    if not isinstance(data, list):
        report.warn("tools-not-a-list", "The tools were put in a list.", "transformers takes only a list.")
    tools = []
    for index, each in enumerate(definitions):
        place, path = f"tool {index + 1}", f"tools[{index}]"
        if isinstance(each, dict) and _is_function(each):
            tool = keep_unknown(_nested(each, report, place), _TOOL_KEYS, path, report, warning=False)
            function = keep_unknown(tool["function"], _FUNCTION_KEYS, f"{path}.function", report, warning=False)
            tools.append(tool | {"function": function})
        else:
            kind = each.get("type") or next(iter(each), "") if isinstance(each, dict) else each
            cause = "Gemma declares only functions" if isinstance(each, dict) else "it is no JSON object"
            report.loss("tool-left-out", f"`{path}` ({values.shown(kind)}) was left out: {cause}.")
            report.removed(place)
    return tools


def _is_function(tool: Json) -> bool:
    """Built-in tools, such as web search, and OpenAI's custom ones have no schema to declare."""
    if tool.get("function") is not None:
        return True
    has_schema = any(key in tool for key in ("parameters", *SCHEMA_KEYS))
    return "name" in tool and (has_schema or tool.get("type") in (None, "function"))


def _definitions(data: Any) -> list[Any]:
    if isinstance(data, list):
        return [each for item in data for each in _definitions(item)]
    if isinstance(data, dict) and "name" not in data and "function" not in data:
        for key in _GROUP_KEYS:
            if isinstance(data.get(key), list | dict):
                # Gemini lists built-in tools beside the declarations of functions.
                beside = [{name: each} for name, each in data.items() if name != key and each is not None]
                return _definitions(data[key]) + (beside if key in _GEMINI_KEYS else [])
    return [data]


def _nested(tool: Json, report: ConversionLog, place: str) -> Json:
    if tool.get("function") is None:
        report.warn("flat-tool", 'Wrapped in {"type": "function", "function": …}.', "The template needs that.", place)
        flat = {key: value for key, value in values.record(tool, place).items() if key != "type"}
        if "parameters" in flat:
            flat["parameters"] = lower_types(flat["parameters"])
        tool = {"type": "function", "function": flat}
    function = expect(tool["function"], dict, f"{place}, function")
    expect(function.get("name"), str, f"{place}, name")
    key = next((key for key in SCHEMA_KEYS if key in function), None)
    if key is None or function.get("parameters"):
        return tool
    report.warn("schema-key", f"`{key}` was read as `parameters`.", "The template would declare none.", place)
    kept = {name: function[name] for name in ("name", "description") if name in function}
    keep_unknown(function, (*kept, key), "tools[]", report, warning=False)
    return tool | {"function": kept | {"parameters": function[key]}}


def lower_types(schema: Any) -> Any:
    """A schema with its types in lower case. Gemini writes STRING where JSON Schema has string."""
    if not isinstance(schema, dict):
        return [lower_types(each) for each in schema] if isinstance(schema, list) else schema
    result = schema | {key: lower_types(schema[key]) for key in ("items", "anyOf") if key in schema}
    if isinstance(kind := schema.get("type"), str) and kind.lower() in SCHEMA_TYPES:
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
            cause = f"{error.instance!r} is not one of {', '.join(SCHEMA_TYPES)}"
        raise error_at(values.place_of(path, f"{place}, parameters"), f"this is not valid JSON Schema: {cause}.")
    if schema.get("type", "object") != "object":
        raise error_at(f"{place}, parameters, type", 'arguments are passed by name, so it must be "object".')
