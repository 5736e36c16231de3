"""Ollama's log. With OLLAMA_DEBUG=2 it has each prompt, its IDs, and every token of the reply."""

import re
from dataclasses import dataclass, field

from playground import syntax
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text.found import Found
from playground.reading.text.quoted import ids_in, unquoted

_LINE = re.compile(
    r'\bmsg="?(?P<event>(?:completion|chat|generate) request|encoded|decoded|builtin parser input|computeBatch: EOS'
    r'|truncating input prompt|[\w -]{0,30}tool call parsing failed)"? (?P<pairs>.*)|(?P<done>\[GIN\] .*POST)'
)
_PAIR = re.compile(r'(\w++)=("(?:[^"\\]|\\.)*+"|\[[\d ]*+\]|\S*+)')


@dataclass
class _Request:
    """The lines of one request. Texts are as the log quotes them."""

    span: tuple[int, int]
    prompt: str | None = None
    ids: str | None = None
    context: str | None = None
    reply_span: tuple[int, int] | None = None
    tokens: list[tuple[str, str]] = field(default_factory=list)  # What the runner decoded: text and IDs
    parsed: list[str] = field(default_factory=list)  # What the server passed on to its parser
    failure: dict[str, str] | None = None
    stopped: bool = False
    answered: bool = False
    overlaps: bool = False

    def read_prompt(self, _: ConversionLog) -> Contents:
        text = _text(self.prompt or "")
        request: dict[str, object] = {}
        if self.context and self.context.isdecimal():
            request["num_ctx"] = int(self.context[:12])
        prompt = ids_in(self.ids) if self.ids else text
        logged = text if self.ids else None
        return Contents(
            prompt=prompt, request=request, logged_text=logged, kind="prompt", format="a prompt in Ollama's log"
        )

    def read_reply(self, report: ConversionLog) -> Contents:
        if self.overlaps:
            report.loss("mixed-replies", "Another request was running, and the log does not say whose each token is.")
        failure = self.failure or {}
        text = "".join(map(_text, self.parsed or [text for text, _ in self.tokens]))
        if not text and "content" in failure:  # The parser logs a call without the tokens round it.
            text = syntax.CALL_OPEN + _text(failure["content"]) + syntax.CALL_CLOSE
        reply = RecordedReply(
            text=text,
            ids=[each for _, ids in self.tokens for each in ids_in(ids)] or None,
            finish_reason="stop" if self.stopped else None,
            error=f"Ollama could not parse the call: {_text(failure.get('error', ''))}" if failure else None,
        )
        return Contents(reply=reply, kind="reply", format="a reply in Ollama's log")


def find(text: str) -> list[Found]:
    """A row for each prompt, and one for each reply."""
    requests: list[_Request] = []
    encoded = []  # Every text that the tokenizer saw, in case the log has no line for a request
    logs_endings = "[GIN]" in text
    for line in _LINE.finditer(text) if "msg=" in text else ():
        if line["done"]:
            if requests:
                requests[-1].answered = True
            continue
        event, pairs = line["event"], dict(_PAIR.findall(line["pairs"]))
        last = requests[-1] if requests else None
        if event.endswith("request"):
            # At a lower level, `prompt` is only its length.
            prompt = pairs.get("prompt", "0")
            if not prompt.isdecimal() and not (
                last and last.prompt == prompt and not (last.reply_span or last.answered)
            ):
                requests.append(_Request(line.span(), prompt))
                if last and last.prompt and not last.answered and logs_endings:
                    last.overlaps = requests[-1].overlaps = True
        elif event == "encoded":
            # The server encodes a prompt to count it. The runner does so again, and only then adds its own <bos>.
            # It is another process, so its line can come after the first of the reply's.
            if last and last.prompt == pairs.get("string") and not last.ids:
                last.ids = pairs.get("ids")
            encoded.append(_Request(line.span(), pairs.get("string"), pairs.get("ids")))
        elif event.startswith("truncating"):
            if last:
                last.context = pairs.get("limit")
        else:
            if not last or (last.failure and not last.prompt and "failed" in event):
                requests.append(last := _Request(line.span()))
            _add_to_reply(last, event, pairs, line.span())
    prompts = [each for each in requests if each.prompt] or [each for each in encoded if each.prompt]
    found = [Found(*each.span, each.read_prompt) for each in prompts]
    return found + [Found(*each.reply_span, each.read_reply) for each in requests if each.reply_span]


def _add_to_reply(request: _Request, event: str, pairs: dict[str, str], span: tuple[int, int]) -> None:
    if event.endswith("EOS"):
        request.stopped = True
        return
    if event == "decoded":
        request.tokens.append((pairs.get("string", ""), pairs.get("from", "")))
    elif event == "builtin parser input":
        request.parsed.append(pairs.get("content", ""))
    else:
        request.failure = pairs
    request.reply_span = request.reply_span or span


def _text(value: str) -> str:
    return unquoted(value) if value.startswith('"') else value
