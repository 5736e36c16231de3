"""A training row as the columns that TRL loads: `messages`, or a `prompt` with its completions."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from playground.checks.loading import may_be_decoded
from playground.conversation import Conversation, Json, Message, RawPrompt, saving
from playground.reading import Opened
from playground.reading.settings import SWITCHES

REASON_COLUMN = "unmended_because"
MESSAGE_COLUMNS = ("messages", "prompt", "completion", "chosen", "rejected")
# TRL goes by these names, so another column that has one is renamed.
_RESERVED = (*MESSAGE_COLUMNS, "conversations", "text", "input_ids", "labels", "attention_mask", "tools")
_RESERVED_FOR_MEDIA = ("image", "images")
_REWRITTEN = (*SWITCHES, "chat_template_kwargs", saving.VERSION_KEY, saving.AUTOMATIC_KEY, REASON_COLUMN)
_ORDER = ("tools", "chat_template_kwargs", "images")


def own_columns(opened: Opened, original: Json) -> Json:
    """The columns that a trainer makes the prompt of."""
    document = opened.document
    if isinstance(document, RawPrompt):
        return _raw_columns(document, opened.rejected)
    images: list[str] = []
    size, has_pictures = opened.prompt_size, any(_pictures(message) for message in document.messages)
    messages = [_message(message, images if has_pictures else None) for message in document.messages]
    columns: Json = {"messages": messages}
    if size is not None:
        prompt = [{key: value for key, value in each.items() if key != "weight"} for each in messages[:size]]
        ending = {"chosen" if opened.rejected else "completion": messages[size:]}
        columns = {"prompt": prompt} | (ending if messages[size:] else {})
    if opened.rejected and isinstance(other := opened.rejected.document, Conversation):
        columns["rejected"] = [_message(message, None) for message in other.messages[opened.rejected.prompt_size :]]
    given = original.get("chat_template_kwargs")
    switches = {key: value for key, value in (given if isinstance(given, dict) else {}).items() if key != "tools"}
    switches |= document.model_dump(include=set(SWITCHES))
    switches = {key: value for key, value in switches.items() if value is not None and key != "add_generation_prompt"}
    tools = [tool.root for tool in document.tools or ()]
    extras: Json = {"tools": tools, "chat_template_kwargs": switches, "images": images}
    extras["max_soft_tokens"] = document.max_soft_tokens
    return columns | {key: value for key, value in extras.items() if value}


def _raw_columns(raw: RawPrompt, rejected: Opened | None) -> Json:
    if not isinstance(raw.prompt, str):
        return {"input_ids": raw.prompt} | ({} if raw.labels is None else {"labels": raw.labels})
    start = raw.completion_start or 0
    if rejected and isinstance(other := rejected.document, RawPrompt):
        return {"prompt": raw.prompt[:start], "chosen": raw.prompt[start:], "rejected": other.prompt[start:]}
    return {"prompt": raw.prompt[:start], "completion": raw.prompt[start:]} if start else {"text": raw.prompt}


def _pictures(message: Message) -> bool:
    return message.role != "tool" and any(part.type == "image" and part.url for part in message.media)


def _message(message: Message, images: list[str] | None) -> Json:
    """Its pictures move to `images`. TRL then puts them all into the first question that is not a list of parts."""
    data = message.plain()
    if images is not None and (message.role == "user" or _pictures(message)):
        data["content"] = [part.plain() for part in message.parts]
        images += [part.pop("url") for part in data["content"] if part["type"] == "image" and "url" in part]
    return data


def other_columns(opened: Opened, original: Json) -> Json:
    """The columns that no prompt is made of, as they were."""
    columns = {}
    for key, value in original.items():
        is_reserved = key in (*_RESERVED, *_RESERVED_FOR_MEDIA)
        is_logged = key == "prompt" and opened.logged_prompt is not None
        if (key not in opened.used_keys or key in opened.request or is_logged) and key not in _REWRITTEN:
            if not is_reserved:
                columns[key] = _finite(value)
            elif value is not None:
                columns[f"original_{key}"] = _finite(value)
    return columns


def _finite(value: Any) -> Any:
    """pandas writes a blank cell as NaN, which is not JSON and stops `load_dataset`. It becomes null."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class Layout:
    """What the rows of one file must have in common for Arrow and TRL to load them. It learns that from all of them."""

    switches: dict[str, None] = field(default_factory=dict)
    has_images: bool = False
    has_parts: bool = False  # Whether any message's content is a list

    def add(self, row: Json) -> None:
        """Take one more row into account."""
        self.switches |= dict.fromkeys(row.get("chat_template_kwargs", ()))
        self.has_images |= "images" in row
        self.has_parts |= any(isinstance(each["content"], list) for key in _lists(row) for each in row[key])

    def filled(self, row: Json, unset: bool | None) -> Json:
        """The row with the columns that TRL fails on if they are null. A switch that it lacks gets `unset`."""
        own = {key: row[key] for key in _lists(row)}
        if not own:
            return row
        given = row.get("chat_template_kwargs", {})
        defaults = {key: given.get(key, unset if key in SWITCHES else None) for key in self.switches}
        row = row | ({"chat_template_kwargs": defaults} if defaults else {})
        row = ({"images": []} if self.has_images else {}) | row
        return own | {key: row[key] for key in _ORDER if key in row} | row

    def for_json(self, row: Json) -> Json:
        """A text that loading would decode is put into a part, where it stays text."""

        def kept(message: Json) -> Json:
            return _with_parts(message) if message["role"] != "tool" and may_be_decoded(message["content"]) else message

        return row | {key: list(map(kept, row[key])) for key in _lists(row) if self.has_parts}

    def for_parquet(self, row: Json) -> Json:
        """A column has one type. TRL takes tools as JSON text, in which Arrow cannot pad them."""
        row = row | ({"tools": json.dumps(row["tools"], ensure_ascii=False)} if "tools" in row else {})
        return row | {key: list(map(_with_parts, row[key])) for key in _lists(row) if self.has_parts}


def _lists(row: Json) -> list[str]:
    return [key for key in MESSAGE_COLUMNS if isinstance(row.get(key), list)]


def _with_parts(message: Json) -> Json:
    content: Any = message["content"]
    return message | {"content": content if isinstance(content, list) else [{"type": "text", "text": content}]}
