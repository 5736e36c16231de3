"""An application's log holds its own records between the requests and responses."""

import json
import pprint
import random
import textwrap

import pytest
from openai.types.chat import ChatCompletionMessage

import playground
from playground import reading

TOOLS = [{"type": "function", "function": {"name": "get", "parameters": {"type": "object", "properties": {}}}}]
QUESTION = {"role": "user", "content": "Where is my order?"}
CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "get", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Lost"}
ANSWER = {"role": "assistant", "content": "It is lost."}
FIRST, SECOND = ({"model": "g", "messages": each, "tools": TOOLS} for each in ([QUESTION], [QUESTION, CALL, RESULT]))
CALLED, ANSWERED = ({"choices": [{"message": each}]} for each in (CALL, ANSWER))

LOGGERS = {
    "text": lambda label, data: f"2026-12-30 10:00:01 INFO agent: {label} {json.dumps(data)}",
    "printed": lambda label, data: f"{label}: {data!r}",
    "records": lambda label, data: json.dumps({"level": "info", "event": label, "payload": data}),
    "messages": lambda label, data: json.dumps({"level": "info", "message": f"{label} {json.dumps(data)}"}),
}
every_logger = pytest.mark.parametrize("logger", LOGGERS.values(), ids=list(LOGGERS))


def opened(logger, *records):
    return [row.open() for row in reading.rows("\n".join(logger(*each) for each in records))]


def warnings_of(rows):
    return [each.code for row in rows for each in row.conversions if each.warning]


def two_steps(logger, result):
    return opened(logger, ("sent", FIRST), ("got", CALLED), ("tool get", result), ("sent", SECOND), ("got", ANSWERED))


@every_logger
@pytest.mark.parametrize(
    "result",
    [
        {"status": "sent", "error": None},
        {"input": "7", "output": "seven"},
        {"prompt": "a cat", "url": "cat.png"},
        {"name": "Bo", "role": "admin"},
        {"title": "Buy milk", "done": False},
    ],
)
def test_a_tools_result_is_no_step(logger, result):
    rows = two_steps(logger, result)
    assert [(row.kind, row.reply.content) for row in rows] == [("exchange", ""), ("exchange", "It is lost.")]
    assert warnings_of(rows) == []


@every_logger
@pytest.mark.parametrize("error", ["not found", {"code": 404, "message": "No such order"}])
def test_a_tools_error_is_told_and_is_not_the_servers(logger, error):
    rows = two_steps(logger, {"error": error})
    assert [row.reply.error for row in rows] == [None, None]
    assert warnings_of(rows) == ["logged-failure"]


def test_a_tools_error_is_not_the_servers_where_only_requests_are_logged():
    rows = opened(LOGGERS["text"], ("sent", FIRST), ("tool get", {"error": "not found"}), ("sent", SECOND))
    assert [row.kind for row in rows] == ["request", "request"]
    assert warnings_of(rows) == ["logged-failure"]


@pytest.mark.parametrize("error", ["No tools", {"message": "No tools", "type": "invalid_request_error"}])
def test_the_error_that_answers_a_request_is_the_servers(error):
    (row,) = opened(LOGGERS["text"], ("sent", FIRST), ("got", {"error": error}))
    assert (row.kind, row.reply.error) == ("exchange", "No tools")


def test_a_record_that_is_passed_over_is_named_with_what_it_holds():
    lines = [FIRST, CALLED, {"note": "kept", "instructions": "Be brief."}, SECOND]
    first, second = (row.open() for row in reading.rows("\n".join(map(json.dumps, lines))))
    said = {each.code: each.message for each in first.conversions}
    assert said["surrounding-text"].startswith("Line 3: Passed over")
    assert "`instructions`" in said["unused-field"]
    assert "no-response" in [each.code for each in second.conversions]


def test_an_http_error_after_a_response_is_not_the_models():
    lines = [f"sent {FIRST}", f"got {CALLED}", "requests.exceptions.HTTPError: 404 Client Error", f"sent {SECOND}"]
    rows = [row.open() for row in reading.rows("\n".join(lines))]
    assert [row.kind for row in rows] == ["exchange", "request"]
    assert warnings_of(rows) == ["logged-failure"]


