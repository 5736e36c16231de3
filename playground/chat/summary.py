"""Carry over: the model summarises a thought, for the next message."""

from playground.chat.generation import Generation
from playground.chat.phrases import CARRIED_OVER, SUMMARISE
from playground.chat.turn import runnable
from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Message
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render


def summary_prompt(thought: str, checkpoint: Checkpoint) -> Prompt:
    """The prompt that asks the model to summarise a thought."""
    question = Message(role="user", content=SUMMARISE.format(thought=thought))
    return runnable(
        render(Conversation(messages=[question], enable_thinking=False, sanitize_control_tokens=True), checkpoint)
    )


def carried_over(generation: Generation) -> str:
    """The text that carries a finished summary into the conversation. A PlaygroundError if it is not whole."""
    if generation.error:
        raise PlaygroundError(generation.error)
    if generation.ending == "stopped":
        return ""
    if generation.ending != "stop-token":
        raise PlaygroundError(f"The summary {generation.why_it_ended}, so it was not used. Raise Length and try again.")
    summary = generation.reader.finish().content
    return CARRIED_OVER.format(summary=summary) if summary else ""
