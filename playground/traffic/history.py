"""What a client did to the history between two steps, and what that cost the server's cache."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, pairwise

import numpy as np

from playground import syntax
from playground.alignment import common_prefix
from playground.checkpoint import Checkpoint
from playground.checks.finding import counted, quoted
from playground.checks.registry import Code, RawFinding
from playground.conversation import Tool
from playground.reading.chat.messages import BROKEN_ARGUMENTS
from playground.traffic.outline import Item, Outline

_CLOCK = re.compile(r"\d{1,2}:\d\d|\d{4}-\d\d-\d\d|\b1\d{9}")
_LEAD = 24
_SHORTEST_THOUGHT = 8  # An answer may begin with a shorter one by chance.

Pair = tuple[Item, Item | None]  # An item of the earlier step, and what stands in its place now


def check_history(before: Outline, step: Outline, checkpoint: Checkpoint) -> Iterator[RawFinding]:
    """Compare a request with the step that it continues."""
    pairs = _paired_by_id(before, step)
    # A request that adds nothing asks again, and is right to leave the first reply out.
    goes_on = any(new for _, new in pairs[len(before.sent) :]) or len(step.sent) > sum(bool(new) for _, new in pairs)
    pairs = pairs if goes_on else pairs[: len(before.sent)]
    thinks = syntax.CHANNEL_OPEN in checkpoint.controls
    altered = [*_altered(pairs, before, step), *(_dropped_thoughts(pairs, before, step) if thinks else ())]
    yield from altered
    if before.model and step.model and before.model != step.model:
        detail = f"This step asks for the model {quoted(step.model)}, and step {before.number} for "
        yield RawFinding(Code.CHANGED_MODEL, detail + f"{quoted(before.model)}. Both are checked as one.")
    if before.system and not (step.system or step.reminders):
        detail = f"The client sent no system message, though step {before.number} had one. The model no longer sees it."
        yield RawFinding(Code.DROPPED_HISTORY, detail)
    elif step.system and step.system != before.system and before.system.startswith(step.system):
        detail = f"The system message has lost its end since step {before.number}: "
        yield RawFinding(Code.DROPPED_HISTORY, detail + f"{quoted(before.system[len(step.system) :].strip())}.")
    if again := _made_again(pairs[: len(before.sent)], step):
        detail = f"The client has removed {quoted(again.text, 80)} from the history, and the model calls it again."
        yield RawFinding(Code.DROPPED_HISTORY, detail)
    elif lost := _lost_last_result(pairs[: len(before.sent)], before, step):
        detail = f"The client has removed the latest result of step {before.number}, {quoted(lost.text, 80)}, though "
        yield RawFinding(Code.DROPPED_HISTORY, detail + "its question is still open. It may keep only the last round.")
    if _drops_the_answer(before, step):
        detail = f"The client added a question, but left out the answer of step {before.number}. "
        yield RawFinding(Code.DROPPED_HISTORY, detail + "The model does not know what it said.")
    for old, new in pairs[len(before.sent) :]:
        if new and len(before.reply) == 1 and _is_remnant(new, old):
            kept = f"only {quoted(new.text)}" if new.text else "nothing"
            detail = f"Message {_number(new)} has {kept} of the answer of step {before.number}, {quoted(old.text)}."
            yield RawFinding(Code.DROPPED_HISTORY, detail, None, new.message)
        elif new and old.kind == "answer" and _has_lost_spaces(new.text, old.text):
            detail = f"Message {_number(new)} has the answer of step {before.number} with its words run together, as "
            detail += f"when each chunk of a stream is stripped: {quoted(new.text)}."
            yield RawFinding(Code.DROPPED_HISTORY, detail, None, new.message)
        elif not new and old.kind == "answer" and _keeps_a_call(pairs[len(before.sent) :]) and "<" not in old.text:
            detail = f"The client left out the words beside the call of step {before.number}, {quoted(old.text)}. "
            detail += "If the model needs them, send them in a model message of their own before the call."
            yield RawFinding(Code.DROPPED_HISTORY, detail, mild=True)
        elif new and len(before.reply) == 1 and old.kind == "answer" and old != new:
            yield from _altered_answer(old, new, before)
    yield from _thought_as_answer(before, step)
    yield from _doubled_history(before, step)
    yield from _cache_loss(before, step, pairs, checkpoint)


def _altered_answer(old: Item, new: Item, before: Outline) -> Iterator[RawFinding]:
    """A client may edit an answer on purpose, but not by joining it to an earlier one. Thoughts have other checks."""
    if "<" in old.text + new.text or (before.thought and before.thought in new.text):
        return
    detail = f"The client altered an answer. Message {_number(new)} "
    detail += _contrast(old.text, new.text, f"what step {before.number} got from the model")
    added = new.text.removesuffix(old.text).strip()
    is_joined = any(each.kind == "answer" and each.text == added for each in before.items)
    detail += " An earlier answer stands before it, as when a buffer is never reset." if is_joined else ""
    yield RawFinding(Code.ALTERED_ANSWER, detail, None, new.message, mild=not is_joined)


def _doubled_history(before: Outline, step: Outline) -> Iterator[RawFinding]:
    """Report an answer that, with what led to it, is sent more often than the model has given it."""
    given = Counter(pairwise(before.items))
    for (cause, answer), count in Counter(pairwise(step.sent)).items():
        if answer.kind == "answer" and count > given[cause, answer] > 0:
            detail = f"The history has the answer of message {_number(answer)} {count:,} times, each after the same "
            detail += (
                f"message, and step {before.number} had it less often. The client may be adding its history again."
            )
            yield RawFinding(Code.REPEATED_MESSAGE, detail, None, answer.message)
            return


def _thought_as_answer(before: Outline, step: Outline) -> Iterator[RawFinding]:
    """A thought that kept its markers is left to the checks of the prompt."""
    if len(before.thought) < _SHORTEST_THOUGHT or any(before.thought in each.text for each in before.reply):
        return
    for each in step.sent[len(before.sent) :]:
        if each.kind == "answer" and each.text.startswith(before.thought):
            detail = f"Message {_number(each)} has the thought of step {before.number} as its text, so the model reads "
            detail += "it as something that it said aloud. Keep a stream's reasoning apart from its content."
            yield RawFinding(Code.THOUGHT_IN_CONTENT, detail, None, each.message, fixable=False)


def _made_again(pairs: list[Pair], step: Outline) -> Item | None:
    """A call that the client removed and the model repeats, unless a whole turn went and this is a new question."""
    has_question = False
    for old, new in pairs:
        has_question = old == new if old.kind == "question" else has_question
        is_gone = not new and (old not in step.sent or bool(old.id and old.id not in step.sent_ids))
        is_repeated = is_gone and old.kind == "call" and old in step.reply
        if is_repeated and (has_question or step.sent[-1].kind == "result"):
            return old
    return None


def _lost_last_result(pairs: list[Pair], before: Outline, step: Outline) -> Item | None:
    """The result that ended the earlier request, if this one goes on with the same question and lacks it."""
    if not pairs or step.turn_start < 0 or pairs[before.turn_start][1] is not step.sent[step.turn_start]:
        return None
    last, goes_on = pairs[-1][0], any(each.kind == "call" and each in step.sent for each in before.reply)
    return last if goes_on and last.kind == "result" and not pairs[-1][1] and last not in step.sent else None


def _is_remnant(new: Item, old: Item) -> bool:
    """Whether little or nothing is left of an answer, as of a stream's last chunk. Markup may be cut by right."""
    is_little = 4 * len(new.text) < len(old.text) and new.text in old.text and "<" not in old.text
    return old.kind == "answer" and (not new.text or is_little)


