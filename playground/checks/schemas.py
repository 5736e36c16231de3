"""Each tool's JSON Schema, against the declaration that the grammar reads back."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from playground import syntax
from playground.caching import Cache
from playground.checks.context import BlockContext
from playground.checks.finding import FixRule, RawFinding, listed
from playground.conversation import Conversation, Tool

Json = dict[str, Any]

# Generators add these by themselves, and a model calls a tool as well without them.
_MINOR = {"title", "$schema", "$id", "$comment", "additionalProperties", "strict", "return"}
_KEYWORDS = ("type", "description", "properties", "required", "nullable")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_INLINED = 200  # References of one tool, since each may hold several more


class _Loss(NamedTuple):
    path: str
    key: str  # Empty if all of it is lost


_LOSSES: Cache[list[_Loss]] = Cache(capacity=8_000_000)  # In characters


def faults(context: BlockContext) -> Iterator[RawFinding]:
    if (
        not context.tools
        or context.stream.format is not syntax.Format.GEMMA4
        or context.checkpoint.unsupported_reason("tools")
    ):
        return
    nodes = [node for node in context.stream.nodes if context.text.startswith(syntax.TOOL_OPEN, node.start)]
    if len(nodes) != len(context.tools):
        said = f"The prompt declares {len(nodes)} tools, and the conversation has {len(context.tools)}."
        yield RawFinding("lost-tool", "warning", said, field="tools", symptom=True)
        return
    for number, (tool, node) in enumerate(zip(context.tools, nodes, strict=True)):
        function, name = tool.function, tool.name or f"tool {number + 1}"
        fault = RawFinding(
            "lost-schema", "warning", "", (node.start, node.end), None, f"tools[{number}]", SIMPLIFY, number
        )
        if isinstance(node, syntax.InvalidNode):
            said = f"The declaration of {name} is malformed. {node.problem.message}"
            if tool.parameters and not tool.parameters.get("type"):
                said += " The template closes the parameters only if they have a type."
            yield fault._replace(code="malformed-declaration", message=said)
        elif isinstance(node, syntax.DeclarationNode):
            key = json.dumps(function) + context.text[node.start : node.end]
            if (losses := _LOSSES.get(key)) is None:
                read = node.arguments | {"name": node.name}
                losses = _LOSSES.put(key, list(_losses(function, read, "")), len(key))
            if serious := [loss for loss in losses if loss.key not in _MINOR]:
                said = f"The model will not see all of {name}. Its declaration lacks or garbles {_named(serious)}. "
                yield fault._replace(message=said + "What the model needs to know can go in a description.")
            elif losses:
                said = f"The declaration of {name} leaves out {_named(losses)}. That rarely matters."
                yield fault._replace(code="unused-schema", severity="note", message=said, remedy=None)
            if keyword := _keyword_parameter(node.arguments):
                said = f"{name} has a parameter named {keyword}. This template declares it, but those before "
                said += "2026-04-28 drop it, and so may a server with a renderer of its own."
                yield fault._replace(code="keyword-parameter", severity="note", message=said, remedy=None)


def _keyword_parameter(declared: Json) -> str | None:
    parameters = declared.get("parameters")
    properties = parameters.get("properties") if isinstance(parameters, dict) else None
    return next((name for name in _KEYWORDS if isinstance(properties, dict) and name in properties), None)


def _named(losses: list[_Loss]) -> str:
    keys: dict[str, list[str]] = {}
    for path, key in losses:
        keys.setdefault(path, []).append(key)
    named = [
        f"the parameter {path}" if lost == [""] else f"{listed(lost)} in {path}" if path else listed(lost)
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
        elif found != value and not _says_nothing(key, value):
            yield _Loss(path, key)


def _says_nothing(key: str, value: Any) -> bool:
    return value is None or value in ("", [], {}) or (value is False and key == "nullable")


class _Simplifier:
    """Rewrites a schema in the keywords that Google's templates print, and tells the rest in its description."""

    def __init__(self, root: Json) -> None:
        self.root, self.inlined = root, 0

    def schema(self, schema: Any, within: tuple[str, ...] = ()) -> Any:
        if not isinstance(schema, dict):
            return schema
        rest = dict(schema)
        if (target := self._target(reference := rest.get("$ref"))) and reference not in within:
            return self.schema(target | _without(rest, "$ref"), (*within, str(reference)))
        for key in ("anyOf", "oneOf", "allOf"):
            options = rest.get(key)
            if isinstance(options, list) and all(isinstance(option, dict) for option in options):
                real = [option for option in options if option.get("type") != "null"]
                if len(real) == 1:
                    nullable = {"nullable": True} if len(options) > 1 else {}
                    return self.schema(real[0] | _without(rest, key) | nullable, within)
        if isinstance(kinds := rest.get("type"), list) and len(names := [k for k in kinds if k != "null"]) == 1:
            rest |= {"type": names[0]} | ({"nullable": True} if "null" in kinds else {})
        if "const" in rest and "enum" not in rest:
            rest["enum"] = [rest.pop("const")]
        if not rest.get("type") and (implied := _implied_type(rest)):
            rest["type"] = implied
        kind = str(rest.get("type")).lower()
        printed = {"string": ("enum",), "array": ("items",), "object": ("properties", "required")}.get(kind, ())
        simple = {key: rest.pop(key) for key in ("type", "description", "nullable", *printed) if key in rest}
        if "items" in simple:
            simple["items"] = self.schema(simple["items"], within)
        if kind == "object":
            simple["properties"] = self.properties(simple.get("properties", {}), within)
        return _described(simple, rest)

    def properties(self, properties: Any, within: tuple[str, ...] = ()) -> Any:
        if not isinstance(properties, dict):
            return properties
        return {name: self.schema(schema, within) for name, schema in properties.items()}

    def _target(self, reference: Any) -> Json | None:
        if not isinstance(reference, str) or not reference.startswith("#/") or self.inlined >= _INLINED:
            return None
        self.inlined += 1
        target: Any = self.root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else None


def _without(schema: Json, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def _implied_type(schema: Json) -> str | None:
    if "properties" in schema or "items" in schema:
        return "object" if "properties" in schema else "array"
    kinds = {type(value) for value in schema["enum"]} if isinstance(schema.get("enum"), list) else set()
    return _JSON_TYPES.get(kinds.pop()) if len(kinds) == 1 else None


def _described(simple: Json, rest: Json) -> Json:
    told = [
        f"{key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in rest.items()
        if key not in _MINOR and not _says_nothing(key, value)
    ]
    simple = simple | {key: value for key, value in rest.items() if key in _MINOR}
    if told:
        simple["description"] = f"{simple.get('description') or ''} ({'; '.join(told)})".lstrip()
    return simple


def _simple_tool(tool: Tool) -> Tool:
    if not (root := tool.parameters):
        return tool
    simplifier = _Simplifier(root)
    parameters = {key: root[key] for key in root if key in _MINOR or key == "required"}
    parameters |= {"type": "object", "properties": simplifier.properties(root.get("properties", {}))}
    unused = () if "$ref" in json.dumps(parameters) else ("$defs", "definitions")
    # The root has no description of its own in a declaration, so the tool's takes the rest.
    return tool.with_function(
        _described(tool.function | {"parameters": parameters}, _without(root, *parameters, *unused))
    )


def _simplify(conversation: Conversation) -> Conversation:
    return conversation.replace(tools=[_simple_tool(tool) for tool in conversation.tools or ()])


SIMPLIFY = FixRule("Rewrite the schema", _simplify)
