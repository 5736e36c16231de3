"""Prompts, replies and findings as the commands and the endpoints give them: as text, and as JSON data."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise

from playground import api, checks, syntax
from playground.chat.history import describe
from playground.chat.turn import Turn
from playground.checkpoint import TOY_NOTICE, Checkpoint
from playground.checks.differences import text_of
from playground.checks.finding import by_severity
from playground.conversation import Conversation, Json, RawPrompt
from playground.conversation.saving import as_saved
from playground.errors import PlaygroundError
from playground.experiments import ExperimentRun
from playground.prompt import Prompt
from playground.prompt.training import should_train, trained
from playground.reading import Opened, RecordedReply

_PART_NAMES = [part.name.lower() for part in syntax.Part]


def toy_json(checkpoint: Checkpoint) -> dict[str, str]:
    """The notice that goes with any result of the pocket model."""
    return {"notice": TOY_NOTICE} if checkpoint.is_toy else {}


def warnings_of(prompt: Prompt) -> Sequence[str]:
    """Why a prompt cannot be run. It is an error if the prompt has media, since that would not be in its IDs."""
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    if prompt.obstacles and any(part.url for message in messages for part in message.media):
        raise PlaygroundError(" ".join(prompt.obstacles))
    return prompt.obstacles


def prompt_json(prompt: Prompt) -> Json:
    """What `render --format json` prints."""
    about = {"model": prompt.checkpoint.name, "template": prompt.checkpoint.template_label}
    return about | toy_json(prompt.checkpoint) | {"tokens": tokens_json(prompt)}


def tokens_json(prompt: Prompt) -> list[Json]:
    """Each token with its text, its kind of content, its message and whether it is trained."""
    texts = [prompt.text[start:end] for start, end in pairwise([*prompt.starts.tolist(), len(prompt.text)])]
    messages = [index if index >= 0 else None for index in prompt.messages.tolist()]
    columns = prompt.ids.tolist(), texts, prompt.parts.tolist(), messages, trained(prompt).tolist()
    tokens = [
        {"id": id, "text": text, "part": _PART_NAMES[part], "message": message, "trained": learnt}
        for id, text, part, message, learnt in zip(*columns, strict=True)
    ]
    if isinstance(prompt.document, RawPrompt) and prompt.document.is_labelled:
        return [each | {"should_train": due} for each, due in zip(tokens, should_train(prompt).tolist(), strict=True)]
    return tokens


def tokens_text(prompt: Prompt) -> str:
    """A table with a line for each token."""
    label = prompt.checkpoint.vocabulary.label
    pairs = enumerate(zip(prompt.ids.tolist(), prompt.parts.tolist(), strict=True))
    return "\n".join(f"{position:>6} {id:>7}  {_PART_NAMES[part]:<10}{label(id)!r}" for position, (id, part) in pairs)


def reply_json(reply: syntax.Reply) -> Json:
    """The keys that `parse --json` and `run --json` share."""
    return {
        "thought": reply.thought,
        "content": reply.content,
        "tool_calls": [call._asdict() for call in reply.tool_calls],
        "problems": [describe(each) | {"start": each.start} for each in reply.problems],
        "notes": [each.message for each in reply.notes],
    }


def turn_json(turn: Turn) -> Json:
    """What `run --json` prints for one run: the keys of its last round, every round, and the conversation."""
    rounds = [
        reply_json(reply) | {"prompt_ids": each.prompt.ids.tolist(), "ids": each.ids, "ending": each.ending}
        for each, reply in zip(turn.rounds, turn.replies, strict=True)
    ]
    notices = list(dict.fromkeys(notice for each in turn.rounds for notice in each.notices))
    return rounds[-1] | {"notices": notices, "rounds": rounds, "conversation": as_saved(turn.document)}


def run_json(run: ExperimentRun) -> Json:
    """One run of an experiment. One that could not be started has the same keys, empty."""
    empty: Json = {"prompt_ids": [], "ids": [], "ending": "error", "notices": [], "rounds": [], "conversation": None}
    about = {name: getattr(run, name) for name in ("row", "variant", "seed", "passed", "failures", "error")}
    return about | (turn_json(run.turn) if run.turn else reply_json(syntax.Reply()) | empty)


def parsed_json(opened: Opened, reply: syntax.Reply) -> Json:
    """What `parse --json` prints: a reply, what it was found in, and what its server said about it."""
    recorded = opened.reply or RecordedReply()
    notes = [message for _, message in reply_notes(opened, reply)]
    about = {"kind": opened.kind, "finish_reason": recorded.finish_reason, "usage": asdict(recorded.usage)}
    return reply_json(reply) | about | {"notes": notes}


def reply_notes(opened: Opened, reply: syntax.Reply) -> list[tuple[str, str]]:
    """What is worth knowing about a reply, each after its severity."""
    found = checks.check_response(opened.reply, reply, opened.request) if opened.reply else ()
    return [*(("note", each.message) for each in reply.notes), *((each.severity, each.message) for each in found)]


def reply_text(reply: syntax.Reply) -> str:
    """The answer, with the thought, the calls and what is malformed each under a label."""
    lines = [f"[thought]\n{reply.thought}\n[answer]"] if reply.thought else []
    lines += [reply.content] if reply.content else []
    lines += [f"[call] {call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in reply.tool_calls]
    for problem in reply.problems:
        lines.append(f"[malformed] At character {problem.position + 1}: {problem.message}\n  {problem.raw}")
        if repair := describe(problem)["repair"]:
            lines.append(f"  probably meant: {json.dumps(repair, ensure_ascii=False)}")
    return "\n".join(lines)


def finding_json(finding: checks.Finding) -> Json:
    """A finding, with its fix as a label."""
    names = "code", "severity", "message", "tokens", "message_index", "field"
    return {name: getattr(finding, name) for name in names} | {"fix": finding.fix and finding.fix.label}


def findings_of(row: checks.CheckedRow) -> list[checks.Finding]:
    """All the findings of an input that is not one of many rows, the most severe first."""
    return by_severity([*row.findings, *row.general])


def row_json(row: checks.CheckedRow) -> list[Json]:
    """The findings of one of many rows, each with the row's number."""
    return [{"row": each.row} | finding_json(each) for each in (*row.general, *row.findings)]


