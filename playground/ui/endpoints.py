"""The verbs as Gradio endpoints and MCP tools. A method's docstring is the description that their clients see.

Each returns JSON as text. Gradio and its client would take any object with a `path` for a file, and try to fetch it,
and a tool call often has an argument of that name.
"""

import asyncio
import inspect
import json
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import anyio
import gradio as gr
from fastapi import Request
from pydantic import ValidationError, validate_call

from playground import api, attribution, limits, results
from playground.chat.generation import GenerationOptions
from playground.chat.settings import unapplied_notices
from playground.chat.turn import Turn
from playground.checkpoint import Checkpoint
from playground.conversation import Json
from playground.engines import Engine, Sampling
from playground.errors import PlaygroundError
from playground.prompt import Prompt
from playground.reading import Kind, Opened, Row
from playground.reading.reader import rows
from playground.reading.sources import open_prompt, open_reply
from playground.ui import gradio_queue
from playground.ui.config import ServerConfig
from playground.ui.context import ServerState
from playground.ui.guard import is_operator
from playground.ui.input_file import without_template
from playground.ui.jobs import QueuedJob


class EndpointCall:
    """One call of an endpoint, and who made it. Its methods run in a worker thread."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._server: ServerState = request.app.state.server
        self._config: ServerConfig = self._server.config
        self._is_operator = is_operator(request.scope, self._config)
        self._remarks: dict[str, None] = {}  # What the command would print on standard error
        self.stop = threading.Event()  # Setting it ends the model's work.

    def render(self, text: str, model: str = "", think: bool | None = None) -> Json:
        """Show the exact tokens that the model gets for a conversation, a request or a raw prompt.

        Args:
            text: The input itself, such as chat JSON, a request body or a log. Paths and URLs are never read.
            model: One of this playground's models. By default its first.
            think: Switches thinking on or off, whatever the input says.
        """
        prompt = api.render(self._open(text), model=self._checkpoint(model).name, think=think)
        self._remarks |= dict.fromkeys(results.warnings_of(prompt))
        return results.prompt_json(prompt)

    def check(self, text: str, model: str = "") -> Json:
        """Find what is wrong with a prompt, a request, a response, or each row of a dataset or a log.

        Args:
            text: The input itself. Paths and URLs are never read.
            model: One of this playground's models. By default its first.
        """
        return results.checked_json(api.check_source(self._rows(text), model=self._checkpoint(model).name))

    def parse(self, text: str, in_thought: bool = False) -> Json:
        """Split a model's raw reply, or a server's response, into its thought, answer and tool calls.

        Args:
            text: The reply itself.
            in_thought: Whether its prompt ended inside an open thought.
        """
        opened = self._noted(open_reply(self._rows(text, "reply")))
        return results.parsed_json(opened, opened.parsed_reply(in_thought=in_thought))

    def diff(self, text: str, other: str = "", model: str = "", other_model: str = "") -> Json:
        """Compare two prompts token by token, or one conversation as two models render it.

        Args:
            text: The left side: a conversation, a request or a raw prompt. Paths and URLs are never read.
            other: The right side. By default the same as the left.
            model: One of this playground's models. By default its first.
            other_model: The model of the right side. By default the same as the left.
        """
        left, right = (map(self._opened_row, self._rows(each)) for each in (text, other))
        name, other_name = self._checkpoint(model).name, self._checkpoint(other_model).name if other_model else None
        return results.comparison_json(api.diff(left, right if other else None, model=name, other_model=other_name))

    def run(
        self,
        text: str,
        model: str = "",
        think: bool | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        max_tokens: int | None = None,
    ) -> Json:
        """Run the model, and return its thought, answer, tool calls and IDs. No tool is run.

        Args:
            text: A conversation, a request or a raw prompt. Paths and URLs are never read.
            model: One of this playground's models. By default its first.
            think: Switches thinking on or off, whatever the input says.
            temperature: 0 is greedy. By default the request's, or else the model's.
            seed: Makes sampling repeatable.
            max_tokens: The most tokens to generate.
        """
        opened, checkpoint = self._open(text), self._checkpoint(model)
        if not opened.has_prompt:
            raise PlaygroundError(f"This is {opened.format}, so there is no prompt to run.")
        prompt = self._allowed(api.render(opened, model=checkpoint.name, think=think))
        given = {"temperature": temperature, "seed": seed, "max_tokens": max_tokens}
        chosen = Sampling.requested(opened.request) | {name: each for name, each in given.items() if each is not None}
        options = GenerationOptions(
            sampling=self._config.capped(Sampling.of(checkpoint, **chosen), is_operator=self._is_operator),
            visitor=self._visitor(),
            notices=unapplied_notices(opened.request),
        )
        engine = self._engine(checkpoint)
        turn = Turn(document=prompt.document, checkpoint=checkpoint, engine=engine, options=options, stop=self.stop)
        self._do_in_turn(turn, len(text))
        if error := turn.rounds[-1].error:
            raise PlaygroundError(error)
        return results.turn_json(turn) | results.toy_json(checkpoint)

    def why(self, text: str, model: str = "", span: str = "") -> Json:
        """Explain the last model message: how likely it is, and which parts of the prompt it rests on.

        Args:
            text: A conversation that ends in a model message. Paths and URLs are never read.
            model: One of this playground's models. By default its first.
            span: Explain only the last place in that message that reads like this.
        """
        checkpoint = self._checkpoint(model)
        explanation = attribution.explain(self._open(text), checkpoint, self._engine(checkpoint), span or None)
        self._allowed(explanation.reply.prompt, len(explanation.reply.ids))
        explanation.visitor, explanation.stop = self._visitor(), self.stop
        self._do_in_turn(explanation, len(text))
        return explanation.as_json() | results.toy_json(checkpoint)

    def answer(self, verb: Callable[..., Json], *arguments: Any) -> str:
        """The JSON of a verb. A failure becomes the error that Gradio passes on to its client."""
        shown = partial(self._config.shown, is_operator=self._is_operator)
        try:
            result = validate_call(verb.__get__(self))(*arguments)
        except ValidationError as error:
            detail = error.errors()[0]
            message = f"{detail['input']!r:.50} is not a valid argument. {detail['msg']}."
            raise gr.Error(shown(message), print_exception=False) from error
        except PlaygroundError as error:
            raise gr.Error(shown(str(error)), print_exception=False) from error
        return shown(json.dumps(result | {"remarks": list(self._remarks)}))

    def _checkpoint(self, model: str) -> Checkpoint:
        return self._config.checkpoint(model, is_operator=self._is_operator)

    def _rows(self, text: str, kind: Kind | None = None) -> Iterator[Row]:
        """The rows of a text. Having no folder, they read no path."""
        if self._is_operator:
            yield from rows(text, kind=kind)
            return
        for row in rows(text, kind=kind, media_limits=limits.VISITOR_MEDIA_LIMITS):
            limits.refuse_above(row.number, limits.VISITOR_ROWS, "rows")
            yield without_template(row)

    def _open(self, text: str) -> Opened:
        return self._noted(open_prompt(self._rows(text)))

    def _opened_row(self, row: Row) -> Row:
        return replace(row, opened=self._noted(row.open()))

    def _noted(self, opened: Opened) -> Opened:
        self._remarks |= dict.fromkeys(each.message for each in opened.conversions)
        return replace(opened, conversions=())

    def _allowed(self, prompt: Prompt, more_tokens: int = 0) -> Prompt:
        if not self._is_operator:
            limits.refuse_above(len(prompt) + more_tokens, self._config.max_prompt_tokens, "tokens to run here")
        return prompt

    def _visitor(self) -> str:
        """A visitor's call shares no cached prefix with any other."""
        return "" if self._is_operator else secrets.token_hex()

    def _engine(self, checkpoint: Checkpoint) -> Engine:
        engine = self._config.engine(checkpoint)
        if shortage := engine.requirements().shortage:
            raise PlaygroundError(shortage)
        return engine

    def _do_in_turn(self, work: Iterable[Any], size: int) -> None:
        """Iterate over `work` in the queue in which the page's runs wait, and raise what it raises."""
        outcome: list[PlaygroundError | None] = []

        def updates() -> Iterator[Any]:
            try:
                for _ in work:
                    yield from ()
                outcome.append(None)
            except PlaygroundError as error:
                outcome.append(error)

        async def follow() -> None:
            async for _ in self._server.jobs.follow(job.id, partial(gradio_queue.submit, self._request)):
                pass

        job = QueuedJob(tab=secrets.token_hex(), size=size, updates=updates(), stop=self.stop)
        self._server.jobs.add(job, is_operator=self._is_operator)
        anyio.from_thread.run(follow)
        if error := outcome[0] if outcome else PlaygroundError("The run failed."):
            raise error


