"""What opening gives: the document, and an account of all that was changed or left out on the way."""

import mimetypes
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from playground import syntax
from playground.conversation.document import Document, RawPrompt
from playground.errors import PlaygroundError
from playground.reading.codes import Code
from playground.reading.reply import RecordedReply

Kind = Literal["conversation", "request", "prompt", "reply", "exchange", "recording", "dataset", "tools", "template"]

Subject = tuple[str, int]  # "message" or "tool", and its index in the document

_NUMBERED_PLACE = re.compile(r"(message|tool) (\d+)")
_CONTENT_COLUMN = re.compile(
    r"(?:choice|option|^[a-e]$|image|img|photo|picture|audio|video|schema|passage|prompt|instruct|question|query|input|context|system|answer"
    r"|response|reply|output|completion|solution|reason|thought|think|cot|chosen|rejected"
    r"|text|content|message|conversation|history|document|article|paragraph|persona|tool|func)",
    re.IGNORECASE,
)
_PLACES_NAMED, _FIELDS_NAMED = 4, 20


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """One thing that opening changed, left out or had to assume."""

    code: str
    message: str
    warning: bool = False  # Something was lost, or transformers would refuse the same file or render it differently.
    field: str | None = None  # The path of a field that it is about, such as `messages[0].refusal`
    # The messages and tools that hold what was changed. There are none for what was left out.
    subjects: tuple[Subject, ...] = ()
    of_request: bool = False  # Whether checking the document as a request finds it again, for as long as it holds


@dataclass(frozen=True, kw_only=True)
class Opened:
    """One input, or one row of a file, once it is read."""

    document: Document  # Without `has_prompt`, only something to show: the reply itself, or a sample for the template
    kind: Kind = "conversation"  # What it was taken for. Only a whole file is a "dataset" or a "recording".
    format: str = "a conversation"  # The same for a person, such as "an Ollama request"
    conversions: Sequence[Conversion] = ()
    request: Mapping[str, Any] = field(default_factory=dict)  # Its settings, under OpenAI's names: model, stop, …
    # Neither is a setting. They are true only of the input as it was opened, and so are never sent on.
    logged_prompt: Any = None  # The `prompt` beside its messages: mostly a server's rendering, as text or IDs
    logged_text: str | None = None  # The text beside a raw prompt's IDs
    reply: RecordedReply | None = None
    template: str | None = None  # The source of a pasted chat template
    # For a training row
    in_dataset: bool = False
    from_batch: bool = False  # Whether a trainer has batched or packed it, and so has cut it already
    prompt_size: int | None = None  # How many messages come before its completion, if it is split in two
    rejected: "Opened | None" = None  # The other side of a preference pair
    used_keys: frozenset[str] = frozenset()  # The columns that the document was made of
    own_shape: bool = True  # Whether it is written as transformers takes it, and not as another API or trainer does

    @property
    def has_prompt(self) -> bool:
        """Whether `document` is something that a model was, or would be, given."""
        return self.kind not in ("reply", "template")

    @property
    def is_training_row(self) -> bool:
        """Whether it is meant for a trainer: it says what is trained, or it is in a dataset and is not a request."""
        if self.kind not in ("conversation", "prompt"):
            return False
        is_labelled = isinstance(self.document, RawPrompt) and self.document.is_labelled
        return self.in_dataset or is_labelled or self.prompt_size is not None

    def cut_at(self, max_length: int | None) -> "Opened":
        """The same as a row of a dataset whose trainer cuts rows at this length. Without one, it is unchanged."""
        if not max_length:
            return self
        return replace(self, request={**self.request, "max_length": max_length}, in_dataset=True)

    def parsed_reply(self, *, in_thought: bool = False) -> syntax.Reply:
        """Its reply as the grammar reads it. A raw prompt beside it shows whether it began inside a thought."""
        if self.reply is None:
            raise PlaygroundError(f"This is {self.format}, and holds no reply.")
        prompt = self.document.prompt if self.has_prompt and isinstance(self.document, RawPrompt) else ""
        opens_thought = isinstance(prompt, str) and prompt.endswith(syntax.THOUGHT_OPENER)
        reply = self.reply.parsed(in_thought=in_thought or opens_thought)
        return replace(reply, problems=[*reply.problems, *self.reply.broken_calls])


