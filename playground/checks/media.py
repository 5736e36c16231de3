"""Why media stops a prompt from running, and advice on its order and size."""

from collections.abc import Iterator

from playground.checkpoint import processors
from playground.checks.context import BlockContext
from playground.checks.registry import Code, RawFinding
from playground.conversation import PLACEHOLDERS, Message, Text
from playground.conversation.media import facts
from playground.prompt import Attachment
from playground.prompt.media import cost
from playground.prompt.placeholders import Obstacle

_SHRUNK = 1.5  # How many times smaller a picture's sides must get before that is worth a note


def check_media(context: BlockContext) -> Iterator[RawFinding]:
    """Report media that stops a run, a picture that shrinks much, and a clip before its instruction."""
    for obstacle in dict.fromkeys(context.block.obstacles):
        yield _obstacle(context, obstacle)
    for attachment in context.block.attachments:
        if attachment.budget:
            yield from _shrunk(context, attachment)
    for index, message in enumerate(context.messages):
        if message.media and _audio_first(message):
            detail = (
                "The audio comes before the text. The model may answer the clip and miss the instruction: the usual "
            )
            detail += "order is images, text, audio."
            span = context.span_of(index, "text")
            yield RawFinding(Code.AUDIO_FIRST, detail, span, index, "content")


def _obstacle(context: BlockContext, obstacle: Obstacle) -> RawFinding:
    index = obstacle.message if obstacle.message >= 0 else None
    message = None if index is None else context.messages[index]
    media = [each for each in message.media if each.type == obstacle.kind] if message else []
    # A log or a dataset rarely holds its files, and is no worse for that.
    absent = any(not each.url and cost(each, context.checkpoint, None).obstacle == obstacle.text for each in media)
    supported = any(
        kind == obstacle.kind and not processors.unsupported_reason(context.checkpoint, kind) for kind in PLACEHOLDERS
    )
    span = None if index is None else context.span_of(index, "text")
    field = "content" if message else None
    if supported and (absent or context.raw):
        detail = f"This prompt can be inspected, but not run. {obstacle.text}"
        return RawFinding(Code.MEDIA_ABSENT, detail, span, index, field)
    return RawFinding(Code.CANNOT_RUN, f"This prompt cannot run. {obstacle.text}", span, index, field)


def _shrunk(context: BlockContext, attachment: Attachment) -> Iterator[RawFinding]:
    processor, size = processors.of(context.checkpoint).image, facts(attachment.media).size
    assert processor and attachment.budget
    grid = processor.grid(size, attachment.budget)
    larger = [budget for budget in processors.BUDGETS if budget > attachment.budget]
    if not larger or size[0] * size[1] < grid.width * grid.height * _SHRUNK**2:
        return
    offers = " and ".join(f"{budget} gives {processor.grid(size, budget).tokens:,} tokens" for budget in larger[-2:])
    detail = (
        f"This picture shrinks from {size[0]} × {size[1]} to {grid.width} × {grid.height}. Small print may be lost "
    )
    detail += f"in its {attachment.count} tokens; a budget of {offers}."
    span = context.block.starts[[attachment.start, attachment.start + attachment.count]].tolist()
    yield RawFinding(Code.IMAGE_SHRUNK, detail, (span[0], span[1]), attachment.message, "content")


def _audio_first(message: Message) -> bool:
    kinds = [part.type for part in message.parts if not isinstance(part, Text) or part.text.strip()]
    if message.role != "user" or message.placed_by_hand("audio") or not {"audio", "text"} <= set(kinds):
        return False
    return kinds.index("audio") < kinds.index("text")
