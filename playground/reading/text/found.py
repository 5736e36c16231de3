"""One input that was found in a text."""

from collections.abc import Callable
from typing import Any, NamedTuple

from playground.reading import bodies, values
from playground.reading.contents import Contents
from playground.reading.opened import ConversionLog


class Found(NamedTuple):
    """It stands between `start` and `end`. It is read only when its row is opened, so that a bad one stops no other."""

    start: int
    end: int
    read: Callable[[ConversionLog], Contents]


def found_in(place: str, start: int, end: int, data: Callable[[ConversionLog], Any], url: str = "") -> Found:
    """JSON data that stands in a `place` such as "a curl command", and that was sent to `url`."""

    def read(report: ConversionLog) -> Contents:
        contents = bodies.read_data(values.checked(data(report)), report, url)
        if place:
            contents.format += f" in {place}"
        return contents

    return Found(start, end, read)
