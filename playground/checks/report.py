"""From faults to the findings that a person reads."""

from collections import Counter
from collections.abc import Iterable

from playground.checkpoint import Checkpoint, TemplateError
from playground.checks import compatibility, fixing, runner
from playground.checks.finding import SEVERITIES, Finding, Fix, RawFinding, Report
from playground.conversation import Conversation, Document
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.reading import Opened

_PER_KIND = 3


def check(document: Document, checkpoint: Checkpoint, *, opened: Opened | None = None) -> Report:
    """`opened` adds what opening the file converted, and checks its request."""
    standing = compatibility.of_checkpoint(checkpoint, templated=isinstance(document, Conversation))
    return report(document, checkpoint, opened, standing, fixes=True)


def report(
    document: Document, checkpoint: Checkpoint, opened: Opened | None, standing: Iterable[RawFinding], *, fixes: bool
) -> Report:
    conversions = opened.conversions if opened else ()
    others = [
        *(RawFinding(each.code, "warning" if each.warning else "note", each.message) for each in conversions),
        *standing,
    ]
    try:
        prompt = render(document, checkpoint, keep=fixes)
    except PlaygroundError as error:
        refused = isinstance(error, TemplateError)
        finding = Finding(
            code="template-error" if refused else "cannot-render",
            severity="error",
            message=f"There is no prompt. {error}",
            fix=fixing.for_refusal(document, checkpoint) if fixes and refused else None,
        )
        return Report(prompt=None, findings=[finding, *(_finding(*each) for each in _capped(others))])
    found = runner.faults(prompt, opened.request if opened else {})
    offered = fixing.Fixes(prompt, found)
    findings = [
        _finding(fault, count, prompt, offered.of(fault) if fixes else None)
        for fault, count in _capped([*runner.without_symptoms(found, prompt), *others])
    ]
    return Report(prompt=prompt, findings=findings)


def _capped(faults: list[RawFinding]) -> list[tuple[RawFinding, int]]:
    """The first few of each kind, each with how many it stands for."""
    if not faults:
        return []
    totals = Counter((fault.code, fault.severity) for fault in faults)
    shown: Counter[tuple[str, str]] = Counter()
    kept = []
    for fault in faults:
        kind = fault.code, fault.severity
        if (before := shown[kind]) < _PER_KIND:
            shown[kind] += 1
            kept.append((fault, totals[kind] - before if shown[kind] == _PER_KIND else 1))
    return sorted(kept, key=lambda each: SEVERITIES.index(each[0].severity))


def _finding(fault: RawFinding, count: int, prompt: Prompt | None = None, fix: Fix | None = None) -> Finding:
    return Finding(
        code=fault.code,
        severity=fault.severity,
        message=fault.message + (f" And {count - 1:,} more of this kind." if count > 1 else ""),
        tokens=prompt.span(*fault.span) if prompt and fault.span else None,
        message_index=fault.at,
        field=fault.field,
        fix=fix,
        count=count,
    )
