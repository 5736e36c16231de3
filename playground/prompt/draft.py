"""Running the template so that every stretch of its output is traced to the field that it came from.

Each text is swapped for a numbered slot, the template is rendered, and the texts are put back. Google's templates
never look inside a trimmed text, so that is all they need. Any other template is also rendered on the real texts, and
where the two differ, the real rendering stands and its origins are reported as unknown.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from playground import syntax
from playground.checkpoint import Template, TemplateError

Json = dict[str, Any]
FieldKind = Literal["text", "thought", "call", "result", "declaration"]

_SLOT_OPEN, _SLOT_CLOSE = "\U000f0002", "\U000f0003"
_SLOT = re.compile(f"{_SLOT_OPEN}([0-9]+){_SLOT_CLOSE}")
_CHANNEL = re.compile(f"({re.escape(syntax.CHANNEL_OPEN)}|{re.escape(syntax.CHANNEL_CLOSE)})")

# A user message that stands in for the rest of the conversation, and how Google's templates write it.
_NEIGHBOUR = {"role": "user", "content": f"{_SLOT_OPEN}{_SLOT_CLOSE}"}
_NEIGHBOUR_TEXT = f"{syntax.TURN_OPEN}user\n{_NEIGHBOUR['content']}{syntax.TURN_CLOSE}\n"


class Origin(NamedTuple):
    message: int  # -1 for a tool's declaration
    kind: FieldKind


class Segment(NamedTuple):
    text: str
    origin: Origin | None = None  # None where the template wrote it


@dataclass(frozen=True, kw_only=True)
class Draft:
    segments: Sequence[Segment]
    traced: bool = True


def write(template: Template, messages: list[Json], variables: Json, *, first: bool = True, last: bool = True) -> Draft:
    """Render `messages`, which are the whole conversation unless `first` or `last` says otherwise."""
    slots = _Slots()
    slotted = [slots.message(index, message) for index, message in enumerate(messages)]
    tools = {"tools": slots.descriptions(variables["tools"])} if variables.get("tools") else {}
    request = json.dumps([slotted, variables | tools], ensure_ascii=False)
    if template.revision and request.count(_SLOT_OPEN) == len(slots.fillings):
        return Draft(segments=slots.fill(_render_cached(template, request, first, last)))
    text = _render(template, messages, variables, first, last)
    with suppress(TemplateError, IndexError):
        segments = slots.fill(_render(template, slotted, variables | tools, first, last))
        if "".join(segment.text for segment in segments) == text:
            return Draft(segments=segments)
    return Draft(segments=[Segment(text)], traced=False)


@lru_cache(maxsize=512)
def _render_cached(template: Template, request: str, first: bool, last: bool) -> str:
    messages, variables = json.loads(request)
    return _render(template, messages, variables, first, last)


def _render(template: Template, messages: list[Json], variables: Json, first: bool, last: bool) -> str:
    messages = _fold_system(template, messages)
    text = template.render([_NEIGHBOUR] * (not first) + messages + [_NEIGHBOUR] * (not last), **variables)
    text = text if first else text.partition(_NEIGHBOUR_TEXT)[2]
    return text if last else text.rpartition(_NEIGHBOUR_TEXT)[0]


def _fold_system(template: Template, messages: list[Json]) -> list[Json]:
    """Gemma 1 and 2 have no system turn. Google's guide puts its text at the head of the first user turn."""
    match messages:
        case [{"role": "system", "content": str(system)}, {"role": "user", "content": str(text)} as user, *rest]:
            if not template.takes_system:
                return [user | {"content": f"{system}\n\n{text.lstrip()}"}, *rest]
    return messages


class _Slots:
    def __init__(self) -> None:
        self.fillings: list[Segment] = []

    def fill(self, skeleton: str) -> list[Segment]:
        segments, seen = [], set()
        for position, piece in enumerate(_SLOT.split(skeleton)):
            if position % 2 == 0:
                segments.append(Segment(piece))
            else:
                # A repeat, such as a call's name on its result, is the template's doing.
                filling = self.fillings[int(piece)]
                segments.append(Segment(filling.text) if piece in seen else filling)
                seen.add(piece)
        return segments

    def message(self, index: int, message: Json) -> Json:
        role = message["role"]
        origin = Origin(index, "result" if role == "tool" else "text")
        # Templates ask whether a message with calls has any text; for others an empty slot marks its place.
        hold_place = not (message.get("tool_calls") or message.get("tool_responses"))

        def text(value: str) -> str:
            pieces = _CHANNEL.split(value) if role in ("assistant", "model") else [value]
            if len(pieces) == 1:
                return self._slot(value, origin) if hold_place or value.strip() else value
            # Templates cut thoughts out of a model's text, so the markers must stay where they can see them.
            return "".join(p if n % 2 or not p.strip() else self._slot(p, origin) for n, p in enumerate(pieces))

        slotted = dict(message)
        if isinstance(content := message["content"], str):
            slotted["content"] = text(content)
        else:
            slotted["content"] = [part | {"text": text(part["text"])} if "text" in part else part for part in content]
        if thought := message.get("reasoning_content"):
            slotted["reasoning_content"] = self._slot(thought, Origin(index, "thought"))
        if calls := message.get("tool_calls"):
            slotted["tool_calls"] = [
                call | {"function": self._data(call["function"], Origin(index, "call"))} for call in calls
            ]
        if results := message.get("tool_responses"):
            slotted["tool_responses"] = self._data(results, Origin(index, "result"))
        return slotted

    def descriptions(self, tools: list[Json]) -> Any:
        """Templates decide by most strings of a schema, such as its types, but only print its descriptions."""
        return self._data(tools, Origin(-1, "declaration"), lambda key: key == "description")

    def _data(self, value: Any, origin: Origin, wanted: Callable[[str], bool] = lambda _: True, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._data(item, origin, wanted, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._data(item, origin, wanted) for item in value]
        return self._slot(value, origin) if isinstance(value, str) and value and wanted(key) else value

    def _slot(self, text: str, origin: Origin) -> str:
        """The space around the text stays outside the slot, for the template to trim or keep."""
        core = text.strip()
        lead = len(text) - len(text.lstrip())
        self.fillings.append(Segment(core, origin))
        return f"{text[:lead]}{_SLOT_OPEN}{len(self.fillings) - 1}{_SLOT_CLOSE}{text[lead + len(core) :]}"
