"""One function for each command. Each returns its exit status."""

import json as jsonlib
import re
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from playground import api, checks, syntax
from playground.chat.generation import Generation
from playground.chat.history import describe
from playground.chat.turn import Turn
from playground.checkpoint import DEFAULT_MODEL, TOY_NOTICE, Checkpoint
from playground.conversation import Conversation
from playground.conversation.saving import as_saved
from playground.engines import Progress
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.prompt.training import trained
from playground.reading import Opened, rows

_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def tell(text: str, end: str = "\n") -> None:
    print(_harmless(text), end=end, file=sys.stderr, flush=True)


def show(text: str, end: str = "\n") -> None:
    """A terminal would obey escape codes in a prompt or a reply. A file or a pipe gets the exact text."""
    print(_harmless(text) if sys.stdout.isatty() else text, end=end)


def serve(file: Path | None = None, **options: Any) -> int:
    api.serve(file, **options)
    return 0


def render(file: Path, format: str, **options: Any) -> int:
    prompt = api.render(_opened(file), **options)
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    if prompt.obstacles and any(part.url for message in messages for part in message.media):
        raise PlaygroundError(" ".join(prompt.obstacles))  # Its media is not in these IDs.
    for obstacle in prompt.obstacles:
        tell(f"warning: {obstacle}")
    notice = _toy(prompt.checkpoint)
    if format == "text":
        show(prompt.text, end="")
    elif format == "ids":
        _json(prompt.ids.tolist())
    elif format == "json":
        _json(
            {
                "model": prompt.checkpoint.name,
                "template": prompt.checkpoint.template_label,
                **notice,
                "tokens": _tokens(prompt),
            }
        )
    else:
        label, parts = prompt.checkpoint.vocabulary.label, [part.name.lower() for part in syntax.Part]
        pairs = enumerate(zip(prompt.ids.tolist(), prompt.parts.tolist(), strict=True))
        show("\n".join(f"{position:>6} {id:>7}  {parts[part]:<10}{label(id)!r}" for position, (id, part) in pairs))
    return 0


def run(file: Path, json: bool, force: bool, **options: Any) -> int:
    with redirect_stdout(sys.stderr):  # What a tool prints is not a result.
        turn = api.turn(_opened(file), **options)
        notice = _toy(turn.checkpoint)
        requirements = turn.engine.requirements()
        if requirements.shortage and not force:
            raise PlaygroundError(f"{requirements.shortage} With --force it is tried anyway.")
        if requirements.download_bytes != 0:
            size = (
                f"{requirements.download_bytes / 1e9:.2f} GB"
                if requirements.download_bytes
                else "the Hub does not tell the size"
            )
            tell(f"Downloading the weights of {turn.checkpoint.name} ({size}).")
        _follow(turn, live=not json and sys.stderr.isatty())
    last = turn.rounds[-1]
    rounds = [
        _reply(reply) | {"prompt_ids": each.prompt.ids.tolist(), "ids": each.ids, "ending": each.ending}
        for each, reply in zip(turn.rounds, turn.replies, strict=True)
    ]
    if json:
        _json(rounds[-1] | notice | {"rounds": rounds, "conversation": as_saved(turn.document)})
    else:
        _show_reply(turn.replies[-1])
    for remark in filter(
        None,
        [*last.notices, turn.pause, f"{sum(len(each.tokens) for each in turn.rounds):,} tokens, {last.why_it_ended}."],
    ):
        tell(remark)
    if last.error:
        raise PlaygroundError(last.error)
    return 0


def parse(file: Path, in_thought: bool, json: bool) -> int:
    reply = api.parse(api.text_of(file), in_thought=in_thought)
    if json:
        _json(_reply(reply))
    else:
        _show_reply(reply)
    return 0


