"""llama-server's log. With `-v` it has each request and response, and every generated token."""

import json
import re
from dataclasses import dataclass, field, replace

from playground.reading import events, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text.found import Found, found_in

_PLACE = "llama.cpp's log"
# A token's text is printed as it is, newlines and quotes included.
_TOKEN = r"(?P<id>\d{1,12}) '(?P<text>.{0,200}?)'\r?$"
_LINE = re.compile(
    r"\blog_server_r: (?:(?:done )?request: POST (?P<url>\S++)|(?P<body>request|response): ++(?=[{\[]))"
    r"|(?:streamed chunk|to_send): (?P<chunk>(?:(?:event|data): [^\n]*+\s*+)++)"
    rf"|\| task (?P<task>\d++) \| (?:prompt token ++(?P<position>\d++)|[^\n|]{{0,80}}next token): ++{_TOKEN}"
    r"|Parsed message: (?P<parsed>(?=\{))",
    re.DOTALL | re.MULTILINE,
)
_DECODER = json.JSONDecoder()


@dataclass
class _Tokens:
    """The tokens of a task's prompt, or of its reply."""

    span: tuple[int, int]
    ids: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def read_prompt(self, _: ConversionLog) -> Contents:
        request = {"logged_text": "".join(self.texts)}
        return Contents(prompt=self.ids, request=request, kind="prompt", format=f"a prompt in {_PLACE}")

    def read_reply(self, _: ConversionLog) -> Contents:
        reply = RecordedReply(text="".join(self.texts), ids=self.ids)
        return Contents(reply=reply, kind="reply", format=f"a reply in {_PLACE}")


def find(text: str) -> list[Found]:
    """A row for each request, each prompt and each reply."""
    if not any(mark in text for mark in ("log_server_r", "| task ", "streamed chunk", "to_send", "Parsed message")):
        return []
    found: list[Found] = []
    prompts: dict[str, _Tokens] = {}
    generated: dict[str, _Tokens] = {}  # Of the tasks whose response has not come yet
    streams: dict[object, list[tuple[re.Match[str], str]]] = {}
    parsed: list[Found] = []
    url = ""

    def answer(response: Found) -> None:
        """The log does not say which task a response is of, so its tokens are known only if there is just one."""
        parsed.clear()
        found.append(_with_tokens(response, generated.popitem()[1]) if len(generated) == 1 else response)

    for line in _LINE.finditer(text):
        if line["url"]:
            url = line["url"]
        elif line["body"] == "request":
            found.append(_body(text, line, url or "/"))
        elif line["body"] and (not url or re.search("complet|messages|responses|chat|template", url)):
            answer(_body(text, line, ""))
        elif line["parsed"] is not None:
            parsed.append(_body(text, line, ""))
        elif line["task"]:
            tasks = generated if line["position"] is None else prompts
            tokens = tasks.setdefault(line["task"], _Tokens(line.span()))
            tokens.ids.append(int(line["id"]))
            tokens.texts.append(line["text"].replace("\r\n", "\n"))
        for payload in re.findall(r"(?m)^data: (.*?)\r?$", line["chunk"] or ""):
            event = values.decoded(payload)
            key = (
                event["id"]
                if isinstance(event, dict) and isinstance(event.get("id"), str)
                else next(reversed(streams), None)
            )
            streams.setdefault(key, []).append((line, payload))
            ends = events.is_last(event) or (isinstance(event, dict) and "error" in event)
            if ends and (len(chunks := streams.pop(key)) > 1 or payload != events.DONE):
                answer(_stream(chunks))
    for chunks in streams.values():
        answer(_stream(chunks))
    found += [Found(*each.span, each.read_reply) for each in generated.values()] or parsed
    return found + [Found(*each.span, each.read_prompt) for each in prompts.values()]


def _body(text: str, line: re.Match[str], url: str) -> Found:
    start = line.end()
    try:
        end = _DECODER.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        end = text.find("\n", start) % (len(text) + 1)

    def data(report: ConversionLog) -> object:
        return values.parse(text[start:end], report, line=text.count("\n", 0, start) + 1)

    return found_in(_PLACE, line.start(), end, data, url)


def _stream(chunks: list[tuple[re.Match[str], str]]) -> Found:
    def data(report: ConversionLog) -> object:
        found = events.decoded([payload for _, payload in chunks], report)
        return found[0] if len(found) == 1 else {"events": found}

    return found_in(_PLACE, chunks[0][0].start(), chunks[-1][0].end(), data)


def _with_tokens(response: Found, tokens: _Tokens) -> Found:
    def read(report: ConversionLog) -> Contents:
        contents = response.read(report)
        if reply := contents.reply:
            contents.reply = replace(reply, text=reply.text or "".join(tokens.texts), ids=tokens.ids)
        return contents

    return response._replace(read=read)
