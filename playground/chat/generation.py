"""One stretch of generated tokens, read by the grammar as it arrives."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from playground import syntax
from playground.engines import Choice, Engine, Notice, Progress, Request, Reused, Sampled, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt

Ending = Literal["stop-token", "length", "context", "stopped", "error"]
# Given by the user, forced by the thought budget, or part of a finished message that is scored
TokenSource = Literal["sampled", "given", "forced", "scored"]


@dataclass(frozen=True, kw_only=True)
class Token:
    """One token of a reply, with its kind of content, where it came from and how likely it was."""

    id: int
    text: str
    part: syntax.Part
    source: TokenSource
    probability: float | None = None
    alternatives: Sequence[Choice] = ()


@dataclass(frozen=True, kw_only=True)
class GenerationOptions:
    """How a reply is made, beyond its prompt."""

    sampling: Sampling
    thought_budget: int | None = None
    opening: Sequence[int] = ()  # IDs with which the reply must begin
    earlier: Sequence[Sequence[int]] = ()  # The IDs of earlier versions of the reply, to draft from
    visitor: str = ""
    notices: Sequence[str] = ()  # What to tell the person about how the reply is made, beside the engine's own notices


class Generation:
    """One reply to one prompt, up to a stop token or a limit. `run` makes it, and it can be read meanwhile."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.tokens: list[Token] = []
        self.reader = syntax.ReplyReader(prompt.state, prompt.checkpoint.format)
        self.reused = 0
        self.notices: list[str] = []
        self.ending: Ending | None = None
        self.error: str | None = None
        self.thought_tokens = 0  # Without the channel's markers and label, and calls inside it
        self._decode = prompt.checkpoint.vocabulary.decoder()
        self._times: list[float] = []
        self._began = 0.0
        self._past_label = prompt.state.in_thought  # In a thought, and past the newline that ends its label

    @property
    def ids(self) -> list[int]:
        """The IDs so far."""
        return [token.id for token in self.tokens]

    @property
    def first_token_seconds(self) -> float | None:
        """The time from the start of reading the prompt. Fetching and loading the weights do not count."""
        return self._times[0] - self._began if self._times else None

    @property
    def seconds(self) -> float:
        """The time to the last token, counted as for `first_token_seconds`."""
        return self._times[-1] - self._began if self._times else 0.0

    @property
    def tokens_per_second(self) -> float | None:
        """The speed after the first token, or None until there are two."""
        elapsed = self._times[-1] - self._times[0] if self._times else 0
        return (len(self._times) - 1) / elapsed if elapsed else None

    @property
    def thought_was_cut(self) -> bool:
        """Whether the thought budget or a limit on length ended the thought before the model did."""
        forced = any(token.source == "forced" for token in self.tokens)
        return forced or (self.ending in ("length", "context") and self.reader.state.in_thought)

    @property
    def why_it_ended(self) -> str:
        """`ending` in words, for a person."""
        match self.ending:
            case "stop-token":
                return f"stopped at {self.prompt.checkpoint.vocabulary.label(self.tokens[-1].id)}"
            case "length":
                return "reached the length limit"
            case "context":
                return "filled the context"
            case "stopped":
                return "stopped by you"
        return "failed" if self.ending else "running"

    def run(self, engine: Engine, options: GenerationOptions, stop: threading.Event) -> Iterator[Token | Progress]:
        """Generate, and yield each token. A failure ends the run and is kept in `error`, with what came before it."""
        self._began = time.perf_counter()
        self.notices += options.notices
        try:
            for token in options.opening:
                yield self.add(token, "given")
            while not (ending := self._ending(options.sampling, stop)):
                if self._over_budget(options.thought_budget):
                    yield self.add(self.prompt.checkpoint.controls[syntax.CHANNEL_CLOSE], "forced")
                else:
                    yield from self._sample(engine, options, stop)
            self.ending = ending
        except PlaygroundError as error:
            self.ending, self.error = "error", str(error)

    def _sample(self, engine: Engine, options: GenerationOptions, stop: threading.Event) -> Iterator[Token | Progress]:
        allowed = min(options.sampling.max_tokens - len(self._times), self._room)
        sampling = options.sampling.model_copy(update={"max_tokens": allowed})
        request = Request(
            prompt=self.prompt,
            sampling=sampling,
            continuation=self.ids,
            earlier=options.earlier,
            visitor=options.visitor,
        )
        events = engine.generate(request, stop)
        loading = False
        with closing(events):  # type: ignore[type-var]
            for event in events:
                if loading and not self._times:
                    self._began = time.perf_counter()
                loading = isinstance(event, Progress) and event.stage != "read"
                match event:
                    case Sampled():
                        self._times.append(time.perf_counter())
                        yield self.add(event.id, "sampled", event)
                        if self._over_budget(options.thought_budget):
                            return
                    case Reused(count=count) if not self._times:
                        self.reused = count
                    case Notice(text=text) if text not in self.notices:
                        self.notices.append(text)
                    case Progress():
                        yield event
        if not self._ending(options.sampling, stop):
            raise PlaygroundError("The engine ended the reply without a stop token.")

    def add(self, token: int, source: TokenSource, sampled: Sampled | None = None) -> Token:
        """Take the next token. `run` does this itself."""
        checkpoint = self.prompt.checkpoint
        text = self._decode(token)
        control = checkpoint.vocabulary.piece(token) in checkpoint.controls or token in checkpoint.stop_ids
        self.reader.feed(syntax.Piece(text, control))
        in_thought = self.reader.state.in_thought
        if self._past_label and in_thought and not (control or self.reader.in_block or self.reader.has_ended):
            self.thought_tokens += 1
        self._past_label = in_thought and (self._past_label or "\n" in text)
        added = Token(
            id=token,
            text=text,
            part=self.reader.part,
            source=source,
            probability=sampled.probability if sampled else None,
            alternatives=sampled.alternatives if sampled else (),
        )
        self.tokens.append(added)
        return added

    @property
    def _room(self) -> int:
        context = self.prompt.checkpoint.context_length
        return context - len(self.prompt) - len(self.tokens) if context else 2**31

    def _over_budget(self, budget: int | None) -> bool:
        """Whether to close the thought now. A call that is open inside it, or a character, is finished first."""
        if budget is None or not self._past_label or self.thought_tokens < budget:
            return False
        return bool(self.tokens and self.tokens[-1].text) and not self.reader.in_block

    def _ending(self, sampling: Sampling, stop: threading.Event) -> Ending | None:
        if self.tokens and self.tokens[-1].id in self.prompt.checkpoint.stop_ids:
            return "stop-token"
        if stop.is_set():
            return "stopped"
        if len(self._times) >= sampling.max_tokens:
            return "length"
        return "context" if self._room <= 0 else None


def opening(prompt: Prompt, kind: Literal["thought", "answer"], text: str) -> list[int]:
    """The IDs that begin a reply's thought or answer with `text`."""
    if kind == "thought" and syntax.CHANNEL_OPEN not in prompt.checkpoint.controls:
        raise PlaygroundError("This model has no thought channel. Write the start of its answer instead.")
    if kind == "thought":
        marker = "" if prompt.state.in_thought else syntax.CHANNEL_OPEN + syntax.THOUGHT_LABEL
    else:
        marker = syntax.CHANNEL_CLOSE if prompt.state.in_thought else ""
    return prompt.checkpoint.vocabulary.ids(marker + text)
