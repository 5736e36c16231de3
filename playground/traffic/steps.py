"""Checking the steps of a recording: each by itself, against the server, and against the step that it continues."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import CheckedRow, Finding, compatibility
from playground.checks.counts import check_count
from playground.checks.finding import by_severity
from playground.checks.registry import Code, RawFinding
from playground.checks.repeats import call_text
from playground.checks.replies import read_recorded
from playground.checks.report import as_finding, build_report, capped
from playground.checks.rows import preview_of
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.reading import Opened, RecordedReply, Row
from playground.traffic import history, replay
from playground.traffic.growth import check_growth, context_shares
from playground.traffic.metadata import Metadata
from playground.traffic.outline import Outline, outline, predecessor
from playground.traffic.rendering import check_rendering

_REMEMBERED_STEPS, _REMEMBERED_TOKENS = 200, 4_000_000  # Among which the one that a request continues is looked for
_SHOWN_CHARACTERS, _SHOWN_CALLS = 300, 8
_NEED_THE_SETTINGS = (Code.CACHE_LOST, Code.CHANGED_HISTORY)  # A log of messages alone does not give the real prompt.
# Notes that every step of an API would have
_ROUTINE = ("taken-for", "nested-switch", "string-arguments", "openai-media", "flat-tool", "schema-key")


class Details(NamedTuple):
    """What the list shows of a step beside its row. Texts are cut short: the whole is there when it is opened."""

    time: str | None = None
    first_byte_seconds: float | None = None
    seconds: float | None = None
    prompt_tokens: int | None = None  # As the server counted them
    reply_tokens: int | None = None
    thought: str | None = None
    answer: str = ""
    calls: tuple[str, ...] = ()
    finish_reason: str | None = None
    context: tuple[tuple[str, int], ...] = ()  # What the prompt's tokens are spent on, the most first


class CheckedStep(NamedTuple):
    """A row of the one list, with what only a step has."""

    row: CheckedRow
    details: Details = Details()


def unchecked_step(number: int, reason: str) -> CheckedStep:
    """A step that is listed only with why it was not checked."""
    return _failed(number, RawFinding(Code.UNCHECKED_STEP, f"This step was not checked. {reason}"))


def _failed(number: int, finding: RawFinding) -> CheckedStep:
    return CheckedStep(CheckedRow(number, [replace(as_finding(finding), row=number)], None))


def is_recorded(row: Row) -> bool:
    """Whether the recorder wrote this row, which makes even a file of one line a recording."""
    return Metadata.of(row.text).seconds is not None


def check_steps(rows: Iterable[Row], checkpoint: Checkpoint) -> Iterator[CheckedRow]:
    """Check each step of a recording as it is read."""
    checker = StepChecker(checkpoint)
    return (checker.check(row).row for row in rows)


class StepChecker:
    """Checks steps in the order in which they ended, and remembers the latest."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._earlier: deque[Outline] = deque(maxlen=_REMEMBERED_STEPS)
        self._last = Metadata()
        self._conversations = 0
        self._told: set[str] = set()

    def check(self, row: Row) -> CheckedStep:
        """The next step's findings. One about the checkpoint itself comes once, as `general`."""
        try:
            opened = row.open()
        except PlaygroundError as error:
            return _failed(row.number, RawFinding(Code.UNREADABLE_ROW, f"This row cannot be read. {error}"))
        metadata, checkpoint = Metadata.of(row.text), self._checkpoint
        kept = [each for each in opened.conversions if each.warning or each.code not in _ROUTINE]
        if metadata.interrupted_by:  # That has its own finding, which says who did it.
            kept = [each for each in kept if each.code != "unfinished-stream"]
        opened = replace(opened, conversions=kept)
        report = build_report(opened.document, checkpoint, opened, (), fixes=False)
        prompt = report.prompt if opened.has_prompt else None
        theirs = _server_prompt(metadata, prompt) if prompt else None
        reply = read_recorded(opened.reply, checkpoint, theirs or prompt)[1] if opened.reply else None
        found, group = list(_check_response(opened, metadata)), ""
        context = context_shares(prompt) if prompt else ()
        if prompt:
            found += check_rendering(prompt, theirs, metadata)
            found += () if metadata.other_model else check_count(prompt, theirs, opened)
            if isinstance(opened.document, Conversation):
                ids = (theirs or prompt).ids
                recorded = opened.reply or RecordedReply()
                step = outline(row.number, opened.document, recorded, reply, ids, from_server=theirs is not None)
                step = replace(step, model=str(opened.request.get("model", "")))
                if not metadata.overlaps(self._last):  # Such a request cannot come from a client that waits.
                    found += history.check_repeated_request(step, self._earlier)
                self._last = metadata
                before = predecessor(step, self._earlier)
                group = self._remember(step, before)
                changes = history.check_history(before, step, checkpoint) if before else ()
                # Of messages that were logged without their request, the prompt's start is not known.
                found += [each for each in changes if opened.request or each.code not in _NEED_THE_SETTINGS]
                found += check_growth(len(before.ids) if before else 0, len(ids), context, opened, checkpoint)
        # These were checked above, with what the recording knows of the server.
        is_logged = theirs is not None and theirs.text == opened.logged_prompt
        replaced = (Code.SERVER_COUNT, Code.OTHER_PROMPT) if is_logged else (Code.SERVER_COUNT,)
        own = [each for each in report.findings if each.code not in replaced]
        findings = by_severity([*own, *(as_finding(raw, count) for raw, count in capped(found))])
        checked = CheckedRow(
            row.number,
            [replace(each, row=row.number) for each in findings],
            len(prompt) if prompt else None,
            preview=preview_of(opened.document),
            group=group,
            general=self._general(templated=isinstance(opened.document, Conversation)),
        )
        return CheckedStep(checked, _details(opened, reply, metadata)._replace(context=context))

    def _remember(self, step: Outline, before: Outline | None) -> str:
        self._conversations += before is None
        group = before.group if before else f"Conversation {self._conversations}"
        self._earlier.append(replace(step, group=group))
        while sum(len(each.ids) for each in self._earlier) > _REMEMBERED_TOKENS:
            self._earlier.popleft()
        return group

    def _general(self, *, templated: bool) -> list[Finding]:
        found = compatibility.check_checkpoint(self._checkpoint, templated=templated)
        new = [each for each in found if each.code not in self._told]
        self._told.update(each.code for each in new)
        return [as_finding(each) for each in new]


