"""Ollama, through `/api/generate`. It takes text, but can be made to tell which IDs it read."""

import base64
import re
import threading
from collections.abc import Generator, Iterator
from contextlib import closing

from playground.checkpoint import Checkpoint
from playground.conversation import Conversation, Json
from playground.engines.protocol import ALTERNATIVES, Event, Notice, Progress, Request, Sampled, for_kind
from playground.engines.servers import media
from playground.engines.servers.connection import Connection
from playground.engines.servers.server import CHAT_ROUTE, explain_malformed_answers
from playground.engines.servers.text import TextServer
from playground.errors import PlaygroundError

_OLDEST = (0, 12, 11)  # The first with log-probabilities
# Whatever is left out is taken from the model's Modelfile.
_NEUTRAL = {"min_p": 0, "typical_p": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "stop": []}
# Every token ends in the empty string, so with these options Ollama reads the prompt and writes nothing. With a limit
# of 1, it would end by that limit first, and keep the token.
_READ_ONLY = {"num_predict": 2, "stop": [""]}
# With these it draws one token, which is hardly ever a stop token, and so reports the likeliest ones.
_ANY_TOKEN = {"num_predict": 1, "temperature": 1000, "top_k": 0, "top_p": 1, "seed": 0}
_NEGLIGIBLE = 0.001
_CAPABILITIES = {"image": "vision"}  # Ollama's name for each kind of media
_PICTURE_TAG = re.compile(r"\[img-(\d+)\]")
_PICTURE_REMEDY = "Ollama gives every Gemma 4 picture a budget of 280, so choose that one."


def is_ollama(connection: Connection) -> bool:
    """Its list of models does not tell, since it names each model's publisher as the owner."""
    try:
        return "version" in connection.ask("/api/version")
    except (PlaygroundError, ValueError):
        return False


def _checked_digests(checkpoint: Checkpoint) -> set[str]:
    """Ollama's hashes of the models that were found to have this checkpoint's vocabulary."""
    return set()


