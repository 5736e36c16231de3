"""Opening anything: a conversation in any common shape, a request body, a dataset, a raw prompt or IDs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from playground import limits
from playground.conversation import Json, saving
from playground.conversation.document import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.reading import dialects, messages, pasted, privacy, saved, settings, splitting, tools, values
from playground.reading.opened import Conversion, ConversionLog, Opened

_RAW_KEYS = ("prompt", "input_ids", "prompt_ids", "prompt_token_ids", "tokens", "ids", "text")


@dataclass(frozen=True, kw_only=True)
class Row:
    """One row of a file, not yet read."""

    number: int  # From 1, not counting blank lines
    line: int = 1
    text: str = ""
    data: Any = None  # Its JSON data or its `Opened`, where the text need not be read again
    folder: Path | None = None
    of_dataset: bool = False  # Then it has to be JSON: a stray line is no raw prompt.

    def open(self) -> Opened:
        """Read the row, or raise a PlaygroundError that says why it cannot be."""
        if isinstance(self.data, Opened):
            return self.data
        report = ConversionLog()
        if self.data is not None:
            return _opened(values.checked(self.data), report, self.folder)
        return _opened(pasted.data(self.text, report, self.line, json_only=self.of_dataset), report, self.folder)


def rows(source: IO[bytes] | bytes | str | Json | list[Any], *, folder: Path | None = None) -> Iterator[Row]:
    """The rows of JSON Lines or of a JSON array of conversations, as they are needed. Anything else is one row."""
    if isinstance(source, list) and source and splitting.is_row(source[0]):
        yield from (Row(number=n, data=each, folder=folder, of_dataset=True) for n, each in enumerate(source, 1))
    elif isinstance(source, dict | list):
        yield Row(number=1, data=source, folder=folder)
    else:
        for number, piece in enumerate(splitting.split(source), 1):
            yield Row(number=number, line=piece.line, text=piece.text, folder=folder, of_dataset=piece.of_dataset)


def read(source: str | bytes | Json | list[Any], *, folder: Path | None = None) -> Opened:
    """Open a text, a file's bytes or JSON data. Media paths are read relative to `folder`, and without one never."""
    return first_row(rows(source, folder=folder))


def first_row(found: Iterator[Row]) -> Opened:
    """Open the first row, with a note if there are more."""
    opened = next(found).open()
    if next(found, None) is None:
        return opened
    note = Conversion(code="more-rows", message="The file has several rows. Only the first was opened.")
    return replace(opened, conversions=[note, *opened.conversions])


def _opened(data: Any, report: ConversionLog, folder: Path | None) -> Opened:
    body = _body(data, report)
    own_file = saving.VERSION_KEY in body
    saved.check_version(body)
    body = dialects.as_chat(body, report)
    request = privacy.without_credentials(settings.take_request(body, report), report)
    if not own_file:
        privacy.drop_transport(body, report)
    if not body.get("messages") and (key := next((key for key in _RAW_KEYS if key in body), None)):
        document = _raw(body, key, report)
        return Opened(document=document, kind="prompt", conversions=report.conversions(), request=request)
    if "messages" not in body:
        keys = ", ".join(list(body)[:8]) or "none"
        raise PlaygroundError(
            f"This JSON holds no conversation or prompt. Its keys are: {keys}. "
            "Expected messages, contents, conversations, prompt, text or input_ids."
        )
    if "prompt" in body:
        request["prompt"] = body.pop("prompt")
    return Opened(document=_conversation(body, report, folder), conversions=report.conversions(), request=request)


def _body(data: Any, report: ConversionLog) -> Json:
    match data:
        case str() | [int(), *_]:
            return {"prompt": data}
        case list():
            return {"messages": data}
        case {"body": dict(body)} | {"json_data": dict(body)} if "messages" not in data:
            report.note("batch-request", "The body of the request was opened.")
            report.for_server = True
            return values.record(body, "body")
    if splitting.is_message(data):
        report.warn("single-message", "The one message was put in a list.", "transformers takes only a list.")
        return {"messages": [data]}
    return values.record(data, "the file")


def _raw(body: Json, key: str, report: ConversionLog) -> RawPrompt:
    prompt = body[key]
    if isinstance(prompt, str):
        if isinstance(completion := body.get("completion"), str):
            report.note("prompt-completion", "`prompt` and `completion` were joined as they are.")
            prompt += completion
        limits.refuse_above(len(prompt), limits.MAX_CHARACTERS, "characters")
        return RawPrompt(prompt=prompt)
    match prompt:
        case [str() | list() as only]:  # A batch of one
            return _raw({key: only}, key, report)
        case list():
            limits.refuse_above(len(prompt), limits.MAX_TOKENS, "tokens")
            ids = [each.get("id") if isinstance(each, dict) else each for each in prompt]
            for number, each in enumerate(ids, 1):
                if type(each) is not int or each < 0:
                    cause = f"an ID is a whole number from 0 up, but this is {values.shown(each)}."
                    raise values.error_at(f"{key}, item {number}", cause)
            return RawPrompt(prompt=ids)
    raise values.error_at(key, f"expected text or a list of IDs, but got {values.shown(prompt)}.")


def _conversation(body: Json, report: ConversionLog, folder: Path | None) -> Conversation:
    written = [saved.with_attachments(message) for message in body["messages"]]
    attached = any(new is not old for new, old in zip(written, body["messages"], strict=True))
    body["messages"] = messages.normalised(written, report, folder)
    if "functions" in body and "tools" not in body:
        report.warn("functions-key", "`functions` was read as `tools`.", "The template would leave them out.")
        body["tools"] = body.pop("functions")
    if "tools" in body:
        body["tools"] = tools.nested(body["tools"], report)
    automatic = body.pop(saving.AUTOMATIC_KEY, False)
    conversation = _validated(privacy.clean_conversation(body, report))
    for number, message in enumerate([] if attached else conversation.messages, 1):
        if saving.typed_media(message, conversation):
            otherwise = "transformers would write a second placeholder for each part."
            report.warn("typed-placeholder", "The typed placeholders place its media.", otherwise, f"message {number}")
    if automatic and (unset := conversation.replace(add_generation_prompt=None)).asks_for_reply == (
        conversation.asks_for_reply
    ):
        return unset
    return conversation


def _validated(body: Json) -> Conversation:
    try:
        return Conversation.model_validate(body)
    except ValidationError as error:
        # Of a union's complaints, the deepest is about the alternative that was meant.
        detail = max(error.errors(), key=lambda each: len(each["loc"]))
        path = tuple(step for step in detail["loc"] if isinstance(step, int) or step.isidentifier())
        cause = detail["msg"].replace("Input should be", "expected")
        raise values.error_at(values.place_of(path), f"{cause}, but got {values.shown(detail['input'])}.") from error
