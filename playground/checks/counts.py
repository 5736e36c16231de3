"""The server's own counts of a prompt's and a reply's tokens, against ours."""

from collections.abc import Iterator

from playground import syntax
from playground.checks.finding import counted
from playground.checks.registry import Code, RawFinding
from playground.prompt import Prompt
from playground.reading import Opened

_MOST_UNSEEN = 12  # Tokens that a sound reply loses: the markers of its thought, its stop, and trimmed spaces


def check_count(ours: Prompt, theirs: Prompt | None, opened: Opened) -> Iterator[RawFinding]:
    """Compare the count in the response with the server's prompt, or else with the checkpoint's."""
    count, expected = opened.reply and opened.reply.usage.prompt_tokens, len(theirs or ours)
    if not count or count == expected or ours.obstacles:  # Media that was not given has no tokens here.
        return
    source = "its own rendering" if theirs else "the checkpoint's prompt"
    detail = f"The server counted {counted(count, 'prompt token')}, and {source} has {expected:,}."
    if not theirs and count < expected and ours.text[ours.starts[count] :] == syntax.THOUGHT_OPENER:
        detail += " It probably leaves the model to open its next thought, as Ollama does."
        yield RawFinding(Code.SERVER_COUNT, detail, mild=True)
    elif not (theirs or opened.request) and count > expected:
        yield RawFinding(Code.SERVER_COUNT, f"{detail} The log may lack the request's tools and settings.", mild=True)
    elif opened.request.get("add_special_tokens") and count == expected + 1:
        yield RawFinding(Code.SERVER_COUNT, f"{detail} It probably put a {syntax.BOS} first.", mild=True)
    else:
        guess = "It may have cut the prompt to fit its context" if count < expected else "The model got something more"
        yield RawFinding(Code.SERVER_COUNT, f"{detail} {guess}{'' if theirs else ', or it renders it another way'}.")


def check_reply_count(prompt: Prompt, opened: Opened) -> Iterator[RawFinding]:
    """Report a reply without calls for which the server counted far more tokens than it passed on.

    Its count is trusted only if it counted the prompt exactly.
    """
    reply = opened.reply
    if not reply or reply.text is not None or reply.tool_calls or reply.broken_calls or reply.finish_reason != "stop":
        return
    usage = reply.usage
    if usage.prompt_tokens != len(prompt) or not usage.completion_tokens or opened.request.get("n") not in (None, 1):
        return
    shown = sum(len(each.ids) for each in prompt.checkpoint.vocabulary.encode([reply.thought or "", reply.content]))
    hidden = 0 if reply.thought else usage.thought_tokens or 0
    if usage.completion_tokens - hidden > shown + _MOST_UNSEEN:
        detail = f"The server counted {counted(usage.completion_tokens, 'reply token')}, and what it sent has "
        detail += f"{shown:,}. It probably dropped a call that it could not parse, or a thought."
        yield RawFinding(Code.SERVER_COUNT, detail)
