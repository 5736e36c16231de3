"""All that a person has set up on the page, and the document that it amounts to."""

from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from playground.chat import history
from playground.chat.phrases import THINK_BRIEFLY
from playground.chat.turn import MAX_ROUNDS
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Document, Message, RawPrompt, Text, Tool
from playground.conversation.document import Budget
from playground.engines import Sampling
from playground.reading import Conversion, Opened
from playground.reading.settings import REQUEST_KEYS
from playground.ui.cards import Card, Form, as_text, parse, parse_object


class ToolForm(Form):
    text: str  # Its declaration
    answer: Literal["ask", "saved", "function"] = "ask"
    saved: str = ""

    @classmethod
    def of(cls, tool: Tool, **fields: Any) -> "ToolForm":
        return cls(text=as_text(tool.root, indent=2), **fields)

    @cached_property
    def tool(self) -> Tool:
        return Tool(parse_object(self.text, "a tool's declaration"))


class Settings(Form):
    """None leaves a value to the checkpoint."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    thought_budget: int | None = Field(default=None, ge=0)
    max_rounds: int | None = Field(default=None, ge=1, le=100)

    @property
    def rounds(self) -> int:
        return self.max_rounds or MAX_ROUNDS


class EditorState(Form):
    system: Card = Card(role="system", parts=[Text(text="")])
    system_on: bool = False
    think: Literal["off", "low", "on"] = "off"
    low_instruction: str = THINK_BRIEFLY
    tools: list[ToolForm] = Field(default_factory=list)
    tools_on: bool = True
    cards: list[Card] = Field(default_factory=list)
    draft: Card = Card(parts=[Text(text="")])  # The composer
    preserve_thinking: bool | None = None
    sanitize_control_tokens: bool | None = None
    max_soft_tokens: Budget | None = None
    add_generation_prompt: bool | None = None
    rest: str = "{}"  # The file's other keys
    raw_on: bool = False
    raw: str = ""
    raw_is_ids: bool = False
    settings: Settings = Settings()
    warnings: list[Conversion] = Field(
        default_factory=list
    )  # Where transformers would read the opened file differently
    request: str = "{}"  # What else the opened file said, such as its stop tokens

    @classmethod
    def of(cls, opened: Opened) -> "EditorState":
        warnings = [each for each in opened.conversions if each.warning]
        settings = Settings(**Sampling.requested(opened.request))
        desk = cls(warnings=warnings, request=as_text(dict(opened.request)), settings=settings)
        return desk.adopt(opened.document)

    def opened(self, document: Document) -> Opened:
        return Opened(document=document, conversions=self.warnings, request=parse_object(self.request, "the request"))

    def request_settings(self) -> dict[str, Any]:
        """Those of the opened request, with the page's own where they are set."""
        request = parse_object(self.request, "the request")
        kept = {
            key: request[key] for key in request if key in REQUEST_KEYS and not Sampling.requested({key: request[key]})
        }
        return kept | self.settings.model_dump(include=set(Sampling.model_fields), exclude_none=True)

    def document(self, checkpoint: Checkpoint) -> Document:
        if self.raw_on or not checkpoint.template:
            return RawPrompt(prompt=parse(self.raw, "the list of IDs") if self.raw_is_ids else self.raw)
        thinks = not checkpoint.unsupported_reason("enable_thinking")
        system = self._system_message(low=thinks and self.think == "low")
        messages = [system] if system else []
        messages += [card.message for card in self.cards]
        if self.draft_counts:
            messages.append(self.draft.message)
        return Conversation.model_validate(
            parse_object(self.rest, "the conversation")
            | {name: getattr(self, name) for name in _SWITCHES}
            | {
                "messages": messages,
                "tools": [form.tool for form in self.tools if self.tools_on] or None,
                "enable_thinking": self.think != "off" if thinks else None,
            }
        )

    @property
    def draft_counts(self) -> bool:
        """A template needs a message, so on an empty desk even an empty composer is one."""
        return not self.draft.is_blank or not self.cards

    def first_card(self, conversation: Conversation) -> int:
        """The index of the message that the first card makes."""
        return len(conversation.messages) - len(self.cards) - self.draft_counts

    def adopt(self, document: Document) -> "EditorState":
        """This desk, changed as little as will make it amount to `document`."""
        if isinstance(document, RawPrompt):
            is_ids = isinstance(document.prompt, list)
            raw = as_text(document.prompt) if is_ids else document.prompt
            return self.model_copy(update={"raw_on": True, "raw": raw, "raw_is_ids": is_ids})
        messages = list(document.messages)
        system = messages.pop(0) if messages and messages[0].role == "system" else None
        changes = self._adopt_system(system, thinks=document.enable_thinking)
        if not self.draft.is_blank:
            in_composer = bool(messages) and messages[-1].role == "user"
            changes["draft"] = Card.of(messages.pop()) if in_composer else EditorState().draft
        cards = {card.message.key: card for card in self.cards}
        changes["cards"] = [cards.pop(message.key, None) or Card.of(message) for message in messages]
        if waiting := history.unanswered(document):
            changes["cards"][-1] = Card.of(messages[-1], waiting)
        if document.tools or self.tools_on:
            answers = {form.tool.name: form.model_dump(exclude={"text"}) for form in self.tools}
            changes["tools"] = [ToolForm.of(tool, **answers.get(tool.name, {})) for tool in document.tools or ()]
            changes["tools_on"] = True
        changes |= {name: getattr(document, name) for name in _SWITCHES}
        if document.asks_for_reply == document.replace(add_generation_prompt=None).asks_for_reply:
            changes["add_generation_prompt"] = None
        return self.model_copy(update=changes | {"raw_on": False, "rest": as_text(document.model_extra or {})})

    def _system_message(self, *, low: bool) -> Message | None:
        message = self.system.message if self.system_on else None
        if not low:
            return message
        if not message or not message.text.strip():
            return Message(role="system", content=self.low_instruction)
        return message.replace(content=f"{message.text.rstrip()}\n\n{self.low_instruction}")

    def _adopt_system(self, message: Message | None, *, thinks: bool | None) -> dict[str, Any]:
        think = "on" if thinks else "off"
        if thinks and message and isinstance(message.content, str):
            own, _, last = message.content.rpartition("\n\n")
            if last == self.low_instruction and own == own.rstrip():
                think, message = "low", message.replace(content=own) if own else None
        system = {"system": Card.of(message)} if message else {}
        return {"think": think, "system_on": bool(message)} | system


_SWITCHES = ("preserve_thinking", "sanitize_control_tokens", "max_soft_tokens", "add_generation_prompt")
