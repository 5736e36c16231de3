"""Makes Google's Gemma 4 templates run in linear time, with the same output.

They have two kinds of inner loop. From each message they scan for the nearest one that is not a tool's, and then idle
through all the rest. For each tool message they go through every call, and keep the last whose ID matches. `rewritten`
limits each loop to the items that can matter, which `annotated` notes on the messages.
"""

import re
from itertools import groupby

from playground.conversation import Json

_SCAN = re.compile(r"range\(loop\.index0 [^)]*\)")
_CALLS = re.compile(r"(?<=for tc in )message(?:\.get\('tool_calls'\)|\['tool_calls'\])")


def rewritten(source: str) -> str:
    """The source of one of Google's templates, changed to read the notes of `annotated`."""
    return _CALLS.sub("follow['matching_calls']", _SCAN.sub(r"\g<0>[:message['reach']]", source))


def annotated(messages: list[Json]) -> list[Json]:
    """Copies of the messages, with `matching_calls` on each tool message, and on any other how far to scan."""
    copies = [message | {"reach": 1} for message in messages]
    caller: Json = {}
    results: list[Json] = []
    for are_results, group in groupby(copies, key=lambda message: message["role"] == "tool"):
        if are_results:
            results = list(group)
            caller["reach"] = max(caller.get("reach", 1), len(results) + 1)
            last_with_id = {call.get("id"): [call] for call in caller.get("tool_calls") or ()}
            for result in results:
                result["matching_calls"] = last_with_id.get(result.get("tool_call_id"), [])
        else:
            others = list(group)
            others[0]["reach"], caller = len(results) + 1, others[-1]
    return copies
