"""Any other server with OpenAI's `/v1/completions`. It is sent text, and little that it does can be checked."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing

from playground.caching import cached_property
from playground.conversation import Json
from playground.engines.protocol import Event, Notice, Request
from playground.engines.servers.server import incomplete_reply
from playground.engines.servers.text import TextServer
from playground.errors import PlaygroundError

_ALTERNATIVES = 5  # The most that OpenAI's specification allows
_NEUTRAL = {
    **{"presence_penalty": 0, "frequency_penalty": 0},
    # The rest is not in the specification, and servers differ in which of it they read.
    **{"min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1},
    **{"skip_special_tokens": False, "spaces_between_special_tokens": False},
}
_UNKNOWN_CONTEXT = 2**31


class Completions(TextServer):
    """Runs on a server of which nothing is known but that it follows OpenAI's specification."""

    label = "the server"
    context_option = "context"

    def _read_properties(self, model: Json) -> None:
        self.context_length = model.get("max_model_len") or self._checkpoint.context_length or _UNKNOWN_CONTEXT

    @cached_property
    def _start(self) -> Sequence[int]:  # type: ignore[override]
        """Finding this out makes the server generate, so it waits for the first run."""
        bos, added = self._checkpoint.special_tokens.get("bos_token", ""), self._checkpoint.vocabulary.added
        return [added[bos]] if bos in added and self._adds_bos(bos) else ()

    def _adds_bos(self, bos: str) -> bool:
        """Whether it would put a second <bos> before ours, going by its count of a short prompt."""
        text = bos + "a"
        answer = self._connection.ask("/v1/completions", {"model": self.model, "prompt": text, "max_tokens": 1})
        return bool((answer.get("usage") or {}).get("prompt_tokens") == len(self._checkpoint.vocabulary.ids(text)) + 1)

    def check_vocabulary(self) -> None:
        """The specification has no route for it, and every run says so."""

    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        if request.prompt.attachments:
            raise PlaygroundError("/v1/completions takes no media. Remove it, or use llama.cpp, vLLM or Ollama.")
        sampling, vocabulary = request.sampling, self._checkpoint.vocabulary
        body = _NEUTRAL | sampling.model_dump(exclude_none=True, exclude=set() if sampling.top_k else {"top_k"})
        body |= {
            "model": self.model,
            "prompt": self._spell(self._without_start(request.ids)),
            # So that the server itself ends the reply, and then sends its counts. The specification allows four.
            "stop": [vocabulary.label(token) for token in sorted(self._checkpoint.stop_ids)][:4],
            "logprobs": _ALTERNATIVES,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        yield Notice(
            text="Unverified: this server takes text and not IDs. Its vocabulary, how it split the prompt, which "
            "settings it applied and what its probabilities mean cannot be checked."
        )
        reply: list[int] = []
        held: list[Event] = []  # The last token ends the run, so it waits until the counts have been compared.
        usage: Json = {}
        reason = None
        with closing(self._connection.stream("/v1/completions", body, stop)) as events:
            for event in events:
                usage = event.get("usage") or usage
                for choice in event["choices"]:
                    reason = choice.get("finish_reason") or reason
                    held += self._read_tokens(choice["text"], _entries(choice), reply)
                    if len(reply) < sampling.max_tokens and self._checkpoint.stop_ids.isdisjoint(reply[-1:]):
                        yield from held
                        held.clear()
        if stop.is_set():
            return
        if not reason:
            raise incomplete_reply()
        yield from _compare_counts(usage, len(request.ids), len(reply))
        yield from held
        if reason == "stop":
            yield from self._assume_stop([*request.ids, *reply])


def _entries(choice: Json) -> list[Json]:
    """A choice's log-probabilities in the form that chat completions have, which some servers use here too."""
    logprobs = choice.get("logprobs") or {}
    if "content" in logprobs:
        return list(logprobs["content"] or ())
    tokens = logprobs.get("tokens") or ()
    tables = logprobs.get("top_logprobs") or [{}] * len(tokens)
    return [
        {
            "token": token,
            "logprob": logprob,
            "top_logprobs": [{"token": other, "logprob": value} for other, value in table.items()],
        }
        for token, logprob, table in zip(tokens, logprobs.get("token_logprobs") or (), tables, strict=False)
        if isinstance(table, dict)
    ]


def _compare_counts(usage: Json, prompt: int, reply: int) -> Generator[Notice]:
    if (read := usage.get("prompt_tokens")) is None:
        yield Notice(text="Unverified: the server did not count the tokens of the prompt.")
    elif read != prompt:
        yield Notice(
            text=f"The server's prompt has {read:,} tokens, and the one shown has {prompt:,}. "
            "It may have applied a template of its own, cut the prompt short, or run another model."
        )
    if (written := usage.get("completion_tokens", 0)) > reply + 1:  # Some count the stop token.
        yield Notice(
            text=f"The server wrote {written:,} tokens and sent {reply:,}. If it hides control tokens, thoughts and "
            "calls are misread as the answer: set it to show special tokens."
        )
