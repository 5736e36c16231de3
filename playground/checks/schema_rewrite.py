"""Rewriting a tool's JSON Schema in the keywords that Google's templates print."""

import json
from typing import Any

from playground.checks.finding import ConversationFix
from playground.conversation import Conversation, Json, Tool

# Generators add these by themselves, and a model calls a tool as well without them.
MINOR_KEYWORDS = {"title", "$schema", "$id", "$comment", "additionalProperties", "strict", "return"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_INLINED = 200  # References of one tool, since each may hold several more


def says_nothing(key: str, value: Any) -> bool:
    """Whether a schema means the same without this keyword."""
    return value is None or value in ("", [], {}) or (value is False and key == "nullable")


def described_once(tool: Tool) -> Tool:
    """The tool without its parameters' description, if its own holds that. Pydantic puts a docstring in both."""
    root = tool.parameters or {}
    if isinstance(text := root.get("description"), str) and text in str(tool.function.get("description") or ""):
        return tool.with_function(tool.function | {"parameters": _without(root, "description")})
    return tool


def bare_parameters(schema: Json) -> Json:
    """The parameters that stand directly in a schema, whose author has left out `properties`."""
    if "properties" in schema:
        return {}
    typed = {
        key: value for key, value in schema.items() if isinstance(value, dict) and isinstance(value.get("type"), str)
    }
    return _without(typed, "additionalProperties", "propertyNames", "items", "not")


class _Simplifier:
    """Rewrites a schema in the keywords that Google's templates print, and tells the rest in its description."""

    def __init__(self, root: Json) -> None:
        self.root, self.inlined = root, 0

    def schema(self, schema: Any, within: tuple[str, ...] = ()) -> Any:
        """The rewritten schema. `within` holds the references that lead to it, so that a cycle ends."""
        if not isinstance(schema, dict):
            return schema
        rest = dict(schema)
        if (target := self.target(reference := rest.get("$ref"))) and reference not in within:
            return self.schema(target | _without(rest, "$ref"), (*within, str(reference)))
        if isinstance(kinds := rest.get("type"), list) and kinds and "anyOf" not in rest:
            rest = _without(rest, "type") | {"anyOf": [{"type": kind} for kind in kinds]}
        for key in ("anyOf", "oneOf", "allOf"):
            options = rest.get(key)
            if isinstance(options, list) and all(isinstance(option, dict) for option in options):
                real = [option for option in options if option.get("type") != "null"]
                others = _without(rest, key) | ({"nullable": True} if len(real) < len(options) else {})
                if len(real) == 1:
                    return self.schema(real[0] | others, within)
                if real and key != "allOf":
                    return self.schema(_narrowed([self.schema(option, within) for option in real]) | others, within)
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

    def target(self, reference: Any) -> Json | None:
        """The part of the root that a `$ref` points to, unless too many have been followed."""
        if not isinstance(reference, str) or not reference.startswith("#/") or self.inlined >= _INLINED:
            return None
        self.inlined += 1
        target: Any = self.root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else None


def _without(schema: Json, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def _narrowed(options: list[Json]) -> Json:
    """A declaration has one type, so a union gets that of one option, and the others are left to be told in words."""
    kinds = [option.get("type") for option in options]
    if all(kind == "string" and isinstance(each.get("enum"), list) for kind, each in zip(kinds, options, strict=True)):
        return {"type": "string", "enum": [value for option in options for value in option["enum"]]}
    widest = next((kinds.index(kind) for kind in ("string", "number") if kind in kinds), 0)
    return options[widest] | {"also accepts": [*options[:widest], *options[widest + 1 :]]}


def _implied_type(schema: Json) -> str | None:
    if "properties" in schema or "items" in schema:
        return "object" if "properties" in schema else "array"
    kinds = {type(value) for value in schema["enum"]} if isinstance(schema.get("enum"), list) else set()
    return _JSON_TYPES.get(kinds.pop()) if len(kinds) == 1 else None


def _described(simple: Json, rest: Json) -> Json:
    told = [
        str(value) if key == "description" else f"{key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in rest.items()
        if key not in MINOR_KEYWORDS and not says_nothing(key, value)
    ]
    simple = simple | {key: value for key, value in rest.items() if key in MINOR_KEYWORDS}
    if told:
        simple["description"] = f"{simple.get('description') or ''} ({'; '.join(told)})".lstrip()
    return simple


def _simple_tool(tool: Tool) -> Tool:
    if not (root := tool.parameters):
        return tool
    simplifier = _Simplifier(root)
    if target := simplifier.target(root.get("$ref")):
        root = target | _without(root, "$ref")
    if bare := bare_parameters(root):
        root = _without(root, *bare) | {"properties": bare}
    parameters = {key: root[key] for key in root if key in MINOR_KEYWORDS or key == "required"}
    parameters |= {"type": "object", "properties": simplifier.properties(root.get("properties", {}))}
    unused = () if "$ref" in json.dumps(parameters) else ("$defs", "definitions")
    # The root has no description of its own in a declaration, so the tool's takes the rest.
    return tool.with_function(
        _described(tool.function | {"parameters": parameters}, _without(root, *parameters, *unused))
    )


def _simplify(conversation: Conversation) -> Conversation:
    return conversation.replace(tools=[_simple_tool(described_once(tool)) for tool in conversation.tools or ()])


REWRITE = ConversationFix("Rewrite the schema", _simplify)
