"""Each tool's JSON Schema, against the declaration that the grammar reads back."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from playground import syntax
from playground.caching import Cache
from playground.checkpoint import Checkpoint
from playground.checks.context import BlockContext
from playground.checks.finding import counted, listed, quoted
from playground.checks.registry import Code, RawFinding
from playground.checks.schema_rewrite import MINOR_KEYWORDS, bare_parameters, described_once, says_nothing
from playground.conversation import Json
from playground.reading.tools import SCHEMA_KEYS, SCHEMA_TYPES

_KEYWORDS = ("type", "description", "properties", "required", "nullable")


class _Loss(NamedTuple):
    path: str
    key: str  # Empty if all of it is lost


def _losses_by_declaration(_: Checkpoint) -> Cache[list[_Loss]]:
    return Cache(capacity=8_000_000)  # In characters


def check_declarations(context: BlockContext) -> Iterator[RawFinding]:
    """Report what each tool's declaration in the prompt lacks or garbles of its schema."""
    if (
        not context.tools
        or context.stream.format is not syntax.Format.GEMMA4
        or context.checkpoint.unsupported_reason("tools")
    ):
        return
    nodes = [node for node in context.stream.nodes if context.text.startswith(syntax.TOOL_OPEN, node.start)]
    if len(nodes) != len(context.tools):
        detail = f"The prompt declares {counted(len(nodes), 'tool')}, and the conversation has {len(context.tools)}."
        yield RawFinding(Code.LOST_TOOL, detail, field="tools", symptom=True)
        return
    for name, count in Counter(tool.name for tool in context.tools).items():
        if name and count > 1:
            detail = f"{count} tools are named {name}. A call cannot say which of them it means."
            yield RawFinding(Code.DUPLICATE_TOOL, detail, field="tools")
    known = context.checkpoint.derived(_losses_by_declaration)
    for number, (tool, node) in enumerate(zip(context.tools, nodes, strict=True)):
        function, name = tool.function, tool.name or f"tool {number + 1}"
        finding = partial(RawFinding, span=(node.start, node.end), field=f"tools[{number}]", tool_index=number)
        if misplaced := list(_misplaced(tool.root)):
            yield finding(Code.LOST_SCHEMA, f"The model will not see all of {name}, since {listed(misplaced)}.")
        elif isinstance(node, syntax.InvalidNode):
            detail = f"The declaration of {name} is malformed. {node.problem.message}"
            if tool.parameters and not tool.parameters.get("type"):
                detail += " The template closes the parameters only if they have a type."
            yield finding(Code.MALFORMED_DECLARATION, detail)
        elif isinstance(node, syntax.DeclarationNode):
            key = json.dumps(function) + context.text[node.start : node.end]
            if (losses := known.get(key)) is None:
                read = node.arguments | {"name": node.name}
                losses = known.put(key, list(_losses(described_once(tool).function, read, "")), len(key))
            if serious := [loss for loss in losses if loss.key not in MINOR_KEYWORDS]:
                detail = f"The model will not see all of {name}. Its declaration lacks or garbles {_named(serious)}. "
                yield finding(Code.LOST_SCHEMA, detail + "What the model needs to know can go in a description.")
            elif losses:
                detail = f"The declaration of {name} leaves out {_named(losses)}. That rarely matters."
                yield finding(Code.UNUSED_SCHEMA, detail)
            faults = list(dict.fromkeys(_faults(tool.parameters)))
            if node.arguments.get("description") == "None" and function.get("description") is None:
                faults.append("its description is null, which the template prints as “None”")
            if any(map(str.isspace, name)) and tool.name:
                faults.append("its name has a space, which OpenAI's format does not allow")
            if faults:
                yield finding(Code.INVALID_SCHEMA, f"The schema of {name} is at fault: {listed(faults)}.")
            if keyword := _keyword_parameter(node.arguments):
                detail = f"{name} has a parameter named {keyword}. This template declares it, but those before "
                detail += "2026-04-28 drop it, and so may a server with a renderer of its own."
                yield finding(Code.KEYWORD_PARAMETER, detail)


def _misplaced(tool: Json) -> Iterator[str]:
    """The parts of a definition that stand where no template looks for them, as after a slip with a brace."""
    function = tool["function"] if isinstance(tool.get("function"), dict) else {}
    for key in ("description", "parameters", *SCHEMA_KEYS, "properties", "required"):
        if function and tool.get(key) and tool[key] != function.get(key):
            yield f"`{key}` stands beside `function` and not inside it"
    if isinstance(schema := function.get("parameters"), dict) and (bare := bare_parameters(schema)):
        yield f"{listed([f'`{key}`' for key in bare])} should be inside `properties`"
    for key, value in function.items():
        if key in ("properties", "required") and value:
            yield f"`{key}` is not inside `parameters`"
        elif "parameters" not in function and key != "response" and isinstance(value, dict) and "properties" in value:
            yield f"its schema is under `{key}` and not `parameters`"


def _faults(schema: Any) -> Iterator[str]:
    """The two slips that the template passes on to the model: an unknown type, and a required key that is not there."""
    if not isinstance(schema, dict):
        return
    if isinstance(kind := schema.get("type"), str) and kind and kind.lower() not in SCHEMA_TYPES:
        yield f"JSON Schema has no type {quoted(kind)}"
    yield from _faults(schema.get("items"))
    if isinstance(properties := schema.get("properties"), dict):
        for each in properties.values():
            yield from _faults(each)
        for key in required if isinstance(required := schema.get("required"), list) else ():
            if isinstance(key, str) and key not in properties:
                yield f"{quoted(key)} is required but not among the properties"


def _keyword_parameter(declared: Json) -> str | None:
    parameters = declared.get("parameters")
    properties = parameters.get("properties") if isinstance(parameters, dict) else None
    return next((name for name in _KEYWORDS if isinstance(properties, dict) and name in properties), None)


def _named(losses: list[_Loss]) -> str:
    keys: dict[str, list[str]] = {}
    for path, key in losses:
        keys.setdefault(path, []).append(key and f"`{key}`")
    named = [
        f"the parameter `{path}`" if lost == [""] else f"{listed(lost)} in `{path}`" if path else listed(lost)
        for path, lost in keys.items()
    ]
    return "; ".join(named if len(named) < 7 else [*named[:5], f"and more in {len(named) - 5:,} other places"])


def _losses(held: Json, read: Any, path: str) -> Iterator[_Loss]:
    read = read if isinstance(read, dict) else {}
    if read.get("type") == "" and not held.get("type"):
        yield _Loss(path, "type")
    for key, value in held.items():
        found = read.get(key)
        if key == "properties" and isinstance(value, dict):
            for name, schema in value.items():
                inner = f"{path}.{name}" if path else name
                if not isinstance(found, dict) or name not in found:
                    yield _Loss(inner, "")
                elif isinstance(schema, dict):
                    yield from _losses(schema, found[name], inner)
        elif key in ("parameters", "items") and isinstance(value, dict) and found:
            yield from _losses(value, found, f"{path}[]" if key == "items" else path)
        elif key == "type":
            if str(found).upper() != str(value).upper() or type(found) is not type(value):
                yield _Loss(path, key)
        elif found != value and not says_nothing(key, value):
            yield _Loss(path, key)
