"""Mending one row: converting it, applying the fixes that keep its meaning, and checking what would be written."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks.columns import has_false_label
from playground.checks.context import is_large, last_question
from playground.checks.dataset import RowFacts, check_row, facts_of, unreadable
from playground.checks.finding import ConversationFix, Finding, Report, listed
from playground.checks.loading import Traits, dates_in_columns, why_unloadable
from playground.checks.registry import Code
from playground.checks.report import build_report, conversion_finding
from playground.conversation import SYSTEM_ROLES, Conversation, Document, Json, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.prompt.recover import to_conversation
from playground.prompt.training import labels_of, with_empty_thought
from playground.reading import Opened, Row
from playground.reading.codes import Change
from playground.training.columns import other_columns, own_columns
from playground.training.files import json_line

# The findings whose fixes change how a conversation is written, and not what anybody says in it
MENDABLE = (
    *(Code.NULL_PADDING, Code.FOREIGN_ANSWER, Code.TEMPLATE_ERROR, Code.UNKNOWN_ROLE, Code.FORMATTED_TWICE),
    *(Code.FOREIGN_THINKING, Code.THOUGHT_IN_CONTENT, Code.THOUGHT_WHILE_OFF, Code.LATE_SYSTEM, Code.NO_SYSTEM_ROLE),
    *(Code.LOST_TEXT, Code.JOINED_PARTS, Code.JOINED_MESSAGES, Code.TEXT_AFTER_CALL, Code.CANNOT_RUN),
    *(Code.RESULT_NAME, Code.RESULT_ORDER, Code.RESULT_AS_TURN, Code.LOST_SCHEMA, Code.MALFORMED_DECLARATION),
)
# Written labels take the place of the mask that TRL would make of the messages.
_ABOUT_TRLS_MASK = (Code.TRAINED_RESULT, Code.TRAINED_QUESTION, Code.IGNORED_WEIGHT)
_MOST_FIXES = 12  # For one row. Each mends all of its kind.
_KEEPS_THE_TURNS = {"other-format", "renders-differently"}


def is_unread_column(finding: Finding) -> bool:
    """Whether a finding is of a whole column that was not read, and not of a field inside one."""
    return finding.code == "unused-field" and "." not in (finding.field or "")


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    """What `fix` does to each row."""

    only: Collection[str] = ()  # The codes to mend. Other warnings then keep no row out.
    tokenize: bool = False
    empty_thought: bool = False  # Chat JSON cannot hold one, so this needs `tokenize`.
    max_length: int | None = None  # Where the trainer cuts rows. Those that lose by it are not written.

    def wants(self, finding: Finding) -> bool:
        """Whether a row may not be written with this finding."""
        if is_unread_column(finding):
            return False  # That column is written back as it is, where a field inside a message would be lost.
        # A cut that only the empty thought causes is a note, since other trainers add none. But this is for TRL.
        is_cut = finding.code == Code.TRUNCATED and bool(self.max_length) and not self.tokenize
        is_harmful = finding.severity == "warning" or is_cut
        return finding.severity == "error" or (is_harmful and finding.code in (self.only or [finding.code]))

    def may_mend(self, code: str) -> bool:
        """TRL ignores a message's `weight`, so the fix that sets it works only through labels."""
        return (code in MENDABLE or (code == Code.THOUGHTLESS_TURN and self.tokenize)) and code in (self.only or [code])


class MendedRow(NamedTuple):
    """A row as it would be written, and what is still wrong with it."""

    facts: RowFacts
    original: Json | str  # Its columns, or its text if that is not a JSON object
    own: Json | None = None  # The columns that a trainer reads. None if it cannot be read.
    other: Json | None = None
    changes: tuple[tuple[str, str], ...] = ()  # The code of each, and what was done


