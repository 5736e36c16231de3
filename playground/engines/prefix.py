"""The keys and values of tokens that the model has read, kept so that a run resumes where the prompt changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, PreTrainedConfig
from transformers.cache_utils import DummyLayer, DynamicLayer, DynamicSlidingWindowLayer

from playground.engines.job import Job, MediaInput

MAX_VISITORS = 64
_SPARE_TOKENS = 256


class _CacheFilled(Exception):
    """Ends a pass that has nothing more to add to the cache."""


class RewindableLayer(DynamicLayer):
    """One layer's keys and values, written in place. Setting `length` back forgets the tokens after it.

    For that, a sliding-window layer keeps `budget` bytes of the tokens from before its window.
    """

    def __init__(self, window: int | None, budget: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.is_sliding = window is not None
        self.length = 0
        self.buffers: list[torch.Tensor] = []  # Keys and values, by row, head and position, with room to spare
        self.after_update: Callable[[], None] | None = None
        self._window, self._budget = window, budget
        self._first = 0  # The position of the oldest token held

    @property
    def size(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers)

    def select(self, rows: Sequence[int]) -> "RewindableLayer":
        """A copy that has these rows of the batch."""
        layer = copy(self)
        layer.buffers = [each[list(rows), :, : self.length - self._first + _SPARE_TOKENS] for each in self.buffers]
        return layer

    def can_rewind_to(self, position: int) -> bool:
        """Whether the whole window before `position` is still held."""
        return self._visible_from(position) >= self._first

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        states = key_states, value_states
        end = self.length + key_states.shape[2]
        if not self.buffers or end - self._first > self.buffers[0].shape[2]:
            self._make_room(states, end)
        for buffer, new in zip(self.buffers, states, strict=True):
            buffer[:, :, self.length - self._first : end - self._first] = new
        visible = slice(self._visible_from(self.length) - self._first, end - self._first)
        self.keys, self.values = (buffer[:, :, visible] for buffer in self.buffers)
        self.length, self.is_initialized = end, True
        if self.after_update:
            self.after_update()
        return self.keys, self.values

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        offset = self._visible_from(self.length)
        return self.length + query_length - offset, offset

    def get_seq_length(self) -> int:
        return self.length

    def _visible_from(self, position: int) -> int:
        return max(position - self._window + 1, 0) if self._window else 0

    def _make_room(self, states: Sequence[torch.Tensor], end: int) -> None:
        behind = self._budget // sum(each[:, :, 0].nbytes for each in states)
        first = max(self._first, self._visible_from(self.length) - behind)
        capacity = (end - first) * 9 // 8 + _SPARE_TOKENS
        buffers = [each.new_empty(*each.shape[:2], capacity, each.shape[3]) for each in states]
        for new, old in zip(buffers, self.buffers, strict=False):
            new[:, :, : self.length - first] = old[:, :, first - self._first : self.length - self._first]
        self.buffers, self._first = buffers, first


class Prefix:
    """The tokens that a model has read, with their keys and values."""

    def __init__(self, config: PreTrainedConfig, budget: int) -> None:
        self.cache = DynamicCache(config=config)
        self.ids: list[int] = []
        self.media: set[MediaInput] = set()
        self.chunk_ends: list[int] = []  # Of the leading chunks that were read just as a cold run reads them
        self.logits: dict[int, torch.Tensor] = {}  # Those that follow the last prompt, by its length
        # Recurrent state cannot go back, and these kinds of rotary embedding depend on the length of what is read.
        rotary = str(getattr(config.get_text_config(), "rope_parameters", ""))
        kinds = {type(layer) for layer in self.cache.layers} - {DummyLayer}
        plain = bool(kinds) and kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
        self.resumable = plain and "dynamic" not in rotary and "longrope" not in rotary
        for index, layer in enumerate(self.cache.layers):
            if self.resumable and isinstance(layer, DynamicLayer):
                window = getattr(layer, "sliding_window", None)
                self.cache.layers[index] = RewindableLayer(window, budget // 2 // len(self.cache))

    @property
    def layers(self) -> list[RewindableLayer]:
        """Those that have keys and values of their own. There are none unless the prefix is resumable."""
        return [layer for layer in self.cache.layers if isinstance(layer, RewindableLayer)]

    @property
    def has_layers_without_keys(self) -> bool:
        """Whether some layers use the keys and values of earlier ones, as in E2B."""
        return len(self.layers) < len(self.cache.layers)

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    @property
    def bytes_per_token(self) -> int:
        return sum(buffer[:, :, 0].nbytes for layer in self.layers for buffer in layer.buffers)

    def select(self, rows: Sequence[int]) -> "Prefix":
        """A copy of a resumable prefix, with these rows of its batch. `[0] * 8` lets eight replies go on from it."""
        prefix = copy(self)
        prefix.cache = copy(self.cache)
        prefix.cache.layers = [
            layer.select(rows) if isinstance(layer, RewindableLayer) else layer for layer in self.cache.layers
        ]
        prefix.ids, prefix.media, prefix.chunk_ends = self.ids.copy(), self.media.copy(), self.chunk_ends.copy()
        return prefix

    @contextmanager
    def without_logits(self) -> Iterator[None]:
        """Leave the pass as soon as every layer has its keys. Of E2B, that spares 21 of 35 layers and the output."""
        last = self.layers[-1]

        def leave() -> None:
            if all(layer.length == last.length for layer in self.layers):
                raise _CacheFilled

        last.after_update = leave
        try:
            with suppress(_CacheFilled):
                yield
        finally:
            last.after_update = None

    def shared_with(self, job: Job, most: int) -> int:
        """How many of the job's first `most` tokens need no reading. It never ends inside a picture or a clip."""
        most = min(len(self.ids), most)
        changed = np.flatnonzero(np.not_equal(self.ids[:most], job.ids[:most]))[:1].tolist()
        shared: int = min([most, *changed, *(media.start for media in self.media.symmetric_difference(job.media))])
        if shared == len(job.ids) and shared not in self.logits:
            shared -= 1
        return next((media.start for media in job.media if media.start < shared < media.end), shared)

    def rewind(self, position: int) -> bool:
        """Forget all from `position` on, unless a sliding layer no longer holds the window before it."""
        if not all(layer.can_rewind_to(position) for layer in self.layers):
            return False
        for layer in self.layers:
            layer.length = position
        del self.ids[position:]
        self.media = {media for media in self.media if media.end <= position}
        self.chunk_ends = [end for end in self.chunk_ends if end <= position]
        self.logits = {length: logits for length, logits in self.logits.items() if length <= position}
        return True


class PrefixCache:
    """Each visitor's last prefix. A run takes it out while it works, so no two runs ever write to one."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._prefixes: dict[str, Prefix] = {}  # Oldest first

    @property
    def size(self) -> int:
        return sum(prefix.size for prefix in self._prefixes.values())

    def take(self, visitor: str) -> Prefix | None:
        """Remove the visitor's prefix and return it."""
        return self._prefixes.pop(visitor, None)

    def put(self, visitor: str, prefix: Prefix) -> None:
        """Keep a prefix, and drop the oldest ones that no longer fit."""
        self.take(visitor)
        if prefix.resumable and prefix.size <= self.budget:
            self._prefixes[visitor] = prefix
        while self.size > self.budget or len(self._prefixes) > MAX_VISITORS:
            self.take(next(iter(self._prefixes)))

    def clear(self) -> None:
        """Drop every prefix."""
        self._prefixes.clear()
