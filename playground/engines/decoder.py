"""The decode loop of one loaded model. It is for one thread at a time, though runs may take turns."""

from collections.abc import Generator
from contextlib import nullcontext
from typing import Any

import torch

from playground.caching import Cache
from playground.engines.job import Job, MediaInput
from playground.engines.network import Network
from playground.engines.prefix import Prefix, PrefixCache
from playground.engines.protocol import Event, Notice, Progress, Reused
from playground.engines.sampling import Sampler
from playground.errors import PlaygroundError

CHUNK_TOKENS = 512
_MIN_CACHE_BYTES = 256_000_000
_MEDIA_CACHE_BYTES = 256_000_000
# What else in generation_config.json would steer transformers' `generate`, and the value at which it does nothing.
_NOT_APPLIED = {
    **dict.fromkeys(["repetition_penalty", "typical_p", "num_beams"], 1),
    **dict.fromkeys(["min_p", "no_repeat_ngram_size", "min_length", "min_new_tokens", "bad_words_ids"], 0),
}


class Decoder:
    """A loaded model and its caches. `cache_bytes` lowers the limit on keys and values, as for a small GPU."""

    def __init__(self, model: Any, *, chunk_tokens: int = CHUNK_TOKENS, cache_bytes: int | None = None) -> None:
        self.size: int = model.get_memory_footprint()
        devices = dict.fromkeys(weight.device.type.upper() for weight in model.parameters())
        self.label = f"{' and '.join(devices)}, {str(model.dtype).removeprefix('torch.')}"
        budget = max(self.size // 4, _MIN_CACHE_BYTES)
        self.prefix_cache = PrefixCache(budget if cache_bytes is None else min(budget, cache_bytes))
        self._network: Network | None = Network(model)
        self._encoded: Cache[torch.Tensor] = Cache(_MEDIA_CACHE_BYTES)
        self._chunk_tokens = chunk_tokens

    @property
    def network(self) -> Network:
        """The model, unless it has been unloaded."""
        if not self._network:
            raise PlaygroundError("This model was unloaded to make room for another. Run again to load it.")
        return self._network

    def unload(self) -> None:
        """Free the memory now, even if a run that was left unfinished still refers to this."""
        self._network = None
        self._encoded = Cache(_MEDIA_CACHE_BYTES)
        self.prefix_cache.clear()

    def run(self, job: Job) -> Generator[Event, None, None]:
        """Read what is new in the prompt, and then write the reply."""
        self._check(job)
        settings = self.network.model.generation_config
        if unused := [name for name, idle in _NOT_APPLIED.items() if (getattr(settings, name, None) or idle) != idle]:
            yield Notice(text=f"The checkpoint's {', '.join(unused)} is not applied, unlike in transformers' generate.")
        sampler = Sampler(job.sampling, settings.suppress_tokens or ())
        prefix = self._resume(job)
        try:
            logits = yield from self._read_prompt(job, prefix)
            for remaining in reversed(range(job.sampling.max_tokens)):
                token = sampler.draw(logits)
                yield token
                if token.id in job.stop_ids or not remaining:
                    break
                logits = self.network.forward([token.id], prefix.cache)
                prefix.ids.append(token.id)
        except GeneratorExit:
            pass  # A stop comes between passes, and leaves the prefix sound. A failure may not, so it is not kept.
        except (MemoryError, RuntimeError):
            self.prefix_cache.clear()  # If memory ran out, the next try needs all there is.
            raise
        self.prefix_cache.put(job.visitor, prefix)

    def _check(self, job: Job) -> None:
        if not job.ids:
            raise PlaygroundError("The prompt is empty. Write at least one token.")
        rows = self.network.model.get_input_embeddings().num_embeddings
        if min(job.ids) < 0 or max(job.ids) >= rows:
            token = next(token for token in job.ids if not 0 <= token < rows)
            raise PlaygroundError(f"The model has no token {token}: its IDs end at {rows - 1}. Remove that token.")

    def _chunk_end(self, job: Job, start: int) -> int:
        """A picture's tokens may attend to one another in both directions, so no chunk ends inside media."""
        end = min(start + self._chunk_tokens, len(job.ids))
        return next((media.end for media in job.media if media.start < end < media.end), end)

    def _cold_chunk_ends(self, job: Job, prefix: Prefix) -> list[int]:
        """0, then the ends of the prefix's chunks for as long as a cold run of this job would cut the same."""
        ends = [0]
        for end in prefix.chunk_ends:
            if end != self._chunk_end(job, ends[-1]):
                break
            ends.append(end)
        return ends

    def _resume(self, job: Job) -> Prefix:
        if prefix := self.prefix_cache.take(job.visitor):
            position = prefix.shared_with(job)
            if job.sampling.seed is not None and self.network.model.dtype != torch.float32:
                # In 16 bits, rounding depends on how tokens were grouped. A seed repeats only if that never varies.
                position = max(end for end in self._cold_chunk_ends(job, prefix) if end <= position)
            if prefix.rewind(position):
                return prefix
        return Prefix(self.network.model.config, self.prefix_cache.budget)

    def _read_prompt(self, job: Job, prefix: Prefix) -> Generator[Event, None, torch.Tensor]:
        total = len(job.ids)
        yield Reused(count=len(prefix.ids))
        cold = self._cold_chunk_ends(job, prefix)[-1] == len(prefix.ids)
        while (start := len(prefix.ids)) < total:
            end = self._chunk_end(job, start) if prefix.resumable else total
            progress, encoded = Progress(stage="read", done=start, total=total), []
            for media in job.media:
                if start <= media.start < end:
                    yield progress
                    encoded.append((media, self._encode(media, job.visitor)))
            yield progress
            with prefix.without_logits() if end < total else nullcontext():
                prefix.logits = {end: self.network.forward(job.ids[start:end], prefix.cache, encoded)}
            prefix.ids += job.ids[start:end]
            prefix.media.update(media.without_content() for media, _ in encoded)
            if cold:
                prefix.chunk_ends.append(end)
        return prefix.logits[total]

    def _encode(self, media: MediaInput, visitor: str) -> torch.Tensor:
        rows = self._encoded.get((visitor, media.key))
        if rows is None:
            rows = self.network.encode(media)
            self._encoded.put((visitor, media.key), rows, rows.nbytes)
        return rows
