"""One loaded model at work: reading a prompt, and then writing replies or scoring given tokens.

It is for one thread at a time, though jobs may take turns.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from playground.caching import Cache
from playground.engines import cpu
from playground.engines.drafting import Drafter
from playground.engines.influence import InfluenceEstimator
from playground.engines.job import Job, MediaInput, ReplyJob, ScoreJob
from playground.engines.network import Network
from playground.engines.prefix import Prefix, PrefixCache
from playground.engines.protocol import MAX_BATCH, Event, Notice, Progress, Reused
from playground.engines.sampling import Sampler, score
from playground.errors import PlaygroundError

CHUNK_TOKENS = 512
_SCORED_SHARE = 4  # A chunk that is scored is a quarter as long, since each token has a megabyte of logits in Gemma.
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

    def run(self, job: ReplyJob | ScoreJob) -> Generator[Event, None, None]:
        """Do a job, step by step."""
        if not job.ids:
            raise PlaygroundError("The prompt is empty. Write at least one token.")
        ids = [*job.ids, *job.targets] if isinstance(job, ScoreJob) else job.ids
        rows = self._vocabulary_size
        if min(ids) < 0 or max(ids) >= rows:
            token = next(token for token in ids if not 0 <= token < rows)
            raise PlaygroundError(f"The model has no token {token}: its IDs end at {rows - 1}. Remove that token.")
        yield from self._score(job) if isinstance(job, ScoreJob) else self._generate(job)

    @property
    def _vocabulary_size(self) -> int:
        return len(self.network.model.get_input_embeddings().weight)

    # Writing

    def _generate(self, job: ReplyJob) -> Iterator[Event]:
        """Read the prompt, and write the replies in batches whose keys and values fit the cache's budget."""
        settings = self.network.model.generation_config
        if unused := [name for name, idle in _NOT_APPLIED.items() if (getattr(settings, name, None) or idle) != idle]:
            yield Notice(text=f"The checkpoint's {', '.join(unused)} is not applied, unlike in transformers' generate.")
        waiting = [Sampler(each, settings.suppress_tokens or (), index) for index, each in enumerate(job.samples)]
        # In 16 bits, rounding depends on how tokens were grouped. A seed repeats only if that never varies.
        as_cold = job.samples[0].seed is not None and self.network.model.dtype != torch.float32
        earlier = [] if as_cold else job.earlier
        while waiting:
            with self._resumed(job, len(job.ids), as_cold=as_cold) as prefix:
                logits = yield from self._read_prompt(job, prefix)
                fitting = self.prefix_cache.budget // (prefix.bytes_per_token * len(job.ids)) if prefix.resumable else 1
                size = min(len(waiting), MAX_BATCH, max(fitting, 1))
                batch, waiting = waiting[:size], waiting[size:]
                if size == 1:
                    drafter = Drafter(job.ids, earlier, self._vocabulary_size, cpu.extra_token_cost(self.network.model))
                    yield from self._decode(job, prefix, logits, batch, drafter if prefix.resumable else None)
                    continue
            yield from self._decode(job, prefix.select([0] * size), logits.expand(size, 1, -1), batch, None)

    def _decode(
        self, job: ReplyJob, prefix: Prefix, logits: torch.Tensor, samplers: list[Sampler], drafter: Drafter | None
    ) -> Iterator[Event]:
        """Write one reply in each row of `prefix`, starting from the logits that follow the prompt.

        A pass reads each reply's last token and, for a single reply, a draft of the next ones. Every token is drawn
        from the model's own logits. A draft that was right only means that the logits after it are there already.
        """
        draft: list[int] = []
        remaining = job.samples[0].max_tokens
        while True:
            for position in range(len(draft) + 1):
                tokens = [sampler.draw(row[position]) for sampler, row in zip(samplers, logits, strict=True)]
                yield from tokens
                remaining -= 1
                going = [row for row, token in enumerate(tokens) if token.id not in job.stop_ids]
                if not going or not remaining:
                    return
                if drafter:
                    drafter.add(tokens[0].id)
                if position < len(draft) and tokens[0].id != draft[position]:
                    prefix.rewind(len(prefix.ids) - len(draft) + position)
                    break
            if len(going) < len(samplers):
                prefix, samplers = prefix.select(going), [samplers[row] for row in going]
            draft = drafter.draft(remaining - 1) if drafter else []
            rows = [[tokens[row].id, *draft] for row in going]
            logits = self.network.forward(rows, prefix.cache, keep=len(draft) + 1, shared=len(job.ids))
            prefix.ids += rows[0]

    # Scoring

    def _score(self, job: ScoreJob) -> Iterator[Event]:
        with self._resumed(job, job.first, trial=job.trial) as prefix:
            yield Reused(count=len(prefix.ids))
            for chunk, targets in self._scoring_chunks(job, prefix, len(prefix.ids)):
                logits = yield from self._read_chunk(job, prefix, chunk.stop, keep=len(targets))
                yield from map(score, logits[0], targets)
            if job.influence:
                estimator, total = InfluenceEstimator(self.network, prefix), len(job.ids)
                for chunk, targets in reversed(list(self._scoring_chunks(job, prefix, 0))):
                    yield Progress(stage="estimate", done=total - chunk.stop, total=total)
                    encoded = [(each, self._encode(each, job.visitor)) for each in job.media if each.start in chunk]
                    estimator.step_back(chunk, encoded, targets)
                yield estimator.result()

    def _scoring_chunks(self, job: ScoreJob, prefix: Prefix, start: int) -> Iterator[tuple[range, list[int]]]:
        """The positions of each pass from `start` on, with the targets that its last positions score."""
        while start < len(job.ids):
            if not prefix.resumable:
                end = len(job.ids)
            elif start < job.first and prefix.has_layers_without_keys:  # A pass that scores nothing skips those.
                end = min(self._chunk_end(job, start), job.first)
            else:
                end = min(self._chunk_end(job, start), self._chunk_end(job, max(start, job.first), _SCORED_SHARE))
            yield range(start, end), list(job.targets[max(start - job.first, 0) : max(end - job.first, 0)])
            start = end

    # Reading

    @contextmanager
    def _resumed(self, job: Job, most: int, *, as_cold: bool = False, trial: bool = False) -> Iterator[Prefix]:
        """A prefix that holds what is cached of the job's first `most` tokens. Unless a `trial`, it is kept after.

        `as_cold` reuses only whole chunks that a run with no cache would have cut the same.
        """
        prefix = self.prefix_cache.take(job.visitor)
        if prefix and trial:
            self.prefix_cache.put(job.visitor, prefix)
            prefix = prefix.select([0])
        position = prefix.shared_with(job, most) if prefix else 0
        if prefix and as_cold:
            position = max(end for end in self._cold_chunk_ends(job, prefix) if end <= position)
        if not (prefix and prefix.rewind(position)):
            prefix = Prefix(self.network.model.config, self.prefix_cache.budget)
        sound = False  # A stop comes between passes, and leaves the prefix sound. A failure may not.
        try:
            yield prefix
            sound = True
        except GeneratorExit:
            sound = True
            raise
        except (MemoryError, RuntimeError):
            self.prefix_cache.clear()  # If memory ran out, the next try needs all there is.
            raise
        finally:
            if sound and not trial:
                self.prefix_cache.put(job.visitor, prefix)

    def _chunk_end(self, job: Job, start: int, share: int = 1) -> int:
        """A picture's tokens may attend to one another in both directions, so no chunk ends inside media."""
        end = min(start + self._chunk_tokens // share, len(job.ids))
        return next((media.end for media in job.media if media.start < end < media.end), end)

    def _cold_chunk_ends(self, job: Job, prefix: Prefix) -> list[int]:
        """0, then the ends of the prefix's chunks for as long as a cold run of this job would cut the same."""
        ends = [0]
        for end in prefix.chunk_ends:
            if end != self._chunk_end(job, ends[-1]):
                break
            ends.append(end)
        return ends

    def _read_prompt(self, job: Job, prefix: Prefix) -> Generator[Event, None, torch.Tensor]:
        """Read what the prefix lacks of the job, and return the logits that follow."""
        total = len(job.ids)
        yield Reused(count=len(prefix.ids))
        cold = self._cold_chunk_ends(job, prefix)[-1] == len(prefix.ids)
        while (start := len(prefix.ids)) < total:
            end = self._chunk_end(job, start) if prefix.resumable else total
            logits = yield from self._read_chunk(job, prefix, end, keep=int(end == total))
            prefix.logits = {end: logits} if end == total else {}
            if cold:
                prefix.chunk_ends.append(end)
        return prefix.logits[total]

    def _read_chunk(self, job: Job, prefix: Prefix, end: int, keep: int) -> Generator[Event, None, torch.Tensor]:
        """Read on to `end` in one pass, and return the logits that follow the last `keep` tokens."""
        start, logits = len(prefix.ids), torch.empty(1, 0)
        progress = Progress(stage="read", done=start, total=len(job.ids))
        encoded = []
        for media in job.media:
            if start <= media.start < end:
                yield progress
                encoded.append((media, self._encode(media, job.visitor)))
        yield progress
        with nullcontext() if keep else prefix.without_logits():
            logits = self.network.forward([job.ids[start:end]], prefix.cache, encoded, keep or 1)
        prefix.ids += job.ids[start:end]
        prefix.media.update(media.without_content() for media, _ in encoded)
        return logits

    def _encode(self, media: MediaInput, visitor: str) -> torch.Tensor:
        rows = self._encoded.get((visitor, media.key))
        if rows is None:
            rows = self.network.encode(media)
            self._encoded.put((visitor, media.key), rows, rows.nbytes)
        return rows
