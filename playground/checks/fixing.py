"""Which remedies are safe to offer. Templates differ, so each is first tried on the round that has the fault."""

from contextlib import suppress
from functools import partial

from playground.checkpoint import Checkpoint
from playground.checks import edits, gathering
from playground.checks.finding import Fault, Fix
from playground.checks.stretch import last_question
from playground.conversation import Conversation, Document, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render

_FOR_REFUSALS = (edits.WRAP_TOOLS, edits.RENAME_ROLE, edits.JOIN_NEIGHBOURS, edits.MERGE_PARTS)


def offer(fault: Fault, prompt: Prompt, present: set[str]) -> Fix | None:
    """A fix must clear the fault, and break the stream in no way that is not among the `present` codes."""
    if not (remedy := fault.remedy):
        return None
    document, checkpoint = prompt.document, prompt.checkpoint
    if isinstance(document, Conversation):
        apply, excerpt = partial(remedy.edit, document), _excerpt(document, fault)
        trial = remedy.edit(excerpt)
    else:
        is_ids = not isinstance(document.prompt, str)
        if is_ids and fault.code != "spelt-control" and present & {"spelt-control", "unusual-ids"}:
            return None  # Encoding the text again would change more than the fault.
        text = remedy.edit(prompt.text)
        trial = RawPrompt(prompt=checkpoint.vocabulary.ids(text) if is_ids else text)
        apply = partial(lambda: trial)
    with suppress(PlaygroundError):
        after = gathering.faults(render(trial, checkpoint), {})
        if not any(_spoils(each, fault, present) for each in after):
            return Fix(label=remedy.label, apply=apply)
    return None


def _spoils(after: Fault, before: Fault, present: set[str]) -> bool:
    if (after.code, after.severity) == (before.code, before.severity):
        return True
    # Once a stream has turns at all, faults show that the grammar could not see before.
    revealed = "no-turns" in present and before.code != "no-turns"
    return after.code not in present and (after.severity == "error" or (after.symptom and not revealed))


def _excerpt(conversation: Conversation, fault: Fault) -> Conversation:
    """The system message and the fault's round, with the next question so that a finished turn stays finished."""
    messages, tools = conversation.messages, conversation.tools or []
    at = len(messages) - 1 if fault.at is None else fault.at
    questions = [index for index in range(at + 1, len(messages)) if messages[index].role == "user"][:1]
    start, end = max(last_question(messages[: at + 1]), 0), questions[0] + 1 if questions else len(messages)
    system = messages[:1] if start and messages[0].role in ("system", "developer") else []
    kept = [*system, *messages[start:end]]
    if fault.tool is not None:
        return conversation.replace(messages=[{"role": "user", "content": "?"}], tools=[tools[fault.tool]])
    reply = conversation.add_generation_prompt if not questions else None
    return conversation.replace(
        messages=kept, tools=tools if fault.field == "tools" else None, add_generation_prompt=reply
    )


def for_refusal(document: Document, checkpoint: Checkpoint) -> Fix | None:
    """The first remedy after which the template takes the conversation."""
    for remedy in _FOR_REFUSALS if isinstance(document, Conversation) else ():
        with suppress(PlaygroundError):
            if (edited := remedy.edit(document)) != document:
                render(edited, checkpoint)
                return Fix(label=remedy.label, apply=partial(remedy.edit, document))
    return None
