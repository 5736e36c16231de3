"""Why, on the pocket model. The reference is transformers' own template and one plain forward pass."""

import copy
from functools import cache
from random import Random

import pytest
import torch
from PIL import Image, ImageDraw
from transformers import AutoModelForImageTextToText, AutoTokenizer

import playground
from playground.attribution import Explanation, find_span, first_unlikely, written_replies
from playground.attribution.explanation import percent
from playground.attribution.parts import Given, parts_before
from playground.attribution.sentences import sentences, without
from playground.chat.samples import DECLARATIONS, calculate, get_weather
from playground.checkpoint import load
from playground.conversation import Conversation
from playground.engines import Influence, Scored
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from playground.prompt import render
from tests import reference

TOOLS = [DECLARATIONS[calculate].root, DECLARATIONS[get_weather].root]
CALL = {"type": "function", "function": {"name": "get_weather", "arguments": {"city": "London"}}}
RESULT = {"name": "get_weather", "response": {"sky": "rain", "temperature": 9}}
ANSWER = "Weather in London: 9 degrees, rain."


def user(text):
    return {"role": "user", "content": text}


def model(text="", **more):
    return {"role": "assistant", "content": text, **more}


@cache
def stock():
    path = load("pocket").path
    return AutoTokenizer.from_pretrained(path), AutoModelForImageTextToText.from_pretrained(path)


def plain_logprob(data, lead, span):
    tokenizer, network = stock()
    text = tokenizer.apply_chat_template(data.pop("messages"), tokenize=False, add_generation_prompt=True, **data)
    before = tokenizer.encode(text, add_special_tokens=False) + tokenizer.encode(lead, add_special_tokens=False)
    with torch.no_grad():
        rows = network(torch.tensor([before + span])).logits[0, len(before) - 1 : -1].log_softmax(-1)
    return pytest.approx(rows[range(len(span)), span].sum().item(), abs=2e-3)


def test_it_finds_the_city_and_every_figure_is_a_plain_pass():
    lines = ["Hello.", "What is the weather in London?"]
    data = {"messages": [{"role": "system", "content": "Be kind.\nBe brief."}, user(" ".join(lines))], "tools": TOOLS}
    found = playground.why(
        data | {"messages": [*data["messages"], model(tool_calls=[CALL])]}, model="pocket", span="London"
    )
    result, lead = found.as_json(), '<|tool_call>call:get_weather{city:<|"|>'
    span = [token["id"] for token in result["tokens"]]
    assert result["logprob"] == plain_logprob(dict(data), lead, span)
    assert (result["parts"][0]["text"], result["parts"][0]["message"]) == (lines[1], 1)
    edits = {
        "calculate": {"tools": TOOLS[1:]},
        "get_weather": {"tools": TOOLS[:1]},
        "Be kind.": {"messages": [{"role": "system", "content": "Be brief."}, data["messages"][1]]},
        "Be brief.": {"messages": [{"role": "system", "content": "Be kind."}, data["messages"][1]]},
        lines[0]: {"messages": [data["messages"][0], user(lines[1])]},
        lines[1]: {"messages": [data["messages"][0], user(lines[0])]},
    }
    assert {part["text"]: part["logprob_without"] for part in result["parts"]} == {
        text: plain_logprob(data | edit, lead, span) for text, edit in edits.items()
    }


@pytest.mark.parametrize("one_message", [False, True])
def test_it_finds_the_result(one_message):
    calling = model(tool_calls=[CALL], tool_responses=[RESULT])
    said = [calling | {"content": ANSWER}] if one_message else [calling, model(ANSWER)]
    data = {"messages": [user("What is the weather in London?"), *said], "tools": TOOLS}
    found = playground.why(data, model="pocket", span="9 degrees")
    assert [each.part.kind for each in found.strong][:1] == ["result"]
    assert max(found.parts, key=lambda each: each.estimate) is found.parts[0]


