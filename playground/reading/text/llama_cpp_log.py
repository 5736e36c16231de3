"""llama-server's log. With `-v` it has each request and response, and every generated token."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from playground.reading import events, streams, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text.found import Found, found_in

_PLACE = "llama.cpp's log"
# A token's text is printed as it is, newlines and quotes included.
_TOKEN = r"(?P<id>\d{1,12}) '(?P<text>.{0,200}?)'\r?$"
_NEXT_LINE = r"\r?\n[^\n]{0,60}?(?:\d\.\d{3} [DIWE] |(?:srv|slot|que|res) [ \w()]{12}: |common_chat_peg_parse: )"
_LINE = re.compile(
    r"\blog_server_r: (?:(?:done )?request: POST (?P<url>\S++)|(?P<body>request|response): ++(?=[{\[]))"
    r"|(?:streamed chunk|to_send): (?P<chunk>(?:(?:event|data): [^\n]*+\s*+)++)"
    rf"|\| task (?P<task>\d++) \| (?:prompt token ++(?P<position>\d++)|[^\n|]{{0,80}}next token): ++{_TOKEN}"
    r"|(?:Parsed message|got exception): (?=\{)"
    rf"|unparsed [\w-]++ output: (?P<unparsed>.*?)(?={_NEXT_LINE}|\s*+\Z)",
    re.DOTALL | re.MULTILINE,
)
_MARKS = ("log_server_r", "| task ", "streamed chunk", "to_send", "Parsed message", "got exception", "unparsed ")
_FOLLOWING = re.compile(_NEXT_LINE + r"|\n[^\n]{0,60}?(?:log_server_r|Parsed message|got exception): ")
_DECODER = json.JSONDecoder()


@dataclass
class _Tokens:
    """The tokens of a task's prompt, or of its reply."""

    span: tuple[int, int]
    ids: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def read_prompt(self, _: ConversionLog) -> Contents:
        text = "".join(self.texts)
        return Contents(prompt=self.ids, logged_text=text, kind="prompt", format=f"a prompt in {_PLACE}")

    def read_reply(self, _: ConversionLog) -> Contents:
        reply = RecordedReply(text="".join(self.texts), ids=self.ids)
        return Contents(reply=reply, kind="reply", format=f"a reply in {_PLACE}")


def find(text: str) -> list[Found]:
    """A row for each request, each prompt and each reply."""
    if not any(mark in text for mark in _MARKS):
        return []
    log = _Log(text)
    for line in _LINE.finditer(text):
        log.add(line)
    return log.rows()


class _Log:
    """Gathers the lines of a log into rows."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._url = ""
        self._found: list[Found] = []
        self._prompts: dict[str, _Tokens] = {}
        self._generated: dict[str, _Tokens] = {}  # Of the tasks whose response has not come yet
        self._streams: dict[str, list[tuple[re.Match[str], str]]] = {}
        # These count only where no response is logged after them.
        self._parsed: list[Found] = []
        self._errors: list[Found] = []

    def add(self, line: re.Match[str]) -> None:
        if line["url"]:
            self._url = line["url"]
        elif line["body"] == "request":
            if "" in self._streams:  # Its client hung up, and without an ID it would run on into the next.
                self._answer(_stream(self._streams.pop("")))
            self._found.append(self._body(line, self._url or "/"))
        elif line["body"]:
            if not self._url or re.search("complet|messages|responses|chat|template", self._url):
                self._answer(self._body(line))
        elif line["task"]:
            tasks = self._generated if line["position"] is None else self._prompts
            tokens = tasks.setdefault(line["task"], _Tokens(line.span()))
            tokens.ids.append(int(line["id"]))
            tokens.texts.append(line["text"].replace("\r\n", "\n"))
        elif line["chunk"]:
            for payload in events.payloads_in(line["chunk"]):
                self._add_event(line, payload)
        elif line["unparsed"] is not None:
            self._found.append(_unparsed(line))
        elif line[0].startswith("Parsed"):
            self._parsed = [self._body(line)]
        else:
            self._errors.append(self._body(line))

    def rows(self) -> list[Found]:
        for chunks in self._streams.values():
            self._answer(_stream(chunks))
        replies = [Found(*each.span, each.read_reply) for each in self._generated.values()]
        prompts = [Found(*each.span, each.read_prompt) for each in self._prompts.values()]
        return [*self._found, *(replies or self._parsed), *self._errors, *prompts]

    def _add_event(self, line: re.Match[str], payload: str) -> None:
        """Only OpenAI's events have an ID. [DONE] and errors never do, and end the stream that began last."""
        event = values.decoded(payload)
        id = event.get("id") if isinstance(event, dict) else None
        key = id if isinstance(id, str) else ""
        if payload == events.DONE or events.is_error(event):
            key = next(reversed(self._streams), "")
        self._streams.setdefault(key, []).append((line, payload))
        if streams.is_last(event) and (len(chunks := self._streams.pop(key)) > 1 or payload != events.DONE):
            self._answer(_stream(chunks))

    def _answer(self, response: Found) -> None:
        """The log does not say which task a response is of, so its tokens are known only if there is just one."""
        self._parsed, self._errors = [], []
        one = len(self._generated) == 1
        self._found.append(_with_tokens(response, self._generated.popitem()[1]) if one else response)

    def _body(self, line: re.Match[str], url: str = "") -> Found:
        """The JSON after the start of a line. A request stands as it was sent, so it may go on for several lines."""
        following = _FOLLOWING.search(self._text, line.end())
        source = self._text[line.end() : following.start() if following else None]
        with suppress(ValueError, RecursionError):
            source = source[: _DECODER.raw_decode(source)[1]]
        end = line.end() + len(source)
        return found_in(_PLACE, line.start(), end, lambda report: values.parse(source, report, line=report.line), url)


def _stream(chunks: list[tuple[re.Match[str], str]]) -> Found:
    start, end, payloads = chunks[0][0].start(), chunks[-1][0].end(), [payload for _, payload in chunks]
    return found_in(_PLACE, start, end, lambda report: events.response_of(payloads, report))


def _unparsed(line: re.Match[str]) -> Found:
    reply = RecordedReply(text=line["unparsed"], error="llama.cpp could not parse the reply from here on.")
    return Found(*line.span(), lambda _: Contents(reply=reply, kind="reply", format=f"part of a reply in {_PLACE}"))


def _with_tokens(response: Found, tokens: _Tokens) -> Found:
    def read(report: ConversionLog) -> Contents:
        contents = response.read(report)
        if reply := contents.reply:
            contents.reply = replace(reply, text=reply.text or "".join(tokens.texts), ids=tokens.ids)
        return contents

    return response._replace(read=read)
