"""Versions, Undo and reloads: what was typed or generated stays within reach."""

import json
import re

from playwright.sync_api import expect

from tests import reference
from tests.scripted import WAIT


def answer_twice(person, model, *later):
    model.say("One<turn|>", "Two<turn|>", *later)
    person.ask("Question")
    person.run("Regenerate")
    expect(person.versions).to_contain_text("2 / 2")


def sees_versions(person, *texts):
    """Flips from the last version of the first reply back to the first."""
    expect(person.versions.first).to_contain_text(f"{len(texts)} / {len(texts)}")
    for number, text in reversed(list(enumerate(texts))):
        expect(person.field("Model text").first).to_have_value(text)
        if number:
            person.button("Previous version").first.click()


def test_a_run_stopped_before_its_first_token_erases_no_version(person, model):
    answer_twice(person, model, [WAIT], "Three<turn|>")
    with person.running():
        person.press("Regenerate")
    person.stop(model, requests=3)
    person.run()
    sees_versions(person, "One", "Two", "Three")


def test_deleting_the_shown_reply_and_running_raw_keep_the_others(person, model):
    answer_twice(person, model, "Three<turn|>", "Raw reply<turn|>")
    person.button("Delete message").last.click()
    expect(person.answer).to_be_empty()
    person.run()
    person.press("Raw")
    expect(person.field("Raw prompt")).to_be_visible()
    person.run()
    expect(person.answer).to_have_text("Raw reply")
    person.press("Raw")
    expect(person.answer).to_have_text("Three")
    sees_versions(person, "One", "Three")


def test_versions_outlast_later_turns_edits_and_a_reload(person, model):
    answer_twice(person, model, "Later<turn|>")
    person.ask("More")
    person.field("User text").first.fill("Edited")
    person.reload()
    expect(person.field("Model text").last).to_have_value("Later")
    sees_versions(person, "One", "Two")
    expect(person.field("User text")).to_have_value("Edited")
    expect(person.answer).to_have_text("One")
    assert [each["content"] for each in json.loads(person.export("Conversation"))["messages"]] == ["Edited", "One"]
    person.press("Next version")
    expect(person.field("Model text").last).to_have_value("Later")


def test_run_from_here_branches_at_any_message(person, model):
    answer_twice(person, model, "Later<turn|>", "Three<turn|>")
    person.ask("More")
    with person.running():
        person.button("Run from here").first.click()
    person.finish()
    assert model.requests[3].prompt.ids.tolist() == model.requests[0].prompt.ids.tolist()
    expect(person.cards).to_have_count(2)
    person.press("Previous version")
    expect(person.cards).to_have_count(4)


def test_the_reply_pane_follows_an_edit_and_the_flip_back(person, model):
    answer_twice(person, model)
    person.field("Model text").fill("Mine")
    expect(person.answer).to_have_text("Mine")
    person.press("Previous version")
    expect(person.answer).to_have_text("Two")


def test_continue_replay_and_forks_survive_a_reload_in_mid_run(person, model):
    model.say(["Once upon", WAIT], " a time<turn|>", "thought\nNo.<channel|><turn|>")
    person.composer.fill("A story")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("Once upon")
    person.reload()
    person.run("Continue")
    expect(person.answer).to_have_text("Once upon a time")
    person.reload()
    person.press("Replay step by step", "Next", "Done")
    person.field("Colour by").select_option("probability")
    expect(person.token("·upon")).to_contain_text("75.0%")
    person.token("·upon").click()
    person.run("<|channel> 12.5%")
    expect(person.thought).to_have_text("No.")


def test_continue_is_offered_after_a_lost_connection(person, model):
    def cut_off(route):
        events = route.fetch().text().split("\n\n")
        last = next(index for index, event in enumerate(events) if '"ending"' in event)
        route.fulfill(body="\n\n".join([*events[:last], ""]))

    model.say("Once upon<turn|>")
    person.page.route("**/page/updates", cut_off)
    person.ask("A story")
    expect(person.page.locator("#reply-notes")).to_contain_text("connection to the server was lost")
    expect(person.button("Continue")).to_be_visible()


def test_in_raw_continue_and_append_use_the_prompt_as_edited(person, model):
    model.say([" one", WAIT], " two<eos>")
    person.press("Raw")
    person.field("Raw prompt").fill("<bos>Old")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("one")
    person.stop(model, requests=1)
    person.composer.fill("<bos>New")
    person.run("Continue")
    assert model.requests[1].prompt.text == "<bos>New"
    person.composer.fill("<bos>Newer")
    person.press("Append to the prompt")
    expect(person.composer).to_have_value("<bos>Newer one two<eos>")


