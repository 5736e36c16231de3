"""A request cut down to what the model reads, so that it can cross to another process."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from numpy.typing import NDArray

from playground.conversation import MediaKind
from playground.engines.protocol import Input, Request, Sampling, ScoreRequest
from playground.errors import PlaygroundError


@dataclass(frozen=True, kw_only=True)
class MediaInput:
    """A picture or clip in a prompt. Two are equal if they put the same content in the same place."""

    kind: MediaKind
    start: int
    end: int
    key: Hashable
    tensors: Callable[[], Mapping[str, NDArray[Any]]] = field(compare=False)

    def without_content(self) -> "MediaInput":
        """An equal one that is safe to keep. `tensors` would hold on to the file and to the checkpoint's caches."""
        return replace(self, tensors=dict)


@dataclass(frozen=True, kw_only=True)
class Job:
    """The IDs and media that a model reads, without the Prompt that they came from."""

    ids: Sequence[int]
    media: Sequence[MediaInput] = ()
    visitor: str = ""

    def portable(self) -> Self:
        """An equal job for another process: its media is prepared now, and travels as plain arrays."""
        return replace(self, media=[replace(each, tensors=partial(dict, each.tensors())) for each in self.media])


@dataclass(frozen=True, kw_only=True)
class ReplyJob(Job):
    """Write a reply for each of `samples`, which differ only in their seeds."""

    samples: Sequence[Sampling]
    stop_ids: frozenset[int] = frozenset()
    earlier: Sequence[Sequence[int]] = ()

    @classmethod
    def of(cls, request: Request) -> "ReplyJob":
        """The job that a request asks for."""
        return cls(
            ids=request.ids,
            media=_media(request),
            visitor=request.visitor,
            samples=request.samples,
            stop_ids=request.prompt.checkpoint.stop_ids,
            earlier=request.earlier,
        )


@dataclass(frozen=True, kw_only=True)
class ScoreJob(Job):
    """Give the probability of each of `targets`. The last of them follows the last of `ids`, and so on backwards."""

    targets: Sequence[int]
    influence: bool = False
    trial: bool = False

    @property
    def first(self) -> int:
        """The position whose logits score the first target."""
        return len(self.ids) - len(self.targets)

    @classmethod
    def of(cls, request: ScoreRequest) -> "ScoreJob":
        """The job that a request asks for. What follows the span is not read."""
        ids, media = request.ids, _media(request)
        span = range(len(request.prompt), len(ids)) if request.span is None else request.span
        if not 0 < span.start < span.stop <= len(ids):
            raise PlaygroundError("There is nothing to score. Choose at least one token, after the first.")
        if any(each.start <= edge <= each.end for each in media for edge in (span.start, span.stop)):
            raise PlaygroundError("The tokens to score cannot begin or end inside media. Choose text.")
        if (context := request.prompt.checkpoint.context_length) and span.stop > context:
            raise PlaygroundError(f"These tokens end at {span.stop:,}, past this model's context of {context:,}.")
        return cls(
            ids=ids[: span.stop - 1],
            media=[each for each in media if each.end < span.stop],
            visitor=request.visitor,
            targets=ids[span.start : span.stop],
            influence=request.influence,
            trial=request.trial,
        )


def _media(request: Input) -> list[MediaInput]:
    return [
        MediaInput(kind=each.kind, start=each.start, end=each.start + each.count, key=each.key, tensors=each.tensors)
        for each in request.prompt.attachments
    ]
