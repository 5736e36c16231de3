"""ShareGPT's conversations, whose turns have `from` and `value`."""

from playground.conversation import Json, standard_role
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.fields import Fields
from playground.reading.formats.base import InputFormat, first_object
from playground.reading.formats.chat import read_conversation

_KEYS = ("messages", "conversations", "conversation")


def _is_turn(item: Json) -> bool:
    return "from" in item and "role" not in item


def _read(fields: Fields) -> Contents:
    return read_conversation(fields, [message(turn) for turn in fields.children(*_KEYS)])


def message(turn: Fields) -> Json:
    """One turn as a message of chat JSON."""
    role, value = values.expect(turn.take("from", "role"), str, turn.path_of("from")), turn.take("value", "content")
    if role != "function_call":
        return turn.rest() | {"role": standard_role(role), "content": value}
    calls = values.parse(value, turn.report, place=turn.path_of("value")) if isinstance(value, str) else value
    made = [{"function": call} for call in (calls if isinstance(calls, list) else [calls])]
    return turn.rest() | {"role": "assistant", "tool_calls": made}


CONVERSATION = InputFormat(
    name="a ShareGPT conversation",
    kind="conversation",
    recognises=lambda data: any(_is_turn(first_object(data.get(key))) for key in _KEYS),
    read=_read,
    is_item=_is_turn,
)
