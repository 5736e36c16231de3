"""Score, Why and experiments in the page, on the pocket model."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.serving import ROOT

STEPS = "17 + 25 = 17 + 20 + 5 = 37 + 5 = 42."


@pytest.fixture
def person(visit, pocket):
    person = visit(pocket)
    person.press("New")
    return person


def drag_over(page, element, text):
    """Selects the last place in an element that reads `text`, with the mouse."""
    start, end = element.evaluate(
        """(element, text) => {
            const nodes = [], walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
            for (let node; (node = walker.nextNode());) nodes.push(...[...node.data].map((_, at) => [node, at]));
            const first = element.textContent.lastIndexOf(text);
            return [first, first + text.length - 1].map((index) => {
                const range = new Range();
                range.setStart(...nodes[index]);
                range.setEnd(nodes[index][0], nodes[index][1] + 1);
                return range.getBoundingClientRect().toJSON();
            });
        }""",
        text,
    )
    page.mouse.move(start["left"] + 1, start["top"] + 5)
    page.mouse.down()
    page.mouse.move(end["right"] - 1, end["top"] + 5, steps=3)
    page.mouse.up()


def test_the_answer_rests_on_the_thought_and_removing_runs_on_a_branch(person):
    page = person.page
    person.press("Think")
    person.ask("Hello. What is 17 + 25?")
    drag_over(page, person.answer, "42")
    person.run("Why “42”?")
    first = page.locator("#parts li").first
    expect(first).to_contain_text(re.compile("All of the thought.*without this, .* falls to"))
    expect(page.locator("#tokens .heat-3").first).to_be_visible()
    drag_over(page, page.locator(".scored"), "17 + 25")
    person.run("Why “17 + 25”?")
    expect(first).to_contain_text("What is 17 + 25?")
    with person.running():
        person.button("Remove and run", first).click()
    person.finish()
    expect(person.answer).to_contain_text("toy model")
    person.sees_part("user\nHello.<turn|>")
    person.press("Undo")
    expect(person.answer).to_contain_text("42")


def test_given_tokens_are_not_counted_or_shown_as_generated(person):
    person.composer.fill("What is 17 + 25?")
    person.press("+ begin the reply")
    person.field("Start of the reply").fill("17")
    person.run()
    expect(person.page.locator("#figures")).to_contain_text("2 of those given")
    expect(person.page.locator("#tokens .divider").last).to_have_text("generated from here")
    expect(person.page.locator("#tokens .divider + .row .flagged").first).to_contain_text("1")
    expect(
        person.page.locator("#tokens .divider").last.locator("xpath=following-sibling::*").locator(".flagged")
    ).to_have_count(0)


def test_after_an_edit_the_score_shows_where_the_reply_becomes_unlikely(person):
    person.load([{"role": "user", "content": "What is 17 + 25?"}, {"role": "assistant", "content": STEPS}])
    person.run("Score")
    pane = person.page.locator("#why")
    expect(pane).to_contain_text("No token is below 10%")
    person.cards.first.get_by_label("User text").fill("What is 17 + 35?")
    person.run("Score again")
    expect(pane.locator(".first-unlikely")).to_have_text("2")
    expect(pane).to_contain_text("When it was written")
    pane.locator(".first-unlikely").click()
    with person.running():
        person.details.get_by_role("button").first.click()
    person.finish()
    expect(person.answer).to_contain_text("17 + 35")


def test_words_selected_in_a_call_are_not_taken_for_the_same_in_the_answer(visit, pocket):
    person = visit(pocket)
    person.press("Open", "A tool round")
    person.run()
    expect(person.answer).to_contain_text("London")
    arguments = person.field("Arguments")
    arguments.dblclick(position={"x": 95, "y": 10})
    person.run("Why “London”?")
    expect(person.page.locator(".scored", has=person.page.locator(".asked"))).to_contain_text("call:get_weather")


def test_a_region_of_a_picture_is_blanked(person):
    person.choose("Image", "red.png", (ROOT / "playground/lessons/media/red-circle.png").read_bytes())
    person.ask("What is this?")
    person.run("Why?")
    first = person.page.locator("#parts li").first
    expect(first.locator("img")).to_be_visible()
    with person.running():
        person.button("Remove and run", first).click()
    person.finish()
    expect(person.cards.first).to_contain_text("blanked")


def test_an_experiment_is_kept_exported_and_opened(person):
    page = person.page
    person.press("Compare", "Experiment", "Typed lines")
    person.field("Questions").fill("What is 17 + 25? => 42\n\nWhat is 30 + 4?")
    person.field("Expectation").fill("The answer is")
    person.field("Samples").fill("6")
    person.run("Compare thinking")
    expect(page.locator("#conclusions")).to_contain_text("On passes more often than Off")
    with page.expect_download() as download:
        person.press("Export the results")
    exported = json.loads(download.value.path().read_text("utf-8"))
    assert (len(exported["runs"]), exported["summary"]["variants"][0]["passed"]) == (36, 6)
    person.reload()
    person.press("Compare", "Experiment")
    expect(person.field("Expectation")).to_have_value("The answer is")
    person.button("Open this run").nth(1).click()
    expect(person.button("Low")).to_have_attribute("aria-pressed", "true")
    expect(person.answer).to_have_text("The answer is 42.")


def test_an_experiment_stops_at_a_call_unless_functions_are_chosen(visit, pocket):
    person = visit(pocket)
    person.press("Open", "A tool round", "Compare", "Experiment")
    person.field("Expectation").fill("degrees")
    person.run("Run 20 times")
    expect(person.page.locator(".totals")).to_contain_text("0 of 20 passed")
    person.page.get_by_label("run the tools' functions").check()
    person.field("Samples").fill("2")
    person.run("Run the experiment")
    expect(person.page.locator(".totals")).to_contain_text("2 of 2 passed")


@pytest.mark.parametrize("beside", [False, True])
def test_an_experiment_keeps_a_tool_result_that_was_opened(visit, pocket, beside):
    asked = {"role": "user", "content": "What is the weather in London?"}
    call = {"function": {"name": "get_weather", "arguments": {"city": "London"}}}
    result = {"name": "get_weather", "response": {"temperature": 31, "weather": "sunny"}}
    step = {"role": "assistant", "tool_calls": [call], "tool_responses": [result]}
    answered = [step | {"content": "Warm."}] if beside else [step, {"role": "assistant", "content": "Warm."}]
    person = visit(pocket)
    person.load({"messages": [{"role": "system", "content": "Be brief."}, asked, *answered]})
    person.press("Compare", "Experiment")
    person.field("Expectation").fill("31 degrees")
    person.field("Samples").fill("2")
    person.run("Run the experiment")
    expect(person.page.locator(".totals")).to_contain_text("2 of 2 passed")


def test_a_system_text_that_is_removed_outlasts_a_reload(person):
    person.load({"messages": [{"role": "system", "content": "Reply in capitals."}, {"role": "user", "content": "Hi"}]})
    person.run()
    person.run("Why?")
    with person.running():
        person.button("Remove and run", person.page.locator("#parts li", has_text="capitals").first).click()
    person.finish()
    person.reload()
    expect(person.page.locator("#cards")).not_to_contain_text("Reply in capitals.")
    person.press("Open")
    person.page.get_by_role("dialog").get_by_role("button", name=re.compile("^Hi")).last.click()
    person.sees_part("Reply in capitals.")


def test_the_reply_under_an_edited_question_is_marked(person):
    for number in 3, 4, 5:
        person.ask(f"What is {number} + 1?")
    person.field("User text").first.fill("What is 30 + 1?")
    replies = person.page.locator("[data-role=assistant]")
    for place, count in enumerate([1, 0, 1]):
        expect(replies.nth(place).get_by_text("before you edited")).to_have_count(count)
