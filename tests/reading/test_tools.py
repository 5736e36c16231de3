import json
import re

import pytest

from playground.errors import PlaygroundError
from playground.reading import read_tools

SCHEMA = {"type": "object", "properties": {"type": {"type": "array", "items": {"type": "string"}}}}
SHOUTED = {"type": "OBJECT", "properties": {"type": {"type": "ARRAY", "items": {"type": "STRING"}}}}
HEAD = {"name": "count", "description": "Stock."}
TOOL = {"type": "function", "function": HEAD | {"parameters": SCHEMA}}


@pytest.mark.parametrize(
    "data",
    [
        TOOL,
        [TOOL],
        {"model": "gemma", "tools": [TOOL]},
        HEAD | {"parameters": SCHEMA},
        HEAD | {"type": "function", "parameters": SCHEMA},
        HEAD | {"input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [HEAD | {"inputSchema": SCHEMA, "title": "Count"}]}},
        [{"functionDeclarations": [HEAD | {"parameters": SHOUTED}]}],
        {"function_declarations": [HEAD | {"parametersJsonSchema": SCHEMA}]},
    ],
)
def test_every_dialect_gives_the_nested_shape(data):
    assert read_tools(json.dumps(data)) == read_tools(f"\ufeff```json\n{json.dumps(data)}\n```") == [TOOL]


def test_no_text_is_no_tools():
    assert read_tools(" \n") == read_tools("[]") == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{\n  "name" "count"}', "Line 2, column 10"),
        ([TOOL, TOOL], "2 tools are named count"),
        ([TOOL, {"type": "web_search"}], "Tool 2: it has no name"),
        ({"function": {}}, "Tool 1, name: expected text"),
        (HEAD | {"description": 1}, "Tool 1 (count), description"),
        (HEAD | {"parameters": {"properties": {"n": {"type": "int"}}}}, "properties, n, type: this is not valid JSON"),
        (HEAD | {"parameters": {"required": "n"}}, "parameters, required: this is not valid JSON Schema"),
        (HEAD | {"parameters": {"type": "string"}}, 'must be "object"'),
    ],
)
def test_errors_name_the_place(data, message):
    with pytest.raises(PlaygroundError, match=re.escape(message)):
        read_tools(data if isinstance(data, str) else json.dumps(data))
