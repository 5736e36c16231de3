"""Whether a reply does what its request demands: which tool to call, how many, and the answer's format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from playground import syntax
from playground.checks.arguments import CallChecker
from playground.checks.finding import counted, listed, quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import FunctionCall, Tool


def demanded_tool(choice: object) -> str | None:
    """The name of the one tool that a `tool_choice` demands, as OpenAI or Anthropic spells it."""
    match choice:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    return None


def demands_a_call(choice: object) -> bool:
    """Whether a `tool_choice` demands a call to any of the tools."""
    return choice in ("required", {"type": "any"})


def check_calls_demanded(request: Mapping[str, Any], calls: Sequence[syntax.Call]) -> Iterator[RawFinding]:
    """Hold a reply's calls against the request's `tool_choice` and `parallel_tool_calls`."""
    choice, called = request.get("tool_choice"), {call.name for call in calls}
    if request.get("parallel_tool_calls") is False and len(calls) > 1:
        detail = f"The request switches `parallel_tool_calls` off, and the reply has {counted(len(calls), 'call')}."
        yield RawFinding(Code.IGNORED_TOOL_CHOICE, detail)
    if called and choice in ("none", {"type": "none"}):
        wanted = "no call"
    elif not called and demands_a_call(choice):
        wanted = "a call"
    elif (name := demanded_tool(choice)) and called != {name}:
        wanted = f"a call to {quoted(name)}"
    else:
        return
    got = f"calls {listed([quoted(name) for name in sorted(called)])}" if called else "has none"
    yield RawFinding(Code.IGNORED_TOOL_CHOICE, f"The request's `tool_choice` demands {wanted}, and the reply {got}.")


def check_format_demanded(request: Mapping[str, Any], answer: str) -> Iterator[RawFinding]:
    """Hold a finished answer against the request's `response_format`."""
    match request.get("response_format"):
        case {"json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
            pass
        case {"type": "json_object" | "json_schema"}:
            schema = {}
        case _:
            return
    demand = "The request's `response_format` demands JSON"
    try:
        data = json.loads(answer)
    except (ValueError, RecursionError):
        yield RawFinding(Code.IGNORED_FORMAT, f"{demand}, and the answer is not valid JSON: {quoted(answer)}.")
        return
    # An answer is to its schema as a call's arguments are to its tool's. A tool, though, takes no further keys.
    tool = Tool({"type": "function", "function": {"name": "answer", "parameters": {"allOf": [{}]} | schema}})
    verdict = CallChecker([tool]).check(FunctionCall.model_construct(name="answer", arguments=data))
    if verdict.errors:
        detail = f"{demand}, and the answer breaks its schema. {listed(list(verdict.errors))}."
        yield RawFinding(Code.IGNORED_FORMAT, detail)
    elif verdict.unchecked:
        yield RawFinding(Code.IGNORED_FORMAT, f"{demand}, and the answer could not be checked. {verdict.unchecked}")
