"""Validating a call's arguments against a JSON Schema. A worker imports this, so it imports little."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema
import referencing

from playground.errors import PlaygroundError

_MOST_ERRORS, _LONGEST_MESSAGE = 10, 200
# With any of these, `properties` is not the whole list of parameters.
_OPEN_ENDED = {"additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}
_FORMATS = jsonschema.FormatChecker(["date", "uuid", "email", "ipv4", "ipv6"])  # Those that need no further package


class _CompiledSchema:
    """A tool's schema, ready to be applied to any number of calls."""

    def __init__(self, text: str) -> None:
        schema = json.loads(text)
        self._standard = _standard(schema)
        self._draft = jsonschema.validators.validator_for(self._standard, default=jsonschema.Draft202012Validator)
        registry = referencing.Registry[Any]()  # Empty: no `$ref` is fetched.
        self._validator = self._draft(self._standard, registry=registry, format_checker=_FORMATS)
        self._schema = schema
        self._is_known_valid = False

    def violations(self, arguments: dict[str, Any]) -> list[str]:
        found = [_described(error) for error in islice(self._validator.iter_errors(arguments), _MOST_ERRORS)]
        if found and not self._is_known_valid:
            self._draft.check_schema(self._standard)  # It is slow, so it runs only before the arguments are blamed.
            self._is_known_valid = True
        unknown = islice(_unknown_keys(self._schema, arguments), _MOST_ERRORS)
        return found + [f"{name} is not a parameter" for name in unknown]


def _unknown_keys(schema: Any, value: Any, path: str = "") -> Iterator[str]:
    """The paths of keys that the schema does not list. Inside the arguments, an object that lists none takes any."""
    if not isinstance(schema, dict) or not _OPEN_ENDED.isdisjoint(schema):
        return
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _unknown_keys(schema.get("items"), item, f"{path}{number}.")
    elif isinstance(value, dict) and ((properties := schema.get("properties") or {}) or not path):
        for key, held in value.items():
            yield from _unknown_keys(properties[key], held, f"{path}{key}.") if key in properties else [path + key]


_compiled = lru_cache(maxsize=256)(_CompiledSchema)  # The rows of a dataset share a few tools.


def violations(schema: str, arguments: dict[str, Any]) -> list[str]:
    """How the arguments break the schema, which is JSON text. Raises PlaygroundError if the schema is at fault.

    Its time has no bound: a pattern can backtrack, and references can branch, for years.
    """
    try:
        return _compiled(schema).violations(arguments)
    except jsonschema.SchemaError as error:
        raise PlaygroundError(f"Its schema is not valid: {_described(error)}.") from None
    except jsonschema.exceptions.UnknownType as error:
        raise PlaygroundError(f"Its schema has the type {error.type!r:.40}, which JSON Schema lacks.") from None
    except Exception as error:  # A schema from a file may be invalid in any way.
        raise PlaygroundError(f"Its schema cannot be applied ({error!s:.200}).") from None


def _described(error: jsonschema.ValidationError | jsonschema.SchemaError) -> str:
    message, half = error.message, _LONGEST_MESSAGE // 2
    if len(message) > _LONGEST_MESSAGE:  # It quotes the whole value, and then says what is wrong with it.
        message = f"{message[:half]}…{message[-half:]}"
    path = ".".join(map(str, error.absolute_path))
    return f"{path}: {message}" if path else message


def _standard(schema: Any) -> Any:
    """Gemma's declarations use OpenAPI's `nullable`, and sometimes its upper-case types."""
    if isinstance(schema, list):
        return [_standard(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            result[key] = {name: _standard(inner) for name, inner in value.items()}
        else:
            result[key] = value if key in ("enum", "const") else _standard(value)
    if isinstance(schema.get("type"), str):
        result["type"] = schema["type"].lower()
    return {"if": {"type": "null"}, "else": result} if schema.get("nullable") is True else result
