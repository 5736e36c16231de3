"""Reading an input as the kind that the user says it is."""

from dataclasses import replace

from playground.errors import PlaygroundError
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog, Kind
from playground.reading.text import plain, transcript

# Any text can be one of these, so they take it as it stands.
AS_IT_STANDS: tuple[Kind, ...] = ("prompt", "reply", "template")


def as_it_stands(text: str, kind: Kind, report: ConversionLog) -> Contents:
    """The whole text as a prompt, a raw reply or a template."""
    if kind == "template":
        return plain.template_contents(text)
    text = plain.with_plain_newlines(text, report)
    return plain.reply_contents(text) if kind == "reply" else plain.prompt_contents(text)


def as_kind(contents: Contents, kind: Kind, report: ConversionLog) -> Contents:
    """What was found, as `kind`. A text becomes messages, and of an exchange one side is taken."""
    report.forget("plain-text")
    if kind in (contents.kind, "dataset", "recording") or (kind in ("reply", "exchange") and contents.reply):
        return contents
    if kind in ("conversation", "request"):
        if contents.chat is not None:
            return replace(contents, kind=kind, reply=None)
        if isinstance(contents.prompt, str):
            messages = transcript.messages_of(contents.prompt, report)
            format = "a transcript" if messages[1:] else "a user's message"
            return Contents(chat={"messages": messages}, request=contents.request, kind=kind, format=format)
    if kind == "prompt" and contents.prompt is not None:
        return replace(contents, kind=kind, reply=None)
    if kind == "tools" and contents.chat and contents.chat.get("tools"):
        chat = {"messages": [{"role": "user", "content": ""}], "tools": contents.chat["tools"]}
        return Contents(chat=chat, kind=kind, format=f"the tools of {contents.format}")
    raise PlaygroundError(f"This is {contents.format}, and it cannot be opened as `{kind}`.")
