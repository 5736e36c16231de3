"""Text that is a control token without being meant as one, and text that is meant as one without being one."""

import re
from collections.abc import Iterator

import numpy as np

from playground import syntax
from playground.checks import edits
from playground.checks.context import BlockContext
from playground.checks.finding import FixRule, RawFinding, listed
from playground.conversation import Conversation, RawPrompt
from playground.conversation.document import strings
from playground.prompt import Author, Prompt
from playground.syntax import Format

_TAG = re.compile(r"<[|｜/\\ ]{0,3}([A-Za-z_▁-]{3,20}|[\"'“”])[|｜/\\ ]{0,3}>|\[/?INST\]")
_TURN = re.compile(r"\s*(?:<bos>)?\s*(?:<\|turn>|<start_of_turn>|<\|im_start\|>)(?:system|user|model|assistant)\n")
_NAMES = {token.strip("<|>") for token in syntax.CONTROLS} | {"'", "“", "”"}
_THINKING = {"<think>": syntax.THOUGHT_OPENER, "</think>": syntax.CHANNEL_CLOSE}
_THINKING |= {tag.replace("think", "thinking"): ours for tag, ours in _THINKING.items()}
_FOREIGN = {"<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|start_header_id|>", "[INST]", "[/INST]", "<tool_call>"}
_RENAMED = {
    Format.GEMMA4: {syntax.START_OF_TURN: syntax.TURN_OPEN, syntax.END_OF_TURN: syntax.TURN_CLOSE},
    Format.GEMMA3: {syntax.TURN_OPEN: syntax.START_OF_TURN, syntax.TURN_CLOSE: syntax.END_OF_TURN},
}
_EFFECTS = {
    syntax.TURN_CLOSE: "the turn ends there",
    syntax.END_OF_TURN: "the turn ends there",
    syntax.TURN_OPEN: "a new turn starts there",
    syntax.START_OF_TURN: "a new turn starts there",
    syntax.QUOTE: "a string starts or ends there",
}


def imitations(context: BlockContext) -> Iterator[RawFinding]:
    """Tags that this checkpoint reads as ordinary text. One that a person or a tool only mentions is a note."""
    checkpoint = context.checkpoint
    if checkpoint.format is Format.OTHER or not checkpoint.template:
        return
    seen = set()
    for found in _TAG.finditer(context.text):
        if found[0] in checkpoint.controls or not (kind := _kind(found, checkpoint.format)):
            continue
        field = context.field_before(found.start())
        field = field if field and found.start() < field.end else None
        if (field, found[0]) in seen:
            continue
        seen.add((field, found[0]))
        code, said, meant = kind
        at = field.message if field and field.message >= 0 else None
        answer = context.messages[at] if at is not None and context.messages[at].role == "assistant" else None
        if answer and code == "foreign-thinking" and edits.split_thought(answer.text):
            if found[0].startswith("</"):
                continue
            remedy = edits.MOVE_THOUGHT if checkpoint.format is Format.GEMMA4 else None
            yield RawFinding(code, "warning", said, found.span(), at, "content", remedy)
        elif field or (context.raw and _only_mentioned(context, found)):
            yield RawFinding(code, "note", said, found.span(), at)
        else:
            remedy = _respelling(code, checkpoint.format) if context.raw and meant else None
            yield RawFinding(code, "warning", said, found.span(), remedy=remedy, cause=code != "foreign-thinking")


def _only_mentioned(context: BlockContext, found: re.Match[str]) -> bool:
    """Whether a tag of a raw prompt is in the middle of a line in a sound turn, or in a result."""
    node = context.node_at(found.start())
    inside = node.start < found.start() and context.text[found.start() - 1] != "\n"
    return node.role is not None and not context.stream.problems and (inside or node.role != "model")


def _kind(found: re.Match[str], format: Format) -> tuple[str, str, str | None] | None:
    """The code and the message for a tag, and the token that was meant, if that is plain."""
    tag, name = found[0], (found[1] or "").lower().replace("-", "_").replace("▁", "_")
    own = format is Format.GEMMA4
    if tag in syntax.CONTROLS:
        if format in syntax.CONTROLS[tag].formats:
            return None
        meant = _RENAMED[format].get(tag)
        said = f"{tag} is ordinary text to this model. It belongs to {'Gemma 1 to 3' if own else 'Gemma 4'}"
        return "other-generation", said + (f"; this model has {meant}." if meant else "."), meant
    if tag in _THINKING:
        said = f"{tag} is ordinary text to this model. It is another model's tag for thoughts"
        said += f"; Gemma 4 thinks between {syntax.CHANNEL_OPEN} and {syntax.CHANNEL_CLOSE}." if own else "."
        return "foreign-thinking", said, _THINKING[tag] if own else None
    if tag in _FOREIGN:
        return "foreign-marker", f"{tag} is ordinary text to this model. It is from another model's chat format.", None
    if name in _NAMES and ("|" in tag or "｜" in tag or name.endswith("turn")):
        alike = [token for token, control in syntax.CONTROLS.items() if format in control.formats]
        alike = [token for token in alike if token.strip("<|>") == (name if name[0].isalpha() else '"')]
        bare = re.sub(r"[\\ ]", "", tag.lower().replace("｜", "|"))
        closers = [token for token in alike if "/" in tag and not token.startswith("<|")]
        alike = [bare] if bare in alike else closers or alike
        said = f"{tag} is ordinary text, not a control token."
        said += f" The model knows {listed(alike)}." if alike else " No token of this model is spelt so."
        return "near-miss", said, alike[0] if len(alike) == 1 else None
    return None


