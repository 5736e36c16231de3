"""Why media stops a prompt from running, and advice on its order and size."""

from collections.abc import Iterator

from playground.checks.context import BlockContext
from playground.checks.registry import Code, RawFinding
from playground.conversation import Message, Text
from playground.conversation.document import BUDGETS
from playground.conversation.media import ImageHandler
from playground.prompt import Attachment
from playground.prompt.placeholders import Obstacle

_SHRUNK = 1.5  # How many times smaller a picture's sides must get before that is worth a note


def check_media(context: BlockContext) -> Iterator[RawFinding]:
    """Report media that stops a run, a picture that shrinks much, and a clip before its instruction."""
    for obstacle in dict.fromkeys(context.block.obstacles):
        yield _obstacle(context, obstacle)
    for attachment in context.block.attachments:
        if isinstance(attachment.handler, ImageHandler) and attachment.budget:
            yield from _shrunk(context, attachment, attachment.handler, attachment.budget)
    for index, message in enumerate(context.messages):
        if message.media and _audio_first(message):
            detail = "The audio comes before the text. The model may answer the clip and miss the instruction: "
            detail += "the usual order is images, text, audio."
            span = context.span_of(index, "text")
            yield RawFinding(Code.AUDIO_FIRST, detail, span, index, "content")


def _obstacle(context: BlockContext, obstacle: Obstacle) -> RawFinding:
    index = obstacle.message if obstacle.message >= 0 else None
    message = None if index is None else context.messages[index]
    media = [each for each in message.media if each.type == obstacle.kind] if message else []
    handler = next((each for kind, each in context.checkpoint.media.items() if kind == obstacle.kind), None)
    span = None if index is None else context.span_of(index, "text")
    field = "content" if message else None
    # A log or a dataset rarely holds its files, and is no worse for that.
    absent = handler and any(not each.url and handler.cost(each).obstacle == obstacle.text for each in media)
    if handler and not handler.unsupported_reason and (absent or context.raw):
        detail = f"This prompt can be inspected, but not run. {obstacle.text}"
        return RawFinding(Code.MEDIA_ABSENT, detail, span, index, field)
    return RawFinding(Code.CANNOT_RUN, f"This prompt cannot run. {obstacle.text}", span, index, field)


def _shrunk(context: BlockContext, attachment: Attachment, handler: ImageHandler, budget: int) -> Iterator[RawFinding]:
    size = handler.facts(attachment.media).size
    grid = handler.grid(size, budget)
    larger = [each for each in BUDGETS if each > budget]
    if not larger or size[0] * size[1] < grid.width * grid.height * _SHRUNK**2:
        return
    offers = " and ".join(f"{each} gives {handler.grid(size, each).tokens:,} tokens" for each in larger[-2:])
    detail = f"This picture shrinks from {size[0]} × {size[1]} to {grid.width} × {grid.height}. "
    detail += f"Small print may be lost in its {attachment.count} tokens; a budget of {offers}."
    span = context.block.starts[[attachment.start, attachment.start + attachment.count]].tolist()
    yield RawFinding(Code.IMAGE_SHRUNK, detail, (span[0], span[1]), attachment.message, "content")


def _audio_first(message: Message) -> bool:
    kinds = [part.type for part in message.parts if not isinstance(part, Text) or part.text.strip()]
    if message.role != "user" or message.has_typed_placeholder("audio") or not {"audio", "text"} <= set(kinds):
        return False
    return kinds.index("audio") < kinds.index("text")
