"""Other APIs' and datasets' shapes, rewritten as chat JSON. What is left to tidy is tidied as in any file."""

import re
from typing import Any

from playground import limits
from playground.conversation import Json, standard_role
from playground.reading import values
from playground.reading.opened import ConversionLog
from playground.reading.values import expect, record, take

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")
_GEMINI_SETTINGS = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}


def as_chat(body: Json, report: ConversionLog) -> Json:
    """`body` with `messages`, if it holds a conversation in any known shape."""
    if "messages" not in body:
        key = next((key for key in ("contents", "conversations", "conversation") if key in body), None)
        if key:
            turns = body.pop(key)
            body["messages"] = (
                turns if isinstance(turns, list) else [{"parts": turns} if isinstance(turns, str) else turns]
            )
            if not _dialect(body):
                report.note("messages-key", f"`{key}` was read as `messages`.")
        elif any(isinstance(body.get(key), list) and _holds_objects(body[key]) for key in ("prompt", "chosen")):
            _prompt_and_completion(body, report)
        else:
            return body
    if isinstance(body["messages"], str):
        report.warn("messages-string", "`messages` was a JSON string, and was decoded.", "transformers takes a list.")
        body["messages"] = values.parse(body["messages"], report, place="messages")
    limits.refuse_above(len(expect(body["messages"], list, "messages")), limits.MAX_MESSAGES, "messages")
    if name := _dialect(body):
        report.own_shape = False
        report.note(name.lower(), f"Converted from the {name} format.")
        convert = {"Gemini": _gemini_turn, "ShareGPT": _sharegpt_turn, "Anthropic": _anthropic_turn}[name]
        turns = [(record(turn, f"message {n}"), f"message {n}") for n, turn in enumerate(body["messages"], 1)]
        body["messages"] = [message for turn, place in turns for message in convert(turn, report, place)]
        if name == "Gemini":
            body = _gemini_settings(body)
    if system := take(body, "system"):
        report.warn("system-key", "`system` was made the first message.", "The template would leave it out.")
        body["messages"] = [{"role": "system", "content": _joined(system)}, *body["messages"]]
    return body


def _holds_objects(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def _dialect(body: Json) -> str | None:
    for turn in body["messages"]:
        if not isinstance(turn, dict):
            break
        if "parts" in turn and "content" not in turn:
            return "Gemini"
        if "from" in turn and "role" not in turn:
            return "ShareGPT"
        blocks = turn.get("content")
        if isinstance(blocks, list) and any(isinstance(b, dict) and b.get("type") in _ANTHROPIC_BLOCKS for b in blocks):
            return "Anthropic"
    return None


def _joined(content: Any) -> Any:
    """Parts that are all text as one text, as their APIs read them. The template would trim each."""
    if isinstance(content, list) and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
        return "".join(part["text"] for part in content)
    return content


def _prompt_and_completion(body: Json, report: ConversionLog) -> None:
    keys = [key for key in ("prompt", "completion", "chosen") if isinstance(body.get(key), list)]
    report.note("prompt-completion", f"The messages are those of {' and '.join(f'`{key}`' for key in keys)}.")
    body["messages"] = [message for key in keys for message in body.pop(key)]


def _sharegpt_turn(turn: Json, report: ConversionLog, place: str) -> list[Json]:
    role, text = take(turn, "from", "role"), take(turn, "value", "content")
    if role == "function_call":
        return [turn | {"role": "assistant", "tool_calls": _sharegpt_calls(text, report, place)}]
    return [turn | {"role": standard_role(expect(role, str, f"{place}, from")), "content": text}]


def _sharegpt_calls(value: Any, report: ConversionLog, place: str) -> list[Json]:
    calls = values.parse(value, report, place=f"{place}, value") if isinstance(value, str) else value
    return [{"function": call} for call in (calls if isinstance(calls, list) else [calls])]


def _anthropic_turn(turn: Json, report: ConversionLog, place: str) -> list[Json]:
    if not isinstance(turn.get("content"), list):
        return [turn]
    content, thoughts, calls, results = [], [], [], []
    for block in (record(each, f"{place}, content") for each in turn.pop("content")):
        match block.get("type"):
            case "thinking":
                thoughts.append(expect(block.get("thinking"), str, f"{place}, thinking"))
            case "tool_use":
                function = {"name": block.get("name"), "arguments": block.get("input")}
                calls.append({"id": block.get("id"), "function": function})
            case "tool_result":
                result = _joined(block.get("content", ""))
                results.append({"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": result})
            case _:
                content.append(block)
    return results + _steps(turn, content, thoughts, calls)


def _steps(turn: Json, content: list[Json], thoughts: list[str], calls: list[Json]) -> list[Json]:
    """These APIs keep text before a call in its place, and the template does so only across two messages."""
    first = turn | {"content": _joined(content), "reasoning_content": "\n".join(thoughts) or None}
    if content and calls:
        return [first, {"role": turn.get("role"), "tool_calls": calls}]
    return [first | {"tool_calls": calls or turn.get("tool_calls")}] if content or thoughts or calls else []


def _snake_case(value: Any, place: str) -> Json:
    """Gemini takes both spellings of every key."""
    return {re.sub("(?<=[a-z])[A-Z]", r"_\g<0>", key).lower(): item for key, item in record(value, place).items()}


def _gemini_turn(turn: Json, report: ConversionLog, place: str) -> list[Json]:
    content, thoughts, calls, results = [], [], [], []
    items = turn.pop("parts", [])
    for item in items if isinstance(items, list) else [items]:
        part = {"text": item} if isinstance(item, str) else _snake_case(item, f"{place}, parts")
        if "function_call" in part:
            call = record(part["function_call"], f"{place}, functionCall")
            calls.append({"id": call.get("id"), "function": {"name": call.get("name"), "arguments": call.get("args")}})
        elif "function_response" in part:
            result = record(part["function_response"], f"{place}, functionResponse")
            named = {"role": "tool", "name": result.get("name"), "tool_call_id": result.get("id")}
            results.append(named | {"content": result.get("response", {})})
        elif file := take(part, "inline_data", "file_data"):
            file = _snake_case(file, f"{place}, inlineData")
            kind = str(file.get("mime_type", "image")).partition("/")[0]
            content.append({"type": kind, "base64": file.get("data"), "url": file.get("file_uri")})
        elif part.get("thought"):
            thoughts.append(expect(part.get("text", ""), str, f"{place}, text"))
        elif "text" in part:
            content.append({"type": "text", "text": part["text"]})
        else:
            content.append({"type": next(iter(part), "empty")})
    role = turn.get("role", "user")
    return results + _steps(turn | {"role": "assistant" if role == "model" else role}, content, thoughts, calls)


def _gemini_settings(body: Json) -> Json:
    settings = _snake_case(take(body, "generationConfig", "generation_config", "config") or {}, "generationConfig")
    system = take(body, "systemInstruction", "system_instruction") or take(settings, "system_instruction")
    if system:
        texts = system.get("parts") if isinstance(system, dict) else system
        body["system"] = [texts] if isinstance(texts, dict) else texts
    if thinking := _snake_case(settings.pop("thinking_config", {}), "thinkingConfig"):
        off = thinking.get("thinking_budget") == 0 or str(thinking.get("thinking_level")).lower() == "minimal"
        body["enable_thinking"] = not off
    return body | {_GEMINI_SETTINGS.get(key, key): value for key, value in settings.items() if key != "messages"}
