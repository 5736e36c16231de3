"""From what the checks yield to the findings that a person reads."""

from collections import Counter
from collections.abc import Iterable, Iterator

from playground.checkpoint import Checkpoint, TemplateError
from playground.checks import compatibility, fixing, runner
from playground.checks.finding import SEVERITIES, Finding, Fix, Report
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Document
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.reading import Opened

_PER_KIND = 3


def check(document: Document, checkpoint: Checkpoint, *, opened: Opened | None = None) -> Report:
    """Render a document and find what is wrong with it. `opened` adds its file's conversions and its request."""
    extra = compatibility.check_checkpoint(checkpoint, templated=isinstance(document, Conversation))
    return build_report(document, checkpoint, opened, extra, fixes=True)


def build_report(
    document: Document, checkpoint: Checkpoint, opened: Opened | None, extra: Iterable[RawFinding], *, fixes: bool
) -> Report:
    """`check`, with `extra` findings from outside the document. Without `fixes`, none is tried and nothing cached."""
    prompt: Prompt | None = None
    try:
        prompt = render(document, checkpoint, keep=fixes)
    except PlaygroundError as error:
        code = Code.TEMPLATE_ERROR if isinstance(error, TemplateError) else Code.CANNOT_RENDER
        fix = fixing.fix_for_refusal(code, document, checkpoint) if fixes else None
        findings = [as_finding(RawFinding(code, f"There is no prompt. {error}"), fix=fix)]
    else:
        found = runner.run_checks(prompt)
        found += compatibility.check_request(opened.request if opened else {}, prompt)
        trials = fixing.FixTrials(prompt, found)
        findings = [
            as_finding(raw, count, prompt, trials.fix_for(raw) if fixes else None)
            for raw, count in _capped(runner.without_symptoms(found, prompt))
        ]
    for each in opened.conversions if opened else ():
        findings.append(Finding(code=each.code, severity="warning" if each.warning else "note", message=each.message))
    findings += [as_finding(raw, count) for raw, count in _capped(list(extra))]
    return Report(prompt=prompt, findings=sorted(findings, key=lambda each: SEVERITIES.index(each.severity)))


def _capped(findings: list[RawFinding]) -> Iterator[tuple[RawFinding, int]]:
    """The first few of each kind, each with how many it stands for."""
    if not findings:
        return
    totals = Counter((finding.code, finding.severity) for finding in findings)
    shown: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        kind = finding.code, finding.severity
        if (before := shown[kind]) < _PER_KIND:
            shown[kind] += 1
            yield finding, totals[kind] - before if shown[kind] == _PER_KIND else 1


def as_finding(raw: RawFinding, count: int = 1, prompt: Prompt | None = None, fix: Fix | None = None) -> Finding:
    """The public form of what a check yielded. It stands for `count` of its kind, and points at tokens of `prompt`."""
    return Finding(
        code=raw.code.value,
        severity=raw.severity,
        message=raw.message + (f" And {count - 1:,} more of this kind." if count > 1 else ""),
        tokens=prompt.span(*raw.span) if prompt and raw.span else None,
        message_index=raw.message_index,
        field=raw.field,
        fix=fix,
        count=count,
    )
