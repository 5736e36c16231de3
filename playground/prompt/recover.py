"""Turning a raw prompt back into the conversation that would render it."""

import re
from collections.abc import Sequence
from typing import Any

from playground import syntax
from playground.conversation import PLACEHOLDERS, Conversation, Json
from playground.errors import PlaygroundError
from playground.prompt.prompt import Prompt, pieces
from playground.prompt.render import render
from playground.reading import Opened
from playground.reading.opened import ConversionLog
from playground.reading.tools import lower_types

_MEDIA = re.compile(f"({'|'.join(map(re.escape, PLACEHOLDERS.values()))})")
_EXPANDED = re.compile(r"<\|(image|audio)>(?:<\|\1\|>)*+<\1\|>")
_FRAME = r"[0-9]{2}:[0-9]{2} <\|image>(?:<\|video\|>)++<image\|>"
_FRAMES = re.compile(f"{_FRAME}(?: {_FRAME})*+")  # One expanded video
_CHATML_TURN = re.compile(r"(?s)(system|user|assistant)\n(.*)<\|im_end\|>\s*+")
_NOTHING, _THOUGHT, _CALLS, _RESULTS, _TEXT, _HANDED_OVER = range(6)  # In the order in which a message is printed
_STAGES = {syntax.ThoughtNode: _THOUGHT, syntax.CallNode: _CALLS, syntax.ResultNode: _RESULTS}
_KINDS = {placeholder: kind for kind, placeholder in PLACEHOLDERS.items()}


def to_conversation(prompt: Prompt) -> Opened:
    """The conversation behind a raw prompt in a Gemma format or ChatML, with a note of whatever it cannot hold."""
    if isinstance(prompt.document, Conversation):
        return Opened(document=prompt.document)
    report = ConversionLog()
    own = prompt.stream.format is not syntax.Format.OTHER
    stream = prompt.stream if own else syntax.read(syntax.split(prompt.text))
    if stream.format is syntax.Format.OTHER and (turns := _chatml_messages(prompt.text)):
        report.note("other-format", f"The prompt was in ChatML, and is now in the format of {prompt.checkpoint.name}.")
        data: Json = {"messages": turns, "add_generation_prompt": turns[-1]["role"] != "assistant"}
    elif stream.format is syntax.Format.OTHER:
        report.note("no-turns", "The prompt has no Gemma turns, so all of it became one user message.")
        data = {"messages": [{"role": "user", "content": prompt.text.removeprefix(syntax.BOS)}]}
    else:
        data = _Reader(prompt.text, report, typed=stream.format is syntax.Format.GEMMA4).read(stream.nodes)
    if not data["messages"]:
        raise PlaygroundError("The prompt has no finished turn, so there is no message to take from it.")
    if own and _spells_controls(prompt):
        data["sanitize_control_tokens"] = True
    conversation = Conversation.model_validate(data)
    if (unset := conversation.replace(add_generation_prompt=None)).asks_for_reply == conversation.asks_for_reply:
        conversation = unset
    _compare(prompt, conversation, stream.format, report)
    return Opened(document=conversation, conversions=report.conversions())


def held_conversation(prompt: Prompt) -> Conversation | None:
    """The messages of a raw prompt, with no check that they render to it again. None unless it has Gemma's turns."""
    stream = prompt.stream
    data = _Reader(prompt.text, ConversionLog(), typed=stream.format is syntax.Format.GEMMA4).read(stream.nodes)
    return Conversation.model_validate(data) if data["messages"] else None


def _chatml_messages(text: str) -> list[Json]:
    """The messages of a text that is nothing but whole turns in ChatML, apart from a last header. Otherwise none."""
    start, *turns = text.strip().removesuffix("<|im_start|>assistant").split("<|im_start|>")
    found = list(filter(None, map(_CHATML_TURN.fullmatch, turns)))
    return [] if start or len(found) < len(turns) else [{"role": each[1], "content": each[2]} for each in found]


def _spells_controls(prompt: Prompt) -> bool:
    found = pieces(prompt.text, prompt.starts, prompt.checkpoint.is_control[prompt.ids])
    return any(prompt.checkpoint.control_pattern.search(text) for text, control in found if not control)


def _compare(prompt: Prompt, conversation: Conversation, format: syntax.Format, report: ConversionLog) -> None:
    """Rendering it again finds whatever was lost, with no list of cases."""
    try:
        again = render(conversation, prompt.checkpoint)
    except PlaygroundError as error:
        report.note("cannot-render", f"{prompt.checkpoint.name} cannot render the conversation. {error}")
        return
    old, new = (_FRAMES.sub(syntax.VIDEO, _EXPANDED.sub(r"<|\1|>", each.text)) for each in (prompt, again))
    if old == new or format is syntax.Format.OTHER:
        return
    if format is not prompt.checkpoint.format and format is not again.stream.format:
        report.note(
            "other-format", f"The prompt was in another model's format, and is now in that of {prompt.checkpoint.name}."
        )
        return
    at = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    if (opened := old.rfind("<", max(at - 20, 0), at)) > old.rfind(">", 0, at):
        at = opened  # A control token is shown whole.
    was, now = (repr(text[at : at + 40]) if text[at:] else "nothing" for text in (old, new))
    where = f"After {old[max(at - 30, 0) : at]!r}" if at else "At the start"
    report.note(
        "renders-differently", f"It renders differently. {where}, the prompt had {was}; the template writes {now}."
    )


