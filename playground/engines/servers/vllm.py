"""vLLM: `/v1/completions` for IDs alone, and `/inference/v1/generate` for IDs with media."""

import hmac
import math
import re
import secrets
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from playground.conversation import Json
from playground.engines.protocol import ALTERNATIVES, Choice, Event, Request, Reused, Sampled, for_kind
from playground.engines.servers import media
from playground.engines.servers.server import CHAT_ROUTE, Server, incomplete_reply

# Whatever is left out is taken from the server's copy of generation_config.json.
_NEUTRAL = {"min_p": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_PART_TYPES = {"image": "image_url", "audio": "audio_url"}
_SAME_BUDGET = "For pictures, start the server with the same max_soft_tokens in --mm-processor-kwargs."
_SECRET = secrets.token_bytes()  # It outlasts a connection, so that a visitor's next run finds the same cache.


class Vllm(Server):
    """Runs on vLLM."""

    context_option = "--max-model-len"
    rendered_routes = (CHAT_ROUTE,)

    def _read_properties(self, model: Json) -> None:
        version = re.match(r"\d+(\.\d+)*", self._connection.ask("/version")["version"])
        self.label = f"vLLM {version[0]}" if version else "vLLM"
        # A LoRA adapter's entry in the list of models has no length.
        self.context_length = self._connection.ask("/tokenize", {"model": self.model, "prompt": "a"})["max_model_len"]

    def check_vocabulary(self) -> None:
        self._spellings.check(self._detokenize, self._checkpoint.vocabulary.size)

    def _detokenize(self, ids: Sequence[int]) -> str:
        return str(self._connection.ask("/detokenize", {"model": self.model, "tokens": ids})["prompt"])

    def _render(self, body: Json, route: str) -> list[int]:
        return list(self._connection.ask("/tokenize", body)["tokens"])

    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        ids = request.ids
        stop_ids = sorted(self._checkpoint.stop_ids)
        settings = _NEUTRAL | request.sampling.model_dump() | {"stop_token_ids": stop_ids, "logprobs": ALTERNATIVES}
        # A resumed run rounds differently from a cold one, so a fixed seed gets a cache that nothing has filled.
        owner = request.visitor.encode() if request.sampling.seed is None else secrets.token_bytes()
        body = {
            "model": self.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            "return_token_ids": True,
            "cache_salt": hmac.new(_SECRET, owner, "sha256").hexdigest(),
        }
        if request.prompt.attachments:
            path, body = "/inference/v1/generate", body | self._with_media(request, ids) | {"sampling_params": settings}
        else:
            path, body = "/v1/completions", body | settings | {"prompt": ids, "return_tokens_as_token_ids": True}
        last: list[Sampled] | None = None
        with closing(self._connection.stream(path, body, stop)) as events:
            for event in events:
                if theirs := event.get("prompt_token_ids"):
                    yield from media.difference_notice(theirs, ids, _SAME_BUDGET)
                if cached := (event.get("usage") or {}).get("prompt_tokens_details"):
                    yield Reused(count=cached["cached_tokens"])
                for choice in event["choices"]:
                    if choice.get("finish_reason") not in (None, "abort"):
                        last = list(_sampled(choice))  # The count of cached tokens follows, and must not be cut off.
                    else:
                        yield from _sampled(choice)
        if last is None and not stop.is_set():
            raise incomplete_reply()
        yield from last or ()

    def _with_media(self, request: Request, ids: list[int]) -> Json:
        """One placeholder for each file, which the server expands."""
        attachments = request.prompt.attachments
        collapsed, *tails = media.text_segments(ids, attachments)
        for attachment, tail in zip(attachments, tails, strict=True):
            collapsed += [media.placeholder_id(attachment.kind, self._checkpoint), *tail]
        parts = [
            {"type": for_kind(_PART_TYPES, each.kind, "vLLM"), "url": each.lossless_url(resized=False)}
            for each in attachments
        ]
        return {"token_ids": collapsed, "content_parts": parts}


def _sampled(choice: Json) -> Iterator[Sampled]:
    tokens, logprobs = choice["token_ids"] or [], choice.get("logprobs") or {}
    if "content" in logprobs:
        tables = [{each["token_id"]: each["logprob"] for each in row["top_logprobs"]} for row in logprobs["content"]]
    else:
        rows = logprobs.get("top_logprobs") or [{}] * len(tokens)
        tables = [{int(name.removeprefix("token_id:")): value for name, value in row.items()} for row in rows]
    for token, table in zip(tokens, tables, strict=True):
        best = sorted(table, key=table.__getitem__, reverse=True)[:ALTERNATIVES]
        alternatives = [Choice(each, math.exp(table[each])) for each in best]
        yield Sampled(id=token, probability=math.exp(table[token]) if table else None, alternatives=alternatives)
