"""Messages as people write them, changed only where the template would refuse or misread them."""

import json
from itertools import groupby
from pathlib import Path
from typing import Any

from playground import limits
from playground.conversation import FunctionCall, Json, ToolCall, ToolResult, pair_results, standard_role
from playground.reading import parts, values
from playground.reading.opened import ConversionLog
from playground.reading.values import expect, record, take

_KEYS = ("role", "content")
_REFUSED = "The template fails on it."
_LOST = "The template would leave it out."


def normalised(items: list[Any], report: ConversionLog, folder: Path | None) -> list[Json]:
    limits.refuse_above(len(items), limits.MAX_MESSAGES, "messages")
    placed = [(f"message {n}", _message(item, report, f"message {n}", folder)) for n, item in enumerate(items, 1)]
    messages: list[Json] = []
    for are_results, group in groupby(placed, lambda each: each[1]["role"] == "tool"):
        run = dict(group)
        messages += _results(run, messages[-1] if messages else {}, report) if are_results else run.values()
    return messages


def _message(item: Any, report: ConversionLog, place: str, folder: Path | None) -> Json:
    message = record(item, place)
    for key in [key for key in message if key not in _KEYS and key.strip().lower() in _KEYS]:
        if (plain := key.strip().lower()) not in message:
            report.warn("key-spelling", f"The key {key!r} was read as `{plain}`.", "The template would miss it.", place)
            message[plain] = message.pop(key)
    written = expect(message.get("role"), str, f"{place}, role")
    role = message["role"] = standard_role(written)
    if role != written:
        otherwise = "The template takes roles to the letter, so transformers would treat it differently."
        report.warn("role-spelling", f"The role {values.shown(written)} was read as `{role}`.", otherwise, place)
    _thought(message, report, place)
    _calls(message, report, place)
    if isinstance(message.get("tool_call_id"), int):
        message["tool_call_id"] = str(message["tool_call_id"])
    if "content" not in message:
        _no_content(message, report, place)
    elif role != "tool" or not _is_data(message["content"]):
        message["content"] = parts.content(message["content"], report, place, folder)
    return message


def _no_content(message: Json, report: ConversionLog, place: str) -> None:
    message["content"] = ""
    if message["role"] == "tool":
        report.warn("no-content", "A result without content was read as empty.", "The template writes null.", place)
    elif message.keys().isdisjoint(("tool_calls", "tool_responses", "reasoning_content")):
        others = ", ".join(f"`{key}`" for key in message if key not in ("role", "content"))
        unread = f" It has {others}, which the template does not print." if others else ""
        report.note("no-content", f"It has no `content`, and was read as empty.{unread}", place)


def _thought(message: Json, report: ConversionLog, place: str) -> None:
    # transformers takes all three, in this order.
    found = [(key, message.pop(key)) for key in ("reasoning", "reasoning_content", "thinking") if key in message]
    if not found:
        return
    key, thought = next((each for each in found if each[1]), found[0])
    if any(other and other != thought for _, other in found):
        report.note("two-thoughts", f"It has different thoughts under two keys. That of `{key}` is used.", place)
    if key == "thinking" and any(name == "reasoning_content" for name, _ in found):
        report.warn("two-thoughts", "`thinking` is used, since `reasoning_content` is empty.", _LOST, place)
    if isinstance(thought, list):
        if thought:
            report.warn("thought-list", "The thought's segments were joined by newlines.", _REFUSED, place)
        segments = [each.get("text") if isinstance(each, dict) else each for each in thought]
        thought = "\n".join(expect(each, str, f"{place}, {key}") for each in segments)
    message["reasoning_content"] = expect(thought, str, f"{place}, {key}")


