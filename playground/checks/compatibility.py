"""Whether the checkpoint's own files are sound, and whether a conversation suits them."""

from collections.abc import Iterator

from playground.checkpoint import Checkpoint
from playground.checkpoint.revisions import CURRENT, REVISIONS
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.syntax import Format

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
    missing = stop_names(checkpoint, checkpoint.stop_ids - checkpoint.declared_stop_ids)
    if checkpoint.path.is_dir() and missing:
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


def stop_names(checkpoint: Checkpoint, ids: frozenset[int]) -> str:
    """Tokens with their IDs, for a message."""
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
