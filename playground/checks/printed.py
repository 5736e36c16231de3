"""Finding a message that holds what a program printed of an object, in place of the object's text."""

import re
from collections.abc import Iterator

from playground.checks.context import BlockContext
from playground.checks.finding import quoted
from playground.checks.registry import Code, RawFinding

_OPAQUE = r"<[\w.<> ]{1,200} at 0x[0-9a-fA-F]++>|<Response \[\d{3}[\w ]*+\]>"
_PRINTED = re.compile(
    rf"\[object (?:Object|Promise)\]\Z|(?:{_OPAQUE})\Z|[\[(](?:{_OPAQUE})[,\])]"
    r"|(?:(?:CallToolResult\()?meta=None,? content=)?\[TextContent\(type="
    r"|b'(?:[^\n']{40,}+|[{\[][^\n']++)'\Z"
    r"|\[?\{'(?:role': '(?:user|assistant|system)|type': 'text)',|(?:ChatCompletion\w*+|AIMessage)\(\w++="
    r"|\{'content': .*'role': 'assistant'"
)
_DUMPED_ANSWER = re.compile(  # Such as a message, an error of OpenAI's client, words as bytes, or a pandas Series
    r'\{"role": ?"assistant", ?"content":|Error code: \d{3} - \{'
    r"""|b(['"])[A-Z\d][^\n]*[.!?]\1\Z|\['[A-Z\d][^\n']*[.!?]'\]\Z|(?:\w++ {4}.*+\n)++Name: \w++, dtype: object\Z"""
    r"|b'(?=.*\\x[c-f].\\x[89ab]).*'\Z|\{'text': \[.*'answer_start': "
)
_PRINTED_VALUE = re.compile(f'"({_OPAQUE})"')  # As `json.dumps(…, default=str)` writes it
_INTERPOLATED = re.compile(r"\[object (?:Object|Promise)\]")
_ABOUT_CODE = re.compile(r"""`|["'“]\[object |(?i:javascript|typescript|\bjs\b|console|string|print|why)""")
_ESCAPED_LETTER = re.compile(r"\\u(?!00[0-7])[0-9a-f]{4}")  # Beyond ASCII


def check_printed_objects(context: BlockContext) -> Iterator[RawFinding]:
    """Report each message that `str()` or `String()` seems to have made, and results that `json.dumps` escaped."""
    for index, message in enumerate(context.messages):
        if _PRINTED.match(message.text) or (message.role == "assistant" and _DUMPED_ANSWER.match(message.text)):
            detail = f"This text is an object as a program prints it, and not its content: {quoted(message.text)}."
            yield RawFinding(Code.PRINTED_OBJECT, detail, None, index, "content")
        elif message.tool_calls and not message.tool_responses and message.text in ("None", "null", "undefined"):
            detail = f"The text beside this call is {quoted(message.text)}, as a program prints a missing content. "
            yield RawFinding(
                Code.PRINTED_OBJECT, detail + "Send null or an empty text.", None, index, "content", cause=True
            )
        elif message.role == "tool" and (found := _PRINTED_VALUE.search(message.text)):
            detail = f"This result holds an object as a program prints it, and not its content: {quoted(found[1])}."
            yield RawFinding(Code.PRINTED_OBJECT, detail, None, index, "content")
        elif found := _INTERPOLATED.search(message.text):
            detail = f"This text has {found[0]}, which JavaScript writes where an object is put into a string."
            is_mention = bool(_ABOUT_CODE.search(message.text))
            yield RawFinding(Code.PRINTED_OBJECT, detail, None, index, "content", mild=is_mention)
        elif message.text.startswith('"{\\"'):
            detail = f"This text was encoded as JSON twice, so the model gets its backslashes: {quoted(message.text)}."
            yield RawFinding(Code.PRINTED_OBJECT, detail, None, index, "content")
        elif message.role == "tool" and (escape := _ESCAPED_LETTER.search(message.text)) and escape[0] in context.text:
            detail = f"The model gets {escape[0]} spelt out, and not its character. Use ensure_ascii=False."
            yield RawFinding(Code.GARBLED_TEXT, detail, None, index, "content", mild=True)
