"""From what the checks yield to the findings that a person reads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from playground.checkpoint import Checkpoint, TemplateError
from playground.checks import compatibility, fixing, replies, requests, runner, templates, training
from playground.checks.finding import Finding, Fix, Report, Severity, by_severity
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Document, RawPrompt
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render
from playground.reading import Conversion, Opened
from playground.syntax import Format

_PER_KIND = 3
_BAD_ANSWERS = {
    *(Code.INVALID_CALL, Code.UNDECLARED_TOOL, Code.EMPTY_ANSWER, Code.FOREIGN_ANSWER),
    *(Code.LOOP, Code.THOUGHTLESS_TURN),
}
_SAID_ONCE = {Code.RESULT_AS_STRING}  # It holds for most results or for none.


def check(document: Document, checkpoint: Checkpoint, *, opened: Opened | None = None) -> Report:
    """Render a document and find what is wrong with it. `opened` adds its conversions, request and reply."""
    extra = compatibility.check_checkpoint(checkpoint, templated=isinstance(document, Conversation))
    return build_report(document, checkpoint, opened, extra, fixes=True)


def lasting_warnings(opened: Opened, checkpoint: Checkpoint) -> list[Conversion]:
    """The warnings that an editor must keep from opening, because it holds only the document and the request.

    They are those on being a request or a reply, besides the conversions' own.
    """
    kept = [each for each in opened.conversions if each.warning]
    if opened.kind in ("conversation", "prompt", "tools"):
        return kept
    logged = {"logged_prompt": opened.logged_prompt, "logged_text": opened.logged_text}
    held = Opened(document=opened.document, conversions=kept, request=opened.request, **logged)
    found_again = {each.message for each in check(opened.document, checkpoint, opened=held).findings}
    return kept + [
        Conversion(
            code=each.code,
            message=each.message,
            warning=True,
            subjects=() if each.message_index is None else (("message", each.message_index),),
            of_request=not opened.reply,
        )
        for each in check(opened.document, checkpoint, opened=opened).findings
        if each.severity != "note" and each.message not in found_again
    ]


def request_codes(opened: Opened, checkpoint: Checkpoint) -> set[str]:
    """The codes that an editor's document gets as a request: as it stands, or without the reply that ends it."""
    documents = [document := opened.document]
    if isinstance(document, Conversation) and document.messages[1:] and document.messages[-1].role == "assistant":
        documents.append(document.replace(messages=document.messages[:-1]))
    sent = (replace(opened, document=each, kind="request", conversions=()) for each in documents)
    return {finding.code for each in sent for finding in check(each.document, checkpoint, opened=each).findings}


def build_report(
    document: Document, checkpoint: Checkpoint, opened: Opened | None, extra: Iterable[RawFinding], *, fixes: bool
) -> Report:
    """`check`, with `extra` findings from outside the document. Without `fixes`, none is tried and nothing cached."""
    findings: list[Finding]
    opened, extra = opened or Opened(document=document), list(extra)
    if opened.template is not None:
        prompt, findings, extra = None, [], list(templates.check_template(opened.template, checkpoint))
    elif opened.has_prompt:
        prompt, findings = _check_prompt(document, checkpoint, opened, fixes=fixes)
    else:
        # A reply's document is only there to be shown, so nothing is said about its messages.
        prompt, findings, extra = None, [], [each for each in extra if each.message_index is None]
    rejected = None
    if opened.rejected and prompt is not None:
        rejected, more = _check_rejected(opened.rejected, prompt, findings, opened.request)
        findings += more
    extra += replies.check_reply(opened, checkpoint, prompt)
    findings = _with_conversions(findings, opened, checkpoint)
    findings += [as_finding(raw, count) for raw, count in capped(extra)]
    return Report(prompt=prompt, findings=by_severity(findings), rejected=rejected)


