"""Findings on pasted responses, requests and templates, through the front door."""

import json
from dataclasses import replace

import httpx
import pytest
from mcp.types import CallToolResult, TextContent

import playground
from playground.checkpoint import POCKET, load
from playground.checks import check, lasting_warnings
from playground.exports import openai
from playground.prompt import render
from playground.reading import read
from tests import reference
from tests.checks.support import call, model, named, result, tool, user

CALL = '<|tool_call>call:count{n:<|"|>3<|"|>}<tool_call|>'
TOOLS = [tool({"n": {"type": "integer"}})]
BROKEN = {"id": "1", "function": {"name": "count", "arguments": '{"n": '}}
ROUND = [model(tool_calls=[call(id="1", n=3)]), result(id="1")]
THINKING_CALL = ROUND[0] | {"reasoning_content": "Count."}
TOOL_RESULT = CallToolResult(content=[TextContent(type="text", text="3")])
THINKING = {"chat_template_kwargs": {"enable_thinking": True}}


def found(source):
    return playground.check(source, model=POCKET)


def warnings(source):
    return [each.code for each in found(source) if each.severity != "note"]


def response(content="", finish_reason="stop", **more):
    return {"choices": [{"index": 0, "message": model(content, **more), "finish_reason": finish_reason}]}


def request(*messages, **settings):
    return {"model": "gemma-4", "stream": False, "messages": list(messages or [user()])} | settings


def sent(id, n):
    return {"id": id, "function": {"name": "count", "arguments": json.dumps({"n": n})}}


