"""Why a model wrote a span: rank the parts of its prompt by an estimate, then really remove the first few."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from playground import limits
from playground.attribution.parts import Given, PromptPart, parts_before
from playground.attribution.written import WrittenReply, find_span, written_replies
from playground.chat.history import with_reply
from playground.checkpoint import Checkpoint
from playground.checks.finding import counted, listed
from playground.conversation import Conversation, Json
from playground.engines import Engine, Influence, Notice, Progress, Scored, ScoreRequest
from playground.errors import PlaygroundError
from playground.prompt import render
from playground.reading import Opened

MEASURED = 5  # How many parts are removed, unless the caller says otherwise
_FEW = 16  # With no more parts than this, all are removed.
_MOST_TOGETHER, _MOST_REGIONS = 3, 5  # One figure can lie in many regions of a picture.
_QUOTED = 100  # Characters


@dataclass(kw_only=True, eq=False)
class WeighedPart:
    """A part of the prompt, and what is known of its effect on the span."""

    part: PromptPart
    estimate: float | None = None  # It has no unit, and only ranks.
    logprob_without: float | None = None  # Measured by removing the part


class Together(NamedTuple):
    """Parts that matter only when all of them are removed, as when a fact stands twice."""

    parts: Sequence[WeighedPart]
    logprob_without: float


@dataclass(kw_only=True, eq=False, repr=False)
class Explanation:
    """How likely a span of a reply is, and which parts of the prompt it rests on.

    Iterate over it to work it out. It can be read at any moment, also after `stop` is set.
    """

    reply: WrittenReply
    span: range  # Of the reply's tokens
    engine: Engine
    measure: int | None = None  # How many parts to remove
    visitor: str = ""
    stop: threading.Event = field(default_factory=threading.Event)
    tokens: list[Scored] = field(default_factory=list, init=False)
    influence: Sequence[float] = field(default=(), init=False)  # The estimate for each token before the span
    together: Together | None = field(default=None, init=False)
    notices: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.engine.scoring_obstacle:
            raise PlaygroundError(self.engine.scoring_obstacle)
        if not 0 <= self.span.start < self.span.stop <= len(self.reply.ids):
            raise PlaygroundError("Choose at least one token of the reply.")
        if self.measure is not None and self.measure < 1:
            raise PlaygroundError(f"measure cannot be {self.measure}: it must be at least 1.")
        self.in_order = [WeighedPart(part=part) for part in parts_before(self.reply, self.span)]
        limits.refuse_above(len(self.in_order), limits.MAX_PARTS, "sentences and other parts in the prompt")
        self.given = Given(self.reply.conversation, "".join(self.reply.texts[: self.span.start]))

    def __iter__(self) -> Iterator[Progress | Influence | WeighedPart]:
        """Yield the progress, then the estimate, and then each part as it is measured."""
        yield from self._estimate()
        if self.stop.is_set():
            return
        unranked = sum(each.estimate is None for each in self.in_order)
        usual = _FEW if len(self.in_order) <= _FEW else min(MEASURED + unranked, _FEW)
        yield from self._measure(self.parts[: self.measure or usual])
        strong = self.strong
        if strong and strong[0].part.media:  # Which of its regions, then?
            yield from self._measure(self._pieces_of(strong[0]))
        if all(each.part.whole for each in self.strong):
            ranked = sorted((each for each in self.in_order if each.estimate), key=lambda each: -(each.estimate or 0))
            yield from self._try_together(self._pieces_of(strong[0]) if strong else ranked)

    @property
    def text(self) -> str:
        """The span."""
        return "".join(self.reply.texts[self.span.start : self.span.stop])

    @property
    def logprob(self) -> float:
        """The natural logarithm of the probability of the whole span."""
        return sum(token.logprob for token in self.tokens)

    @property
    def parts(self) -> list[WeighedPart]:
        """The measured parts, strongest first, and then the others in the order in which they would be measured."""

        def rank(each: WeighedPart) -> tuple[int, float]:
            if each.logprob_without is not None:
                return 0, each.logprob_without
            return (1, 0) if each.estimate is None else (2, -each.estimate)

        return sorted(self.in_order, key=rank)

    @property
    def strong(self) -> list[WeighedPart]:
        """The parts without which the span is at most half as likely."""
        return [each for each in self.parts if self.matters(each.logprob_without)]

    @property
    def verdict(self) -> str:
        """What the measurements add up to, and what was left unmeasured."""
        left = sum(each.logprob_without is None for each in self.in_order)
        said = []
        if not self.in_order:
            said.append("The prompt has no part that could be removed.")
        elif not self.strong and left < len(self.in_order):
            which = " of those that were removed" if left else ""
            said.append(f"This rests on no single part{which}: without any one, it is still more than half as likely.")
        if self.together:
            names = listed([f"“{_shortened(each.part.text)}”" for each in self.together.parts], _MOST_REGIONS)
            said.append(f"Without {names} together, {self.change(self.together.logprob_without)}.")
        if left:
            how = "only estimated" if self.influence else "not measured"
            said.append(f"{counted(left, 'part')} of {len(self.in_order):,} {'was' if left == 1 else 'were'} {how}.")
        return " ".join(said)

    def matters(self, logprob_without: float | None) -> bool:
        """Whether a measurement leaves the span at most half as likely."""
        return logprob_without is not None and self.logprob - logprob_without >= math.log(2)

    def change(self, logprob_without: float) -> str:
        """A measurement in words, such as "96% falls to 3%"."""
        before, after = percent(self.logprob), percent(logprob_without)
        if before.removeprefix("over ") == after.removeprefix("over "):
            return f"it stays at {after}"
        return f"{before} {'falls' if logprob_without < self.logprob else 'rises'} to {after}"

    def as_json(self) -> Json:
        """What `why --json` prints."""
        texts = self.reply.texts[self.span.start : self.span.stop]
        together = self.together and {
            "parts": [self.parts.index(each) for each in self.together.parts],
            "logprob_without": self.together.logprob_without,
        }
        return {
            "logprob": self.logprob,
            "tokens": [
                {"id": token.id, "text": text, "probability": token.probability}
                for token, text in zip(self.tokens, texts, strict=False)
            ],
            "parts": [
                {
                    "text": each.part.text,
                    "message": each.part.message,
                    "kind": each.part.kind,
                    "logprob_without": each.logprob_without,
                }
                for each in self.parts
            ],
            "together": together,
            "verdict": self.verdict,
            "notices": self.notices,
        }

    def __repr__(self) -> str:
        lines = [f"“{_shortened(self.text.strip())}” has a probability of {percent(self.logprob)}."]
        for each in self.parts:
            if each.logprob_without is not None:
                place = "" if each.part.message is None else f", message {each.part.message + 1}"
                lines.append(f"[{each.part.kind}{place}] {_shortened(each.part.label)}")
                lines.append(f"    Without this, {self.change(each.logprob_without)}.")
        return "\n".join(filter(None, [*lines, self.verdict]))

    def _estimate(self) -> Iterator[Progress | Influence]:
        start, ids = len(self.reply.prompt), self.reply.ids
        request = ScoreRequest(
            prompt=self.reply.prompt,
            continuation=ids,
            span=range(start + self.span.start, start + self.span.stop),
            visitor=self.visitor,
            influence=True,
        )
        try:
            for event in self.engine.score(request, self.stop):
                match event:
                    case Scored():
                        self.tokens.append(event)
                    case Notice():
                        self.notices.append(event.text)
                    case Progress():
                        yield event
                    case Influence():
                        self.influence = event.values[: start + self.span.start]
        except PlaygroundError as error:
            if len(self.tokens) < len(self.span):
                raise
            self.notices.append(f"{error} So the parts are removed in their own order.")
        values = np.array(self.influence)
        for each in self.in_order:
            # Estimates for media are poor, so a whole file is left unranked, and is measured in any case.
            if self.influence and each.part.positions and not (each.part.whole and each.part.media):
                each.estimate = strength(float(values[list(each.part.positions)].sum()))
        if not self.stop.is_set():
            yield Influence(values=self.influence)

    def _measure(self, parts: Sequence[WeighedPart]) -> Iterator[Progress | WeighedPart]:
        for each in parts:
            if each.logprob_without is None and not self.stop.is_set():
                each.logprob_without = yield from self._logprob_without([each])
                yield each

    def _pieces_of(self, whole: WeighedPart) -> list[WeighedPart]:
        """The sentences of a thought or the regions of a file, strongest first."""
        inside = set(whole.part.positions)
        return [each for each in self.parts if each is not whole and inside & set(each.part.positions[:1])]

    def _try_together(self, ranked: Sequence[WeighedPart]) -> Iterator[Progress]:
        """Remove the first two parts, and then a few more, until that matters."""
        group: list[WeighedPart] = []
        for each in (each for each in ranked if not each.part.whole):
            group = sorted([*group, each], key=self.in_order.index)
            logprob = (yield from self._logprob_without(group)) if len(group) > 1 else None
            if logprob is not None and self.matters(logprob):
                self.together = Together(group, logprob)
            if (
                self.together
                or self.stop.is_set()
                or len(group) >= (_MOST_REGIONS if each.part.media else _MOST_TOGETHER)
            ):
                return

    def _logprob_without(self, parts: Sequence[WeighedPart]) -> Generator[Progress, None, float | None]:
        """Render the prompt without these parts, and score the span there. It is None if that was stopped."""
        given, checkpoint, ids = self.given, self.reply.prompt.checkpoint, self.reply.ids
        for each in reversed(parts):
            given = each.part.remove(given)
        prompt = render(given.conversation, checkpoint)
        lead = ids[: self.span.start] if given.reply == self.given.reply else checkpoint.vocabulary.ids(given.reply)
        start = len(prompt) + len(lead)
        request = ScoreRequest(
            prompt=prompt,
            continuation=[*lead, *ids[self.span.start : self.span.stop]],
            span=range(start, start + len(self.span)),
            visitor=self.visitor,
            trial=True,
        )
        logprobs = []
        for event in self.engine.score(request, self.stop):
            if isinstance(event, Scored):
                logprobs.append(event.logprob)
            elif isinstance(event, Progress):
                yield event
        return sum(logprobs) if len(logprobs) == len(self.span) else None


def explain(
    opened: Opened, checkpoint: Checkpoint, engine: Engine, span: str | None = None, measure: int | None = None
) -> Explanation:
    """The explanation of a file's last model message, or of the response that it records, not yet worked out."""
    document = opened.document
    if opened.reply and opened.has_prompt and isinstance(document, Conversation):
        document = with_reply(document, opened.parsed_reply(), checkpoint)
    reply, tokens = find_span(written_replies(document, checkpoint), span)
    return Explanation(reply=reply, span=tokens, engine=engine, measure=measure)


def strength(gradient: float) -> float:
    """How high a gradient ranks. Positive means that more attention would help the span.

    A negative one counts too, by half: a sentence that is copied from can have more attention than it needs.
    """
    return max(gradient, -gradient / 2)


def chance(probability: float) -> str:
    """`percent` of a probability that is not a logarithm."""
    return percent(math.log(max(probability, 1e-300)))


def percent(logprob: float) -> str:
    """A probability for a person: "96%", "0.3%", or for a long span "1 in 10^40". Rounding never makes it 0 or 100%."""
    share = 100 * math.exp(logprob)
    if share < 0.001:
        return f"1 in 10^{-logprob / math.log(10):.0f}"
    if share > 99:
        return "over 99.9%" if share > 99.9 else f"{share:.1f}%"
    return f"{share:.{2 if share >= 1 else 1}g}%"


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _QUOTED else f"{line[: _QUOTED - 1]}…"
