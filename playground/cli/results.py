"""Prompts, replies and findings as the commands print them: as text, and as JSON data."""

import json
from dataclasses import asdict
from itertools import pairwise

from playground import checks, syntax
from playground.chat.history import describe
from playground.chat.turn import Turn
from playground.conversation import Json, RawPrompt
from playground.conversation.saving import as_saved
from playground.experiments import ExperimentRun
from playground.prompt import Prompt
from playground.prompt.training import should_train, trained
from playground.reading import Opened, RecordedReply

_PART_NAMES = [part.name.lower() for part in syntax.Part]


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


def recorded_json(opened: Opened) -> Json:
    """What a reply was found in, and what its server said about it."""
    recorded = opened.reply or RecordedReply()
    return {"kind": opened.kind, "finish_reason": recorded.finish_reason, "usage": asdict(recorded.usage)}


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


def finding_text(finding: checks.Finding) -> str:
    """A finding on one line."""
    fix = f" Fix: {finding.fix.label}." if finding.fix else ""
    return f"{finding.severity} [{finding.code}] {finding.message}{fix}"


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
