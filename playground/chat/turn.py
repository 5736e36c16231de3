"""A model's turn: generate, read, answer the calls, and continue from the re-rendered conversation."""

import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace

from playground import syntax
from playground.chat import history
from playground.chat.generation import Generation, GenerationOptions, Token
from playground.chat.tools import Toolbox
from playground.checkpoint import Checkpoint
from playground.checks import CallChecker
from playground.checks.finding import counted
from playground.conversation import Conversation, Document, FunctionCall
from playground.engines import Engine, Progress
from playground.errors import PlaygroundError
from playground.prompt import Prompt, render

MAX_ROUNDS = 8

# A round begins, a token or progress arrives, or a call is about to be answered.
TurnEvent = Generation | Token | Progress | FunctionCall


@dataclass(kw_only=True)
class Turn:
    """A model's turn with all its tool rounds.

    Iterate over it to run it. It can be read at any moment, and `document` holds every finished round.
    """

    document: Document
    checkpoint: Checkpoint
    engine: Engine
    options: GenerationOptions
    toolbox: Toolbox = field(default_factory=Toolbox)
    max_rounds: int = MAX_ROUNDS
    stop: threading.Event = field(default_factory=threading.Event)
    rounds: list[Generation] = field(default_factory=list, init=False)
    replies: list[syntax.Reply] = field(default_factory=list, init=False)  # One for each finished round
    pause: str | None = field(default=None, init=False)  # Why the loop waits for a person

    def __iter__(self) -> Iterator[TurnEvent]:
        if not (yield from self._answer_calls()):
            raise PlaygroundError(self.pause)
        options = self.options
        while True:
            generation = Generation(runnable(render(self.document, self.checkpoint)))
            self.rounds.append(generation)
            yield generation
            yield from generation.run(self.engine, options, self.stop)
            options = replace(options, opening=())
            reply = generation.reader.finish()
            self.replies.append(reply)
            if not isinstance(self.document, Conversation):
                return
            self.document = history.with_reply(self.document, reply, self.checkpoint)
            if reply.problems:
                has_tools = bool(self.document.tools)
                self.pause = "Part of the model's reply is malformed" + (", so no tool was run." if has_tools else ".")
            if reply.problems or not reply.tool_calls or generation.ending != "stop-token":
                return
            if len(self.rounds) >= self.max_rounds:
                self.pause = (
                    f"The model is still calling tools after {counted(self.max_rounds, 'round')}, which is the limit."
                )
                return
            if not (yield from self._answer_calls()) or self.stop.is_set():
                return

    def _answer_calls(self) -> Generator[FunctionCall, None, bool]:
        """All of the waiting calls or none, so that their results stay in order."""
        if not isinstance(self.document, Conversation) or not (calls := history.unanswered(self.document)):
            return True
        tools = self.document.tools or []
        if waiting := [call.name for call in calls if not self.toolbox.can_answer(call, tools)]:
            self.pause = f"Waiting for the result of {', '.join(waiting)}."
            return False
        checker = CallChecker(tools, self.checkpoint)
        for call in calls:
            if reason := checker.check(call).unchecked:
                self.pause = f"The call to {call.name} could not be checked, so it was not run. {reason}"
                return False
        results = []
        for call in calls:
            yield call
            results.append(self.toolbox.answer(call, tools, self.stop))
        self.document = history.with_results(self.document, results)
        return True


def runnable(prompt: Prompt) -> Prompt:
    """The prompt itself, or a PlaygroundError that says why it cannot be run."""
    if prompt.obstacles:
        raise PlaygroundError(" ".join(prompt.obstacles))
    if not len(prompt):
        raise PlaygroundError("The prompt is empty.")
    if isinstance(prompt.document, Conversation) and not prompt.document.asks_for_reply:
        raise PlaygroundError(
            "The conversation asks for no reply: it ends in a finished answer, or add_generation_prompt is false. "
            "Add a user message."
        )
    if (context := prompt.checkpoint.context_length) and len(prompt) >= context:
        raise PlaygroundError(
            f"The prompt has {len(prompt):,} tokens, which leaves no room in this model's context of {context:,}. "
            "Shorten it, or choose a model with a longer context."
        )
    return prompt