def _calls(message: Json, report: ConversionLog, place: str) -> None:
    if "function_call" in message and not message.get("tool_calls"):
        report.warn("function-call", "`function_call` was read as `tool_calls`.", _LOST, place)
        message["tool_calls"] = [{"function": message.pop("function_call")}]
    for key in ("tool_calls", "tool_responses"):
        if key in message and not isinstance(value := message[key], list):
            if value:
                report.warn("not-a-list", f"`{key}` was read as a list.", _REFUSED, place)
            value = values.parse(value, report, place=f"{place}, {key}") if value and isinstance(value, str) else value
            message[key] = value if isinstance(value, list) else [value] if value else []
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [_call(each, report, f"{place}, call {n}") for n, each in enumerate(calls, 1)]
    if results := message.get("tool_responses"):
        message["tool_responses"] = [record(each, f"{place}, result {n}") for n, each in enumerate(results, 1)]


def _call(item: Any, report: ConversionLog, place: str) -> Json:
    call = record(item, place)
    if "function" not in call:
        report.warn("flat-call", "The name and arguments were put under `function`.", _REFUSED, place)
        call["type"] = "function"
        call["function"] = {"name": take(call, "name"), "arguments": take(call, "arguments", "args", "parameters")}
    function = record(call["function"], f"{place}, function")
    expect(function.get("name"), str, f"{place}, name")
    arguments = function.get("arguments", {})
    if isinstance(arguments, str):
        said = "The arguments were a JSON string, and were decoded"
        if report.for_server:
            report.note("string-arguments", f"{said}, as llama.cpp and vLLM do.", place)
        else:
            otherwise = "In transformers the current template fails on a string, and older ones print it as it is."
            report.warn("string-arguments", f"{said}.", otherwise, place)
        arguments = values.parse(arguments.strip() or "{}", report, place=f"{place}, arguments")
    if isinstance(call.get("id"), int):
        call["id"] = str(call["id"])
    return call | {"function": function | {"arguments": expect(arguments, dict, f"{place}, arguments")}}


def _is_data(content: Any) -> bool:
    """Whether a tool message holds a structured result, and not text or parts."""
    return not all(map(parts.is_part, content)) if isinstance(content, list) else not isinstance(content, str)


def _results(run: dict[str, Json], caller: Json, report: ConversionLog) -> list[Json]:
    """Only `tool_responses` can hold data. They hide tool messages, so a whole run of those moves there or none."""
    data = {place: result for place, result in run.items() if _is_data(result["content"])}
    if not data:
        return list(run.values())
    lists = [each["content"] for place, each in run.items() if place not in data and isinstance(each["content"], list)]
    calls = caller.get("tool_calls")
    if not calls or caller.get("tool_responses") or any(part["type"] != "text" for each in lists for part in each):
        for place, result in data.items():
            report.warn("result-as-data", "The result was written as JSON text.", "The template takes text.", place)
            result["content"] = json.dumps(result["content"], ensure_ascii=False)
        return list(run.values())
    caller["tool_responses"] = []
    for (place, result), name in zip(run.items(), _result_names(calls, run), strict=True):
        same_id = [call["function"]["name"] for call in calls if call.get("id") == result.get("tool_call_id")]
        response = result["content"]
        if place not in data and isinstance(response, list):
            response = "".join(part["text"] for part in response)
        moved = "The result was moved to the `tool_responses` of its call, which can hold data."
        if place in data and isinstance(response, dict | list):
            report.warn(
                "result-as-data", moved, "The template takes it for a list of parts, and fails or loses it.", place
            )
        elif len(same_id) > 1 and name != same_id[-1]:
            report.warn("result-as-data", moved, "The template would give it the last call's name.", place)
        else:
            report.note("result-as-data", moved, place)
        caller["tool_responses"].append({"name": name, "response": response})
    return []


def _result_names(calls: list[Json], run: dict[str, Json]) -> list[str | None]:
    """The name of the tool that each result comes from."""

    def text(value: Any) -> str | None:
        return value if isinstance(value, str) else None

    made = [ToolCall(id=text(call.get("id")), function=FunctionCall(name=call["function"]["name"])) for call in calls]
    results = [
        ToolResult(name=text(each.get("name")), tool_call_id=text(each.get("tool_call_id"))) for each in run.values()
    ]
    paired = zip(results, pair_results(made, results), strict=True)
    return [result.name if index is None else made[index].function.name for result, index in paired]
