"""Opening and exporting: files, pastes, examples and links."""

from playground.checkpoint import TOY_NOTICE
from playground.checkpoint.hub import is_local
from playground.conversation import RawPrompt, save
from playground.errors import PlaygroundError
from playground.exports import EXPORTS, openai
from playground.lessons import examples
from playground.prompt import render
from playground.prompt.recover import to_conversation
from playground.prompt.training import with_empty_thought
from playground.reading import Opened, rows
from playground.ui import dataset, links
from playground.ui.context import Json, RequestContext, route
from playground.ui.editor_state import EditorState
from playground.ui.tools import with_samples_running


def _sent(visit: RequestContext, desk: EditorState, opened: Opened) -> Json:
    return {"desk": visit.sent_desk(desk), "conversions": [each.message for each in opened.conversions]}


@route
def open_(visit: RequestContext, data: bytes, row: int | None = None) -> Json:
    """Of a file with several rows, the one asked for, or else a list to pick from."""
    wanted, count = None, 0
    for count, each in enumerate(rows(data), 1):
        wanted = each if count == (row or 1) else wanted
    if count > 1 and not row:
        return {"rows": count} | dataset.overview(rows(data), visit.checkpoint, trusted=visit.trusted)
    if not wanted:
        raise PlaygroundError(f"There is no row {row}. The file has {count:,}.")
    opened = wanted.open()
    return _sent(visit, EditorState.of(opened), opened) | {"rows": count, "row": wanted.number}


@route
def example(visit: RequestContext, id: str | None) -> Json:
    """Without an ID, the file from the command line."""
    if id is None and (file := visit.host.shown_file(trusted=visit.trusted)):
        return _sent(visit, EditorState.of(file), file)
    if id not in examples():
        raise PlaygroundError(f"There is no example {id}.")
    opened = examples()[id].open()
    return _sent(visit, ready_to_run(opened), opened)


def ready_to_run(opened: Opened) -> EditorState:
    """With the last question in the composer, and sample tools that answer by themselves."""
    desk = with_samples_running(EditorState.of(opened))
    if desk.cards and desk.cards[-1].role == "user":
        return desk.model_copy(update={"cards": desk.cards[:-1], "draft": desk.cards[-1]})
    return desk


@route
def to_raw(visit: RequestContext) -> Json:
    prompt = render(visit.desk.model_copy(update={"raw_on": False}).document(visit.checkpoint), visit.checkpoint)
    # Text cannot say that a spelt control token is to stay plain, but IDs can.
    exact = visit.checkpoint.vocabulary.ids(prompt.text) == prompt.ids.tolist()
    return {"desk": visit.sent_desk(visit.desk.adopt(RawPrompt(prompt=prompt.text if exact else prompt.ids.tolist())))}


@route
def from_raw(visit: RequestContext) -> Json:
    opened = to_conversation(visit.prompt)
    return _sent(visit, visit.desk.model_copy(update={"draft": EditorState().draft}).adopt(opened.document), opened)


@route
def export(visit: RequestContext, key: str, empty_thought: bool = False) -> Json:
    kind = EXPORTS[key]
    answer = {"name": kind.file_name, "type": kind.media_type}
    try:
        prompt = with_empty_thought(visit.prompt) if empty_thought and key == "labels" else visit.prompt
    except PlaygroundError:
        if key != "conversation":
            raise
        return answer | {"text": save(visit.document)}  # Work can be saved even while the template refuses it.
    toy = TOY_NOTICE if visit.checkpoint.is_toy and key not in ("conversation", "openai") else None
    text = openai.write(prompt, visit.desk.request_settings()) if key == "openai" else kind.write(prompt)
    return answer | {"text": text, "remark": " ".join(filter(None, [toy, kind.caveat(prompt)]))}


@route
def link(visit: RequestContext) -> Json:
    checkpoint = visit.checkpoint
    desk = visit.desk if checkpoint.template else visit.desk.model_copy(update={"raw_on": True})
    # A folder's path means nothing elsewhere, and is private.
    model = checkpoint.name if checkpoint.is_toy or not is_local(checkpoint.name) else None
    fragment, left_out = links.write(desk, model)
    return {"fragment": fragment, "left_out": left_out}


@route
def follow(visit: RequestContext, fragment: str) -> Json:
    desk, model = links.read(fragment)
    return {"desk": visit.sent_desk(desk), "model": model}
