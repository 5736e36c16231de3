"""Checking a pasted chat template, by rendering a set of probing conversations with it."""

from collections.abc import Iterator

from playground.checkpoint import Checkpoint, TemplateError
from playground.checks import compatibility, runner
from playground.checks.comparison import compare
from playground.checks.finding import listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation, Json
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render


def _says(role: str, content: str, **more: object) -> Json:
    return {"role": role, "content": content} | more


_QUESTION, _AGAIN = _says("user", "When is high tide at Wick?"), _says("user", "And tomorrow?")
_PARAMETERS = {"type": "object", "properties": {"port": {"type": "string", "description": "A port."}}}
_TOOLS = [{"type": "function", "function": {"name": "tide", "description": "High tide.", "parameters": _PARAMETERS}}]
_CALLS = [{"id": "1", "type": "function", "function": {"name": "tide", "arguments": {"port": "Wick"}}}]
_CALL, _RESULT = _says("assistant", "", tool_calls=_CALLS), _says("tool", "14:05", tool_call_id="1")
_ANSWER, _THOUGHT = _says("assistant", "At 14:05."), {"reasoning_content": "Look it up."}
_BESIDE = {"tool_responses": [{"name": "tide", "response": {"time": "14:05"}}]}
_PROBES: dict[str, Json] = {
    "one question": {"messages": [_QUESTION]},
    "a system message": {"messages": [_says("system", "Be brief."), _QUESTION]},
    "a second question": {"messages": [_QUESTION, _ANSWER, _AGAIN]},
    "a finished answer": {"messages": [_QUESTION, _ANSWER]},
    "thinking on": {"messages": [_QUESTION], "enable_thinking": True},
    "an old thought": {"messages": [_QUESTION, _ANSWER | _THOUGHT, _AGAIN], "enable_thinking": True},
    "a declared tool": {"messages": [_QUESTION], "tools": _TOOLS},
    "a tool message": {"messages": [_QUESTION, _CALL, _RESULT], "tools": _TOOLS},
    "tool_responses": {"messages": [_QUESTION, _CALL | _BESIDE], "tools": _TOOLS},
    "a finished tool round": {"messages": [_QUESTION, _CALL, _RESULT, _ANSWER, _AGAIN], "tools": _TOOLS},
    "a thought in a tool loop": {
        "messages": [_QUESTION, _CALL | _THOUGHT, _RESULT],
        "tools": _TOOLS,
        "enable_thinking": True,
    },
}


def check_template(source: str, checkpoint: Checkpoint) -> Iterator[RawFinding]:
    """Report each kind of finding once, with the first probe that has it, and compare with the model's template."""
    theirs = checkpoint.with_template(source)
    general = compatibility.check_checkpoint(theirs, templated=True)
    yield from (finding for finding in general if finding.code is Code.OUTDATED_TEMPLATE)
    told: set[Code] = set()
    differences: dict[str, str] = {}
    for name, data in _PROBES.items():
        conversation = Conversation.model_validate(data)
        try:
            prompt = render(conversation, theirs, keep=False)
        except PlaygroundError as error:
            yield RawFinding(Code.TEMPLATE_ERROR, f"With {name}: there is no prompt. {error}")
            if name == "one question" or not isinstance(error, TemplateError):
                return  # It renders nothing at all, or it went past a limit that each probe would wait for again.
            differences[name] = "It gives no prompt."
            continue
        for finding in runner.without_symptoms(runner.run_checks(prompt), prompt):
            if finding.code not in told:
                told.add(finding.code)
                yield RawFinding(finding.code, f"With {name}: {finding.message}", mild=finding.mild)
        if difference := _difference(prompt, checkpoint):
            differences[name] = difference
    if checkpoint.template:
        yield _verdict(differences, checkpoint.template_label)


def _difference(prompt: Prompt, checkpoint: Checkpoint) -> str | None:
    try:
        own = render(prompt.document, checkpoint, keep=False)
        comparison = compare(own, prompt, names=("model's prompt", "new template's prompt"))
    except PlaygroundError:
        return "The model's own template gives no prompt."
    return None if comparison.same else comparison.explanation


def _verdict(differences: dict[str, str], label: str) -> RawFinding:
    if not differences:
        detail = f"This template gives the same prompts as the model's ({label}), on {len(_PROBES)} conversations."
        return RawFinding(Code.SAME_TEMPLATE, detail)
    name, explanation = next(iter(differences.items()))
    detail = f"This template differs from the model's ({label}) on {len(differences)} of {len(_PROBES)} "
    detail += f"conversations: {listed(list(differences), len(_PROBES))}. With {name}: {explanation}"
    return RawFinding(Code.DIFFERENT_TEMPLATE, detail)
