"""Putting a document into the editor: the reverse of `EditorState.document`."""

from playground.conversation import Document, Message, RawPrompt
from playground.engines import Sampling
from playground.reading import Opened
from playground.ui.cards import Card, fingerprint, json_text
from playground.ui.editor_state import BLANK_DRAFT, SWITCHES, EditableTool, EditorState, LoggedText, Settings
from playground.ui.training_row import TrainingRow


def state_of(opened: Opened) -> EditorState:
    """A new state that holds an opened file, with the settings that it asks for."""
    others = {key: value for key, value in opened.request.items() if not Sampling.requested({key: value})}
    state = EditorState(
        request=json_text(others, indent=2),
        training=TrainingRow.of(opened).text,
        settings=Settings(**Sampling.requested(opened.request)),
    )
    state = with_document(state, opened.document).with_warnings(opened.conversions, opened.document)
    if opened.logged_text:
        return state.replace(logged=LoggedText(about=fingerprint(state.raw), text=opened.logged_text))
    return state


def with_document(state: EditorState, document: Document) -> EditorState:
    """`state`, changed as little as will make it amount to `document`."""
    state = state.replace(training=TrainingRow.parse(state.training).with_labels_of(document).text)
    if isinstance(document, RawPrompt):
        is_ids = isinstance(document.prompt, list)
        raw = json_text(document.prompt) if is_ids else document.prompt
        return state.replace(raw_on=True, raw=raw, raw_is_ids=is_ids)
    messages = list(document.messages)
    system = messages.pop(0) if messages and messages[0].role == "system" else None
    state = _with_system(state, system, thinking=bool(document.enable_thinking))
    if not state.draft.is_blank:
        ends_in_question = bool(messages) and messages[-1].role == "user"
        state = state.replace(draft=Card.of(messages.pop()) if ends_in_question else BLANK_DRAFT)
    unchanged = {card.message.key: card for card in state.cards}
    cards = [unchanged.pop(each.key) if each.key in unchanged else Card.of(each) for each in messages]
    cards[-1:] = [card.asking_for_results() for card in cards[-1:]]
    if document.tools or state.tools_on:
        answers = {each.tool.name: each.model_dump(exclude={"text"}) for each in state.tools}
        tools = [EditableTool.of(tool, **answers.get(tool.name, {})) for tool in document.tools or ()]
        state = state.replace(tools=tools, tools_on=True)
    switches = {name: getattr(document, name) for name in SWITCHES}
    if document.asks_for_reply == document.replace(add_generation_prompt=None).asks_for_reply:
        switches["add_generation_prompt"] = None
    return state.replace(cards=cards, raw_on=False, rest=json_text(document.model_extra or {}, indent=2), **switches)


def _with_system(state: EditorState, message: Message | None, *, thinking: bool) -> EditorState:
    """A system message that ends in the instruction to think briefly is split into its own text and Think: low."""
    think = "on" if thinking else "off"
    if thinking and message and isinstance(message.content, str):
        own_text, _, last_paragraph = message.content.rpartition("\n\n")
        if last_paragraph == state.low_instruction and own_text == own_text.rstrip():
            think = "low"
            message = message.replace(content=own_text) if own_text else None
    return state.replace(think=think, system_on=bool(message), system=Card.of(message) if message else state.system)
