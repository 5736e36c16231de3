"""Responses that are well formed, and yet derail an agent."""

import json

import httpx
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

import playground
from playground.reading import read
from tests.training.support import TIDE

ASKED = {"model": "m", "messages": [{"role": "user", "content": "High tide?"}], "tools": [TIDE]}


def call(name="tide", port="Wick", **more):
    return {"type": "function", "function": {"name": name, "arguments": json.dumps({"port": port})}} | more


def response(*calls, ending="tool_calls"):
    message = {"role": "assistant", "content": "" if calls else "Soon.", "tool_calls": list(calls)}
    return {"choices": [{"index": 0, "message": message, "finish_reason": ending}]}


def chunks(*calls):
    choices = [*({"delta": {"role": "assistant", "tool_calls": [each]}} for each in calls)]
    choices.append({"delta": {}, "finish_reason": "tool_calls"})
    head = {"id": "x", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [head | {"choices": [{"index": 0} | each]} for each in choices]


def stream(*calls):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in chunks(*calls))


def found(source, severity="warning"):
    return {each.code for each in playground.check(source, model="pocket") if each.severity == severity}


@pytest.mark.parametrize(
    ("asked", "answered", "codes"),
    [
        ({}, response(call()), set()),
        ({}, response(call(port='<|"|>Wick<|"|>')), {"unparsed-token"}),
        *(({}, response(call(port=port)), {"unparsed-token"}) for port in ('<|"Wick"|>', "Wick<|")),
        ({}, response(call(port="f <| x |> g")), set()),
        ({}, response(), {"finish-reason"}),
        ({"tool_choice": "auto"}, response(ending="stop"), set()),
        ({"tool_choice": "required"}, response(ending="stop"), {"ignored-tool-choice"}),
        ({"tool_choice": "none"}, response(call()), {"ignored-tool-choice"}),
        ({"tool_choice": {"type": "function", "function": {"name": "tide"}}}, response(call()), set()),
        (
            {"tool_choice": {"type": "function", "function": {"name": "wind"}}},
            response(call()),
            {"ignored-tool-choice", "undeclared-tool"},
        ),
        ({"tools": [TIDE, TIDE]}, response(call()), {"duplicate-tool"}),
    ],
)
def test_what_would_mislead_the_client_is_a_warning(asked, answered, codes):
    assert found({"request": ASKED | asked, "response": answered}) == codes


def test_what_was_not_checked_or_may_mislead_is_a_note():
    assert {"unchecked-call", "finish-reason"} <= found(response(call(), ending="stop"), "note")


