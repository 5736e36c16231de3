"""Requests as the APIs of OpenAI, Anthropic, Gemini and Ollama write them."""

import json
import re
import shlex

import pytest

from playground.reading import read
from tests.reading.support import CALL, DECLARED, FUNCTION, TOOL, URL, USER, codes, in_transformers, text_of


def test_an_openai_request():
    image = {"type": "image_url", "image_url": {"url": URL, "detail": "low"}}
    said = {"model": "gemma", "stop": ["x"], "temperature": 0.5, "continue_final_message": True}
    kwargs = {"enable_thinking": True, "style": "terse"}
    opened = read(
        {"messages": [USER | {"content": [image]}], "chat_template_kwargs": kwargs, "id": 7, "prompt": "<bos>"} | said
    )
    assert opened.logged_prompt == "<bos>"
    assert opened.request == said | {"style": "terse"}
    assert opened.document.plain() == {
        "messages": [USER | {"content": [{"type": "image", "url": URL}]}],
        "enable_thinking": True,
        "id": 7,
    }
    assert sorted(codes(opened)) == ["ignored-switch", "ignored-switch", "nested-switch", "openai-media"]


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (
            {
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
                "tools": [{"functionDeclarations": [DECLARED | {"parameters": {"type": "OBJECT"}}]}],
                "contents": [
                    {"role": "user", "parts": [{"text": "How many?"}]},
                    {
                        "role": "model",
                        "parts": [
                            {"text": "Hm.", "thought": True},
                            {"functionCall": {"name": "count", "args": {"item": "mugs"}}},
                        ],
                    },
                    {"role": "user", "parts": [{"functionResponse": {"name": "count", "response": {"left": 14}}}]},
                ],
            },
            {"left": 14},
        ),
        (
            {
                "system": [{"type": "text", "text": "Be brief."}],
                "tools": [{"name": "count", "description": "Stock.", "input_schema": {"type": "object"}}],
                "messages": [
                    USER,
                    {
                        "role": "assistant",
                        "content": [
                            {"type": "thinking", "thinking": "Hm."},
                            {"type": "tool_use", "id": "t", "name": "count", "input": {"item": "mugs"}},
                        ],
                    },
                    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "14"}]},
                ],
            },
            "14",
        ),
        (
            {
                "system": "Be brief.",
                "tools": json.dumps([DECLARED]),
                "conversations": [
                    {"from": "human", "value": "How many?"},
                    {"from": "function_call", "value": json.dumps(FUNCTION), "reasoning": "Hm."},
                    {"from": "observation", "value": "14"},
                ],
            },
            "14",
        ),
    ],
    ids=["gemini", "anthropic", "sharegpt"],
)
def test_a_tool_round_in_other_dialects(body, result):
    step = CALL | {"reasoning": "Hm.", "tool_responses": [{"name": "count", "response": result}]}
    clean = {"messages": [{"role": "system", "content": "Be brief."}, USER, step], "tools": [TOOL]}
    before = json.dumps(body)
    opened = read(body)
    assert text_of(opened.document) == in_transformers(clean)
    assert opened.conversions and not any(each.warning for each in opened.conversions)
    assert json.dumps(body) == before


def test_gemini_settings_and_media():
    inline = {"inlineData": {"mimeType": "image/png", "data": URL.partition(",")[2]}}
    config = {"topK": 3, "maxOutputTokens": 9, "thinkingConfig": {"includeThoughts": True}}
    opened = read({"contents": [{"parts": [inline]}], "generationConfig": config})
    assert opened.request == {"top_k": 3, "max_tokens": 9}
    assert (opened.document.enable_thinking, opened.document.messages[0].media[0].url) == (True, URL)


def test_gemini_thinks_only_if_asked_to():
    body = {"contents": "Hi", "generationConfig": {"thinkingConfig": {"includeThoughts": False}}}
    assert read(body).document.enable_thinking is False


AWKWARD = {"messages": [{"role": "user", "content": 'It\'s "é" \\n\n!'}], "stream": True, "stop": None}


@pytest.mark.parametrize(
    "command",
    [
        f"curl -d {shlex.quote(json.dumps(AWKWARD))} localhost",
        "curl -d '{}'".format(json.dumps(AWKWARD).replace("'", r"'\''")),
        "curl --data-raw $'{}'".format(re.sub(r"['\\]", r"\\\g<0>", json.dumps(AWKWARD)).replace("!", r"\u0021")),
        f"DEBUG:openai._base_client:Request options: { ({'method': 'post', 'json_data': AWKWARD}) }",
    ],
)
def test_a_body_is_read_as_the_shell_or_python_would_pass_it_on(command):
    assert read(command).document == read(AWKWARD).document


def test_string_arguments_are_right_in_a_request_to_a_server():
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}
    opened = [read({"messages": [USER, call]} | more) for more in ({}, {"stream": True})]
    assert [each.conversions[0].warning for each in opened] == [True, False]


EXTRA = {"model": "m", "messages": [USER], "extra_body": {"chat_template_kwargs": {"enable_thinking": True}}}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (f"curl http://localhost/v1/chat/completions -d '{json.dumps(EXTRA)}'", [True]),
        (json.dumps({"request": EXTRA, "path": "/v1/chat/completions"}), [True]),
        (f"requests.post('http://localhost/v1/chat/completions', json={EXTRA})", [True]),
        (json.dumps({"request": EXTRA}), [False]),
        (json.dumps(EXTRA), [False]),
        (f"options = {EXTRA}\nclient.chat.completions.create(**options)", []),
    ],
)
def test_extra_body_is_a_warning_where_no_client_unpacked_it_and_a_note_where_that_is_unknown(text, told):
    opened = read(text)
    assert opened.document.enable_thinking
    assert [each.warning for each in opened.conversions if "`extra_body`" in each.message] == told


@pytest.mark.parametrize(
    ("key", "settings", "told"),
    [
        ("thinking", {"model": "m", "stream": True}, True),
        ("reasoning_content", {"model": "m", "stream": True}, False),
        ("thinking", {"model": "m", "think": True}, False),
        ("thinking", {}, False),
    ],
)
def test_ollamas_key_for_a_thought_is_warned_of_only_in_an_openai_request(key, settings, told):
    call = {"role": "assistant", key: "Hm.", "tool_calls": [{"function": {"name": "count", "arguments": {}}}]}
    assert ("thought-key" in codes(read({"messages": [USER, call]} | settings))) == told
