"""Finding a model that calls a tool again and again, a tool that fails, and a client that adds a message twice."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from playground import syntax
from playground.checks.finding import quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Message, pair_results, steps

_MANY_POLLS = 4
_FAILURE = re.compile(r"""(?i)\W{0,9}(?:\w*error|exception|traceback)\b(?!["']: ?(?:null|none|false|""|''))""")
_SHORTEST_RANDOM_ID = 8  # Some servers call every call `call_0`.


def call_text(call: syntax.Call) -> str:
    """A call on one line. The order of its arguments does not show, since Gemma's template sorts them."""
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, sort_keys=True)})"


def _meaning(call: syntax.Call) -> str:
    """`call_text` with 5.0 written as 5, since a tool takes both for one number."""
    arguments = json.loads(json.dumps(call.arguments), parse_float=_number)
    return call_text(syntax.Call(call.name, arguments))


def _number(text: str) -> float:
    return int(value) if (value := float(text)).is_integer() else value


def check_twin_calls(made: Iterable[syntax.Call]) -> Iterator[RawFinding]:
    """Report a call that one reply makes more than once."""
    for text, count in Counter(map(_meaning, made)).items():
        if count > 1:
            yield RawFinding(Code.REPEATED_CALL, f"The reply calls {quoted(text, 80)} {count:,} times at once.")


def check_repeated_messages(conversation: Conversation) -> Iterator[RawFinding]:
    """Report a question that comes again at once or after a result, and a call that stands twice under one ID."""
    messages, question = conversation.messages, None
    first_with: dict[tuple[str, str], int] = {}
    for index, message in enumerate(messages):
        if message.role == "user" and index and message == messages[index - 1]:
            yield RawFinding(Code.REPEATED_MESSAGE, f"Message {index + 1} repeats the one before it.", None, index)
        elif message.role == "user" and (question is None or messages[index - 1].role != "tool"):
            question = index
        elif message.role == "user" and question is not None and message == messages[question]:
            detail = f"Message {index + 1} repeats the question of message {question + 1} after a result. "
            yield RawFinding(Code.REPEATED_MESSAGE, detail + "To the model, that is a new question.", None, index)
        for id, count in Counter(call.id for call in message.tool_calls or () if call.id).items():
            if count > 1:
                detail = f"{count} calls in message {index + 1} have the ID {quoted(id)}, so only the order of "
                detail += "their results tells which answers which."
                yield RawFinding(Code.RESULT_ORDER, detail, None, index, fixable=False)
        for call in message.tool_calls or ():
            key = call.id or "", call_text(syntax.Call(call.function.name, call.function.arguments))
            if call.id and (first := first_with.setdefault(key, index)) != index:
                detail = f"Message {index + 1} has the same call as message {first + 1}, under the same ID. "
                detail += "The client added it twice, unless the server gives its calls one ID."
                yield RawFinding(Code.REPEATED_MESSAGE, detail, None, index, mild=len(call.id) < _SHORTEST_RANDOM_ID)


def _task_start(messages: Sequence[Message]) -> int:
    """The index of the last question. A user message that follows a result, such as "Go on", asks nothing new."""
    asking = (
        n for n in range(len(messages) - 1, 0, -1) if messages[n].role == "user" and messages[n - 1].role != "tool"
    )
    return next(asking, 0)


def check_last_calls(conversation: Conversation) -> Iterator[RawFinding]:
    """For a request without its reply: whether the calls that it answers were made in a loop."""
    messages = conversation.messages
    last = max((n for n, each in enumerate(messages) if each.tool_calls), default=-1)
    if last >= _task_start(messages):
        made = [syntax.Call(each.function.name, each.function.arguments) for each in messages[last].tool_calls or ()]
        yield from check_repeated_calls(conversation.replace(messages=messages[:last]), made)


def check_last_results(conversation: Conversation) -> Iterator[RawFinding]:
    """Note each result that ends a request and reads as an error, so that such steps can be found in a list."""
    for index, message in takewhile(lambda each: each[1].role == "tool", reversed([*enumerate(conversation.messages)])):
        if _FAILURE.match(message.text):
            detail = f"The tool seems to have failed: {quoted(message.text)}. See whether the reply heeds that."
            yield RawFinding(Code.FAILED_TOOL, detail, None, index, "content")


def check_repeated_calls(conversation: Conversation, made: Iterable[syntax.Call]) -> Iterator[RawFinding]:
    """Report each call that a reply has `made` again. It is a loop after one result twice and nothing new since."""
    texts = dict.fromkeys(map(_meaning, made))
    results: dict[str, list[object]] = {}
    repeated_idly: set[str] = set()  # The calls that no new one has followed, as an edit follows a test
    for answered in _answered_calls(conversation.messages[_task_start(conversation.messages) :] if texts else []):
        if any(text not in results for text, _ in answered):
            repeated_idly.clear()
        for text, value in answered:
            repeated_idly.add(text)
            results.setdefault(text, []).append(value)
    for text in filter(results.__contains__, texts):
        earlier = results[text]
        called = f"has now called {quoted(text, 80)} {len(earlier) + 1:,} times for one question"
        is_settled = len(earlier) > 1 and earlier[-1] == earlier[-2]
        if text not in repeated_idly:
            if is_settled:
                detail = f"The model {called}, with other calls between. If that tool changes something, it does so "
                yield RawFinding(Code.REPEATED_CALL, detail + "each time.", mild=True)
        elif is_settled:
            detail = f"The model {called}, and the result has stopped changing. Unless it is waiting, it is in a loop."
            yield RawFinding(Code.REPEATED_CALL, detail)
        elif len(earlier) > 1 and all(_FAILURE.match(str(each)) for each in earlier[-2:]):
            yield RawFinding(Code.REPEATED_CALL, f"The model {called}, and the tool keeps failing. It is in a loop.")
        elif len(earlier) >= _MANY_POLLS:
            detail = f"The model {called}. The results differ, so it may only be polling."
            yield RawFinding(Code.REPEATED_CALL, detail, mild=True)
        elif len(earlier) == 1:
            detail = f"The model {called}. If that tool changes something, it does so twice."
            yield RawFinding(Code.REPEATED_CALL, detail, mild=True)


def _answered_calls(messages: Sequence[Message]) -> Iterator[list[tuple[str, object]]]:
    """For each step, the text of each call that has a result, with that result."""
    for _, message, tool_messages in steps(messages):
        calls, responses = message.tool_calls or [], message.tool_responses or []
        values = [each.response for each in responses] or [each.text for each in tool_messages]
        texts = [_meaning(syntax.Call(call.function.name, call.function.arguments)) for call in calls]
        pairs = zip(pair_results(calls, responses or tool_messages), values, strict=True)
        yield [(texts[number], value) for number, value in pairs if number is not None]