def called(name, **arguments):
    return response(tool_calls=[{"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}])


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        (response("The Po.", reasoning="A short one."), []),
        (called("count", n=3), []),
        (response(reasoning="A short", finish_reason="length"), ["thought-used-limit"]),
        (response(finish_reason="length"), ["thought-used-limit"]),
        (model(reasoning="A short"), ["thought-used-limit"]),
        ("<|channel>thought\nA short", ["thought-used-limit"]),
        (response(reasoning="The Po."), ["empty-reply"]),
        (response(), ["empty-reply"]),
        (response("The P", "length"), ["cut-off"]),
        (response(finish_reason="length", tool_calls=[BROKEN]), ["broken-arguments", "cut-off"]),
        (response(finish_reason="tool_calls", tool_calls=[BROKEN]), ["broken-arguments"]),
        (response("The P", "content_filter"), ["cut-off"]),
        (response("Done.", reasoning=CALL), ["unparsed-call"]),
        (response("Hm</think>The Po."), ["unparsed-thought"]),
        (response("The Po.<|im_end|>"), ["unparsed-token"]),
        (response("ChatML has `<|im_end|>` and <|im_start|> too:\n```\n<|im_start|>user\n```"), []),
        (response("Caf\ufffd"), ["garbled-text"]),
        (response(tool_calls=[sent("1", 3), sent("2", 3)]), ["repeated-call"]),
        (response(tool_calls=[sent("1", 3), sent("1", 4)]), ["off-spec"]),
        (response(tool_calls=[sent("", 3), sent("", 4)]), ["off-spec"]),
        (response(tool_calls=[call(id="1", n=3)]), ["off-spec"]),
        (response(tool_calls=[{"id": "1", "function": {"name": "now", "arguments": ""}}]), ["off-spec"]),
        (response(CALL), ["unparsed-call"]),
        (f"<|channel>thought\nCount.<channel|>{CALL}", []),
        (response("<|channel>thought\nHm.<channel|>The Po."), ["unparsed-thought"]),
        (response("Hm.<channel|>The Po."), ["unparsed-thought"]),
        (response("<think>Hm.</think>The Po."), ["unparsed-thought"]),
        (response("The Po.<turn|>"), ["unparsed-token"]),
        (response("thought\nHm.The Po."), ["stripped-tokens"]),
        (response("```tool_code\ncount(n=3)\n```"), ["foreign-call"]),
        (response("call:count{n:3}"), ["malformed-reply"]),
        (response("<unused24>" * 3), ["reserved-token"]),
        (response("The Po. " * 50), ["loop"]),
        ({"error": {"message": "Out of memory", "type": "server_error", "code": 500}}, ["server-error"]),
    ],
)
def test_a_reply(source, codes):
    assert warnings(source) == codes


@pytest.mark.parametrize(
    ("tools", "reply", "codes"),
    [
        (TOOLS, called("count", n=3), []),
        (TOOLS, called("count", n="three"), ["invalid-call"]),
        (TOOLS, called("weigh"), ["undeclared-tool"]),
        (TOOLS, response(CALL), ["unparsed-call", "invalid-call"]),
        (TOOLS, response('{"name": "count", "arguments": {"n": 3}}'), ["foreign-call"]),
        (TOOLS, response("[count(n=3)]"), ["foreign-call"]),
        (TOOLS, response("Let me see.\n```python\ncount(3)\n```"), ["foreign-call"]),
        (TOOLS, response('Action: count\nAction Input: {"n": 3}'), ["foreign-call"]),
        (TOOLS, response('<function=count>{"n": 3}</function>'), ["foreign-call"]),
        (TOOLS, response('{"tool": "count", "args": {"n": 3}}'), ["foreign-call"]),
        (TOOLS, response("I count (at most) three. See the count(s), or recount(3)."), []),
        ([], response('{"name": "count", "arguments": {"n": 3}}'), []),
    ],
)
def test_a_reply_beside_its_request(tools, reply, codes):
    assert warnings({"request": request(tools=tools), "response": reply}) == codes


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        (request(max_tokens=24), []),
        (request(max_tokens=24, **THINKING), ["no-room-to-think"]),
        (request(max_tokens=24, thinking_token_budget=8, **THINKING), []),
        (request(max_tokens=24, thinking_token_budget=24, **THINKING), ["no-room-to-think"]),
        (request(think=True, options={"num_predict": 24}), ["no-room-to-think"]),
        (request(think=True, options={"num_predict": -1}), []),
        (request(options={"num_ctx": 8}), ["beyond-num-ctx"]),
        (request(options={"num_ctx": 99, "num_predict": 99}), ["reply-overflow"]),
        (request(user(), model("The")), ["last-assistant-message"]),
        ({"messages": [user(), model("The Po.")]}, []),
        (request(stop=["\n", "}"]), []),
        (request(stop=["\n"], **THINKING), ["early-stop"]),
        (request(stop=["}", "Observation:", "<turn|>"], tools=TOOLS), ["early-stop"]),
        (request(tool_choice="required"), ["undeclared-tool"]),
        (request(tools=TOOLS, tool_choice="count"), ["invalid-setting"]),
        (request(top_p=95, temperature="hot"), ["invalid-setting", "invalid-setting"]),
        (request(top_p=1, temperature=0, presence_penalty=-2, frequency_penalty=None), []),
        (request(tools=TOOLS, tool_choice={"type": "function", "function": {"name": "weigh"}}), ["undeclared-tool"]),
        (request(tools=[tool({"n": {"type": "int"}})]), ["invalid-schema"]),
        (request(tools=[tool({"n": {"type": "integer"}}, required=["m"])]), ["invalid-schema"]),
        (request(tools=[{"type": "function", "function": {"name": "count", "description": None}}]), ["invalid-schema"]),
        (request(tools=[{"type": "function", "function": {"name": "count"}}]), []),
        (request(user(), model("count(n=3)"), user(), tools=TOOLS), ["foreign-call"]),
        (request(user(), *ROUND, *ROUND, tools=TOOLS), []),
        (request(user(), ROUND[0], tools=TOOLS), ["unanswered-call"]),
        (request(user(), *ROUND, user(), tools=TOOLS), ["repeated-message"]),
        (request(user(), *ROUND, user("Go on"), *ROUND, user("Go on"), tools=TOOLS), []),
        (
            request(user(), *2 * [model(tool_calls=[sent("call_a1b2", 3)]), result("3", "call_a1b2")], tools=TOOLS),
            ["repeated-message"],
        ),
        (request(user(), *ROUND, *ROUND, *ROUND, tools=TOOLS), ["repeated-call"]),
        (request(user(), ROUND[0], result("<coroutine object count at 0x7f00>", "1"), tools=TOOLS), ["printed-object"]),
        (request(user("[{'type': 'text', 'text': 'Hi'}]")), ["printed-object"]),
        (request(user(str({"content": "Hi", "role": "assistant"}))), ["printed-object"]),
        (request(user(), ROUND[0], result(json.dumps('{"n": 3}'), "1"), tools=TOOLS), ["printed-object"]),
        (request(*ROUND, tools=TOOLS), ["empty-question"]),
        (request(user("Why do I get [object Object]?")), []),
        (request(user("Answer from this: [object Object]. Where is it?")), ["printed-object"]),
        (request(user(), ROUND[0], result(str(b'{"n":3}'), "1"), tools=TOOLS), ["printed-object"]),
        (request(chat_template_kwargs={"enable_thinkng": True}), ["ignored-switch"]),
        (request(chat_template_kwargs={"thinking_mode": "fast"}), []),
        *(
            (request(user(), ROUND[0], result(printed, "1"), tools=TOOLS), ["printed-object"])
            for printed in (str(httpx.Response(200)), str([object(), object()]), str(TOOL_RESULT), repr(TOOL_RESULT))
        ),
        (request(user(), THINKING_CALL, ROUND[1], tools=TOOLS), []),
        (request(user(), THINKING_CALL, ROUND[1], tools=TOOLS, reasoning_effort="none"), ["thought-while-off"]),
        (request(stop=["\n\n"], reasoning_effort="low"), ["early-stop"]),
        (request(stop=["\n\n"]), []),
        (request(user(), user()), ["repeated-message"]),
        (
            request(user(), ROUND[0], result(json.dumps({"n": object()}, default=str), "1"), tools=TOOLS),
            ["printed-object"],
        ),
    ],
)
def test_a_request(source, codes):
    assert warnings(source) == codes


