"""Answering a model's calls. Only functions that the operator loaded ever run."""

import asyncio
import inspect
import json
import runpy
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import get_json_schema

from playground import limits
from playground.conversation import FunctionCall, Tool, ToolResult
from playground.errors import PlaygroundError

Implementation = Callable[..., Any]


def declare(function: Implementation) -> Tool:
    try:
        return Tool(get_json_schema(function))
    except Exception as error:  # Its parsing errors derive from Exception itself.
        raise PlaygroundError(f"{function.__name__} cannot be declared: {error}") from error


def load_functions(path: Path) -> list[Implementation]:
    """The public functions that a file defines, without those it imports."""
    try:
        names = runpy.run_path(str(path), run_name="playground_tools")
    except Exception as error:  # It is the operator's own code, and can raise anything.
        raise PlaygroundError(f"{path} could not be loaded: {type(error).__name__}: {error}") from error
    functions: list[Implementation] = [
        value
        for name, value in names.items()
        if inspect.isfunction(value) and value.__module__ == "playground_tools" and not name.startswith("_")
    ]
    if not functions:
        raise PlaygroundError(f"{path} defines no public function.")
    return functions


def faults(call: FunctionCall, tools: Sequence[Tool]) -> list[str]:
    """What is wrong with a call, given the declarations."""
    import jsonschema
    import referencing

    declared = {tool.name: tool for tool in tools}
    if call.name not in declared:
        return [f"There is no tool named {call.name}. Declared: {', '.join(declared) or 'none'}."]
    schema = declared[call.name].parameters
    try:
        # An empty registry, so that a `$ref` is never fetched.
        validator = jsonschema.Draft202012Validator(_standard(schema), registry=referencing.Registry())
        found = [
            ".".join(map(str, error.absolute_path)) + ": " * bool(error.absolute_path) + error.message
            for error in validator.iter_errors(call.arguments)
        ]
    except Exception as error:  # A schema from a file may be invalid in any way.
        return [f"The schema of {call.name} cannot be checked: {error}"]
    if "additionalProperties" not in schema:
        found += [f"{name} is not a parameter" for name in call.arguments if name not in schema.get("properties", {})]
    return found


def _standard(schema: Any) -> Any:
    """Gemma's declarations use OpenAPI's `nullable`, and sometimes its upper-case types."""
    if isinstance(schema, list):
        return [_standard(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: value if key in ("enum", "const") else _standard(value) for key, value in schema.items()}
    if isinstance(result.get("type"), str):
        result["type"] = result["type"].lower()
    return {"if": {"type": "null"}, "else": result} if result.get("nullable") is True else result


@dataclass(frozen=True, kw_only=True)
class Toolbox:
    """What can answer a call without a person."""

    functions: Mapping[str, Implementation] = field(default_factory=dict)
    saved: Mapping[str, Any] = field(default_factory=dict)

    def can_answer(self, call: FunctionCall, tools: Sequence[Tool]) -> bool:
        """In a loop that runs by itself, a call to an unknown tool is answered with that error."""
        if all(tool.name != call.name for tool in tools):
            return bool(self.functions or self.saved)
        return call.name in self.functions or call.name in self.saved

    def answer(self, call: FunctionCall, tools: Sequence[Tool], stop: threading.Event) -> ToolResult:
        if wrong := faults(call, tools):
            result = {"error": "; ".join(wrong)}
        elif call.name in self.saved:
            result = self.saved[call.name]
        else:
            result = _call(self.functions[call.name], call.arguments, stop)
        return ToolResult(name=call.name, response=result, plain_text=True)


def _call(function: Implementation, arguments: dict[str, Any], stop: threading.Event) -> Any:
    outcome: list[Any] = []

    def work() -> None:
        try:
            result = function(**arguments)
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            outcome.append(json.loads(json.dumps(result, default=str), parse_constant=str))
        except BaseException as error:  # Even sys.exit() is only this tool's failure.
            outcome.append({"error": f"{type(error).__name__}: {error}"})

    # A thread cannot be killed. As a daemon, one that hangs at least does not keep the program alive.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    deadline = time.monotonic() + limits.TOOL_SECONDS
    while worker.is_alive() and not stop.is_set() and time.monotonic() < deadline:
        worker.join(0.05)
    if outcome:
        return outcome[0]
    return {"error": "Stopped by the user." if stop.is_set() else f"No result within {limits.TOOL_SECONDS} seconds."}
