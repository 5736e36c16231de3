"""Rows with a question in one column and its answer in another: Alpaca, Dolly, OpenOrca, GSM8K and their like."""

from typing import Any

from playground.conversation import Json
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.datasets.columns import AmbiguousColumnsError
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat
from playground.reading.formats.chat import read_conversation

QUESTION_KEYS = ("prompt", "instruction", "question", "query", "problem", "input", "inputs", "human")
ANSWER_KEYS = ("completion", "output", "response", "answer", "solution", "target", "targets", "assistant")
_CONTEXT_KEYS = ("input", "context")
_SYSTEM_KEYS = ("system", "system_prompt")
_THOUGHT_KEYS = ("thought", "reasoning", "reasoning_content", "thinking")


def columns_named(data: Json, names: tuple[str, ...]) -> list[str]:
    """The keys of `data` that are among `names`, whatever their case, and hold a text, a number or a truth value."""
    return [key for key, value in data.items() if key.strip().lower() in names and isinstance(value, str | int | float)]


def question_messages(fields: Fields) -> list[Json]:
    """Read all that comes before the answer. A context follows its instruction after a blank line."""
    found = columns_named(fields.data, QUESTION_KEYS)
    questions = [key for key in found if key.strip().lower() not in _CONTEXT_KEYS] or found
    question = _one_of(fields, questions, "question")
    texts = [question, *(_text(fields, key) for key in columns_named(fields.data, _CONTEXT_KEYS))]
    systems = [_text(fields, key) for key in columns_named(fields.data, _SYSTEM_KEYS)[:1]]
    messages = [{"role": "system", "content": text} for text in systems if text.strip()]
    for pair in values.expect(fields.take("history") or [], list, "history"):
        if not isinstance(pair, list) or len(pair) != 2:
            raise values.error_at("history", f"expected [question, answer], but got {values.shown(pair)}.")
        messages += [{"role": "user", "content": pair[0]}, {"role": "assistant", "content": pair[1]}]
    return [*messages, {"role": "user", "content": "\n\n".join(filter(str.strip, texts))}]


def answer_message(fields: Fields, text: Any) -> Json:
    """The answer, with the thought of a column that holds one. That switches thinking on, unless the row says not."""
    message = {"role": "assistant", "content": text}
    for key in [key for key in columns_named(fields.data, _THOUGHT_KEYS) if not isinstance(fields.data[key], bool)][:1]:
        if (thought := _text(fields, key)).strip():
            message["reasoning_content"] = thought
            fields.data.setdefault("enable_thinking", True)
    return message


def _text(fields: Fields, key: str) -> str:
    """A whole number has one spelling. A fraction or a truth value has several, and the model learns this one."""
    if isinstance(value := fields.take(key), float | bool):
        said = f"`{key}` is no text, and was read as “{value}”. "
        fields.report.loss("content-not-text", said + "To keep a spelling such as 2.10 or false, put it in quotes.")
    return str(value)


def _one_of(fields: Fields, keys: list[str], role: str) -> str:
    if len({fields.data[key] for key in keys}) != 1:
        cause = " and ".join(f"`{key}`" for key in keys)
        cause = f"Each of {cause} could be the {role}." if keys else f"No column is known to hold the {role}."
        raise AmbiguousColumnsError(cause, fields.keys)
    return [_text(fields, key) for key in keys][0]  # noqa: RUF015  Each is read, since they say the same.


def _is_instruction(data: Json) -> bool:
    has_messages = any(isinstance(data.get(key), list) for key in ("messages", "conversations", "contents"))
    return not has_messages and bool(columns_named(data, ANSWER_KEYS) and columns_named(data, QUESTION_KEYS))


def _read(fields: Fields) -> Contents:
    answers = columns_named(fields.data, ANSWER_KEYS)
    names = " and ".join(f"`{key}`" for key in [*columns_named(fields.data, QUESTION_KEYS), *answers])
    fields.report.note("columns", f"The messages were made of {names}.")
    messages = question_messages(fields)
    answer = _one_of(fields, answers, "answer")
    said = [*messages[-1]["content"].split("\n\n"), answer]
    if isinstance(text := fields.data.get("text"), str) and all(each in text for each in said):
        del fields.data["text"]  # Alpaca's sets hold the same once more, in their own format.
        fields.report.unused("text", warning=False)
    return read_conversation(fields, [*messages, answer_message(fields, answer)])


ROW = InputFormat(name="a question with its answer", kind="conversation", recognises=_is_instruction, read=_read)
