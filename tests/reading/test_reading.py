import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playground import limits
from playground.conversation import Conversation, Media, Message, RawPrompt, Text, save
from playground.errors import LimitError, PlaygroundError
from playground.reading import read
from tests import conversations, reference
from tests.reading.support import (
    ANSWER,
    CALL,
    DECLARED,
    FUNCTION,
    RESULT,
    TOOL,
    URL,
    USER,
    codes,
    in_transformers,
    png,
    text_of,
)

CLEAN = json.dumps({"messages": [USER, ANSWER]}, indent=2)
RAW = '<bos><|turn>user\nIt\'s "水" \\ here<turn|>\n<|turn>model\n'


def test_a_clean_file_is_not_converted_and_renders_as_in_transformers():
    for seed in range(150):
        data = conversations.conversation(random.Random(seed), controls=True)
        opened = read(
            json.dumps(data).replace("reasoning_content", ["reasoning", "reasoning_content", "thinking"][seed % 3])
        )
        assert not opened.conversions
        assert text_of(opened.document) == in_transformers(data), seed


def test_a_saved_file_opens_equal_and_goes_straight_into_transformers():
    for seed in range(150):
        data = conversations.conversation(random.Random(seed))
        document = Conversation(**data | ({"add_generation_prompt": None} if seed % 2 else {}), source="mine")
        opened, saved = read(save(document)), json.loads(save(document))
        assert (opened.document, opened.conversions) == (document, [])
        text = reference.tokenizer().apply_chat_template(saved.pop("messages"), tokenize=False, **saved)
        assert text == text_of(document), seed


def test_media_with_typed_placeholders_is_saved_where_transformers_does_not_double_it():
    parts = [Media(type="image", url=URL), Text(text="See <|image|> and"), Media(type="audio"), Text(text="this.")]
    document = Conversation(messages=[Message(role="user", content=parts)])
    assert in_transformers(json.loads(save(document))).count("<|image|>") == 1
    assert (read(save(document)).document, read(save(document)).conversions) == (document, [])


def calling(call):
    return [USER, CALL | {"tool_calls": [{"id": "c1"} | call]}, RESULT]


@pytest.mark.parametrize(
    ("written", "clean", "code"),
    [
        ([USER | {"role": " User"}], [USER], "role-spelling"),
        ([USER, *[ANSWER | {"role": "model"}] * 2], [USER, ANSWER, ANSWER], "role-spelling"),
        ([{"role": "user", "Content": "How many?"}], [USER], "key-spelling"),
        ([USER | {"content": 14}], [USER | {"content": "14"}], "content-not-text"),
        ([USER | {"content": ["How many?"]}], [USER], "part-type"),
        ([USER | {"content": [{"type": "input_text", "text": "How many?"}]}], [USER], "part-type"),
        ([USER, ANSWER | {"reasoning": ["a", "b"]}], [USER, ANSWER | {"reasoning": "a\nb"}], "thought-list"),
        (calling({"function": FUNCTION | {"arguments": '{"item":"mugs"}'}}), [USER, CALL, RESULT], "string-arguments"),
        (calling(FUNCTION), [USER, CALL, RESULT], "flat-call"),
        ([USER, {"role": "assistant", "function_call": FUNCTION}], [USER, CALL], "function-call"),
        ([USER, CALL, RESULT | {"content": None}], [USER, CALL, RESULT | {"content": ""}], "no-content"),
        (
            [USER, CALL, RESULT | {"content": {"left": 14}}],
            [USER, CALL | {"tool_responses": [{"name": "count", "response": {"left": 14}}]}],
            "result-as-data",
        ),
        (
            [USER | {"content": [{"type": "text", "text": "See <|image|> now"}, {"type": "image"}]}],
            [USER | {"content": "See <|image|> now"}],
            "typed-placeholder",
        ),
        ({"messages": [USER], "tools": [DECLARED]}, {"messages": [USER], "tools": [TOOL]}, "flat-tool"),
        ({"messages": [USER], "enable_thinking": "false"}, [USER], "switch-as-text"),
        ({"messages": [USER], "system": "Hi"}, [{"role": "system", "content": "Hi"}, USER], "system-key"),
    ],
)
def test_a_warning_means_that_transformers_would_differ(written, clean, code):
    written, clean = ({"messages": each} if isinstance(each, list) else each for each in (written, clean))
    opened = read(written | {"add_generation_prompt": True})
    assert [(each.code, each.warning) for each in opened.conversions] == [(code, True)]
    assert text_of(opened.document) == in_transformers(clean) != in_transformers(written)