@pytest.mark.parametrize(("answer", "is_told"), [('{"port": "Wick"}', True), ('{"height": 3}', False), ("{}", False)])
def test_an_answer_that_is_only_a_tools_arguments_gets_a_note(answer, is_told):
    answered = {"choices": [{"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}]}
    assert ("foreign-call" in found({"request": ASKED, "response": answered}, "note")) == is_told


def test_a_stream_after_its_request_is_checked_against_it():
    assert found(f"{json.dumps(ASKED)}\n\n{stream(call('tides', index=0))}") == {"undeclared-tool"}


@pytest.mark.parametrize(
    "second",
    [
        call(index=1, id="b", port="Ayr"),
        call(index=0, id="b", port="Ayr"),
        {"index": 0, "function": {"name": "tide", "arguments": ""}},
    ],
)
def test_a_stream_is_warned_of_if_openais_client_garbles_its_calls(second):
    state = ChatCompletionStreamState()
    for chunk in chunks(call(index=0, id="a"), second):
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    names = {each.function.name for each in state.current_completion_snapshot.choices[0].message.tool_calls}
    assert found(stream(call(index=0, id="a"), second)) == (set() if names == {"tide"} else {"mixed-replies"})


@pytest.mark.parametrize("piece", [call(id="a"), call(id="a", index=1)])
def test_a_stream_is_warned_of_if_openais_client_fails_on_it(piece):
    with pytest.raises((TypeError, IndexError)):
        for chunk in chunks(piece):
            ChatCompletionStreamState().handle_chunk(ChatCompletionChunk.construct(**chunk))
    assert found(stream(piece)) == {"off-spec"}


def test_code_that_sends_its_request_in_a_loop_says_what_is_not_shown():
    code = """messages = [{"role": "user", "content": "Hi"}]
while True:
    reply = client.chat.completions.create(model="m", messages=messages)
"""
    assert found(code) == set()
    assert found(code + '    messages.append({"role": "tool", "content": "9:00"})\n') == {"not-evaluated"}


def test_two_results_with_one_id_are_named_as_such():
    calls = {"role": "assistant", "tool_calls": [call(id="a"), call(id="b", port="Ayr")]}
    results = [{"role": "tool", "tool_call_id": "b", "content": text} for text in ("9:00", "11:00")]
    assert found(ASKED | {"messages": [*ASKED["messages"], calls, *results]}) == {"result-name"}


@pytest.mark.parametrize(("results", "codes"), [("aa", {"repeated-call"}), ("ab", set()), ("a", set())])
def test_the_last_exchange_alone_shows_a_loop(results, codes):
    messages = list(ASKED["messages"])
    for number, text in enumerate(results):
        messages.append({"role": "assistant", "tool_calls": [call(id=str(number))]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": text})
    assert found({"request": ASKED | {"messages": messages}, "response": response(call())}) == codes


def test_a_call_that_comes_again_after_others_is_a_note():
    messages = list(ASKED["messages"])
    for number, port in enumerate(["Wick", "Ayr", "Wick", "Oban"]):
        messages.append({"role": "assistant", "tool_calls": [call(id=str(number), port=port)]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": "9:00"})
    exchange = {"request": ASKED | {"messages": messages}, "response": response(call(port="Wick"))}
    repeats = [each for each in playground.check(exchange, model="pocket") if each.code == "repeated-call"]
    assert [each.severity for each in repeats] == ["note"] and "3 times" in repeats[0].message


@pytest.mark.parametrize("key", ["content", "reasoning", "arguments"])
def test_a_stream_that_sends_all_so_far_in_each_chunk_is_named(key):
    def chunk(text):
        delta = {"tool_calls": [{"index": 0, "function": {key: text}}]} if key == "arguments" else {key: text}
        return {"choices": [{"delta": delta}]}

    named = {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"name": "tide"}}]}}]}
    stream = [named, *map(chunk, ['{"po', '{"port":', '{"port": "Wick"}'])]
    assert any("Each chunk repeats" in each.message for each in playground.check(stream, model="pocket"))


def test_what_a_clients_log_holds_beside_the_body_is_sent_too():
    options = {"json_data": ASKED, "extra_json": {"chat_template_kwargs": {"enable_thinking": True}}}
    assert "<|think|>" in playground.render(f"DEBUG Request options: {options}", model="pocket").text


def test_arguments_that_were_encoded_twice_are_named_as_such():
    twice = {"function": {"name": "tide", "arguments": json.dumps(json.dumps({"port": "Wick"}))}}
    with pytest.raises(playground.PlaygroundError, match="encoded as JSON twice"):
        found([*ASKED["messages"], {"role": "assistant", "tool_calls": [twice]}])


def test_a_stream_beside_its_request_is_read_under_any_key():
    for events in (chunks(call("tides", index=0)), stream(call("tides", index=0))):
        assert found({"request": ASKED, "what_came": events}) == {"undeclared-tool"}


@pytest.mark.parametrize("text", ['{"port": "Wi', "{'port': 'Wick'}", json.dumps(json.dumps({"port": "Wick"}))])
def test_a_request_opens_with_a_broken_call_in_its_history(text):
    made = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "tide", "arguments": text}}]}
    asked = ASKED | {"messages": [*ASKED["messages"], made, {"role": "tool", "tool_call_id": "a", "content": "Error"}]}
    assert found({"request": asked, "response": response(call())}) == {"broken-arguments"}
    assert read(json.dumps({"request": asked})).document.messages[1].tool_calls[0].function.arguments == {
        "broken_arguments": text
    }