def _respelling(code: str, format: Format) -> FixRule:
    def respell(found: re.Match[str]) -> str:
        kind = _kind(found, format)
        return kind[2] if kind and kind[0] == code and kind[2] else found[0]

    return FixRule("Use this model's tokens", lambda text: _TAG.sub(respell, text))


def in_messages(context: BlockContext) -> Iterator[RawFinding]:
    for index, message in enumerate(context.messages):
        if message.role != "tool" and _TURN.match(message.text):
            said = "This text is formatted twice. It already has turn markers, and the template wraps it in more."
            span = context.span_of(index, "text")
            yield RawFinding("formatted-twice", "warning", said, span, index, "content", edits.UNWRAP, cause=True)
        for number, result in enumerate(message.tool_responses or ()):
            if not result.plain_text or context.sanitized:
                continue
            if found := context.checkpoint.control_pattern.search("\0".join(strings(result.response))):
                said = f"This result spells {found[0]}, which is kept as plain text here. transformers makes it the "
                said += "real token unless it gets sanitize_control_tokens=True."
                span, field = context.span_of(index, "result"), f"tool_responses[{number}]"
                yield RawFinding("plain-result", "note", said, span, index, field, edits.PLAIN_TEXT)


def typed(prompt: Prompt, conversation: Conversation) -> Iterator[RawFinding]:
    """One fault for each message that spells control tokens."""
    groups: dict[int, dict[str, int]] = {}
    positions = prompt.typed
    rows = zip(positions.tolist(), prompt.messages[positions].tolist(), prompt.ids[positions].tolist(), strict=True)
    for position, index, token in rows:
        spelling = prompt.checkpoint.vocabulary.piece(token)
        message = conversation.messages[index] if index >= 0 else None
        if message and prompt.parts[position] == syntax.Part.MEDIA and message.media:
            continue  # It marks the place of an attachment.
        start = int(prompt.starts[position])
        if spelling == syntax.THINK and index == 0 and prompt.text[:start] == f"{syntax.BOS}{syntax.TURN_OPEN}system\n":
            said = f"{spelling} in the system text switches thinking on. It is the real control token, as in the guide."
            yield RawFinding(
                "typed-control", "note", said, (start, start + len(spelling)), 0, "content", edits.PLAIN_TEXT
            )
        else:
            groups.setdefault(index, {}).setdefault(spelling, position)
    for index, group in groups.items():
        spelling, position = next(iter(group.items()))
        start = int(prompt.starts[position])
        source = "A tool's result" if prompt.authors[position] == Author.TOOL else "This text"
        said = (
            f"{source} spells {listed(list(group))}, and the model gets the real control token{'s' * (len(group) > 1)}."
        )
        said += f" So {_EFFECTS[spelling]}." if spelling in _EFFECTS else " The tokenizer cannot tell the two apart."
        at, field = (index, None) if index >= 0 else (None, "tools")
        yield RawFinding(
            "typed-control", "warning", said, (start, start + len(spelling)), at, field, edits.PLAIN_TEXT, cause=True
        )


def unusual_ids(prompt: Prompt, raw: RawPrompt) -> Iterator[RawFinding]:
    """IDs that the tokenizer would not give for their own text."""
    if isinstance(raw.prompt, str):
        return
    usual = prompt.checkpoint.vocabulary.encode([prompt.text])[0].ids
    if np.array_equal(usual, prompt.ids):
        return
    size = min(len(usual), len(prompt))
    first = int(np.append(np.flatnonzero(usual[:size] != prompt.ids[:size]), size - 1)[0])
    start = int(prompt.starts[first])
    if spelt := prompt.checkpoint.control_pattern.match(prompt.text, start):
        said = f"{spelt[0]} is spelt out in ordinary tokens. The model does not get the control token."
        meant = prompt.state.role is None and not prompt.checkpoint.is_control[prompt.ids[1:]].any()
        remedy = FixRule("Encode the text again", str) if meant else None
        yield RawFinding(
            "spelt-control", "warning" if meant else "note", said, spelt.span(), remedy=remedy, cause=meant
        )
    else:
        said = "These IDs are not the tokenizer's own for their text. They were generated, or encoded in pieces."
        yield RawFinding("unusual-ids", "note", said, (start, start + 1))
