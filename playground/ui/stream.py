"""The token stream's pane: the tokens of the next prompt, and why each one is there."""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground import syntax
from playground.caching import Cache
from playground.checkpoint.vocabulary import Numbers
from playground.conversation import Conversation
from playground.prompt import Author, Prompt
from playground.prompt.training import trained, with_empty_thought
from playground.ui import tokens
from playground.ui.context import Json, RequestContext, route


class _Sent(NamedTuple):
    version: str
    model: str
    ids: Numbers
    marks: Numbers


_SENT: Cache[_Sent] = Cache(capacity=8_000_000)  # By tab, in tokens


@route
def stream(
    visit: RequestContext,
    base: str | None = None,
    text: bool = False,
    training: bool = False,
    empty_thought: bool = False,
) -> Json:
    """If the page still has the version `base`, only the stretch that differs from it is sent."""
    prompt = with_empty_thought(visit.prompt) if empty_thought else visit.prompt
    marks = tokens.marks_of(prompt)
    if training:
        marks[trained(prompt)] |= tokens.TRAINED
    now = _Sent(secrets.token_hex(6), prompt.checkpoint.name, prompt.ids, marks)
    old = _SENT.get(visit.tab)
    _SENT.put(visit.tab, now, len(prompt) + 1000)
    answer: Json = {"version": now.version, "text": prompt.text if text else None}
    if isinstance(prompt.document, Conversation):
        counts = np.bincount(prompt.messages + 1, minlength=len(prompt.document.messages) + 1)[1:]
        answer |= {
            "first": visit.desk.first_card(prompt.document),
            "finished": not prompt.document.asks_for_reply and prompt.document.messages[-1].is_answer,
            "counts": counts.tolist() if prompt.traced else None,
        }
    if not old or (old.version, old.model) != (base, now.model):
        return answer | tokens.packed(prompt, marks)
    shared = min(len(old.ids), len(now.ids))
    start = _run((old.ids[:shared] == now.ids[:shared]) & (old.marks[:shared] == marks[:shared]))
    was, has = slice(len(old.ids) - shared + start, None), slice(len(marks) - shared + start, None)
    kept = _run(((old.ids[was] == now.ids[has]) & (old.marks[was] == marks[has]))[::-1])
    changed = _run(old.ids[:shared] == now.ids[:shared])
    splice = {"base": base, "start": start, "removed": len(old.ids) - start - kept}
    answer |= splice | {"changed": None if changed == len(old.ids) == len(now.ids) else changed}
    return answer | tokens.packed(prompt, marks, slice(start, len(marks) - kept))


def _run(equal: NDArray[np.bool_]) -> int:
    """How many at the start are true."""
    return len(equal) if equal.all() else int(equal.argmin())


@route
def token(visit: RequestContext, position: int, empty_thought: bool = False) -> Json:
    prompt = with_empty_thought(visit.prompt) if empty_thought else visit.prompt
    return {"about": about(prompt, position) if 0 <= position < len(prompt) else ""}


def about(prompt: Prompt, position: int) -> str:
    token = int(prompt.ids[position])
    text, kind = tokens.label(prompt.checkpoint, token)
    facts = [syntax.Part(prompt.parts[position]).name.lower()]
    if isinstance(prompt.document, Conversation) and (index := prompt.messages[position]) >= 0:
        role = prompt.document.messages[index].role
        facts.append(f"message {index + 1} ({'model' if role == 'assistant' else role})")
    sentence = " · ".join([*facts, _cause(prompt, position, text, kind)])
    if kind == "bytes":
        return f"{sentence} It stands for raw bytes, because the vocabulary has no token for the whole character."
    return f"{sentence} {syntax.CONTROLS[text].meaning}" if kind != "text" and text in syntax.CONTROLS else sentence


def _cause(prompt: Prompt, position: int, text: str, kind: str) -> str:
    document, author = prompt.document, Author(prompt.authors[position])
    for each in prompt.attachments:
        if each.start <= position < each.start + each.count:
            return (
                f"soft token {position - each.start + 1} of {each.count} for {each.media.name or 'the ' + each.kind}."
            )
    if not isinstance(document, Conversation):
        return "part of the raw prompt."
    if author is Author.UNKNOWN:
        return "this template rewrites text, so who wrote it is unknown."
    if position in prompt.typed:
        return "typed into the text, where it became the real control token."
    if author is not Author.TEMPLATE:
        return f"written by the {author.name.lower()}."
    return f"written by the template{_reason(prompt, document, position, text)}."


def _reason(prompt: Prompt, conversation: Conversation, position: int, text: str) -> str:
    if text == syntax.THINK:
        return " because Think is on"
    node = next(node for node in prompt.stream.nodes if node.end > prompt.starts[position])
    match node:
        case syntax.ThoughtNode(text="", closed=True):
            return (
                " as an empty thought, because Think is off. The large models may think unasked, "
                "and a channel that is already closed sends them straight to the answer"
            )
        case syntax.ThoughtNode(closed=False):
            return " because Think is on and a result has just come in, so the reply starts inside a thought"
        case syntax.ThoughtNode():
            return " to replay a thought that the model still needs"
        case syntax.DeclarationNode(name=name):
            return f" to declare {name}"
        case syntax.CallNode(name=name):
            return f" to replay the call to {name}"
        case syntax.ResultNode(name=name):
            return f" to pass on the result of {name}"
        case syntax.HandOverNode():
            return " because a call still waits for its result"
        case syntax.TurnOpenNode(role="model") if conversation.asks_for_reply and prompt.messages[position] < 0:
            return " to open the model's turn, so that what it writes next is a reply"
        case syntax.TurnOpenNode(role="system") if prompt.messages[position] < 0:
            return " because Think or a tool needs a system turn"
        case syntax.TurnOpenNode(role=role) | syntax.TurnCloseNode(role=role):
            return f" to {'open' if isinstance(node, syntax.TurnOpenNode) else 'close'} a {role} turn"
    return ""
