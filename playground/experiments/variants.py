"""A variant: the settings that are to differ from a question's own."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from playground.chat.phrases import THINK_BRIEFLY
from playground.conversation import SYSTEM_ROLES, Conversation, Document, Message, RawPrompt
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.reading import Opened, values
from playground.reading.sources import Source, is_file_name, open_prompt, text_of

SETTINGS = ("tools", "enable_thinking", "preserve_thinking", "sanitize_control_tokens", "max_soft_tokens")
_KEYS = ("name", "system", "think", "model", "template", *SETTINGS, *Sampling.model_fields)
_LEVELS: dict[Any, str] = {"off": "off", "low": "low", "on": "on", False: "off", True: "on"}


@dataclass(frozen=True, kw_only=True)
class Variant:
    """What it sets replaces each question's own, and the rest stays. `Variant()` changes nothing."""

    name: str | None = None
    system: str | None = None  # "" removes the system message.
    instruction: str = ""  # Added to the system text, as for Low thinking
    settings: Mapping[str, Any] = field(default_factory=dict)  # Any of a conversation's `SETTINGS`
    model: str | None = None
    template: str | None = None  # Its Jinja source
    sampling: Mapping[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # What opening it changed or left out

    def apply(self, document: Document) -> Document:
        """The question as this variant asks it."""
        if self.system is None and not self.instruction and not self.settings and self.template is None:
            return document
        if not isinstance(document, Conversation):
            raise PlaygroundError("A raw prompt is used as it is, with no system text, tools or thinking to set.")
        messages = document.messages
        if self.system is not None or self.instruction:
            own, others = _split_system(document)
            text = own if self.system is None else self.system
            text = "\n\n".join(filter(None, [text.rstrip(), self.instruction])) if self.instruction else text
            if text != own:
                messages = [Message(role="system", content=text), *others] if text else others
        return document.replace(messages=messages, **self.settings)


def open_variant(source: Source, name: str) -> Variant:
    """Read a JSON object of settings, a conversation, a list of tools, a template, or a system text.

    A file is named after its path, and anything else is called `name` unless it says otherwise.
    """
    folder, data = Path(), source
    if isinstance(source, os.PathLike) or (isinstance(source, str) and is_file_name(source)):
        name, folder, data = os.fspath(source), Path(source).parent, text_of(Path(source))
    try:
        decoded = values.decoded(data) if isinstance(data, str) else data
        if isinstance(decoded, Mapping) and not decoded.keys() & {"messages", "contents", "function", "result"}:
            return _of_settings(name, dict(decoded), folder)
        return _of_opened(name, open_prompt(source))
    except PlaygroundError as error:
        raise PlaygroundError(f"The variant {name} cannot be used. {error}") from error


def _of_settings(name: str, data: dict[str, Any], folder: Path) -> Variant:
    if unknown := [key for key in data if key not in _KEYS]:
        raise PlaygroundError(f"`{unknown[0]}` is not a setting. Choose from {', '.join(_KEYS)}.")
    texts = {key: values.expect(data[key], str, key) for key in ("name", "system", "model", "template") if key in data}
    if "think" in data:
        if not isinstance(data["think"], str | bool) or data["think"] not in _LEVELS:
            raise PlaygroundError("`think` must be off, low or on.")
        data["enable_thinking"] = _LEVELS[data["think"]] != "off"
    given = {key: data[key] for key in SETTINGS if key in data}
    opened = open_prompt({"messages": [{"role": "user", "content": "?"}]} | given)  # It takes tools in any dialect.
    return Variant(
        name=texts.get("name", name),
        system=texts.get("system"),
        instruction=THINK_BRIEFLY if data.get("think") == "low" else "",
        settings={key: getattr(opened.document, key) for key in given},
        model=texts.get("model"),
        template=text_of(folder / texts["template"]) if "template" in texts else None,
        sampling={key: data[key] for key in Sampling.model_fields if key in data},
        remarks=_warnings(opened),
    )


def _of_opened(name: str, opened: Opened) -> Variant:
    document = opened.document
    if opened.template is not None:
        return Variant(name=name, template=opened.template)
    if isinstance(document, RawPrompt):
        if not isinstance(document.prompt, str) or all(each.code != "plain-text" for each in opened.conversions):
            raise PlaygroundError(f"It is {opened.format}, which has no settings.")
        return Variant(name=name, system=document.prompt.strip())
    if not opened.has_prompt:
        raise PlaygroundError(f"It is {opened.format}, which has no settings.")
    system, others = _split_system(document)
    variant = Variant(
        name=name,
        system=system or None,
        settings={key: value for key in SETTINGS if (value := getattr(document, key)) is not None},
        model=opened.request.get("model"),
        sampling=Sampling.requested(opened.request),
        remarks=_warnings(opened),
    )
    if others and opened.kind != "tools":
        unused = "Only its system text, tools and settings are used, and not its other messages."
        return replace(variant, remarks=(*variant.remarks, unused))
    return variant


def _split_system(conversation: Conversation) -> tuple[str, list[Message]]:
    """The text of the system message that opens a conversation, and the other messages."""
    messages = conversation.messages
    return (messages[0].text, messages[1:]) if messages and messages[0].role in SYSTEM_ROLES else ("", messages)


def _warnings(opened: Opened) -> tuple[str, ...]:
    return tuple(each.message for each in opened.conversions if each.warning)
