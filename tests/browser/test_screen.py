"""Room, reach and focus: with long replies, in small windows and by keyboard."""

import re

from playwright.sync_api import expect

from tests import reference
from tests.scripted import WAIT

WORDS = " ".join(f"word{number}" for number in range(130))
LONG_REPLY = f"<|channel>thought\n{WORDS}<channel|>{WORDS}<turn|>"
SIXTY = {"messages": [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}."} for n in range(60)]}
# Whether a click on any corner of the element would reach it
UNCOVERED = """(element) => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    const reaches = (x, y) => element.contains(document.elementFromPoint(x, y));
    return [left + 4, right - 4].every((x) => [top + 4, bottom - 4].every((y) => reaches(x, y)));
}"""


def size(person, pane, side):
    return person.page.locator(pane).bounding_box()[side]


def test_a_long_reply_gets_room_and_the_dividers_are_remembered(person, model):
    model.say(LONG_REPLY)
    person.ask("Go")
    assert person.thought.bounding_box()["height"] > 12 * 20
    width, height = size(person, "#conversation", "width"), size(person, "#reply", "height")
    box, mouse = person.field("Width of the conversation").bounding_box(), person.page.mouse
    mouse.move(box["x"] + 5, 400)
    mouse.down()
    mouse.move(box["x"] + 205, 400)
    mouse.up()
    person.field("Height of the reply").press("ArrowDown")
    person.reload()
    assert round(size(person, "#conversation", "width") - width) == 200
    assert 20 < height - size(person, "#reply", "height") < 35
    person.field("Width of the conversation").dblclick()
    person.field("Height of the reply").press("Enter")
    assert (size(person, "#conversation", "width"), size(person, "#reply", "height")) == (width, height)


def test_search_finds_rows_that_are_not_drawn(person):
    person.load(SIXTY)
    keyboard, tally = person.page.keyboard, person.page.locator("#matches")
    keyboard.press("Control+f")
    keyboard.type("message 47")
    expect(tally).to_have_text("1 of 1")
    expect(person.page.locator(".token.lit b")).to_have_text(["Message", "·", "4", "7"])
    person.field("Text or IDs to find").fill("105, 4368")
    expect(tally).to_have_text("1 of 30")
    keyboard.press("Shift+Enter")
    expect(tally).to_have_text("30 of 30")
    expect(person.page.locator(".token.selected")).to_be_in_viewport()
    keyboard.press("Escape")
    expect(person.page.locator("#tokens")).to_be_focused()
    expect(person.page.locator(".token.lit")).to_have_count(0)


def test_nothing_is_covered_in_a_small_window(visit, url, model):
    person = visit(url, viewport={"width": 1024, "height": 600})
    model.say(LONG_REPLY)
    person.load(SIXTY)
    person.ask("Go")
    expect(person.button("+ user message")).to_be_in_viewport()
    person.page.locator("#tokens").press("End")
    person.copy()
    for each in (person.toast, person.details, person.answer, person.page.get_by_test_id("run")):
        assert each.evaluate(UNCOVERED), each
    expect(person.page.locator(".alternatives")).to_be_in_viewport(ratio=1)
    person.cards.last.evaluate("card => card.firstChild.scrollIntoView({block: 'end'})")
    person.cards.last.locator("summary").click()
    assert person.cards.last.locator(".menu-body").evaluate(UNCOVERED)


def test_on_a_phone_the_reply_comes_into_view_and_the_tool_form_is_usable(visit, url, model):
    person = visit(url, viewport={"width": 360, "height": 740})
    model.say(["Hello", WAIT])
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("Hello")
    expect(person.answer).to_be_in_viewport(ratio=1)
    expect(person.page.get_by_test_id("stop")).to_be_in_viewport()
    person.stop(model, 1)
    person.press("Tools")
    person.menu("+ add", "Write or paste one…")
    assert all(each.bounding_box()["width"] > 100 for each in person.page.locator("dialog input:not([type])").all())


def test_the_focus_is_kept(person, model):
    model.say(["One", WAIT], "Two<turn|>")
    keyboard, run = person.page.keyboard, person.page.get_by_test_id("run")
    person.composer.fill("Hi")
    run.press("Enter")
    expect(person.answer).to_have_text("One")
    expect(person.page.get_by_test_id("stop")).to_be_focused()
    keyboard.press("Enter")
    expect(run).to_be_focused()
    person.button("Regenerate").press("Enter")
    expect(person.answer).to_have_text("Two")
    expect(person.button("Regenerate")).to_be_focused()

    plus = person.cards.last.locator("summary")
    plus.press("Enter")
    person.button("Call").press("Enter")
    expect(plus).to_be_focused()
    person.button("Remove this call").press("Enter")
    expect(person.field("Model text")).to_be_focused()
    person.button("Delete message").first.press("Enter")
    expect(person.field("Role")).to_be_focused()
    person.button("Open").press("Enter")
    person.button("Close").press("Enter")
    expect(person.button("Open")).to_be_focused()


def test_the_templates_options_and_the_authors(person):
    person.composer.fill("Say <turn|> to me")
    person.menu("template of")
    person.page.get_by_label("Keep typed control tokens").check()
    expect(person.page.locator("#revision > summary")).to_contain_text("1 option set")
    expect(person.token("<turn|>")).to_have_count(1)
    person.page.keyboard.press("Escape")
    person.field("Colour by").select_option("author")
    named = person.page.locator("#tokens small", has_text=re.compile("[a-z]"))
    expect(named).to_contain_text(["template", "user", "template"])
    expect(named).to_have_count(3)


def test_errors_name_their_field(person):
    person.composer.fill("Hi")
    person.menu("Sampling")
    person.field("Tool rounds").fill("0")
    expect(person.page.locator("#stream-error")).to_contain_text("Tool rounds, under Sampling: it must be greater")
    person.field("Tool rounds").fill("")
    person.field("Length in tokens").fill("0")
    person.page.keyboard.press("Control+Enter")
    expect(person.toast).to_contain_text("Length in tokens, under Sampling: it must be greater")
    person.page.keyboard.press("Escape")
    person.press("+ model message")
    person.cards.last.locator("summary").click()
    person.press("Call")
    person.field("Arguments").fill("{")
    expect(person.page.locator("#stream-error")).to_contain_text("Message 2, the arguments of a call")


def test_the_template_to_compare_follows_the_model_until_it_is_edited(person):
    small, large = (reference.folder(name) for name in ("gemma4_v5", "gemma4_v10"))
    sources = [(folder / "chat_template.jinja").read_text(encoding="utf-8") for folder in (small, large)]
    person.press("Compare", "Another template")
    expect(person.field("Template")).to_have_value(sources[0])
    person.menu("gemma4_v5", str(large))
    expect(person.field("Template")).to_have_value(sources[1])
    person.field("Template").fill("Mine")
    with person.page.expect_response("**/page/template"):
        person.menu("gemma4_v10", str(small))
    expect(person.field("Template")).to_have_value("Mine")
    person.press("Go back to this model's template")
    expect(person.field("Template")).to_have_value(sources[0])