def _keeps_a_call(pairs: list[Pair]) -> bool:
    return any(new and old.kind == "call" for old, new in pairs)


def _has_lost_spaces(new: str, old: str) -> bool:
    return len(new.split()) < len(old.split()) and "".join(new.split()) == "".join(old.split())


def _drops_the_answer(before: Outline, step: Outline) -> bool:
    has_answer = before.is_finished and {each.kind for each in before.reply} == {"answer"}
    kept, added = step.sent[: len(before.sent)], step.sent[len(before.sent) :]
    return has_answer and {each.kind for each in added} == {"question"} and kept == before.sent


def _paired_by_id(before: Outline, step: Outline) -> list[Pair]:
    """`_paired`, where a call whose ID is gone has no successor, unless the client renews all of its IDs."""
    keeps_ids = step.sent_ids and step.sent_ids <= before.call_ids
    gone = before.sent_ids - step.sent_ids if keeps_ids else frozenset()
    others = iter(_paired([each for each in before.items if each.id not in gone], step.sent))
    return [(each, None) if each.id in gone else next(others) for each in before.items]


def _paired(old: Sequence[Item], new: Sequence[Item]) -> list[Pair]:
    """Each old item with its equal, or else with an item of the same kind that has taken its place."""
    same = _shared_start(old, new)
    pairs: list[Pair] = list(zip(old[:same], new, strict=False))
    matcher = SequenceMatcher(None, [*_after_calls(old)][same:], [*_after_calls(new)][same:], autojunk=False)
    old, new = old[same:], new[same:]
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        others: defaultdict[str, list[Item]] = defaultdict(list)
        for each in reversed(new[new_start:new_end]):
            others[each.kind].append(each)
        # Where a client has put a summary in place of many messages, no one of them was altered.
        is_summary = start == 0 == same and end - start > new_end - new_start
        pairs += [(a, others[a.kind].pop() if others[a.kind] and not is_summary else None) for a in old[start:end]]
    return pairs