def test_what_openais_client_adds_to_a_message_is_no_loss():
    made = call(id="a")
    made["function"]["parsed_arguments"] = {"port": "Wick"}
    history = [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": "a", "content": "9:00"}]
    assert found(ASKED | {"messages": [*ASKED["messages"], *history]}) == set()


@pytest.mark.parametrize("written", [repr, lambda event: event.model_dump_json()])
def test_the_events_of_the_clients_stream_helper_are_one_reply(written):
    state, pieces = ChatCompletionStreamState(), ['{"port"', ': "Wick"}']
    deltas = [{"index": 0, "id": "a", "type": "function", "function": {"name": "tide", "arguments": ""}}]
    deltas += [{"index": 0, "function": {"arguments": piece}} for piece in pieces]
    events = [
        each for chunk in chunks(*deltas) for each in state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    ]
    text = "\n".join(map(written, events))
    assert found(text) == set()
    assert [(each.name, each.arguments) for each in read(text).reply.tool_calls] == [("tide", {"port": "Wick"})]


@pytest.mark.parametrize(
    "change", [str, lambda body: body.replace("\n\n", "\n"), lambda body: f"data: [DONE]\n\n{body}"]
)
def test_a_recorded_stream_is_warned_of_if_openais_client_misses_its_call(change):
    body = change(stream(call(index=0, id="a")) + "data: [DONE]\n\n")
    received = httpx.Response(200, text=body, request=httpx.Request("POST", "http://localhost"))
    got = list(openai.Stream(cast_to=ChatCompletionChunk, response=received, client=openai.OpenAI(api_key="none")))
    assert found({"request": ASKED, "response": body}) == (set() if got else {"off-spec"})


def test_a_stream_from_which_openais_client_makes_a_wrong_id_and_role():
    pieces = call(index=0, id="a"), {"index": 0, "id": "b", "function": {"arguments": " "}}
    state = ChatCompletionStreamState()
    for chunk in chunks(*pieces):
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    message = state.current_completion_snapshot.choices[0].message
    assert (message.role, message.tool_calls[0].id) == ("assistantassistant", "ab")
    assert "off-spec" in found(stream(*pieces)) & found(stream(*pieces), "note")


def test_a_call_that_is_parsed_and_also_left_in_content_is_one_call():
    answered = response(call(id="a"))
    answered["choices"][0]["message"]["content"] = '<|tool_call>call:tide{port:<|"|>Wick<|"|>}<tool_call|>'
    assert found({"request": ASKED, "response": answered}) == {"unparsed-token"}
    assert len(playground.parse(answered).tool_calls) == 1


def test_broken_arguments_are_told_with_their_place():
    broken = call(id="a") | {"function": {"name": "tide", "arguments": '{"port": "' + "a" * 450 + '"hi""}'}}
    assert "column 462" in str(playground.check(response(broken), model="pocket"))


def test_a_thought_that_ends_in_a_whole_call_is_not_blamed_on_the_limit():
    thought = 'Ask.<|tool_call>call:tide{port:<|"|>Wick<|"|>}<tool_call|>'
    codes = found({"choices": [{"message": {"role": "assistant", "reasoning_content": thought}}]})
    assert "unparsed-call" in codes and "thought-used-limit" not in codes


def test_a_null_delta_breaks_the_client():
    events = chunks(call(id="a", index=0))
    events[-1]["choices"][0]["delta"] = None
    assert found("".join(f"data: {json.dumps(each)}\n\n" for each in events)) == {"off-spec"}


@pytest.mark.parametrize("text", ["15<0xC2><0xB0>C", "It▁is"])
def test_an_answer_of_undecoded_pieces_is_garbled(text):
    assert found({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}) == {"garbled-text"}


def test_two_calls_under_one_id_in_a_request_are_told():
    calls = {"role": "assistant", "tool_calls": [call(id="a"), call(port="Oban", id="a")]}
    results = [{"role": "tool", "tool_call_id": "a", "content": each} for each in ("6:00", "7:00")]
    assert "result-order" in found(ASKED | {"messages": [*ASKED["messages"], calls, *results]})


def test_the_clients_own_objects_are_read():
    head = {"id": "x", "object": "chat.completion", "created": 1, "model": "m"}
    completion = openai.types.chat.ChatCompletion.model_validate(head | response(call(id="a")))
    assert not found(completion) and playground.parse(completion).tool_calls[0].arguments == {"port": "Wick"}
    history = [*ASKED["messages"], completion.choices[0].message, {"role": "tool", "tool_call_id": "a", "content": "6"}]
    assert not found(ASKED | {"messages": history})
    assert "call:tide{port" in playground.render(history, model="pocket").text


def test_an_argument_that_stands_twice_is_a_warning():
    twice = call(id="a") | {"function": {"name": "tide", "arguments": '{"port": "Wick", "port": "Oban"}'}}
    assert found(response(twice)) == {"repeated-key"}


@pytest.mark.parametrize("more", [{}, {"type": "function"}, {"type": ""}, {"type": None}])
def test_a_calls_later_type_is_told_where_openais_helper_fails_on_it(more):
    begun = {"index": 0, "id": "a", "type": "function", "function": {"name": "tide", "arguments": ""}}
    sent = chunks(begun, {"index": 0, "function": {"arguments": '{"port": "Wick"}'}} | more)
    state, fails = ChatCompletionStreamState(), False
    try:
        for each in sent:
            state.handle_chunk(ChatCompletionChunk.construct(**each))
    except AssertionError:
        fails = True
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in sent)
    step = {"request": ASKED | {"stream": True}, "response": body, "path": "/v1/chat/completions"}
    assert ("off-spec" in found(step | {"metadata": {"status": 200, "seconds": 1, "time": "2026-03-01"}})) == fails


