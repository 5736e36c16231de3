"""A request cut down to what the model reads, so that it can cross to another process."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from playground.conversation import MediaKind
from playground.engines.protocol import Request, Sampling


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
    """The IDs, media and settings of one run, without the Prompt that they came from."""

    ids: Sequence[int]
    sampling: Sampling
    media: Sequence[MediaInput] = ()
    stop_ids: frozenset[int] = frozenset()
    visitor: str = ""

    @classmethod
    def of(cls, request: Request) -> "Job":
        """The job that a request asks for."""
        return cls(
            ids=request.ids,
            sampling=request.sampling,
            media=[
                MediaInput(
                    kind=each.kind, start=each.start, end=each.start + each.count, key=each.key, tensors=each.tensors
                )
                for each in request.prompt.attachments
            ],
            stop_ids=request.prompt.checkpoint.stop_ids,
            visitor=request.visitor,
        )
