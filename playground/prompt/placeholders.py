"""Pairing each placeholder with its media, and replacing it by as many tokens as that takes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, TypeGuard

import numpy as np

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import PLACEHOLDERS, Conversation, Media, MediaKind, Message
from playground.conversation.media import HANDLERS
from playground.prompt import plain_text
from playground.prompt.media import Attachment
from playground.prompt.tracing import Origin, Segment, TemplateOutput

# Tokens that mean nothing to the model without media behind them
_SOFT = {
    **{token: kind for kind, token in PLACEHOLDERS.items()},
    syntax.START_OF_IMAGE: "image",
    syntax.IMAGE_SOFT_TOKEN: "image",
}


class Obstacle(NamedTuple):
    """Why one kind of media in one message stops the prompt from being run."""

    message: int  # -1 for none
    kind: str
    text: str

    def moved(self, messages: int) -> "Obstacle":
        return self._replace(message=self.message + messages) if self.message >= 0 else self

    def __str__(self) -> str:
        return f"Message {self.message + 1}: {self.text}" if self.message >= 0 else self.text


class PlacedAttachment(NamedTuple):
    """An attachment, and the segment of the template's output that holds its soft tokens."""

    segment: int  # The one that holds its soft tokens
    attachment: Attachment  # Its `start` is known only after tokenising.


class _Item(NamedTuple):
    message: int
    part: int
    media: Media


