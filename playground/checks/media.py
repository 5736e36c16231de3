"""Why media stops a prompt from running, and advice on its order and size."""

from collections.abc import Iterator

from playground.checkpoint import processors
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import RawFinding
from playground.conversation import PLACEHOLDERS, Message, Text
from playground.conversation.media import facts
from playground.prompt import Attachment
from playground.prompt.media import cost
from playground.prompt.placeholders import Obstacle

_SHRUNK = 1.5  # How many times smaller a picture's sides must get before that is worth a note


def faults(context: BlockContext) -> Iterator[RawFinding]:
    for obstacle in dict.fromkeys(context.block.obstacles):
        yield _obstacle(context, obstacle)
    for attachment in context.block.attachments:
        if attachment.budget:
            yield from _shrunk(context, attachment)
    for index, message in enumerate(context.messages):
        if message.media and _audio_first(message):
            said = "The audio comes before the text. The model may answer the clip and miss the instruction: the usual "
            said += "order is images, text, audio."
            span = context.span_of(index, "text")
            yield RawFinding("audio-first", "note", said, span, index, "content", edits.AUDIO_LAST)


def _obstacle(context: BlockContext, obstacle: Obstacle) -> RawFinding:
    at = obstacle.message if obstacle.message >= 0 else None
    message = None if at is None else context.messages[at]
    media = [each for each in message.media if each.type == obstacle.kind] if message else []
    # A log or a dataset rarely holds its files, and is no worse for that.
    absent = any(not each.url and cost(each, context.checkpoint, None).obstacle == obstacle.text for each in media)
    supported = any(
        kind == obstacle.kind and not processors.unsupported_reason(context.checkpoint, kind) for kind in PLACEHOLDERS
    )
    span = None if at is None else context.span_of(at, "text")
    field = "content" if message else None
    if supported and (absent or context.raw):
        said = f"This prompt can be inspected, but not run. {obstacle.text}"
        return RawFinding("media-absent", "note", said, span, at, field)
    remedy = edits.SYSTEM_MEDIA if message and media and message.role in ("system", "developer") else None
    return RawFinding("cannot-run", "error", f"This prompt cannot run. {obstacle.text}", span, at, field, remedy)


def _shrunk(context: BlockContext, attachment: Attachment) -> Iterator[RawFinding]:
    processor, size = processors.of(context.checkpoint).image, facts(attachment.media).size
    assert processor and attachment.budget
    grid = processor.grid(size, attachment.budget)
    larger = [budget for budget in processors.BUDGETS if budget > attachment.budget]
    if not larger or size[0] * size[1] < grid.width * grid.height * _SHRUNK**2:
        return
    offers = " and ".join(f"{budget} gives {processor.grid(size, budget).tokens:,} tokens" for budget in larger[-2:])
    said = f"This picture shrinks from {size[0]} × {size[1]} to {grid.width} × {grid.height}. Small print may be lost "
    said += f"in its {attachment.count} tokens; a budget of {offers}."
    span = context.block.starts[[attachment.start, attachment.start + attachment.count]].tolist()
    remedy = edits.switch(f"Use a budget of {larger[-1]}", max_soft_tokens=larger[-1])
    yield RawFinding("image-shrunk", "note", said, (span[0], span[1]), attachment.message, "content", remedy)


def _audio_first(message: Message) -> bool:
    kinds = [part.type for part in message.parts if not isinstance(part, Text) or part.text.strip()]
    if message.role != "user" or message.placed_by_hand("audio") or not {"audio", "text"} <= set(kinds):
        return False
    return kinds.index("audio") < kinds.index("text")
