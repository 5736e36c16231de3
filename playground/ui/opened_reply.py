"""A reply that was pasted or recorded, as the Reply pane and the token stream show it."""

from dataclasses import replace

from pydantic import BaseModel

from playground import checks, syntax
from playground.checkpoint import Checkpoint
from playground.checks.finding import quoted
from playground.checks.repeats import call_text
from playground.checks.replies import read_recorded
from playground.conversation import Conversation, FunctionCall, Message, RawPrompt, ToolCall
from playground.errors import PlaygroundError
from playground.prompt import Author, render
from playground.reading import Opened, RecordedReply
from playground.ui import tokens
from playground.ui.context import RequestContext
from playground.ui.markdown import to_html
from playground.ui.reply import GeneratedToken, RoundPrompt
from playground.ui.review import ShownFinding
from playground.ui.tokens import Label

_LOGGED = "the logged IDs, read with this model's tokenizer"
_ENCODED = "re-encoded from the reply's text, not logged"
_REBUILT = "rebuilt from the response's fields and re-encoded, not logged"


class OpenedReply(BaseModel):
    """A reply with its own findings. It is the last `cards` of the editor's cards."""

    round: RoundPrompt  # Without tokens if the reply came alone
    tokens: list[GeneratedToken]
    labels: dict[int, Label]
    thought: str | None
    html: str
    called: list[str]  # Each call on one line
    ending: str
    figures: str | None
    findings: list[ShownFinding]
    cards: int = 0


def opened_reply(context: RequestContext, opened: Opened, recorded: RecordedReply) -> tuple[OpenedReply, syntax.Reply]:
    """The reply that `opened` holds, for the page and as the grammar reads it."""
    checkpoint = context.checkpoint
    report = checks.check(opened.document, checkpoint, opened=opened)
    of_the_prompt = checks.check(opened.document, checkpoint, opened=replace(opened, reply=None)).findings
    known = {each.message for each in of_the_prompt}
    prompt = report.prompt or render(RawPrompt(prompt=""), checkpoint)
    start = prompt.state if report.prompt else syntax.State(role="model")
    ids, origin = _ids_of(recorded, start, checkpoint)
    if recorded.ids and origin != _LOGGED:
        origin += ". The logged IDs are another model's"
    if recorded.began_in_thought is not None:
        start = syntax.State(role="model", in_thought=recorded.began_in_thought)
    _, reply = read_recorded(recorded, checkpoint, report.prompt)
    divider = f"the reply: {origin}" if report.prompt else f"a reply without its prompt: {origin}"
    shown = OpenedReply(
        round=RoundPrompt.of(prompt, tokens.marks_of(prompt), text=prompt.text, divider=divider),
        tokens=_tokens(ids, origin, start, checkpoint),
        labels=tokens.labels(checkpoint, ids),
        thought=reply.thought,
        html=to_html(reply.content),
        called=list(map(call_text, reply.tool_calls)),
        ending=f"opened · ended with {quoted(recorded.finish_reason)}" if recorded.finish_reason else "opened",
        figures=_figures(recorded),
        findings=[ShownFinding.of(each, context) for each in report.findings if each.message not in known],
    )
    return shown, reply


def _ids_of(recorded: RecordedReply, start: syntax.State, checkpoint: Checkpoint) -> tuple[list[int], str]:
    """The reply's IDs, and where they come from."""
    if recorded.ids and max(recorded.ids) < checkpoint.vocabulary.size:
        return recorded.ids, _LOGGED
    if recorded.text is not None:
        return checkpoint.vocabulary.ids(recorded.text), _ENCODED
    thought = ""
    # What a server gives as the answer or as a call comes after the thought that the prompt opened.
    has_closed = (
        start.in_thought and (recorded.content or recorded.tool_calls) and syntax.CHANNEL_CLOSE not in recorded.content
    )
    if (recorded.thought is not None or has_closed) and syntax.CHANNEL_OPEN in checkpoint.controls:
        was_cut = recorded.finish_reason == "length" and not (recorded.content or recorded.tool_calls)
        thought = ("" if start.in_thought else syntax.THOUGHT_OPENER) + (recorded.thought or "")
        thought += "" if was_cut else syntax.CHANNEL_CLOSE
    return checkpoint.vocabulary.ids(thought + recorded.content + _written(recorded.tool_calls, checkpoint)), _REBUILT


def _written(calls: list[syntax.Call], checkpoint: Checkpoint) -> str:
    """The calls as the checkpoint's template writes them, or nothing if it has no notation for them."""
    if not calls:
        return ""
    asked = [ToolCall(function=FunctionCall(name=name, arguments=arguments)) for name, arguments in calls]
    messages = [Message(role="user", content="."), Message(role="assistant", tool_calls=asked)]
    try:
        prompt = render(Conversation(messages=messages), checkpoint, keep=False)
    except PlaygroundError:
        return ""
    return "".join(prompt.text[node.start : node.end] for node in prompt.stream.nodes if node.part is syntax.Part.TOOL)


def _tokens(ids: list[int], origin: str, start: syntax.State, checkpoint: Checkpoint) -> list[GeneratedToken]:
    reader, decode, shown = syntax.ReplyReader(start, checkpoint.format), checkpoint.vocabulary.decoder(), []
    for id in ids:
        text = decode(id)
        reader.feed(syntax.Piece(text, bool(checkpoint.is_control[id])))
        marks, about = reader.part | Author.MODEL << tokens.AUTHOR_SHIFT, f"{reader.part.name.lower()} · {origin}."
        shown.append(GeneratedToken(id=id, text=text, marks=marks, probability=None, alternatives=[], about=about))
    return shown


def _figures(recorded: RecordedReply) -> str | None:
    counts = {"in": recorded.usage.prompt_tokens, "out": recorded.usage.completion_tokens}
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
    return f"{said}, by the server's count" if said else None