def test_a_call_that_breaks_its_schema_in_a_conversation_and_in_its_raw_prompt():
    def asked(n):
        return {"messages": [user(), model(tool_calls=[call(id="1", n=n)]), result(id="1")], "tools": TOOLS}

    for n, codes in (3, []), ("3", ["invalid-call"]):
        assert warnings(asked(n)) == warnings(playground.render(asked(n), model=POCKET).text) == codes
    assert "invalid-call" not in (codes := warnings(asked(3) | {"tools": [tool({"n": {"$ref": "#/no"}})]}))
    assert "unchecked-call" in codes


def test_results_as_strings_are_mentioned_once_and_not_in_a_request():
    messages = [user(), *[model(tool_calls=[call(id="1")]), result('{"n": 1}', "1")] * 4]
    assert [each.count for each in found({"messages": messages}) if each.code == "result-as-string"] == [4]
    assert "result-as-string" not in [each.code for each in found(request(*messages))]


def test_system_messages_are_merged():
    first, second = ({"role": "system", "content": text} for text in ("Be brief.", "Use French."))
    for messages in [first, second, user()], [first, user(), model("Po."), second, user()]:
        (late,) = found({"messages": messages})
        assert late.fix.apply().messages[0].text == "Be brief.\n\nUse French."
        assert not found(late.fix.apply().plain())


def test_a_pasted_template_is_probed():
    own = named(POCKET).template.source
    assert not warnings(own) and "same-template" in [each.code for each in found(own)]
    simple = "{{ bos_token }}{% for m in messages %}<|turn>{{ m.role }}\n{{ m.content }}<turn|>\n{% endfor %}"
    assert set(warnings(simple)) >= {"different-template", "no-model-turn", "lost-tool", "unknown-role", "idle-switch"}
    assert warnings("{% for m in messages %}{{ m.content }{% endfor %}") == ["template-error"]


def test_text_without_markers_gets_one_finding_which_its_fix_clears():
    opened, checkpoint = read("Name a river."), named(POCKET)
    (only,) = check(opened.document, checkpoint, opened=opened).findings
    assert (only.code, only.severity) == ("plain-text", "warning")
    assert not check(only.fix.apply(), checkpoint, opened=opened).findings
    on_base = check(opened.document, replace(checkpoint, template=None), opened=opened).findings
    assert [(each.code, each.severity) for each in on_base] == [("plain-text", "note")]


def test_a_reference_at_the_root_of_a_schema_is_written_out():
    function = TOOLS[0]["function"]
    function = function | {"parameters": {"$ref": "#/$defs/A", "$defs": {"A": function["parameters"]}}}
    (only,) = found({"messages": [user()], "tools": [{"type": "function", "function": function}]})
    assert only.fix.apply().plain()["tools"] == TOOLS


def test_logged_ids_must_spell_the_logged_text():
    prompt = playground.render([user()], model=POCKET)
    logged = {"prompt_token_ids": prompt.ids.tolist(), "prompt": prompt.text.removeprefix("<bos>")}
    assert not warnings(logged)
    assert warnings(logged | {"prompt": "<|turn>user\nName a town."}) == ["other-tokenizer"]


def test_an_editor_keeps_only_what_it_cannot_find_again():
    exchange = {"request": request(user("<turn|>")), "response": response("The P", "length")}
    assert warnings(exchange) == ["typed-control", "cut-off"]
    assert [each.code for each in lasting_warnings(read(exchange), named(POCKET))] == ["cut-off"]


@pytest.mark.parametrize(("output", "is_the_parser"), [(CALL, True), (CALL.replace("}", ""), False), ("Hi", False)])
def test_the_servers_parser_is_blamed_only_for_a_well_formed_call(output, is_the_parser):
    said = {each.code: each.message for each in found({"error": f"Failed to parse input at pos 9: {output}"})}
    assert ("--chat-template-file" in said["server-error"]) == is_the_parser


def with_schema(**schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "river", "schema": schema}}}


