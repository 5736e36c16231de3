"""Which fixes are safe to offer. Templates differ, so each is first tried on the round that has the finding."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial

from playground.checkpoint import Checkpoint
from playground.checks import runner
from playground.checks.context import last_question
from playground.checks.finding import ConversationFix, Fix, FixRule, TextFix
from playground.checks.registry import Code, RawFinding
from playground.conversation import SYSTEM_ROLES, Conversation, Document, Message, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render


class FixTrials:
    """Tries the registered fixes on the findings of one prompt, once for each kind of finding in a round."""

    def __init__(self, prompt: Prompt, findings: list[RawFinding]) -> None:
        self._prompt = prompt
        self._present = {finding.code for finding in findings}
        self._tried: dict[Hashable, Fix | None] = {}

    def fix_for(self, finding: RawFinding) -> Fix | None:
        """The first of its code's fixes that clears it and breaks the stream in no new way."""
        if not (finding.fixable and finding.code.fixes):
            return None
        document = self._prompt.document
        bounds = _round(document.messages, finding.message_index) if isinstance(document, Conversation) else (0, 0)
        key = finding.code, finding.severity, finding.tool_index, bounds
        if key not in self._tried:
            self._tried[key] = None
            with suppress(PlaygroundError):
                self._tried[key] = next(filter(None, (self._try(finding, f, bounds) for f in finding.code.fixes)), None)
        return self._tried[key]

    def _try(self, finding: RawFinding, rule: FixRule, bounds: tuple[int, int]) -> Fix | None:
        document, checkpoint = self._prompt.document, self._prompt.checkpoint
        trial: Document
        if isinstance(document, Conversation) and isinstance(rule, ConversationFix):
            excerpt = _excerpt(document, finding, *bounds)
            if (trial := rule.edit(excerpt)) == excerpt:
                return None
            fix = Fix(label=rule.label, apply=partial(rule.edit, document))
        elif isinstance(document, RawPrompt) and isinstance(rule, TextFix) and not document.is_labelled:
            if finding.code is not Code.SPELT_CONTROL and self._present & {Code.SPELT_CONTROL, Code.UNUSUAL_IDS}:
                return None  # Encoding the text again would change more than the finding.
            text = rule.edit(self._prompt)
            trial = RawPrompt(prompt=text if isinstance(document.prompt, str) else checkpoint.vocabulary.ids(text))
            fix = Fix(label=rule.label, apply=lambda: trial)
        else:
            return None
        after = runner.run_checks(render(trial, checkpoint))
        return None if any(self._spoils(each, finding) for each in after) else fix

    def _spoils(self, after: RawFinding, before: RawFinding) -> bool:
        if (after.code, after.severity) == (before.code, before.severity):
            return True
        # Once a stream has turns at all, problems show that the grammar could not see before.
        revealed = Code.NO_TURNS in self._present and before.code is not Code.NO_TURNS
        return after.code not in self._present and (after.severity == "error" or (after.symptom and not revealed))


def _round(messages: list[Message], index: int | None) -> tuple[int, int]:
    """From the user message at or before `index` to the next. Without `index`, the last round."""
    index = len(messages) - 1 if index is None else index
    end = next((each for each in range(index + 1, len(messages)) if messages[each].role == "user"), len(messages))
    return max(last_question(messages[:end]), 0), end


def _excerpt(conversation: Conversation, finding: RawFinding, start: int, end: int) -> Conversation:
    """The system message and one round, with the next question so that a finished turn stays finished."""
    messages, tools = conversation.messages, conversation.tools or []
    if finding.tool_index is not None:
        return conversation.replace(messages=[Message(role="user")], tools=[tools[finding.tool_index]])
    system = messages[:1] if start and messages[0].role in SYSTEM_ROLES else []
    return conversation.replace(
        messages=[*system, *messages[start : end + 1]],
        tools=tools if finding.field == "tools" else None,
        add_generation_prompt=conversation.add_generation_prompt if end == len(messages) else None,
    )


def fix_for_refusal(code: Code, document: Document, checkpoint: Checkpoint) -> Fix | None:
    """The first of the code's fixes after which the template takes the conversation."""
    for rule in code.fixes:
        if isinstance(document, Conversation) and isinstance(rule, ConversationFix):
            with suppress(PlaygroundError):
                if (edited := rule.edit(document)) != document:
                    render(edited, checkpoint)
                    return Fix(label=rule.label, apply=partial(rule.edit, document))
    return None
