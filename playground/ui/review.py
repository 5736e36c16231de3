"""All that is said about the editor's state beside its tokens: findings, and notes on its cards and tools."""

import re
from dataclasses import replace

from pydantic import BaseModel, NonNegativeInt

from playground import checks, syntax
from playground.chat.settings import unapplied_notices
from playground.checks.context import is_small
from playground.checks.finding import by_severity
from playground.checks.registry import Code, RawFinding
from playground.checks.report import as_finding
from playground.checks.training import check_empty_thought
from playground.conversation import Conversation, Tool, pair_results
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.ui.cards import Card, EditableResult, parse, parse_object
from playground.ui.context import Caller, PageRequest, RequestContext, StateResponse
from playground.ui.editor_state import EditorState
from playground.ui.loading import with_document
from playground.ui.routing import page_router
from playground.ui.tools import function_label, signature

router = page_router()

_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=\S)")


class ShownFinding(BaseModel):
    """A finding, split into its first sentence and the rest. `message` is the index of the message that it is about."""

    code: str
    severity: str
    lead: str
    rest: str
    tokens: tuple[int, int] | None
    message: int | None
    fix: str | None
    dismisses: int | None  # The index of the state's warning that it shows

    @classmethod
    def of(cls, finding: checks.Finding, context: RequestContext) -> "ShownFinding":
        lead, *rest = _SENTENCE_END.split(context.shown(finding.message), maxsplit=1)
        warnings = [(each.code, each.message) for each in context.state.warnings]
        key = finding.code, finding.message
        return cls(
            code=finding.code,
            severity=finding.severity,
            lead=lead,
            rest="".join(rest),
            tokens=finding.tokens,
            message=finding.message_index,
            fix=finding.fix.label if finding.fix else None,
            dismisses=warnings.index(key) if key in warnings else None,
        )


class ToolNotes(BaseModel):
    """A declared tool: its cost in tokens, and the label of the function that can answer it."""

    name: str
    signature: str
    tokens: int | None
    function: str | None


class ThoughtNote(BaseModel):
    """Why a thought is, or is not, in the prompt."""

    reason: str


class CardNotes(BaseModel):
    """What is shown beside a card's thought, calls and results."""

    thought: ThoughtNote | None
    calls: list[list[str]]  # For each call, what is wrong with it
    sources: list[str | None]  # For each call, what could answer it in place of a person
    results: list[str]  # For each result, why it is sent as a string although it looks like JSON
    answers: list[int | None]  # For each result, the index of the call that it answers


class Review(BaseModel):
    """The findings, and the notes on each tool and on the cards by their index."""

    findings: list[ShownFinding]
    tools: list[ToolNotes]
    cards: dict[int, CardNotes]


class FixRequest(PageRequest):
    """A finding by its place in the last review. Its code guards against a list that has changed since."""

    index: NonNegativeInt
    code: str


@router.post("/review")
def review(body: PageRequest, caller: Caller) -> Review:
    """Check the editor's state."""
    context = RequestContext(caller, body)
    report, document = _report(context), context.document
    costs = _declaration_costs(report.prompt) if report.prompt and context.state.tools else {}
    return Review(
        findings=[ShownFinding.of(each, context) for each in report.findings],
        tools=[_tool_notes(context, each.tool, costs) for each in context.state.tools],
        cards=_card_notes(context, document, report.prompt) if isinstance(document, Conversation) else {},
    )


@router.post("/fix")
def fix(body: FixRequest, caller: Caller) -> StateResponse:
    """Apply a finding's fix."""
    context = RequestContext(caller, body)
    findings = _report(context).findings
    finding = findings[body.index] if body.index < len(findings) else None
    if not finding or finding.code != body.code or not finding.fix:
        raise PlaygroundError("The conversation has changed, and that fix no longer applies.")
    fixed = with_document(context.state, finding.fix.apply())
    return StateResponse(state=context.pack_state(fixed), media=context.new_media)


def _report(context: RequestContext) -> checks.Report:
    document, listed = context.document, context.state.listed
    opened = context.state.opened(document)
    if any(each.of_request for each in opened.conversions):
        codes = checks.request_codes(opened, context.checkpoint)
        opened = replace(opened, conversions=[e for e in opened.conversions if not e.of_request or e.code in codes])
    report = checks.check(document, context.checkpoint, opened=opened)
    findings = [*(listed.holding_for(document, context.checkpoint) if listed else ()), *report.findings]
    unapplied = _unapplied(context.state)
    findings += [as_finding(RawFinding(Code.UNAPPLIED_SETTING, each)) for each in unapplied]
    if context.state.empty_thought and report.prompt and is_small(context.checkpoint):
        findings += map(as_finding, check_empty_thought(context.prompt))
    return replace(report, findings=by_severity(findings))


def _unapplied(state: EditorState) -> list[str]:
    """Sentences on the box of request settings. What is set under Sampling is applied, or else a run is refused."""
    own, typed = state.settings.sampling, Sampling.requested(parse_object(state.request, "the request settings"))
    notices = unapplied_notices({key: value for key, value in state.request_settings().items() if key not in own})
    beaten = [key for key, value in typed.items() if own.get(key, value) != value]
    return notices + [f"`{key}` is also set under Sampling, and that value is used." for key in beaten]


def _declaration_costs(prompt: Prompt) -> dict[str, int]:
    """Tools are declared in the first block, which the grammar has already read."""
    return {
        node.name: len(range(*prompt.span(node.start, node.end)))
        for block in prompt.blocks[:1]
        for node in block.stream.nodes
        if isinstance(node, syntax.DeclarationNode)
    }


def _tool_notes(context: RequestContext, tool: Tool, costs: dict[str, int]) -> ToolNotes:
    function = function_label(context, tool)
    return ToolNotes(name=tool.name, signature=signature(tool), tokens=costs.get(tool.name), function=function)


def _card_notes(context: RequestContext, conversation: Conversation, prompt: Prompt | None) -> dict[int, CardNotes]:
    thoughts = checks.thoughts(prompt) if prompt else {}
    first = context.state.first_card_index(conversation)
    declared = conversation.tools or []
    checker = checks.CallChecker(declared, context.checkpoint)
    sources = {tool.name: function_label(context, tool) for tool in declared}
    notes = {}
    for index, card in enumerate(context.state.cards):
        if card.thought or card.calls or card.results:
            thought = thoughts.get(first + index)
            notes[index] = CardNotes(
                thought=ThoughtNote(reason=thought.reason) if thought else None,
                calls=[_call_notes(checker.check(call.function)) for call in card.message.tool_calls or ()],
                sources=[sources.get(call.name, "Answer with that error") for call in card.calls],
                results=[_result_note(result) for result in card.results],
                answers=_answered_calls(card),
            )
    return notes


def _call_notes(verdict: checks.Verdict) -> list[str]:
    return [f"This call could not be checked. {verdict.unchecked}"] if verdict.unchecked else list(verdict.errors)


def _answered_calls(card: Card) -> list[int | None]:
    """Blank results are paired too, so that the page knows which call each one waits for."""
    return pair_results(card.message.tool_calls or [], [result.tool_result() for result in card.results])


def _result_note(result: EditableResult) -> str:
    if result.text.lstrip().startswith(("{", "[")):
        try:
            parse(result.text, "the result")
        except PlaygroundError as error:
            return f"Sent as one string. {error}"
    return ""
