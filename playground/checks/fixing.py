"""Which remedies are safe to offer. Templates differ, so each is first tried on the round that has the fault."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial

from playground.checkpoint import Checkpoint
from playground.checks import edits, runner
from playground.checks.context import last_question
from playground.checks.finding import Fix, FixRule, RawFinding
from playground.conversation import Conversation, Document, Message, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render

_FOR_REFUSALS = (edits.RENAME_ROLE, edits.JOIN_NEIGHBOURS, edits.MERGE_PARTS)


class Fixes:
    def __init__(self, prompt: Prompt, faults: list[RawFinding]) -> None:
        self._prompt = prompt
        self._present = {fault.code for fault in faults}
        self._tried: dict[Hashable, Fix | None] = {}

    def of(self, fault: RawFinding) -> Fix | None:
        if not fault.remedy:
            return None
        document = self._prompt.document
        bounds = _round(document.messages, fault.at) if isinstance(document, Conversation) else (0, 0)
        key = fault.code, fault.severity, fault.remedy.label, fault.tool, bounds
        if key not in self._tried:
            self._tried[key] = None
            with suppress(PlaygroundError):
                self._tried[key] = self._try(fault, fault.remedy, bounds)
        return self._tried[key]

    def _try(self, fault: RawFinding, remedy: FixRule, bounds: tuple[int, int]) -> Fix | None:
        document, checkpoint = self._prompt.document, self._prompt.checkpoint
        if isinstance(document, Conversation):
            trial = remedy.edit(_excerpt(document, fault, *bounds))
            fix = Fix(label=remedy.label, apply=partial(remedy.edit, document))
        elif fault.code != "spelt-control" and self._present & {"spelt-control", "unusual-ids"}:
            return None  # Encoding the text again would change more than the fault.
        else:
            text = remedy.edit(self._prompt.text)
            trial = RawPrompt(prompt=text if isinstance(document.prompt, str) else checkpoint.vocabulary.ids(text))
            fix = Fix(label=remedy.label, apply=lambda: trial)
        after = runner.faults(render(trial, checkpoint), {})
        return None if any(self._spoils(each, fault) for each in after) else fix

    def _spoils(self, after: RawFinding, before: RawFinding) -> bool:
        """A fix must clear its fault, and break the stream in no new way."""
        if (after.code, after.severity) == (before.code, before.severity):
            return True
        # Once a stream has turns at all, faults show that the grammar could not see before.
        revealed = "no-turns" in self._present and before.code != "no-turns"
        return after.code not in self._present and (after.severity == "error" or (after.symptom and not revealed))


def _round(messages: list[Message], at: int | None) -> tuple[int, int]:
    """From the user message at or before `at` to the next. Without `at`, the last round."""
    at = len(messages) - 1 if at is None else at
    end = next((index for index in range(at + 1, len(messages)) if messages[index].role == "user"), len(messages))
    return max(last_question(messages[:end]), 0), end


def _excerpt(conversation: Conversation, fault: RawFinding, start: int, end: int) -> Conversation:
    """The system message and one round, with the next question so that a finished turn stays finished."""
    messages, tools = conversation.messages, conversation.tools or []
    if fault.tool is not None:
        return conversation.replace(messages=[Message(role="user")], tools=[tools[fault.tool]])
    system = messages[:1] if start and messages[0].role in ("system", "developer") else []
    return conversation.replace(
        messages=[*system, *messages[start : end + 1]],
        tools=tools if fault.field == "tools" else None,
        add_generation_prompt=conversation.add_generation_prompt if end == len(messages) else None,
    )


def for_refusal(document: Document, checkpoint: Checkpoint) -> Fix | None:
    """The first remedy after which the template takes the conversation."""
    for remedy in _FOR_REFUSALS if isinstance(document, Conversation) else ():
        with suppress(PlaygroundError):
            if (edited := remedy.edit(document)) != document:
                render(edited, checkpoint)
                return Fix(label=remedy.label, apply=partial(remedy.edit, document))
    return None
