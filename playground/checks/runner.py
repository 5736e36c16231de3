"""Every fault of a prompt. Those of a block are kept for as long as rendering keeps the block."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

from playground.checks import boundaries, calls, compatibility, dropped, media, schemas, spellings, structure
from playground.checks.context import BlockContext
from playground.checks.finding import RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.prompt.prompt import Block

_OF_STRETCH = (
    spellings.in_messages,
    spellings.imitations,
    dropped.faults,
    calls.faults,
    schemas.faults,
    media.faults,
    structure.faults,
)


_FAULTS: WeakKeyDictionary[Block, list[RawFinding]] = WeakKeyDictionary()


def faults(prompt: Prompt, request: Mapping[str, Any]) -> list[RawFinding]:
    document = prompt.document
    if isinstance(document, Conversation):
        found = [*spellings.typed(prompt, document), *compatibility.of_conversation(document, prompt)]
    else:
        found = list(spellings.unusual_ids(prompt, document))
    characters = messages = 0
    for block in prompt.blocks:
        if (own := _FAULTS.get(block)) is None:
            context = BlockContext(prompt, block, messages)
            own = _FAULTS[block] = [fault for check in _OF_STRETCH for fault in check(context)]
        if own:
            found += [_moved(fault, characters, messages) for fault in own]
        characters, messages = characters + len(block.text), messages + block.message_count
    return [*found, *boundaries.faults(prompt), *compatibility.of_request(request, prompt)]


def without_symptoms(found: list[RawFinding], prompt: Prompt) -> list[RawFinding]:
    if not any(fault.cause for fault in found):
        return found
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    rounds = list(accumulate(message.role == "user" for message in messages))

    def round_of(fault: RawFinding) -> int:
        return 0 if fault.at is None else rounds[fault.at]

    explained = {round_of(fault) for fault in found if fault.cause}
    return [fault for fault in found if not (fault.symptom and round_of(fault) in explained)]


def _moved(fault: RawFinding, characters: int, messages: int) -> RawFinding:
    span = fault.span and (fault.span[0] + characters, fault.span[1] + characters)
    return fault._replace(span=span, at=None if fault.at is None else fault.at + messages)