def _check_prompt(
    document: Document, checkpoint: Checkpoint, opened: Opened, *, fixes: bool
) -> tuple[Prompt | None, list[Finding]]:
    try:
        prompt = render(document, checkpoint, keep=fixes)
    except PlaygroundError as error:
        code = Code.TEMPLATE_ERROR if isinstance(error, TemplateError) else Code.CANNOT_RENDER
        fix = fixing.fix_for_refusal(code, document, checkpoint) if fixes else None
        findings = [as_finding(RawFinding(code, f"There is no prompt. {error}"), fix=fix)]
        if isinstance(document, Conversation):
            for each in training.check_null_padding(document, checkpoint, None):
                findings = [as_finding(each, fix=fixing.fix_for_refusal(each.code, document, checkpoint)), *findings]
        return None, findings
    found = [*runner.run_checks(prompt), *requests.check_request(opened, prompt)]
    is_trained = opened.is_training_row or (isinstance(document, RawPrompt) and document.is_labelled)
    if is_trained and all(each.code is not Code.OTHER_TOKENIZER for each in found):
        found += training.check_training_row(prompt, opened.prompt_size)
    if opened.kind in ("request", "exchange"):
        found = [requests.sent_without_results(e) if e.code is Code.WAITING_CALL else e for e in found]
    # A server takes a result in no other form than a string. In the editor, a request is known by its settings.
    if opened.kind in ("request", "exchange") or "model" in opened.request:
        found = [each for each in found if each.code is not Code.RESULT_AS_STRING]
        # A training row may name a model too, but it asks for no reply, and no server sets its switch.
        if isinstance(document, Conversation) and document.enable_thinking is None and document.asks_for_reply:
            found = [requests.left_to_the_server(e) if e.code is Code.THOUGHT_WHILE_OFF else e for e in found]
    trials = fixing.FixTrials(prompt, found)
    return prompt, [
        as_finding(raw, count, prompt, trials.fix_for(raw) if fixes else None)
        for raw, count in capped(runner.without_symptoms(found, prompt))
    ]


def _check_rejected(
    rejected: Opened, chosen: Prompt, known: list[Finding], request: Mapping[str, Any]
) -> tuple[Prompt | None, list[Finding]]:
    """The other side of a preference pair, and what is new in it. Its answer may be bad, but not its format."""
    prompt, findings = _check_prompt(
        rejected.document, chosen.checkpoint, replace(rejected, request=request), fixes=False
    )
    if prompt is not None and prompt.text == chosen.text:
        return prompt, [as_finding(RawFinding(Code.SAME_ANSWERS, "The chosen and the rejected answer are the same."))]
    said = {each.message for each in known}
    return prompt, [
        Finding(
            code=each.code, severity=each.severity, message=f"In the rejected answer: {each.message}", field="rejected"
        )
        for each in findings
        if each.message not in said and each.code not in _BAD_ANSWERS
    ]


def _with_conversions(findings: list[Finding], opened: Opened, checkpoint: Checkpoint) -> list[Finding]:
    """Add what opening changed. Text without markers gets one finding, in place of those on each missing marker."""
    for each in opened.conversions:
        finding = conversion_finding(each)
        if each.code == "plain-text":
            no_turns = next((other for other in findings if other.code == Code.NO_TURNS), None)
            if checkpoint.template and checkpoint.format is not Format.OTHER and not no_turns:
                continue  # It has been given turns since it was opened.
            findings = [other for other in findings if other.code not in (Code.NO_TURNS, Code.MISSING_BOS)]
            severity = finding.severity if checkpoint.template else "note"  # Plain text is what a base model takes.
            finding = replace(finding, severity=severity, fix=no_turns.fix if no_turns else None)
        findings.append(finding)
    return findings


def conversion_finding(conversion: Conversion) -> Finding:
    """What opening changed or left out, as a finding."""
    severity: Severity = "warning" if conversion.warning else "note"
    return Finding(code=conversion.code, severity=severity, message=conversion.message, field=conversion.field)


def capped(findings: list[RawFinding]) -> Iterator[tuple[RawFinding, int]]:
    """The first few of each kind, each with how many it stands for."""
    if not findings:
        return
    totals = Counter((finding.code, finding.severity) for finding in findings)
    shown: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        kind = finding.code, finding.severity
        most = 1 if finding.code in _SAID_ONCE else _PER_KIND
        if (before := shown[kind]) < most:
            shown[kind] += 1
            yield finding, totals[kind] - before if shown[kind] == most else 1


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
