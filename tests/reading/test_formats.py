"""Each format against what its own servers and clients wrote. samples/README.md says where that came from."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

import playground
from playground.errors import PlaygroundError
from playground.reading import read, rows
from playground.reading.codes import Code
from tests import reference
from tests.serving import ROOT

SAMPLES = Path(__file__).with_name("samples")
CALL = ("get_weather", {"city": "Paris"})
SUM = "This is a small sum. Tens first, then ones.\n12 + 30 = 42."
ASK = "The user asks about the weather.\nI will call get_weather."
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "get_weather", "description": "Weather now.", "parameters": CITY}}
PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "ollama": "/api/chat",
    "gemini": "/v1beta/models/gemma:generateContent",
}


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def said(opened):
    reply = opened.parsed_reply()
    return reply.thought, reply.content, reply.tool_calls


def warnings(opened):
    return [each.message for each in opened.conversions if each.warning]


def text_of(opened):
    return playground.render(opened, model=str(reference.folder())).text


def tool_round(result="Fog", **options):
    call = {"id": "c1", "function": {"name": "get_weather", "arguments": {"city": "Paris"}}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Weather in Paris?"},
        {"role": "assistant", "content": "", "reasoning_content": "Ask.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]
    return {"messages": messages} | options


@pytest.mark.parametrize("form", ["code", "fenced code", "body", "curl", "batch"])
@pytest.mark.parametrize("api", PATHS)
def test_a_request_gives_the_prompt_of_transformers(api, form):
    code, body = sample(f"requests/{api}.txt"), sample(f"requests/{api}.json")
    forms = {
        "code": code,
        "fenced code": f"I run this:\n\n```python\n{code}```\nIt hangs.",
        "body": body,
        "curl": f"curl -s http://localhost:8080{PATHS[api]} \\\n  -H 'Accept: */*' \\\n  -d {shlex.quote(body)} | jq",
        "batch": {"custom_id": "1", "method": "POST", "url": PATHS[api], "body": json.loads(body)},
    }
    opened = read(forms[form])
    assert text_of(opened) == reference.apply(tool_round(tools=[TOOL], enable_thinking=True), tokenize=False)
    assert (opened.kind, warnings(opened)) == ("request", [])
    assert 4000 in (opened.request.get("max_tokens"), opened.request.get("max_completion_tokens"))


@pytest.mark.parametrize("tool", [{"type": "web_search"}, {"type": "custom", "custom": {"name": "shell"}}])
@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
def test_a_built_in_tool_is_named_and_the_others_stay(api, tool):
    body = json.loads(sample(f"requests/{api}.json"))
    opened = read(body | {"tools": [tool, *body["tools"]]})
    assert opened.document == read(body).document
    assert [each[:10] for each in warnings(opened)] == ["`tools[0]`"]


@pytest.mark.parametrize("name", ["dumps.json", "to-dict.json", "model-dump.json", "printed.txt"])
def test_langchain(name):
    opened = read(sample(f"conversations/langchain-{name}"))
    assert (text_of(opened), warnings(opened)) == (reference.apply(tool_round(), tokenize=False), [])


@pytest.mark.parametrize("name", ["pydantic-ai.json", "pydantic-ai-printed.txt"])
def test_pydantic_ai(name):
    opened, expected = read(sample(f"conversations/{name}")), tool_round('{"sky":"fog"}')
    expected["messages"].append({"role": "assistant", "content": "Foggy."})
    assert text_of(opened) == reference.apply(expected | {"add_generation_prompt": False}, tokenize=False)
    assert not warnings(opened)


def test_an_opentelemetry_span():
    opened = read(sample("conversations/opentelemetry-span.json"))
    assert (opened.kind, said(opened), warnings(opened)) == ("exchange", (None, "Foggy.", []), [])
    assert text_of(opened).startswith("<bos><|turn>system\nBe brief.<|tool>declaration:get_weather")
    assert 'response:get_weather{sky:<|"|>fog<|"|>}' in text_of(opened)


REPLIES = {  # The thought, the answer and the number of calls
    (SUM, "The answer is 42.", 0): "ollama-chat-response ollama-api-chat-response ollama-api-chat-stream "
    "llama-cpp-chat-response printed-ollama",
    (None, "12 + 30 = 42.", 0): "ollama-generate-response ollama-generate-stream llama-cpp-completion-stream "
    "llama-cpp-completions-response",
    (ASK, "", 1): "ollama-chat-stream ollama-responses-response ollama-responses-stream ollama-messages-response "
    "ollama-messages-stream printed-anthropic printed-openai-stream",
    (SUM, "The answer is 42.", 1): "printed-openai",
    ("Hm.", "", 1): "gemini-response printed-gemini",
    ("Ask.", "", 1): "printed-langchain",
}


@pytest.mark.parametrize(("name", "right"), [(name, key) for key, names in REPLIES.items() for name in names.split()])
def test_a_reply_alone_twice_and_in_a_recording(name, right):
    text, expected = sample(f"replies/{name}.txt"), (*right[:2], [CALL] * right[2])
    found = [row.open() for row in rows(f"{text.strip()}\n\n{text}".replace("\n", "\r\n"))]
    assert (said(read(text)), warnings(read(text))) == (expected, [])
    if name == "printed-openai-stream":  # It has no [DONE] to part it from the next.
        assert "several replies" in warnings(found[0])[0]
    else:
        assert [(said(each), warnings(each)) for each in found] == [(expected, [])] * 2
    assert found[0].reply.finish_reason in ("stop", "tool_calls")
    if not name.startswith("printed"):
        exchange = read({"request": json.loads(sample("requests/openai-chat.json")), "response": text})
        assert (exchange.kind, said(exchange)) == ("exchange", expected)


def test_tokens_that_a_response_does_not_hold_are_not_made_up():
    with pytest.raises(PlaygroundError, match="none of the reply's tokens"):
        playground.render(sample("replies/ollama-chat-response.txt"), model="pocket")


def test_a_stream_that_ends_in_an_error_keeps_both():
    reply = read(sample("replies/llama-cpp-messages-stream.txt")).reply
    assert ASK in reply.thought and reply.error.startswith("Failed to parse input at pos 99")


def test_a_request_after_an_unfinished_stream_is_a_row_of_its_own():
    unfinished = "".join(sample("replies/ollama-api-chat-stream.txt").splitlines(keepends=True)[:3])
    for lead in ("", "The log:\n"):
        kinds = [row.open().kind for row in rows(lead + unfinished + sample("requests/ollama.json"))]
        assert kinds == ["reply", "request"]


def test_ollamas_log_shows_the_second_bos_that_its_text_hides():
    first, answer, second, thought = [row.open() for row in rows(sample("logs/ollama.log"))]
    for opened in (first, second):
        assert playground.render(opened, model="pocket").text == "<bos>" + opened.logged_text
        assert opened.document.prompt[:3] == [2, 2, 105]
    assert [said(answer), said(thought)] == [(None, "12 + 30 = 42.", []), (SUM, "The answer is 42.", [])]


def test_llama_cpps_log():
    found = [row.open() for row in rows(sample("logs/llama-cpp.log"))]
    assert [each.kind for each in found] == ["request", "exchange"] * 2
    assert found[1].document.prompt == "<bos>" + found[0].document.prompt
    assert [said(each) for each in found[1::2]] == [(None, "12 + 30 = 42.", []), (SUM, "The answer is 42.", [])]
    spelt = playground.render(found[3].reply.ids, model="pocket").text
    assert spelt == f"<|channel>thought\n{SUM}\n<channel|>The answer is 42.<turn|>"


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("name", ["logs/llama-cpp.log", "logs/ollama.log", "logs/vllm.log"])
def test_a_logs_line_endings_change_nothing(name, ending):
    plain, changed = ([row.open() for row in rows(sample(name).replace("\n", each))] for each in ("\n", ending))
    assert changed == plain


@pytest.mark.parametrize("kept", [None, 12], ids=["error", "hang-up"])
def test_a_stream_that_stopped_early_does_not_run_on_into_the_next(kept):
    events = "".join(sample("replies/llama-cpp-messages-stream.txt").splitlines(keepends=True)[:kept])
    log = "".join(sample("logs/llama-cpp.log").partition("srv  log_server_r: done")[1:])
    first, *rest = [row.open() for row in rows(f"srv  operator(): http: streamed chunk: {events}" + log)]
    assert first.format.startswith("an Anthropic stream")
    assert [each.reply for each in rest] == [row.open().reply for row in rows(log)]


def test_llama_cpps_failures():
    log = (
        "app-1  | 1.50.918.060 W common_chat_peg_parse: unparsed peg-gemma4 output: "
        "<|tool_call>call:f{a:\n1}<tool_call|>\n"
        'app-1  | 1.50.918.090 W srv    operator(): got exception: {"error":{"code":500,"message":"No match."}}\n'
    )
    unparsed, error = [row.open() for row in rows(log)]
    assert (said(unparsed)[2], error.reply.error) == ([("f", {"a": 1})], "No match.")


def test_vllms_log():
    prompt, streamed, called = [row.open() for row in rows(sample("logs/vllm.log"))]
    assert text_of(prompt) == "<bos>" + prompt.logged_text
    assert (prompt.request["max_tokens"], streamed.reply.finish_reason) == (24, "length")
    assert said(streamed) == ("Any one.", "It's Wick", [])
    assert said(called)[2] == [("tide", {"port": "Wick"}), ("wind", {})]


def test_a_report_with_code_a_prompt_and_two_outputs():
    blocks = [sample("requests/ollama.txt"), "<|turn>user\nHi\n", sample("replies/printed-openai.txt"), "<|channel>Hm"]
    report = "\nAnd then:\n".join(f"```\n{block}\n```" for block in blocks)
    assert [row.open().kind for row in rows(report)] == ["request", "prompt", "reply", "reply"]


@pytest.mark.parametrize("form", ["I run this:\n\n{}\nIt's empty.", "In [2]: {}\nOut: it's missing"])
def test_code_among_other_words(form):
    code = sample("requests/ollama.txt")
    quoted = code.strip().replace("\n", "\n   ...: ") + "\n" if form.startswith("In") else code
    assert read(form.format(quoted)) == read(code)


def test_calls_copied_out_of_a_response():
    calls = [{"id": "c1", "function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}]
    assert said(read(f"tool_calls: {json.dumps(calls)}")) == (None, "", [CALL])


def test_a_report_with_a_command_its_log_and_its_output():
    command = f"curl localhost/api/chat -d {shlex.quote(sample('requests/ollama.json'))}"
    report = f"{command}\nThe log:\n{sample('logs/ollama.log')}\nI get {sample('replies/ollama-chat-response.txt')}"
    assert [row.open().kind for row in rows(report)] == ["request", *["prompt", "reply"] * 2, "reply"]


def test_a_command_copied_from_a_terminal():
    body = json.dumps(json.loads(sample("requests/ollama.json")), indent=1)
    assert read(f"$ curl localhost/api/chat -d '{body}'".replace("\n", "\n> ")).document == read(body).document
    output = "$ curl localhost/api/chat -d @body.json\n" + sample("replies/ollama-api-chat-response.txt")
    assert playground.parse(output).content == "The answer is 42."


def test_the_manual_explains_every_conversion():
    manual = (ROOT / "docs" / "files.md").read_text(encoding="utf-8")
    cells = re.findall(r"(?m)^\| (`[^|]+) \|", manual.partition("## Conversions")[2].partition("\n## ")[0])
    assert set(re.findall(r"`([a-z-]+)`", "".join(cells))) == set(get_args(Code))


def test_what_stands_beside_a_body_and_was_not_read_is_named():
    (warning,) = warnings(read('send(messages=[{"role": "user", "content": "Hi"}], think=True, system="Be'))
    assert warning.endswith("`think`, `system`.")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"%PDF-1.7\n", "This is a PDF"),
        (b"\x89PNG\r\n\x1a\n", "This is a picture"),
        ("curl localhost/api/chat \\\n -d @body.json", "takes its body from @body.json"),
        ("<!DOCTYPE html>\n<html><body>&lt;bos&gt;</body></html>", "web page"),
        ("http://127.0.0.1:7860/#c=eNrNVm1z2jgQ_isef4\n", "link. Paste it or choose its file"),
        ("Name,Work\nA,http://h/#c=eN\nB,http://h/#c=eM\n", "link. Paste it or choose its file"),
        ((Path(playground.__file__).parent / "lessons/course/02-turns.toml").read_bytes(), "a lesson's file"),
        ("TEMPLATE {{ if .System }}{{ .System }}{{ end }}", "Go template"),
        ('ollama-1  | time=2026-05-01T09:00:00Z level=INFO msg="system memory"', "holds no prompt and no reply"),
        ("INFO 02-01 06:36:12 Received request a: prompt: None, prompt_token_ids: []", "holds no prompt and no reply"),
        ('data: {"type": "text-start"}\n\ndata: {"type": "finish"}', "This is a stream, but not"),
        ("client.chat.completions.create(model=m, messages=history)", "sends history"),
    ],
)
def test_what_is_recognised_and_cannot_be_opened_is_refused_by_name(source, message):
    with pytest.raises(PlaygroundError, match=message):
        read(source)


@pytest.mark.parametrize(
    "answer",
    [
        '{"done": true, "items": []}',
        '{"role": "admin"}',
        '{"question": "Which?", "choices": [{"text": "Wick"}]}',
        '```json\n{"error": "None found."}\n```',
        '{"tool_calls": [{"name": "tide"}]}',
        "[1, 2, 3]",
        "Use `curl localhost -d @body.json`.",
    ],
)
def test_a_models_own_json_is_its_answer(answer):
    assert playground.parse(answer).content == answer


@pytest.mark.parametrize(
    ("source", "kind", "text"),
    [
        ("Name a harbour.", "conversation", "<bos><|turn>user\nName a harbour.<turn|>\n<|turn>model\n"),
        ('[{"role": "user"}]', "prompt", '[{"role": "user"}]'),
        ("{{ messages[0].role }}", "template", "user"),
        ('prompt = """<|turn>user\nHi<turn|>\n"""', None, "<|turn>user\nHi<turn|>\n"),
    ],
)
def test_the_user_can_overrule_the_kind(source, kind, text):
    opened = read(source, kind=kind)
    assert (text_of(opened), opened.kind, warnings(opened)) == (text, kind or "prompt", [])


@pytest.mark.parametrize(("codec", "name"), [("utf-8-sig", None), ("utf-16", "UTF-16"), ("cp1252", "Windows-1252")])
@pytest.mark.parametrize("text", ["<|turn>user\nÉté", "<|turn>user\nOù ça ? À 5 €, déjà."])
def test_encodings(text, codec, name):
    opened = read(text.encode(codec))
    assert opened.document.prompt == text
    assert [name in each.message for each in opened.conversions] == [True] * bool(name)


@pytest.mark.parametrize(
    "change",
    ["messages.insert(0, system)", "messages[0]['content'] = 'Bye'", "del messages[0]", "last = messages.pop()"],
)
@pytest.mark.parametrize("use", ["client.chat.completions.create(model='m', messages=messages)", ""])
def test_a_change_that_is_not_followed_in_code_is_named(change, use):
    start = "messages = [{'role': 'user', 'content': 'Hi'}]"
    (warning,) = warnings(read(f"{start}\n{change}\n{use}"))
    assert change in warning
    assert not warnings(read(f"{start}\nsend(messages=messages)\n{change}"))


def test_branches_past_the_limit_are_refused():
    with pytest.raises(PlaygroundError, match="branches inside one another"):
        read("messages = [{'role': 'user', 'content': 'Hi'}]\nif a: pass\n" + "elif b: pass\n" * 900)


QUESTION = "ask = [{'role': 'user', 'content': text}]"


@pytest.mark.parametrize(
    ("code", "is_doubtful"),
    [
        (f"if a:\n text = 'Hi'\nelse:\n text = 'Ho'\n{QUESTION}\nsend(messages=ask)", True),
        (f"text = 'Hi'\nif a:\n text += '!'\n{QUESTION}", True),
        (
            f"text = 'Hi'\n{QUESTION}\nfor _ in b:\n ask.extend(ask)\nsend(messages=ask)",
            True,
        ),
        (f"try:\n text = 'Hi'\nexcept E:\n text = 'Ho'\n{QUESTION}\nsend(messages=ask)", True),
        (f"if __name__ == '__main__':\n text = 'Hi'\n {QUESTION}", False),
        (f"text = 'Hi'\nif a:\n text = 'Ho'\n {QUESTION}\n send(messages=ask)", False),
        (f"text = 'Hi'\nif a:\n text = 'Ho'\ntext = 'Ha'\n{QUESTION}\nsend(messages=ask)", False),
        (f"text = 'Hi'\nname = 'a'\nif a:\n name = 'b'\n{QUESTION}\nsend(model=name, messages=ask)", False),
    ],
)
def test_a_value_that_depends_on_a_branch_of_the_code_is_named(code, is_doubtful):
    assert ["may be wrong for `ask`" in each for each in warnings(read(code))] == [True] * is_doubtful


@pytest.mark.parametrize(
    ("part", "path"),
    [
        (
            {"type": "image_url", "image_url": {"url": "a.png", "detail": "low", "caption": "A cat"}},
            "image_url.caption",
        ),
        ({"type": "refusal", "refusal": "No.", "reason": "It is late"}, "reason"),
    ],
)
def test_an_unknown_key_inside_a_part_is_named(part, path):
    (warning,) = warnings(read(json.dumps({"messages": [{"role": "user", "content": [part]}], "stream": True})))
    assert f"messages[0].content[0].{path}" in warning
