"""What a program holds, given to Python's verbs, reads as the same data does in a file."""

import json

import openai
import pytest
from openai.types.chat import ChatCompletionChunk, ChatCompletionMessage

import playground
from tests.traffic.support import SYSTEM, answer, calling, step, user

_ASKED = step([SYSTEM, user("Go")], calling("no number"))
_NEXT = step([user("Go"), answer("Done"), user("More")], answer("No"))


def _chunk(delta, finish_reason=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return ChatCompletionChunk(id="1", created=1, model="m", object="chat.completion.chunk", choices=choices)


def _stream():
    yield from (
        _chunk({"role": "assistant"}),
        _chunk({"content": "Hel"}),
        _chunk({"content": "lo"}),
        _chunk({}, "stop"),
    )


def _found(source):
    return [(each.row, each.code) for each in playground.check(source, model="pocket")]


def test_a_stream_is_one_reply():
    assert playground.parse(_stream()).content == "Hello"
    assert _found(_stream()) == _found(list(_stream()))


@pytest.mark.parametrize("container", [list, tuple, iter])
@pytest.mark.parametrize(
    "records",
    [list(_ASKED.values()), [*_ASKED.values(), *_NEXT.values()], [_ASKED, _NEXT], [_ASKED]],
    ids=["one pair", "two pairs", "two steps", "one step"],
)
def test_traffic_has_the_findings_of_its_file(tmp_path, records, container):
    (file := tmp_path / "log.json").write_text(json.dumps(records))
    assert (1, "invalid-call") in _found(container(records)) == _found(file)


def test_an_argument_that_the_client_leaves_out_is_left_out():
    request = _ASKED["request"]
    assert _found(request | {"tool_choice": openai.NOT_GIVEN, "seed": openai.omit}) == _found(request)


@pytest.mark.parametrize(
    ("source", "said"), [(object(), "not JSON data"), (_ASKED | {"response": _stream()}, r"Give list\(\)")]
)
def test_another_object_is_refused(source, said):
    with pytest.raises(playground.PlaygroundError, match=said):
        _found(source)


def test_a_message_that_default_str_wrote_is_read_and_told_also_outside_a_request():
    messages = [user("Go"), ChatCompletionMessage(role="assistant", content="Done"), user("More")]
    logged = json.loads(json.dumps({"messages": messages}, default=str))
    assert (1, "messages-string") in _found(logged)
    with pytest.warns(UserWarning, match="printed message"):
        assert playground.render(logged, model="pocket").text == playground.render(messages, model="pocket").text
