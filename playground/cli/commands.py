"""One function for each command. Each takes the command's options as keywords, and returns its exit status."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from json import dumps
from pathlib import Path
from typing import Any

from playground import api, checks, results
from playground.cli import running
from playground.cli.notices import tell_conversions, toy_notice
from playground.cli.terminal import show, show_json, tell
from playground.reading import Kind, Opened, Row
from playground.reading.sources import open_prompt, open_reply, rows_of
from playground.ui import serving

_RECENT_NOTES = 50  # `check --all` does not repeat one of so many.


def serve(file: Path | None = None, **options: Any) -> int:
    """Serve the page."""
    serving.serve(file, **options)
    return 0


def render(file: Path, format: str, kind: Kind | None = None, row: int | None = None, **options: Any) -> int:
    """Print the exact tokens of a prompt."""
    prompt = api.render(_announced(open_prompt(file, kind, row, options.pop("columns", None))), **options)
    for warning in results.warnings_of(prompt):
        tell(f"warning: {warning}")
    toy_notice(prompt.checkpoint)
    if format == "text":
        show(prompt.text, end="")
    elif format == "ids":
        show_json(prompt.ids.tolist())
    elif format == "json":
        show_json(results.prompt_json(prompt))
    else:
        show(results.tokens_text(prompt))
    return 0


def run(file: Path, json: bool, force: bool, **options: Any) -> int:
    """Run the model on every row, and print its replies. The status is 1 if an expectation fails."""
    with redirect_stdout(sys.stderr):  # What the file of tools prints is not a result.
        experiment = api.experiment(file, **options)
    return running.run(experiment, json=json, force=force)


def why(file: Path, json: bool, force: bool, kind: Kind | None = None, row: int | None = None, **options: Any) -> int:
    """Print the parts of the prompt that the last model message rests on."""
    return running.explain(api.explanation(_announced(open_prompt(file, kind, row)), **options), json=json, force=force)


def parse(file: Path, in_thought: bool, json: bool, row: int | None = None) -> int:
    """Print a reply's thought, answer and calls, and what is worth knowing about it."""
    opened = _announced(open_reply(file, row))
    reply = opened.parsed_reply(in_thought=in_thought)
    if json:
        show_json(results.parsed_json(opened, reply))
    else:
        notes = [f"[{severity}] {message}" for severity, message in results.reply_notes(opened, reply)]
        show("\n".join(filter(None, [results.reply_text(reply), *notes])))
    return 0


def check(file: Path, json: bool, all: bool, **options: Any) -> int:
    """Print the findings. The status is 1 if any is a warning or an error."""
    checked = api.check_source(file, **options)
    if checked.has_many_rows:
        return _check_rows(checked, json=json, every=all)
    findings = results.findings_of(next(checked.rows))
    if json:
        show_json({"kind": checked.kind, "findings": [results.finding_json(each) for each in findings]})
    else:
        show("\n".join(map(str, findings)) or "No findings.")
    return 1 if any(each.severity != "note" for each in findings) else 0


def fix(file: Path, output: Path, **options: Any) -> int:
    """Write a dataset back mended, and print what was changed. The status is 1 if any row could not be."""
    report = api.fix(file, output, **options)
    show(str(report))
    return 0 if report.passed else 1


def diff(file: Path, other: Path | None = None, row: int | None = None, **options: Any) -> int:
    """Print how two prompts differ. The status is 1 if they do."""
    other_row = options.get("other_row")
    right = _announced_rows(other or file, other_row or row) if other or other_row is not None else None
    comparison = api.diff(_announced_rows(file, row), right, row=row, **options)
    toy_notice(comparison.left.checkpoint)
    show(checks.as_text(comparison))
    return 0 if comparison.same else 1


def _check_rows(checked: api.CheckedSource, *, json: bool, every: bool) -> int:
    summary, separator, listened_to = checks.Summary(), "", True
    notes: deque[str] = deque(maxlen=_RECENT_NOTES)
    if json:
        show(f'{{"kind": "{checked.kind}", "findings": [', end="")
    for row in checked.rows:
        summary.add(row)
        if json and (lines := list(map(dumps, results.row_json(row)))):
            listened_to &= show(separator + "\n,".join(lines))
            separator = ","
        elif every and (news := [each for each in row.findings if str(each) not in notes]):
            notes.extend(str(each) for each in news if each.severity == "note")
            listened_to &= show("\n".join(f"row {row.number}: {each}" for each in news))
        if not (summary.passed or listened_to):
            break
    show(f'], "summary": {dumps(results.summary_json(summary))}}}' if json else str(summary))
    return 0 if summary.passed else 1


def _announced(opened: Opened) -> Opened:
    """Say on stderr what opening changed, and return the input with nothing left to say."""
    tell_conversions(opened.conversions)
    return replace(opened, conversions=())


def _announced_rows(file: Path, wanted: int | None) -> Iterator[Row]:
    """A file's rows, opened unless another is `wanted`. What opening changed is said once for each kind of change."""
    told: set[str] = set()
    for row in rows_of(file):
        if row.collection and wanted not in (None, row.number):
            yield row
            continue
        opened = row.open()
        new = [each for each in opened.conversions if each.code not in told]
        told.update(each.code for each in new)
        yield replace(row, opened=_announced(replace(opened, conversions=new)))
