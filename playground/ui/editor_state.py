"""All that a person has set up on the page, and the document that it amounts to.

Links and autosaves store these fields by name.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from pydantic import Field

from playground.caching import cached_property
from playground.chat.phrases import THINK_BRIEFLY
from playground.checkpoint import Checkpoint
from playground.checks import Finding, Severity
from playground.conversation import Conversation, Document, Json, Message, Text, Tool
from playground.conversation.document import Budget
from playground.engines import Sampling
from playground.errors import PlaygroundError
from playground.reading import Conversion, Opened
from playground.ui.cards import Card, FrozenModel, fingerprint, json_text, parse, parse_object
from playground.ui.training_row import TrainingRow

# The options that have the same name and meaning in a Conversation
SWITCHES = ("preserve_thinking", "sanitize_control_tokens", "max_soft_tokens", "add_generation_prompt")
BLANK_DRAFT = Card(parts=[Text(text="")])


class EditableTool(FrozenModel):
    """A tool's declaration as text, and what answers its calls: a person, the `saved` result, or a function."""

    text: str
    answer: Literal["ask", "saved", "function"] = "ask"
    saved: str = ""

    @classmethod
    def of(cls, tool: Tool, **fields: Any) -> Self:
        return cls(text=json_text(tool.root, indent=2), **fields)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.text)

    @cached_property
    def tool(self) -> Tool:
        return Tool(parse_object(self.text, "a tool's declaration"))


class Settings(FrozenModel):
    """How a reply is generated. None leaves a value to the checkpoint. Errors call a setting by its title."""

    temperature: float | None = Field(default=None, title="Temperature")
    top_k: int | None = Field(default=None, title="Top-k")
    top_p: float | None = Field(default=None, title="Top-p")
    seed: int | None = Field(default=None, title="Seed")
    max_tokens: int | None = Field(default=None, title="Length in tokens")
    thought_budget: int | None = Field(default=None, ge=0, title="Thought budget")
    max_rounds: int | None = Field(default=None, ge=1, le=100, title="Tool rounds")

    @property
    def sampling(self) -> Json:
        """The sampling settings that are set."""
        return self.model_dump(include=set(Sampling.model_fields), exclude_none=True)


class Opening(FrozenModel):
    """The text with which the model's thought or answer must begin."""

    kind: Literal["thought", "answer"] = "answer"
    text: str = ""


class ListedFinding(FrozenModel):
    """A finding that takes more than the editor holds, such as the other rows of a list or a logged prompt."""

    code: str
    severity: Severity
    message: str


class ListedFindings(FrozenModel):
    """Findings that hold for as long as the document and the model are the ones that were listed."""

    subject: str  # A fingerprint of those two
    findings: list[ListedFinding]

    @classmethod
    def about(cls, document: Document, checkpoint: Checkpoint, findings: list[ListedFinding]) -> Self:
        return cls(subject=fingerprint(checkpoint.name + document.model_dump_json()), findings=findings)

    def holding_for(self, document: Document, checkpoint: Checkpoint) -> list[Finding]:
        """All of them or none."""
        holds = self == self.about(document, checkpoint, self.findings)
        return [Finding(**dict(each)) for each in self.findings if holds]


class LoggedText(FrozenModel):
    """The text that a log had beside its IDs. It shows whether they are the chosen model's, until they are edited."""

    about: str  # A fingerprint of the IDs
    text: str


class FileWarning(FrozenModel):
    """What opening left out of a file, or where transformers would read that file differently.

    It lasts while any card or tool that it is `about` is there unchanged. If it is about none, it has to be dismissed.
    One `of_request` also goes once checking the conversation as a request no longer finds it.
    """

    code: str
    message: str
    about: list[str] = []  # Fingerprints
    of_request: bool = False


class EditorOptions(FrozenModel):
    """The editor's state apart from its cards."""

    system_on: bool = False
    think: Literal["off", "low", "on"] = "off"
    low_instruction: str = THINK_BRIEFLY
    tools: list[EditableTool] = []
    tools_on: bool = True
    preserve_thinking: bool | None = None
    sanitize_control_tokens: bool | None = None
    max_soft_tokens: Budget | None = None
    add_generation_prompt: bool | None = None
    rest: str = "{}"  # The conversation's other keys
    raw_on: bool = False
    raw: str = ""
    raw_is_ids: bool = False
    settings: Settings = Settings()
    opening: Opening = Opening()
    empty_thought: bool = False  # Whether training gives an answer without a thought an empty one
    warnings: list[FileWarning] = []
    request: str = "{}"  # What else the opened file said, such as its stop tokens
    training: str = "{}"  # A `TrainingRow`
    listed: ListedFindings | None = None
    logged: LoggedText | None = None


