"""Answering a model's calls. Only functions that the operator loaded ever run."""

import ast
import asyncio
import inspect
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic_core
from transformers.utils.chat_template_utils import get_json_schema

from playground import limits
from playground.checks import CallChecker
from playground.conversation import FunctionCall, Tool, ToolResult
from playground.errors import PlaygroundError

Implementation = Callable[..., Any]
Tools = Sequence[Implementation] | os.PathLike[str] | str  # Functions, or the Python file that defines them

_MODULE = "playground_tools"


def declare(function: Implementation) -> Tool:
    """A function's declaration, made by transformers from its type hints and docstring."""
    try:
        return Tool(get_json_schema(function))
    except Exception as error:  # Its parsing errors derive from Exception itself.
        raise PlaygroundError(f"{function.__name__} cannot be declared: {error}") from error


def functions_of(tools: Tools) -> dict[str, Implementation]:
    """The functions of a list or of a Python file, by name."""
    functions = load_functions(Path(tools)) if isinstance(tools, os.PathLike | str) else tools
    return {function.__name__: function for function in functions}


def load_functions(path: Path) -> list[Implementation]:
    """The public functions that a Python file defines, decorated or not, without those that it imports."""
    module = ModuleType(_MODULE)
    module.__file__ = str(path)
    sys.modules[_MODULE] = module  # Dataclasses and type hints look their module up there.
    # As when the file is run as a script, and for good, since a function may import only once it is called.
    sys.path.insert(0, str(path.resolve().parent))
    try:
        tree = ast.parse(path.read_bytes(), str(path))
        exec(compile(tree, str(path), "exec"), vars(module))
    except Exception as error:  # It is the operator's own code, and can raise anything.
        raise PlaygroundError(f"{path} could not be loaded: {type(error).__name__}: {error}") from error
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    functions: list[Implementation] = []
    for name, value in vars(module).items():
        if name.startswith("_"):
            continue
        if inspect.isroutine(value) and getattr(value, "__module__", None) == _MODULE and value.__name__ == name:
            functions.append(value)
        elif name in defined:
            raise PlaygroundError(
                f"{name} in {path} cannot be declared: its decorator hides its name and signature. "
                "Use functools.wraps in the decorator, or remove it."
            )
    if not functions:
        raise PlaygroundError(f"{path} defines no public function.")
    return functions


@dataclass(frozen=True, kw_only=True)
class Toolbox:
    """The functions and saved results that can answer a call without a person, by the tool's name."""

    functions: Mapping[str, Implementation] = field(default_factory=dict)
    saved: Mapping[str, Any] = field(default_factory=dict)

    def can_answer(self, call: FunctionCall, tools: Sequence[Tool]) -> bool:
        """Whether there is an answer for the call. If there is one for any tool, an unknown tool gets an error."""
        if all(tool.name != call.name for tool in tools):
            return bool(self.functions or self.saved)
        return call.name in self.functions or call.name in self.saved

    def answer(self, call: FunctionCall, tools: Sequence[Tool], stop: threading.Event) -> ToolResult:
        """The call's result. Arguments that are known to break the schema, and a tool that fails, give an error."""
        if errors := CallChecker(tools).check(call).errors:
            result = {"error": "; ".join(errors)}
        elif call.name in self.saved:
            result = self.saved[call.name]
        else:
            result = _call(self.functions[call.name], call.arguments, stop)
        return ToolResult(name=call.name, response=result, plain_text=True)


def _as_data(value: Any) -> Any:
    """What JSON gets for an object that pydantic does not know. `str` would abbreviate an array or a table."""
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def _call(function: Implementation, arguments: dict[str, Any], stop: threading.Event) -> Any:
    outcome: list[Any] = []

    def work() -> None:
        try:
            result = function(**arguments)
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            outcome.append(json.loads(pydantic_core.to_json(result, fallback=_as_data), parse_constant=str))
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
