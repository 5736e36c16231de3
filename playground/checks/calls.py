"""Calls and results, against what the grammar reads back from the prompt."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from playground import syntax
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import counted, listed, quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import Message, pair_results, steps

# The message's field, and the codes for one that is lost and one that is changed
_READ_BACK = {
    "call": ("tool_calls", Code.LOST_CALL, Code.CHANGED_CALL),
    "result": ("tool_responses", Code.LOST_RESULT, Code.CHANGED_RESULT),
}


def check_calls(context: BlockContext) -> Iterator[RawFinding]:
    """Check that each call and result reaches the prompt whole, in order and under the right name."""
    for index, message, results in steps(context.messages):
        calls = message.tool_calls or []
        if message.role == "tool":
            yield from _tool_message(context, index, message, None)
        if calls:
            held = [syntax.Call(call.function.name, call.function.arguments) for call in calls]
            yield from _read_back(context, index, "call", held)
            yield from _order(context, index, message)
            yield from _unanswered(context, index, message, results)
            yield from _swapped_results(index, message, results)
            yield from _crossed_results(index, message, results)
        if message.tool_responses:
            yield from _responses(context, index, message)
        if results:
            for offset, number in enumerate(pair_results(calls, results)):
                name = None if number is None else calls[number].function.name
                yield from _tool_message(context, index + 1 + offset, results[offset], name)


def _readable(context: BlockContext) -> bool:
    return context.block.traced and context.stream.format is syntax.Format.GEMMA4


def _read_back(
    context: BlockContext, index: int, kind: Literal["call", "result"], held: Sequence[syntax.Call]
) -> Iterator[RawFinding]:
    field, lost, changed = _READ_BACK[kind]
    nodes = context.nodes_of(index, kind)
    if not nodes:
        detail = f"The model will not see this {kind}. The template leaves out {field} here."
        yield RawFinding(lost, detail, None, index, field)
    elif _readable(context) and len(nodes) == len(held):
        for number, (node, (name, arguments)) in enumerate(zip(nodes, held, strict=True)):
            # The grammar itself reports a block that it cannot read.
            if isinstance(node, syntax.BlockNode) and (node.name, node.arguments) != (name, arguments):
                keys = [quoted(key) for key in arguments if node.arguments.get(key, ...) != arguments[key]]
                detail = f"This {kind} reads back differently. The notation garbles {listed(keys or [quoted(name)])}: "
                detail += "names and keys are written bare, with nothing escaped."
                yield RawFinding(changed, detail, (node.start, node.end), index, f"{field}[{number}]", symptom=True)


def _order(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    text, call = context.span_of(index, "text"), context.span_of(index, "call")
    if text and call and text[1] > text[0] > call[0] and not message.tool_responses:
        detail = f"The template moves {quoted(message.text, 40)} behind the call, though a model writes its text first"
        closes = context.text.startswith(syntax.TURN_CLOSE, text[1])
        detail += ". It then closes the turn as if that were the answer." if closes else "."
        moved = "the thought and the text" if message.reasoning_content else "the text"
        detail += f" Send {moved} in a model message of its own before the call, or leave the text out."
        yield RawFinding(Code.TEXT_AFTER_CALL, detail, text, index, "content", cause=True)
    elif index and (thought := context.span_of(index, "thought")) and _is_plain_answer(context.messages[index - 1]):
        detail = "This thought follows the text of the message before it, though a model thinks first. "
        detail += "Move the thought to that message."
        yield RawFinding(Code.LATE_THOUGHT, detail, thought, index, "reasoning_content")


def _is_plain_answer(message: Message) -> bool:
    return message.role == "assistant" and bool(message.text) and not (message.reasoning_content or message.tool_calls)


def _unanswered(
    context: BlockContext, index: int, message: Message, results: Sequence[Message]
) -> Iterator[RawFinding]:
    """Results that are there but answer no call are `result-name`, so only the counts matter here."""
    calls, given = len(message.tool_calls or ()), len(message.tool_responses or results)
    span = context.span_of(index, "call")
    if given >= calls or not span or context.stream.format is syntax.Format.OTHER:
        return
    if given:
        detail = f"A call has no result. This message has {counted(calls, 'call')} and gets {counted(given, 'result')}."
        yield RawFinding(Code.UNANSWERED_CALL, detail, span, index, "tool_calls")
    elif context.last and index == len(context.messages) - 1:
        name = (message.tool_calls or [])[-1].function.name
        detail = f"The last message calls {name}, and the application's result comes next. "
        detail += "A model that has to go on without one invents it."
        yield RawFinding(Code.WAITING_CALL, detail, span, index, "tool_calls")
    elif any(each.tool_calls for each in context.messages[index + 1 : index + 2]):
        detail = "Another message with calls follows this one, before any result. Put calls that were made together "
        yield RawFinding(Code.UNANSWERED_CALL, detail + "into one message.", span, index, "tool_calls", cause=True)
    else:
        detail = "No result comes directly after this call, so its turn is left unfinished. Add one, even an error. "
        detail += "It needs the role `tool`: a user's message is not a result."
        yield RawFinding(Code.UNANSWERED_CALL, detail, span, index, "tool_calls", cause=True)


def _swapped_results(index: int, message: Message, results: Sequence[Message]) -> Iterator[RawFinding]:
    """In the prompt a result has only its tool's name, so its place tells which of that tool's calls it answers."""
    calls, latest = message.tool_calls or [], dict[str, int]()
    if len(calls) < 2:
        return
    called = Counter(call.id for call in calls)
    for id, count in Counter(result.tool_call_id for result in results).items():
        if id and count > called[id] == 1:
            detail = f"{count} results have the ID {quoted(id)}. Nothing tells which call each of them answers."
            yield RawFinding(Code.RESULT_NAME, detail, None, index, "tool_calls", fixable=False)
            return
    for number in pair_results(calls, message.tool_responses or results):
        if number is None:
            continue
        if number < latest.get(name := calls[number].function.name, -1):
            detail = f"The results of {name} are not in the order of its calls. The prompt holds no IDs, so the model "
            yield RawFinding(Code.RESULT_ORDER, detail + "will take one for another.", None, index, "tool_calls")
            return
        latest[name] = number


def _crossed_results(index: int, message: Message, results: Sequence[Message]) -> Iterator[RawFinding]:
    """Report results that repeat the arguments of another call to their tool, and not those of their own."""
    calls = [each.function for each in message.tool_calls or ()]
    if len(calls) < 2:
        return
    asked = {(each.name, key, repr(value)) for each in calls for key, value in each.arguments.items()}
    crossed = 0
    for result, number in zip(results, pair_results(message.tool_calls or [], results), strict=True):
        if number is not None and (data := edits.as_object(result.text)):
            name, own = calls[number].name, calls[number].arguments
            crossed += any(data[key] != own[key] and (name, key, repr(data[key])) in asked for key in data.keys() & own)
    if crossed > 1:
        detail = f"{crossed} results repeat the arguments of another call than their own. Their IDs may be swapped."
        yield RawFinding(Code.RESULT_ORDER, detail, None, index, "tool_calls", fixable=False)


def _responses(context: BlockContext, index: int, message: Message) -> Iterator[RawFinding]:
    calls, responses = message.tool_calls or [], message.tool_responses or []
    for number, (result, paired) in enumerate(zip(responses, pair_results(calls, responses), strict=True)):
        if not result.name:
            detail = "This result has no name. The model cannot tell which call it answers."
        elif calls and paired is None:
            detail = f"This result answers no call. No call to {result.name} is waiting for one."
        elif paired is not None and (name := calls[paired].function.name) != result.name:
            detail = f"The model will take this for the result of {quoted(result.name)}. It seems to answer {name}."
        else:
            continue
        yield RawFinding(Code.RESULT_NAME, detail, context.span_of(index, "result"), index, f"tool_responses[{number}]")
    if all(result.name for result in responses):
        held = [syntax.Call(result.name or "", _members(result.response)) for result in responses]
        yield from _read_back(context, index, "result", held)


def _members(response: Any) -> dict[str, Any]:
    return response if isinstance(response, dict) else {"value": response}


def _is_broken_json(text: str) -> bool:
    if not text.startswith(('{"', '[{"')):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return True
    return False


def _tool_message(context: BlockContext, index: int, message: Message, name: str | None) -> Iterator[RawFinding]:
    """`name` is that of the call which it answers, if that is known."""
    nodes = context.nodes_of(index, "result")
    if message.text.strip() in ("", "None", "null", "undefined") and not message.media:
        detail = "This result says nothing. The model cannot tell success from failure, so say which it was."
        yield RawFinding(Code.EMPTY_RESULT, detail, None, index, "content")
    elif _is_broken_json(message.text):
        detail = "This result begins as JSON, but is not whole. If it was cut short, tell the model so in the result."
        yield RawFinding(Code.CUT_RESULT, detail, None, index, "content")
    if not nodes:
        if message.text.strip():
            detail = f"The model will not see the result {quoted(message.text, 40)}. "
            detail += "The template prints a tool message only directly after a "
            detail += "message that has calls and no tool_responses. Send the model's own message before it, "
            detail += "with no other between them."
            yield RawFinding(Code.LOST_RESULT, detail, None, index, "content")
        return
    if not _readable(context):
        return
    node = nodes[0]
    span = node.start, node.end
    if node.role == "tool":
        detail = "This result becomes a turn of its own, which the model never saw in training. This template knows "
        yield RawFinding(Code.RESULT_AS_TURN, detail + "only tool_responses.", span, index, "role", cause=True)
    elif isinstance(node, syntax.ResultNode) and node.name != name and (name or node.name != message.name):
        detail = f"The model will take this for the result of {quoted(node.name)}. "
        if message.tool_call_id and message.tool_call_id == context.messages[index - 1].tool_call_id:
            detail = f"This is a second result with the ID {quoted(message.tool_call_id)}, so one call gets two."
        elif message.tool_call_id:
            detail += f"No call with the ID {quoted(message.tool_call_id)} is waiting for a result, or several are."
        else:
            detail += "It has no tool_call_id."
        if name:
            detail += f" It seems to answer {name}."
        if name and sum(each.role == "tool" for each in context.messages[index - 1 : index + 2]) > 1:
            detail += " Only the order of the results suggests which call that is, so check them before you link them."
        yield RawFinding(Code.RESULT_NAME, detail, span, index, "tool_call_id")
    elif name and message.name and message.name != name:
        detail = f"This result is named {quoted(message.name)}, but is joined to the call to {name}. The model will "
        yield RawFinding(Code.RESULT_NAME, detail + "take it for that call's.", span, index, "name", fixable=False)
    elif edits.as_object(message.text):
        detail = "This result arrives as one quoted string of JSON. In tool_responses, its keys and values would be "
        yield RawFinding(Code.RESULT_AS_STRING, detail + "written in the model's own notation.", span, index, "content")