class _Spot(NamedTuple):
    """Where a placeholder stands in a template's output."""

    segment: int
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class MediaExpander:
    """Pairs the placeholders in rendered messages with their media, and replaces each by its soft tokens."""

    conversation: Conversation
    checkpoint: Checkpoint
    messages: Sequence[Message]
    write: Callable[[Sequence[Message]], TemplateOutput]  # Renders other messages in their place
    placements: list[PlacedAttachment] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)

    def expand(self, output: TemplateOutput) -> TemplateOutput:
        """The output of `messages` with its media in place. This fills `placements` and `obstacles`."""
        pairs = sorted(pair for kind in PLACEHOLDERS for pair in self._pairs(output, kind))
        by_segment = {index: list(group) for index, group in groupby(pairs, key=lambda pair: pair[0].segment)}
        segments: list[Segment] = []
        for index, (text, origin) in enumerate(output.segments):
            done = 0
            for spot, item in by_segment.get(index, ()):
                segments.append(Segment(text[done : spot.start], origin))
                if output.traced:  # An empty field, by which a message of media alone owns its turn
                    segments.append(Segment("", self._origin(item.message)))
                segments += self._tokens(item, len(segments)) or [Segment(text[spot.start : spot.end])]
                done = spot.end
            segments.append(Segment(text[done:], origin))
        return TemplateOutput(segments=segments, traced=output.traced)

    def _tokens(self, item: _Item, position: int) -> list[Segment]:
        media = item.media
        handler = self.checkpoint.media[media.type]
        cost = handler.cost(media, self.conversation.max_soft_tokens)
        if cost.obstacle:
            self.obstacles.append(Obstacle(item.message, media.type, cost.obstacle))
        if cost.count is None:
            return []
        markers, segments = handler.markers, list[Segment]()
        for lead, frame in cost.runs:
            segments += [Segment(lead + markers.before), Segment(markers.soft * cost.count), Segment(markers.after)]
            if cost.count:
                attachment = Attachment(
                    kind=media.type,
                    message=item.message,
                    part=item.part,
                    start=0,
                    count=cost.count,
                    key=f"{handler.facts(media).digest}-{cost.budget or media.type}-{frame}",
                    media=media,
                    budget=cost.budget,
                    handler=handler,
                    frame=frame,
                )
                self.placements.append(PlacedAttachment(position + len(segments) - 2, attachment))
        return segments

    def _pairs(self, output: TemplateOutput, kind: MediaKind) -> Iterator[tuple[_Spot, _Item]]:
        by_template: list[list[_Item]] = []
        typed: dict[Origin | None, list[_Spot]] = {}
        for spot in _find(output, [PLACEHOLDERS[kind]]):
            typed.setdefault(output.segments[spot.segment].origin, []).append(spot)
        for index, message in _in_written_order(self.messages):
            items = [_Item(index, n, part) for n, part in enumerate(message.parts) if _is(part, kind)]
            if not items:
                continue
            if (
                not output.traced
                or self.conversation.sanitize_control_tokens
                or not message.has_typed_placeholder(kind)
            ):
                by_template.append(items)
                continue
            spots = typed.get(self._origin(index), [])
            yield from zip(spots, items, strict=False)
            if len(spots) != len(items):
                self._block(index, kind, _mismatch(len(spots), len(items), kind))
        spots = self._written(output, kind)
        if len(spots) < sum(map(len, by_template)):
            by_template = self._kept(by_template, kind)
        yield from zip(spots, (item for items in by_template for item in items), strict=False)

    def _written(self, output: TemplateOutput, kind: MediaKind) -> list[_Spot]:
        """The template's own placeholders. In an untraced output, typed ones cannot be told from them."""
        spellings = [self.checkpoint.media[kind].markers.placeholder]
        found = _find(output, spellings if output.traced else [*spellings, PLACEHOLDERS[kind]])
        return [spot for spot in found if not output.segments[spot.segment].origin]

    def _kept(self, groups: list[list[_Item]], kind: MediaKind) -> list[list[_Item]]:
        """Templates drop media without a word, so this asks with the media of fewer and fewer messages."""
        wanted = {items[0].message for items in groups}
        trial = [each if index in wanted else _without(each, kind) for index, each in enumerate(self.messages)]
        written = len(self._written(self.write(trial), kind))
        if written >= sum(map(len, groups)):
            return groups
        if written and len(groups) > 1:
            return self._kept(groups[: len(groups) // 2], kind) + self._kept(groups[len(groups) // 2 :], kind)
        for index in wanted:
            self._block(index, kind, self._dropped(self.messages[index], kind))
        return []

    def _dropped(self, message: Message, kind: MediaKind) -> str:
        remedy = "Move it to a user message"
        if message.role == "tool":
            remedy += ", or use a template of 2026-05-18 or later and put the result after its call"
        elif message.role == "user":
            remedy = "Use the model's own template"
        return f"The template leaves out the {kind} of this {message.role} message. {remedy}."

    def _block(self, message: int, kind: MediaKind, text: str) -> None:
        self.obstacles.append(Obstacle(message, kind, self.checkpoint.media[kind].unsupported_reason or text))

    def _origin(self, message: int) -> Origin:
        return Origin(message, "result" if self.messages[message].role == "tool" else "text")


def unfilled(
    text: str, ids: Numbers, messages: Numbers, attachments: Sequence[Attachment], checkpoint: Checkpoint
) -> Iterator[Obstacle]:
    """An obstacle for the soft tokens that no attachment fills, wherever they came from."""
    for token, kind in _SOFT.items():
        if token in checkpoint.controls and token in text:
            empty = ids == checkpoint.controls[token]
            for each in attachments:
                empty[each.start - 1 : each.start + each.count] = False  # With the opener, Gemma 3's placeholder
            for message, count in zip(*np.unique(messages[empty], return_counts=True), strict=True):
                place = "this message" if message >= 0 else "a message of a conversation"
                remedy = f"Remove each, or attach its {kind} to {place}"
                yield Obstacle(int(message), kind, f"There is no {kind} behind {count} {token}. {remedy}.")


def _in_written_order(messages: Sequence[Message]) -> Iterator[tuple[int, Message]]:
    """Google's templates write a message's content after the results of its calls."""
    waiting: list[tuple[int, Message]] = []
    for index, message in enumerate(messages):
        if message.role != "tool":
            yield from waiting
            waiting = []
        if message.tool_calls:
            waiting.append((index, message))
        else:
            yield index, message
    yield from waiting


def _find(output: TemplateOutput, spellings: Sequence[str]) -> Iterator[_Spot]:
    pattern = re.compile(f"(?<!{plain_text.START})(?:{'|'.join(map(re.escape, spellings)) or '(?!)'})")
    for index, segment in enumerate(output.segments):
        if any(spelling in segment.text for spelling in spellings):
            yield from (_Spot(index, *match.span()) for match in pattern.finditer(segment.text))


def _is(part: object, kind: MediaKind) -> TypeGuard[Media]:
    return isinstance(part, Media) and part.type == kind


def _without(message: Message, kind: MediaKind) -> Message:
    return (
        message.replace(content=[part for part in message.parts if not _is(part, kind)]) if message.media else message
    )


def _mismatch(placeholders: int, files: int, kind: MediaKind) -> str:
    noun = HANDLERS[kind].noun
    return (
        f"The prompt has {placeholders} {PLACEHOLDERS[kind]} for its {files} {noun}{'' if files == 1 else 's'}. "
        f"Type one for each {noun}, or none at all."
    )