@pytest.mark.parametrize(("x", "y"), [(55, 45), (265, 195)])
def test_it_finds_the_shape(tmp_path, x, y):
    image = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(image).circle((x, y), 42, fill="red")
    image.save(tmp_path / "a.png")
    question = [{"type": "image", "path": str(tmp_path / "a.png")}, {"type": "text", "text": "What is this?"}]
    data = [user("Hello. " * 20), model("Hello."), user(question), model("It is a red circle.")]
    found = playground.why(data, model="pocket", span="red circle")
    named = found.together.parts if found.together else found.strong
    boxes = [each.part.box for each in named if each.part.box and not each.part.whole]
    assert boxes and found.parts[0].part.media
    for left, top, right, bottom in boxes:  # Each region that matters holds some of the circle.
        assert left * 320 < x + 42 and right * 320 > x - 42 and top * 240 < y + 42 and bottom * 240 > y - 42


def test_the_answer_rests_on_the_thought():
    plan, steps = "This is a small sum. Tens first, then ones.", "17 + 25 = 17 + 20 + 5 = 37 + 5 = 43."
    data = {"messages": [user("What is 17 + 25?")], "enable_thinking": True}
    answered = data | {
        "messages": [*data["messages"], model("The answer is 43.", reasoning_content=f"{plan}\n{steps}")]
    }
    found = playground.why(answered, model="pocket", span="43")
    measured, span = {each.part.text: each.logprob_without for each in found.strong}, [t.id for t in found.tokens]
    for text, left in [(steps, f"{plan}\n"), (f"{plan}\n{steps}", "")]:
        assert measured[text] == plain_logprob(dict(data), f"<|channel>thought\n{left}<channel|>The answer is ", span)


class Twice:
    """A model that is sure of its reply for as long as its prompt says "Paris" at all."""

    scoring_obstacle = None

    def score(self, request, stop):
        prompt = request.prompt
        logprob = -0.01 if "Paris" in prompt.text else -3.0
        yield from (Scored(id=request.ids[place], logprob=logprob, alternatives=()) for place in request.span)
        if request.influence:
            yield Influence(values=[0.01 + (token == 50429 or token == 9079) for token in request.ids])


def test_a_fact_that_stands_twice_and_parts_that_were_only_estimated():
    filler = " ".join(f"Line {number} is here." for number in range(30))
    messages = [user(f"It is Paris. {filler} Yes, Paris. Where?"), model("There.")]
    [reply] = written_replies(Conversation(messages=messages), reference.checkpoint())
    found = Explanation(reply=reply, span=range(1), engine=Twice())
    list(found)
    assert [each.part.text for each in found.together.parts] == ["It is Paris.", "Yes, Paris."]
    assert "rests on no single part of those that were removed" in found.verdict
    assert "falls to 5%" in found.verdict and "28 parts of 33 were only estimated" in found.verdict
    assert [part["logprob_without"] is None for part in found.as_json()["parts"]] == [False] * 5 + [True] * 28


def test_stopping_keeps_what_was_measured():
    checkpoint = load("pocket")
    replies = written_replies(Conversation(messages=[user("Hi. So. What is 1 + 2?"), model("3.")]), checkpoint)
    reply, span = find_span(replies, None)
    found = Explanation(reply=reply, span=span, engine=LocalEngine(checkpoint))
    for event in found:
        if event in found.in_order:
            found.stop.set()
    assert [each.logprob_without is None for each in found.parts] == [False, True, True]


