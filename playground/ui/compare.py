"""The Compare tab."""

from collections.abc import Sequence

from pydantic import BaseModel

from playground import checks
from playground.checkpoint import Checkpoint, TemplateError
from playground.checkpoint.vocabulary import Numbers
from playground.checks.finding import counted
from playground.conversation import Document
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.reading import read
from playground.ui import tokens
from playground.ui.context import Caller, PackedState, PageRequest, RequestContext
from playground.ui.routing import page_router

router = page_router()

_MOST_HUNKS = 200
_EQUAL_TOKENS, _DIFFERING_TOKENS = 48, 400  # How many of a long hunk are shown


class TemplateSource(BaseModel):
    """The text of a chat template, which is empty for a base model."""

    source: str


class CompareRequest(PageRequest):
    """What the right side is: pasted text, the server's rendering, a pinned state, or another model or template."""

    text: str | None = None
    server: bool = False
    other: PackedState | None = None
    other_model: str | None = None
    template: str | None = None


class Chip(BaseModel):
    """One token of a hunk."""

    id: int
    label: tokens.Label
    marks: int


class Side(BaseModel):
    """One side of a hunk. A number among its tokens says how many are left out there."""

    start: int
    tokens: list[Chip | int]


class ShownHunk(BaseModel):
    """A stretch in which the two prompts are the same, or differ."""

    same: bool
    explanation: str | None
    left: Side
    right: Side


class ShownComparison(BaseModel):
    """Two prompts side by side. `more` counts the hunks that are not sent."""

    same: bool
    explanation: str
    titles: tuple[str, str]
    hunks: list[ShownHunk]
    more: int


class TemplateFailure(BaseModel):
    """Why the right side's template cannot be run, and at which of its lines."""

    error: str
    line: int | None


@router.post("/template")
def template(body: PageRequest, caller: Caller) -> TemplateSource:
    """The model's chat template, for editing."""
    found = RequestContext(caller, body).checkpoint.template
    return TemplateSource(source=found.source if found else "")


@router.post("/compare")
def compare(body: CompareRequest, caller: Caller) -> ShownComparison | TemplateFailure:
    """Compare the editor's prompt with another, token by token."""
    context = RequestContext(caller, body)
    left = context.prompt
    checkpoint = context.load(body.other_model) if body.other_model else context.checkpoint
    checkpoint = context.with_template(checkpoint, body.template)
    try:
        title, document, caveats = _right_side(context, body, checkpoint)
        right = render(document, checkpoint)
    except TemplateError as error:
        return TemplateFailure(error=str(error), line=error.line)
    comparison = checks.compare(left, right)
    if comparison.by_text:
        remark = "The vocabularies differ, so the texts are compared."
    else:
        remark = f"A cache could reuse the first {counted(comparison.common_prefix, 'token')}."
    left_marks, right_marks = tokens.marks_of(left), tokens.marks_of(right)
    hunks = [
        ShownHunk(
            same=hunk.equal,
            explanation=hunk.explanation,
            left=_side(left, left_marks, hunk.left, equal=hunk.equal),
            right=_side(right, right_marks, hunk.right, equal=hunk.equal),
        )
        for hunk in comparison.hunks[:_MOST_HUNKS]
    ]
    return ShownComparison(
        same=comparison.same,
        explanation=context.shown(" ".join([comparison.explanation, remark, *caveats])),
        titles=(_title("Left: this conversation", left), _title(f"Right: {title}", right)),
        hunks=hunks,
        more=len(comparison.hunks) - len(hunks),
    )


def _right_side(
    context: RequestContext, body: CompareRequest, checkpoint: Checkpoint
) -> tuple[str, Document, Sequence[str]]:
    """Its title, its document, and what is left out of it or not verified."""
    if body.text is not None:
        opened = read(body.text, media_limits=context.media_limits)
        if opened.template is not None:
            raise PlaygroundError("This is a chat template. Open it, or compare with an edited template.")
        left_out = [each.message for each in opened.conversions if each.warning or each.code == "more-rows"]
        return "the pasted prompt", opened.document, left_out
    if body.server:
        server = context.config.engines.server(checkpoint)
        return "the server", server.rendered(context.document), server.rendering_caveats
    if body.other:
        return "the pinned state", context.unpack_state(body.other).document(checkpoint), ()
    return body.other_model or "the edited template", context.state.document(checkpoint), ()


def _title(name: str, prompt: Prompt) -> str:
    return f"{name}, {counted(len(prompt), 'token')}{' (toy vocabulary)' if prompt.checkpoint.is_toy else ''}"


def _side(prompt: Prompt, marks: Numbers, span: tuple[int, int], *, equal: bool) -> Side:
    def chips(positions: range) -> list[Chip | int]:
        pairs = [(int(prompt.ids[at]), int(marks[at])) for at in positions]
        return [Chip(id=id, label=tokens.label(prompt.checkpoint, id), marks=mark) for id, mark in pairs]

    positions, half = range(*span), (_EQUAL_TOKENS if equal else _DIFFERING_TOKENS) // 2
    if len(positions) <= 3 * half:
        return Side(start=span[0], tokens=chips(positions))
    return Side(start=span[0], tokens=[*chips(positions[:half]), len(positions) - 2 * half, *chips(positions[-half:])])
