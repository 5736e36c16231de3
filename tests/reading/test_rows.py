import io
import json
import random
import tracemalloc

import pytest

from playground.conversation import Conversation
from playground.errors import PlaygroundError
from playground.reading import rows
from tests import conversations

DATA = [conversations.conversation(random.Random(seed)) for seed in range(200)]
GOOD = json.dumps({"messages": [{"role": "user", "content": "Hi"}]})


def outcomes(source):
    def outcome(row):
        try:
            return type(row.open().document).__name__
        except PlaygroundError as error:
            return str(error).partition(":")[0]

    return [outcome(row) for row in rows(source)]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps(each, ensure_ascii=False) for each in DATA),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, DATA)) + "\r\n",
        "\n".join(json.dumps(each, indent=2) for each in DATA),
        json.dumps(DATA, ensure_ascii=False),
        json.dumps(DATA, indent=2),
        f"```json\n{json.dumps(DATA)}\n```",
    ],
    ids=["lines", "windows", "jq", "array", "indented array", "fence"],
)
def test_every_layout_gives_the_same_rows(text):
    found = [(row.number, row.open().document) for row in rows(io.BytesIO(text.encode()))]
    assert found == [(number, Conversation(**each)) for number, each in enumerate(DATA, 1)]


@pytest.mark.parametrize("bad", [GOOD[:-9], GOOD[:14], GOOD + "}", "{oops}", "oops", GOOD.replace('"', "'")])
@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_bad_row_stops_no_other(bad, at):
    lines = [GOOD] * 3
    lines.insert(at, bad)
    found = outcomes("\n".join(lines).encode())
    assert found.pop(at).startswith(f"Line {at + 1}, column")
    assert found == ["Conversation"] * 3


def test_many_bad_rows_at_the_start():
    assert outcomes("\n".join([GOOD[:-1]] * 5 + [GOOD]))[4:] == [f"Line 5, column {len(GOOD)}", "Conversation"]


def test_a_row_with_a_bad_byte_stops_no_other():
    good = GOOD.replace("Hi", "Hi" * 100_000).encode()
    first, second, third = outcomes(b"\n".join([good, GOOD.encode().replace(b"H", b"\xe9"), good]))
    assert first == third == "Conversation" and "not UTF-8" in second


def test_a_broken_array():
    assert outcomes(f"[\n  {GOOD},\n  {{oops}},\n  {GOOD}\n]") == ["Conversation", "Line 3, column 4", "Conversation"]
    assert outcomes(f"[{GOOD},\n{GOOD}")[2].startswith("Line 2")
    assert outcomes(f"[{GOOD}, {GOOD}, {GOOD[:-5]}")[2].startswith("Line 1")


def test_rows_that_are_lists():
    assert outcomes("[2, 105]\n[2, 106]\n") == outcomes("[[2, 105], [2, 106]]") == ["RawPrompt"] * 2
    assert outcomes('[{"role": "user"}]\n[{"role": "user"}]') == ["Conversation"] * 2


@pytest.mark.parametrize("text", [GOOD, json.dumps(DATA[0]["messages"] * 2, indent=1), "Three\nrivers\n"])
def test_a_single_document_is_one_row(text):
    assert [row.number for row in rows(text)] == [1]


@pytest.mark.parametrize(("opener", "separator"), [("", "\n"), ("[", ",")])
def test_memory_does_not_grow_with_the_file(opener, separator):
    row = GOOD.replace("Hi", "x" * 2000)
    file = io.BytesIO((opener + separator.join([row] * 5000) + "]" * len(opener)).encode())
    tracemalloc.start()
    count = sum(1 for _ in rows(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000 and peak < 2_000_000