def checked_json(checked: api.CheckedSource) -> Json:
    """What `check --json` prints. Of many rows the command prints it piece by piece, to spare memory."""
    if not checked.has_many_rows:
        return {"kind": checked.kind, "findings": list(map(finding_json, findings_of(next(checked.rows))))}
    summary, findings = checks.Summary(), []
    for row in checked.rows:
        summary.add(row)
        findings += row_json(row)
    return {"kind": checked.kind, "findings": findings, "summary": summary_json(summary)}


def comparison_json(comparison: checks.Comparison) -> Json:
    """Whether two prompts are the same, and each place where they differ."""

    def side(prompt: Prompt, tokens: tuple[int, int]) -> Json:
        return {"tokens": tokens, "text": text_of(prompt, tokens)}

    differences = [
        {
            "explanation": each.explanation,
            "left": side(comparison.left, each.left),
            "right": side(comparison.right, each.right),
        }
        for each in comparison.hunks
        if not each.equal
    ]
    about = {name: getattr(comparison, name) for name in ("same", "explanation", "common_prefix")}
    return about | toy_json(comparison.left.checkpoint) | {"differences": differences}


def summary_json(summary: checks.Summary) -> Json:
    """The totals of a file of rows."""
    kinds = [kind.as_json() for kind in summary.kinds]
    return {
        "rows": summary.rows,
        "failed": summary.failed,
        "kinds": kinds,
        "tokens": summary.lengths,
        "trained_tokens": summary.trained,
    }