@pytest.mark.parametrize("name", ["gemma4_v2", "gemma4_v5"])
def test_a_message_is_scored_as_the_model_would_write_it(name):
    def written(*said, **switches):
        conversation = Conversation(messages=[user("Hi"), *said, user("And?")], tools=TOOLS, **switches)
        return [each.text for each in written_replies(conversation, reference.checkpoint(name))]

    call, calling = '<|tool_call>call:get_weather{city:<|"|>London<|"|>}<tool_call|>', model(tool_calls=[CALL])
    thought = model("Yes.", reasoning_content="Hm.")
    assert written(thought, enable_thinking=True) == ["<|channel>thought\nHm.\n<channel|>Yes.<turn|>"]
    assert written(model("One."), model("Two.")) == ["Two.<turn|>"]
    assert written(calling | {"content": "Wait."}) == [f"Wait.{call}<|tool_response>"]
    both = calling | {"content": "Rain.", "tool_responses": [RESULT]}
    assert written(both) == [f"{call}<|tool_response>", "Rain.<turn|>"]


def test_what_a_run_generated_is_what_is_scored():
    turn = playground.run("assets/weather.json", model="pocket", tools="assets/tools.py", think=True, temperature=0)
    indexes = [index for index, each in enumerate(turn.document.messages) if each.role == "assistant"]
    replies = [reply for index in indexes for reply in written_replies(turn.document, turn.checkpoint, index)]
    assert len(replies) == 2
    for reply, generated in zip(replies, turn.rounds, strict=True):
        assert (reply.prompt.ids.tolist(), reply.ids) == (generated.prompt.ids.tolist(), generated.ids)


def test_each_part_is_found_in_the_prompt_and_its_edit_takes_only_it_out():
    messages = [
        {"role": "system", "content": "Alpha one. Beta two."},
        user([{"type": "text", "text": "Gamma.\n\nDelta? Épsilon 😀!"}, {"type": "text", "text": "Zeta."}]),
        model("Eta.", reasoning_content="Dropped."),
        user("Theta."),
        model(reasoning_content="Iota. Kappa.", tool_calls=[CALL]),
        {"role": "tool", "name": "get_weather", "content": "Lambda. Mu."},
        model("Nu."),
    ]
    [reply] = written_replies(
        Conversation(messages=copy.deepcopy(messages), enable_thinking=True), reference.checkpoint()
    )
    parts = parts_before(reply, range(len(reply.ids)))
    assert len(parts) == 13 and all(part.text != "Dropped." for part in parts)
    for part in parts:
        text = "London" if part.kind == "call" else part.text
        assert text in reply.prompt.checkpoint.vocabulary.decode(reply.prompt.ids[list(part.positions)].tolist())[0]
        left = render(part.remove(Given(reply.conversation, "")).conversation, reply.prompt.checkpoint).text
        assert text not in left and all(each.text in left for each in parts if each is not part and each.kind != "call")


def test_sentences():
    text = 'Dr. Lee paid 3.50, e.g. cash. "Really?" Yes!\n1. First item\n\n好。是。'
    expected = ["Dr. Lee paid 3.50, e.g. cash.", '"Really?"', "Yes!", "1. First item", "好。", "是。"]
    assert [text[start:end] for start, end in sentences(text)] == expected
    assert without("A. B.\n\nC.", 3, 5) == "A.\n\nC."
    random = Random(0)
    for _ in range(300):
        text = "".join(random.choices(["ab", ".", " ", "\n", "?", '"', "。", "\r", "1"], k=20))
        assert "".join("".join(text[start:end] for start, end in sentences(text)).split()) == "".join(text.split())


def test_wording_and_errors():
    assert [percent(each) for each in (0, -0.005, -0.04, -3.5, -6, -92)] == [
        "over 99.9%",
        "99.5%",
        "96%",
        "3%",
        "0.2%",
        "1 in 10^40",
    ]
    assert first_unlikely([0.9, 0.05, 0.01]) == 1
    assert first_unlikely([0.9, 0.05, 0.01], [0.9, 0.06, 0.8]) == 2
    for data, span, message in [
        ([user("Hi")], None, "no model message"),
        ([user("Hi"), model("A")], "B", "not contain"),
    ]:
        with pytest.raises(PlaygroundError, match=message):
            playground.why(data, model="pocket", span=span)
