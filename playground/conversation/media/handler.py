"""What the handler of every kind of media does.

Tensors come from transformers' own image processors and feature extractors. Those import torch, so a handler works
out the number of soft tokens from the same settings, and checks every tensor against that number.
"""

import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel

from playground.caching import Cache, cached_property
from playground.conversation.document import Json, Media, MediaKind, frozen
from playground.conversation.media import data_urls
from playground.errors import LimitError, PlaygroundError
from playground.limits import MAX_FILE_BYTES, MEDIA_LIMITS, MediaLimits, refuse_above

Tensors = dict[str, NDArray[Any]]
Content = TypeVar("Content")  # A decoded file, such as pixels or samples

_DATA_URL = re.compile("data:[^,]*;base64,")
CACHE_BYTES = 350_000_000
_MOST_CONTENT_BYTES = 300_000_000  # A larger file counts as this much, so that it is kept, though no other beside it.
_REMEMBERED_FILES = 100_000
# A file of a few kilobytes can take a gigabyte once it is decoded, so the whole process works on one at a time.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What a handler needs to know of a checkpoint."""

    name: str
    config: Mapping[str, Any]
    processor_config: Mapping[str, Any]
    tokens: Collection[str]  # The added tokens of its vocabulary
    is_gguf: bool = False


class Markers(NamedTuple):
    """How one file stands in a prompt: `placeholder` becomes `before`, a run of `soft` tokens, and `after`."""

    placeholder: str
    before: str
    soft: str
    after: str


class Architecture(NamedTuple):
    """How one `model_type` takes a kind of media: its markers, and the class in transformers that makes its tensors."""

    markers: Markers
    processor_class: str


class Facts(NamedTuple):
    """A file's hash, and its size: an upright width and height, or a clip's number of samples."""

    digest: str
    size: tuple[int, ...]


class Run(NamedTuple):
    """One unbroken run of a file's soft tokens. A picture or clip has one, and a video one for each frame."""

    lead: str = ""  # The text before its opener
    frame: int | None = None


@dataclass(frozen=True, kw_only=True)
class Cost:
    """How many soft tokens a file takes, at which budget, and why it cannot be run, if so."""

    count: int | None = None  # In each run. It is None if that is unknown.
    runs: Sequence[Run] = (Run(),)
    budget: int | None = None
    obstacle: str | None = None


class Region(NamedTuple):
    """A piece of a file, which can be blanked to see whether it matters."""

    label: str  # Such as "top left" or "2–4 s"
    tokens: list[int]  # Its soft tokens, counted among the file's own
    box: tuple[float, float, float, float]  # Left, top, right and bottom, from 0 to 1. Time runs from left to right.


class Preview(BaseModel):
    """What the page shows of a file. `preview` is a data URL. What is unknown is None, and `obstacle` says why."""

    kind: MediaKind
    name: str | None
    tokens: int | None
    obstacle: str | None
    preview: str | None = None