@pytest.mark.parametrize("key", ["completion", "output", "resp", "llm_response"])
def test_a_response_is_found_under_a_logs_own_key(key):
    text = "<|tool_call>call:tide{}<tool_call|>"
    for logged in text, {"role": "assistant", "content": text}, {"choices": [{"message": {"content": text}}]}:
        assert found({"request": ASKED, key: logged}) == found({"request": ASKED, "response": logged}) != set()


def test_arguments_that_a_stream_sends_once_more_are_named():
    pieces = [{"name": "tide", "arguments": '{"port": '}, {"arguments": '"Wick"}'}, {"arguments": '{"port": "Wick"}'}]
    stream = chunks(*({"index": 0, "function": each} for each in pieces))
    assert any("repeats all before it" in each.message for each in playground.check(stream, model="pocket"))


@pytest.mark.parametrize(("error", "codes"), [("bad key", {"repeated-call"}), (None, set())])
def test_failures_that_differ_only_in_an_id_are_a_loop(error, codes):
    messages = list(ASKED["messages"])
    for id in "ab":
        messages.append({"role": "assistant", "tool_calls": [call(id=id)]})
        messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps({"error": error, "request": id})})
    assert found({"request": ASKED | {"messages": messages}, "response": response(call())}) == codes


@pytest.mark.parametrize(
    ("usage", "codes"),
    [
        ({"completion_tokens": 85}, {"server-count"}),
        ({"completion_tokens": 9}, set()),
        ({"completion_tokens": 85, "completion_tokens_details": {"reasoning_tokens": 78}}, set()),
    ],
)
def test_output_that_the_server_counted_and_did_not_send_is_told(usage, codes):
    counted = {"usage": usage | {"prompt_tokens": len(playground.render(ASKED, model="pocket"))}}
    assert found({"request": ASKED, "response": response(ending="stop") | counted}) == codes


def test_a_response_that_a_log_cut_short_leaves_the_later_ones_paired():
    answered = json.dumps(response(call("tied")))
    log = "".join(
        f"INFO req {json.dumps(ASKED | {'seed': seed})}\nINFO resp {each}\n"
        for seed, each in enumerate([answered[:60] + "...", answered, answered])
    )
    assert found(log) == {"undeclared-tool"}


@pytest.mark.parametrize(
    ("message", "codes"),
    [
        ({"content": "I checked.", "reasoning": "Need the tide. call:tide{port:Wick}"}, {"unparsed-call"}),
        (dict.fromkeys(["content", "reasoning"], "I should call the tool first."), {"unparsed-thought"}),
        (dict.fromkeys(["content", "reasoning"], "42"), set()),
        ({"content": None, "refusal": "No."}, {"off-spec"}),
    ],
)
def test_an_answer_that_hides_what_the_model_did_is_told(message, codes):
    assert found({"choices": [{"message": message, "finish_reason": "stop"}]}) == codes