def _check_response(opened: Opened, metadata: Metadata) -> Iterator[RawFinding]:
    if metadata.seconds is not None and not opened.has_prompt:  # Only in a log may a reply stand alone.
        yield RawFinding(Code.UNREADABLE_ROW, "The request is not a JSON object with a prompt, so it was not checked.")
    if metadata.interrupted_by:
        who = {"client": "The client hung up", "server": "The server broke the connection"}[metadata.interrupted_by]
        # Many clients hang up as soon as they have read the last event, which loses nothing.
        if not (opened.reply and opened.reply.finish_reason):
            has_begun = metadata.first_byte_seconds is not None
            detail = f"{who} before the reply {'was complete' if has_begun else 'began, as at a timeout'}."
            yield RawFinding(Code.INTERRUPTED, detail, mild=has_begun and metadata.interrupted_by == "client")


def _server_prompt(metadata: Metadata, prompt: Prompt) -> Prompt | None:
    try:
        return replay.server_prompt(metadata, prompt)
    except PlaygroundError as error:  # It was recorded with another vocabulary.
        metadata.caveats = [str(error)]
        return None


def _details(opened: Opened, reply: syntax.Reply | None, metadata: Metadata) -> Details:
    timed = Details(time=metadata.time, first_byte_seconds=metadata.first_byte_seconds, seconds=metadata.seconds)
    if not (opened.reply and reply):
        return timed
    return timed._replace(
        prompt_tokens=opened.reply.usage.prompt_tokens,
        reply_tokens=opened.reply.usage.completion_tokens,
        thought=reply.thought and _cut(reply.thought),
        answer=_cut(reply.content),
        calls=tuple(_cut(call_text(call)) for call in reply.tool_calls[:_SHOWN_CALLS]),
        finish_reason=opened.reply.finish_reason,
    )


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 1]}…"
