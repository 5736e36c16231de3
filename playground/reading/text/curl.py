"""A request in a curl command, with its body read as the shell would pass it on."""

import re

from playground.reading import values
from playground.reading.opened import ConversionLog
from playground.reading.text.found import Found, found_in

_COMMAND = re.compile(r"\bcurl(?:\.exe)?\s")
_PIECE = r"""\$'(?:[^'\\]|\\.)*+'|'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\|;&$]++|\$"""
_PIECES = re.compile(_PIECE, re.DOTALL)
_BODY = re.compile(
    rf"""\s(?:-\w{{0,4}}d|--data(?:-raw|-binary|-ascii)?|--json)(?=[\s='"])(?:[\s=]|\\\r?\n)*+((?:{_PIECE})++)""",
    re.DOTALL,
)
_HEREDOC = re.compile(r"""<<-?\s*+(['"]?)(\w{1,40})\1[^\n]*+\n(.*?)(?:^\s*+\2\b|\Z)""", re.DOTALL | re.MULTILINE)
_URL = re.compile(r"""(?:https?://|localhost|[\d.]{7,15}:|\$\{?\w)[^\s'"]{0,300}/[^\s'"\\]*""")
_OPTIONS = re.compile(r"(?:\\\r?\n|.)*+")  # Up to the end of the command
_ANSI_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_VARIABLE = re.compile(r"(?<!\\)\$[{(]?[A-Za-z_]\w*")


def find(text: str) -> list[Found]:
    """One row for each command that has a body."""
    found: list[Found] = []
    position = 0
    while (command := _COMMAND.search(text, position)) and (body := _BODY.search(text, command.start())):
        *_, last = _COMMAND.finditer(text, command.start(), body.start() + 1)  # Those before it have no body.
        row = _command(text, last.start(), body)
        found += [row] if row else []
        position = row.end if row else body.end()
    return found


def _command(text: str, start: int, body: re.Match[str]) -> Found | None:
    argument, end, line = body[1], body.end(), text.count("\n", start, body.start(1))
    if argument.count("\n") == argument.count("\n>"):  # Copied from a terminal, with the shell's prompt on each line
        argument = argument.replace("\n>", "\n")
    variables = [name for piece in _PIECES.findall(argument) if piece[0] == '"' for name in _VARIABLE.findall(piece)]
    sent = "".join(map(_unquoted, _PIECES.findall(argument)))
    if sent.startswith(("@", "$(cat")) and (heredoc := _HEREDOC.search(text, body.start())):
        sent, end, variables = heredoc[3], heredoc.end(), [] if heredoc[1] else _VARIABLE.findall(heredoc[3])
    elif sent.startswith(("@", "$")):
        return None  # The body is not in the command.
    elif isinstance(values.decoded(sent), str) and '{"' in "".join(argument.split()):
        return None  # The shell's quoting is broken, as by an apostrophe. The JSON may still stand whole in the text.
    url = _URL.search(text, start, body.start()) or _URL.search(_OPTIONS.findall(text[end : end + 4000])[0])

    def data(report: ConversionLog) -> object:
        if variables:
            report.loss("not-evaluated", f"The shell would fill in {', '.join(dict.fromkeys(variables))}.")
        return values.parse(sent, report, line=report.line + line)

    return found_in("a curl command", start, end, data, url[0] if url else "/")


def _unquoted(piece: str) -> str:
    if piece.startswith("$'"):
        return _ANSI_ESCAPE.sub(_character, piece[2:-1])
    if piece.startswith('"'):
        return re.sub(r'\\\n|\\([$`"\\])', lambda escape: escape[1] or "", piece[1:-1])
    if piece.startswith("\\"):
        return piece[1].strip("\n")
    return piece[1:-1] if piece.startswith("'") else piece


def _character(escape: re.Match[str]) -> str:
    if number := escape[1] or escape[2]:
        return chr(int(number, 16))
    return {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}.get(escape[3], escape[0])