@pytest.mark.parametrize(
    ("settings", "reply", "codes"),
    [
        ({"response_format": {"type": "text"}}, response("The Po."), []),
        ({"response_format": {"type": "json_object"}}, response('{"river": "Po"}'), []),
        ({"response_format": {"type": "json_object"}}, response('```json\n{"river": "Po"}\n```'), ["ignored-format"]),
        (with_schema(properties={"river": {"type": "string"}}), response('{"river": "Po", "km": 652}'), []),
        (with_schema(required=["river"]), response('{"km": 652}'), ["ignored-format"]),
        (with_schema(type="array"), response("[1]"), []),
        (with_schema(type="object"), response("1"), ["ignored-format"]),
        (
            {"tools": TOOLS, "parallel_tool_calls": False},
            response(tool_calls=[sent("1", 3), sent("2", 4)]),
            ["ignored-tool-choice"],
        ),
    ],
)
def test_a_reply_against_what_its_request_demands(settings, reply, codes):
    assert warnings({"request": request(**settings), "response": reply}) == codes


@pytest.mark.parametrize(("missing", "codes"), [(0, []), (5, ["server-count"])])
def test_one_exchange_is_held_against_the_servers_count(missing, codes):
    count = len(reference.apply({"messages": [user()]}, "gemma4_v5")) - missing
    exchange = {"request": request(), "response": response("The Po.") | {"usage": {"prompt_tokens": count}}}
    found = playground.check(exchange, model=str(reference.folder("gemma4_v5")))
    assert [each.code for each in found if each.severity != "note"] == codes


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (response(tool_calls=[{"function": {"name": "count", "arguments": '{"n": 1, "n": 2}'}}]), "repeated-key"),
        (response(tool_calls=[{"function": {"name": "count", "arguments": '{"n": NaN}'}}]), "broken-arguments"),
        (request(enable_thinking=True), "ignored-switch"),
    ],
)
def test_what_only_this_reader_takes_is_mentioned(source, code):
    assert code in [each.code for each in found(source)]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ({"role": "user", "content": [{"type": "text", "text": each} for each in ("One.", "Two.")]}, "joined-parts"),
        ({"role": "user", "tool_call_id": "1", "content": "Fog"}, "result-as-turn"),
        ({"role": "tool", "tool_call_id": "1", "content": json.dumps("晴れ")}, "garbled-text"),
    ],
)
def test_a_slip_in_a_message_after_a_call(message, code):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": {}}}
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}, message]
    assert code in [each.code for each in playground.check(messages, model="pocket")]


def test_arguments_that_were_encoded_twice_are_named_and_exported_as_they_came():
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": json.dumps('{"a": 1}')}}
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
    request = {"model": "m", "messages": [*messages, {"role": "tool", "tool_call_id": "1", "content": "Fog"}]}
    assert any("twice" in each.message for each in playground.check(request, model="pocket"))
    opened = read(request)
    assert json.loads(openai.write(render(opened.document, load("pocket"))))["messages"][1]["tool_calls"] == [call]
    assert "broken-arguments" in [each.code for each in playground.check(opened.document.plain(), model="pocket")]


def test_a_log_that_ends_in_a_crash_does_not_pass():
    log = f"INFO request={json.dumps({'model': 'm', 'messages': [{'role': 'user', 'content': 'Hi'}]})}\n"
    log += 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1\n'
    assert ("logged-failure", "warning") in [
        (each.code, each.severity) for each in playground.check(log, model="pocket")
    ]


def test_a_stream_that_breaks_off_in_its_thought_is_not_blamed_on_the_limit():
    chunk = {"choices": [{"index": 0, "delta": {"reasoning_content": "I will"}, "finish_reason": None}]}
    codes = [each.code for each in playground.check(f"data: {json.dumps(chunk)}\n\n" * 2, model="pocket")]
    assert "cut-off" in codes and "thought-used-limit" not in codes


@pytest.mark.parametrize("more", [{}, {"type": "object", "required": ["city"]}])
def test_parameters_outside_properties_are_named_and_moved_in(more):
    city = {"city": {"type": "string"}}
    tools = [{"type": "function", "function": {"name": "w", "description": "W.", "parameters": city | more}}]
    [finding] = playground.check({"messages": [user("Hi")], "tools": tools}, model="pocket")
    assert "`city` should be inside `properties`" in finding.message
    assert finding.fix.apply().tools[0].parameters == {"type": "object", "properties": city} | more


def test_a_log_of_messages_without_settings_gets_no_warning_for_what_it_lacks():
    messages = [user("Hi"), ROUND[0] | {"reasoning_content": "Count."}, ROUND[1]]
    response = {"choices": [{"message": model("Three."), "finish_reason": "stop"}], "usage": {"prompt_tokens": 200}}
    log = f"INFO messages={messages}\nINFO response={response}\n"
    found = {each.code: each.severity for each in playground.check(log, model=str(reference.folder()))}
    assert (found["guessed-switch"], found["server-count"]) == ("note", "note") and "thought-while-off" not in found
