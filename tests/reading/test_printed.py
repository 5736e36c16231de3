"""What OpenAI's own client prints: its parsed responses, and its errors."""

import json
import textwrap
import traceback

import httpx
import openai
import pytest
from openai.lib._parsing import ResponseFormatT
from openai.types.chat import ChatCompletion, ChatCompletionMessage, ParsedChatCompletion
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from playground.errors import PlaygroundError
from playground.reading import read, rows

CALL = "<|tool_call>call:add{a:1}<tool_call|>"
MESSAGE = '{"role": "user", "content": "Hi"}'
FAILURE = f"Failed to parse input at pos 99: {CALL}"


@pytest.mark.parametrize("parameter", [ResponseFormatT, type(None), list[int]])
def test_a_parsed_completion_and_its_message(parameter):
    function = {"name": "add", "arguments": '{"a": 1}', "parsed_arguments": {"a": "one"}}
    message = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function, "index": 0}]}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
    head = {"id": "x", "created": 1, "model": "m", "object": "chat.completion"}
    completion = ParsedChatCompletion[parameter].model_validate(head | {"choices": [choice]})
    reply = read(str(completion))
    history = read(str([{"role": "user", "content": "Add."}, completion.choices[0].message]))
    assert reply.reply.tool_calls == [("add", {"a": 1})]
    assert history.document.messages[1].tool_calls[0].function.arguments == {"a": 1}
    assert not [each for each in reply.conversions if each.warning]


def printed(error):
    try:
        raise error
    except Exception:
        return traceback.format_exc()


@pytest.mark.parametrize("kind", [None, "reply"])
def test_a_clients_traceback_is_the_servers_error(kind):
    body = {"error": {"message": FAILURE}}
    response = httpx.Response(500, request=httpx.Request("POST", "http://localhost"), json=body)
    text = printed(openai.OpenAI(api_key="none")._make_status_error_from_response(response))
    for wording in (text, text.replace(FAILURE, str(body))):  # Older clients print the whole body.
        reply = read(wording, kind=kind).reply
        assert (reply.error, reply.text) == (FAILURE, None)


def test_another_traceback_is_no_reply():
    text = printed(ValueError(f"Cannot parse {CALL}"))
    with pytest.raises(PlaygroundError, match="traceback"):
        read(text)
    assert "other-kind" in [each.code for each in read(text, kind="reply").conversions if each.warning]
    assert read(f"<|channel>thought\n{text}").kind == "reply"


@pytest.mark.parametrize("printer", [repr, ChoiceDelta.to_dict, ChoiceDelta.model_dump_json])
def test_deltas_that_were_logged_alone_are_a_stream(printer):
    pieces = [{"name": "add", "arguments": ""}, {"arguments": '{"a'}, {"arguments": '": 1}'}]
    deltas = [ChoiceDelta(role="assistant"), ChoiceDelta(content="It is "), ChoiceDelta(content="late.")]
    deltas += [ChoiceDelta(tool_calls=[{"index": 0, "function": each}]) for each in pieces]
    [row] = rows("".join(f"INFO {printer(each)}\n" for each in [*deltas, ChoiceDelta()]))
    assert (row.open().reply.content, row.open().reply.tool_calls) == ("It is late.", [("add", {"a": 1})])


def test_a_request_that_was_dumped_with_the_clients_message_in_it():
    said = ChatCompletionMessage(role="assistant", content="Hello.")
    asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}, said, {"role": "user", "content": "Bye"}]}
    assert [each.text for each in read(json.dumps(asked, default=str)).document.messages] == ["Hi", "Hello.", "Bye"]


def test_a_json_log_whose_messages_hold_printed_objects():
    asked = {"model": "m", "messages": [{"role": "user", "content": 'Is {"a": 1} JSON?'}], "stream": False}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": 'Yes: {"a": 1}'}}
    answered = ChatCompletion(id="x", created=1, model="m", object="chat.completion", choices=[choice])
    said = [f"request: {asked}", "calling a tool", f"response: {answered}"]
    [row] = rows("".join(json.dumps({"level": "INFO", "message": each}) + "\n" for each in said))
    assert (row.open().document.messages[0].text, row.open().reply.content) == ('Is {"a": 1} JSON?', 'Yes: {"a": 1}')