class MediaHandler(ABC, Generic[Content]):
    """One kind of media. The class reads and exports its files, and an instance prepares them for one checkpoint."""

    kind: ClassVar[MediaKind]
    architectures: ClassVar[Mapping[str, Architecture]]  # By `model_type`
    preview_class: ClassVar[type[Preview]]
    # Its names in transformers: the tower in config.json, the entry in processor_config.json, the processor's argument
    tower: ClassVar[str]
    settings_key: ClassVar[str]
    argument: ClassVar[str]
    # Words for messages
    noun: ClassVar[str]
    file_types: ClassVar[str]
    capable_models: ClassVar[str]

    @classmethod
    @abstractmethod
    def parts_of(cls, data: bytes, name: str, limits: MediaLimits) -> list[Media]:
        """The message parts that hold a file. There are none if the file is of another kind."""

    @staticmethod
    @abstractmethod
    def decode(url: str, limits: MediaLimits) -> Content | None:
        """The content of a data URL's file, or None if the file is of another kind."""

    @staticmethod
    @abstractmethod
    def openai_part(url: str) -> Json:
        """A data URL as a content part of an OpenAI chat request."""

    @abstractmethod
    def regions(self, media: Media, budget: int | None) -> list[Region]:
        """A few pieces that together cover a file's soft tokens."""

    @abstractmethod
    def _blanked(self, content: Content, media: Media, regions: Sequence[Region]) -> Media: ...

    @abstractmethod
    def _measure(self, content: Content) -> tuple[tuple[int, ...], int]:
        """The content's size for `Facts`, and the bytes of memory that it takes."""

    @abstractmethod
    def _cost(self, media: Media, size: tuple[int, ...], budget: int | None) -> Cost: ...

    @abstractmethod
    def _tensors(self, content: Content, budget: int | None, frame: int | None) -> tuple[Tensors, int]:
        """What transformers makes of the content, and how many soft tokens that amounts to."""

    @abstractmethod
    def _preview(self, content: Content, media: Media, budget: int | None) -> Json:
        """The fields of `preview_class` that depend on the content."""

    @abstractmethod
    def _lossless_url(self, content: Content, budget: int | None, *, resized: bool) -> str: ...

    @classmethod
    def read(cls, media: Media, limits: MediaLimits = MEDIA_LIMITS) -> Content:
        """Decode a part's data URL, without a cache."""
        with decoding(media.label):
            url = media.url or ""
            if not _DATA_URL.match(url):
                cause = "Its url is not a base64 data URL, and nothing is fetched" if url else "The part holds no data"
                raise PlaygroundError(f"{cause}. Attach the file, or remove the part.")
            refuse_above((len(url) - url.index(",")) * 3 // 4, MAX_FILE_BYTES, "bytes")
            content = cls.decode(url, limits)
            if content is None:
                raise PlaygroundError(f"It is damaged, or it is not {cls.file_types}.")
            return content

    def __init__(self, model: ModelInfo, cache: Cache[Any]) -> None:
        self.model = model
        self.architecture = self.architectures.get(model.config.get("model_type", ""))
        self.markers = (self.architecture or self.architectures["gemma4"]).markers
        given = model.processor_config.get(self.settings_key) or {}
        self.settings = {key: value for key, value in given.items() if value is not None}
        self.unsupported_reason = self._missing_support()  # Why this kind cannot be run here, if so
        self.can_count = self.unsupported_reason is None
        self._cache = cache
        self._facts: Cache[Facts | str] = Cache(_REMEMBERED_FILES)  # For a damaged file, what is wrong with it

    def facts(self, media: Media) -> Facts:
        """A file's hash and size. It is decoded only the first time, even if it is damaged."""
        if isinstance(known := self._facts.get(content_key(media)), Facts):
            return known
        with self._decoded(media) as content:
            digest = data_urls.digest(media.url or "")[:16]
            facts = Facts(digest, self._measure(content)[0])
        self._facts.put(content_key(media), facts)
        return facts

    def cost(self, media: Media, budget: int | None = None) -> Cost:
        """The soft tokens that a file takes, at the conversation's `max_soft_tokens`. A damaged file is an obstacle."""
        if not self.can_count:
            return Cost(obstacle=self.unsupported_reason)
        try:
            return self._cost(media, self.facts(media).size, budget)
        except PlaygroundError as error:
            return Cost(obstacle=str(error))

    def tensors(self, media: Media, budget: int | None, frame: int | None = None) -> Tensors:
        """A batch of one, under the model's own argument names. The arrays are shared: do not write to them."""
        if self.unsupported_reason:
            raise PlaygroundError(self.unsupported_reason)
        key = "tensors", content_key(media), budget, frame
        if (tensors := self._cache.get(key)) is None:
            with self._decoded(media) as content:
                tensors, count = self._tensors(content, budget, frame)
            if count != (shown := self.cost(media, budget).count):
                raise PlaygroundError(
                    f"This model's processor made {count} soft tokens where {shown} were shown. "
                    "Restore the processor_config.json of the model that it was made from."
                )
            self._cache.put(key, tensors, sum(array.nbytes for array in tensors.values()))
        return dict(tensors)

    def preview(self, media: Media, budget: int | None = None) -> Preview:
        """The file as the model gets it, for the page."""
        cost = self.cost(media, budget)
        tokens = cost.count and cost.count * len(cost.runs)
        fields = {"kind": media.type, "name": media.name, "tokens": tokens, "obstacle": cost.obstacle}
        key = "preview", content_key(media), cost.budget, frozen(media.model_extra)
        try:
            if (details := self._cache.get(key)) is None:
                with self._decoded(media) as content:
                    details = self._preview(content, media, cost.budget)
                self._cache.put(key, details, len(str(details)))
        except PlaygroundError as error:
            details = {"obstacle": str(error)}
        return self.preview_class.model_validate(fields | details)

    def blanked(self, media: Media, regions: Sequence[Region]) -> Media:
        """The file with these of its regions made plain or silent. It takes the same number of soft tokens."""
        name = f"{media.label} ({', '.join(region.label for region in regions)} blanked)"
        with self._decoded(media) as content:
            return self._blanked(content, media, regions).replace(name=name)

    def lossless_url(self, media: Media, budget: int | None, *, resized: bool) -> str:
        """The file as a data URL that leaves a server's decoder no say in rotation, transparency or resampling."""
        with self._decoded(media) as content:
            return self._lossless_url(content, budget, resized=resized)

    @contextmanager
    def _decoded(self, media: Media) -> Iterator[Content]:
        """The content of a part. No other file is decoded until the block ends."""
        key = content_key(media)
        if isinstance(damage := self._facts.get(key), str):
            raise PlaygroundError(f"{media.label} cannot be read. {damage}")
        own_key = key, os.getpid()  # A forked process cannot use its parent's decoder.
        with _ONE_AT_A_TIME:
            if (content := self._cache.get(own_key)) is None:
                try:
                    content = self.read(media)
                except PlaygroundError as error:
                    self._facts.put(key, _cause(error.__cause__))
                    raise
                self._cache.put(own_key, content, min(self._measure(content)[1], _MOST_CONTENT_BYTES))
            yield content

    @cached_property
    def _processor(self) -> Any:
        import transformers

        return getattr(transformers, self._processor_class()).from_dict(dict(self.settings))

    def _processor_class(self) -> str:
        assert self.architecture  # Otherwise the kind is unsupported, and no tensors are asked for.
        return self.architecture.processor_class

    def _missing_support(self) -> str | None:
        name, processor = self.model.name, self.settings_key.replace("_", " ")
        source = "from the model that it was made from"
        if self.model.is_gguf:
            return f"A GGUF file holds no {processor} for {self.argument}. Choose the model's Hub ID or folder."
        if self.model.config.get(self.tower) is None:
            return f"{name} takes no {self.argument}. Choose {self.capable_models}."
        if not self.architecture:
            return (
                f"The playground cannot prepare {self.argument} for the architecture of {name}. "
                f"Choose {self.capable_models}."
            )
        if not self.settings:
            return f"{name} has no settings for its {processor}. Copy processor_config.json {source}."
        if self.markers.soft not in self.model.tokens:
            return f"The tokenizer of {name} has no {self.markers.soft}. Copy the tokenizer {source}."
        return None


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Wait for the turn to decode a file, and name the file in whatever error its decoder raises."""
    try:
        with _ONE_AT_A_TIME:
            yield
    except MemoryError:
        raise  # The file may be sound, so this must not be remembered as damage.
    except Exception as error:  # Decoders raise anything from SyntaxError to EOFError.
        error_class = LimitError if isinstance(error, LimitError) else PlaygroundError
        raise error_class(f"{name} cannot be read. {_cause(error)}") from error


def _cause(error: BaseException | None) -> str:
    return str(error) if isinstance(error, PlaygroundError) else f"It is damaged ({error}). Export it again."


def content_key(media: Media) -> tuple[str, int, int]:
    """Stands for a part's content without keeping its megabytes alive. Python hashes a string only once."""
    return media.type, len(media.url or ""), hash(media.url)