def test_the_templates_own_faults_stay():
    data = {
        "messages": [USER, CALL | {"content": "Let me look."}, RESULT | {"tool_call_id": "c9"}, {**USER, "role": "x"}]
    }
    assert (text_of(read(data).document), codes(read(data))) == (in_transformers(data), [])


@pytest.mark.parametrize(
    "source",
    [
        ("\ufeff" + CLEAN).encode(),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        "\n\n" + CLEAN.replace("\n", "\r\n\r\n"),
        f"```json\n{CLEAN}\n```\n",
        f"```JSON\r\n{CLEAN}\r\n```",
        f"This is what I send:\n```\n{CLEAN}\n```\nWhy does it fail?",
        f"curl localhost/v1/chat/completions -d '{CLEAN}'",
        f"messages = {json.dumps([USER, ANSWER])}",
        json.dumps(CLEAN),
        CLEAN[1:-1] + ",",
        f"{json.dumps(USER)}\n{json.dumps(ANSWER)}\n",
        [USER | {"tool_calls": None, "name": None, "weight": None}, ANSWER],
        [[USER, ANSWER]],
        {"custom_id": "1", "body": {"messages": [USER, ANSWER]}},
        {"prompt": [USER], "completion": [ANSWER]},
        {"conversations": [{"from": "human", "value": "How many?"}, {"from": "gpt", "value": "Fourteen."}]},
        {"contents": [{"parts": [{"text": "How "}, {"text": "many?"}]}, {"role": "model", "parts": ["Fourteen."]}]},
    ],
)
def test_ordinary_input_gives_the_clean_result(source):
    opened = read(source)
    assert opened.document == read(CLEAN).document
    assert not any(each.warning for each in opened.conversions)


def test_media_is_held_to_the_callers_limits():
    question = [USER | {"content": [{"type": "image", "url": URL}]}]
    with pytest.raises(LimitError, match="pixels"):
        read(question, media_limits=limits.MEDIA_LIMITS._replace(pixels=63))