class EditorState(EditorOptions):
    """The editor's options and its cards: the system message, the conversation, and the draft in the composer."""

    system: Card = Card(role="system", parts=[Text(text="")])
    cards: list[Card] = []
    draft: Card = BLANK_DRAFT

    def document(self, checkpoint: Checkpoint) -> Document:
        """What is rendered and run for this state."""
        if self.raw_on or not checkpoint.template:
            prompt = parse(self.raw, "the list of IDs") if self.raw_is_ids else self.raw
            return TrainingRow.parse(self.training).labelled(prompt)
        can_think = not checkpoint.unsupported_reason("enable_thinking")
        system = self._system_message(think_briefly=can_think and self.think == "low")
        messages = [system] if system else []
        messages += [_message_of(card, number) for number, card in enumerate(self.cards, len(messages) + 1)]
        if self.includes_draft:
            messages.append(self.draft.message)
        return Conversation.model_validate(
            parse_object(self.rest, "the other keys of the conversation")
            | {name: getattr(self, name) for name in SWITCHES}
            | {
                "messages": messages,
                "tools": [each.tool for each in self.declared_tools] or None,
                "enable_thinking": self.think != "off" if can_think else None,
            }
        )

    @property
    def declared_tools(self) -> list[EditableTool]:
        """The tools that the model is told of: none while Tools is off."""
        return self.tools if self.tools_on else []

    @property
    def includes_draft(self) -> bool:
        """Whether the draft is a message. A template needs one, so even a blank draft is if there is no other."""
        return not self.draft.is_blank or not (self.cards or self.system_on)

    def first_card_index(self, conversation: Conversation) -> int:
        """The index of the first card's message in this state's `conversation`."""
        return len(conversation.messages) - len(self.cards) - (1 if self.includes_draft else 0)

    def with_warnings(self, conversions: Iterable[Conversion], document: Document) -> Self:
        """This state, which holds `document` as it was just opened, with the warnings among its conversions."""
        first = document.messages[:1] if isinstance(document, Conversation) else []
        cards = [*(self.system for each in first if each.role == "system"), *self.cards, self.draft]
        holders: dict[str, Sequence[Card | EditableTool]] = {"message": cards, "tool": self.tools}
        warnings = [
            FileWarning(
                code=each.code,
                message=each.message,
                about=[holders[noun][at].fingerprint for noun, at in each.subjects if at < len(holders[noun])],
                of_request=each.of_request,
            )
            for each in conversions
            if each.warning
        ]
        return self.replace(warnings=warnings)

    @cached_property
    def current_warnings(self) -> list[FileWarning]:
        """The warnings that still hold."""
        if not any(each.about for each in self.warnings):
            return self.warnings
        cards = [self.system, *self.cards, self.draft]
        present = {each.fingerprint for each in cards} | {each.fingerprint for each in self.tools}
        return [each for each in self.warnings if not each.about or present.intersection(each.about)]

    def opened(self, document: Document) -> Opened:
        """`document`, with the warnings, the request and the training row that this state was opened from."""
        budget = self.settings.model_dump(include={"thought_budget"}, exclude_none=True)
        warnings = [Conversion(warning=True, **each.model_dump(exclude={"about"})) for each in self.current_warnings]
        text = self.logged.text if self.logged and self.raw_on and self.logged.about == fingerprint(self.raw) else None
        request = self.request_settings() | budget
        opened = Opened(document=document, conversions=warnings, request=request, logged_text=text)
        return TrainingRow.parse(self.training).applied_to(opened)

    def request_settings(self) -> Json:
        """The settings of the opened request, where the page's own sampling settings do not replace them."""
        request, own = parse_object(self.request, "the request settings"), self.settings.sampling
        request.pop("prompt", None)  # It is no setting, but stored work may hold a logged one here.
        return {key: value for key, value in request.items() if not Sampling.requested({key: value}).keys() & own} | own

    def _system_message(self, *, think_briefly: bool) -> Message | None:
        message = self.system.message if self.system_on else None
        if not think_briefly:
            return message
        if not message or not message.text.strip():
            return Message(role="system", content=self.low_instruction)
        return message.replace(content=f"{message.text.rstrip()}\n\n{self.low_instruction}")


def _message_of(card: Card, number: int) -> Message:
    """A card's message. An error says which of them holds the field that it names."""
    try:
        return card.message
    except PlaygroundError as error:
        raise PlaygroundError(f"Message {number}, {str(error)[0].lower()}{str(error)[1:]}") from error
