"""One function for each command. Each takes the command's options as keywords, and returns its exit status."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from json import dumps
from pathlib import Path
from typing import Any

from playground import api, checks
from playground.chat.generation import Generation, Token
from playground.chat.turn import Turn
from playground.checkpoint import TOY_NOTICE, Checkpoint
from playground.checks.finding import SEVERITIES
from playground.cli import results
from playground.cli.terminal import show, show_json, tell
from playground.conversation import Conversation
from playground.conversation.saving import as_saved
from playground.engines import Progress
from playground.errors import PlaygroundError
from playground.reading import Kind, Opened, Row
from playground.reading.sources import open_prompt, open_reply, rows_of


def serve(file: Path | None = None, **options: Any) -> int:
    """Serve the page."""
    api.serve(file, **options)
    return 0


def render(file: Path, format: str, kind: Kind | None = None, row: int | None = None, **options: Any) -> int:
    """Print the exact tokens of a prompt."""
    prompt = api.render(_announced(open_prompt(file, kind, row, options.pop("columns", None))), **options)
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    if prompt.obstacles and any(part.url for message in messages for part in message.media):
        raise PlaygroundError(" ".join(prompt.obstacles))  # Its media is not in these IDs.
    for obstacle in prompt.obstacles:
        tell(f"warning: {obstacle}")
    notice = _toy_notice(prompt.checkpoint)
    if format == "text":
        show(prompt.text, end="")
    elif format == "ids":
        show_json(prompt.ids.tolist())
    elif format == "json":
        about = {"model": prompt.checkpoint.name, "template": prompt.checkpoint.template_label}
        show_json(about | notice | {"tokens": results.tokens_json(prompt)})
    else:
        show(results.tokens_text(prompt))
    return 0


def run(file: Path, json: bool, force: bool, kind: Kind | None = None, row: int | None = None, **options: Any) -> int:
    """Run the model, and print its reply."""
    with redirect_stdout(sys.stderr):  # What a tool prints is not a result.
        turn = api.turn(_announced(open_prompt(file, kind, row)), **options)
        notice = _toy_notice(turn.checkpoint)
        _tell_requirements(turn, force=force)
        _follow(turn, live=not json and sys.stderr.isatty())
    notices = list(dict.fromkeys(notice for each in turn.rounds for notice in each.notices))
    if json:
        rounds = [
            results.reply_json(reply) | {"prompt_ids": each.prompt.ids.tolist(), "ids": each.ids, "ending": each.ending}
            for each, reply in zip(turn.rounds, turn.replies, strict=True)
        ]
        whole = {"notices": notices, "rounds": rounds, "conversation": as_saved(turn.document)}
        show_json(rounds[-1] | notice | whole)
    else:
        show(results.reply_text(turn.replies[-1]))
    last, count = turn.rounds[-1], sum(len(each.tokens) for each in turn.rounds)
    for remark in filter(None, [*notices, turn.pause, f"{count:,} tokens, {last.why_it_ended}."]):
        tell(remark)
    if last.error:
        raise PlaygroundError(last.error)
    return 0


def parse(file: Path, in_thought: bool, json: bool, row: int | None = None) -> int:
    """Print a reply's thought, answer and calls, and what is worth knowing about it."""
    opened = _announced(open_reply(file, row))
    reply = opened.parsed_reply(in_thought=in_thought)
    remarks = [each.message for each in reply.notes]
    remarks += [each.message for each in checks.check_response(opened.reply, reply)] if opened.reply else []
    if json:
        show_json(results.reply_json(reply) | results.recorded_json(opened) | {"notes": remarks})
    else:
        show("\n".join(filter(None, [results.reply_text(reply), *(f"[note] {each}" for each in remarks)])))
    return 0


