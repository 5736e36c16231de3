"""Rows in which only the end is trained: a `prompt` with its `completion`, or with a `chosen` and a `rejected` one."""

import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

from playground import syntax
from playground.conversation import Json, standard_role
from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats import instruction, sharegpt
from playground.reading.formats.base import InputFormat, first_object
from playground.reading.formats.chat import read_conversation

_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")
_PROMPT_KEYS = ("prompt", "messages", "conversations")


def _is_preference(data: Json) -> bool:
    return all(isinstance(data.get(key), str | list | dict) for key in ("chosen", "rejected"))


def _is_pair(data: Json) -> bool:
    if "messages" in data:
        return False
    if any("role" in first_object(data.get(key)) for key in ("prompt", "chosen")):
        return True
    return isinstance(data.get("prompt"), str) and data.get("completion") is not None


def _read(fields: Fields) -> Contents:
    endings = [key for key in ("completion", "chosen") if key in fields][:1]
    keys = ["chosen", "rejected"] if _is_preference(fields.data) else endings
    _split_transcripts(fields, keys)
    text = fields.data.get("prompt", "")
    if isinstance(text, str) and all(isinstance(fields.data[key], str) for key in keys) and not _has_question(fields):
        return _read_formatted(fields, keys)
    if keys[1:] and isinstance(text, str) and isinstance(fields.data["chosen"], str):
        _warn_of_plain_text(fields, "`chosen` and `rejected`", "answers to the row's question")
    sides = [_messages(fields, key) for key in keys]
    prompt = _prompt(fields, sides)
    if not sides:
        return replace(read_conversation(fields, prompt), completion_size=0 if fields.report.in_dataset else None)
    fields.report.note("prompt-completion", f"The messages are those of the prompt, and then those of `{keys[0]}`.")
    # An answer inside the prompt is not trained, which OpenAI's files say with a weight.
    prompt = [each | {"weight": 0} if _role(each) == "assistant" else each for each in prompt]
    contents = read_conversation(fields, [*prompt, *sides[0]])
    contents.completion_size = sum(_role(each) != "tool" for each in sides[0])
    if sides[1:] and contents.chat:
        chat = contents.chat | {"messages": [*contents.chat["messages"][: len(prompt)], *sides[1]]}
        size = sum(_role(each) != "tool" for each in sides[1])
        contents.rejected = Contents(chat=chat, completion_size=size, has_media_columns=contents.has_media_columns)
    return contents


def _split_transcripts(fields: Fields, keys: list[str]) -> None:
    """Anthropic's hh-rlhf writes each side as one text, with "Human:" and "Assistant:" before the turns."""
    texts = [fields.data.get("prompt", ""), *(fields.data[key] for key in keys)]
    if keys and all(isinstance(each, str) for each in texts) and _SPEAKER.match(texts[0] + texts[1]):
        fields.skip("prompt")
        _warn_of_plain_text(fields, "The columns", "the turns of “Human:” and “Assistant:”")
        fields.report.own_shape = False
        for key, text in zip(keys, texts[1:], strict=True):
            _, *pieces = _SPEAKER.split(texts[0] + text)
            turns = zip(pieces[::2], pieces[1::2], strict=True)
            fields.data[key] = [{"role": standard_role(role), "content": said.strip()} for role, said in turns]


def _has_question(fields: Fields) -> bool:
    """Whether the prompt is messages or a plain question, and not a text that already has its turns."""
    if any(isinstance(fields.data.get(key), list) for key in _PROMPT_KEYS):
        return True
    questions = [str(fields.data[key]) for key in instruction.columns_named(fields.data, instruction.QUESTION_KEYS)]
    start = "".join(questions[:1]) or str(fields.data.get("completion") or fields.data.get("chosen"))
    return bool(questions) and not any(opener in start for opener in (*syntax.TURN_OPENERS, "<|im_start|>"))


def _read_formatted(fields: Fields, keys: list[str]) -> Contents:
    fields.report.note("prompt-completion", f"`prompt` and `{keys[0]}` were joined as they are.")
    prompt = fields.text("prompt") or ""
    first, *rest = [Contents(prompt=prompt + fields.take(key), completion_start=len(prompt) or None) for key in keys]
    first.rejected = rest[0] if rest else None
    first.kind, first.format = "prompt", "a raw prompt"
    return first


def _prompt(fields: Fields, sides: list[list[Json]]) -> list[Json]:
    """Read the messages before the completion. Those that both sides begin with are taken out of them."""
    if whole := next((side for side in sides if _begins_with_a_prompt(side)), None):
        asked = whole[: max((n + 1 for n, each in enumerate(whole) if _role(each) == "user"), default=0)]
        sides[:] = [side if _begins_with_a_prompt(side) else [*asked, *side] for side in sides]
        same = len(list(takewhile(lambda pair: pair[0] == pair[-1], zip(*sides, strict=False))))
        shared = sides[0][: min(same, len(sides[0]) - 1)]
        if not isinstance(fields.data.get("prompt"), list):
            if sides[1:] and not same:
                raise PlaygroundError("`chosen` and `rejected` begin differently, so they have no prompt in common.")
            if fields.data.get("messages") == sides[0]:
                fields.skip("messages")
            if fields.data.get("prompt") in [each.get("content") for each in shared]:
                fields.skip("prompt")
            sides[:] = [side[len(shared) :] for side in sides]
            return shared
    if key := next((key for key in _PROMPT_KEYS if isinstance(fields.data.get(key), list)), None):
        return _messages(fields, key)
    if isinstance(fields.data.get("prompt"), str) and "completion" in fields.keys:
        _warn_of_plain_text(fields, "`prompt` and `completion`", "a question and its answer")
        # These names leave no doubt, whatever else the row has.
        own = {key: fields.take(key) for key in ("prompt", "system", "context", "history") if key in fields}
        return instruction.question_messages(fields.adopt(own, ""))
    return instruction.question_messages(fields)


def _warn_of_plain_text(fields: Fields, columns: str, read_as: str) -> None:
    said = f"{columns} are plain text, and were read as {read_as}."
    fields.report.warn("untemplated-pair", said, "TRL would train on them as they are, with no chat template.")


def _messages(fields: Fields, key: str) -> list[Json]:
    value: Any = fields.data[key]
    if not isinstance(value, list | dict):
        return [instruction.answer_message(fields, str(fields.take(key)))]
    if "from" in (first_object(value) or value):
        return [sharegpt.message(turn) for turn in fields.children(key)]
    fields.skip(key)
    return [values.record(each, key) for each in (value if isinstance(value, list) else [value])]


def _begins_with_a_prompt(side: list[Json]) -> bool:
    return bool(side) and _role(side[0]) in ("system", "user")


def _role(message: Json) -> str:
    return standard_role(str(message.get("role")))


PREFERENCE = InputFormat(
    name="a preference pair", kind="conversation", recognises=_is_preference, read=_read, own_shape=True
)
PAIR = InputFormat(name="a conversation", kind="conversation", recognises=_is_pair, read=_read, own_shape=True)
