"""A chat as people copy it out of a chatbot, with a speaker's name at the start of each turn."""

import re

from playground.conversation import Json

_SPEAKERS = {"system": "system"} | dict.fromkeys(["user", "human", "you", "me"], "user")
_SPEAKERS |= dict.fromkeys(["assistant", "model", "ai", "bot", "chatgpt", "claude", "gemini", "gemma"], "assistant")
_LABEL = re.compile(rf"^({'|'.join(_SPEAKERS)})(?: said)?:", re.MULTILINE | re.IGNORECASE | re.ASCII)


def is_transcript(text: str) -> bool:
    """Whether a text begins with a speaker's name, and has another."""
    first = _LABEL.match(text := text.lstrip())
    return bool(first and _LABEL.search(text, first.end()))


def messages_of(text: str) -> list[Json]:
    """Its turns, if it is a transcript. Otherwise all of it is one user's message."""
    if not is_transcript(text):
        return [{"role": "user", "content": text.strip()}]
    _, *turns = _LABEL.split(text.strip())
    pairs = zip(turns[::2], turns[1::2], strict=True)
    return [{"role": _SPEAKERS[speaker.lower()], "content": said.strip()} for speaker, said in pairs]