@pytest.mark.parametrize(
    "line", ["INFO agent: %s\n", "%s\n", '{"event": "x", "body": %s}\n', '{"level": "info", "payload": %s}\n']
)
@pytest.mark.parametrize(
    ("order", "replies", "unpaired"),
    [("qaqa", ["1", "3"], 0), ("qaq", ["1", None], 0), ("qqaaqa", [None, None, "2", "3", "5"], 2)],
)
def test_a_log_pairs_a_response_with_the_one_request_that_waits(line, order, replies, unpaired):
    def body(number, kind):
        if kind == "q":
            return {"model": "m", "messages": [{"role": "user", "content": f"Hi {number}"}]}
        return {"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": str(number)}}]}

    log = "".join(line % json.dumps(body(*each)) for each in enumerate(order))
    assert [(reply := row.open().reply) and reply.content for row in rows(log)] == replies
    assert sum(each.code == "unpaired-response" for row in rows(log) for each in row.open().conversions) == unpaired
    assert any(each.code == "no-response" for each in next(iter(rows(log))).open().conversions) == bool(unpaired)


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("You said:\nHi\nChatGPT said:\nHello: you.\n\nUser: Bye", ["user: Hi", "assistant: Hello: you.\n\nUser: Bye"]),
        (
            "System: Help.\nUser: Mine?\nAI: A Dell\nModel: XPS\nSystem: Linux\nUser: Ah",
            ["system: Help.", "user: Mine?", "assistant: A Dell\nModel: XPS\nSystem: Linux", "user: Ah"],
        ),
        ("You said\nHi\nGemini said\n\nHello.\nYou said hi.", ["user: Hi", "assistant: Hello.\nYou said hi."]),
        ("Rome?\nChatGPT said:\nYes.\nYou said:\nWhy?", ["user: Rome?", "assistant: Yes.", "user: Why?"]),
        ("Me: Hi\nAI: Yes.\nChatGPT can make mistakes. Check important info.", ["user: Hi", "assistant: Yes."]),
        ("You said\nHi\nShow thinking\nGemini said\nThought for 4s\n\nYes.", ["user: Hi", "assistant: Yes."]),
        ("You said: Hi\nClaude responded: Yes.", ["user: Hi", "assistant: Yes."]),
        ("Rome?\nGemini said\nYes.", ["user: Rome?", "assistant: Yes."]),
        ("You: E21?\nModel: Bosch\nChatGPT: The motor.", ["user: E21?\nModel: Bosch", "assistant: The motor."]),
        ("Translate:\nUser: Hi\nAI: Hello", ["user: Translate:\nUser: Hi\nAI: Hello"]),
    ],
)
def test_a_transcript_that_is_said_to_be_a_conversation_is_split_at_its_speakers(text, turns):
    assert [f"{each.role}: {each.text}" for each in read(text, kind="conversation").document.messages] == turns


@pytest.mark.parametrize(
    ("chat", "count", "is_left_out"),
    [("You said:\nHi\nChatGPT said:\nHello", 2, True), ("User: Hi\nAI: Hello", 1, False)],
)
def test_text_above_a_transcript_is_told_of(chat, count, is_left_out):
    opened = read(f"Skip to content\n{chat}", kind="conversation")
    [told] = [each for each in opened.conversions if each.code == "surrounding-text"]
    assert (len(opened.document.messages), told.warning) == (count, is_left_out)


def test_a_speakers_name_that_stays_in_a_message_is_told_of():
    opened = read("Me: Hi\nChatGPT: Hello\nMe: In French?\nGemini: Salut", kind="conversation")
    assert any("“Gemini:” was kept as text" in each.message for each in opened.conversions)


@pytest.mark.parametrize(("name", "count"), [("Copilot", 3), ("Assistant", 3), ("Sous Chef", 2)])
def test_a_transcript_whose_answers_are_not_found_says_so(name, count):
    opened = read(f"You said\nEggs?\n{name} said\nAn omelette.\nYou said\nHow long?", kind="conversation")
    assert len(opened.document.messages) == count
    assert any(each.warning for each in opened.conversions) == (count == 2)


