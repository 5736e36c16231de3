"""Checking the steps of a recording: each by itself, against the server, and against the step that it continues."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from playground import syntax
from playground.checkpoint import Checkpoint
from playground.checks import CheckedRow, Finding, compatibility
from playground.checks.finding import SEVERITIES, counted, listed
from playground.checks.registry import Code, RawFinding
from playground.checks.report import as_finding, build_report
from playground.checks.rows import preview_of
from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.prompt import Author, Prompt
from playground.reading import Opened, Row
from playground.traffic import history, replay
from playground.traffic.metadata import Metadata
from playground.traffic.outline import Outline, call_text, outline, predecessor

_REMEMBERED_STEPS, _REMEMBERED_TOKENS = 200, 8_000_000  # Among which the one that a request continues is looked for
_SHOWN_CHARACTERS, _SHOWN_CALLS, _PER_KIND = 300, 8, 3
_FULL_SHARES = (0.5, 0.75, 0.9)
_ROUTINE = ("taken-for", "nested-switch", "string-arguments", "openai-media")  # Notes that every step would have
_LARGE_GROWTH = 2_000  # Tokens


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


def check_steps(rows: Iterable[Row], checkpoint: Checkpoint) -> Iterator[CheckedRow]:
    """Check each step of a recording as it is read."""
    checker = StepChecker(checkpoint)
    return (checker.check(row).row for row in rows)


class StepChecker:
    """Checks steps in the order in which they ended, and remembers the latest."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._earlier: deque[Outline] = deque(maxlen=_REMEMBERED_STEPS)
        self._conversations = 0
        self._told: set[str] = set()

    def check(self, row: Row) -> CheckedStep:
        """The next step's findings. One about the checkpoint itself comes once, as `general`."""
        try:
            opened = row.open()
        except PlaygroundError as error:
            return _failed(row.number, RawFinding(Code.UNREADABLE_ROW, f"This row cannot be read. {error}"))
        opened = replace(opened, conversions=[c for c in opened.conversions if c.warning or c.code not in _ROUTINE])
        metadata, checkpoint = Metadata.of(row.text), self._checkpoint
        reply = opened.parsed_reply() if opened.reply else None
        report = build_report(opened.document, checkpoint, opened, (), fixes=False)
        prompt = report.prompt if opened.has_prompt else None
        found, group = list(_check_response(opened, metadata)), ""
        context = _context(prompt) if prompt else ()
        if prompt:
            theirs = _server_prompt(metadata, prompt)
            found += _check_server(prompt, theirs, opened, metadata)
            if isinstance(opened.document, Conversation):
                ids = (theirs or prompt).ids
                step = outline(row.number, opened.document, reply, ids, from_server=theirs is not None)
                before = predecessor(step, self._earlier)
                group = self._remember(step, before)
                found += history.check_history(before, step, checkpoint) if before else ()
                found += history.check_loop(step)
                found += _check_growth(len(before.ids) if before else 0, len(ids), context, opened, checkpoint)
        findings = sorted([*report.findings, *_findings(found)], key=lambda each: SEVERITIES.index(each.severity))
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


def _findings(found: list[RawFinding]) -> Iterator[Finding]:
    """The first few of each kind. The last of them stands for the rest."""
    left, shown = Counter(each.code for each in found), Counter[str]()
    for each in found:
        shown[each.code] += 1
        if shown[each.code] <= _PER_KIND:
            yield as_finding(each, left[each.code] if shown[each.code] == _PER_KIND else 1)
        left[each.code] -= 1


def _check_response(opened: Opened, metadata: Metadata) -> Iterator[RawFinding]:
    if metadata.time and not opened.has_prompt:  # In a log a reply may stand alone, but the recorder saw a request.
        yield RawFinding(Code.UNREADABLE_ROW, "The request is not a JSON object with a prompt, so it was not checked.")
    if metadata.interrupted_by:
        who = {"client": "The client hung up", "server": "The server broke the connection"}[metadata.interrupted_by]
        # Many clients hang up as soon as they have read the last event, which loses nothing.
        if not (opened.reply and opened.reply.finish_reason):
            mild = metadata.interrupted_by == "client"
            yield RawFinding(Code.INTERRUPTED, f"{who} before the reply was complete.", mild=mild)


def _server_prompt(metadata: Metadata, prompt: Prompt) -> Prompt | None:
    try:
        return replay.server_prompt(metadata, prompt)
    except PlaygroundError as error:  # It was recorded with another vocabulary.
        metadata.caveats = [str(error)]
        return None


