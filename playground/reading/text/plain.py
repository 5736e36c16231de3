"""Text that is itself the input: a prompt, a raw reply, a list of IDs or a chat template."""

import re

from playground import limits, syntax
from playground.errors import PlaygroundError
from playground.reading.contents import Contents
from playground.reading.links import refuse_link
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text.failures import has_failure
from playground.reading.text.fences import Fence, fences
from playground.reading.text.found import Found

MARKER = re.compile(r"<\|[\w\"]+\|?>|<\w+\|>|<｜|</?s>|\[/?INST\]|<(?:bos|eos|pad|unused\d+|(?:start|end)_\w+)>")
_TURN = f"(?:{syntax.TURN_OPENER_PATTERN})"
_REAL_TURN = re.compile(_TURN + r"\w*+\r?\n")
_ESCAPED_TURN = re.compile(_TURN + r"\w++\\n")
_OF_A_PROMPT = re.compile(rf"{_TURN}|<bos>|<\|tool>|<\|think\|>")
_OF_A_REPLY = re.compile(r"<\|?(?:channel|tool_call)\|?>|<turn\|>|<(?:end_of_turn|eos|unused\d+|start_function_call)>")
_IDS = re.compile(r"\s*+(?:tensor\(|array\()?[\[(\s]*+(\d[\d\s,]*+)[\])\s]*+(?:,\s*+(?:device|dtype)=[^\n]*+\s*+)?")
_JINJA = re.compile(r"\s*+(?:<\w+>\s*+)?\{[{%#]")
_GO_TEMPLATE = re.compile(r"\{\{-? *+(?:if |range [^{}\n]{0,40})?\.(?:Prompt|Messages|System)\b")
_LESSON = re.compile(r"(?:\s*+#.*+)*+\s*+title\s*+=")
_WEB_PAGE = re.compile(r"\s*+<!doctype html", re.IGNORECASE)
LOG_LINE = re.compile(  # After whatever Docker or the journal puts first
    r"(?m)^.{0,60}?(?:time=\d{4}-|\[GIN\] |[A-Z]{4,7} \d\d-\d\d \d"
    r"|\d\.\d\d\.\d{3}\.\d{3} [DIWE] |^(?:llama|ggml)_\w++: |\bs(?:rv|lot) [ \w()]{12}: ).*"
)
_CLIENT_LOG_LINE = re.compile(  # From OPENAI_LOG or ANTHROPIC_LOG, or from Python's logging
    r"\[[\d :-]{19} - \w[\w.]*+:\d++ - [A-Z]++\] |.{0,60}\b(?:(?:openai|anthropic)\._base_client|http(?:x|core)\d?[:.])"
)
_BODY_ELSEWHERE = re.compile(
    r"""\bcurl\s(?:[^\n\\]|\\\s*+){0,500}?(?:-d|--data[\w-]*+|--json)[\s="']++([@$][^\s"']++)"""
)


def ids(text: str) -> list[Found]:
    """Numbers alone, as Python, numpy or torch print a list of IDs."""
    if not (found := _IDS.fullmatch(text)) or text.count("[") != text.count("]"):
        return []
    numbers = found[1].replace(",", " ").split(maxsplit=limits.MAX_TOKENS)
    if len(numbers) > limits.MAX_TOKENS:
        raise PlaygroundError(f"Too many tokens: the limit is {limits.MAX_TOKENS:,}.")
    alone = len(numbers) == 1 and "[" not in text  # A number by itself is more likely a prompt.
    if alone or max(map(len, numbers)) > 10:
        return []
    return [Found(0, len(text), lambda _: prompt_contents(list(map(int, numbers))))]


def template(text: str) -> list[Found]:
    """A Jinja chat template."""
    if not (_JINJA.match(text) and "{%" in text and "messages" in text):
        return []
    return [Found(0, len(text), lambda _: template_contents(text))]


def lesson(text: str) -> list[Found]:
    """A lesson's file, which is refused. The conversation or the prompt in it would pass for the input."""

    def refuse(_: ConversionLog) -> Contents:
        raise PlaygroundError(
            "This is a lesson's file. To try it, name its folder in PLAYGROUND_LESSONS, and open the Lessons tab."
        )

    return [Found(0, len(text), refuse)] if _LESSON.match(text) and "\n[[goal" in text else []


def marked_from_the_start(text: str) -> list[Found]:
    """Text that opens with a control token is a prompt or a reply, whatever code or log it goes on to quote."""
    escaped = "\\n" in text and "\n" not in text.strip() and _ESCAPED_TURN.search(text)
    return [whole(text)] if MARKER.match(text.lstrip()) and not escaped else []


