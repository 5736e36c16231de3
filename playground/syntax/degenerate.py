"""Signs that a model has broken down: it repeats itself, or writes tokens that it was never trained to write."""

import re

RESERVED_TOKEN = re.compile(r"<unused\d{1,5}>|<pad>(?=<pad>)|(?<=<pad>)<pad>")  # One <pad> is only a stray token.

_FEWEST_REPEATS, _SHORTEST_LOOP, _LONGEST_PERIOD = 4, 200, 1000  # The last two in characters


def final_loop(text: str) -> tuple[int, int] | None:
    """If a text ends by repeating one stretch over and over: where that starts, and the length of the stretch."""
    # Most texts fail here, since a loop's last characters stand once more within a period.
    if len(text) < _SHORTEST_LOOP or text[-_SHORTEST_LOOP // 2 :] not in text[-_LONGEST_PERIOD - _SHORTEST_LOOP : -1]:
        return None
    for period in range(1, min(len(text) // _FEWEST_REPEATS, _LONGEST_PERIOD) + 1):
        start = len(text) - max(period * _FEWEST_REPEATS, _SHORTEST_LOOP)
        if text[-1 - period] == text[-1] and text.startswith(text[start + period :], start):
            while start and text[start - 1] == text[start - 1 + period]:
                start -= 1
            return start, period
    return None