def _check_server(ours: Prompt, theirs: Prompt | None, opened: Opened, metadata: Metadata) -> Iterator[RawFinding]:
    caveats = "".join(f" {each}" for each in metadata.caveats)
    if theirs is None and caveats:
        detail = f"The server's own prompt is not known, so it was not compared.{caveats}"
        yield RawFinding(Code.NOT_COMPARED, detail, mild=not metadata.other_model)
    if theirs is not None and theirs is not ours:
        sent, got = _turns(ours), _turns(theirs)
        if lost := [f"{got[kind]:,} of {counted(count, kind)}" for kind, count in sent.items() if got[kind] < count]:
            detail = (
                f"The server dropped history, as Ollama does to fit its context. The model got {listed(lost)}, and "
                f"{len(theirs):,} tokens in place of {len(ours):,}. Raise the context, or send less."
            )
            yield RawFinding(Code.DROPPED_HISTORY, detail)
        elif ours.text == theirs.text + syntax.THOUGHT_OPENER:
            detail = "The checkpoint's prompt ends by opening a thought. The server leaves that to the model."
            yield RawFinding(Code.SERVER_RENDERING, detail + caveats, mild=True)
        else:
            yield RawFinding(Code.SERVER_RENDERING, replay.difference(ours, theirs) + caveats)
    count, expected = opened.reply and opened.reply.usage.prompt_tokens, len(theirs or ours)
    is_known = isinstance(ours.document, Conversation) or not opened.request.get("add_special_tokens")
    if count and count != expected and not (metadata.other_model or ours.obstacles) and (is_known or count < expected):
        source = "its own rendering" if theirs else "the checkpoint's prompt"
        guess = "It may have cut the prompt to fit its context" if count < expected else "The model got something more"
        detail = f"The server counted {counted(count, 'prompt token')}, and {source} has {expected:,}. {guess}"
        yield RawFinding(Code.SERVER_COUNT, detail + ("." if theirs else ", or it renders the request another way."))


def _turns(prompt: Prompt) -> Counter[str]:
    """How many user messages and calls the grammar finds in a prompt. Servers drop the oldest of either."""
    nodes = prompt.stream.nodes
    questions = sum(isinstance(each, syntax.TurnOpenNode) and each.role == "user" for each in nodes)
    calls = prompt.text.count(syntax.CALL_OPEN)
    return Counter({"user message": questions, "call": calls})


def _context(prompt: Prompt) -> tuple[tuple[str, int], ...]:
    """How many of a prompt's tokens each kind of content takes."""
    names = ["markers"]
    owners = np.zeros(len(prompt), np.int64)

    def assign(name: str, tokens: slice | np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> None:
        if name not in names:
            names.append(name)
        owners[tokens] = names.index(name)

    is_text = prompt.parts == syntax.Part.TEXT
    assign("user messages", is_text)
    assign("answers", is_text & (prompt.authors == Author.MODEL))
    if isinstance(prompt.document, Conversation) and prompt.document.messages[0].role == "system":
        assign("the system message", is_text & (prompt.messages == 0))
    assign("thoughts", prompt.parts == syntax.Part.THOUGHT)
    assign("media", prompt.parts == syntax.Part.MEDIA)
    assign("calls", prompt.parts == syntax.Part.TOOL)
    for node in prompt.stream.nodes:
        if isinstance(node, syntax.DeclarationNode | syntax.ResultNode):
            name = "tool declarations" if isinstance(node, syntax.DeclarationNode) else f"results of {node.name[:64]}"
            assign(name, slice(*prompt.span(node.start, node.end)))
    counts = Counter(dict(zip(names, np.bincount(owners, minlength=len(names)).tolist(), strict=True)))
    return tuple((+counts).most_common(10))


def _check_growth(
    earlier: int, size: int, context: tuple[tuple[str, int], ...], opened: Opened, checkpoint: Checkpoint
) -> Iterator[RawFinding]:
    """Say what fills the context when a prompt doubles, or passes a half, three quarters or nine tenths of it."""
    room = asked if type(asked := opened.request.get("num_ctx")) is int and asked > 0 else checkpoint.context_length
    if room and any(earlier < share * room <= size for share in _FULL_SHARES):
        lead = f"The prompt now takes {size / room:.0%} of a context of {room:,} tokens."
    elif earlier and size - earlier >= max(earlier, _LARGE_GROWTH):
        lead = f"The prompt grew from {earlier:,} to {size:,} tokens."
    else:
        return
    largest = listed([f"{name} ({count:,})" for name, count in context[:3]])
    yield RawFinding(Code.CONTEXT_GROWTH, f"{lead} Most of it is {largest}.")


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
