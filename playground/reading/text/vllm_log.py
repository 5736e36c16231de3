"""vLLM's log. `--enable-log-requests` adds each prompt and its IDs, and `--enable-log-outputs` each reply."""

import re
from dataclasses import dataclass, field, replace

from playground.errors import PlaygroundError
from playground.reading import values
from playground.reading.contents import Contents
from playground.reading.formats.base import BlockTurn
from playground.reading.opened import ConversionLog
from playground.reading.text.found import Found, found_in
from playground.reading.text.quoted import ids_in, unquoted

_PLACE = "vLLM's log"
_LINE = re.compile(
    r"(?:Received request|Request(?= \S++ (?:details|JSON body): )|(?P<reply>Generated response)) (?P<id>[^\s:]++)"
    r"(?: \(streaming (?P<stream>delta|complete)\))?(?: details| (?P<body>JSON body))?: (?P<rest>.*)"
)
_PAIR = re.compile(r"""(\w++)(?:: |=)("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\[[\d, ]*+\]|['"]|-?[\w.]*+)""")
_LABEL = re.compile(r"(?:^| )\[(reasoning|tool_calls): (.*?)\](?= \[tool_calls: |\Z)", re.DOTALL)
_CALL = re.compile(r"(?:^|\), )([\w.:-]++)\((?=\{)")
_SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "seed")


@dataclass
class _Entry:
    """What the log says of one prompt or one reply, over several lines. Values are as Python prints them."""

    span: tuple[int, int]
    pairs: dict[str, str] = field(default_factory=dict)
    deltas: list[dict[str, str]] = field(default_factory=list)

    def read_prompt(self, _: ConversionLog) -> Contents:
        text, ids = _text(self.pairs.get("prompt")), ids_in(self.pairs.get("prompt_token_ids", ""))
        request = {key: values.decoded(self.pairs[key]) for key in _SETTINGS if self.pairs.get(key, "None") != "None"}
        logged = text if ids else None
        return Contents(
            prompt=ids or text, request=request, logged_text=logged, kind="prompt", format=f"a prompt in {_PLACE}"
        )

    def read_reply(self, report: ConversionLog) -> Contents:
        pieces = [self.pairs] if "output" in self.pairs else self.deltas
        ids = ids_in(self.pairs.get("output_token_ids", "")) or [
            each for delta in self.deltas for each in ids_in(delta.get("output_token_ids", ""))
        ]
        reasons = [each["finish_reason"] for each in (*self.deltas, self.pairs) if "finish_reason" in each]
        reason = next((each for each in reversed(reasons) if each not in ("None", "streaming_complete")), None)
        reply = replace(
            _turn([_text(each.get("output")) for each in pieces], report).reply(report, reason), ids=ids or None
        )
        return Contents(reply=reply, kind="reply", format=f"a reply in {_PLACE}")


def find(text: str) -> list[Found]:
    """A row for each request's body, each prompt and each reply."""
    found: list[Found] = []
    prompts: dict[str, _Entry] = {}
    replies: dict[str, _Entry] = {}
    for line in _LINE.finditer(text) if "equest " in text or "Generated response" in text else ():
        if line["body"]:
            found.append(_body(line))
            continue
        pairs = dict(_PAIR.findall(line["rest"]))
        entry = (replies if line["reply"] else prompts).setdefault(line["id"], _Entry(line.span()))
        if line["stream"] == "delta":
            entry.deltas.append(pairs)
        else:
            entry.pairs |= pairs
    for entry in prompts.values():
        if any(entry.pairs.get(key, "None") not in ("None", "[]") for key in ("prompt", "prompt_token_ids")):
            found.append(Found(*entry.span, entry.read_prompt))
    answered = [each for each in replies.values() if each.deltas or {"output", "output_token_ids"} & each.pairs.keys()]
    return found + [Found(*each.span, each.read_reply) for each in answered]


def _turn(outputs: list[str], report: ConversionLog) -> BlockTurn:
    """vLLM logs what its parsers split off as `[reasoning: …]` and `[tool_calls: name({…})]`, after the content."""
    pieces: dict[str, list[str]] = {"content": [], "reasoning": [], "tool_calls": []}
    for output in outputs:
        content, *labelled = _LABEL.split(output) if output.endswith("]") else [output]
        pieces["content"].append(content)
        for label, text in zip(labelled[::3], labelled[1::3], strict=True):
            pieces[label].append(text)
    turn = BlockTurn("assistant")
    turn.add_text("".join(pieces["content"]))
    turn.add_thought("".join(pieces["reasoning"]))
    unnamed, *calls = _CALL.split("".join(pieces["tool_calls"]).removesuffix(")"))
    for name, arguments in zip(calls[::2], calls[1::2], strict=True):
        turn.add_call(name, arguments)
    if unnamed:
        report.loss("broken-arguments", f"A call was left out, since the log has only its arguments: {unnamed[:400]}")
    return turn


def _body(line: re.Match[str]) -> Found:
    return found_in(_PLACE, *line.span(), lambda report: values.parse(line["rest"], report, line=report.line), "/")


def _text(value: str | None) -> str:
    if value in ("'", '"'):
        raise PlaygroundError("The logged text has no closing quote. Copy the whole line.")
    return unquoted(value) if value and value[0] in "'\"" else ""
