"""The rows of a file as questions to run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from playground.chat.settings import unapplied_notices
from playground.conversation import Conversation, Document, RawPrompt, unanswered_calls
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.experiments.expectations import Expectation
from playground.reading import Conversion, Opened, Row, bodies, values
from playground.reading.formats.instruction import QUESTION_KEYS, columns_named


@dataclass(frozen=True, kw_only=True)
class Question:
    """One row to run. If it could not be read there is no `document`, and `error` says why."""

    row: int  # From 1
    document: Document | None = None
    error: str | None = None
    expect: Sequence[Expectation] = ()  # Its own, which take the place of the experiment's
    sampling: Mapping[str, Any] = field(default_factory=dict)  # What it asks for, if it is a request
    notices: Sequence[str] = ()  # What else it asks for, and no run applies
    conversions: Sequence[Conversion] = ()


def questions_of(rows: Iterable[Row]) -> Iterator[Question]:
    """The rows that hold a prompt, since a log has replies between them. A dataset's own answers are left out."""
    count, what = 0, "empty"
    for row in rows:
        try:
            expect, opened = _opened(row)
        except PlaygroundError as error:
            if not row.collection:
                raise
            count += 1
            yield Question(row=row.number, error=str(error))
            continue
        what = opened.format
        if opened.has_prompt:
            count += 1
            yield Question(
                row=row.number,
                document=_without_completion(opened) if row.collection else opened.document,
                expect=expect,
                sampling=Sampling.requested(opened.request),
                notices=unapplied_notices(opened.request),
                conversions=opened.conversions,
            )
    if not count:
        raise PlaygroundError(f"This is {what}, so there is no prompt to run.")


def up_to_last_question(document: Document, given: int = 0) -> Document:
    """A conversation that ends with the model's own answer or call, cut back to its last user message.

    The first `given` messages stay, such as a tool round that was recorded, but not an answer beside its results.
    """
    if not isinstance(document, Conversation):
        return document
    messages = document.messages
    questions = [index for index, message in enumerate(messages) if message.role == "user"]
    if questions and (messages[-1].is_answer or unanswered_calls(messages[-1])):
        *messages, last = messages[: max(questions[-1] + 1, given)]
        messages.append(last.replace(content="") if last.is_answer else last)
    return document.replace(messages=messages, add_generation_prompt=None)


def _without_completion(opened: Opened) -> Document:
    match opened.document:
        case Conversation() as document if opened.prompt_size:
            return document.replace(messages=document.messages[: opened.prompt_size], add_generation_prompt=None)
        case RawPrompt(prompt=str(text), completion_start=int(start)):
            return RawPrompt(prompt=text[:start])
    return up_to_last_question(opened.document)


def _opened(row: Row) -> tuple[list[Expectation], Opened]:
    """A row's own expectations, and the rest of it. Here a column of questions needs no column of answers."""
    data = values.decoded(row.text) if row.text else row.data
    if row.read or not isinstance(data, Mapping):
        return [], row.open()
    rest = {key: value for key, value in data.items() if key != "expect"}
    if not row.columns and columns_named(rest, QUESTION_KEYS) and not bodies.is_recognised(rest):
        opened = replace(row, opened=None, text="", data=rest | {"answer": ""}).open()
        kept = [each for each in opened.conversions if each.code not in ("columns", "taken-for")]
        opened = replace(opened, document=up_to_last_question(opened.document), conversions=kept)
    else:
        opened = (replace(row, opened=None, text="", data=rest) if "expect" in data else row).open()
    expect = data.get("expect")
    return Expectation.all_of(None if expect == "" else expect), opened  # A table's empty cell is "".