def mend_row(row: Row, checkpoint: Checkpoint, options: FixOptions) -> MendedRow:
    """Mend one row as far as its meaning allows. It raises if `options` cannot be honoured."""
    original = row.original()
    try:
        opened = row.open()
        if opened.reply or not opened.has_prompt:
            raise PlaygroundError(f"It is {opened.format}, and not a training row.")
        columns = original if isinstance(original, dict) else {}
        changes = [each for each in opened.conversions if each.code in get_args(Change)]
        losses = [each for each in opened.conversions if each not in changes]
        mender = _Mender(checkpoint, options, columns)
        mended, report = mender.mended(opened)
    except PlaygroundError as error:
        return MendedRow(unreadable(row, error), original)
    told = {each.message for each in report.findings}  # What is written back as it was is found again.
    lost = (conversion_finding(each) for each in losses if each.warning)
    findings = [*report.findings, *(each for each in lost if each.message not in told)]
    if options.tokenize and isinstance(mended.document, Conversation):
        findings = [each for each in findings if each.code not in _ABOUT_TRLS_MASK]
    facts = facts_of(row, mended.cut_at(options.max_length), replace(report, findings=findings))
    own = own_columns(mended, columns)
    added = [f"`{key}`" for key in own if key not in columns]
    written = f"with {listed(added)}" if added else "as transformers' chat JSON"
    said = [("converted", f"Read as {opened.format}, and written {written}.")] if added or not opened.own_shape else []
    said += [(each.code, each.message) for each in changes if each.warning] + mender.changes
    if options.tokenize and has_false_label(opened, row):
        raise PlaygroundError("KTO's rows cannot be tokenised: the completions with a false `label` would be trained.")
    if mender.had_empty_thought and options.tokenize:
        options = replace(options, empty_thought=True)
    elif mender.had_empty_thought:
        said.append(("lost-empty-thought", "Its empty thought was left out, since only `--tokenize` can keep one."))
    if options.tokenize and report.prompt is not None:
        own, more = _tokenized(report.prompt, mended, options)
        said += more
        facts = _with_final_length(facts, own, checkpoint, options) if options.empty_thought else facts
    other = other_columns(opened, columns)
    dated = {} if options.tokenize else dates_in_columns(mended)
    facts = facts._replace(traits=Traits(dated=dated, unloadable=why_unloadable(json_line(own | other))))
    return MendedRow(facts, original, own, other, tuple(dict(said).items()))


def _with_final_length(facts: RowFacts, tokenized: Json, checkpoint: Checkpoint, options: FixOptions) -> RowFacts:
    """The facts with the counts and the cut of the IDs that are written, which an empty thought has lengthened."""
    written = Row(number=facts.row.number, data=tokenized, collection="dataset")
    final = check_row(written, checkpoint, max_length=options.max_length).row
    cuts = [each for each in final.findings if each.code == Code.TRUNCATED]
    outdated = {Code.NO_EMPTY_THOUGHT, *(each.code for each in cuts)}
    findings = [*(each for each in facts.row.findings if each.code not in outdated), *cuts]
    general = [each for each in facts.row.general if each.code not in outdated]
    row = facts.row._replace(tokens=final.tokens, trained=final.trained, findings=findings, general=general)
    return facts._replace(row=row)