def with_turns(text: str) -> list[Found]:
    """Text that has Gemma's turns outside any fenced block is a prompt as it stands."""
    turns = len(_REAL_TURN.findall(text))
    return [whole(text)] if turns and turns > sum(len(_REAL_TURN.findall(each.inside)) for each in fences(text)) else []


def fenced_prompts(text: str) -> list[Found]:
    """Each fenced block that holds a prompt or a raw reply."""

    def block(fence: Fence) -> Found:
        def read(report: ConversionLog) -> Contents:
            report.note("surrounding-text", "It was found among other text, such as the lines of a log.")
            return contents_of(fence.inside, report)

        return Found(fence.start, fence.end, read)

    return [block(each) for each in fences(text) if marked_from_the_start(each.inside) or with_turns(each.inside)]


def read_string(text: str, report: ConversionLog) -> Contents:
    """The value of a string in code or in a log: a template, a prompt or a raw reply."""
    return template_contents(text) if template(text) else contents_of(text, report)


def whole(text: str) -> Found:
    """The text as it stands, unless it is something that is known and cannot be opened."""

    def read(report: ConversionLog) -> Contents:
        if not MARKER.match(text.lstrip()):
            refuse_unsupported(text)
        return contents_of(text, report)

    return Found(0, len(text), read)


def refuse_unsupported(text: str) -> None:
    """Refuse a Go template, a link, a web page, an error message, and a command or a log that holds no input."""
    if command := _BODY_ELSEWHERE.search(text):
        raise PlaygroundError(f"This curl command takes its body from {command[1][:80]}. Open that instead.")
    if _GO_TEMPLATE.search(text):
        raise PlaygroundError("This is a Go template or a Modelfile of Ollama's. Only Jinja templates can be opened.")
    refuse_link(text)
    if _WEB_PAGE.match(text):
        raise PlaygroundError(
            "This is a web page, which is only for looking at. If the playground exported it, open the Conversation "
            "or the Exact text export instead."
        )
    if MARKER.search(text) and begins_as_failure(text):
        raise PlaygroundError(
            "This looks like a traceback or an error message that quotes control tokens, and not like a prompt or a "
            "reply. Open the request or the response itself, or say which kind this is."
        )
    if _CLIENT_LOG_LINE.match(text.lstrip()):
        raise PlaygroundError(
            "This is a client's log, but it holds no request and no reply. Print them, or record them by pointing the "
            "client at the playground, as its Traffic tab shows."
        )
    if 2 * len(LOG_LINE.findall(text)) > text.strip().count("\n") + 1:
        raise PlaygroundError(
            "This is a server's log, but it holds no prompt and no reply. To log those, start llama-server with -v, "
            "Ollama with OLLAMA_DEBUG=2, or vLLM with --enable-log-requests and VLLM_LOGGING_LEVEL=DEBUG."
        )


def begins_as_failure(text: str) -> bool:
    """Whether a traceback or an exception's message comes before the first control token."""
    return has_failure(MARKER.split(text, maxsplit=1)[0])


def contents_of(text: str, report: ConversionLog) -> Contents:
    """A prompt or a raw reply, by the control tokens that it has."""
    text = with_plain_newlines(text, report)
    if _OF_A_REPLY.search(text) and not _OF_A_PROMPT.search(text):
        return reply_contents(text)
    if not MARKER.search(text):
        said = "This text came with no control tokens and in no known format, so it was taken for a raw prompt. "
        if has_failure(text):
            said += "To find the cause of the error in it, open the request and the response that came before."
        else:
            said += "A chat model expects turns, so open it as a conversation (--as in a terminal). "
            said += "A chat is split at lines that begin with “User:” and “Assistant:”."
        report.loss("plain-text", said)
    return prompt_contents(text)


def with_plain_newlines(text: str, report: ConversionLog) -> str:
    """Only if every line ends in CRLF did an editor write them, and not the prompt's author."""
    if "\r\n" not in text or text.count("\n") != text.count("\r\n"):
        return text
    report.note("line-endings", "Windows line endings (CRLF) were read as plain newlines.")
    return text.replace("\r\n", "\n")


def prompt_contents(prompt: str | list[int]) -> Contents:
    """The contents of a raw prompt."""
    return Contents(prompt=prompt, kind="prompt", format="a raw prompt" if isinstance(prompt, str) else "token IDs")


def reply_contents(text: str) -> Contents:
    """The contents of a model's raw output."""
    return Contents(reply=RecordedReply(text=text), kind="reply", format="a raw reply")


def template_contents(text: str) -> Contents:
    """The contents of a chat template."""
    return Contents(template=text.replace("\r\n", "\n"), kind="template", format="a chat template")
