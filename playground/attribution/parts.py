"""The parts of what a model read before a span of its reply, each with the edit that takes it out."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from playground import syntax
from playground.attribution.sentences import sentences, without
from playground.attribution.written import WrittenReply
from playground.conversation import SYSTEM_ROLES, Conversation, Media, Message, Text
from playground.conversation.media.handler import Region
from playground.prompt import Attachment
from playground.prompt.media import by_part, regions

PartKind = Literal["system", "text", "tool", "call", "result", "thought", "media"]
Path = tuple[str | int, ...]  # The keys and indexes that lead to a value inside a conversation


class Given(NamedTuple):
    """All that the model read before the span: a conversation, and then its own reply so far."""

    conversation: Conversation
    reply: str


@dataclass(frozen=True, kw_only=True, eq=False)
class PromptPart:
    """A sentence, a declaration, a result or a region of a picture. To remove several, remove the later ones first."""

    kind: PartKind
    text: str
    message: int | None  # None for a tool's declaration
    positions: Sequence[int]  # Of its tokens, counting on from the prompt into the reply. Empty if they are not known.
    remove: Callable[[Given], Given]
    whole: bool = False  # Whether it is all of a thought or a file, whose pieces are parts too
    media: Media | None = None  # The file that it is a region of
    box: tuple[float, float, float, float] | None = None  # As in a `Region`

    @property
    def label(self) -> str:
        """What a list calls it."""
        return "All of the thought" if self.whole and self.kind == "thought" else self.text


def parts_before(reply: WrittenReply, span: range) -> list[PromptPart]:
    """Every part that the model read before `span`, in order. What the template leaves out is not a part."""
    return [*_ConversationParts(reply), *_reply_parts(reply, span)]


class _ConversationParts:
    """Goes through a conversation, and finds each part of it in the prompt."""

    def __init__(self, reply: WrittenReply) -> None:
        self._conversation, self._prompt = reply.conversation, reply.prompt
        self._blocks: dict[type, list[syntax.Node]] = defaultdict(list)
        for node in self._prompt.stream.nodes:
            self._blocks[type(node)].append(node)
        # By message and kind, the characters of the prompt in which texts are yet to be found
        self._unread: dict[tuple[int, str] | None, list[int]] = {None: [0, len(self._prompt.text)]}
        for field in self._prompt.fields:
            self._unread.setdefault((field.message, field.kind), [field.start, 0])[1] = field.end
        self._attachments = {(each[0].message, each[0].part): each for each in by_part(self._prompt.attachments)}

    def __iter__(self) -> Iterator[PromptPart]:
        tools, messages = self._conversation.tools or [], self._conversation.messages
        declared = self._block_positions(syntax.DeclarationNode, len(tools))
        for number, tool in enumerate(tools):
            remove = partial(_edit, ("tools",), partial(_without_item, number))
            yield PromptPart(kind="tool", text=tool.name, message=None, positions=next(declared), remove=remove)
        calls = self._block_positions(syntax.CallNode, sum(len(each.tool_calls or ()) for each in messages))
        count = sum(len(each.tool_responses or ()) + (each.role == "tool") for each in messages)
        results = self._block_positions(syntax.ResultNode, count)
        for index, message in enumerate(messages):
            yield from self._message(index, message, calls, results)

    def _message(
        self, index: int, message: Message, calls: Iterator[range], results: Iterator[range]
    ) -> Iterator[PromptPart]:
        path: Path = ("messages", index)
        yield from self._sentences(index, "thought", (*path, "reasoning_content"), message.reasoning_content or "")
        for number, call in enumerate(message.tool_calls or ()):
            text, positions = f"{call.function.name} {_json(call.function.arguments)}", next(calls)
            remove = partial(_edit, (*path, "tool_calls", number, "function", "arguments"), lambda _: {})
            if call.function.arguments:
                yield PromptPart(kind="call", text=text, message=index, positions=positions, remove=remove)
        for number, result in enumerate(message.tool_responses or ()):
            yield from self._result(
                index, (*path, "tool_responses", number, "response"), result.response, next(results)
            )
        block = next(results) if message.role == "tool" else range(0)
        for number, part in enumerate(message.parts):
            place = (*path, "content") if isinstance(message.content, str) else (*path, "content", number, "text")
            if isinstance(part, Text) and message.role == "tool":
                yield from self._result(index, place, part.text, block)
            elif isinstance(part, Text):
                yield from self._sentences(
                    index, "system" if message.role in SYSTEM_ROLES else "text", place, part.text
                )
            elif attachments := self._attachments.get((index, number)):
                yield from _media_parts(attachments)

    def _result(self, index: int, path: Path, value: Any, positions: range) -> Iterator[PromptPart]:
        """A result that is prose counts by its sentences, and data counts whole."""
        if isinstance(value, str) and not value.lstrip().startswith(("{", "[")):
            yield from self._sentences(index, "result", path, value)
        else:
            text, remove = value if isinstance(value, str) else _json(value), partial(_edit, path, lambda _: "")
            yield PromptPart(kind="result", text=text, message=index, positions=positions, remove=remove)

    def _sentences(self, index: int, kind: PartKind, path: Path, text: str) -> Iterator[PromptPart]:
        prompt = self._prompt
        unread = self._unread.get((index, "text" if kind == "system" else kind) if prompt.traced else None)
        if unread is None:  # The template left it out.
            return
        for start, end in sentences(text):
            sentence, positions = text[start:end], range(0)
            if (found := prompt.text.find(sentence, *unread)) >= 0:
                unread[0] = found + len(sentence)
                positions = range(*prompt.span(found, unread[0]))
            remove = partial(_edit, path, partial(without, start=start, end=end))
            yield PromptPart(kind=kind, text=sentence, message=index, positions=positions, remove=remove)

    def _block_positions(self, kind: type, count: int) -> Iterator[range]:
        """The tokens of each of `count` declarations, calls or results. If the prompt has more or fewer, none."""
        nodes = self._blocks[kind]
        if len(nodes) != count:
            return iter([range(0)] * count)
        return (range(*self._prompt.span(node.start, node.end)) for node in nodes)


def _media_parts(attachments: Sequence[Attachment]) -> Iterator[PromptPart]:
    """All of a picture or clip, since what it shows may survive the loss of any one region, and then each region."""
    first, pieces = attachments[0], [(region, positions) for _, region, positions in regions(attachments)]

    def part(label: str, chosen: Sequence[tuple[Region, list[int]]]) -> PromptPart:
        def blank(media: Media) -> Media:
            return first.handler.blanked(media, [region for region, _ in chosen])

        return PromptPart(
            kind="media",
            text=f"{first.media.label}: {label}",
            message=first.message,
            positions=[position for _, positions in chosen for position in positions],
            remove=partial(_edit, ("messages", first.message, "content", first.part), blank),
            whole=len(chosen) > 1,
            media=first.media,
            box=chosen[0][0].box if len(chosen) == 1 else (0, 0, 1, 1),
        )

    if len(pieces) > 1:
        yield part("all of it", pieces)
    yield from (part(piece[0].label, [piece]) for piece in pieces)


def _reply_parts(reply: WrittenReply, span: range) -> Iterator[PromptPart]:
    """The model's own thought as a whole, and each sentence of it and of the answer that ends before the span."""
    before, done = "".join(reply.texts[: span.start]), 0
    texts: dict[PartKind, str] = {"thought": reply.message.reasoning_content or "", "text": reply.message.text}
    for kind, text in texts.items():
        text = text.strip()
        if not text or (offset := reply.text.find(text, done)) < 0:
            continue
        done, places = offset + len(text), list(sentences(text))
        if kind == "thought" and len(places) > 1:
            places.insert(0, (0, len(text)))
        for start, end in places:
            if offset + end <= len(before):
                tokens = reply.tokens_at(offset + start, offset + end)
                yield PromptPart(
                    kind=kind,
                    text=text[start:end],
                    message=reply.index,
                    positions=range(len(reply.prompt) + tokens.start, len(reply.prompt) + tokens.stop),
                    remove=partial(_cut_reply, offset, start, end),
                    whole=len(places) > 1 and (start, end) == (0, len(text)),
                )


def _cut_reply(offset: int, start: int, end: int, given: Given) -> Given:
    return given._replace(reply=given.reply[:offset] + without(given.reply[offset:], start, end))


def _edit(path: Path, change: Callable[[Any], Any], given: Given) -> Given:
    return given._replace(conversation=_changed(given.conversation, path, change))


def _changed(value: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    """A copy of `value` in which `change` has been applied to what lies at `path`."""
    if not path:
        return change(value)
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        return [*value[:key], _changed(value[key], rest, change), *value[key + 1 :]]
    return value.replace(**{key: _changed(getattr(value, key), rest, change)})


def _without_item(index: int, items: list[Any]) -> list[Any] | None:
    return [*items[:index], *items[index + 1 :]] or None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
