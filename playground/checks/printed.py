"""Finding a message that holds what a program printed of an object, in place of the object's text."""

import re
from collections.abc import Iterator

from playground.checks.context import BlockContext
from playground.checks.finding import quoted
from playground.checks.registry import Code, RawFinding

_PRINTED = re.compile(
    r"\[object (?:Object|Promise)\]\Z|<[\w.<> ]{1,200} at 0x[0-9a-fA-F]++>\Z|<Response \[\d{3}\]>\Z|b'[^\n']{40,}+'\Z"
    r'|"\{\\"'  # JSON that was encoded twice
    r"|\[?\{'(?:role': '(?:user|assistant|system)|type': 'text)',|(?:ChatCompletion\w*+|AIMessage)\(\w++="
)


def check_printed_objects(context: BlockContext) -> Iterator[RawFinding]:
    """Report each message that `str()` or `String()` seems to have made."""
    for index, message in enumerate(context.messages):
        if _PRINTED.match(message.text):
            detail = f"This text is an object as a program prints it, and not its content: {quoted(message.text)}."
            yield RawFinding(Code.PRINTED_OBJECT, detail, None, index, "content")