class ConversionLog:
    """Gathers the conversions of one input. One that recurs is listed once, with its places."""

    def __init__(self, line: int = 1) -> None:
        self.line = line  # On which the input starts in its file, for errors
        self.own_shape = True  # Whether the input is in the shape that somebody would hand to transformers
        self.for_server = False  # Whether it is a request, which a server reads before the template does
        self.in_dataset = False  # Whether it is a row, whose other columns mostly say where it came from
        self._places: dict[tuple[Code, str, bool], dict[str, None]] = {}
        self._changed: dict[tuple[Code, str, bool], tuple[Subject, ...]] = {}  # Empty until `locate`
        self._removed: dict[str, list[int]] = {"message": [], "tool": []}
        self._is_located = False
        self._unused: dict[bool, dict[str, list[str]]] = {}

    def note(self, code: Code, message: str, place: str = "") -> None:
        """Record something that is only worth knowing."""
        self._places.setdefault((code, message, False), {})[place] = None

    def loss(self, code: Code, message: str, place: str = "") -> None:
        """Record, as a warning, that something which may matter to the model was left out or guessed."""
        self._places.setdefault((code, message, True), {})[place] = None

    def fault(self, code: Code, message: str, place: str) -> None:
        """Record a warning about what a message or a tool still holds, so that editing that one ends it."""
        self.loss(code, message, place)
        self._changed.setdefault((code, message, True), ())

    def warn(self, code: Code, message: str, otherwise: str, place: str = "") -> None:
        """Record a change that transformers would not make; `otherwise` says what it does.

        It is only a note for another API's shape, which nobody would hand to transformers.
        """
        text = f"{message} {otherwise}" if self.own_shape else message
        self._places.setdefault((code, text, self.own_shape), {})[place] = None
        self._changed.setdefault((code, text, self.own_shape), ())

    def removed(self, place: str) -> None:
        """Record that "message 3" or "tool 2" is no longer one of its own, so that those after it move up."""
        noun, number = place.split()
        self._removed[noun].append(int(number))

    def locate(self, *, added_first: int) -> None:
        """Find what each change so far is about in the document, which has `added_first` more messages at its start.

        A result that was moved onto its call is found there. Only the first call counts, since the second side of a
        preference pair is not in the document.
        """
        if self._is_located:
            return
        self._is_located = True
        offsets = {"message": added_first - 1, "tool": -1}
        for key in self._changed.keys() & self._places.keys():
            found = [(each[1], int(each[2])) for each in map(_NUMBERED_PLACE.match, self._places[key]) if each]
            self._changed[key] = tuple(
                (noun, number + offsets[noun] - bisect_right(self._removed[noun], number)) for noun, number in found
            )

    def unused(self, path: str, *, warning: bool, value: Any = None) -> None:
        """Record a field that nothing read. Paths that differ only in their indexes are counted as one."""
        if self.in_dataset and not self.for_server and "." not in path:
            # Where the messages were made of columns, a sentence in another may well belong in them too.
            may_belong = is_content(path, value) or (is_prose(value) and not self.own_shape)
            warning = warning and may_belong and not path.startswith(("original_", "unmended_"))
        self._unused.setdefault(warning, {}).setdefault(re.sub(r"\[\d+\]", "[]", path), []).append(path)

    def repeat(self, earlier: "ConversionLog") -> None:
        """Record all that an earlier reading of the same input did. This log has recorded nothing yet."""
        vars(self).update(deepcopy(vars(earlier)))

    def forget(self, code: Code) -> None:
        """Take back a conversion that no longer holds."""
        self._places = {key: places for key, places in self._places.items() if key[0] != code}

    def conversions(self) -> list[Conversion]:
        """All that was recorded."""
        return [
            Conversion(
                code=code,
                message=_listed([place for place in places if place]) + message,
                warning=warning,
                subjects=self._changed.get((code, message, warning), ()),
            )
            for (code, message, warning), places in self._places.items()
        ] + [_unused_fields(list(paths.values()), warning, self.in_dataset) for warning, paths in self._unused.items()]


def is_content(column: str, value: Any) -> bool:
    """Whether a dataset's column seems meant for the prompt, by its name or by holding a file."""
    return bool(_CONTENT_COLUMN.search(column) and isinstance(value, str | list | dict) and value) or names_media(value)


def is_prose(value: Any) -> bool:
    """Whether a value is a text of several words."""
    return isinstance(value, str) and value.count(" ") > 1


def names_media(value: Any) -> bool:
    """Whether a value ends as the name of a picture, a sound or a video does."""
    kind = mimetypes.guess_type(value[-20:])[0] if isinstance(value, str) else None
    return str(kind).startswith(("image/", "audio/", "video/"))


def _listed(places: list[str]) -> str:
    more = f" and {len(places) - _PLACES_NAMED:,} more" if len(places) > _PLACES_NAMED else ""
    text = "; ".join(places[:_PLACES_NAMED]) + more
    return f"{text[:1].upper()}{text[1:]}: " if places else ""


def _unused_fields(groups: list[list[str]], warning: bool, in_dataset: bool) -> Conversion:
    names = [f"`{first}` and {len(like):,} like it" if like else f"`{first}`" for first, *like in groups]
    if len(names) > _FIELDS_NAMED:
        names[_FIELDS_NAMED:] = [f"{len(names) - _FIELDS_NAMED:,} more"]
    quietly = "No part of the prompt" if in_dataset else "Not applied here"
    lead = "Not read, and so missing from what is shown" if warning else quietly
    deepest = max((group[0] for group in groups), key=lambda path: "." in path)
    return Conversion(code="unused-field", message=f"{lead}: {', '.join(names)}.", warning=warning, field=deepest)
