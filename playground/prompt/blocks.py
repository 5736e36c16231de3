"""From rendered text to tokens that know their part, author and message."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground import limits, syntax
from playground.checkpoint import Checkpoint
from playground.checkpoint.vocabulary import Encoded
from playground.conversation import Message, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import origins, placeholders, plain_text
from playground.prompt.media import Attachment
from playground.prompt.placeholders import Obstacle, PlacedAttachment
from playground.prompt.prompt import Author, Block, Field, pieces
from playground.prompt.tracing import Segment, TemplateOutput

_PIECE = 100_000  # In characters


@dataclass(frozen=True, kw_only=True)
class RenderedMessages:
    """The template's output for some messages, with their media in place, ready to be tokenised."""

    output: TemplateOutput
    messages: Sequence[Message]
    marked: bool  # Whether it may hold the markers of `plain_text`
    placements: Sequence[PlacedAttachment] = ()
    obstacles: Sequence[Obstacle] = ()

    @classmethod
    def join(cls, parts: Sequence["RenderedMessages"]) -> "RenderedMessages":
        """Consecutive parts as one."""
        segments: list[Segment] = []
        messages: list[Message] = []
        placements: list[PlacedAttachment] = []
        obstacles: list[Obstacle] = []
        for part in parts:
            for segment, each in part.placements:
                placements.append(
                    PlacedAttachment(segment + len(segments), replace(each, message=each.message + len(messages)))
                )
            obstacles += [each.moved(len(messages)) for each in part.obstacles]
            for text, origin in part.output.segments:
                if origin and origin.message >= 0:
                    origin = origin._replace(message=origin.message + len(messages))
                segments.append(Segment(text, origin))
            messages += part.messages
        output = TemplateOutput(segments=segments, traced=all(part.output.traced for part in parts))
        marked = any(part.marked for part in parts)
        return cls(output=output, messages=messages, marked=marked, placements=placements, obstacles=obstacles)


def of_rendered(parts: Sequence[RenderedMessages], checkpoint: Checkpoint) -> list[Block]:
    """Tokenise each rendered part into a block. Given several at once, the tokenizer uses every core."""
    texts = [_checked("".join([segment.text for segment in each.output.segments])) for each in parts]
    _refuse_long(texts, checkpoint)
    marked = [each.marked and text != plain_text.unmarked(text) for each, text in zip(parts, texts, strict=True)]
    ordinary = iter(checkpoint.vocabulary.encode([text for text, m in zip(texts, marked, strict=True) if not m]))
    blocks = []
    for written, text, has_markers in zip(parts, texts, marked, strict=True):
        fields, offsets = [], [0]
        for piece, origin in written.output.segments:
            offsets.append(offsets[-1] + len(plain_text.unmarked(piece) if has_markers else piece))
            if origin:
                fields.append(Field(*origin, *offsets[-2:]))
        encoded = plain_text.encode(text, checkpoint) if has_markers else next(ordinary)
        text = plain_text.unmarked(text) if has_markers else text
        author = Author.TEMPLATE if written.output.traced else Author.UNKNOWN
        attachments = [
            replace(each, start=int(np.searchsorted(encoded.starts, np.int32(offsets[segment]))))
            for segment, each in written.placements
        ]
        blocks.append(
            _block(text, encoded, fields, written.messages, author, checkpoint, attachments, written.obstacles)
        )
    return blocks


def of_raw(raw: RawPrompt, checkpoint: Checkpoint) -> Block:
    """The block of a raw prompt, from its text or its IDs."""
    vocabulary = checkpoint.vocabulary
    if isinstance(raw.prompt, str):
        _refuse_long([_checked(raw.prompt)], checkpoint)
        text, encoded = raw.prompt, vocabulary.encode([raw.prompt])[0]
    else:
        limits.refuse_above(len(raw.prompt), limits.MAX_TOKENS, "tokens")
        if (largest := max(raw.prompt, default=0)) >= vocabulary.size:
            raise PlaygroundError(
                f"ID {largest} is not in the vocabulary of {checkpoint.name}, which ends at {vocabulary.size - 1}. "
                "Choose the model that these IDs were made for."
            )
        text, encoded = vocabulary.decode(raw.prompt)
    return _block(text, encoded, [], [], Author.UNKNOWN, checkpoint)


def _refuse_long(texts: Sequence[str], checkpoint: Checkpoint) -> None:
    """Refuse texts with too many tokens. Counting in pieces stops at the limit, in little memory.

    The cuts add a few tokens, hence the margin.
    """
    size = sum(map(len, texts))
    limits.refuse_above(size, limits.MAX_CHARACTERS, "characters")
    if size > limits.MAX_TOKENS:
        text, count = plain_text.unmarked("".join(texts)), 0
        for start in range(0, len(text), _PIECE):
            count += checkpoint.vocabulary.count(text[start : start + _PIECE])
            if count > 1.01 * limits.MAX_TOKENS:
                raise PlaygroundError(f"Too many tokens: the limit is {limits.MAX_TOKENS:,}.")


def _checked(text: str) -> str:
    """The text, unless it holds a lone surrogate, which no tokenizer takes."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        before = text[max(error.start - 20, 0) : error.start]
        raise PlaygroundError(f"The text after {before!r} holds half of a character (a lone surrogate).") from error
    return text


def _block(
    text: str,
    encoded: Encoded,
    fields: list[Field],
    messages: Sequence[Message],
    author: Author,
    checkpoint: Checkpoint,
    attachments: Sequence[Attachment] = (),
    obstacles: Sequence[Obstacle] = (),
) -> Block:
    """Give each token its part, author and message. `author` is that of whatever no field covers."""
    ids, starts = encoded
    stream = syntax.read(pieces(text, starts, checkpoint.is_control[ids]))
    authors = _paint(starts, origins.authors(fields, messages), author)
    if author is Author.TEMPLATE:
        # Keys, numbers and literals are in no field, but they are not the template's words either.
        for node in stream.nodes:
            if isinstance(node, syntax.CallNode | syntax.ResultNode):
                body = slice(*np.searchsorted(starts, (node.start, node.end)))
                writer = Author.MODEL if isinstance(node, syntax.CallNode) else Author.TOOL
                authors[body][~checkpoint.is_control[ids[body]]] = writer
    owners = _paint(starts, origins.owners(fields, stream), -1)
    explained = {(message, each.kind) for each in obstacles for message in (each.message, -1)}
    unfilled = placeholders.unfilled(text, ids, owners, attachments, checkpoint)
    return Block(
        text=text,
        ids=ids,
        starts=starts,
        parts=_paint(starts, [(node.start, node.end, node.part) for node in stream.nodes], syntax.Part.TEXT),
        authors=authors,
        messages=owners,
        attachments=attachments,
        obstacles=[*obstacles, *(each for each in unfilled if (each.message, each.kind) not in explained)],
        state=stream.state,
        traced=author is Author.TEMPLATE or not messages,
        fields=fields,
        message_count=len(messages),
        stream=stream,
    )


def _paint(starts: np.ndarray, ranges: Sequence[tuple[int, int, int]], background: int) -> np.ndarray:
    """Give each token the value of the last range of characters in which it starts."""
    values = np.empty(len(starts), np.int32)
    values.fill(int(background))  # numpy takes several times as long over a member of an enum.
    positions = starts.data
    for start, end, value in ranges:
        values[bisect_left(positions, start) : bisect_left(positions, end)] = int(value)
    return values
