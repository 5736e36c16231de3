"""Messages as people write them, changed only where the template would refuse or misread them."""

import json
from itertools import groupby
from typing import Any

from playground import limits
from playground.conversation import FunctionCall, Json, Message, ToolCall, ToolResult, pair_results, standard_role
from playground.reading import literals, values
from playground.reading.chat import parts
from playground.reading.chat.parts import MediaAccess
from playground.reading.fields import TRAINING_FLAGS, keep_unknown
from playground.reading.opened import ConversionLog
from playground.reading.values import expect, record, take

BROKEN_ARGUMENTS = "broken_arguments"
_KEYS = ("role", "content")
_WEIGHTS_AS_TEXT = dict.fromkeys(("0", "0.0", "false"), 0) | dict.fromkeys(("1", "1.0", "true"), 1)
_KNOWN = frozenset(Message.model_fields)
_REFUSED = "The template fails on it."
_LOST = "The template would leave it out."


def are_broken(arguments: Json) -> bool:
    """Whether a call's arguments only stand in for a text that was not a JSON object."""
    return arguments.keys() == {BROKEN_ARGUMENTS}


def normalised(items: list[Any], report: ConversionLog, media: MediaAccess) -> list[Json]:
    """The messages in the shape that the template reads, with each change and each unknown key reported."""
    limits.refuse_above(len(items), limits.MAX_MESSAGES, "messages")
    placed = [(f"message {n + 1}", _message(item, report, n, media)) for n, item in enumerate(items)]
    messages: list[Json] = []
    for are_results, group in groupby(placed, lambda each: each[1]["role"] == "tool"):
        run = dict(group)
        messages += _results(run, messages[-1] if messages else {}, report) if are_results else run.values()
    return messages


def _message(item: Any, report: ConversionLog, index: int, media: MediaAccess) -> Json:
    place, path = f"message {index + 1}", f"messages[{index}]"
    if isinstance(item, str) and item.startswith("ChatCompletionMessage("):
        if not report.for_server:
            report.warn("messages-string", "A printed message was decoded.", _REFUSED, place)
        item = literals.reported(values.checked(literals.value_of(item)), report) or item  # As `default=str` logs it
    message = record(item, place)
    for key in [key for key in message if key not in _KEYS and key.strip().lower() in _KEYS]:
        if (plain := key.strip().lower()) not in message:
            report.warn("key-spelling", f"The key {key!r} was read as `{plain}`.", "The template would miss it.", place)
            message[plain] = message.pop(key)
    written = expect(message.get("role"), str, f"{place}, role")
    role = message["role"] = standard_role(written)
    if role != written and report.for_server and written == "function":
        report.note("role-spelling", 'OpenAI\'s former role "function" was read as `tool`.', place)
    elif role != written:
        otherwise = "The template takes roles to the letter, so transformers may give it another prompt."
        report.warn("role-spelling", f"The role {values.shown(written)} was read as `{role}`.", otherwise, place)
    if report.for_server:
        message.pop("parsed", None)  # OpenAI's client adds the content once more, decoded.
    if role == "assistant":
        _weight(message, report, path)
    _thought(message, report, place)
    _calls(message, report, place, path)
    if isinstance(message.get("tool_call_id"), int):
        message["tool_call_id"] = str(message["tool_call_id"])
    if "content" not in message:
        _no_content(message, report, place)
    elif role != "tool" or not _is_data(message["content"]):
        message["content"] = parts.content(message["content"], report, index, media)
    if role != "tool" and message.get("name"):
        report.unused(f"{path}.name", warning=False)
    return keep_unknown(message, _KNOWN, path, report)


def _weight(message: Json, report: ConversionLog, path: str) -> None:
    """An answer is either trained or not. A script that reads a table leaves the number as text."""
    if isinstance(weight := message.get("weight"), str):
        message["weight"] = _WEIGHTS_AS_TEXT.get(weight.strip().lower(), weight)
    for flag in TRAINING_FLAGS:
        if isinstance(message.get(flag), int) and not message.pop(flag):
            message["weight"] = 0
    if message.get("weight") not in (None, "", 0, 1):
        report.unused(f"{path}.weight", warning=True)


