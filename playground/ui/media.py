"""Adding media to a message, and showing them."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, FiniteFloat, SerializeAsAny

from playground import limits, memory
from playground.chat import speech
from playground.conversation import Media, MediaKind, media
from playground.conversation.document import Budget, ContentPart
from playground.conversation.media import audio_files, video_files
from playground.conversation.media.handler import Preview
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.routing import Done, Upload, page_router

router = page_router()


class AttachQuery(PageRequest):
    """The parameters of an uploaded file."""

    name: str
    prefer: MediaKind = "image"


class UploadedVideo(BaseModel):
    """A video is too large to send back, so the browser makes its data URL from its own file and this."""

    type: str
    blanks: list[tuple[int, int, list[int]]]  # Each `tags.Blank`


class Parts(BaseModel):
    """Media parts for a message, with their data URLs by key."""

    parts: list[ContentPart]
    media: dict[str, str]
    video: UploadedVideo | None = None


class DescribeRequest(PageRequest):
    """A media part, and the conversation's budget for pictures."""

    part: Media
    max_soft_tokens: Budget | None = None


class TrimRequest(PageRequest):
    """A clip, and the seconds between which it is kept."""

    part: Media
    start: FiniteFloat
    end: FiniteFloat


class SoundRequest(PageRequest):
    """A video, with its trim."""

    part: Media


class SpeechRequest(BaseModel):
    """The language that is spoken, and the one to translate into."""

    source: str
    target: str | None = None


class SpeechPrompt(BaseModel):
    """Google's instruction for transcribing or translating."""

    text: str


@router.post("/expect_audio")
def expect_audio() -> Done:
    """Load the audio libraries while the person is still recording or choosing a file."""
    audio_files.warm_up()
    return Done()


@router.post("/attach")
def attach(query: Annotated[AttachQuery, Query()], data: Upload, caller: Caller) -> Parts:
    """Turn a file into media parts."""
    context = RequestContext(caller, query)
    parts = media.attach(data, query.name, context.media_limits, prefer=query.prefer)
    memory.release()
    if parts[0].type != "video":
        return _packed(context, parts)
    url = parts[0].url or ""
    # After a reload it comes again as base64, in a request that has a limit of its own.
    most = limits.MAX_FILE_BYTES if context.is_operator else context.config.max_upload_bytes
    limits.refuse_above(len(data) / 1e6, int(most * 0.7 / 1e6), f"megabytes in {query.name}")
    part = _packed(context, parts).parts[0]
    blanks = [(start, end, list(head)) for start, end, head in video_files.unseen(data)]
    video = UploadedVideo(type=url[len("data:") : url.index(";")], blanks=blanks)
    return Parts(parts=[part], media=dict.fromkeys(context.new_media, ""), video=video)


@router.post("/describe")
def describe_part(body: DescribeRequest, caller: Caller) -> SerializeAsAny[Preview]:
    """Count a media part's tokens, and preview it as the model gets it."""
    context = RequestContext(caller, body)
    return context.checkpoint.media[body.part.type].preview(context.unpack_media(body.part), body.max_soft_tokens)


@router.post("/trim")
def trim(body: TrimRequest, caller: Caller) -> Parts:
    """Cut a clip."""
    context = RequestContext(caller, body)
    return _packed(context, [media.trim(context.unpack_media(body.part), body.start, body.end)])


@router.post("/sound")
def sound(body: SoundRequest, caller: Caller) -> Parts:
    """Make clips of a video's sound."""
    context = RequestContext(caller, body)
    return _packed(context, media.sound_of(context.unpack_media(body.part), context.media_limits))


@router.post("/speech")
def speech_prompt(body: SpeechRequest) -> SpeechPrompt:
    """Write the instruction for transcribing a clip, or for translating it."""
    source, target = body.source, body.target
    return SpeechPrompt(text=speech.translation(source, target) if target else speech.transcription(source))


def _packed(context: RequestContext, parts: list[Media]) -> Parts:
    return Parts(parts=[context.pack_part(part) for part in parts], media=context.new_media)
