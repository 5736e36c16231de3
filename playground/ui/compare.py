"""The Compare tab."""

from playground import checks
from playground.checkpoint import TemplateError
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.reading import read
from playground.ui import tokens
from playground.ui.context import Json, RequestContext, route

_HUNKS, _EQUAL_TOKENS, _DIFFERING_TOKENS = 200, 48, 400


@route
def template(visit: RequestContext) -> Json:
    return {"source": visit.checkpoint.template.source if visit.checkpoint.template else ""}


@route
def compare(
    visit: RequestContext,
    text: str | None = None,
    other_model: str | None = None,
    template: str | None = None,
    server: bool = False,
) -> Json:
    left = visit.prompt
    checkpoint = visit.model(other_model) if other_model else visit.checkpoint
    if template is not None:
        if not visit.trusted:
            raise PlaygroundError("Visitors cannot submit templates.")
        checkpoint = checkpoint.with_template(template)
    try:
        if text is not None:
            title, document = "The pasted prompt", read(text).document
        elif server:
            if not isinstance(visit.document, Conversation):
                raise PlaygroundError("A server renders conversations, and this is a raw prompt.")
            title, document = "The server", RawPrompt(prompt=visit.host.server(checkpoint).rendering(visit.document))
        elif visit.body.get("other"):
            title, document = "The pinned state", visit.other.document(checkpoint)
        else:
            title, document = other_model or "The edited template", visit.desk.document(checkpoint)
        right = render(document, checkpoint)
    except TemplateError as error:
        return {"error": str(error), "line": error.line}
    comparison = checks.compare(left, right)
    if comparison.by_text:
        prefix = "The vocabularies differ, so the texts are compared."
    else:
        prefix = f"A cache could reuse the first {comparison.common_prefix:,} tokens."
    marks = tokens.marks_of(left), tokens.marks_of(right)
    hunks = [
        {
            "same": hunk.equal,
            "explanation": hunk.explanation,
            "left": _side(left, marks[0], hunk.left, equal=hunk.equal),
            "right": _side(right, marks[1], hunk.right, equal=hunk.equal),
        }
        for hunk in comparison.hunks[:_HUNKS]
    ]
    return {
        "same": comparison.same,
        "explanation": f"{comparison.explanation} {prefix}",
        "titles": [_title("Left: this conversation", left), _title(f"Right: {title[0].lower()}{title[1:]}", right)],
        "hunks": hunks,
        "more": len(comparison.hunks) - len(hunks),
    }


def _title(name: str, prompt: Prompt) -> str:
    return f"{name}, {len(prompt):,} tokens{' (toy vocabulary)' * prompt.checkpoint.is_toy}"


def _side(prompt: Prompt, marks: Numbers, span: tuple[int, int], *, equal: bool) -> Json:
    """Its tokens, with the middle of a long stretch replaced by how many are left out."""

    def chips(positions: range) -> list[Json]:
        pairs = [(int(prompt.ids[at]), int(marks[at])) for at in positions]
        return [{"id": id, "label": tokens.label(prompt.checkpoint, id), "marks": mark} for id, mark in pairs]

    positions, half = range(*span), (_EQUAL_TOKENS if equal else _DIFFERING_TOKENS) // 2
    if len(positions) <= 3 * half:
        return {"start": span[0], "tokens": chips(positions)}
    return {
        "start": span[0],
        "tokens": [*chips(positions[:half]), len(positions) - 2 * half, *chips(positions[-half:])],
    }