def check(file: Path, json: bool, all: bool, **options: Any) -> int:
    """Print the findings. The status is 1 if any is a warning or an error."""
    checked = api.check_source(file, **options)
    if checked.kind in ("dataset", "recording"):
        return _check_rows(checked, json=json, every=all)
    row = next(checked.rows)
    findings = sorted([*row.findings, *row.general], key=lambda each: SEVERITIES.index(each.severity))
    if json:
        show_json({"kind": checked.kind, "findings": [results.finding_json(each) for each in findings]})
    else:
        show("\n".join(map(results.finding_text, findings)) or "No findings.")
    return 1 if any(each.severity != "note" for each in findings) else 0


def fix(file: Path, output: Path, **options: Any) -> int:
    """Write a dataset back mended, and print what was changed. The status is 1 if any row could not be."""
    report = api.fix(file, output, **options)
    show(str(report))
    return 1 if report.unmended.rows else 0


def diff(file: Path, other: Path | None = None, row: int | None = None, **options: Any) -> int:
    """Print how two prompts differ. The status is 1 if they do."""
    comparison = api.diff(_announced_rows(file), _announced_rows(other) if other else None, row=row, **options)
    _toy_notice(comparison.left.checkpoint)
    show(checks.as_text(comparison))
    return 0 if comparison.same else 1


def _check_rows(checked: api.CheckedSource, *, json: bool, every: bool) -> int:
    summary, separator, listened_to = checks.Summary(), "", True
    if json:
        show(f'{{"kind": "{checked.kind}", "findings": [', end="")
    for row in checked.rows:
        summary.add(row)
        if json and (findings := [*row.general, *row.findings]):
            lines = [dumps({"row": each.row} | results.finding_json(each)) for each in findings]
            listened_to &= show(separator + "\n,".join(lines))
            separator = ","
        elif every and row.findings:
            listened_to &= show("\n".join(f"row {row.number}: {results.finding_text(each)}" for each in row.findings))
        if not (summary.passed or listened_to):
            break
    show(f'], "summary": {dumps(results.summary_json(summary))}}}' if json else str(summary))
    return 0 if summary.passed else 1


def _announced(opened: Opened) -> Opened:
    """Say on stderr what opening changed."""
    for conversion in opened.conversions:
        tell(f"{'warning' if conversion.warning else 'note'}: {conversion.message}")
    return opened


def _announced_rows(file: Path) -> Iterator[Row]:
    """A file's rows, opened. What opening changed is said once for each kind of change."""
    told: set[str] = set()
    for row in rows_of(file):
        opened = row.open()
        _announced(replace(opened, conversions=[each for each in opened.conversions if each.code not in told]))
        told.update(each.code for each in opened.conversions)
        yield replace(row, opened=opened)


def _toy_notice(checkpoint: Checkpoint) -> dict[str, str]:
    """Say so if this is the pocket model, and return the same for JSON output."""
    if not checkpoint.is_toy:
        return {}
    tell(f"note: {TOY_NOTICE}")
    return {"notice": TOY_NOTICE}


def _tell_requirements(turn: Turn, *, force: bool) -> None:
    requirements = turn.engine.requirements()
    if requirements.shortage and not force:
        raise PlaygroundError(f"{requirements.shortage} With --force it is tried anyway.")
    if (size := requirements.download_bytes) != 0:
        amount = f"{size / 1e9:.2f} GB" if size else "the Hub does not tell the size"
        tell(f"Downloading the weights of {turn.checkpoint.name} ({amount}).")


def _follow(turn: Turn, *, live: bool) -> None:
    """Run the turn. If `live`, the raw tokens are shown as they come."""
    for event in turn:
        if isinstance(event, Progress):
            if event.total and sys.stderr.isatty():
                print(f"\r{event.stage} {event.done / event.total:.0%}\x1b[K\r", end="", file=sys.stderr)
        elif live and isinstance(event, Generation):
            print("\x1b[K" if len(turn.rounds) == 1 else "\n", end="", file=sys.stderr)
        elif live and isinstance(event, Token):
            tell(event.text, end="")
    if live:
        tell("\n")
