"""All that is said about the desk beside its tokens: findings, and notes on its cards and tools."""

import re

from playground import checks, syntax
from playground.chat import tools as calling
from playground.conversation import Conversation, Tool
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.ui.cards import Card, ResultForm, parse
from playground.ui.context import Json, RequestContext, route
from playground.ui.tools import function_label, signature

_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=\S)")


def _report(visit: RequestContext) -> checks.Report:
    return checks.check(visit.document, visit.checkpoint, opened=visit.desk.opened(visit.document))


@route
def review(visit: RequestContext) -> Json:
    report = _report(visit)
    costs = _costs(report.prompt) if report.prompt and visit.desk.tools else {}
    tools = [
        {
            "name": name,
            "signature": signature(form.tool),
            "tokens": costs.get(name),
            "function": function_label(visit, form.tool),
        }
        for form in visit.desk.tools
        for name in [form.tool.name]
    ]
    cards = _cards(visit, visit.document, report.prompt) if isinstance(visit.document, Conversation) else {}
    return {"findings": [_finding(each) for each in report.findings], "tools": tools, "cards": cards}


@route
def fix(visit: RequestContext, index: int, code: str) -> Json:
    finding = next(iter(_report(visit).findings[index:]), None)
    if not finding or finding.code != code or not finding.fix:
        raise PlaygroundError("The conversation has changed, and that fix no longer applies.")
    return {"desk": visit.sent_desk(visit.desk.adopt(finding.fix.apply()))}


def _finding(finding: checks.Finding) -> Json:
    lead, *rest = _SENTENCE_END.split(finding.message, maxsplit=1)
    return {
        "code": finding.code,
        "severity": finding.severity,
        "lead": lead,
        "rest": "".join(rest),
        "tokens": finding.tokens,
        "message": finding.message_index,
        "fix": finding.fix and finding.fix.label,
    }


def _costs(prompt: Prompt) -> dict[str, int]:
    """Tools are declared in the first block, which the grammar has already read."""
    return {
        node.name: len(range(*prompt.span(node.start, node.end)))
        for node in prompt.blocks[0].stream.nodes
        if isinstance(node, syntax.DeclarationNode)
    }


def _cards(visit: RequestContext, conversation: Conversation, prompt: Prompt | None) -> dict[int, Json]:
    fates = checks.thoughts(prompt) if prompt else {}
    first = visit.desk.first_card(conversation)
    declared = conversation.tools or []
    notes = {}
    for index, card in enumerate(visit.desk.cards):
        if card.thought or card.calls or card.results:
            fate = fates.get(first + index)
            notes[index] = {
                "thought": fate and {"reason": fate.reason},
                "calls": [calling.faults(call.function, declared) for call in card.message.tool_calls or ()],
                "results": [_result_note(form) for form in card.results],
                "sources": _sources(visit, card, declared),
            }
    return notes


def _sources(visit: RequestContext, card: Card, declared: list[Tool]) -> list[str | None]:
    """For each call, what could answer it in place of a person."""
    by_name = {tool.name: tool for tool in declared}
    return [
        function_label(visit, by_name[call.name]) if call.name in by_name else "Answer with that error"
        for call in card.calls
    ]


def _result_note(form: ResultForm) -> str:
    if form.text.lstrip().startswith(("{", "[")):
        try:
            parse(form.text, "the result")
        except PlaygroundError as error:
            return f"Sent as one string. {error}"
    return ""