@pytest.mark.parametrize("line", ["messages={messages} tools={tools}", "tools={tools}, messages={messages}"])
def test_messages_and_tools_on_one_line_are_one_request(line):
    (row,) = reading.rows(f"INFO {line.format(**FIRST)}\nINFO got {CALLED}")
    assert [tool.name for tool in row.open().document.tools] == ["get"]


def test_messages_that_were_logged_one_by_one_are_a_conversation():
    (row,) = opened(LOGGERS["text"], *(("added", each) for each in (QUESTION, CALL, RESULT, ANSWER)))
    assert [each.role for each in row.document.messages] == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    "line",
    ["INFO finish_reason=length", "INFO done status=503", "WARNING the tool timed out", "10:00 [error  ] crashed"],
)
def test_a_failure_is_told_in_any_loggers_words(line):
    (row,) = reading.rows(f"INFO sent {FIRST}\nINFO got {CALLED}\n{line}")
    assert warnings_of([row.open()]) == ["logged-failure"]


def test_the_history_of_openais_client_is_not_held_to_transformers_shape():
    history = [QUESTION, CALL | {"refusal": None, "reasoning_content": "Hm."}, RESULT]
    printed = reading.read(repr(history))
    assert printed.document.enable_thinking and warnings_of([printed]) == []


def chunk(id, content=None, finish_reason=None):
    return {"id": id, "choices": [{"index": 0, "delta": {"content": content}, "finish_reason": finish_reason}]}


def stream(id, *pieces):
    return [*(chunk(id, each) for each in pieces), chunk(id, finish_reason="stop")]


@pytest.mark.parametrize(
    "logger", [LOGGERS["text"], LOGGERS["printed"], LOGGERS["records"], lambda label, data: f"data: {json.dumps(data)}"]
)
def test_streams_that_were_logged_chunk_by_chunk_stay_whole_and_apart(logger):
    rows = opened(logger, *(("chunk", each) for each in (*stream("a", "It ", "is."), *stream("b", "No", "."))))
    assert [row.reply.content for row in rows] == ["It is.", "No."] and warnings_of(rows) == []


@pytest.mark.parametrize(
    ("chunks", "code"),
    [
        ([chunk("a", "It "), chunk("b", "No"), *stream("a", "is.")], "mixed-replies"),
        (stream("a", "I", "It", "It is"), "off-spec"),
    ],
)
def test_chunks_that_do_not_add_up_to_one_reply_are_named(chunks, code):
    assert warnings_of([reading.read(chunks)]) == [code]


def test_a_record_under_the_applications_own_keys_is_read_whole():
    row = reading.read({"kwargs": FIRST, "response": CALLED, "tool_error": "KeyError: 'id'"})
    assert row.kind == "exchange" and warnings_of([row]) == ["logged-failure"]
    flat = reading.read({"event": "reply", "content": "It is", "finish_reason": "length"})
    assert (flat.reply.content, flat.reply.finish_reason, warnings_of([flat])) == ("It is", "length", [])


def test_a_log_that_begins_with_a_retry_is_no_dataset():
    rows = reading.rows("\n".join(map(json.dumps, [FIRST, FIRST, FIRST, CALLED])))
    assert [row.collection for row in rows] == ["recording"] * 3


@pytest.mark.parametrize("call", ["create(model='g', messages=messages)", "create(**options)"])
def test_a_loop_that_adds_to_its_messages_is_not_taken_for_one_request(call):
    code = f"""messages = [{QUESTION}]
while True:
    options = dict(model="g", messages=messages)
    client.chat.completions.{call}
    messages.append({RESULT})
"""
    assert warnings_of([reading.read(code)]) == ["not-evaluated"]


@pytest.mark.parametrize("prefix", ["agent-1  | ", "web_1 | 2026-12-30T10:00:01.123456789Z ", "[pod/agent-7f/app] "])
def test_indented_json_opens_with_a_containers_name_before_each_line(prefix):
    log = f"request:\n{json.dumps(FIRST, indent=2)}\nresponse:\n{json.dumps(ANSWERED, indent=2)}\n"
    found, plain = reading.read(textwrap.indent(log, prefix)), reading.read(log)
    assert (found.kind, found.document, found.reply) == ("exchange", plain.document, plain.reply)
    assert warnings_of([found]) == []


