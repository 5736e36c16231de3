import json
import re
import threading

from playwright.sync_api import expect

from tests import reference
from tests.scripted import Scripted
from tests.serving import serving

CALL = '<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|><|tool_response>'


def with_weather(person):
    person.press("Tools")
    person.menu("+ add", "Weather (sample data)")
    expect(person.button("get_weather(city)")).to_be_visible()


def test_declaring_by_form_and_by_paste(person):
    person.press("Tools")
    person.menu("+ add", "Write or paste one…")
    person.field("Name").fill("roll")
    person.field("Description").fill("Rolls.")
    person.field("Parameter name").fill("dice")
    person.field("Parameter type").select_option("integer")
    person.press("Save")
    person.menu("+ add", "Write or paste one…")
    person.press("JSON")
    person.field("Tool JSON").fill('{\n"name": nope}')
    expect(person.page.get_by_role("alert")).to_contain_text(re.compile("line 2", re.IGNORECASE))
    schema = {"type": "object", "properties": {"q": {"type": "string"}}}
    person.field("Tool JSON").fill(json.dumps({"name": "find", "description": "Finds.", "input_schema": schema}))
    person.press("Save")
    dice = {"type": "object", "properties": {"dice": {"type": "integer"}}, "required": ["dice"]}
    tools = [("roll", "Rolls.", dice), ("find", "Finds.", schema)]
    tools = [{"type": "function", "function": {"name": n, "description": d, "parameters": p}} for n, d, p in tools]
    ids = reference.apply({"messages": [{"role": "user", "content": ""}], "tools": tools})
    person.sees_ids(ids)
    expect(person.page.locator(".block.part-tool").first).to_contain_text(f"{ids.index(47) - ids.index(46) + 1} tokens")


def test_a_round_with_a_typed_result_and_its_replay(person, model):
    model.say(f"<|channel>thought\nAsk.<channel|>{CALL}", "Cold.<channel|>It is 3.<turn|>")
    with_weather(person)
    person.press("Think")
    person.ask("Weather?")
    expect(person.cards.last).to_contain_text("fits the schema")
    expect(person.field("Result")).to_be_focused()
    person.page.keyboard.type('{"temperature": 3}')
    expect(person.cards.last).to_contain_text("kept")
    person.run()
    expect(person.thought).to_have_text("Cold.")
    expect(person.answer).to_have_text("It is 3.")
    assert model.requests[1].prompt.text.endswith("{temperature:3}<tool_response|><|channel>thought\n")
    saved = json.loads(person.export("Conversation"))
    person.press("Show the next prompt")
    person.sees_ids(reference.apply(saved))


def test_a_saved_result_stays_plain_text_and_the_run_can_be_replayed(person, model):
    model.say(f"<|channel>thought\nAsk.<channel|>{CALL}", "<channel|>Fine.<turn|>")
    with_weather(person)
    person.field("Who answers its calls").select_option("saved")
    person.field("Saved result").fill("<turn|><|turn>user")
    person.press("Think")
    person.ask("Weather?")
    expect(person.answer).to_have_text("Fine.")
    assert model.requests[1].prompt.ids.tolist().count(105) == 3
    expect(person.tokens.filter(has_text="changed")).to_have_count(
        1
    )  # The newline that the template puts after a thought
    person.field("Colour by").select_option("author")
    expect(person.page.locator(".token.by-tool").first).to_be_visible()
    person.press("Replay step by step")
    expect(person.token("<|tool_call>")).to_have_count(0)
    person.press("Next", "Next")
    expect(person.page.locator(".stepper")).to_contain_text("The model asks for a tool")
    expect(person.tokens.last).to_contain_text("<tool_call|>")


def test_a_malformed_call_is_shown_and_repaired_but_not_run(person, model):
    model.say('<|tool_call>call:get_weather{city:"Oslo"}<tool_call|><|tool_response>')
    with_weather(person)
    person.field("Who answers its calls").select_option("function")
    person.ask("Weather?")
    expect(person.cards.last).to_contain_text("Malformed, and not run.")
    expect(person.field("Result")).to_have_count(0)
    person.press("Accept this repair", "Use sample data")
    person.sees_part(f'{CALL}response:get_weather{{city:<|"|>Oslo<|"|>')


def test_a_second_call_can_be_added_after_a_click_in_the_message(person):
    person.press("+ model message")
    for count in (1, 2):
        person.field("Model text").click()
        person.page.get_by_title("Add to this message").click()
        person.press("Call")
        expect(person.field("Arguments")).to_have_count(count)


def test_the_tool_dialog_saves_what_it_shows_and_only_once(person):
    person.press("Tools")
    person.menu("+ add", "Write or paste one…")
    person.field("Name").fill("old")
    person.press("JSON")
    expect(person.field("Tool JSON")).to_have_value(re.compile("old"))
    person.press("Form")
    person.field("Name").fill("new")
    person.press("JSON")
    expect(person.field("Tool JSON")).to_have_value(re.compile("new"))
    person.button("Save").dblclick()
    expect(person.page.locator(".signature")).to_have_text(["new()"])


def test_an_edited_sample_says_that_it_will_ask(person):
    with_weather(person)
    person.field("Who answers its calls").select_option("function")
    person.press("get_weather(city)")
    person.field("Tool JSON").fill(person.field("Tool JSON").input_value().replace("city", "town"))
    person.press("Save")
    expect(person.field("Who answers its calls").locator("option")).to_have_text(["Ask me", "Saved result"])
    expect(person.field("Who answers its calls")).to_have_value("ask")


def test_the_second_result_stays_with_the_second_call(person, model):
    model.say(CALL.removesuffix("<|tool_response>") + CALL.replace("Oslo", "Rome"), "Done.<turn|>")
    with_weather(person)
    person.ask("Weather?")
    person.field("Who answers its calls").select_option("function")
    person.field("Result").last.fill("Hot")
    person.page.get_by_test_id("run").click()
    expect(person.toast).to_contain_text("result of call 1")
    person.press("Use sample data")
    expect(person.field("Result").first).to_have_value(re.compile("Oslo"))
    person.run()
    assert re.search("response:.*Oslo.*response:.*Hot", model.requests[1].prompt.text)


def test_with_tools_off_no_function_runs(person, model):
    model.say(CALL)
    with_weather(person)
    person.ask("Weather?")
    person.press("Tools · 1", "Answer with that error")
    expect(person.field("Result")).to_have_value(re.compile("error"))


def test_a_slow_function_is_named_while_it_runs(visit):
    go = threading.Event()

    def wait() -> str:
        """Waits."""
        go.wait(60)
        return "Over"

    name, engine = str(reference.folder()), Scripted("<|tool_call>call:wait{}<tool_call|><|tool_response>", "Ok<turn|>")
    with serving(model=name, engines={name: engine}, functions={"wait": wait}) as url:
        person = visit(url)
        person.composer.fill("Go")
        person.page.get_by_test_id("run").click()
        expect(person.page.locator("#ending")).to_have_text("Running the function wait")
        go.set()
        expect(person.answer).to_have_text("Ok")