def test_a_request_and_its_response_under_a_logs_own_keys():
    asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    answered = {"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "Hello."}}]}
    opened = read({"trace": "t1", "input": asked, "output": answered})
    assert (opened.kind, opened.document.messages[0].text, opened.reply.content) == ("exchange", "Hi", "Hello.")
    with pytest.raises(PlaygroundError, match="holds no conversation"):
        read({"first": asked, "second": asked})


def test_a_clients_log_without_bodies_is_refused_by_name():
    with pytest.raises(PlaygroundError, match="a client's log"):
        read("DEBUG:openai._base_client:Sending HTTP Request: POST\nINFO:httpx:HTTP Request: POST\n")


@pytest.mark.parametrize(
    ("line", "error", "is_reported"),
    [
        ("ERROR openai.APITimeoutError: Request timed out.", "Request timed out.", False),
        ("openai.InternalServerError: Error code: 500 - boom", "boom", False),
        ('INFO HTTP Request: POST http://localhost/v1 "HTTP/1.1 500 Internal Server Error"', None, True),
        ("2026-01-02 10:00:02 ERROR call failed", None, True),
        ('INFO HTTP Request: POST http://localhost/v1 "HTTP/1.1 200 OK"', None, False),
    ],
)
def test_a_failure_in_a_log_is_the_requests_reply_or_is_reported(line, error, is_reported):
    asked = {"model": "m", "messages": [{"role": "user", "content": "An ERROR?"}]}
    log = f"INFO request: {json.dumps(asked)}\n{line}\nINFO request: {json.dumps(asked)}\n"
    first, _ = (row.open() for row in rows(log))
    assert (first.reply and first.reply.error) == error
    assert ("logged-failure" in [each.code for each in first.conversions]) == is_reported


@pytest.mark.parametrize("prefix", ["INFO req ", "2026-01-02 10:00:00,123 INFO agent: ", "request: "])
def test_a_line_that_the_logger_cut_short_hides_no_later_one(prefix):
    line = prefix + json.dumps({"model": "m", "messages": [{"role": "user", "content": "A long question. " * 5}]})
    for size in range(len(prefix) + 60, len(line)):
        first, cut, last = rows(f"{line}\n{line[:size]}\n{line}\n")
        assert first.open().document == last.open().document and last.line == 3
        with pytest.raises(PlaygroundError, match="Line 2"):
            cut.open()


def test_a_body_in_the_message_of_a_json_log():
    asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert read({"level": "info", "message": f"llm_request {json.dumps(asked)}"}).document.messages[0].text == "Hi"


def test_the_code_that_a_traceback_quotes_is_not_called_unread():
    frame = (
        'Traceback (most recent call last):\n  File "a.py", line 9, in <module>\n    ask(extra_body={"think": True})\n'
    )
    opened = read(
        f"INFO request: {json.dumps({'model': 'm', 'messages': [{'role': 'user', 'content': 'Hi'}]})}\n{frame}"
    )
    assert opened.document.messages[0].text == "Hi"
    assert "unused-field" not in [each.code for each in opened.conversions]


@pytest.mark.parametrize("printed", [lambda line: repr(line.encode()), repr, lambda line: f"INFO got {line.encode()}"])
@pytest.mark.parametrize("is_whole", [False, True])
def test_a_stream_whose_lines_were_printed_as_python_writes_them(printed, is_whole):
    deltas = [({"content": 'It\'s "café"\n'}, None), ({}, "stop")]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]} for delta, reason in deltas]
    lines = [*(f"data: {json.dumps(each, ensure_ascii=False)}" for each in chunks), "data: [DONE]"]
    reply = read("\n".join(map(printed, ["\n\n".join(lines)] if is_whole else lines))).reply
    assert (reply.content, reply.finish_reason) == ('It\'s "café"\n', "stop")


@pytest.mark.parametrize("printed", [str, lambda response: str(response.model_dump())])
def test_a_response_that_json_dumps_wrote_with_default_str(printed):
    message = {"role": "assistant", "content": "Sunny."}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    response = ParsedChatCompletion(id="1", created=1, model="m", object="chat.completion", choices=choices)
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    reply = read(json.dumps({"request": request, "response": printed(response)})).reply
    assert (reply.content, reply.finish_reason) == ("Sunny.", "stop")