class _Reader:
    def __init__(self, text: str, report: ConversionLog, *, typed: bool) -> None:
        """`typed` says whether placeholders may be typed into texts, which only Gemma 4's format has."""
        self.text, self.report, self.typed = text, report, typed
        self.messages: list[Json] = []
        self.data: Json = {"messages": self.messages, "add_generation_prompt": False}

    def read(self, nodes: Sequence[syntax.Node]) -> Json:
        turns: list[tuple[str, list[syntax.Node]]] = []
        is_open = False
        for node in nodes:
            if isinstance(node, syntax.TurnOpenNode):
                turns.append((node.role or "user", []))
            elif is_open and not isinstance(node, syntax.TurnCloseNode):
                turns[-1][1].append(node)
            elif not isinstance(node, syntax.TurnCloseNode | syntax.MarkNode) and (words := self._raw(node).strip()):
                self.report.note("outside-turn", "Text outside any turn was left out.", repr(words[:30]))
            is_open = isinstance(node, syntax.TurnOpenNode) or (is_open and not isinstance(node, syntax.TurnCloseNode))
        last_user = max((index for index, (role, _) in enumerate(turns) if role == "user"), default=-1)
        for index, (role, body) in enumerate(turns):
            if role == "model":
                last = index == len(turns) - 1
                self._model_turn(body, earlier=index < last_user, last=last, closed=not (last and is_open))
            else:
                self._other_turn(role, body)
        for number, message in enumerate(self.messages, 1):
            message["content"] = self._content(message, f"message {number}")
        return self.data

    def _raw(self, node: syntax.Node) -> str:
        return self.text[node.start : node.end]

    def _words(self, node: syntax.Node) -> str:
        if isinstance(node, syntax.MediaNode) and node.kind != "video":
            return PLACEHOLDERS[node.kind] * (1 if node.opened else node.placeholders)
        if isinstance(node, syntax.InvalidNode):
            self.report.note("malformed", f"Kept as text: {node.problem.message}", f"message {len(self.messages)}")
        return self._raw(node)

    def _other_turn(self, role: str, body: list[syntax.Node]) -> None:
        message = {"role": role, "content": ""}
        self.messages.append(message)
        words: list[str] = []
        head = role == "system" and len(self.messages) == 1
        for node in body:
            if head and isinstance(node, syntax.MarkNode) and node.token in (syntax.THINK, "\n") and not words:
                self.data["enable_thinking"] = True
            elif isinstance(node, syntax.DeclarationNode):
                function = {"name": node.name} | {k: lower_types(v) for k, v in node.arguments.items() if k != "name"}
                self.data.setdefault("tools", []).append({"type": "function", "function": function})
            else:
                words.append(self._words(node))
        message["content"] = "".join(words)
        if head and body and not words:
            self.messages.pop()

    def _model_turn(self, body: list[syntax.Node], *, earlier: bool, last: bool, closed: bool) -> None:
        """A message prints its thought, calls, results and text in that order, so a step back starts another."""
        asked = bool(body) and isinstance(body[-1], syntax.ThoughtNode) and not body[-1].text
        if not closed and (not body or (asked and len(body) == 1)):
            self.data["add_generation_prompt"] = True
            return
        message, stage = self._step(), _NOTHING
        for node in body:
            if isinstance(node, syntax.HandOverNode):
                stage = _HANDED_OVER
            elif not isinstance(node, syntax.ThoughtNode) or node.text:
                own = _STAGES.get(type(node), _TEXT)
                # Text beside results would keep the template from opening another turn after this one.
                if (
                    own < stage
                    or own == stage == _THOUGHT
                    or (own == _TEXT and stage == _RESULTS and not earlier and not last)
                ):
                    message = self._step()
                stage = own
                self._add(message, node)
                if own == _THOUGHT and earlier:
                    self.data["preserve_thinking"] = True
        if closed and stage == _RESULTS and not earlier:
            self._step()  # Only another message makes the template close a turn after its results.
        elif not closed and stage == _RESULTS:
            self.data["add_generation_prompt"] = asked or not self.data.get("enable_thinking")
        elif not closed and stage != _HANDED_OVER:
            self.report.note(
                "unfinished-turn", "The prompt ends inside the model's reply, which became a whole message."
            )

    def _step(self) -> Json:
        self.messages.append({"role": "assistant", "content": ""})
        return self.messages[-1]

    def _add(self, message: Json, node: syntax.Node) -> None:
        if isinstance(node, syntax.ThoughtNode):
            message["reasoning_content"] = node.text.removesuffix("\n")
        elif isinstance(node, syntax.CallNode):
            message.setdefault("tool_calls", []).append({"function": {"name": node.name, "arguments": node.arguments}})
        elif isinstance(node, syntax.ResultNode):
            wrapped = node.arguments.keys() == {"value"} and not isinstance(node.arguments["value"], dict)
            response = node.arguments["value"] if wrapped else node.arguments
            message.setdefault("tool_responses", []).append({"name": node.name, "response": response})
        else:
            message["content"] += self._words(node)

    def _content(self, message: Json, place: str) -> Any:
        text = _FRAMES.sub(syntax.VIDEO, message["content"])
        if len(split := _MEDIA.split(text)) > 1:
            self.report.note("media-lost", "A prompt holds only the places of its media. Attach the files.", place)
            if self.typed and any(piece != piece.strip() for piece in split):  # The template would trim each part.
                return [{"type": "text", "text": text}, *({"type": _KINDS[piece]} for piece in split[1::2])]
            return [{"type": _KINDS[p]} if n % 2 else {"type": "text", "text": p} for n, p in enumerate(split) if p]
        if message["role"] == "system" and text.endswith(" "):
            # The template puts a space after each part of a system message.
            core = text.strip(" ")
            leading, trailing = len(text) - len(text.lstrip(" ")), len(text) - len(text.rstrip(" "))
            texts = [*[""] * leading, core, *[""] * (trailing - 1)] if core else [""] * leading
            return [{"type": "text", "text": each} for each in texts]
        return text