class Ollama(TextServer):
    """Runs on Ollama."""

    context_option = "OLLAMA_CONTEXT_LENGTH"
    # Its other chat routes ignore the request to render only, and would run the model.
    rendered_routes = (CHAT_ROUTE, "/api/chat", "/api/generate")
    rendering_caveats = (
        "Ollama reports its prompt as text. The IDs on its side are those that the checkpoint's tokenizer gives that "
        "text, and are unverified.",
    )

    def _read_properties(self, model: Json) -> None:
        version = tuple(map(int, re.findall(r"\d+", self._connection.ask("/api/version")["version"])[:3]))
        self.label = f"Ollama {'.'.join(map(str, version))}"
        if (0, 0, 0) < version < _OLDEST:  # A build from source is 0.0.0.
            raise PlaygroundError(f"{self.label} does not report its tokens. Update it.")
        shown = self._connection.ask("/api/show", {"model": self.model})
        info = shown["model_info"]
        self._capabilities = shown["capabilities"]
        self._start = [info["tokenizer.ggml.bos_token_id"]] if info.get("tokenizer.ggml.add_bos_token") else []
        self.context_length = info[f"{info['general.architecture']}.context_length"]  # Until it is loaded with less

    def check_vocabulary(self) -> None:
        """The listing is many megabytes, so it is fetched once for each version of a model."""
        checked, digest = self._checkpoint.derived(_checked_digests), self._entry("/api/tags")["digest"]
        if digest in checked:
            return
        info = self._connection.ask("/api/show", {"model": self.model, "verbose": True})["model_info"]
        for token, theirs in enumerate(info["tokenizer.ggml.tokens"]):
            ours = self._checkpoint.vocabulary.piece(token)
            if ours and ours.replace("▁", " ") != theirs.replace("▁", " "):  # Converters spell some spaces out.
                raise self._spellings.mismatch(token, ours, theirs)
        checked.add(digest)

    def _entry(self, listing: str) -> Json:
        return next((each for each in self._connection.ask(listing)["models"] if each["name"] == self.model), {})

    def generate(self, request: Request, stop: threading.Event) -> Iterator[Event]:
        """Load the model first, because only then does Ollama tell how long a context it has given it."""
        with explain_malformed_answers():
            if not self._entry("/api/ps"):
                yield Progress(stage="load", done=0, total=0)
            if not self._answer({"model": self.model}, stop):
                return
            self.context_length = self._entry("/api/ps").get("context_length", self.context_length)
        yield from super().generate(request, stop)

    def _run(self, request: Request, stop: threading.Event) -> Generator[Event]:
        sampling, body = request.sampling, self._body(request)
        yield Progress(stage="read", done=0, total=len(request.ids))
        length = yield from self._check_prompt(request, body, stop)
        options = _NEUTRAL | sampling.model_dump(include={"temperature", "top_k", "top_p"})
        options |= {"seed": -1 if sampling.seed is None else sampling.seed, "num_predict": sampling.max_tokens}
        reply: list[int] = []
        last: Json = {}
        with closing(self._connection.stream("/api/generate", body | {"options": options}, stop)) as events:
            for last in events:
                yield from self._read_tokens(last["response"], last.get("logprobs") or (), reply)
        if stop.is_set():
            return
        if not last.get("done"):
            raise PlaygroundError(
                "Ollama broke the reply off, as it does when a token repeats 30 times. If none did, check its log."
            )
        stopped = last["done_reason"] == "stop"
        if (written := last["eval_count"] - int(stopped)) != len(reply):
            yield Notice(text=f"Ollama sent {len(reply):,} of its tokens, not {written:,}. It drops what is not UTF-8.")
        if stopped:
            yield from self._find_stop(request, body, reply, length, stop)

    def _body(self, request: Request) -> Json:
        attachments = request.prompt.attachments
        for each in attachments:
            if for_kind(_CAPABILITIES, each.kind, "On Ollama, the playground") not in self._capabilities:
                raise PlaygroundError(f"Ollama's {self.model} takes no {each.kind} input. Choose a model that does.")
        head, *tails = media.text_segments(request.ids, attachments)
        texts = [self._spell(segment) for segment in (self._without_start(head), *tails)]
        if not (any(texts) or attachments):
            raise PlaygroundError("Ollama cannot run a prompt that has no text. Write at least one token.")
        if "vision" in self._capabilities and (tag := next(filter(None, map(_PICTURE_TAG.search, texts)), None)):
            raise PlaygroundError(f"Ollama would take the text {tag[0]} for a picture. Reword it.")
        return {
            "model": self.model,
            "prompt": texts[0] + "".join(f"[img-{number}]{text}" for number, text in enumerate(texts[1:])),
            "images": [each.lossless_url(resized=False).partition(",")[2] for each in attachments],
            "raw": True,
            "truncate": False,  # By default it silently drops the start of a prompt that does not fit.
            "shift": False,
            "logprobs": True,
            "top_logprobs": ALTERNATIVES,
        }

    def _check_prompt(self, request: Request, body: Json, stop: threading.Event) -> Generator[Notice, None, int]:
        """Have Ollama read the prompt, which the run then finds in its cache. Returns its count of the tokens.

        Outside raw mode its answer lists the prompt's IDs as `context`, and a template of only the prompt changes none.
        It would move pictures to the front, though, so with those there is only the count.
        """
        ours, listed = request.ids, {"raw": False, "template": "{{ .Prompt }}", "context": []}
        answer = self._answer(body | ({} if body["images"] else listed) | {"options": _READ_ONLY}, stop)
        if not answer:
            return 0
        length: int = answer["prompt_eval_count"]
        if body["images"]:
            yield from media.count_notice(length, len(ours), _PICTURE_REMEDY)
            yield Notice(text="Unverified: Ollama resizes pictures itself, and beside them it only counts the tokens.")
        elif "context" not in answer:  # Ollama calls it deprecated.
            yield Notice(text=f"Unverified: Ollama only counts this prompt's tokens, as {length:,} of {len(ours):,}.")
        elif (theirs := [*self._start, *answer["context"]]) != ours:
            position = media.first_difference(theirs, ours)
            yield Notice(
                text=f"Ollama takes text and not IDs, and from token {position:,} on it read other tokens than those "
                "shown. A control token that was kept as plain text becomes a real one."
            )
        elif length != len(ours):
            yield Notice(text=f"Ollama's prompt has {length:,} tokens, and the one shown has {len(ours):,}.")
        return length

    def _find_stop(
        self, request: Request, body: Json, reply: list[int], length: int, stop: threading.Event
    ) -> Generator[Event]:
        """Ollama keeps its stop token back. So it is asked for the likeliest tokens at the place where it stopped."""
        again = body | {"prompt": body["prompt"] + self._checkpoint.vocabulary.decode(reply)[0]}
        answer = self._answer(again | {"options": _NEUTRAL | _ANY_TOKEN}, stop)
        if not answer:
            return
        same_place = answer["prompt_eval_count"] == length + len(reply) and answer.get("logprobs")
        likeliest = self._alternatives(answer["logprobs"][0]) if same_place else []
        stops = [each for each in likeliest if each.id in self._checkpoint.stop_ids]
        if not stops:
            yield from self._assume_stop([*request.ids, *reply])
            return
        best, *rivals = stops
        if request.sampling.temperature and any(each.probability > best.probability * _NEGLIGIBLE for each in rivals):
            yield Notice(text="Unverified: Ollama does not say which stop token it drew. The likeliest is shown.")
        yield Sampled(id=best.id, probability=best.probability, alternatives=likeliest)

    def _answer(self, body: Json, stop: threading.Event) -> Json:
        """The whole answer of `/api/generate`, or nothing if the run was stopped."""
        with closing(self._connection.stream("/api/generate", body | {"stream": False}, stop)) as events:
            answer: Json = next(events, {})
        if not answer and not stop.is_set():
            raise PlaygroundError("Ollama sent an empty answer. Check its log.")
        return answer

    def _chat_request(self, conversation: Conversation) -> Json:
        """Ollama ignores `chat_template_kwargs`, and has its own switch for thinking."""
        body = super()._chat_request(conversation)
        if conversation.enable_thinking is not None:
            body["reasoning_effort"] = "medium" if conversation.enable_thinking else "none"
        return body

    def _render(self, body: Json, route: str) -> list[int]:
        if self.model not in (named := body.get("model"), f"{named}:latest"):
            raise PlaygroundError(f"This request is for {named}, and the playground is set to {self.model}.")
        answer = self._connection.ask(route, body | {"stream": False, "_debug_render_only": True})
        head, *rest = _PICTURE_TAG.split(text := answer["_debug_info"]["rendered_template"])
        if not (count := answer["_debug_info"].get("image_count")):
            return [*self._start, *self._checkpoint.vocabulary.ids(text)]
        pictures = list(_pictures_in(body))[-count:]  # It drops the oldest messages to fit its context.
        ids = [*self._start, *self._checkpoint.vocabulary.ids(head)]
        for number, tail in zip(rest[::2], rest[1::2], strict=True):
            ids += media.expanded_ids("image", self._soft_tokens(pictures[int(number)]), self._checkpoint)
            ids += self._checkpoint.vocabulary.ids(tail)
        return ids

    def _soft_tokens(self, picture: str) -> int:
        """No route counts a picture, but a prompt of only that picture has its tokens, an opener and a closer."""
        if base64.b64decode(picture[:16])[8:12] == b"WAVE":  # Ollama's clients send clips among the pictures.
            raise PlaygroundError("The tokens that Ollama gives a clip cannot be counted.")
        body = {"model": self.model, "prompt": "[img-0]", "images": [picture], "raw": True, "options": _READ_ONLY}
        return int(self._answer(body, threading.Event())["prompt_eval_count"]) - len(self._start) - 2


def _pictures_in(body: Json) -> Iterator[str]:
    """The base64 data of each picture in a request of Ollama's own form or of OpenAI's."""
    for message in body.get("messages") or [body]:
        yield from message.get("images") or ()
        yield from (data for _, data in media.parts_of(message))