def test_a_logged_text_without_control_tokens_is_the_answer_and_null_is_reported():
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert read({"request": request, "response": "Sunny."}).reply.parsed().content == "Sunny."
    assert read({"request": request, "response": "Sunny."}).reply.text is None
    assert "no-response" in [each.code for each in read({"request": request, "response": None}).conversions]


def test_a_retry_takes_the_place_of_the_request_that_got_no_response():
    def asking(text):
        return {"model": "m", "messages": [{"role": "user", "content": text}]}

    def answering(text):
        return {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}

    bodies = [asking("A"), asking("A"), answering("a"), asking("B"), answering("b")]
    opened = [row.open() for row in rows("".join(f"INFO {json.dumps(each)}\n" for each in bodies))]
    assert [each.reply and each.reply.content for each in opened] == [None, "a", "b"]


@pytest.mark.parametrize("logger", ["openai._base_client", "openai.agents"])
def test_a_clients_logger_is_not_its_exception(logger):
    asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    answer = {"choices": [{"message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}]}
    lines = [f"request {json.dumps(asked)}", "HTTP Response: POST 200", f"response {json.dumps(answer)}"]
    [row] = rows("".join(f"10:00:00 DEBUG {logger}: {line}\n" for line in lines))
    assert (row.open().reply.content, row.open().reply.error) == ("Yes.", None)


@pytest.mark.parametrize("indent", ["", "    "])
def test_messages_in_the_code_that_a_traceback_quotes_are_no_row(indent):
    asked = f"INFO request: {json.dumps({'model': 'm', 'messages': [{'role': 'user', 'content': 'Hi'}]})}\n"
    frame = '  File "a.py", line 9, in <module>\n    create(messages=history + [{"role": "tool", "content": "9"}])\n'
    log = textwrap.indent(f"{asked}Traceback (most recent call last):\n{frame}KeyError: 1\n{asked}", indent)
    assert [each.line for each in rows(log)] == [1, 6]


@pytest.mark.parametrize("code", ["client.chat.completions.create(model='m', messages=%s)", "messages = %s"])
@pytest.mark.parametrize("messages", ["[%s] + history", "history + [%s]", "[%s, *history]", "[%s, history[-1]]"])
def test_code_that_leaves_messages_unknown_is_refused_by_their_name(code, messages):
    with pytest.raises(PlaygroundError, match=r"sends history.*does not spell out"):
        read(code % (messages % MESSAGE))


@pytest.mark.parametrize("tools", ["a + b", "[{'function': each} for each in schemas]", "[{'name': 'f'}] + more"])
def test_unknown_tools_are_named_in_a_warning(tools):
    opened = read(f"client.chat.completions.create(model='m', messages=[{MESSAGE}], tools={tools})")
    assert "not-evaluated" in [each.code for each in opened.conversions if each.warning]


def test_an_unknown_part_of_a_question_to_gemini_is_only_a_warning():
    opened = read("client.models.generate_content(model='m', contents=[image, 'What is this?'])")
    assert "What is this?" in opened.document.messages[-1].text
    assert "not-evaluated" in [each.code for each in opened.conversions if each.warning]


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("Row A: hi\nChatGPT: hello\nRow A: 2+2?\nChatGPT: 4", 2 * ["user", "assistant"]),
        ("You\nHi\n\nChatGPT\nHello\n\nYou\nThanks", ["user", "assistant", "user"]),
        ("Claude\nGemini\nGrok\nWhich is best?", ["user"]),
        ("Context: a shop\nAssistant: hello", ["user"]),
        ("Note: one\nNote: two\nAssistant: hello", ["user"]),
    ],
)
def test_a_persons_own_name_begins_turns_only_if_it_alternates_with_a_chatbots(text, roles):
    assert [each.role for each in read(text, kind="conversation").document.messages] == roles


@pytest.mark.parametrize("label", ["**{}:**", "**{}**:"])
def test_speakers_may_be_bold(label):
    chat = f"{label.format('User')} Hi\n\n{label.format('Assistant')} **Hello**"
    assert [(each.role, each.text) for each in read(chat, kind="conversation").document.messages] == [
        ("user", "Hi"),
        ("assistant", "**Hello**"),
    ]
