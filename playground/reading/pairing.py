"""Joining each request in a log with the response that follows it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Generic, Literal, NamedTuple, TypeVar

from playground.errors import PlaygroundError
from playground.reading import bodies
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog

Item = TypeVar("Item")
Reader = Callable[[ConversionLog], Contents]

SAMPLE = 4  # If none of so many first inputs is a response by itself, the file has none to pair.


class Paired(NamedTuple, Generic[Item]):
    """A request and its response, or one input as both `first` and `last`. `read` is None if it reads as before."""

    first: Item
    last: Item
    read: Reader | None = None


def paired(items: Iterable[Item], reader_of: Callable[[Item], Reader]) -> Iterator[Paired[Item]]:
    """The inputs in their order. While several requests wait, nothing tells whose a response is, and it says so.

    A request that repeats the one just before it is a retry, and takes that one's place.
    """
    items = iter(items)
    head = list(islice(items, SAMPLE))
    if len(head) < 2 or all(_side(contents_of(reader_of(each))) != "response" for each in head):
        yield from (Paired(each, each) for each in chain(head, items))
        return
    held: list[Item] = []  # The last input, if it is a request
    waiting, asked = 0, None
    for item in chain(head, items):
        contents = contents_of(reader_of(item))
        side, is_retry = _side(contents), bool(held) and contents == asked
        asked = contents
        if side == "response" and held and waiting == 1:
            request = held.pop()
            yield Paired(request, item, partial(_exchange, reader_of(request), reader_of(item)))
        else:
            is_overtaken = side == "request" and not is_retry and waiting == 1
            yield from (Paired(e, e, partial(_overtaken, reader_of(e)) if is_overtaken else None) for e in held)
            held = [item] if side == "request" else []
            if not held:
                is_unclear = side == "response" and waiting > 0
                yield Paired(item, item, partial(_unpaired, reader_of(item)) if is_unclear else None)
        waiting = max(waiting + (side == "request" and not is_retry) - (side == "response"), 0)
    yield from (Paired(each, each, partial(_unanswered, reader_of(each))) for each in held)


def contents_of(read: Reader) -> Contents | None:
    """What an input holds, or None if it cannot be read."""
    try:
        return read(ConversionLog())
    except PlaygroundError:
        return None


def _side(contents: Contents | None) -> Literal["request", "response"] | None:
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
