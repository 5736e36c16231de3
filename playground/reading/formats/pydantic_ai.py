"""pydantic-ai's message history, as `all_messages_json` writes it."""

import json

from playground.conversation import Json
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import BlockTurn, InputFormat, chat_contents, first_object

_ABOUT_THE_RUN = (
    *("kind", "state", "usage", "model_name", "finish_reason", "provider_name", "provider_url", "provider_details"),
    *("vendor_details", "pricing_provider", "dynamic_ref", "outcome", "tool_kind"),
)


def _is_message(item: Json) -> bool:
    return "part_kind" in first_object(item.get("parts"))


def _read(fields: Fields) -> Contents:
    messages: list[Json] = []
    instructions = None
    for message in fields.children("messages"):
        if instructions and message.data.get("instructions") not in (None, instructions):
            fields.report.note("reworded", "`instructions` change during the run. Only the last are sent, and shown.")
        instructions = message.text("instructions") or instructions
        answer = BlockTurn("assistant")
        for part in message.children("parts"):
            messages += _read_part(part, answer)
            part.skip(*_ABOUT_THE_RUN)
        if answer != BlockTurn("assistant"):
            messages += answer.messages()
        message.skip(*_ABOUT_THE_RUN)
    return chat_contents(fields, messages, system=instructions)


def _read_part(part: Fields, answer: BlockTurn) -> list[Json]:
    """A request's part is a message of its own. A response's is added to `answer`."""
    match part.take("part_kind"):
        case "system-prompt":
            return [{"role": "system", "content": part.text("content")}]
        case "user-prompt":
            return _question(part).messages()
        case "tool-return" | "retry-prompt" as kind:
            content, name = part.take("content"), part.take("tool_name")
            if kind == "retry-prompt":
                said = "pydantic-ai puts words of its own round a retry prompt, and they are not shown."
                part.report.loss("reworded", said, part.path)
            if not isinstance(content, str):
                content = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
            if name is None:
                return [{"role": "user", "content": content}]
            return [{"role": "tool", "name": name, "tool_call_id": part.take("tool_call_id"), "content": content}]
        case "text":
            answer.add_text(part.text("content"))
        case "thinking":
            answer.add_thought(part.text("content"))
        case "tool-call":
            answer.add_call(part.take("tool_name"), part.take("args"), part.take("tool_call_id"))
        case _:
            part.leave_out()
    return []


def _question(part: Fields) -> BlockTurn:
    turn = BlockTurn("user")
    for item in part.children("content", text_key="content"):
        kind = item.text("kind") or ""
        if "url" in item or "data" in item:
            turn.add_media(
                item.text("media_type") or kind.removesuffix("-url"), data=item.take("data"), url=item.take("url")
            )
            item.skip("identifier", "force_download")
        elif "content" in item:
            turn.add_text(item.text("content"))
        else:
            item.leave_out()
    return turn


MESSAGES = InputFormat(
    name="pydantic-ai messages",
    kind="conversation",
    recognises=lambda data: _is_message(first_object(data.get("messages"))),
    read=_read,
    is_item=_is_message,
)
