"""Calls and results, against what the grammar reads back from the prompt."""

from collections.abc import Iterator, Sequence
from typing import Any

from playground import syntax
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import RawFinding, counted, listed, quoted
from playground.conversation import Message, pair_results, steps
from playground.prompt.draft import FieldKind


def faults(context: BlockContext) -> Iterator[RawFinding]:
    for index, message, results in steps(context.messages):
        if message.role == "tool":
            yield from _tool_message(context, index, message, None)
        if message.tool_calls:
            calls = [syntax.Call(call.function.name, call.function.arguments) for call in message.tool_calls]
            yield from _read_back(context, index, "call", calls)
            yield from _order(context, index, message)
            yield from _unanswered(context, index, message, results)
        if message.tool_responses:
            yield from _responses(context, index, message)
        if results:
            names = [call.function.name for call in message.tool_calls or ()]
            for offset, number in enumerate(pair_results(message.tool_calls or [], results)):
                name = None if number is None else names[number]
                yield from _tool_message(context, index + 1 + offset, results[offset], name)


def _readable(context: BlockContext) -> bool:
    return context.block.traced and context.stream.format is syntax.Format.GEMMA4


def _read_back(context: BlockContext, index: int, kind: FieldKind, held: Sequence[syntax.Call]) -> Iterator[RawFinding]:
    field = "tool_calls" if kind == "call" else "tool_responses"
    nodes = context.nodes_of(index, kind)
    if not nodes:
        said = f"The model will not see this {kind}. The template leaves out {field} here."
        yield RawFinding(f"lost-{kind}", "warning", said, None, index, field)
    elif _readable(context) and len(nodes) == len(held):
        for number, (node, (name, arguments)) in enumerate(zip(nodes, held, strict=True)):
            # The grammar itself reports a block that it cannot read.
            if isinstance(node, syntax.BlockNode) and (node.name, node.arguments) != (name, arguments):
                changed = [quoted(key) for key in arguments if node.arguments.get(key, ...) != arguments[key]]
                said = f"This {kind} reads back differently. The notation garbles {listed(changed or [quoted(name)])}: "
                said += "names and keys are written bare, with nothing escaped."
                span = node.start, node.end
                yield RawFinding(f"changed-{kind}", "warning", said, span, index, f"{field}[{number}]", symptom=True)


def _order(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    text, call = context.span_of(index, "text"), context.span_of(index, "call")
    if text and call and text[1] > text[0] > call[0] and not message.tool_responses:
        said = "This text comes after the call, though the model wrote it before. The template prints content last"
        closes = context.text.startswith(syntax.TURN_CLOSE, text[1])
        said += ", and then closes the turn as if that were the answer." if closes else "."
        yield RawFinding(
            "text-after-call", "warning", said, text, index, "content", edits.TEXT_BEFORE_CALLS, cause=True
        )


def _unanswered(
    context: BlockContext, index: int, message: Message, results: Sequence[Message]
) -> Iterator[RawFinding]:
    calls, given = len(message.tool_calls or ()), len(message.tool_responses or results)
    span = context.span_of(index, "call")
    if given >= calls or not span or context.stream.format is syntax.Format.OTHER:
        return
    if given:
        said = f"A call has no result. The model sees {counted(calls, 'call')} and {counted(given, 'result')}."
        yield RawFinding("unanswered-call", "warning", said, span, index, "tool_calls")
    elif context.last and index == len(context.messages) - 1:
        said = "This call is waiting for its result. If the model runs now, it will invent one."
        yield RawFinding("waiting-call", "note", said, span, index, "tool_calls")
    else:
        said = "This call has no result, so its turn is left unfinished. Add a result, even if it is an error."
        yield RawFinding("unanswered-call", "warning", said, span, index, "tool_calls", cause=True)


def _responses(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    responses = message.tool_responses or []
    called = {call.function.name for call in message.tool_calls or ()}
    for number, result in enumerate(responses):
        if not result.name or (called and result.name not in called):
            said = "This result has no name. The model cannot tell which call it answers."
            if result.name:
                said = f"This result answers no call. The model called {listed(sorted(called))}, not {result.name}."
            span, field = context.span_of(index, "result"), f"tool_responses[{number}]"
            yield RawFinding("result-name", "warning", said, span, index, field, edits.LINK_RESULTS)
    if all(result.name for result in responses):
        held = [syntax.Call(result.name or "", _members(result.response)) for result in responses]
        yield from _read_back(context, index, "result", held)


def _members(response: Any) -> dict[str, Any]:
    return response if isinstance(response, dict) else {"value": response}


def _tool_message(context: BlockContext, index: int, message: Message, name: str | None) -> Iterator[RawFinding]:
    """`name` is that of the call which it answers, if that is known."""
    nodes = context.nodes_of(index, "result")
    if not nodes:
        if message.text.strip():
            said = "The model will not see this result. The template prints a tool message only directly after a "
            said += "message that has calls and no tool_responses."
            yield RawFinding("lost-result", "warning", said, None, index, "content")
        return
    if not _readable(context):
        return
    node = nodes[0]
    span = node.start, node.end
    if node.role == "tool":
        said = "This result becomes a turn of its own, which the model never saw in training. This template knows "
        said += "only tool_responses."
        yield RawFinding("result-as-turn", "warning", said, span, index, "role", edits.NATIVE_RESULTS, cause=True)
    elif isinstance(node, syntax.ResultNode) and node.name != name and (name or node.name != message.name):
        said = f"The model will take this for the result of {quoted(node.name)}. "
        if message.tool_call_id:
            said += f"The ID {quoted(message.tool_call_id)} does not pick out one call before it."
        else:
            said += "It has no tool_call_id."
        said += f" It seems to answer {name}." if name else ""
        yield RawFinding("result-name", "warning", said, span, index, "tool_call_id", edits.LINK_RESULTS)
    elif edits.as_object(message.text):
        said = "This result arrives as one quoted string of JSON. In tool_responses, its keys and values would be "
        said += "written in the model's own notation."
        yield RawFinding("result-as-string", "note", said, span, index, "content", edits.NATIVE_RESULTS)
