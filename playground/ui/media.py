"""Adding pictures and clips to a message, and showing them."""

from playground.chat import speech as prompts
from playground.conversation import Media, audio, media
from playground.conversation.document import Budget
from playground.prompt.media import describe as description
from playground.ui.context import Json, RequestContext, route


@route
def expect_audio(visit: RequestContext) -> Json:
    audio.warm_up()
    return {}


@route
def attach(visit: RequestContext, name: str, data: bytes) -> Json:
    return {"parts": [visit.sent_part(part) for part in media.attach(data, name)]}


@route
def describe(visit: RequestContext, part: Media, max_soft_tokens: Budget | None = None) -> Json:
    return description(visit.with_data(part), visit.checkpoint, max_soft_tokens)


@route
def trim(visit: RequestContext, part: Media, start: float, end: float) -> Json:
    return {"parts": [visit.sent_part(media.trim(visit.with_data(part), start, end))]}


@route
def speech(visit: RequestContext, source: str, target: str | None = None) -> Json:
    return {"text": prompts.translation(source, target) if target else prompts.transcription(source)}