def _no_content(message: Json, report: ConversionLog, place: str) -> None:
    message["content"] = ""
    if message["role"] == "tool":
        report.warn("no-content", "A result without content was read as empty.", "The template writes null.", place)
    elif message.keys().isdisjoint(("tool_calls", "tool_responses", "reasoning_content")):
        report.note("no-content", "It has no `content`, and was read as empty.", place)


def _thought(message: Json, report: ConversionLog, place: str) -> None:
    # transformers takes all three, in this order.
    found = [(key, message.pop(key)) for key in ("reasoning", "reasoning_content", "thinking") if key in message]
    if not found:
        return
    key, thought = next((each for each in found if each[1]), found[0])
    if any(other and other != thought for _, other in found):
        others = " and ".join(f"`{name}`" for name, other in found if other and other != thought)
        report.note("two-thoughts", f"The thought of `{key}` is used, and not the different one of {others}.", place)
    if key == "thinking" and any(name == "reasoning_content" for name, _ in found):
        report.warn("two-thoughts", "`thinking` is used, since `reasoning_content` is empty.", _LOST, place)
    elif key == "thinking" and thought and message.get("tool_calls") and report.for_server and report.own_shape:
        said = "The thought is shown, but a server's `/v1/chat/completions` may not read it under `thinking`. "
        report.loss("thought-key", said + "Send it back under the key that it came in.", place)
    if isinstance(thought, list):
        if thought:
            report.warn("thought-list", "The thought's segments were joined by newlines.", _REFUSED, place)
        segments = [each.get("text") if isinstance(each, dict) else each for each in thought]
        thought = "\n".join(expect(each, str, f"{place}, {key}") for each in segments)
    message["reasoning_content"] = expect(thought, str, f"{place}, {key}")


def _calls(message: Json, report: ConversionLog, place: str, path: str) -> None:
    if "function_call" in message and not message.get("tool_calls"):
        if report.for_server:
            report.note("function-call", "`function_call` was read as `tool_calls`.", place)
        else:
            report.warn("function-call", "`function_call` was read as `tool_calls`.", _LOST, place)
        message["tool_calls"] = [{"function": message.pop("function_call")}]
    for key in ("tool_calls", "tool_responses"):
        if key in message and not isinstance(value := message[key], list):
            if value:
                report.warn("not-a-list", f"`{key}` was read as a list.", _REFUSED, place)
            value = values.parse(value, report, place=f"{place}, {key}") if value and isinstance(value, str) else value
            message[key] = value if isinstance(value, list) else [value] if value else []
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [
            _call(each, report, f"{place}, call {n + 1}", f"{path}.tool_calls[{n}]") for n, each in enumerate(calls)
        ]
    if results := message.get("tool_responses"):
        message["tool_responses"] = [
            keep_unknown(
                record(each, f"{place}, result {n + 1}"), ToolResult.model_fields, f"{path}.tool_responses[{n}]", report
            )
            for n, each in enumerate(results)
        ]