def test_a_path_is_read_only_from_a_folder(tmp_path):
    (tmp_path / "red.png").write_bytes(png())

    def opened(source, **options):
        result = read([USER | {"content": [{"type": "image"} | source]}], **options)
        return result.document.messages[0].media[0].url, codes(result)

    assert opened({"path": "red.png"}, folder=tmp_path) == (URL, [])
    for key in ("path", "url", "image"):
        assert opened({key: str(tmp_path / "red.png")}) == (None, ["path-not-read"])
    assert opened({"url": "https://example.invalid/red.png"}, folder=tmp_path) == (None, ["url-not-fetched"])
    with pytest.raises(PlaygroundError, match="Message 1, part 1: there is no file"):
        opened({"path": "blue.png"}, folder=tmp_path)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (RAW, RAW),
        (RAW.replace("\n", "\r\n"), RAW),
        (f"```text\n{RAW}```", RAW),
        (json.dumps(RAW), RAW),
        (json.dumps(RAW).replace("<", "\\u003c"), RAW),
        (repr(RAW), RAW),
        (json.dumps(RAW)[1:-1], RAW),
        (f"[12:00:01] INFO Received request 'r1': prompt: {RAW!r}, params: SamplingParams(n=1)", RAW),
        (f'level=DEBUG msg="chat request" prompt={json.dumps(RAW)}', RAW),
        (f"formatted: {json.dumps(' system' + RAW)}", " system" + RAW),
        (json.dumps("<bos>It's 'so' <|turn>user\nHi")[1:-1], "<bos>It's 'so' <|turn>user\nHi"),
        (json.dumps({"prompt": RAW, "n_predict": 5}), RAW),
        *[(text, text) for text in ("Three rivers are", '"A quotation"', "[INST] Hi", "1984", "```py\nx\n```\nWhy?")],
        *[(text, text) for text in [f"<|turn>user\nFix this:\n```json\n{CLEAN}\n```<turn|>\n", "Windows: C:\\new"]],
        *[(text, [2, 105, 7]) for text in ("[2, 105, 7]", "2 105\n7\n", "2,105,7", "tensor([[  2, 105, 7]])")],
        ('{"input_ids": [[2, 105, 7]], "attention_mask": [[1, 1, 1]]}', [2, 105, 7]),
        ('{"tokens": [{"id": 2, "text": "<bos>"}]}', [2]),
    ],
)
def test_raw_prompts(source, expected):
    document = read(source).document
    assert document == RawPrompt(prompt=expected) == read(save(document)).document


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"messages": [\n  {"role": "user"},\n]}', "comma before the closing"),
        ("```json\n[{“role”: “user”}]\n```", "Line 2, column 3: this is not valid JSON. JSON needs straight double"),
        ('{"messages": [\n{"role": "user"}\n{"role": "user"},\n{"role": "user"}\n]}', "Line 3, column 1"),
        ('[{"role": "user", "content": "a\nb"}]', "real line break"),
        (CLEAN[:-4], "ends before"),
        (CLEAN + "}", "Extra data"),
        (CLEAN + "\n}", "Extra data"),
        ("{messages: []}", "Line 1, column 2"),
        ("[2, 105, 2364", "ends before"),
        ("[2, -100]", "item 2: an ID is a whole number"),
        ("[2, 1.5]", "item 2: an ID is a whole number"),
        ("prompt: '<|turn>user\\nHi", "no closing quote"),
        (" \n", "empty"),
        ('[{"role": "user", "content": "\\ud83d"}]', "half of a character"),
        ('{"question": 1}', "Its keys are: question"),
        ([USER, {"content": "Hi"}], "Message 2, role: expected text, but it is missing"),
        ([USER, "Hi"], "Message 2: expected an object"),
        ([USER | {"content": {"a": 1}}], "Message 1, content: expected text or a list"),
        ([USER | {"name": 5}], "Message 1, name: expected a valid string, but got 5"),
        (calling({"function": FUNCTION | {"arguments": '{"a":'}}), "Message 2, call 1, arguments, line 1, column 6"),
        ([USER | {"content": [{"type": "image", "url": "data:image/png;base64,AAAA"}]}], "Message 1, part 1: "),
        ({"messages": [USER], "max_soft_tokens": 100}, "max_soft_tokens: expected 70, 140"),
        ({"messages": [USER], "format_version": 2}, "format version 2"),
        ({"messages": [USER], "tools": [print]}, "Tool 1: a builtin_function_or_method is not JSON"),
        pytest.param("[" * 100_000, "nested more than 64", id="deep"),
        pytest.param('{"a":' * 65 + "1" + "}" * 65, "nested more than 64", id="just too deep"),
        ([USER] * (limits.MAX_MESSAGES + 1), "Too many messages"),
        pytest.param(json.dumps([1] * (limits.MAX_TOKENS + 1)), "Too many tokens", id="long"),
    ],
)
def test_errors_name_the_place_and_cause(source, message):
    with pytest.raises(PlaygroundError, match=re.escape(message)):
        read(source)


def test_nothing_is_lost_silently():
    assert codes(read('[{"role": "user", "content": "a", "content": "b"}]')) == ["repeated-key"]
    assert codes(read([USER | {"content": [{"type": "file"}]}])) == ["part-left-out"]
    assert codes(read(f"{CLEAN}\n{CLEAN}")) == ["more-rows"]
    (conversion,) = read([USER | {"role": "USER"}] * 7).conversions
    assert conversion.message.startswith("Message 1; message 2; message 3; message 4 and 3 more: ")


WORDS = st.sampled_from(
    re.findall(
        r"\S+",
        "messages contents conversations role content parts from value type text image audio image_url url path data "
        "tool tools tool_calls tool_responses function name arguments id tool_call_id user assistant model system "
        "reasoning thinking tool_use tool_result functionCall functionResponse inlineData attachments position prompt "
        "chat_template_kwargs enable_thinking generationConfig function_call body input_ids source {} [1] data:,",
    )
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)
MESSAGES = st.builds(
    lambda base, extra: base | extra,
    st.sampled_from([USER, CALL, RESULT, {}]),
    st.dictionaries(WORDS, DATA, max_size=2),
)
BODIES = st.builds(
    lambda m, extra: {"messages": m} | extra, st.lists(MESSAGES, max_size=3), st.dictionaries(WORDS, DATA, max_size=2)
)
SCRAPS = st.lists(st.sampled_from([*"[]{}\"',:\\\n1 ", "```\n", '"messages"', "<|turn>user\\n", CLEAN])).map("".join)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(BODIES | DATA.map(json.dumps) | SCRAPS | st.binary())
def test_anything_either_opens_and_saves_or_is_refused(source):
    try:
        text = save(read(source).document)
    except PlaygroundError:
        return
    assert json.loads(save(read(text).document)).keys() == json.loads(text).keys()
