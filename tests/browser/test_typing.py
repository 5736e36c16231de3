"""Every text box takes a whole word, key by key, whatever the first key changes on the page."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_tools import CALL, with_weather

THOUGHT = "<|channel>thought\nHm.\n<channel|>"


def one_reply(person, model):
    model.say(f"{THOUGHT}One<turn|>")
    person.press("Think", "System")
    person.ask("Question")


def replies_with_versions(person, model):
    model.say("One<turn|>", "Two<turn|>", "Three<turn|>")
    person.ask("First")
    person.ask("Second")
    person.run("Regenerate")


def a_tool_round(person, model):
    model.say(THOUGHT + CALL, "Fog.<turn|>")
    with_weather(person)
    person.press("Low")
    person.ask("Weather?")


def a_begun_reply(person, model):
    person.press("+ user message", "+ begin the reply")


def raw_and_find(person, model):
    person.press("Raw", "Find")


def an_experiment(person, model):
    person.press("Compare", "Experiment")


def the_tool_form(person, model):
    person.press("Tools")
    person.menu("+ add", "Write or paste one…")


@pytest.mark.parametrize(
    "prepare",
    [one_reply, replies_with_versions, a_tool_round, a_begun_reply, raw_and_find, an_experiment, the_tool_form],
)
def test_no_key_is_lost(person, model, prepare):
    prepare(person, model)
    is_in_dialog = prepare is the_tool_form
    boxes = person.page.locator(f"{'dialog' if is_in_dialog else 'main'} :is(textarea, input:not([type])):visible")
    expect(boxes.first).to_be_visible()
    for index in range(boxes.count()):
        box = boxes.nth(index)
        box.click()
        person.page.keyboard.press("Control+a")
        person.page.keyboard.type("put that", delay=20)
        expect(box).to_have_value("put that")
        expect(box).to_be_focused()
        if not is_in_dialog and box.evaluate("box => Boolean(box.closest('#cards'))"):
            person.press("Undo")  # So that the next box is in a generated reply again


def test_typing_whose_save_never_ends_outlasts_a_reload(person):
    person.composer.fill("Saved")
    person.saved()
    stall = "({library}) => { library.database.write = () => new Promise(() => {}); }"
    person.page.evaluate(f"import('./static/autosave.js').then({stall})")
    person.composer.press_sequentially(", and not yet")
    for _ in range(2):
        person.page.reload()
        expect(person.composer).to_have_value("Saved, and not yet")