def test_the_advice_on_parallel_calls_names_their_cause():
    def said(*messages):
        return str(playground.check(ASKED | {"messages": [*ASKED["messages"], *messages]}, model="pocket"))

    calls = [call(id="a"), call(id="b", port="Ayr")]
    results = [{"role": "tool", "tool_call_id": id, "content": "9:00"} for id in "ab12"]
    assert "into one message" in said(*({"role": "assistant", "tool_calls": [each]} for each in calls), *results[:2])
    assert "Only the order" in said({"role": "assistant", "tool_calls": calls}, *results[2:])


def test_each_of_several_calls_that_come_again_together_is_named():
    calls = [call(id="a"), call(id="b", port="Ayr")]
    results = [{"role": "tool", "tool_call_id": id, "content": "9:00"} for id in "ab"]
    request = ASKED | {"messages": [*ASKED["messages"], {"role": "assistant", "tool_calls": calls}, *results]}
    findings = playground.check({"request": request, "response": response(*calls)}, model="pocket")
    assert [each.code for each in findings].count("repeated-call") == 2


def test_a_name_in_two_pieces_is_joined_as_by_openais_client():
    begun = {"index": 0, "id": "a", "type": "function", "function": {"name": "ti", "arguments": ""}}
    sent = chunks(begun, *({"index": 0, "function": each} for each in ({"name": "de"}, {"arguments": '{"port": "A"}'})))
    state = ChatCompletionStreamState()
    for each in sent:
        state.handle_chunk(ChatCompletionChunk.construct(**each))
    (joined,) = state.get_final_completion().choices[0].message.tool_calls
    assert [each.name for each in playground.parse(sent).tool_calls] == [joined.function.name] == ["tide"]
    assert not found(sent)


def test_a_stop_at_a_calls_end_and_a_printed_none_beside_a_call_are_told():
    assert found(ASKED | {"stop": ["<tool_call|>"]}) == {"early-stop"}
    called = {"role": "assistant", "content": "None", "tool_calls": [call(id="a")]}
    messages = [*ASKED["messages"], called, {"role": "tool", "tool_call_id": "a", "content": "9:00"}]
    assert "printed-object" in found(ASKED | {"messages": messages})


@pytest.mark.parametrize(
    ("port", "is_valid"), [({"name": "A"}, True), ({"nmae": "A"}, False), ({"name": "A", "notes": {"any": 1}}, True)]
)
def test_an_unknown_key_is_found_at_any_depth(port, is_valid):
    inner = {"type": "object", "properties": {"name": {"type": "string"}, "notes": {"type": "object"}}}
    for schema, value in (inner, port), ({"type": "array", "items": inner}, [port]):
        function = {
            "name": "tide",
            "description": "Tide.",
            "parameters": {"type": "object", "properties": {"port": schema}},
        }
        request = ASKED | {"tools": [{"type": "function", "function": function}]}
        assert ("invalid-call" not in found({"request": request, "response": response(call(port=value))})) == is_valid


@pytest.mark.parametrize(("day", "codes"), [("2026-03-01", set()), ("tomorrow", {"invalid-call"})])
def test_an_argument_must_have_its_format(day, codes):
    parameters = {"type": "object", "properties": {"port": {"type": "string", "format": "date"}}}
    request = ASKED | {"tools": [{"type": "function", "function": TIDE["function"] | {"parameters": parameters}}]}
    assert found({"request": request, "response": response(call(port=day))}) - {"lost-schema"} == codes


@pytest.mark.parametrize(("path", "works"), [("/api/chat", True), ("/v1/chat/completions", False)])
def test_think_works_only_on_ollamas_own_route(path, works):
    step = {"path": path, "request": ASKED | {"think": True}}
    assert ("ignored-switch" not in found(step)) == works == bool(read(step).document.enable_thinking)
