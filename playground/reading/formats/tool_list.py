"""Tools without a conversation: a list of declarations in any dialect, or an MCP server's answer to `tools/list`."""

from playground.conversation import Json
from playground.reading import tools
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat, chat_contents, first_object


def _is_tool(item: Json) -> bool:
    if "functionDeclarations" in item or "function_declarations" in item:
        return True
    function = first_object([item.get("function", item)])
    if "name" not in function or "arguments" in function:
        return False
    # A model that writes a call as JSON often says `parameters` for its arguments.
    schema = first_object([function.get("parameters")])
    return "description" in function or "properties" in schema or any(key in function for key in tools.SCHEMA_KEYS)


def _recognises(data: Json) -> bool:
    holder = first_object([data.get("result", data)])
    return _is_tool(data) or any(isinstance(holder.get(key), list) for key in ("tools", "functions"))


def _read(fields: Fields) -> Contents:
    if _is_tool(fields.data):
        fields.data = {"tools": [fields.rest()]}
    fields.data["tools"] = fields.take("tools", "functions", "result")
    fields.skip("jsonrpc")
    return chat_contents(fields, [{"role": "user", "content": ""}])


TOOLS = InputFormat(
    name="a list of tools, shown with an empty question",
    kind="tools",
    recognises=_recognises,
    read=_read,
    is_item=_is_tool,
    list_key="tools",
)
