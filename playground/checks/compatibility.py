"""Whether the checkpoint's own files are sound, and whether the prompt and its request suit them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checkpoint.revisions import CURRENT, REVISIONS
from playground.checks.comparison import compare
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.syntax import Format

_GENERATION = re.compile(r"{%[-+]?\s*generation\b")
_IGNORED = {
    "tools": "The model will not see the tools.",
    "enable_thinking": "The thinking switch does nothing.",
    "preserve_thinking": "preserve_thinking does nothing.",
}


def check_checkpoint(checkpoint: Checkpoint, *, templated: bool) -> list[RawFinding]:
    """Check the checkpoint's stop tokens and, if the document is `templated` and not raw, its template's revision."""
    return [each for each in checkpoint.derived(_own_files) if templated or each.code is Code.MISSING_STOP]


def _own_files(checkpoint: Checkpoint) -> list[RawFinding]:
    if checkpoint.format is Format.OTHER or not checkpoint.template:
        return []
    findings = list(_template(checkpoint))
    # A GGUF file declares one stop, and llama.cpp knows the others by their spelling.
    if checkpoint.path.is_dir() and (missing := _stops(checkpoint, checkpoint.stop_ids - checkpoint.declared_stop_ids)):
        detail = f"Elsewhere, this model will not stop at {missing}. The playground does, but the model's "
        detail += "generation_config.json leaves that out of eos_token_id."
        findings.append(RawFinding(Code.MISSING_STOP, detail))
    return findings


def _template(checkpoint: Checkpoint) -> Iterator[RawFinding]:
    template = checkpoint.template
    if not template or checkpoint.format is not Format.GEMMA4 or template.revision is CURRENT:
        return
    if template.revision:
        later = REVISIONS[REVISIONS.index(template.revision) + 1 :]
        changes = " ".join(f"{each.date}: {each.change}" for each in later)
        detail = f"The template is outdated. It is Google's of {template.revision.date}, and these came since."
        yield RawFinding(Code.OUTDATED_TEMPLATE, f"{detail} {changes}")
    elif not template.is_pockets:
        detail = f"This template is not one of Google's. Compare it with that of {CURRENT.date} to see what it changes."
        yield RawFinding(Code.UNKNOWN_TEMPLATE, detail)


def _stops(checkpoint: Checkpoint, ids: frozenset[int]) -> str:
    return listed([f"{checkpoint.vocabulary.piece(each)} ({each})" for each in sorted(ids)]) if ids else ""


def check_conversation(conversation: Conversation, prompt: Prompt) -> Iterator[RawFinding]:
    """Report the switches, tools and roles of a conversation that its template does not have."""
    checkpoint = prompt.checkpoint
    for name, effect in _IGNORED.items():
        if getattr(conversation, name) and (reason := checkpoint.unsupported_reason(name)):
            yield RawFinding(Code.LOST_TOOL if name == "tools" else Code.IDLE_SWITCH, f"{effect} {reason}", field=name)
    if not prompt.traced:
        detail = "This template rewrites text. Tokens cannot be traced to their messages, so some checks are left out."
        yield RawFinding(Code.UNTRACED, detail)
    template, first = checkpoint.template, conversation.messages[0]
    if template and first.role == "system" and not template.takes_system:
        detail = "This template has no system role. Here the text heads the first user turn; transformers would refuse "
        yield RawFinding(Code.NO_SYSTEM_ROLE, detail + "or drop it.", None, 0, "role")
    if conversation.tools and not checkpoint.unsupported_reason("tools"):
        yield from _undeclared(conversation)


def _undeclared(conversation: Conversation) -> Iterator[RawFinding]:
    declared = {tool.name for tool in conversation.tools or ()}
    for index, message in enumerate(conversation.messages):
        for call in message.tool_calls or ():
            if (name := call.function.name) not in declared:
                detail = (
                    f"The model calls {name}, which is not declared. It sees a call to a tool that it was not given."
                )
                yield RawFinding(Code.UNDECLARED_TOOL, detail, None, index, "tool_calls")
                declared.add(name)


def check_request(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    """Check the prompt's length, and the limits and stops of the request that it came in."""
    yield from _length(request, prompt)
    checkpoint = prompt.checkpoint
    if not request or checkpoint.format is Format.OTHER or not checkpoint.template:
        return
    yield from _other_prompt(request.get("prompt"), prompt)
    if request.get("return_assistant_tokens_mask") and not _GENERATION.search(checkpoint.template.source):
        detail = "The assistant mask will be all zeros. transformers needs {% generation %} blocks for it, and this "
        detail += "template has none. Export the labels from here, or use a training template."
        yield RawFinding(Code.EMPTY_MASK, detail, field="return_assistant_tokens_mask")
    words = [each for each in _list(request.get("stop")) if isinstance(each, str)]
    for word in words:
        if word in syntax.CONTROLS and word not in checkpoint.controls:
            detail = f"The stop string {word} is from another Gemma generation. It is ordinary text to this model, and "
            yield RawFinding(Code.STALE_STOP, detail + "cuts off a reply that mentions it. Remove it.", field="stop")
    for key in ("stop_token_ids", "eos_token_id"):
        given = {each for each in _list(request.get(key)) if isinstance(each, int)}
        stops = given | {checkpoint.controls.get(word) for word in words}
        if given and (missing := _stops(checkpoint, checkpoint.stop_ids - stops)):
            detail = f"The request does not stop at {missing}. Unless the server adds that, the model runs on and "
            yield RawFinding(Code.MISSING_STOP, detail + "writes what should come from others.", field=key)


def _other_prompt(text: Any, prompt: Prompt) -> Iterator[RawFinding]:
    """A log may hold the prompt that was sent beside its messages. In a dataset, `prompt` is only the question."""
    formatted = isinstance(text, str) and any(opener in text for opener in syntax.TURN_OPENERS)
    if formatted and text != prompt.text and not prompt.attachments:
        with suppress(PlaygroundError):
            difference = compare(prompt, render(RawPrompt(prompt=text), prompt.checkpoint)).explanation
            detail = f"The file's own prompt (right) is not what its messages give (left). {difference}"
            yield RawFinding(Code.OTHER_PROMPT, detail, field="prompt")


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _length(request: Mapping[str, Any], prompt: Prompt) -> Iterator[RawFinding]:
    size, context = len(prompt), prompt.checkpoint.context_length

    def beyond(limit: int) -> tuple[int, int]:
        return int(prompt.starts[limit]), len(prompt.text)

    if context and size > context:
        detail = f"The prompt does not fit. It has {size:,} tokens, and the model's context holds {context:,}."
        yield RawFinding(Code.CONTEXT_OVERFLOW, detail, beyond(context))
    elif context:
        for key in ("max_tokens", "max_completion_tokens", "max_new_tokens"):
            if isinstance(wanted := request.get(key), int) and size + wanted > context:
                detail = f"The reply may not fit. The context has room for {context - size:,} more tokens, "
                detail += f"not {wanted:,}."
                yield RawFinding(Code.REPLY_OVERFLOW, detail, field=key)
    if isinstance(limit := request.get("max_length"), int) and 0 < limit < size:
        detail = f"max_length cuts the prompt short. It keeps {limit:,} of {size:,} tokens."
        if any(each.start + each.count > limit for each in prompt.attachments):
            needed = sum(each.count for each in prompt.attachments)
            detail += f" The media alone needs {needed:,}, and the model fails if any of those are cut."
        yield RawFinding(Code.TRUNCATED, detail, beyond(limit), field="max_length")