class _Mender:
    """Applies fixes to one row. Each state is written out and read again, so what is checked is what is written."""

    def __init__(self, checkpoint: Checkpoint, options: FixOptions, original: Json) -> None:
        self._checkpoint, self._options, self._original = checkpoint, options, original
        self.changes: list[tuple[str, str]] = []
        self.had_empty_thought = False  # Whether a large model's text lost its own by becoming messages

    def mended(self, opened: Opened) -> tuple[Opened, Report]:
        opened = self._reopened(self._as_messages(opened))
        for _ in range(_MOST_FIXES):
            report = self._report(opened, fixes=False)
            if not any(map(self._is_wanted, report.findings)) or not (fixed := self._with_a_fix(opened)):
                return opened, report
            opened = self._reopened(fixed)
        return opened, self._report(opened, fixes=False)

    def _is_wanted(self, finding: Finding) -> bool:
        return finding.severity != "note" and self._options.may_mend(finding.code)

    def _report(self, opened: Opened, *, fixes: bool) -> Report:
        opened = opened.cut_at(self._options.max_length)
        return build_report(opened.document, self._checkpoint, opened, (), fixes=fixes)

    def _reopened(self, opened: Opened) -> Opened:
        again = Row(number=1, data=own_columns(opened, self._original), collection="dataset").open()
        if _words(again.document) != _words(opened.document):
            raise PlaygroundError("Written as chat JSON, it would be read as something else.")
        return again

    def _with_a_fix(self, opened: Opened) -> Opened | None:
        sides = [opened, *([opened.rejected] if opened.rejected else [])]
        found = [each for side in sides for each in self._report(replace(side, rejected=None), fixes=True).findings]
        for finding in sorted(filter(self._is_wanted, found), key=lambda each: each.code not in MENDABLE[:2]):
            if finding.code == Code.LATE_SYSTEM and any(_instructs_after_an_answer(side.document) for side in sides):
                continue
            for rule in Code(finding.code).fixes:
                is_offered = finding.fix and rule.label == finding.fix.label
                if is_offered and isinstance(rule, ConversationFix) and (fixed := _edited(opened, rule)) != opened:
                    self.changes.append((finding.code, f"{finding.message} Fix: {rule.label}."))
                    return fixed
        return None

    def _as_messages(self, opened: Opened) -> Opened:
        """A text that was formatted beforehand becomes the messages that it holds, if they are all that it holds."""
        raw = opened.document
        if not (isinstance(raw, RawPrompt) and isinstance(raw.prompt, str) and self._checkpoint.template):
            return opened
        completion = raw.prompt[raw.completion_start or len(raw.prompt) :]
        if any(opener in completion for opener in syntax.TURN_OPENERS):
            return opened
        recovered = to_conversation(render(RawPrompt(prompt=raw.prompt.removesuffix(syntax.EOS)), self._checkpoint))
        rejected = opened.rejected and self._as_messages(opened.rejected)
        if {each.code for each in recovered.conversions} - _KEEPS_THE_TURNS or (
            rejected and rejected is opened.rejected
        ):
            return opened
        assert isinstance(recovered.document, Conversation)
        self.changes.append(("converted", "Its formatted text was turned into messages."))
        self.had_empty_thought = bool(is_large(self._checkpoint)) and f"model\n{syntax.EMPTY_THOUGHT}" in raw.prompt
        is_split = raw.completion_start is not None or opened.rejected is not None
        size = last_question(recovered.document.messages) + 1 if is_split else None
        return replace(opened, document=recovered.document, prompt_size=size, rejected=rejected)


def _instructs_after_an_answer(document: Document) -> bool:
    """Whether a system message follows an answer. Moved to the start, it could be one that the answer disobeys."""
    roles = [each.role for each in document.messages] if isinstance(document, Conversation) else []
    return "assistant" in roles and any(role in SYSTEM_ROLES for role in roles[roles.index("assistant") :])


def _words(document: Document) -> object:
    return [each.text for each in document.messages] if isinstance(document, Conversation) else document.prompt


def _edited(opened: Opened, rule: ConversationFix) -> Opened:
    """A prompt and its completions are edited apart, so that no word moves from the one to the other."""
    whole = opened.document
    if not isinstance(whole, Conversation):
        return opened
    if opened.prompt_size is None:
        return replace(opened, document=rule.edit(whole))
    prompt, completion = (
        rule.edit(whole.replace(messages=part)) if part else whole.replace(messages=[])
        for part in (whole.messages[: opened.prompt_size], whole.messages[opened.prompt_size :])
    )
    document = prompt.replace(messages=[*prompt.messages, *completion.messages])
    rejected = opened.rejected and _edited(opened.rejected, rule)
    return replace(opened, document=document, prompt_size=len(prompt.messages), rejected=rejected)


def _tokenized(prompt: Prompt, opened: Opened, options: FixOptions) -> tuple[Json, list[tuple[str, str]]]:
    document = opened.document
    if opened.rejected:
        raise PlaygroundError(
            "Preference pairs cannot be tokenised, or get an empty thought: their trainers take the sides as messages."
        )
    if isinstance(document, Conversation) and any(message.media for message in document.messages):
        raise PlaygroundError("Rows with media cannot be tokenised: the IDs would hold its place, and not the media.")
    if isinstance(document, RawPrompt) and document.labels is not None:
        if options.empty_thought and with_empty_thought(prompt) is not prompt:
            raise PlaygroundError("An empty thought cannot be added to rows that have labels. Give their messages.")
        return {"input_ids": document.prompt, "labels": document.labels}, []
    final = with_empty_thought(prompt) if options.empty_thought else prompt
    changes = [("tokenized", "Written as `input_ids` and `labels`.")]
    changes += [] if final is prompt else [("empty-thought", "The last turn starts with an empty thought.")]
    return {"input_ids": final.ids.tolist(), "labels": labels_of(final)}, changes
