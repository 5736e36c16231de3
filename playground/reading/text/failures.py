"""What a program prints when it fails. That often quotes the model's output, and must not be taken for it."""

import re

from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog
from playground.reading.reply import RecordedReply
from playground.reading.text.found import Found

_EXCEPTION = r"^[\w.]{0,200}(?:Error|Exception): "
# As the clients of OpenAI, Anthropic, Google and Ollama word an HTTP error
_STATUS = rf"\AError code: \d{{3}} - |{_EXCEPTION}(?:Error code: \d{{3}} - |[45]\d\d |(?=.*\(status code: \d+\)))"
# A timeout or a lost connection has no status, but its exception is the client's. A log may put a time before it.
# The capital tells its class from a logger, such as openai._base_client.
_CLIENT_CLASS = r"(?:openai|anthropic|httpx|ollama|requests\.exceptions)\.[A-Z]\w*+"
_CLIENT = rf"^(?:.{{0,60}} )?{_CLIENT_CLASS}: (?:Error code: \d{{3}} - )?+"
# Its message may have several lines, up to a blank one, a stack frame or a log's next record.
_NEXT_RECORD = rf"\s*?$| ++at |Traceback |\[?\d{{4}}-|\[?(?:DEBUG|INFO|WARN|ERROR)|{_EXCEPTION}"
_SERVER_ERROR = re.compile(rf"(?m)(?:{_STATUS}|{_CLIENT})(\S.*(?:\n(?!{_NEXT_RECORD}).*)*+)")
_FRAME = re.compile(r'(?m)^( *+)File "[^"\n]*+", line \d++.*+(?:\r?\n\1  .*+)*+')  # With the source that it quotes
_FAILED_LINES = (
    r"^(?:(?!INFO|DEBUG).){0,60}?\b(?:ERROR|CRITICAL|FATAL)\b",  # The first level on a line is its own.
    r"""^.{0,200}?(?i:\[|\blevel(?:name)?["']?[:=] ?["']?)(?:error|critical|fatal)\b""",
    r"^.{0,60}?\b(?i:warn(?:ing)?\b.{0,200}?(?:fail|error|exception|timed? ?out))",
    r'^.{0,300}?"HTTP/[\d.]++ [45]\d\d\b',
    r"""^.{0,300}?["']error\\?["']: ?(?:\\?["']\w|\{\\?["']|[tT]rue)""",
    r"""^.*?\b(?:finish|(?:finish|done|stop)_reason)\W{1,6}(?:length|max_tokens|content_filter)\b""",
    r"""^.{0,300}?\b(?:status(?:[_ ]code| error)?|HTTP Response: [A-Z]++)\W{1,4}[45]\d\d\b""",
    _EXCEPTION,
    _CLIENT,
)
_LOGGED_FAILURE = re.compile(rf"(?m)(?:{'|'.join(_FAILED_LINES)}).*")
_HTTP_LIBRARY = re.compile(r".{0,61}?\b(?:httpx|requests\.exceptions)\.[A-Z]")
_FAILURE = re.compile(rf"(?m)^ *+Traceback \(most recent call last\):|{_EXCEPTION}|^Error code: \d")


def server_errors(text: str) -> list[Found]:
    """Each server's error that a client raised as an exception."""

    def error(found: re.Match[str]) -> Found:
        def read(report: ConversionLog) -> Contents:
            report.note("surrounding-text", "It was taken out of a client's error message.")
            return Contents(reply=RecordedReply(error=found[1].strip()), kind="reply", format="a server's error")

        return Found(*found.span(), read)

    return list(map(error, _SERVER_ERROR.finditer(text)))


def is_of_any_http_call(text: str, start: int) -> bool:
    """Whether the error at `start` was raised by an HTTP library, which tools use too, and not by a model's client."""
    return bool(_SERVER_ERROR.match(text, start) and _HTTP_LIBRARY.match(text, start))


def without_frames(text: str) -> str:
    """The text with spaces in place of its tracebacks' frames, whose code is no input."""
    return _FRAME.sub(lambda frame: re.sub(".", " ", frame[0]), text)


def has_failure(text: str) -> bool:
    """Whether a line of the text begins a traceback or an exception's message."""
    return bool(_FAILURE.search(text))


def logged_failures(text: str) -> list[str]:
    """The lines in which a log reports an error, an exception, or a request that failed."""
    return _LOGGED_FAILURE.findall(text)
