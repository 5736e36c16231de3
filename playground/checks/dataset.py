"""Checking every row of a file, in flat memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from playground.checkpoint import Checkpoint
from playground.checks import compatibility
from playground.checks.registry import Code, RawFinding
from playground.checks.report import as_finding, build_report
from playground.checks.rows import CheckedRow, preview_of
from playground.conversation import Conversation, Message
from playground.errors import PlaygroundError
from playground.reading import Row


def check_rows(rows: Iterable[Row], checkpoint: Checkpoint, *, fixes: bool = False) -> Iterator[CheckedRow]:
    """Check each row as it is read. A finding about the checkpoint comes once, with the first row that it concerns."""
    told: set[str] = set()
    answered = 0  # How many more rows have ended with the model than with somebody else
    for row in rows:
        try:
            opened = row.open()
        except PlaygroundError as error:
            unreadable = as_finding(RawFinding(Code.UNREADABLE_ROW, f"This row cannot be read. {error}"))
            yield CheckedRow(row.number, [replace(unreadable, row=row.number)], None)
            continue
        general = compatibility.check_checkpoint(checkpoint, templated=isinstance(opened.document, Conversation))
        extra = [finding for finding in general if finding.code not in told]
        told.update(finding.code for finding in extra)
        if isinstance(opened.document, Conversation) and (messages := opened.document.messages):
            extra += _for_training(messages, expects_answer=answered > 0)
            answered += 1 if messages[-1].role == "assistant" else -1
        report = build_report(opened.document, checkpoint, opened, extra, fixes=fixes)
        findings = [replace(finding, row=row.number) for finding in report.findings]
        yield CheckedRow(
            row.number,
            findings,
            None if report.prompt is None else len(report.prompt),
            preview=preview_of(opened.document),
        )


def _for_training(messages: list[Message], *, expects_answer: bool) -> Iterator[RawFinding]:
    """A file of prompts alone is as good as a file of answers, so a row is held to what the others do."""
    if expects_answer and messages[-1].role != "assistant":
        detail = "This row does not end with the model, unlike most before it. Its last message teaches nothing."
        yield RawFinding(Code.NO_ANSWER, detail, message_index=len(messages) - 1)
    for index, message in enumerate(messages):
        followed = index + 1 < len(messages) and messages[index + 1].role == "assistant"
        if message.role == "assistant" and not (followed or message.text.strip() or message.tool_calls):
            detail = f"The answer in message {index + 1} is empty. It teaches the model to stop without a word."
            yield RawFinding(Code.EMPTY_ANSWER, detail, message_index=index)
