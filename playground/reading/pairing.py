"""Joining each request in a log with the response that follows it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Generic, Literal, NamedTuple, TypeVar

from playground import limits
from playground.errors import PlaygroundError
from playground.reading import bodies
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog

Item = TypeVar("Item")
Reader = Callable[[ConversionLog], Contents]
Side = Literal["request", "response"]

SAMPLE = 4  # If none of so many first inputs is a response by itself, the file has none to pair.
_LONGEST_SAMPLE = 50  # It goes on past requests that wait, and past inputs that were cut short.


class Paired(NamedTuple, Generic[Item]):
    """A request and its response, or one input as both `first` and `last`. `read` is None if it reads as before."""

    first: Item
    last: Item
    read: Reader | None = None


def paired(
    items: Iterable[Item], reader_of: Callable[[Item], Reader], id_of: Callable[[Item], object] = lambda _: None
) -> Iterator[Paired[Item]]:
    """The inputs in their order. A request gets the next input with its ID, if that is a response, or else the next.

    While several requests wait and no ID tells whose a response is, it says so. A request that repeats the one just
    before it is a retry, and takes that one's place.
    """

    def side_of(item: Item) -> Side | None:
        return _side(contents_of(reader_of(item)))

    matches = _matched_by_id(items, id_of, side_of)
    head = list(islice(matches, SAMPLE))
    while 0 < len(head) < _LONGEST_SAMPLE and _may_wait(contents_of(reader_of(head[-1][0]))):
        if not (following := next(matches, None)):
            break
        head.append(following)
    if not any(answer or (head[1:] and side_of(item) == "response") for item, answer in head):
        yield from (Paired(each, each) for match in chain(head, matches) for each in match if each)
        return
    held: list[Item] = []  # The last input, if it is a request
    waiting, asked = 0, None
    for item, answer in chain(head, matches):
        if answer:
            yield from (Paired(each, each, partial(_overtaken, reader_of(each))) for each in held)
            yield Paired(item, answer, partial(_exchange, reader_of(item), reader_of(answer)))
            held = []
            continue
        contents = contents_of(reader_of(item))
        side, is_retry = _side(contents), bool(held) and contents == asked
        asked = contents
        if side == "response" and held and waiting == 1:
            request = held.pop()
            yield Paired(request, item, partial(_exchange, reader_of(request), reader_of(item)))
        else:
            is_overtaken = side == "request" and waiting == 1
            yield from (Paired(e, e, partial(_overtaken, reader_of(e)) if is_overtaken else None) for e in held)
            held = [item] if side == "request" else []
            if not held:
                is_unclear = side == "response" and waiting > 0
                yield Paired(item, item, partial(_unpaired, reader_of(item)) if is_unclear else None)
        ends_wait = side == "response" or (contents is None and waiting == 1)  # A log may cut a response short.
        waiting = max(waiting + (side == "request" and not is_retry) - ends_wait, 0)
    yield from (Paired(each, each, partial(_unanswered, reader_of(each))) for each in held)


def _matched_by_id(
    items: Iterable[Item], id_of: Callable[[Item], object], side_of: Callable[[Item], Side | None]
) -> Iterator[tuple[Item, Item | None]]:
    """Each input with the response that has its ID, if any. That response is not given again.

    An ID that two waiting requests share, such as a session's, tells nothing.
    """
    upcoming = ((id_of(each), each) for each in items)
    window: list[tuple[object, Item]] = []
    unmatched: set[object] = {None}
    while window := window or list(islice(upcoming, 1)):
        (id, item), answer = window.pop(0), None
        if id not in unmatched:
            window += islice(upcoming, limits.MAX_RECORDS_TO_RESPONSE - len(window))
            at = next((at for at, (other, _) in enumerate(window) if other == id), None)
            if at is not None and (side_of(item), side_of(window[at][1])) == ("request", "response"):
                answer = window.pop(at)[1]
            else:
                unmatched.add(id)
        yield item, answer


def contents_of(read: Reader) -> Contents | None:
    """What an input holds, or None if it cannot be read."""
    try:
        return read(ConversionLog())
    except PlaygroundError:
        return None


def _may_wait(contents: Contents | None) -> bool:
    return contents is None or (contents.kind == "request" and not contents.reply)


def _side(contents: Contents | None) -> Side | None:
    if contents is None or contents.kind == "tools":
        return None
    if contents.reply:
        return "response" if contents.chat is None and contents.prompt is None else None
    return "request" if contents.chat is not None or contents.kind == "request" else None


def _exchange(request: Reader, response: Reader, report: ConversionLog) -> Contents:
    return bodies.with_response(replace(request(report), kind="request"), response(report), report)


def _unpaired(response: Reader, report: ConversionLog) -> Contents:
    said = "An earlier request has no response yet, so this one was not checked against a request. "
    report.loss("unpaired-response", said + 'Remove any that never got one, or log {"request": …, "response": …}.')
    return response(report)


def _overtaken(request: Reader, report: ConversionLog) -> Contents:
    report.note("no-response", "The next request comes before any response to this one.")
    return request(report)


def _unanswered(request: Reader, report: ConversionLog) -> Contents:
    report.note("no-response", "No response was found after this request.")
    return request(report)