def test_after_a_reload_raw_starts_from_the_present_conversation(person):
    person.composer.fill("Old")
    person.press("Raw")
    expect(person.field("Raw prompt")).to_have_value(re.compile("Old"))
    person.press("Raw")
    person.composer.fill("New")
    person.reload()
    person.press("Raw")
    expect(person.field("Raw prompt")).to_have_value(re.compile("New"))


def test_the_undo_key_takes_back_one_step(person):
    person.composer.press_sequentially("Typed")
    person.press("Think")
    person.page.keyboard.press("Control+z")
    expect(person.button("Think")).to_have_attribute("aria-pressed", "false")
    expect(person.composer).to_have_value("Typed")
    person.page.keyboard.press("Control+Shift+z")
    expect(person.button("Think")).to_have_attribute("aria-pressed", "true")


def test_undo_past_new_keeps_the_reply_and_another_tabs_work(person, visit, url, model):
    model.say("Saved<turn|>")
    person.ask("Question")
    person.saved()
    other = visit(url, beside=person)
    person.press("New")
    other.composer.fill("Theirs")
    other.saved()
    person.press("Undo")
    expect(person.field("Model text")).to_have_value("Saved")
    expect(person.button("Undo")).to_be_disabled()
    person.composer.fill("Mine")
    expect(person.notices).to_contain_text("Another tab")
    other.reload()
    expect(other.composer).to_have_value("Theirs")


def test_a_begun_reply_is_shown_and_stays_with_its_conversation(person):
    person.press("+ begin the reply")
    person.page.keyboard.type("Well,")
    person.press("New")
    expect(person.field("Start of the reply")).to_have_count(0)
    person.press("Undo")
    expect(person.field("Start of the reply")).to_have_value("Well,")


def test_a_reload_keeps_this_tabs_model(person, visit, url):
    person.composer.fill("Hi")
    person.saved()
    other = visit(url, beside=person)
    other.menu("gemma4_v5", str(reference.folder("gemma4_v10")))
    expect(other.page.locator("#model summary")).to_contain_text("gemma4_v10")
    for tab, name in ((other, "gemma4_v10"), (person, "gemma4_v5")):
        tab.reload()
        expect(tab.page.locator("#model summary")).to_contain_text(name)


def test_a_reply_with_tool_rounds_is_one_version_that_flips_in_the_reply_pane_too(person, model):
    call = '<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|><|tool_response>'
    model.say(call, "<channel|>One<turn|>", call, "<channel|>Two<turn|>")
    person.press("Open", "A tool round")
    expect(person.button("get_weather(city)")).to_be_visible()
    person.run()
    person.run("Regenerate")
    person.button("Previous version", person.page.locator("#reply")).click()
    expect(person.answer).to_have_text("One")
    expect(person.field("Result")).to_have_count(1)
    person.field("Result").fill("rain")
    expect(person.answer).to_have_attribute("data-empty", "It calls get_weather.")
    expect(person.answer.locator("*")).to_have_count(0)  # Only an empty pane shows that.
    for step in ("Previous", "Next", "Previous"):  # The edited version is plain messages, and keeps the arrows.
        person.button(f"{step} version", person.page.locator("#reply")).click()
    expect(person.answer).to_have_text("Two")


def test_a_reply_says_that_its_question_has_been_reworded(person, model):
    model.say("42<turn|>")
    person.ask("What is 12 + 30?")
    expect(person.page.locator("#made-with")).to_have_text("")
    person.field("User text").fill("What is 12 + 50?")
    expect(person.page.locator("#made-with")).to_have_text("made with an earlier wording of the messages")


def test_a_run_from_an_edited_result_makes_one_more_version(person, model):
    model.say('<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|><|tool_response>', "<channel|>One<turn|>")
    person.press("Open", "A tool round")
    expect(person.button("get_weather(city)")).to_be_visible()
    person.run()
    person.field("Result").fill("rain")
    model.say("<channel|>Two<turn|>")
    person.run()
    expect(person.page.locator("#reply .versions")).to_contain_text("2 / 2")
    expect(person.field("Result")).to_have_value("rain")
    person.button("Previous version", person.page.locator("#reply")).click()
    expect(person.answer).to_have_text("One")
    expect(person.field("Result")).not_to_have_value("rain")
