"""A request cut down to what the model reads, so that it can cross to another process."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from playground.conversation import MediaKind
from playground.engines.protocol import Request, Sampling


@dataclass(frozen=True, kw_only=True)
class MediaInput:
    """Two are equal if they put the same content in the same place."""

    kind: MediaKind
    start: int
    end: int
    key: Hashable
    tensors: Callable[[], Mapping[str, NDArray[Any]]] = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Job:
    ids: Sequence[int]
    sampling: Sampling
    media: Sequence[MediaInput] = ()
    stop_ids: frozenset[int] = frozenset()
    visitor: str = ""

    @classmethod
    def of(cls, request: Request) -> "Job":
        return cls(
            ids=[*request.prompt.ids.tolist(), *request.continuation],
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
