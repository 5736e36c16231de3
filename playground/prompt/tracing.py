"""Running the template so that every stretch of its output is traced to the field that it came from.

Each text is swapped for a numbered slot, the template is rendered, and the texts are put back. That is exact only if
the template copies texts without changing them. Google's do, apart from printing some lists as Python would, which a
damaged slot gives away. Then, and for any other template, the real texts are rendered too. Where the two results
differ, the real one stands and its origins are reported as unknown.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playground import syntax
from playground.caching import Cache
from playground.checkpoint import Checkpoint, Template, TemplateError
from playground.conversation import Json
from playground.prompt.template_input import fold_system

FieldKind = Literal["text", "thought", "call", "result", "declaration"]

# A template that escapes a text changes the private-use characters round its slot, and leaves the word between them.
_WITNESS = "slot_7f3a9c_"
_SLOT_OPEN, _SLOT_CLOSE = f"\U000f0002{_WITNESS}", "\U000f0003"
_CACHED_CHARACTERS = 4_000_000
_SLOT = re.compile(f"{_SLOT_OPEN}([0-9]+){_SLOT_CLOSE}")
_CHANNEL = re.compile(f"({re.escape(syntax.CHANNEL_OPEN)}|{re.escape(syntax.CHANNEL_CLOSE)})")

# A user message that stands in for the rest of the conversation, and how Google's templates write it.
_NEIGHBOUR = {"role": "user", "content": f"{_SLOT_OPEN}{_SLOT_CLOSE}"}
_NEIGHBOUR_TEXT = f"{syntax.TURN_OPEN}user\n{_NEIGHBOUR['content']}{syntax.TURN_CLOSE}\n"


class Origin(NamedTuple):
    """The message that a text came from, and what it was there."""

    message: int  # -1 for a tool's declaration
    kind: FieldKind


class Segment(NamedTuple):
    """A piece of a template's output, and where it came from."""

    text: str
    origin: Origin | None = None  # None where the template wrote it


@dataclass(frozen=True, kw_only=True)
class TemplateOutput:
    """A template's output in segments. If it is not `traced`, it is one segment of unknown origin."""

    segments: Sequence[Segment]
    traced: bool = True


def write(
    checkpoint: Checkpoint, messages: list[Json], variables: Json, *, first: bool = True, last: bool = True
) -> TemplateOutput:
    """Render `messages`, which are the whole conversation unless `first` or `last` says otherwise."""
    template, slots = checkpoint.template, _Slots()
    assert template  # A base model's prompt is raw, and never comes here.
    slotted = [slots.message(index, message) for index, message in enumerate(messages)]
    slotted_variables = variables | ({"tools": slots.descriptions(variables["tools"])} if "tools" in variables else {})
    key = repr((slotted, slotted_variables, first, last))
    if template.revision and key.count(_WITNESS) == len(slots.fillings):
        skeletons = checkpoint.derived(_skeleton_cache)
        if (skeleton := skeletons.get(key)) is None:
            skeleton = _render(template, slotted, slotted_variables, first, last)
            skeletons.put(key, skeleton, len(key) + len(skeleton))
        if skeleton.count(_WITNESS) == skeleton.count(_SLOT_OPEN):
            return TemplateOutput(segments=slots.fill(skeleton))
    text = _render(template, messages, variables, first, last)
    with suppress(TemplateError, IndexError):
        segments = slots.fill(_render(template, slotted, slotted_variables, first, last))
        if "".join(segment.text for segment in segments) == text:
            return TemplateOutput(segments=segments)
    return TemplateOutput(segments=[Segment(text)], traced=False)


def _skeleton_cache(checkpoint: Checkpoint) -> Cache[str]:
    """The template's output for slotted messages. Rounds of one shape share an entry, whatever their texts."""
    return Cache(_CACHED_CHARACTERS)


def _render(template: Template, messages: list[Json], variables: Json, first: bool, last: bool) -> str:
    before, after = [] if first else [_NEIGHBOUR], [] if last else [_NEIGHBOUR]
    text = template.render([*before, *fold_system(messages, template), *after], **variables)
    text = text if first else text.partition(_NEIGHBOUR_TEXT)[2]
    return text if last else text.rpartition(_NEIGHBOUR_TEXT)[0]


class _Slots:
    """Swaps texts for numbered slots, and puts them back into the rendered skeleton."""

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
