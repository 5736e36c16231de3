"""Runs every check on a prompt. The findings of a block are kept for as long as rendering keeps the block."""

from itertools import accumulate
from weakref import WeakKeyDictionary

from playground.checkpoint import Checkpoint
from playground.checks import (
    arguments,
    boundaries,
    calls,
    compatibility,
    declarations,
    dropped,
    media,
    printed,
    spellings,
    structure,
)
from playground.checks.context import BlockContext
from playground.checks.registry import RawFinding
from playground.conversation import Conversation
from playground.prompt import Prompt
from playground.prompt.prompt import Block

_BLOCK_CHECKS = (
    spellings.check_markers_in_messages,
    spellings.check_imitations,
    dropped.check_dropped,
    dropped.check_indents,
    calls.check_calls,
    declarations.check_declarations,
    media.check_media,
    printed.check_printed_objects,
    structure.check_structure,
)


def _findings_by_block(_: Checkpoint) -> WeakKeyDictionary[Block, list[RawFinding]]:
    return WeakKeyDictionary()


def run_checks(prompt: Prompt) -> list[RawFinding]:
    """Everything that the checks find in a prompt and in the document that made it."""
    document = prompt.document
    if isinstance(document, Conversation):
        found = [*spellings.check_typed_controls(prompt, document), *compatibility.check_conversation(document, prompt)]
    else:
        found = list(spellings.check_ids(prompt, document))
    kept = prompt.checkpoint.derived(_findings_by_block)
    characters = messages = 0
    for block in prompt.blocks:
        if (own := kept.get(block)) is None:
            context = BlockContext(prompt, block, messages)
            own = kept[block] = [finding for check in _BLOCK_CHECKS for finding in check(context)]
        if own:
            found += [_moved(finding, characters, messages) for finding in own]
        characters, messages = characters + len(block.text), messages + block.message_count
    return [*found, *arguments.check_arguments(prompt), *boundaries.check_boundaries(prompt)]


def without_symptoms(found: list[RawFinding], prompt: Prompt) -> list[RawFinding]:
    """The findings, less the symptoms in each round where a cause was found."""
    if not any(finding.cause for finding in found):
        return found
    messages = prompt.document.messages if isinstance(prompt.document, Conversation) else []
    rounds = list(accumulate(message.role == "user" for message in messages))

    def round_of(finding: RawFinding) -> int:
        return 0 if finding.message_index is None else rounds[finding.message_index]

    explained = {round_of(finding) for finding in found if finding.cause}
    return [finding for finding in found if not (finding.symptom and round_of(finding) in explained)]


def _moved(finding: RawFinding, characters: int, messages: int) -> RawFinding:
    span = finding.span and (finding.span[0] + characters, finding.span[1] + characters)
    index = None if finding.message_index is None else finding.message_index + messages
    return finding._replace(span=span, message_index=index)