# Each verb, and whether it waits for the model
VERBS: dict[Callable[..., Json], bool] = {
    EndpointCall.render: False,
    EndpointCall.check: False,
    EndpointCall.parse: False,
    EndpointCall.diff: False,
    EndpointCall.run: True,
    EndpointCall.why: True,
}


def register(app: gr.Server) -> None:
    """Add the verbs to an application."""
    # Those that wait for the model must leave threads to the others, and places in Gradio's queue to the model's jobs.
    threads = {False: anyio.CapacityLimiter(limits.CALLS_AT_ONCE), True: anyio.CapacityLimiter(limits.CALLS_AT_ONCE)}
    uncollected = gradio_queue.UncollectedResults(app)
    for verb, waits in VERBS.items():
        # With `queue`, Gradio's MCP server would call this one over loopback, and every client would be the operator.
        app.api(
            _endpoint(app, verb, threads[waits], uncollected),
            name=verb.__name__,
            queue=False,
            concurrency_limit=limits.CALLS_AT_ONCE,
            concurrency_id=f"waits: {waits}",
        )


def _endpoint(
    app: gr.Server,
    verb: Callable[..., Json],
    threads: anyio.CapacityLimiter,
    uncollected: gradio_queue.UncollectedResults,
) -> Callable[..., Any]:
    """A function with the verb's name, docstring and parameters, but for `self`, in whose place it gets the request."""

    @wraps(verb, assigned=("__name__", "__doc__"))
    async def endpoint(request: Any, *arguments: Any) -> str:
        scope = getattr(request, "request", request).scope  # Gradio wraps the request, except for MCP.
        call = EndpointCall(Request({**scope, "app": app}))
        uncollected.drop_old()
        answer = asyncio.ensure_future(anyio.to_thread.run_sync(call.answer, verb, *arguments, limiter=threads))
        try:
            while not (await asyncio.wait([answer], timeout=0.25))[0]:
                if gradio_queue.client_has_left(app):
                    call.stop.set()
            return answer.result()
        finally:  # MCP cancels a call whose client has left.
            call.stop.set()

    first, *others = inspect.signature(verb).parameters.values()
    parameters = [first.replace(name="request", annotation=gr.Request), *others]
    del endpoint.__wrapped__
    endpoint.__signature__ = inspect.Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
    endpoint.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    return endpoint