def test_the_printed_calls_of_a_message_are_a_reply():
    message = ChatCompletionMessage.model_validate(
        CALL | {"tool_calls": [CALL["tool_calls"][0] | {"type": "function"}]}
    )
    assert reading.read(str(message.tool_calls)).parsed_reply().tool_calls == [("get", {})]


@pytest.mark.parametrize(("line", "codes"), [("INFO user: ERROR 500?", []), ("ERROR no INFO", ["logged-failure"])])
def test_a_lines_level_is_its_first(line, codes):
    assert warnings_of([reading.read(f"sent {FIRST}\n10:00:01 {line}\ngot {CALLED}")]) == codes


LEFT = {"content": "<|tool_call>call:get{}<tool_call|>", "tool_calls": None}


@pytest.mark.parametrize(
    "log",
    [
        f"sent {FIRST}\ngot content={LEFT['content']!r} tool_calls=None",
        f"sent {FIRST}\ngot {json.dumps(LEFT)}",
        json.dumps({"request": FIRST, "response": LEFT}),
        json.dumps({"request": FIRST, "finish_reason": "stop"} | LEFT),
        f"{FIRST}\n{json.dumps({'choices': [{'message': {'role': 'assistant'} | LEFT}]})}",
    ],
)
def test_a_call_left_in_content_is_found_however_the_reply_was_logged(log):
    found = playground.check(log, model="pocket")
    assert [each.code for each in found if each.severity != "note"] == ["unparsed-call"]


PRINTED_CALL = (
    "ChatCompletionMessageFunctionToolCall(id='c', function=Function(arguments='{}', name='get'), type='function')"
)


@pytest.mark.parametrize(
    ("lines", "warnings"),
    [
        ([f"tool_calls: [{PRINTED_CALL}]"], []),
        ([f"calling {PRINTED_CALL}"], ["unused-field"]),
        ([json.dumps(CALLED), f"calling {PRINTED_CALL}"], []),
        ([f"calling {PRINTED_CALL}", json.dumps(SECOND)], []),
        (["assistant: call:get{}"], ["unused-field"]),
    ],
)
def test_a_logged_call_is_either_read_or_said_not_to_be(lines, warnings):
    log = "".join(f"INFO agent: {each}\n" for each in [json.dumps(FIRST), *lines])
    assert warnings_of(row.open() for row in reading.rows(log)) == warnings


@pytest.mark.parametrize("line", ["%s\n", "data: %s\n\n", "INFO chunk %s\n"])
def test_a_stream_that_dies_is_not_joined_to_the_next(line):
    chunks = [chunk("a", "It "), chunk("a", "is"), *stream("b", "No", "pe.")]
    rows = [row.open() for row in reading.rows("".join(line % json.dumps(each) for each in chunks))]
    assert [(row.reply.content, warnings_of([row])) for row in rows] == [
        ("It is", ["unfinished-stream"]),
        ("Nope.", []),
    ]


@every_logger
def test_a_request_that_follows_logged_chunks_is_read(logger):
    chunks = [("chunk", each) for each in stream("a", "It ", "is.")]
    rows = opened(logger, ("sent", FIRST), *chunks, ("sent", SECOND), *chunks)
    assert [(row.kind, row.document.messages[-1].role) for row in rows] == [("exchange", "user"), ("exchange", "tool")]


def test_printed_deltas_of_several_streams_stay_apart():
    lines = [
        f"ChoiceDelta(content={text!r}, role={role!r})" for text, role in 2 * [("It ", "assistant"), ("is.", None)]
    ]
    assert [row.open().reply.content for row in reading.rows("\n".join(lines))] == ["It is.", "It is."]


@every_logger
def test_logged_chunks_make_one_reply(logger):
    rows = opened(logger, ("sent", FIRST), *(("chunk", each) for each in stream("a", "It ", "is.")))
    assert [(row.reply.content, warnings_of([row])) for row in rows] == [("It is.", [])]


