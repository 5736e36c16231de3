"""Whether a call's arguments fit its tool's schema, found out in bounded time whatever the schema is."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from playground import limits, syntax
from playground.caching import Cache
from playground.checkpoint import Checkpoint
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, FunctionCall, Json, Tool
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.reading.chat.messages import are_broken
from playground.workers import Workers

# Without these keywords, each part of a schema meets each part of the arguments at most once.
_UNBOUNDED = re.compile(r'"(?:\$\w*[rR]ef|pattern|patternProperties|uniqueItems|unevaluated\w+)"')
_BRANCHING = re.compile(r'"(?:anyOf|oneOf|allOf|not|if|contains|dependentSchemas|dependencies)"')
# The most that is checked in this process, as the schema's characters times the arguments'
_SMALL, _SMALL_IF_BRANCHING = 3_000_000, 300_000
_SECONDS_PER_CALL = 0.005  # Several times what an ordinary call takes
_WORKERS = Workers(places=2, memory=limits.SCHEMA_BYTES)


class Verdict(NamedTuple):
    """What is wrong with a call. If it could not be checked, `unchecked` says why, and nothing is known."""

    errors: Sequence[str] = ()
    unchecked: str | None = None


class CallChecker:
    """Checks the calls of one document against its tools. With a checkpoint, verdicts are kept for the next time."""

    def __init__(self, tools: Sequence[Tool], checkpoint: Checkpoint | None = None) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._schemas: dict[str, str] = {}
        self._known = checkpoint.derived(_verdicts) if checkpoint else _verdicts(None)
        self._seconds_left = limits.SCHEMA_SECONDS * 2.0

    def check(self, call: FunctionCall) -> Verdict:
        """Whether the call names a declared tool, and its arguments fit that tool's schema."""
        if not self._tools:
            return Verdict(["This conversation declares no tools."])
        if call.name not in self._tools:
            return Verdict([f"There is no tool named {call.name}. Declared: {', '.join(self._tools)}."])
        if call.name not in self._schemas:
            self._schemas[call.name] = json.dumps(self._tools[call.name].parameters)
        schema, arguments = key = self._schemas[call.name], json.dumps(call.arguments)
        if known := self._known.get(key):
            return known
        if self._seconds_left < 0:
            return Verdict(unchecked="The calls before it used up the time for checking.")
        began = time.monotonic()
        verdict = _validate(schema, call.arguments, in_process=_is_quick(schema, arguments))
        # Starting a worker, or waiting for one, is not this call's doing.
        self._seconds_left += _SECONDS_PER_CALL - min(time.monotonic() - began, limits.SCHEMA_SECONDS)
        return self._known.put(key, verdict, len(schema) + len(arguments) + 200)


def declared_tools(prompt: Prompt) -> list[Tool]:
    """A conversation's tools, or those that a raw prompt's text declares."""
    if isinstance(prompt.document, Conversation):
        return prompt.document.tools or []
    nodes = [node for node in prompt.stream.nodes if isinstance(node, syntax.DeclarationNode)]
    return [Tool({"type": "function", "function": node.arguments | {"name": node.name}}) for node in nodes]


def check_arguments(prompt: Prompt) -> Iterator[RawFinding]:
    """Check every call in a prompt against the tools that it declares. Without any, there is nothing to go by."""
    if not (tools := declared_tools(prompt)):
        return
    calls: list[tuple[FunctionCall, int | None]]
    if not isinstance(prompt.document, Conversation):
        nodes = [node for node in prompt.stream.nodes if isinstance(node, syntax.CallNode)]
        calls = [(FunctionCall(name=node.name, arguments=node.arguments), None) for node in nodes]
    elif prompt.checkpoint.unsupported_reason("tools"):
        return
    else:
        messages = enumerate(prompt.document.messages)
        calls = [(call.function, index) for index, message in messages for call in message.tool_calls or ()]
    yield from check_against(tools, calls, prompt.checkpoint, subject="The model")


def check_against(
    tools: Sequence[Tool], calls: Iterable[tuple[FunctionCall, int | None]], checkpoint: Checkpoint, *, subject: str
) -> Iterator[RawFinding]:
    """Findings on calls, each of which comes with the index of its message. `subject` says who makes them."""
    checker, declared, told = CallChecker(tools, checkpoint), {tool.name for tool in tools}, set()
    for call, index in calls:
        name, field = _shown_name(call.name), None if index is None else "tool_calls"
        if call.name not in declared:
            code, detail = Code.UNDECLARED_TOOL, f"{subject} calls {name}, which is not among the declared tools."
        elif are_broken(call.arguments):
            continue  # Opening has reported it.
        elif (verdict := checker.check(call)).errors:
            detail = f"{subject} calls {name} with arguments that break its schema. {listed(list(verdict.errors))}."
            yield RawFinding(Code.INVALID_CALL, detail, None, index, field)
            continue
        elif verdict.unchecked:
            code, detail = Code.UNCHECKED_CALL, f"A call to {name} could not be checked. {verdict.unchecked}"
        else:
            continue
        if (code, name) not in told:  # These two are about the tool, so once is enough.
            told.add((code, name))
            yield RawFinding(code, detail, None, index, field)


def _verdicts(_: Checkpoint | None) -> Cache[Verdict]:
    return Cache(capacity=16_000_000)  # In characters


def _is_quick(schema: str, arguments: str) -> bool:
    most = _SMALL_IF_BRANCHING if _BRANCHING.search(schema) else _SMALL
    return len(schema) * (len(arguments) + 50) < most and not _UNBOUNDED.search(schema)


def _validate(schema: str, arguments: Json, *, in_process: bool) -> Verdict:
    from playground.json_schema import violations  # Slow to import, and most documents have no calls.

    try:
        if in_process:
            return Verdict(violations(schema, arguments))
        return Verdict(_WORKERS.run(violations, schema, arguments, seconds=limits.SCHEMA_SECONDS))
    except TimeoutError:
        return Verdict(unchecked=f"Its schema takes more than {limits.SCHEMA_SECONDS} s to apply.")
    except PlaygroundError as error:
        return Verdict(unchecked=str(error))


def _shown_name(name: str) -> str:
    """In quotes if a space at either end could be overlooked."""
    return (name if name == name.strip() else json.dumps(name)) or "a tool with no name"
