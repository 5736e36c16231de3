"""Where a server's own prompt, or its count of tokens, is not the checkpoint's."""

from collections.abc import Iterator

from playground import syntax
from playground.checks.finding import counted, listed
from playground.checks.registry import Code, RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.traffic import replay
from playground.traffic.growth import nodes_of
from playground.traffic.metadata import Metadata


def check_rendering(ours: Prompt, theirs: Prompt | None, metadata: Metadata) -> Iterator[RawFinding]:
    """Compare the checkpoint's prompt with the server's, or say why that is not known."""
    caveats = "".join(f" {each}" for each in metadata.caveats)
    if theirs is None and caveats:
        detail = f"The server's own prompt is not known, so it was not compared.{caveats}"
        yield RawFinding(Code.NOT_COMPARED, detail, mild=not metadata.other_model)
    if theirs is None or theirs is ours:
        return
    if kept := _kept_history(ours, theirs):
        detail = (
            f"The server dropped history, as Ollama does to fit its context. The model got {kept}, and "
            f"{len(theirs):,} tokens in place of {len(ours):,}. Raise the context, or send less."
        )
        yield RawFinding(Code.DROPPED_HISTORY, detail)
    elif ours.text == theirs.text + syntax.THOUGHT_OPENER:
        detail = "The checkpoint's prompt ends by opening a thought. The server leaves that to the model."
        yield RawFinding(Code.SERVER_RENDERING, detail + caveats, mild=True)
    else:
        yield RawFinding(Code.SERVER_RENDERING, replay.difference(ours, theirs) + caveats)


def _kept_history(ours: Prompt, theirs: Prompt) -> str | None:
    """How much history the server's prompt has, if the oldest question is gone from it. Joined turns lose nothing."""
    messages = ours.document.messages if isinstance(ours.document, Conversation) else []
    oldest = next((each.text.strip() for each in messages if each.role == "user"), "")
    if theirs.text.count(oldest) >= ours.text.count(oldest):
        return None
    sent, got = (
        {
            "user message": sum(
                isinstance(node, syntax.TurnOpenNode) and node.role == "user" for node, _ in nodes_of(p)
            ),
            "call": p.text.count(syntax.CALL_OPEN),
        }
        for p in (ours, theirs)
    )
    kept = [f"{got[kind]:,} of {counted(count, kind)}" for kind, count in sent.items() if got[kind] < count]
    return listed(kept) if kept else None