@pytest.mark.parametrize(
    "logger",
    [
        *(LOGGERS[name] for name in ("text", "printed", "records")),
        lambda label, data: json.dumps({"msg": f"{label}: {data if isinstance(data, str) else json.dumps(data)}"}),
        lambda label, data: json.dumps({"event": label, "body": data}),
        lambda label, data: json.dumps(data),
    ],
)
def test_a_stream_that_was_logged_as_one_string_is_read(logger):
    body = "".join(f"data: {each}\n\n" for each in [*map(json.dumps, stream("a", 'It "is" ', "😀")), "[DONE]"])
    rows = opened(logger, ("sent", FIRST), ("got", body))
    assert [(row.kind, row.reply.content, warnings_of([row])) for row in rows] == [("exchange", 'It "is" 😀', [])]


def test_an_answer_that_looks_like_an_event_stays_in_its_row():
    row = json.dumps({"Frage": "Disk full", "Antwort": '{"type": "ping"}'})
    found = reading.rows(f"{row}\n{row}", columns={"prompt": "Frage", "completion": "Antwort"})
    assert [each.open().document.messages[1].text for each in found] == 2 * ['{"type": "ping"}']


def exchange(name, key="request_id", id=None):
    asked = {"model": "g", "messages": [{"role": "user", "content": name}]}
    answered = {"choices": [{"message": {"role": "assistant", "content": name}}]}
    return [json.dumps({key: id or name, "payload": each}) for each in (asked, answered)]


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_requests_get_the_responses_with_their_ids(seed):
    rng = random.Random(seed)
    names, key = [f"r{n}" for n in range(12)], rng.choice(["request_id", "id"])
    lines, order = {name: exchange(name, key) for name in names}, rng.sample(2 * names, 2 * len(names))
    order.remove(lost := order[-1])
    rows = [row.open() for row in reading.rows("\n".join(lines[name].pop(0) for name in order))]
    found = [(row.document.messages[0].text, row.reply and row.reply.content) for row in rows]
    assert found == [(name, None if name == lost else name) for name in dict.fromkeys(order)]
    assert not warnings_of(rows)


def test_an_id_that_two_waiting_requests_share_pairs_neither():
    (first, first_reply), (second, second_reply) = (exchange(name, id="session") for name in "ab")
    rows = [row.open() for row in reading.rows("\n".join([first, second, first_reply, second_reply]))]
    assert [row.kind for row in rows] == ["request", "request", "reply", "reply"]
    assert warnings_of(rows) == 2 * ["unpaired-response"]


@pytest.mark.parametrize("prefix", ["", "INFO body "])
@pytest.mark.parametrize("is_ascii", [False, True])
@pytest.mark.parametrize("printed", [repr, lambda text: repr(text.encode()), lambda text: f"'{text}'"])
@pytest.mark.parametrize("words", ["Zürich?\nSay 😀", 'It\'s "here"\n', "C:\\new\n"])
def test_a_body_that_python_printed_reads_as_it_was_sent(prefix, is_ascii, printed, words):
    call = {"id": "c", "function": {"name": "get", "arguments": json.dumps({"q": words})}}
    bodies = FIRST | {"messages": [QUESTION | {"content": words}]}, {"choices": [{"message": {"tool_calls": [call]}}]}
    log = "".join(f"{prefix}{printed(json.dumps(each, ensure_ascii=is_ascii))}\n" for each in bodies)
    (row,) = (each.open() for each in reading.rows(log))
    assert (row.document.messages[0].text, row.reply.tool_calls[0].arguments) == (words, {"q": words})


def test_a_log_with_a_comma_in_its_time_is_no_table():
    log = f"2026-12-30 10:00:01,123 INFO agent: request\n{pprint.pformat(SECOND, width=50)}\n"
    assert [row.open().kind for row in reading.rows(log)] == ["request"]


def test_a_list_of_steps_under_a_key_is_pointed_to():
    with pytest.raises(playground.PlaygroundError, match="`steps` is a list of requests"):
        reading.read({"run": "x", "steps": [{"request": FIRST, "response": CALLED}]})


def test_several_steps_that_were_only_pretty_printed():
    log = "\n".join(map(pprint.pformat, [FIRST, CALLED, SECOND, ANSWERED]))
    assert [row.open().kind for row in reading.rows(log)] == ["exchange", "exchange"]
