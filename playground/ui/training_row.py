"""What a row of a dataset says beside its messages. The editor shows it as JSON, and checks the row with it."""

import operator
from dataclasses import replace
from itertools import takewhile
from typing import Self

from pydantic import ConfigDict, NonNegativeInt, ValidationError

from playground.checks.finding import counted
from playground.conversation import Conversation, Document, Message, RawPrompt
from playground.errors import PlaygroundError
from playground.reading import Conversion, Opened
from playground.ui.cards import FrozenModel, json_text, parse_object


class TrainingRow(FrozenModel):
    """Places are counted without a leading system message, so that switching that on or off moves nothing."""

    model_config = ConfigDict(extra="forbid")

    in_dataset: bool = False
    labels: list[int] | None = None
    completion_start: NonNegativeInt | None = None  # In the characters of a raw prompt
    prompt_messages: NonNegativeInt | None = None  # How many come before the completion
    shared_messages: NonNegativeInt | None = None  # How many the rejected side has in common with the chosen one
    rejected: list[Message] | RawPrompt | None = None  # What follows those

    @classmethod
    def of(cls, opened: Opened) -> Self:
        row = cls(in_dataset=opened.is_training_row and opened.in_dataset).with_labels_of(opened.document)
        if opened.prompt_size is not None:
            row = row.replace(prompt_messages=max(opened.prompt_size - _system_count(opened.document), 0))
        match opened.document, opened.rejected and opened.rejected.document:
            case Conversation() as chosen, Conversation() as rejected:
                ours, theirs = (side.messages[_system_count(side) :] for side in (chosen, rejected))
                shared = sum(takewhile(bool, map(operator.eq, ours[:-1], theirs[:-1])))
                return row.replace(shared_messages=shared, rejected=theirs[shared:])
            case _, RawPrompt() as rejected:
                return row.replace(rejected=rejected)
        return row

    @classmethod
    def parse(cls, text: str) -> Self:
        """The reverse of `text`."""
        try:
            return cls.model_validate(parse_object(text, "the training row"))
        except ValidationError as error:
            first = error.errors()[0]
            raise PlaygroundError(f"The training row, `{first['loc'][0]}`: {first['msg']}.") from error

    @property
    def text(self) -> str:
        """JSON for a person to edit."""
        return json_text(self.model_dump(exclude_defaults=True))

    def with_labels_of(self, document: Document) -> Self:
        """A copy that trains what `document` says."""
        raw = document if isinstance(document, RawPrompt) else RawPrompt(prompt="")
        return self.replace(labels=raw.labels, completion_start=raw.completion_start)

    def labelled(self, prompt: str | list[int]) -> RawPrompt:
        """A raw prompt with these labels, if there is still one for each ID."""
        fits = isinstance(prompt, list) and len(prompt) == len(self.labels or ())
        return RawPrompt(prompt=prompt, labels=self.labels if fits else None, completion_start=self.completion_start)

    def applied_to(self, opened: Opened) -> Opened:
        """`opened` as a row of a dataset. Labels that do not fit its document get a warning."""
        document, conversions = opened.document, list(opened.conversions)
        rejected: Document | None = None
        first = _system_count(document)
        if isinstance(self.rejected, RawPrompt):
            rejected = self.rejected
        elif self.rejected and isinstance(document, Conversation):
            messages = [*document.messages[: first + (self.shared_messages or 0)], *self.rejected]
            rejected = document.replace(messages=messages)
        size = None if self.prompt_messages is None else first + self.prompt_messages
        if self.labels is not None and not (isinstance(document, RawPrompt) and document.labels is not None):
            said = (
                f"The row's labels are not used. They need a raw prompt of exactly {counted(len(self.labels), 'ID')}."
            )
            conversions.append(Conversion(code="unused-field", message=said, warning=True, field="labels"))
        row = replace(opened, conversions=conversions, in_dataset=self.in_dataset, prompt_size=size)
        return replace(row, rejected=replace(row, document=rejected, conversions=())) if rejected else row


def _system_count(document: Document) -> int:
    return int(isinstance(document, Conversation) and document.messages[0].role == "system")
