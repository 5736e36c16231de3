import json

import pytest

from playground.conversation import save
from playground.reading import read

USER = {"role": "user", "content": "Hi"}
CALL = {"type": "function", "function": {"name": "f", "arguments": {}}}


def everything(opened):
    return save(opened.document) + json.dumps(dict(opened.request)) + repr(opened.conversions)


def test_a_logged_request_loses_its_key_and_its_sender():
    logged = {
        "api_key": "sk-SECRET",
        "api_base": "http://SECRET.example/v1",
        "metadata": {"user_email": "SECRET@example.com"},
        "user": "SECRET",
        "extra_headers": {"Authorization": "Bearer SECRET"},
    }
    opened = read({"model": "x", "messages": [USER]} | logged)
    assert "SECRET" not in everything(opened) and opened.document.plain() == {"messages": [USER]}
    assert {each.code for each in opened.conversions} == {"credential-dropped", "transport-dropped"}
    assert not any(each.warning for each in opened.conversions)


@pytest.mark.parametrize(
    "secret",
    [
        {"X-Api-Key": "SECRET"},
        {"a": [{"b": {"hf_token": "SECRET"}}]},
        {"a": "Bearer SECRET1234"},
        {"a": ["Bearer SECRET1234"]},
        {"a": "https://me:SECRET@example.com"},
    ],
)
@pytest.mark.parametrize(
    "placed",
    [
        lambda it: {"messages": [USER], "format_version": 1} | it,
        lambda it: {"messages": [USER], "extra_body": it},
        lambda it: {"messages": [USER], "chat_template_kwargs": it},
        lambda it: {"messages": [USER | it]},
        lambda it: {"messages": [USER | {"content": [{"type": "text", "text": "Hi"} | it]}]},
        lambda it: {"messages": [USER, {"role": "assistant", "tool_calls": [CALL | it]}]},
        lambda it: {"messages": [USER], "tools": [{"type": "function", "function": {"name": "f"}} | it]},
        lambda it: {"contents": "Hi", "generationConfig": it},
    ],
)
def test_a_credential_is_dropped_wherever_it_stands(secret, placed):
    opened = read(placed(secret))
    assert "SECRET" not in everything(opened)
    assert "credential-dropped" in [each.code for each in opened.conversions]


def test_a_signed_link_loses_its_key():
    image = {"type": "image", "url": "https://me:SECRET@example.com/a.png?signature=SECRET"}
    assert read([USER | {"content": [image]}]).document.messages[0].media[0].name == "https://example.com/a.png"


def test_what_the_model_reads_is_never_changed():
    login = {"password": "Bearer abcdefghij"}
    step = {
        "role": "assistant",
        "content": "Bearer abcdefghij",
        "tool_calls": [CALL | {"function": {"name": "f", "arguments": login}}],
        "tool_responses": [{"name": "f", "response": login}],
    }
    tool = {"name": "f", "parameters": {"properties": {"api_key": {"type": "string"}}}}
    data = {"messages": [USER, step], "tools": [{"type": "function", "function": tool}]}
    assert (read(data).document.plain(), read(data).conversions) == (data, [])