def check(file: Path, json: bool, model: str = DEFAULT_MODEL, template: Path | None = None) -> int:
    with api.stream_of(file) as stream:
        found = rows(stream, folder=file.parent)
        first = list(islice(found, 2))
        if len(first) == 1:
            findings = api.check(first[0].open(), model=model, template=template)
            if json:
                _json({"findings": [_finding(each) for each in findings]})
            else:
                show("\n".join(map(_line, findings)) or "No findings.")
            return int(any(each.severity != "note" for each in findings))
        checked, summary = checks.check_rows(chain(first, found), api.checkpoint(model, template)), checks.Summary()
        # Row by row, so that a dataset of any size takes the same memory.
        show('{"findings": [' * json, end="")
        comma = ""
        for row in checked:
            summary.add(row)
            for each in row.findings:
                show(
                    comma + jsonlib.dumps({"row": row.number} | _finding(each))
                    if json
                    else f"row {row.number}: {_line(each)}"
                )
                comma = ","
    totals = {
        "rows": summary.rows,
        "failed": summary.failed,
        "kinds": list(map(asdict, summary.kinds)),
        "tokens": summary.lengths,
    }
    show(f'], "summary": {jsonlib.dumps(totals)}}}' if json else str(summary))
    return int(summary.failed > 0)


def diff(file: Path, other: Path | None = None, **options: Any) -> int:
    comparison = api.diff(_opened(file), _opened(other) if other else None, **options)
    _toy(comparison.left.checkpoint)
    show(checks.as_text(comparison))
    return int(not comparison.same)


def _opened(file: Path) -> Opened:
    opened = api.opened(file)
    for conversion in opened.conversions:
        tell(f"{'warning' if conversion.warning else 'note'}: {conversion.message}")
    return opened


def _toy(checkpoint: Checkpoint) -> dict[str, str]:
    if not checkpoint.is_toy:
        return {}
    tell(f"note: {TOY_NOTICE}")
    return {"notice": TOY_NOTICE}


def _follow(turn: Turn, *, live: bool) -> None:
    """On a terminal, the raw tokens are shown as they come."""
    for event in turn:
        if isinstance(event, Progress):
            if event.total and sys.stderr.isatty():
                print(f"\r{event.stage} {event.done / event.total:.0%}\x1b[K\r", end="", file=sys.stderr)
        elif live and isinstance(event, Generation):
            print("\x1b[K" if len(turn.rounds) == 1 else "\n", end="", file=sys.stderr)
        elif live and not isinstance(event, Generation):
            tell(event.text, end="")
    tell("\n\n" * live, end="")


def _tokens(prompt: Prompt) -> list[dict[str, Any]]:
    texts = [prompt.text[start:end] for start, end in pairwise([*prompt.starts.tolist(), len(prompt.text)])]
    parts = [part.name.lower() for part in syntax.Part]
    columns = prompt.ids.tolist(), texts, prompt.parts.tolist(), prompt.messages.tolist(), trained(prompt).tolist()
    return [
        {"id": id, "text": text, "part": parts[part], "message": message if message >= 0 else None, "trained": learnt}
        for id, text, part, message, learnt in zip(*columns, strict=True)
    ]


def _reply(reply: syntax.Reply) -> dict[str, Any]:
    return {
        "thought": reply.thought,
        "content": reply.content,
        "tool_calls": [call._asdict() for call in reply.tool_calls],
        "problems": [describe(each) | {"start": each.start} for each in reply.problems],
        "notes": [each.message for each in reply.notes],
    }


def _show_reply(reply: syntax.Reply) -> None:
    lines = [f"[thought]\n{reply.thought}\n[answer]"] if reply.thought else []
    lines += [reply.content] if reply.content else []
    lines += [f"[call] {call.name} {jsonlib.dumps(call.arguments, ensure_ascii=False)}" for call in reply.tool_calls]
    for problem in reply.problems:
        lines.append(f"[malformed] At character {problem.position + 1}: {problem.message}\n  {problem.raw}")
        if repair := describe(problem)["repair"]:
            lines.append(f"  probably meant: {jsonlib.dumps(repair, ensure_ascii=False)}")
    show("\n".join(lines))


def _finding(finding: checks.Finding) -> dict[str, Any]:
    names = "code", "severity", "message", "tokens", "message_index", "field"
    return {name: getattr(finding, name) for name in names} | {"fix": finding.fix and finding.fix.label}


def _line(finding: checks.Finding) -> str:
    return f"{finding.severity} [{finding.code}] {finding.message}" + (
        f" Fix: {finding.fix.label}." if finding.fix else ""
    )


def _json(data: Any) -> None:
    print(jsonlib.dumps(data))


def _harmless(text: str) -> str:
    return _ESCAPES.sub(lambda match: repr(match[0])[1:-1], text)
