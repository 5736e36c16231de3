"""What the template did with each thought."""

from dataclasses import dataclass

from playground.checks.context import fields_of, last_question
from playground.conversation import Conversation
from playground.prompt import Prompt


@dataclass(frozen=True, kw_only=True)
class ThoughtStatus:
    """Whether a message's thought is in the prompt, and a sentence that says why."""

    kept: bool
    reason: str


def thoughts(prompt: Prompt) -> dict[int, ThoughtStatus]:
    """The status of each thought, by the index of its message."""
    if not isinstance(prompt.document, Conversation):
        return {}
    conversation, messages = prompt.document, prompt.document.messages
    kept, first = set(), 0
    for block in prompt.blocks:
        fields = fields_of(block, messages[first : first + block.message_count])
        kept |= {first + field.message for field in fields if field.kind == "thought"}
        first += block.message_count
    question = last_question(messages)
    looping = not messages[-1].is_answer
    preserves = conversation.preserve_thinking and not prompt.checkpoint.unsupported_reason("preserve_thinking")

    def reason(index: int) -> str:
        if index in kept and index > question:
            return "this turn is still in its tool loop" if looping else "this is the last turn"
        if index in kept:
            return "preserve_thinking keeps those beside calls" if preserves else "this template keeps old thoughts"
        if index > question:
            return "this template has no place for it"
        return "preserve_thinking keeps only those beside calls" if preserves else "a user message comes after it"

    return {
        index: ThoughtStatus(
            kept=index in kept, reason=f"Thought {'kept' if index in kept else 'dropped'}: {reason(index)}."
        )
        for index, message in enumerate(messages)
        if message.reasoning_content
    }