def _call(item: Any, report: ConversionLog, place: str, path: str) -> Json:
    call = record(item, place)
    if isinstance(custom := call.pop("custom", None), dict):  # OpenAI's custom tools take one text.
        call |= {
            "type": "function",
            "function": {"name": custom.get("name"), "arguments": {"input": custom.get("input")}},
        }
    if "function" not in call:
        report.warn("flat-call", "The name and arguments were put under `function`.", _REFUSED, place)
        call["type"] = "function"
        call["function"] = {"name": take(call, "name"), "arguments": take(call, "arguments", "args", "parameters")}
    function = record(call["function"], f"{place}, function")
    expect(function.get("name"), str, f"{place}, name")
    arguments = function.get("arguments", {})
    if (
        isinstance(arguments, str)
        and report.for_server
        and not isinstance(values.decoded(arguments.strip() or "{}"), dict)
    ):
        once = values.decoded(arguments)
        fault = "were encoded as JSON twice" if isinstance(values.decoded(once), dict) else "are not a JSON object"
        said = f"The arguments {fault}. A server refuses such a request or guesses. "
        otherwise = f"The playground's tokens have them as the text of `{BROKEN_ARGUMENTS}`, which no model got."
        report.fault("broken-arguments", said + otherwise, place)
        arguments = {BROKEN_ARGUMENTS: arguments}
    elif isinstance(arguments, dict) and are_broken(arguments):
        report.fault(
            "broken-arguments", f"`{BROKEN_ARGUMENTS}` stands for arguments that were not a JSON object.", place
        )
    elif isinstance(function.get("arguments"), dict) and "id" in call and report.for_server and report.own_shape:
        said = "The arguments are an object, where OpenAI's API has a JSON string. "
        report.note("off-spec", said + "llama.cpp takes that, but Ollama's `/v1` refuses it with HTTP 400.", place)
    if isinstance(arguments, str):
        said = "The arguments were a JSON string, and were decoded"
        if report.for_server and not arguments.strip():
            said = "The arguments are an empty text, and were read as {}. llama.cpp refuses that with HTTP 500."
            report.loss("broken-arguments", said, place)
        elif report.for_server or not report.own_shape:
            report.note("string-arguments", f"{said}, as llama.cpp and vLLM do.", place)
        else:
            otherwise = "In transformers the current template fails on a string, and older ones print it as it is."
            report.warn("string-arguments", f"{said}.", otherwise, place)
        arguments = values.parse(arguments.strip() or "{}", report, place=f"{place}, arguments")
        if isinstance(arguments, str):
            raise values.error_at(f"{place}, arguments", "they were encoded as JSON twice. Encode them once.")
    if isinstance(call.get("id"), int):
        call["id"] = str(call["id"])
    function["arguments"] = expect(arguments, dict, f"{place}, arguments")
    function.pop("parsed_arguments", None)  # OpenAI's client adds the arguments once more, decoded.
    call["function"] = keep_unknown(function, ("name", "arguments"), f"{path}.function", report)
    return keep_unknown(call, ("id", "type", "function"), path, report, warning=False)


def _is_data(content: Any) -> bool:
    """Whether a tool message holds a structured result, and not text or parts."""
    return not all(map(parts.is_part, content)) if isinstance(content, list) else not isinstance(content, str)


def _results(run: dict[str, Json], caller: Json, report: ConversionLog) -> list[Json]:
    """Only `tool_responses` can hold data. They hide tool messages, so a whole run of those moves there or none."""
    data = {place: result for place, result in run.items() if _is_data(result["content"])}
    if not data:
        if not report.own_shape:
            _link_by_id(caller.get("tool_calls") or [], run)
        return list(run.values())
    lists = [each["content"] for place, each in run.items() if place not in data and isinstance(each["content"], list)]
    calls = caller.get("tool_calls")
    if not calls or caller.get("tool_responses") or any(part["type"] != "text" for each in lists for part in each):
        for place, result in data.items():
            report.warn("result-as-data", "The result was written as JSON text.", "The template takes text.", place)
            result["content"] = json.dumps(result["content"], ensure_ascii=False)
        return list(run.values())
    caller["tool_responses"] = []
    for (place, result), index in zip(run.items(), _paired(calls, run), strict=True):
        name = result.get("name") if index is None else calls[index]["function"]["name"]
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
        report.removed(place)
    return []


def _link_by_id(calls: list[Json], run: dict[str, Json]) -> None:
    """Other APIs pair results by name or order. The template goes by IDs, or else takes the last call's name."""
    for result, index in zip(run.values(), _paired(calls, run), strict=True):
        if index is not None and len(calls) > 1:
            result["tool_call_id"] = calls[index].setdefault("id", f"call_{index + 1}")


def _paired(calls: list[Json], run: dict[str, Json]) -> list[int | None]:
    """For each result, the index of the call that it answers."""

    def text(value: Any) -> str | None:
        return value if isinstance(value, str) else None

    made = [ToolCall(id=text(call.get("id")), function=FunctionCall(name=call["function"]["name"])) for call in calls]
    results = [
        ToolResult(name=text(each.get("name")), tool_call_id=text(each.get("tool_call_id"))) for each in run.values()
    ]
    return pair_results(made, results)