def _after_calls(items: Sequence[Item]) -> Iterator[tuple[Item | None, Item]]:
    """Each item with the latest call if it is a result, since many calls have one result, such as "ok"."""
    call = None
    for item in items:
        call = item if item.kind == "call" else call
        yield call if item.kind == "result" else None, item


def _shared_start(old: Sequence[object], new: Sequence[object]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _altered(pairs: list[Pair], before: Outline, step: Outline) -> Iterator[RawFinding]:
    is_same_turn = step.turn_start < 0 or any(new is step.sent[step.turn_start] for _, new in pairs)
    is_next = step.sent[: len(before.sent)] == before.sent  # And not a branch from further back
    for old, new in pairs:
        if new and old != new and old.kind in ("call", "result"):
            source = f"what step {before.number} {'sent' if old.message is not None else 'got from the model'}"
            change = _contrast(old.text, new.text, source)
            if new.kind == "call" and BROKEN_ARGUMENTS in new.text:
                change = f"has arguments that are no JSON object. Before, it was {quoted(old.text, 64)}."
            detail = f"The client altered a {old.kind}. Message {_number(new)} {change}"
            yield RawFinding(
                Code.ALTERED_CALL if old.kind == "call" else Code.ALTERED_RESULT, detail, None, new.message
            )
        elif not new and old.kind == "call" and old.message is None:
            detail = f"The client left out a call that the model made in step {before.number}: {quoted(old.text, 80)}."
            if old in step.reply:
                yield RawFinding(Code.ALTERED_CALL, detail + " The model then makes it again.")
            elif is_same_turn or is_next:
                yield RawFinding(Code.ALTERED_CALL, detail)


def _dropped_thoughts(pairs: list[Pair], before: Outline, step: Outline) -> Iterator[RawFinding]:
    """Thoughts belong in the prompt until the next question. After that the template strips them itself."""
    question = step.sent[step.turn_start].message if step.turn_start >= 0 else -1
    thoughts = {each.message: each.thought for each in step.sent if each.thought}
    for old, new in pairs:
        if new and old.thought and old.thought != thoughts.get(new.message) and (new.message or 0) > (question or 0):
            how = "changed" if new.message in thoughts else "dropped"
            detail = (
                f"The client {how} a thought between tool rounds. In step {before.number}, the call in message "
                f"{_number(new)} came with {quoted(old.thought)}. "
                "Send it back in that reply's first message, under the key that it came in, or the model forgets why."
            )
            yield RawFinding(Code.DROPPED_THOUGHT, detail, None, new.message, "reasoning_content")


def _cache_loss(before: Outline, step: Outline, pairs: list[Pair], checkpoint: Checkpoint) -> Iterator[RawFinding]:
    if before.from_server != step.from_server:  # One prompt is the server's, and the other only the checkpoint's.
        return
    kept = common_prefix(before.ids, step.ids)
    if kept == len(before.ids):
        return
    texts = [checkpoint.vocabulary.decode(each.ids[kept : kept + 12].tolist())[0] for each in (before, step)]
    lost = f"The cache loses {counted(len(before.ids) - kept, 'token')}: this prompt stops matching step "
    lost += f"{before.number}'s at token {kept:,}."
    if cause := _needless_change(before, step):
        yield RawFinding(Code.CACHE_LOST, f"{lost} {cause}")
    elif cause := _templates_change(before, step, pairs, *texts):
        yield RawFinding(Code.CACHE_LOST, f"{lost} {cause}", mild=True)
    elif cause := _clients_change(before, step, pairs):
        yield RawFinding(Code.CHANGED_HISTORY, f"{cause} {lost}")
    else:
        which = "messages" if len(step.sent) == len(before.sent) else "earlier messages"
        cause = f"The {which} are the same, but the prompt has {quoted(texts[1])} where it had {quoted(texts[0])}."
        yield RawFinding(Code.CACHE_LOST, f"{lost} {cause}", mild=True)


def _needless_change(before: Outline, step: Outline) -> str | None:
    """A change that tells the model nothing, or that could stand at the end of the prompt."""
    if before.system != step.system and _is_timestamp(before.system, step.system):
        contrast = _contrast(before.system, step.system, "it")
        return f"A timestamp in the system message {contrast} Move it to the last message."
    if before.tools != step.tools and sorted(before.tools) == sorted(step.tools):
        return "The same tools come in another order. Keep their order fixed."
    return None


def _templates_change(before: Outline, step: Outline, pairs: list[Pair], old_text: str, new_text: str) -> str | None:
    """A change in how thoughts are written, where the two prompts part at `old_text` and `new_text`."""
    if (syntax.THINK in old_text) != (syntax.THINK in new_text):
        return f"This step is shown with thinking {'on' if syntax.THINK in new_text else 'off'}, unlike the last."
    if (before.system, before.tools) != (step.system, step.tools):
        return None
    if old_text == syntax.THOUGHT_OPENER:
        return "That prompt ended by opening a thought, and this one has none there."
    if old_text == syntax.EMPTY_THOUGHT:
        return "That prompt ended in the template's empty thought, and this one has none there."
    is_whole = all(new for _, new in pairs[: len(before.sent)])
    if is_whole and old_text.startswith(syntax.CHANNEL_OPEN) and not new_text.startswith(syntax.CHANNEL_OPEN):
        if any(new is step.sent[step.turn_start] for _, new in pairs) or step.turn_start < 0:
            return "A thought that was there is gone."
        return "A thought was stripped, as the template does once a new question has come."
    return None


def _clients_change(before: Outline, step: Outline, pairs: list[Pair]) -> str | None:
    """The first change in what the client tells the model, other than what it adds at the end."""
    if before.system != step.system:
        return f"The system text {_contrast(before.system, step.system, 'it')}"
    if before.tools != step.tools:
        return f"The tools have changed: {_tool_changes(before, step)}."
    for old, new in pairs[: len(before.sent)]:
        if not new:
            return f"The client has removed history from message {_number(old)} of step {before.number} on."
        if old != new:
            what = "A timestamp in message" if _is_timestamp(old.text, new.text) else "Message"
            return f"{what} {_number(new)} {_contrast(old.text, new.text, 'it')}"
    if (same := _shared_start(before.sent, step.sent)) < min(len(before.sent), len(step.sent)):
        return f"Message {_number(step.sent[same])} is new, and was put before older ones."
    if before.reminders != step.reminders:
        return "A system message after the start was added, changed or removed."
    return None


def _tool_changes(before: Outline, step: Outline) -> str:
    differing = set(before.tools) ^ set(step.tools)
    old, new = ({Tool(json.loads(each)).name for each in differing.intersection(side.tools)} for side in (before, step))
    changes = {"was removed": old - new, "was added": new - old, "was altered": old & new}
    return ", ".join(f"{name} {how}" for how, names in changes.items() for name in sorted(names))


def _is_timestamp(old: str, new: str) -> bool:
    """Whether two texts differ only in digits, and first within a date or a time."""
    at = _shared_start(old, new)
    return re.sub(r"\d+", "", old) == re.sub(r"\d+", "", new) and bool(_CLOCK.search(new[max(at - 20, 0) : at + 12]))


def _contrast(old: str, new: str, source: str) -> str:
    start = max(_shared_start(old, new) - _LEAD, 0)
    cut = "…" if start else ""
    return f"has {quoted(cut + new[start:], 64)} where {source} had {quoted(cut + old[start:], 64)}."


def _number(item: Item) -> int:
    return (item.message or 0) + 1


def check_repeated_request(step: Outline, earlier: Sequence[Outline]) -> Iterator[RawFinding]:
    """Report a third request in a row that is the same, token for token, and that gets the same call."""
    last = list(islice(reversed(earlier), 2))
    is_stuck = len(last) == 2 and all(each.reply == step.reply and np.array_equal(each.ids, step.ids) for each in last)
    if is_stuck and any(item.kind == "call" for item in step.reply):
        detail = (
            f"Steps {last[1].number} and {last[0].number} gave the model this same prompt, and got this same call. "
        )
        if (step.sent_ids - last[0].sent_ids) & last[0].call_ids:
            detail += "The client keeps only the latest rounds, so the model cannot see how often it has made it."
        elif all(item in step.sent for item in step.reply if item.kind == "call"):
            detail += "Unless these are separate runs, the client drops the older rounds or does not add the new ones."
        else:
            detail += "Unless these are separate runs, the client is not adding the call or its result."
        yield RawFinding(Code.REPEATED_REQUEST, detail)
