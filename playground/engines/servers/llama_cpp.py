"""llama.cpp's `llama-server`, through its own endpoints, which take and return IDs."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from playground.conversation import Json
from playground.engines.protocol import (
    ALTERNATIVES,
    Choice,
    Event,
    Notice,
    Progress,
    Request,
    Reused,
    Sampled,
    for_kind,
)
from playground.engines.servers import media
from playground.engines.servers.server import CHAT_ROUTE, Server, incomplete_reply
from playground.errors import PlaygroundError

# Whatever is left out takes the value that the server was started with.
_NEUTRAL = {
    "samplers": ["top_k", "temperature", "top_p"],  # No min_p and no penalties; top_p comes last, as in transformers.
    "dynatemp_range": 0,
    "mirostat": 0,
    "min_keep": 0,
    "logit_bias": [],
    "ignore_eos": False,
    "grammar": "",
    "stop": [],
    "n_cache_reuse": 0,  # It shifts cached chunks into a new place, which only approximates them.
    "backend_sampling": False,
    "post_sampling_probs": False,
}
# Build 9222 reads every reply as chat, and fails on a byte that is not UTF-8, as the first one of a fork can be.
# This parser reads nothing. Builds that cope with such bytes ignore it.
_NO_PARSER = '{"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0}'
# Pictures are sent at their final size, which the server keeps if it lies within these bounds.
_ANY_BUDGET = "For pictures, start the server with --image-min-tokens 1 --image-max-tokens 1120 --ubatch-size 1120."
_MODALITIES = {"image": "vision", "audio": "audio"}  # The server's name for each kind of media


class LlamaCpp(Server):
    """Runs on `llama-server`."""

    label = "llama.cpp"
    context_option = "--ctx-size"
    rendered_routes = (CHAT_ROUTE,)

    def _read_properties(self, model: Json) -> None:
        self._properties = self._connection.ask("/props")
        if self._properties.get("role") == "router":
            raise PlaygroundError("This llama-server routes between models. Start it with one, by --model or -hf.")
        self.context_length = self._properties["default_generation_settings"]["n_ctx"]
        self._vocabulary_size = model["meta"]["n_vocab"]
        self._start = self._tokenize("", add_special=True)  # <bos>, if the GGUF asks for it

    def check_vocabulary(self) -> None:
        self._spellings.check(self._detokenize, self._vocabulary_size)

    def _detokenize(self, ids: Sequence[int]) -> str:
        return str(self._connection.ask("/detokenize", {"tokens": ids})["content"])

    def _tokenize(self, text: str, *, add_special: bool = False) -> list[int]:
        return list(self._connection.ask("/tokenize", {"content": text, "add_special": add_special})["tokens"])

    def _render(self, body: Json, route: str) -> list[int]:
        files = [file for message in body["messages"] for file in media.parts_of(message)]
        # The server takes the template's <bos> off, and puts its own on when it tokenizes.
        text = self._connection.ask("/apply-template", body)["prompt"]
        if not files:
            return self._tokenize(text, add_special=True)
        head, *tails = text.split(self._properties["media_marker"])
        if len(tails) != len(files):
            raise PlaygroundError(f"The server's template places {len(tails)} of the {len(files)} media files.")
        ids = self._tokenize(head, add_special=True)
        for (kind, data), tail in zip(files, tails, strict=True):
            ids += media.expanded_ids(kind, self._soft_tokens(data), self._checkpoint) + self._tokenize(tail)
        return ids

    def _soft_tokens(self, data: str) -> int:
        """No endpoint counts media, but the first event of a run tells the length of its prompt."""
        prompt = {"prompt_string": self._properties["media_marker"], "multimodal_data": [data]}
        body = {"prompt": prompt, "n_predict": 1, "stream": True, "return_progress": True, "cache_prompt": False}
        with closing(self._connection.stream("/completion", body, threading.Event())) as events:
            for event in events:
                return int(event["tokens_evaluated"]) - len(self._start) - 2
        raise incomplete_reply()

    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        sampling = request.sampling
        settings = _NEUTRAL | {
            "temperature": sampling.temperature,
            "top_k": sampling.top_k,
            "top_p": sampling.top_p,
            "n_probs": ALTERNATIVES,
            "return_tokens": True,
            "chat_parser": _NO_PARSER,
            # The server has one cache for everybody, so only the operator reads from it. A seed must repeat, and a
            # resumed run rounds differently from a cold one.
            "cache_prompt": not request.visitor and sampling.seed is None,
        }
        files = self._files(request)
        reply: list[int] = []
        withheld = 0
        while not stop.is_set():
            prompt, length = yield from self._prompt(request, files, reply)
            rest = sampling.after(len(reply))
            body = settings | {
                "prompt": prompt,
                "seed": -1 if rest.seed is None else rest.seed,
                "n_predict": withheld or rest.max_tokens,
                "stream": not withheld,
                "return_progress": not (withheld or reply),
            }
            with closing(self._connection.stream("/completion", body, stop)) as events:
                if withheld:
                    yield from _unstreamed(events, reply, stop)
                    withheld = 0
                    continue
                withheld = yield from self._streamed(events, reply, length, stop)
            if not withheld:
                return
            if sampling.temperature:
                yield Notice(text="llama.cpp withheld the IDs of a split character, so those tokens were drawn again.")

    def _streamed(
        self, events: Iterator[Any], reply: list[int], length: int, stop: threading.Event
    ) -> Generator[Event, None, int]:
        """Returns 0 at the end, or how many tokens the stream withheld, which must be fetched without streaming."""
        seen = 0
        for index, event in enumerate(events):
            if not index and not reply:
                yield from media.count_notice(event["tokens_evaluated"], length, _ANY_BUDGET)
            if progress := event.get("prompt_progress"):
                if not index:
                    yield Reused(count=progress["cache"])
                yield Progress(stage="read", done=progress["processed"], total=progress["total"])
                continue
            count: int = event["tokens_predicted"] - seen
            if event["stop"]:
                return count
            if not event["tokens"]:
                continue
            (token,) = event["tokens"]
            before = self._bytes_before(token, event["content"], count - 1)
            if before is None:
                return count
            seen += count
            reply += [*before, token]
            yield from (Sampled(id=each, probability=None) for each in before)
            yield _sampled(token, event.get("completion_probabilities"))
        if not stop.is_set():
            raise incomplete_reply()
        return 0

    def _bytes_before(self, token: int, text: str, count: int) -> list[int] | None:
        """The stream skips a token that ends inside a character. With a token to each missing byte, all is known."""
        if not count:
            return []
        missing = text.encode().removesuffix(self._checkpoint.vocabulary.to_bytes(token))
        byte_ids = self._spellings.byte_ids
        if len(missing) != count or "\ufffd" in text or not all(byte >= 0x80 and byte in byte_ids for byte in missing):
            return None
        return [byte_ids[byte] for byte in missing]

    def _files(self, request: Request) -> list[str]:
        for kind in {attachment.kind for attachment in request.prompt.attachments}:
            if not self._properties["modalities"].get(for_kind(_MODALITIES, kind, self.label)):
                raise PlaygroundError(f"This llama-server takes no {kind} input. Start it with the model's --mmproj.")
        return [each.lossless_url(resized=True).partition(",")[2] for each in request.prompt.attachments]

    def _prompt(self, request: Request, files: list[str], reply: list[int]) -> Generator[Notice, None, tuple[Any, int]]:
        """The prompt to send, and its length. Beside media the server takes only text, so that is checked."""
        ids = [*request.ids, *reply]
        if not files:
            return ids, len(ids)
        segments = media.text_segments(ids, request.prompt.attachments)
        started = segments[0][: len(self._start)] == self._start
        if started:
            del segments[0][: len(self._start)]
        texts = [self._checkpoint.vocabulary.decode(segment)[0] for segment in segments]
        if not started or list(map(self._tokenize, texts)) != segments:
            yield Notice(
                text="Beside media llama.cpp takes text and not IDs, and it splits this text into other tokens than "
                "those shown. A control token that was kept as plain text becomes a real one."
            )
        return {"prompt_string": self._properties["media_marker"].join(texts), "multimodal_data": files}, len(ids)


def _unstreamed(events: Iterator[Any], reply: list[int], stop: threading.Event) -> Iterator[Sampled]:
    """An answer that is not streamed has every ID, but probabilities only for the tokens that end a character."""
    answer = next(events, None)
    if stop.is_set():
        return
    if not answer or not answer["tokens"]:
        raise incomplete_reply()
    known = answer.get("completion_probabilities") or []
    for token in answer["tokens"]:
        reply.append(token)
        sure = answer["tokens"].count(token) == 1
        yield _sampled(token, [entry for entry in known if sure and entry["id"] == token])


def _sampled(token: int, entries: list[Any] | None) -> Sampled:
    if not entries or not entries[0]["top_logprobs"]:
        return Sampled(id=token, probability=None)
    alternatives = [Choice(each["id"], math.exp(each["logprob"])) for each in entries[0]["top_logprobs"]]
    return Sampled(id=token, probability=math.exp(entries[0]["logprob"]), alternatives=alternatives)
