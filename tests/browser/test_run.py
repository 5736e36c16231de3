import re

from playwright.sync_api import expect

from playground.engines import Requirements
from playground.errors import PlaygroundError
from tests import reference
from tests.scripted import WAIT
from tests.serving import eventually

THOUGHT = "<|channel>thought\nLet me see."


def test_the_thought_streams_in_beside_the_answer(person, model):
    model.say([THOUGHT, WAIT, "<channel|>It is **42**, or $x^2$.<turn|>"])
    person.press("Think")
    person.composer.fill("Why?")
    person.composer.press("Control+Enter")
    expect(person.thought).to_have_text("Let me see.")
    expect(person.answer).to_be_empty()
    model.go.set()
    expect(person.answer.locator("strong")).to_have_text("42")
    expect(person.answer.locator("math msup")).to_be_visible()
    expect(person.page.locator("#reply-head")).to_contain_text(
        re.compile(r"stopped at <turn\|>.*\(4 thought\).*tokens/s")
    )
    asked = {"messages": [{"role": "user", "content": "Why?"}], "enable_thinking": True}
    assert model.requests[0].prompt.ids.tolist() == reference.apply(asked)
    person.sees("Text", reference.apply(asked, tokenize=False) + THOUGHT + "<channel|>It is **42**, or $x^2$.<turn|>")
    person.composer.fill("And then?")
    expect(person.cards.last).to_contain_text("dropped")
    expect(person.token("<|channel>")).to_have_count(0)


def test_stopping_keeps_the_reply_and_it_can_go_on(person, model):
    model.say(["Once upon", WAIT], " a time<turn|>")
    person.composer.fill("A story")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("Once upon")
    person.page.get_by_test_id("stop").click()
    expect(person.page.locator("#ending")).to_contain_text("stopped by you")
    expect(person.field("Model text")).to_have_value("Once upon")
    person.press("Continue")
    expect(person.field("Model text")).to_have_value("Once upon a time")


def test_a_failed_run_keeps_what_it_had(person, model):
    model.say(["Half", PlaygroundError("Out of memory.")])
    person.ask("Hi")
    expect(person.page.locator("#reply-notes")).to_have_text("Out of memory.")
    expect(person.field("Model text")).to_have_value("Half")


def test_a_download_waits_for_consent(person, model):
    model.say("Yes<turn|>")
    model.wanted = Requirements(download_bytes=10_200_000_000)
    person.composer.fill("Hi")
    person.page.get_by_test_id("run").click()
    expect(person.page.get_by_role("dialog")).to_contain_text("10.20 GB")
    person.press("Close")
    person.page.get_by_test_id("run").click()
    assert not model.requests
    person.press("Download and run")
    expect(person.answer).to_have_text("Yes")


def test_an_alternative_forks_and_the_first_reply_stays_a_version(person, model):
    model.say("Red wine<turn|>", "thought\nNo.<channel|> tea<turn|>", "Milk<turn|>")
    person.ask("Drink?")
    person.field("Colour by").select_option("probability")
    expect(person.token("·wine")).to_contain_text("75.0%")
    person.token("·wine").click()
    person.press("<|channel> 12.5%")
    expect(person.thought).to_have_text("No.")
    assert list(model.requests[1].continuation) == [*reference.tokenizer().encode("Red", add_special_tokens=False), 100]
    person.press("Previous version")
    expect(person.answer).to_have_text("Red wine")
    person.press("Regenerate")
    expect(person.page.locator(".versions")).to_contain_text("3 / 3")
    expect(person.field("Model text")).to_have_value("Milk")


def test_settings_a_begun_thought_and_a_budget(person, model):
    model.say(" one two three four five", "Done.<turn|>")
    person.menu("Sampling")
    expect(person.field("Top-k (0 is off)")).to_have_attribute("placeholder", "64")
    person.field("Temperature (0 is greedy)").press_sequentially("0.25")
    person.field("Thought budget").fill("3")
    person.page.keyboard.press("Escape")
    person.press("+ begin the reply")
    person.field("Part to begin").select_option("thought")
    person.field("Start of the reply").fill("Count")
    person.ask("Hi")
    expect(person.thought).to_have_text("Count one two")
    expect(person.answer).to_have_text("Done.")
    expect(person.token("<channel|>")).to_contain_text("forced")
    assert model.requests[0].sampling.temperature == 0.25


def test_carrying_a_thought_over(person, model):
    model.say(f"{THOUGHT}<channel|>Yes<turn|>", "I looked.<turn|>")
    person.ask("Hi")  # Think is off, and the thought still lands in its pane.
    expect(person.thought).to_have_text("Let me see.")
    person.press("Carry over")
    expect(person.composer).to_have_value("Summary of your earlier reasoning: I looked.\n\n")
    assert "Let me see." in model.requests[1].prompt.text


def test_a_closed_tab_frees_the_model(person, model):
    model.say(["Hm", WAIT])
    person.composer.fill("Hi")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("Hm")
    person.page.close()
    eventually(lambda: not model.running)


def test_a_second_run_waits_and_its_owner_can_still_type(person, visit, url, model):
    model.say(["First", WAIT, "<turn|>"], "Second<turn|>")
    person.composer.fill("Hi")
    person.page.get_by_test_id("run").click()
    expect(person.answer).to_have_text("First")
    other = visit(url)
    other.composer.fill("Mine")
    other.sees_part("Mine<turn|>")
    other.page.get_by_test_id("run").click()
    expect(other.page.locator("#ending")).to_have_text("Waiting: next in the queue")
    model.go.set()
    expect(other.answer).to_have_text("Second")
    expect(person.answer).to_have_text("First")


def test_running_again_keeps_an_edited_reply_as_a_version(person, model):
    model.say("One<turn|>", "Two<turn|>")
    person.ask("Hi")
    person.field("Model text").fill("Mine")
    expect(person.page.get_by_test_id("run")).to_contain_text("Run again")
    person.run()
    for text in ("Two", "Mine"):
        expect(person.field("Model text")).to_have_value(text)
        person.press("Previous version")
    expect(person.answer).to_have_text("One")


def test_a_summary_that_is_cut_off_is_not_used(person, model):
    model.say(f"{THOUGHT}<channel|>Yes<turn|>", "I looked at it for long.<turn|>")
    person.ask("Hi")
    person.menu("Sampling")
    person.field("Length in tokens").fill("2")
    person.page.keyboard.press("Escape")
    person.press("Carry over")
    expect(person.toast).to_contain_text("reached the length limit")
    expect(person.composer).to_be_empty()


def test_a_replay_does_not_call_an_opener_the_end_of_the_turn(person, model):
    model.say("Tay.<|turn>model\nPo.<turn|>")
    person.ask("A river?")
    person.press("Replay step by step", "Next", "Next")
    expect(person.page.locator(".stepper")).to_contain_text("the template's to write")
    person.press("Next", "Next")
    expect(person.page.locator(".stepper")).to_contain_text("The model ends its turn.")
